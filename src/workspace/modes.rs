//! Carrying the privacy of files and folders from one tree to another. Git knows only whether a file is executable.

use super::differences::Difference;
use super::{At, Error};
use crate::protocol::ChangeKind;
use crate::sys::disk;
use gix_index::hash::ObjectId;
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

/// By path from the top of a tree, the permission bits that the group and others are denied.
#[derive(Default)]
pub struct Privacy(HashMap<PathBuf, u32>);

impl Privacy {
    /// Of those among the files, and the folders above them, that are private in the tree at `root`.
    pub fn of(root: &Path, files: &[PathBuf]) -> Self {
        let private = |path: &Path| {
            let denied = denied_bits(&root.join(path).symlink_metadata().ok()?);
            (denied != 0).then(|| (path.to_path_buf(), denied))
        };
        Self(with_folders(files).into_par_iter().filter_map(private).collect())
    }

    /// For differences that come with no modes, as a patch's do. A new file in `staged` that has the content of a
    /// deleted one is made as private as that. Any other new file may be an edited version of any other deleted
    /// one, and the result assumes so.
    pub fn of_renames(
        root: &Path,
        staged: &Path,
        deleted: &[Difference],
        written: &[Difference],
    ) -> Result<Self, Error> {
        let mut by_content: HashMap<ObjectId, u32> = HashMap::new();
        for file in deleted {
            let about = disk::entry_at(root, &file.path).filter(|about| about.is_file() && about.len() > 0);
            if let Some((leaf, about)) = file.before.zip(about) {
                *by_content.entry(leaf.object).or_default() |= denied_bits(&about);
            }
        }
        let mut unmatched = by_content.clone();
        let mut unexplained = Vec::new();
        for file in written.iter().filter(|file| file.kind() == ChangeKind::Added) {
            match file.after.and_then(|leaf| by_content.get_key_value(&leaf.object)) {
                Some((object, denied)) => {
                    unmatched.remove(object);
                    deny(staged, &file.path, *denied)?;
                }
                None => unexplained.push(&file.path),
            }
        }
        let denied = unmatched.into_values().fold(0, |all, denied| all | denied);
        Ok(Self(unexplained.into_iter().map(|file| (file.clone(), denied)).collect()))
    }

    /// Lets the tree at `root` decide for those of the files, and the folders above them, that it has.
    pub fn follow(&mut self, root: &Path, files: &[PathBuf]) {
        for path in with_folders(files) {
            self.0.extend(disk::entry_at(root, path).map(|about| (path.into(), denied_bits(&about))));
        }
    }

    /// The bits to deny at a path, where anything new would have the `usual` mode. What the umask denies anyway
    /// says nothing of the path.
    pub fn denied(&self, path: &Path, usual: u32) -> u32 {
        self.0.get(path).copied().filter(|denied| denied & usual != 0).unwrap_or(0)
    }

    /// Makes the same paths as private in the tree at `root`.
    pub fn impose(&self, root: &Path) -> Result<(), Error> {
        self.0.iter().try_for_each(|(path, denied)| deny(root, path, *denied))
    }
}

/// The mode of a file that had `old`, once it is executable only if `new` is. A private file stays private.
pub fn with_executable_bit(old: u32, new: u32) -> u32 {
    match (old & 0o100 != 0, new & 0o100 != 0) {
        (false, true) => old | (old & 0o444) >> 2,
        (true, false) => old & !0o111,
        _ => old,
    }
}

/// All that the group lacks if it may not read, and the same for others.
fn denied_bits(about: &Metadata) -> u32 {
    let mode = if about.is_symlink() { 0o777 } else { disk::mode(about) };
    let classes = [0o070, 0o007].into_iter().filter(|class| mode & class & 0o044 == 0);
    classes.sum::<u32>() & !mode
}

fn deny(root: &Path, path: &Path, denied: u32) -> Result<(), Error> {
    let about = disk::entry_at(root, path).filter(|about| !about.is_symlink());
    match about.map(|about| disk::mode(&about)).filter(|mode| mode & denied != 0) {
        Some(mode) => disk::set_mode(&root.join(path), mode & !denied).at(path),
        None => Ok(()),
    }
}

fn with_folders(files: &[PathBuf]) -> Vec<&Path> {
    let mut folders = HashSet::new();
    for file in files {
        // Those above a known folder are known too.
        file.ancestors().skip(1).all(|folder| !folder.as_os_str().is_empty() && folders.insert(folder));
    }
    files.iter().map(PathBuf::as_path).chain(folders).collect()
}
