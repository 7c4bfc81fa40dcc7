//! Worktrees that one task after another works in, and moving work between trees as patches and packs.
//!
//! A slot belongs to the process that holds the lock beside it, so one that a killed process left is
//! simply taken over.

use super::git::{Git, Repository, fields, git_dir, path};
use super::worktree::delete_folder;
use super::{At, Error, Store, Workspace, gone, in_worktree};
use crate::process::Keeper;
use crate::protocol::{Env, Place, blocking};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

const FOLDER: &str = "jobs";

/// A numbered folder that this process alone uses, for as long as it holds this.
pub struct Slot {
    pub root: PathBuf,
    /// What a reset leaves alone although no snapshot has it: the output of `setup`, say.
    spared: Vec<PathBuf>,
    _lock: File,
}

impl Slot {
    /// The first free one from `first` on.
    pub fn claim(folder: &Path, first: usize) -> Result<Self, Error> {
        fs::create_dir_all(folder).at(folder)?;
        let mut number = first;
        loop {
            match Self::try_claim(folder.join(number.to_string()))? {
                Some(slot) => return Ok(slot),
                None => number += 1,
            }
        }
    }

    fn try_claim(root: PathBuf) -> Result<Option<Self>, Error> {
        let file = root.with_added_extension("lock");
        let lock = File::create(&file).at(&file)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { root, spared: Vec::new(), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(&file),
        }
    }

    pub async fn empty(&self) -> Result<(), Error> {
        let root = self.root.clone();
        blocking(move || delete_folder(&root).at(&root)).await
    }
}

impl Workspace {
    /// The same tree, worked on from a folder that counts from its top.
    pub fn in_folder(&self, folder: &Path) -> Self {
        let from = |place: &Place| {
            Arc::new(Place {
                cwd: place.root.components().chain(folder.components()).collect(),
                ..place.clone()
            })
        };
        let place = from(&self.place);
        let store = match &self.store {
            Store::Git(repository) if place != self.place => {
                Store::Git(Arc::new(repository.at_place(&place)))
            }
            store => store.clone(),
        };
        Self { place, users: from(&self.users), store }
    }

    /// A workspace whose results land in the slot, and not in the user's tree.
    pub fn in_slot(&self, slot: &Slot) -> Result<Self, Error> {
        let place = in_worktree(&self.place, &slot.root);
        let store = Store::Git(Arc::new(self.repository()?.at_place(&place)));
        Ok(Self { place: Arc::new(place), users: self.users.clone(), store })
    }

    /// It holds no files until it is filled.
    pub fn slot(&self, first: usize) -> Result<Slot, Error> {
        Slot::claim(&self.repository()?.folders.own.join(FOLDER), first)
    }

    /// Makes the slot a new worktree that holds the snapshot.
    pub async fn fill_slot(&self, slot: &Slot, snapshot: &str) -> Result<(), Error> {
        self.repository()?.make_worktree(&slot.root, snapshot).await
    }

    /// Takes the slot as it now is for its clean state. If that is no longer what it was filled with,
    /// `snapshot` is of it.
    pub async fn settle_slot(&self, slot: &mut Slot, snapshot: Option<&String>) -> Result<(), Error> {
        let repository = self.repository()?;
        if let Some(snapshot) = snapshot {
            repository.switch(&slot.root, snapshot).await?;
        }
        slot.spared = repository.untracked(&slot.root).await?;
        Ok(())
    }

    /// Takes out all that a task left in the slot, and makes it hold the snapshot.
    pub async fn reset_slot(&self, slot: &Slot, snapshot: &str) -> Result<(), Error> {
        let repository = self.repository()?;
        repository.switch(&slot.root, snapshot).await?;
        let mut litter = repository.untracked(&slot.root).await?;
        litter
            .retain(|file| !slot.spared.iter().any(|kept| file.starts_with(kept) || kept.starts_with(file)));
        let root = slot.root.clone();
        blocking(move || {
            litter.iter().map(|file| root.join(file)).try_for_each(|file| {
                let is_folder = file.symlink_metadata().is_ok_and(|found| found.is_dir());
                if is_folder { delete_folder(&file) } else { gone(fs::remove_file(&file)) }.at(&file)
            })
        })
        .await
    }

