//! Runs of release 0.1.0 have two snapshots and no checkpoints. This makes the one of the other.

use super::checkout::Staged;
use super::differences::Difference;
use super::git::{Repository, fields, path};
use super::{At, Error, inside};
use crate::checkpoint::{Change, Class, Entry, Store, Tree};
use crate::protocol::{ChangeKind, SnapshotId};
use crate::sys::disk::{changed_at, entry_at};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

impl Repository {
    /// An outcome for a run that was killed at `time`: the tree as it is, less the files that changed later.
    pub async fn as_of(&self, baseline: &SnapshotId, time: SystemTime) -> Result<SnapshotId, Error> {
        let now = self.snapshot(&self.place, &[]).await?;
        let mut later = self.differences(&now, baseline).await?;
        later.retain(|file| {
            entry_at(&self.place.root, &file.path).is_some_and(|found| changed_at(&found) > time)
        });
        self.with(&now, &later).await
    }

    /// Records what turned `baseline` into `outcome` as the run's changes, unless that has been done.
    pub async fn import(
        &self,
        tree: &Tree,
        run: &str,
        baseline: &SnapshotId,
        outcome: &SnapshotId,
    ) -> Result<(), Error> {
        let mut reverse = self.differences(outcome, baseline).await?;
        let uncovered = self.uncovered(baseline, &reverse).await?;
        reverse.retain(|file| !file.is_submodule() && !uncovered.contains(&file.path));
        let before = self.stage(&self.place.root, reverse.clone()).await?;
        let after = self.stage(&self.place.root, self.differences(baseline, outcome).await?).await?;
        let store = Store::open(tree)?;
        let keep = |staged: &Staged, path: &Path| {
            let about = entry_at(&staged.file(Path::new("")), path).filter(|about| !about.is_dir());
            about.map_or(Ok(None), |about| store.keep_file(&staged.file(path), &about))
        };
        // Git knows no folders. One that only the run's files are in goes with them.
        let added = reverse.iter().filter(|file| file.kind() == ChangeKind::Deleted);
        let folders: BTreeSet<&Path> = added
            .flat_map(|file| file.path.ancestors().skip(1))
            .filter(|folder| !inside(&self.place).starts_with(folder) && !before.file(folder).exists())
            .collect();
        let made = |folder: &Path| {
            Change::new(folder.into(), None, Some(Entry::Folder { mode: 0o755 }), Class::Source)
        };
        store.transaction(|| {
            let mut changes: Vec<Change> = folders.iter().map(|folder| made(folder)).collect();
            for Difference { path, .. } in &reverse {
                changes.push(Change::new(
                    path.clone(),
                    keep(&before, path)?,
                    keep(&after, path)?,
                    Class::Source,
                ));
            }
            if store.has_changes(run)? { Ok(()) } else { store.add_changes(run, 0, &changes) }
        })?;
        Ok(store.sync()?)
    }

    /// The files that look new only because the run changed a `.gitignore`. They may be the user's
    /// own, such as `.env`, and no snapshot could bring them back.
    async fn uncovered(
        &self,
        baseline: &SnapshotId,
        reverse: &[Difference],
    ) -> Result<HashSet<PathBuf>, Error> {
        let is_rules = |file: &Path| file.ends_with(".gitignore");
        if !reverse.iter().any(|difference| is_rules(&difference.path)) {
            return Ok(HashSet::new());
        }
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let tree = scratch.path().join("tree/");
        std::fs::create_dir(&tree).at(&tree)?;
        self.at_top(&["read-tree", "--no-sparse-checkout", baseline]).index(&index).run().await?;
        let listing = self.at_top(&["ls-files", "-z"]).index(&index).bytes().await?;
        let rules = fields(&listing).map(path).filter(|file| is_rules(file));
        self.at_top(&["checkout-index", "--prefix"]).args([&tree]).index(&index).paths(rules).run().await?;
        let new = reverse.iter().filter(|file| file.kind() == ChangeKind::Deleted);
        let check = self.at(&tree, &["check-ignore", "--no-index"]);
        let ignored = check.paths(new.map(|file| Path::new(".").join(&file.path))).finish(&[0, 1]).await?;
        Ok(fields(&ignored.stdout)
            .map(|file| path(file.strip_prefix(b"./").unwrap_or(file)).into())
            .collect())
    }
}
