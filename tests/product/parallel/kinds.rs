//! A merge that moves a file, a folder or a link, or turns it into another of these.

use super::*;
use std::sync::atomic::{AtomicBool, Ordering};

/// Each makes `it`, beside a folder `other` that holds `one.py`.
const KINDS: [&str; 5] = [
    "echo text > it",
    "mkdir -p it/sub; cp other/one.py it; echo two > it/sub/two.py",
    "ln -s other it",
    "ln -s other/one.py it",
    "true",
];
const FILE: usize = 0;
const FOLDER: usize = 1;
const LINK: usize = 2;
const CHECK: [&str; 2] = ["--check", "test ! -e broken"];

fn project_with(kind: &str) -> Project {
    let project = Project::new(&[("other/one.py", "one\n"), (".gitignore", ".env\n")]);
    sh(&project, &format!("{kind}; git add -A; git commit -q --allow-empty -m it"));
    project
}

fn assert_is_reported_and_undone(project: &Project, command: &str) {
    let before = files(&project.dir);
    let ran = project.run(&pair(command, "touch b"), &CHECK).exits(0);
    let after = files(&project.dir);
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let changed: Vec<&String> =
        paths.into_iter().filter(|path| before.get(*path) != after.get(*path)).collect();
    assert_eq!(statuses(&ran), "a:success b:success", "{command}");
    assert_eq!(ran.result()["changed_files"], json!(changed), "{command}");
    assert_eq!(ran.result()["warnings"], json!([]), "{command}");
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(files(&project.dir), before, "{command}");
    project.crewhand(&["undo", "--redo"]).exits(0);
    assert_eq!(files(&project.dir), after, "{command}");
}

#[test]
fn every_change_of_kind_is_reported_and_undone() {
    for from in KINDS {
        for to in KINDS.into_iter().filter(|to| *to != from) {
            eprintln!("from: {from}");
            assert_is_reported_and_undone(&project_with(from), &format!("rm -rf it; {to}"));
        }
    }
}

#[test]
fn uncommitted_work_comes_back_from_a_folder_that_was_moved_and_linked() {
    let project = project_with(KINDS[FOLDER]);
    sh(&project, "echo mine >> it/one.py; echo mine > it/notes");
    assert_is_reported_and_undone(&project, "mv it moved; ln -s moved it");
}

#[test]
fn work_that_turns_a_package_into_a_file_is_checked_before_it_lands() {
    let project = project_with(KINDS[FOLDER]);
    let careless = format!("rm -r it; {}; touch broken", KINDS[FILE]);
    let ran = project.run(&pair(&careless, "touch b"), &CHECK);
    assert_eq!(statuses(&ran), "a:failure b:success");
    assert!(project.has("it/one.py") && !project.has("broken"));
}

#[test]
fn an_ignored_file_is_never_lost_with_its_folder() {
    for to in KINDS.into_iter().filter(|to| *to != KINDS[FOLDER]) {
        let project = project_with(KINDS[FOLDER]);
        project.write("it/.env", "mine\n");
        let ran = project.run(&pair(&format!("rm -r it; {to}"), "touch b"), &CHECK);
        assert_eq!(project.read("it/.env"), "mine\n", "{to}");
        assert!(!project.has("other/.env"), "{to}");
        assert_lacks(&ran.warnings(), "Could not use");
    }
}

#[test]
fn empty_folders_come_back_with_the_folder_that_a_file_replaced() {
    let project = project_with(KINDS[FOLDER]);
    sh(&project, "mkdir -p it/empty/deeper");
    assert_is_reported_and_undone(&project, &format!("rm -r it; {}", KINDS[FILE]));
    project.crewhand(&["undo"]).exits(0);
    assert!(project.has("it/empty/deeper"));
}

#[test]
fn a_file_against_a_folder_or_a_link_is_a_conflict_under_its_own_name() {
    let file = KINDS[FILE];
    for (first, second) in [KINDS[FOLDER], KINDS[LINK]].map(|other| [(file, other), (other, file)]).concat() {
        let project = project_with("true");
        let model = a_then_b_unaware(&project, first, second);
        assert_eq!(statuses(&project.run(&model, &[]).exits(0)), "a:success b:success");
        assert_has(&model.requests_of("b")[2].news(), "it (one side made it a folder or a link");
        assert_eq!(project.read("kept"), "text\n");
        assert_eq!(project.read("it/one.py"), "one\n");
        assert!(files(&project.dir).keys().all(|path| !path.contains('~')));
    }
}

/// `b` works before `a` is merged, finishes after that, and then keeps the other version as `kept`.
fn a_then_b_unaware(project: &Project, a: &str, b: &str) -> Model {
    let merged = project.dir.join("it");
    let b_has_worked = AtomicBool::new(false);
    let replies = vec![shell(b), done(), shell("mv it.other-version kept")];
    together_with(vec![("a", vec![shell(a)]), ("b", replies)], move |request| {
        if request.who() == "a" {
            wait_until("b has worked", || b_has_worked.load(Ordering::Relaxed));
        } else if request.step() == 1 {
            b_has_worked.store(true, Ordering::Relaxed);
            wait_until("a is merged", || merged.exists());
        }
    })
}

#[test]
fn a_private_file_that_is_renamed_stays_private() {
    let project = project_with(KINDS[FILE]);
    sh(&project, "chmod 600 it");
    project.run(&pair("mv it renamed", "touch b"), &[]).exits(0);
    assert_eq!(sh(&project, "stat -c %a renamed"), "600\n");
}
