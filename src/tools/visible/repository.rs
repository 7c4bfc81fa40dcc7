//! What a repository says of ignoring, apart from its `.gitignore` files: its excludes and its index.
//!
//! A file that cannot be read or parsed counts as empty. A listing is still useful then, and git
//! itself reports the damage when the tree is next recorded.

use crate::sys::{Env, git};
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use gix_index::hash::Kind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub struct Repository {
    pub top: PathBuf,
    /// The user's excludes file, then `info/exclude`.
    pub excludes: Search,
    pub case: Case,
    git_dir: Option<PathBuf>,
    hash: Kind,
    /// Read when first needed, which is never in a tree with no rules.
    index: OnceLock<Option<gix_index::File>>,
}

impl Repository {
    /// With no `git_dir`, only the user's own settings count.
    pub fn open(top: &Path, git_dir: Option<PathBuf>, env: &Env) -> Self {
        let git::Config { excludes: files, case, hash } = git::Config::read(top, git_dir.as_deref(), env);
        let mut excludes = Search::default();
        for file in files {
            let text = git::read_rules(&file).unwrap_or_default();
            drop(excludes.add_patterns_buffer(&text, file, None, Default::default()));
        }
        Self { top: top.into(), excludes, case, git_dir, hash, index: OnceLock::new() }
    }

    /// Whether the index has this file, or anything in this folder.
    pub fn tracks(&self, path: &[u8], is_folder: bool) -> bool {
        let index = self.index.get_or_init(|| {
            let file = self.git_dir.as_ref()?.join("index");
            let skip_checksum = true;
            file.is_file()
                .then(|| gix_index::File::at(file, self.hash, skip_checksum, Default::default()))?
                .ok()
        });
        index.as_ref().is_some_and(|index| match is_folder {
            true => index.path_is_directory(path.into()),
            false => index.entry_index_by_path(path.into()).is_ok(),
        })
    }
}
