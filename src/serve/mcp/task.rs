//! `run_task`: a client hands a task to the whole crew, which is a run like any other.

use super::client_tools::RUN_TASK;
use super::progress::{Progress, TaskObserver};
use super::server::Server;
use crate::export::mask_json;
use crate::journal::Journal;
use crate::protocol::{
    Effect, Event, IntendedAction, Intent, Output, PLANNER, RunResult, RunSpec, Scope, Status, Subject, TOP,
    ToolError, arguments,
};
use crate::runtime::RunRequest;
use crate::serve::report::facts;
use crate::sys::text::{duration, one_line};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Value, json};
use std::num::NonZeroU32;
use std::sync::Arc;

/// The same limit as for a task in a file.
const TASK_LIMIT: usize = 1 << 20;

#[derive(Deserialize)]
struct Arguments {
    task: String,
    agent: Option<String>,
    #[serde(default)]
    check: Vec<String>,
    max_steps: Option<NonZeroU32>,
    timeout: Option<String>,
}

impl Server {
    pub(super) async fn run_task(
        &self,
        scope: &Scope,
        given: &Value,
        progress: Progress,
    ) -> Result<CallToolResult, ToolError> {
        let run_spec = self.run_spec(arguments(given)?)?;
        let headline = one_line(&run_spec.task, 200);
        permit(scope, &headline, &run_spec.checks).await?;

        // Two runs in one tree would count each other's changes as their own.
        if self.tree.try_lock().is_err() {
            progress.send_line("Waiting for an earlier task to end.");
        }
        let tree_lock = scope.cancel.run_until_cancelled(self.tree.lock()).await;
        let _tree_lock = tree_lock.ok_or_else(|| failed("The task was cancelled before it started."))?;

        let setup = &self.setup;
        let observer = Arc::new(TaskObserver { describe: setup.describe, progress });
        let journal =
            Journal::create(&setup.runs, observer, &setup.runtime.services.secrets).map_err(failed)?;
        let request = RunRequest::start(journal.clone(), &scope.place.cwd, run_spec).map_err(failed)?;
        let agent = scope.agent.clone();
        let call = journal.id.clone();
        let tool = RUN_TASK.to_owned();
        let started = Event::CallStarted {
            agent: agent.clone(),
            call: call.clone().into(),
            tool: tool.clone(),
            headline,
            allowed_by: format!("the server; run {call} judges its own calls"),
            repeatable: false,
        };
        scope.run.recorder.record(started).map_err(failed)?;
        let result = setup.runtime.run(RunRequest { interrupt: scope.cancel.clone(), ..request }).await;
        // With no plan to approve, only an alarm blocks a run before its agent has ended.
        if let Ok(RunResult { status: Status::Blocked, summary, .. }) = &result
            && journal.ledger(|ledger| ledger.ending(TOP).is_none())
        {
            self.raise_alarm(summary);
        }

        let text = result.as_ref().map_or_else(ToString::to_string, report);
        let text = scope.run.secrets.mask(&text).into_owned();
        let succeeded = result.as_ref().is_ok_and(|result| result.status == Status::Success);
        scope.log(Event::CallEnded {
            agent,
            call: call.into(),
            tool,
            output: Output { failed: !succeeded, ..Output::text(&text) },
        });
        let content = vec![ContentBlock::text(text)];
        let mut answer =
            if succeeded { CallToolResult::success(content) } else { CallToolResult::error(content) };
        answer.structured_content = result.ok().map(|result| json!(result));
        answer.structured_content.iter_mut().for_each(|data| mask_json(data, &scope.run.secrets));
        Ok(answer)
    }

    fn run_spec(&self, given: Arguments) -> Result<RunSpec, ToolError> {
        let Arguments { task, agent, check, max_steps, timeout } = given;
        let config = &self.setup.runtime.services.config;
        let agent = agent.filter(|agent| !agent.is_empty()).unwrap_or_else(|| PLANNER.into());
        if task.trim().is_empty() || task.len() > TASK_LIMIT {
            return Err(failed(format!("`task` must hold some words, and at most {} MB.", TASK_LIMIT >> 20)));
        } else if check.iter().any(|command| command.trim().is_empty()) {
            return Err(failed("A command in `check` is empty, and would always pass."));
        } else if !config.roles.contains_key(&agent) {
            let known = config.role_names();
            return Err(failed(format!("`agent` must be one of {known}.")));
        }
        let timeout = timeout.as_deref().map(duration).transpose();
        Ok(RunSpec {
            task,
            agent,
            checks: check,
            max_steps: max_steps.map(Into::into),
            timeout: timeout.map_err(|why| failed(format!("`timeout`: {why}.")))?,
            ..RunSpec::default()
        })
    }
}

/// The task itself does nothing: each of the crew's calls is judged when it is made. But a run takes its checks
/// for the user's own, and these are a model's.
async fn permit(scope: &Scope, headline: &str, checks: &[String]) -> Result<(), ToolError> {
    let broker = &scope.run.broker;
    broker.permit(scope, RUN_TASK, Intent::new(headline, Subject::None, Effect::Read)).await?;
    for check in checks {
        let mut intent = Intent::new(check, Subject::Command(check.clone()), Effect::Ordinary);
        // The run will not hold it to reading, so it never counts as a mere read.
        intent.acts.push(IntendedAction { subject: Subject::None, effect: Effect::Ordinary });
        broker.permit(scope, "shell", intent).await?;
    }
    Ok(())
}

fn failed(why: impl ToString) -> ToolError {
    ToolError::Failed(why.to_string())
}

/// The crew's words, and then the harness's facts.
fn report(result: &RunResult) -> String {
    format!("{}\n\n{}", result.summary.trim(), facts(result))
}
