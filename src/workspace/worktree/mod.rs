//! Worktrees: copies of the user's tree in which the same commands work, on the copy's own code.
//!
//! One is filled with a snapshot. All else that it needs to run is found by an [`inventory`], and copied with
//! the user's paths rewritten. The [`pool`] keeps it for the next user, for whom only what differs is copied.

mod dir;
mod git_folder;
mod index;
mod inspection;
mod inventory;
mod kind;
mod leftovers;
mod listing;
mod mirror;
mod packages;
mod pool;
pub(super) mod record;
mod toolchains;
mod view;
mod watch;

pub use inspection::Inspection;
pub use inventory::{COPY_LIMIT, INCLUDE};
pub use kind::{Kind, is_python_environment};
pub use leftovers::{Authored, UndeliveredChanges};
pub use mirror::remove;
pub use packages::packages_in;
pub use pool::Pool;
pub use toolchains::{active_environment, poetry_environments};
pub use view::{Contents, View};

use super::git::{Repository, index_of, own_folder_of, ref_of};
use super::snapshot_cache::copy_index;
use super::{At, CLOCK_LAG, Error, Workspace, gone, in_worktree};
use crate::protocol::{Change, Place, SnapshotId};
use crate::sys::git::git_dir;
use crate::sys::{blocking, fault};
use dir::WorktreeDir;
use record::{Phase, Record};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

/// The use of one worktree. Cheap to clone, and the worktree returns to its pool with the last clone.
#[derive(Clone)]
pub struct Worktree(Arc<Lease>);

struct Lease {
    pool: Arc<Pool>,
    worktree_dir: Arc<WorktreeDir>,
    /// Of the tree that its work is merged into.
    repository: Arc<Repository>,
    place: Place,
    owner: Owner,
    view: OnceCell<Arc<View>>,
    /// False while it may hold work that is saved nowhere else.
    is_reusable: AtomicBool,
}

/// The subtask that works in a worktree. Both are empty for a batch's task or a check.
#[derive(Clone, Default)]
pub struct Owner {
    pub run: String,
    pub subtask: String,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.give_back(&self.worktree_dir, *self.is_reusable.get_mut());
    }
}

impl Workspace {
    /// It holds no files until it is filled.
    pub fn reserve_worktree(&self, owner: Owner) -> Result<Worktree, Error> {
        let worktree_dir =
            self.pool()?.take(|record| record.run == owner.run && record.subtask == owner.subtask)?;
        self.lease(worktree_dir, owner)
    }

    /// A worktree as an earlier process left it.
    pub fn reopen_worktree(&self, place: &Place, owner: Owner) -> Result<Worktree, Error> {
        let root = &place.root;
        let is_own = |record: Record| {
            record.subtask == owner.subtask && (record.run == owner.run || !record.is_awaited())
        };
        if !Record::read(root).is_ok_and(is_own) {
            return Err(Error::NoWorktree(root.clone()));
        }
        let worktree = self.lease(self.pool()?.take_again(root)?, owner)?;
        worktree.0.is_reusable.store(false, Ordering::Relaxed);
        // Release 0.1.0 kept a worktree's index in the user's repository.
        if let Some(registered) = git_dir(root).filter(|_| !own_folder_of(root).exists()) {
            let migrate = |index| {
                fs::create_dir(own_folder_of(root)).and_then(|()| copy_index(&index, &index_of(root)))
            };
            gone(File::open(registered.join("index")).and_then(migrate)).at(root)?;
        }
        Ok(worktree)
    }

    fn lease(&self, worktree_dir: Arc<WorktreeDir>, owner: Owner) -> Result<Worktree, Error> {
        Ok(Worktree(Arc::new(Lease {
            pool: self.pool()?.clone(),
            repository: self.repository()?.clone(),
            place: in_worktree(&self.place, &worktree_dir.root),
            worktree_dir,
            owner,
            view: OnceCell::new(),
            is_reusable: true.into(),
        })))
    }

    /// Deletes the worktrees that nobody is using or will come back to.
    pub async fn close_worktrees(&self) -> Result<(), Error> {
        let Ok(pool) = self.pool() else { return Ok(()) };
        pool.close(None).await
    }

