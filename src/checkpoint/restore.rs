//! Writing a plan to the tree. Each file is replaced in one step, and after a crash the same plan is made again.

use super::entry::permissions;
use super::store::Seen;
use super::{At, Entry, Error, Move, PARTIAL, Part, Plan, Step, Store, Tree};
use crate::sys::{disk, fault};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

impl Store {
    /// Makes a file, a link or a loose ref at `path`, in place of any that is there.
    pub fn write_out(&self, entry: &Entry, path: &Path) -> Result<(), Error> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder).at(folder)?;
        let partial = folder.join(PARTIAL);
        drop(fs::remove_file(&partial));
        match entry {
            Entry::File { mode, chunks } => {
                let mut file = disk::with_mode(0o600).write(true).create_new(true).open(&partial).at(path)?;
                chunks.iter().try_for_each(|id| file.write_all(&self.chunk(*id)?).at(path))?;
                disk::set_mode(&partial, *mode).at(path)?;
            }
            Entry::Link { target } => disk::symlink(disk::from_git(target), &partial).at(path)?,
            Entry::Ref { value } => fs::write(&partial, format!("{value}\n")).at(path)?,
            Entry::Folder { .. } | Entry::Unkept { .. } => return Ok(()),
        }
        fs::rename(&partial, path).at(path)
    }
}

impl Plan {
    /// Puts a plain copy of each of the user's files that the plan replaces into `folder`. One that is too large
    /// for the store is moved there. Returns whether there was any.
    pub fn save_replaced(&self, tree: &Tree, store: &Store, folder: &Path) -> Result<bool, Error> {
        self.with_folders_open(tree, || self.save(tree, store, folder))
    }

    fn save(&self, tree: &Tree, store: &Store, folder: &Path) -> Result<bool, Error> {
        let mut any = false;
        for (path, step) in self.steps.iter().filter(|(path, _)| tree.git.part(path) == Part::Work) {
            let copy = folder.join(path);
            match &step.now {
                Some(Entry::Unkept { .. }) => move_file(&tree.root.join(path), &copy).at(&copy)?,
                Some(now) if !now.is_folder() && step.class != super::Class::Generated => {
                    store.write_out(now, &copy)?
                }
                _ => continue,
            }
            any = true;
        }
        Ok(any)
    }

    /// Writes all but the refs in `done`, which git has moved already.
    pub fn apply(&self, tree: &Tree, store: &Store, done: &BTreeSet<PathBuf>) -> Result<(), Error> {
        self.with_folders_open(tree, || self.write(tree, store, done))?;
        self.remember(store)
    }

    fn with_folders_open<T>(&self, tree: &Tree, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let read_only = self.read_only_folders(tree);
        for (folder, mode) in &read_only {
            disk::set_mode(folder, mode | 0o700).at(folder)?;
        }
        let outcome = work();
        for (folder, mode) in read_only.iter().rev() {
            disk::set_mode(folder, *mode).at(folder)?;
        }
        outcome
    }

    /// Those whose entries the plan changes, and which are no steps themselves. Each has its mode.
    fn read_only_folders(&self, tree: &Tree) -> BTreeMap<PathBuf, u32> {
        let moved = self.moves.iter().flat_map(|moved| [&moved.from, &moved.to]);
        let folders: BTreeSet<&Path> =
            self.steps.keys().chain(moved).filter_map(|path| path.parent()).collect();
        let with_mode = |folder: &Path| {
            let about = disk::entry_at(&tree.root, folder).filter(fs::Metadata::is_dir)?;
            Some((tree.root.join(folder), permissions(&about))).filter(|(_, mode)| mode & 0o200 == 0)
        };
        folders.into_iter().filter(|folder| !self.steps.contains_key(*folder)).filter_map(with_mode).collect()
    }

    fn write(&self, tree: &Tree, store: &Store, done: &BTreeSet<PathBuf>) -> Result<(), Error> {
        let steps = || {
            let steps = self.steps.iter().filter(|(path, _)| !done.contains(*path));
            steps.map(|(path, step)| (tree.root.join(path), step))
        };
        let is_folder = |entry: &Option<Entry>| entry.as_ref().is_some_and(Entry::is_folder);
        for (path, Step { now, target, .. }) in steps() {
            fault::pass("undo");
            drop(fs::remove_file(path.with_file_name(PARTIAL)));
            match now {
                // Its entries could not be changed otherwise.
                Some(Entry::Folder { mode }) => disk::set_mode(&path, mode | 0o700).at(&path)?,
                Some(_) if target.is_none() || is_folder(target) => gone(fs::remove_file(&path)).at(&path)?,
                _ => {}
            }
        }
        let remove_folders = || {
            for (path, _) in
                steps().rev().filter(|(_, step)| is_folder(&step.now) && !is_folder(&step.target))
            {
                // It stays if someone else's files are in it.
                drop(fs::remove_dir(path));
            }
        };
        remove_folders();
        for Move { from, to, .. } in &self.moves {
            move_file(&tree.root.join(from), &tree.root.join(to)).at(to)?;
            fault::pass("undo");
        }
        // The moves may have emptied some.
        remove_folders();
        for (path, _) in steps().filter(|(_, step)| is_folder(&step.target)) {
            fs::create_dir_all(&path).at(&path)?;
        }
        for (path, step) in steps().rev() {
            fault::pass("undo");
            match &step.target {
                Some(Entry::Folder { mode }) => disk::set_mode(&path, *mode).at(&path)?,
                Some(target) => store.write_out(target, &path)?,
                None => {}
            }
        }
        disk::sync_files(steps().map(|(path, _)| path)).at(&tree.root)
    }

    /// So that a resumed run does not take these changes for the user's.
    fn remember(&self, store: &Store) -> Result<(), Error> {
        let remember = |(path, step): (&PathBuf, &Step)| {
            let seen =
                step.target.clone().map(|entry| Seen { entry, class: step.class, stamp: String::new() });
            store.set_seen(path, seen.as_ref())
        };
        // A folder may have stayed.
        let files = self.steps.iter().filter(|(_, step)| !step.now.as_ref().is_some_and(Entry::is_folder));
        store.transaction(|| files.into_iter().try_for_each(remember))
    }
}

fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            fs::copy(from, to)?;
            disk::sync_files([to.to_path_buf()])?;
            fs::remove_file(from)
        }
        moved => moved,
    }
}

fn gone(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
