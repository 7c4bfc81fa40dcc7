//! Writing a plan to the tree. Each file is replaced in one step, and after a crash the same plan is made again.

use super::store::Seen;
use super::{At, Entry, Error, Move, PARTIAL, Part, Plan, Step, Store, Tree};
use crate::sys::{disk, fault};
use std::collections::BTreeSet;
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
        self.with_folders_open(tree, false, || self.save(tree, store, folder))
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
        self.with_folders_open(tree, true, || self.write(tree, store, done))?;
        self.remember(store)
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
            if now.is_some() && !is_folder(now) && (target.is_none() || is_folder(target)) {
                gone(fs::remove_file(&path)).at(&path)?;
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
            let mut above: Vec<&Path> = to.ancestors().skip(1).collect();
            above.retain(|folder| self.target_mode(folder).is_some());
            above.iter().rev().try_for_each(|folder| make_folder(&tree.root.join(folder)))?;
            move_file(&tree.root.join(from), &tree.root.join(to)).at(to)?;
            fault::pass("undo");
        }
        // The moves may have emptied some.
        remove_folders();
        for (path, _) in steps().filter(|(_, step)| is_folder(&step.target)) {
            make_folder(&path)?;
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

/// It is private until it gets its own mode.
fn make_folder(path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| disk::make_private_folder(path)).at(path)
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
