//! Bringing the store's picture of the tree up to date, and listing what was different.
//!
//! Folders are read nearest first, so that what lies past a limit is what lies deepest.

use super::entry::{content_stamp, permissions};
use super::limits::{Allowance, Rules};
use super::repository::copy_folder_of_objects;
use super::store::Seen;
use super::watcher::Watcher;
use super::{Change, Class, Entry, Error, Part, Store, Tree};
use crate::sys::{Env, disk, fault};
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::fs::{self, DirEntry, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// An ignored folder among the project's files is read if it has no more entries than this, whatever others took.
const FEW_ENTRIES: usize = 100;

pub(super) struct Scanner {
    pub rules: Rules,
    pub watcher: Option<Arc<Watcher>>,
    /// Files with several names. A write through another of them causes no event here.
    linked: BTreeSet<PathBuf>,
    /// The files that were too large to keep where they were, and are no longer there.
    departed: HashSet<Entry>,
    /// The store has all that the watcher has told of. Until then only a scan of everything will do.
    current: bool,
}

/// One checkpoint that is being taken.
struct Scan<'a> {
    tree: &'a Tree,
    store: &'a Store,
    scanner: &'a mut Scanner,
    /// Whether to try again what was too large. Never during a call, where that would look like its work.
    afresh: bool,
    left: HashMap<(Class, PathBuf), Allowance>,
    folders: VecDeque<Folder>,
    refs_changed: bool,
    changes: Vec<Change>,
}

/// A folder that is still to be read.
struct Folder {
    path: PathBuf,
    class: Class,
    /// The class of the folder that it is in.
    around: Class,
    about: Metadata,
    seen: Option<Seen>,
}

impl Scanner {
    pub fn new(tree: &Tree, tracked: &[PathBuf], env: &Env) -> Self {
        let watcher = Watcher::new(&tree.root).filter(|_| !fault::pass("watcher")).map(Arc::new);
        Self {
            rules: Rules::new(&tree.root, tracked, env),
            watcher,
            linked: BTreeSet::new(),
            departed: HashSet::new(),
            current: false,
        }
    }

    /// The next checkpoint reads everything, because the last was not stored.
    pub fn distrust(&mut self) {
        self.current = false;
    }

    /// Takes a checkpoint, within a transaction of the caller's. The files of `named` are kept wherever they lie.
    pub fn scan(
        &mut self,
        tree: &Tree,
        store: &Store,
        named: &BTreeSet<PathBuf>,
        afresh: bool,
    ) -> Result<Vec<Change>, Error> {
        let changed = self.watcher.as_ref().and_then(|watcher| watcher.take()).filter(|_| self.current);
        let mut scan = Scan::new(tree, store, self, afresh);
        match changed {
            Some(changed) => scan.visit_changed(changed)?,
            None => scan.visit_everything()?,
        }
        while let Some(folder) = scan.folders.pop_front() {
            scan.read_folder(folder)?;
        }
        named.iter().try_for_each(|file| scan.visit_named(file))?;
        if scan.refs_changed {
            scan.read_refs()?;
        }
        let mut changes = scan.changes;
        self.recognize_moved(tree, store, &mut changes)?;
        self.current = true;
        Ok(changes)
    }

    /// A file that was too large to keep may have been moved to where it is kept. All changes, stored ones too, then
    /// get its content in place of its identity, which would not outlast a deletion or an undo that writes it anew.
    fn recognize_moved(
        &mut self,
        tree: &Tree,
        store: &Store,
        changes: &mut Vec<Change>,
    ) -> Result<(), Error> {
        let earlier = changes.iter().filter_map(|change| change.before.as_ref());
        self.departed.extend(earlier.filter(|entry| entry.is_unkept() && !entry.is_folder()).cloned());
        if self.departed.is_empty() {
            return Ok(());
        }
        let content = |change: &Change| {
            let file = change.after.as_ref().filter(|entry| matches!(entry, Entry::File { .. }))?;
            let identity = Entry::unkept(&disk::entry_at(&tree.root, &change.path)?);
            self.departed.contains(&identity).then(|| (identity, file.clone()))
        };
        let contents: HashMap<Entry, Entry> = changes.iter().filter_map(content).collect();
        if contents.is_empty() {
            return Ok(());
        }
        changes.retain_mut(|change| !change.replace_entries(&contents) || change.before != change.after);
        store.replace_unkept(&contents)
    }

