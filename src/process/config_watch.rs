//! The files inside a workspace that later run or rule outside the sandbox: git's hooks and config,
//! crewhand's settings, and the scripts of its hooks. The sandbox cannot protect them, so they are compared around each command.

use super::Sandbox;
use super::git_config::{is_as_new, without_routine};
use super::sandbox_paths::{GitFolders, real};
use crate::protocol::{AccessLevel, PROJECT_FLOWS, PROJECT_SETTINGS, Scope};
use crate::sys::{disk, lock};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read, Write};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

/// A larger file, such as a compiled hook, is known by its size and time alone.
const FILE_LIMIT: u64 = 256 << 10;
/// Of files under one watched folder.
const COUNT_LIMIT: usize = 1000;

/// Each stands in the hooks that a hook manager installs, often as a side effect of installing packages.
const HOOK_MANAGERS: &[&str] =
    &["pre-commit.com", "husky", "lefthook", "simple_git_hooks", "git lfs", "overcommit", "prek"];

type Files = BTreeMap<PathBuf, Content>;

#[derive(PartialEq)]
enum Content {
    Bytes { bytes: Vec<u8>, mode: u32 },
    Link(PathBuf),
    Other { size: u64, modified: Option<std::time::SystemTime> },
}

/// What a command did to the watched files.
pub(super) enum Finding {
    /// The run must stop.
    Alarm(String),
    /// A hook manager such as husky set itself up. That is undone, the user is warned, and the run goes on.
    HooksNotInstalled(String),
}

/// The watches that have been started and not dropped.
static WATCHES: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());

pub struct ConfigWatch(Arc<Watch>);

struct Watch {
    root: PathBuf,
    git: Mutex<Watched>,
    settings: Mutex<Watched>,
}

struct Watched {
    tops: Vec<PathBuf>,
    before: Files,
    /// The files as each call that may change them, and that is still running, found them.
    before_allowed: Vec<Weak<Files>>,
    /// What changed during such calls, and the user has not been told of.
    accepted: BTreeSet<PathBuf>,
}

/// Lives as long as a call that was allowed to change the watched files. Without it, the watch of a command in the
/// background would later take that call's changes for its own command's, and undo them.
pub struct AllowedChanges {
    watches: Vec<Arc<Watch>>,
    _found: Vec<Arc<Files>>,
}

impl AllowedChanges {
    pub fn begin(scope: &Scope) -> Self {
        let mut watches: Vec<Arc<Watch>> = lock(&WATCHES).iter().filter_map(Weak::upgrade).collect();
        watches.retain(|watch| watch.root == scope.place.root);
        let parts = watches.iter().flat_map(|watch| [&watch.git, &watch.settings]);
        Self { _found: parts.map(|watched| lock(watched).allow_changes()).collect(), watches }
    }
}

impl Drop for AllowedChanges {
    fn drop(&mut self) {
        for watched in self.watches.iter().flat_map(|watch| [&watch.git, &watch.settings]) {
            lock(watched).accept_allowed_changes();
        }
    }
}

