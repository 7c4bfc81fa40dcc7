//! Checkpoints: the record of the user's tree before and after each call that can write in it.
//!
//! What changed during a call is the run's, and what changed between calls is the user's. A tree has one
//! [`Store`], which holds its files as they were last seen and each run's changes to them. Nothing here starts a
//! process. What needs git is in `workspace`.

pub mod bench;
mod entry;
mod folder_modes;
mod git_plan;
mod limits;
mod lock;
mod mentions;
mod merge;
mod moves;
mod patterns;
mod plan;
mod recorder;
mod repository;
mod restore;
mod scan;
mod session;
mod stash;
mod store;
#[cfg_attr(not(target_os = "linux"), path = "no_watcher.rs")]
mod watcher;

pub use entry::{Author, Change, Entry};
pub use limits::{Class, holds_ignore_rules, too_large};
pub use plan::{Move, Plan, SkipReason, Step};
pub use recorder::{Checkpoints, Span, Write};
pub use repository::{Part, copy_objects};
pub use scan::settled_stamp;
pub use session::Session;
pub use stash::commits as stashed_commits;
pub use store::Store;

use crate::sys::disk;
use repository::GitFolders;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// A file that crewhand writes into a tree has this name in its folder until it is whole.
pub const PARTIAL: &str = ".crewhand-partial";

/// In a tree's own folder: hard links to git's objects, laid out as git does. No `git gc` removes them.
pub const KEPT_OBJECTS: &str = "kept-objects";

/// In a tree's own folder: the path of the tree.
const ROOT: &str = "root";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Could not use {}: {source}. Check its permissions and the free space.", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("Could not use the checkpoints in crewhand's data folder: {0}. Check its free space.")]
    Database(#[from] rusqlite::Error),
}

/// A tree of the user's, and where its checkpoints are.
#[derive(Clone)]
pub struct Tree {
    pub root: PathBuf,
    pub git: GitFolders,
    /// The tree's folder in crewhand's data folder.
    own: PathBuf,
    /// crewhand's data folder, from `root`, if it lies in the tree.
    hidden: Option<PathBuf>,
}

impl Tree {
    pub fn new(root: &Path, own: &Path, hidden: Option<&Path>) -> Self {
        Self { root: root.into(), git: GitFolders::of(root), own: own.into(), hidden: hidden.map(Into::into) }
    }

    /// Whether the path is crewhand's own, and so in no checkpoint.
    fn hides(&self, path: &Path) -> bool {
        path.ends_with(PARTIAL) || self.hidden.as_ref().is_some_and(|hidden| path.starts_with(hidden))
    }

    /// Holds the store and the lock. It is private, since files such as `.env` are there in clear.
    fn folder(&self) -> PathBuf {
        self.own.join("checkpoints")
    }

    /// Makes the tree's own folder, and says there whose it is, so that pruning finds it.
    pub fn register(&self) -> Result<(), Error> {
        disk::make_private_folder(&self.own).at(&self.own)?;
        let file = self.own.join(ROOT);
        let root = disk::for_git(&self.root);
        if fs::read(&file).is_ok_and(|known| known == *root) {
            Ok(())
        } else {
            fs::write(&file, root).at(&file)
        }
    }

    /// The top of each tree that has its own folder under `trees`.
    pub fn registered(trees: &Path) -> Vec<PathBuf> {
        let folders = fs::read_dir(trees).into_iter().flatten().flatten();
        let roots = folders.filter_map(|folder| fs::read(folder.path().join(ROOT)).ok());
        roots.map(|root| disk::from_git(&root).components().collect()).collect()
    }

    /// Deletes all its checkpoints.
    pub fn erase(&self) -> Result<(), Error> {
        let folders = [self.folder(), self.kept_objects()];
        folders
            .iter()
            .filter(|folder| folder.exists())
            .try_for_each(|folder| fs::remove_dir_all(folder).at(folder))
    }

    pub fn has_checkpoints(&self) -> bool {
        self.folder().exists()
    }

    pub fn kept_objects(&self) -> PathBuf {
        self.own.join(KEPT_OBJECTS)
    }

    /// A private folder that goes when it is dropped.
    pub fn scratch(&self) -> Result<tempfile::TempDir, Error> {
        tempfile::tempdir_in(self.folder()).at(&self.folder())
    }

    pub fn objects(&self) -> PathBuf {
        self.root.join(&self.git.common).join("objects")
    }
}

/// Names the file in an error.
trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::File { path: path.into(), source })
    }
}
