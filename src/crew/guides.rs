//! What a project tells every agent: `AGENTS.md` from the repository's root down.

use super::briefing::section;
use crate::config::{Config, read_text};
use crate::protocol::Scope;
use crate::protocol::text::clip;

/// Sections for the first message, of about `bytes` at most.
pub fn of(_config: &Config, scope: &Scope, bytes: usize) -> String {
    let place = &scope.place;
    let mut files: Vec<_> = place
        .cwd
        .ancestors()
        .take_while(|folder| folder.starts_with(&place.root))
        .map(|folder| folder.join("AGENTS.md"))
        .collect();
    files
        .retain(|file| file.is_file() && file.canonicalize().is_ok_and(|real| real.starts_with(&place.root)));
    let guide = |file: &std::path::PathBuf| {
        let name = file.strip_prefix(&place.root).ok()?.display().to_string();
        Some(section(&name, &clip(read_text(file).ok()?.trim(), bytes / files.len())))
    };
    files.iter().rev().filter_map(guide).collect::<Vec<_>>().join("\n\n")
}
