//! The command line: the only layer that touches the terminal, the process environment and exit codes.

mod acp;
mod batch;
mod chat;
mod completions;
mod display;
mod doctor;
mod flags;
mod footer;
mod gui;
mod init;
mod keyboard;
mod log_filter;
mod login;
mod mcp;
mod output;
mod output_queue;
mod overview;
mod question;
mod run;
mod run_filter;
mod runs;
mod serve;
mod show;
mod signals;
mod startup;
mod trust;
mod undo;

use crate::protocol::Problem;
use crate::runtime::Host;
use clap::{Parser, Subcommand};
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;

/// The most threads that work on files at once. More would only wait for the disk, each with its stack.
/// On Windows each pipe of a running program also holds one while it waits, so a few dozen programs would take all.
const FILE_THREADS: usize = if cfg!(windows) { 512 } else { 64 };

/// What a command gives back: its exit code, or the reason for exit code 2.
type Exit = Result<u8, Problem>;

/// Carries out a task in plain words with a crew of AI agents.
#[derive(Parser)]
#[command(name = "crewhand", version)]
#[command(after_help = "With no command, crewhand starts a chat.

Examples:
  crewhand init && crewhand doctor
  crewhand run \"Make the date tests pass\" --check pytest --permissions auto")]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    globals: flags::Globals,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Resume(run::Resume),
    Show(show::Show),
    Runs(runs::Runs),
    Undo(undo::Undo),
    Batch(batch::Batch),
    Worker(batch::Worker),
    Serve(serve::Serve),
    Gui(gui::Gui),
    Mcp(mcp::Mcp),
    Acp(acp::Acp),
    Doctor(doctor::Doctor),
    Init(init::Init),
    Login(login::Login),
    Logout(login::Logout),
    Trust(trust::Trust),
    Completions(completions::Completions),
}

impl Command {
    async fn run(self, host: &Host) -> Exit {
        match self {
            Self::Run(command) => command.run(host).await,
            Self::Resume(command) => command.run(host).await,
            Self::Show(command) => command.run(host).await,
            Self::Runs(command) => command.run(host).await,
            Self::Undo(command) => command.run(host).await,
            Self::Batch(command) => command.run(host).await,
            Self::Worker(command) => command.run(host).await,
            Self::Serve(command) => command.run(host).await,
            Self::Doctor(command) => command.run(host).await,
            Self::Init(command) => command.run(host).await,
            Self::Login(command) => command.run(host).await,
            Self::Logout(command) => command.run(host).await,
            Self::Completions(command) => command.run(),
            Self::Gui(command) => command.run(host).await,
            Self::Mcp(command) => command.run(host).await,
            Self::Acp(command) => command.run(host).await,
            Self::Trust(command) => command.run(host).await,
        }
    }
}

/// Runs crewhand with the arguments of the process.
pub fn main() -> ExitCode {
    #[cfg(unix)]
    if std::env::args_os().next().is_some_and(|name| name == crate::process::keeper::NAME) {
        crate::process::keeper::serve();
    }
    let Arguments { command, globals } = Arguments::parse();
    let runtime = match start_threads() {
        Ok(runtime) => runtime,
        Err(error) => {
            output::progress(&format!("error: crewhand cannot start its threads: {error}."));
            return ExitCode::from(output::finish(1));
        }
    };
    let work = async {
        let host = startup::host(&globals)?;
        let exit = match command {
            Some(command) => command.run(&host).await,
            None => chat::run(&host).await,
        };
        host.spawner.close().await;
        crate::http::login::finish_refreshes(output::progress).await;
        exit
    };
    let exit = std::panic::catch_unwind(AssertUnwindSafe(|| runtime.block_on(work))).unwrap_or(Ok(1));
    let code = exit.unwrap_or_else(|problem| {
        output::progress(&format!("error: {problem}"));
        2
    });
    // The runtime still listens for signals while this waits.
    let code = output::finish(code);
    runtime.shutdown_background();
    ExitCode::from(code)
}

/// Agents mostly wait, so a few threads serve any number of them.
fn start_threads() -> std::io::Result<tokio::runtime::Runtime> {
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .max_blocking_threads(FILE_THREADS)
        .enable_all()
        .build()
}
