//! `crewhand chat`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Chat {}

impl Chat {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `chat` command.", "See `crewhand --help`."))
    }
}
