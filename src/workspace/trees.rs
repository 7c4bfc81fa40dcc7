//! Comparing, merging and editing tree objects. Nothing here touches a file of the user's.

use super::Error;
use super::database::object_id;
use super::differences::{Difference, Leaf, differences, edited, lines_changed};
use super::git::{Repository, SIGNATURE, fields, path};
use crate::protocol::{Change, SnapshotId};
use crate::sys::{disk, lock};
use gix_object::Kind;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// What conflict markers call the two sides.
pub const SIDES: [&str; 2] = ["your change", "merged meanwhile"];

/// With conflicts, `tree` has markers in those files that can hold them.
pub struct Merged {
    pub tree: SnapshotId,
    pub conflicts: Vec<PathBuf>,
}

impl Repository {
    /// In git's order of paths.
    pub async fn differences(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<Difference>, Error> {
        if from == to {
            return Ok(Vec::new());
        }
        let old = object_id(from)?;
        let new = object_id(to)?;
        if let Some(known) = lock(&self.recent_differences).get(old, new) {
            return Ok(known);
        }
        let found = self.with_database(from, move |database| differences(database, old, new)).await?;
        lock(&self.recent_differences).add(old, new, &found);
        Ok(found)
    }

    pub async fn changes(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<Change>, Error> {
        let differences = self.differences(from, to).await?;
        self.with_database(from, move |database| {
            let change = |difference: &Difference| Change {
                path: difference.path.to_string_lossy().into_owned(),
                kind: difference.kind(),
                lines: lines_changed(database, difference),
            };
            Ok(differences.iter().map(change).collect())
        })
        .await
    }

    pub async fn commit(
        &self,
        tree: &SnapshotId,
        parent: Option<&str>,
        message: &str,
    ) -> Result<String, Error> {
        let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
        let commit = format!("tree {tree}\n{parent}author {SIGNATURE}\ncommitter {SIGNATURE}\n\n{message}\n");
        let id = self.with_database(tree, move |database| database.write(Kind::Commit, commit.as_bytes()));
        Ok(id.await?.to_string())
    }

    /// Merges what `own` and `other` each made of `base`. Where no marker fits, `own` stands.
    pub async fn three_way(
        &self,
        base: &SnapshotId,
        own: &SnapshotId,
        other: &SnapshotId,
    ) -> Result<Merged, Error> {
        if own == base || own == other || other == base {
            let tree = if own == base { other } else { own };
            return Ok(Merged { tree: tree.into(), conflicts: Vec::new() });
        }
        let own_changes = self.differences(base, own).await?;
        let other_changes = self.differences(base, other).await?;
        if !lies_within(&own_changes, &other_changes) && !lies_within(&other_changes, &own_changes) {
            return Ok(Merged { tree: self.with(other, &own_changes).await?, conflicts: Vec::new() });
        }
        self.merge_with_git(base, own, other).await
    }

    pub(super) async fn merge_with_git(
        &self,
        base: &SnapshotId,
        own: &SnapshotId,
        other: &SnapshotId,
    ) -> Result<Merged, Error> {
        // git 2.39 merges only commits, and finds the base by their parents.
        let base = self.commit(base, None, "base").await?;
        let (own, other) = tokio::try_join!(
            self.commit(own, Some(&base), SIDES[0]),
            self.commit(other, Some(&base), SIDES[1])
        )?;
        // Markers repeat the names as given, and naming a commit by its message puts words in them.
        let names =
            [(own, SIDES[0]), (other, SIDES[1])].map(|(id, side)| format!("{}^{{/{side}}}", &id[..16]));
        let merge = self.at_top(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"]);
        let finished = merge.args(names).finish(&[0, 1]).await?;
        let mut output = fields(&finished.stdout);
        let tree = String::from_utf8_lossy(output.next().unwrap_or_default()).into_owned();
        let conflicts: Vec<PathBuf> = output.map(|file| path(file).into()).collect();
        if finished.code == 1 && conflicts.is_empty() {
            let said = String::from_utf8_lossy(&finished.stderr).trim().into();
            return Err(Error::Git { command: "merge-tree".into(), said });
        }
        Ok(Merged { tree: tree.into(), conflicts })
    }

    /// The tree with these differences applied.
    pub async fn with(&self, tree: &SnapshotId, differences: &[Difference]) -> Result<SnapshotId, Error> {
        if differences.is_empty() {
            return Ok(tree.into());
        }
        let id = object_id(tree)?;
        let differences = differences.to_vec();
        let edited = self.with_database(tree, move |database| edited(database, id, &differences));
        Ok(edited.await?.to_string().into())
    }

    /// Puts the files that the differences lead to into an index.
    pub async fn enter(&self, index: &Path, differences: &[Difference]) -> Result<(), Error> {
        let line = |difference: &Difference| {
            let Leaf { kind, object } = difference.after?;
            let entry = format!("{} {object}\t", kind.as_octal_str());
            Some([entry.as_bytes(), &disk::for_git(&difference.path), b"\0"].concat())
        };
        let input = differences.iter().filter_map(line).flatten().collect();
        self.at_top(&["update-index", "-z", "--index-info"]).index(index).input(input).run().await
    }
}

/// Where one side has a file and the other a folder or a link, git adds `~` and the side's name to the file's. Gives
/// the path without that, if it is such a one.
pub(super) fn contested_path(conflict: &str) -> Option<&str> {
    let (path, side) = conflict.rsplit_once('~')?;
    SIDES.iter().any(|name| side.ends_with(&format!("^{{_{name}}}"))).then_some(path)
}

/// Whether any path of `inner` is one of `outer`, or lies under one.
fn lies_within(inner: &[Difference], outer: &[Difference]) -> bool {
    let outer: HashSet<&Path> = outer.iter().map(|difference| difference.path.as_path()).collect();
    inner.iter().any(|difference| difference.path.ancestors().any(|path| outer.contains(path)))
}
