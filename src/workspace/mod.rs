//! The user's tree: snapshots of it, worktrees made from them, and merging work back in.
//!
//! With git a snapshot is a tree object, made through an index and stored in an object folder of crewhand's own.
//! Without git it is a manifest, which is enough to tell which files changed.

mod answers;
mod branch;
mod checkout;
mod checkpoints;
mod commit;
mod database;
mod dependencies;
mod differences;
mod git;
mod in_process;
mod legacy;
mod manifest;
mod merge;
mod modes;
mod objects;
mod patches;
mod protect;
mod rebase;
mod restored;
mod rewind;
mod slot;
mod snapshot;
mod snapshot_cache;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod trees;
mod worktree;

pub use branch::{BranchError, NewCommit, RUN_TRAILER, Tip};
pub use checkpoints::DiffSnapshots;
pub use commit::CommitError;
pub use dependencies::{Install, is_manifest};
pub use merge::Merge;
pub use objects::{KeptRun, prune};
pub use protect::protected;
pub use rewind::{Rewind, Rewound};
pub use slot::Slot;
pub use worktree::{
    Authored, COPY_LIMIT, Contents, INCLUDE, Inspection, Kind, Owner, UndeliveredChanges, Worktree,
    unmerged_ref,
};

use crate::process::Spawner;
use crate::protocol::{Change, Place, Problem, SnapshotId};
use crate::sys::{Env, blocking, disk, text};
use git::Repository;
use manifest::Manifests;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use worktree::Pool;

/// The clock that stamps files may lag this far behind the system's.
const CLOCK_LAG: Duration = Duration::from_millis(12);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "This needs git, which is not installed or has no repository here. \
         Before the next run, install it or run `git init`: `crewhand doctor` says which."
    )]
    NoGit,
    #[error("`git {command}` failed: {said}")]
    Git { command: String, said: String },
    #[error("A snapshot could not be read: {0}. `git fsck` tells whether the repository is damaged.")]
    Objects(String),
    #[error("Could not use {}: {source}. Check its permissions and the free space.", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(
        "The tree has too much that git neither tracks nor ignores ({0}). \
         Add build output, data and dependencies to .gitignore."
    )]
    TooMuch(String),
    #[error("{} is in the way, and git ignores it, so nothing was changed.", .0.display())]
    InTheWay(PathBuf),
    #[error(
        "Later edits overlap the run's changes in {}, so nothing was changed. \
         Take those edits back first, or revert by hand from `crewhand show --diff`.",
        .0.join(", ")
    )]
    Overlap(Vec<String>),
    #[error("Another crewhand has been changing this tree for too long. Let it end, then resume.")]
    Busy,
    #[error("{} is not a worktree that this crewhand can use. Dispatch the work again.", .0.display())]
    NoWorktree(PathBuf),
    #[error(transparent)]
    Checkpoint(#[from] crate::checkpoint::Error),
}

/// One for each tree of the user's, shared by all runs of the process. Cheap to clone.
#[derive(Clone)]
pub struct Workspace {
    place: Arc<Place>,
    /// The same, unless this is a batch task's copy of the user's tree.
    users: Arc<Place>,
    store: Store,
    git: git::Git,
    folders: Folders,
    /// `None` without git.
    pool: Option<Arc<Pool>>,
    /// The batch task's worktree, where that is the place.
    worktree: Option<Worktree>,
}

#[derive(Clone)]
enum Store {
    Git(Arc<Repository>),
    Plain(Arc<Manifests>),
}