    /// Stores those of the files that no checkpoint would look at.
    pub fn take_in(&mut self, tree: &Tree, store: &Store, files: &BTreeSet<PathBuf>) -> Result<(), Error> {
        let mut scan = Scan::new(tree, store, self, false);
        files.iter().try_for_each(|file| scan.visit_named(file))
    }
}

impl<'a> Scan<'a> {
    fn new(tree: &'a Tree, store: &'a Store, scanner: &'a mut Scanner, afresh: bool) -> Self {
        Self {
            tree,
            store,
            scanner,
            afresh,
            left: HashMap::new(),
            folders: VecDeque::new(),
            refs_changed: false,
            changes: Vec::new(),
        }
    }

    fn visit_everything(&mut self) -> Result<(), Error> {
        let top = Path::new("");
        self.watch(top);
        let entries = list(&self.tree.root, usize::MAX).unwrap_or_default();
        self.visit_entries(top, Class::Source, entries)?;
        let elsewhere = BTreeSet::from([&self.tree.git.own, &self.tree.git.common]);
        for folder in elsewhere.into_iter().filter(|folder| folder.is_absolute()) {
            self.visit(folder.clone(), Class::Git, folder.metadata().ok(), self.store.seen(folder)?)?;
        }
        self.refs_changed = true;
        Ok(())
    }

    fn visit_changed(&mut self, mut changed: BTreeSet<PathBuf>) -> Result<(), Error> {
        changed.iter().for_each(|path| self.scanner.rules.notice(path));
        changed.extend(self.scanner.linked.iter().cloned());
        let units: BTreeSet<PathBuf> = changed.into_iter().map(|path| self.unit_of(path)).collect();
        let mut last: Option<PathBuf> = None;
        for path in units {
            let Some(parent) = path.parent() else { continue };
            // A folder that is visited is read in full, and one that is not in the picture has no entries in it.
            let is_covered = last.as_ref().is_some_and(|last| path.starts_with(last));
            let is_recorded = !matches!(self.tree.git.part(&path), Part::Refs | Part::Objects);
            if is_covered || (is_recorded && !self.store.is_known_folder(parent)?) {
                continue;
            }
            let around = self.scanner.rules.class_of(parent, true);
            let about = self.tree.root.join(&path).symlink_metadata().ok();
            self.visit(path.clone(), around, about, self.store.seen(&path)?)?;
            last = Some(path);
        }
        Ok(())
    }

    /// What is read when `path` has changed. A generated folder is kept whole or not at all.
    fn unit_of(&mut self, path: PathBuf) -> PathBuf {
        let is_unit = |folder: &&Path| {
            self.tree.git.part(folder) == Part::Objects
                || self.scanner.rules.class_of(folder, true) == Class::Generated
        };
        path.ancestors().skip(1).take_while(is_unit).last().map(Into::into).unwrap_or(path.clone())
    }

    fn visit_named(&mut self, file: &Path) -> Result<(), Error> {
        let about = disk::entry_at(&self.tree.root, file);
        let seen = self.store.seen(file)?;
        let is_out_of_sight = !self.store.is_known_folder(file.parent().unwrap_or(file))?;
        if !is_out_of_sight || self.tree.git.part(file) != Part::Work || self.tree.hides(file) {
            return Ok(());
        }
        match about {
            Some(about) if about.is_file() => {
                let class = match self.scanner.rules.class_of(file, false) {
                    Class::Source => Class::Source,
                    _ => Class::Ignored,
                };
                self.left.remove(&(class, PathBuf::new()));
                self.read_file(file.into(), class, &about, seen)
            }
            Some(_) => Ok(()),
            None => self.set(file.into(), seen, None),
        }
    }

