//! The merge queue of `--apply`: working out which patches go into a tree together, before any file is written.
//!
//! All patches are checked together, and bisected on failure. One that conflicts or breaks a check goes to a coder.

use super::attempt::AttemptContext;
use super::meter::UsageMeter;
use super::recheck::RecheckError;
use super::tree::Tree;
use super::{Batch, BatchEvent, Record};
use crate::protocol::{RunSpec, SnapshotId, Usage};
use crate::run::regressions::CheckedTests;
use crate::sys::lock;
use crate::sys::text::{names, tail};
use futures::StreamExt;
use std::collections::{HashMap, HashSet, VecDeque};
use std::error::Error;
use std::sync::{Arc, Mutex};
use tokio_util::sync::CancellationToken;

const REPAIRER: &str = "coder";

/// In bytes: of a check's output, and of a patch that a coder is shown.
const OUTPUT_LIMIT: usize = 2_000;
const PATCH_LIMIT: usize = 40_000;

pub(super) type Failure = Box<dyn Error + Send + Sync>;

pub struct MergeQueue<'a> {
    pub batch: &'a Batch,
    pub tree: &'a Tree,
    /// The batch's own checks are of this tree.
    pub has_batch_checks: bool,
    pub meter: &'a Arc<UsageMeter>,
    pub stop: &'a CancellationToken,
    /// The tree with all that has landed.
    pub tip: SnapshotId,
    /// The positions of the tasks that have.
    pub landed: Vec<usize>,
    /// The tree whose tests count: the user's, until a tester accepts changes to them.
    pub tests_from: SnapshotId,
    /// On the changes to tests by the task that is being taken alone, by their digest.
    pub(super) rulings: Mutex<HashMap<String, Ruling>>,
    /// The last run of each of the batch's own checks, on the tip and on the tree that may become it.
    pub(super) own_checks: Mutex<HashMap<CheckKey, Arc<CheckedTests>>>,
}

/// What a tester made of some changes to the tests.
pub(super) struct Ruling {
    /// What it said, or why it said nothing, unless it accepted them.
    pub refusal: Option<String>,
    pub usage: Usage,
}

/// All that a run of one of the batch's checks depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CheckKey {
    pub tree: SnapshotId,
    pub command: String,
    pub setup: Option<String>,
    /// The address of the task's settings, which tasks share if they can.
    pub settings: usize,
}

/// Why a task's patch cannot land.
#[derive(Default)]
pub(super) struct Obstacle {
    pub why: String,
    pub output: String,
    /// The landed task whose check it breaks.
    pub broken: Option<usize>,
    /// The files that conflict, and the task's patch of them.
    pub conflicts: Vec<String>,
    pub patch: String,
}

