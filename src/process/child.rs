//! crewhand's side of the keeper: asking it for a child, and holding on to that child.

use super::Command;
use super::keeper::{NAME, Report, Request, Word, nothing};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

/// The longest wait for processes that were told to end. Only one stuck in the kernel takes this long.
const ENDING: Duration = Duration::from_secs(2);

pub type Reader = pipe::Receiver;
pub type Writer = pipe::Sender;
type Reports = Lines<BufReader<UnixStream>>;

/// A running command and all its descendants. Dropping it ends them.
pub struct Child {
    pub stdin: Option<Writer>,
    pub stdout: Option<Reader>,
    /// `None` with `merge_stderr`.
    pub stderr: Option<Reader>,
    reports: Reports,
    minder: u32,
    code: Option<i32>,
    /// The command, or something that it started, may still be running.
    pub(super) lives: bool,
}

/// Tells which processes are a command's, for as long as it lives.
#[derive(Clone)]
pub struct Family(u32);

/// The handle on the keeper process, which starts with the first child. Cheap to clone.
#[derive(Clone)]
pub struct Keeper {
    executable: Arc<Path>,
    link: Arc<Mutex<Link>>,
}

#[derive(Default)]
struct Link {
    socket: Option<UnixStream>,
    /// Forked while the last command ran, so that the next need not wait for it.
    spare: Option<Minder>,
}

/// One that has no command yet. It exits when this is dropped.
struct Minder {
    control: UnixStream,
    /// macOS may discard a socket whose only reference is in flight, so there ours outlasts the journey.
    _in_flight: Option<AbortOnDropHandle<()>>,
}

impl Keeper {
    /// `executable` is crewhand's own.
    pub fn new(executable: PathBuf) -> Self {
        Self { executable: executable.into(), link: Arc::default() }
    }

    pub async fn spawn(&self, command: Command) -> io::Result<Child> {
        tracing::debug!(program = ?command.program, args = ?command.args, "starting a process");
        let stdout = io::pipe()?;
        let stderr = (!command.merge_stderr).then(io::pipe).transpose()?;
        let stdin = command.stdin.then(io::pipe).transpose()?;
        let mut fds = vec![stdout.1.as_fd(), stderr.as_ref().unwrap_or(&stdout).1.as_fd()];
        fds.extend(stdin.as_ref().map(|pipe| pipe.0.as_fd()));
        #[cfg(target_os = "linux")]
        let rules = command.sandbox.as_ref().map(super::ruleset::Rules::of).transpose()?;
        #[cfg(target_os = "linux")]
        fds.extend(rules.as_ref().map(|rules| rules.descriptor.as_fd()));
        let line = request(command)?;
        let spare = self.link.lock().await.spare.take();
        let minder = match spare {
            Some(spare) if send_fds(&spare.control, &fds).await.is_ok() => spare,
            _ => {
                let fresh = self.fork(&mut self.link.lock().await.socket).await?;
                send_fds(&fresh.control, &fds).await?;
                fresh
            }
        };
        let (minder, reports) = minder.order(&line).await?;
        if let Link { socket: socket @ Some(_), spare: spare @ None } = &mut *self.link.lock().await {
            *spare = self.fork(socket).await.ok();
        }
        let reader = |pipe: (io::PipeReader, io::PipeWriter)| Reader::from_owned_fd(pipe.0.into());
        let (stdout, stderr) = (Some(reader(stdout)?), stderr.map(reader).transpose()?);
        let stdin = stdin.map(|pipe| Writer::from_owned_fd(pipe.1.into())).transpose()?;
        Ok(Child { minder, stdin, stdout, stderr, reports, code: None, lives: true })
    }

    /// Ends every child, and returns once they are gone.
    pub async fn close(&self) {
        let mut link = self.link.lock().await;
        link.spare = None;
        if let Some(mut socket) = link.socket.take() {
            drop(socket.shutdown().await);
            drop(timeout(ENDING, socket.read(&mut [0])).await);
        }
    }

