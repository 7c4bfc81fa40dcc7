//! One turn of an outside agent as one call of the run: permitted, recorded, sandboxed and between two checkpoints.

use super::activity::{Activity, learn_secrets};
use super::conversation::{Conversation, TurnEnd};
use super::prompt::Prompt;
use crate::checkpoint::Write;
use crate::process::{Child, Command, ConfigWatch, Reader, Sandbox};
use crate::protocol::{
    Effect, Event, HookEvent, Intent, OUTSIDE_AGENT, Output, OutsideAgent, Reply, Scope, Status, Subject,
    ToolError,
};
use crate::run::{Crew, Stop, limits, workplace};
use crate::sys::text::{one_line, tail};
use agent_client_protocol::v1::schema::StopReason;
use agent_client_protocol::{Error, ErrorCode};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

/// How long the agent has to save its session once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

/// How much of the end of its standard error is kept, in bytes.
const ERRORS_KEPT: usize = 16 << 10;

/// Why a turn gave no reply.
enum Setback {
    /// Trying again would not help.
    End(Status, String),
    Stop(Stop),
}

/// Records the turn as a reply, or ends the agent.
pub async fn take_turn(crew: &Crew, scope: &Scope, outside: &OutsideAgent) -> Result<(), Stop> {
    crew.wait_until_ready(scope).await;
    let call = format!("turn-{}", crew.journal.ledger(|ledger| ledger.clock));
    let turn = &Scope { call: call.into(), ..scope.clone() };
    let outcome = async {
        let allowed_by = permit(crew, turn, outside).await?;
        let work = Box::pin(record(crew, turn, outside, allowed_by));
        let written = crew.services.checkpoints.writing(turn, Write::default(), work).await;
        written.map_err(|error| Setback::Stop(Stop::halt(Status::Blocked, error)))?
    };
    match outcome.await {
        Ok(reply) => scope.log(Event::Replied { agent: scope.agent.clone(), reply: Arc::new(reply) }),
        // As for any top agent, this can be resumed with a higher limit.
        Err(Setback::End(Status::Limit, why)) if scope.subtask().is_none() => {
            return Err(Stop::halt(Status::Limit, why));
        }
        Err(Setback::End(status, why)) => workplace::end(crew, scope, status, why).await,
        Err(Setback::Stop(stop)) => return Err(stop),
    }
    Ok(())
}

/// An outside agent need not ask before it acts, so starting it is what has to be permitted. Returns by what it is.
async fn permit(crew: &Crew, scope: &Scope, outside: &OutsideAgent) -> Result<String, Setback> {
    let permissions = &scope.run.permissions;
    let role = &scope.role.name;
    let blocked =
        |why: &str| Setback::End(Status::Blocked, format!("The outside agent {role} was not started. {why}"));
    if !permissions.shell {
        return Err(blocked("It runs commands, and `permissions.shell` is false."));
    } else if !permissions.network && Sandbox::holds(scope) {
        return Err(blocked("It could not reach its model, as `permissions.network` is false."));
    }
    // The user is not asked again just to send back a failing check.
    if crew.agent(&scope.agent, |agent| agent.is_outside_permitted) {
        return Ok("what allowed its first turn".into());
    }
    let effect = match Sandbox::is_available() {
        true => Effect::Ordinary,
        false => Effect::Risky("this system has no sandbox".into()),
    };
    let detail = format!("The {role} may then change files and run commands without asking.");
    let intent = Intent { detail: Some(detail), ..Intent::new(&outside.command, Subject::None, effect) };
    match scope.run.broker.permit(scope, OUTSIDE_AGENT, intent).await {
        Ok(_) => {}
        Err(ToolError::Lost(lost)) => return Err(Setback::Stop(lost.into())),
        Err(refusal) => return Err(blocked(&refusal.to_string())),
    }
    let has_rules = !permissions.deny.is_empty() || !permissions.ask.is_empty();
    if has_rules || crew.services.hooks.has(HookEvent::PreToolUse) {
        scope.warn(format!(
            "Your rules and hooks hold for the outside agent {role} only where it asks for permission."
        ));
    }
    Ok("the policy".into())
}

/// Returns the agent's last words.
async fn record(
    crew: &Crew,
    scope: &Scope,
    outside: &OutsideAgent,
    allowed_by: String,
) -> Result<Reply, Setback> {
    let agent = scope.agent.clone();
    let call = scope.call.clone();
    scope.log(Event::CallStarted {
        agent: agent.clone(),
        call: call.clone(),
        tool: OUTSIDE_AGENT.into(),
        headline: outside.command.clone(),
        allowed_by,
        repeatable: false,
    });
    crew.recording().map_err(|halt| Setback::Stop(halt.into()))?;
    learn_secrets(scope);
    let mut watch = Watch { watch: ConfigWatch::start(scope), scope };
    let mut activity = Activity::new(crew, scope);
    let mut outcome = run(crew, scope, outside, &mut activity).await;
    let said = activity.finish();
    if let Some(change) = watch.check() {
        outcome = Err(Setback::Stop(Stop::halt(Status::Blocked, change)));
    }
    let output = match &outcome {
        Ok(()) => Output::text("Its turn has ended."),
        Err(Setback::End(_, why) | Setback::Stop(Stop::Crash(why))) => Output::failure(why),
        Err(Setback::Stop(Stop::Halt(halt))) => Output::failure(&halt.why),
    };
    scope.log(Event::CallEnded { agent, call, tool: OUTSIDE_AGENT.into(), output });
    if outcome.is_err() && !said.text.is_empty() {
        scope.note(&said.text);
    }
    outcome.map(|()| said)
}

