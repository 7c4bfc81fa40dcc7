//! Finding the repository, and running git in it with no hook, prompt or identity of the user's.

pub use crate::sys::disk::from_git as path;

use super::differences::RecentDifferences;
use super::snapshot_cache::SnapshotCache;
use super::{At, Error, Folders, gone};
use crate::process::{Command, Finished, Spawner};
use crate::protocol::Place;
use crate::sys::git::{common_dir, git_dir};
use crate::sys::{Env, disk, text};
use dashmap::DashMap;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tempfile::TempDir;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// The longest that one git command may take, and the longest wait for another process's turn.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

/// Scratch folders this old were left by a process that was killed.
const STALE: Duration = Duration::from_secs(24 * 60 * 60);

/// Settings of the user's that would run their programs, write beside their index or change a result.
const OVERRIDES: &[&str] = &[
    #[cfg(windows)]
    "core.longpaths=true",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "index.sparse=false",
    "submodule.recurse=false",
    "merge.conflictStyle=merge",
    "merge.directoryRenames=false",
    "i18n.commitEncoding=UTF-8",
    "checkout.workers=0",
    // A journal or a merge that names a snapshot must not outlive it in a power cut.
    "core.fsync=loose-object",
    "core.fsyncMethod=batch",
];

/// Set when crewhand is started from a git hook or alias, and meant for that git alone.
const INHERITED: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
];

/// A fixed author and time give the same commit for the same tree. Models see these ids.
const IDENTITY: [(&str, &str); 3] = [("NAME", "crewhand"), ("EMAIL", ""), ("DATE", "1000000000 +0000")];

/// The same, as a commit holds it.
pub const SIGNATURE: &str = "crewhand <> 1000000000 +0000";

#[derive(Clone)]
pub struct Git {
    spawner: Spawner,
    env: Env,
    /// `None` if it is not installed.
    program: Option<PathBuf>,
    system_folders: Arc<OnceLock<Vec<PathBuf>>>,
}

/// One git command, not yet run.
pub struct Call<'a> {
    spawner: &'a Spawner,
    command: Command,
    input: Vec<u8>,
}

pub struct Repository {
    pub git: Git,
    pub place: Place,
    /// The top of the user's tree, where `place` may be a worktree of it.
    pub users_root: PathBuf,
    /// Holds the user's index and HEAD.
    pub git_dir: PathBuf,
    pub folders: Folders,
    /// By the top of the user's tree or of a worktree.
    pub snapshot_caches: Arc<DashMap<PathBuf, Arc<Mutex<SnapshotCache>>>>,
    /// By the arguments that git was asked with.
    pub answers: Arc<DashMap<&'static [&'static str], LastAnswer>>,
    pub recent_differences: Arc<std::sync::Mutex<RecentDifferences>>,
    /// Held while the user's files are written.
    pub writing: ProcessMutex,
    /// Keeps the objects of snapshots from being pruned, from their first use on.
    pub objects_lock: Arc<OnceLock<File>>,
}

/// What git printed, with the stamps that the files which decide it had before.
pub struct Answer {
    pub stamps: Vec<String>,
    pub output: Arc<[u8]>,
}

pub type LastAnswer = Arc<Mutex<Option<Answer>>>;

/// Lets tasks and processes go one at a time.
pub struct ProcessMutex {
    queue: Arc<Mutex<()>>,
    file: PathBuf,
}

pub type ProcessMutexGuard = Arc<(File, OwnedMutexGuard<()>)>;

