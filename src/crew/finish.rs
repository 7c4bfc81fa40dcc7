//! What happens when an agent says that it has finished: the harness runs its checks, merges its
//! work, and only then believes it.

use super::checks::{self, NOT_RUN};
use super::{Crew, Stop, report, workplace};
use crate::protocol::{Ending, Event, Scope, Status};
use crate::workspace::Merge;
use serde::Deserialize;
use std::sync::Arc;

/// How often a failing check goes back to the model.
const CHECK_RETURNS: u32 = 3;

/// The arguments of `finish`.
#[derive(Deserialize)]
pub struct Claim {
    status: Claimed,
    summary: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Claimed {
    Success,
    Failure,
    Blocked,
}

impl Claim {
    pub fn success(summary: &str) -> Self {
        Self { status: Claimed::Success, summary: summary.into() }
    }
}

/// Ends the agent, or returns what it must put right first.
pub async fn judge(crew: &Arc<Crew>, scope: &Scope, claim: Claim) -> Result<Option<String>, Stop> {
    let status = match claim.status {
        Claimed::Success => Status::Success,
        Claimed::Failure => Status::Failure,
        Claimed::Blocked => Status::Blocked,
    };
    let mut ending =
        Ending { status, summary: claim.summary, own: true, changes: Vec::new(), unmerged: None };
    if status == Status::Success {
        let failed = checks::failing(crew, scope).await?;
        if !failed.is_empty() {
            let permitted = scope.subtask().is_none() || failed[0].exit_code != NOT_RUN;
            if permitted && crew.agent(&scope.agent, |agent| agent.failed_checks) <= CHECK_RETURNS {
                return Ok(Some(
                    scope
                        .run
                        .prompts
                        .fill("check-failed", &[("checks", &report::checks(&failed, usize::MAX))]),
                ));
            }
            let why = format!(
                "The check `{}` still fails, with exit code {}.",
                failed[0].command, failed[0].exit_code
            );
            (ending.status, ending.summary) =
                (Status::Failure, format!("{why} The {} had said: {}", scope.role.name, ending.summary));
        } else if crew.is_apart(scope) {
            match merge(crew, scope).await? {
                Ok(Merge::Merged(changes)) => ending.changes = changes,
                Ok(Merge::Conflict(files)) => {
                    return Ok(Some(scope.run.prompts.fill("conflict", &[("files", &files.join("\n"))])));
                }
                Err(error) => {
                    (ending.status, ending.summary) =
                        (Status::Failure, format!("Its work could not be merged. {error}"))
                }
            }
        }
    }
    workplace::record_end(crew, scope, ending).await;
    Ok(None)
}

/// A merge goes on to its end even if the run is interrupted, so that the user's tree is never left half done.
async fn merge(crew: &Arc<Crew>, scope: &Scope) -> Result<Result<Merge, crate::workspace::Error>, Stop> {
    let (own, scope) = (crew.clone(), scope.clone());
    let merging = crew.unbroken.spawn(async move {
        let merge = own.merge(&scope.place).await?;
        let conflicts = if let Merge::Conflict(files) = &merge { files.clone() } else { Vec::new() };
        scope.log(Event::Merged { agent: scope.agent.to_string(), conflicts });
        Ok(merge)
    });
    merging.await.map_err(|error| Stop::Crash(format!("its merge crashed: {error}")))
}
