//! Walks the files that git sees: those that it tracks, and those that no rule ignores.
//!
//! The map, `search` and `each_file` all go through here. It reads git's own files and starts no
//! process, because `git ls-files` walks the whole tree and the map needs only its top.

mod repository;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use crate::sys::git::{git_dir, read_gitignore};
use crate::sys::{Env, disk};
use dashmap::DashMap;
use gix_ignore::Search;
use ignore::{DirEntry, WalkBuilder};
use repository::Repository;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Git's view of the disk. It keeps the rules that it has read, so make a new one for each listing.
#[derive(Clone)]
pub struct Visible {
    env: Env,
    folders: Arc<DashMap<PathBuf, Arc<Folder>>>,
}

/// The rules for what is directly inside one folder.
struct Folder {
    repository: Arc<Repository>,
    parent: Option<Arc<Folder>>,
    /// From the repository's top, as git spells it.
    path: Vec<u8>,
    gitignore: Search,
    /// A rule matches the folder, so only tracked files are seen in it.
    ignored: bool,
}

impl Visible {
    /// Where no repository looks after `working_folder`, it counts as the top of one that tracks nothing.
    pub fn new(working_folder: &Path, env: &Env) -> Self {
        let visible = Self { env: env.clone(), folders: Arc::default() };
        visible.folder(working_folder);
        visible
    }

    /// `start` is walked even if it is ignored, since somebody asked for it. A nested repository or
    /// submodule is walked by its own rules.
    pub fn walker(&self, start: &Path) -> WalkBuilder {
        let visible = self.clone();
        let mut walker = WalkBuilder::new(start);
        walker.standard_filters(false).filter_entry(move |entry| visible.shows(entry));
        walker
    }

    /// Whether a walk from the working folder would reach this folder.
    pub fn shows_folder(&self, path: &Path) -> bool {
        self.in_repository(path).is_some()
    }

    fn shows(&self, entry: &DirEntry) -> bool {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.path().parent().is_some_and(|parent| self.folder(parent).shows(entry.file_name(), is_folder))
    }

    fn folder(&self, path: &Path) -> Arc<Folder> {
        if let Some(known) = self.folders.get(path) {
            return known.clone();
        }
        let folder = self.in_repository(path).unwrap_or_else(|| self.top(path, None));
        self.folders.insert(path.into(), folder.clone());
        folder
    }

    /// `None` if there is no top at or above `path`, or if the nearest one does not see it.
    fn in_repository(&self, path: &Path) -> Option<Arc<Folder>> {
        if let Some(known) = self.folders.get(path) {
            return Some(known.clone());
        }
        if let Some(git_dir) = git_dir(path) {
            return Some(self.top(path, Some(git_dir)));
        }
        let name = path.file_name()?;
        let parent = self.in_repository(path.parent()?).filter(|parent| parent.shows(name, true))?;
        let relative = parent.path_of(name);
        Some(Arc::new(Folder {
            repository: parent.repository.clone(),
            gitignore: gitignore_of(path, &parent.repository.top),
            ignored: parent.ignores(&relative, true),
            path: relative,
            parent: Some(parent),
        }))
    }

    fn top(&self, path: &Path, git_dir: Option<PathBuf>) -> Arc<Folder> {
        Arc::new(Folder {
            repository: Arc::new(Repository::open(path, git_dir, &self.env)),
            parent: None,
            path: Vec::new(),
            gitignore: gitignore_of(path, path),
            ignored: false,
        })
    }
}

impl Folder {
    fn shows(&self, name: &OsStr, is_folder: bool) -> bool {
        if name == ".git" {
            return false;
        }
        if self.rules().all(|rules| rules.patterns.iter().all(|file| file.patterns.is_empty())) {
            return true;
        }
        // Most files are tracked, and one look in the index costs less than trying every rule.
        let path = self.path_of(name);
        self.repository.tracks(&path, is_folder) || !self.ignores(&path, is_folder)
    }

    /// The files of rules that hold here, the nearest first.
    fn rules(&self) -> impl Iterator<Item = &Search> {
        let folders = std::iter::successors(Some(self), |folder| folder.parent.as_deref());
        folders.map(|folder| &folder.gitignore).chain([&self.repository.excludes])
    }

    fn path_of(&self, name: &OsStr) -> Vec<u8> {
        let separator: &[u8] = if self.path.is_empty() { b"" } else { b"/" };
        [&self.path, separator, &disk::for_git(name.as_ref())].concat()
    }

    /// The nearest file with a matching rule decides.
    fn ignores(&self, path: &[u8], is_folder: bool) -> bool {
        let verdict = |rules: &Search| {
            let found =
                rules.pattern_matching_relative_path(path.into(), Some(is_folder), self.repository.case)?;
            Some(!found.pattern.is_negative())
        };
        self.ignored || self.rules().find_map(verdict).unwrap_or(false)
    }
}

fn gitignore_of(folder: &Path, top: &Path) -> Search {
    let file = folder.join(".gitignore");
    let mut rules = Search::default();
    if let Some(text) = read_gitignore(&file).filter(|text| !text.is_empty()) {
        drop(rules.add_patterns_buffer(&text, file, Some(top), Default::default()));
    }
    rules
}
