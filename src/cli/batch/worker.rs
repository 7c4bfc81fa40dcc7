//! `crewhand worker`.

use super::display::Lines;
use super::services::{ServicePool, make_room_for};
use crate::batch::ServiceKey;
use crate::batch::queue::{self, Access, Address};
use crate::cli::signals::Signals;
use crate::cli::{Exit, output};
use crate::protocol::{Mode, Overrides};
use crate::runtime::Host;
use crate::sys::text::count;
use std::num::NonZeroUsize;
use std::time::Duration;

#[derive(clap::Args)]
#[command(after_help = "Example:
  crewhand worker --queue nats://host:4222 --permissions auto --jobs 8

A worker uses its own models and keys. Its --permissions are the most that any task gets.")]
pub struct Worker {
    /// The NATS server, like nats://host:4222
    #[arg(long, value_name = "URL")]
    queue: String,
    /// Tasks at once [default: 4]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Wait this long for a model that is down or out of quota, like 8h
    #[arg(long, value_name = "TIME", value_parser = crate::sys::text::duration)]
    wait_for_model: Option<Duration>,
    #[command(flatten)]
    access: Access,
}

impl Worker {
    pub async fn run(self, host: &Host) -> Exit {
        let signals = Signals::listen();
        let tell = Lines::new(false).tell();
        let address = Address::new(&self.queue, self.access, &host.env, &host.secrets)?;
        let workspace = host.workspace(&host.folder).await?;
        let overrides = Overrides {
            wait_for_model: self.wait_for_model,
            ..host.overrides(&workspace, Overrides::default())?
        };
        let mut pool = ServicePool::new(host, Some(&address));
        let services = pool.get(ServiceKey { overrides: overrides.clone(), deny: Vec::new() }).await?;
        let settings = &services.config.settings;
        let jobs = make_room_for(self.jobs.unwrap_or(settings.limits.jobs).get());
        if settings.permissions.mode == Mode::Ask {
            output::progress("There is nobody to ask, so tasks can only read. See --permissions.");
        }
        let link = address.connect(&tell).await?;
        let stop = signals.interrupt.clone();
        let worker = queue::Worker::new(link, services, overrides, &host.home.data, tell, stop).await?;
        output::progress(&format!("Ready for {} at once.", count(jobs, "task")));
        worker.run(jobs, async |needs| pool.get(needs).await).await;
        pool.close().await;
        Ok(signals.code())
    }
}
