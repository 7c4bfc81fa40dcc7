//! Finding all that a process started, on macOS: it begins a session, and looks now and then for those that
//! leave it. One that leaves and is orphaned between two looks is lost. `descendants.rs` decides.

use super::descendants::Process;
use crate::sys::lock;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

const LOOK: Duration = Duration::from_millis(250);

/// macOS gives out no higher id, so there are no more processes than this.
const MOST: usize = 100_000;

static SESSIONS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// From now on, what this process starts can be found.
pub fn track_descendants() {
    let _ = rustix::process::setsid();
}

/// Keeps looking, on a thread of its own.
pub fn follow() {
    drop(thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(LOOK);
            descendants();
        }
    }));
}

/// Whether any is left, once the command itself has been waited for.
pub fn any_left() -> bool {
    descendants().is_some_and(|found| !found.is_empty())
}

/// Returns when none is left. They are no children, so they cannot be waited for.
pub fn wait_for_descendants() {
    while any_left() {
        thread::sleep(LOOK);
    }
}

/// `None` if the system does not list its processes.
pub fn descendants() -> Option<Vec<u32>> {
    // Held throughout, so that an older list cannot undo what a newer one showed.
    let mut sessions = lock(&SESSIONS);
    let mut pids = vec![0u32; MOST];
    // SAFETY: the size is that of the buffer, in bytes. The answer is a count of ids.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as i32) };
    pids.truncate(usize::try_from(count).ok().filter(|count| *count > 0)?);
    let all: Vec<Process> = pids.into_iter().filter_map(process).collect();
    Some(super::descendants::descendants(std::process::id(), &all, &mut sessions))
}

/// Whether this reaper's command started the process.
pub fn descends_from(reaper: u32, pid: u32) -> bool {
    let mut line = std::iter::successors(process(pid), |child| process(child.parent)).take(64);
    line.any(|process| process.session == reaper)
}

/// The parent of a live process.
pub fn parent_of(pid: u32) -> Option<u32> {
    Some(process(pid)?.parent).filter(|parent| *parent != 0)
}

/// `None` for one that has ended, even if nobody has waited for it.
fn process(pid: u32) -> Option<Process> {
    let id = i32::try_from(pid).ok().filter(|id| *id > 0)?;
    let size = size_of::<libc::proc_bsdshortinfo>() as i32;
    // SAFETY: all zeroes are valid for the type, which is the one that this request fills in.
    let (filled, about, session) = unsafe {
        let mut about: libc::proc_bsdshortinfo = std::mem::zeroed();
        let filled = libc::proc_pidinfo(id, libc::PROC_PIDT_SHORTBSDINFO, 0, (&raw mut about).cast(), size);
        (filled, about, libc::getsid(id))
    };
    let session = u32::try_from(session).ok()?;
    (filled == size && about.pbsi_status != libc::SZOMB).then_some(Process {
        pid,
        parent: about.pbsi_ppid,
        session,
    })
}
