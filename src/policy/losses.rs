//! Whether a call names something that a checkpoint cannot keep.

use super::word::Selection;
use crate::checkpoint::too_large;
use crate::sys::Env;
use crate::tools::Visible;
use globset::{Glob, GlobSetBuilder};
use ignore::WalkBuilder;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Of the entries that are looked at for one path.
const WALK_LIMIT: usize = 50_000;

/// A checkpoint keeps any smaller file, so there is no need to ask it.
const SMALL: u64 = 1 << 20;

/// Describes the first such thing among those selected at `top`, in the tree at `root`. What was made after `since` is
/// taken to be the run's own.
pub fn first(
    root: &Path,
    top: &Path,
    selection: &Selection,
    since: Option<SystemTime>,
    env: &Env,
) -> Option<String> {
    let is_new = |path: &Path| {
        let made = path.symlink_metadata().and_then(|about| about.created());
        since.is_some_and(|since| made.is_ok_and(|made| made > since))
    };
    let large_files = |walk: WalkBuilder| {
        let files = entries(walk);
        let files =
            files.filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() > SMALL));
        files.filter_map(|file| Some((too_large(root, &file, env)?.to_string(), is_new(&file))))
    };
    let first_old =
        |files: Vec<(String, bool)>| files.into_iter().find(|(_, is_new)| !is_new).map(|(loss, _)| loss);
    match selection {
        _ if top.symlink_metadata().is_ok_and(|it| !it.is_dir() && it.len() <= SMALL) => None,
        Selection::Everything => {
            let loss = too_large(root, top, env)?;
            let files: Vec<_> = large_files(whole_folder(top)).collect();
            // With no file to blame, it is the folder that holds too much.
            if files.is_empty() { (!is_new(top)).then(|| loss.to_string()) } else { first_old(files) }
        }
        Selection::Unignored => first_old(large_files(Visible::new(root, env).walker(top)).collect()),
        Selection::Named(globs) => {
            let mut names = GlobSetBuilder::new();
            for glob in globs.iter().filter_map(|glob| Glob::new(glob).ok()) {
                names.add(glob);
            }
            let names = names.build().ok()?;
            let may_be_large =
                |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_dir() || it.len() > SMALL);
            let named = entries(whole_folder(top))
                .filter(|path| path.file_name().is_some_and(|name| names.is_match(name)));
            named.filter(may_be_large).find_map(|path| first(root, &path, &Selection::Everything, since, env))
        }
        Selection::Unknown => None,
    }
}

fn whole_folder(top: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(top);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    walk
}

fn entries(walk: WalkBuilder) -> impl Iterator<Item = PathBuf> {
    walk.build().flatten().take(WALK_LIMIT).map(ignore::DirEntry::into_path)
}
