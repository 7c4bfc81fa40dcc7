//! A compact map of a repository: one line for each folder, the shallow ones first.

use crate::protocol::text::inert;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};

/// The most names on a folder's line.
const NAMES: usize = 40;

/// The most entries looked at. It bounds the time in a large tree, and unlike a clock it gives the
/// same map every time.
const ENTRIES: usize = 3_000;

/// At most about `bytes` long.
pub fn of(root: &Path, bytes: usize) -> String {
    let (mut lines, mut pending) = (Vec::new(), VecDeque::from([PathBuf::new()]));
    let (mut bytes_left, mut entries_left) = (bytes, ENTRIES);
    while let Some(folder) = pending.pop_front() {
        let walk = crate::tools::walker(&root.join(&folder)).max_depth(Some(1)).build().flatten().skip(1);
        let entry = |entry: ignore::DirEntry| {
            (!entry.file_type().is_some_and(|kind| kind.is_dir()), entry.file_name().to_owned())
        };
        let mut entries: Vec<_> = walk.take(entries_left).map(entry).collect();
        entries_left -= entries.len();
        entries.sort();
        let shown = &entries[..entries.len().min(NAMES)];
        let mut names: Vec<String> = shown
            .iter()
            .map(|(file, name)| format!("{}{}", name.display(), if *file { "" } else { "/" }))
            .collect();
        if entries.len() > NAMES {
            names.push(format!(
                "({}{} more)",
                if entries_left == 0 { "over " } else { "" },
                entries.len() - NAMES
            ));
        }
        let name = if lines.is_empty() { Path::new(".") } else { &folder };
        let line = format!(
            "{}/: {}",
            name.display(),
            if names.is_empty() { "(empty)".into() } else { names.join(", ") }
        );
        if line.len() > bytes_left && !lines.is_empty() {
            pending.push_front(folder);
            break;
        }
        bytes_left = bytes_left.saturating_sub(line.len() + 1);
        lines.push(inert(&line).replace('\n', " "));
        let folders = shown.iter().filter(|(file, name)| !file && !name.as_encoded_bytes().starts_with(b"."));
        pending.extend(folders.map(|(_, name)| folder.join(name)));
        if entries_left == 0 {
            break;
        }
    }
    lines.extend((!pending.is_empty()).then(|| "(Other folders are left out; `search` lists files.)".into()));
    lines.join("\n")
}
