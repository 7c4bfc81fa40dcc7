//! `crewhand worker`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Worker {}

impl Worker {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `worker` command.", "See `crewhand --help`."))
    }
}
