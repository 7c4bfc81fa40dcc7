//! From a run's checkpoints to its diff: the tree as it is, and as it would be without the run.

use super::git::Repository;
use super::git::tracked_but_ignored;
use super::rewind::Rewind;
use super::{At, Error, Folders, Store, Workspace};
use crate::checkpoint::{
    self, Author, Checkpoints, Class, Entry, Part, Plan, SkipReason, Step, Tree, holds_ignore_rules,
};
use crate::journal::Journal;
use crate::protocol::{Change, ChangeKind, Event, Recorder, SnapshotId};
use crate::sys::{blocking, disk};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::task::block_in_place;

/// Two snapshots that differ by the run's changes alone.
pub struct DiffSnapshots {
    /// The start, with the user's edits except those to the run's own lines.
    pub baseline: SnapshotId,
    pub outcome: SnapshotId,
}

impl Folders {
    pub(super) fn tree(&self, root: &Path) -> Tree {
        Tree::new(root, &self.own, self.hidden.as_deref())
    }
}

impl Workspace {
    fn tree(&self) -> Tree {
        self.folders.tree(&self.users.root)
    }

    /// What records a run's writes. A batch task's copy of the tree needs nothing. With `shares_tree`, other runs
    /// may write between two calls.
    pub fn checkpoints(&self, journal: &Arc<Journal>, shares_tree: bool) -> Option<Checkpoints> {
        let git = self.git.clone();
        let root = self.users.root.clone();
        let tracked = Box::pin(async move { tracked_but_ignored(&git, &root).await });
        let env = self.git.env().clone();
        let make = || Checkpoints::new(self.tree(), env, journal.clone(), tracked, shares_tree);
        (!self.place.worktree).then(make)
    }

    /// Says in the journal that the run has checkpoints. One of the last release gets them now, from its snapshots.
    pub async fn track(&self, journal: &Journal, last_active: std::time::SystemTime) -> Result<(), Error> {
        let (is_tracked, baseline, outcome) =
            journal.ledger(|ledger| (ledger.tree.is_some(), ledger.baseline.clone(), ledger.outcome.clone()));
        if is_tracked {
            return Ok(());
        }
        if let (Some(baseline), Store::Git(repository)) = (baseline, &self.store) {
            let outcome = match outcome {
                Some(outcome) => outcome,
                None => repository.as_of(&baseline, last_active).await?,
            };
            repository.import(&self.tree(), &journal.id, &baseline, &outcome).await?;
        }
        drop(journal.record(Event::Tracked { tree: self.users.root.clone() }));
        Ok(())
    }

    /// What taking back the run's changes to paths of the `wanted` classes would do now.
    async fn plan(&self, run: &str, wanted: fn(Class) -> bool) -> Result<Plan, Error> {
        self.plan_of(run, move |change| wanted(change.class) || change.deliberate).await
    }

    /// `select` picks changes, and may say whose they are. The plan is empty while the tree has no checkpoints.
    async fn plan_of(
        &self,
        run: &str,
        select: impl FnMut(&mut checkpoint::Change) -> bool + Send + 'static,
    ) -> Result<Plan, Error> {
        let tree = self.tree();
        if !tree.has_checkpoints() {
            return Ok(Plan::default());
        }
        if tree.is_abandoned() {
            Rewind::of(self.git.clone(), tree.clone()).await?.try_lock()?;
        }
        let run = run.to_owned();
        let own = tree.clone();
        let (store, mut changes) = blocking(move || {
            let store = checkpoint::Store::open(&own)?;
            store.changes_since(&run, 0).map(|changes| (store, changes))
        })
        .await?;
        self.count_tracked_as_source(&mut changes).await;
        changes.retain_mut(select);
        let plan = blocking(move || Plan::for_diff(&tree, &store, &changes));
        Ok(plan.await?)
    }

