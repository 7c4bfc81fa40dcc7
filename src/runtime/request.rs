//! A run to start or to resume, with the checks that every front end needs.

use super::steering::RunHandle;
use crate::journal::Journal;
use crate::protocol::{Person, Problem, RunSpec, Status};
use crate::run::RunOptions;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub struct RunRequest {
    /// The folder whose settings and tree it uses.
    pub folder: PathBuf,
    pub run_spec: RunSpec,
    /// Files to add to the pictures of `run_spec`.
    pub pictures: Vec<PathBuf>,
    /// `None` when there is nobody to ask.
    pub person: Option<Arc<dyn Person>>,
    pub interrupt: CancellationToken,
    /// How its [`RunHandle`]s wake the supervisor.
    pub steered: Arc<Notify>,
    pub run_options: RunOptions,
    pub journal: Arc<Journal>,
    /// A further message, for a resumed run.
    pub message: Option<String>,
}

/// Why there is nothing to run.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("The task is empty.")]
    EmptyTask,
    #[error("A check is empty, so it would always pass.")]
    EmptyCheck,
    /// An MCP server's log, and what a batch applied, are runs with no task.
    #[error("Run {0} has no task to go on with.")]
    NoTask(String),
    #[error("Run {0} has already finished with success.")]
    Finished(String),
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let fix = match refusal {
            Refusal::EmptyTask => "Say what is to be done.",
            Refusal::EmptyCheck => "Leave it out.",
            Refusal::NoTask(_) => "Start a new one.",
            Refusal::Finished(_) => "To give it more to do, send it a message.",
        };
        Self::new(refusal.to_string(), fix)
    }
}

impl RunRequest {
    /// A new run, which the empty `journal` is to record.
    pub fn start(journal: Arc<Journal>, folder: &Path, run_spec: RunSpec) -> Result<Self, Refusal> {
        if run_spec.task.trim().is_empty() {
            return Err(Refusal::EmptyTask);
        } else if run_spec.checks.iter().any(|check| check.trim().is_empty()) {
            return Err(Refusal::EmptyCheck);
        }
        Ok(Self::with_defaults(journal, folder.into(), run_spec))
    }

    /// The run in `journal`, with the folder, task and flags that it had. One that succeeded goes on only with a message.
    pub fn resume(journal: Arc<Journal>, message: Option<String>) -> Result<Self, Refusal> {
        let message = message.filter(|message| !message.trim().is_empty());
        let run_spec = journal.ledger(|ledger| ledger.run_spec.clone());
        require_task(&journal.id, &run_spec)?;
        let status = journal.ledger(|ledger| ledger.result.as_ref().map(|result| result.status));
        if status == Some(Status::Success) && message.is_none() {
            return Err(Refusal::Finished(journal.id.clone()));
        }
        let folder = journal.ledger(|ledger| ledger.folder.clone());
        Ok(Self { message, ..Self::with_defaults(journal, folder, run_spec) })
    }

    fn with_defaults(journal: Arc<Journal>, folder: PathBuf, run_spec: RunSpec) -> Self {
        Self {
            folder,
            run_spec,
            pictures: Vec::new(),
            person: None,
            interrupt: CancellationToken::new(),
            steered: Arc::default(),
            run_options: RunOptions::default(),
            journal,
            message: None,
        }
    }

    pub fn handle(&self) -> RunHandle {
        RunHandle {
            journal: self.journal.clone(),
            interrupt: self.interrupt.clone(),
            steered: self.steered.clone(),
        }
    }
}

pub fn require_task(run: &str, run_spec: &RunSpec) -> Result<(), Refusal> {
    if run_spec.task.is_empty() { Err(Refusal::NoTask(run.into())) } else { Ok(()) }
}
