//! Working out what taking changes back would do to the tree as it is now. Nothing in the tree is written here.

use super::merge::{self, Prefer};
use super::scan::stamp;
use super::{Author, Change, Class, Entry, Error, Part, Store, Tree, stash};
use crate::sys::disk;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// A file of more pieces than this is not merged line by line.
const MERGE_LIMIT: usize = 8;

#[derive(Clone, Debug)]
pub struct Step {
    pub now: Option<Entry>,
    pub target: Option<Entry>,
    pub class: Class,
    pub deliberate: bool,
}

/// Puts back something that was too large to keep, but was only moved.
pub struct Move {
    /// Absolute if it lies among the copies that an undo saved.
    pub from: PathBuf,
    pub to: PathBuf,
    pub(super) entry: Entry,
}

/// Why a path is not taken back, or not all the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    /// An edit since the run overlaps its change to a file of the project. Nothing may be written.
    Overlap,
    /// Someone else changed it too, and what they changed stands.
    Changed,
    TooLarge,
}

/// The state before and after a series of changes that nobody else's came between.
pub type ChangeSeries = (Option<Entry>, Option<Entry>);

/// How someone else has moved the branch that is checked out.
pub struct Commits {
    pub from: Option<String>,
    pub to: String,
}

#[derive(Default)]
pub struct Plan {
    pub steps: BTreeMap<PathBuf, Step>,
    pub left: BTreeMap<PathBuf, SkipReason>,
    pub moves: Vec<Move>,
    /// Git's index as it is and the run's changes to it, if only git can tell them from later ones.
    pub index: Option<(Option<Entry>, Vec<ChangeSeries>)>,
    pub commits: Option<Commits>,
}

pub(super) struct Planner<'a> {
    pub tree: &'a Tree,
    pub store: &'a Store,
    pub refs: BTreeMap<PathBuf, String>,
    pub plan: Plan,
    /// The paths that the moves of the plan start from.
    pub vacated: HashSet<PathBuf>,
    prefer: Prefer,
}

/// What comes of taking one series of changes back.
enum Reverted {
    Cleanly(Option<Entry>),
    /// Someone else has changed some of the same lines.
    InPart(Entry),
    NotAtAll,
}

impl Plan {
    /// The plan that takes back those of `changes` which are not the user's.
    pub fn new(tree: &Tree, store: &Store, changes: &[Change]) -> Result<Self, Error> {
        Self::preferring(Prefer::Edit, tree, store, changes, &[])
    }

    /// As [`Self::new`], for the changes of an undo. What that had no room for in the store is in one of `saved`.
    pub fn for_redo(
        tree: &Tree,
        store: &Store,
        changes: &[Change],
        saved: &[PathBuf],
    ) -> Result<Self, Error> {
        Self::preferring(Prefer::Edit, tree, store, changes, saved)
    }

    /// As [`Self::new`], but it goes back over the user's edits to the run's own lines. Only for comparing.
    pub fn for_diff(tree: &Tree, store: &Store, changes: &[Change]) -> Result<Self, Error> {
        Self::preferring(Prefer::Original, tree, store, changes, &[])
    }

