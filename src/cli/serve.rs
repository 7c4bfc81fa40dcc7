//! `crewhand serve`: the live page, and the runs that are started from it.

use super::signals::Signals;
use super::undo::{self, Goal};
use super::{Arguments, Command, Exit, output, show};
use crate::http::auth::{self, AccessGuard};
use crate::http::server;
use crate::protocol::{Overrides, Problem};
use crate::runtime::{Host, RunRequest};
use crate::serve::PORT_ADVICE;
use crate::serve::page::{self, Launch, PageCommand, Setup, TaskOptions, UndoRequest};
use clap::Parser;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

const HOST: &str = "127.0.0.1";
/// How long an undo waits for a run that writes in its tree.
const UNDO_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand serve --port 0 --permissions auto")]
pub struct Serve {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 7447)]
    port: u16,
}

impl Serve {
    pub async fn run(self, host: &Host) -> Exit {
        // Whoever has the link answers questions, which an agent must not do for itself.
        host.refuse_under_a_run("`serve`")?;
        let signals = Signals::listen();
        let runtime = host.runtime().await?;
        let task_options = TaskOptions {
            folder: host.folder.clone(),
            roles: runtime.services.config.roles.keys().cloned().collect(),
            permissions: runtime.services.config.settings.permissions.mode,
            permissions_fixed: host.flags.overrides.permissions.is_some(),
            rules_file: host.home.config.join("allowed.jsonl"),
        };
        let token = auth::random_key()?;
        host.secrets.add("PAGE_TOKEN", &token);
        let (commands, mut waiting) = tokio::sync::mpsc::channel(16);
        let setup = Setup {
            runs: host.home.runs(),
            task_options,
            secrets: host.secrets.clone(),
            asks_questions: !host.flags.no_input,
            commands,
            is_single_run_command,
            interrupt: signals.interrupt.clone(),
        };
        let (listener, address) = server::listen(HOST, self.port, PORT_ADVICE).await?;
        tokio::spawn(page::serve(listener, AccessGuard::new(&token, HOST), setup));
        output::answer(&format!("http://{address}/?token={token}"));
        output::progress("Open this link. Whoever has it can run commands as you. Ctrl-C closes the page.");

        let mut working = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(command) = waiting.recv() => working.push(work(host, runtime.overrides.trusted.as_deref(), command)),
                Some(()) = working.next() => {}
                () = signals.interrupt.cancelled() => break,
            }
        }
        drop(waiting);
        while working.next().await.is_some() {}
        Ok(signals.code())
    }
}

async fn work(host: &Host, trusted: Option<&str>, command: PageCommand) {
    match command {
        PageCommand::Run(request, reply) => drop(reply.send(carry_out(host, trusted, *request).await)),
        PageCommand::Patch(dir, reply) => drop(reply.send(show::patch(host, &dir).await)),
        PageCommand::Undo(dir, request, reply) => drop(reply.send(take_back(host, &dir, request).await)),
    }
}

async fn take_back(host: &Host, dir: &Path, request: UndoRequest) -> Result<String, Problem> {
    let goal = Goal::of_flags(request.to.map(Into::into), request.redo);
    let report = undo::undo(host, dir, goal, UNDO_PATIENCE).await?;
    let report = report.map_err(|error| Problem::new(error.to_string(), "Put that right, and try again."))?;
    Ok(report.lines.join("\n"))
}

/// Each run reads the settings anew, as it would from a terminal.
async fn carry_out(host: &Host, trusted: Option<&str>, launch: Launch) -> Result<(), Problem> {
    let Launch { request, session, handle: _kept_while_it_runs } = launch;
    let own = request.run_spec.overrides.clone();
    let mut runtime = host.runtime_in(&request.folder, own.clone()).await?;
    if host.flags.trust && runtime.overrides.trusted.as_deref() != trusted {
        return Err(Problem::new(
            "The project's settings are not those that --trust accepted when the server started.",
            "Look them over, and start the server again.",
        ));
    }
    // What the server's flags allow is in the settings now. It is kept out of the journal, or it would hold
    // wherever the run is resumed.
    let Overrides { permissions, desktop, allow_apps, .. } = own;
    runtime.overrides = Overrides { permissions, desktop, allow_apps, ..runtime.overrides };
    let request = RunRequest { person: session.person(), interrupt: session.interrupt.clone(), ..request };
    runtime.run_once(request).await.map(drop)
}

fn is_single_run_command(line: &[OsString]) -> bool {
    Arguments::try_parse_from(line)
        .is_ok_and(|it| matches!(it.command, Some(Command::Run(_) | Command::Resume(_))))
}
