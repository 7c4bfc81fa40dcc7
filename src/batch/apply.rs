//! `--apply`: merging the patches of the tasks that passed into the user's tree, and checking the whole.

use super::apply_run::ApplyRun;
use super::merge_queue::MergeQueue;
use super::meter::UsageMeter;
use super::output_folder::COMBINED;
use super::own_checks::CHANGED_TESTS;
use super::tree::Tree;
use super::{Batch, BatchEvent, Record};
use crate::checkpoint::Write;
use crate::protocol::{Event, Scope, SnapshotId, Status};
use crate::sys::text::{count, tail};
use crate::workspace::is_manifest;
use std::error::Error;
use std::sync::{Arc, Mutex};
use tokio_util::sync::CancellationToken;

/// The verdict's name in `junit.xml`. No task can have it.
const NAME: &str = "(combined tree)";

/// For how many tasks that were left out the verdict says why. Each row says it too.
const REASONS_SHOWN: usize = 10;

/// The verdict is `verified` if the batch has a check, and it passed.
pub async fn merge_and_check(
    batch: &Batch,
    records: &mut [Record],
    meter: &Arc<UsageMeter>,
    interrupt: &CancellationToken,
) -> Record {
    let mut runs = Vec::new();
    let mut refusal = None;
    // In one order, so that two batches never wait for each other.
    let mut trees: Vec<&Arc<Tree>> = batch.trees.iter().collect();
    trees.retain(|tree| tree.snapshot.is_some() || Arc::ptr_eq(tree, &batch.trees[0]));
    trees.sort_by_key(|tree| &tree.workspace.place().root);
    for tree in trees {
        let take = async {
            runs.push(ApplyRun::begin(batch, &tree.workspace)?);
            runs[runs.len() - 1].take_tree(&batch.services).await
        };
        refusal = match interrupt.run_until_cancelled(take).await {
            Some(Ok(())) => continue,
            Some(Err(error)) => Some((Status::Failure, format!("Nothing was applied. {error}"))),
            None => Some((Status::Interrupted, "Applying was interrupted before it began.".into())),
        };
        break;
    }
    let verdict = match refusal {
        Some((status, why)) => Record::unrun(NAME, status, why),
        None => apply_all(batch, &runs, records, meter, interrupt).await,
    };
    for run in runs {
        run.end(&batch.services, verdict.result.status, &verdict.result.summary).await;
    }
    verdict
}

async fn apply_all(
    batch: &Batch,
    runs: &[ApplyRun],
    records: &mut [Record],
    meter: &Arc<UsageMeter>,
    interrupt: &CancellationToken,
) -> Record {
    let scope_in = |tree: &Tree| {
        let own = runs.iter().find(|run| run.scope.place.root == tree.workspace.place().root);
        &own.unwrap_or(&runs[0]).scope
    };
    let mut said = Vec::new();
    let mut not_installed = Vec::new();
    records.iter_mut().for_each(|record| record.left_out = None);
    for tree in batch.trees.iter().filter(|tree| tree.snapshot.is_some()) {
        match merge(batch, tree, scope_in(tree), records, meter, interrupt).await {
            Ok((before, after)) => match install(batch, tree, scope_in(tree), &before, &after).await {
                Ok(failures) => not_installed.extend(failures),
                Err(error) => said.push(error.to_string()),
            },
            Err(error) => {
                said.push(format!(
                    "Nothing was merged into {}. {error}",
                    tree.workspace.place().root.display()
                ));
            }
        }
    }
    let left_out: Vec<&Record> = records.iter().filter(|record| record.left_out.is_some()).collect();
    if !left_out.is_empty() {
        let ids: Vec<&str> = left_out.iter().map(|record| record.id.as_str()).collect();
        said.push(format!("These were left out: {}.", ids.join(", ")));
        said.extend(left_out.iter().take(REASONS_SHOWN).filter_map(|record| record.left_out.clone()));
    }
    let outputs = left_out.iter().take(REASONS_SHOWN).map(|record| record.check_output.clone());
    let mut outputs: Vec<String> = outputs.filter(|output| !output.is_empty()).collect();
    let status = if said.is_empty() { Status::Success } else { Status::Failure };
    let mut verdict = Record::unrun(NAME, status, "");
    said.insert(
        0,
        format!("Applied {}.", count(records.iter().filter(|record| record.applied).count(), "task")),
    );
    said.extend(not_installed);
    match interrupt.run_until_cancelled(check(batch, scope_in(&batch.trees[0]))).await {
        Some(Ok(_)) if batch.checks.is_empty() => {}
        Some(Ok(mut doubts)) => {
            let has_changed_tests = |record: &Record| record.applied && record.changed_tests;
            doubts.extend(records.iter().any(has_changed_tests).then(|| CHANGED_TESTS.into()));
            let must_be_verified = batch.jobs.iter().any(|prepared| prepared.task.run_spec.require_verified);
            if doubts.is_empty() {
                verdict.result.verified = verdict.succeeded();
                said.push("The batch's check passed on the combined tree.".into());
            } else {
                said.push(format!("The combined tree is not verified. {}", doubts.join(" ")));
                if must_be_verified {
                    verdict.result.status = Status::Failure;
                }
            }
        }
        Some(Err((why, output))) => {
            verdict.result.status = Status::Failure;
            outputs.push(output);
            said.push(why);
        }
        None => {
            verdict.result.status = Status::Interrupted;
            said.push("Checking the combined tree was interrupted.".into());
        }
    }
    verdict.check_output = outputs.join("\n");
    verdict.result.unverified.clear();
    verdict.result.summary = batch.services.secrets.mask(&said.join(" ")).into();
    verdict
}

