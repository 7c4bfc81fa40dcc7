//! Knowing that a folder has not changed, without looking at its files. Only Linux tells this, through inotify.
//!
//! A watch ends with its first event, so a build that writes much costs one event for each folder. A write through
//! a hard link in another folder causes none. So only the user's folders are watched: in a worktree, such a write
//! would reach its next user.

use crate::sys::disk;
use std::fs::Metadata;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use system::Watcher;

/// On the entries of one folder, and not on those of the folders in it.
#[derive(Clone)]
pub struct Watch {
    has_ended: Arc<AtomicBool>,
    identity: u64,
}

impl Watch {
    /// Whether nothing had changed by the last [`Watcher::catch_up`].
    pub fn is_quiet(&self) -> bool {
        !self.has_ended.load(Ordering::Relaxed)
    }

    /// A watch follows its folder when one above it is moved, and another folder may then have its path.
    pub fn is_on(&self, folder: &Metadata) -> bool {
        folder.is_dir() && disk::identity(folder) == self.identity
    }
}

#[cfg(target_os = "linux")]
mod system {
    use super::*;
    use crate::sys::inotify::{self, is_local};
    use crate::sys::{fault, lock};
    use rustix::fs::inotify::WatchFlags;
    use std::collections::HashMap;
    use std::path::Path;
    use std::sync::{Mutex, OnceLock};

    /// The user's editor and the checkpoints draw on the same allowance of watches, so only a quarter is used here.
    const ALLOWANCE: &str = "/proc/sys/fs/inotify/max_user_watches";

    /// It asks nothing of the kernel before its first watch.
    #[derive(Default)]
    pub struct Watcher(OnceLock<Option<Queue>>);

    struct Queue {
        events: inotify::Queue,
        limit: usize,
        /// Whether each has ended, by the kernel's number for it.
        watches: Mutex<HashMap<i32, Arc<AtomicBool>>>,
    }

    impl Queue {
        fn open() -> Option<Self> {
            let allowance: usize = std::fs::read_to_string(ALLOWANCE).ok()?.trim().parse().ok()?;
            let events = inotify::Queue::open()?;
            let queue = Self { events, limit: allowance / 4, watches: Mutex::default() };
            (!fault::pass("folder-watcher")).then_some(queue)
        }
    }

    impl Watcher {
        /// `None` where the folder cannot be watched.
        pub fn watch(&self, folder: &Path) -> Option<Watch> {
            let queue = self.0.get_or_init(Queue::open).as_ref().filter(|_| is_local(folder))?;
            let identity = disk::identity(&folder.symlink_metadata().ok()?);
            // Held until the watch is entered, so that its event is not read first.
            let mut watches = lock(&queue.watches);
            if watches.len() >= queue.limit {
                return None;
            }
            let number = queue.events.watch(folder, WatchFlags::ONESHOT).ok()?;
            Some(Watch { has_ended: watches.entry(number).or_default().clone(), identity })
        }

        /// Ends the watches whose folders have changed.
        pub fn catch_up(&self) {
            let Some(Some(queue)) = self.0.get() else { return };
            let end = |has_ended: Arc<AtomicBool>| has_ended.store(true, Ordering::Relaxed);
            let mut watches = lock(&queue.watches);
            if !queue.events.read(usize::MAX, |event| watches.remove(&event.wd()).into_iter().for_each(end)) {
                watches.drain().for_each(|(_, watch)| end(watch));
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    #[derive(Default)]
    pub struct Watcher(());

    impl Watcher {
        pub fn watch(&self, _: &std::path::Path) -> Option<super::Watch> {
            None
        }

        pub fn catch_up(&self) {}
    }
}
