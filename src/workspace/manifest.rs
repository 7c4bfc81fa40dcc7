//! Snapshots without git: a list of files that tells which of them changed, and no more.
//!
//! The folder may be someone's whole home, so the nearest files are listed first and the walk is cut
//! short. Nothing is claimed of a folder that either of two manifests did not read.

use super::git::older_than;
use super::{At, Error, Folders, gone, store};
use crate::checkpoint::{Class, Entry, Plan, Step, Store};
use crate::protocol::{Change, ChangeKind, SnapshotId};
use crate::sys::generated::is_generated;
use crate::sys::{disk, text};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const VERSION: u32 = 1;

/// The walk ends at `MOST` entries, or after `TIME` once it has seen `LEAST`.
const MOST: usize = 20_000;
const LEAST: usize = 2_000;
const TIME: Duration = Duration::from_millis(300);

/// Contents are compared for files up to this size, until the budget is spent. Others go by their time.
const SMALL: u64 = 256 << 10;
const BUDGET: u64 = 4 << 20;

/// A manifest that no run keeps goes at this age.
const UNKEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

const VERSION_CONTROL: [&str; 3] = [".git", ".hg", ".svn"];

pub struct Manifests {
    root: PathBuf,
    folders: Folders,
}

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    files: BTreeMap<String, Stamp>,
    unread: BTreeSet<String>,
}

/// Size, mode, time of the last write, and perhaps a digest.
#[derive(Clone, Serialize, Deserialize)]
struct Stamp(u64, u32, (i64, i64), Option<String>);

impl Manifests {
    pub fn new(root: &Path, folders: Folders) -> Self {
        Self { root: root.into(), folders }
    }

    pub fn snapshot(&self) -> Result<SnapshotId, Error> {
        self.save(&self.walk(MOST))
    }

    pub fn changes(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<Change>, Error> {
        Ok(compare(&self.load(from)?, &self.load(to)?))
    }

    /// The manifest `now` as it would be after `plan`. A file that would be as at the `start` gets its stamp.
    pub fn revert(
        &self,
        start: &SnapshotId,
        now: &SnapshotId,
        plan: &Plan,
        store: &Store,
    ) -> Result<SnapshotId, Error> {
        let start = self.load(start)?;
        let mut baseline = self.load(now)?;
        let is_listed = |step: &Step| step.class == Class::Source;
        for (path, step) in plan.steps.iter().filter(|(_, step)| is_listed(step)) {
            let path = path.to_string_lossy().into_owned();
            let content = match &step.target {
                Some(Entry::Link { target }) => target.clone(),
                Some(file @ Entry::File { .. }) => store.bytes(Some(file))?,
                _ => {
                    baseline.files.remove(&path);
                    continue;
                }
            };
            let found = Stamp(content.len() as u64, 0, (0, 0), Some(short_digest(&content)));
            let is_same = |old: &&Stamp| old.0 == found.0 && (old.3.is_none() || old.3 == found.3);
            baseline
                .files
                .insert(path.clone(), start.files.get(&path).filter(is_same).cloned().unwrap_or(found));
        }
        for path in super::checkpoints::unkept(plan).map(|path| path.to_string_lossy().into_owned()) {
            match start.files.get(&path) {
                Some(stamp) => baseline.files.insert(path, stamp.clone()),
                None => baseline.files.remove(&path),
            };
        }
        self.save(&baseline)
    }

    /// A hard link marks the manifest as kept.
    pub fn keep(&self, run: &str, name: &str, snapshot: &SnapshotId) -> Result<(), Error> {
        let link = self.folders.make(&format!("kept/{run}"))?.join(name.replace('/', "."));
        gone(fs::remove_file(&link)).and_then(|()| fs::hard_link(self.file(snapshot), &link)).at(&link)
    }

    pub fn forget(&self, run: &str) -> Result<(), Error> {
        let kept = self.folders.own.join("kept").join(run);
        gone(fs::remove_dir_all(&kept)).at(&kept)?;
        for entry in fs::read_dir(self.folders.own.join("manifests")).into_iter().flatten().flatten() {
            if disk::hard_links(&entry.path()) == Some(1) && older_than(&entry.path(), UNKEPT) {
                gone(fs::remove_file(entry.path())).at(&entry.path())?;
            }
        }
        Ok(())
    }

    fn file(&self, id: &str) -> PathBuf {
        self.folders.own.join("manifests").join(id)
    }

    fn save(&self, manifest: &Manifest) -> Result<SnapshotId, Error> {
        let id = text::digest(serde_json::to_vec(manifest).unwrap_or_default());
        let file = self.folders.make("manifests")?.join(&id);
        match fs::File::open(&file) {
            Ok(known) => known.set_modified(std::time::SystemTime::now()).at(&file)?,
            Err(_) => store(&file, manifest)?,
        }
        Ok(id.into())
    }

    fn load(&self, id: &str) -> Result<Manifest, Error> {
        let file = self.file(id);
        fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).at(&file)
    }

