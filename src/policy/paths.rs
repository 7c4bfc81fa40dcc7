//! The file system as the judge sees it: where a path really leads, and what it means to touch it.

use super::losses;
use super::operation::{Access, GitChange, Kind, Operation};
use super::word::{Form, Selection, Word};
use crate::process::{Sandbox, SandboxPaths};
use crate::protocol::{AccessLevel, OUTPUT_VARIABLE, PROJECT_FLOWS, PROJECT_SETTINGS, Scope};
use crate::sys::disk;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::OnceLock;
use std::time::SystemTime;

/// Of the files that one glob may stand for.
const GLOB_LIMIT: usize = 1_000;

pub struct PathClassifier {
    pub scope: Scope,
    /// When this process began to judge calls.
    started: SystemTime,
    /// Most lines name no path and few write outside the workspace, so these are worked out on first use.
    bounds: OnceLock<SandboxPaths>,
    caches: OnceLock<Vec<PathBuf>>,
}

impl PathClassifier {
    pub fn new(scope: &Scope, started: SystemTime) -> Self {
        Self { scope: scope.clone(), started, bounds: OnceLock::new(), caches: OnceLock::new() }
    }

    fn bounds(&self) -> &SandboxPaths {
        self.bounds.get_or_init(|| SandboxPaths::of(&self.scope))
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
        // A line that gives one of them a value for all that follows has made it unknown.
        let is_set = |name: &str| {
            let start = |statement: &str| {
                statement.trim_start().trim_start_matches("export ").starts_with(&format!("{name}="))
            };
            line.split([';', '&', '\n', '(']).any(start)
        };
        known.into_iter().flatten().filter(|(name, _)| !is_set(name)).collect()
    }

    /// The path as people and models are told it.
    fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.scope.place.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            inside => inside.unwrap_or(path).display().to_string(),
        }
    }

    pub fn reading(&self, path: &Path) -> Kind {
        let root = &self.scope.place.root;
        let bounds = self.bounds();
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
    fn writing(&self, path: &Path, by_command: bool) -> Kind {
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
        let inside = path.strip_prefix(&place.root).ok()?;
        // What is in a worktree's `.git` is its agent's own, and crewhand never obeys it.
        if place.worktree && inside.parent().is_some_and(|folder| folder.starts_with(".git")) {
            return None;
        }
        if inside.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            return Some("one of git's own files");
        }
        if self
            .scope
            .run
            .permissions
            .hook_scripts
            .iter()
            .any(|script| script.as_os_str().eq_ignore_ascii_case(inside))
        {
            return Some("which one of your hooks runs");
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

    /// What a call needs in order to do an operation that it has been permitted.
    pub fn access_level(&self, operation: &Operation) -> AccessLevel {
        match (&operation.path, operation.git) {
            // Nobody is asked about it, so it opens nothing.
            (Some((Access::Write, _)), _) | (_, Some(_)) if operation.is_unlikely => AccessLevel::Usual,
            (Some((Access::Write, path)), _) if self.guarded(path).is_some() => AccessLevel::Guarded,
            (_, Some(GitChange::Config)) if operation.kind != Kind::Ordinary => AccessLevel::Guarded,
            (_, Some(_)) => AccessLevel::Git,
            // Consent to an application is no action in itself.
            _ if matches!(operation.kind, Kind::Consent { .. }) && operation.app.is_some() => {
                AccessLevel::Reading
            }
            _ if operation.kind == Kind::Read => AccessLevel::Reading,
            _ => AccessLevel::Usual,
        }
    }

    /// Whether it is in a temporary folder or one of `others`, and apart from the user's tree.
    fn is_scratch(&self, path: &Path, others: &[PathBuf]) -> bool {
        let tree = &self.scope.run.place.root;
        self.bounds().scratch.iter().chain(others).any(|folder| path.starts_with(folder))
            && !path.starts_with(tree)
            && self.reading(path) == Kind::Read
    }

    /// A command changes the file, but keeps what is in it.
    pub fn touching(&self, path: &Path) -> Kind {
        self.writing(path, true)
    }

    pub fn overwriting(&self, path: &Path) -> Kind {
        self.replacing(path, true)
    }

    pub fn replacing(&self, path: &Path, by_command: bool) -> Kind {
        match self.writing(path, by_command) {
            Kind::Ordinary if path.is_file() => self.losing("overwrites", path, &Selection::Everything),
            kind => kind,
        }
    }

    pub fn moving(&self, path: &Path) -> Kind {
        match self.touching(path) {
            Kind::Ordinary => self.losing("moves", path, &Selection::Everything),
            kind => kind,
        }
    }

    /// With a `selection`, it is not the folder that goes but some of what is in it.
    pub fn deleting(&self, path: &Path, selection: Option<&Selection>) -> Kind {
        let is_the_workspace = path == self.scope.place.root || self.scope.run.place.root.starts_with(path);
        match self.touching(path) {
            Kind::Ordinary
                if is_the_workspace && selection.is_none_or(|some| *some == Selection::Everything) =>
            {
                Kind::Risky(format!("it deletes {}, and git's own files with it", self.show(path)))
            }
            Kind::Ordinary => self.losing("deletes", path, selection.unwrap_or(&Selection::Everything)),
            kind => kind,
        }
    }

    fn losing(&self, verb: &str, path: &Path, selection: &Selection) -> Kind {
        let place = &self.scope.place;
        // What a worktree holds is a copy.
        if place.worktree || !path.starts_with(&place.root) {
            return Kind::Ordinary;
        }
        let run_began = self.scope.run.dir.metadata().and_then(|about| about.created()).ok();
        let since = run_began.map(|began| began.max(self.started));
        match losses::first(&place.root, path, selection, since, &self.scope.env) {
            Some(loss) => Kind::Risky(format!("it {verb} what could not be restored: {loss}")),
            None => Kind::Ordinary,
        }
    }

    /// A command installs or removes packages in what may be a virtual environment.
    pub fn installing(&self, environment: &Path) -> Kind {
        let is_given = || {
            self.bounds().is_given(&self.scope, environment)
                || self.scope.isolation.writable.iter().any(|own| environment.starts_with(own))
        };
        if !environment.join("pyvenv.cfg").is_file() || is_given() {
            return Kind::Ordinary;
        }
        Kind::Risky(format!("it changes {}, an environment outside the workspace", self.show(environment)))
    }

    /// Whether git, run in this folder of the workspace, would use the config of the user's repository. A folder
    /// that is not there yet is taken for a new repository. If it is none, the comparison after the command tells.
    fn uses_users_config(&self, folder: &Path) -> bool {
        let place = &self.scope.place;
        let mut below_top = folder.ancestors().take_while(|folder| *folder != place.root);
        !place.worktree
            && place.root.join(".git").exists()
            && folder.exists()
            && !below_top.any(|folder| folder.join(".git").is_dir())
    }

    /// `folder` is where git runs, if that is known.
    pub fn changing(&self, change: GitChange, folder: Option<&Path>) -> Kind {
        let place = &self.scope.place;
        match folder {
            Some(folder) if !folder.starts_with(&place.root) => self.touching(folder),
            Some(folder) if change == GitChange::Config && self.uses_users_config(folder) => {
                Kind::Risky("it changes the repository's config".into())
            }
            _ => Kind::Ordinary,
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
