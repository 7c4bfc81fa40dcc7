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

/// The permission bits of the group and of others.
const SHARED: u32 = 0o077;

/// A shorter line, such as `}`, is in too many files to show that one came from another.
const TELLING_LINE: usize = 8;

/// By path from the top of a tree, the permission bits that the group and others are denied.
#[derive(Default)]
pub struct Privacy(HashMap<PathBuf, u32>);

impl Privacy {
    /// Of those among the files that are private in the tree at `root`, and of the folders above them all.
    pub fn of(root: &Path, files: &[PathBuf]) -> Self {
        let entry = |path: &Path| {
            let about = root.join(path).symlink_metadata().ok()?;
            (about.is_dir() || is_private(&about)).then(|| (path.to_path_buf(), lacking(&about)))
        };
        Self(with_folders(files).into_par_iter().filter_map(entry).collect())
    }

    /// For differences that come with no modes, as a patch's do. A new file in `staged` that has the content of a
    /// deleted one is open to no more people than that was. Nor is one that has a line of a deleted private file.
    pub fn of_renames(
        root: &Path,
        staged: &Path,
        deleted: &[Difference],
        written: &[Difference],
    ) -> Result<Self, Error> {
        let mut by_content: HashMap<ObjectId, u32> = HashMap::new();
        let mut by_line: HashMap<Vec<u8>, u32> = HashMap::new();
        for file in deleted {
            let about = disk::entry_at(root, &file.path).filter(|about| about.is_file() && about.len() > 0);
            let Some((leaf, about)) = file.before.zip(about) else { continue };
            *by_content.entry(leaf.object).or_default() |= lacking(&about);
            if is_private(&about) {
                for line in telling_lines(root, &file.path) {
                    *by_line.entry(line).or_default() |= lacking(&about);
                }
            }
        }
        let mut edited = HashMap::new();
        for file in written.iter().filter(|file| file.kind() == ChangeKind::Added) {
            if let Some(denied) = file.after.and_then(|leaf| by_content.get(&leaf.object)) {
                deny(staged, &file.path, *denied)?;
            } else if !by_line.is_empty() {
                let lines = telling_lines(staged, &file.path);
                let denied = lines.iter().filter_map(|line| by_line.get(line)).fold(0, |all, one| all | one);
                edited.insert(file.path.clone(), denied);
            }
        }
        Ok(Self(edited))
    }

    /// Lets the tree at `root` decide for those of the files, and the folders above them, that it has.
    pub fn follow(&mut self, root: &Path, files: &[PathBuf]) {
        for path in with_folders(files) {
            let Some(about) = disk::entry_at(root, path) else { continue };
            self.0.insert(path.into(), if is_private(&about) { lacking(&about) } else { 0 });
        }
    }

    /// The bits to deny at a path, where anything new would have the `usual` mode. What the umask denies anyway
    /// says nothing of the path.
    pub fn denied(&self, path: &Path, usual: u32) -> u32 {
        self.0.get(path).copied().filter(|denied| denied & usual != 0).unwrap_or(0)
    }

    /// Makes the same paths as private in the tree at `root`. A folder that was more so is opened again.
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

/// Whether the group or others may not read it.
fn is_private(about: &Metadata) -> bool {
    !about.is_symlink() && lacking(about) & 0o044 != 0
}

fn lacking(about: &Metadata) -> u32 {
    !disk::mode(about) & SHARED
}

fn deny(root: &Path, path: &Path, denied: u32) -> Result<(), Error> {
    let Some(about) = disk::entry_at(root, path).filter(|about| !about.is_symlink()) else { return Ok(()) };
    let old = disk::mode(&about);
    let new = if about.is_dir() { (old | SHARED) & !denied } else { old & !denied };
    if new == old { Ok(()) } else { disk::set_mode(&root.join(path), new).at(path) }
}

fn telling_lines(root: &Path, file: &Path) -> Vec<Vec<u8>> {
    let text = disk::small_text(&root.join(file)).unwrap_or_default();
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| line.len() >= TELLING_LINE).map(Into::into).collect()
}

fn with_folders(files: &[PathBuf]) -> Vec<&Path> {
    let mut folders = HashSet::new();
    for file in files {
        // Those above a known folder are known too.
        file.ancestors().skip(1).all(|folder| !folder.as_os_str().is_empty() && folders.insert(folder));
    }
    files.iter().map(PathBuf::as_path).chain(folders).collect()
}
