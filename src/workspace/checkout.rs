//! Writing differences to a tree's files, so that a crash leaves each file whole: old or new.

use super::database::object_id;
use super::differences::{Difference, Leaf};
use super::git::{ProcessMutexGuard, Repository};
use super::modes::{Privacy, with_executable_bit};
use super::{At, Error, gone, inside};
use crate::checkpoint::PARTIAL;
use crate::protocol::ChangeKind;
use crate::sys::{blocking, disk, fault};
use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tempfile::TempDir;

/// A folder with this bit gives its group to what is made in it.
const SET_GROUP_ID: u32 = 0o2000;

/// New files, made ready outside the tree.
pub struct Staged {
    root: PathBuf,
    /// The working folder, from `root`.
    working: PathBuf,
    scratch: TempDir,
    written: Vec<PathBuf>,
    deleted: Vec<PathBuf>,
    /// The written files that become executable, or stop being so.
    toggled: HashSet<PathBuf>,
    privacy: Privacy,
}

impl Repository {
    /// Does all that can fail for a reason other than the disk, and changes nothing yet.
    pub async fn stage(&self, root: &Path, differences: Vec<Difference>) -> Result<Staged, Error> {
        let files = differences.into_iter().filter(|difference| !difference.is_submodule());
        let (deleted, written): (Vec<_>, Vec<_>) = files.partition(|file| file.kind() == ChangeKind::Deleted);
        let scratch = self.scratch()?;
        let mut privacy = Privacy::default();
        if !written.is_empty() {
            self.write_out(root, &written, scratch.path()).await?;
            self.keep_line_endings(root, &scratch.path().join("files"), &written).await?;
            privacy = Privacy::of_renames(root, &scratch.path().join("files"), &deleted, &written)?;
        }
        let kind = |leaf: Option<Leaf>| leaf.map(|leaf| leaf.kind);
        let toggled = written.iter().filter(|file| kind(file.before) != kind(file.after));
        let toggled = toggled.map(|file| file.path.clone()).collect();
        let paths = |files: Vec<Difference>| files.into_iter().map(|file| file.path).collect();
        let staged = Staged {
            root: root.into(),
            working: inside(&self.place).into(),
            scratch,
            written: paths(written),
            deleted: paths(deleted),
            toggled,
            privacy,
        };
        blocking(move || staged.obstacle().map_or(Ok(staged), |path| Err(Error::InTheWay(path)))).await
    }

    /// Writes the files as a checkout at `root` would, but into `files` in the scratch folder.
    async fn write_out(&self, root: &Path, files: &[Difference], scratch: &Path) -> Result<(), Error> {
        let own = files.to_vec();
        let folder = scratch.join("files");
        if self.with_work_tree(root, move |tree| tree.write_out(&own, &folder)).await.is_some() {
            return Ok(());
        }
        // git applies line endings, LFS and other filters.
        let index = scratch.join("index");
        self.enter(&index, files).await?;
        let checkout = self.at(root, &["checkout-index", "--all", "--force", "--prefix"]);
        checkout.args([scratch.join("files/")]).index(&index).run().await
    }

    /// Where git converts line endings, a checkout has git's kind and the file in place may have the
    /// other. The file keeps its own, if git takes both for the same.
    async fn keep_line_endings(&self, root: &Path, staged: &Path, files: &[Difference]) -> Result<(), Error> {
        for file in files.iter().filter(|file| file.kind() == ChangeKind::Modified) {
            let new = staged.join(&file.path);
            let texts = disk::small_text(&root.join(&file.path)).zip(disk::small_text(&new));
            let Some(text) = texts.and_then(|(old, new)| with_endings_of(&old, &new)) else { continue };
            let hash = self.at(root, &["hash-object", "--stdin", "--path"]).args([&file.path]);
            let object = object_id(&hash.input(text.clone()).text().await?)?;
            if file.after.is_some_and(|leaf| leaf.object == object) {
                fs::write(&new, text).at(&new)?;
            }
        }
        Ok(())
    }
}

impl Staged {
    /// Where a file waits to be written.
    pub fn file(&self, path: &Path) -> PathBuf {
        self.scratch.path().join("files").join(path)
    }

    /// Makes the new files and folders as private as they are in the tree that they come from.
    pub fn with_privacy_of(mut self, source: &Path) -> Self {
        self.privacy.follow(source, &self.written);
        self
    }

    /// Whether a file that would be replaced has been saved since `time`.
    pub fn overtaken(&self, time: SystemTime) -> bool {
        let saved = |file: &PathBuf| disk::entry_at(&self.root, file)?.modified().ok();
        let since = time..SystemTime::now();
        self.written.iter().chain(&self.deleted).filter_map(saved).any(|saved| since.contains(&saved))
    }

