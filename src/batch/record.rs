//! What became of a task: one line of `results.jsonl`.

use crate::journal::Ledger;
use crate::protocol::{RunResult, SnapshotId, Status};
use crate::sys::text::tail;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The most that is kept of what a failing check printed.
const OUTPUT_LIMIT: usize = 4_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "result")]
pub struct Record {
    pub id: String,
    /// That of the last try, with the usage of all.
    #[serde(flatten)]
    pub result: RunResult,
    pub attempts: u32,
    pub seconds: f64,
    /// The end of what the failing checks printed.
    pub check_output: String,
    /// From the batch's folder. `None` if the task changed nothing.
    pub patch: Option<String>,
    /// `--apply` has merged the patch.
    pub applied: bool,
    /// Why `--apply` left it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
    /// A tester accepted changes to the tests of the batch's check when this patch went in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_tests: bool,
    pub fingerprint: String,
    /// The snapshot of the user's tree that the batch started from.
    pub tree: Option<SnapshotId>,
}

/// A record, and the changes that go with it.
pub struct Outcome {
    pub record: Record,
    pub patch: Vec<u8>,
}

impl Record {
    pub fn of_run(id: &str, result: RunResult, ledger: &Ledger, time: Duration) -> Self {
        let failed = ledger.checks().iter().filter(|check| check.exit_code != 0);
        let outputs: Vec<String> = failed
            .map(|check| format!("$ {}\n{}", check.command, tail(check.output.trim_end(), OUTPUT_LIMIT)))
            .collect();
        let seconds = time.as_millis() as f64 / 1e3;
        let check_output = outputs.join("\n");
        Self { result, attempts: 1, seconds, check_output, ..Self::unrun(id, Status::Pending, "") }
    }

    /// Of a task that no run has a result for.
    pub fn unrun(id: &str, status: Status, why: impl Into<String>) -> Self {
        let result = RunResult::bare(status, why.into());
        Self {
            id: id.into(),
            result,
            attempts: 0,
            seconds: 0.0,
            check_output: String::new(),
            patch: None,
            applied: false,
            left_out: None,
            changed_tests: false,
            fingerprint: String::new(),
            tree: None,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.result.status == Status::Success
    }

    pub fn fail(&mut self, why: impl Into<String>) {
        self.result.status = Status::Failure;
        self.result.summary = why.into();
        self.result.verified = false;
        self.result.unverified = vec![self.result.summary.clone()];
    }
}

impl Outcome {
    pub fn unrun(id: &str, status: Status, why: impl Into<String>) -> Self {
        Self { record: Record::unrun(id, status, why), patch: Vec::new() }
    }
}
