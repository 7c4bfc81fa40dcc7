//! What the harness learns from running a check, as the journal and the result hold it.

use super::{AgentId, SnapshotId};
use serde::{Deserialize, Serialize};

/// Stands for the agent where the harness runs a check in a copy of the tree. No subtask can have this id.
pub const CHECK_COPY: &str = "@check";

/// One run of a check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub command: String,
    pub exit_code: i32,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// `None` if no runner that crewhand knows reported its tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    /// The name of the file beside the journal that holds the result of each test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// The trees around a run of one of the user's checks, where they could be recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trees: Option<CheckedTrees>,
    /// The exit code of a command in it whose failure the line did not pass on, as in `npm test | tail`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inner_exit_code: Option<i32>,
    /// The merge queue found tests that had passed and no longer do, which counts whatever the exit code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_regressed: bool,
}

impl CheckRun {
    pub fn passed(&self) -> bool {
        self.exit_code == 0 && !self.has_regressed
    }

    /// Whether anything in it failed, even if it exited 0.
    pub fn has_failure(&self) -> bool {
        !self.passed() || self.inner_exit_code.is_some() || self.tests.is_some_and(|tests| tests.failed > 0)
    }

    /// Going by exit codes and counts alone.
    pub fn is_worse_than(&self, other: &Self) -> bool {
        (other.passed() && !self.passed()) || (!other.has_failure() && self.has_failure())
    }

    /// Why its exit code of 0 shows nothing, as a sentence.
    pub fn doubt(&self) -> Option<String> {
        let command = &self.command;
        Some(match (self.tests, self.inner_exit_code) {
            (Some(TestCounts { failed: failed @ 1.., .. }), _) => {
                format!("The check `{command}` exited 0, but {failed} of its tests failed.")
            }
            (Some(TestCounts { passed: 0, .. }), _) => format!("The check `{command}` ran no test."),
            (_, Some(code)) => format!("The check `{command}` exited 0, but a command in it exited {code}."),
            (_, None) => return None,
        })
    }

    /// The shell could not parse it, find it or run it, or it was not permitted.
    pub fn never_started(&self) -> bool {
        let is_unparsed = self.exit_code == 2 && self.output.contains(": -c: line ");
        // A script that only lacks its mode is the coder's to mend.
        let is_barred = self.exit_code == 126 && !self.output.contains("Permission denied");
        // So is a program that a script of the project calls.
        let is_named = |word: &str| self.output.contains(&format!(": {}: ", word.trim_matches(['"', '\''])));
        let is_missing = self.exit_code == 127 && self.command.split([' ', ';', '(', '\n']).any(is_named);
        self.tests.is_none() && (is_missing || is_barred || is_unparsed)
    }
}

/// The snapshots of the tree that a check started on, and of the tree that it left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedTrees {
    pub start: SnapshotId,
    pub end: SnapshotId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl TestCounts {
    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

/// One of the user's checks, in a run's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub exit_code: i32,
    /// The exit code before any work.
    pub before: Option<i32>,
    pub tests: Option<TestCounts>,
}

impl CheckResult {
    /// "`pytest` exited 0 (3 passed, 0 failed, 1 skipped), and 1 before the work".
    pub fn describe(&self) -> String {
        let mut text = format!("`{}` exited {}", self.command, self.exit_code);
        if let Some(TestCounts { passed, failed, skipped }) = self.tests {
            text += &format!(" ({passed} passed, {failed} failed, {skipped} skipped)");
        }
        if let Some(before) = self.before {
            text += &format!(", and {before} before the work");
        }
        text
    }
}

/// The checks pass, but the tests that existed before are not known to pass as the user wrote them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestDispute {
    /// A sentence or two for the user.
    pub why: String,
    /// The id of the subtask in which a tester rules on whether the task asked for this.
    pub review: AgentId,
    /// The snapshot that it is about.
    pub tree: SnapshotId,
}
