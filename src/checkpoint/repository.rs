//! Git's own state, read from its files: which part of it a path is, its refs, and links to its objects.

use super::{At, Error};
use crate::sys::{disk, git};
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// From another disk, an object or a pack up to this size is copied.
const COPY_LIMIT: u64 = 256 << 20;

/// `.git` for both, unless the tree is a linked worktree or a submodule. Then they are absolute.
#[derive(Clone)]
pub struct GitFolders {
    /// Has the index and HEAD.
    pub own: PathBuf,
    /// Has the refs and objects.
    pub common: PathBuf,
}

/// What a path is to the tree's repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// No part of it: one of the user's files.
    Work,
    Index,
    Head,
    Refs,
    /// The stash is the log of its ref.
    Stash,
    Objects,
    /// Reflogs and the records of other worktrees, which are never taken back.
    History,
    /// One of the files of this folder, which only make sense together. A nested repository is such a one.
    Group(PathBuf),
    Other,
    /// Locks, and whatever belongs to another worktree.
    Unrecorded,
}

impl GitFolders {
    pub(super) fn of(root: &Path) -> Self {
        let follow = |file: PathBuf, prefix: &str| {
            let folder = dunce::canonicalize(git::pointer(&file, prefix)?).ok()?;
            folder.join("HEAD").exists().then_some(folder)
        };
        let own = follow(root.join(".git"), "gitdir: ");
        let common = own.as_ref().and_then(|own| follow(own.join("commondir"), "")).or(own.clone());
        let from_top = |folder: Option<PathBuf>| match folder {
            Some(folder) => folder.strip_prefix(root).unwrap_or(&folder).into(),
            None => PathBuf::from(".git"),
        };
        Self { own: from_top(own), common: from_top(common) }
    }

    pub fn refs(&self) -> PathBuf {
        self.common.join("refs")
    }

    pub fn part(&self, path: &Path) -> Part {
        let (rest, is_own) = match (path.strip_prefix(&self.own), path.strip_prefix(&self.common)) {
            (Ok(rest), _) => (rest, true),
            (_, Ok(rest)) => (rest, false),
            _ => {
                let nested = path.ancestors().filter(|folder| folder.ends_with(".git")).last();
                return nested.map_or(Part::Work, |folder| Part::Group(folder.into()));
            }
        };
        let is_common = !is_own || self.own == self.common;
        let names: Vec<&str> = rest.iter().map(|name| name.to_str().unwrap_or_default()).collect();
        match names[..] {
            [.., name] if name.ends_with(".lock") => Part::Unrecorded,
            [] => Part::Other,
            ["index"] if is_own => Part::Index,
            ["HEAD"] if is_own => Part::Head,
            ["refs", ..] | ["packed-refs"] if is_common => Part::Refs,
            ["logs", "refs", "stash"] if is_common => Part::Stash,
            ["objects"] | ["objects", "info"] | ["objects", "info", "alternates"] => Part::History,
            ["objects", folder, ..] if folder == "pack" || folder.len() == 2 => Part::Objects,
            ["objects", ..] => Part::Unrecorded,
            ["logs"] | ["logs", "refs"] => Part::History,
            _ if !is_own => Part::Unrecorded,
            ["logs" | "worktrees" | "lfs", ..] => Part::History,
            [name @ ("modules" | "reftable"), ..] => Part::Group(self.own.join(name)),
            _ => Part::Other,
        }
    }

    /// The value of each ref, by the path that it has when it is loose. `entering` is told of each folder first.
    pub(super) fn read_refs(&self, root: &Path, entering: impl Fn(&Path)) -> BTreeMap<PathBuf, String> {
        let mut refs = BTreeMap::new();
        let mut folders = vec![self.refs()];
        while let Some(folder) = folders.pop() {
            entering(&folder);
            for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(path),
                    Ok(kind) if kind.is_file() && self.part(&path) == Part::Refs => {
                        let value = fs::read_to_string(entry.path()).ok();
                        refs.extend(value.map(|value| (path, value.trim_end().into())));
                    }
                    _ => {}
                }
            }
        }
        // Read last, as git packs a ref before it removes the loose one.
        let packed = root.join(&self.common).join("packed-refs");
        let packed = packed.is_file().then(|| fs::read(packed).ok()).flatten().unwrap_or_default();
        for line in packed.split(|byte| *byte == b'\n') {
            let Some(space) = line.iter().position(|byte| *byte == b' ') else { continue };
            let name = disk::from_git(&line[space + 1..]);
            if name.starts_with("refs") && name.iter().all(|part| part != "..") {
                let value = || String::from_utf8_lossy(&line[..space]).into_owned();
                refs.entry(self.common.join(name)).or_insert_with(value);
            }
        }
        refs
    }
}

/// Gives the objects folder `to` all the objects and packs of `from`, as hard links where both are on one disk.
pub fn copy_objects(from: &Path, to: &Path) -> Result<(), Error> {
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        if entry.file_name() == "pack" || entry.file_name().len() == 2 {
            copy_folder_of_objects(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// As [`copy_objects`], for the folder of packs or one of loose objects.
pub(super) fn copy_folder_of_objects(from: &Path, to: &Path) -> Result<(), Error> {
    // The copy is given the time of the original once it has all of it, and is then passed over.
    let time = disk::settled_time(from);
    if time.is_some() && time == disk::settled_time(to) {
        return Ok(());
    }
    let is_whole = |name: &str| match name.rsplit_once('.') {
        Some((pack, end)) => !pack.starts_with(['.', 't']) && ["pack", "idx", "promisor"].contains(&end),
        None => name.bytes().all(|byte| byte.is_ascii_hexdigit()),
    };
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let copy = to.join(entry.file_name());
        let is_file = entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_file && entry.file_name().to_str().is_some_and(is_whole) && !copy.exists() {
            match link_or_copy(&entry.path(), to, &copy) {
                // `git gc` has just removed it, or another run was quicker.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => {}
                result => result.at(&copy)?,
            }
        }
    }
    drop(time.map(|time| fs::File::open(to).and_then(|folder| folder.set_modified(time))));
    Ok(())
}

fn link_or_copy(object: &Path, folder: &Path, copy: &Path) -> io::Result<()> {
    disk::make_private_folder(folder)?;
    if fs::hard_link(object, copy).is_ok() || object.metadata()?.len() > COPY_LIMIT {
        return Ok(());
    }
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut fs::File::open(object)?, &mut partial)?;
    partial.persist(copy).map(drop).map_err(|failed| failed.error)
}
