//! Telling the files that git certainly stores as they are from those that its attributes may have it convert.
//!
//! Any line that matches and so much as names a conversion counts, even if another line takes that back.

use super::Settings;
use super::walk::read_rules;
use crate::sys::disk;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use memchr::memmem;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const CONVERSIONS: &[&str] = &["filter", "ident", "working-tree-encoding", "crlf"];

/// These leave alone a file with no carriage return.
const LINE_ENDINGS: &[&str] = &["text", "eol"];

#[derive(Default)]
pub struct Attributes {
    read: HashSet<PathBuf>,
    conversions: Search,
    line_endings: Search,
}

impl Attributes {
    pub fn may_convert(&mut self, root: &Path, settings: &Settings, file: &[u8], content: &[u8]) -> bool {
        let outside = settings.attributes.iter().map(|file| (root.join(file), None));
        let folders = disk::from_git(file).ancestors().skip(1);
        let inside = folders.map(|folder| (root.join(folder).join(".gitattributes"), Some(root)));
        if outside.chain(inside).try_for_each(|(source, top)| self.add(source, top)).is_none() {
            return true;
        }
        let matches = |patterns: &Search| {
            patterns.pattern_matching_relative_path(file.into(), Some(false), Case::Sensitive).is_some()
        };
        matches(&self.conversions)
            || ((settings.converts_crlf || matches(&self.line_endings)) && content.contains(&b'\r'))
    }

    /// With `top`, the file's patterns count from its own folder.
    fn add(&mut self, source: PathBuf, top: Option<&Path>) -> Option<()> {
        if self.read.contains(&source) {
            return Some(());
        }
        let text = read_rules(&source)?;
        for (words, search) in [(CONVERSIONS, &mut self.conversions), (LINE_ENDINGS, &mut self.line_endings)]
        {
            let patterns = patterns_naming(&text, words);
            if !patterns.is_empty() {
                search.add_patterns_buffer(&patterns, &source, top, Default::default()).ok()?;
            }
        }
        self.read.insert(source);
        Some(())
    }
}

/// The patterns of the lines that name one of the words, as the lines of a `.gitignore`.
fn patterns_naming(text: &[u8], words: &[&str]) -> Vec<u8> {
    let mut patterns = Vec::new();
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    for line in text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii) {
        let (pattern, rest) =
            line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
        if words.iter().any(|word| memmem::find(rest, word.as_bytes()).is_some()) {
            // A macro may be used by any other line, and a quoted pattern is not worth parsing.
            let is_unclear = pattern.starts_with(b"[attr]") || pattern.starts_with(b"\"");
            patterns.extend_from_slice(if is_unclear { b"*" } else { pattern });
            patterns.push(b'\n');
        }
    }
    patterns
}
