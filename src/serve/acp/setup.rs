//! What `crewhand acp` was started with, and how a [`Problem`] is told to an editor.

use crate::journal::Ledger;
use crate::protocol::{Event, Problem};
use crate::runtime::Host;
use agent_client_protocol::{Error, ErrorCode};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use tokio_util::sync::CancellationToken;

pub struct Setup {
    pub host: Host,
    /// The role of the top agent, if the user chose one.
    pub agent: Option<String>,
    pub checks: Vec<String>,
    /// The line for an event that the protocol has no form for.
    pub describe: fn(&Event, &Ledger) -> Option<String>,
    /// The digest of what `--trust` accepted in each folder. It starts empty.
    pub trusted: Mutex<HashMap<PathBuf, String>>,
    /// Ends every turn, and then the connection.
    pub stop: CancellationToken,
}

/// The editor sent something that cannot be used.
pub fn invalid(problem: Problem) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, problem.to_string())
}

/// The request was sound, and could not be carried out.
pub fn failed(problem: impl Into<Problem>) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, problem.into().to_string())
}
