//! The folders that a scope's commands may write to, and those that they may not read.

use super::credentials;
use crate::protocol::Scope;
use crate::sys::Env;
use std::path::{Path, PathBuf};

/// A program, the variable that moves its folder, that folder under the home folder, and the caches in it.
/// Its settings and installed programs are left out: the user's own shell would later run those.
const CACHES: &[(&str, &str, &str, &[&str])] = &[
    ("sh", "XDG_CACHE_HOME", ".cache", &[""]),
    #[cfg(target_os = "macos")]
    ("sh", "", "Library/Caches", &[""]),
    ("cargo", "CARGO_HOME", ".cargo", &["registry", "git", ".package-cache", ".package-cache-mutate"]),
    ("npm", "npm_config_cache", ".npm", &[""]),
    ("yarn", "", ".yarn", &["berry"]),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache"]),
    ("go", "GOPATH", "go", &["pkg"]),
    ("mvn", "", ".m2", &["repository", "wrapper"]),
    ("conda", "", ".conda", &["pkgs", CONDA_LIST]),
    ("mamba", "", ".conda", &[CONDA_LIST]),
    ("micromamba", "", ".conda", &[CONDA_LIST]),
    ("mamba", "", ".mamba", &["pkgs"]),
    ("micromamba", "", ".mamba", &["pkgs"]),
    ("gradle", "GRADLE_USER_HOME", ".gradle", &["caches", "daemon", "native", "wrapper", ".tmp"]),
    ("dotnet", "", ".nuget", &["packages"]),
];

/// A file, where conda notes each environment that it makes.
const CONDA_LIST: &str = "environments.txt";

/// Each names a build cache.
const CACHE_VARIABLES: &[&str] = &[
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "CONDA_PKGS_DIRS",
    "GOCACHE",
    "GOMODCACHE",
    "PIP_CACHE_DIR",
    "POETRY_CACHE_DIR",
    "PRE_COMMIT_HOME",
    "SCCACHE_DIR",
    "UV_CACHE_DIR",
];

/// Each names an environment that programs are installed in, or a folder of them.
const ENVIRONMENT_VARIABLES: &[&str] =
    &["CONDA_PREFIX", "POETRY_VIRTUALENVS_PATH", "UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV", "WORKON_HOME"];

/// Every path is absolute, with links resolved. They hold for one moment: the user may be asked a question between
/// the policy's reading of them and the sandbox's.
pub struct SandboxPaths {
    home: Option<PathBuf>,
    /// The user's credentials, the sign-ins of outside agents and crewhand's own folders.
    pub hidden: Vec<PathBuf>,
    /// Temporary folders.
    pub scratch: Vec<PathBuf>,
    /// The run's saved output, which can be read though it lies in crewhand's folder.
    pub output: PathBuf,
    /// The run's own temporary folder, if the usual one cannot be granted.
    pub own_temp: Option<PathBuf>,
}

impl SandboxPaths {
    pub fn of(scope: &Scope) -> Self {
        let env = &scope.env;
        let permissions = &scope.run.permissions;
        let home = env.get("HOME").and_then(|home| real(Path::new(home)));
        // People link a history to /dev/null to have none.
        let stored = |path: PathBuf| {
            real(&path).filter(|path| path.metadata().is_ok_and(|about| about.is_file() || about.is_dir()))
        };
        let usual = home.iter().flat_map(|home| credentials::usual(home));
        let mut hidden: Vec<PathBuf> = usual
            .chain(permissions.own.iter().chain(&permissions.sign_ins).cloned())
            .filter_map(stored)
            .collect();

        // A grant has no exceptions, so a temporary folder that holds the home folder or a hidden one is left out.
        let is_plain = |folder: &PathBuf| {
            let mut kept = hidden.iter().chain(&scope.isolation.hidden).chain(&home);
            !kept.any(|kept| kept.starts_with(folder))
        };
        let mut scratch: Vec<PathBuf> = ["/tmp", "/var/tmp", "/dev/shm"]
            .iter()
            .filter_map(|name| real(Path::new(name)))
            .filter(is_plain)
            .collect();
        let usual = Path::new(env.get("TMPDIR").unwrap_or("/tmp"));
        let mut own_temp = None;
        if !is_open(usual, &scratch, scope) {
            let usual = real(usual).filter(is_plain);
            own_temp = usual.is_none().then(|| own_temp_of(scope));
            scratch.extend(usual.or(own_temp.clone()));
        }
        // A variable may name any path, and one in or above a writable folder cannot be hidden.
        let can_be_hidden = |path: &PathBuf| {
            let mut needed = scratch.iter().chain(&home).chain([&scope.place.root]);
            !is_open(path, &scratch, scope) && !needed.any(|needed| needed.starts_with(path))
        };
        let moved = credentials::moved(env, |name| permissions.passes(name));
        hidden.extend(moved.into_iter().filter_map(stored).filter(can_be_hidden));
        let output = real(&scope.run.output_dir()).unwrap_or_else(|| scope.run.output_dir());
        Self { home, hidden, scratch, output, own_temp }
    }