/// Works out the whole result first, so that the user's files are written once. Returns the snapshots of the tree
/// before and after.
async fn merge(
    batch: &Batch,
    tree: &Arc<Tree>,
    scope: &Scope,
    records: &mut [Record],
    meter: &Arc<UsageMeter>,
    stop: &CancellationToken,
) -> Result<(SnapshotId, SnapshotId), Box<dyn Error + Send + Sync>> {
    let workspace = &tree.workspace;
    let before = workspace.snapshot(workspace.place()).await?;
    let is_due = |index: &usize| records[*index].succeeded() && Arc::ptr_eq(&batch.jobs[*index].tree, tree);
    let tasks = (0..records.len()).filter(is_due).collect();
    let has_batch_checks = Arc::ptr_eq(tree, &batch.trees[0]);
    let mut queue = MergeQueue {
        batch,
        tree,
        has_batch_checks,
        meter,
        stop,
        tip: before.clone(),
        landed: Vec::new(),
        tests_from: before.clone(),
        rulings: Mutex::default(),
        own_checks: Mutex::default(),
    };
    stop.run_until_cancelled(queue.run(tasks, records)).await.ok_or("It was interrupted.")??;
    let MergeQueue { tip: combined, landed, .. } = queue;
    if combined != before {
        if has_batch_checks {
            batch.out.write(COMBINED, &workspace.patch(&before, &combined).await?)?;
        }
        let files = workspace.changes(&before, &combined).await?.into_iter().map(|change| change.path.into());
        let write = Write { files: files.collect(), is_exact: false };
        batch.out.begin_applying(&scope.run.id)?;
        batch.services.checkpoints.writing(scope, write, workspace.bring_in(&before, &combined)).await??;
        batch.out.end_applying()?;
        scope.log(Event::Baseline { snapshot: before.clone() });
        scope.log(Event::Outcome { snapshot: combined.clone() });
        (batch.tell)(BatchEvent::Note(&format!(
            "`crewhand undo {}` takes back what was applied.",
            scope.run.id
        )));
    }
    landed.into_iter().for_each(|index| records[index].applied = records[index].patch.is_some());
    Ok((before, combined))
}

/// Gives the user's tree the dependencies that the patches added. Returns a sentence for each install that failed.
async fn install(
    batch: &Batch,
    tree: &Tree,
    scope: &Scope,
    before: &SnapshotId,
    after: &SnapshotId,
) -> Result<Vec<String>, Box<dyn Error + Send + Sync>> {
    let changes = tree.workspace.changes(before, after).await?;
    if !changes.iter().any(|change| is_manifest(&change.path)) {
        return Ok(Vec::new());
    }
    Ok(batch.services.install(&tree.workspace, scope, before, &changes).await?)
}

/// Returns the reasons why a pass shows less than it seems to. An error is the reason, and what the check printed.
async fn check(batch: &Batch, scope: &Scope) -> Result<Vec<String>, (String, String)> {
    let scope = Scope { typed: true, ..scope.clone() };
    let mut doubts = Vec::new();
    for command in &batch.checks {
        let ran =
            batch.services.run_tests(&scope, command).await.map_err(|halt| (halt.why, String::new()))?.run;
        doubts.extend(ran.doubt());
        if ran.exit_code != 0 {
            let why =
                format!("The batch's check, `{command}`, exited {} on the combined tree.", ran.exit_code);
            return Err((why, tail(ran.output.trim_end(), 4_000).into()));
        }
    }
    Ok(doubts)
}
