//! Taking a snapshot by reading the files that have changed since the last, and editing that one's tree.

use super::walk::{BYTECODE, Status};
use super::{ENTRY_LIMIT, Entry, Index, Trees, WorkTree, is_ordinary, kind_of, names};
use crate::sys::disk;
use crate::workspace::differences::{Difference, edited};
use gix_index::hash::ObjectId;
use gix_object::Kind;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

/// Each is synced by itself here. git syncs any number at once.
const NEW_OBJECT_LIMIT: usize = 32;

/// The files that belong in a snapshot.
#[derive(Default)]
struct Files {
    /// How many of them the last snapshot has.
    known: usize,
    /// Those that have to be read.
    stale: BTreeMap<Vec<u8>, Metadata>,
    /// The paths of all, each ended by a NUL.
    paths: Vec<u8>,
}

impl Files {
    fn add(&mut self, path: &[u8], about: Metadata, entry: Option<&Entry>) {
        if kind_of(&about).is_none() {
            return;
        }
        self.known += usize::from(entry.is_some_and(|entry| entry.found.is_some()));
        self.paths.extend_from_slice(path);
        self.paths.push(0);
        if !entry.is_some_and(|entry| entry.is_current(&about)) {
            self.stale.insert(path.into(), about);
        }
    }
}

impl Index {
    /// The files of `also` are taken in even if they are ignored. `leaves_out` is asked about untracked ones.
    pub fn snapshot(
        &mut self,
        tree: &mut WorkTree,
        also: &BTreeSet<PathBuf>,
        leaves_out: impl Fn(&Path) -> bool,
    ) -> Option<ObjectId> {
        let trees = self.trees?;
        let files = self.files(tree, also, leaves_out)?;
        let mut differences = self.drop_missing(&files)?;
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
            tree.database()?.write(Kind::Blob, &content).ok()?;
            let before = entry.found.replace(leaf);
            differences.push(Difference { path: disk::from_git(&path).into(), before, after: Some(leaf) });
        }
        if differences.is_empty() {
            return Some(trees.found);
        }
        (self.entries.len() <= ENTRY_LIMIT).then_some(())?;
        let found = edited(tree.database()?, trees.found, &differences).ok()?;
        self.trees = Some(Trees { found, ..trees });
        Some(found)
    }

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

    /// Takes out what the last snapshot has and `files` lacks.
    fn drop_missing(&mut self, files: &Files) -> Option<Vec<Difference>> {
        let mut differences = Vec::new();
        if self.entries.values().filter(|entry| entry.found.is_some()).count() == files.known {
            return Some(differences);
        }
        let present: BTreeSet<&[u8]> = files.paths.split(|byte| *byte == 0).collect();
        for (path, entry) in self.entries.iter_mut().filter(|(path, _)| !present.contains(&path[..])) {
            if let Some(leaf) = entry.found.take() {
                is_ordinary(path).then_some(())?;
                differences.push(Difference {
                    path: disk::from_git(path).into(),
                    before: Some(leaf),
                    after: None,
                });
            }
        }
        self.entries.retain(|_, entry| entry.indexed.or(entry.found).is_some());
        Some(differences)
    }
}
