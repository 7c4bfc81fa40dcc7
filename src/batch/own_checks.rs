//! Holding the patches of `--apply` against the batch's own checks. Those need not pass yet, but no test of theirs
//! that passed may fail, and none may pass only because a patch changed the tests.

use super::Record;
use super::merge_queue::{Failure, MergeQueue, Obstacle, Ruling, output_of};
use crate::protocol::{RunSpec, SnapshotId, Usage};
use crate::run::regressions::{CheckedTests, newly_failing};
use crate::sys::text::{clip, digest, names, one_line};
use crate::sys::{blocking, disk, lock};
use crate::testing::{self, RegressionKind, Restoration, Work};
use std::collections::HashSet;

const REVIEWER: &str = "tester";

/// In bytes, of the changes to tests that the tester is shown.
const DIFF_SHOWN: usize = 30_000;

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
        let id = &records[group[0]].id;
        let run = async |tree: &SnapshotId, command: &String| {
            self.batch.run_own_check(&self.batch.jobs[group[0]], tree, command).await
        };
        let original = self.with_original_tests(candidate).await?;
        for command in &self.batch.checks {
            let after = run(candidate, command).await?;
            let restored = match &original {
                Some(original) => Some(run(&original.tree, command).await?),
                None => None,
            };
            let as_written = restored.as_ref().unwrap_or(&after);
            if after.run.has_failure() || as_written.run.tests.is_some_and(|tests| tests.skipped > 0) {
                let before = run(&self.tip, command).await?;
                let mut broken = newly_skipped(&before, as_written, &after);
                if after.run.has_failure() && broken.is_empty() {
                    broken = newly_failing(&before, &after, &[]);
                }
                if !broken.is_empty() {
                    let why = format!("`{id}` breaks the batch's check, `{command}`: {}.", names(broken));
                    return Ok(Some(Obstacle { why, output: output_of(&after), ..Obstacle::default() }));
                }
            }
            let Some(original) = original.as_ref().filter(|_| fails_more(as_written, &after)) else {
                continue;
            };
            let files = names(&original.files);
            let why = format!("With `{id}`, `{command}` fails without the batch's changes to {files}.");
            let mut obstacle = Obstacle { why, output: output_of(as_written), ..Obstacle::default() };
            // A group is bisected until the one task is found.
            if group.len() > 1 {
                return Ok(Some(obstacle));
            }
            if let Some(refusal) = self.refusal(group[0], candidate, original, &obstacle, records).await? {
                obstacle.why += &format!(" No tester found that a task asked for this: {refusal}");
                return Ok(Some(obstacle));
            }
        }
        Ok(None)
    }

    /// `None` if the patches leave the tests as they are, or only add some.
    async fn with_original_tests(&self, candidate: &SnapshotId) -> Result<Option<OriginalTests>, Failure> {
        let workspace = &self.tree.workspace;
        let changes = workspace.changes(&self.tests_from, candidate).await?;
        let changed: Vec<String> = changes.into_iter().map(|change| change.path).collect();
        let own = workspace.clone();
        let unpatched = self.tests_from.clone();
        let patched = candidate.clone();
        let checks = self.batch.checks.clone();
        let runtime = tokio::runtime::Handle::current();
        let restorations = blocking(move || {
            let file_at = |tree: &SnapshotId, path: &str| runtime.block_on(own.file_at(tree, path)).ok()?;
            let place = own.place();
            testing::restorations(&Work {
                changed: &changed,
                support: &[],
                before: &|path| file_at(&unpatched, path),
                after: &|path| file_at(&patched, path),
                checks: &checks,
                folder: &disk::slashed(place.cwd.strip_prefix(&place.root).unwrap_or(&place.cwd)),
                baseline: &[],
            })
        })
        .await;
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
        let ruling = match outcome.map(|outcome| outcome.record) {
            Ok(record) => Ruling {
                refusal: (!record.succeeded()).then(|| one_line(&record.result.summary, 300)),
                usage: record.result.usage,
            },
            Err(why) => Ruling { refusal: Some(why), usage: Usage::default() },
        };
        Ok(lock(&self.rulings).entry(key).or_insert(ruling).refusal.clone())
    }

    /// Moves the rulings so far to the record of the task that has just been taken alone.
    pub(super) fn enter_rulings(&mut self, record: &mut Record) {
        let rulings: Vec<Ruling> = lock(&self.rulings).drain().map(|(_, ruling)| ruling).collect();
        let result = &mut record.result;
        rulings.iter().for_each(|ruling| result.usage += ruling.usage);
        if record.left_out.is_none() && rulings.iter().any(|ruling| ruling.refusal.is_none()) {
            self.tests_from = self.tip.clone();
            result.verified = false;
            result.unverified.retain(|why| why != CHANGED_TESTS);
            result.unverified.push(CHANGED_TESTS.into());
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

/// Where all tests are new there is none left to run, which most runners call a failure.
fn fails_more(as_written: &CheckedTests, delivered: &CheckedTests) -> bool {
    let failed = |check: &CheckedTests| check.run.tests.map_or(0, |tests| tests.failed);
    let had_none = as_written.results.as_ref().is_some_and(testing::Results::ran_no_test);
    failed(as_written) > failed(delivered) || (as_written.run.is_worse_than(&delivered.run) && !had_none)
}