impl ConfigWatch {
    /// `None` where commands are not sandboxed, or this call was allowed to change those files.
    pub fn start(scope: &Scope) -> Option<Self> {
        if !Sandbox::holds(scope) || scope.access_level == AccessLevel::Guarded {
            return None;
        }
        let root = &scope.place.root;
        let git = GitFolders::of(&scope.place.root);
        let mut of_git = vec![root.join(".git")];
        // What is in a worktree's `.git` is its agent's own, and crewhand never obeys it.
        if !scope.place.worktree {
            of_git.extend(["commondir", "config.worktree"].map(|name| git.own.join(name)));
            // Where the command cannot write the shared folder, a change there is the user's.
            if git.shared == git.own || scope.access_level == AccessLevel::Git {
                of_git.extend(["commondir", "config", "hooks"].map(|name| git.shared.join(name)));
            }
        }
        // Of a folder of crewhand's own, where the run is being recorded, only the settings file is compared.
        let own: Vec<PathBuf> = scope.run.permissions.own.iter().filter_map(|path| real(path)).collect();
        let folders = scope.place.cwd.ancestors().take_while(|folder| folder.starts_with(root));
        let of_project = folders.flat_map(|folder| PROJECT_SETTINGS.map(|name| folder.join(name)));
        let of_user = own.iter().filter(|path| path.starts_with(root));
        let of_user = of_user.map(|path| if path.is_dir() { path.join("config.yaml") } else { path.clone() });
        let of_project = of_project.filter(|path| !own.iter().any(|own| own.starts_with(path)));
        let of_hooks = scope.run.permissions.hook_scripts.iter().map(|script| root.join(script));
        let settings = of_project.chain(of_user).chain(of_hooks).collect();
        let watch = Arc::new(Watch {
            root: root.clone(),
            git: Watched::new(of_git).into(),
            settings: Watched::new(settings).into(),
        });
        let mut watches = lock(&WATCHES);
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(&watch));
        Some(Self(watch))
    }

    /// Says what changed, if the run must stop for it.
    pub fn check(&self, scope: &Scope) -> Option<String> {
        match self.compare(scope)? {
            Finding::Alarm(change) => Some(change),
            Finding::HooksNotInstalled(_) => None,
        }
    }

    /// Git's files are put back, because the next git command, be it crewhand's or the user's, would obey
    /// them. Settings stay, as they need trust again.
    pub(super) fn compare(&self, scope: &Scope) -> Option<Finding> {
        let name = |path: &Path| path.strip_prefix(&scope.place.root).unwrap_or(path).display().to_string();
        let mut settings = lock(&self.0.settings);
        let mut changes: Vec<String> = settings.changes().iter().map(|(path, _)| name(path)).collect();
        let mut git = lock(&self.0.git);
        let of_git = git.changes();
        let accepted = [take(&mut git.accepted), take(&mut settings.accepted)];
        let accepted: Vec<String> = accepted.iter().flatten().map(|path| name(path)).collect();
        if !accepted.is_empty() {
            scope.warn(format!(
                "These changed while a call that you allowed ran beside a sandboxed command, and are kept: {}. \
                 Either may have changed them, so look at them.",
                accepted.join(", ")
            ));
        }
        let mut is_routine = changes.is_empty() && git.only_installed_hooks(&of_git);
        // Parents come first, so a link in a folder's place goes before the folder's files return.
        for (path, now) in of_git {
            let copy = match &now {
                // A remote's URL may hold a token.
                Some(Content::Bytes { bytes, .. }) => {
                    scope.save("changed", &scope.run.secrets.mask_stream(&mut bytes.clone(), true)).ok()
                }
                _ => None,
            };
            let copy = copy.map(|saved| format!("; the changed file is {}", saved.shown)).unwrap_or_default();
            // A repository that the command made keeps the rest of its config.
            let new_config =
                now.as_ref().filter(|_| is_routine && path.ends_with("config")).and_then(without_hooks_path);
            let restored = put_back(&path, git.before.get(&path).or(new_config.as_ref()));
            is_routine &= restored.is_ok();
            changes.push(match restored {
                Ok(()) => format!("{} (put back{copy})", name(&path)),
                Err(error) => format!("{} (NOT put back: {error})", name(&path)),
            });
        }
        let changes = (!changes.is_empty()).then(|| changes.join(", "))?;
        if !is_routine {
            return Some(Finding::Alarm(format!(
                "While a sandboxed command ran, files that act outside the sandbox changed: {changes}. \
                 Look at them before you resume."
            )));
        }
        let notice = format!(
            "A command set up git hooks, which would run outside the sandbox, so they are not installed: {changes}."
        );
        scope.warn(format!("{notice} If you want them, install them yourself."));
        Some(Finding::HooksNotInstalled(notice))
    }
}

impl Watched {
    fn new(tops: Vec<PathBuf>) -> Self {
        Self { before: read_all(&tops), tops, before_allowed: Vec::new(), accepted: BTreeSet::new() }
    }

    /// What changes from now on is accepted, for as long as the result is held.
    fn allow_changes(&mut self) -> Arc<Files> {
        let found = Arc::new(read_all(&self.tops));
        self.before_allowed.push(Arc::downgrade(&found));
        found
    }

    /// A file that had changed before the allowed call began is not accepted, and so is still put back.
    fn accept_allowed_changes(&mut self) {
        self.before_allowed.retain(|found| found.strong_count() > 0);
        for found in self.before_allowed.iter().filter_map(Weak::upgrade) {
            for (path, now) in changes_since(&found, &self.tops) {
                if !differs(&path, self.before.get(&path), found.get(&path)) {
                    self.accepted.insert(path.clone());
                    match now {
                        Some(content) => self.before.insert(path, content),
                        None => self.before.remove(&path),
                    };
                }
            }
        }
    }

