//! Turning a tree's files into a tree object, through a copy of its index.
//!
//! The files of submodules and nested repositories go in as plain files. So a worktree has them
//! with no network, and edits to them are counted, merged and undone like any other.

use super::git::{Repository, fields, index_of, path};
use super::in_process::{BYTECODE, Index, WorkTree};
use super::snapshot_cache::{Remaining, SnapshotCache, Update, copy_index};
use super::worktree::record::Record;
use super::{At, Error};
use crate::checkpoint::settled_stamp;
use crate::protocol::{Place, SnapshotId};
use crate::sys::blocking;
use crate::sys::disk;
use crate::sys::git::{git_dir, is_linked_worktree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::sync::OwnedMutexGuard;

/// An untracked file of the user's above this size is data, and stays out of snapshots.
pub const FILE_LIMIT: u64 = 256 << 20;

/// The most that one snapshot takes in of untracked files.
const COUNT_LIMIT: usize = 200_000;
const BYTES_LIMIT: u64 = 4 << 30;

/// The paths at which the files may differ from the index.
struct Stale {
    /// Read whatever their size.
    tracked: BTreeSet<PathBuf>,
    untracked: BTreeSet<PathBuf>,
}

/// The untracked files of a worktree that are copies of ignored ones of the user's, or links to those. They are no
/// work of the agent's even if the rules miss them now, as `.venv/` misses a link named `.venv`.
struct LeftOut {
    root: PathBuf,
    users_root: PathBuf,
    /// `None` for the user's tree.
    record: Option<Record>,
}

impl LeftOut {
    fn has(&self, file: &Path) -> bool {
        let Some(record) = &self.record else { return false };
        let link = self.root.join(file).read_link();
        let is_alike = |original: Metadata| !original.is_dir() || link.is_ok();
        (record.covers(file) && self.users_root.join(file).symlink_metadata().is_ok_and(is_alike))
            || link.is_ok_and(|target| {
                target.strip_prefix(&self.users_root).is_ok_and(|target| record.covers(target))
            })
    }
}

impl Repository {
    /// Those of `also` that exist are taken in even if they are ignored.
    pub async fn snapshot(&self, place: &Place, also: &[PathBuf]) -> Result<SnapshotId, Error> {
        let record = place.worktree.then(|| Record::read(&place.root)).transpose()?;
        let delivered = record.iter().flat_map(|record| &record.delivered).map(PathBuf::from);
        let is_present =
            |file: &PathBuf| disk::entry_at(&place.root, file).is_some_and(|found| !found.is_dir());
        let also: BTreeSet<PathBuf> = also.iter().cloned().chain(delivered).filter(is_present).collect();
        let left_out = LeftOut { root: place.root.clone(), users_root: self.users_root.clone(), record };
        let left_out = Arc::new(left_out);
        // Only git is told to keep out crewhand's own folder.
        if place.worktree || self.folders.hidden.is_none() {
            let also = also.clone();
            let left_out = left_out.clone();
            let take = move |index: &mut Index, tree: &mut WorkTree| {
                index.snapshot(tree, &also, |file| left_out.has(file))
            };
            if let Some(tree) = self.in_process(&place.root, take).await {
                return Ok(tree.to_string().into());
            }
        }
        self.snapshot_with_git(place, also, &left_out).await
    }

    async fn snapshot_with_git(
        &self,
        place: &Place,
        also: BTreeSet<PathBuf>,
        left_out: &LeftOut,
    ) -> Result<SnapshotId, Error> {
        if !place.worktree {
            self.keep_users_objects().await?;
        }
        let mut cache = self.snapshot_cache(&place.root).await?;
        let folder = self.scratch()?;
        let index = folder.path().join("index");
        let has_extras = !also.is_empty();
        let mut tracked = also;
        if !cache.write_seed(&index).at(&index)? {
            let marked = self.copy_without_marks(place, &cache.source, &index).await?;
            if marked.is_empty() {
                cache.found_unmarked(&index);
            }
            tracked.extend(marked);
        }
        let update = self.needed_update(place, &index, tracked, left_out).await?;
        match cache.remaining(&update, &index).at(&index)? {
            Remaining::Nothing(tree) => return Ok(tree),
            Remaining::Update(rest) => self.apply_update(&place.root, &index, &rest).await?,
        }
        let tree = self.write_tree(&index).await?;
        cache.keep(&index, &tree, update, has_extras);
        Ok(tree)
    }

    /// Does work on the index of the tree at `root` without starting git. `None` if git has to do it.
    pub async fn in_process<T: Send + 'static>(
        &self,
        root: &Path,
        work: impl FnOnce(&mut Index, &mut WorkTree) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let mut cache = self.snapshot_cache(root).await.ok().filter(|cache| cache.can_work_in_process())?;
        self.with_work_tree(root, move |tree| cache.in_process(tree, work)).await
    }

    async fn snapshot_cache(&self, root: &Path) -> Result<OwnedMutexGuard<SnapshotCache>, Error> {
        let is_worktree = root != self.users_root;
        let real =
            if is_worktree { index_of(root) } else { git_dir(root).ok_or(Error::NoGit)?.join("index") };
        let cache = self.snapshot_caches.entry(root.into()).or_default().clone();
        let mut cache = cache.lock_owned().await;
        cache.follow(real, is_worktree);
        Ok(cache)
    }

    /// The next snapshot of the worktree at `root` takes nothing over from earlier ones. Waits for work in this
    /// process that goes on there after its caller was cancelled.
    pub async fn forget_snapshots(&self, root: &Path) {
        if let Some((_, cache)) = self.snapshot_caches.remove(root) {
            drop(cache.lock().await);
        }
    }

    pub async fn write_tree(&self, index: &Path) -> Result<SnapshotId, Error> {
        // A partial clone lacks the files outside its sparse checkout, and must not fetch them.
        self.at_top(&["write-tree", "--missing-ok"]).index(index).text().await.map(SnapshotId::from)
    }

    /// Copies the tree's real index, less the entries whose marks make git overlook a file. Returns those.
    async fn copy_without_marks(
        &self,
        place: &Place,
        real: &Path,
        index: &Path,
    ) -> Result<BTreeSet<PathBuf>, Error> {
        super::gone(File::open(real).and_then(|real| copy_index(&real, index))).at(real)?;
        let root = &place.root;
        let listing = self.at(root, &["ls-files", "-z", "-v", "--stage"]).index(index).bytes().await?;
        let mut marked = BTreeSet::new();
        for entry in fields(&listing) {
            // "TAG MODE OBJECT STAGE\tPATH", where H is the tag of a file with no mark or conflict.
            let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
            let file = path(&entry[tab + 1..]);
            let overlooked = match entry[0] {
                _ if entry[2..].starts_with(b"160000") => {
                    !place.worktree && git_dir(&root.join(file)).is_some()
                }
                b'H' => false,
                b'S' | b's' => root.join(file).symlink_metadata().is_ok(),
                _ => true,
            };
            marked.extend(overlooked.then(|| file.to_path_buf()));
        }
        self.drop_entries(root, index, &marked).await?;
        Ok(marked)
    }

    /// What would bring the index up to date with the files. Those of `tracked` are read in any case.
    async fn needed_update(
        &self,
        place: &Place,
        index: &Path,
        tracked: BTreeSet<PathBuf>,
        left_out: &LeftOut,
    ) -> Result<Update, Error> {
        let mut stale = Stale { tracked, untracked: BTreeSet::new() };
        let list = ["ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard"];
        let listing = self.at(&place.root, &list).args([without_bytecode()]).index(index).bytes().await?;
        let mut linked = Vec::new();
        for entry in fields(&listing) {
            let file = path(&entry[2..]).to_path_buf();
            match entry[0] {
                b'?' => drop(stale.untracked.insert(file)),
                _ if git_dir(&place.root.join(&file)).is_some() => linked.push(file),
                _ => drop(stale.tracked.insert(file)),
            }
        }
        // A worktree's own checkout of a submodule is no work of its agent's.
        stale.tracked.extend(linked.into_iter().filter(|_| !place.worktree));
        self.open_nested(&place.root, &mut stale).await?;
        stale.untracked.retain(|file| !left_out.has(file));
        if !place.worktree {
            stale.tracked.retain(|file| !self.folders.hides(file));
            stale.untracked.retain(|file| !self.folders.hides(file));
        }
        let sorted = place.clone();
        blocking(move || sort(&sorted, stale)).await
    }

    async fn apply_update(&self, root: &Path, index: &Path, update: &Update) -> Result<(), Error> {
        self.drop_entries(root, index, &update.missing).await?;
        if update.read.is_empty() {
            return Ok(());
        }
        let add = ["update-index", "--add", "--remove", "--replace"];
        self.at(root, &add).index(index).paths(update.read.keys()).run().await
    }

    /// Adds the files of each repository among the paths, as that repository sees them.
    async fn open_nested(&self, root: &Path, stale: &mut Stale) -> Result<(), Error> {
        // A linked worktree that is kept inside the tree is another copy of it, and no part of it.
        let nested = |file: &&PathBuf| {
            git_dir(&root.join(file)).is_some()
                && !is_linked_worktree(&root.join(file))
                && disk::entry_at(root, file).is_some_and(|metadata| metadata.is_dir())
        };
        let mut queue: Vec<PathBuf> = stale.tracked.union(&stale.untracked).filter(nested).cloned().collect();
        while let Some(folder) = queue.pop() {
            let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
            let listing = self.git.at(&root.join(&folder), &list).args([without_bytecode()]).bytes().await?;
            let files: Vec<PathBuf> = fields(&listing).map(|file| folder.join(path(file))).collect();
            // With a damaged index git lists `./`, which would be opened for ever.
            queue.extend(files.iter().filter(nested).filter(|file| **file != folder).cloned());
            stale.untracked.extend(files);
        }
        Ok(())
    }

    async fn drop_entries(&self, root: &Path, index: &Path, files: &BTreeSet<PathBuf>) -> Result<(), Error> {
        if files.is_empty() {
            return Ok(());
        }
        self.at(root, &["update-index", "--force-remove"]).index(index).paths(files).run().await
    }
}

