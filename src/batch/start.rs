//! A batch from start to end: the checks that need the settings, what a rerun keeps, and the exit.

use super::file::at;
use super::job::{Job, can_write};
use super::meter::{Budget, Meter};
use super::out::{Out, SUMMARY};
use super::queue::{Address, Submitter};
use super::schedule::Schedule;
use super::tree::Tree;
use super::{List, Needs, News, Record, Task, Tell, apply, graph, report};
use crate::crew::Services;
use crate::journal::Journal;
use crate::protocol::{Problem, Role, Status};
use crate::workspace::Workspace;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

pub struct Options {
    pub out: PathBuf,
    pub jobs: usize,
    pub retries: u32,
    pub fail_fast: bool,
    pub apply: bool,
    pub budget: Budget,
    pub queue: Option<Address>,
}

pub struct Batch {
    pub(super) name: String,
    pub(super) options: Options,
    pub(super) jobs: Vec<Arc<Job>>,
    pub(super) after: Vec<Vec<usize>>,
    pub(super) checks: Vec<String>,
    /// The services and the tree of the folder that the batch was started in.
    pub(super) services: Services,
    pub(super) trees: Vec<Arc<Tree>>,
    pub(super) out: Out,
    pub(super) queue: Option<Arc<Submitter>>,
    pub(super) tell: Tell,
    elsewhere: Vec<String>,
}

pub struct Ending {
    /// `Success`, `ModelError`, `Interrupted` or `Failure`.
    pub status: Status,
    pub tally: String,
    /// The Markdown report.
    pub summary: PathBuf,
}

