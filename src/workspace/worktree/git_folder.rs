//! A worktree's `.git`: a small repository of its own, which borrows the user's objects and settings.
//!
//! Whatever an agent does with git there stays there. crewhand's own git commands never read it.

use super::mirror::remove;
use crate::sys::disk;
use crate::workspace::git::{Repository, index_of};
use crate::workspace::snapshot_cache::copy_index;
use crate::workspace::{At, Error, gone};
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

/// Come after the user's settings. No signing key is within a sandbox's reach, and a commit here goes nowhere.
const OVERRIDES: &str = "[core]\n\tbare = false\n\tfsmonitor = false\n\tsplitIndex = false\n\
    [commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

const FOLDERS: &[&str] = &["objects", "objects/info", "refs", "refs/heads", "refs/tags", "info", "hooks"];

/// Files of the user's repository that decide what git shows.
const COPIED: &[&str] = &["shallow", "info/exclude", "info/attributes"];

/// git-crypt looks for its keys in the repository that it runs in.
const LINKED: &[&str] = &["git-crypt"];

impl Repository {
    /// Replaces the worktree's `.git` with one whose HEAD is `commit`. `refs` are the lines of `packed-refs`.
    pub fn write_git_folder(&self, root: &Path, commit: &str, refs: &[u8]) -> Result<(), Error> {
        let folder = root.join(".git");
        let write = || -> io::Result<()> {
            let mut files = self.git_files(commit, refs)?;
            let is_folder = folder.symlink_metadata().is_ok_and(|about| is_usable_folder(&about));
            if !is_folder || remove_all_but(&folder, &folder, &mut files).is_err() {
                files = self.git_files(commit, refs)?;
                remove(&folder)?;
            }
            for inner in FOLDERS.iter().map(|name| folder.join(name)).filter(|inner| !inner.is_dir()) {
                fs::create_dir_all(inner)?;
            }
            files.iter().try_for_each(|(name, content)| fs::write(folder.join(name), content))?;
            for name in LINKED.iter().filter(|name| self.git_dir.join(name).exists()) {
                disk::symlink(self.git_dir.join(name), folder.join(name))?;
            }
            copy_index(&File::open(index_of(root))?, &folder.join("index"))?;
            fs::write(folder.join("HEAD"), format!("{commit}\n"))
        };
        write().at(&folder)
    }

    /// The files that seldom change from one use of a worktree to the next, by their paths in `.git`.
    fn git_files(&self, commit: &str, refs: &[u8]) -> io::Result<BTreeMap<PathBuf, Vec<u8>>> {
        let alternates =
            self.object_dirs().into_iter().flat_map(|path| [&disk::for_git(&path), &b"\n"[..]].concat());
        let mut files = BTreeMap::from([
            ("objects/info/alternates".into(), alternates.collect()),
            ("config".into(), self.config_for(commit).into_bytes()),
            ("packed-refs".into(), refs.to_vec()),
        ]);
        let common = self.common_dir();
        for (folder, name) in
            COPIED.iter().map(|name| (&common, *name)).chain([(&self.git_dir, "info/sparse-checkout")])
        {
            gone(fs::read(folder.join(name)).map(|content| drop(files.insert(name.into(), content))))?;
        }
        Ok(files)
    }

    fn config_for(&self, commit: &str) -> String {
        let format = match commit.len() {
            64 => "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectFormat = sha256\n",
            _ => "[core]\n\trepositoryformatversion = 0\n",
        };
        let include = |file: &Path| {
            let quoted = disk::slashed(file).replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            format!("[include]\n\tpath = \"{quoted}\"\n")
        };
        let shared = include(&self.common_dir().join("config"));
        let own = include(&self.git_dir.join("config.worktree"));
        format!("{format}{shared}{own}{OVERRIDES}")
    }
}

/// Empties a folder of `.git`, but for the [`FOLDERS`] and for those of `files` that are as they should be, which
/// are taken off that list. Making them all again would cost more than the rest of a small checkout.
fn remove_all_but(top: &Path, folder: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) -> io::Result<()> {
    for found in fs::read_dir(folder)? {
        let path = found?.path();
        let name = path.strip_prefix(top).unwrap_or(&path);
        let about = path.symlink_metadata()?;
        let is_plain =
            about.is_file() && !disk::has_other_names(&about) && disk::mode(&about) & 0o600 == 0o600;
        let holds = |content: &Vec<u8>| {
            about.len() == content.len() as u64 && fs::read(&path).is_ok_and(|held| held == *content)
        };
        if is_usable_folder(&about) && FOLDERS.iter().any(|kept| name == Path::new(kept)) {
            remove_all_but(top, &path, files)?;
        } else if is_plain && files.get(name).is_some_and(holds) {
            files.remove(name);
        } else {
            remove(&path)?;
        }
    }
    Ok(())
}

fn is_usable_folder(about: &Metadata) -> bool {
    about.is_dir() && disk::mode(about) & 0o700 == 0o700
}
