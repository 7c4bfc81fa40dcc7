//! The part of a plan that concerns git: which refs, records and nested repositories go back, and which stay.

use super::plan::{Commits, Planner};
use super::{Change, Class, Entry, Error, Part, SkipReason, Step, stash};
use crate::sys::disk;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The refs that mirror a remote, and crewhand's own.
const NEVER_MOVED: [&str; 2] = ["remotes", "crewhand"];

impl Planner<'_> {
    pub(super) fn settle_git(&mut self) -> Result<(), Error> {
        let git = &self.tree.git;
        self.settle_groups();
        if self.plan.remakes_repository(self.tree) {
            return Ok(());
        }
        if self.plan.removes_repository(self.tree) {
            let is_own = |path: &PathBuf| path.starts_with(&git.own);
            let is_used = self.plan.left.keys().any(is_own)
                || self
                    .refs
                    .keys()
                    .any(|name| !self.plan.steps.contains_key(name) && !self.is_never_moved(name));
            if is_used {
                self.plan.steps.retain(|path, _| !is_own(path));
                self.plan.index = None;
                self.leave(&git.own, SkipReason::Changed);
            }
            return Ok(());
        }
        let stash = git.refs().join("stash");
        let fixed: BTreeSet<PathBuf> = self
            .plan
            .steps
            .keys()
            .chain(self.plan.left.keys())
            .filter(|path| self.is_never_moved(path))
            .cloned()
            .collect();
        let removed = self.removed_worktrees();
        let moved = self.links_to_moved_worktrees()?;
        self.plan.steps.retain(|path, step| match git.part(path) {
            _ if moved.contains(path) => true,
            Part::History => step.now.is_none() || removed.iter().any(|record| path.starts_with(record)),
            _ => !fixed.contains(path) && *path != stash,
        });
        self.plan.left.retain(|path, _| {
            !fixed.contains(path)
                && *path != stash
                && (git.part(path) != Part::Other || path.ends_with("config"))
        });
        if let Some(log) = self.plan.steps.get(&git.common.join("logs/refs/stash")) {
            let newest = stash::commits(&self.store.bytes(log.target.as_ref())?).pop();
            let [now, target] =
                [self.refs.get(&stash).cloned(), newest].map(|id| id.map(|value| Entry::Ref { value }));
            self.plan.steps.insert(stash, Step { now, target, class: Class::Git, deliberate: false });
        }
        self.settle_branches(&removed);
        Ok(())
    }

    fn is_never_moved(&self, path: &Path) -> bool {
        NEVER_MOVED.iter().any(|name| path.starts_with(self.tree.git.refs().join(name)))
    }

    /// A nested repository is taken back whole or not at all, and loses no object unless it goes altogether.
    fn settle_groups(&mut self) {
        let git = &self.tree.git;
        let group_of = |path: &Path| if let Part::Group(top) = git.part(path) { Some(top) } else { None };
        let changed: BTreeSet<PathBuf> = self.plan.left.keys().filter_map(|path| group_of(path)).collect();
        let removed: BTreeSet<PathBuf> = self
            .plan
            .steps
            .iter()
            .filter(|(_, step)| step.target.is_none())
            .map(|(path, _)| path.clone())
            .collect();
        self.plan.steps.retain(|path, step| {
            let Some(top) = group_of(path) else { return true };
            let objects =
                path.ancestors().take_while(|path| *path != top).find(|path| path.ends_with("objects"));
            let loses_object =
                step.target.is_none() && objects.is_some_and(|folder| !removed.contains(folder));
            !changed.contains(&top) && !loses_object
        });
        self.plan.left.retain(|path, _| group_of(path).is_none());
        self.plan.left.extend(changed.into_iter().map(|top| (top, SkipReason::Changed)));
    }

    /// Whoever has gone on working on a branch stays on it, with their index. So does another worktree.
    fn settle_branches(&mut self, removed_worktrees: &[PathBuf]) {
        let git = &self.tree.git;
        let common = self.tree.root.join(&git.common);
        let branch_of = |folder: &Path| {
            let head = fs::read_to_string(folder.join("HEAD")).ok()?;
            Some(git.common.join(head.strip_prefix("ref: ")?.trim_end()))
        };
        let own = self.tree.root.join(&git.own);
        let head = git.own.join("HEAD");
        let branch = branch_of(&own);
        let worktrees = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
        let stays = |folder: &PathBuf| !removed_worktrees.iter().any(|record| folder.ends_with(record));
        let worktrees = worktrees.map(|entry| entry.path()).filter(stays);
        let others = worktrees.chain([common.clone()]).filter(|folder| *folder != own);
        let mut in_use: Vec<PathBuf> = others.filter_map(|folder| branch_of(&folder)).collect();
        let is_left =
            |path: &PathBuf| self.plan.left.contains_key(path) && !self.plan.steps.contains_key(path);
        if is_left(&head) || branch.as_ref().is_some_and(is_left) {
            self.plan.index = None;
            self.plan.steps.remove(&git.own.join("index"));
            in_use.extend(branch.into_iter().chain([head]));
        }
        for path in in_use {
            if self.plan.steps.remove(&path).is_some() {
                self.leave(&path, SkipReason::Changed);
            }
        }
    }

    /// Notes if the branch that will be checked out has commits of someone else's, which stay.
    pub(super) fn find_commits(&mut self, changes: &[Change]) -> Result<(), Error> {
        let git = &self.tree.git;
        let head = git.own.join("HEAD");
        let head = match self.plan.steps.get(&head) {
            Some(step) => self.store.bytes(step.target.as_ref())?,
            None => fs::read(self.tree.root.join(head)).unwrap_or_default(),
        };
        let head = String::from_utf8_lossy(&head);
        let Some(name) = head.strip_prefix("ref: ") else { return Ok(()) };
        let branch = git.common.join(name.trim_end());
        let value = |entry| if let Some(Entry::Ref { value }) = entry { Some(value) } else { None };
        let from = value(match changes.iter().find(|change| change.path == branch) {
            Some(first) => first.before.clone(),
            None => self.store.seen(&branch)?.map(|seen| seen.entry),
        });
        let to = match self.plan.steps.get(&branch) {
            Some(step) => value(step.target.clone()),
            None => self.refs.get(&branch).cloned(),
        };
        self.plan.commits = to.filter(|to| from.as_ref() != Some(to)).map(|to| Commits { from, to });
        Ok(())
    }

    /// Git's files that say where a worktree is, for those that the plan puts back in their earlier place.
    fn links_to_moved_worktrees(&self) -> Result<Vec<PathBuf>, Error> {
        let records = self.tree.git.common.join("worktrees");
        let comes_back = |path: &Path| self.plan.steps.get(path).is_some_and(|step| step.target.is_some());
        let mut links = Vec::new();
        for (path, step) in &self.plan.steps {
            if path.starts_with(&records) && path.ends_with("gitdir") {
                let earlier = self.store.bytes(step.target.as_ref())?;
                let earlier = disk::from_git(earlier.trim_ascii_end());
                links.extend(
                    earlier.strip_prefix(&self.tree.root).is_ok_and(comes_back).then(|| path.clone()),
                );
            }
        }
        Ok(links)
    }

    /// Git's records of the worktrees that the changes added, and whose files the plan removes.
    fn removed_worktrees(&self) -> Vec<PathBuf> {
        let root = &self.tree.root;
        let goes = |path: &Path| self.plan.steps.get(path).is_some_and(|step| step.target.is_none());
        let loses_files = |record: &Path| {
            let link = fs::read_to_string(root.join(record).join("gitdir")).unwrap_or_default();
            Path::new(link.trim_end()).strip_prefix(root).is_ok_and(goes)
        };
        let folder = self.tree.git.common.join("worktrees");
        let records = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten();
        let records = records.map(|entry| folder.join(entry.file_name()));
        records.filter(|record| goes(record) && loses_files(record)).collect()
    }
}
