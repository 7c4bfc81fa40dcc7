//! The benchmark of a checkpoint.

use super::{Session, Tree};
use crate::sys::Env;
use std::collections::BTreeSet;
use std::fs;

/// Changes one file among so many, and takes a checkpoint.
pub fn checkpoint(files: usize) -> impl FnMut() {
    let scratch = tempfile::tempdir().expect("there is a temporary folder");
    let root = scratch.path().join("project");
    for number in 0..files {
        let folder = root.join((number / 50).to_string());
        let made = fs::create_dir_all(&folder);
        made.and_then(|()| fs::write(folder.join(number.to_string()), "a line\n")).expect("a file is made");
    }
    let tree = Tree::new(&root, &scratch.path().join("data"), None);
    let mut session = Session::open(tree, &[], &Env::default()).expect("the store opens");
    let mut take = move || {
        session.checkpoint(&BTreeSet::new(), false, |_, _| Ok(())).expect("a checkpoint is taken").len()
    };
    take();
    let mut round = 0;
    move || {
        round += 1;
        fs::write(scratch.path().join("project/0/0"), round.to_string()).expect("the file is written");
        assert_eq!(take(), 1);
    }
}