    fn preferring(
        prefer: Prefer,
        tree: &Tree,
        store: &Store,
        changes: &[Change],
        saved: &[PathBuf],
    ) -> Result<Self, Error> {
        let mut histories: BTreeMap<&Path, Vec<&Change>> = BTreeMap::new();
        changes.iter().for_each(|change| histories.entry(&change.path).or_default().push(change));
        let touches_git = changes.iter().any(|change| change.class == Class::Git);
        let refs = if touches_git { tree.git.read_refs(&tree.root, |_| {}) } else { BTreeMap::new() };
        let mut planner =
            Planner { tree, store, refs, plan: Self::default(), vacated: HashSet::new(), prefer };
        store.transaction(|| {
            histories.iter().try_for_each(|(path, history)| planner.add(path, history))?;
            planner.settle_unkept(&first_changes(&histories), saved)?;
            planner.settle_git()?;
            planner.find_commits(changes)?;
            planner.find_obstacles();
            Ok(planner.plan)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.moves.is_empty()
    }

    /// What applying the plan changes.
    pub fn changes(&self, author: Author) -> Vec<Change> {
        let steps =
            self.steps.iter().map(|(path, step)| (path, step.now.clone(), step.target.clone(), step.class));
        let in_tree = self.moves.iter().filter(|moved| moved.from.is_relative());
        let departures = in_tree.map(|moved| (&moved.from, Some(moved.entry.clone()), None, Class::Source));
        let arrivals =
            self.moves.iter().map(|moved| (&moved.to, None, Some(moved.entry.clone()), Class::Source));
        let change = |(path, before, after, class): (&PathBuf, _, _, _)| Change {
            author,
            ..Change::new(path.clone(), before, after, class)
        };
        departures.chain(steps).chain(arrivals).map(change).collect()
    }

    /// Whether the repository is gone, and the plan puts it back.
    pub fn remakes_repository(&self, tree: &Tree) -> bool {
        self.steps.get(&tree.git.own.join("HEAD")).is_some_and(|head| head.now.is_none())
    }

    /// Whether the repository was made by the changes, and the plan removes it.
    pub fn removes_repository(&self, tree: &Tree) -> bool {
        self.steps.get(&tree.git.own).is_some_and(|folder| folder.target.is_none())
    }
}

impl Planner<'_> {
    fn add(&mut self, path: &Path, history: &[&Change]) -> Result<(), Error> {
        let own: Vec<&Change> = history.iter().copied().filter(|change| !change.author.is_user()).collect();
        let Some(last) = own.last() else { return Ok(()) };
        if last.class == Class::Generated && self.is_in_unkept_folder(path)? {
            return Ok(());
        }
        let part = self.tree.git.part(path);
        let series = series_of(&own);
        let now = self.look(path, &part, &own)?;
        let mut target = now.clone();
        let deliberate = own.iter().any(|change| change.deliberate);
        let is_in_diff = part == Part::Work && (last.class == Class::Source || deliberate);
        let prefer = if is_in_diff { self.prefer } else { Prefer::Edit };
        for (age, (before, after)) in series.iter().rev().enumerate() {
            let mut is_stuck = false;
            match self.step_back(&part, before, after, &target, prefer)? {
                Reverted::Cleanly(earlier) => {
                    target = earlier;
                    continue;
                }
                Reverted::InPart(merged) => target = Some(merged),
                Reverted::NotAtAll if prefer == Prefer::Original && target.is_some() => {
                    target.clone_from(before);
                }
                Reverted::NotAtAll => is_stuck = true,
            }
            // An edit that the run went on from is the user's for good. They can still take back a later one.
            let is_later = age == 0 && history.last().is_some_and(|change| !change.author.is_user());
            match (&part, last.class) {
                (Part::Index, _) => {
                    self.plan.index = Some((now, series));
                    return Ok(());
                }
                // Reading a repository is enough to change its index.
                (Part::Group(_) | Part::History, _) if path.ends_with("index") => {
                    target = series[0].0.clone()
                }
                (Part::History, _) | (_, Class::Generated) => {}
                (Part::Work, Class::Source) if is_later => self.leave(path, SkipReason::Overlap),
                _ => self.leave(path, SkipReason::Changed),
            }
            if is_stuck {
                break;
            }
        }
        if target != now {
            self.plan.steps.insert(path.into(), Step { now, target, class: last.class, deliberate });
        }
        Ok(())
    }

    pub(super) fn leave(&mut self, path: &Path, why: SkipReason) {
        let known = self.plan.left.entry(path.into()).or_insert(why);
        if *known != SkipReason::Overlap {
            *known = why;
        }
    }

    fn is_in_unkept_folder(&self, path: &Path) -> Result<bool, Error> {
        for folder in path.ancestors().skip(1) {
            if self.store.seen(folder)?.is_some_and(|seen| seen.entry.is_unkept()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What is at a path now, which is then in the store.
    fn look(&self, path: &Path, part: &Part, history: &[&Change]) -> Result<Option<Entry>, Error> {
        if *part == Part::Refs {
            return Ok(self.refs.get(path).map(|value| Entry::Ref { value: value.clone() }));
        }
        let full = self.tree.root.join(path);
        let Some(about) = disk::entry_at(&self.tree.root, path) else { return Ok(None) };
        let unkept = Entry::unkept(&about);
        let seen = self.store.seen(path)?.filter(|seen| seen.stamp == stamp(&about));
        let mut earlier = history.iter().flat_map(|change| [&change.before, &change.after]).flatten();
        Ok(Some(match seen {
            _ if earlier.any(|entry| *entry == unkept) => unkept,
            _ if about.is_dir() => Entry::folder(&about),
            Some(seen) => seen.entry,
            None if about.len() > super::limits::Rules::file_limit(Class::Source) => unkept,
            None if !about.is_file() && !about.is_symlink() => unkept,
            None => self.store.keep_file(&full, &about)?.unwrap_or(unkept),
        }))
    }

    /// `now` without what turned `before` into `after`.
    fn step_back(
        &self,
        part: &Part,
        before: &Option<Entry>,
        after: &Option<Entry>,
        now: &Option<Entry>,
        prefer: Prefer,
    ) -> Result<Reverted, Error> {
        use Entry::{File, Folder};
        use Reverted::{Cleanly, InPart, NotAtAll};
        Ok(match (before, after, now) {
            _ if now == after => Cleanly(before.clone()),
            _ if now == before || before == after => Cleanly(now.clone()),
            // An undo that was killed has removed the one, and not yet made the other.
            (Some(old), Some(new), None)
                if old.is_unkept() || new.is_unkept() || old.is_folder() != new.is_folder() =>
            {
                Cleanly(before.clone())
            }
            _ if *part == Part::Stash => {
                let [before, after, now] = [before, after, now].map(|log| self.store.bytes(log.as_ref()));
                let log = stash::revert(&before?, &after?, &now?);
                Cleanly((!log.is_empty()).then(|| self.store.keep_bytes(&log, 0o644)).transpose()?)
            }
            (None, Some(Folder { .. }), Some(Folder { .. })) => Cleanly(None),
            (None, Some(File { chunks: made, .. }), Some(File { chunks, .. })) if made == chunks => {
                Cleanly(None)
            }
            (Some(Folder { .. }), _, Some(Folder { .. })) => Cleanly(now.clone()),
            (
                Some(File { mode: old_mode, chunks: old }),
                Some(File { mode: new_mode, chunks: new }),
                Some(File { mode, chunks }),
            ) => {
                // Each bit that the change flipped goes back.
                let flipped = old_mode ^ new_mode;
                let mode = (mode & !flipped) | (old_mode & flipped);
                if chunks == new || chunks == old {
                    Cleanly(Some(File { mode, chunks: old.clone() }))
                } else if old == new {
                    Cleanly(Some(File { mode, chunks: chunks.clone() }))
                } else if *part == Part::Work && [old, new, chunks].iter().all(|all| all.len() <= MERGE_LIMIT)
                {
                    let [before, after, now] =
                        [before, after, now].map(|file| self.store.bytes(file.as_ref()));
                    let Some(merged) = merge::revert(&before?, &after?, &now?, prefer) else {
                        return Ok(NotAtAll);
                    };
                    let file = self.store.keep_bytes(&merged.bytes, mode)?;
                    if merged.has_conflict { InPart(file) } else { Cleanly(Some(file)) }
                } else {
                    NotAtAll
                }
            }
            _ => NotAtAll,
        })
    }

    /// Whether the plan clears the path of what is there, or leaves a folder there.
    fn gives_way(&self, path: &Path) -> bool {
        self.plan.steps.get(path).is_some_and(|step| step.target.as_ref().is_none_or(Entry::is_folder))
            || path.ancestors().any(|path| self.vacated.contains(path))
    }

    /// Whether a file or a link stays where the path needs a folder.
    pub(super) fn is_under_a_file(&self, path: &Path) -> bool {
        disk::file_above(&self.tree.root, path).is_some_and(|file| !self.gives_way(file))
    }

    pub(super) fn holds_what_stays(&self, folder: &Path) -> bool {
        let root = &self.tree.root;
        let inside = ignore::WalkBuilder::new(root.join(folder)).standard_filters(false).build().skip(1);
        inside
            .flatten()
            .any(|found| found.path().strip_prefix(root).is_ok_and(|found| !self.gives_way(found)))
    }

    /// Finds the steps that a later file or folder of someone else's stands in the way of.
    fn find_obstacles(&mut self) {
        let steps = &self.plan.steps;
        let is_blocked = |path: &Path, step: &Step| {
            let Some(target) = step.target.as_ref().filter(|target| !matches!(target, Entry::Ref { .. }))
            else {
                return false;
            };
            let replaces_folder = !target.is_folder() && step.now.as_ref().is_some_and(Entry::is_folder);
            self.is_under_a_file(path) || (replaces_folder && self.holds_what_stays(path))
        };
        let blocked: Vec<PathBuf> = steps
            .iter()
            .filter(|(path, step)| is_blocked(path, step))
            .map(|(path, _)| path.clone())
            .collect();
        for path in blocked {
            let is_source = self.plan.steps.remove(&path).is_some_and(|step| step.class == Class::Source);
            self.leave(&path, if is_source { SkipReason::Overlap } else { SkipReason::Changed });
        }
    }
}

/// Of each path, the first change that is not the user's.
fn first_changes<'a>(histories: &BTreeMap<&'a Path, Vec<&'a Change>>) -> BTreeMap<&'a Path, &'a Change> {
    let first = |history: &[&'a Change]| history.iter().copied().find(|change| !change.author.is_user());
    histories.iter().filter_map(|(path, history)| Some((*path, first(history)?))).collect()
}

fn series_of(changes: &[&Change]) -> Vec<ChangeSeries> {
    let mut series: Vec<ChangeSeries> = Vec::new();
    for change in changes {
        match series.last_mut() {
            Some((_, after)) if *after == change.before => after.clone_from(&change.after),
            _ => series.push((change.before.clone(), change.after.clone())),
        }
    }
    series
}
