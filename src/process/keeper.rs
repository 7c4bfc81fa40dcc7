//! The keeper: this executable, run again as a small process that starts every child.
//!
//! Ahead of each command it forks a reaper, which starts the command, keeps track of its orphans and lives for as
//! long as any of them does. When a reaper's socket closes, because crewhand dropped it or died, it
//! ends them all. The keeper does the same for whatever a killed reaper left.

use super::process_tree;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

/// The keeper's `argv[0]`. It does not hold "crewhand", so that `pkill crewhand` leaves it to clean up.
pub const NAME: &str = "crew-keeper";

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(500);

/// What the keeper is to fork. It comes as one byte, with the new process's socket.
#[derive(Clone, Copy)]
pub(super) enum Fork {
    Reaper,
    /// Another keeper, inside the Landlock ruleset that comes after the socket.
    #[cfg(target_os = "linux")]
    Spawner,
}

/// The one line that crewhand writes to a reaper. Before it come the descriptors: the command's output, its
/// errors, and further perhaps its input and its Landlock ruleset.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub program: OsText,
    pub args: Vec<OsText>,
    pub cwd: OsText,
    pub env: Vec<(OsText, OsText)>,
    /// Given with a ruleset.
    pub network: Option<bool>,
    /// Its descriptors are those of a terminal, which is to control it.
    pub terminal: bool,
}

/// Any bytes as text, with a character for each. serde's own form, a list of numbers, is slow to read.
#[derive(Serialize, Deserialize)]
pub(super) struct OsText(String);

impl OsText {
    pub fn of(bytes: impl AsRef<OsStr>) -> Self {
        Self(bytes.as_ref().as_bytes().iter().copied().map(char::from).collect())
    }

    fn bytes(&self) -> OsString {
        OsString::from_vec(self.0.chars().map(|byte| byte as u8).collect())
    }
}

/// The lines that a reaper writes back.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started {
        reaper: u32,
    },
    Failed {
        errno: Option<i32>,
        message: String,
    },
    /// As a shell gives it: 128 plus the signal, if one ended the process.
    Exited {
        code: i32,
        /// Something that it started lives on.
        survived: bool,
    },
}

/// Forks a process for each socket that arrives on standard input, until that closes.
pub fn serve() -> ! {
    extern "C" fn carry_on(_: libc::c_int) {}
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"crew-keeper");
    process_tree::track_descendants();
    keep_inherited_files_from_children();
    // SAFETY: the handler does nothing. Unlike an ignored signal, it is not inherited by commands.
    unsafe {
        for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, carry_on as *const () as libc::sighandler_t);
        }
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
    }
    while let Some((fork, fds)) = receive(rustix::stdio::stdin()) {
        let mut fds = fds.into_iter();
        // SAFETY: this process has one thread, so its copy may do anything.
        if let Some(socket) = fds.next()
            && unsafe { libc::fork() } == 0
        {
            if fork == Fork::Reaper as u8 {
                drop(run_reaper(socket.into()));
                std::process::exit(0);
            }
            #[cfg(target_os = "linux")]
            if fds.next().is_some_and(|rules| super::landlock::enter(&rules).is_ok())
                && rustix::stdio::dup2_stdin(socket).is_ok()
            {
                process_tree::track_descendants();
                continue;
            }
            std::process::exit(1);
        }
    }
    thread::spawn(|| end_descendants(None));
    reap(|_, _| {});
    std::process::exit(0)
}

/// What crewhand's parent left open, as with `3>log`, is none of a command's business.
fn keep_inherited_files_from_children() {
    let listing = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let names = std::fs::read_dir(listing).into_iter().flatten().flatten().map(|entry| entry.file_name());
    for fd in names.filter_map(|name| name.to_str()?.parse::<libc::c_int>().ok()).filter(|fd| *fd > 2) {
        // SAFETY: it sets a flag, and touches no memory.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// The socket's next byte and the descriptors that come with it, or `None` at its end.
fn receive(socket: BorrowedFd<'_>) -> Option<(u8, Vec<OwnedFd>)> {
    let mut byte = [0];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut extras = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut extras, RecvFlags::empty())
    });
    received.ok().filter(|message| message.bytes > 0)?;
    let fds: Vec<OwnedFd> = match extras.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(fds)) => fds.collect(),
        _ => Vec::new(),
    };
    for fd in &fds {
        let _ = rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC);
    }
    Some((byte[0], fds))
}

