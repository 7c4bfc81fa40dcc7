//! What a checkpoint keeps of a tree, and what is too large for it.

use super::patterns::Patterns;
use crate::sys::generated::{self, CACHE_TAG};
use crate::sys::{Env, disk, git};
use gix_ignore::glob::pattern::Case;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

/// Files up to each of these sizes have a reserve of their own, which larger ones cannot use up.
const RESERVED_SIZES: [u64; 2] = [16 << 10, 1 << 20];

/// The usual names of build folders. People keep files of their own in them too.
const BUILDS: [&str; 7] = ["_build", "build", "coverage", "dist", "obj", "target", "vendor"];

/// The kind of a path, which decides how much of it is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Tracked, or untracked and not ignored.
    Source,
    /// Inside a `.git` folder.
    Git,
    Ignored,
    /// In an ignored folder that is named like build output, with nothing to show that a tool made all of it.
    Build,
    /// Dependencies, caches and build output that a tool can make again.
    Generated,
}

/// How many more entries and bytes one checkpoint may take in.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub entries: usize,
    pub bytes: u64,
    /// More bytes for each of [`RESERVED_SIZES`].
    reserves: [u64; 2],
}

impl Allowance {
    fn new(entries: usize, bytes: u64) -> Self {
        Self { entries, bytes, reserves: [bytes / 4; 2] }
    }

    /// Makes room for a file of this size, if there is any.
    pub fn take(&mut self, size: u64) -> bool {
        let reserves = self.reserves.iter_mut().zip(RESERVED_SIZES).filter(|(_, most)| size <= *most);
        let mut pools = reserves.map(|(reserve, _)| reserve).chain([&mut self.bytes]);
        pools.find(|left| **left >= size).map(|left| *left -= size).is_some()
    }
}

/// Something that no checkpoint holds, so that `undo` could not bring it back.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error("{} has {} MB, which is too large for `undo` to keep", .path.display(), .bytes >> 20)]
    File { path: PathBuf, bytes: u64 },
    #[error("{} holds too much for `undo` to keep", .path.display())]
    Folder { path: PathBuf },
}

/// Classifies the paths of one tree by git's ignore rules. Paths count from its top.
pub struct Rules {
    root: PathBuf,
    env: Env,
    has_git: bool,
    /// The files that git tracks although a rule ignores them, and the folders above them.
    tracked: HashSet<PathBuf>,
    /// Of each folder that has been asked about.
    folders: HashMap<PathBuf, FolderRules>,
}

struct FolderRules {
    patterns: Option<Patterns>,
    /// It is the top of a repository, in which the rules from above do not hold.
    is_top: bool,
    /// As the settings of the repository have it, if it is the top of one.
    case: Case,
}

impl Rules {
    pub fn new(root: &Path, tracked: &[PathBuf], env: &Env) -> Self {
        Self {
            root: root.into(),
            env: env.clone(),
            has_git: root.join(".git").exists(),
            tracked: tracked.iter().flat_map(|file| file.ancestors()).map(Into::into).collect(),
            folders: HashMap::new(),
        }
    }

    pub fn file_limit(class: Class) -> u64 {
        match class {
            Class::Source | Class::Git => 256 << 20,
            Class::Ignored | Class::Build | Class::Generated => 10 << 20,
        }
    }

    /// A folder without git may be someone's whole home, so less of it is kept.
    pub fn allowance(&self, class: Class) -> Allowance {
        match class {
            Class::Source if self.has_git => Allowance::new(500_000, 4 << 30),
            Class::Source | Class::Git => Allowance::new(20_000, 512 << 20),
            Class::Ignored => Allowance::new(20_000, 256 << 20),
            Class::Build => Allowance::new(5_000, 32 << 20),
            Class::Generated => Allowance::new(1_000, 16 << 20),
        }
    }

    /// The folder whose allowance a path draws on. Each build folder has its own, and all else the tree's.
    pub fn account_of(class: Class, path: &Path) -> &Path {
        let is_build =
            |folder: &&Path| class == Class::Build && BUILDS.iter().any(|name| folder.ends_with(name));
        path.ancestors().filter(is_build).last().unwrap_or(Path::new(""))
    }

    pub fn class_of(&mut self, path: &Path, is_folder: bool) -> Class {
        match path.parent() {
            _ if path.is_absolute() => Class::Git,
            Some(parent) => {
                let around = self.class_of(parent, true);
                self.class_in(around, path, is_folder)
            }
            None => Class::Source,
        }
    }

    /// As [`Self::class_of`], where the class of the folder `around` the path is known.
    pub fn class_in(&mut self, around: Class, path: &Path, is_folder: bool) -> Class {
        let is_named = |names: &[&str]| is_folder && names.iter().any(|name| path.ends_with(name));
        if !is_folder && self.tracked.contains(path) {
            return Class::Source;
        }
        match around {
            Class::Git if is_named(&[".git/lfs"]) => return Class::Ignored,
            Class::Git | Class::Generated => return around,
            _ if is_named(&[".git"]) => return Class::Git,
            _ => {}
        }
        let ignored = matches!(around, Class::Ignored | Class::Build)
            || (self.has_git
                && (self.ignores(path, is_folder) || (is_folder && self.is_ignored_cache(path))));
        let is_generated = || is_folder && generated::is_generated(&self.root.join(path));
        if self.holds_tracked(path) {
            if ignored { Class::Ignored } else { Class::Source }
        } else if ignored && is_generated() {
            Class::Generated
        } else if ignored {
            if around == Class::Build || is_named(&BUILDS) { Class::Build } else { Class::Ignored }
        } else if is_named(&["__pycache__"]) || (!self.has_git && is_generated()) {
            Class::Generated
        } else {
            Class::Source
        }
    }

