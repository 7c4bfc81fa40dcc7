//! Merging a worktree's work into the user's tree, or handing the conflicts back to the worktree.

use super::differences::Difference;
use super::git::{ProcessMutexGuard, Repository};
use super::trees::{Merged, SIDES, contested_path};
use super::worktree::record::{Phase, Record};
use super::{At, Error, checkout};
use crate::protocol::{Change, ChangeKind, Place, SnapshotId};
use crate::sys::{blocking, disk, fault};
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Ends the name of the file that stands in for markers, in a conflict that cannot have them.
const OTHER: &str = "other-version";

/// How often a merge starts over because a file was saved while it was being worked out.
const TRIES: u32 = 3;

#[derive(Debug, PartialEq)]
pub enum Merge {
    Merged(Vec<Change>),
    /// A path for each file with markers. For any other conflict, the path and how to settle it.
    Conflict(Vec<String>),
}

impl Repository {
    pub async fn merge(&self, worktree: &Place, mut work: Option<SnapshotId>) -> Result<Merge, Error> {
        let root = &worktree.root;
        let mut record = Record::read(root)?;
        if matches!(record.phase, Phase::Making | Phase::Removing) {
            return Err(Error::NoWorktree(root.clone()));
        }
        if matches!(record.phase, Phase::Marking { .. }) {
            self.mark(&mut record, root, &self.writing.take().await?).await?;
            work = None;
        }
        let work = match work {
            Some(work) => work,
            None => self.snapshot(worktree, &[]).await?,
        };
        let own = self.differences(&record.base, &work).await?;
        let conflicts = unsettled(root, &own, &record.unmarked);
        if !conflicts.is_empty() {
            return Ok(Merge::Conflict(conflicts));
        }
        if own.is_empty() && record.phase == Phase::Ready {
            return Ok(Merge::Merged(record.landed));
        }
        let turn = self.writing.take().await?;
        if let Some(outcome) = self.land(&mut record, root, &work, &own, &turn).await? {
            return Ok(outcome);
        }
        self.mark(&mut record, root, &turn).await?;
        let marked = self.differences(&record.base, &self.snapshot(worktree, &[]).await?).await?;
        Ok(Merge::Conflict(unsettled(root, &marked, &record.unmarked)))
    }

    /// Writes the work to the user's files. On a conflict it only records what the worktree is to get.
    async fn land(
        &self,
        record: &mut Record,
        root: &Path,
        work: &SnapshotId,
        own: &[Difference],
        turn: &ProcessMutexGuard,
    ) -> Result<Option<Merge>, Error> {
        // An ignored file of the user's must meet a new one of its name, and not just be replaced.
        let touched: Vec<PathBuf> = own.iter().map(|difference| difference.path.clone()).collect();
        let first = match &record.phase {
            Phase::Landing { from, to, .. } => {
                checkout::sweep(&self.place.root, &self.differences(from, to).await?);
                Some(self.changes(from, to).await?)
            }
            _ => None,
        };
        let mut tries = 0;
        let (now, merged, staged, changes) = loop {
            let started = SystemTime::now();
            let now = self.snapshot(&self.place, &touched).await?;
            let Merged { tree, conflicts } = self.combine(record, work, &now).await?;
            if !conflicts.is_empty() {
                let conflicts = conflicts.iter().map(|file| file.to_string_lossy().into_owned()).collect();
                record.base = now;
                record.enter(Phase::Marking { from: work.into(), to: tree, conflicts }, root)?;
                return Ok(None);
            }
            let stage = async { self.stage(&self.place.root, self.differences(&now, &tree).await?).await };
            let (staged, changes) = tokio::try_join!(stage, self.changes(&now, &tree))?;
            tries += 1;
            if tries == TRIES || !staged.overtaken(started) {
                break (now, tree, staged, first.unwrap_or(changes));
            }
        };
        let by_path = record.landed.drain(..).chain(changes).map(|change| (change.path.clone(), change));
        record.landed = by_path.collect::<BTreeMap<_, _>>().into_values().collect();
        record.enter(Phase::Landing { work: work.into(), from: now, to: merged }, root)?;
        // What a power cut leaves half written is completed from these.
        let needed: Vec<PathBuf> =
            touched.iter().map(|file| root.join(file)).chain([Record::file(root)]).collect();
        blocking(move || disk::sync_files(needed)).await.at(root)?;
        if self.place.worktree {
            Record::read(&self.place.root)?.deliver(&touched, &self.place.root)?;
        }
        staged.with_privacy_of(root).write(turn).await?;
        record.base = work.into();
        record.unmarked.clear();
        record.enter(Phase::Ready, root)?;
        fault::pass("merge");
        Ok(Some(Merge::Merged(record.landed.clone())))
    }

