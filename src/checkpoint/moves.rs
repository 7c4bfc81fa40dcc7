//! The part of a plan that concerns what was too large to keep. That cannot be written, but it can be moved back.

use super::plan::{Move, Planner};
use super::{Change, Entry, Error, Part, SkipReason, Step};
use crate::sys::disk;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// The first change to each path, which tells what it held at the start.
type FirstChanges<'a> = BTreeMap<&'a Path, &'a Change>;

impl Planner<'_> {
    /// `saved` are the folders in which undos keep what they replaced.
    pub(super) fn settle_unkept(
        &mut self,
        firsts: &FirstChanges<'_>,
        saved: &[PathBuf],
    ) -> Result<(), Error> {
        let mut waiting = self.find_moved(firsts, saved);
        // In a chain, such as a rotation of logs, each move makes room for the next.
        loop {
            let occupied: HashSet<PathBuf> = waiting.iter().map(|moved| moved.from.clone()).collect();
            let is_ready = |moved: &mut Move| !occupied.contains(&moved.to) && self.has_room_for(moved);
            let ready: Vec<Move> = waiting.extract_if(.., is_ready).collect();
            if ready.is_empty() {
                break;
            }
            ready.into_iter().try_for_each(|moved| self.add_move(moved, firsts))?;
        }
        self.plan.steps.retain(|_, step| step.now.is_some() || step.target.is_some());
        // This is the only copy, so it stays where it is.
        for moved in waiting.iter().filter(|moved| moved.from.is_relative()) {
            self.plan.steps.retain(|path, _| !path.starts_with(&moved.from));
            self.leave(&moved.from, SkipReason::TooLarge);
        }
        // A folder that was not kept is never removed.
        let is_impossible = |step: &Step| {
            step.target.as_ref().is_some_and(Entry::is_unkept)
                || step.now.as_ref().is_some_and(|now| now.is_unkept() && now.is_folder())
        };
        let impossible: Vec<_> = self.plan.steps.extract_if(.., |_, step| is_impossible(step)).collect();
        for (path, _) in impossible {
            self.leave(&path, SkipReason::TooLarge);
        }
        Ok(())
    }

    /// Where the originals are now. It is told from the disk, as a checkpoint may keep at one path what it could
    /// not at another.
    fn find_moved(&self, firsts: &FirstChanges<'_>, saved: &[PathBuf]) -> Vec<Move> {
        let originals = firsts.iter().filter_map(|(path, first)| Some((*path, first.before.as_ref()?)));
        let originals: Vec<(&Path, &Entry)> = originals.filter(|(_, entry)| entry.is_unkept()).collect();
        if originals.is_empty() {
            return Vec::new();
        }
        let identity_at =
            |path: &Path| disk::entry_at(&self.tree.root, path).map(|about| Entry::unkept(&about));
        let changed = self.plan.steps.keys().filter(|path| self.tree.git.part(path) != Part::Refs);
        // A folder that took the place of another is no step itself.
        let paths: HashSet<&Path> = changed.flat_map(|path| path.ancestors()).collect();
        let mut places: HashMap<Entry, &Path> =
            paths.into_iter().filter_map(|path| Some((identity_at(path)?, path))).collect();
        let mut moves = Vec::new();
        for (to, entry) in originals {
            if identity_at(to).as_ref() == Some(entry) {
                continue;
            }
            let is_it = |copy: &PathBuf| copy.symlink_metadata().is_ok_and(|it| Entry::unkept(&it) == *entry);
            let copy = || saved.iter().map(|folder| folder.join(to)).find(is_it);
            let from = places.remove(entry).map(PathBuf::from).or_else(copy);
            moves.extend(from.map(|from| Move { from, to: to.into(), entry: entry.clone() }));
        }
        moves
    }

    fn has_room_for(&self, moved: &Move) -> bool {
        let Some(step) = self.plan.steps.get(&moved.to) else { return false };
        let is_free = match &step.now {
            Some(Entry::Unkept { folder: true, .. }) => false,
            Some(Entry::Folder { .. }) => !self.holds_what_stays(&moved.to),
            _ => true,
        };
        let is_nested = moved.from.starts_with(&moved.to) || moved.to.starts_with(&moved.from);
        step.target.as_ref() == Some(&moved.entry)
            && is_free
            && !is_nested
            && !self.is_under_a_file(&moved.to)
    }

    /// The steps that remain clear the way for it, and put back what was where it now is.
    fn add_move(&mut self, moved: Move, firsts: &FirstChanges<'_>) -> Result<(), Error> {
        let steps = &mut self.plan.steps;
        // What the moved folder holds under the same names says nothing of these.
        let inside =
            firsts.range(moved.from.as_path()..).take_while(|(path, _)| path.starts_with(&moved.from));
        for (path, first) in inside.filter(|(_, first)| first.before.is_some()) {
            let step =
                Step { now: None, target: first.before.clone(), class: first.class, deliberate: false };
            steps.entry(path.into()).or_insert(step);
        }
        let took_a_place = steps.get(&moved.from).is_none_or(|step| step.target.is_some());
        if took_a_place && moved.entry.is_folder() {
            // What the two folders had in common leaves with the one, and so is written again for the other.
            let top = self.store.seen(&moved.from)?.map(|seen| (moved.from.clone(), seen));
            let known = top.into_iter().chain(self.store.seen_under(&moved.from)?);
            for (path, seen) in known.filter(|(_, seen)| !seen.entry.is_unkept()) {
                let step = Step { now: None, target: Some(seen.entry), class: seen.class, deliberate: false };
                steps.entry(path).or_insert(step);
            }
        }
        let inside =
            steps.range_mut(moved.from.clone()..).take_while(|(path, _)| path.starts_with(&moved.from));
        inside.for_each(|(_, step)| step.now = None);
        steps.entry(moved.to.clone()).and_modify(|step| step.target = None);
        self.vacated.insert(moved.from.clone());
        self.plan.moves.push(moved);
        Ok(())
    }
}
