//! What happens when an agent says that it has finished: the harness runs its checks, merges its
//! work, and only then believes it.

use super::briefing::joined;
use super::checks::{self, Failing};
use super::{Crew, Stop, report, workplace};
use crate::protocol::{Change, CheckRun, Ending, Event, Scope, Status};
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

/// What comes of a claim of success.
enum Finding {
    /// With the changes that were merged.
    Upheld(Vec<Change>),
    /// What the agent must put right first.
    Obstacle(String),
    /// With the summary that takes the place of its own.
    Refuted(String),
}

/// Ends the agent, or returns what it must put right first.
pub async fn judge(crew: &Arc<Crew>, scope: &Scope, claim: Claim) -> Result<Option<String>, Stop> {
    let (status, summary, changes) = match claim.status {
        Claimed::Failure => (Status::Failure, claim.summary, Vec::new()),
        Claimed::Blocked => (Status::Blocked, claim.summary, Vec::new()),
        Claimed::Success => match examine(crew, scope, &claim.summary).await? {
            Finding::Upheld(changes) => (Status::Success, claim.summary, changes),
            Finding::Refuted(summary) => (Status::Failure, summary, Vec::new()),
            Finding::Obstacle(obstacle) => return Ok(Some(obstacle)),
        },
    };
    workplace::record_end(crew, scope, Ending { status, summary, own: true, changes, unmerged: None }).await;
    Ok(None)
}

async fn examine(crew: &Arc<Crew>, scope: &Scope, said: &str) -> Result<Finding, Stop> {
    let obstacle =
        |prompt, name, value: String| Finding::Obstacle(scope.run.prompts.fill(prompt, &[(name, &value)]));
    let Failing { checks, refused } = checks::failing(crew, scope).await?;
    if let Some(CheckRun { command, exit_code, .. }) = checks.first() {
        if !refused && crew.agent(&scope.agent, |agent| agent.failed_checks) <= CHECK_RETURNS {
            let reports = checks.iter().map(|check| report::check(check, usize::MAX)).collect();
            return Ok(obstacle("check-failed", "checks", joined(reports)));
        }
        let why = format!("The check `{command}` still fails, with exit code {exit_code}.");
        return Ok(Finding::Refuted(format!("{why} The {} had said: {said}", scope.role.name)));
    }
    if !crew.is_apart(scope) {
        return Ok(Finding::Upheld(Vec::new()));
    }
    Ok(match merge(crew, scope).await? {
        Ok(Merge::Merged(changes)) => Finding::Upheld(changes),
        Ok(Merge::Conflict(files)) => obstacle("conflict", "files", files.join("\n")),
        Err(error) => Finding::Refuted(format!("Its work could not be merged. {error}")),
    })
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
