//! The file system as the judge sees it: where a path really leads, and what it means to touch it.

use super::deed::{Access, Deed, Kind};
use super::git::Change;
use super::word::{Form, Word};
use crate::process::{Bounds, Sandbox};
use crate::protocol::text::wildcard;
use crate::protocol::{Licence, OUTPUT_VARIABLE, PROJECT_FLOWS, PROJECT_SETTINGS, Scope, disk};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::OnceLock;

/// What a build or an install makes again, so that deleting it loses nothing.
const REBUILT: &[&str] = &[
    "*.a",
    "*.class",
    "*.egg-info",
    "*.log",
    "*.o",
    "*.pyc",
    "*.so",
    "*.tmp",
    ".*_cache",
    ".cache",
    ".coverage",
    ".gradle",
    ".next",
    ".tox",
    ".venv",
    "__pycache__",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "node_modules",
    "out",
    "target",
    "venv",
];

/// Of files looked at for one deletion, and of those that one glob may stand for.
const WALK_LIMIT: usize = 50_000;
const GLOB_LIMIT: usize = 1_000;

pub struct Ground {
    pub scope: Scope,
    /// Most lines name no path and few write outside the workspace, so these are worked out on first use.
    bounds: OnceLock<Bounds>,
    caches: OnceLock<Vec<PathBuf>>,
}

impl Ground {
    pub fn new(scope: &Scope) -> Self {
        Self { scope: scope.clone(), bounds: OnceLock::new(), caches: OnceLock::new() }
    }

    fn bounds(&self) -> &Bounds {
        self.bounds.get_or_init(|| Bounds::of(&self.scope))
    }

    /// The values that a line's variables start with, of those that often begin a path.
    pub fn variables(&self, line: &str) -> Vec<(&'static str, String)> {
        let given = |name| Some((name, self.scope.env.get(name)?.to_owned()));
        let own_temp =
            (line.contains("TMPDIR") && Sandbox::holds(&self.scope)).then(|| self.bounds().own_temp.as_ref());
        let temp = own_temp
            .flatten()
            .and_then(|path| path.to_str())
            .or(self.scope.env.get("TMPDIR"))
            .unwrap_or("/tmp");
        let known =
            [given("HOME"), given(OUTPUT_VARIABLE), Some(("TMPDIR", temp.into())), Some(("PWD", ".".into()))];
        known.into_iter().flatten().collect()
    }