impl Git {
    pub fn new(spawner: &Spawner, env: &Env) -> Self {
        let mut env = INHERITED.iter().fold(env.clone(), Env::without).with("GIT_TERMINAL_PROMPT", "0");
        for (field, value) in IDENTITY {
            env =
                env.with(format!("GIT_AUTHOR_{field}"), value).with(format!("GIT_COMMITTER_{field}"), value);
        }
        Self { spawner: spawner.clone(), program: env.which("git"), env, system_folders: Arc::default() }
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    /// The folders that may hold the system's settings for git. Which of them does was decided when it was built.
    pub fn system_folders(&self) -> &[PathBuf] {
        self.system_folders.get_or_init(|| {
            let program = self.program.as_deref().map(disk::resolve);
            let prefix = program.as_deref().and_then(|program| program.ancestors().nth(2));
            prefix.into_iter().chain([Path::new("/")]).map(|prefix| prefix.join("etc")).collect()
        })
    }

    /// The top of the repository that looks after `folder`. One that ignores the folder does not.
    pub async fn top_of(&self, folder: &Path) -> Option<PathBuf> {
        self.program.as_ref()?;
        let top = folder.ancestors().find(|top| git_dir(top).is_some())?;
        if top != folder {
            let ignored = self.at(folder, &["check-ignore", "-q", "."]).finish(&[1]).await;
            ignored.ok()?;
        }
        Some(top.into())
    }

    pub fn at(&self, folder: &Path, args: &[&str]) -> Call<'_> {
        let program = self.program.clone().unwrap_or_else(|| "git".into());
        let overrides = OVERRIDES.iter().flat_map(|setting| ["-c", setting]);
        let command = Command::new(program, folder, &self.env).args(overrides).args(args);
        Call { spawner: &self.spawner, command, input: Vec::new() }
    }
}

impl Call<'_> {
    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self { command: self.command.args(args), ..self }
    }

    pub fn env(mut self, name: &str, value: &Path) -> Self {
        self.command.env = self.command.env.with(name, value);
        self
    }

    /// Takes the author, the committer and the time from this environment, in place of the fixed ones.
    pub fn identity_of(mut self, users: &Env) -> Self {
        for (field, _) in IDENTITY {
            for name in [format!("GIT_AUTHOR_{field}"), format!("GIT_COMMITTER_{field}")] {
                self.command.env = match users.get(&name) {
                    Some(value) => self.command.env.with(name, value),
                    None => self.command.env.without(name),
                };
            }
        }
        self
    }

    /// Uses this index in place of the user's.
    pub fn index(self, index: &Path) -> Self {
        self.env("GIT_INDEX_FILE", index)
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// Gives it the paths on standard input.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut input = Vec::new();
        for path in paths {
            input.extend_from_slice(&disk::for_git(path.as_ref()));
            input.push(0);
        }
        self.args(["-z", "--stdin"]).input(input)
    }

    /// Runs it. Any exit code but those expected is an error.
    pub async fn finish(self, expected: &[i32]) -> Result<Finished, Error> {
        let name = self.command.args.iter().step_by(2).find(|arg| *arg != "-c").cloned().unwrap_or_default();
        let said = match self.spawner.output(self.command, &self.input, PATIENCE).await {
            Ok(finished) if expected.contains(&finished.code) => return Ok(finished),
            Ok(finished) if finished.stderr.is_empty() => format!("exit code {}", finished.code),
            Ok(finished) => text::tail(String::from_utf8_lossy(&finished.stderr).trim(), 1000).into_owned(),
            Err(error) => error.to_string(),
        };
        Err(Error::Git { command: name.to_string_lossy().into_owned(), said })
    }

    pub async fn bytes(self) -> Result<Vec<u8>, Error> {
        Ok(self.finish(&[0]).await?.stdout)
    }

    pub async fn text(self) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end().into())
    }

    pub async fn run(self) -> Result<(), Error> {
        self.bytes().await.map(drop)
    }
}

impl Repository {
    pub fn new(git: Git, place: Place, folders: Folders) -> Self {
        let writing = ProcessMutex { queue: Arc::default(), file: folders.own.join("writing.lock") };
        let users_root = place.root.clone();
        let git_dir = git_dir(&users_root).unwrap_or_else(|| users_root.join(".git"));
        Self {
            git,
            place,
            users_root,
            git_dir,
            folders,
            snapshot_caches: Arc::default(),
            answers: Arc::default(),
            recent_differences: Arc::default(),
            writing,
            objects_lock: Arc::default(),
        }
    }

