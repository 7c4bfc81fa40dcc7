//! `--branches`: a branch for each task that succeeded. It has the commits of the tasks that it comes after.

use super::attempt::PreparedTask;
use super::{Batch, Record, graph};
use crate::protocol::{Branch, Problem, is_id};
use crate::run::{branch_problem, commit_message};
use crate::workspace::{BranchError, NewCommit, Tip};
use std::collections::HashMap;
use std::sync::Arc;

/// Where a task's commit will go.
pub struct Target {
    name: String,
    /// HEAD of the task's tree before the batch.
    head: Option<String>,
    /// What an earlier batch with the same `--out` committed for the task.
    earlier: Option<Tip>,
}

/// The commit of each task on top of each base, so that the tasks after it share that commit.
type Commits = HashMap<(usize, Option<String>), Option<String>>;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("A patch cannot be read: {0}.")]
    Patch(#[from] std::io::Error),
    #[error(transparent)]
    Branch(#[from] BranchError),
}

impl Batch {
    /// One for each task, or none without `--branches`.
    pub(super) async fn plan_branches(&self) -> Result<Vec<Target>, Problem> {
        let Some(prefix) = &self.options.branches else { return Ok(Vec::new()) };
        self.targets(prefix).await.map_err(|error| branch_problem("--branches", &error))
    }

    async fn targets(&self, prefix: &str) -> Result<Vec<Target>, BranchError> {
        let mut branches_of = HashMap::new();
        let mut targets = Vec::new();
        for job in &self.jobs {
            let workspace = &job.tree.workspace;
            let root = &workspace.place().root;
            if !branches_of.contains_key(root) {
                branches_of.insert(root.clone(), workspace.branches().await?);
            }
            let branches = &branches_of[root];
            let name = format!("{prefix}{}", job.task.id);
            let journals = self.out.journals(&job.task.id);
            let is_own = |run: &str| is_id(run) && journals.join(run).is_dir();
            let earlier = workspace.check_branch(branches, &name, is_own).await?;
            targets.push(Target { name, head: branches.head.clone(), earlier });
        }
        Ok(targets)
    }

    /// Returns a sentence for each branch that could not be made.
    pub(super) async fn make_branches(&self, targets: &[Target], records: &mut [Record]) -> Vec<String> {
        let mut commits = Commits::new();
        let mut failures = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            records[index].result.branch = None;
            if !has_work(&records[index]) {
                continue;
            }
            match self.make_branch(index, target, records, &mut commits).await {
                Ok(branch) => records[index].result.branch = branch,
                Err(error) => failures.push(format!("Nothing was committed to `{}`. {error}", target.name)),
            }
        }
        failures
    }

    async fn make_branch(
        &self,
        index: usize,
        target: &Target,
        records: &[Record],
        commits: &mut Commits,
    ) -> Result<Option<Branch>, Error> {
        let job = &self.jobs[index];
        let mut base = target.head.clone();
        for before in graph::ancestors(&self.after, index) {
            if Arc::ptr_eq(&self.jobs[before].tree, &job.tree) && has_work(&records[before]) {
                let key = (before, base.clone());
                base = match commits.get(&key) {
                    Some(known) => known.clone(),
                    None => self.commit(&self.jobs[before], &records[before], base, None).await?,
                };
                commits.insert(key, base.clone());
            }
        }
        let earlier = target.earlier.as_ref();
        let commit = match earlier {
            Some(tip) if tip.run == records[index].result.run => Some(tip.commit.clone()),
            _ => self.commit(job, &records[index], base.clone(), earlier).await?,
        };
        commits.insert((index, base.clone()), commit.clone());
        let Some(commit) = commit.filter(|commit| earlier.is_some() || Some(commit) != base.as_ref()) else {
            return Ok(None);
        };
        let branch = Branch { name: target.name.clone(), commit };
        job.tree.workspace.set_branch(&branch, earlier, &job.services.env).await?;
        Ok(Some(branch))
    }

    async fn commit(
        &self,
        job: &PreparedTask,
        record: &Record,
        base: Option<String>,
        earlier: Option<&Tip>,
    ) -> Result<Option<String>, Error> {
        let patch = tokio::fs::read(self.out.patch(&record.id)).await?;
        let message = commit_message(&job.task.run_spec.task, &record.result, &job.services.secrets);
        let env = &job.services.env;
        let new = NewCommit { base: base.as_deref(), earlier, patch: &patch, message: &message, env };
        Ok(job.tree.workspace.commit_patch(new).await?)
    }
}

fn has_work(record: &Record) -> bool {
    record.succeeded() && record.patch.is_some()
}
