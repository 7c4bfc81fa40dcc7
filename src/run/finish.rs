//! What happens when an agent says that it has finished: the harness runs its checks, merges its
//! work, and only then believes it.

use super::delivery::{self, Landing};
use super::final_checks::{self, Outcome};
use super::review::Ruling;
use super::sections::joined;
use super::{Crew, Stop, checks, hooks, merge_queue, report, structured_output, workplace};
use crate::protocol::{Change, CheckRun, Ending, Event, Scope, Status};
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;

/// How often a failing check goes back to the model without more of its tests passing.
const CHECK_RETURNS: u32 = 3;

pub const UNREAD_MESSAGE: &str = "You have not ended, as a message has come for you. Read it first.";

/// The arguments of `finish`.
#[derive(Deserialize)]
pub struct Claim {
    status: Claimed,
    summary: Option<String>,
    #[serde(default, deserialize_with = "crate::sys::json::keeping_null")]
    output: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Claimed {
    Success,
    Failure,
    Blocked,
    /// The agent never called `finish`, so only its checks can speak for it.
    #[serde(skip)]
    Nothing,
}

impl Claim {
    pub fn success(summary: &str) -> Self {
        Self { status: Claimed::Success, summary: Some(summary.into()), output: None }
    }

    pub fn failure(summary: &str) -> Self {
        Self { status: Claimed::Failure, summary: Some(summary.into()), output: None }
    }

    pub fn gives_up(&self) -> bool {
        matches!(self.status, Claimed::Failure | Claimed::Blocked)
    }

