//! A tree that tasks start from, and the worktrees that they take turns in.

use crate::protocol::SnapshotId;
use crate::sys::lock;
use crate::sys::text::digest;
use crate::workspace::{Error, Owner, Workspace, Worktree};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

pub struct Tree {
    pub workspace: Workspace,
    /// The tree as the batch found it. `None` if no task needs a copy.
    pub snapshot: Option<SnapshotId>,
    idle: Mutex<Vec<TaskWorktree>>,
    /// What came of each patch, by its digest, on each snapshot. Otherwise each task of a chain would have git
    /// apply the patches of all those before it.
    patched: Mutex<HashMap<(SnapshotId, String), Option<SnapshotId>>>,
}

/// A worktree, with what has been done to make it ready.
pub struct TaskWorktree {
    pub worktree: Worktree,
    /// The `setup` command that it is for.
    pub setup: Option<String>,
    /// What that command changed of the files that snapshots hold. `None` until it has run.
    pub set_up: Option<Vec<u8>>,
}

impl Tree {
    pub fn new(workspace: Workspace, snapshot: Option<SnapshotId>) -> Self {
        snapshot.iter().for_each(|snapshot| workspace.pin_dependencies_to(snapshot));
        Self { workspace, snapshot, idle: Mutex::default(), patched: Mutex::default() }
    }

    /// The snapshot with these tasks' patches in it, or else why not.
    pub async fn after(&self, patches: &[(String, PathBuf)]) -> Result<Option<SnapshotId>, String> {
        let Some(mut snapshot) = self.snapshot.clone() else { return Ok(None) };
        for (id, file) in patches {
            let patch = std::fs::read(file).map_err(|error| format!("{}: {error}.", file.display()))?;
            let patched = self.patched(&snapshot, &patch).await.map_err(|error| error.to_string())?;
            snapshot = patched.ok_or_else(|| {
                format!(
                    "It comes after `{id}`, whose changes conflict with those of another task before it. \
                     Order those two with `after`."
                )
            })?;
        }
        Ok(Some(snapshot))
    }

    /// `None` if the patch conflicts with the snapshot.
    pub async fn patched(&self, snapshot: &SnapshotId, patch: &[u8]) -> Result<Option<SnapshotId>, Error> {
        let key = (snapshot.clone(), digest(patch));
        if let Some(known) = lock(&self.patched).get(&key) {
            return Ok(known.clone());
        }
        let patched = self.workspace.patched(snapshot, patch).await?;
        lock(&self.patched).insert(key, patched.clone());
        Ok(patched)
    }

    pub fn take(&self, setup: &Option<String>) -> Result<TaskWorktree, Error> {
        let mut idle = lock(&self.idle);
        if let Some(place) = idle.iter().rposition(|used| used.setup == *setup) {
            return Ok(idle.swap_remove(place));
        }
        let worktree = self.workspace.reserve_worktree(Owner::default())?;
        Ok(TaskWorktree { worktree, setup: setup.clone(), set_up: None })
    }

    pub fn give_back(&self, used: TaskWorktree) {
        lock(&self.idle).push(used);
    }

    /// Removes its worktrees, and any that a killed batch left.
    pub async fn close(&self) -> Result<(), Error> {
        lock(&self.idle).clear();
        self.workspace.close_worktrees().await
    }
}