    fn walk(&self, most: usize) -> Manifest {
        let mut manifest = Manifest { version: VERSION, ..Manifest::default() };
        let started = Instant::now();
        let mut seen = 0;
        let mut budget = BUDGET;
        let mut queue = VecDeque::from([PathBuf::new()]);
        while let Some(folder) = queue.pop_front() {
            let room = if seen > LEAST && started.elapsed() > TIME { 0 } else { most - seen };
            let Some(entries) = list(&self.root.join(&folder), room) else {
                manifest.unread.insert(folder.to_string_lossy().into_owned());
                continue;
            };
            seen += entries.len();
            for entry in entries {
                let path = folder.join(entry.file_name());
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let stamp = stamp(&entry, &mut budget);
                    manifest.files.extend(stamp.map(|stamp| (path.to_string_lossy().into_owned(), stamp)));
                } else if !self.folders.hides(&path) && !generated(&entry) {
                    queue.push_back(path);
                }
            }
        }
        manifest
    }
}

/// A folder's entries in order, unless there are more than `room`.
fn list(folder: &Path, room: usize) -> Option<Vec<DirEntry>> {
    let listing = (room > 0).then(|| fs::read_dir(folder).ok())??;
    let mut entries: Vec<DirEntry> = listing.flatten().take(room + 1).collect();
    entries.sort_by_cached_key(DirEntry::file_name);
    (entries.len() <= room).then_some(entries)
}

fn generated(folder: &DirEntry) -> bool {
    VERSION_CONTROL.iter().any(|name| folder.file_name() == *name) || is_generated(&folder.path())
}

fn stamp(entry: &DirEntry, budget: &mut u64) -> Option<Stamp> {
    let file = entry.metadata().ok().filter(|file| file.is_file() || file.is_symlink())?;
    // Opening a file costs about as much as reading a block of it.
    let cost = file.len().max(2048);
    let content = if file.is_symlink() {
        fs::read_link(entry.path()).ok().map(|target| target.into_os_string().into_encoded_bytes())
    } else if cost <= SMALL.min(*budget) {
        *budget -= cost;
        fs::read(entry.path()).ok()
    } else {
        None
    };
    let digest = content.as_deref().map(short_digest);
    Some(Stamp(file.len(), disk::mode(&file), disk::written_at(&file), digest))
}

fn short_digest(bytes: &[u8]) -> String {
    text::digest(bytes)[..16].into()
}

fn compare(from: &Manifest, to: &Manifest) -> Vec<Change> {
    let unread =
        |folder: &Path| [from, to].iter().any(|side| side.unread.contains(&*folder.to_string_lossy()));
    let paths: BTreeSet<&String> = from.files.keys().chain(to.files.keys()).collect();
    let change = |path: &String| {
        let kind = match (from.files.get(path), to.files.get(path)) {
            (Some(old), Some(new)) => {
                let same = if old.3.is_some() && new.3.is_some() { old.3 == new.3 } else { old.2 == new.2 };
                (!same || (old.0, old.1) != (new.0, new.1)).then_some(ChangeKind::Modified)?
            }
            _ if Path::new(path).ancestors().any(unread) => return None,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
        };
        Some(Change { path: path.clone(), kind, lines: None })
    };
    paths.into_iter().filter_map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_that_was_cut_short_invents_no_change() {
        let tree = tempfile::tempdir().unwrap();
        let data = tempfile::tempdir().unwrap();
        let manifests = Manifests::new(tree.path(), Folders::new(tree.path(), data.path()));
        fs::create_dir(tree.path().join("deep")).unwrap();
        for name in ["top", "same", "deep/1", "deep/2", "deep/3"] {
            fs::write(tree.path().join(name), "old").unwrap();
        }
        let whole = manifests.walk(MOST);
        fs::write(tree.path().join("top"), "new").unwrap();
        fs::write(tree.path().join("same"), "old").unwrap();
        let short = manifests.walk(4);
        assert_eq!(short.files.len(), 2);
        let expected = [Change { path: "top".into(), kind: ChangeKind::Modified, lines: None }];
        assert_eq!(compare(&whole, &short), expected);
        assert_eq!(compare(&short, &whole), expected);
    }
}