    pub fn unspoken(summary: Option<String>) -> Self {
        Self { status: Claimed::Nothing, summary, output: None }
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
    /// A tester must first rule on changes to the tests. The agent waits for that, and is judged again.
    UnderReview,
}

/// Ends the agent, or starts a review of its work, or returns what it must put right first.
pub async fn judge(crew: &Arc<Crew>, scope: &Scope, claim: Claim) -> Result<Option<String>, Stop> {
    let summary = claim.summary.filter(|summary| !summary.trim().is_empty()).unwrap_or_else(|| {
        crew.agent(&scope.agent, |agent| agent.kept_text.as_deref().unwrap_or(agent.last_text()).into())
    });
    let own = claim.status != Claimed::Nothing;
    let mut ending = Ending { own, ..workplace::imposed(Status::Failure, summary) };
    let output = structured_output::accept(crew, scope, claim.output, &ending.summary);
    if let Claimed::Failure | Claimed::Blocked = claim.status {
        // Hooks hear of it, but cannot make an agent go on, nor a tester change its verdict.
        hooks::at_finish(crew, scope, &ending.summary).await?;
        ending.status = if claim.status == Claimed::Blocked { Status::Blocked } else { Status::Failure };
    } else {
        let finding = match &output {
            Ok(_) => examine(crew, scope, &ending.summary, own).await?,
            Err(error) => reject_output(crew, scope, error, own),
        };
        match finding {
            Finding::Upheld(changes) => {
                ending.status = Status::Success;
                ending.changes = changes;
            }
            Finding::Refuted(summary) => ending.summary = summary,
            Finding::Obstacle(obstacle) => return Ok(Some(obstacle)),
            Finding::UnderReview => return Ok(None),
        }
    }
    ending.output = output.ok().flatten();
    // A planner, or a person in a chat, is shown only the summary.
    let is_read_as_text =
        if scope.subtask().is_some() { !crew.is_attempt(scope) } else { crew.run_spec.chat };
    if let Some(output) = ending.output.as_ref().filter(|_| is_read_as_text) {
        ending.summary = joined(vec![ending.summary, output.to_string()]);
    }
    workplace::record_end(crew, scope, ending).await;
    Ok(None)
}

fn reject_output(
    crew: &Crew,
    scope: &Scope,
    error: &structured_output::OutputError,
    may_return: bool,
) -> Finding {
    scope.log(Event::OutputRejected { agent: scope.agent.clone(), why: error.to_string() });
    if may_return && crew.agent(&scope.agent, |agent| agent.rejected_outputs) <= structured_output::RETURNS {
        Finding::Obstacle(structured_output::obstacle(crew, scope, error))
    } else {
        Finding::Refuted(format!("The {} gave no usable answer. {error}", scope.role.name))
    }
}

/// Without a `claimed` success, the agent's checks must have gone from failing to passing.
async fn examine(crew: &Arc<Crew>, scope: &Scope, said: &str, claimed: bool) -> Result<Finding, Stop> {
    let role = &scope.role.name;
    let obstacle =
        |prompt, values: &[(&str, &str)]| Finding::Obstacle(scope.run.prompts.fill(prompt, values));
    let refuted = |why: String| Finding::Refuted(format!("{why} The {role} had said: {said}"));
    let unfinished = || refuted(format!("The {role} did not call `finish`, even when asked to."));
    if !claimed && (scope.role.verdict || !checks::failed_before(crew, scope).await) {
        return Ok(unfinished());
    }
    match hooks::at_finish(crew, scope, said).await? {
        Some(hooks::Objection { reasons, is_final: true }) => {
            return Ok(refuted(format!("A hook still objects: {reasons}\n")));
        }
        Some(hooks::Objection { reasons, .. }) => {
            return Ok(obstacle("hook-objects", &[("reasons", &reasons)]));
        }
        None => {}
    }
    if let Some(obstacle) = delivery::prepare(crew, scope, claimed).await? {
        return Ok(Finding::Obstacle(obstacle));
    }
    let mut merged = Vec::new();
    let mut outcome = if scope.subtask().is_some() {
        checks::run_own_check(crew, scope).await?;
        // A check can take minutes.
        if crew.agent(&scope.agent, |agent| agent.missed_a_message() && !agent.is_queued) {
            return Ok(Finding::Obstacle(UNREAD_MESSAGE.into()));
        }
        Outcome::of_own_check(checks::failed_now(crew, scope))
    } else {
        final_checks::run(crew, scope).await?
    };
    if matches!(outcome, Outcome::Passed(_)) && crew.has_own_worktree(scope) && !crew.is_attempt(scope) {
        match merge_queue::submit(crew, scope).await? {
            Landing::Merged(changes) => merged = changes,
            Landing::Obstacle(obstacle) => return Ok(Finding::Obstacle(obstacle)),
            Landing::Failed(error) => {
                return Ok(Finding::Refuted(format!("Its work could not be merged. {error}")));
            }
            Landing::Rejected(cause) => {
                outcome = Outcome::Failed { checks: checks::failed_now(crew, scope), cause: Some(cause) };
            }
        }
    }
    let may_return = crew.agent(&scope.agent, |agent| agent.failed_checks) <= CHECK_RETURNS;
    // The planner wrote a subtask's check, so it is the one to mend a check that is at fault itself.
    let is_planners_fault =
        |check: &CheckRun| check.never_started() && crew.own_check(scope).as_ref() == Some(&check.command);
    match outcome {
        Outcome::Failed { checks, .. } if checks.iter().any(is_planners_fault) => {
            return Ok(refuted(format!("The check `{}` could not be started.", checks[0].command)));
        }
        Outcome::Failed { checks, cause } if claimed && may_return => {
            let restored =
                delivery::is_last_check(crew, scope).then(|| scope.run.prompts.fill("patch-checked", &[]));
            let reports = checks.iter().map(|check| report::check(check, usize::MAX));
            let reports = reports.chain(cause).chain(restored).collect();
            return Ok(obstacle("check-failed", &[("checks", &joined(reports))]));
        }
        Outcome::Failed { checks, cause } => {
            let cause = cause
                .filter(|_| scope.subtask().is_some())
                .map(|cause| format!("\n{cause}\n"))
                .unwrap_or_default();
            let CheckRun { command, exit_code, .. } = &checks[0];
            let how = match exit_code {
                0 => "still loses tests that passed before".into(),
                _ => format!("still fails, with exit code {exit_code}"),
            };
            return Ok(refuted(format!("The check `{command}` {how}.{cause}")));
        }
        Outcome::Passed(Ruling::Rejected { why, ruling }) if may_return => {
            return Ok(obstacle("tests-rejected", &[("why", &why), ("ruling", &ruling)]));
        }
        Outcome::Passed(Ruling::Rejected { why, .. }) => {
            return Ok(refuted(format!("{why} No tester found that the task asked for this.")));
        }
        Outcome::Passed(Ruling::Pending) => return Ok(Finding::UnderReview),
        Outcome::Passed(Ruling::Accepted) => {}
    }
    Ok(Finding::Upheld(merged))
}
