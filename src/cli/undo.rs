//! `crewhand undo`.

use super::app::{Context, Notes};
use super::{Exit, output};
use crate::journal::{Journal, store};
use crate::protocol::text::count;
use crate::protocol::{Change, ChangeKind, Event, Problem};
use crate::workspace::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

const SEE_SHOW: &str = "`crewhand show` lists what the run did.";

/// Take back a run's changes, keeping the edits that you made since
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand show --diff && crewhand undo")]
pub struct Undo {
    /// The run's id, or a part of it [default: this folder's latest]
    run: Option<String>,
}

impl Undo {
    pub async fn run(self, context: &Context) -> Exit {
        take_back(context, &context.find_run(self.run.as_deref())?).await
    }
}

pub async fn take_back(context: &Context, dir: &Path) -> Exit {
    let last_active = store::last_active(dir).unwrap_or(SystemTime::UNIX_EPOCH);
    let journal = Journal::open(dir, Arc::new(Notes), &context.secrets)?;
    let (folder, baseline, outcome, undone) = journal.ledger(|ledger| {
        (ledger.folder.clone(), ledger.baseline.clone(), ledger.outcome.clone(), ledger.undone)
    });
    if undone {
        output::answer(&format!("Run {} was already undone.", journal.id));
        return Ok(0);
    }
    let workspace = context.workspace(&folder).await?;
    let Some(baseline) = baseline else {
        let what = format!("Run {} has no snapshot of the tree to go back to.", journal.id);
        return Err(Problem::new(what, SEE_SHOW));
    };
    let undo = async {
        // A run that was killed recorded no outcome.
        let (outcome, later) = match outcome {
            Some(outcome) => (outcome, Vec::new()),
            None => workspace.as_of(&baseline, last_active).await?,
        };
        workspace.keep(&journal.id, "undone", &workspace.snapshot(workspace.place()).await?).await?;
        Ok((workspace.undo(&baseline, &outcome).await?, later))
    };
    match undo.await {
        Ok((changes, later)) => {
            drop(journal.begin(Some(Event::Undone)));
            output::answer(&report(&journal.id, &changes, &later));
            Ok(0)
        }
        Err(error @ Error::NoGit) => Err(Problem::new(error.to_string(), SEE_SHOW)),
        Err(error) => {
            output::progress(&format!("error: {error}"));
            Ok(1)
        }
    }
}

fn report(run: &str, changes: &[Change], later: &[PathBuf]) -> String {
    let mut lines = vec![format!("Undid run {run}: {} changed.", count(changes.len(), "file"))];
    lines.extend(changes.iter().map(|change| match change.kind {
        ChangeKind::Added => format!("  restored {}", change.path),
        ChangeKind::Modified => format!("  reverted {}", change.path),
        ChangeKind::Deleted => format!("  removed  {}", change.path),
    }));
    if !later.is_empty() {
        lines.push(
            "The run was killed. These changed after its last record, so may be yours, and were kept:".into(),
        );
        lines.extend(later.iter().map(|file| format!("  {}", file.display())));
    }
    lines.join("\n")
}
