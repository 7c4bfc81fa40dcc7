//! What `ls-files`, `update-index`, `write-tree` and `read-tree` do to a small and plain tree, done in this process,
//! where starting git would cost more than the work.
//!
//! Whatever here returns `None` has left the job to git, and git can take over from any point. That is so for
//! filters, converted line endings, submodules, sparse checkouts, marked entries, large changes and every error.

mod attributes;
mod checkout;
mod files;
mod settings;
mod snapshot;
mod walk;

pub use settings::Settings;
pub use walk::BYTECODE;

use super::CLOCK_LAG;
use super::database::Database;
use super::differences::Leaf;
use crate::checkpoint::settled_stamp;
use crate::sys::disk;
use attributes::Attributes;
use gix_index::entry::{Flags, Mode, Stat};
use gix_index::hash::{Kind as HashKind, ObjectId};
use gix_index::{State, decode};
use gix_object::tree::EntryKind;
use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{Read, Seek, Write};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// With more files, starting git is a small part of the cost, and an index for each worktree takes much memory.
const ENTRY_LIMIT: usize = 5_000;

/// No index of that many entries is larger.
pub const INDEX_LIMIT: u64 = 2 << 20;

/// git streams a larger file.
const FILE_LIMIT: u64 = 8 << 20;

/// The user's tree or a worktree, for the length of one job.
pub struct WorkTree {
    root: PathBuf,
    settings: Settings,
    attributes: Attributes,
    database: Database,
}

/// A git index, with what the last snapshot found.
pub struct Index {
    /// By path, as git spells it.
    entries: BTreeMap<Vec<u8>, Entry>,
    /// The tree of all that is `indexed`, and of all that is `found`. An index file need not name its tree.
    trees: Option<Trees>,
    /// When the files were last held against the entries.
    compared_at: SystemTime,
}

#[derive(Clone, Copy)]
struct Trees {
    indexed: ObjectId,
    found: ObjectId,
}

#[derive(Default)]
struct Entry {
    /// `None` for an untracked file.
    indexed: Option<Leaf>,
    /// `None` for a file that is missing.
    found: Option<Leaf>,
    /// Of the file that held `found`.
    stat: Stat,
    /// Any later write changes `stat`.
    is_settled: bool,
    /// `stat` has changed since the file was checked out. So may have its mode, its time and its other names.
    is_touched: bool,
}

impl WorkTree {
    pub fn new(root: PathBuf, settings: Settings, object_dirs: Vec<PathBuf>) -> Self {
        let database = Database::new(object_dirs, settings.hash, Some(FILE_LIMIT as usize));
        Self { root, settings, attributes: Attributes::default(), database }
    }

    pub fn hash(&self) -> HashKind {
        self.settings.hash
    }

    /// A file or link as it is on the disk, and the leaf that those bytes would be.
    fn read(&self, file: &[u8], about: &Metadata) -> Option<(Leaf, Vec<u8>)> {
        let whole = self.root.join(disk::from_git(file));
        let mut content = Vec::new();
        if about.is_symlink() {
            content = disk::for_git(&whole.read_link().ok()?).into_owned();
        } else {
            content.reserve(Some(about.len()).filter(|size| *size <= FILE_LIMIT)? as usize + 1);
            let size = disk::open_plain(&whole).ok()?.take(about.len() + 1).read_to_end(&mut content).ok()?;
            (size as u64 == about.len()).then_some(())?;
        }
        let object = gix_object::compute_hash(self.hash(), gix_object::Kind::Blob, &content).ok()?;
        Some((Leaf { kind: kind_of(about)?, object }, content))
    }

    /// Whether git takes the file in and writes it out with these very bytes, and nothing else depends on it.
    fn is_verbatim(&mut self, file: &[u8], kind: EntryKind, content: &[u8]) -> bool {
        match kind {
            _ if !is_ordinary(file) => false,
            EntryKind::Link => !names(file).any(|name| name.to_ascii_lowercase().starts_with(b".git")),
            _ => !self.attributes.may_convert(&self.root, &self.settings, file, content),
        }
    }
}

impl Index {
    pub fn empty(hash: HashKind) -> Self {
        let tree = ObjectId::empty_tree(hash);
        Self {
            entries: BTreeMap::new(),
            trees: Some(Trees { indexed: tree, found: tree }),
            compared_at: SystemTime::now(),
        }
    }

