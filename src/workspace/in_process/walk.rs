//! Walking a tree as `git ls-files` does, and the lists that are made that way.

use super::{Entry, Index, WorkTree, kind_of};
use crate::sys::{disk, git};
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use memchr::memmem;
use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

/// Left out of snapshots. In a project that does not ignore it, any two coders who ran the tests would conflict over it.
pub const BYTECODE: &str = "__pycache__";

/// Each folder on the way takes a frame of the stack.
const DEPTH_LIMIT: usize = 100;

/// A folder is tracked if any file in it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Tracked,
    Untracked,
    Ignored,
}

pub struct Found<'a> {
    pub path: &'a [u8],
    pub on_disk: &'a DirEntry,
    pub is_folder: bool,
    pub status: Status,
    /// What the index has for a file.
    pub entry: Option<&'a Entry>,
    /// The folder that it lies in is tracked, and no rule matches that.
    pub is_among_sources: bool,
}

/// Says whether to go into a folder.
type Visit<'a> = dyn FnMut(Found) -> Option<bool> + 'a;

struct Walk<'a> {
    index: &'a Index,
    root: &'a Path,
    /// Those that hold in the folder that is being read, the nearest last.
    rules: Search,
    path: Vec<u8>,
    visit: &'a mut Visit<'a>,
}

/// Paths count from the top of the tree.
#[derive(Default)]
pub struct Listing {
    /// Each with its size.
    pub untracked: Vec<(PathBuf, u64)>,
    /// The outermost of those that are untracked.
    pub folders: Vec<PathBuf>,
    /// The outermost ignored files and folders.
    pub ignored: Vec<PathBuf>,
}

impl Index {
    /// Gives up at a nested repository.
    pub(super) fn walk(&self, tree: &WorkTree, visit: &mut Visit) -> Option<()> {
        let mut rules = Search::default();
        for file in tree.settings.excludes.iter().map(|file| tree.root.join(file)) {
            rules.add_patterns_buffer(&read_rules(&file)?, file, None, Default::default()).ok()?;
        }
        Walk { index: self, root: &tree.root, rules, path: Vec::new(), visit }.folder(true, false, 0)
    }

    /// Ignored files too. A folder with nothing tracked in it stands for all that it holds.
    pub fn untracked(&self, tree: &WorkTree) -> Option<Vec<PathBuf>> {
        let mut paths = Vec::new();
        self.walk(tree, &mut |found| {
            let is_tracked = found.status == Status::Tracked;
            paths.extend((!is_tracked).then(|| disk::from_git(found.path).into()));
            Some(is_tracked)
        })?;
        Some(paths)
    }

    /// Gives up at an ignored path that does not lie among the sources, where git may list a folder in its place.
    pub fn list(&self, tree: &WorkTree) -> Option<Listing> {
        let mut listing = Listing::default();
        self.walk(tree, &mut |found| {
            let path = || disk::from_git(found.path).to_path_buf();
            let is_special = || found.on_disk.metadata().is_ok_and(|about| kind_of(&about).is_none());
            match found.status {
                Status::Tracked => {}
                _ if found.is_folder && self.entries.get(found.path).is_some_and(Entry::is_tracked) => {
                    return None;
                }
                Status::Ignored if !found.is_folder && is_special() => {}
                Status::Ignored => listing.ignored.push(found.is_among_sources.then(path)?),
                Status::Untracked if found.is_folder => {
                    listing.folders.extend(found.is_among_sources.then(path))
                }
                Status::Untracked => {
                    let about = found.on_disk.metadata().ok()?;
                    listing.untracked.extend(kind_of(&about).map(|_| (path(), about.len())));
                }
            }
            Some(found.status != Status::Ignored)
        })?;
        Some(listing)
    }
}

impl Walk<'_> {
    fn folder(&mut self, is_tracked: bool, is_ignored: bool, depth: usize) -> Option<()> {
        (depth <= DEPTH_LIMIT).then_some(())?;
        let folder = self.root.join(disk::from_git(&self.path));
        let named = |found: DirEntry| (found.file_name(), found);
        let entries = fs::read_dir(&folder).ok()?.map(|found| found.ok().map(named));
        let entries: Vec<(OsString, DirEntry)> = entries.collect::<Option<_>>()?;
        let outer_rules = self.rules.patterns.len();
        if entries.iter().any(|(name, _)| name == ".gitignore") {
            let file = folder.join(".gitignore");
            let text = git::read_gitignore(&file).filter(|text| is_unambiguous(text))?;
            self.rules.add_patterns_buffer(&text, file, Some(self.root), Default::default()).ok()?;
        }
        let start = self.path.len();
        for (name, on_disk) in &entries {
            if name == ".git" {
                (depth == 0).then_some(())?;
                continue;
            }
            self.path.truncate(start);
            self.path.extend((depth > 0).then_some(b'/'));
            self.path.extend_from_slice(name.as_encoded_bytes());
            let is_folder = on_disk.file_type().ok()?.is_dir();
            let entry = if is_folder { None } else { self.index.entries.get(&self.path) };
            let tracks = if is_folder {
                self.index.tracks_anything_in(&self.path)
            } else {
                entry.is_some_and(Entry::is_tracked)
            };
            let ignores = (is_folder || !tracks) && (is_ignored || self.ignores(is_folder));
            let status = match (tracks, ignores) {
                (true, _) => Status::Tracked,
                (false, false) => Status::Untracked,
                (false, true) => Status::Ignored,
            };
            let is_among_sources = is_tracked && !is_ignored;
            let found = Found { path: &self.path, on_disk, is_folder, status, entry, is_among_sources };
            if (self.visit)(found)? && is_folder {
                self.folder(tracks, ignores, depth + 1)?;
            }
        }
        self.rules.patterns.truncate(outer_rules);
        Some(())
    }

    fn ignores(&self, is_folder: bool) -> bool {
        let rule =
            self.rules.pattern_matching_relative_path(self.path[..].into(), Some(is_folder), Case::Sensitive);
        rule.is_some_and(|rule| !rule.pattern.is_negative())
    }
}

/// `None` also for rules that only git can apply.
pub fn read_rules(file: &Path) -> Option<Vec<u8>> {
    git::read_rules(file).filter(|text| is_unambiguous(text))
}

/// Against its own manual, git may let the stars of `a**/b` span folders.
fn is_unambiguous(rules: &[u8]) -> bool {
    memmem::find_iter(rules, b"**/").all(|at| rules[..at].last().is_none_or(|byte| b"/\n!".contains(byte)))
}
