//! One worktree's folders on the disk, and the copying into them of all that no snapshot holds.
//!
//! ```text
//! worktrees/1/shop/           the worktree
//! worktrees/1/shop.json       its record
//! worktrees/1/shop.own/       crewhand's index of it, and its copies of folders outside the repository
//! worktrees/1/library         a link to each neighbour of the user's tree, for paths such as ../library
//! ```

use super::kind::Kind;
use super::listing::{Entry, Folder, Scan};
use super::mirror::{Copies, Mirror, remove};
use super::record::Record;
use super::view::View;
use crate::sys::git::pointer;
use crate::sys::{Relocation, disk, lock};
use crate::workspace::git::own_folder_of;
use crate::workspace::{At, Error, Slot};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use tokio_util::sync::CancellationToken;

/// A folder with more entries is no parent of related projects, and none of them is linked.
const NEIGHBOUR_LIMIT: usize = 1_000;

pub struct WorktreeDir {
    pub root: PathBuf,
    /// `None` for a worktree of release 0.1.0, which is finished with and never reused.
    pub number: Option<usize>,
    slot: Option<Slot>,
    /// Held for the whole of a copy, which goes on for a moment after its caller is cancelled.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When this process first filled it.
    created: Option<SystemTime>,
    tree: Copies,
    outside: Copies,
    /// Takes the place of the user's files, once `setup` has run.
    clean: Option<Sources>,
}

/// The listings for the worktree, and for its folder of outside things.
#[derive(Clone)]
struct Sources {
    tree: Arc<Folder>,
    outside: Arc<Folder>,
}

impl WorktreeDir {
    pub fn new(number: usize, slot: Slot, name: &OsStr) -> Self {
        Self { root: slot.root.join(name), number: Some(number), slot: Some(slot), state: Mutex::default() }
    }

    pub fn unpooled(root: &Path) -> Self {
        Self { root: root.into(), number: None, slot: None, state: Mutex::default() }
    }

    pub fn outside_folder(&self) -> PathBuf {
        own_folder_of(&self.root).join("outside")
    }

    /// Whether it holds the files of an earlier use by this process.
    pub fn is_filled(&self) -> bool {
        lock(&self.state).created.is_some()
    }

    /// Starts from nothing but links to the neighbours of the user's tree.
    pub fn create(&self, users_root: &Path, common_dir: &Path) -> Result<(), Error> {
        self.erase(common_dir)?;
        let own = own_folder_of(&self.root);
        disk::make_private_folder(&own).and_then(|()| fs::create_dir(&self.root)).at(&self.root)?;
        let neighbours = users_root.parent().and_then(|parent| fs::read_dir(parent).ok());
        let neighbours: Vec<_> =
            neighbours.into_iter().flatten().flatten().take(NEIGHBOUR_LIMIT + 1).collect();
        for neighbour in neighbours.iter().filter(|_| neighbours.len() <= NEIGHBOUR_LIMIT) {
            let link = self.root.with_file_name(neighbour.file_name());
            let is_hidden = neighbour.file_name().as_encoded_bytes().starts_with(b".");
            if !is_hidden
                && link != Record::file(&self.root)
                && Kind::of_entry(&neighbour.path()) != Kind::Build
            {
                // The names that are taken stay as they are, and Windows may allow no links.
                drop(disk::symlink(neighbour.path(), link));
            }
        }
        lock(&self.state).created = Some(SystemTime::now());
        Ok(())
    }

    /// Makes the copies equal their sources again: all of them, or `only` these, by their whole paths.
    pub fn sync(
        &self,
        view: &View,
        only: Option<&[PathBuf]>,
        cancel: &CancellationToken,
    ) -> Result<(), Error> {
        let state = &mut *lock(&self.state);
        let unmoved = Relocation::default();
        let (sources, mirror) = match &state.clean {
            Some(clean) => (clean.clone(), Mirror { relocation: &unmoved, latest: None, cancel }),
            None => {
                // Every copy is older than every file of the snapshot. So a build keeps its dependencies and
                // remakes the project's own code, whose products may have the user's paths compiled in.
                let latest = state.created.map(|created| created - disk::TIME_STEP);
                let sources = Sources { tree: view.inventory.tree.clone(), outside: view.outside.clone() };
                (sources, Mirror { relocation: &view.isolation.relocation, latest, cancel })
            }
        };
        let sync = |listing: &Folder, target: &Path, copies: &mut Copies| match only {
            Some(paths) => mirror.sync(&part_of(listing, target, paths), target, copies),
            None => mirror.sync(listing, target, copies),
        };
        sync(&sources.tree, &self.root, &mut state.tree)?;
        sync(&sources.outside, &self.outside_folder(), &mut state.outside)
    }

