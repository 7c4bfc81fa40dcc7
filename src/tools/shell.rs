//! The `shell` tool, and the owner of what its commands leave running.

use crate::process::{Command, Keeper, Running};
use crate::protocol::{Effect, Ended, Intent, Output, Problem, Prompts, Scope, Subject, Tool, ToolError};
use crate::protocol::{ToolSpec, Toolbox, arguments, lock};
use futures::future::{BoxFuture, join_all};
use serde::Deserialize;
use serde_json::Value;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

const DEFAULT_SECONDS: u64 = 120;

pub struct Shell(Arc<ShellTool>);

struct ShellTool {
    spec: Arc<ToolSpec>,
    keeper: Keeper,
    lingering: Mutex<Vec<Lingering>>,
}

/// What a command left running.
struct Lingering {
    scope: Scope,
    stop: DropGuard,
    task: JoinHandle<()>,
}

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout: Option<u64>,
    background: Option<bool>,
}

impl Shell {
    pub fn new(keeper: Keeper, prompts: &Prompts) -> Result<Self, Problem> {
        Ok(Self(Arc::new(ShellTool { spec: prompts.tool("shell")?, keeper, lingering: Mutex::default() })))
    }
}

impl Toolbox for Shell {
    fn tools<'a>(&'a self, scope: &'a Scope) -> BoxFuture<'a, Vec<Arc<dyn Tool>>> {
        let offered = scope.role.has("shell") && scope.run.permissions.shell;
        Box::pin(async move { offered.then(|| self.0.clone() as Arc<dyn Tool>).into_iter().collect() })
    }

    fn release<'a>(&'a self, scope: &'a Scope, ended: Ended) -> BoxFuture<'a, ()> {
        let is_over = |left: &mut Lingering| {
            left.scope.run.id == scope.run.id
                && match ended {
                    Ended::Agent => false,
                    Ended::Crash => left.scope.agent == scope.agent,
                    Ended::Worktree => left.scope.place.root == scope.place.root,
                    Ended::Run => true,
                }
        };
        let over: Vec<Lingering> = lock(&self.0.lingering).extract_if(.., is_over).collect();
        Box::pin(async move {
            join_all(over.into_iter().map(|Lingering { stop, task, .. }| {
                drop(stop);
                task
            }))
            .await;
        })
    }
}

impl Tool for ShellTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn intent<'a>(&'a self, given: &'a Value, _: &'a Scope) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async move {
            let Arguments { command, .. } = arguments(given)?;
            Ok(Intent::new(command.clone(), Subject::Command(command), Effect::Ordinary))
        })
    }

    fn run<'a>(&'a self, given: &'a Value, scope: &'a Scope) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            let Arguments { command, timeout, background } = arguments(given)?;
            let mut running = Running::start(&self.keeper, Command::shell(scope, &command), scope)
                .await
                .map_err(|error| ToolError::Failed(format!("The shell could not start: {error}.")))?;
            if background == Some(true) {
                let file = running.capture.spill().unwrap_or_default().to_owned();
                self.keep(running, scope);
                return Ok(Output::text(format!("Running in the background. Its output goes to {file}")));
            }
            let seconds = timeout.unwrap_or(DEFAULT_SECONDS);
            let Some(code) = running.wait(Duration::from_secs(seconds)).await else {
                running.end().await;
                return Ok(Output::failure(format!(
                    "{}\n[killed after {seconds} s]",
                    running.capture.text()
                )));
            };
            let text = format!("{}\n[exit code {code}]", running.capture.text());
            self.keep(running, scope);
            Ok(Output { failed: code != 0, ..Output::text(text.trim_start_matches('\n')) })
        })
    }
}

impl ShellTool {
    fn keep(&self, running: Running, scope: &Scope) {
        let stop = CancellationToken::new();
        let task = tokio::spawn(running.linger(stop.clone()));
        let mut lingering = lock(&self.lingering);
        lingering.retain(|left| !left.task.is_finished());
        lingering.push(Lingering { scope: scope.clone(), stop: stop.drop_guard(), task });
    }
}
