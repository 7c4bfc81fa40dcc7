//! Where snapshots are stored: in an object folder of crewhand's, so that the user's repository does not grow.
//!
//! A snapshot borrows the user's objects, and hard links to those keep it whole through any `git gc`.

use super::database::{Database, object_id};
use super::git::{Call, Git, Repository};
use super::rewind::Rewind;
use super::{At, Error, Folders, gone};
use crate::checkpoint::{KEPT_OBJECTS, Tree, copy_objects};
use crate::process::Spawner;
use crate::sys::{Env, blocking, disk};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const ALTERNATES: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES";

/// A run that is not being pruned.
pub struct KeptRun {
    pub id: String,
    pub folder: PathBuf,
    pub started: SystemTime,
}

impl Folders {
    fn kept_objects(&self) -> PathBuf {
        self.own.join(KEPT_OBJECTS)
    }

    fn objects(&self) -> PathBuf {
        self.own.join("objects")
    }

    /// Each process that uses the objects holds a shared lock on it.
    fn objects_lock(&self) -> io::Result<File> {
        File::options().read(true).append(true).create(true).open(self.own.join("objects.lock"))
    }
}

impl Repository {
    /// The folders that hold the objects of snapshots and of the user's history. New objects go to the first.
    pub fn object_dirs(&self) -> Vec<PathBuf> {
        vec![self.folders.objects(), self.common_dir().join("objects"), self.folders.kept_objects()]
    }

    /// Does work on the objects, of which `sample` names one. They are opened anew each time, so that no pack stays
    /// mapped while the user's git deletes it.
    pub async fn with_database<T: Send + 'static>(
        &self,
        sample: &str,
        work: impl FnOnce(&Database) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.open_objects()?;
        let hash = object_id(sample)?.kind();
        let folders = self.object_dirs();
        blocking(move || work(&Database::new(folders, hash, None))).await
    }

    pub(super) fn with_own_objects<'a>(&self, call: Call<'a>) -> Call<'a> {
        // git fails without the folder. So does the next snapshot, and that says why.
        drop(self.open_objects());
        let folders = self.object_dirs();
        call.env("GIT_OBJECT_DIRECTORY", &folders[0]).borrowing(&folders[1..])
    }

    pub(super) fn open_objects(&self) -> Result<(), Error> {
        if self.objects_lock.get().is_none() {
            self.folders.tree(&self.users_root).register()?;
            let open = || {
                let lock = self.folders.objects_lock()?;
                lock.lock_shared()?;
                disk::make_private_folder(&self.folders.objects())?;
                disk::make_private_folder(&self.folders.kept_objects())?;
                Ok(lock)
            };
            drop(self.objects_lock.set(open().at(&self.folders.own)?));
        }
        Ok(())
    }

    /// Links to all the objects that the user's repository now has.
    pub(super) async fn keep_users_objects(&self) -> Result<(), Error> {
        self.open_objects()?;
        let users = self.common_dir().join("objects");
        let kept = self.folders.kept_objects();
        Ok(blocking(move || copy_objects(&users, &kept)).await?)
    }

    /// Gives the user's repository a commit, and all that it needs.
    pub(super) async fn copy_to_users(&self, commit: &str) -> Result<(), Error> {
        let folders = [self.folders.objects(), self.folders.kept_objects()];
        let objects = self.common_dir().join("objects");
        self.git.copy_in(&self.users_root, &objects, &folders, format!("{commit}\n").into()).await
    }

    /// Points a ref in the user's repository at a commit, which plain git can then read there.
    pub async fn publish(&self, name: &str, commit: &str) -> Result<(), Error> {
        let root = &self.users_root;
        self.copy_to_users(commit).await?;
        // Only this run writes the ref, so a lock on it is from a git that was killed.
        drop(fs::remove_file(self.common_dir().join(format!("{name}.lock"))));
        self.git.at(root, &["update-ref", name, commit]).run().await?;
        // The worktree that holds the work is about to go. git has synced the pack.
        disk::sync_files([self.common_dir().join(name)]).at(root)
    }
}

impl Git {
    /// Packs into the user's `objects` all that the objects on the lines of `wanted` need, and that no ref has.
    pub(super) async fn copy_in(
        &self,
        root: &Path,
        objects: &Path,
        from: &[PathBuf],
        mut wanted: Vec<u8>,
    ) -> Result<(), Error> {
        wanted.extend(self.at(root, &["for-each-ref", "--format=^%(objectname)"]).bytes().await?);
        let pack = self.at(root, &["pack-objects", "--quiet", "--revs", "--missing=allow-promisor"]);
        pack.args([objects.join("pack/pack")]).borrowing(from).input(wanted).run().await
    }
}

impl Call<'_> {
    /// Lets git read the objects of these folders too.
    pub(super) fn borrowing(self, folders: &[PathBuf]) -> Self {
        let quoted = |folder: &PathBuf| {
            let mut text = String::from('"');
            for byte in disk::for_git(folder).iter() {
                text += &format!("\\{byte:03o}");
            }
            text + "\""
        };
        let separator = if cfg!(windows) { ";" } else { ":" };
        let list = OsString::from(folders.iter().map(quoted).collect::<Vec<_>>().join(separator));
        self.env(ALTERNATES, list.as_ref())
    }
}

/// Deletes the checkpoints and snapshots that none of `runs` needs. What is in use is left for the next time.
pub async fn prune(spawner: &Spawner, env: &Env, data_dir: &Path, runs: &[KeptRun]) -> Result<(), Error> {
    let data_dir = dunce::canonicalize(data_dir).unwrap_or(data_dir.into());
    for root in Tree::registered(&data_dir.join("trees")) {
        let folders = Folders::new(&root, &data_dir);
        let tree = folders.tree(&root);
        let oldest = runs.iter().filter(|run| run.folder.starts_with(&root)).map(|run| run.started).min();
        let mut rewind = None;
        if tree.has_checkpoints() {
            let rewind = rewind.insert(Rewind::of(Git::new(spawner, env), tree.clone()).await?);
            if !rewind.try_lock()? {
                continue;
            }
            rewind.prune(|id| runs.iter().any(|run| run.id == id))?;
        }
        let unused = folders.objects_lock().at(&folders.own)?;
        if unused.try_lock().is_err() {
            continue;
        }
        match oldest {
            Some(oldest) => prune_objects(&folders, &tree, oldest),
            None => {
                drop(rewind);
                gone(fs::remove_dir_all(folders.objects())).at(&folders.own)?;
                tree.erase()?;
            }
        }
    }
    Ok(())
}

/// Deletes the objects that no run since `oldest` has written, or can have found in the user's repository.
fn prune_objects(folders: &Folders, tree: &Tree, oldest: SystemTime) {
    let files = |top: PathBuf| {
        let folders = fs::read_dir(top).into_iter().flatten().flatten();
        folders
            .flat_map(|folder| fs::read_dir(folder.path()).into_iter().flatten().flatten())
            .map(|file| file.path())
    };
    // git renews the time of an object that it would have written again, and a link's time moves when git removes
    // its own. Nothing tells when the original of a copy went.
    let are_links = disk::are_on_one_disk(&tree.objects(), &folders.own);
    let kept = files(folders.kept_objects()).filter(|file| are_links && disk::hard_links(file) == Some(1));
    for file in files(folders.objects()).chain(kept) {
        if file.metadata().is_ok_and(|about| disk::changed_at(&about) < oldest) {
            drop(fs::remove_file(file));
        }
    }
}
