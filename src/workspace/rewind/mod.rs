//! Taking a run's changes back, and taking that back.

mod git_state;

use super::git::Git;
use super::git::tracked_but_ignored;
use super::{At, Error, Folders, gone};
use crate::checkpoint::{Author, Change, Class, Entry, Part, Plan, Session, SkipReason, Tree};
use crate::process::Spawner;
use crate::sys::Env;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use tokio::task::block_in_place;

/// How many runs are tried for one that can still be undone.
const RUNS_TRIED: usize = 20;

/// In an undo's folder: copies of what it replaced.
const REPLACED: &str = "replaced";

/// The checkpoints of one tree, for changing the tree by them. It needs no repository, as a run may have deleted it.
pub struct Rewind {
    git: Git,
    session: Session,
    /// An empty repository in which git can work on an index while the user's is gone.
    stand_in: Option<TempDir>,
}

/// What was done.
#[derive(Default)]
pub struct Rewound {
    /// Nothing was written, and the undo does not count as one.
    pub is_empty: bool,
    /// The run had changes on record, whether or not any could be taken back.
    pub had_changes: bool,
    /// Of the user's files, with no folders.
    pub files: Vec<Change>,
    /// What of git's state was put back, as in "the branch main".
    pub git: Vec<String>,
    pub left: BTreeMap<PathBuf, SkipReason>,
    /// The files that changed between the run's calls or after it was killed.
    pub users: BTreeSet<PathBuf>,
    /// Holds copies of what was replaced.
    pub replaced: Option<PathBuf>,
    /// Holds the earlier versions of `users` and `left`.
    pub earlier: Option<PathBuf>,
}

impl Rewind {
    pub async fn open(spawner: &Spawner, env: &Env, root: &Path, data_dir: &Path) -> Result<Self, Error> {
        let data_dir = dunce::canonicalize(data_dir).at(data_dir)?;
        Self::of(Git::new(spawner, env), Folders::new(root, &data_dir).tree(root)).await
    }

    pub(super) async fn of(git: Git, tree: Tree) -> Result<Self, Error> {
        let tracked = tracked_but_ignored(&git, &tree.root).await;
        Ok(Self { session: Session::open(tree, &tracked, git.env())?, git, stand_in: None })
    }

    /// For reading only.
    pub(super) fn without_rules(git: Git, tree: Tree) -> Result<Self, Error> {
        Ok(Self { session: Session::open(tree, &[], git.env())?, git, stand_in: None })
    }

    /// Takes the tree's lock until this is dropped, unless a run has it.
    pub fn try_lock(&mut self) -> Result<bool, Error> {
        Ok(block_in_place(|| self.session.try_lock())?)
    }

    /// The run that writes in the tree.
    pub fn writer(&self) -> Option<String> {
        self.session.tree.writer()
    }

    /// Takes back what the run changed from the start of `call` on. Copies go into `folder`. The lock must be held.
    pub async fn undo(&mut self, run: &str, call: u32, folder: &Path) -> Result<Rewound, Error> {
        let changes = self.session.store.changes_since(run, call)?;
        let plan = self.plan(&changes).await?;
        let store = &self.session.store;
        let number = store.last_undo(run)?.unwrap_or(0) + 1;
        // An undo that was killed may have written everything, and still has to be ended.
        if plan.is_empty() && store.changes_of_undo(run, number)?.is_empty() {
            let saved = block_in_place(|| self.save(&plan, &changes, folder))?;
            let had_changes = changes.iter().any(|change| !change.author.is_user());
            return Ok(Rewound { is_empty: true, had_changes, left: plan.left, ..saved });
        }
        store.transaction(|| store.add_changes(run, number, &plan.changes(Author::Undo)))?;
        let rewound = self.write(plan, &changes, folder).await?;
        self.session.store.end_undo(run, number, call)?;
        self.session.store.sync()?;
        Ok(rewound)
    }

    /// Takes back the run's last undo. `None` if there is none. `earlier` are the folders that the run's undos
    /// were given. The lock must be held.
    pub async fn redo(
        &mut self,
        run: &str,
        folder: &Path,
        earlier: &[PathBuf],
    ) -> Result<Option<Rewound>, Error> {
        let Some(number) = self.session.store.last_undo(run)? else { return Ok(None) };
        let Session { tree, store, .. } = &self.session;
        let changes = store.changes_of_undo(run, number)?;
        let saved: Vec<PathBuf> = earlier.iter().map(|folder| folder.join(REPLACED)).collect();
        let plan = block_in_place(|| Plan::for_redo(tree, store, &changes, &saved))?;
        let plan = self.completed(plan).await?;
        let rewound = self.write(plan, &changes, folder).await?;
        self.session.store.forget_undo(run, number)?;
        self.session.store.sync()?;
        Ok(Some(rewound))
    }