    /// Deletes what an earlier use left among `untracked`, which count from the top of the worktree.
    pub fn remove_litter(&self, view: &View, untracked: Vec<PathBuf>) -> Result<(), Error> {
        let state = lock(&self.state);
        let listing = state.clean.as_ref().map_or(&view.inventory.tree, |clean| &clean.tree);
        let mut waiting = untracked;
        while let Some(path) = waiting.pop() {
            let whole = self.root.join(&path);
            match listing.get(&path) {
                None => remove(&whole).at(&whole)?,
                Some(Entry::Folder(folder)) if folder.partial => {
                    waiting.extend(
                        fs::read_dir(&whole).at(&whole)?.flatten().map(|found| path.join(found.file_name())),
                    );
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// From now on, a sync restores `untracked` and the outside folders as they are now.
    pub fn keep_as_clean(&self, untracked: &[PathBuf], cancel: &CancellationToken) -> Result<(), Error> {
        let state = &mut *lock(&self.state);
        let mirror = Mirror { relocation: &Relocation::default(), latest: None, cancel };
        let keep = |top: &Path, paths: &[PathBuf], name: &str| {
            let kept = own_folder_of(&self.root).join(name);
            let present = list(top, paths);
            remove(&kept).at(&kept)?;
            mirror.sync(&present, &kept, &mut Copies::default())?;
            let clean = list(&kept, paths);
            Ok::<_, Error>((Copies::of_equal(&clean, &present), clean))
        };
        let outside_folder = self.outside_folder();
        let found = fs::read_dir(&outside_folder).at(&outside_folder)?.flatten();
        let names: Vec<PathBuf> = found.map(|found| found.file_name().into()).collect();
        let (tree_copies, tree) = keep(&self.root, untracked, "clean-tree")?;
        let (outside_copies, outside) = keep(&outside_folder, &names, "clean-outside")?;
        state.tree = tree_copies;
        state.outside = outside_copies;
        state.clean =
            Some(Sources { tree: tree.into(), outside: Folder { partial: false, ..outside }.into() });
        Ok(())
    }

    pub fn has_clean(&self) -> bool {
        lock(&self.state).clean.is_some()
    }

    pub fn forget_clean(&self) {
        lock(&self.state).clean = None;
    }

    /// Deletes all of it, and last of all its record.
    pub fn erase(&self, common_dir: &Path) -> Result<(), Error> {
        let mut state = lock(&self.state);
        *state = State::default();
        if self.slot.is_none() {
            self.unregister(common_dir)?;
        }
        let own = [self.root.clone(), own_folder_of(&self.root), Record::file(&self.root)];
        let slot = self.slot.as_ref().map(|slot| &slot.root);
        own.iter().chain(slot).try_for_each(|path| remove(path).at(path))
    }

    /// Release 0.1.0 registered its worktrees in the user's repository.
    fn unregister(&self, common_dir: &Path) -> Result<(), Error> {
        for entry in fs::read_dir(common_dir.join("worktrees")).into_iter().flatten().flatten() {
            let named = pointer(&entry.path().join("gitdir"), "");
            if named.is_some_and(|file| disk::resolve(&file) == self.root.join(".git")) {
                remove(&entry.path()).at(&entry.path())?;
            }
        }
        Ok(())
    }
}

fn list(top: &Path, paths: &[PathBuf]) -> Folder {
    let mut listing = Folder::partial(top);
    for path in paths {
        if let Some((entry, _)) = Scan::new(top).run(&top.join(path)) {
            listing.insert(path, entry);
        }
    }
    listing
}

/// The entries for those of `paths` that lie in `target`.
fn part_of(listing: &Folder, target: &Path, paths: &[PathBuf]) -> Folder {
    let mut part = Folder::partial(&listing.source);
    for path in paths.iter().filter_map(|path| path.strip_prefix(target).ok()) {
        if let Some(entry) = listing.get(path) {
            part.insert(path, entry.clone());
        }
    }
    part
}
