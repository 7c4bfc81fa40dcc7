//! Making an index hold another tree, and writing out files.

use super::walk::Status;
use super::{ENTRY_LIMIT, FILE_LIMIT, Index, Trees, WorkTree, is_ordinary, kind_of};
use crate::sys::disk;
use crate::workspace::differences::{Difference, Leaf, differences};
use crate::workspace::{entry_at, gone};
use gix_index::entry::Stat;
use gix_index::hash::ObjectId;
use gix_object::FindExt;
use gix_object::tree::EntryKind;
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::Write;
use std::path::Path;

/// git writes more files than this sooner, on several cores.
const WRITE_LIMIT: usize = 1_000;

impl Index {
    /// As `git read-tree --reset`.
    pub fn reset(&mut self, tree: &mut WorkTree, to: ObjectId) -> Option<()> {
        self.move_to(tree, to)?;
        self.differing(tree).map(drop)
    }

    /// As `git read-tree --reset -u`.
    pub fn check_out(&mut self, tree: &mut WorkTree, to: ObjectId) -> Option<()> {
        let changes = self.move_to(tree, to)?;
        (changes.len() <= WRITE_LIMIT).then_some(())?;
        for deleted in changes.iter().filter(|change| change.after.is_none()) {
            tree.delete(&deleted.path)?;
        }
        let root = tree.root.clone();
        let differing = self.differing(tree).filter(|files| files.len() <= WRITE_LIMIT)?;
        for path in differing {
            let entry = self.entries.get_mut(&path)?;
            entry.stamp(&tree.write_file(&root, disk::from_git(&path), entry.indexed?)?);
        }
        Some(())
    }

    /// Changes what is indexed, and returns those changes.
    fn move_to(&mut self, tree: &mut WorkTree, to: ObjectId) -> Option<Vec<Difference>> {
        let changes = differences(tree.database()?, self.trees?.indexed, to).ok()?;
        for change in &changes {
            let path = disk::for_git(&change.path);
            (is_ordinary(&path) && !change.is_submodule()).then_some(())?;
            self.entries.entry(path.into_owned()).or_default().indexed = change.after;
        }
        self.entries.retain(|_, entry| entry.indexed.is_some());
        self.trees = Some(Trees { indexed: to, found: to });
        (self.entries.len() <= ENTRY_LIMIT).then_some(changes)
    }

    /// The files that do not hold what is indexed. Every entry then counts as found, and these as yet to be read.
    fn differing(&mut self, tree: &WorkTree) -> Option<Vec<Vec<u8>>> {
        let mut present: BTreeMap<Vec<u8>, Metadata> = BTreeMap::new();
        self.walk(tree, &mut |found| {
            if found.entry.is_some() {
                present.insert(found.path.into(), found.on_disk.metadata().ok()?);
            }
            Some(found.status == Status::Tracked)
        })?;
        let mut differing = Vec::new();
        for (path, entry) in &mut self.entries {
            let held = match present.get(path).filter(|about| kind_of(about).is_some()) {
                Some(about) if entry.is_current(about) => entry.found,
                Some(about) => {
                    entry.stamp(about);
                    Some(tree.read(path, about)?.0)
                }
                None => None,
            };
            entry.found = entry.indexed;
            if held != entry.indexed {
                entry.stat = Stat::default();
                entry.is_settled = false;
                differing.push(path.clone());
            }
        }
        Some(differing)
    }
}

impl WorkTree {
    /// Writes the files that the differences lead to into a folder, as `git checkout-index --prefix` does.
    pub fn write_out(&mut self, files: &[Difference], folder: &Path) -> Option<()> {
        (files.len() <= WRITE_LIMIT).then_some(())?;
        fs::create_dir_all(folder).ok()?;
        files.iter().try_for_each(|file| self.write_file(folder, &file.path, file.after?).map(drop))
    }

    /// Follows no link under `top`.
    fn write_file(&mut self, top: &Path, file: &Path, leaf: Leaf) -> Option<Metadata> {
        let mut content = Vec::new();
        let database = self.database()?;
        database.size_of(&leaf.object).filter(|size| *size <= FILE_LIMIT)?;
        let content = database.find_blob(&leaf.object, &mut content).ok()?.data;
        self.is_verbatim(&disk::for_git(file), leaf.kind, content).then_some(())?;
        let mut folder = top.to_path_buf();
        for name in file.parent()? {
            folder.push(name);
            match folder.symlink_metadata() {
                Ok(about) => about.is_dir().then_some(())?,
                Err(_) => fs::create_dir(&folder).ok()?,
            }
        }
        let whole = top.join(file);
        gone(fs::remove_file(&whole)).ok()?;
        if leaf.kind == EntryKind::Link {
            disk::symlink(disk::from_git(content), &whole).ok()?;
        } else {
            let mode = if leaf.kind == EntryKind::BlobExecutable { 0o777 } else { 0o666 };
            disk::with_mode(mode).write(true).create_new(true).open(&whole).ok()?.write_all(content).ok()?;
        }
        whole.symlink_metadata().ok()
    }

    /// Also removes the folders that this leaves empty.
    fn delete(&self, file: &Path) -> Option<()> {
        let mut folders = file.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        if entry_at(&self.root, file).is_some() {
            fs::remove_file(self.root.join(file)).ok()?;
        }
        let is_real = |folder: &Path| entry_at(&self.root, folder).is_some_and(|about| about.is_dir());
        folders.all(|folder| is_real(folder) && fs::remove_dir(self.root.join(folder)).is_ok());
        Some(())
    }
}
