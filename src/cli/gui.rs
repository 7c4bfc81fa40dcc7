//! `crewhand gui`.

use super::Exit;
use super::app::Context;
use crate::protocol::Problem;

/// Gui commands
#[derive(clap::Args)]
pub struct Gui {}

impl Gui {
    pub async fn run(self, _context: &Context) -> Exit {
        Err(Problem::new("This build has no `gui` commands.", "See `crewhand --help`."))
    }
}