    /// Once begun it goes on to the end, and holds the turn, even if the caller is cancelled.
    pub async fn write(self, turn: &ProcessMutexGuard) -> Result<(), Error> {
        let turn = turn.clone();
        blocking(move || {
            let _held = turn;
            for file in &self.deleted {
                fault::pass("merge");
                self.delete(file).at(&self.root.join(file))?;
            }
            for file in &self.written {
                fault::pass("merge");
                self.make_folders(file).and_then(|()| self.replace(file)).at(&self.root.join(file))?;
            }
            fault::pass("merge");
            self.deleted.iter().for_each(|file| self.prune(file));
            let changed = self.written.iter().chain(&self.deleted);
            disk::sync_files(changed.map(|file| self.root.join(file))).at(&self.root)
        })
        .await
    }

    /// An ignored file where a folder must go, or one inside a folder where a file must go.
    fn obstacle(&self) -> Option<PathBuf> {
        let deleted: HashSet<&Path> = self.deleted.iter().map(PathBuf::as_path).collect();
        let stays = |file: &Path| {
            !deleted.contains(file) && disk::entry_at(&self.root, file).is_some_and(|found| !found.is_dir())
        };
        self.written.iter().find_map(|file| {
            if let Some(above) = disk::file_above(&self.root, file).filter(|above| !deleted.contains(above)) {
                return Some(above.into());
            }
            disk::entry_at(&self.root, file).filter(fs::Metadata::is_dir)?;
            let inside = ignore::WalkBuilder::new(self.root.join(file)).standard_filters(false).build();
            inside
                .filter_map(|found| Some(found.ok()?.path().strip_prefix(&self.root).ok()?.to_path_buf()))
                .find(|found| stays(found))
        })
    }

    /// Makes the missing folders above a file.
    fn make_folders(&self, file: &Path) -> io::Result<()> {
        let missing = file.ancestors().skip(1).take_while(|folder| !self.root.join(folder).exists());
        for folder in missing.collect::<Vec<_>>().into_iter().rev() {
            let usual = disk::mode(&self.file(folder).metadata()?);
            let denied = self.privacy.denied(folder, usual);
            let target = self.root.join(folder);
            if denied == 0 {
                fs::create_dir_all(&target)?;
            } else {
                disk::make_private_folder(&target)?;
                let inherited = disk::mode(&target.metadata()?) & SET_GROUP_ID;
                disk::set_mode(&target, (usual & !denied) | inherited)?;
            }
        }
        Ok(())
    }

    fn replace(&self, file: &Path) -> io::Result<()> {
        let staged = self.file(file);
        let target = self.root.join(file);
        let new = staged.symlink_metadata()?;
        let usual = disk::mode(&new);
        let mode = match target.symlink_metadata() {
            Ok(old) if old.is_file() && self.toggled.contains(file) => {
                with_executable_bit(disk::mode(&old), usual)
            }
            // Where `core.fileMode` is off, git may be wrong about the executable bit.
            Ok(old) if old.is_file() => disk::mode(&old),
            _ => usual & !self.privacy.denied(file, usual),
        };
        if new.is_file() {
            disk::set_mode(&staged, mode)?;
        }
        if target.symlink_metadata().is_ok_and(|old| old.is_dir()) {
            // Only empty folders are left in it.
            fs::remove_dir_all(&target)?;
        }
        let partial = target.with_file_name(PARTIAL);
        // Synced first, or a power cut could leave an empty file in the old one's place.
        let whole = copy(&staged, &partial).and_then(|()| disk::sync_content(&partial));
        let moved = whole.and_then(|()| fs::rename(&partial, &target));
        moved.inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    fn delete(&self, file: &Path) -> io::Result<()> {
        if disk::entry_at(&self.root, file).is_none_or(|found| found.is_dir()) {
            return Ok(());
        }
        fs::remove_file(self.root.join(file))
    }

    /// Removes the folders that a deletion left empty, as git does, but not the one being worked in.
    fn prune(&self, file: &Path) {
        let mut folders = file.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        folders.all(|folder| folder != self.working && fs::remove_dir(self.root.join(folder)).is_ok());
    }
}

/// Removes what a crash left of a file that was being written beside one of these.
pub fn sweep(root: &Path, differences: &[Difference]) {
    for difference in differences {
        drop(fs::remove_file(root.join(&difference.path).with_file_name(PARTIAL)));
    }
}

/// Copies a file, or a symbolic link as a link.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    gone(fs::remove_file(to))?;
    if from.is_symlink() { disk::symlink(fs::read_link(from)?, to) } else { fs::copy(from, to).map(drop) }
}

/// `new` with the line ending that `old` starts with, unless it has that already.
fn with_endings_of(old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let is_crlf = |text: &[u8]| Some(text[..text.iter().position(|byte| *byte == b'\n')?].ends_with(b"\r"));
    let crlf = is_crlf(old).filter(|crlf| is_crlf(new) == Some(!crlf))?;
    let ending: &[u8] = if crlf { b"\r\n" } else { b"\n" };
    let convert = |line: &[u8]| match line.strip_suffix(b"\n") {
        Some(line) => [line.strip_suffix(b"\r").unwrap_or(line), ending].concat(),
        None => line.to_vec(),
    };
    Some(new.split_inclusive(|byte| *byte == b'\n').flat_map(convert).collect())
}