impl Batch {
    /// Finds all that would refuse the batch. Nothing has run when it returns.
    pub async fn prepare(
        list: List,
        options: Options,
        (workspace, services): (Workspace, Services),
        mut open: impl AsyncFnMut(&Path) -> Result<Workspace, Problem>,
        mut equip: impl AsyncFnMut(Needs) -> Result<Services, Problem>,
        tell: Tell,
    ) -> Result<Self, Problem> {
        let List { path, tasks, after, checks, elsewhere } = list;
        let remote = options.queue.is_some();
        // Each tree, and whether a task needs a copy of it.
        let mut workspaces = vec![(workspace, false)];
        let (mut placed, mut tree_of) = (Vec::new(), HashMap::new());
        for mut task in tasks {
            let here = |problem| at(&path, task.line, problem);
            let needs = Needs { overrides: task.order.overrides.clone(), deny: Vec::new() };
            let services = equip(needs).await.map_err(here)?;
            if !tree_of.contains_key(&task.folder) {
                let tree = place(&task.folder, &mut workspaces, &mut open).await.map_err(here)?;
                tree_of.insert(task.folder.clone(), tree);
            }
            let tree = tree_of[&task.folder];
            let (workspace, copied) = &mut workspaces[tree];
            check(&task, &services, workspace, remote).map_err(here)?;
            *copied |= workspace.has_git()
                && (remote || can_write(&task, &services) || !task.order.checks.is_empty());
            task.retries.get_or_insert(options.retries);
            // So that a model with no price is refused.
            task.order.max_cost = task.order.max_cost.or(options.budget.cost);
            placed.push((task, services, tree));
        }
        let link = match &options.queue {
            Some(address) => Some(address.connect(&tell).await?),
            None => check_models(&placed, &workspaces[0].0).await.map(|()| None)?,
        };

        let out = Out::open(&options.out)?;
        let mut trees = Vec::new();
        for (workspace, copied) in workspaces {
            let snapshot = if copied { Some(workspace.snapshot(workspace.place()).await) } else { None };
            let snapshot = snapshot.transpose().map_err(|error| {
                let what = format!("Cannot take a snapshot of {}.", workspace.place().root.display());
                Problem::new(what, error.to_string())
            })?;
            trees.push(Arc::new(Tree::new(workspace, snapshot)));
        }
        let job = |(task, services, tree): (Task, Services, usize)| {
            let (tree, setup) = (trees[tree].clone(), services.config.settings.setup.clone());
            let inside =
                task.folder.strip_prefix(&tree.workspace.place().root).unwrap_or(Path::new("")).into();
            Arc::new(Job { task, services, tree, inside, setup, has_files: true })
        };
        let jobs = placed.into_iter().map(job).collect();
        let queue = link.map(|link| Submitter::start(link, &out)).transpose()?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, options, jobs, after, checks, services, trees, out, queue, tell, elsewhere })
    }

    pub async fn run(self, interrupt: CancellationToken) -> Result<Ending, Problem> {
        let mut earlier = self.out.earlier()?;
        let kept = self.kept(&mut earlier).await;
        let others: Vec<Record> = self.elsewhere.iter().filter_map(|id| earlier.remove(id)).collect();
        let again =
            self.jobs.iter().zip(&kept).filter(|(_, kept)| kept.is_none()).map(|(job, _)| &job.task.id);
        let cleared = self.out.write_results(kept.iter().flatten().chain(&others));
        cleared.and_then(|()| again.chain(earlier.keys()).try_for_each(|id| self.out.retire(id))).map_err(
            |error| Problem::new(self.unwritable(&error), "Check its permissions and free space."),
        )?;
        (self.tell)(News::Begun { tasks: self.jobs.len(), kept: kept.iter().flatten().count() });

        let (mut records, stop) = Schedule::new(&self, kept).run(&interrupt).await;
        let mut status = match stop.as_ref().map(|stop| stop.status) {
            Some(status @ (Status::Interrupted | Status::ModelError)) => status,
            None if records.iter().all(Record::succeeded) => Status::Success,
            _ => Status::Failure,
        };
        let may_return =
            stop.as_ref().is_some_and(|stop| matches!(stop.status, Status::Interrupted | Status::Pending));
        let mut notes = Vec::from_iter(stop.map(|stop| stop.why));
        if let Some(queue) = &self.queue {
            notes.extend(queue.end(may_return).await);
        }
        for tree in &self.trees {
            notes
                .extend(tree.close().await.err().map(|error| format!("A worktree was left behind. {error}")));
        }
        let mut applied = None;
        if self.options.apply && status != Status::Interrupted {
            let verdict = apply::merge_and_check(&self, &mut records, &interrupt).await;
            notes.push(format!("{}\n{}", verdict.result.summary, verdict.check_output).trim_end().into());
            if !verdict.succeeded() && (status == Status::Success || interrupt.is_cancelled()) {
                status = verdict.result.status;
            }
            applied = Some(verdict).filter(|verdict| !verdict.succeeded() || verdict.result.verified);
        }

        let all: Vec<&Record> = records.iter().collect();
        let written = self.out.write_results(records.iter().chain(&others));
        if let Err(error) =
            written.and_then(|()| self.out.write_reports(&self.name, &all, applied.as_ref(), &notes))
        {
            notes.push(self.unwritable(&error));
            status = if status == Status::Success { Status::Failure } else { status };
        }
        notes.iter().for_each(|note| (self.tell)(News::Note(note)));
        Ok(Ending { status, tally: report::tally(&all), summary: self.options.out.join(SUMMARY) })
    }

    /// Takes out the successes that still stand: the task is unchanged, so are those before it, and its
    /// patch is there and fits the tree.
    async fn kept(&self, earlier: &mut HashMap<String, Record>) -> Vec<Option<Record>> {
        let mut kept: Vec<Option<Record>> = Vec::new();
        for (index, job) in self.jobs.iter().enumerate() {
            let stands = |record: &Record| {
                record.succeeded()
                    && record.fingerprint == job.task.fingerprint
                    && self.after[index].iter().all(|before| kept[*before].is_some())
                    && (record.patch.is_none() || self.out.patch(&record.id).is_file())
            };
            let mut record = earlier.remove(&job.task.id).filter(stands);
            let moved = |record: &&Record| {
                record.patch.is_some() && !record.applied && record.tree != job.tree.snapshot
            };
            if let Some(own) = record.as_ref().filter(moved) {
                let mut patches = self.patches_before(index, &kept);
                patches.push((own.id.clone(), self.out.patch(&own.id)));
                if job.tree.after(&patches).await.is_err() {
                    (self.tell)(News::Note(&format!("The patch of `{}` no longer fits the tree.", own.id)));
                    record = None;
                }
            }
            kept.push(record);
        }
        kept
    }

    /// The patches that a task starts from, in order, each with its task's id.
    pub(super) fn patches_before(&self, index: usize, records: &[Option<Record>]) -> Vec<(String, PathBuf)> {
        let tree = &self.jobs[index].tree;
        let before = graph::ancestors(&self.after, index).into_iter();
        let before = before.filter(|other| Arc::ptr_eq(&self.jobs[*other].tree, tree));
        before
            .filter_map(|other| records[other].as_ref())
            .filter(|record| record.patch.is_some() && !record.applied)
            .map(|record| (record.id.clone(), self.out.patch(&record.id)))
            .collect()
    }

    pub(super) fn unwritable(&self, error: &std::io::Error) -> String {
        format!("Cannot write to {}: {error}.", self.options.out.display())
    }
}

