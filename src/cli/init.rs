//! `crewhand init`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Not in this build
#[derive(clap::Args)]
pub struct Init {}

impl Init {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `init` command.", "See `crewhand --help`."))
    }
}

/// Offers to write the settings. Returns whether they now name a model.
pub async fn offer(_context: &Context) -> Result<bool, Problem> {
    Ok(false)
}
