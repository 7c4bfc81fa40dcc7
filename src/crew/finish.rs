//! What happens when an agent says that it has finished: the harness runs its checks, merges its
//! work, and only then believes it.

use super::{Crew, Services, Stop, report, workplace};
use crate::process::{Command, Running, TIMED_OUT};
use crate::protocol::{CheckRun, Effect, Ending, Event, Intent, Live, Scope, Status, Subject, ToolError};
use crate::workspace::Merge;
use serde::Deserialize;
use std::sync::Arc;

/// How often a failing check goes back to the model.
const CHECK_RETURNS: u32 = 3;

/// The exit code of a check that could not be started, or was not permitted, as a shell gives it.
const NOT_RUN: i32 = 126;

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
        let failed = failing_checks(crew, scope).await?;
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

/// Runs the user's checks for the top agent, or a subtask's own. One that already ran for this finish,
/// before a crash, is not run again.
async fn failing_checks(crew: &Crew, scope: &Scope) -> Result<Vec<CheckRun>, Stop> {
    let own = crew
        .journal
        .ledger(|ledger| ledger.subtask(&scope.agent)?.check.clone())
        .filter(|check| !check.trim().is_empty());
    let commands = if scope.subtask().is_some() { own.as_slice() } else { &crew.order.checks };
    for command in commands {
        let shown = scope.run.secrets.mask(command);
        if !crew.agent(&scope.agent, |agent| agent.fresh_checks.iter().any(|ran| ran.command == shown)) {
            let check = match scope.subtask() {
                Some(_) => run_models_check(crew, scope, command).await?,
                None => crew.touching(run_command(crew, scope, command)).await?,
            };
            scope.log(Event::Checked { agent: scope.agent.to_string(), check });
        }
    }
    if let Some(why) = crew.journal.broken() {
        return Err(Stop::halt(Status::Failure, why));
    }
    Ok(crew.agent(&scope.agent, |agent| {
        agent.fresh_checks.iter().filter(|ran| ran.exit_code != 0).cloned().collect()
    }))
}

/// A subtask's check was written by a model, so it is judged like any command.
async fn run_models_check(crew: &Crew, scope: &Scope, command: &str) -> Result<CheckRun, Stop> {
    let intent = Intent::new(command, Subject::Command(command.into()), Effect::Ordinary);
    match scope.run.broker.permit(scope, "shell", intent).await {
        Ok(licence) => run_command(crew, &Scope { licence, ..scope.clone() }, command).await,
        Err(ToolError::Lost(lost)) => Err(lost.into()),
        Err(refusal) => {
            Ok(CheckRun { command: command.into(), exit_code: NOT_RUN, output: refusal.to_string() })
        }
    }
}

pub async fn run_command(crew: &Crew, scope: &Scope, command: &str) -> Result<CheckRun, Stop> {
    crew.services.run_command(scope, command).await.map_err(|why| Stop::halt(Status::Blocked, why))
}

impl Services {
    /// Runs a check or `setup` to its end. What it leaves running is ended. An error says what it
    /// changed that no command may.
    pub async fn run_command(&self, scope: &Scope, command: &str) -> Result<CheckRun, String> {
        let ran = |exit_code, output| Ok(CheckRun { command: command.into(), exit_code, output });
        scope.live(Live::Progress(&format!("running {command}")));
        let mut running = match Running::start(&self.keeper, Command::shell(scope, command), scope).await {
            Ok(running) => running,
            Err(error) => return ran(NOT_RUN, format!("It could not be started: {error}.")),
        };
        let limit = self.config.settings.limits.check_timeout;
        let code = running.wait(limit).await;
        running.end().await;
        if let Some(why) = running.tampered() {
            return Err(why);
        }
        let output = running.capture.text();
        match code {
            Some(code) => ran(code, output),
            None => {
                ran(TIMED_OUT, format!("{output}\n[stopped after {}]", humantime::format_duration(limit)))
            }
        }
    }
}