    /// Checkpoints ask git only once what it tracks in spite of the ignore rules, and the rules may have changed since.
    async fn count_tracked_as_source(&self, changes: &mut [checkpoint::Change]) {
        let is_ignored = |change: &checkpoint::Change| !matches!(change.class, Class::Source | Class::Git);
        let changes_rules = |change: &checkpoint::Change| holds_ignore_rules(&change.path);
        if !changes.iter().any(changes_rules) || !changes.iter().any(is_ignored) {
            return;
        }
        let tracked = BTreeSet::from_iter(tracked_but_ignored(&self.git, &self.users.root).await);
        for change in changes.iter_mut().filter(|change| tracked.contains(&change.path)) {
            change.class = Class::Source;
        }
    }

    /// The files that changed between calls while a command of the run's was running.
    pub async fn doubtful_files(&self, run: &str) -> Result<Vec<PathBuf>, Error> {
        let plan = self.plan_of(run, |change| {
            let is_doubtful = change.author == Author::Either && change.class == Class::Source;
            change.author = Author::Run;
            is_doubtful
        });
        let plan = plan.await?;
        let files = plan.steps.into_iter().filter(|(_, step)| is_file(&step.now) || is_file(&step.target));
        let files: BTreeSet<PathBuf> = files.map(|(path, _)| path).chain(plan.left.into_keys()).collect();
        Ok(files.into_iter().collect())
    }

    /// The files in which someone else has edited the run's own lines.
    pub async fn shared_files(&self, run: &str) -> Result<Vec<PathBuf>, Error> {
        let Plan { steps, left, .. } = self.plan(run, |class| class == Class::Source).await?;
        let mut files: Vec<PathBuf> = left.into_keys().filter(|path| steps.contains_key(path)).collect();
        if !files.is_empty() {
            // A file that has come to be ignored, as a cache does, has the rest of its changes in another class.
            let whole = self.plan(run, |class| class != Class::Git).await?;
            files.retain(|path| whole.left.contains_key(path));
        }
        Ok(files)
    }

    /// The start with only those edits that no command of the run's can have made.
    pub async fn strict_baseline(&self, run: &str, start: &SnapshotId) -> Result<SnapshotId, Error> {
        let plan = self.plan_of(run, |change| {
            if change.author == Author::Either {
                change.author = Author::Run;
            }
            change.class != Class::Git
        });
        Ok(self.measure_by(plan.await?, start).await?.baseline)
    }

    /// `start` is a snapshot from before the run. It stands in for files that were too large for a checkpoint.
    pub async fn measure(&self, run: &str, start: &SnapshotId) -> Result<DiffSnapshots, Error> {
        self.measure_by(self.plan(run, |class| class != Class::Git).await?, start).await
    }

    async fn measure_by(&self, plan: Plan, start: &SnapshotId) -> Result<DiffSnapshots, Error> {
        let is_untouched = plan.steps.is_empty() && unkept(&plan).next().is_none();
        let Store::Git(repository) = &self.store else {
            let outcome = self.snapshot(&self.place).await?;
            let baseline = match &self.store {
                Store::Plain(manifests) if !is_untouched => block_in_place(|| {
                    manifests.revert(start, &outcome, &plan, &checkpoint::Store::open(&self.tree())?)
                })?,
                _ => outcome.clone(),
            };
            return Ok(DiffSnapshots { baseline, outcome });
        };
        // The run may have made git ignore a file that it had changed.
        let is_shown =
            |step: &Step| step.deliberate || (step.class == Class::Source && is_file(&step.target));
        let shown = plan.steps.iter().filter(|(_, step)| is_file(&step.now) && is_shown(step));
        let shown: Vec<PathBuf> = shown.map(|(path, _)| path.clone()).collect();
        let outcome = repository.snapshot(&self.place, &shown).await?;
        if is_untouched {
            return Ok(DiffSnapshots { baseline: outcome.clone(), outcome });
        }
        let mut baseline = repository.revert(&self.tree(), &outcome, &plan).await?;
        if unkept(&plan).next().is_some() {
            let mut others = repository.differences(&baseline, start).await?;
            others.retain(|file| unkept(&plan).any(|top| file.path.starts_with(top)));
            baseline = repository.with(&baseline, &others).await?;
        }
        Ok(DiffSnapshots { baseline, outcome })
    }

