//! The fuzz target for a journal's file, which a crash can tear and a user can edit.

use super::{Tail, store};

/// A skim reads fewer lines than a whole reading, and so may find no more damage.
pub fn journal(bytes: &[u8]) {
    let dir = tempfile::tempdir().expect("a temporary folder");
    let dir = dir.path();
    std::fs::write(dir.join(store::FILE), bytes).expect("room for a journal");
    let whole = Tail::new(dir).catch_up().status();
    let skimmed = Tail::skimming(dir).catch_up().status();
    assert!(skimmed != "damaged" || whole == "damaged");
    drop(store::ledger(dir));
}