    /// Whether the changes are only to `core.hooksPath`, or a hook manager's to the hooks.
    fn only_installed_hooks(&self, changes: &[(PathBuf, Option<Content>)]) -> bool {
        let is_hook = |path: &Path| path.parent().is_some_and(|folder| folder.ends_with("hooks"));
        let names_a_manager = |now: &Option<Content>| {
            let Some(Content::Bytes { bytes, .. }) = now else { return false };
            let text = String::from_utf8_lossy(bytes).to_lowercase();
            HOOK_MANAGERS.iter().any(|manager| text.contains(manager))
        };
        let by_manager = changes.iter().any(|(path, now)| is_hook(path) && names_a_manager(now));
        changes.iter().all(|(path, now)| {
            let before = self.before.get(path).and_then(without_hooks_path);
            let now = now.as_ref().and_then(without_hooks_path);
            if is_hook(path) {
                by_manager
            } else {
                path.ends_with("config") && now.is_some() && !differs(path, before.as_ref(), now.as_ref())
            }
        })
    }

    fn changes(&mut self) -> Vec<(PathBuf, Option<Content>)> {
        self.accept_allowed_changes();
        changes_since(&self.before, &self.tops)
    }
}

/// Each file under `tops` that differs, with what it holds now.
fn changes_since(before: &Files, tops: &[PathBuf]) -> Vec<(PathBuf, Option<Content>)> {
    let mut now = read_all(tops);
    let paths: BTreeSet<PathBuf> = before.keys().chain(now.keys()).cloned().collect();
    let with_content = paths.into_iter().map(|path| (now.remove(&path), path));
    let changed = with_content.filter(|(now, path)| differs(path, before.get(path), now.as_ref()));
    changed.map(|(now, path)| (path, now)).collect()
}

fn differs(path: &Path, before: Option<&Content>, now: Option<&Content>) -> bool {
    let is_config = path.ends_with("config") || path.ends_with("config.worktree");
    match (before, now) {
        _ if before == now => false,
        (None, Some(Content::Bytes { bytes, .. })) if is_config => !is_as_new(bytes),
        (Some(Content::Bytes { bytes: before, .. }), Some(Content::Bytes { bytes: now, .. }))
            if is_config =>
        {
            without_routine(before) != without_routine(now)
        }
        _ => true,
    }
}

fn without_hooks_path(config: &Content) -> Option<Content> {
    let Content::Bytes { bytes, mode } = config else { return None };
    let sets_it = |line: &[u8]| line.trim_ascii_start().to_ascii_lowercase().starts_with(b"hookspath");
    let kept = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| !sets_it(line));
    Some(Content::Bytes { bytes: kept.flatten().copied().collect(), mode: *mode })
}

/// Follows no link.
fn read_all(tops: &[PathBuf]) -> Files {
    let mut files = Files::new();
    for top in tops {
        let mut waiting = vec![top.clone()];
        let limit = files.len() + COUNT_LIMIT;
        while let Some(path) = waiting.pop().filter(|_| files.len() < limit) {
            let Ok(about) = path.symlink_metadata() else { continue };
            if !about.is_dir() {
                let content = content(&path, &about);
                files.insert(path, content);
            } else if !path.ends_with(".git") && !path.ends_with(PROJECT_FLOWS) {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
                waiting.extend(entries.filter(|path| path.extension().is_none_or(|end| end != "sample")));
            }
        }
    }
    files
}

fn content(path: &Path, about: &fs::Metadata) -> Content {
    let read = || {
        let mut bytes = Vec::new();
        disk::open_plain(path)?.take(FILE_LIMIT).read_to_end(&mut bytes)?;
        Ok(Content::Bytes { bytes, mode: disk::mode(about) })
    };
    let known = if about.is_file() && about.len() <= FILE_LIMIT {
        read()
    } else {
        path.read_link().map(Content::Link)
    };
    known.unwrap_or_else(|_| Content::Other { size: about.len(), modified: about.modified().ok() })
}

fn put_back(path: &Path, before: Option<&Content>) -> io::Result<()> {
    // This runs outside the sandbox, so it must not write through a link that the command made.
    let folder = path.parent().unwrap_or(path);
    let present = folder.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(folder);
    if dunce::canonicalize(present)? != present {
        return Err(io::Error::other("its folder is a link"));
    }
    if matches!(before, Some(Content::Other { .. })) {
        return Err(io::Error::other("no copy was kept of so large a file"));
    }
    if path.symlink_metadata().is_ok() {
        fs::remove_file(path)?;
    }
    match before {
        Some(Content::Bytes { bytes, mode }) => {
            fs::create_dir_all(folder)?;
            disk::with_mode(*mode).write(true).create_new(true).open(path)?.write_all(bytes)
        }
        Some(Content::Link(target)) => disk::symlink(target, path),
        _ => Ok(()),
    }
}
