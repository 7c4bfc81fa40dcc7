//! Running a shell line for a scope: an agent's command, a check, an application to launch.

use super::config_watch::{AllowedChanges, Finding};
use super::redirect::with_pnpm_store;
use super::variables::without_secrets;
use super::{Capture, Child, Command, ConfigWatch, Reader, Sandbox, ShellProgram, Spawner, Writer};
use crate::protocol::{LiveUpdate, PERMISSIONS_VARIABLE, Scope, permissions_for_children};
use crate::sys::{Env, lock};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// The exit code of a command that ran out of time, as `timeout` gives it.
pub const TIMED_OUT: i32 = 124;

/// That of one which SIGKILL ended.
const KILLED: i32 = 137;

/// Nobody is there to page through output, write a message or type a password. Nor does a mere
/// `git status` rewrite the user's index.
const UNATTENDED: [(&str, &str); 7] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
];

/// These name the user's display, which the sandbox closes. Without them, programs choose to run headless.
const DISPLAY_VARIABLES: [&str; 3] = ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"];

impl Command {
    /// A shell line in the scope's folder, environment and sandbox, with output and errors merged. In a sandbox it
    /// gets no variable that looks like a secret, unless the scope says that the user `typed` it.
    pub fn shell(scope: &Scope, line: &str) -> Self {
        let mut command = Self::confined(scope, line);
        if command.sandbox.is_some() {
            command.env = DISPLAY_VARIABLES.iter().fold(command.env, Env::without);
        }
        command
    }

    /// The same with input to type into, and perhaps with a terminal that draws nothing fancy.
    pub fn interactive(self, terminal: bool) -> Self {
        let env = if terminal { self.env.with("TERM", "dumb") } else { self.env };
        // Python holds back what it prints to a pipe.
        Self { stdin: true, terminal, env: env.with("PYTHONUNBUFFERED", "1"), ..self }
    }

    /// A shell line that the user has let out of the sandbox.
    pub fn unsandboxed_shell(scope: &Scope, line: &str) -> Self {
        Self::line(scope, line, &shell_env(scope))
    }

    /// A shell line that starts an application. `on_desktop` makes an environment name its desktop.
    pub fn application(
        scope: &Scope,
        line: &str,
        is_private: bool,
        on_desktop: impl FnOnce(Env) -> Env,
    ) -> Self {
        let mut command = Self::confined(scope, line);
        command.env = on_desktop(command.env);
        if let Some(sandbox) = &mut command.sandbox {
            sandbox.open_desktop(&command.env, !is_private);
        }
        command
    }

    fn confined(scope: &Scope, line: &str) -> Self {
        let (sandbox, env) = Sandbox::of(scope, without_secrets(scope, shell_env(scope)));
        let env = if sandbox.is_some() { with_pnpm_store(env, scope, line) } else { env };
        Self { sandbox: sandbox.map(Box::new), ..Self::line(scope, line, &env) }
    }

    fn line(scope: &Scope, line: &str, env: &Env) -> Self {
        Self { merge_stderr: true, ..ShellProgram::of(env).running(line, &scope.place.cwd, env) }
    }
}

fn shell_env(scope: &Scope) -> Env {
    let env = UNATTENDED.iter().fold(scope.env.clone(), |env, (name, value)| env.with(name, value));
    let env = env.with("PWD", &scope.place.cwd).with("TMPDIR", scope.env.get("TMPDIR").unwrap_or("/tmp"));
    env.with(PERMISSIONS_VARIABLE, permissions_for_children(&scope.run.permissions, &scope.run.gui))
}

/// A command with its output being captured. Dropping it ends the command and its descendants.
pub struct RunningCommand {
    pub(super) capture: Arc<Mutex<Capture>>,
    /// Changes with each piece of output, and at the exit.
    pub(super) activity: watch::Sender<Activity>,
    /// What `tampered` put back without stopping the run, in words for the model.
    pub put_back: Option<String>,
    child: Child,
    /// `None` once every writer has closed it.
    output: Option<Reader>,
    scope: Scope,
    watch: Option<ConfigWatch>,
    /// Of a command with no sandbox, until its caller has stopped waiting for it.
    allowed: Option<AllowedChanges>,
}

#[derive(Default)]
pub(super) struct Activity {
    pub exit_code: Option<i32>,
}

impl RunningCommand {
    /// First catches up with the files that hold secrets, as the output is masked while it arrives.
    pub async fn start(spawner: &Spawner, command: Command, scope: &Scope) -> io::Result<Self> {
        scope.learn_secrets("");
        let watch = command.sandbox.as_ref().and_then(|_| ConfigWatch::start(scope));
        let allowed = command.sandbox.is_none().then(|| AllowedChanges::begin(scope));
        let mut child = spawner.spawn(command).await?;
        Ok(Self {
            capture: Arc::new(Capture::new(scope).into()),
            activity: watch::Sender::default(),
            put_back: None,
            output: child.stdout.take(),
            child,
            scope: scope.clone(),
            watch,
            allowed,
        })
    }