    pub fn read(mut file: &File, hash: HashKind) -> Option<Self> {
        let about = file.metadata().ok().filter(|about| about.len() <= INDEX_LIMIT)?;
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        let options = decode::Options { thread_limit: Some(1), ..Default::default() };
        let (state, _) = State::from_bytes(&bytes, State::new(hash).timestamp(), hash, options).ok()?;
        (state.link().is_none() && state.entries().len() <= ENTRY_LIMIT).then_some(())?;
        let marks = Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD;
        let written = stat_of(&about).mtime;
        let entry = |entry: &gix_index::Entry| {
            let kind = match entry.mode {
                _ if entry.flags.intersects(marks) => return None,
                Mode::FILE => EntryKind::Blob,
                Mode::FILE_EXECUTABLE => EntryKind::BlobExecutable,
                Mode::SYMLINK => EntryKind::Link,
                _ => return None,
            };
            let leaf = Some(Leaf { kind, object: entry.id });
            let stat = Stat { dev: 0, ..entry.stat };
            // As for git, the times of a file prove nothing if it is from the same second as the index.
            let is_settled = stat.mtime.secs.max(stat.ctime.secs) < written.secs;
            let path = entry.path(&state).to_vec();
            Some((path, Entry { indexed: leaf, found: leaf, stat, is_settled, is_touched: false }))
        };
        let entries = state.entries().iter().map(entry).collect::<Option<_>>()?;
        let tree = state.tree().filter(|tree| tree.num_entries == Some(state.entries().len() as u32));
        let trees = tree.map(|tree| Trees { indexed: tree.id, found: tree.id });
        Some(Self { entries, trees, compared_at: about.modified().ok()? })
    }

    /// For an index that was just reset or checked out. A crash leaves the old file or the new.
    pub fn write(&self, file: &Path, hash: HashKind) -> Option<()> {
        let mut state = State::new(hash);
        for (path, entry) in &self.entries {
            let Some(Leaf { kind, object }) = entry.indexed else { continue };
            let mode = match kind {
                EntryKind::Link => Mode::SYMLINK,
                EntryKind::BlobExecutable => Mode::FILE_EXECUTABLE,
                _ => Mode::FILE,
            };
            state.dangerously_push_entry(entry.stat, object, Flags::empty(), mode, path[..].into());
        }
        let mut bytes = Vec::new();
        gix_index::File::from_state(state, file).write_to(&mut bytes, Default::default()).ok()?;
        let mut draft = tempfile::NamedTempFile::new_in(file.parent()?).ok()?;
        draft.write_all(&bytes).ok()?;
        // git trusts no times from the second that an index is dated in, or from a later one.
        draft.as_file().set_modified(self.compared_at - CLOCK_LAG).ok()?;
        draft.persist(file).ok().map(drop)
    }

    /// Whether they are on the disk or not.
    pub fn tracked(&self) -> Vec<PathBuf> {
        let tracked = self.entries.iter().filter(|(_, entry)| entry.is_tracked());
        tracked.map(|(path, _)| disk::from_git(path).into()).collect()
    }

    fn tracks_anything_in(&self, folder: &[u8]) -> bool {
        let prefix = [folder, b"/"].concat();
        let later = self.entries.range::<[u8], _>((Bound::Included(&prefix[..]), Bound::Unbounded));
        later.take_while(|(path, _)| path.starts_with(&prefix)).any(|(_, entry)| entry.is_tracked())
    }
}

impl Entry {
    fn is_tracked(&self) -> bool {
        self.indexed.is_some()
    }

    /// Whether the file is known to hold what was `found`.
    fn is_current(&self, about: &Metadata) -> bool {
        self.is_settled
            && self.stat == stat_of(about)
            && self.found.is_some_and(|leaf| Some(leaf.kind) == kind_of(about))
    }

    /// Takes note of a file that is about to be read.
    fn stamp(&mut self, about: &Metadata) {
        let stat = stat_of(about);
        self.is_touched |= stat != self.stat;
        self.stat = stat;
        self.is_settled = settled_stamp(about).is_some();
    }
}

/// `None` for what git does not store, such as a pipe.
fn kind_of(about: &Metadata) -> Option<EntryKind> {
    let file = if disk::mode(about) & 0o100 == 0 { EntryKind::Blob } else { EntryKind::BlobExecutable };
    if about.is_symlink() { Some(EntryKind::Link) } else { about.is_file().then_some(file) }
}

/// As an index has it, in which the numbers are cut to 32 bits. git does not compare the device.
fn stat_of(about: &Metadata) -> Stat {
    let mut stat = Stat { ino: disk::identity(about) as u32, size: about.len() as u32, ..Stat::default() };
    let (seconds, nanoseconds) = disk::written_at(about);
    stat.mtime.secs = seconds as u32;
    stat.mtime.nsecs = nanoseconds as u32;
    let changed = disk::changed_at(about).duration_since(UNIX_EPOCH).unwrap_or_default();
    stat.ctime.secs = changed.as_secs() as u32;
    stat.ctime.nsecs = changed.subsec_nanos();
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        stat.uid = about.uid();
        stat.gid = about.gid();
    }
    stat
}

fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|byte| *byte == b'/')
}

/// False for a file of attributes, and for any path that git might refuse as a way into `.git` or out of the tree.
fn is_ordinary(path: &[u8]) -> bool {
    names(path).all(|name| {
        let name = name.to_ascii_lowercase();
        let is_like_git = name.starts_with(b".git") && !name.get(4).is_some_and(u8::is_ascii_alphanumeric);
        let is_special = matches!(&name[..], b"" | b"." | b".." | b".gitattributes");
        !is_like_git && !is_special && !name.starts_with(b"git~") && !name.contains(&b'\\')
    })
}
