//! crewhand's connections to the keeper, and to the copies of it that hold one run's sandboxed commands.

use super::keeper::{Fork, NAME, nothing};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

/// The longest wait for processes that were told to end. Only one stuck in the kernel takes this long.
pub const ENDING: Duration = Duration::from_secs(2);

/// One keeper process. It starts when it is first needed, and again if it has died. Dropping this ends it.
pub struct KeeperConnection {
    origin: Origin,
    socket: Mutex<Option<UnixStream>>,
    /// Forked while the last command ran, so that the next need not wait for it.
    spare: Mutex<Option<Reaper>>,
}

pub enum Origin {
    /// crewhand's own executable, run again.
    Executable(Arc<Path>),
    /// A copy of another keeper, which has entered this Landlock ruleset.
    #[cfg(target_os = "linux")]
    Confined { parent: Arc<KeeperConnection>, rules: OwnedFd },
}

/// One that has no command yet. It exits when this is dropped.
pub struct Reaper {
    pub control: UnixStream,
    /// macOS may discard a socket whose only reference is in flight, so there crewhand keeps one until it has arrived.
    _in_flight: Option<AbortOnDropHandle<()>>,
}

impl KeeperConnection {
    pub fn new(origin: Origin) -> Arc<Self> {
        Arc::new(Self { origin, socket: Mutex::default(), spare: Mutex::default() })
    }

    /// A reaper that has been handed a command's descriptors.
    pub async fn reaper(&self, fds: &[BorrowedFd<'_>]) -> io::Result<Reaper> {
        let spare = self.spare.lock().await.take();
        if let Some(spare) = spare
            && send_fds(&spare.control, 0, fds).await.is_ok()
        {
            return Ok(spare);
        }
        let fresh = self.fork().await?;
        send_fds(&fresh.control, 0, fds).await?;
        Ok(fresh)
    }

    /// Gets the next reaper ready, unless the keeper has been closed.
    pub async fn fork_spare(&self) {
        let mut spare = self.spare.lock().await;
        if spare.is_none() && self.socket.lock().await.is_some() {
            *spare = self.fork().await.ok();
        }
    }

    /// Ends every child, and returns once they are gone.
    pub async fn close(&self) {
        let mut spare = self.spare.lock().await;
        *spare = None;
        if let Some(mut socket) = self.socket.lock().await.take() {
            drop(socket.shutdown().await);
            drop(timeout(ENDING, socket.read(&mut [0])).await);
        }
    }

    async fn fork(&self) -> io::Result<Reaper> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        self.send(Fork::Reaper, &[theirs.as_fd()]).await?;
        let hold = async move {
            tokio::time::sleep(ENDING).await;
            drop(theirs);
        };
        let _in_flight = cfg!(target_os = "macos").then(|| AbortOnDropHandle::new(tokio::spawn(hold)));
        Ok(Reaper { control: asynchronous(ours)?, _in_flight })
    }

    async fn send(&self, fork: Fork, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut socket = self.socket.lock().await;
        if let Some(socket) = &*socket
            && send_fds(socket, fork as u8, fds).await.is_ok()
        {
            return Ok(());
        }
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        match &self.origin {
            Origin::Executable(executable) => {
                let mut keeper = std::process::Command::new(&**executable);
                // It is given no process group, since the leader of one cannot begin a session.
                keeper.arg0(NAME).env_clear();
                keeper.stdin(OwnedFd::from(theirs)).stdout(nothing()?).stderr(nothing()?).spawn()?;
            }
            #[cfg(target_os = "linux")]
            Origin::Confined { parent, rules } => {
                Box::pin(parent.send(Fork::Spawner, &[theirs.as_fd(), rules.as_fd()])).await?;
            }
        }
        send_fds(socket.insert(asynchronous(ours)?), fork as u8, fds).await
    }
}

fn asynchronous(socket: std::os::unix::net::UnixStream) -> io::Result<UnixStream> {
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

async fn send_fds(socket: &UnixStream, byte: u8, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let send = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut extras = SendAncillaryBuffer::new(&mut space);
        extras.push(SendAncillaryMessage::ScmRights(fds));
        Ok(rustix::net::sendmsg(socket, &[IoSlice::new(&[byte])], &mut extras, SendFlags::empty())?)
    };
    socket.async_io(Interest::WRITABLE, send).await.map(drop)
}
