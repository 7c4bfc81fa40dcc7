//! What a tree's last snapshot leaves for the next, so that a file is hashed again only if it has changed since.
//!
//! All the files are still looked at each time, whether by git or in this process.

use super::in_process::{Index, WorkTree};
use crate::protocol::SnapshotId;
use crate::sys::disk;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

/// The identity and the time of an index file.
type IndexStamp = Option<(u64, (i64, i64))>;

#[derive(Default)]
pub struct SnapshotCache {
    /// The tree's real index, which the rest was made from.
    pub source: PathBuf,
    stamp: IndexStamp,
    /// A worktree's index is crewhand's own, and has just the files that the worktree was given.
    is_worktree: bool,
    /// An index with no marks on its entries, which the tree is compared with.
    seed: Option<SavedIndex>,
    /// Of those that git took.
    last: Option<LastSnapshot>,
    in_process: InProcess,
}

#[derive(Default)]
enum InProcess {
    #[default]
    Untried,
    Holding(Index),
    /// Something needed git, and would again.
    LeftToGit,
}

/// What git has yet to do for a snapshot.
pub enum Remaining {
    Nothing(SnapshotId),
    /// To the index that was given.
    Update(Update),
}

impl SnapshotCache {
    /// Forgets all that was made from another index than the one that `source` now is.
    pub fn follow(&mut self, source: PathBuf, is_worktree: bool) {
        let stamp = stamp_of(&source);
        if self.source != source || self.stamp != stamp {
            *self = Self { source, stamp, is_worktree, ..Self::default() };
        }
    }

    /// The first snapshot of the user's tree is git's, and becomes the seed.
    pub fn can_work_in_process(&self) -> bool {
        (self.is_worktree || self.seed.is_some()) && !matches!(self.in_process, InProcess::LeftToGit)
    }

    /// The work may replace a worktree's real index with the one that it is given.
    pub fn in_process<T>(
        &mut self,
        tree: &mut WorkTree,
        work: impl FnOnce(&mut Index, &mut WorkTree) -> Option<T>,
    ) -> Option<T> {
        let mut index = match (std::mem::replace(&mut self.in_process, InProcess::LeftToGit), &self.seed) {
            (InProcess::Holding(index), _) => index,
            (_, Some(seed)) => Index::read(&seed.0, tree.hash())?,
            (_, None) if self.stamp.is_none() => Index::empty(tree.hash()),
            (_, None) => Index::read(&File::open(&self.source).ok()?, tree.hash())?,
        };
        let result = work(&mut index, tree)?;
        if self.is_worktree {
            self.follow(self.source.clone(), true);
        }
        self.in_process = InProcess::Holding(index);
        Some(result)
    }

    /// Writes the seed to `index`. Returns false if there is none yet.
    pub fn write_seed(&self, index: &Path) -> io::Result<bool> {
        self.seed.as_ref().map_or(Ok(false), |seed| seed.write_to(index).map(|()| true))
    }

    /// Takes note of a copy of the real index in which no entry had a mark.
    pub fn found_unmarked(&mut self, index: &Path) {
        if self.is_worktree {
            self.seed = SavedIndex::of(index);
        }
    }

    /// `update` is what `index`, a copy of the seed, needs. It is replaced with the last snapshot's if that needs less.
    pub fn remaining(&self, update: &Update, index: &Path) -> io::Result<Remaining> {
        match self.last.as_ref().and_then(|last| Some((last, update.after(&last.update)?))) {
            Some((last, rest)) if rest.is_empty() => Ok(Remaining::Nothing(last.tree.clone())),
            Some((last, rest)) => last.index.write_to(index).map(|()| Remaining::Update(rest)),
            None => Ok(Remaining::Update(update.clone())),
        }
    }

    /// Takes note of a snapshot that git made from `index`. It `has_extras` if ignored files were put in.
    pub fn keep(&mut self, index: &Path, tree: &SnapshotId, mut update: Update, has_extras: bool) {
        if self.seed.is_none() && !self.is_worktree && !has_extras {
            // The user's tree may have many untracked files, and submodules. As entries, they cost far less.
            self.seed = SavedIndex::of(index);
            update = Update::default();
        }
        if self.seed.is_some() {
            self.last = SavedIndex::of(index).map(|index| LastSnapshot { index, tree: tree.clone(), update });
        }
    }
}

fn stamp_of(index: &Path) -> IndexStamp {
    index.metadata().ok().map(|file| (disk::identity(&file), disk::written_at(&file)))
}

struct LastSnapshot {
    index: SavedIndex,
    tree: SnapshotId,
    /// What turned the seed into `index`.
    update: Update,
}

/// What an index has to be told.
#[derive(Clone, Default)]
pub struct Update {
    /// The files to read, each with its stamp, unless it is so new that a further write might not change that.
    pub read: BTreeMap<PathBuf, Option<String>>,
    /// The entries that are no longer files.
    pub missing: BTreeSet<PathBuf>,
}

impl Update {
    fn is_empty(&self) -> bool {
        self.read.is_empty() && self.missing.is_empty()
    }

    /// What is left of it for an index that has had `earlier`. `None` if that index will not do: a file is to be as
    /// the seed has it again, or the attributes that files are read by have changed.
    fn after(&self, earlier: &Self) -> Option<Self> {
        let is_settled = |file: &PathBuf| self.read.contains_key(file) || self.missing.contains(file);
        if !earlier.read.keys().chain(&earlier.missing).all(is_settled) {
            return None;
        }
        let mut read = self.read.clone();
        read.retain(|file, stamp| stamp.is_none() || earlier.read.get(file) != Some(stamp));
        let missing = &self.missing - &earlier.missing;
        let changes_attributes = read.keys().chain(&missing).any(|file| file.ends_with(".gitattributes"));
        (!changes_attributes).then_some(Self { read, missing })
    }
}

/// A copy of an index in a file with no name, so that it goes with the process however that ends.
struct SavedIndex(File);

impl SavedIndex {
    /// `None` if there is no such index, as in a repository with no files.
    fn of(index: &Path) -> Option<Self> {
        let mut original = File::open(index).ok()?;
        let mut copy = tempfile::tempfile_in(index.parent()?).ok()?;
        io::copy(&mut original, &mut copy).ok()?;
        copy.set_modified(original.metadata().ok()?.modified().ok()?).ok()?;
        Some(Self(copy))
    }

    fn write_to(&self, index: &Path) -> io::Result<()> {
        copy_index(&self.0, index)
    }
}

/// Keeps the index's time: git rereads the files that are as new, whose own times prove nothing.
pub fn copy_index(mut source: &File, to: &Path) -> io::Result<()> {
    let mut copy = File::create(to)?;
    source.rewind()?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)
}
