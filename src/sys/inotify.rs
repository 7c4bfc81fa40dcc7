//! Linux's queue of changes to folders, read on demand.
//!
//! The kernel queues an event before the call that caused it returns. So once a command has ended,
//! [`Queue::read`] has all that it did. A library that reads the queue on a thread of its own cannot say when that is.

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, Event, ReadFlags, WatchFlags};
use rustix::io::Errno;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

/// File systems that only this kernel changes: ext4, btrfs, xfs, tmpfs, overlay, zfs, f2fs and bcachefs. On a
/// shared one, what another machine writes causes no event.
const LOCAL: [u32; 8] =
    [0xef53, 0x9123_683e, 0x5846_5342, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];

/// Whether every change at this path causes an event.
pub fn is_local(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|disk| LOCAL.contains(&(disk.f_type as u32)))
}

pub struct Queue(OwnedFd);

impl Queue {
    pub fn open() -> Option<Self> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Self)
    }

    /// Watches a folder and its entries for any change. Returns the kernel's number for the watch.
    pub fn watch(&self, folder: &Path, more: WatchFlags) -> Result<i32, Errno> {
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let own = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
        let how = WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        inotify::add_watch(&self.0, folder, writes | names | own | how | more)
    }

    pub fn unwatch(&self, watch: i32) {
        inotify::remove_watch(&self.0, watch).ok();
    }

    /// Returns once there is an event to read, or after `longest`.
    pub fn wait(&self, longest: Duration) {
        let timeout = Timespec::try_from(longest).ok();
        rustix::event::poll(&mut [PollFd::new(&self.0, PollFlags::IN)], timeout.as_ref()).ok();
    }

    /// Hands over the queued events, and stops soon after `most`. Returns false if some were lost or left.
    pub fn read(&self, most: usize, mut handle: impl FnMut(&Event)) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        let mut is_complete = true;
        let mut count = 0;
        while count < most || !events.is_buffer_empty() {
            count += 1;
            match events.next() {
                Ok(event) => {
                    is_complete &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
                    handle(&event);
                }
                Err(Errno::INTR) => {}
                Err(error) => return is_complete && error == Errno::AGAIN,
            }
        }
        false
    }
}
