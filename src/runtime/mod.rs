//! The one way in for every front end: the command line, the chat, the page, the MCP server and batches.
//!
//! A [`Host`] loads the settings of a folder and makes a [`Runtime`] of them. A front end describes a new or resumed
//! run as a [`RunRequest`], gives it to [`Runtime::run`], and steers it through a [`RunHandle`].

mod direct_calls;
mod host;
mod request;
mod steering;

pub use direct_calls::Notes;
pub use host::{Flags, Host, Terminal};
pub use request::{Refusal, RunRequest, require_task};
pub use steering::{RunHandle, SteerError};

use crate::actors::supervisor;
use crate::broker::Toolboxes;
use crate::export::traces;
use crate::protocol::{Overrides, Problem, RunResult, RunSpec};
use crate::run::{Services, Start};
use crate::workspace::Workspace;
use std::sync::Arc;
use tracing::Instrument;

/// crewhand with the user's settings, for one tree. Cheap to clone.
#[derive(Clone)]
pub struct Runtime {
    pub workspace: Workspace,
    pub services: Services,
    /// The flags, with what `--trust` accepted. Each run records them, so that a resume can use them again.
    pub overrides: Overrides,
}

impl Runtime {
    /// Carries out a run to its result. An error means that nothing was run.
    pub async fn run(&self, request: RunRequest) -> Result<RunResult, Problem> {
        if self.overrides.base_url.as_ref().is_some_and(|url| url.contains(host::MASK_START)) {
            let what = "The run's --base-url held a secret, which was not saved with the run.";
            return Err(Problem::new(what, "Give it again: `crewhand resume --base-url URL`."));
        }
        let steered = request.steered.clone();
        let RunRequest { journal, run_spec, pictures, message, person, interrupt, run_options, .. } = request;
        let span = tracing::info_span!("run", id = journal.id);
        let mode = Some(self.services.config.settings.permissions.mode);
        let run_spec = RunSpec { overrides: self.overrides.clone(), mode, ..run_spec };
        traces::follow(&journal);
        let start = Start {
            workspace: self.workspace.clone(),
            journal,
            run_spec,
            pictures,
            message,
            person,
            run_options,
        };
        let crew = Box::pin(start.begin(&self.services, &interrupt)).await?;
        let supervision = Box::pin(supervisor::supervise(crew.clone(), interrupt, steered));
        Ok(crew.carry_out(supervision).instrument(span).await)
    }

    /// Carries out one run, and closes the connections that it opened.
    pub async fn run_once(&self, request: RunRequest) -> Result<RunResult, Problem> {
        let result = self.run(request).await;
        self.close().await;
        result
    }

    /// For a command that asks the MCP servers or the desktops for something other than a tool call.
    pub async fn toolboxes(&self) -> Result<Arc<Toolboxes>, Problem> {
        self.services.broker.toolboxes().await
    }

    pub async fn close(&self) {
        self.services.broker.close().await;
    }
}
