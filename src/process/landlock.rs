//! Entering the sandbox on Linux: Landlock for files and local sockets, and a seccomp filter to turn the
//! network off.

use rustix::thread::CapabilitySet;
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use seccompiler::{SeccompFilter, SeccompRule};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;

/// Adds a ruleset to those that confine this thread and all that it starts.
pub fn enter(rules: &OwnedFd) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the call takes a descriptor and flags, and touches no memory.
    if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Makes the command enter the sandbox, whose ruleset is `rules`, as it starts, or else fail to start.
pub fn confine(command: &mut std::process::Command, rules: OwnedFd, network: bool) -> io::Result<()> {
    let filter = (!network).then(no_network).transpose().map_err(io::Error::other)?;
    let enter = move || {
        self::enter(&rules)?;
        // The keeper has seen to inherited files, but only where `/proc` lists them.
        // SAFETY: it touches no memory, and closes nothing before the program starts.
        if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } != 0 {
            return Err(io::Error::last_os_error());
        }
        if let Some(filter) = &filter {
            seccompiler::apply_filter(filter).map_err(io::Error::other)?;
        }
        drop_privileges()
    };
    // SAFETY: a reaper has one thread when it starts its command, so the child may do anything.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// Refuses every socket but a local one, and io_uring, which could make one unseen.
fn no_network() -> Result<BpfProgram, seccompiler::BackendError> {
    let remote = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64)?;
    let calls =
        [(libc::SYS_socket, vec![SeccompRule::new(vec![remote])?]), (libc::SYS_io_uring_setup, Vec::new())];
    let refuse = SeccompAction::Errno(libc::EACCES as u32);
    SeccompFilter::new(calls.into(), SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?
        .try_into()
}

/// Leaves root, as in a container, its hold on files and users, and none on the kernel or other processes' memory.
fn drop_privileges() -> io::Result<()> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::KILL
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = rustix::thread::capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
