//! Carrying out one task: its worktree, its run, its retries and its patch.

use super::meter::UsageMeter;
use super::record::{Outcome, Record};
use super::task::Task;
use super::tree::{TaskWorktree, Tree};
use crate::journal::Journal;
use crate::protocol::{Mode, Role, RunSpec, SnapshotId, Status, Usage};
use crate::run::{Baseline, RunOptions, Services};
use crate::runtime::{RunRequest, Runtime};
use crate::sys::fault;
use crate::sys::text::clip;
use crate::workspace::{Error, Workspace};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

/// A task, with all that it needs on this machine.
pub struct PreparedTask {
    pub task: Task,
    pub services: Services,
    pub tree: Arc<Tree>,
    /// The task's folder, from the top of the tree.
    pub inside: PathBuf,
    /// The command that makes a new worktree ready.
    pub setup: Option<String>,
    /// The tree's files are on this machine, outside any worktree. A worker has only their snapshot.
    pub has_files: bool,
}

/// What one attempt at a task is given.
pub struct AttemptContext {
    /// The snapshot for a worktree to hold. With none, the task reads the user's own tree.
    pub base: Option<SnapshotId>,
    pub journals: PathBuf,
    pub meter: Arc<UsageMeter>,
    pub stop: CancellationToken,
}

/// Whether the task's agents could change a file.
pub fn can_write(task: &Task, services: &Services) -> bool {
    let config = &services.config;
    let outside = |role: &Role| !role.outside_tools.is_empty();
    let acts = |role: &Arc<Role>| role.is_writer() || role.has("dispatch") || outside(role);
    config.settings.permissions.mode != Mode::ReadOnly
        && config.roles.get(&task.run_spec.agent).is_none_or(acts)
}

/// A check or a hook may write too.
pub fn needs_worktree(task: &Task, services: &Services) -> bool {
    can_write(task, services)
        || !task.run_spec.checks.is_empty()
        || !services.config.settings.hooks.is_empty()
}

impl PreparedTask {
    pub async fn carry_out(&self, context: &AttemptContext) -> Outcome {
        fault::point(&format!("task:{}", self.task.id)).await;
        let started = Instant::now();
        let mut usage = Usage::default();
        let mut attempts = 0;
        let mut run_spec = self.task.run_spec.clone();
        loop {
            let tried = self.attempt(run_spec.clone(), context).await;
            let mut outcome = tried.unwrap_or_else(|why| {
                let status = if context.stop.is_cancelled() { Status::Interrupted } else { Status::Failure };
                Outcome::unrun(&self.task.id, status, self.services.secrets.mask(&why))
            });
            let record = &mut outcome.record;
            usage += record.result.usage;
            attempts += 1;
            let may_help = matches!(record.result.status, Status::Failure | Status::Limit)
                && !context.stop.is_cancelled()
                && context.meter.spent().is_none();
            if !may_help || attempts > self.task.retries.unwrap_or(0) {
                record.result.usage = usage;
                record.attempts = attempts;
                record.seconds = started.elapsed().as_millis() as f64 / 1e3;
                record.tree = self.tree.snapshot.clone();
                return outcome;
            }
            if record.result.usage.model_calls > 0 {
                let why = format!("{}\n\n{}", clip(&record.result.summary, 2_000), record.check_output);
                let values = [("task", &*self.task.run_spec.task), ("why", why.trim_end())];
                run_spec.task = self.services.config.prompts.fill("retry", &values);
            }
        }
    }

    pub(super) async fn attempt(
        &self,
        run_spec: RunSpec,
        context: &AttemptContext,
    ) -> Result<Outcome, String> {
        let journal = Journal::create(&context.journals, context.meter.clone(), &self.services.secrets)
            .map_err(|problem| problem.to_string())?;
        let Some(base) = &context.base else {
            let workspace = self.tree.workspace.in_folder(&self.inside);
            let stop = context.stop.clone();
            let record = self.run(workspace, &journal, run_spec, Baseline::None, context, stop).await?;
            return Ok(Outcome { record, patch: Vec::new() });
        };
        let mut used = self.tree.take(&self.setup).map_err(no_worktree)?;
        let outcome = Box::pin(self.attempt_at(&mut used, base, &journal, run_spec, context)).await;
        self.tree.give_back(used);
        outcome
    }

