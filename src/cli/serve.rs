//! `crewhand serve`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Serve {}

impl Serve {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `serve` command.", "See `crewhand --help`."))
    }
}
