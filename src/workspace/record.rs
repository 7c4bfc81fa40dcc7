//! What is known of a worktree, kept in a file beside it. Each step is recorded before it is taken.

use super::{Error, store};
use crate::protocol::Change;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub run: String,
    pub subtask: String,
    /// The tree that unmerged work is measured from.
    pub base: String,
    pub phase: Phase,
    /// Files that had a conflict which no marker could show.
    pub unmarked: Vec<String>,
    /// What has gone into the user's tree.
    pub landed: Vec<Change>,
    /// The user's tree before and after the last merge.
    pub last_merge: Option<(String, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Making,
    Ready,
    /// The worktree held `work`, and the user's files are going from `from` to `to`.
    Landing {
        work: String,
        from: String,
        to: String,
    },
    /// The worktree's files are going from `from` to `to`, which has conflicts with `base`.
    Marking {
        from: String,
        to: String,
        conflicts: Vec<String>,
    },
    /// The work is saved, and the files are being deleted.
    Removing,
}

impl Record {
    pub fn new(run: &str, subtask: &str, base: &str) -> Self {
        let (run, subtask, base) = (run.into(), subtask.into(), base.into());
        let (unmarked, landed, last_merge) = Default::default();
        Self { version: VERSION, run, subtask, base, phase: Phase::Making, unmarked, landed, last_merge }
    }

    pub fn file(root: &Path) -> PathBuf {
        root.with_added_extension("json")
    }

    pub fn read(root: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(Self::file(root)).unwrap_or_default();
        let record = serde_json::from_slice::<Self>(&bytes).ok().filter(|record| record.version == VERSION);
        record.ok_or_else(|| Error::NoWorktree(root.into()))
    }

    /// Every worktree in the folder, by its top.
    pub fn all(folder: &Path) -> Vec<(PathBuf, Self)> {
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let roots = files.filter(|file| file.extension() == Some("json".as_ref()));
        roots
            .map(|file| file.with_extension(""))
            .filter_map(|root| Some((root.clone(), Self::read(&root).ok()?)))
            .collect()
    }

    pub fn enter(&mut self, phase: Phase, root: &Path) -> Result<(), Error> {
        self.phase = phase;
        store(&Self::file(root), self)
    }
}
