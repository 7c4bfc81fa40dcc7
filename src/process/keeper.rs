//! The keeper: this executable, run again as a small process that starts every child.
//!
//! For each command it forks a minder, which starts the command, keeps track of its orphans and lives for as
//! long as any of them does. When a minder's socket closes, because crewhand dropped it or died, it
//! ends them all. The keeper does the same for whatever a killed minder left.

use super::{Sandbox, descent};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::thread;
use std::time::Duration;

/// The keeper's `argv[0]`. It does not hold "crewhand", so that `pkill crewhand` leaves it to clean up.
pub const NAME: &str = "crew-keeper";

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(500);

/// The one line that crewhand writes to a minder.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    pub sandbox: Option<Sandbox>,
}

/// The lines that a minder writes back.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started {
        minder: u32,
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

/// Serves requests on standard input, a socket, until it closes.
pub fn serve() -> ! {
    extern "C" fn carry_on(_: libc::c_int) {}
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"crew-keeper");
    descent::gather();
    // SAFETY: the handler does nothing. Unlike an ignored signal, it is not inherited by commands.
    unsafe {
        for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, carry_on as *const () as libc::sighandler_t);
        }
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
    }
    while let Some(mut fds) = receive() {
        // SAFETY: this process has one thread, so its copy may do anything.
        if fds.len() >= 3 && unsafe { libc::fork() } == 0 {
            let further = fds.split_off(3);
            if let Ok([control, stdout, stderr]) = <[OwnedFd; 3]>::try_from(fds) {
                drop(mind(control.into(), further, stdout, stderr));
            }
            std::process::exit(0);
        }
    }
    thread::spawn(|| end_descendants(None));
    reap(|_, _| {});
    std::process::exit(0)
}

/// The descriptors of the next command: its socket, its output, its errors, and further perhaps its input
/// and its Landlock ruleset.
fn receive() -> Option<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
    let mut extras = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(
            rustix::stdio::stdin(),
            &mut [IoSliceMut::new(&mut [0])],
            &mut extras,
            RecvFlags::empty(),
        )
    });
    received.ok().filter(|message| message.bytes > 0)?;
    let fds: Vec<OwnedFd> = match extras.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(fds)) => fds.collect(),
        _ => Vec::new(),
    };
    for fd in &fds {
        let _ = rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC);
    }
    Some(fds)
}

/// A minder's whole life.
fn mind(control: UnixStream, further: Vec<OwnedFd>, stdout: OwnedFd, stderr: OwnedFd) -> io::Result<()> {
    // SAFETY: restores the default, under which children can be waited for.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    descent::gather();
    // Lets go of the keeper's socket, so that crewhand notices if the keeper dies.
    rustix::stdio::dup2_stdin(rustix::stdio::stderr())?;
    let report = |report: Report| (&control).write_all(&[serde_json::to_vec(&report)?, vec![b'\n']].concat());
    let mut orders = BufReader::new(control.try_clone()?);
    let mut line = String::new();
    orders.read_line(&mut line)?;
    let pid = match start(serde_json::from_str(&line)?, further, stdout, stderr) {
        Ok(pid) => pid,
        Err(error) => {
            return report(Report::Failed { errno: error.raw_os_error(), message: error.to_string() });
        }
    };
    drop(report(Report::Started { minder: std::process::id() }));
    let leader = Pid::from_raw(pid.cast_signed());
    let ender = thread::Builder::new().spawn(move || {
        drop(io::copy(&mut orders, &mut io::sink()));
        end_descendants(leader);
    });
    if ender.is_err() {
        signal_descendants(leader, Signal::KILL);
    }
    #[cfg(target_os = "macos")]
    descent::follow();
    reap(|pid, code| {
        if Some(pid) == leader {
            drop(report(Report::Exited { code, survived: descent::any_left() }));
        }
    });
    Ok(())
}

/// `/dev/null` or, in a root file system that has none, a pipe that nobody writes to.
pub(super) fn nothing() -> io::Result<OwnedFd> {
    let null = File::options().read(true).write(true).open("/dev/null");
    null.map(OwnedFd::from).or_else(|_| io::pipe().map(|(reader, _)| reader.into()))
}

fn start(request: Request, mut further: Vec<OwnedFd>, stdout: OwnedFd, stderr: OwnedFd) -> io::Result<u32> {
    let mut command = std::process::Command::new(&request.program);
    #[cfg(target_os = "macos")]
    if let Some(sandbox) = &request.sandbox {
        command = std::process::Command::new(super::seatbelt::PROGRAM);
        command.args(super::seatbelt::arguments(sandbox)).arg(&request.program);
    }
    command.args(request.args).current_dir(request.cwd).env_clear().envs(request.env).process_group(0);
    #[cfg(target_os = "linux")]
    if let Some(sandbox) = &request.sandbox {
        super::landlock::confine(&mut command, sandbox, further.pop().ok_or(io::ErrorKind::InvalidInput)?)?;
    }
    command.stdin(further.pop().map_or_else(nothing, Ok)?).stdout(stdout).stderr(stderr);
    Ok(command.spawn()?.id())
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
    descent::outlast();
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
    let Some(found) = descent::descendants() else {
        // With no list of processes, the command's process group is all that can be found.
        let _ = group.map(|group| rustix::process::kill_process_group(group, signal));
        return;
    };
    for pid in found.into_iter().filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}
