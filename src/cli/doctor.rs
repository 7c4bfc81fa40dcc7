//! `crewhand doctor`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `doctor` command.", "See `crewhand --help`."))
    }
}