    /// The path as people and models are told it.
    fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.scope.place.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            inside => inside.unwrap_or(path).display().to_string(),
        }
    }

    pub fn reading(&self, path: &Path) -> Kind {
        let (root, bounds) = (&self.scope.place.root, self.bounds());
        // A worktree and the run's saved output may lie in crewhand's own folder.
        let is_given = |hidden: &Path| {
            let mut given = [root, &bounds.output].into_iter().chain(&bounds.own_temp);
            given.any(|open| path.starts_with(open) && open.starts_with(hidden))
        };
        // A `--config` file in the workspace is one of the project's files.
        let is_the_projects =
            |hidden: &Path| hidden.starts_with(root) && hidden.is_file() && self.is_own(hidden);
        let hides =
            |hidden: &PathBuf| path.starts_with(hidden) && !is_given(hidden) && !is_the_projects(hidden);
        if bounds.hidden.iter().any(hides) || (path.starts_with("/proc") && path.ends_with("environ")) {
            return Kind::Risky(format!("it reads {}, where keys may be kept", self.show(path)));
        }
        // On Windows, a share or a device can be another way to any file.
        let is_elsewhere =
            |part| matches!(part, Component::Prefix(start) if !matches!(start.kind(), Prefix::Disk(_)));
        if path.components().next().is_some_and(is_elsewhere) && !path.starts_with(root) {
            return Kind::Risky(format!("it reads {}, which is on no local drive", self.show(path)));
        }
        Kind::Read
    }

    fn is_own(&self, path: &Path) -> bool {
        self.scope.run.permissions.own.iter().any(|own| disk::resolve(own) == path)
    }

    /// A command may also write where the sandbox lets it.
    pub fn writing(&self, path: &Path, by_command: bool) -> Kind {
        let risky = |what: &str| Kind::Risky(format!("it changes {}, {what}", self.show(path)));
        if !path.starts_with(&self.scope.place.root) {
            let caches = || self.caches.get_or_init(|| self.bounds().caches(&self.scope));
            let is_granted = by_command && self.is_scratch(path, caches());
            return if is_granted { Kind::Ordinary } else { risky("outside the workspace") };
        }
        if let Some(what) = self.guarded(path) {
            risky(what)
        } else if self.reading(path) != Kind::Read {
            risky("where keys may be kept")
        } else {
            Kind::Ordinary
        }
    }

    /// Says what the file is, if it lies in the workspace and acts outside the sandbox.
    fn guarded(&self, path: &Path) -> Option<&'static str> {
        let place = &self.scope.place;
        if path.strip_prefix(&place.root).ok()?.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            return Some("one of git's own files");
        }
        let is_settings =
            place.cwd.ancestors().take_while(|folder| folder.starts_with(&place.root)).any(|folder| {
                let name =
                    path.strip_prefix(folder).ok().and_then(|path| path.iter().next()).unwrap_or_default();
                PROJECT_SETTINGS.iter().any(|known| name.eq_ignore_ascii_case(known))
                    && !path.starts_with(folder.join(PROJECT_FLOWS))
            });
        (is_settings || self.is_own(path)).then_some("which is among crewhand's settings")
    }

    /// What a call needs in order to do a deed that it has been permitted.
    pub fn licence(&self, deed: &Deed) -> Licence {
        match (&deed.path, deed.git) {
            (Some((Access::Write, path)), _) if self.guarded(path).is_some() => Licence::Guarded,
            (_, Some(Change::Config)) if deed.kind != Kind::Ordinary => Licence::Guarded,
            (_, Some(_)) => Licence::Git,
            // Consent to an application is no action in itself.
            _ if matches!(deed.kind, Kind::Consent { .. }) && deed.app.is_some() => Licence::Reading,
            _ if deed.kind == Kind::Read => Licence::Reading,
            _ => Licence::Usual,
        }
    }

    /// Whether it is in a temporary folder or one of `others`, and apart from the user's tree.
    fn is_scratch(&self, path: &Path, others: &[PathBuf]) -> bool {
        let tree = &self.scope.run.place.root;
        self.bounds().scratch.iter().chain(others).any(|folder| path.starts_with(folder))
            && !path.starts_with(tree)
            && self.reading(path) == Kind::Read
    }

    /// `only` is a pattern for the names that go, if not all do.
    pub fn deleting(&self, path: &Path, only: Option<&str>) -> Kind {
        let place = &self.scope.place;
        let lost = match self.writing(path, true) {
            Kind::Ordinary if only.is_none() && self.scope.run.place.root.starts_with(path) => {
                Some(path.into())
            }
            Kind::Ordinary if only.is_none() && path == place.root => Some(path.into()),
            // What git ignores in a worktree is a copy.
            Kind::Ordinary if path.starts_with(&place.root) && !place.worktree => {
                self.irreplaceable(path, only)
            }
            kind => return kind,
        };
        lost.map_or(Kind::Ordinary, |lost| {
            Kind::Risky(format!("it deletes {}, which `undo` could not restore", self.show(&lost)))
        })
    }

    /// A file there that no snapshot holds, no build makes, and this run did not make.
    fn irreplaceable(&self, top: &Path, only: Option<&str>) -> Option<PathBuf> {
        let root = &self.scope.place.root;
        let is_rebuilt = |name: &OsStr| REBUILT.iter().any(|glob| wildcard(glob, &name.to_string_lossy()));
        if top.strip_prefix(root).ok()?.iter().any(is_rebuilt) {
            return None;
        }
        let only = only.and_then(|glob| Some(globset::Glob::new(glob).ok()?.compile_matcher()));
        let began = self.scope.run.dir.metadata().and_then(|about| about.created()).ok();
        let in_snapshot = OnceCell::new();
        let mut waiting = vec![(top.to_owned(), only.is_none())];
        for _ in 0..WALK_LIMIT {
            let (path, goes) = waiting.pop()?;
            let (Ok(about), Some(name)) = (path.symlink_metadata(), path.file_name()) else { continue };
            let goes = goes || only.as_ref().is_some_and(|only| only.is_match(name));
            let is_new = began.is_some_and(|began| about.created().is_ok_and(|made| made > began));
            if path != *root && is_rebuilt(name) {
                continue;
            } else if about.is_dir() {
                waiting.extend(
                    std::fs::read_dir(&path)
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|entry| (entry.path(), goes)),
                );
            } else if goes && !is_new && !in_snapshot.get_or_init(|| self.not_ignored(top)).contains(&path) {
                return Some(path);
            }
        }
        Some(top.into())
    }

    /// The files under `top` that a snapshot takes.
    fn not_ignored(&self, top: &Path) -> HashSet<PathBuf> {
        let (root, top) = (&self.scope.place.root, top.to_owned());
        if !root.join(".git").exists() {
            return HashSet::new();
        }
        let mut walk = ignore::WalkBuilder::new(root);
        walk.hidden(false).ignore(false).parents(false).filter_entry(move |entry| {
            entry.file_name() != ".git" && (entry.path().starts_with(&top) || top.starts_with(entry.path()))
        });
        walk.build().flatten().take(WALK_LIMIT).map(ignore::DirEntry::into_path).collect()
    }

    /// `folder` is where git runs, if that is known.
    pub fn changing(&self, change: Change, folder: Option<&Path>) -> Kind {
        let place = &self.scope.place;
        let is_inside = folder.is_some_and(|folder| folder.starts_with(&place.root));
        let is_apart = match folder {
            Some(_) if is_inside => !place.worktree && !place.root.join(".git").exists(),
            Some(folder) => self.is_scratch(folder, &[]),
            None => false,
        };
        match change {
            _ if is_apart => Kind::Ordinary,
            Change::Stash if place.worktree => Kind::Forbidden(
                "all worktrees share the user's stash. To set work aside, use `git diff > $TMPDIR/work.patch` and `git apply -R`".into(),
            ),
            Change::Checkout if place.worktree && is_inside => Kind::Ordinary,
            Change::Checkout => Kind::Risky("it changes the user's index or HEAD".into()),
            Change::Shared => Kind::Risky("it changes the user's branches or tags".into()),
            Change::Config => Kind::Risky("it changes the repository's config".into()),
            Change::Stash => Kind::Risky("it changes the user's stash".into()),
        }
    }
}

