//! Opening read-only folders while a plan is written, and closing them again even after a kill.
//!
//! The modes that are owed are written down first. Whoever takes the tree's lock next sets those that remain.

use super::entry::permissions;
use super::{At, Entry, Error, Plan, Tree};
use crate::sys::disk;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

/// What the owner needs in order to change a folder's entries. It is also the mode that new folders start with.
const OPEN: u32 = 0o700;

/// A folder that has another mode than its own for a while.
#[derive(Serialize, Deserialize)]
struct OwedMode {
    /// As git spells it.
    path: Vec<u8>,
    /// `None` for a folder that is yet to be made.
    identity: Option<Entry>,
    mode: u32,
}

impl Tree {
    /// Gives their modes to the folders that a killed undo left open. The lock must be held.
    pub(super) fn close_abandoned_folders(&self) -> Result<(), Error> {
        let Ok(bytes) = fs::read(self.owed_modes()) else { return Ok(()) };
        // No folder is opened until the file is whole.
        self.close_folders(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    fn close_folders(&self, owed: Vec<OwedMode>) -> Result<(), Error> {
        let file = self.owed_modes();
        let closed = owed.iter().rev().map(|folder| folder.close(self)).fold(Ok(()), Result::and);
        closed.and(fs::remove_file(&file).at(&file))
    }

    fn owed_modes(&self) -> PathBuf {
        self.folder().join("owed-modes.json")
    }

    fn folder_at(&self, path: &Path) -> Option<Metadata> {
        disk::entry_at(&self.root, path).filter(Metadata::is_dir)
    }
}

impl OwedMode {
    fn new(path: &Path, identity: Option<Entry>, mode: u32) -> Self {
        Self { path: disk::for_git(path).into_owned(), identity, mode }
    }

    fn path(&self) -> &Path {
        disk::from_git(&self.path)
    }

    fn open(&self, tree: &Tree) -> Result<(), Error> {
        self.set_if(tree, self.mode | OPEN, |about| self.identity == Some(Entry::unkept(about)))
    }

    /// A mode that someone has set since then stays.
    fn close(&self, tree: &Tree) -> Result<(), Error> {
        self.set_if(tree, self.mode, |about| match &self.identity {
            Some(identity) => *identity == Entry::unkept(about) && permissions(about) == self.mode | OPEN,
            None => permissions(about) & 0o777 == OPEN,
        })
    }

    fn set_if(&self, tree: &Tree, mode: u32, is_due: impl FnOnce(&Metadata) -> bool) -> Result<(), Error> {
        let folder = tree.root.join(self.path());
        let is_due = tree.folder_at(self.path()).as_ref().is_some_and(is_due);
        if is_due { disk::set_mode(&folder, mode).at(&folder) } else { Ok(()) }
    }
}

impl Plan {
    /// `sets_modes` says that `work`, if it succeeds, gives each folder among the steps its mode.
    pub(super) fn with_folders_open<T>(
        &self,
        tree: &Tree,
        sets_modes: bool,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut owed = self.owed_modes(tree);
        if owed.is_empty() {
            return work();
        }
        let file = tree.owed_modes();
        let write = || {
            fs::write(&file, serde_json::to_vec(&owed)?)?;
            disk::sync_files([file.clone()])
        };
        write().at(&file)?;
        let outcome = owed.iter().try_for_each(|folder| folder.open(tree)).and_then(|()| work());
        if sets_modes && outcome.is_ok() {
            owed.retain(|folder| self.target_mode(folder.path()).is_none());
        }
        let closed = tree.close_folders(owed);
        outcome.and_then(|value| closed.map(|()| value))
    }

    /// The mode of the folder that the plan wants at a path.
    pub(super) fn target_mode(&self, path: &Path) -> Option<u32> {
        match self.steps.get(path)?.target {
            Some(Entry::Folder { mode }) => Some(mode),
            _ => None,
        }
    }

    /// Of the folders that the plan makes, and the read-only ones that it changes or moves. Outer ones come first.
    fn owed_modes(&self, tree: &Tree) -> Vec<OwedMode> {
        let destinations: HashMap<&Path, &Path> =
            self.moves.iter().map(|moved| (moved.from.as_path(), moved.to.as_path())).collect();
        let after_moves = |path: &Path| {
            let (from, to) = path.ancestors().find_map(|from| destinations.get_key_value(from))?;
            Some(to.join(path.strip_prefix(from).ok()?).components().collect::<PathBuf>())
        };
        let moved = self.moves.iter().flat_map(|moved| [&moved.from, &moved.to]);
        let paths: BTreeSet<&Path> =
            self.steps.keys().chain(moved).flat_map(|path| path.ancestors().take(2)).collect();
        let mut owed = Vec::new();
        for path in paths {
            match tree.folder_at(path) {
                Some(about) if permissions(&about) & OPEN == OPEN => {}
                Some(about) => {
                    let at =
                        |path: &Path| OwedMode::new(path, Some(Entry::unkept(&about)), permissions(&about));
                    owed.push(at(path));
                    owed.extend(after_moves(path).as_deref().map(at));
                }
                None => owed.extend(self.target_mode(path).map(|mode| OwedMode::new(path, None, mode))),
            }
        }
        owed.sort_by(|one, other| one.path().cmp(other.path()));
        owed
    }
}