    /// The same repository, from another of its folders or worktrees.
    pub fn at_place(&self, place: &Place) -> Self {
        let other = Self::new(self.git.clone(), place.clone(), self.folders.clone());
        Self {
            users_root: self.users_root.clone(),
            git_dir: self.git_dir.clone(),
            snapshot_caches: self.snapshot_caches.clone(),
            answers: self.answers.clone(),
            recent_differences: self.recent_differences.clone(),
            objects_lock: self.objects_lock.clone(),
            ..other
        }
    }

    /// Runs git on the user's tree or on a worktree, given by its top. A worktree's own `.git` is its agent's to
    /// change, so it is never obeyed: there git uses the user's repository, and an index of crewhand's.
    pub fn at(&self, root: &Path, args: &[&str]) -> Call<'_> {
        if root == self.users_root {
            return self.with_own_objects(self.git.at(root, args));
        }
        // The user's setting is about the disk that their own tree is on.
        let has_modes = disk::keeps_executable_bit(&own_folder_of(root));
        let settings: &[&str] = if has_modes { &["-c", "core.fileMode=true"] } else { &[] };
        let call = self.with_own_objects(self.git.at(root, &[settings, args].concat()));
        call.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", root).index(&index_of(root))
    }

    pub fn at_top(&self, args: &[&str]) -> Call<'_> {
        self.at(&self.place.root, args)
    }

    /// Where the user's objects and refs are.
    pub fn common_dir(&self) -> PathBuf {
        common_dir(&self.git_dir)
    }

    /// Drops the refs of a run.
    pub async fn unpin_all(&self, run: &str) -> Result<(), Error> {
        let list = ["for-each-ref", "--format=delete %(refname)", &ref_of(run, "")];
        let deletions = self.at_top(&list).bytes().await?;
        self.at_top(&["update-ref", "--stdin"]).input(deletions).run().await
    }

    /// An empty folder that goes when it is dropped.
    pub fn scratch(&self) -> Result<TempDir, Error> {
        let folder = self.folders.make("scratch")?;
        for entry in fs::read_dir(&folder).at(&folder)?.flatten() {
            if older_than(&entry.path(), STALE) {
                gone(fs::remove_dir_all(entry.path())).at(&entry.path())?;
            }
        }
        tempfile::tempdir_in(&folder).at(&folder)
    }
}

impl ProcessMutex {
    pub async fn take(&self) -> Result<ProcessMutexGuard, Error> {
        let first = self.queue.clone().lock_owned().await;
        fs::create_dir_all(self.file.parent().unwrap_or(&self.file)).at(&self.file)?;
        let file = File::create(&self.file).at(&self.file)?;
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Arc::new((file, first))),
                Err(TryLockError::Error(error)) => return Err(error).at(&self.file),
                Err(_) if tokio::time::Instant::now() > deadline => return Err(Error::Busy),
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }
}

pub fn ref_of(run: &str, name: &str) -> String {
    format!("refs/crewhand/{run}/{name}")
}

/// Where crewhand keeps its own files for the worktree at `root`.
pub fn own_folder_of(root: &Path) -> PathBuf {
    root.with_added_extension("own")
}

/// crewhand's index of the worktree at `root`.
pub fn index_of(root: &Path) -> PathBuf {
    own_folder_of(root).join("index")
}

pub fn older_than(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

/// The fields of output that was asked for with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Checkpoints read the ignore rules themselves, but only git knows what it tracks in spite of them.
pub(super) async fn tracked_but_ignored(git: &Git, root: &Path) -> Vec<PathBuf> {
    if git_dir(root).is_none() {
        return Vec::new();
    }
    let list = git.at(root, &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
    fields(&list.bytes().await.unwrap_or_default()).map(|file| path(file).into()).collect()
}
