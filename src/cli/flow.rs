//! `crewhand gui replay`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Replay {}

impl Replay {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `gui replay` command.", "See `crewhand --help`."))
    }
}