    /// The user's tree, which holds `now`, with the work merged in.
    async fn combine(&self, record: &Record, work: &SnapshotId, now: &SnapshotId) -> Result<Merged, Error> {
        let Phase::Landing { work: earlier, from, to } = &record.phase else {
            return self.three_way(&record.base, work, now).await;
        };
        // A crash cut the writing short. Merging a change into a file that already has it can repeat
        // it, so this goes on from the earlier result, with the files that were written as given.
        let unwritten: HashSet<PathBuf> =
            self.differences(now, to).await?.into_iter().map(|difference| difference.path).collect();
        let mut written = self.differences(from, to).await?;
        written.retain(|difference| !unwritten.contains(&difference.path));
        let wanted = self.three_way(earlier, work, to).await?;
        let mut merged = self.three_way(&self.with(from, &written).await?, &wanted.tree, now).await?;
        merged.conflicts.extend(wanted.conflicts);
        Ok(merged)
    }

    /// Gives the worktree the merged files with their conflicts, and makes the user's tree its base.
    pub(super) async fn mark(
        &self,
        record: &mut Record,
        root: &Path,
        turn: &ProcessMutexGuard,
    ) -> Result<(), Error> {
        let Phase::Marking { from, to, conflicts } = record.phase.clone() else { return Ok(()) };
        let staged = self.stage(root, self.differences(&from, &to).await?).await?;
        staged.with_privacy_of(&self.place.root).write(turn).await?;
        let is_unmarked = |file: &&String| contested_path(file).is_none() && !has_markers(&root.join(file));
        record.unmarked = conflicts.iter().filter(is_unmarked).cloned().collect();
        for file in &record.unmarked {
            let theirs = self.place.root.join(file);
            let beside = other_version(root, file);
            let exists = disk::entry_at(&self.place.root, file.as_ref()).is_some_and(|found| !found.is_dir());
            let empty = || fs::create_dir_all(beside.parent().unwrap_or(root)).and(fs::write(&beside, ""));
            if exists { checkout::copy(&theirs, &beside) } else { empty() }.at(&beside)?;
        }
        for renamed in &conflicts {
            let Some(file) = contested_path(renamed) else { continue };
            fs::rename(root.join(renamed), other_version(root, file)).at(&root.join(renamed))?;
            record.unmarked.retain(|known| known != file);
            record.unmarked.push(file.into());
        }
        self.rebase_worktree(root, &record.base).await?;
        record.enter(Phase::Ready, root)
    }
}

/// The conflicts that the worktree's agent has yet to settle.
pub(super) fn unsettled(root: &Path, own: &[Difference], unmarked: &[String]) -> Vec<String> {
    let marked =
        own.iter().filter(|file| file.kind() != ChangeKind::Deleted && has_markers(&root.join(&file.path)));
    let others = unmarked.iter().filter(|file| other_version(root, file).symlink_metadata().is_ok());
    let explain = |file: &String| {
        if root.join(file).symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return format!(
                "{file} (one side made it a folder or a link, and the other side's file is now {file}.{OTHER}. \
                 Keep what each side needs, under two names if need be, and leave no {file}.{OTHER})"
            );
        }
        format!(
            "{file} (no markers: it is binary, or one side deleted or moved it. The other side's version is \
             {file}.{OTHER}, empty if it has none. Leave {file} as it should be, then delete {file}.{OTHER})"
        )
    };
    marked.map(|file| file.path.to_string_lossy().into_owned()).chain(others.map(explain)).collect()
}

fn other_version(root: &Path, file: &str) -> PathBuf {
    root.join(file).with_added_extension(OTHER)
}

/// Only crewhand's own markers count: a project may hold others, in its docs or tests.
fn has_markers(file: &Path) -> bool {
    // git merges nothing this large as text.
    let text = file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() < 1 << 30);
    let Some(file) = text.then(|| File::open(file).ok()).flatten() else { return false };
    BufReader::new(file).split(b'\n').map_while(Result::ok).any(|line| {
        (line.starts_with(b"<<<") || line.starts_with(b">>>"))
            && SIDES.iter().any(|side| String::from_utf8_lossy(&line).contains(&format!("^{{/{side}}}")))
    })
}