impl MergeQueue<'_> {
    /// Takes the tasks at these positions, in order. The record of one that is left out says why.
    pub async fn run(&mut self, tasks: Vec<usize>, records: &mut [Record]) -> Result<(), Failure> {
        let mut groups = VecDeque::from([tasks]);
        while let Some(mut group) = groups.pop_front() {
            self.drop_dependents(&mut group, records);
            if let [task] = group[..] {
                self.take_alone(task, records).await?;
                self.enter_rulings(&mut records[task]);
                continue;
            }
            let (candidate, fitting) = self.patched(&group, records).await?;
            if fitting == group.len() && self.obstacle(&candidate, &group, records).await?.is_none() {
                self.tip = candidate;
                self.landed.extend(group);
                continue;
            }
            let rest = group.split_off(if fitting < group.len() { fitting.max(1) } else { fitting / 2 });
            groups.push_front(rest);
            groups.push_front(group);
        }
        Ok(())
    }

    fn drop_dependents(&self, group: &mut Vec<usize>, records: &mut [Record]) {
        group.retain(|task| {
            let lost = self.batch.after[*task].iter().find(|other| records[**other].left_out.is_some());
            let why =
                lost.map(|other| format!("It comes after `{}`, which was left out.", records[*other].id));
            records[*task].left_out = why;
            records[*task].left_out.is_none()
        });
    }

    /// The tip with the patches of the first so many of these tasks: all up to the first that conflicts.
    async fn patched(&self, tasks: &[usize], records: &[Record]) -> Result<(SnapshotId, usize), Failure> {
        let mut tree = self.tip.clone();
        for (done, record) in tasks.iter().map(|task| &records[*task]).enumerate() {
            match self.tree.patched(&tree, &self.patch_of(record).await?).await? {
                Some(patched) => tree = patched,
                // It went in earlier, and its lines have been edited since.
                None if record.applied => {}
                None => return Ok((tree, done)),
            }
        }
        Ok((tree, tasks.len()))
    }

    async fn patch_of(&self, record: &Record) -> std::io::Result<Vec<u8>> {
        match record.patch {
            Some(_) => tokio::fs::read(self.batch.out.patch(&record.id)).await,
            None => Ok(Vec::new()),
        }
    }

    async fn take_alone(&mut self, task: usize, records: &mut [Record]) -> Result<(), Failure> {
        let (mut candidate, fitting) = self.patched(&[task], records).await?;
        let obstacle = if fitting == 0 {
            let patch = self.patch_of(&records[task]).await?;
            let partly = self.tree.workspace.patched_in_part(&self.tip, &patch).await?;
            candidate = partly.tree;
            let id = &records[task].id;
            Some(Obstacle {
                why: format!(
                    "`{id}` conflicts with the tree or an earlier task in {}.",
                    names(&partly.conflicts)
                ),
                conflicts: partly.conflicts,
                patch: String::from_utf8_lossy(&partly.rest).into(),
                ..Obstacle::default()
            })
        } else {
            self.lasting_obstacle(&candidate, task, records).await?
        };
        if let Some(obstacle) = obstacle {
            match self.repair(task, &candidate, &obstacle, records).await? {
                Some(tree) if self.lasting_obstacle(&tree, task, records).await?.is_none() => {
                    candidate = tree
                }
                _ => {
                    records[task].left_out = Some(self.batch.services.secrets.mask(&obstacle.why).into());
                    records[task].check_output = obstacle.output;
                    return Ok(());
                }
            }
            let note =
                format!("{} A coder settled that, so what was applied differs from its patch.", obstacle.why);
            records[task].result.warnings.insert(0, note);
        }
        self.tip = candidate;
        self.landed.push(task);
        Ok(())
    }

    /// A check must fail twice running.
    async fn lasting_obstacle(
        &self,
        candidate: &SnapshotId,
        task: usize,
        records: &[Record],
    ) -> Result<Option<Obstacle>, Failure> {
        if self.obstacle(candidate, &[task], records).await?.is_none() {
            return Ok(None);
        }
        // The tip may have passed by luck, or before something that the check needs went down.
        lock(&self.own_checks).clear();
        self.obstacle(candidate, &[task], records).await
    }

    /// Runs the checks of these tasks and of those that have landed, and then the batch's own.
    async fn obstacle(
        &self,
        candidate: &SnapshotId,
        group: &[usize],
        records: &[Record],
    ) -> Result<Option<Obstacle>, Failure> {
        let batch = self.batch;
        let Some(&first) = group.first() else { return Ok(None) };
        let id = &records[first].id;
        let mut seen = HashSet::new();
        let mut due: Vec<usize> = group.iter().chain(&self.landed).copied().collect();
        // A lone patch on an unchanged tree gives just what its task has checked.
        let is_checked = due.len() == 1 && records[first].tree.as_ref() == Some(&self.tip);
        due.retain(|task| {
            let prepared = &batch.jobs[*task];
            let checks = &prepared.task.run_spec.checks;
            let settings = Arc::as_ptr(&prepared.services.config).addr();
            !is_checked && !checks.is_empty() && seen.insert((checks, &prepared.inside, settings))
        });
        let recheck =
            async |task: usize| Some((task, batch.recheck(&batch.jobs[task], Some(candidate)).await.err()?));
        let checked: Vec<_> =
            futures::stream::iter(due).map(recheck).buffered(batch.recheck_jobs()).collect().await;
        let Some((task, error)) = checked.into_iter().flatten().next() else {
            return self.obstacle_in_own_checks(candidate, group, records).await;
        };
        let RecheckError::Failed(failed) = &error else { return Err(error.into()) };
        let tests = failed.failing_tests();
        let tests =
            if tests.is_empty() { String::new() } else { format!(" These tests fail: {}.", names(tests)) };
        let owner = &records[task].id;
        let mut why = format!("The check of `{owner}` does not pass on the combined tree: {error}.{tests}");
        if task != first {
            why += &format!(" `{owner}` and `{id}` do not work together.");
        }
        Ok(Some(Obstacle { why, output: output_of(failed), broken: Some(task), ..Obstacle::default() }))
    }

    /// For a run that settles or judges something of a task's, on the tree `base`.
    pub(super) fn context_for(&self, task: usize, base: &SnapshotId) -> AttemptContext {
        AttemptContext {
            base: Some(base.clone()),
            journals: self.batch.out.journals(&self.batch.jobs[task].task.id),
            meter: self.meter.clone(),
            stop: self.stop.clone(),
        }
    }

    /// Has a coder work on `base`, and gives the tree that it made.
    async fn repair(
        &self,
        task: usize,
        base: &SnapshotId,
        obstacle: &Obstacle,
        records: &mut [Record],
    ) -> Result<Option<SnapshotId>, Failure> {
        // What the coder was not shown would be lost.
        if obstacle.patch.len() > PATCH_LIMIT {
            return Ok(None);
        }
        let prepared = &self.batch.jobs[task];
        let own = &prepared.task.run_spec;
        (self.batch.tell)(BatchEvent::Note(&format!("{} It goes to a coder.", obstacle.why)));
        let (prompt, evidence) = match obstacle.conflicts.is_empty() {
            true => ("apply-regression", &obstacle.output),
            false => ("apply-conflict", &obstacle.patch),
        };
        let values = [("task", &*own.task), ("why", &obstacle.why), ("evidence", evidence)];
        let mut run_spec = RunSpec {
            task: prepared.services.config.prompts.fill(prompt, &values),
            agent: REPAIRER.into(),
            attempts: None,
            ..own.clone()
        };
        let broken =
            obstacle.broken.map(|other| &self.batch.jobs[other]).filter(|it| it.inside == prepared.inside);
        let more = broken.into_iter().flat_map(|other| &other.task.run_spec.checks);
        run_spec.checks.extend(more.filter(|check| !own.checks.contains(check)).cloned());
        let landed = self.landed.iter().map(|other| &self.batch.jobs[*other]);
        let neighbours = landed.filter(|other| other.inside == prepared.inside);
        run_spec.protect.extend(neighbours.flat_map(|other| other.task.run_spec.protect.clone()));
        let was_verified = obstacle.broken.into_iter().chain([task]).any(|it| records[it].result.verified);
        let record = &mut records[task];
        let context = self.context_for(task, base);
        let Ok(outcome) = Box::pin(prepared.attempt(run_spec, &context)).await else { return Ok(None) };
        record.result.usage += outcome.record.result.usage;
        if !outcome.record.succeeded() || outcome.patch.is_empty() {
            return Ok(None);
        }
        let changed = &outcome.record.result.changed_files;
        // A conflict in a file that the coder left alone would lose the task's change to it.
        if obstacle.conflicts.iter().any(|file| !changed.contains(file)) {
            return Ok(None);
        }
        // Verified work stays so. But the checks may have passed all along where only a conflict was settled.
        let only_settled = changed.iter().all(|file| obstacle.conflicts.contains(file));
        if was_verified && !outcome.record.result.verified && !only_settled {
            return Ok(None);
        }
        Ok(self.tree.patched(base, &outcome.patch).await?)
    }
}

pub(super) fn output_of(check: &CheckedTests) -> String {
    format!("$ {}\n{}", check.run.command, tail(check.run.output.trim_end(), OUTPUT_LIMIT))
}
