//! Comparing the snapshots of a run that has ended, to learn what its checks and testers really saw.

mod tester;

use super::verdict::{Testers, Trees};
use super::{Baseline, Crew};
use crate::protocol::{ChangeKind, CheckRun, CheckedTrees, SnapshotId, Status, TOP};
use crate::sys::generated::PYTHON_CACHES;
use crate::workspace::Workspace;
use std::collections::BTreeSet;

type Paths = BTreeSet<String>;

/// `None` if the tree could not be recorded. Call it once the run's processes have ended.
pub async fn gather(crew: &Crew) -> Option<Trees> {
    let has_succeeded = crew.journal.ledger(|ledger| ledger.status(TOP) == Status::Success);
    if !has_succeeded || matches!(crew.run_options.baseline, Baseline::None) {
        return Some(Trees::default());
    }
    let baseline = crew.journal.ledger(|ledger| ledger.baseline.clone())?;
    if crew.run_spec.checks.is_empty() {
        return of_tester(crew, baseline).await;
    }
    let delivered = crew.snapshot().await?;
    let runs = crew.journal.ledger(|ledger| ledger.evidence.checks.clone());
    let last_round = runs.len().checked_sub(crew.run_spec.checks.len())?;
    // Work in an application or through an outside tool can make a check pass, and leaves the tree alone.
    let before = crew.journal.ledger(|ledger| {
        if ledger.evidence.acted_outside { Vec::new() } else { ledger.evidence.before.clone() }
    });
    Comparison::new(&crew.workspace).of_checks(&baseline, &before, &runs, last_round, &delivered).await
}

/// Whether the checks that just ran changed more than the first one's own reports and caches. If so,
/// they did not all pass on the tree that they left.
pub async fn checks_changed_the_tree(crew: &Crew, start: &SnapshotId, end: &SnapshotId) -> bool {
    let runs = crew.journal.ledger(|ledger| ledger.evidence.checks.clone());
    let first = crew.journal.ledger(|ledger| ledger.run_spec.checks.first().cloned());
    let mut comparison = Comparison::new(&crew.workspace);
    for run in runs.iter().filter(|run| Some(&run.command) == first.as_ref()) {
        comparison.note_by_products(run).await;
    }
    comparison.differences(start, end).await.is_none_or(|paths| !paths.is_empty())
}

async fn of_tester(crew: &Crew, baseline: SnapshotId) -> Option<Trees> {
    let tested = crew.journal.ledger(|ledger| {
        let tester = Testers { ledger, roles: &crew.services.config.roles }.last_pass()?;
        // A tester that cannot write has no snapshot of its own, and no writer ran beside or after it.
        let own = ledger.agents.get(tester.id)?.start.as_ref()?.base.clone();
        Some(own.or((tester.id == TOP).then(|| baseline.clone())))
    });
    let Some(tested) = tested else { return Some(Trees::default()) };
    let delivered = crew.snapshot().await?;
    let comparison = Comparison::new(&crew.workspace);
    let unchecked = comparison.differences(tested.as_ref().unwrap_or(&delivered), &delivered).await?;
    let has_work = !comparison.differences(&baseline, &delivered).await?.is_empty();
    let objections = tester::objections(crew, &baseline, &delivered, has_work).await?;
    Some(Trees { unchecked, objections, ..Trees::default() })
}

struct Comparison<'a> {
    workspace: &'a Workspace,
    /// Files that a check made, such as a coverage report. They are nobody's work.
    by_products: Paths,
}

impl<'a> Comparison<'a> {
    fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, by_products: Paths::new() }
    }

    /// Returns the other files that the check changed.
    async fn note_by_products(&mut self, run: &CheckRun) -> Option<Paths> {
        let CheckedTrees { start, end } = run.trees.as_ref()?;
        let changes = self.workspace.changes(start, end).await.ok()?;
        let (added, others): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| change.kind == ChangeKind::Added);
        self.by_products.extend(added.into_iter().map(|change| change.path));
        Some(others.into_iter().map(|change| change.path).collect())
    }

    async fn differences(&self, from: &SnapshotId, to: &SnapshotId) -> Option<Paths> {
        let changes = self.workspace.changes(from, to).await.ok()?;
        let is_cache = |path: &str| path.split('/').any(|folder| PYTHON_CACHES.contains(&folder));
        let paths = changes.into_iter().map(|change| change.path);
        Some(paths.filter(|path| !is_cache(path) && !self.by_products.contains(path)).collect())
    }

    /// `runs[last_round..]` are the passes that the result reports.
    async fn of_checks(
        mut self,
        baseline: &SnapshotId,
        before: &[CheckRun],
        runs: &[CheckRun],
        last_round: usize,
        delivered: &SnapshotId,
    ) -> Option<Trees> {
        let mut rewritten = Paths::new();
        let mut between_checks = Paths::new();
        let mut left = baseline;
        for (index, run) in runs.iter().enumerate() {
            // A run from before trees were recorded says nothing.
            let Some(CheckedTrees { start, end }) = &run.trees else { continue };
            between_checks.extend(self.differences(left, start).await?);
            let changed = self.note_by_products(run).await?;
            if index < last_round {
                rewritten.extend(changed);
            }
            left = end;
        }
        let passed_on = &runs.get(last_round)?.trees.as_ref()?.start;

        let mut failed_here = BTreeSet::new();
        for run in runs.iter().filter(|run| !run.passed()) {
            let Some(trees) = &run.trees else { continue };
            if self.differences(&trees.start, passed_on).await?.is_empty() {
                failed_here.insert(run.command.clone());
            }
        }
        let only_rewritten = &rewritten - &between_checks;
        for run in before.iter().filter(|run| !run.passed()) {
            let Some(trees) = &run.trees else { continue };
            if self.differences(&trees.start, passed_on).await?.is_subset(&only_rewritten) {
                failed_here.insert(run.command.clone());
            }
        }
        // A file that the checks write on every run can never be checked as it is delivered.
        let mut unchecked = &self.differences(passed_on, left).await? - &rewritten;
        unchecked.extend(self.differences(left, delivered).await?);
        let has_work = !self.differences(baseline, delivered).await?.is_disjoint(&between_checks);
        Some(Trees { has_work, failed_here, unchecked, objections: Vec::new() })
    }
}