    /// The latest of the `wanted` runs of which an undo would take something back. The lock must be held.
    pub async fn latest_to_undo(&mut self, wanted: impl Fn(&str) -> bool) -> Result<Option<String>, Error> {
        let mut runs = self.session.store.runs_with_changes()?;
        runs.retain(|run| wanted(run));
        runs.truncate(RUNS_TRIED);
        for run in runs {
            let changes = self.session.store.changes_since(&run, 0)?;
            match self.plan(&changes).await {
                Ok(plan) if plan.is_empty() => {}
                Ok(_) | Err(Error::Overlap(_)) => return Ok(Some(run)),
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    async fn plan(&mut self, changes: &[Change]) -> Result<Plan, Error> {
        let plan = block_in_place(|| Plan::new(&self.session.tree, &self.session.store, changes))?;
        self.completed(plan).await
    }

    /// Refuses a plan that later edits overlap, and gives any other its step for the index.
    async fn completed(&mut self, mut plan: Plan) -> Result<Plan, Error> {
        let overlaps = plan.left.iter().filter(|(_, why)| **why == SkipReason::Overlap);
        let overlaps: Vec<String> = overlaps.map(|(path, _)| path.display().to_string()).collect();
        if !overlaps.is_empty() {
            return Err(Error::Overlap(overlaps));
        }
        self.settle_index(&mut plan).await?;
        Ok(plan)
    }

    async fn write(&mut self, plan: Plan, changes: &[Change], folder: &Path) -> Result<Rewound, Error> {
        let mut rewound = block_in_place(|| self.save(&plan, changes, folder))?;
        self.session.store.sync()?;
        let moved = self.prepare_git(&plan).await?;
        let Session { tree, store, .. } = &self.session;
        block_in_place(|| plan.apply(tree, store, &moved))?;
        if plan.removes_repository(tree) {
            let own = tree.root.join(&tree.git.own);
            for name in ["objects", "refs", "logs"] {
                gone(fs::remove_dir_all(own.join(name))).at(&own)?;
            }
            drop(fs::remove_file(own.join("packed-refs")));
            drop(fs::remove_dir(own));
        }
        let is_file = |entry: &Option<Entry>| {
            entry.as_ref().is_some_and(|entry| !matches!(entry, Entry::Folder { .. }))
        };
        rewound.files = plan.changes(Author::Undo);
        rewound.files.retain(|change| {
            tree.git.part(&change.path) == Part::Work
                && change.class != Class::Generated
                && (is_file(&change.before) || is_file(&change.after))
        });
        rewound.git = git_state::describe(tree, &plan);
        rewound.left = plan.left;
        Ok(rewound)
    }

    /// Copies what the plan replaces, and what it cannot bring back because someone else has changed it.
    fn save(&self, plan: &Plan, changes: &[Change], folder: &Path) -> Result<Rewound, Error> {
        let Session { tree, store, .. } = &self.session;
        let mut rewound = Rewound::default();
        let replaced = folder.join(REPLACED);
        rewound.replaced = plan.save_replaced(tree, store, &replaced)?.then_some(replaced);
        let earlier = folder.join("earlier");
        let mut seen = BTreeSet::new();
        for change in changes.iter().filter(|change| tree.git.part(&change.path) == Part::Work) {
            let is_file =
                [&change.before, &change.after].into_iter().flatten().any(|entry| !entry.is_folder());
            let is_users = change.author.is_user() && is_file;
            rewound.users.extend(is_users.then(|| change.path.clone()));
            if (is_users || plan.left.contains_key(&change.path))
                && seen.insert(&change.path)
                && let Some(file @ Entry::File { .. }) = &change.before
                // A file may have taken the place of a folder.
                && store.write_out(file, &earlier.join(&change.path)).is_ok()
            {
                rewound.earlier = Some(earlier.clone());
            }
        }
        Ok(rewound)
    }

    /// Deletes the checkpoints of the runs that are gone. The lock must be held.
    pub(super) fn prune(&self, exists: impl Fn(&str) -> bool) -> Result<(), Error> {
        Ok(self.session.store.prune(exists)?)
    }
}