    fn visit(
        &mut self,
        path: PathBuf,
        around: Class,
        about: Option<Metadata>,
        seen: Option<Seen>,
    ) -> Result<(), Error> {
        match self.tree.git.part(&path) {
            _ if self.tree.hides(&path) => return Ok(()),
            Part::Unrecorded => return Ok(()),
            Part::Refs => {
                self.refs_changed = true;
                return Ok(());
            }
            Part::Objects => {
                self.watch(&path);
                let kept = self.tree.kept_objects().join(path.file_name().unwrap_or_default());
                return copy_folder_of_objects(&self.tree.root.join(&path), &kept);
            }
            _ => {}
        }
        let about = about.filter(|about| about.is_dir() || about.is_file() || about.is_symlink());
        let is_folder = about.as_ref().is_some_and(Metadata::is_dir);
        if !is_folder && seen.as_ref().is_some_and(|seen| seen.entry.is_folder()) {
            for (path, seen) in self.store.seen_under(&path)? {
                self.set(path, Some(seen), None)?;
            }
        }
        let Some(about) = about else { return self.set(path, seen, None) };
        let class = self.scanner.rules.class_in(around, &path, is_folder);
        if !is_folder {
            return self.read_file(path, class, &about, seen);
        }
        self.folders.push_back(Folder { path, class, around, about, seen });
        Ok(())
    }

    fn read_folder(&mut self, folder: Folder) -> Result<(), Error> {
        let Folder { path, class, around, about, seen } = folder;
        let tops_generated = class == Class::Generated && around != class;
        let full = self.tree.root.join(&path);
        let as_seen = |entry| Some(Seen { entry, class, stamp: String::new() });
        let before = seen.as_ref().map(|seen| &seen.entry);
        let was_read = matches!(before, Some(Entry::Folder { .. }));
        if !self.afresh && before == Some(&Entry::unkept(&about)) {
            return Ok(());
        }
        if tops_generated && !fits(&full, self.scanner.rules.allowance(class)) {
            if was_read {
                self.store
                    .seen_under(&path)?
                    .iter()
                    .try_for_each(|(path, _)| self.store.set_seen(path, None))?;
            }
            self.scanner.watcher.iter().for_each(|watcher| watcher.unwatch(&path));
            return self.set(path, seen, as_seen(Entry::unkept(&about)));
        }
        let is_unlimited = was_read || class == Class::Generated || self.scanner.rules.holds_tracked(&path);
        let least = if class == Class::Ignored && around == Class::Source { FEW_ENTRIES } else { 0 };
        let most = if is_unlimited { usize::MAX } else { self.left(class, &path).entries.max(least) };
        // Watched before it is listed, so that no new entry falls between the two.
        let entries = (most > 0).then(|| self.watch(&path)).and_then(|()| list(&full, most));
        let entry = if entries.is_some() || was_read { Entry::folder(&about) } else { Entry::unkept(&about) };
        self.set(path.clone(), seen, as_seen(entry))?;
        entries.map_or(Ok(()), |entries| self.visit_entries(&path, class, entries))
    }

    fn visit_entries(&mut self, folder: &Path, class: Class, entries: Vec<DirEntry>) -> Result<(), Error> {
        self.scanner.rules.forget(folder);
        let left = self.left(class, folder);
        left.entries = left.entries.saturating_sub(entries.len());
        self.refs_changed |= folder == self.tree.git.common;
        let mut seen: HashMap<PathBuf, Seen> = self.store.seen_in(folder)?.into_iter().collect();
        for entry in entries {
            let path = folder.join(entry.file_name());
            let seen = seen.remove(&path);
            // On Windows, what a listing says of a file can be out of date.
            let about = if cfg!(windows) { entry.path().symlink_metadata() } else { entry.metadata() };
            self.visit(path, class, about.ok(), seen)?;
        }
        seen.into_iter().try_for_each(|(path, seen)| self.visit(path, class, None, Some(seen)))
    }