impl Workspace {
    /// `data_dir` is crewhand's own folder. It is in no snapshot, even if it lies in the tree.
    pub async fn open(spawner: &Spawner, env: &Env, folder: &Path, data_dir: &Path) -> Result<Self, Problem> {
        let cwd = dunce::canonicalize(folder).map_err(|error| {
            Problem::new(format!("Cannot work in {}: {error}.", folder.display()), "Name a folder with -C.")
        })?;
        let elsewhere = "Set CREWHAND_HOME to a folder for crewhand alone.";
        let data_dir =
            std::fs::create_dir_all(data_dir).and_then(|()| dunce::canonicalize(data_dir)).map_err(
                |error| Problem::new(format!("Cannot use {}: {error}.", data_dir.display()), elsewhere),
            )?;
        let git = git::Git::new(spawner, env);
        let repository = git.top_of(&cwd).await;
        let root = repository.clone().unwrap_or_else(|| cwd.clone());
        if root == data_dir {
            let what = format!("{} is both the project and crewhand's own folder.", root.display());
            return Err(Problem::new(what, elsewhere));
        }
        let place = Place { root, cwd, worktree: false };
        let folders = Folders::new(&place.root, &data_dir);
        let store = match repository {
            Some(_) => Store::Git(Arc::new(Repository::new(git.clone(), place.clone(), folders.clone()))),
            None => Store::Plain(Arc::new(Manifests::new(&place.root, folders.clone()))),
        };
        let pool = match &store {
            Store::Git(repository) => Some(Arc::new(Pool::new(repository.clone()))),
            Store::Plain(_) => None,
        };
        let place = Arc::new(place);
        Ok(Self { users: place.clone(), place, store, git, folders, pool, worktree: None })
    }

    /// The same tree, worked on from a folder that counts from its top.
    pub fn in_folder(&self, folder: &Path) -> Self {
        let from = |place: &Place| {
            let cwd = place.root.components().chain(folder.components()).collect();
            Arc::new(Place { cwd, ..place.clone() })
        };
        let place = from(&self.place);
        let store = match &self.store {
            Store::Git(repository) if place != self.place => {
                Store::Git(Arc::new(repository.at_place(&place)))
            }
            store => store.clone(),
        };
        Self { place, users: from(&self.users), store, ..self.clone() }
    }

    /// A workspace whose results land in the worktree, and not in the user's tree.
    pub fn in_worktree(&self, worktree: &Worktree) -> Result<Self, Error> {
        let store = Store::Git(Arc::new(self.repository()?.at_place(worktree.place())));
        let place = Arc::new(worktree.place().clone());
        Ok(Self { place, store, worktree: Some(worktree.clone()), ..self.clone() })
    }

    /// The worktree that this workspace is, if it is one.
    pub fn worktree(&self) -> Option<&Worktree> {
        self.worktree.as_ref()
    }

    /// Says that the user's dependencies are those of this snapshot, so that a worktree which starts from
    /// another gets what it lacks.
    pub fn pin_dependencies_to(&self, snapshot: &SnapshotId) {
        self.pool.iter().for_each(|pool| drop(pool.origin.set(snapshot.into())));
    }

    /// Gives worktrees no copy of the ignored files in a folder, unless that holds the whole tree.
    pub fn keep_out_of_worktrees(&self, folder: &Path) {
        let folder = disk::resolve(folder);
        self.pool
            .iter()
            .filter(|_| !self.users.root.starts_with(&folder))
            .for_each(|pool| pool.exclude(&folder));
    }

