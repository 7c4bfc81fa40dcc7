//! The sandbox on Linux: Landlock for files and local sockets, and a seccomp filter to turn the network off.

use super::sandbox::{Grant, Sandbox};
use landlock::{ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath};
use landlock::{Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::thread::CapabilitySet;
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use seccompiler::{SeccompFilter, SeccompRule};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Version 1 forbids moving a file between folders, which every build does.
const OLDEST: ABI = ABI::V2;
const NEWEST: ABI = ABI::V9;

pub fn is_available() -> bool {
    static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_all(OLDEST)).and_then(Ruleset::create).is_ok()
    });
    *AVAILABLE
}

/// Makes the command enter the sandbox as it starts, or else fail to start.
pub fn confine(command: &mut std::process::Command, sandbox: &Sandbox) -> io::Result<()> {
    let mut rules = Some(rules(sandbox).map_err(io::Error::other)?);
    let filter = (!sandbox.network).then(no_network).transpose().map_err(io::Error::other)?;
    let enter = move || {
        let status = rules.take().map(RulesetCreated::restrict_self);
        if !matches!(status, Some(Ok(status)) if status.ruleset != RulesetStatus::NotEnforced) {
            return Err(io::Error::from_raw_os_error(libc::ENOTSUP));
        }
        if let Some(filter) = &filter {
            seccompiler::apply_filter(filter).map_err(io::Error::other)?;
        }
        drop_privileges()
    };
    // SAFETY: a minder has one thread when it starts its command, so the copy may do anything.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

fn rules(sandbox: &Sandbox) -> Result<RulesetCreated, landlock::RulesetError> {
    let handled = AccessFs::from_all(NEWEST) & !AccessFs::IoctlDev;
    let write = handled & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let read = AccessFs::ReadFile | AccessFs::Execute;
    let hidden: Vec<&Path> = sandbox.hidden.iter().map(Path::new).collect();

    // Names can be listed everywhere, since many tools list each parent of their folder.
    let mut granted: Vec<(PathBuf, BitFlags<AccessFs>)> = vec![("/".into(), AccessFs::ReadDir.into())];
    granted.extend(around("/".into(), &hidden).into_iter().map(|path| (path, read)));
    for (path, grant) in &sandbox.grants {
        match grant {
            Grant::Read => granted.push((path.into(), read)),
            Grant::Connect => granted.push((path.into(), AccessFs::ResolveUnix.into())),
            Grant::Write => granted.push((path.into(), write)),
            Grant::WriteAround => {
                granted.extend(around(path.into(), &hidden).into_iter().map(|path| (path, write)))
            }
        }
    }
    let mut rules = Ruleset::default().handle_access(handled)?.create()?;
    for (path, access) in granted {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        if let Ok(file) = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            rules = rules.add_rule(PathBeneath::new(file, access))?;
        }
    }
    Ok(rules)
}

/// The fewest paths that cover all of `path` but what is hidden. Landlock can only grant.
fn around(path: PathBuf, hidden: &[&Path]) -> Vec<PathBuf> {
    let inside: Vec<&Path> = hidden.iter().copied().filter(|hidden| hidden.starts_with(&path)).collect();
    if inside.is_empty() {
        return vec![path];
    }
    if inside.contains(&path.as_path()) {
        return Vec::new();
    }
    std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|entry| around(entry.path(), &inside))
        .collect()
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