    /// The run's changes where no snapshot can be made, as after it deleted the repository.
    pub async fn changes_by_checkpoints(&self, run: &str) -> Result<Vec<Change>, Error> {
        let plan = self.plan(run, |class| class == Class::Source).await?;
        let change = |(path, step): (&PathBuf, &Step)| {
            let kind = match (is_file(&step.target), is_file(&step.now)) {
                (false, true) => ChangeKind::Added,
                (true, true) => ChangeKind::Modified,
                (true, false) => ChangeKind::Deleted,
                (false, false) => return None,
            };
            Some(Change { path: disk::slashed(path).into(), kind, lines: None })
        };
        Ok(plan.steps.iter().filter_map(change).collect())
    }

    /// A phrase for each thing of the user's that the run destroyed in git, and that no diff shows.
    pub async fn losses_in_git(&self, run: &str) -> Result<Vec<String>, Error> {
        let plan = self.plan(run, |class| class == Class::Git).await?;
        if plan.steps.is_empty() && plan.index.is_none() {
            return Ok(Vec::new());
        }
        Rewind::without_rules(self.git.clone(), self.tree())?.losses(&plan).await
    }

    /// The ignored files of the user's that the run changed or deleted.
    pub async fn replaced_ignored_files(&self, run: &str) -> Result<Vec<PathBuf>, Error> {
        let plan = self.plan(run, |class| class == Class::Ignored).await?;
        let tree = self.tree();
        let is_users = |path: &Path, step: &Step| is_file(&step.target) && tree.git.part(path) == Part::Work;
        Ok(plan.steps.into_iter().filter(|(path, step)| is_users(path, step)).map(|(path, _)| path).collect())
    }
}

impl Repository {
    /// The snapshot `now` as it would be after `plan`. Ignored files stay out of it.
    async fn revert(&self, tree: &Tree, now: &SnapshotId, plan: &Plan) -> Result<SnapshotId, Error> {
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let files = scratch.path().join("files");
        std::fs::create_dir(&files).at(&files)?;
        let steps = || plan.steps.iter().filter(|(path, _)| tree.git.part(path) == Part::Work);
        let removed: Vec<&PathBuf> = steps()
            .filter(|(_, step)| is_file(&step.now) && !is_file(&step.target))
            .map(|(path, _)| path)
            .collect();
        let restored: Vec<(&PathBuf, &Entry)> = steps()
            .filter(|(_, step)| step.class == Class::Source && is_file(&step.target))
            .filter_map(|(path, step)| Some((path, step.target.as_ref()?)))
            .collect();
        block_in_place(|| {
            let store = checkpoint::Store::open(tree)?;
            restored.iter().try_for_each(|(path, entry)| store.write_out(entry, &files.join(path)))
        })?;
        self.at_top(&["read-tree", "--no-sparse-checkout", now]).index(&index).run().await?;
        if !removed.is_empty() {
            self.at_top(&["update-index", "--force-remove"]).index(&index).paths(removed).run().await?;
        }
        if !restored.is_empty() {
            // git applies line endings and filters as it would to the files themselves.
            let add = self.at(&files, &["update-index", "--add", "--replace"]).index(&index);
            let paths: Vec<&PathBuf> = restored.iter().map(|(path, _)| *path).collect();
            add.paths(paths).run().await?;
        }
        self.write_tree(&index).await
    }
}

fn is_file(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(|entry| !entry.is_folder())
}

/// What the run changed and no checkpoint holds.
pub(super) fn unkept(plan: &Plan) -> impl Iterator<Item = &PathBuf> {
    let left = plan.left.iter().filter(|(_, why)| **why == SkipReason::TooLarge).map(|(path, _)| path);
    left.chain(plan.moves.iter().flat_map(|moved| [&moved.from, &moved.to]))
}
