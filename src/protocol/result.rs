//! How an agent or a run ended.

use super::{AgentId, CheckResult, FORMAT_VERSION, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How an agent ended: its own words, and what the harness saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    pub summary: String,
    /// The agent itself finished so. Otherwise the supervisor ended it, and a tester gave no verdict.
    pub own: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// The ref that holds work which was not merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmerged: Option<String>,
    /// Its answer as data, if it had a schema for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::sys::json::keeping_null")]
    pub output: Option<Value>,
}

/// One file that differs between two snapshots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// From the top of the workspace, with forward slashes.
    pub path: String,
    pub kind: ChangeKind,
    /// Lines added and removed, where they can be counted.
    pub lines: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Of a run or a subtask. Only a subtask is `Skipped`, `Cancelled` or `Pending`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Success,
    Failure,
    Blocked,
    Limit,
    ModelError,
    Interrupted,
    Skipped,
    Cancelled,
    Pending,
}

impl Status {
    /// Why a run with this status is not verified, where nothing more is known.
    pub fn as_reason(self) -> String {
        match self {
            Self::Success => "Nothing checked it.".into(),
            other => format!("It ended as `{other}`."),
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunResult {
    pub version: u32,
    pub run: String,
    pub status: Status,
    pub verified: bool,
    /// Why it is not verified, as sentences.
    #[serde(default)]
    pub unverified: Vec<String>,
    pub summary: String,
    /// The top agent's answer as data, if it had a schema for that.
    #[serde(default)]
    pub output: Option<Value>,
    /// Where `--branch` or `--branches` committed the changes.
    #[serde(default)]
    pub branch: Option<Branch>,
    pub changed_files: Vec<String>,
    pub checks: Vec<CheckResult>,
    pub subtasks: Vec<SubtaskResult>,
    pub warnings: Vec<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    pub commit: String,
}

impl RunResult {
    /// A sentence that names each subtask that did not succeed, if there is any.
    pub fn setbacks(&self) -> Option<String> {
        let others = self.subtasks.iter().filter(|subtask| subtask.status != Status::Success);
        let named: Vec<String> =
            others.map(|subtask| format!("{} ({})", subtask.id, subtask.status)).collect();
        (!named.is_empty()).then(|| format!("Subtasks that did not succeed: {}.", named.join(", ")))
    }

    /// One that no agent's work went into.
    pub fn bare(status: Status, summary: String) -> Self {
        Self {
            version: FORMAT_VERSION,
            run: String::new(),
            status,
            verified: false,
            unverified: vec![status.as_reason()],
            summary,
            output: None,
            branch: None,
            changed_files: Vec::new(),
            checks: Vec::new(),
            subtasks: Vec::new(),
            warnings: Vec::new(),
            usage: Usage::default(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubtaskResult {
    pub id: AgentId,
    pub role: String,
    pub status: Status,
}
