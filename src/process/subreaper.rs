//! Finding all that a process started, on Linux: it adopts their orphans, so each stays its descendant.

use rustix::process::{WaitId, WaitIdOptions};
use std::collections::HashMap;

/// From now on, what this process starts can be found.
pub fn track_descendants() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Whether any is left, once the command itself has been waited for.
pub fn any_left() -> bool {
    let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    rustix::process::waitid(WaitId::All, look).is_ok()
}

/// `None` without `/proc`.
pub fn descendants() -> Option<Vec<u32>> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").ok()?.flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        if let Some(parent) = parent_of(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    if children.is_empty() {
        return None;
    }
    let mut found = Vec::new();
    let mut parents = vec![std::process::id()];
    while let Some(parent) = parents.pop() {
        let own = children.remove(&parent).unwrap_or_default();
        found.extend(&own);
        parents.extend(own);
    }
    Some(found)
}

/// Whether this reaper's command started the process.
pub fn descends_from(reaper: u32, pid: u32) -> bool {
    std::iter::successors(Some(pid), |pid| parent_of(*pid)).take(64).any(|pid| pid == reaper)
}

/// The parent of a live process.
pub fn parent_of(pid: u32) -> Option<u32> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name, in brackets, may hold anything. After it come the state and the parent.
    let after_name = std::str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    after_name.split_whitespace().nth(1)?.parse().ok().filter(|parent| *parent != 0)
}
