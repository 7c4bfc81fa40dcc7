//! What a worktree is to hold besides its snapshot, as a tree of entries that name their sources.

use super::kind::Kind;
use super::watch::{Watch, Watcher};
use crate::sys::disk;
use crate::sys::git::is_linked_worktree;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;

/// Folders nested deeper than this are left out.
pub const DEPTH_LIMIT: usize = 100;

/// The least that a file takes on a disk. It makes a limit on bytes one on the count of files too.
const BLOCK: u64 = 4096;

#[derive(Clone)]
pub enum Entry {
    /// A copy of the file with this name in the folder's source.
    File(Stamp),
    /// A symbolic link, whose target is relocated.
    Link(PathBuf),
    /// A symbolic link to the original, in place of a copy.
    Shared(PathBuf),
    /// A file of crewhand's own making.
    Text(Arc<str>),
    Folder(Arc<Folder>),
}

#[derive(Clone, Default)]
pub struct Folder {
    pub source: PathBuf,
    /// It also holds files of the snapshot, which are git's to look after.
    pub partial: bool,
    pub entries: BTreeMap<OsString, Entry>,
    /// On the source, since before it was listed.
    pub watch: Option<Watch>,
    /// What a copy of it and its own files takes.
    pub bytes: u64,
}

/// Differs once a file has been written, replaced or given another mode.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(u64);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self::of_parts(disk::identity(file), file.len(), disk::changed_at(file), disk::written_at(file))
    }

    /// Whether each of these files of a folder still has its stamp. They are looked up from the open folder, which
    /// is much quicker than by their whole paths.
    #[cfg(target_os = "linux")]
    pub fn all_hold<'a>(folder: &Path, mut files: impl Iterator<Item = (&'a OsString, Self)>) -> bool {
        use rustix::fs::{AtFlags, StatxFlags, statx};
        let Ok(folder) = fs::File::open(folder) else { return false };
        files.all(|(name, stamp)| {
            statx(&folder, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BASIC_STATS).is_ok_and(|file| {
                let changed =
                    std::time::Duration::new(file.stx_ctime.tv_sec.max(0) as u64, file.stx_ctime.tv_nsec);
                let written = (file.stx_mtime.tv_sec, file.stx_mtime.tv_nsec.into());
                stamp
                    == Self::of_parts(file.stx_ino, file.stx_size, SystemTime::UNIX_EPOCH + changed, written)
            })
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn all_hold<'a>(folder: &Path, mut files: impl Iterator<Item = (&'a OsString, Self)>) -> bool {
        files.all(|(name, stamp)| {
            folder.join(name).symlink_metadata().is_ok_and(|file| stamp == Self::of(&file))
        })
    }

    fn of_parts(identity: u64, size: u64, changed: SystemTime, written: (i64, i64)) -> Self {
        let changed = changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let mut hasher = DefaultHasher::new();
        [identity, size, changed, written.0 as u64, written.1 as u64].hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Folder {
    pub fn partial(source: &Path) -> Self {
        Self { source: source.into(), partial: true, ..Self::default() }
    }

    /// Makes the folders on the way, as partial as this one. Nothing goes beneath what is no folder.
    pub fn insert(&mut self, path: &Path, entry: Entry) {
        let mut names = path.iter();
        let Some(name) = names.next() else { return };
        if names.as_path().as_os_str().is_empty() {
            self.entries.insert(name.into(), entry);
            return;
        }
        let empty = Self { source: self.source.join(name), partial: self.partial, ..Self::default() };
        if let Entry::Folder(inner) = self.entries.entry(name.into()).or_insert(Entry::Folder(empty.into())) {
            Arc::make_mut(inner).insert(names.as_path(), entry);
        }
    }

    pub fn get(&self, path: &Path) -> Option<&Entry> {
        let mut names = path.iter();
        match (self.entries.get(names.next()?)?, names.as_path()) {
            (entry, rest) if rest.as_os_str().is_empty() => Some(entry),
            (Entry::Folder(inner), rest) => inner.get(rest),
            _ => None,
        }
    }

    /// The bytes that a copy takes, if nothing in the source has changed since it was listed.
    fn bytes_if_unchanged(&self) -> Option<u64> {
        self.watch.as_ref().filter(|watch| watch.is_quiet())?;
        self.entries.values().try_fold(self.bytes, |bytes, entry| match entry {
            Entry::Folder(inner) => Some(bytes + inner.bytes_if_unchanged()?),
            _ => Some(bytes),
        })
    }

    /// Every original that is linked to and not copied.
    pub fn shared(&self) -> Vec<PathBuf> {
        let of_entry = |entry: &Entry| match entry {
            Entry::Shared(original) => vec![original.clone()],
            Entry::Folder(inner) => inner.shared(),
            _ => Vec::new(),
        };
        self.entries.values().flat_map(of_entry).collect()
    }
}

/// Lists one file or folder, on all cores. What cannot be read, or is no file, folder or link, is left out.
pub struct Scan<'a> {
    /// The folder whose copy the entries go into. A relative link that leaves it is made absolute.
    top: &'a Path,
    excluded: &'a [PathBuf],
    /// A larger file is shared.
    file_limit: u64,
    /// The scan is given up past this many bytes.
    byte_limit: u64,
    bytes: AtomicU64,
    watcher: Option<&'a Watcher>,
    earlier: Option<&'a Entry>,
}

impl<'a> Scan<'a> {
    pub fn new(top: &'a Path) -> Self {
        Self {
            top,
            excluded: &[],
            file_limit: u64::MAX,
            byte_limit: u64::MAX,
            bytes: AtomicU64::new(0),
            watcher: None,
            earlier: None,
        }
    }

    pub fn excluding(self, excluded: &'a [PathBuf]) -> Self {
        Self { excluded, ..self }
    }

    pub fn with_limits(self, file_limit: u64, byte_limit: u64) -> Self {
        Self { file_limit, byte_limit, ..self }
    }

    /// Watches the folders, and takes over those of an earlier, like scan in which nothing has changed.
    pub fn watching(self, watcher: &'a Watcher, earlier: Option<&'a Entry>) -> Self {
        watcher.catch_up();
        Self { watcher: Some(watcher), earlier, ..self }
    }

    /// The entry, and the bytes that a copy takes. Past the limit on those, the entry is incomplete.
    pub fn run(self, path: &Path) -> Option<(Entry, u64)> {
        let about = path.symlink_metadata().ok()?;
        let entry = self.entry(path, &about, self.earlier, 0)?;
        let bytes = self.bytes_of(&about) + self.bytes.into_inner();
        Some((entry, bytes))
    }

    fn entry(&self, path: &Path, about: &Metadata, earlier: Option<&Entry>, depth: usize) -> Option<Entry> {
        if about.is_dir() {
            let earlier = match earlier {
                Some(Entry::Folder(folder)) => Some(folder),
                _ => None,
            };
            let unchanged = earlier.and_then(|earlier| self.take_over(earlier, about));
            unchanged.or_else(|| Some(self.folder(path, earlier, depth)?.into())).map(Entry::Folder)
        } else if about.is_symlink() {
            Some(Entry::Link(self.target_of(path)?))
        } else if !about.is_file() {
            None
        } else if about.len() > self.file_limit {
            Some(Entry::Shared(path.into()))
        } else {
            Some(Entry::File(Stamp::of(about)))
        }
    }

    /// What a copy takes, if it is a file that is copied.
    fn bytes_of(&self, about: &Metadata) -> u64 {
        if about.is_file() && about.len() <= self.file_limit { about.len().max(BLOCK) } else { 0 }
    }

    fn take_over(&self, earlier: &Arc<Folder>, about: &Metadata) -> Option<Arc<Folder>> {
        earlier.watch.as_ref().filter(|watch| watch.is_on(about))?;
        self.bytes.fetch_add(earlier.bytes_if_unchanged()?, Ordering::Relaxed);
        Some(earlier.clone())
    }

    fn folder(&self, path: &Path, earlier: Option<&Arc<Folder>>, depth: usize) -> Option<Folder> {
        if depth > DEPTH_LIMIT || self.excluded.iter().any(|excluded| excluded == path) {
            return None;
        }
        let mut folder = Folder { source: path.into(), ..Folder::default() };
        if self.bytes.fetch_add(BLOCK, Ordering::Relaxed) > self.byte_limit {
            return Some(folder);
        }
        let watch = self.watcher.and_then(|watcher| watcher.watch(path));
        let found: Vec<fs::DirEntry> = fs::read_dir(path).ok()?.flatten().collect();
        // Another worktree of some repository, which other agents keep in an ignored folder.
        let has_git = found.iter().any(|found| found.file_name() == ".git");
        if depth > 0 && has_git && is_linked_worktree(path) {
            return None;
        }
        let bytes = AtomicU64::new(0);
        let has_hard_links = AtomicBool::new(false);
        let entry = |found: &fs::DirEntry| {
            let name = found.file_name();
            let about = found.metadata().ok()?;
            bytes.fetch_add(self.bytes_of(&about), Ordering::Relaxed);
            has_hard_links.fetch_or(about.is_file() && disk::has_other_names(&about), Ordering::Relaxed);
            let earlier = earlier.and_then(|earlier| earlier.entries.get(&name));
            Some((name, self.entry(&found.path(), &about, earlier, depth + 1)?))
        };
        folder.entries = found.par_iter().filter_map(entry).collect();
        let bytes = bytes.into_inner();
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        folder.bytes = BLOCK + bytes;
        // No event here tells of a write through another name, or of a change in a folder that was left out.
        folder.watch = watch.filter(|_| !has_hard_links.into_inner() && folder.entries.len() == found.len());
        Some(folder)
    }

    fn target_of(&self, link: &Path) -> Option<PathBuf> {
        let target = link.read_link().ok()?;
        let mut reached = link.parent()?.to_path_buf();
        let mut leaves = false;
        for part in target.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(reached.pop()),
                part => reached.push(part),
            }
            leaves |= !reached.starts_with(self.top);
        }
        Some(if leaves { reached } else { target })
    }
}

/// One file or folder, with all that it holds.
#[derive(Clone)]
pub struct Item {
    pub source: PathBuf,
    pub kind: Kind,
    pub entry: Entry,
    /// It is a build folder that was too large to copy.
    pub emptied: bool,
    pub bytes: u64,
}