/// The position of the tree that holds `folder`, which is added if it is new.
async fn place(
    folder: &Path,
    known: &mut Vec<(Workspace, bool)>,
    open: &mut impl AsyncFnMut(&Path) -> Result<Workspace, Problem>,
) -> Result<usize, Problem> {
    if known[0].0.place().cwd == folder {
        return Ok(0);
    }
    let workspace = open(folder).await?;
    let found = known.iter().position(|(other, _)| other.place().root == workspace.place().root);
    Ok(found.unwrap_or_else(|| {
        known.push((workspace.in_folder(Path::new("")), false));
        known.len() - 1
    }))
}

fn check(task: &Task, services: &Services, workspace: &Workspace, remote: bool) -> Result<(), Problem> {
    let wrong = |what: String, fix: &str| Err(Problem::new(format!("task `{}`: {what}.", task.id), fix));
    if !services.config.roles.contains_key(&task.order.agent) {
        let known = services.config.role_names();
        wrong(format!("there is no role `{}`", task.order.agent), &format!("Use one of {known}."))
    } else if remote && task.is_local {
        wrong("workers use their own settings and endpoints".into(), "Remove its `config` and `base_url`.")
    } else if !workspace.has_git() && (remote || can_write(task, services)) {
        let what = format!(
            "it needs a worktree, and git is not installed or does not track {}",
            task.folder.display()
        );
        let fix = "Install git, or run `git init` there: `crewhand doctor` says which. \
                   Only read-only tasks on this machine can do without.";
        wrong(what, fix)
    } else {
        Ok(())
    }
}

/// A model that is not set, or has no price to keep a budget by, would fail every task alike.
async fn check_models(placed: &[(Task, Services, usize)], workspace: &Workspace) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    let scratch = tempfile::tempdir()
        .map_err(|error| Problem::new(format!("Cannot make a temporary folder: {error}."), "Set TMPDIR."))?;
    for (task, services, _) in placed {
        let (agent, has_budget) = (&task.order.agent, task.order.max_cost.is_some());
        if !seen.insert((Arc::as_ptr(&services.config), agent, has_budget)) {
            continue;
        }
        let journal = Journal::create(scratch.path(), Arc::new(Meter::default()), &services.secrets)?;
        let scope = services.scope(workspace, &journal, Arc::new(Role::caller("batch")), None);
        let facts = services.gateway.describe(&services.config.roles[agent].model, &scope).await?;
        if has_budget && !facts.priced {
            let what = format!(
                "A cost limit cannot be kept, as the cost of the model {} is not known.",
                facts.label
            );
            return Err(Problem::new(what, "Give the model a `price` in the settings, or limit tokens."));
        }
    }
    Ok(())
}
