//! Making a batch ready: the checks that need the settings, and a snapshot of each tree.

use super::attempt::{PreparedTask, can_write, needs_worktree};
use super::file::at;
use super::meter::UsageMeter;
use super::output_folder::OutputFolder;
use super::queue::Submitter;
use super::tree::Tree;
use super::{Batch, List, Notify, Options, ServiceKey, Task};
use crate::journal::Journal;
use crate::protocol::{Problem, Role, SnapshotId};
use crate::run::{Services, refuse_budget};
use crate::workspace::Workspace;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

impl Batch {
    /// Finds all that would refuse the batch. Nothing has run when it returns. `has_changes` tells whether
    /// anything that a run wrote is still in its tree.
    pub async fn prepare(
        list: List,
        options: Options,
        (workspace, services): (Workspace, Services),
        mut open: impl AsyncFnMut(&Path) -> Result<Workspace, Problem>,
        mut equip: impl AsyncFnMut(ServiceKey) -> Result<Services, Problem>,
        has_changes: impl AsyncFnOnce(&str) -> bool,
        tell: Notify,
    ) -> Result<Self, Problem> {
        let List { path, tasks, after, checks, elsewhere } = list;
        let remote = options.queue.is_some();
        // Each tree, and whether a task needs a copy of it.
        let mut workspaces = vec![(workspace, false)];
        let mut placed = Vec::new();
        let mut tree_of = HashMap::new();
        for mut task in tasks {
            let here = |problem| at(&path, task.line, problem);
            let needs = ServiceKey { overrides: task.run_spec.overrides.clone(), deny: Vec::new() };
            let services = equip(needs).await.map_err(here)?;
            if !tree_of.contains_key(&task.folder) {
                let tree = place(&task.folder, &mut workspaces, &mut open).await.map_err(here)?;
                tree_of.insert(task.folder.clone(), tree);
            }
            let tree = tree_of[&task.folder];
            let (workspace, copied) = &mut workspaces[tree];
            check(&task, &services, workspace, remote).map_err(here)?;
            *copied |= workspace.has_git() && (remote || needs_worktree(&task, &services));
            task.retries.get_or_insert(options.retries);
            // So that a model with no price is refused.
            task.run_spec.max_cost = task.run_spec.max_cost.or(options.budget.cost);
            placed.push((task, services, tree));
        }
        let link = match &options.queue {
            Some(address) => Some(address.connect(&tell).await?),
            None => check_models(&placed, &workspaces[0].0, options.budget.tokens.is_some())
                .await
                .map(|()| None)?,
        };

        let out = OutputFolder::open(&options.out)?;
        // On a tree that is half written, patches that were good would no longer fit.
        if let Some(run) = out.unfinished_apply()
            && has_changes(&run).await
        {
            return Err(Problem::new(
                "An earlier --apply stopped while it wrote your files, so only a part of its changes may be there.",
                format!(
                    "Take that back with `crewhand undo {run}`, or give another --out to start from the tree as it is."
                ),
            ));
        }
        let mut trees = Vec::new();
        for (workspace, copied) in workspaces {
            workspace.keep_out_of_worktrees(&out.folder);
            let snapshot = if copied { Some(snapshot(&workspace).await?) } else { None };
            trees.push(Arc::new(Tree::new(workspace, snapshot)));
        }
        let prepared = |(task, services, tree): (Task, Services, usize)| {
            let tree = trees[tree].clone();
            let setup = services.config.settings.setup.clone();
            let inside =
                task.folder.strip_prefix(&tree.workspace.place().root).unwrap_or(Path::new("")).into();
            Arc::new(PreparedTask { task, services, tree, inside, setup, has_files: true })
        };
        let jobs = placed.into_iter().map(prepared).collect();
        let queue = link.map(|link| Submitter::start(link, &out)).transpose()?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, options, jobs, after, checks, services, trees, out, queue, tell, elsewhere })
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

async fn snapshot(workspace: &Workspace) -> Result<SnapshotId, Problem> {
    let place = workspace.place();
    workspace.snapshot(place).await.map_err(|error| {
        Problem::new(format!("Cannot take a snapshot of {}.", place.root.display()), error.to_string())
    })
}

fn check(task: &Task, services: &Services, workspace: &Workspace, remote: bool) -> Result<(), Problem> {
    let wrong = |what: String, fix: &str| Err(Problem::new(format!("task `{}`: {what}.", task.id), fix));
    if !services.config.roles.contains_key(&task.run_spec.agent) {
        let known = services.config.role_names();
        wrong(format!("there is no role `{}`", task.run_spec.agent), &format!("Use one of {known}."))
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
async fn check_models(
    placed: &[(Task, Services, usize)],
    workspace: &Workspace,
    limits_tokens: bool,
) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    let scratch = tempfile::tempdir()
        .map_err(|error| Problem::new(format!("Cannot make a temporary folder: {error}."), "Set TMPDIR."))?;
    for (task, services, _) in placed {
        let agent = &task.run_spec.agent;
        let has_budget = task.run_spec.max_cost.is_some();
        let role = &services.config.roles[agent];
        refuse_budget(role, has_budget || limits_tokens || task.run_spec.max_tokens.is_some())?;
        if role.outside.is_some() || !seen.insert((Arc::as_ptr(&services.config), agent, has_budget)) {
            continue;
        }
        let journal = Journal::create(scratch.path(), Arc::new(UsageMeter::default()), &services.secrets)?;
        let scope = services.scope(workspace, &journal, Arc::new(Role::caller("batch")), None);
        let facts = services.gateway.describe(&role.model, &scope).await?;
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
