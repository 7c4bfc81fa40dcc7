//! A process's use of a tree's checkpoints: taking the lock, recording, and settling what a killed run left.

use super::lock::Lock;
use super::scan::Scanner;
use super::{Change, Class, Entry, Error, Store, Tree};
use crate::sys::{self, Env, fault};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub struct Session {
    pub tree: Tree,
    pub store: Store,
    pub(super) scanner: Scanner,
    /// Shared with the thread that notes changes while a call runs.
    pub(super) lock: Arc<Mutex<Option<Lock>>>,
}

impl Session {
    /// `tracked` has the files that git tracks although they are ignored.
    pub fn open(tree: Tree, tracked: &[PathBuf], env: &Env) -> Result<Self, Error> {
        let store = Store::open(&tree)?;
        Ok(Self { scanner: Scanner::new(&tree, tracked, env), tree, store, lock: Arc::default() })
    }

    pub fn is_locked(&self) -> bool {
        sys::lock(&self.lock).is_some()
    }

    /// Takes the tree's lock, unless another has it. What a killed holder changed is recorded as that run's first.
    pub fn try_lock(&mut self) -> Result<bool, Error> {
        let Some(mut lock) = Lock::try_take(&self.tree)? else { return Ok(false) };
        self.tree.close_abandoned_folders()?;
        if let Some(abandoned) = lock.abandoned() {
            self.checkpoint(&BTreeSet::new(), false, |session, changes| {
                abandoned.attribute(session.tree, changes);
                changes.retain(is_worth_recording);
                let calls = abandoned.calls.map_or_else(|| session.store.last_call(&abandoned.run), Ok)?;
                session.store.add_changes(&abandoned.run, calls, changes)
            })?;
            self.store.sync()?;
            lock.clear()?;
        }
        *sys::lock(&self.lock) = Some(lock);
        Ok(true)
    }

    pub fn unlock(&mut self) -> Result<(), Error> {
        let Some(mut lock) = sys::lock(&self.lock).take() else { return Ok(()) };
        self.store.sync()?;
        lock.clear()
    }

    pub(super) fn with_lock(&self, work: impl FnOnce(&mut Lock) -> Result<(), Error>) -> Result<(), Error> {
        sys::lock(&self.lock).as_mut().map_or(Ok(()), work)
    }

    /// Takes a checkpoint, and lets `record` store its changes in the same transaction.
    pub(super) fn checkpoint(
        &mut self,
        named: &BTreeSet<PathBuf>,
        afresh: bool,
        record: impl FnOnce(&Recording, &mut Vec<Change>) -> Result<(), Error>,
    ) -> Result<Vec<Change>, Error> {
        let recording = Recording { tree: &self.tree, store: &self.store };
        let taken = self.store.transaction(|| {
            fault::pass("checkpoint");
            let mut changes = self.scanner.scan(&self.tree, &self.store, named, afresh)?;
            record(&recording, &mut changes)?;
            Ok(changes)
        });
        taken.inspect_err(|_| self.scanner.distrust())
    }

    /// Keeps files that may lie where no checkpoint looks. That they are there is nobody's change.
    pub(super) fn take_in(&mut self, files: &BTreeSet<PathBuf>) -> Result<(), Error> {
        if files.is_empty() {
            return Ok(());
        }
        self.store.transaction(|| self.scanner.take_in(&self.tree, &self.store, files))
    }
}

pub(super) struct Recording<'a> {
    pub tree: &'a Tree,
    pub store: &'a Store,
}

/// The user's changes are recorded so that `undo` can hand over what they replaced.
pub(super) fn is_worth_recording(change: &Change) -> bool {
    !change.author.is_user()
        || (!matches!(change.class, Class::Build | Class::Generated)
            && !change.before.as_ref().is_some_and(Entry::is_unkept))
}
