//! What an agent did in a worktree that git ignores. Each such file is delivered, or else found so that
//! the agent can be told.

mod drift;

use super::kind::Kind;
use super::listing::{DEPTH_LIMIT, Entry};
use super::record::Record;
use super::{View, Worktree};
use crate::protocol::SnapshotId;
use crate::sys::{Relocation, blocking, disk};
use crate::workspace::git::{fields, index_of, path};
use crate::workspace::{At, Error, checkout, gone};
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// A larger copy counts as changed without being compared.
const COMPARED: u64 = 10 << 20;

/// This much of a file tells whether it is text.
const HEAD: u64 = 8 << 10;

/// The paths that an agent is known to have made, from the top of the worktree.
#[derive(Default)]
pub struct Authored {
    /// With `write` or `edit`.
    pub written: Vec<PathBuf>,
    /// As where a command's output goes, or where it moves or copies to.
    pub named: Vec<PathBuf>,
}

/// What no merge or patch will hold. Paths count from the top of the worktree.
#[derive(Default)]
pub struct UndeliveredChanges {
    /// Made, changed or deleted, and perhaps meant as work.
    pub files: Vec<PathBuf>,
    /// What builds and tests made, other than caches.
    pub products: Vec<PathBuf>,
}

impl Worktree {
    /// Makes part of the work the ignored files that the agent created with `write`, or named to `git add -f`.
    pub async fn deliver_ignored(&self, authored: &Authored) -> Result<(), Error> {
        let mut record = Record::read(self.root())?;
        let is_new = |file: &&PathBuf| {
            let is_generated = match Kind::of(self.root(), file) {
                Kind::Dependencies => true,
                Kind::Build => record.covers(file),
                Kind::Other => false,
            };
            !is_generated && !self.is_copy(file) && !file.iter().any(|name| name == ".git")
        };
        let mut files: Vec<PathBuf> = authored.written.iter().filter(is_new).cloned().collect();
        let (copies, new): (Vec<_>, Vec<_>) =
            self.forced().await.into_iter().partition(|file| self.is_copy(file));
        files.extend(new);
        if !copies.is_empty() && self.can_deliver_copies() {
            record.base = self.with_originals(&record, &copies).await?;
            files.extend(copies);
        }
        record.deliver(&files, self.root())
    }

    /// A batch's patch cannot change a file that its starting tree lacks.
    pub fn can_deliver_copies(&self) -> bool {
        !self.0.owner.subtask.is_empty()
    }

    /// Whether the file began as a copy of an ignored one of the user's.
    pub fn is_copy(&self, file: &Path) -> bool {
        self.known_view().is_some_and(|view| view.inventory.tree.get(file).is_some())
    }

    /// The base with the originals of these copies. One that the user has changed since is left out, and so conflicts.
    async fn with_originals(&self, record: &Record, copies: &[PathBuf]) -> Result<SnapshotId, Error> {
        let repository = &self.0.repository;
        let is_unchanged = |file: &Path| {
            let original = disk::entry_at(&repository.users_root, file).zip(record.ready_at);
            original.is_some_and(|(original, time)| disk::changed_at(&original) <= time)
        };
        let originals = repository.snapshot(&repository.place, copies).await?;
        let mut added = repository.differences(&record.base, &originals).await?;
        added.retain(|file| {
            copies.contains(&file.path) && !record.delivers(&file.path) && is_unchanged(&file.path)
        });
        repository.with(&record.base, &added).await
    }

    /// The ignored files in the agent's own index. One that it has damaged names none.
    async fn forced(&self) -> Vec<PathBuf> {
        let own = self.root().join(".git/index");
        let written = |index: &Path| index.symlink_metadata().ok().filter(Metadata::is_file)?.modified().ok();
        if written(&own).is_none_or(|time| Some(time) == written(&index_of(self.root()))) {
            return Vec::new();
        }
        let list = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        let listing = self.0.repository.at(self.root(), &list).index(&own).bytes().await.unwrap_or_default();
        fields(&listing).map(|file| path(file).into()).collect()
    }

