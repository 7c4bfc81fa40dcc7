//! crewhand's index of a worktree: moving it to another snapshot, and listing the files that it does not have.

use crate::protocol::SnapshotId;
use crate::workspace::Error;
use crate::workspace::database::object_id;
use crate::workspace::git::{Repository, fields, index_of, path};
use crate::workspace::in_process::{INDEX_LIMIT, Index, WorkTree};
use gix_index::hash::ObjectId;
use std::fs;
use std::path::{Path, PathBuf};

impl Repository {
    /// Measures a worktree's changes from the snapshot from now on, and leaves its files as they are.
    pub async fn rebase_worktree(&self, root: &Path, snapshot: &SnapshotId) -> Result<(), Error> {
        self.read_tree(root, snapshot, Index::reset, &["--reset"]).await?;
        self.renew_git_folder(root, snapshot).await
    }

    pub(super) async fn renew_git_folder(&self, root: &Path, snapshot: &SnapshotId) -> Result<(), Error> {
        let (start, refs) = tokio::try_join!(self.starting_commit(snapshot), self.refs())?;
        self.write_git_folder(root, &start, &refs)
    }

    pub(super) async fn check_out(&self, root: &Path, snapshot: &SnapshotId) -> Result<(), Error> {
        self.read_tree(root, snapshot, Index::check_out, &["--reset", "-u"]).await
    }

    /// Ignored files too. A folder with nothing tracked in it stands for all that it holds.
    pub async fn untracked(&self, root: &Path) -> Result<Vec<PathBuf>, Error> {
        match self.in_process(root, |index, tree| index.untracked(tree)).await {
            Some(paths) => Ok(paths),
            None => self.others(root, &[]).await,
        }
    }

    /// The outermost files and folders that git ignores.
    pub async fn ignored(&self, root: &Path) -> Result<Vec<PathBuf>, Error> {
        // That git has to make this list is no reason to leave the next snapshot to it.
        match self.in_process(root, |index, tree| Some(index.list(tree))).await.flatten() {
            Some(listing) => Ok(listing.ignored),
            None => self.others(root, &["--ignored", "--exclude-standard"]).await,
        }
    }

    async fn others(&self, root: &Path, flags: &[&str]) -> Result<Vec<PathBuf>, Error> {
        let listing =
            self.at(root, &["ls-files", "-z", "--others", "--directory"]).args(flags).bytes().await?;
        Ok(fields(&listing).map(|file| path(file).components().collect()).collect())
    }

    /// `in_process` does what `git read-tree` does with these flags.
    async fn read_tree(
        &self,
        root: &Path,
        snapshot: &SnapshotId,
        in_process: fn(&mut Index, &mut WorkTree, ObjectId) -> Option<()>,
        flags: &[&str],
    ) -> Result<(), Error> {
        let id = object_id(snapshot)?;
        let file = index_of(root);
        let read = move |index: &mut Index, tree: &mut WorkTree| {
            in_process(index, tree, id)?;
            index.write(&file, tree.hash())
        };
        // A new worktree's index is empty, and does not show that the tree is too large.
        let is_large = self.git_dir.join("index").metadata().is_ok_and(|users| users.len() > INDEX_LIMIT);
        if !is_large && self.in_process(root, read).await.is_some() {
            return Ok(());
        }
        // Only this worktree's holder writes its index, so a lock on it is from a git that was killed.
        drop(fs::remove_file(index_of(root).with_added_extension("lock")));
        let read = self.at(root, &["read-tree"]).args(flags).args([snapshot]).run().await;
        self.forget_snapshots(root).await;
        read
    }
}