    pub(super) async fn forget_worktrees(&self, run: &str) -> Result<(), Error> {
        let repository = self.repository()?;
        // Where release 0.1.0 kept them.
        for (root, _) in
            Record::all(&repository.folders.own.join("work")).iter().filter(|(_, old)| old.run == run)
        {
            WorktreeDir::unpooled(root).erase(&repository.common_dir())?;
        }
        self.pool()?.close(Some(run)).await
    }
}

impl Worktree {
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    fn root(&self) -> &Path {
        &self.0.place.root
    }

    /// By a survey of the user's tree that began at `since` or later, or by any. It needs no files in the worktree.
    pub async fn view(&self, since: Option<Instant>) -> Result<Arc<View>, Error> {
        let Lease { pool, worktree_dir, view, .. } = &*self.0;
        let make = async || {
            Ok(Arc::new(View::new(
                pool.inventory(since).await?,
                &worktree_dir.root,
                worktree_dir.outside_folder(),
                &pool.repository,
            )))
        };
        view.get_or_try_init(make).await.cloned()
    }

    /// The view, once it has been asked for.
    pub fn known_view(&self) -> Option<&Arc<View>> {
        self.0.view.get()
    }

    /// Makes it hold the snapshot and the user's ignored files, and nothing of an earlier use.
    pub async fn fill(&self, snapshot: &SnapshotId, since: Option<Instant>) -> Result<(), Error> {
        let _unchanging = self.0.pool.installing.read().await;
        let view = self.view(since).await?;
        if self.0.worktree_dir.is_filled() && self.write_files(snapshot, &view, true).await.is_ok() {
            return Ok(());
        }
        let users_root = self.0.pool.repository.place.root.clone();
        let common_dir = self.0.repository.common_dir();
        self.0.repository.forget_snapshots(self.root()).await;
        let created =
            self.on_site(move |worktree_dir, _| worktree_dir.create(&users_root, &common_dir)).await;
        let filled = match created {
            Ok(()) => self.write_files(snapshot, &view, false).await,
            failed => failed,
        };
        if filled.is_err() {
            // The disk may be full.
            drop(self.erase().await);
        }
        filled
    }

    async fn write_files(&self, snapshot: &SnapshotId, view: &Arc<View>, is_used: bool) -> Result<(), Error> {
        let repository = &self.0.repository;
        let root = self.root();
        // A batch's runs cannot be resumed, so nobody comes back to their subtasks' worktrees.
        let run = if repository.place.worktree { "" } else { &self.0.owner.run };
        let earlier = Record::read(root).ok().filter(|_| self.has_clean());
        let prepared = earlier.map(|earlier| earlier.prepared).unwrap_or_default();
        let mut record = Record::new(run, &self.0.owner.subtask, snapshot);
        record.enter(Phase::Making, root)?;
        let files = async {
            let own = view.clone();
            self.on_site(move |worktree_dir, cancel| worktree_dir.sync(&own, None, cancel)).await?;
            let copied_at = SystemTime::now();
            fault::point("worktree").await;
            if is_used {
                let own = view.clone();
                let untracked = repository.untracked(root).await?;
                self.on_site(move |worktree_dir, _| worktree_dir.remove_litter(&own, untracked)).await?;
            }
            repository.check_out(root, snapshot).await?;
            let inventory = view.inventory.clone();
            self.on_site(move |worktree_dir, _| inventory.privacy.impose(&worktree_dir.root)).await?;
            Ok::<_, Error>(copied_at)
        };
        let (copied_at, start) = tokio::try_join!(files, repository.starting_commit(snapshot))?;
        repository.write_git_folder(root, &start, &view.inventory.refs)?;
        fs::create_dir_all(&self.0.place.cwd).at(&self.0.place.cwd)?;
        let users_root = &self.0.pool.repository.place.root;
        let copied =
            view.inventory.inside.iter().filter_map(|item| item.source.strip_prefix(users_root).ok());
        record.copied = copied.map(|path| path.to_string_lossy().into_owned()).collect();
        record.prepared = prepared;
        record.ready_at = Some(copied_at);
        self.0.is_reusable.store(self.0.owner.subtask.is_empty(), Ordering::Relaxed);
        record.enter(Phase::Ready, root)
    }

