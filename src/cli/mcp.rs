//! `crewhand mcp`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Mcp commands
#[derive(clap::Args)]
pub struct Mcp {}

impl Mcp {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `mcp` commands.", "See `crewhand --help`."))
    }
}
