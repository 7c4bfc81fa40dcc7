//! Which paths of a tree have changed, as inotify tells it.

use crate::sys::inotify::{Queue, is_local};
use crate::sys::{disk, lock};
use rustix::fs::inotify::{ReadFlags, WatchFlags};
use rustix::io::Errno;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

/// Past this many changed paths, a scan is as quick.
const MOST: usize = 100_000;

pub struct Watcher {
    queue: Queue,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    folders: HashMap<i32, PathBuf>,
    changed: BTreeSet<PathBuf>,
    /// Events were lost since the last [`Watcher::take`].
    overflowed: bool,
    /// Some folder could not be watched.
    incomplete: bool,
}

impl Watcher {
    /// `None` where the tree cannot be watched.
    pub fn new(root: &Path) -> Option<Self> {
        is_local(root).then_some(())?;
        Some(Self { queue: Queue::open()?, state: Mutex::default() })
    }

    /// Watches the entries of one folder, which `root.join(folder)` names.
    pub fn watch(&self, root: &Path, folder: &Path) {
        let mut state = lock(&self.state);
        match self.queue.watch(&root.join(folder), WatchFlags::EXCL_UNLINK) {
            Ok(watch) => drop(state.folders.insert(watch, folder.into())),
            // The folder around it tells when that is different.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
            Err(_) => state.incomplete = true,
        }
    }

    /// Stops watching a folder and all under it.
    pub fn unwatch(&self, top: &Path) {
        for (watch, _) in lock(&self.state).folders.extract_if(|_, folder| folder.starts_with(top)) {
            self.queue.unwatch(watch);
        }
    }

    /// The paths that changed since the last call. `None` if any might have.
    pub fn take(&self) -> Option<BTreeSet<PathBuf>> {
        let mut state = lock(&self.state);
        self.read(&mut state, |_| {});
        let changed = std::mem::take(&mut state.changed);
        let overflowed = std::mem::take(&mut state.overflowed);
        (!overflowed && !state.incomplete).then_some(changed)
    }

    /// Waits for changes, and tells of them without taking them. An empty path stands for any.
    pub fn wait(&self, longest: Duration) -> BTreeSet<PathBuf> {
        self.queue.wait(longest);
        let mut state = lock(&self.state);
        let mut news = BTreeSet::new();
        self.read(&mut state, |path| news.extend([path.to_path_buf()]));
        news.extend((state.overflowed || state.incomplete).then(PathBuf::new));
        news
    }

    fn read(&self, state: &mut State, mut tell: impl FnMut(&Path)) {
        // A process that writes all the time must not keep this from returning.
        let is_complete = self.queue.read(MOST, |event| {
            let Some(folder) = state.folders.get(&event.wd()) else { return };
            match event.file_name() {
                Some(name) if state.changed.len() < MOST => {
                    let path = folder.join(disk::from_git(name.to_bytes()));
                    tell(&path);
                    state.changed.insert(path);
                }
                Some(_) => state.overflowed = true,
                // Nothing above the top of the tree is watched.
                None => state.overflowed |= folder.as_os_str().is_empty(),
            }
            if event.events().contains(ReadFlags::IGNORED) {
                state.folders.remove(&event.wd());
            }
        });
        state.overflowed |= !is_complete;
    }
}
