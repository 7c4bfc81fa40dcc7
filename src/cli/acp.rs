//! `crewhand acp`.

use super::flags::not_blank;
use super::signals::Signals;
use super::{Exit, display};
use crate::runtime::Host;
use crate::serve::acp::{self, Setup};

#[derive(clap::Args)]
#[command(after_help = "An editor starts this command. It is not for typing into.

Examples:
  crewhand acp --permissions auto --check pytest")]
pub struct Acp {
    /// The role that is given each message; `coder` skips the planner [default: planner]
    #[arg(long, value_name = "ROLE")]
    agent: Option<String>,
    /// A command that must exit 0 each time the crew has finished (repeatable)
    #[arg(long = "check", value_name = "CMD", value_parser = not_blank)]
    checks: Vec<String>,
}

impl Acp {
    pub async fn run(self, host: &Host) -> Exit {
        let signals = Signals::listen();
        let setup = Setup {
            host: host.clone(),
            agent: self.agent,
            checks: self.checks,
            describe: display::plain_line,
            trusted: Default::default(),
            stop: signals.interrupt.child_token(),
        };
        acp::serve(setup, tokio::io::stdin(), tokio::io::stdout()).await?;
        Ok(if signals.interrupt.is_cancelled() { signals.code() } else { 0 })
    }
}