    async fn attempt_at(
        &self,
        used: &mut TaskWorktree,
        base: &SnapshotId,
        journal: &Arc<Journal>,
        run_spec: RunSpec,
        context: &AttemptContext,
    ) -> Result<Outcome, String> {
        used.worktree.view(None).await.map_err(no_worktree)?;
        let copy = self.tree.workspace.in_worktree(&used.worktree).map_err(no_worktree)?;
        // Only the first message can be written without the worktree, and only from a tree just like it.
        let early = self.tree.snapshot.as_deref() == Some(base)
            && self.has_files
            && self.setup.is_none()
            && run_spec.protect.is_empty()
            && self.services.config.settings.mcp_servers.is_empty();
        let start = Arc::new(SetOnce::new());
        let stop = context.stop.child_token();
        let baseline = Baseline::Given { snapshot: start.clone(), early };
        let prepare = async {
            let prepared = context.stop.run_until_cancelled(self.prepare(used, base, &copy, journal)).await;
            let prepared = prepared.unwrap_or_else(|| Err("It was stopped before it began.".into()));
            prepared.map(|snapshot| drop(start.set(snapshot))).inspect_err(|_| stop.cancel())
        };
        let run = self.run(copy.in_folder(&self.inside), journal, run_spec, baseline, context, stop.clone());
        let mut record = if early {
            let (record, prepared) = tokio::join!(run, prepare);
            prepared.and(record)?
        } else {
            prepare.await?;
            run.await?
        };
        let patch = match start.get().zip(journal.ledger(|ledger| ledger.outcome.clone())) {
            Some((start, end)) if *start == end => Ok(Vec::new()),
            Some((start, end)) => self.tree.workspace.patch(start, &end).await.map_err(|e| e.to_string()),
            None => Err(record.result.warnings.join(" ")),
        };
        if let Some(why) = patch.as_ref().err().filter(|_| record.succeeded()) {
            record.fail(format!("Its changes could not be saved. {why}"));
        }
        Ok(Outcome { record, patch: patch.unwrap_or_default() })
    }

    /// Makes the worktree hold `base` and what `setup` adds to it. Returns the snapshot of both.
    pub(super) async fn prepare(
        &self,
        used: &mut TaskWorktree,
        base: &SnapshotId,
        copy: &Workspace,
        journal: &Arc<Journal>,
    ) -> Result<SnapshotId, String> {
        let workspace = &self.tree.workspace;
        let worktree = &used.worktree;
        let scope = self.services.scope(copy, journal, Arc::new(Role::caller("setup")), None);
        let known = used.set_up.take();
        let reusable = match &known {
            Some(patch) => workspace.patched(base, patch).await.map_err(no_worktree)?,
            None => None,
        };
        if reusable.is_none() {
            worktree.forget_clean();
        }
        let mut start = reusable.unwrap_or_else(|| base.to_owned());
        worktree.fill(&start, None).await.map_err(no_worktree)?;
        if worktree.has_clean() {
            used.set_up = known;
        } else if let Some(setup) = &self.setup {
            self.services.run_setup(&scope, setup).await.map_err(|error| error.to_string())?;
            start = copy.snapshot(copy.place()).await.map_err(no_worktree)?;
            worktree.keep_as_clean(&start).await.map_err(no_worktree)?;
            used.set_up = Some(workspace.patch(base, &start).await.map_err(no_worktree)?);
        }
        let ready = self.services.make_ready(workspace, worktree, &scope, base, None).await;
        ready.map_err(|error| error.to_string())?;
        make_folder(&copy.place().root, &self.inside)?;
        Ok(start)
    }

    async fn run(
        &self,
        workspace: Workspace,
        journal: &Arc<Journal>,
        run_spec: RunSpec,
        baseline: Baseline,
        context: &AttemptContext,
        interrupt: CancellationToken,
    ) -> Result<Record, String> {
        let started = Instant::now();
        let meter = context.meter.clone();
        let pictures = self.task.pictures.clone();
        let folder = &workspace.place().cwd;
        let request =
            RunRequest::start(journal.clone(), folder, run_spec).map_err(|refusal| refusal.to_string())?;
        let overrides = request.run_spec.overrides.clone();
        let runtime = Runtime { workspace, services: self.services.clone(), overrides };
        let run_options = RunOptions { baseline, spent: Some(Box::new(move || meter.spent())) };
        let result = Box::pin(runtime.run(RunRequest { pictures, interrupt, run_options, ..request })).await;
        let result = result.map_err(|problem| problem.to_string())?;
        Ok(journal.ledger(|ledger| Record::of_run(&self.task.id, result, ledger, started.elapsed())))
    }
}

/// git keeps no empty folder, and a task's own may be one. A link there could lead out of the worktree.
fn make_folder(root: &Path, inside: &Path) -> Result<(), String> {
    if inside.ancestors().any(|folder| root.join(folder).is_symlink()) {
        return Err(format!("Its folder, {}, has become a link.", inside.display()));
    }
    std::fs::create_dir_all(root.join(inside))
        .map_err(|error| format!("Its folder, {}, cannot be made: {error}.", inside.display()))
}

pub(super) fn no_worktree(error: Error) -> String {
    format!("It could not be given a worktree. {error}")
}
