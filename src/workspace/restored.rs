//! A snapshot in which some files are as they were in another.

use super::database::Database;
use super::differences::{Difference, Leaf};
use super::git::fields;
use super::{Error, Workspace};
use crate::checkpoint::{self, Class, Entry, Plan};
use crate::protocol::SnapshotId;
use crate::sys::disk;
use gix_object::Kind;
use gix_object::tree::EntryKind;
use std::collections::{BTreeMap, HashMap};

impl Workspace {
    /// The snapshot `tree` with each of these paths as it is in `original`, or else with the bytes given.
    /// No file is written, so no link in the tree can lead a write elsewhere.
    pub async fn restored(
        &self,
        tree: &SnapshotId,
        original: &SnapshotId,
        files: HashMap<&str, Option<&[u8]>>,
    ) -> Result<SnapshotId, Error> {
        let repository = self.repository()?;
        let mut differences = Vec::new();
        for difference in repository.differences(tree, original).await? {
            match files.get(&*difference.path.to_string_lossy()) {
                None => {}
                Some(None) => differences.push(difference),
                Some(Some(bytes)) => {
                    let bytes = bytes.to_vec();
                    let store = move |database: &Database| database.write(Kind::Blob, &bytes);
                    let object = repository.with_database(tree, store).await?;
                    let kind = match difference.after.map(|leaf| leaf.kind) {
                        Some(EntryKind::BlobExecutable) => EntryKind::BlobExecutable,
                        _ => EntryKind::Blob,
                    };
                    differences.push(Difference { after: Some(Leaf { kind, object }), ..difference });
                }
            }
        }
        repository.with(tree, &differences).await
    }

    /// The snapshot of a tree with no files.
    pub async fn empty_snapshot(&self) -> Result<SnapshotId, Error> {
        self.repository()?.at_top(&["mktree"]).input(Vec::new()).text().await.map(SnapshotId::from)
    }

    pub async fn files_of(&self, snapshot: &SnapshotId) -> Result<Vec<String>, Error> {
        let list = self.repository()?.at_top(&["ls-tree", "-r", "-z", "--name-only", snapshot]);
        Ok(fields(&list.bytes().await?).map(|file| String::from_utf8_lossy(file).into()).collect())
    }

    /// The text files of the snapshot that hold `word` as a whole word.
    pub async fn files_naming(&self, snapshot: &SnapshotId, word: &str) -> Result<Vec<String>, Error> {
        let grep =
            self.repository()?.at_top(&["grep", "-z", "-l", "-I", "-w", "-F", "-e", word, snapshot, "--"]);
        let found = grep.finish(&[0, 1]).await?.stdout;
        let files = fields(&found).filter_map(|line| line.get(snapshot.len() + 1..));
        Ok(files.map(|file| String::from_utf8_lossy(file).into()).collect())
    }

    /// The ignored files that the run wrote or deleted, each with what it held before, if it existed. No
    /// snapshot shows these. `wanted` is given a path and whether the file is new.
    pub fn ignored_files_before(
        &self,
        run: &str,
        wanted: impl Fn(&str, bool) -> bool,
    ) -> Result<BTreeMap<String, Option<Vec<u8>>>, Error> {
        let tree = self.folders.tree(&self.users.root);
        let mut files = BTreeMap::new();
        if self.place.worktree || !tree.has_checkpoints() {
            return Ok(files);
        }
        let store = checkpoint::Store::open(&tree)?;
        let plan = Plan::new(&tree, &store, &store.changes_since(run, 0)?)?;
        for (path, step) in plan.steps.iter().filter(|(_, step)| step.class == Class::Ignored) {
            let path = disk::slashed(path).to_string();
            let is_folder = step.now.as_ref().is_some_and(Entry::is_folder);
            match &step.target {
                None if !is_folder && wanted(&path, true) => files.insert(path, None),
                Some(file @ Entry::File { .. }) if wanted(&path, false) => {
                    files.insert(path, Some(store.bytes(Some(file))?))
                }
                _ => None,
            };
        }
        Ok(files)
    }
}
