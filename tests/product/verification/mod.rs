//! When a run is `verified`, and what it says when it is not.

mod baseline;
mod checks;
mod finishing;
mod property;
mod reports;
mod reviews;
mod runners;
mod testers;

use crate::harness::*;
use std::path::{Path, PathBuf};

const BUG: &str = "def add(a, b):\n    return a - b\n";
const FIX: &str = "sed -i 's/a - b/a + b/' calc.py";
const TESTS: &str = "import unittest
from calc import add

class Add(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)

    def test_two(self):
        self.assertEqual(add(1, 2), 3)
";
const UNITTEST: [&str; 2] = ["--check", "python3 -B -m unittest"];

/// A project with one passing test and one that fails.
fn buggy() -> Project {
    Project::new(&[("calc.py", BUG), ("test_calc.py", TESTS)])
}

/// A coder that runs one line and claims success.
fn doing(line: &str) -> Model {
    Model::coder([shell(line), done()])
}

/// Holds a model's reply until the check has run on the tree as it was, in the project with this `home`.
fn wait_for_baseline(home: &Path) {
    let has_it = |run: PathBuf| {
        std::fs::read_to_string(run.join("journal.jsonl"))
            .is_ok_and(|text| text.contains("\"checked_before\""))
    };
    wait_until("the baseline has ended", || {
        let runs = std::fs::read_dir(home.join("runs")).unwrap().map(|entry| entry.unwrap().path());
        runs.filter(|run| run.is_dir()).all(has_it)
    });
}

fn subtask(id: &str, role: &str, after: &[&str]) -> Value {
    json!({"id": id, "role": role, "brief": "Do your part", "after": after})
}

#[track_caller]
fn assert_verified(ran: Ran) {
    let result = ran.exits(0).result();
    assert_eq!(result["unverified"], json!([]));
    assert_eq!(result["verified"], true);
}

#[track_caller]
fn assert_unverified(ran: Ran, code: i32, reason: &str) {
    let result = ran.exits(code).result();
    assert_eq!(result["verified"], false);
    assert_has(&result["unverified"].to_string(), reason);
}
