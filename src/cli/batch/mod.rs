//! `crewhand batch`.

mod display;
mod services;
mod worker;

pub use worker::Worker;

use super::flags::{dollars, not_blank};
use super::signals::Signals;
use super::undo;
use super::{Exit, output};
use crate::batch::queue::{Access, Address};
use crate::batch::{self, BatchOutcome, Budget, List, Options, ServiceKey, Shard};
use crate::protocol::{Overrides, Status};
use crate::runtime::Host;
use crate::sys::text::duration;
use display::Lines;
use services::{ServicePool, make_room_for};
use std::io::Write;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
#[command(after_help = "Example:
  crewhand batch tasks.yaml --out results --permissions auto --jobs 8

where tasks.yaml is:
  defaults: {agent: coder}
  tasks:
    - id: fix-dates
      task: Make the date tests pass
      check: pytest tests/test_dates.py")]
pub struct Batch {
    /// YAML, or JSON Lines if its name ends in .jsonl
    file: PathBuf,
    /// The folder for results, reports and patches. Tasks that it shows as done are not run again
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Tasks at once [default: 4, or all with --queue]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Fresh starts for a task that fails, each told why the last did
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Stop all tasks when one fails
    #[arg(long)]
    fail_fast: bool,
    /// Run only this part of the tasks, like 2/4
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Merge the tasks that passed into your tree, then run the batch's own check
    #[arg(long)]
    apply: bool,
    /// Commit each task that succeeded to a new branch, named with this and its id
    #[arg(long, value_name = "PREFIX", value_parser = not_blank)]
    branches: Option<String>,
    /// A command that must exit 0 on the combined tree (repeatable)
    #[arg(long = "check", value_name = "CMD", value_parser = not_blank, requires = "apply")]
    checks: Vec<String>,
    /// Fail each task that succeeds but is not verified
    #[arg(long)]
    require_verified: bool,
    /// Do not run each task's checks before its work
    #[arg(long)]
    no_baseline: bool,
    /// Tokens in and out for the whole batch
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU64>,
    /// US dollars for the whole batch
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Time for the whole batch, like 6h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Wait this long for a model that is down or out of quota, like 8h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    wait_for_model: Option<Duration>,
    /// Keep the model's replies, and reuse them for identical requests
    #[arg(long)]
    cache: bool,
    /// Print each task's result as a line of JSON
    #[arg(long)]
    json: bool,
    /// Hand the tasks to workers through this NATS server, like nats://host:4222
    #[arg(long, value_name = "URL")]
    queue: Option<String>,
    #[command(flatten)]
    access: Access,
}

impl Batch {
    pub async fn run(self, host: &Host) -> Exit {
        let signals = Signals::listen();
        let lines = Lines::new(self.json);
        output::limit_waiting(self.timeout);
        let address = |url| Address::new(url, self.access.clone(), &host.env, &host.secrets);
        let queue = self.queue.as_deref().map(address).transpose()?;
        let workspace = host.workspace(&host.folder).await?;
        let overrides = Overrides {
            wait_for_model: self.wait_for_model,
            cache: self.cache,
            ..host.overrides(&workspace, Overrides::default())?
        };
        let mut list = List::read(&self.file, &host.folder, &host.env, &overrides, self.shard)?;
        list.checks.extend(self.checks.iter().cloned());
        for task in &mut list.tasks {
            task.run_spec.require_verified = self.require_verified;
            task.run_spec.no_baseline = self.no_baseline;
        }

        let mut pool = ServicePool::new(host, queue.as_ref());
        let services = pool.get(ServiceKey { overrides, deny: Vec::new() }).await?;
        let jobs = match (self.jobs, &queue) {
            (jobs, Some(_)) => jobs.map_or(usize::MAX, Into::into),
            (jobs, None) => make_room_for(
                jobs.unwrap_or(services.config.settings.limits.jobs).get().min(list.tasks.len()),
            ),
        };
        let options = Options {
            out: self.out.clone(),
            runs: host.home.runs(),
            jobs,
            retries: self.retries,
            fail_fast: self.fail_fast,
            apply: self.apply,
            branches: self.branches.clone(),
            budget: Budget {
                tokens: self.max_tokens.map(Into::into),
                cost: self.max_cost,
                time: self.timeout,
            },
            queue: queue.clone(),
        };
        let open = async |folder: &Path| host.workspace(folder).await;
        let equip = async |needs| pool.get(needs).await;
        let has_changes = async |run: &str| undo::has_changes_left(host, run).await;
        let prepared = batch::Batch::prepare(
            list,
            options,
            (workspace, services),
            open,
            equip,
            has_changes,
            lines.tell(),
        );
        let Some(prepared) = signals.interrupt.run_until_cancelled(prepared).await else {
            return Ok(signals.code());
        };
        let ending = prepared?.run(signals.interrupt.clone()).await;
        lines.close();
        pool.close().await;
        Ok(self.conclude(&ending?, host, &signals))
    }

    /// Says how it went, and gives the exit code.
    fn conclude(&self, ending: &BatchOutcome, host: &Host, signals: &Signals) -> u8 {
        if let Some(page) = host.env.get("GITHUB_STEP_SUMMARY")
            && let Err(error) = append(&ending.summary, page)
        {
            output::progress(&format!("Cannot write the step summary, {page}: {error}."));
        }
        let verdict = format!("{}. See {}.", ending.tally, ending.summary.display());
        if self.json {
            output::progress(&verdict)
        } else {
            output::answer(&verdict)
        }
        match ending.status {
            Status::Success => 0,
            Status::Interrupted => signals.code(),
            Status::ModelError => 4,
            _ => 1,
        }
    }
}

fn append(from: &Path, to: &str) -> std::io::Result<()> {
    std::fs::File::options().append(true).create(true).open(to)?.write_all(&std::fs::read(from)?)
}
