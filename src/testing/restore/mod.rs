//! What a tree must hold to run the tests that existed before the work, as the user wrote them.

mod javascript;
mod launch;
mod makefile;
mod manifests;
mod paths;
mod python;
mod rules;
mod rust;
mod shell;
mod support;
#[cfg(test)]
mod tests;
mod tools;

use super::Results;
pub(super) use launch::Launch;
use regex::Regex;
use rules::{Decision, Rules};
use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;
pub use support::Candidate;

/// A larger file is not parsed, in bytes. If it holds tests, it is put back whole.
const LARGEST_PARSED: usize = 4 << 20;

/// A run's changes. Paths are from the top of the tree, with `/`.
pub struct Work<'a> {
    /// Every path that was added, changed or deleted.
    pub changed: &'a [String],
    /// Those of them that are data or helpers of the tests, though their paths do not show it.
    pub support: &'a [String],
    /// Reads any file of the starting tree, changed or not. It gives `None` for any other path, such
    /// as a folder or one outside the tree. Only what may be about tests is asked for.
    pub before: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    /// The same for the delivered tree.
    pub after: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    pub checks: &'a [String],
    /// Where the checks start. It is empty for the top.
    pub folder: &'a str,
    /// What the checks reported before the work, for those that ran and have a known runner.
    pub baseline: &'a [&'a Results],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restoration {
    /// Always one of [`Work::changed`].
    pub path: String,
    pub content: Content,
}

impl Restoration {
    /// The bytes that each file is to have, or `None` for its original ones.
    pub fn by_path(all: &[Self]) -> HashMap<&str, Option<&[u8]>> {
        let contents = all.iter().map(|Self { path, content }| match content {
            Content::Original => (path.as_str(), None),
            Content::Merged(bytes) => (path.as_str(), Some(bytes.as_slice())),
        });
        contents.collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// As in the starting tree, mode included. If it was not there, it is removed.
    Original,
    /// The delivered file, with the part about tests put back.
    Merged(Vec<u8>),
}

/// How the delivered tree must be changed. If it is empty, the checks need not be run again.
///
/// New tests are taken out along with the rest, since they may need a fixture that is. So where no
/// baseline says whether there were tests before, the restored tree may turn out to have none.
pub fn restorations(work: &Work) -> Vec<Restoration> {
    let rules = Rules::new(work);
    let mut is_needed = false;
    let mut restorations = Vec::new();
    for path in work.changed {
        let (content, needed) = match rules.decide(path) {
            Decision::Keep => continue,
            Decision::Restore(content) => (content, true),
            Decision::RestoreWithOthers(content) => (content, false),
        };
        is_needed |= needed;
        restorations.push(Restoration { path: path.clone(), content });
    }
    if is_needed { restorations } else { Vec::new() }
}

/// Whether a file that git ignores belongs among [`Work::changed`]. Most are what a build or a test
/// wrote, and would only cause a needless second run.
pub fn may_steer_tests(path: &str, is_new: bool) -> bool {
    let name = paths::file_name(path);
    paths::configures_runner(path)
        || paths::shadows_runner(path)
        || ["GNUmakefile", "makefile", ".npmrc", "tox.ini", "setup.cfg", "entry_points.txt"].contains(&name)
        || ["py", "go", "sh", "mk", "toml"].contains(&paths::extension(path))
        || !is_new && paths::is_test(path)
}

/// Whether a file's text defines tests for node's runner, which also runs the helpers that lie beside them.
pub fn defines_node_tests(text: &str) -> bool {
    static TITLED_CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^(?:await )?[\w.]+\(\s*['"`].*['"`]\s*,"#).expect("a valid pattern")
    });
    text.contains("node:test") && TITLED_CALL.is_match(text)
}

/// A file's text, with no byte order mark. `None` if it is too large, or not UTF-8.
fn source(bytes: Vec<u8>) -> Option<String> {
    let text = String::from_utf8(bytes).ok().filter(|text| text.len() <= LARGEST_PARSED)?;
    Some(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
}

impl Launch {
    /// Follows a check through the tree at `root`.
    pub fn on_disk(command: &str, root: &Path, folder: &Path) -> Self {
        let read = |path: &str| {
            let path = root.join(path);
            path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_PARSED as u64)?;
            source(std::fs::read(path).ok()?)
        };
        let folder = folder.strip_prefix(root).unwrap_or(folder).to_string_lossy().replace('\\', "/");
        Self::trace(command, &folder, &read)
    }
}