/// A reaper's whole life.
fn run_reaper(control: UnixStream) -> io::Result<()> {
    // SAFETY: restores the default, under which children can be waited for.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    process_tree::track_descendants();
    // Lets go of the keeper's socket, so that crewhand notices if the keeper dies.
    rustix::stdio::dup2_stdin(rustix::stdio::stderr())?;
    let report = |report: Report| (&control).write_all(&[serde_json::to_vec(&report)?, vec![b'\n']].concat());
    let mut orders = BufReader::new(control.try_clone()?);
    let Some((_, fds)) = receive(control.as_fd()) else { return Ok(()) };
    let mut line = String::new();
    orders.read_line(&mut line)?;
    let pid = match start(serde_json::from_str(&line)?, fds) {
        Ok(pid) => pid,
        Err(error) => {
            return report(Report::Failed { errno: error.raw_os_error(), message: error.to_string() });
        }
    };
    drop(report(Report::Started { reaper: std::process::id() }));
    let leader = Pid::from_raw(pid.cast_signed());
    // Looking for descendants reads the state of every process, which the usual command can be spared.
    static ALL_GONE: AtomicBool = AtomicBool::new(false);
    let ender = thread::Builder::new().spawn(move || {
        drop(io::copy(&mut orders, &mut io::sink()));
        if !ALL_GONE.load(Ordering::Relaxed) {
            end_descendants(leader);
        }
    });
    if ender.is_err() {
        signal_descendants(leader, Signal::KILL);
    }
    #[cfg(target_os = "macos")]
    process_tree::follow();
    reap(|pid, code| {
        if Some(pid) == leader {
            let survived = process_tree::any_left();
            ALL_GONE.store(!survived, Ordering::Relaxed);
            drop(report(Report::Exited { code, survived }));
        }
    });
    Ok(())
}

/// `/dev/null` or, in a root file system that has none, a pipe that nobody writes to.
pub(super) fn nothing() -> io::Result<OwnedFd> {
    let null = File::options().read(true).write(true).open("/dev/null");
    null.map(OwnedFd::from).or_else(|_| io::pipe().map(|(reader, _)| reader.into()))
}

fn start(request: Request, fds: Vec<OwnedFd>) -> io::Result<u32> {
    let mut fds = fds.into_iter();
    let (stdout, stderr) = fds.next().zip(fds.next()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = std::process::Command::new(request.program.bytes());
    command.args(request.args.iter().map(OsText::bytes)).current_dir(request.cwd.bytes());
    if request.terminal {
        // SAFETY: a reaper has one thread when it starts its command, so the child may do anything.
        unsafe { command.pre_exec(super::terminal::take_control) };
    } else {
        command.process_group(0);
    }
    command.env_clear().envs(request.env.iter().map(|(name, value)| (name.bytes(), value.bytes())));
    #[cfg(target_os = "linux")]
    if let Some(network) = request.network {
        super::landlock::confine(&mut command, fds.next_back().ok_or(io::ErrorKind::InvalidInput)?, network)?;
    }
    command.stdin(fds.next().map_or_else(nothing, Ok)?).stdout(stdout).stderr(stderr);
    #[cfg(target_os = "linux")]
    // SAFETY: a reaper has one thread when it starts its command, and sets no variable.
    let started = unsafe { super::vfork::spawn(command) };
    #[cfg(target_os = "macos")]
    let started = command.spawn().map(|child| child.id());
    started
}

/// Returns when no descendant is left.
fn reap(mut exited: impl FnMut(Pid, i32)) {
    while let Ok(Some((pid, status))) =
        rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
    {
        exited(
            pid,
            status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1),
        );
    }
    #[cfg(target_os = "macos")]
    process_tree::wait_for_descendants();
}

/// Goes on until the process exits, which it does once `reap` returns.
fn end_descendants(group: Option<Pid>) {
    signal_descendants(group, Signal::TERM);
    thread::sleep(GRACE);
    loop {
        signal_descendants(group, Signal::KILL);
        thread::sleep(Duration::from_millis(10));
    }
}

fn signal_descendants(group: Option<Pid>, signal: Signal) {
    let Some(found) = process_tree::descendants() else {
        // With no list of processes, the command's process group is all that can be found.
        let _ = group.map(|group| rustix::process::kill_process_group(group, signal));
        return;
    };
    for pid in found.into_iter().filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_reaches_a_reaper_as_it_was_on_one_line() {
        let bytes = OsString::from_vec((0..=255).collect());
        let line = serde_json::to_string(&OsText::of(&bytes)).unwrap();
        assert!(!line.contains('\n'));
        assert_eq!(serde_json::from_str::<OsText>(&line).unwrap().bytes(), bytes);
    }
}
