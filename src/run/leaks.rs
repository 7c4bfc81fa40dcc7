//! Saying when a run's changes hold a secret. A patch has to keep the real value, or it would not apply.

use super::Crew;
use crate::protocol::SnapshotId;
use crate::sys::keep_fingerprints;

/// A warning, if the patch between these snapshots holds secrets. Also notes how later reports can mask them.
pub async fn in_patch(crew: &Crew, baseline: &SnapshotId, outcome: &SnapshotId) -> Option<String> {
    let run = &crew.top.run;
    if baseline == outcome {
        return None;
    }
    // A worktree or a check may have brought a new `.env`.
    crew.top.learn_secrets("");
    let patch = match run.secrets.is_empty() {
        true => Vec::new(),
        false => crew.workspace.patch(baseline, outcome).await.ok()?,
    };
    drop(keep_fingerprints(&run.secrets, &patch, &run.dir));
    let names = run.secrets.names_in(&patch);
    (!names.is_empty()).then(|| {
        format!(
            "The patch holds a secret: {}. It is masked in reports, but is in clear in the changed files and in a \
             batch's patches. Look before you commit or share them.",
            names.join(", ")
        )
    })
}
