//! `crewhand completions`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Completions {}

impl Completions {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `completions` command.", "See `crewhand --help`."))
    }
}
