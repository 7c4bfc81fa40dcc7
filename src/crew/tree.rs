//! Telling the run's changes to the user's tree from the user's own.
//!
//! The run's changes are those from its baseline to its outcome. Each time that it is about to touch
//! the tree again, whatever happened there since it last did is carried into the baseline.

use super::{Baseline, Crew, workplace};
use crate::protocol::{Event, Place, Scope};
use crate::workspace::{Error, Merge};

impl Crew {
    /// Gets the baseline, and clears away the worktrees of subtasks that ended just before a crash.
    pub(super) async fn ready(&self) {
        let prepare = || async {
            let touching =
                self.journal.ledger(|ledger| ledger.baseline.is_some() && ledger.outcome.is_none());
            let now = match &self.terms.baseline {
                Baseline::Given { snapshot, .. } => {
                    let snapshot = snapshot.wait().await;
                    self.top.log(Event::Baseline { snapshot: snapshot.clone() });
                    Some(snapshot.clone())
                }
                _ => self.before_touching().await,
            };
            if let Some(snapshot) = now.filter(|_| !touching && !self.top.role.is_writer()) {
                self.top.log(Event::Outcome { snapshot });
            }
            workplace::remove_leftovers(self).await;
        };
        self.ready.get_or_init(prepare).await;
    }

    pub(super) async fn wait_until_ready(&self, scope: &Scope) {
        let _waiting = scope.pulse.excuse();
        self.ready().await;
    }

    /// From now on, changes to the tree are the run's. Returns the tree as it is.
    pub(super) async fn before_touching(&self) -> Option<String> {
        let now = self.snapshot().await?;
        let snapshot = match self.journal.ledger(|ledger| (ledger.baseline.clone(), ledger.outcome.clone())) {
            (None, _) => {
                // Pinned at once, so that `git gc` spares it even if the run is killed.
                drop(self.workspace.keep(&self.journal.id, "baseline", &now).await);
                now.clone()
            }
            (Some(baseline), None) => baseline,
            (Some(baseline), Some(left)) => {
                self.workspace.carry(&baseline, &left, &now).await.unwrap_or(baseline)
            }
        };
        self.top.log(Event::Baseline { snapshot });
        Some(now)
    }

    /// From now on, changes to the tree are the user's. Returns the tree as it is.
    pub(super) async fn after_touching(&self) -> Option<String> {
        let snapshot = self.snapshot().await?;
        self.leave_tree_at(snapshot.clone());
        Some(snapshot)
    }

    async fn snapshot(&self) -> Option<String> {
        match self.terms.baseline {
            Baseline::None => None,
            _ => self.tracked(self.workspace.snapshot(&self.top.place).await),
        }
    }

    fn leave_tree_at(&self, snapshot: String) {
        if !self.top.role.is_writer() || self.top.cancel.is_cancelled() {
            self.top.log(Event::Outcome { snapshot });
        }
    }

    /// Merges a worktree. Another file that the user saves meanwhile is still theirs.
    pub(super) async fn merge(&self, worktree: &Place) -> Result<Merge, Error> {
        let _alone = self.tree.lock().await;
        let before = self.before_touching().await;
        let merge = self.workspace.merge(worktree).await;
        let left = match (before, &merge) {
            (Some(before), Ok(Merge::Merged(_))) => self.workspace.advance(&before, worktree).await.ok(),
            (before, Ok(Merge::Conflict(_))) => before,
            _ => None,
        };
        match left {
            Some(left) => self.leave_tree_at(left),
            None => drop(self.after_touching().await),
        }
        merge
    }

    /// Does work that changes the user's tree, while no other such work does.
    pub(super) async fn touching<T>(&self, work: impl Future<Output = T>) -> T {
        let _alone = self.tree.lock().await;
        self.before_touching().await;
        let result = work.await;
        self.after_touching().await;
        result
    }

    /// A run whose changes cannot be told goes on, and says so.
    pub(super) fn tracked<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.top.warn(format!("Changed files could not be tracked. {error}"))).ok()
    }
}
