//! The user's hooks: commands that run at a run's start, around each tool call and at a finish. They get Claude
//! Code's input and answer in its way, so that a hook which was written for it works here.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod process;
mod response;
mod tool_input;

pub use process::HookRunner;

use crate::config::hooks::{Hook, HookSettings};
use crate::policy::HookAdvice;
use crate::protocol::{Event, HookDecision, HookEvent, Intent, Output, Scope, ToolError};
use crate::sys::text::{digest, one_line};
use response::Responses;
use serde_json::{Value, json};
use std::sync::Arc;
use tool_input::ToolView;

/// Cheap to clone.
#[derive(Clone)]
pub struct Hooks {
    settings: Arc<HookSettings>,
    runner: HookRunner,
}

/// A tool call, as hooks are asked about it.
#[derive(Clone, Copy)]
pub struct HookedCall<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub intent: &'a Intent,
}

/// What the `PreToolUse` hooks made of a call that they did not refuse.
#[derive(Default)]
pub struct Cleared {
    pub advice: HookAdvice,
    /// The arguments to use in place of the call's.
    pub arguments: Option<Value>,
    /// To be added to the call's result.
    pub context: Vec<String>,
}

/// A hook, or the lack of a checkpoint for one, stops the run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HookAlarm(String);

impl From<HookAlarm> for ToolError {
    fn from(alarm: HookAlarm) -> Self {
        Self::Alarm(alarm.0)
    }
}

impl Hooks {
    pub fn new(settings: HookSettings, runner: HookRunner) -> Self {
        Self { settings: Arc::new(settings), runner }
    }

    pub fn is_empty(&self) -> bool {
        self.settings.is_empty()
    }

    pub fn has(&self, event: HookEvent) -> bool {
        self.settings.has(event)
    }

    /// Returns what the hooks want the agents to know.
    pub async fn at_start(&self, scope: &Scope, is_resumed: bool) -> Result<Vec<String>, HookAlarm> {
        let event = HookEvent::SessionStart;
        let source = if is_resumed { "resume" } else { "startup" };
        let hooks = self.hooks_named(event, source);
        let responses = self.run(scope, event, &hooks, json!({"source": source})).await?;
        responses.check_for_stop()?;
        Ok(responses.context())
    }

    /// Returns the hooks' objections to the agent's finish, if they have any.
    pub async fn at_finish(
        &self,
        scope: &Scope,
        summary: &str,
        was_sent_back: bool,
    ) -> Result<Option<String>, HookAlarm> {
        let event = if scope.subtask().is_some() { HookEvent::SubagentStop } else { HookEvent::Stop };
        let hooks = self.hooks_named(event, &scope.role.name);
        let fields = json!({"stop_hook_active": was_sent_back, "last_assistant_message": summary});
        let responses = self.run(scope, event, &hooks, fields).await?;
        // Here `continue: false` asks for what is happening anyway.
        Ok((responses.decision() == HookDecision::Block).then(|| responses.reasons(HookDecision::Block)))
    }

    /// Records a refusal.
    pub async fn before_call(&self, scope: &Scope, call: HookedCall<'_>) -> Result<Cleared, ToolError> {
        let event = HookEvent::PreToolUse;
        let mut cleared = Cleared::default();
        let mut allowed = Vec::new();
        for view in self.views(scope, event, call) {
            let hooks = self.hooks_for(scope, event, &view).await;
            let responses = self.run(scope, event, &hooks, view.fields(scope)).await?;
            responses.check_for_stop()?;
            let decision = responses.decision();
            let reasons = responses.reasons(decision);
            match decision {
                HookDecision::Block => {
                    return Err(refuse(scope, call, &format!("a hook refused it: {reasons}")));
                }
                HookDecision::Ask => {
                    let reasons = one_line(reasons.trim_end_matches('.'), 500);
                    cleared.advice = HookAdvice::Ask(format!("a hook asks about it: {reasons}"));
                }
                _ => allowed.push(decision == HookDecision::Allow),
            }
            cleared.context.extend(responses.context());
            if let Some(update) = responses.updated_input() {
                let updated = view.updated(call.arguments, &update);
                cleared.arguments = Some(updated.ok_or_else(|| refuse_update(scope, call))?);
            }
        }
        // A patch is allowed only if each of its files is.
        if matches!(cleared.advice, HookAdvice::None) && allowed.contains(&true) && !allowed.contains(&false)
        {
            cleared.advice = HookAdvice::Allow;
        }
        Ok(cleared)
    }

