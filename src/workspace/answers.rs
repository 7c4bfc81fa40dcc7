//! Asking git about the user's settings and refs, and asking again only once a file that they come from has changed.

use super::Error;
use super::git::{Answer, Repository};
use super::in_process::{Settings, WorkTree};
use crate::checkpoint::settled_stamp;
use crate::protocol::SnapshotId;
use crate::sys::blocking;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// With more loose refs, git is asked each time.
const SOURCE_LIMIT: usize = 500;

const HEAD: &[&str] = &["rev-parse", "--revs-only", "HEAD", "HEAD^{tree}"];
const REFS: &[&str] =
    &["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"];

impl Repository {
    /// A commit of the snapshot on top of the user's HEAD. In a worktree at that commit, `git log`
    /// shows the project's history and `git diff` only the agent's own work.
    pub async fn starting_commit(&self, snapshot: &SnapshotId) -> Result<String, Error> {
        let head = self.ask(HEAD, |_| self.sources_of_refs()).await?;
        match String::from_utf8_lossy(&head).trim_end().split_once('\n') {
            Some((head, tree)) if *snapshot == tree => Ok(head.into()),
            head => self.commit(snapshot, head.map(|(head, _)| head), "Uncommitted changes").await,
        }
    }

    /// The user's branches and tags, as the lines of a `packed-refs` file.
    pub async fn refs(&self) -> Result<Arc<[u8]>, Error> {
        self.ask(REFS, |_| self.sources_of_refs()).await
    }

    /// Does a job on the tree at `root` without starting git. `None` if git has to do it.
    pub async fn with_work_tree<T: Send + 'static>(
        &self,
        root: &Path,
        work: impl FnOnce(&mut WorkTree) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let env = self.git.env();
        let system = self.git.system_folders();
        let common = self.common_dir();
        let sources = |listing: &[u8]| {
            // A setting may hold on one branch only.
            let own =
                [common.join("config"), self.git_dir.join("config.worktree"), self.git_dir.join("HEAD")];
            Settings::sources(listing, env, system, &self.users_root).into_iter().chain(own).collect()
        };
        let listing = self.ask(Settings::LIST, sources).await.ok()?;
        let settings = Settings::parse(&listing, env, system, &common)?;
        self.open_objects().ok()?;
        let root = root.to_path_buf();
        let object_dirs = self.object_dirs();
        blocking(move || work(&mut WorkTree::new(root, settings, object_dirs))).await
    }

    fn sources_of_refs(&self) -> BTreeSet<PathBuf> {
        let common = self.common_dir();
        let loose = ignore::WalkBuilder::new(common.join("refs")).standard_filters(false).build();
        let loose = loose.flatten().map(ignore::DirEntry::into_path).take(SOURCE_LIMIT);
        let tables = [&common, &self.git_dir].map(|folder| folder.join("reftable/tables.list"));
        loose.chain(tables).chain([common.join("packed-refs"), self.git_dir.join("HEAD")]).collect()
    }

    /// `sources` gives the files and folders that an output depends on.
    async fn ask(
        &self,
        args: &'static [&'static str],
        sources: impl Fn(&[u8]) -> BTreeSet<PathBuf>,
    ) -> Result<Arc<[u8]>, Error> {
        let answer = self.answers.entry(args).or_default().clone();
        let mut answer = answer.lock().await;
        let last = answer.as_ref().map(|answer| answer.output.clone()).unwrap_or_default();
        let stamps = stamps(&sources(&last));
        if answer.as_ref().is_some_and(|answer| Some(&answer.stamps) == stamps.as_ref()) {
            return Ok(last);
        }
        let output: Arc<[u8]> = self.at(&self.users_root, args).bytes().await?.into();
        *answer = stamps.map(|stamps| Answer { stamps, output: output.clone() });
        Ok(output)
    }
}

/// `None` if a change might go unnoticed.
fn stamps(sources: &BTreeSet<PathBuf>) -> Option<Vec<String>> {
    let stamp = |file: &PathBuf| file.metadata().map_or(Some(String::new()), |about| settled_stamp(&about));
    // Windows does not say when a file was replaced.
    (cfg!(unix) && sources.len() <= SOURCE_LIMIT).then(|| sources.iter().map(stamp).collect())?
}
