//! Which paths of a tree have changed, as inotify tells it.
//!
//! The kernel queues an event before the call that caused it returns, and the queue is read here on demand. So
//! once a command has ended, [`Watcher::take`] has all that it did. A library that reads the queue on a thread
//! of its own cannot say when that is.

use crate::sys::lock;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

/// File systems that only this kernel changes: ext4, btrfs, xfs, tmpfs, overlay, zfs, f2fs and bcachefs. On a
/// shared one, what another machine writes causes no event.
const LOCAL: [u32; 8] =
    [0xef53, 0x9123_683e, 0x5846_5342, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];

/// Past this many changed paths, a scan is as quick.
const MOST: usize = 100_000;

/// Whether every change at this path causes an event.
pub fn is_local(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|disk| LOCAL.contains(&(disk.f_type as u32)))
}

pub struct Watcher {
    queue: OwnedFd,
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
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, state: Mutex::default() })
    }

    /// Watches the entries of one folder, which `root.join(folder)` names.
    pub fn watch(&self, root: &Path, folder: &Path) {
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let own = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
        let how = WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::EXCL_UNLINK;
        let mut state = lock(&self.state);
        match inotify::add_watch(&self.queue, root.join(folder), writes | names | own | how) {
            Ok(watch) => drop(state.folders.insert(watch, folder.into())),
            // The folder around it tells when that is different.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
            Err(_) => state.incomplete = true,
        }
    }

    /// Stops watching a folder and all under it.
    pub fn unwatch(&self, top: &Path) {
        for (watch, _) in lock(&self.state).folders.extract_if(|_, folder| folder.starts_with(top)) {
            inotify::remove_watch(&self.queue, watch).ok();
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
        let timeout = Timespec::try_from(longest).ok();
        rustix::event::poll(&mut [PollFd::new(&self.queue, PollFlags::IN)], timeout.as_ref()).ok();
        let mut state = lock(&self.state);
        let mut news = BTreeSet::new();
        self.read(&mut state, |path| news.extend([path.to_path_buf()]));
        news.extend((state.overflowed || state.incomplete).then(PathBuf::new));
        news
    }

    fn read(&self, state: &mut State, mut tell: impl FnMut(&Path)) {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        // A process that writes all the time must not keep this from returning.
        for count in 0.. {
            if count >= MOST && events.is_buffer_empty() {
                state.overflowed = true;
                return;
            }
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(error) => return state.overflowed |= error != Errno::AGAIN,
            };
            state.overflowed |= event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            let Some(folder) = state.folders.get(&event.wd()) else { continue };
            match event.file_name() {
                Some(name) if state.changed.len() < MOST => {
                    let path = folder.join(crate::sys::disk::from_git(name.to_bytes()));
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
        }
    }
}
