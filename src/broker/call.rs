//! The steps of one tool call, in order: [`authorize`], [`Authorized::execute`] and [`record_result`].

use super::arguments::mend;
use super::checkpoints::RunCheckpoints;
use super::hooks::{Cleared, HookedCall, Hooks};
use super::toolboxes::Toolboxes;
use crate::policy::{PermissionChecker, Permit};
use crate::process::{AllowedChanges, ConfigWatch};
use crate::protocol::{AccessLevel, Call, Event, Intent, Output, Scope, Tool, ToolError};
use crate::sys::fault;
use crate::sys::text::{clip, nearest, one_line, tail};
use std::sync::Arc;

/// The most text that any tool's result may hold. The whole of a longer one goes to a file.
const OUTPUT_LIMIT: usize = 60_000;

/// Of a call's headline in the journal, in bytes.
const HEADLINE_LIMIT: usize = 4_000;

/// A call that may run, once it has its lease.
pub struct Authorized {
    call: Call,
    tool: Arc<dyn Tool>,
    intent: Intent,
    permit: Permit,
    /// What hooks have to add to its result.
    notes: Vec<String>,
}

/// Finds the tool among those offered, checks the arguments, and asks the hooks and the policy, which may ask the user.
pub async fn authorize(
    offered: &[Arc<dyn Tool>],
    permits: &PermissionChecker,
    hooks: &Hooks,
    scope: &Scope,
    mut call: Call,
) -> Result<Authorized, ToolError> {
    if let Some(why) = call.broken {
        return Err(ToolError::Failed(why));
    }
    let tool = look_up(offered, scope, &call.name)?;
    mend(tool.spec(), &mut call.arguments).map_err(ToolError::Failed)?;
    let mut intent = tool.intent(&call.arguments, scope).await?;
    let hooked = HookedCall { tool: &call.name, arguments: &call.arguments, intent: &intent };
    let Cleared { advice, arguments, context: mut notes } = hooks.before_call(scope, hooked).await?;
    if let Some(arguments) = arguments.filter(|arguments| *arguments != call.arguments) {
        call.arguments = arguments;
        mend(tool.spec(), &mut call.arguments)
            .map_err(|why| ToolError::Failed(format!("A hook changed this call. {why}")))?;
        intent = tool.intent(&call.arguments, scope).await?;
        notes.push(
            scope.run.prompts.fill("hook-changed-call", &[("headline", &one_line(&intent.headline, 300))]),
        );
    }
    let permit = permits.permit(scope, &call.name, &intent, &advice).await?;
    Ok(Authorized { call, tool, intent, permit, notes })
}

impl Authorized {
    /// What the caller must hold alone.
    pub fn lease(&self) -> Option<&str> {
        self.intent.lease.as_deref()
    }

    /// Records that the call starts, runs it between two checkpoints, and then runs the hooks that follow it.
    pub async fn execute(
        self,
        toolboxes: &Toolboxes,
        checkpoints: &RunCheckpoints,
        hooks: &Hooks,
        scope: &Scope,
    ) -> Result<Output, ToolError> {
        let Self { call, tool, intent, permit, mut notes } = self;
        let only_reads = permit.access_level == AccessLevel::Reading;
        let span = checkpoints.begin_call(scope, &intent, only_reads, toolboxes).await;
        let span = span.map_err(|error| ToolError::Alarm(error.to_string()))?;
        tracing::debug!(
            agent = scope.name(),
            tool = call.name,
            allowed_by = permit.allowed_by,
            "running a call"
        );
        let started = Event::CallStarted {
            agent: scope.agent.clone(),
            call: call.id,
            tool: call.name.clone(),
            headline: clip(&intent.headline, HEADLINE_LIMIT).into(),
            allowed_by: permit.allowed_by,
            repeatable: only_reads,
        };
        scope.run.recorder.record(started).map_err(|error| ToolError::Failed(error.to_string()))?;
        fault::point("tool").await;
        let scope = Scope { access_level: permit.access_level, ..scope.clone() };
        let capabilities = tool.spec().capabilities();
        // A launched application is sandboxed like a command, and acts whenever it is operated.
        let operates = capabilities.uses_desktop && !only_reads;
        let watch = operates.then(|| ConfigWatch::start(&scope)).flatten();
        let allowed = (scope.access_level == AccessLevel::Guarded).then(|| AllowedChanges::begin(&scope));
        // Starting a command does this itself.
        if !capabilities.starts_command {
            scope.learn_secrets("");
        }
        let result = tool.run(&call.arguments, &scope).await;
        drop(allowed);
        if !only_reads {
            scope.learn_secrets(&call.arguments.to_string());
        }
        let alarm = watch.and_then(|watch| watch.check(&scope));
        checkpoints.end_call(&scope, span, toolboxes).await;
        let hooked = HookedCall { tool: &call.name, arguments: &call.arguments, intent: &intent };
        let mut output = match alarm.map_or(result, |change| Err(ToolError::Alarm(change))) {
            Err(ToolError::Failed(text)) if !scope.cancel.is_cancelled() => {
                notes.extend(hooks.after_call(&scope, hooked, &Output::failure(&text)).await?);
                return Err(ToolError::Failed(with_notes(text, &notes)));
            }
            result => result?,
        };
        notes.extend(hooks.after_call(&scope, hooked, &output).await?);
        output.text = with_notes(output.text, &notes);
        Ok(output)
    }
}

