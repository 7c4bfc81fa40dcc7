//! Making and removing the worktrees in which writers work side by side.

use super::git::{Repository, fields, path, pointer, ref_of};
use super::record::{Phase, Record};
use super::{At, Error, checkout, gone, in_worktree};
use crate::protocol::{Change, Place, blocking, disk, fault};
use std::fs;
use std::path::{Path, PathBuf};

/// Lists, in the manner of `.gitignore`, the ignored files that each worktree gets a copy of.
const INCLUDE: &str = ".worktreeinclude";

impl Repository {
    pub async fn add_worktree(&self, run: &str, subtask: &str, snapshot: &str) -> Result<Place, Error> {
        let (root, mut record) = self.claim(run, subtask, snapshot).await?;
        let place = in_worktree(&self.place, &root);
        if !matches!(record.phase, Phase::Making | Phase::Removing) && root.exists() {
            return Ok(place);
        }
        record = Record::new(run, subtask, snapshot);
        record.enter(Phase::Making, &root)?;
        self.make_worktree(&root, snapshot).await?;
        fs::create_dir_all(&place.cwd).at(&place.cwd)?;
        record.enter(Phase::Ready, &root)?;
        Ok(place)
    }

    /// Replaces whatever is at `root`.
    pub async fn make_worktree(&self, root: &Path, snapshot: &str) -> Result<(), Error> {
        self.erase(root).await?;
        let start = self.starting_commit(snapshot).await?;
        let turn = self.registering.take().await?;
        let add = self.at_top(&["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
        add.args([root.as_os_str(), start.as_ref()]).run().await?;
        drop(turn);
        fault::point("worktree").await;
        self.git.at(root, &["read-tree", "--reset", "-u", "HEAD"]).run().await?;
        self.copy_included(root).await
    }

    pub async fn pending(&self, worktree: &Place) -> Result<Vec<Change>, Error> {
        let record = Record::read(&worktree.root)?;
        self.changes(&record.base, &self.snapshot(worktree, &[]).await?).await
    }

    pub async fn remove_worktree(&self, run: &str, subtask: &str, worktree: &Place) -> Result<(), Error> {
        let root = &worktree.root;
        let own = Record::read(root).ok().filter(|record| record.run == run && record.subtask == subtask);
        let Some(mut record) = own else { return Ok(()) };
        if !matches!(record.phase, Phase::Making | Phase::Removing) && root.exists() {
            self.save(&record, worktree).await?;
        }
        record.enter(Phase::Removing, root)?;
        self.discard(root).await
    }

    /// Deletes a subtask's worktree, and last of all its record.
    async fn discard(&self, root: &Path) -> Result<(), Error> {
        self.erase(root).await?;
        gone(fs::remove_file(Record::file(root))).at(root)
    }

    pub async fn forget(&self, run: &str) -> Result<(), Error> {
        for (root, record) in Record::all(&self.folders.own.join("work")) {
            if record.run == run {
                self.discard(&root).await?;
            }
        }
        let list = ["for-each-ref", "--format=delete %(refname)", &ref_of(run, "")];
        let deletions = self.at_top(&list).bytes().await?;
        self.at_top(&["update-ref", "--stdin"]).input(deletions).run().await
    }

    /// A commit of the snapshot on top of the user's HEAD. In a worktree at that commit, `git log`
    /// shows the project's history and `git diff` only the agent's own work.
    pub async fn starting_commit(&self, snapshot: &str) -> Result<String, Error> {
        let head = self.at_top(&["rev-parse", "--revs-only", "HEAD", "HEAD^{tree}"]).text().await?;
        match head.split_once('\n') {
            Some((head, tree)) if tree == snapshot => Ok(head.into()),
            head => self.commit(snapshot, head.map(|(head, _)| head), "Uncommitted changes").await,
        }
    }

    /// The subtask's folder. Its name is sent to models, so it is the same from run to run unless
    /// another run still has it.
    async fn claim(&self, run: &str, subtask: &str, snapshot: &str) -> Result<(PathBuf, Record), Error> {
        let _turn = self.registering.take().await?;
        let folder = self.folders.make("work")?;
        let mut records = Record::all(&folder).into_iter();
        if let Some(own) = records.find(|(_, record)| record.run == run && record.subtask == subtask) {
            return Ok(own);
        }
        let mut root = folder.join(subtask);
        let mut nth = 1;
        while root.exists() || Record::file(&root).exists() {
            nth += 1;
            root = folder.join(format!("{subtask}.{nth}"));
        }
        let mut record = Record::new(run, subtask, snapshot);
        record.enter(Phase::Making, &root)?;
        Ok((root, record))
    }

    async fn copy_included(&self, root: &Path) -> Result<(), Error> {
        if !self.place.root.join(INCLUDE).is_file() {
            return Ok(());
        }
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE];
        let listing = self.at_top(&list).bytes().await?;
        let files = fields(&listing).filter(|file| !file.ends_with(b"/")).map(path);
        let files: Vec<PathBuf> = files.filter(|file| !self.folders.hides(file)).map(Into::into).collect();
        let (from, to) = (self.place.root.clone(), root.to_path_buf());
        blocking(move || {
            let mut wanted = files.iter().filter(|file| to.join(file).symlink_metadata().is_err());
            wanted.try_for_each(|file| {
                gone(checkout::copy(&from.join(file), &to.join(file))).at(&from.join(file))
            })
        })
        .await
    }

    /// Pins what the worktree holds, if it was worked in.
    async fn save(&self, record: &Record, worktree: &Place) -> Result<(), Error> {
        let Record { run, subtask, base, .. } = record;
        let work = self.snapshot(worktree, &[]).await?;
        if work == *base {
            if !record.landed.is_empty() {
                self.pin(&ref_of(run, &format!("merged/{subtask}")), &work).await?;
            }
            return Ok(());
        }
        let parent = self.starting_commit(base).await?;
        let commit = self.commit(&work, Some(&parent), &format!("Unmerged work of {subtask}")).await?;
        self.pin(&unmerged_ref(run, subtask), &commit).await
    }

    /// Deletes a worktree's files and git's entry for it. `git worktree remove` refuses one that is
    /// half made or half deleted, and `git worktree prune` would also drop entries of the user's.
    pub async fn erase(&self, root: &Path) -> Result<(), Error> {
        let files = root.to_path_buf();
        blocking(move || delete_folder(&files).at(&files)).await?;
        let _turn = self.registering.take().await?;
        let parent = root.parent().and_then(|parent| dunce::canonicalize(parent).ok());
        for entry in fs::read_dir(self.common_dir().join("worktrees")).into_iter().flatten().flatten() {
            let top =
                pointer(&entry.path().join("gitdir"), "").and_then(|file| Some(file.parent()?.to_owned()));
            if top.is_some_and(|top| {
                top.file_name() == root.file_name()
                    && top.parent().and_then(|parent| dunce::canonicalize(parent).ok()) == parent
            }) {
                gone(fs::remove_dir_all(entry.path())).at(&entry.path())?;
            }
        }
        Ok(())
    }
}

/// Where [`super::Workspace::remove_worktree`] saves a subtask's work if it was not merged.
pub fn unmerged_ref(run: &str, subtask: &str) -> String {
    ref_of(run, &format!("unmerged/{subtask}"))
}

/// Some tools, Go among them, leave folders that may not be written to.
pub fn delete_folder(folder: &Path) -> std::io::Result<()> {
    gone(fs::remove_dir_all(folder)).or_else(|_| {
        for found in ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten() {
            if found.file_type().is_some_and(|kind| kind.is_dir()) {
                disk::set_mode(found.path(), 0o700)?;
            }
        }
        fs::remove_dir_all(folder)
    })
}