    pub fn capture(&self) -> MutexGuard<'_, Capture> {
        lock(&self.capture)
    }

    pub(super) fn take_input(&mut self) -> Option<Writer> {
        self.child.stdin.take()
    }

    /// Waits until the command itself exits, or gives `None` when `limit` is up.
    pub async fn wait(&mut self, limit: Duration) -> Option<i32> {
        let _waiting = self.scope.heartbeat.waiting();
        let code = tokio::select! {
            code = self.child.wait() => Some(code),
            () = tokio::time::sleep(limit) => None,
            () = pump(&mut self.output, &self.capture, &self.activity, Some(&self.scope)) => None,
        };
        self.drain(true).await;
        if !self.is_writing() {
            self.capture().flush();
        }
        self.activity.send_modify(|activity| activity.exit_code = code);
        code
    }

    /// Says so if git's hooks or config, or crewhand's settings, changed since a sandboxed command started.
    /// The run must then stop as `blocked`.
    pub fn tampered(&mut self) -> Option<String> {
        self.allowed = None;
        let change = match self.watch.as_ref()?.compare(&self.scope) {
            Some(Finding::Alarm(change)) => Some(change),
            Some(Finding::HooksNotInstalled(notice)) => {
                self.put_back = Some(notice);
                None
            }
            None => None,
        };
        // What lives on is looked at again when it ends.
        if change.is_some() || !self.lives() {
            self.watch = None;
        }
        change
    }

    /// Whether the command, or something that it started, may still be running.
    pub fn lives(&self) -> bool {
        self.child.lives
    }

    /// Whether the command, or something that it started, can still write to its output.
    pub fn is_writing(&self) -> bool {
        self.lives() && self.output.is_some()
    }

    pub async fn end(&mut self) {
        self.child.end().await;
        self.drain(false).await;
        self.capture().flush();
    }

    /// Keeps capturing until all that the command started is gone, or `stop` ends it.
    pub(super) async fn run_to_end(mut self, stop: CancellationToken) {
        let code = tokio::select! {
            code = self.child.wait() => Some(code),
            () = stop.cancelled() => None,
            () = pump(&mut self.output, &self.capture, &self.activity, None) => None,
        };
        if code.is_some() && self.lives() {
            self.drain(false).await;
            self.activity.send_modify(|activity| activity.exit_code = code);
            tokio::select! {
                () = self.child.gone() => {}
                () = stop.cancelled() => {}
                () = pump(&mut self.output, &self.capture, &self.activity, None) => {}
            }
        }
        self.end().await;
        // Only a process that is stuck in the kernel has no code by now.
        let code = tokio::time::timeout(Duration::ZERO, self.child.wait()).await.unwrap_or(KILLED);
        self.activity.send_modify(|activity| activity.exit_code = Some(code));
    }

    /// Takes what is in the pipe now. A pipe holds at most 1 MB, so more comes from a writer that stayed.
    #[cfg(unix)]
    async fn drain(&mut self, shown: bool) {
        let shown_to = shown.then_some(&self.scope);
        let mut buffer = [0; 16 << 10];
        for _ in 0..=64 {
            let Some(output) = &self.output else { return };
            match rustix::io::read(output, &mut buffer) {
                Ok(0) => self.output = None,
                Ok(read) => take(&buffer[..read], &self.capture, shown_to),
                Err(_) => return,
            }
        }
    }

    /// Windows cannot say what is in the pipe, so this reads to its end, or for a moment if a writer stayed.
    #[cfg(windows)]
    async fn drain(&mut self, shown: bool) {
        let shown_to = shown.then_some(&self.scope);
        let limit = Duration::from_millis(if self.lives() { 100 } else { 2_000 });
        let until = tokio::time::Instant::now() + limit;
        let mut buffer = vec![0; 16 << 10];
        while let Some(output) = &mut self.output {
            match tokio::time::timeout_at(until, output.read(&mut buffer)).await {
                Ok(Ok(read @ 1..)) => take(&buffer[..read], &self.capture, shown_to),
                Ok(_) => self.output = None,
                Err(_) => return,
            }
        }
    }
}

impl Drop for RunningCommand {
    /// A command that was cancelled or left running may have changed those files too.
    fn drop(&mut self) {
        if let Some(change) = self.tampered() {
            self.scope.warn(change);
        }
    }
}

/// Moves output into the capture. Never returns.
async fn pump(
    output: &mut Option<Reader>,
    capture: &Mutex<Capture>,
    activity: &watch::Sender<Activity>,
    shown_to: Option<&Scope>,
) {
    let mut buffer = Vec::with_capacity(16 << 10);
    while let Some(reader) = output {
        buffer.clear();
        if !matches!(reader.read_buf(&mut buffer).await, Ok(1..)) {
            *output = None;
        }
        take(&buffer, capture, shown_to);
        activity.send_modify(|_| {});
    }
    std::future::pending().await
}

fn take(bytes: &[u8], capture: &Mutex<Capture>, shown_to: Option<&Scope>) {
    let masked = lock(capture).push(bytes);
    if let Some(scope) = shown_to.filter(|_| !masked.is_empty()) {
        scope.live(LiveUpdate::Output(&String::from_utf8_lossy(&masked)));
    }
}
