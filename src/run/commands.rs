//! Running a line of the harness's own to its end: a check, an install, or a worktree's `setup`.

use super::Services;
use crate::checkpoint::Write;
use crate::process::{
    Command, OutputFilter, RunningCommand, TIMED_OUT, take_pipeline_failure, with_hidden_failure_report,
};
use crate::protocol::{CheckRun, LiveUpdate, Scope};
use std::sync::Arc;

/// The exit code of a check that could not be started, or was not permitted, as a shell gives it.
pub const NOT_RUN: i32 = 126;

impl Services {
    /// Runs the user's own check or `setup`, which keeps the variables that agents' commands do not get.
    pub async fn run_command(&self, scope: &Scope, command: &str) -> Result<CheckRun, String> {
        self.run_line(&Scope { typed: true, ..scope.clone() }, command).await
    }

    /// Runs a line to its end. What it leaves running is ended. An error says what it changed that no command may.
    pub(super) async fn run_line(&self, scope: &Scope, command: &str) -> Result<CheckRun, String> {
        self.run_filtered(scope, command, None).await
    }

    pub(super) async fn run_filtered(
        &self,
        scope: &Scope,
        command: &str,
        filter: Option<Arc<dyn OutputFilter>>,
    ) -> Result<CheckRun, String> {
        let run = self.run_to_end(scope, command, filter);
        self.checkpoints.writing(scope, Write::default(), run).await.map_err(|error| error.to_string())?
    }

    async fn run_to_end(
        &self,
        scope: &Scope,
        command: &str,
        filter: Option<Arc<dyn OutputFilter>>,
    ) -> Result<CheckRun, String> {
        let ran = |exit_code, output| {
            Ok(CheckRun { command: command.into(), exit_code, output, ..CheckRun::default() })
        };
        scope.live(LiveUpdate::Progress(&format!("running {command}")));
        let mut line = scope.isolation.relocation.text(command).into_owned();
        // Only checks have their output read, and `setup` is judged by its exit code alone.
        if filter.is_some() {
            line = with_hidden_failure_report(&line, &scope.env);
        }
        let mut running =
            match RunningCommand::start(&self.spawner, Command::shell(scope, &line), scope).await {
                Ok(running) => running,
                Err(error) => return ran(NOT_RUN, format!("It could not be started: {error}.")),
            };
        running.capture().filter = filter;
        let limit = self.config.settings.limits.check_timeout;
        let code = running.wait(limit).await;
        running.end().await;
        if let Some(why) = running.tampered() {
            return Err(why);
        }
        scope.learn_secrets("");
        let mut output = running.capture().take_text();
        let inner_exit_code = take_pipeline_failure(&mut output).map(|failure| failure.code);
        match code {
            Some(code) => ran(code, output).map(|run| CheckRun { inner_exit_code, ..run }),
            None => {
                ran(TIMED_OUT, format!("{output}\n[stopped after {}]", humantime::format_duration(limit)))
            }
        }
    }
}