    /// Build caches, and the folders of `permissions.writable`. Only a command that writes needs them.
    pub fn caches(&self, scope: &Scope) -> Vec<PathBuf> {
        let named = CACHE_VARIABLES.iter().filter_map(|name| scope.env.get(name)).map(PathBuf::from);
        let usual = usual_caches(&scope.env).map(|(_, path)| path).chain(named);
        let chosen = chosen_folders(scope);
        let follow = |path: PathBuf| if is_open(&path, &self.scratch, scope) { None } else { real(&path) };
        let holds_home = |path: &PathBuf| self.home.as_ref().is_some_and(|home| home.starts_with(path));
        let usual = usual.filter_map(follow).filter(|path| !holds_home(path));
        usual.chain(chosen.filter_map(follow)).chain(scope.isolation.writable.iter().cloned()).collect()
    }

    /// The environments outside the workspace, which `undo` cannot restore. They stay read-only even inside a
    /// cache, unless `permissions.writable` covers them.
    pub(super) fn environments(&self, scope: &Scope) -> Vec<PathBuf> {
        let env = &scope.env;
        let named = ENVIRONMENT_VARIABLES.iter().filter_map(|name| env.get(name)).map(PathBuf::from);
        let poetrys_caches = [
            env.get("POETRY_CACHE_DIR").map(PathBuf::from),
            cache_home(env).map(|cache| cache.join("pypoetry")),
            self.home.as_ref().map(|home| home.join("Library/Caches/pypoetry")),
        ];
        let poetrys = poetrys_caches.into_iter().flatten().map(|cache| cache.join("virtualenvs"));
        // The project's own may be a link to one.
        let found =
            named.chain(poetrys).chain([scope.run.place.cwd.join(".venv")]).filter_map(|path| real(&path));
        found.filter(|path| !self.is_given(scope, path)).collect()
    }

    /// Whether the path is in the workspace, a temporary folder or a folder of `permissions.writable`.
    pub fn is_given(&self, scope: &Scope, path: &Path) -> bool {
        is_open(path, &self.scratch, scope)
            || chosen_folders(scope).filter_map(|path| real(&path)).any(|open| path.starts_with(open))
    }
}

/// The folders of `permissions.writable`. Links further down than the home folder are not yet resolved.
pub(super) fn chosen_folders(scope: &Scope) -> impl Iterator<Item = PathBuf> {
    scope.run.permissions.writable.iter().map(|path| {
        let in_home = path
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(real(Path::new(scope.env.get("HOME")?))?.join(rest)));
        in_home.unwrap_or_else(|| scope.run.place.root.join(path))
    })
}

