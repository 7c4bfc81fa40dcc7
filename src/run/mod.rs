//! A run, from its task to its result: its plan, limits, context, checks, verification and outcome. The actors
//! that drive it are `actors::supervisor` and `actors::agent`.

pub mod agent;
mod answer;
mod attempts;
mod baseline;
mod branch;
mod briefing;
mod checks;
mod commands;
mod commit_message;
mod confirmation;
pub mod context;
mod copies;
mod delivery;
mod evidence;
mod final_checks;
mod findings;
pub mod finish;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod guides;
mod hooks;
mod leading;
mod leaks;
pub mod limits;
mod map;
mod merge_queue;
mod outcome;
mod outside;
pub mod own_tests;
pub mod plan;
mod ports;
mod project_files;
pub mod regressions;
pub mod report;
mod review;
mod run_options;
mod sections;
mod setup;
mod skills;
mod start;
mod staying_current;
mod structured_output;
mod summarize;
mod test_results;
mod toolchain;
mod tree;
mod verdict;
pub mod workplace;
mod worktree_notes;
pub mod worktrees;

pub use branch::branch_problem;
pub use commit_message::commit_message;
pub use outside::refuse_budget;
pub use ports::with_port;
pub use run_options::{Baseline, RunOptions};
pub use start::Start;

use crate::actors::broker::Broker;
use crate::actors::gateway::Gateway;
use crate::broker::{Hooks, RunCheckpoints};
use crate::config::Config;
use crate::journal::{Agent, Journal};
use crate::process::Spawner;
use crate::protocol::{
    Event, HarnessPlan, Lost, Role, RunSpec, Scope, SnapshotId, Status, TOP, ToolSpec, Topic,
};
use crate::sys::{Env, Secrets};
use crate::workspace::Workspace;
use std::sync::Arc;
use tokio_util::task::TaskTracker;

/// What all the runs of a process share. Cheap to clone.
#[derive(Clone)]
pub struct Services {
    pub config: Arc<Config>,
    pub spawner: Spawner,
    pub gateway: Gateway,
    pub broker: Broker,
    pub checkpoints: RunCheckpoints,
    pub hooks: Hooks,
    pub secrets: Secrets,
    /// For child processes: it holds no model keys, and none of `sign_ins`.
    pub env: Env,
    /// The variables that the roles of outside agents name.
    pub sign_ins: Env,
    /// The two tools whose calls go to the supervisor.
    pub dispatch: Arc<ToolSpec>,
    pub finish: Arc<ToolSpec>,
}

/// What the supervisor and the agents of one run share. Whatever changes is in the journal.
pub struct Crew {
    pub services: Services,
    workspace: Workspace,
    pub journal: Arc<Journal>,
    pub run_spec: RunSpec,
    run_options: RunOptions,
    pub top: Scope,
    branch: Option<branch::BranchPlan>,
    /// Set once the run has its baseline. Until then the top agent may ask its model, but not act.
    ready: tokio::sync::OnceCell<()>,
    /// Held by a merge or a check while it works on the user's tree.
    tree: tokio::sync::Mutex<()>,
    /// Work that even an interrupt waits for, as a merge.
    uninterruptible: TaskTracker,
    worktrees: worktrees::Worktrees,
    merge_queue: merge_queue::MergeQueue,
    baseline_checks: baseline::BaselineChecks,
}

/// Why a run stops before its top agent has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Halt {
    pub status: Status,
    pub why: String,
}

/// Why an agent stops before it has ended.
#[derive(Debug)]
pub enum Stop {
    Halt(Halt),
    /// The supervisor restarts it from the journal.
    Crash(String),
}

impl Stop {
    fn halt(status: Status, why: impl ToString) -> Self {
        Self::Halt(Halt { status, why: why.to_string() })
    }

    fn into_text(self) -> String {
        match self {
            Self::Halt(halt) => halt.why,
            Self::Crash(cause) => cause,
        }
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<Lost> for Stop {
    fn from(lost: Lost) -> Self {
        Self::Crash(lost.to_string())
    }
}

impl Crew {
    pub fn agent<T>(&self, agent: &str, read: impl FnOnce(&Agent) -> T) -> T {
        self.journal.ledger(|ledger| read(ledger.agents.get(agent).unwrap_or(&Agent::default())))
    }

    /// `None` for a subtask whose role was removed before the run was resumed.
    fn role(&self, agent: &str) -> Option<Arc<Role>> {
        if agent == TOP {
            return Some(self.top.role.clone());
        }
        let config = &self.services.config;
        self.journal.ledger(|ledger| {
            let subtask = ledger.subtask(agent)?;
            let role = config.roles.get(&subtask.role)?;
            Some(match attempts::model_of(ledger, &config.settings.attempt_models, subtask) {
                Some(model) => Arc::new(Role { model: model.clone(), ..(**role).clone() }),
                None => role.clone(),
            })
        })
    }

    /// The snapshot that the agent's own changes are measured from.
    fn base_of(&self, agent: &str) -> Option<SnapshotId> {
        self.agent(agent, |agent| agent.start.as_ref()?.base.clone())
    }

    fn has_own_worktree(&self, scope: &Scope) -> bool {
        self.journal.ledger(|ledger| ledger.has_own_worktree(&scope.agent))
    }

    /// The check that the planner gave this subtask.
    fn own_check(&self, scope: &Scope) -> Option<String> {
        let check = self.journal.ledger(|ledger| ledger.subtask(&scope.agent)?.check.clone());
        check.filter(|check| !check.trim().is_empty())
    }

    /// A run stops once its journal cannot be written.
    pub fn recording(&self) -> Result<(), Halt> {
        self.journal.broken().map_or(Ok(()), |why| Err(Halt { status: Status::Failure, why }))
    }

    pub fn jobs(&self) -> usize {
        let usual = self.services.config.settings.limits.jobs.get();
        self.run_spec.jobs.unwrap_or(usual.max(self.run_spec.attempts.unwrap_or(1)))
    }

    /// `None` if nobody has set a limit. The planner can lower the user's, but not raise it.
    fn max_steps(&self, scope: &Scope) -> Option<u32> {
        let given =
            self.journal.ledger(|ledger| ledger.subtask(&scope.agent)?.max_steps.filter(|steps| *steps > 0));
        given.into_iter().chain(self.run_spec.max_steps).min().or(scope.role.max_steps)
    }

    /// Whether it is one of the tries of `--attempts`, whose work is kept and not merged.
    fn is_attempt(&self, scope: &Scope) -> bool {
        self.journal.ledger(|ledger| ledger.harness_plan(&scope.agent) == Some(HarnessPlan::Attempts))
    }

    fn has_budget(&self) -> bool {
        self.run_spec.max_tokens.is_some() || self.run_spec.max_cost.is_some()
    }

    /// The roles that a subtask can have. What an outside agent spends is not known, so a budget rules those out.
    pub fn workers(&self) -> impl Iterator<Item = &Arc<Role>> {
        let is_ruled_out =
            |role: &Role| role.has("dispatch") || (role.outside.is_some() && self.has_budget());
        self.services.config.roles.values().filter(move |role| !is_ruled_out(role))
    }
}

/// Only the top agent makes plans.
fn dispatches(scope: &Scope) -> bool {
    scope.subtask().is_none() && scope.role.has("dispatch")
}

fn tell(scope: &Scope, about: Topic, text: String) {
    scope.log(Event::Told { agent: scope.agent.clone(), text, images: Vec::new(), about });
}
