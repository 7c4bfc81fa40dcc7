//! The run's changes to the user's tree: starting its checkpoints, and turning them into a baseline and an outcome.

use super::{Baseline, Crew, workplace};
use crate::checkpoint::Write;
use crate::protocol::{Capabilities, Change, Event, Scope, SnapshotId};
use crate::sys::text::one_line;
use crate::workspace::{DiffSnapshots, Error, Merge};
use std::path::PathBuf;
use std::time::SystemTime;

impl Crew {
    /// Gets the baseline, and clears away the worktrees of subtasks that ended just before a crash.
    pub async fn ready(&self) {
        let prepare = || async {
            match &self.run_options.baseline {
                Baseline::Given { snapshot, .. } => {
                    self.top.log(Event::Baseline { snapshot: snapshot.wait().await.clone() });
                }
                Baseline::Own => self.start_tracking().await,
                Baseline::None => {}
            }
            workplace::remove_leftovers(self).await;
        };
        self.ready.get_or_init(prepare).await;
    }

    async fn start_tracking(&self) {
        if let Some(checkpoints) = self.workspace.checkpoints(&self.journal, false) {
            self.services.checkpoints.start(&self.journal.id, checkpoints);
        }
        self.tracked(self.workspace.track(&self.journal, SystemTime::now()).await);
        let baseline = match self.journal.ledger(|ledger| ledger.baseline.is_some()) {
            true => self.compare().await.map(|measure| measure.baseline),
            false => self.snapshot().await,
        };
        if let Some(snapshot) = baseline {
            drop(self.workspace.keep(&self.journal.id, "baseline", &snapshot));
            self.top.log(Event::Baseline { snapshot });
        }
    }

    /// Whether a call of this tool may run while the first snapshot is taken: the files are there, and nothing writes.
    pub(super) fn can_precede_baseline(&self, tool: &str) -> bool {
        matches!(self.run_options.baseline, Baseline::Own)
            && Capabilities::of(tool).only_looks
            && self.services.hooks.is_empty()
    }

    pub(super) async fn wait_until_ready(&self, scope: &Scope) {
        let _waiting = scope.heartbeat.waiting();
        self.ready().await;
    }

    /// The tree that the run delivers, as it now is.
    pub(super) async fn snapshot(&self) -> Option<SnapshotId> {
        match self.run_options.baseline {
            Baseline::None => None,
            _ => self.tracked(self.workspace.snapshot(&self.top.place).await),
        }
    }

    /// The tree as it is, and as it would be without the run: the start with the user's edits. The ledger then has
    /// that as its baseline.
    pub(super) async fn measure(&self) -> Option<DiffSnapshots> {
        let measure = self.compare().await?;
        if self.journal.ledger(|ledger| ledger.baseline.as_ref() != Some(&measure.baseline)) {
            self.top.log(Event::Baseline { snapshot: measure.baseline.clone() });
        }
        Some(measure)
    }

    /// The baseline that the user's own tests are taken from. A background command must not weaken them unseen.
    pub(super) async fn baseline_of_tests(&self) -> Option<SnapshotId> {
        let baseline = self.journal.ledger(|ledger| ledger.baseline.clone())?;
        if self.doubtful_files().await.is_empty() {
            return Some(baseline);
        }
        Some(
            self.tracked(self.workspace.strict_baseline(&self.journal.id, &baseline).await)
                .unwrap_or(baseline),
        )
    }

