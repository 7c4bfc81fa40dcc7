//! Holding the patches of `--apply` against the batch's own checks. Those need not pass yet, but no test of theirs
//! that passed may fail, and none may pass only because a patch changed the tests.

use super::Record;
use super::merge_queue::{CheckKey, Failure, MergeQueue, Obstacle, Ruling, output_of};
use crate::protocol::{RunSpec, SnapshotId, Usage};
use crate::run::own_tests::{Comparison, DIFF_SHOWN, IgnoredFiles, REVIEWER, fails_more};
use crate::run::regressions::{CheckedTests, newly_failing};
use crate::sys::lock;
use crate::sys::text::{clip, digest, names, one_line};
use crate::testing::{self, RegressionKind, Restoration};
use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

/// Why a task is not verified, whose changes to the tests were asked for.
pub(super) const CHANGED_TESTS: &str =
    "The batch's check fails with the tests as they were. A tester accepted the changes to them.";

/// A tree with the tests, and what runs them, as they were before the patches.
struct OriginalTests {
    tree: SnapshotId,
    /// Those that were put back.
    files: Vec<String>,
}

impl MergeQueue<'_> {
    /// What the batch's checks have against `candidate`, which is the tip with the patches of `group`.
    pub(super) async fn obstacle_in_own_checks(
        &self,
        candidate: &SnapshotId,
        group: &[usize],
        records: &[Record],
    ) -> Result<Option<Obstacle>, Failure> {
        if !self.has_batch_checks || self.batch.checks.is_empty() || *candidate == self.tip {
            return Ok(None);
        }
        let task = group[0];
        let id = &records[task].id;
        let original = self.with_original_tests(candidate).await?;
        for command in &self.batch.checks {
            let after = self.check_afresh(task, candidate, command).await?;
            let restored = match &original {
                Some(original) => {
                    Some(self.batch.run_own_check(&self.batch.jobs[task], &original.tree, command).await?)
                }
                None => None,
            };
            let as_written = restored.as_ref().unwrap_or(&*after);
            if after.run.has_failure() || as_written.run.tests.is_some_and(|tests| tests.skipped > 0) {
                let before = self.check_tip(task, command).await?;
                let mut broken = newly_skipped(&before, as_written, &after);
                if after.run.has_failure() && broken.is_empty() {
                    broken = newly_failing(&before, &after, &[]);
                }
                if !broken.is_empty() {
                    let why = format!("`{id}` breaks the batch's check, `{command}`: {}.", names(broken));
                    return Ok(Some(Obstacle { why, output: output_of(&after), ..Obstacle::default() }));
                }
            }
            let Some(original) = &original else { continue };
            let files = names(&original.files);
            // Later, the patch that mends the last failure would get the blame for these changes.
            let is_inconclusive =
                after.results.is_none() && after.run.has_failure() && as_written.run.has_failure();
            let why = if fails_more(as_written, &after.run, None) {
                format!("With `{id}`, `{command}` fails without the batch's changes to {files}.")
            } else if is_inconclusive && !self.restorations(&self.tip, candidate).await?.is_empty() {
                format!(
                    "With `{id}`, `{command}` fails either way, so it cannot show whether the batch's changes \
                     to {files} weaken a test."
                )
            } else {
                continue;
            };
            let mut obstacle = Obstacle { why, output: output_of(as_written), ..Obstacle::default() };
            // A group is bisected until the one task is found.
            if group.len() > 1 {
                return Ok(Some(obstacle));
            }
            if let Some(refusal) = self.refusal(task, candidate, original, &obstacle, records).await? {
                obstacle.why += &format!(" No tester found that a task asked for this: {refusal}");
                return Ok(Some(obstacle));
            }
        }
        Ok(None)
    }

    fn check_key(&self, task: usize, tree: &SnapshotId, command: &str) -> CheckKey {
        let prepared = &self.batch.jobs[task];
        CheckKey {
            tree: tree.clone(),
            command: command.into(),
            setup: prepared.setup.clone(),
            settings: Arc::as_ptr(&prepared.services.config).addr(),
        }
    }

    /// Runs a check, and keeps the result in case `tree` becomes the tip.
    async fn check_afresh(
        &self,
        task: usize,
        tree: &SnapshotId,
        command: &String,
    ) -> Result<Arc<CheckedTests>, Failure> {
        let checked = Arc::new(self.batch.run_own_check(&self.batch.jobs[task], tree, command).await?);
        let mut known = lock(&self.own_checks);
        if *tree != self.tip {
            known.retain(|key, _| key.tree == *tree || key.tree == self.tip);
        }
        known.insert(self.check_key(task, tree, command), checked.clone());
        Ok(checked)
    }

    async fn check_tip(&self, task: usize, command: &String) -> Result<Arc<CheckedTests>, Failure> {
        let known = lock(&self.own_checks).get(&self.check_key(task, &self.tip, command)).cloned();
        match known {
            Some(checked) => Ok(checked),
            None => self.check_afresh(task, &self.tip, command).await,
        }
    }

    /// What must be put back in `candidate` for it to have the tests of `baseline`.
    async fn restorations(
        &self,
        baseline: &SnapshotId,
        candidate: &SnapshotId,
    ) -> Result<Vec<Restoration>, Failure> {
        let workspace = &self.tree.workspace;
        let changes = workspace.changes(baseline, candidate).await?;
        let tasks: Vec<&str> = self.batch.jobs.iter().map(|prepared| &*prepared.task.run_spec.task).collect();
        let comparison = Comparison {
            workspace,
            place: workspace.place(),
            checks: &self.batch.checks,
            asked: tasks.join("\n"),
            baseline,
            delivered: Some(candidate),
            changes: &changes,
        };
        Ok(comparison.restorations(IgnoredFiles::new(), Vec::new()).await)
    }

    /// `None` if the patches leave the tests as they are, or only add some.
    async fn with_original_tests(&self, candidate: &SnapshotId) -> Result<Option<OriginalTests>, Failure> {
        let workspace = &self.tree.workspace;
        let restorations = self.restorations(&self.tests_from, candidate).await?;
        if restorations.is_empty() {
            return Ok(None);
        }
        let tree =
            workspace.restored(candidate, &self.tests_from, Restoration::by_path(&restorations)).await?;
        Ok(Some(OriginalTests { tree, files: restorations.into_iter().map(|it| it.path).collect() }))
    }

    /// Has a fresh tester rule on the changes to the tests. Its ruling on one set of changes stands.
    /// `None` if it accepts them.
    async fn refusal(
        &self,
        task: usize,
        candidate: &SnapshotId,
        original: &OriginalTests,
        obstacle: &Obstacle,
        records: &[Record],
    ) -> Result<Option<String>, Failure> {
        let prepared = &self.batch.jobs[task];
        let patch = self.tree.workspace.patch(&original.tree, candidate).await?;
        let key = digest(&patch);
        if let Some(ruling) = lock(&self.rulings).get(&key) {
            return Ok(ruling.refusal.clone());
        }
        let own = &prepared.task.run_spec;
        let patch = String::from_utf8_lossy(&patch);
        // Masked before it is cut, which could leave half of a secret.
        let patch = prepared.services.secrets.mask(&patch);
        let prompts = &prepared.services.config.prompts;
        let has_changed_tests = |other: &usize| {
            records[*other].result.changed_files.iter().any(|file| original.files.contains(file))
        };
        let authors = self.landed.iter().copied().filter(has_changed_tests).chain([task]);
        let tasks: Vec<&str> = authors.map(|author| &*self.batch.jobs[author].task.run_spec.task).collect();
        let values = [
            ("task", &*tasks.join("\n\n")),
            ("why", &obstacle.why),
            ("output", &obstacle.output),
            ("changes", &clip(&patch, DIFF_SHOWN)),
        ];
        let run_spec = RunSpec {
            task: prompts
                .fill("review-tests", &[("findings", &prompts.fill("apply-changed-tests", &values))]),
            agent: REVIEWER.into(),
            checks: Vec::new(),
            require_verified: false,
            output_schema: None,
            attempts: None,
            ..own.clone()
        };
        let context = self.context_for(task, candidate);
        let outcome = Box::pin(prepared.attempt(run_spec, &context)).await;
        let (refusal, usage) = match outcome.map(|outcome| outcome.record) {
            Ok(record) => {
                ((!record.succeeded()).then(|| one_line(&record.result.summary, 300)), record.result.usage)
            }
            Err(why) => (Some(why), Usage::default()),
        };
        lock(&self.rulings).insert(key, Ruling { refusal: refusal.clone(), usage });
        Ok(refusal)
    }

    /// Moves the rulings so far to the record of the task that has just been taken alone.
    pub(super) fn enter_rulings(&mut self, record: &mut Record) {
        let rulings = mem::take(&mut *lock(&self.rulings));
        rulings.values().for_each(|ruling| record.result.usage += ruling.usage);
        if record.left_out.is_none() && rulings.values().any(|ruling| ruling.refusal.is_none()) {
            self.tests_from = self.tip.clone();
            record.result.verified = false;
            if !mem::replace(&mut record.changed_tests, true) {
                record.result.unverified.push(CHANGED_TESTS.into());
            }
        }
    }
}

/// The tests that the code now has skipped, and not a change to the tests themselves.
fn newly_skipped(before: &CheckedTests, as_written: &CheckedTests, delivered: &CheckedTests) -> Vec<String> {
    let skipped = |after: &CheckedTests| -> Vec<String> {
        let both = before.results.iter().zip(&after.results);
        let lost = both.flat_map(|(before, after)| testing::regressions(before, after));
        lost.filter(|test| test.kind == RegressionKind::Skipped).map(|test| test.to_string()).collect()
    };
    let also_delivered = HashSet::<String>::from_iter(skipped(delivered));
    skipped(as_written).into_iter().filter(|test| also_delivered.contains(test)).collect()
}
