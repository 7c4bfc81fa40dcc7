//! What a sandboxed command is granted. crewhand draws it up, and the keeper has the kernel enforce it.

use super::redirect::{ToolFolders, around_environments};
use super::sandbox_paths::{GitFolders, SandboxPaths, chosen_folders, real};
use crate::protocol::{AccessLevel, Mode, Scope};
use crate::sys::{Env, fault};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

/// Where an X server that root starts, such as `xvfb-run`'s, compiles its keymap.
const KEYMAPS: &str = "/var/lib/xkb";

/// Local services that builds and tests use. Docker's socket and the buses are left out: each runs any command.
const SERVICES: &[&str] = &[
    "/nix/var/nix/daemon-socket",
    "/run/mysqld",
    "/run/nscd",
    "/run/postgresql",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/tmp/.s.PGSQL.5432",
    "/tmp/mysql.sock",
    "/var/lib/sss/pipes",
];

/// Paths have their links resolved: the keeper grants nothing through a link.
#[derive(Clone, PartialEq)]
pub struct Sandbox {
    /// Everything else can be read.
    pub(super) hidden: Vec<OsString>,
    /// These cannot be written, even where a cache holds them.
    pub(super) read_only: Vec<OsString>,
    pub(super) grants: Vec<(OsString, Grant)>,
    pub(super) network: bool,
    /// It may open windows.
    pub(super) desktop: bool,
    pub(super) domain: SandboxDomain,
}

/// What a command shares with the others of its run. It can signal only those, and connect only to their sockets.
#[derive(Clone, Default, PartialEq)]
pub(super) struct SandboxDomain {
    pub run: String,
    /// The sockets at or under these paths are open, whoever made them.
    pub services: Vec<PathBuf>,
    /// So are the sockets that these writable folders hold when the run's first command starts.
    pub folders: Vec<PathBuf>,
    /// An application there needs the sockets of the user's session.
    pub on_users_desktop: bool,
}

impl SandboxDomain {
    pub fn of(scope: &Scope) -> Self {
        let services = SERVICES.iter().map(PathBuf::from).collect();
        let chosen = chosen_folders(scope).map(|path| {
            // `/var/run` is a link. No command can have made one there.
            if path.starts_with("/var/run") { real(&path).unwrap_or(path) } else { path }
        });
        let folders = chosen.chain([scope.run.place.root.clone()]).collect();
        Self { run: scope.run.id.clone(), services, folders, on_users_desktop: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grant {
    Read,
    /// Connecting to the sockets there.
    Connect,
    Write,
    /// `Write`, less what is hidden or read-only there.
    WriteAround,
}

impl Sandbox {
    /// What a system must have for it.
    pub const NEEDS: &str = if cfg!(target_os = "linux") {
        "Landlock, in Linux 5.19 or later"
    } else if cfg!(target_os = "macos") {
        "Seatbelt, through /usr/bin/sandbox-exec"
    } else {
        "crewhand has none for Windows"
    };

    /// Whether this system has a sandbox.
    pub fn is_available() -> bool {
        #[cfg(target_os = "linux")]
        let available = super::support::has_landlock();
        #[cfg(target_os = "macos")]
        let available = Path::new(super::support::SEATBELT).is_file();
        #[cfg(windows)]
        let available = false;
        available && !fault::pass("sandbox")
    }

    /// Whether the commands of this scope's run are sandboxed, whatever they do.
    pub fn holds(scope: &Scope) -> bool {
        let mode = scope.run.permissions.mode;
        // An outside agent may act without asking, so in `ask` the sandbox is all that holds it.
        let is_outside = scope.role.outside.is_some() && !scope.typed;
        (mode == Mode::Auto || (mode == Mode::Ask && is_outside)) && Self::is_available()
    }

    /// A line that was let through because it only reads is held to that.
    fn holds_to_reading(scope: &Scope) -> bool {
        scope.access_level == AccessLevel::Reading && !scope.typed && scope.run.permissions.mode < Mode::Auto
    }

    /// Whether a command of this scope gets a sandbox.
    pub(super) fn confines(scope: &Scope) -> bool {
        Self::holds(scope) || Self::holds_to_reading(scope) && Self::is_available()
    }

    /// The sandbox for a scope's command, if it gets one, and the environment to go with it.
    pub(super) fn of(scope: &Scope, mut env: Env) -> (Option<Self>, Env) {
        if !Self::confines(scope) {
            return (None, env);
        }
        let reading = Self::holds_to_reading(scope);
        let paths = SandboxPaths::of(scope);
        let SandboxPaths { hidden, scratch, own_temp, .. } = &paths;
        let hidden = hidden.iter().chain(&scope.isolation.hidden).map(Into::into).collect();
        let mut sandbox = Self {
            hidden,
            read_only: Vec::new(),
            grants: Vec::new(),
            network: scope.run.permissions.network && !reading,
            desktop: false,
            domain: SandboxDomain::of(scope),
        };
        let root = &scope.place.root;
        let git = GitFolders::of(&scope.place.root);
        let output = scope.run.output_dir();
        for folder in own_temp.iter().chain([&output]) {
            drop(std::fs::create_dir_all(folder));
        }
        sandbox.grant(Grant::Read, real(&output));
        sandbox.grant(Grant::Connect, SERVICES);
        sandbox.grant(Grant::Write, DEVICES);
        sandbox.grant(Grant::Write, scratch.iter().filter(|folder| !(reading && root.starts_with(folder))));
        // A worker's repository lies in crewhand's own folder.
        sandbox.grant(Grant::Read, [&git.shared]);
        // Git's large-file filter writes there even for a status.
        sandbox.grant(Grant::Write, [git.shared.join("lfs")]);
        sandbox.grant(Grant::Read, &scope.isolation.readable);
        if reading {
            sandbox.grant(Grant::Read, &scope.isolation.writable);
            sandbox.grant(Grant::Read, [root]);
        } else {
            sandbox.grant(Grant::Write, [root, &git.own, &git.shared.join("objects")]);
            sandbox.grant(Grant::Write, &scope.isolation.writable);
            sandbox.grant(Grant::WriteAround, paths.caches(scope));
            sandbox.grant(Grant::Write, [KEYMAPS]);
            let environments = paths.environments(scope);
            sandbox.read_only = environments.iter().map(Into::into).collect();
            if cfg!(target_os = "linux") {
                env = around_environments(env, &environments);
            }
            let tools = ToolFolders::of(scope);
            env = tools.redirect(env);
            sandbox.grant(Grant::Read, [tools.top]);
            sandbox.grant(Grant::Write, [tools.state]);
            sandbox.grant(Grant::Write, (scope.access_level >= AccessLevel::Git).then_some(git.shared));
        }
        (Some(sandbox), own_temp.iter().fold(env, |env, folder| env.with("TMPDIR", folder)))
    }

    /// Adds what an application needs of the desktop that `env` names.
    pub(super) fn open_desktop(&mut self, env: &Env, is_the_users: bool) {
        self.domain.on_users_desktop = is_the_users;
        self.desktop = true;
        let named = |variable| env.get(variable).and_then(|path| real(Path::new(path)));
        self.grant(Grant::WriteAround, named("XDG_RUNTIME_DIR"));
        self.grant(Grant::Read, named("XAUTHORITY").or_else(|| real(&named("HOME")?.join(".Xauthority"))));
        self.grant(Grant::Connect, ["/tmp"]);
    }

    pub(super) fn grant(&mut self, grant: Grant, paths: impl IntoIterator<Item = impl Into<PathBuf>>) {
        self.grants.extend(paths.into_iter().map(|path| (path.into().into(), grant)));
    }
}
