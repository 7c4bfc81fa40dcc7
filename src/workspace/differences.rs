//! The differences between two tree objects: finding them, counting their lines, and applying them.

use super::Error;
use super::database::{Database, unreadable};
use crate::protocol::ChangeKind;
use crate::sys::disk::{self, from_git};
use gix_diff::tree::recorder::Change as TreeChange;
use gix_diff::tree::{Recorder, State};
use gix_index::hash::ObjectId;
use gix_object::tree::{Editor, EntryKind, EntryMode};
use gix_object::{FindExt, Kind, WriteTo};
use similar::{DiffTag, TextDiff};
use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

/// The lines of a larger file are not counted.
const TEXT_LIMIT: u64 = 32 << 20;

/// As for git, a file with a NUL among this many first bytes is binary.
const BINARY_SAMPLE: usize = 8000;

/// After this long, the lines of one file are counted by a diff that may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

/// A file, a link or a submodule in a tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leaf {
    pub kind: EntryKind,
    pub object: ObjectId,
}

/// One path at which two trees differ, with what each has there.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<Leaf>,
    pub after: Option<Leaf>,
}

impl Difference {
    pub fn kind(&self) -> ChangeKind {
        match (self.before, self.after) {
            (_, None) => ChangeKind::Deleted,
            (None, _) => ChangeKind::Added,
            _ => ChangeKind::Modified,
        }
    }

    /// A submodule that is not checked out has no file to write or delete.
    pub fn is_submodule(&self) -> bool {
        self.after.or(self.before).is_some_and(|leaf| leaf.kind == EntryKind::Commit)
    }
}

/// The last few comparisons that found little. A subtask's check and merge ask for the same ones many times.
#[derive(Default)]
pub struct RecentDifferences(VecDeque<(ObjectId, ObjectId, Vec<Difference>)>);

impl RecentDifferences {
    const COMPARISONS: usize = 32;
    const DIFFERENCES: usize = 100;

    pub fn get(&self, from: ObjectId, to: ObjectId) -> Option<Vec<Difference>> {
        self.0.iter().find(|known| known.0 == from && known.1 == to).map(|known| known.2.clone())
    }

    pub fn add(&mut self, from: ObjectId, to: ObjectId, differences: &[Difference]) {
        if differences.len() <= Self::DIFFERENCES {
            self.0.push_front((from, to, differences.to_vec()));
            self.0.truncate(Self::COMPARISONS);
        }
    }
}

pub fn differences(database: &Database, from: ObjectId, to: ObjectId) -> Result<Vec<Difference>, Error> {
    let mut old = Vec::new();
    let mut new = Vec::new();
    let old = database.find_tree_iter(&from, &mut old).map_err(unreadable)?;
    let new = database.find_tree_iter(&to, &mut new).map_err(unreadable)?;
    let mut recorder = Recorder::default();
    gix_diff::tree(old, new, State::default(), database, &mut recorder).map_err(unreadable)?;
    let leaf = |mode: EntryMode, object| mode.is_no_tree().then(|| Leaf { kind: mode.kind(), object });
    let difference = |change| {
        let (file, before, after) = match change {
            TreeChange::Addition { path, entry_mode, oid, .. } => (path, None, leaf(entry_mode, oid)),
            TreeChange::Deletion { path, entry_mode, oid, .. } => (path, leaf(entry_mode, oid), None),
            TreeChange::Modification { path, previous_entry_mode, previous_oid, entry_mode, oid } => {
                (path, leaf(previous_entry_mode, previous_oid), leaf(entry_mode, oid))
            }
        };
        (before != after).then(|| Difference { path: from_git(&file).into(), before, after })
    };
    let mut differences: Vec<Difference> = recorder.records.into_iter().filter_map(difference).collect();
    differences.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
    Ok(differences)
}

/// Lines added and removed, unless the file is binary.
pub fn lines_changed(database: &Database, difference: &Difference) -> Option<(u64, u64)> {
    let text = |leaf: Option<Leaf>| {
        let mut text = Vec::new();
        let Some(Leaf { object, .. }) = leaf else { return Some(text) };
        database.size_of(&object).filter(|size| *size <= TEXT_LIMIT)?;
        let text = database.find_blob(&object, &mut text).ok()?.data;
        (!text[..text.len().min(BINARY_SAMPLE)].contains(&0)).then(|| text.to_vec())
    };
    let old = text(difference.before)?;
    let new = text(difference.after)?;
    let old: Vec<&[u8]> = old.split_inclusive(|byte| *byte == b'\n').collect();
    let new: Vec<&[u8]> = new.split_inclusive(|byte| *byte == b'\n').collect();
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&old, &new);
    let kept: usize =
        diff.ops().iter().filter(|op| op.tag() == DiffTag::Equal).map(|op| op.old_range().len()).sum();
    Some(((new.len() - kept) as u64, (old.len() - kept) as u64))
}

pub fn edited(database: &Database, tree: ObjectId, differences: &[Difference]) -> Result<ObjectId, Error> {
    let root = database.find_tree(&tree, &mut Vec::new()).map_err(unreadable)?.into_owned();
    let mut editor = Editor::new(root, database, database.hash);
    // A file may take the place of a folder, or a folder that of a file.
    let (deleted, written): (Vec<_>, Vec<_>) = differences.iter().partition(|file| file.after.is_none());
    for difference in deleted.into_iter().chain(written) {
        let file = disk::for_git(&difference.path);
        let names = file.split(|byte| *byte == b'/');
        match difference.after {
            Some(Leaf { kind, object }) => editor.upsert(names, kind, object),
            None => editor.remove_if_leaf(names),
        }
        .map_err(unreadable)?;
    }
    editor.write(|tree| {
        let mut content = Vec::new();
        tree.write_to(&mut content).map_err(unreadable)?;
        database.write(Kind::Tree, &content)
    })
}