    /// Says that the harness has run commands there, whose output is no work of an agent's.
    pub async fn mark_ready(&self) -> Result<(), Error> {
        let mut record = Record::read(self.root())?;
        let added =
            self.0.repository.ignored(self.root()).await?.into_iter().filter(|path| !self.is_copy(path));
        record.prepared = added.map(|path| path.to_string_lossy().into_owned()).collect();
        record.ready_at = Some(SystemTime::now());
        tokio::time::sleep(CLOCK_LAG).await;
        record.save(self.root())
    }

    /// Takes the worktree as it now is, which `snapshot` is of, for what later fills start from.
    pub async fn keep_as_clean(&self, snapshot: &SnapshotId) -> Result<(), Error> {
        self.0.repository.rebase_worktree(self.root(), snapshot).await?;
        let mut record = Record::read(self.root())?;
        record.base = snapshot.into();
        record.save(self.root())?;
        self.mark_ready().await?;
        let untracked = self.0.repository.untracked(self.root()).await?;
        self.on_site(move |worktree_dir, cancel| worktree_dir.keep_as_clean(&untracked, cancel)).await
    }

    /// Whether the last fill started from what was kept as clean.
    pub fn has_clean(&self) -> bool {
        self.0.worktree_dir.has_clean()
    }

    /// Later fills start from the user's files again.
    pub fn forget_clean(&self) {
        self.0.worktree_dir.forget_clean();
    }

    /// The changes in it that have not been merged.
    pub async fn pending(&self) -> Result<Vec<Change>, Error> {
        let (base, now) = self.base_and_now().await?;
        self.0.repository.changes(&base, &now).await
    }

    /// A snapshot of it, and the files that a merge of that is going to write.
    pub async fn pending_work(&self) -> Result<(SnapshotId, BTreeSet<PathBuf>), Error> {
        let (base, now) = self.base_and_now().await?;
        let differences = self.0.repository.differences(&base, &now).await?;
        Ok((now, differences.into_iter().map(|file| file.path).collect()))
    }

    async fn base_and_now(&self) -> Result<(SnapshotId, SnapshotId), Error> {
        Ok((Record::read(self.root())?.base, self.0.repository.snapshot(self.place(), &[]).await?))
    }

    /// Saves its owner's work to a ref, and only then lets it be reused.
    pub async fn release(&self) -> Result<(), Error> {
        let root = self.root();
        let mut record = Record::read(root)?;
        if !matches!(record.phase, Phase::Making | Phase::Removing) && root.exists() {
            self.save(&record).await?;
        }
        record.enter(Phase::Removing, root)?;
        self.0.is_reusable.store(true, Ordering::Relaxed);
        if self.0.worktree_dir.number.is_none() { self.erase().await } else { Ok(()) }
    }

    /// Saves what it holds that was not merged.
    async fn save(&self, record: &Record) -> Result<(), Error> {
        let repository = &self.0.repository;
        let Owner { run, subtask } = &self.0.owner;
        let work = repository.snapshot(self.place(), &[]).await?;
        if work == record.base {
            return Ok(());
        }
        let parent = repository.starting_commit(&record.base).await?;
        let commit = repository.commit(&work, Some(&parent), &format!("Unmerged work of {subtask}")).await?;
        repository.publish(&unmerged_ref(run, subtask), &commit).await
    }

    async fn erase(&self) -> Result<(), Error> {
        let common_dir = self.0.repository.common_dir();
        self.on_site(move |worktree_dir, _| worktree_dir.erase(&common_dir)).await
    }

    /// Does slow work on its files, which is told when its caller has been cancelled.
    async fn on_site<T: Send + 'static>(
        &self,
        work: impl FnOnce(&WorktreeDir, &CancellationToken) -> T + Send + 'static,
    ) -> T {
        let worktree_dir = self.0.worktree_dir.clone();
        let cancel = CancellationToken::new();
        let _cancels_on_drop = cancel.clone().drop_guard();
        blocking(move || work(&worktree_dir, &cancel)).await
    }
}

/// Where [`Worktree::release`] saves a subtask's work if it was not merged.
pub fn unmerged_ref(run: &str, subtask: &str) -> String {
    ref_of(run, &format!("unmerged/{subtask}"))
}
