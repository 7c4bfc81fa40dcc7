//! `crewhand batch`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Batch {}

impl Batch {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `batch` command.", "See `crewhand --help`."))
    }
}