    async fn doubtful_files(&self) -> Vec<PathBuf> {
        match self.run_options.baseline {
            Baseline::Own => self.workspace.doubtful_files(&self.journal.id).await.unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    async fn compare(&self) -> Option<DiffSnapshots> {
        let start = self.journal.ledger(|ledger| ledger.baseline.clone())?;
        let checkpoints = self.services.checkpoints.of(&self.journal.id);
        // In a batch task's copy, or under another run, nobody else writes.
        let is_alone = match &self.run_options.baseline {
            Baseline::Own => checkpoints.is_some_and(|checkpoints| checkpoints.are_taken_by_outer_run()),
            _ => true,
        };
        if is_alone {
            return Some(DiffSnapshots { baseline: start, outcome: self.snapshot().await? });
        }
        self.tracked(self.workspace.measure(&self.journal.id, &start).await)
    }

    /// Says what happened in the tree that no diff shows.
    async fn report_unseen(&self) {
        let run = &self.journal.id;
        let listed = |files: Vec<PathBuf>| {
            let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
            (!names.is_empty()).then(|| one_line(&names.join(", "), 500))
        };
        let losses = self.workspace.losses_in_git(run).await.unwrap_or_default();
        if !losses.is_empty() {
            self.top.warn(format!("The run {}. `crewhand undo` brings that back.", losses.join(", and ")));
        }
        if let Some(files) = listed(self.doubtful_files().await) {
            self.top.warn(format!(
                "These changed between calls while a background command was running, and count as yours: {files}."
            ));
        }
        if let Some(files) = listed(self.workspace.shared_files(run).await.unwrap_or_default()) {
            self.top.warn(format!(
                "The run's own lines were edited between its calls in: {files}. \
                 The diff shows those edits with the run's, and `crewhand undo` keeps them."
            ));
        }
        if let Some(files) = listed(self.workspace.replaced_ignored_files(run).await.unwrap_or_default()) {
            self.top.note(format!("The run changed ignored files: {files}. `crewhand undo` restores them."));
        }
    }

    /// Records the outcome. The run's processes must have ended.
    pub(super) async fn measure_outcome(&self) -> Option<DiffSnapshots> {
        let run = &self.journal.id;
        let is_own = matches!(self.run_options.baseline, Baseline::Own);
        if is_own && self.journal.ledger(|ledger| ledger.acted) {
            self.report_unseen().await;
        }
        let measure = self.measure().await?;
        self.top.log(Event::Outcome { snapshot: measure.outcome.clone() });
        if is_own {
            drop(self.workspace.keep(run, "baseline", &measure.baseline));
            drop(self.workspace.keep(run, "outcome", &measure.outcome));
        }
        Some(measure)
    }

    /// The run's changes where there is no snapshot to compare.
    pub(super) async fn changes_by_checkpoints(&self) -> Vec<Change> {
        match self.run_options.baseline {
            Baseline::Own => {
                self.workspace.changes_by_checkpoints(&self.journal.id).await.unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    /// Merges the scope's worktree. Another file that the user saves meanwhile is still theirs.
    pub(super) async fn merge(&self, scope: &Scope) -> Result<Merge, Error> {
        let _alone = self.tree.lock().await;
        let paths = |changes: &[Change]| changes.iter().map(|change| PathBuf::from(&change.path)).collect();
        let checkpoints = self.services.checkpoints.of(&self.journal.id);
        let Some((checkpoints, worktree)) = checkpoints.zip(self.worktree_of(scope)) else {
            return self.workspace.merge(&scope.place, None).await;
        };
        let (work, files) = worktree.pending_work().await?;
        if files.is_empty() {
            return self.workspace.merge(&scope.place, Some(work)).await;
        }
        // The merge itself must not be cut short, but the wait for another run may be.
        let write = Write { files, is_exact: true };
        let span = self.top.cancel.run_until_cancelled(checkpoints.begin(scope, write)).await;
        let span = span.ok_or(Error::Busy)??;
        self.journal.sync().map_err(|source| Error::File { path: self.journal.dir.clone(), source })?;
        let merge = self.workspace.merge(&scope.place, Some(work)).await;
        // The user may have moved a file, and the merge has followed it.
        span.end_with(if let Ok(Merge::Merged(changes)) = &merge { paths(changes) } else { paths(&[]) })
            .await;
        merge
    }

    /// Does work that changes the user's tree while no other such work does, and then renews the baseline.
    pub(super) async fn touching<T>(&self, work: impl Future<Output = T>) -> T {
        let _alone = self.tree.lock().await;
        let result = work.await;
        if matches!(self.run_options.baseline, Baseline::Own) {
            self.measure().await;
        }
        result
    }

    /// A run whose changes cannot be told goes on, and says so.
    pub(super) fn tracked<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.top.warn(format!("Changed files could not be tracked. {error}"))).ok()
    }
}