    /// Removes the worktree of every slot that nobody holds.
    pub async fn clear_slots(&self) -> Result<(), Error> {
        let Store::Git(repository) = &self.store else { return Ok(()) };
        let entries = fs::read_dir(repository.folders.own.join(FOLDER)).into_iter().flatten().flatten();
        let roots = entries.map(|entry| entry.path()).filter(|root| root.is_dir());
        let clear = |root| async {
            match Slot::try_claim(root)? {
                Some(slot) => repository.erase(&slot.root).await,
                None => Ok(()),
            }
        };
        futures::future::join_all(roots.map(clear)).await.into_iter().collect()
    }

    /// The snapshot with the patch merged in, unless they conflict. It may hold the patch already.
    pub async fn patched(&self, snapshot: &str, patch: &[u8]) -> Result<Option<String>, Error> {
        if patch.is_empty() {
            return Ok(Some(snapshot.into()));
        }
        let repository = self.repository()?;
        let scratch = repository.scratch()?;
        let index = scratch.path().join("index");
        for how in [&["--3way"][..], &["--reverse", "--check"]] {
            repository.at_top(&["read-tree", "--no-sparse-checkout", snapshot]).index(&index).run().await?;
            let apply = repository.at_top(&["apply", "--cached", "--whitespace=nowarn"]).args(how);
            if apply.index(&index).input(patch.into()).finish(&[0, 1, 128]).await?.code == 0 {
                return repository.write_tree(&index).await.map(Some);
            }
        }
        Ok(None)
    }

    /// Makes the changes from one snapshot to another in the user's files, and keeps later edits.
    pub async fn bring_in(&self, from: &str, to: &str) -> Result<(), Error> {
        let repository = self.repository()?;
        let turn = repository.writing.take().await?;
        // An ignored file of the user's must meet a new one of its name, and not just be replaced.
        let touched: Vec<PathBuf> =
            repository.differences(from, to).await?.into_iter().map(|file| file.path).collect();
        let now = repository.snapshot(&self.place, &touched).await?;
        let merged = repository.three_way(from, &now, to).await?;
        if let Some(file) = merged.conflicts.into_iter().next() {
            return Err(Error::InTheWay(file));
        }
        let differences = repository.differences(&now, &merged.tree).await?;
        repository.stage(&self.place.root, differences).await?.write(&turn).await
    }

    /// A file with all that the snapshot holds, and no history. It goes with the folder.
    pub async fn pack(&self, snapshot: &str) -> Result<(TempDir, PathBuf), Error> {
        let repository = self.repository()?;
        let scratch = repository.scratch()?;
        let pack =
            repository.at_top(&["pack-objects", "--quiet", "--revs"]).args([scratch.path().join("tree")]);
        let name = pack.input(format!("{snapshot}\n").into()).text().await?;
        let file = scratch.path().join(format!("tree-{name}.pack"));
        Ok((scratch, file))
    }

    /// Makes `folder` a repository with no files, which knows the snapshot in a pack. The pack is moved.
    pub async fn unpack(
        keeper: &Keeper,
        env: &Env,
        folder: &Path,
        snapshot: &str,
        pack: &Path,
    ) -> Result<(), Error> {
        let git = Git::new(keeper, env);
        let format = if snapshot.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        fs::create_dir_all(folder).at(folder)?;
        git.at(folder, &["init", "--quiet", "--template=", format]).run().await?;
        let kept = folder.join(".git/objects/pack/pack-tree.pack");
        fs::rename(pack, &kept).at(&kept)?;
        git.at(folder, &["index-pack"]).args([kept]).run().await
    }
}

impl Repository {
    /// Makes a worktree's HEAD, index and tracked files those of the snapshot.
    async fn switch(&self, root: &Path, snapshot: &str) -> Result<(), Error> {
        // A task can have replaced `.git`, and git would then act on some other repository.
        let real = |folder: PathBuf| dunce::canonicalize(folder).ok();
        let ours = real(self.common_dir().join("worktrees"));
        if git_dir(root).and_then(real).is_none_or(|own| own.parent() != ours.as_deref()) {
            return Err(Error::NoWorktree(root.into()));
        }
        let start = self.starting_commit(snapshot).await?;
        self.git.at(root, &["checkout", "--quiet", "--force", "--detach", &start]).run().await
    }

    /// Ignored files too. A folder with nothing tracked in it stands for all that it holds.
    async fn untracked(&self, root: &Path) -> Result<Vec<PathBuf>, Error> {
        let listing = self.git.at(root, &["ls-files", "-z", "--others", "--directory"]).bytes().await?;
        Ok(fields(&listing).map(|file| path(file).components().collect()).collect())
    }
}