    /// Makes the copies that are about to be merged name the user's folders again.
    pub fn restore_paths(&self) -> Result<(), Error> {
        let Some(view) = self.known_view() else { return Ok(()) };
        let back = view.isolation.relocation.reversed();
        let record = Record::read(self.root())?;
        for file in record.delivered.iter().map(Path::new).filter(|file| self.is_copy(file)) {
            let whole = self.root().join(file);
            let text = disk::entry_at(self.root(), file).and_then(|_| read_small(&whole)).unwrap_or_default();
            if let Cow::Owned(restored) = back.bytes(&text) {
                fs::write(&whole, restored).at(&whole)?;
            }
        }
        Ok(())
    }

    /// Call [`Self::deliver_ignored`] first.
    pub async fn leftovers(&self, authored: Authored) -> Result<UndeliveredChanges, Error> {
        let record = Record::read(self.root())?;
        let Some((since, view)) = record.ready_at.zip(self.known_view().cloned()) else {
            return Ok(UndeliveredChanges::default());
        };
        let repository = &self.0.repository;
        let copied = record.copied.iter().map(PathBuf::from);
        let tops: BTreeSet<PathBuf> =
            repository.ignored(self.root()).await?.into_iter().chain(copied).collect();
        let search = Search {
            root: self.root().into(),
            users_root: repository.users_root.clone(),
            view,
            record,
            since,
        };
        let mut leftovers = blocking(move || search.run(&tops, authored)).await;
        if !leftovers.files.is_empty() || !leftovers.products.is_empty() {
            let work = repository.snapshot(self.place(), &[]).await?;
            let listing =
                repository.at_top(&["ls-tree", "-r", "-t", "-z", "--name-only", &work]).bytes().await?;
            let delivered: BTreeSet<&Path> = fields(&listing).map(path).collect();
            leftovers.files.retain(|file| !delivered.contains(file.as_path()));
            leftovers.products.retain(|file| !delivered.contains(file.as_path()));
        }
        Ok(leftovers)
    }

    /// Copies the files into `folder`.
    pub fn keep_aside(&self, files: &[PathBuf], folder: &Path) -> Result<(), Error> {
        let keep =
            |file: &PathBuf| gone(checkout::copy(&self.root().join(file), &folder.join(file))).at(file);
        files.iter().try_for_each(keep)
    }

    /// Makes the paths as they were when it was ready, so that a check sees only what is delivered. What `setup`
    /// made stays as it is, unless a clean copy was kept.
    pub async fn take_back(&self, paths: Vec<PathBuf>) -> Result<(), Error> {
        let Some(view) = self.known_view().cloned().filter(|_| !paths.is_empty()) else { return Ok(()) };
        let record = Record::read(self.root())?;
        let is_restorable = |path: &&PathBuf| self.has_clean() || !record.was_prepared(path);
        let paths: Vec<PathBuf> = paths.iter().filter(is_restorable).cloned().collect();
        self.on_site(move |worktree_dir, cancel| {
            let whole: Vec<PathBuf> = paths.iter().map(|path| worktree_dir.root.join(path)).collect();
            worktree_dir.remove_litter(&view, paths)?;
            worktree_dir.sync(&view, Some(&whole), cancel)
        })
        .await
    }

    /// Notes that work is going back to the agent for these reasons. Returns false, and notes nothing, if it has
    /// been given all of them before, or has had its work back `limit` times.
    pub fn note_return(&self, reasons: &[String], limit: u32) -> Result<bool, Error> {
        let mut record = Record::read(self.root())?;
        if record.returns >= limit || reasons.iter().all(|reason| record.told.contains(reason)) {
            return Ok(false);
        }
        record.returns += 1;
        record.told.extend(reasons.iter().cloned());
        record.save(self.root()).map(|()| true)
    }
}

struct Search {
    root: PathBuf,
    users_root: PathBuf,
    view: Arc<View>,
    record: Record,
    since: SystemTime,
}

