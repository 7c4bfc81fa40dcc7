//! `crewhand run` and `crewhand resume`.

use super::display::Display;
use super::flags::{RunFlags, need_writable};
use super::signals::Signals;
use super::{Exit, output, question};
use crate::batch::{Record, report};
use crate::config::{UserFile, output_schema, read_text};
use crate::journal::Journal;
use crate::protocol::{PLANNER, Problem, RunResult, RunSpec, Status};
use crate::runtime::{Host, Refusal, RunRequest};
use crate::sys::text::one_line;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  crewhand run \"Make the date tests pass\" --check pytest --permissions auto
  git diff | crewhand run \"Review this change\" - --permissions read-only")]
pub struct Run {
    /// The task in plain words. `-` appends standard input
    #[arg(value_name = "TASK")]
    words: Vec<String>,
    /// Append this file to the task
    #[arg(long)]
    file: Option<PathBuf>,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  crewhand resume --max-steps 200
  crewhand resume --message \"Use the staging database\"")]
pub struct Resume {
    /// The run's id, or a part of it [default: this folder's latest]
    run: Option<String>,
    /// An answer or a further instruction. A finished run goes on only with one
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Run {
    pub async fn run(self, host: &Host) -> Exit {
        let run_spec = RunSpec { task: self.task()?, agent: PLANNER.into(), ..RunSpec::default() };
        let display = Display::new(self.flags.json);
        let journal = Journal::create(&host.home.runs(), display.clone(), &host.secrets)?;
        carry_out(host, &self.flags, RunRequest::start(journal, &host.folder, run_spec)?, display).await
    }

    fn task(&self) -> Result<String, Problem> {
        let mut parts: Vec<String> = self.words.iter().filter(|word| *word != "-").cloned().collect();
        if parts.len() > 1 {
            return Err(Problem::new(
                "The task was given as several arguments.",
                "Put it in quotes, as one.",
            ));
        }
        parts.extend(self.file.as_deref().map(read_text).transpose()?);
        if self.words.iter().any(|word| word == "-") {
            parts.push(UserFile::read_from(Path::new("Standard input"), std::io::stdin())?.text()?);
        }
        parts.retain(|part| !part.trim().is_empty());
        if parts.is_empty() {
            let fix = "Give it as an argument, with --file FILE, or on standard input with `-`.";
            return Err(Problem::new("The task is empty.", fix));
        }
        Ok(parts.join("\n\n").trim_end().into())
    }
}

impl Resume {
    pub async fn run(self, host: &Host) -> Exit {
        let display = Display::new(self.flags.json);
        let journal = Journal::open(&host.find_run(self.run.as_deref())?, display.clone(), &host.secrets)?;
        let request = RunRequest::resume(journal, self.message).map_err(|refusal| match refusal {
            Refusal::Finished(_) => {
                let fix = "To give it more to do, add --message TEXT. `crewhand show` tells what it did.";
                Problem::new(refusal.to_string(), fix)
            }
            other => other.into(),
        })?;
        carry_out(host, &self.flags, request, display).await
    }
}

/// A program that `wants_data` gets the output alone, or nothing.
fn print_answer(result: &RunResult, wants_data: bool) {
    match &result.output {
        Some(data) if wants_data && result.status == Status::Success => output::json(&data.to_string()),
        _ if wants_data && !std::io::stdout().is_terminal() => {}
        Some(data) => output::answer(format!("{}\n\n{data:#}", result.summary).trim_start()),
        None => output::answer(&result.summary),
    }
}

/// Lays the flags over the request, runs it, and reports its result.
async fn carry_out(host: &Host, flags: &RunFlags, request: RunRequest, display: Arc<Display>) -> Exit {
    let journal = request.journal.clone();
    let signals = Signals::listen();
    let mut run_spec = flags.over(request.run_spec.clone());
    if let Some(path) = &flags.output_schema {
        run_spec.output_schema = Some(output_schema::read(path)?);
    }
    let wants_data = run_spec.output_schema.is_some();
    let started = Instant::now();
    output::limit_waiting(run_spec.timeout);
    flags.junit.as_deref().map(|path| need_writable("the --junit report", path)).transpose()?;
    let runtime = host.runtime_in(&request.folder, run_spec.overrides.clone()).await?;
    let request = RunRequest {
        run_spec,
        pictures: flags.images.clone(),
        person: question::person(move |paused| display.pause(paused)).filter(|_| !host.flags.no_input),
        interrupt: signals.interrupt.clone(),
        ..request
    };
    let result = runtime.run_once(request).await?;
    if !flags.json && result.status != Status::Interrupted {
        print_answer(&result, wants_data);
    }
    let status = result.status;
    if let Some(path) = &flags.junit {
        let record = journal.ledger(|ledger| {
            Record::of_run(&one_line(&ledger.run_spec.task, 100), result, ledger, started.elapsed())
        });
        if let Err(error) = report::junit("run", [&record]).and_then(|xml| std::fs::write(path, xml)) {
            output::progress(&format!("error: Cannot write {}: {error}.", path.display()));
            if status == Status::Success {
                return Ok(1);
            }
        }
    }
    Ok(match status {
        Status::Interrupted => signals.code(),
        Status::ModelError => 4,
        Status::Limit => 3,
        Status::Blocked => 5,
        Status::Failure | Status::Skipped | Status::Cancelled | Status::Pending => 1,
        Status::Success => 0,
    })
}
