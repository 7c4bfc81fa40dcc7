//! The lock that lets one run at a time write in a tree, and what its file says after its holder was killed.
//!
//! The file holds fields that each end in a NUL: the run's id, and while a call is under way the number of calls
//! started, each file that the call said it would write (after `!`) and each path seen to change (after `.`).
//! Its time is when a change was last seen. A run that lets go empties it.

use super::{At, Author, Change, Entry, Error, Tree};
use crate::sys::disk;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How long after its last note a killed run may still have written a file that it had announced.
const UNNOTED: Duration = Duration::from_secs(3);

const ANNOUNCED: &[u8] = b"!";
const NOTED: &[u8] = b".";

pub(super) struct Lock {
    file: File,
    path: PathBuf,
    /// The length of the run's id as a field.
    header: u64,
    /// The paths written down since the call began. `None` between calls.
    noted: Option<HashSet<PathBuf>>,
}

/// What a run that was killed left in the lock's file.
pub(super) struct Abandoned {
    pub run: String,
    /// How many calls it had started, if one was under way.
    pub calls: Option<u32>,
    announced: BTreeSet<PathBuf>,
    noted: HashSet<PathBuf>,
    last_change: SystemTime,
}

/// Whether the path is one of the files, or a folder above one.
pub(super) fn covers(files: &BTreeSet<PathBuf>, path: &Path) -> bool {
    files.range(path.to_path_buf()..).next().is_some_and(|file| file.starts_with(path))
}

fn field(tag: &[u8], path: &Path) -> Vec<u8> {
    [tag, &disk::for_git(path), b"\0"].concat()
}

fn path_of(tree: &Tree) -> PathBuf {
    tree.folder().join("lock")
}

impl Tree {
    /// The run that writes in the tree, or did when it was killed.
    pub fn writer(&self) -> Option<String> {
        Abandoned::read(&path_of(self)).map(|abandoned| abandoned.run)
    }

    /// Whether a run was killed while it wrote here, and nobody has taken the lock since.
    pub fn is_abandoned(&self) -> bool {
        self.writer().is_some() && File::open(path_of(self)).is_ok_and(|file| !disk::is_locked(&file))
    }
}

impl Lock {
    /// `None` if another has it.
    pub fn try_take(tree: &Tree) -> Result<Option<Self>, Error> {
        let path = path_of(tree);
        let file = disk::with_mode(0o600).read(true).write(true).create(true).open(&path).at(&path)?;
        match disk::try_lock(&file) {
            Ok(()) => Ok(Some(Self { file, path, header: 0, noted: None })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(&path),
        }
    }

    pub fn abandoned(&self) -> Option<Abandoned> {
        Abandoned::read(&self.path)
    }

    /// Says on the disk that this run writes here.
    pub fn claim(&mut self, run: &str) -> Result<(), Error> {
        self.header = run.len() as u64 + 1;
        self.write_from(0, format!("{run}\0").as_bytes()).and_then(|()| self.file.sync_data()).at(&self.path)
    }

    /// Says that a call is under way, and that all before now is in the store.
    pub fn begin_call(&mut self, calls: u32, files: &BTreeSet<PathBuf>) -> Result<(), Error> {
        self.noted = Some(HashSet::new());
        let mut fields = format!("{calls}\0").into_bytes();
        fields.extend(files.iter().flat_map(|file| field(ANNOUNCED, file)));
        self.write_from(self.header, &fields).at(&self.path)
    }

    pub fn end_call(&mut self) -> Result<(), Error> {
        self.noted = None;
        self.file.set_len(self.header).at(&self.path)
    }

    /// Notes paths that have just changed, if a call is under way. Returns whether one is.
    pub fn note(&mut self, paths: BTreeSet<PathBuf>) -> bool {
        let Some(noted) = &mut self.noted else { return false };
        let new = paths.into_iter().filter(|path| noted.insert(path.clone()));
        let fields: Vec<u8> = new.flat_map(|path| field(NOTED, &path)).collect();
        // Without the note, `undo` after a kill keeps the change and names it.
        drop(if fields.is_empty() {
            self.file.set_modified(SystemTime::now())
        } else {
            self.file.write_all(&fields)
        });
        true
    }

    /// All that the holder did is in the store.
    pub fn clear(&mut self) -> Result<(), Error> {
        self.noted = None;
        self.file.set_len(0).at(&self.path)
    }

    fn write_from(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        io::Seek::seek(&mut self.file, io::SeekFrom::Start(offset))?;
        self.file.write_all(bytes)?;
        self.file.set_len(offset + bytes.len() as u64)
    }
}

impl Drop for Lock {
    /// A child that is being started has the file open too, for a moment.
    fn drop(&mut self) {
        disk::unlock(&self.file);
    }
}

impl Abandoned {
    fn read(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let mut fields =
            bytes.split_inclusive(|byte| *byte == 0).filter_map(|field| field.strip_suffix(b"\0"));
        let path_after =
            |tag: &[u8], field: &[u8]| Some(disk::from_git(field.strip_prefix(tag)?).to_path_buf());
        Some(Self {
            run: String::from_utf8_lossy(fields.next()?).into(),
            calls: fields.next().and_then(|calls| String::from_utf8_lossy(calls).parse().ok()),
            announced: fields.clone().filter_map(|field| path_after(ANNOUNCED, field)).collect(),
            noted: fields.filter_map(|field| path_after(NOTED, field)).collect(),
            last_change: disk::changed_at(&path.metadata().ok()?),
        })
    }

    /// Gives to the user each change that the killed call cannot be shown to have made.
    pub fn attribute(&self, tree: &Tree, changes: &mut [Change]) {
        let mut users_folders: HashSet<PathBuf> = HashSet::new();
        for change in changes {
            // The files in a folder keep their times when it is moved.
            let came_later = change.path.parent().is_some_and(|folder| users_folders.contains(folder));
            if came_later || self.calls.is_none() || !self.made(tree, change) {
                change.author = Author::User;
                if change.before.is_none() && change.after.as_ref().is_some_and(Entry::is_folder) {
                    users_folders.insert(change.path.clone());
                }
            }
        }
    }

    fn made(&self, tree: &Tree, change: &Change) -> bool {
        let is_older =
            |path: &Path| Some(disk::changed_at(&disk::entry_at(&tree.root, path)?) <= self.last_change);
        let path = &change.path;
        let was_seen =
            path.ancestors().any(|path| self.noted.contains(path)) || self.noted.contains(Path::new(""));
        let is_announced = covers(&self.announced, path);
        match (&change.before, &change.after) {
            // A kill in the middle of writing a file leaves no time for a note. But a much later edit is the user's.
            (_, Some(Entry::File { .. })) if is_announced => disk::entry_at(&tree.root, path)
                .is_none_or(|about| disk::changed_at(&about) <= self.last_change + UNNOTED),
            _ if is_announced => true,
            (Some(Entry::Ref { .. }), _) | (_, Some(Entry::Ref { .. })) => {
                let was_packed = self.noted.contains(&tree.git.common.join("packed-refs"));
                (was_seen || was_packed) && is_older(path).unwrap_or(true)
            }
            (_, None) => was_seen || path.ancestors().find_map(is_older).unwrap_or(true),
            // A folder's time moves with each new entry.
            (_, Some(Entry::Folder { .. })) if path.ancestors().any(|path| self.was_watched(path)) => true,
            (_, Some(_)) => was_seen && is_older(path).unwrap_or(false),
        }
    }

    fn was_watched(&self, path: &Path) -> bool {
        !path.as_os_str().is_empty() && self.noted.contains(path)
    }
}
