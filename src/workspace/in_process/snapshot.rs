//! Taking a snapshot by reading the files that have changed since the last, and editing that one's tree.

use super::files::Files;
use super::walk::{BYTECODE, Status};
use super::{ENTRY_LIMIT, Index, Trees, WorkTree, is_ordinary, names};
use crate::sys::disk;
use crate::workspace::differences::{Difference, edited};
use gix_index::hash::ObjectId;
use gix_object::Kind;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Each is synced by itself here. git syncs any number at once.
const NEW_OBJECT_LIMIT: usize = 32;

impl Index {
    /// The files of `also` are taken in even if they are ignored. `leaves_out` is asked about untracked ones.
    pub fn snapshot(
        &mut self,
        tree: &mut WorkTree,
        also: &BTreeSet<PathBuf>,
        leaves_out: impl Fn(&Path) -> bool,
    ) -> Option<ObjectId> {
        let trees = self.trees?;
        self.compared_at = SystemTime::now();
        let files = self.files(tree, also, leaves_out)?;
        let mut differences = Vec::new();
        for path in files.missing(self) {
            let entry = self.entries.get_mut(&path).filter(|_| is_ordinary(&path))?;
            differences.push(Difference {
                path: disk::from_git(&path).into(),
                before: entry.found.take(),
                after: None,
            });
            if !entry.is_tracked() {
                self.entries.remove(&path);
            }
        }
        let mut stored = 0;
        for (path, about) in files.stale {
            let entry = self.entries.entry(path.clone()).or_default();
            entry.stamp(&about);
            let (leaf, content) = tree.read(&path, &about)?;
            if entry.found == Some(leaf) {
                continue;
            }
            stored += 1;
            (stored <= NEW_OBJECT_LIMIT && tree.is_verbatim(&path, leaf.kind, &content)).then_some(())?;
            tree.database.write(Kind::Blob, &content).ok()?;
            let before = entry.found.replace(leaf);
            differences.push(Difference { path: disk::from_git(&path).into(), before, after: Some(leaf) });
        }
        if differences.is_empty() {
            return Some(trees.found);
        }
        (self.entries.len() <= ENTRY_LIMIT).then_some(())?;
        let found = edited(&tree.database, trees.found, &differences).ok()?;
        self.trees = Some(Trees { found, ..trees });
        Some(found)
    }

    /// Those that belong in a snapshot.
    fn files(
        &self,
        tree: &WorkTree,
        also: &BTreeSet<PathBuf>,
        leaves_out: impl Fn(&Path) -> bool,
    ) -> Option<Files> {
        let also: BTreeSet<Vec<u8>> = also.iter().map(|file| disk::for_git(file).into_owned()).collect();
        let mut files = Files::default();
        for file in &also {
            files.add(
                file,
                tree.root.join(disk::from_git(file)).symlink_metadata().ok()?,
                self.entries.get(file),
            );
        }
        self.walk(tree, &mut |found| {
            let is_bytecode = || {
                let mut folders = names(found.path).rev().skip(usize::from(!found.is_folder));
                folders.any(|name| name == BYTECODE.as_bytes())
            };
            let belongs = match found.status {
                Status::Tracked => true,
                Status::Untracked => {
                    !is_bytecode() && (found.is_folder || !leaves_out(disk::from_git(found.path)))
                }
                Status::Ignored => false,
            };
            if belongs && !found.is_folder && !also.contains(found.path) {
                files.add(found.path, found.on_disk.metadata().ok()?, found.entry);
            }
            (files.stale.len() <= ENTRY_LIMIT).then_some(belongs)
        })?;
        Some(files)
    }
}