fn with_notes(text: String, notes: &[String]) -> String {
    notes.iter().fold(text, |text, note| format!("{}\n\n{note}", text.trim_end()))
}

/// Masks and bounds the result of the scope's call to `tool`, and writes it to the journal. `None` stands for a
/// call that was cancelled, which is left open there, as its outcome is unknown.
pub fn record_result(
    scope: &Scope,
    tool: String,
    result: Option<Result<Output, ToolError>>,
) -> Result<Output, ToolError> {
    let Some(result) = result.filter(|result| result.is_ok() || !scope.cancel.is_cancelled()) else {
        return Err(ToolError::Failed("The call was cancelled.".into()));
    };
    let mask = |text: String| scope.run.secrets.mask(&text).into_owned();
    let result = match result {
        Err(ToolError::Lost(lost)) => return Err(lost.into()),
        Err(ToolError::Failed(text)) => Err(ToolError::Failed(bounded(scope, mask(text)))),
        Err(ToolError::Refused(text)) => Err(ToolError::Refused(mask(text))),
        Err(ToolError::Blocked(text)) => Err(ToolError::Blocked(mask(text))),
        Err(ToolError::Alarm(text)) => Err(ToolError::Alarm(mask(text))),
        Ok(output) => Ok(Output { text: bounded(scope, mask(output.text)), ..output }),
    };
    let output = result.clone().unwrap_or_else(|error| Output::failure(error.to_string()));
    scope.log(Event::CallEnded { agent: scope.agent.clone(), call: scope.call.clone(), tool, output });
    result
}

fn look_up(tools: &[Arc<dyn Tool>], scope: &Scope, name: &str) -> Result<Arc<dyn Tool>, ToolError> {
    tools.iter().find(|tool| tool.spec().name == name).cloned().ok_or_else(|| {
        let listed: Vec<&str> =
            tools.iter().filter(|tool| tool.listed()).map(|tool| &*tool.spec().name).collect();
        let near = nearest(name, tools.iter().map(|tool| &*tool.spec().name));
        ToolError::Failed(format!(
            "Unknown tool: `{}` is not available to the {}.{} Its tools include: {}.",
            one_line(name, 100),
            scope.role.name,
            near.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default(),
            listed.join(", "),
        ))
    })
}

fn bounded(scope: &Scope, text: String) -> String {
    if text.len() <= OUTPUT_LIMIT {
        return text;
    }
    let kept = scope.save("txt", text.as_bytes()).map(|saved| format!("; all of it is in {}", saved.shown));
    let start = clip(&text, OUTPUT_LIMIT / 4);
    let end = tail(&text, OUTPUT_LIMIT / 4);
    format!("{start}\n[cut from {} bytes{}]\n{end}", text.len(), kept.unwrap_or_default())
}
