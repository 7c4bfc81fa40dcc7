//! `crewhand undo`.

use super::app::{Context, Notes};
use super::{Exit, output};
use crate::journal::Journal;
use crate::protocol::text::count;
use crate::protocol::{Event, Problem};
use crate::workspace::Error;
use std::sync::Arc;

/// Take back a run's changes, keeping the edits that you made since
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand show --diff && crewhand undo")]
pub struct Undo {
    /// The run's id, or a part of it [default: this folder's latest]
    run: Option<String>,
}

impl Undo {
    pub async fn run(self, context: &Context) -> Exit {
        let journal =
            Journal::open(&context.find_run(self.run.as_deref())?, Arc::new(Notes), &context.secrets)?;
        let (folder, baseline, outcome, undone) = journal.ledger(|ledger| {
            (ledger.folder.clone(), ledger.baseline.clone(), ledger.outcome.clone(), ledger.undone)
        });
        let workspace = context.workspace(&folder).await?;
        let (Some(baseline), false) = (baseline, undone) else {
            output::answer(&format!("Run {} has no changes left to undo.", journal.id));
            return Ok(0);
        };
        let undo = async {
            let outcome = match outcome {
                Some(outcome) => outcome,
                None => workspace.snapshot(workspace.place()).await?,
            };
            workspace.undo(&baseline, &outcome).await
        };
        match undo.await {
            Ok(changes) => {
                drop(journal.begin(Some(Event::Undone)));
                output::answer(&format!(
                    "Undid run {}: {} restored.",
                    journal.id,
                    count(changes.len(), "file")
                ));
                Ok(0)
            }
            Err(error @ Error::NoGit) => {
                Err(Problem::new(error.to_string(), "`crewhand show` lists what the run did."))
            }
            Err(error) => {
                output::progress(&format!("error: {error}"));
                Ok(1)
            }
        }
    }
}