/// Starts the process, and returns once it and all that it started are gone.
async fn run(
    crew: &Crew,
    scope: &Scope,
    outside: &OutsideAgent,
    activity: &mut Activity<'_>,
) -> Result<(), Setback> {
    let command = Command::outside_agent(scope, outside, &crew.services.sign_ins);
    let crash = |cause: String| Setback::Stop(Stop::Crash(cause));
    let spawned = crew.services.spawner.spawn(command).await;
    let mut child = spawned.map_err(|error| crash(format!("it could not be started: {error}")))?;
    let (input, output) =
        child.stdout.take().zip(child.stdin.take()).ok_or_else(|| crash("it has no pipes".into()))?;
    let stderr = child.stderr.take();
    let max_steps = limits::most_steps(crew, scope);
    let conversation = Conversation {
        scope,
        prompt: crew.agent(&scope.agent, Prompt::of),
        activity,
        call_limit: max_steps.saturating_sub(crew.agent(&scope.agent, |agent| agent.steps)) as usize,
        call_patience: crew.services.config.settings.limits.check_timeout,
    };
    let ((end, code), errors) =
        tokio::join!(until_gone(child, conversation.hold(input, output)), read_errors(stderr));
    learn_secrets(scope);
    // Masked before they are cut, which could leave half of a secret.
    let errors = one_line(&tail(scope.run.secrets.mask(&errors).trim(), 600), 700);
    let quoted = |error: &Error| one_line(&scope.run.secrets.mask(&error.to_string()), 600);
    let role = &scope.role.name;
    let ended = |status, why: &str| Err(Setback::End(status, format!("The outside agent {role} {why}")));
    match end {
        Ok(TurnEnd::Stopped(StopReason::EndTurn)) => Ok(()),
        Ok(TurnEnd::Stopped(StopReason::Refusal)) => ended(Status::Failure, "refused the task."),
        Ok(TurnEnd::Stopped(StopReason::MaxTokens | StopReason::MaxTurnRequests)) => {
            ended(Status::Limit, "reached a limit of its own.")
        }
        Ok(TurnEnd::Stopped(_)) => Err(crash("it broke off its turn".into())),
        Ok(TurnEnd::OutOfSteps) => Err(Setback::End(Status::Limit, limits::out_of_steps(scope, max_steps))),
        Ok(TurnEnd::OtherVersion(version)) => ended(
            Status::Blocked,
            &format!("speaks version {version} of ACP, and crewhand speaks version 1."),
        ),
        Err(error) if error.code == ErrorCode::AUTH_REQUIRED => ended(
            Status::Blocked,
            &format!(
                "is not signed in: {}\nSign in with its own program, and name the paths and variables that it needs \
                 under `sign_in` in its role.",
                quoted(&error)
            ),
        ),
        // The shell's codes for a program that is not there, or cannot be run.
        Err(_) if matches!(code, Some(126 | 127)) => ended(
            Status::Blocked,
            &format!("cannot be started: {errors}\nInstall it, or correct `command` in its role."),
        ),
        Err(error) => {
            let cause = match code.filter(|_| agent_client_protocol::is_incoming_transport_closed(&error)) {
                Some(code) => format!("it exited with code {code} during its turn"),
                None => format!("it failed: {}", quoted(&error)),
            };
            Err(crash(if errors.is_empty() { cause } else { format!("{cause}. Its last output: {errors}") }))
        }
    }
}

/// Gives the conversation's end, and the exit code if the process exited by itself.
async fn until_gone(
    mut child: Child,
    conversation: impl Future<Output = Result<TurnEnd, Error>>,
) -> (Result<TurnEnd, Error>, Option<i32>) {
    let mut conversation = Box::pin(conversation);
    let end = tokio::select! {
        end = &mut conversation => end,
        _ = child.wait() => {
            // What it started may hold its output open.
            child.end().await;
            (&mut conversation).await
        }
    };
    drop(conversation);
    // One that is out of steps is still at work.
    let grace = if matches!(end, Ok(TurnEnd::OutOfSteps)) { Duration::ZERO } else { GRACE };
    let code = timeout(grace, child.wait()).await.ok();
    child.end().await;
    (end, code)
}

async fn read_errors(stderr: Option<Reader>) -> String {
    let mut kept = Vec::new();
    if let Some(mut stderr) = stderr {
        let mut buffer = vec![0; 4 << 10];
        while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
            kept.extend(&buffer[..read]);
            kept.drain(..kept.len().saturating_sub(ERRORS_KEPT));
        }
    }
    console::strip_ansi_codes(&String::from_utf8_lossy(&kept)).into()
}

/// Git's hooks and config are put back even after a turn that was cancelled.
struct Watch<'a> {
    watch: Option<ConfigWatch>,
    scope: &'a Scope,
}

impl Watch<'_> {
    fn check(&mut self) -> Option<String> {
        self.watch.take()?.check(self.scope)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if let Some(change) = self.check() {
            self.scope.warn(change);
        }
    }
}
