//! Holding the patches of `--apply` against the batch's own checks. Those need not pass yet, but no test of theirs
//! that passed may fail, and none may pass only because a patch changed the tests.

use super::Record;
use super::merge_queue::{Failure, MergeQueue, Obstacle, output_of};
use crate::protocol::{RunSpec, SnapshotId, Usage};
use crate::run::regressions::{CheckedTests, newly_failing};
use crate::sys::text::{clip, digest, names};
use crate::sys::{blocking, disk, lock};
use crate::testing::{self, Restoration, Work};

const REVIEWER: &str = "tester";

/// In bytes, of the changes to tests that the tester is shown.
const DIFF_SHOWN: usize = 30_000;

/// Why a task is not verified, whose changes to the tests were asked for.
pub(super) const CHANGED_TESTS: &str =
    "The batch's check fails with the tests as they were. A tester accepted the changes to them.";

/// What a tester made of some changes to the tests.
#[derive(Default)]
pub(super) struct Ruling {
    was_asked_for: bool,
    usage: Usage,
}

/// A tree with the tests, and what runs them, as they were before the patches.
struct OriginalTests {
    tree: SnapshotId,
    /// Those that were put back, as people are told of them.
    files: String,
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
            if after.run.has_failure() {
                let broken = newly_failing(&run(&self.tip, command).await?, &after, &[]);
                if !broken.is_empty() {
                    let why = format!("`{id}` breaks the batch's check, `{command}`: {}.", names(broken));
                    return Ok(Some(Obstacle { why, output: output_of(&after), ..Obstacle::default() }));
                }
            }
            let Some(original) = &original else { continue };
            let as_written = run(&original.tree, command).await?;
            if !fails_more(&as_written, &after) {
                continue;
            }
            let why = format!("Without the changes of `{id}` to {}, `{command}` fails.", original.files);
            let obstacle = Obstacle { why, output: output_of(&as_written), ..Obstacle::default() };
            // A group is bisected until the one task is found.
            if group.len() > 1 || !self.was_asked_for(group[0], candidate, original, &obstacle).await? {
                return Ok(Some(obstacle));
            }
        }
        Ok(None)
    }

    /// `None` if the patches leave the tests as they are, or only add some.
    async fn with_original_tests(&self, candidate: &SnapshotId) -> Result<Option<OriginalTests>, Failure> {
        let workspace = &self.tree.workspace;
        let changes = workspace.changes(&self.tip, candidate).await?;
        let changed: Vec<String> = changes.into_iter().map(|change| change.path).collect();
        let own = workspace.clone();
        let tip = self.tip.clone();
        let patched = candidate.clone();
        let checks = self.batch.checks.clone();
        let runtime = tokio::runtime::Handle::current();
        let restorations = blocking(move || {
            let file_at = |tree: &SnapshotId, path: &str| runtime.block_on(own.file_at(tree, path)).ok()?;
            let place = own.place();
            testing::restorations(&Work {
                changed: &changed,
                support: &[],
                before: &|path| file_at(&tip, path),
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
        let tree = workspace.restored(candidate, &self.tip, Restoration::by_path(&restorations)).await?;
        Ok(Some(OriginalTests { tree, files: names(restorations.iter().map(|it| &it.path)) }))
    }

    /// Has a fresh tester rule on the changes to the tests. Its ruling on one set of changes stands.
    async fn was_asked_for(
        &self,
        task: usize,
        candidate: &SnapshotId,
        original: &OriginalTests,
        obstacle: &Obstacle,
    ) -> Result<bool, Failure> {
        let prepared = &self.batch.jobs[task];
        let patch = self.tree.workspace.patch(&original.tree, candidate).await?;
        let key = digest(&patch);
        if let Some(ruling) = lock(&self.rulings).get(&key) {
            return Ok(ruling.was_asked_for);
        }
        let own = &prepared.task.run_spec;
        let patch = String::from_utf8_lossy(&patch);
        // Masked before it is cut, which could leave half of a secret.
        let patch = prepared.services.secrets.mask(&patch);
        let prompts = &prepared.services.config.prompts;
        let values = [
            ("task", &*own.task),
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
        let ruling = outcome.map_or_else(
            |_| Ruling::default(),
            |outcome| Ruling {
                was_asked_for: outcome.record.succeeded(),
                usage: outcome.record.result.usage,
            },
        );
        Ok(lock(&self.rulings).entry(key).or_insert(ruling).was_asked_for)
    }

    /// Moves the rulings so far to the record of their task.
    pub(super) fn enter_rulings(&self, record: &mut Record) {
        let result = &mut record.result;
        for (_, ruling) in lock(&self.rulings).drain() {
            result.usage += ruling.usage;
            if ruling.was_asked_for && !result.unverified.iter().any(|why| why == CHANGED_TESTS) {
                result.verified = false;
                result.unverified.push(CHANGED_TESTS.into());
            }
        }
    }
}

/// Where all tests are new there is none left to run, which most runners call a failure.
fn fails_more(as_written: &CheckedTests, delivered: &CheckedTests) -> bool {
    let failed = |check: &CheckedTests| check.run.tests.map_or(0, |tests| tests.failed);
    let had_none = as_written.results.as_ref().is_some_and(testing::Results::ran_no_test);
    failed(as_written) > failed(delivered)
        || (as_written.run.has_failure() && !delivered.run.has_failure() && !had_none)
}
