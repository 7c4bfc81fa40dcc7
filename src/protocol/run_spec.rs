//! What the user asked for: a task and the flags that came with it. A resume starts from the same ones.

use super::{AgentId, CallId, DesktopChoice, Effort, Image, Mode};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// The role of the top agent, where the user names none.
pub const PLANNER: &str = "planner";

/// The most tries of `--attempts`.
pub const ATTEMPT_LIMIT: u8 = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub task: String,
    /// The role of the top agent.
    pub agent: String,
    pub checks: Vec<String>,
    pub protect: Vec<String>,
    pub images: Vec<Image>,
    /// Each plan waits for the user's approval.
    pub approve_plans: bool,
    /// A success that is not verified is a failure.
    pub require_verified: bool,
    /// The checks are not run before the work.
    pub no_baseline: bool,
    /// The JSON Schema of the top agent's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<serde_json::Value>,
    /// The branch that a success is committed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// A person reads each reply, so one with no call just ends the crew's turn.
    #[serde(skip)]
    pub chat: bool,
    pub jobs: Option<usize>,
    /// How many independent tries are made at the whole task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<usize>,
    pub max_steps: Option<u32>,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    pub timeout: Option<Duration>,
    pub overrides: Overrides,
    /// The permission mode that was in force, whatever set it. It is a record for displays, and decides nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
}

impl RunSpec {
    /// Its free text, where a secret could stand.
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.checks.iter_mut().chain([&mut self.task]).chain(&mut self.overrides.base_url)
    }
}

/// The flags that override settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub config: Option<PathBuf>,
    /// The digest of the project's files that `--trust` accepted.
    pub trusted: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    pub permissions: Option<Mode>,
    pub desktop: Option<DesktopChoice>,
    pub allow_apps: Vec<String>,
    pub wait_for_model: Option<Duration>,
    pub cache: bool,
}

/// One part of a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subtask {
    pub id: AgentId,
    pub role: String,
    pub brief: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<AgentId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// It starts with their content.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The ended subtask whose history and unmerged work it goes on with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<AgentId>,
    /// Tests that may fail after its merge, although they passed before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_break: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
}

/// The arguments of `dispatch`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dispatch {
    pub subtasks: Vec<Subtask>,
    /// The run ends with their reports, if all succeed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub last: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tell: Vec<Instruction>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cancel: Vec<AgentId>,
}

/// A message from the planner to a subtask.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    pub id: AgentId,
    pub text: String,
}

/// A plan that the harness dispatches, and no agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HarnessPlan {
    /// A tester rules on changes to the user's tests.
    Review,
    /// The tries of `--attempts`.
    Attempts,
    /// A tester picks among them.
    Pick,
    /// The one that it picked is merged.
    Winner,
}

impl HarnessPlan {
    /// What stands for the id of the `dispatch` call in the journal.
    pub fn call(self) -> CallId {
        CallId::from(match self {
            Self::Review => "@review",
            Self::Attempts => "@attempts",
            Self::Pick => "@pick",
            Self::Winner => "@winner",
        })
    }

    pub fn of(call: &CallId) -> Option<Self> {
        [Self::Review, Self::Attempts, Self::Pick, Self::Winner].into_iter().find(|plan| plan.call() == *call)
    }
}

/// Whether a name is fit for a subtask or a role, and so for a file, a ref and a header.
pub fn is_id(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
