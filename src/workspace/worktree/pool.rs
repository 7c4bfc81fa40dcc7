//! The worktrees of one tree. Each is made once and reset for every later use, until the pool is closed.

use super::dir::WorktreeDir;
use super::inventory::Inventory;
use super::record::Record;
use super::watch::Watcher;
use crate::protocol::SnapshotId;
use crate::sys::{blocking, lock};
use crate::workspace::git::Repository;
use crate::workspace::{At, Error, Slot};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;
use tokio::sync::RwLock;

const FOLDER: &str = "worktrees";

pub struct Pool {
    /// The user's.
    pub repository: Arc<Repository>,
    /// Held for reading while the user's dependencies are copied, and for writing while they are installed.
    pub installing: RwLock<()>,
    /// The snapshot that the user's dependencies were installed for, where worktrees may start from others.
    pub origin: OnceLock<SnapshotId>,
    folder: PathBuf,
    worktree_dirs: Mutex<WorktreeDirs>,
    inventory: tokio::sync::Mutex<Option<Arc<Inventory>>>,
    excluded: Mutex<Vec<PathBuf>>,
    watcher: Arc<Watcher>,
}

/// By their numbers.
#[derive(Default)]
struct WorktreeDirs {
    idle: BTreeMap<usize, Arc<WorktreeDir>>,
    /// The idle ones, and those in use.
    held: BTreeSet<usize>,
}

impl Pool {
    pub fn new(repository: Arc<Repository>) -> Self {
        let hidden = repository.folders.hidden.iter().map(|folder| repository.place.root.join(folder));
        Self {
            excluded: Mutex::new(hidden.collect()),
            folder: repository.folders.own.join(FOLDER),
            repository,
            installing: RwLock::default(),
            origin: OnceLock::new(),
            worktree_dirs: Mutex::default(),
            inventory: Default::default(),
            watcher: Arc::default(),
        }
    }

    /// Keeps a folder of the user's tree out of all worktrees.
    pub fn exclude(&self, folder: &Path) {
        lock(&self.excluded).push(folder.into());
    }

    /// An idle worktree, or else the first that no process holds and no stopped run will come back to.
    /// `is_own` tells the record of an earlier try at the same work.
    pub fn take(&self, is_own: impl Fn(&Record) -> bool) -> Result<Arc<WorktreeDir>, Error> {
        let mut worktree_dirs = lock(&self.worktree_dirs);
        if let Some((_, worktree_dir)) = worktree_dirs.idle.pop_first() {
            return Ok(worktree_dir);
        }
        fs::create_dir_all(&self.folder).at(&self.folder)?;
        let mut number = 0;
        loop {
            number += 1;
            if !worktree_dirs.held.contains(&number)
                && let Some(worktree_dir) = self.claim(number)?
                && Record::read(&worktree_dir.root)
                    .ok()
                    .is_none_or(|record| !record.is_awaited() || is_own(&record))
            {
                worktree_dirs.held.insert(number);
                return Ok(worktree_dir.into());
            }
        }
    }

    /// The folders of a worktree that an earlier process made.
    pub fn take_again(&self, root: &Path) -> Result<Arc<WorktreeDir>, Error> {
        let slot = root.parent().filter(|slot| slot.parent() == Some(&self.folder));
        let Some(number) = slot.and_then(number_of) else { return Ok(WorktreeDir::unpooled(root).into()) };
        let worktree_dir = self.claim(number)?.ok_or_else(|| Error::NoWorktree(root.into()))?;
        lock(&self.worktree_dirs).held.insert(number);
        Ok(worktree_dir.into())
    }

    fn claim(&self, number: usize) -> Result<Option<WorktreeDir>, Error> {
        // Tools name things after a project's folder, so a worktree's has the same name.
        let name = self.repository.place.root.file_name().unwrap_or("project".as_ref());
        let slot = Slot::try_claim(self.folder.join(number.to_string()))?;
        Ok(slot.map(|slot| WorktreeDir::new(number, slot, name)))
    }

    pub fn give_back(&self, worktree_dir: &Arc<WorktreeDir>, is_reusable: bool) {
        let Some(number) = worktree_dir.number else { return };
        let mut worktree_dirs = lock(&self.worktree_dirs);
        if is_reusable {
            worktree_dirs.idle.insert(number, worktree_dir.clone());
        } else {
            worktree_dirs.held.remove(&number);
        }
    }

    /// A survey that began at `since` or later, or any.
    pub async fn inventory(&self, since: Option<Instant>) -> Result<Arc<Inventory>, Error> {
        let mut last = self.inventory.lock().await;
        if let Some(inventory) =
            last.as_ref().filter(|inventory| since.is_none_or(|since| inventory.began >= since))
        {
            return Ok(inventory.clone());
        }
        let excluded = lock(&self.excluded).clone();
        let earlier = last.clone().filter(|earlier| earlier.excluded == excluded);
        let inventory = Inventory::take(&self.repository, excluded, self.watcher.clone(), earlier).await?;
        Ok(last.insert(inventory.into()).clone())
    }

    pub async fn forget_survey(&self) {
        *self.inventory.lock().await = None;
    }

    /// Deletes the idle worktrees, and those that killed processes left. One that a stopped run will come
    /// back to stays, unless that run is `forgotten`.
    pub async fn close(&self, forgotten: Option<&str>) -> Result<(), Error> {
        let mut doomed: Vec<Arc<WorktreeDir>> = {
            let mut worktree_dirs = lock(&self.worktree_dirs);
            let idle = std::mem::take(&mut worktree_dirs.idle);
            worktree_dirs.held.retain(|number| !idle.contains_key(number));
            idle.into_values().collect()
        };
        let slots = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_kept = |record: Record| record.is_awaited() && Some(&*record.run) != forgotten;
        for number in slots.filter_map(|slot| number_of(&slot.path())) {
            let worktree_dir = self
                .claim(number)?
                .filter(|worktree_dir| !Record::read(&worktree_dir.root).is_ok_and(is_kept));
            doomed.extend(worktree_dir.map(Arc::new));
        }
        let common = self.repository.common_dir();
        let erase = |worktree_dir: Arc<WorktreeDir>| {
            let common = common.clone();
            async move {
                self.repository.forget_snapshots(&worktree_dir.root).await;
                blocking(move || worktree_dir.erase(&common)).await
            }
        };
        futures::future::join_all(doomed.into_iter().map(erase)).await.into_iter().collect()
    }
}

fn number_of(slot: &Path) -> Option<usize> {
    slot.file_name()?.to_str()?.parse().ok()
}
