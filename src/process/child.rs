//! crewhand's side of the keeper: asking it for a child, and holding on to that child.

use super::Command;
use super::connection::{ENDING, KeeperConnection, Origin, Reaper};
use super::keeper::{OsText, Report, Request};
use super::sandbox::SandboxDomain;
use crate::protocol::Scope;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::time::timeout;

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
    reaper: u32,
    code: Option<i32>,
    /// The command, or something that it started, may still be running.
    pub(super) lives: bool,
    _keeper: Arc<KeeperConnection>,
}

/// Tells which processes are a command's, for as long as it lives.
#[derive(Clone)]
pub struct ProcessTree(u32);

/// The handle on the keeper process, which starts with the first child. Cheap to clone.
#[derive(Clone)]
pub struct Spawner {
    keeper: Arc<KeeperConnection>,
    #[cfg(target_os = "linux")]
    domains: Arc<super::domain::SandboxDomains>,
    /// The domain in which a child that has no sandbox is started. With `None`, it is in no run's.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    domain: Option<SandboxDomain>,
}

impl Spawner {
    /// `executable` is crewhand's own.
    pub fn new(executable: PathBuf) -> Self {
        Self {
            keeper: KeeperConnection::new(Origin::Executable(executable.into())),
            #[cfg(target_os = "linux")]
            domains: Arc::default(),
            domain: None,
        }
    }

    /// A keeper whose children the scope's sandboxed commands can connect to, as applications must to a private desktop.
    pub fn within_reach_of(&self, scope: &Scope) -> Self {
        Self { domain: super::Sandbox::holds(scope).then(|| SandboxDomain::of(scope)), ..self.clone() }
    }

    pub async fn spawn(&self, command: Command) -> io::Result<Child> {
        tracing::debug!(program = ?command.program, args = ?command.args, "starting a process");
        let streams = if command.terminal { Streams::of_terminal()? } else { Streams::of_pipes(&command)? };
        let Streams { stdin, stdout, stderr, childs_ends } = streams;
        let fds = childs_ends.iter().map(AsFd::as_fd);
        #[cfg(target_os = "linux")]
        let rules = command.sandbox.as_deref().map(super::ruleset::Rules::of).transpose()?;
        #[cfg(target_os = "linux")]
        let fds = fds.chain(rules.as_ref().map(|rules| rules.descriptor.as_fd()));
        let fds: Vec<_> = fds.collect();
        let keeper = self.keeper.clone();
        #[cfg(target_os = "linux")]
        let keeper = match command.sandbox.as_ref().map(|sandbox| &sandbox.domain).or(self.domain.as_ref()) {
            Some(domain) => self.domains.keeper(domain, &keeper)?,
            None => keeper,
        };
        let line = request(command)?;
        let (reaper, reports) = keeper.reaper(&fds).await?.start(&line).await?;
        keeper.fork_spare().await;
        let stdout = Some(stdout);
        Ok(Child { reaper, stdin, stdout, stderr, reports, code: None, lives: true, _keeper: keeper })
    }

    /// Ends every child, and returns once they are gone.
    pub async fn close(&self) {
        #[cfg(target_os = "linux")]
        self.domains.close().await;
        self.keeper.close().await;
    }
}

/// crewhand's ends of a child's standard streams, and the child's: its output, its errors and perhaps its input.
struct Streams {
    stdin: Option<Writer>,
    stdout: Reader,
    stderr: Option<Reader>,
    childs_ends: Vec<OwnedFd>,
}

impl Streams {
    fn of_pipes(command: &Command) -> io::Result<Self> {
        let (stdout, output) = io::pipe()?;
        let (stderr, errors) = (!command.merge_stderr).then(io::pipe).transpose()?.unzip();
        let (input, stdin) = command.stdin.then(io::pipe).transpose()?.unzip();
        let errors = errors.map_or_else(|| output.try_clone(), Ok)?;
        Ok(Self {
            stdin: stdin.map(|pipe| Writer::from_owned_fd(pipe.into())).transpose()?,
            stdout: Reader::from_owned_fd(stdout.into())?,
            stderr: stderr.map(|pipe| Reader::from_owned_fd(pipe.into())).transpose()?,
            childs_ends: [output.into(), errors.into()].into_iter().chain(input.map(OwnedFd::from)).collect(),
        })
    }

    fn of_terminal() -> io::Result<Self> {
        let (ours, theirs) = super::terminal::open()?;
        Ok(Self {
            stdin: Some(Writer::from_owned_fd_unchecked(ours.try_clone()?)?),
            stdout: Reader::from_owned_fd_unchecked(ours)?,
            stderr: None,
            childs_ends: vec![theirs.try_clone()?, theirs.try_clone()?, theirs],
        })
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

    pub fn process_tree(&self) -> ProcessTree {
        ProcessTree(self.reaper)
    }
}

impl ProcessTree {
    pub fn holds(&self, pid: u32) -> bool {
        super::process_tree::descends_from(self.0, pid)
    }
}

impl Reaper {
    /// Tells it what to start. Returns its process id and its further reports.
    async fn start(mut self, line: &[u8]) -> io::Result<(u32, Reports)> {
        self.control.write_all(line).await?;
        let mut reports = BufReader::with_capacity(256, self.control).lines();
        match next_report(&mut reports).await {
            Some(Report::Started { reaper }) => Ok((reaper, reports)),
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
        program: OsText::of(command.program),
        args: command.args.iter().map(OsText::of).collect(),
        cwd: OsText::of(command.cwd),
        env: command.env.iter().map(|(name, value)| (OsText::of(name), OsText::of(value))).collect(),
        terminal: command.terminal,
        network: command.sandbox.map(|sandbox| sandbox.network),
    })?;
    line.push(b'\n');
    Ok(line)
}

async fn next_report(reports: &mut Reports) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}
