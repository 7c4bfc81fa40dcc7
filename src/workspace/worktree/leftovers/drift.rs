//! Holding a worktree against what has since become of the user's ignored files.

use crate::protocol::{Change, SnapshotId};
use crate::sys::text::wildcard;
use crate::sys::{blocking, disk};
use crate::workspace::git::{fields, path};
use crate::workspace::worktree::Worktree;
use crate::workspace::worktree::inventory::Inventory;
use crate::workspace::worktree::kind::Kind;
use crate::workspace::worktree::listing::{Entry, Folder, Item};
use crate::workspace::worktree::mirror::remove;
use crate::workspace::{At, Error};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// Merely running tests writes these, and no test's result depends on them.
const INERT_NAMES: &[&str] =
    &["*.log", ".*cache", ".coverage*", ".hypothesis", ".vite*", "__pycache__", "coverage.xml", "htmlcov"];

/// Older than any product of a build. Some tools take the epoch itself for a missing file.
const LONG_AGO: Duration = Duration::from_secs(365 * 24 * 3600);

/// Paths count from the top of the tree, where they lie in it.
#[derive(Default)]
pub struct Drift {
    /// The outermost ignored files and folders that were made, changed or deleted.
    pub changed: Vec<String>,
    /// The dependency folders among them that are new.
    pub new_dependencies: Vec<PathBuf>,
}

impl Worktree {
    /// How the user's ignored files, environments and builds differ from those that it was filled with.
    pub async fn drift(&self) -> Result<Drift, Error> {
        let earlier = self.view(None).await?.inventory.clone();
        let now = self.0.pool.inventory(Some(Instant::now())).await?;
        let root = self.0.pool.repository.place.root.clone();
        Ok(blocking(move || compare(&earlier, &now, &root)).await)
    }

    /// Makes it hold another snapshot, and leaves its ignored files as they are.
    pub async fn switch_to(&self, snapshot: &SnapshotId, changes: &[Change]) -> Result<(), Error> {
        let repository = &self.0.repository;
        repository.check_out(self.root(), snapshot).await?;
        // Python takes its cached bytecode for a source of the same size and second.
        for change in changes.iter().filter(|change| change.path.ends_with(".py")) {
            let cache = Path::new(&change.path).with_file_name("__pycache__");
            if disk::entry_at(self.root(), &cache).is_some() {
                remove(&self.root().join(&cache)).at(&cache)?;
            }
        }
        repository.renew_git_folder(self.root(), snapshot).await
    }

    /// Dates the snapshot's files before the copied builds, so that none of those is redone.
    pub async fn keep_builds(&self) -> Result<(), Error> {
        let listing = self.0.repository.at(self.root(), &["ls-files", "-z"]).bytes().await?;
        let root = self.root().to_path_buf();
        blocking(move || {
            let files = fields(&listing).map(|file| root.join(path(file)));
            files.filter(|file| file.symlink_metadata().is_ok_and(|about| about.is_file())).try_for_each(
                |file| {
                    let opened = File::options().read(true).write(cfg!(windows)).open(&file);
                    opened.and_then(|opened| opened.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO)).at(&file)
                },
            )
        })
        .await
    }
}

fn compare(earlier: &Inventory, now: &Inventory, root: &Path) -> Drift {
    let matters = |item: &&Item| !item.source.file_name().is_some_and(is_inert);
    let relative = |item: &Item| item.source.strip_prefix(root).unwrap_or(&item.source).to_path_buf();
    let mut unmatched: HashMap<&Path, &Item> =
        earlier.items().filter(matters).map(|item| (item.source.as_path(), item)).collect();
    let mut drift = Drift::default();
    let mut changed = Vec::new();
    for item in now.items().filter(matters) {
        match unmatched.remove(item.source.as_path()) {
            Some(old) if is_same(&old.entry, &item.entry) => continue,
            None if item.kind == Kind::Dependencies => drift.new_dependencies.push(relative(item)),
            _ => {}
        }
        changed.push(item);
    }
    changed.extend(unmatched.into_values());
    drift.changed = changed.into_iter().map(|item| disk::slashed(&relative(item)).into_owned()).collect();
    drift.changed.sort();
    drift
}

fn is_inert(name: &OsStr) -> bool {
    INERT_NAMES.iter().any(|glob| wildcard(glob, &name.to_string_lossy()))
}

fn is_same(one: &Entry, other: &Entry) -> bool {
    match (one, other) {
        (Entry::File(one), Entry::File(other)) => one == other,
        (Entry::Link(one), Entry::Link(other)) | (Entry::Shared(one), Entry::Shared(other)) => one == other,
        (Entry::Text(one), Entry::Text(other)) => one == other,
        (Entry::Folder(one), Entry::Folder(other)) => hold_the_same(one, other),
        _ => false,
    }
}

fn hold_the_same(one: &Folder, other: &Folder) -> bool {
    let is_kept = |(name, entry): (&std::ffi::OsString, &Entry)| {
        other.entries.get(name).is_some_and(|later| is_same(entry, later)) || is_inert(name)
    };
    one.entries.iter().all(is_kept)
        && other.entries.keys().all(|name| one.entries.contains_key(name) || is_inert(name))
}