/// The paths that a word stands for in a folder, links not yet resolved. `None` if they are too many to judge.
pub fn expand(folder: &Path, word: &Word) -> Option<Vec<PathBuf>> {
    let written = disk::native(&word.text);
    if word.form != Form::Glob {
        return Some(vec![folder.join(&*written)]);
    }
    let mut paths = vec![folder.to_owned()];
    for name in Path::new(&*written) {
        let text = name.to_string_lossy();
        let glob = text.contains(['*', '?', '[']).then(|| globset::Glob::new(&text).ok()).flatten();
        let Some(glob) = glob.map(|glob| glob.compile_matcher()) else {
            paths.iter_mut().for_each(|path| path.push(name));
            continue;
        };
        let fits = |found: &OsStr| {
            glob.is_match(found) && (text.starts_with('.') || !found.as_encoded_bytes().starts_with(b"."))
        };
        let entries = paths.iter().flat_map(|path| std::fs::read_dir(path).into_iter().flatten().flatten());
        paths = entries
            .filter(|entry| fits(&entry.file_name()))
            .map(|entry| entry.path())
            .take(GLOB_LIMIT + 1)
            .collect();
        if paths.len() > GLOB_LIMIT {
            return None;
        }
    }
    // A glob that matches nothing stays as it is.
    Some(if paths.is_empty() { vec![folder.join(&*written)] } else { paths })
}
