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

// Only the command that is chosen has its flags built, so each one's summary has to be here.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Carry out one task
    Run(run::Run),
    /// Go on with a run that stopped, keeping the flags that are not given again
    Resume(run::Resume),
    /// Show what a run did: every call, who made it, what allowed it and what came of it
    Show(show::Show),
    /// List runs, newest first, or delete old ones
    Runs(runs::Runs),
    /// Take back a run's changes, keeping your own edits
    Undo(undo::Undo),
    /// Carry out the tasks in a file, and give a patch or a reason for each
    Batch(batch::Batch),
    /// Take the tasks of `batch --queue`, until stopped
    Worker(batch::Worker),
    /// Watch and steer runs on a page in your browser
    Serve(serve::Serve),
    /// Read and operate desktop applications and web pages, with no model
    Gui(gui::Gui),
    /// Set up and try MCP servers, or be one
    Mcp(mcp::Mcp),
    /// Be an editor's agent, over the Agent Client Protocol on standard input and output
    Acp(acp::Acp),
    /// Check the settings, models, git, worktrees, the shell, the sandbox, the desktop, OCR and MCP servers
    Doctor(doctor::Doctor),
    /// Find keys and local servers, and write a first settings file
    Init(init::Init),
    /// Sign in with ChatGPT, so that runs use your plan and need no key
    Login(login::Login),
    /// Sign out of ChatGPT, and revoke the tokens
    Logout(login::Logout),
    /// Trust this project's crewhand.yaml, .mcp.json and .crewhand/ as they are now
    Trust(trust::Trust),
    /// Print the script with which a shell completes crewhand's commands and flags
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
