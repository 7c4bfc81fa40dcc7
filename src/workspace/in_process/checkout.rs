//! Making an index hold another tree, and writing out files.

use super::files::Files;
use super::walk::Status;
use super::{ENTRY_LIMIT, Entry, Index, Trees, WorkTree, is_ordinary};
use crate::sys::disk;
use crate::workspace::differences::{Difference, Leaf, differences};
use crate::workspace::gone;
use gix_index::entry::Stat;
use gix_index::hash::ObjectId;
use gix_object::FindExt;
use gix_object::tree::EntryKind;
use std::fs::{self, Metadata};
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

/// git writes more files than this sooner, on several cores.
const WRITE_LIMIT: usize = 1_000;

impl Index {
    /// As `git read-tree --reset`.
    pub fn reset(&mut self, tree: &mut WorkTree, to: ObjectId) -> Option<()> {
        self.move_to(tree, to)?;
        self.distrust_differing();
        Some(())
    }

    /// As `git read-tree --reset -u`.
    pub fn check_out(&mut self, tree: &mut WorkTree, to: ObjectId) -> Option<()> {
        let changes = self.move_to(tree, to)?;
        (changes.len() <= WRITE_LIMIT).then_some(())?;
        for deleted in changes.iter().filter(|change| change.after.is_none()) {
            tree.delete(&deleted.path)?;
        }
        let root = tree.root.clone();
        self.look_at_files(tree)?;
        let differing = self.distrust_differing();
        (differing.len() <= WRITE_LIMIT).then_some(())?;
        let mut now = Stat::default().ctime;
        for path in &differing {
            let entry = self.entries.get_mut(path)?;
            entry.stamp(&tree.write_file(&root, disk::from_git(path), entry.indexed?)?);
            entry.is_touched = false;
            now = entry.stat.ctime;
        }
        // No command runs in the worktree yet, so none can write at a time that the disk's clock has passed.
        for path in &differing {
            let entry = self.entries.get_mut(path)?;
            entry.is_settled |= entry.stat.ctime < now;
        }
        self.compared_at = SystemTime::now();
        Some(())
    }

    /// Changes what is indexed, and returns those changes.
    fn move_to(&mut self, tree: &mut WorkTree, to: ObjectId) -> Option<Vec<Difference>> {
        let changes = differences(&tree.database, self.trees?.indexed, to).ok()?;
        for change in &changes {
            let path = disk::for_git(&change.path);
            (is_ordinary(&path) && !change.is_submodule()).then_some(())?;
            self.entries.entry(path.into_owned()).or_default().indexed = change.after;
        }
        self.entries.retain(|_, entry| entry.is_tracked());
        self.trees = Some(Trees { indexed: to, found: to });
        (self.entries.len() <= ENTRY_LIMIT).then_some(changes)
    }

    /// Finds out which tracked files were touched, and what the others hold. Nothing is stored.
    fn look_at_files(&mut self, tree: &WorkTree) -> Option<()> {
        let mut files = Files::default();
        self.walk(tree, &mut |found| {
            if found.entry.is_some() {
                files.add(found.path, found.on_disk.metadata().ok()?, found.entry);
            }
            Some(found.status == Status::Tracked)
        })?;
        for path in files.missing(self) {
            self.entries.get_mut(&path)?.found = None;
        }
        for (path, about) in files.stale {
            let entry = self.entries.get_mut(&path)?;
            entry.stamp(&about);
            if !entry.is_touched {
                entry.found = Some(tree.read(&path, &about)?.0);
            }
        }
        Some(())
    }

    /// Returns the files that were touched or did not hold what is indexed. They then count as holding it, but as
    /// yet to be read.
    fn distrust_differing(&mut self) -> Vec<Vec<u8>> {
        let mut differing = Vec::new();
        let differs = |entry: &Entry| entry.is_touched || entry.found != entry.indexed;
        for (path, entry) in self.entries.iter_mut().filter(|(_, entry)| differs(entry)) {
            *entry = Entry { indexed: entry.indexed, found: entry.indexed, ..Entry::default() };
            differing.push(path.clone());
        }
        differing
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
        let content = self.database.find_blob(&leaf.object, &mut content).ok()?.data;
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
        if disk::entry_at(&self.root, file).is_some() {
            fs::remove_file(self.root.join(file)).ok()?;
        }
        let is_real = |folder: &Path| disk::entry_at(&self.root, folder).is_some_and(|about| about.is_dir());
        folders.all(|folder| is_real(folder) && fs::remove_dir(self.root.join(folder)).is_ok());
        Some(())
    }
}