    /// A file of a snapshot, by its path from the top.
    pub async fn file_at(&self, snapshot: &SnapshotId, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let read = self.repository()?.at_top(&["cat-file", "blob", &format!("{snapshot}:{path}")]);
        let finished = read.finish(&[0, 128]).await?;
        Ok((finished.code == 0).then_some(finished.stdout))
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn users_place(&self) -> &Place {
        &self.users
    }

    pub fn has_git(&self) -> bool {
        matches!(self.store, Store::Git(_))
    }

    /// The tree as it is now, with staged, unstaged and untracked changes. The id outlives the process.
    pub async fn snapshot(&self, place: &Place) -> Result<SnapshotId, Error> {
        match self.store.clone() {
            Store::Git(repository) => repository.snapshot(place, &[]).await,
            Store::Plain(manifests) => blocking(move || manifests.snapshot()).await,
        }
    }

    pub async fn changes(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<Change>, Error> {
        match &self.store {
            _ if from == to => Ok(Vec::new()),
            Store::Git(repository) => repository.changes(from, to).await,
            Store::Plain(manifests) => manifests.changes(from, to),
        }
    }

    /// A patch for `git apply`, binary files included.
    pub async fn patch(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<u8>, Error> {
        self.repository()?.at_top(&["diff-tree", "-r", "-p", "-M", "--binary", from, to]).bytes().await
    }

    /// Keeps a snapshot until the run is forgotten. With git, all are kept for as long as any earlier run is.
    pub fn keep(&self, run: &str, name: &str, snapshot: &SnapshotId) -> Result<(), Error> {
        match &self.store {
            Store::Git(_) => Ok(()),
            Store::Plain(manifests) => manifests.keep(run, name, snapshot),
        }
    }

    /// Drops a run's refs and the worktrees that it left.
    pub async fn forget(&self, run: &str) -> Result<(), Error> {
        match &self.store {
            Store::Git(repository) => {
                self.forget_worktrees(run).await?;
                repository.unpin_all(run).await
            }
            Store::Plain(manifests) => manifests.forget(run),
        }
    }

    /// Merges a worktree's changes into the user's tree. After a crash, call it again.
    /// `work` is a snapshot of the worktree, if the caller has just taken one.
    pub async fn merge(&self, worktree: &Place, work: Option<SnapshotId>) -> Result<Merge, Error> {
        self.repository()?.merge(worktree, work).await
    }

    fn pool(&self) -> Result<&Arc<Pool>, Error> {
        self.pool.as_ref().ok_or(Error::NoGit)
    }

    fn repository(&self) -> Result<&Arc<Repository>, Error> {
        match &self.store {
            Store::Git(repository) => Ok(repository),
            Store::Plain(_) => Err(Error::NoGit),
        }
    }
}

/// What of crewhand's own belongs to one tree.
#[derive(Clone)]
struct Folders {
    /// Holds the tree's checkpoints, objects, worktrees, manifests, locks and scratch files.
    own: PathBuf,
    /// crewhand's whole folder, from the top of the tree, if it lies there.
    hidden: Option<PathBuf>,
}

impl Folders {
    fn new(root: &Path, data_dir: &Path) -> Self {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(40).collect();
        let digest = text::digest(root.as_os_str().as_encoded_bytes());
        Self {
            own: data_dir.join("trees").join(format!("{name}_{}", &digest[..10])),
            hidden: data_dir.strip_prefix(root).ok().map(Path::to_path_buf),
        }
    }

    fn hides(&self, path: &Path) -> bool {
        self.hidden.as_ref().is_some_and(|hidden| path.starts_with(hidden))
    }

    /// A folder under `own`, made if need be.
    fn make(&self, name: &str) -> Result<PathBuf, Error> {
        let folder = self.own.join(name);
        std::fs::create_dir_all(&folder).at(&folder)?;
        Ok(folder)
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

/// The working folder, from the top of the tree.
fn inside(place: &Place) -> &Path {
    place.cwd.strip_prefix(&place.root).unwrap_or(Path::new(""))
}

/// The place in a worktree that answers to the user's.
fn in_worktree(place: &Place, root: &Path) -> Place {
    Place {
        root: root.into(),
        cwd: root.components().chain(inside(place).components()).collect(),
        worktree: true,
    }
}

/// The outcome of removing something, which may have been gone already.
fn gone(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Writes a file of crewhand's own so that a crash leaves the old bytes or the new.
fn store(path: &Path, value: &impl serde::Serialize) -> Result<(), Error> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        io::Write::write_all(&mut file, &serde_json::to_vec(value)?)?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().at(path)
}
