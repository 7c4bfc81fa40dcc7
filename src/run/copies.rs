//! Running the user's checks on another tree than the run's, where no agent sees or disturbs them.

use super::worktrees::TreeCopy;
use super::{Crew, Stop, test_results};
use crate::protocol::{CHECK_COPY, Change, CheckRun, Heartbeat, Scope, SnapshotId, Status};
use crate::sys::lock;
use crate::workspace::{Error, Workspace, Worktree};
use std::path::MAIN_SEPARATOR;
use std::sync::{Arc, Mutex};

pub struct CheckCopy {
    copy: TreeCopy,
    /// The one that it holds.
    snapshot: Mutex<SnapshotId>,
}

impl CheckCopy {
    pub async fn of(crew: &Crew, snapshot: &SnapshotId) -> Result<Self, Stop> {
        let scope = Scope {
            agent: CHECK_COPY.into(),
            heartbeat: Heartbeat::default(),
            saved: Arc::default(),
            ..crew.top.clone()
        };
        let copy =
            crew.copy_of(snapshot, &scope).await.map_err(|error| Stop::halt(Status::Failure, error))?;
        Ok(Self { copy, snapshot: Mutex::new(snapshot.into()) })
    }

    pub fn scope(&self) -> &Scope {
        &self.copy.scope
    }

    pub fn worktree(&self) -> &Worktree {
        &self.copy.worktree
    }

    /// Makes it hold another snapshot, with the ignored files that it has. Returns the one that it held, and the
    /// changes since.
    pub async fn switch_to(
        &self,
        workspace: &Workspace,
        snapshot: &SnapshotId,
    ) -> Result<(SnapshotId, Vec<Change>), Error> {
        let held = lock(&self.snapshot).clone();
        let changes = workspace.changes(&held, snapshot).await?;
        self.worktree().switch_to(snapshot, &changes).await?;
        *lock(&self.snapshot) = snapshot.into();
        Ok((held, changes))
    }

    /// The same, and installs the dependencies that the snapshot adds.
    pub async fn move_on_to(&self, crew: &Crew, snapshot: &SnapshotId) -> Result<(), Stop> {
        let switched = self.switch_to(&crew.workspace, snapshot).await;
        let (held, changes) = switched.map_err(|error| Stop::halt(Status::Failure, error))?;
        super::staying_current::install(crew, self.scope(), &held, &changes).await
    }

    /// Runs a `--check`. Its output names files from the top of the tree, as no agent can reach the copy.
    pub async fn run(&self, crew: &Crew, command: &str) -> Result<CheckRun, Stop> {
        let ran = test_results::run_check(crew, self.scope(), command).await?;
        let root = self.scope().place.root.to_string_lossy();
        let output = ran.output.replace(&format!("{root}{MAIN_SEPARATOR}"), "").replace(&*root, ".");
        Ok(CheckRun { output, ..ran })
    }
}