/// `~/.cache`, or what stands for it.
pub(super) fn cache_home(env: &Env) -> Option<PathBuf> {
    real(
        &env.get("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(env.get("HOME")?).join(".cache")))?,
    )
}

/// A command could have put a link at any path that it can write, so none of those is followed.
fn is_open(path: &Path, scratch: &[PathBuf], scope: &Scope) -> bool {
    scratch.iter().chain([&scope.place.root]).any(|open| path.starts_with(open))
}

pub fn own_temp_of(scope: &Scope) -> PathBuf {
    real(&scope.run.dir).unwrap_or_else(|| scope.run.dir.clone()).join("tmp")
}

/// Where tools keep for one run what they would keep under the home folder.
pub fn private_folder_of(scope: &Scope) -> PathBuf {
    own_temp_of(scope).with_file_name("tools")
}

/// Makes the missing caches of installed programs. A sandboxed command could not, as it cannot write beside them.
pub fn make_caches(env: &Env) {
    for (program, path) in usual_caches(env) {
        let is_lock =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".package-cache"));
        if !is_lock && !path.exists() && env.which(program).is_some() {
            drop(match path.parent().filter(|_| path.ends_with(CONDA_LIST)) {
                Some(folder) => {
                    std::fs::create_dir_all(folder).and_then(|()| std::fs::File::create_new(&path).map(drop))
                }
                None => std::fs::create_dir_all(path),
            });
        }
    }
}

fn usual_caches(env: &Env) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let listed = CACHES.iter().flat_map(|(program, variable, usual, parts)| {
        let folder =
            env.get(variable).map(PathBuf::from).or_else(|| Some(Path::new(env.get("HOME")?).join(usual)));
        let folder = folder.filter(|folder| folder.is_absolute());
        parts.iter().filter_map(move |part| Some((*program, folder.as_ref()?.join(part))))
    });
    listed.chain(pnpm_store(env).map(|store| ("pnpm", store)))
}

/// Where pnpm keeps packages, unless its settings say otherwise.
pub(super) fn pnpm_store(env: &Env) -> Option<PathBuf> {
    let usual = if cfg!(target_os = "macos") { "Library/pnpm" } else { ".local/share/pnpm" };
    let under = |variable: &str, path: &str| Some(Path::new(env.get(variable)?).join(path));
    let home =
        under("PNPM_HOME", "").or_else(|| under("XDG_DATA_HOME", "pnpm")).or_else(|| under("HOME", usual))?;
    home.is_absolute().then(|| home.join("store"))
}

/// `None` if it is relative or not there. Each command needs dozens. Most are not there or have no link in them,
/// which one call finds out.
pub(super) fn real(path: &Path) -> Option<PathBuf> {
    path.is_absolute().then_some(())?;
    #[cfg(target_os = "linux")]
    match open_without_links(path) {
        Ok(_) if path.iter().all(|name| name != "..") => return Some(path.components().collect()),
        Err(rustix::io::Errno::NOENT) => return None,
        _ => {}
    }
    dunce::canonicalize(path).ok()
}

/// Gives a handle that only names the file.
#[cfg(target_os = "linux")]
pub(super) fn open_without_links(path: &Path) -> rustix::io::Result<std::fs::File> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        .map(Into::into)
}

/// Where git keeps a workspace's state.
pub(super) struct GitFolders {
    /// Has the index and HEAD.
    pub own: PathBuf,
    /// Has the objects, branches, hooks and config.
    pub shared: PathBuf,
}

impl GitFolders {
    pub fn of(root: &Path) -> Self {
        let entry = root.join(".git");
        Self::linked(root, &entry).unwrap_or_else(|| Self { own: entry.clone(), shared: entry })
    }

    /// A command can rewrite the `.git` file, so it is believed only if the folder that it names points back.
    fn linked(root: &Path, entry: &Path) -> Option<Self> {
        let read = |path: &Path| path.is_file().then(|| std::fs::read_to_string(path).ok())?;
        let own = real(&root.join(read(entry)?.strip_prefix("gitdir:")?.trim()))?;
        if let Some(back) = read(&own.join("gitdir")) {
            let shared = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned();
            return (real(&own.join(back.trim()))? == entry).then_some(Self { own, shared });
        }
        let config = read(&own.join("config"))?;
        let back = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
        (real(&own.join(back))? == root).then(|| Self { shared: own.clone(), own })
    }
}
