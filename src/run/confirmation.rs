//! Confirming a pass that may rest on what no diff shows: ignored files, installed packages or a stale build.
//!
//! The copy in which the checks ran before the work still has all of those as they were. If the run changed
//! any, the delivered snapshot is put into that copy and checked there.

use crate::protocol::{Change, SnapshotId, Status};
use crate::run::copies::CheckCopy;
use crate::run::{Crew, Stop};
use crate::sys::text::names;
use crate::workspace::{Error, is_manifest};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Confirmation {
    original: Arc<CheckCopy>,
    /// The outermost ignored files and folders that the run changed.
    changed: Vec<String>,
    new_dependencies: Vec<PathBuf>,
}

impl Confirmation {
    /// `None` if none is needed, or there is no such copy. Call it before the checks add their own builds.
    pub async fn due(crew: &Crew) -> Option<Self> {
        let original = crew.baseline_checks.copy()?;
        let drift = crew.tracked(original.worktree().drift().await)?;
        (!drift.changed.is_empty()).then_some(Self {
            original,
            changed: drift.changed,
            new_dependencies: drift.new_dependencies,
        })
    }

    /// The checks have passed on the snapshot `delivered`. Returns a sentence for each that needs more than that.
    pub async fn doubts(&self, crew: &Crew, delivered: &SnapshotId) -> Vec<String> {
        let files = names(&self.changed);
        let doubt = |command| {
            format!(
                "The check `{command}` fails in a copy without the run's changes to what git ignores: {files}."
            )
        };
        match self.dependent_checks(crew, delivered).await {
            Ok(commands) => commands.into_iter().map(doubt).collect(),
            Err(stop) => {
                vec![format!(
                    "The checks could not be run without the changes to {files}. {}",
                    stop.into_text()
                )]
            }
        }
    }

    async fn dependent_checks<'a>(
        &self,
        crew: &'a Crew,
        delivered: &SnapshotId,
    ) -> Result<Vec<&'a String>, Stop> {
        self.deliver(crew, delivered).await?;
        let mut failed = failing(crew, &self.original).await?;
        if !failed.is_empty() {
            // A check that fails even with all that the run left cannot run in a copy, which says nothing of the work.
            let control = CheckCopy::of(crew, delivered).await?;
            control.worktree().keep_builds().await.map_err(unprepared)?;
            let fail_anyway = failing(crew, &control).await?;
            failed.retain(|command| !fail_anyway.contains(command));
        }
        Ok(failed)
    }

    /// Gives the original copy the delivered files, and the dependencies that their manifests ask for.
    async fn deliver(&self, crew: &Crew, delivered: &SnapshotId) -> Result<(), Stop> {
        let Self { original, new_dependencies, .. } = self;
        let workspace = &crew.workspace;
        let mut installs = vec![original.switch_to(workspace, delivered).await.map_err(unprepared)?];
        if !new_dependencies.is_empty() {
            // The user had installed nothing there, so all that the manifests name is due.
            let nothing = workspace.empty_snapshot().await.map_err(unprepared)?;
            let is_beside = |change: &Change| {
                let folder = Path::new(&change.path).parent();
                is_manifest(&change.path) && new_dependencies.iter().any(|new| new.parent() == folder)
            };
            let mut manifests = workspace.changes(&nothing, delivered).await.map_err(unprepared)?;
            manifests.retain(is_beside);
            installs.push((nothing, manifests));
        }
        for (before, changes) in installs {
            let failures = crew.services.install(workspace, original.scope(), &before, &changes).await;
            for why in failures.map_err(|alarm| Stop::halt(Status::Blocked, alarm))? {
                crew.top.note(why);
            }
        }
        Ok(())
    }
}

/// All are run, in order, since one may build what the next needs.
async fn failing<'a>(crew: &'a Crew, copy: &CheckCopy) -> Result<Vec<&'a String>, Stop> {
    let mut failed = Vec::new();
    for command in &crew.run_spec.checks {
        if !copy.run(crew, command).await?.passed() {
            failed.push(command);
        }
    }
    Ok(failed)
}

fn unprepared(error: Error) -> Stop {
    Stop::halt(Status::Failure, error)
}