    async fn fork(&self, socket: &mut Option<UnixStream>) -> io::Result<Minder> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        self.send(socket, &[theirs.as_fd()]).await?;
        let hold = async move {
            tokio::time::sleep(ENDING).await;
            drop(theirs);
        };
        let _in_flight = cfg!(target_os = "macos").then(|| AbortOnDropHandle::new(tokio::spawn(hold)));
        Ok(Minder { control: asynchronous(ours)?, _in_flight })
    }

    /// Starts the keeper if there is none, or if it has died.
    async fn send(&self, socket: &mut Option<UnixStream>, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        if let Some(socket) = &*socket
            && send_fds(socket, fds).await.is_ok()
        {
            return Ok(());
        }
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut keeper = std::process::Command::new(&*self.executable);
        // It is given no process group, since the leader of one cannot begin a session.
        keeper.arg0(NAME).env_clear();
        keeper.stdin(OwnedFd::from(theirs)).stdout(nothing()?).stderr(nothing()?).spawn()?;
        send_fds(socket.insert(asynchronous(ours)?), fds).await
    }
}

impl Child {
    /// Waits for the command itself, not its descendants. A signal gives 128 plus its number.
    pub async fn wait(&mut self) -> i32 {
        while self.code.is_none() {
            self.code = match next_report(&mut self.reports).await {
                Some(Report::Exited { code, survived }) => {
                    self.lives = survived;
                    Some(code)
                }
                Some(_) => None,
                None => Some(128 + libc::SIGKILL),
            };
        }
        self.code.unwrap_or_default()
    }

    /// Waits until the command and all its descendants are gone.
    pub async fn gone(&mut self) {
        self.wait().await;
        while next_report(&mut self.reports).await.is_some() {}
        self.lives = false;
    }

    /// Ends the command and all its descendants, and returns once they are gone.
    pub async fn end(&mut self) {
        drop(self.reports.get_mut().get_mut().shutdown().await);
        drop(timeout(ENDING, self.gone()).await);
    }

    pub fn family(&self) -> Family {
        Family(self.minder)
    }
}

impl Family {
    pub fn holds(&self, pid: u32) -> bool {
        super::descent::is_minded_by(self.0, pid)
    }
}

impl Minder {
    /// Tells it what to start. Returns its process id and its further reports.
    async fn order(mut self, line: &[u8]) -> io::Result<(u32, Reports)> {
        self.control.write_all(line).await?;
        let mut reports = BufReader::with_capacity(256, self.control).lines();
        match next_report(&mut reports).await {
            Some(Report::Started { minder }) => Ok((minder, reports)),
            Some(Report::Failed { errno: Some(errno), .. }) => Err(io::Error::from_raw_os_error(errno)),
            Some(Report::Failed { message, .. }) => Err(io::Error::other(message)),
            _ => Err(io::Error::other("crewhand's keeper process could not start it")),
        }
    }
}

fn request(command: Command) -> io::Result<Vec<u8>> {
    #[cfg(target_os = "macos")]
    let command = super::seatbelt::around(command);
    let mut line = serde_json::to_vec(&Request {
        program: Word::of(command.program),
        args: command.args.iter().map(Word::of).collect(),
        cwd: Word::of(command.cwd),
        env: command.env.iter().map(|(name, value)| (Word::of(name), Word::of(value))).collect(),
        network: command.sandbox.map(|sandbox| sandbox.network),
    })?;
    line.push(b'\n');
    Ok(line)
}

fn asynchronous(socket: std::os::unix::net::UnixStream) -> io::Result<UnixStream> {
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

async fn send_fds(socket: &UnixStream, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let send = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut extras = SendAncillaryBuffer::new(&mut space);
        extras.push(SendAncillaryMessage::ScmRights(fds));
        Ok(rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut extras, SendFlags::empty())?)
    };
    socket.async_io(Interest::WRITABLE, send).await.map(drop)
}

async fn next_report(reports: &mut Reports) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}
