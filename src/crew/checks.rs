//! The commands that the harness runs itself: checks, and a worktree's `setup`.

use super::{Crew, Services, Stop};
use crate::process::{Command, Running, TIMED_OUT};
use crate::protocol::{CheckRun, Effect, Event, Intent, Live, Scope, Status, Subject, ToolError};

/// The exit code of a check that could not be started, or was not permitted, as a shell gives it.
const NOT_RUN: i32 = 126;

pub struct Failing {
    pub checks: Vec<CheckRun>,
    /// The check was not permitted, which no further work can put right.
    pub refused: bool,
}

/// Runs the user's checks for the top agent, or a subtask's own. One that already ran for this finish,
/// before a crash, is not run again.
pub async fn failing(crew: &Crew, scope: &Scope) -> Result<Failing, Stop> {
    let own = crew.own_check(scope);
    let commands = if scope.subtask().is_some() { own.as_slice() } else { &crew.order.checks };
    let mut refused = false;
    for command in commands {
        let shown = scope.run.secrets.mask(command);
        if crew.agent(&scope.agent, |agent| agent.fresh_checks.iter().any(|ran| ran.command == shown)) {
            continue;
        }
        let check = match scope.subtask() {
            Some(_) => run_models_check(crew, scope, command).await?.unwrap_or_else(|output| {
                refused = true;
                CheckRun { command: command.clone(), exit_code: NOT_RUN, output }
            }),
            None => crew.touching(run_command(crew, scope, command)).await?,
        };
        scope.log(Event::Checked { agent: scope.agent.to_string(), check });
    }
    crew.recording()?;
    let mut checks = crew.agent(&scope.agent, |agent| agent.fresh_checks.clone());
    checks.retain(|ran| ran.exit_code != 0);
    Ok(Failing { checks, refused })
}

/// A subtask's check was written by a model, so it is judged like any command. The inner error is a refusal.
async fn run_models_check(
    crew: &Crew,
    scope: &Scope,
    command: &str,
) -> Result<Result<CheckRun, String>, Stop> {
    let intent = Intent::new(command, Subject::Command(command.into()), Effect::Ordinary);
    match scope.run.broker.permit(scope, "shell", intent).await {
        Ok(licence) => run_command(crew, &Scope { licence, ..scope.clone() }, command).await.map(Ok),
        Err(ToolError::Lost(lost)) => Err(lost.into()),
        Err(refusal) => Ok(Err(refusal.to_string())),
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
