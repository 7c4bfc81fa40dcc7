//! The files that a walk has met, held against what the last snapshot found.

use super::{Entry, Index, kind_of};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;

#[derive(Default)]
pub struct Files {
    /// Those that have to be read.
    pub stale: BTreeMap<Vec<u8>, Metadata>,
    /// How many of them all the last snapshot has.
    known: usize,
    /// The paths of all, each ended by a NUL. They are seldom needed.
    paths: Vec<u8>,
}

impl Files {
    pub fn add(&mut self, path: &[u8], about: Metadata, entry: Option<&Entry>) {
        if kind_of(&about).is_none() {
            return;
        }
        self.known += usize::from(entry.is_some_and(|entry| entry.found.is_some()));
        self.paths.extend_from_slice(path);
        self.paths.push(0);
        if !entry.is_some_and(|entry| entry.is_current(&about)) {
            self.stale.insert(path.into(), about);
        }
    }

    /// The paths that the last snapshot has, and that were not met.
    pub fn missing(&self, index: &Index) -> Vec<Vec<u8>> {
        let known = || index.entries.iter().filter(|(_, entry)| entry.found.is_some()).map(|(path, _)| path);
        if known().count() == self.known {
            return Vec::new();
        }
        let met: BTreeSet<&[u8]> = self.paths.split(|byte| *byte == 0).collect();
        known().filter(|path| !met.contains(&path[..])).cloned().collect()
    }
}