    /// For a line that an agent is the cause of, but that is no call of its own, such as a subtask's check.
    pub async fn before_command(&self, scope: &Scope, intent: &Intent) -> Result<HookAdvice, ToolError> {
        let arguments = json!({"command": intent.headline});
        let call = HookedCall { tool: "shell", arguments: &arguments, intent };
        let cleared = self.before_call(scope, call).await?;
        match cleared.arguments {
            Some(updated) if updated["command"] != arguments["command"] => Err(refuse_update(scope, call)),
            _ => Ok(cleared.advice),
        }
    }

    /// Returns what to add to the result of a call that has run.
    pub async fn after_call(
        &self,
        scope: &Scope,
        call: HookedCall<'_>,
        output: &Output,
    ) -> Result<Vec<String>, HookAlarm> {
        let event = if output.failed { HookEvent::PostToolUseFailure } else { HookEvent::PostToolUse };
        let mut notes = Vec::new();
        let mut has_run = false;
        for view in self.views(scope, event, call).into_iter().filter(|view| output.failed || !view.deletes) {
            let hooks = self.hooks_for(scope, event, &view).await;
            has_run |= !hooks.is_empty();
            let responses = self.run(scope, event, &hooks, view.fields_after(scope, output)).await?;
            responses
                .check_for_stop()
                .map_err(|alarm| HookAlarm(format!("{alarm} The call had been made.")))?;
            if responses.decision() == HookDecision::Block {
                let report = responses.reasons(HookDecision::Block);
                notes.push(scope.run.prompts.fill("hook-report", &[("report", &report)]));
            }
            notes.extend(responses.context());
        }
        if let Some((path, seen)) = output.seen.as_ref().filter(|_| has_run)
            && tokio::fs::read(path).await.is_ok_and(|bytes| digest(bytes) != *seen)
        {
            notes.push(scope.run.prompts.fill("hook-changed-file", &[]));
        }
        Ok(notes)
    }

    /// None for a call that the user typed.
    fn views(&self, scope: &Scope, event: HookEvent, call: HookedCall<'_>) -> Vec<ToolView> {
        if scope.typed || !self.has(event) {
            return Vec::new();
        }
        tool_input::views(scope, call.tool, call.arguments, call.intent)
    }

    /// An `if` is about a tool call, so it never holds here.
    fn hooks_named(&self, event: HookEvent, name: &str) -> Vec<&Hook> {
        let mut hooks = self.settings.matching(event, &[name.into()]);
        hooks.retain(|hook| hook.condition.is_none());
        hooks
    }

    async fn hooks_for(&self, scope: &Scope, event: HookEvent, view: &ToolView) -> Vec<&Hook> {
        let mut hooks = Vec::new();
        for hook in self.settings.matching(event, &view.names) {
            match &hook.condition {
                Some(condition) if !view.meets(scope, condition).await => {}
                _ => hooks.push(hook),
            }
        }
        hooks
    }

    async fn run(
        &self,
        scope: &Scope,
        event: HookEvent,
        hooks: &[&Hook],
        fields: Value,
    ) -> Result<Responses, HookAlarm> {
        self.runner.run(scope, event, hooks, fields).await.map_err(|error| HookAlarm(error.to_string()))
    }
}

impl Responses {
    fn check_for_stop(&self) -> Result<(), HookAlarm> {
        if self.decision() != HookDecision::Stop {
            return Ok(());
        }
        let why = self.reasons(HookDecision::Stop);
        Err(HookAlarm(format!("A hook stopped the run: {}.", why.trim_end_matches('.'))))
    }
}

/// The call must not run as it is, since the hook's change may be what makes it safe.
fn refuse_update(scope: &Scope, call: HookedCall<'_>) -> ToolError {
    refuse(scope, call, "a hook gave `updatedInput`, which cannot be applied to this call")
}

fn refuse(scope: &Scope, call: HookedCall<'_>, why: &str) -> ToolError {
    scope.log(Event::CallRefused {
        agent: scope.agent.clone(),
        call: scope.call.clone(),
        tool: call.tool.into(),
        headline: call.intent.headline.clone(),
        why: one_line(why, 500),
        unasked: false,
    });
    ToolError::Refused(format!("Refused: {why}"))
}