    /// Whether a folder is a cache that hides from git by a `.gitignore` of its own, as pytest's does.
    fn is_ignored_cache(&mut self, folder: &Path) -> bool {
        let tag = folder.join(CACHE_TAG);
        !self.holds_tracked(folder) && self.root.join(&tag).exists() && self.ignores(&tag, false)
    }

    pub fn holds_tracked(&self, folder: &Path) -> bool {
        self.tracked.contains(folder)
    }

    /// The rules of this folder are read again when they are next needed.
    pub fn forget(&mut self, folder: &Path) {
        self.folders.remove(folder);
    }

    /// Forgets the rules that a change to this path outdates.
    pub fn notice(&mut self, changed: &Path) {
        if holds_ignore_rules(changed) {
            self.folders.clear();
        }
    }

    fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let spelt = disk::for_git(path);
        let case = self.rules_of(Path::new("")).case;
        for folder in path.ancestors().skip(1) {
            let FolderRules { patterns, is_top, .. } = self.rules_of(folder);
            let verdict = |patterns: &Patterns| {
                let inside = &spelt[disk::for_git(folder).len()..];
                patterns.ignores(inside.strip_prefix(b"/").unwrap_or(inside), is_folder, case)
            };
            if let Some(is_ignored) = patterns.as_ref().and_then(verdict) {
                return is_ignored;
            } else if *is_top {
                break;
            }
        }
        false
    }

    fn rules_of(&mut self, folder: &Path) -> &FolderRules {
        if !self.folders.contains_key(folder) {
            self.folders.insert(folder.into(), FolderRules::read(&self.root.join(folder), &self.env));
        }
        &self.folders[folder]
    }
}

impl FolderRules {
    fn read(folder: &Path, env: &Env) -> Self {
        let is_top = folder.join(".git").exists();
        let mut files = Vec::new();
        let mut case = Case::Sensitive;
        if is_top {
            let config = git::Config::read(folder, git::git_dir(folder).as_deref(), env);
            files.extend(config.excludes.iter().filter_map(|file| git::read_rules(file)));
            case = config.case;
        }
        files.extend(git::read_gitignore(&folder.join(".gitignore")));
        Self { patterns: Patterns::parse(&files), is_top, case }
    }
}

pub fn holds_ignore_rules(path: &Path) -> bool {
    [".gitignore", ".git", "info/exclude"].iter().any(|name| path.ends_with(name))
}

/// The first thing at or under `path` that a checkpoint of the tree at `root` cannot keep. Both are absolute.
/// Build folders and what a tool can make again, such as `node_modules`, do not count, nor does anything outside
/// the tree.
pub fn too_large(root: &Path, path: &Path, env: &Env) -> Option<TooLarge> {
    let top = path.strip_prefix(root).ok()?;
    let mut rules = Rules::new(root, &[], env);
    let mut left = HashMap::new();
    let around = top.parent().map_or(Class::Source, |parent| rules.class_of(parent, true));
    let mut queue = VecDeque::from([(top.to_path_buf(), around)]);
    while let Some((path, around)) = queue.pop_front() {
        let Ok(about) = root.join(&path).symlink_metadata() else { continue };
        let class = rules.class_in(around, &path, about.is_dir());
        // Git's objects are kept by hard links, whatever their size.
        if matches!(class, Class::Build | Class::Generated) || path == Path::new(".git/objects") {
            continue;
        } else if about.is_file() && about.len() > Rules::file_limit(class) {
            return Some(TooLarge::File { path, bytes: about.len() });
        }
        let left: &mut Allowance = left.entry(class).or_insert_with(|| rules.allowance(class));
        let bytes = if about.is_file() { about.len() } else { 0 };
        if left.entries == 0 || left.bytes < bytes {
            return Some(TooLarge::Folder { path: Path::new(".").join(top) });
        }
        left.entries -= 1;
        left.bytes -= bytes;
        if about.is_dir() {
            let entries = fs::read_dir(root.join(&path)).into_iter().flatten().flatten();
            queue.extend(entries.map(|entry| (path.join(entry.file_name()), class)));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_kept_or_made_again_is_too_large() {
        let tree = tempfile::tempdir().unwrap();
        let root = tree.path();
        let make = |name: &str, megabytes: u64| {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::File::create(root.join(name)).unwrap().set_len(megabytes << 20).unwrap();
        };
        make(".git/HEAD", 0);
        fs::write(root.join(".gitignore"), "*.db\nnode_modules/\n").unwrap();
        let env = Env::default();
        let cases = [
            ("a/data.csv", 300, true),
            ("b/data.csv", 20, false),
            ("c/local.db", 20, true),
            ("d/local.db", 5, false),
            ("e/node_modules/x/binary", 300, false),
        ];
        for (name, megabytes, expected) in cases {
            make(name, megabytes);
            let expected = expected.then(|| TooLarge::File { path: name.into(), bytes: megabytes << 20 });
            assert_eq!(too_large(root, &root.join(name), &env), expected);
            assert_eq!(too_large(root, &root.join(&name[..1]), &env), expected);
        }
        assert_eq!(too_large(root, &root.join("missing"), &env), None);
    }
}