impl Search {
    /// `tops` are the ignored files and folders.
    fn run(&self, tops: &BTreeSet<PathBuf>, authored: Authored) -> UndeliveredChanges {
        let is_ignored = |file: &Path| file.ancestors().any(|path| tops.contains(path));
        let mut leftovers = UndeliveredChanges::default();
        let mut found = BTreeSet::new();
        for top in tops.iter().filter(|top| top.parent().is_none_or(|parent| !is_ignored(parent))) {
            match Kind::of(&self.root, top) {
                // To put it back would replace the agent's file or link with a folder.
                _ if disk::file_above(&self.root, top).is_some() => {}
                Kind::Other => found.extend(self.changed(top).into_iter().chain(self.deleted(top))),
                Kind::Build if !self.was_there(top) && !Kind::is_cache(&self.root.join(top)) => {
                    leftovers.products.push(top.clone());
                }
                Kind::Build | Kind::Dependencies => {}
            }
        }
        let (products, mut files): (BTreeSet<_>, BTreeSet<_>) =
            found.into_iter().partition(|file| self.is_product(file));
        let named = authored.named.iter().chain(&authored.written).filter(|path| is_ignored(path));
        files.extend(named.flat_map(|path| self.changed(path)));
        let is_changed = |file: &PathBuf| {
            !is_as_copied(&self.root.join(file), &self.users_root.join(file), &self.view.isolation.relocation)
        };
        leftovers.products.extend(products.into_iter().filter(|file| !files.contains(file)));
        leftovers.files = files.into_iter().filter(is_changed).collect();
        leftovers
    }

    fn was_there(&self, path: &Path) -> bool {
        self.view.inventory.tree.get(path).is_some() || self.record.was_prepared(path)
    }

    /// A program that was compiled, or a database that tests wrote to.
    fn is_product(&self, file: &Path) -> bool {
        let Ok(opened) = disk::open_plain(&self.root.join(file)) else { return false };
        let is_program = opened.metadata().is_ok_and(|about| disk::mode(&about) & 0o100 != 0);
        let mut head = Vec::new();
        (is_program || self.was_there(file))
            && opened.take(HEAD).read_to_end(&mut head).is_ok()
            && head.contains(&0)
    }

    /// The files and links there that were written since the worktree was ready, less build output further down.
    fn changed(&self, path: &Path) -> Vec<PathBuf> {
        disk::entry_at(&self.root, path).map(|about| self.changed_in(path, &about, 0)).unwrap_or_default()
    }

    fn changed_in(&self, path: &Path, about: &Metadata, depth: usize) -> Vec<PathBuf> {
        let is_changed = (about.is_file() || about.is_symlink()) && disk::changed_at(about) > self.since;
        let is_wanted = is_changed || (about.is_dir() && depth <= DEPTH_LIMIT && !path.ends_with(".git"));
        let whole = self.root.join(path);
        if !is_wanted || (depth > 0 && Kind::of_entry(&whole) != Kind::Other) {
            return Vec::new();
        } else if is_changed {
            return vec![path.into()];
        }
        let found: Vec<fs::DirEntry> = fs::read_dir(whole).into_iter().flatten().flatten().collect();
        let inside = |found: &fs::DirEntry| {
            Some(self.changed_in(&path.join(found.file_name()), &found.metadata().ok()?, depth + 1))
        };
        found.par_iter().filter_map(inside).flatten().collect()
    }

    /// The copies there that are gone. A folder stands for all that it held.
    fn deleted(&self, path: &Path) -> Vec<PathBuf> {
        let Some(entry) = self.view.inventory.tree.get(path) else { return Vec::new() };
        match (entry, self.root.join(path).symlink_metadata()) {
            (Entry::Folder(folder), Ok(about)) if about.is_dir() => {
                folder.entries.par_iter().flat_map(|(name, _)| self.deleted(&path.join(name))).collect()
            }
            (_, Err(_)) if self.users_root.join(path).exists() => vec![path.into()],
            _ => Vec::new(),
        }
    }
}

fn read_small(file: &Path) -> Option<Vec<u8>> {
    file.symlink_metadata().ok().filter(|about| about.is_file() && about.len() <= COMPARED)?;
    fs::read(file).ok()
}

fn is_as_copied(copy: &Path, original: &Path, relocation: &Relocation) -> bool {
    let contents = read_small(copy).zip(read_small(original));
    contents.is_some_and(|(copy, original)| copy == original || copy == *relocation.bytes(&original))
}