    fn read_file(
        &mut self,
        path: PathBuf,
        class: Class,
        about: &Metadata,
        seen: Option<Seen>,
    ) -> Result<(), Error> {
        if class == Class::Source && disk::has_other_names(about) {
            self.scanner.linked.insert(path.clone());
        }
        let mut stamp = stamp(about);
        let unkept = Entry::unkept(about);
        let afresh = self.afresh;
        let left = self.left(class, &path);
        let same = seen.as_ref().filter(|seen| match seen.entry {
            Entry::Unkept { .. } => !afresh && seen.entry == unkept,
            _ => seen.stamp == stamp,
        });
        if let Some(same) = same {
            left.take(if afresh { about.len() } else { 0 });
            let same = Seen { class, ..same.clone() };
            return self.set(path, seen, Some(same));
        }
        // A second write within one tick of the clock would leave the stamp as it is.
        if is_recent(about) {
            stamp.push('?');
        }
        let fits =
            about.len() <= Rules::file_limit(class) && (class == Class::Generated || left.take(about.len()));
        let mut entry = None;
        if fits {
            entry = self.store.keep_file(&self.tree.root.join(&path), about)?;
        }
        // A file that was only made unreadable, or has come to be ignored, still has the content that is kept.
        let earlier = seen.as_ref().filter(|seen| seen.stamp.starts_with(&(content_stamp(about) + " ")));
        let entry = match (entry, earlier.map(|seen| &seen.entry)) {
            (Some(entry), _) => entry,
            (None, Some(Entry::File { chunks, .. })) => {
                Entry::File { mode: permissions(about), chunks: chunks.clone() }
            }
            (None, _) => unkept,
        };
        self.set(path, seen, Some(Seen { entry, class, stamp }))
    }

    fn read_refs(&mut self) -> Result<(), Error> {
        let refs = self.tree.git.read_refs(&self.tree.root, |folder| self.watch(folder));
        let mut seen: HashMap<PathBuf, Seen> =
            self.store.seen_under(&self.tree.git.refs())?.into_iter().collect();
        for (path, value) in refs {
            let now = Seen { entry: Entry::Ref { value }, class: Class::Git, stamp: String::new() };
            let seen = seen.remove(&path);
            self.set(path, seen, Some(now))?;
        }
        seen.into_iter().try_for_each(|(path, seen)| self.set(path, Some(seen), None))
    }

    fn set(&mut self, path: PathBuf, before: Option<Seen>, after: Option<Seen>) -> Result<(), Error> {
        let Some(class) = after.as_ref().or(before.as_ref()).map(|seen| seen.class) else { return Ok(()) };
        if before != after {
            self.store.set_seen(&path, after.as_ref())?;
        }
        let [before, after] = [before, after].map(|seen| seen.map(|seen| seen.entry));
        if before != after {
            self.changes.push(Change::new(path, before, after, class));
        }
        Ok(())
    }

    fn left(&mut self, class: Class, path: &Path) -> &mut Allowance {
        self.left
            .entry((class, Rules::account_of(class, path).into()))
            .or_insert_with(|| self.scanner.rules.allowance(class))
    }

    fn watch(&self, folder: &Path) {
        self.scanner.watcher.iter().for_each(|watcher| watcher.watch(&self.tree.root, folder));
    }
}

/// A folder's entries in order, unless it cannot be read or has more than `most`.
fn list(folder: &Path, most: usize) -> Option<Vec<DirEntry>> {
    let entries = fs::read_dir(folder).ok()?.take(most.saturating_add(1));
    let mut entries: Vec<DirEntry> = entries.collect::<Result<_, _>>().ok()?;
    entries.sort_by_cached_key(DirEntry::file_name);
    (entries.len() <= most).then_some(entries)
}

/// Whether all that is under a folder is within an allowance.
fn fits(top: &Path, mut left: Allowance) -> bool {
    let mut folders = vec![top.to_path_buf()];
    while let Some(folder) = folders.pop() {
        let Some(entries) = list(&folder, left.entries) else { return false };
        left.entries -= entries.len();
        for entry in entries {
            match entry.metadata() {
                Ok(about) if about.is_dir() => folders.push(entry.path()),
                Ok(about) if about.len() > left.bytes.min(Rules::file_limit(Class::Generated)) => {
                    return false;
                }
                Ok(about) => left.bytes -= about.len(),
                Err(_) => {}
            }
        }
    }
    true
}

/// Differs once anything about a file has changed.
pub(super) fn stamp(about: &Metadata) -> String {
    let changed = disk::changed_at(about).duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    format!("{} {} {}", content_stamp(about), changed.as_nanos(), disk::mode(about))
}

/// The same, unless the file is so new that another write might leave its stamp as it is.
pub fn settled_stamp(about: &Metadata) -> Option<String> {
    (!is_recent(about)).then(|| stamp(about))
}

fn is_recent(about: &Metadata) -> bool {
    let is_coarse = disk::written_at(about).1 % 1_000_000 == 0;
    let tick = if is_coarse { disk::TIME_STEP } else { Duration::from_millis(20) };
    disk::changed_at(about).elapsed().map_or(true, |age| age < tick)
}