/// Sorts paths into the files to read and those that are no longer files.
fn sort(place: &Place, stale: Stale) -> Result<Update, Error> {
    if stale.untracked.len() > COUNT_LIMIT {
        return Err(Error::TooMuch(format!("over {COUNT_LIMIT} files")));
    }
    let mut read = BTreeMap::new();
    let mut missing = BTreeSet::new();
    let mut bytes = 0;
    for file in stale.tracked.union(&stale.untracked) {
        let tracked = stale.tracked.contains(file);
        match disk::entry_at(&place.root, file).filter(|metadata| metadata.is_file() || metadata.is_symlink())
        {
            None => missing.extend(tracked.then(|| file.clone())),
            // Leaving a file out of a worktree's snapshot would lose it.
            Some(metadata) if tracked || place.worktree => {
                read.insert(file.clone(), settled_stamp(&metadata));
            }
            Some(metadata) if metadata.len() > FILE_LIMIT => {}
            Some(metadata) if metadata.is_file() && File::open(place.root.join(file)).is_err() => {}
            Some(metadata) => {
                bytes += metadata.len();
                read.insert(file.clone(), settled_stamp(&metadata));
            }
        }
    }
    if bytes > BYTES_LIMIT {
        return Err(Error::TooMuch(format!("over {} GB", BYTES_LIMIT >> 30)));
    }
    Ok(Update { read, missing })
}

fn without_bytecode() -> String {
    format!("--exclude={BYTECODE}/")
}
