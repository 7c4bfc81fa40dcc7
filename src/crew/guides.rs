//! What a project tells every agent: `AGENTS.md` from the repository's root down, and the skills at hand.

use super::briefing::{joined, section};
use super::skills;
use crate::config::{Config, read_text};
use crate::protocol::Scope;
use crate::protocol::text::clip;
use std::path::{Path, PathBuf};

/// Sections for the first message, of about `bytes` at most.
pub fn of(config: &Config, scope: &Scope, bytes: usize) -> String {
    let skills = section("Skills", &skills::list(config, scope, bytes / 2));
    let guides: Vec<(PathBuf, String)> = folders(scope).filter_map(|folder| guide(scope, folder)).collect();
    let each =
        fair_share(guides.iter().map(|(_, text)| text.len()).collect(), bytes.saturating_sub(skills.len()));
    let sections = guides.iter().rev().map(|(path, text)| {
        let name = path.strip_prefix(&scope.place.root).unwrap_or(path).display().to_string();
        let rest = (text.len() > each).then(|| format!("\n[The rest is in {}]", shown(scope, path)));
        section(&name, &format!("{}{}", clip(text, each), rest.unwrap_or_default()))
    });
    joined(sections.chain([skills]).collect())
}

/// From the working folder up to the top of the workspace.
pub fn folders(scope: &Scope) -> impl Iterator<Item = &Path> {
    scope.place.cwd.ancestors().take_while(|folder| folder.starts_with(&scope.place.root))
}

/// Whether a file may go to a model unasked: `read` would be allowed it, and if it is the project's, it is
/// no link to some file of the user's.
pub fn may_show(scope: &Scope, path: &Path) -> bool {
    let root = &scope.place.root;
    let fits = |real: PathBuf| {
        (real.starts_with(root) || !path.starts_with(root)) && scope.run.broker.screen(scope, root)(&real)
    };
    path.is_file() && dunce::canonicalize(path).is_ok_and(fits)
}

/// A path as `read` takes it.
pub fn shown(scope: &Scope, path: &Path) -> String {
    path.strip_prefix(&scope.place.cwd).unwrap_or(path).display().to_string()
}

/// Tells the user of a file that is left out, once for the run.
pub fn skip(scope: &Scope, why: &str) {
    if scope.subtask().is_none() {
        scope.note(format!("Skipped: {why}"));
    }
}

fn guide(scope: &Scope, folder: &Path) -> Option<(PathBuf, String)> {
    let path = Some(folder.join("AGENTS.md")).filter(|path| may_show(scope, path))?;
    let text = read_text(&path).inspect_err(|problem| skip(scope, &problem.what)).ok()?;
    Some((path, text.trim().into()))
}

/// The length to cut texts to so that they fit in `room`. What short ones leave goes to the long ones.
pub fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (done, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - done);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_fair_share_is_the_longest_that_fits(lengths in prop::collection::vec(0usize..50, 0..6), room in 0usize..150) {
            let total = |most: usize| lengths.iter().map(|length| most.min(*length)).sum::<usize>();
            let share = fair_share(lengths.clone(), room);
            prop_assert!(total(share) <= room);
            prop_assert!(share == usize::MAX || total(share + 1) > room);
        }
    }
}
