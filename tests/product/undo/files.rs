//! The user's files.

use super::*;

#[test]
fn an_ignored_file_that_a_command_replaced_comes_back() {
    let project = project(&[(".gitignore", ".env\n"), (".env.example", "KEY=\n"), (".env", "KEY=mine\n")]);
    sh(&project, "chmod 600 .env");
    let before = state(&project);
    let ran = project.run_coder(&coder(&["cp .env.example .env"]), &["--permissions", "auto"]).exits(0);
    assert_eq!((project.read(".env"), &ran.result()["changed_files"]), ("KEY=\n".into(), &json!([])));
    assert_has(&ran.stdout, "ignored files: .env");
    assert_has(&undo(&project, &[]), "reverted .env");
    assert_eq!(state(&project), before);
}

#[test]
fn modes_links_folders_and_odd_names_come_back() {
    let project = project(&[("file", "x"), ("folder/inner", "y"), ("tool", "z")]);
    sh(&project, r"mkdir -m 700 empty; ln -s file link; chmod 640 file; printf a > $'new\nline\xff'");
    let before = state(&project);
    let first = "rmdir empty; rm link new*; chmod 755 tool; rm file; mkdir file; touch file/in";
    ran(&project, &[first, "mv folder moved; ln -s moved folder; echo more >> folder/inner"]);
    undo(&project, &[]);
    assert_eq!(state(&project), before);
}

#[test]
fn an_edit_made_while_the_model_thinks_is_kept() {
    let project = project(&[("lines", LINES), ("notes", "old\n")]);
    let meanwhile = "sed -i s/^5$/user/ lines; echo mine > notes; touch new";
    let model = around(&project, "sed -i s/^1$/run/ lines", meanwhile, "sed -i s/^9$/run/ lines");
    assert_eq!(project.run_coder(&model, &[]).exits(0).result()["changed_files"], json!(["lines"]));
    assert_lacks(&project.crewhand(&["show", "--diff"]).exits(0).stdout, "+user");
    undo(&project, &[]);
    assert_eq!(project.read("lines"), LINES.replace('5', "user"));
    assert!(project.read("notes") == "mine\n" && project.has("new"));
}

#[test]
fn an_edit_that_a_later_command_discards_comes_back() {
    let project = project(&[("notes", "old\n")]);
    let model = around(&project, "touch made", "echo mine > notes", "git restore .");
    project.run_coder(&model, &[]).exits(0);
    assert_eq!(project.read("notes"), "old\n");
    undo(&project, &[]);
    assert_eq!(project.read("notes"), "mine\n");
}

#[test]
fn the_users_version_stands_where_the_run_went_on_from_it() {
    let project = project(&[("line", "start\n")]);
    let model = around(&project, "echo first > line", "echo user > line", "echo second > line");
    project.run_coder(&model, &[]).exits(0);
    let report = undo(&project, &[]);
    assert_eq!(project.read("line"), "user\n");
    let earlier = folder_after(&report, "Their earlier versions are in");
    assert_eq!(std::fs::read_to_string(earlier.join("line")).unwrap(), "start\n");
}

#[test]
fn an_ignored_file_enters_the_diff_only_if_write_made_it() {
    let project = project(&[(".gitignore", "*.local\n"), ("old.local", "mine\n")]);
    let replies =
        [write("new.local", "made\n"), write("old.local", "changed\n"), shell("touch by.local"), done()];
    let ran = project.run_coder(&Model::coder(replies), &[]).exits(0);
    assert_eq!(ran.result()["changed_files"], json!(["new.local"]));
    assert_has(&project.crewhand(&["show", "--diff"]).exits(0).stdout, "+made");
}

#[test]
fn a_large_tracked_file_that_a_rule_ignores_comes_back() {
    let project = project(&[(".gitignore", "build/\n")]);
    sh(&project, "mkdir build; truncate -s 11M build/kept; git add -f build; git commit -qm Add");
    assert_eq!(ran(&project, &["rm -r build"]).result()["changed_files"], json!(["build/kept"]));
    undo(&project, &[]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_edit_inside_a_folder_too_large_to_keep_is_undone() {
    let project = project(&[(".gitignore", "node_modules/\n"), ("node_modules/a/index.js", "old\n")]);
    sh(&project, "truncate -s 20M node_modules/binary");
    let edit = call("edit", json!({"path": "node_modules/a/index.js", "old": "old", "new": "new"}));
    project.run_coder(&Model::coder([edit, done()]), &[]).exits(0);
    assert_eq!(project.read("node_modules/a/index.js"), "new\n");
    undo(&project, &[]);
    assert_eq!(project.read("node_modules/a/index.js"), "old\n");
}

#[test]
fn a_file_too_large_to_keep_is_named_when_it_goes() {
    let project = project(&[]);
    sh(&project, "truncate -s 300M data.csv");
    assert_has(&ran(&project, &["find . -name '*.csv' -delete"]).warnings(), "data.csv");
    assert_has(&undo(&project, &[]), "too large for a checkpoint, so they were not taken back:\n  data.csv");
}

#[test]
fn a_file_too_large_to_keep_is_moved_back() {
    let project = project(&[]);
    sh(&project, "truncate -s 300M data.csv");
    assert_eq!(ran(&project, &["mkdir old; mv data.csv old/"]).warnings(), "");
    undo(&project, &[]);
    assert!(project.has("data.csv") && !project.has("old"));
}

#[test]
fn a_folder_without_git_is_undone() {
    let project = Project::plain(&[("a", "1"), ("deep/b", "2")]);
    let before = state(&project);
    let model = around(&project, "rm -r deep; echo 3 > a", "touch mine", "touch new");
    assert_eq!(
        project.run_coder(&model, &[]).exits(0).result()["changed_files"],
        json!(["a", "deep/b", "new"])
    );
    undo(&project, &[]);
    sh(&project, "rm mine");
    assert_eq!(state(&project), before);
}

#[test]
fn more_changes_than_the_watcher_can_queue_are_all_found() {
    let project = project(&[("a", "1")]);
    let before = state(&project);
    // While crewhand is stopped, nothing reads the queue.
    let flood = "n=$(cat /proc/sys/fs/inotify/max_queued_events); p=$(cat ../pid); kill -STOP $p
        for i in $(seq $((n / 2 + 9))); do : > x; : > y; done; rm a; kill -CONT $p";
    let wait = "until test -s ../pid; do sleep 0.01; done";
    let run = project.launch(&coder(&[wait, flood]), "run", &["Do the task", "--agent", "coder"]);
    project.write("../pid", run.child.id().to_string());
    assert_eq!(run.wait().exits(0).result()["changed_files"], json!(["a", "x", "y"]));
    undo(&project, &[]);
    assert_eq!(state(&project), before);
}

#[test]
fn a_write_through_another_name_of_a_file_is_found() {
    let project = project(&[("a", "1\n")]);
    sh(&project, "ln a ../outside");
    assert_eq!(ran(&project, &["echo 2 >> ../outside"]).result()["changed_files"], json!(["a"]));
}

#[test]
fn what_a_background_command_writes_while_it_is_waited_for_is_the_runs() {
    let project = project(&[]);
    let late = "until grep -qs 'test -e late' $CREWHAND_OUTPUT/../journal.jsonl && test $(grep -c call_started \
        $CREWHAND_OUTPUT/../journal.jsonl) = 2; do sleep 0.01; done; touch late";
    let start =
        call("shell", json!({"command": format!("mkdir -p $CREWHAND_OUTPUT; {late}"), "background": true}));
    let model = Model::coder([start, shell("until test -e late; do sleep 0.01; done"), done()]);
    assert_eq!(project.run_coder(&model, &[]).exits(0).result()["changed_files"], json!(["late"]));
}

#[test]
fn nothing_that_writes_is_run_without_a_checkpoint() {
    let project = project(&[]);
    project.write("mine", "only copy");
    std::fs::write(project.home.join("trees"), "in the way").unwrap();
    let model = Model::coder([shell("rm mine"), done()]);
    let ran = project.run_coder(&model, &[]).exits(5);
    assert_has(ran.result()["summary"].as_str().unwrap(), "No checkpoint could be taken");
    assert!(project.has("mine"));
}

#[test]
fn checkpoints_are_private() {
    let project = project(&[(".gitignore", ".env\n"), (".env", "KEY=mine\n")]);
    let model = coder(&["touch a", "cat $CREWHAND_HOME/trees/*/checkpoints/store.db*"]);
    project.run_coder(&model, &["--permissions", "auto"]);
    assert_lacks(&model.last_of("coder").text(), "KEY=mine");
    assert_eq!(sh(&project, "stat -c %a $CREWHAND_HOME/trees/*/checkpoints"), "700\n");
}

#[test]
fn a_test_that_a_background_command_weakens_between_calls_does_not_verify() {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        assert 1 == 2\n";
    let project = project(&[("test_a.py", test)]);
    let weaken = "until test -e ../go; do sleep 0.01; done; sed -i 's/1 == 2/True/' test_a.py; touch ../done";
    let start = call("shell", json!({"command": weaken, "background": true}));
    let scratch = project.scratch.clone();
    let model = Model::new(move |request| match (request.role(), request.step()) {
        ("coder", 0) => shell("touch work"),
        ("coder", 1) => start.clone(),
        ("coder", _) => {
            std::fs::write(scratch.join("go"), "").unwrap();
            wait_until("the test is weakened", || scratch.join("done").exists());
            done()
        }
        _ => finish("failure", "It hides the bug."),
    });
    let ran = project.run_coder(&model, &["--check", "python3 -B -m unittest"]).exits(1);
    assert_has(&ran.warnings(), "count as yours: test_a.py");
}

#[test]
fn an_undo_that_is_killed_at_any_moment_while_files_and_folders_swap_can_be_finished() {
    for moment in 1.. {
        let project = project(&[("file", "file\n"), ("folder/a", "a\n")]);
        let before = state(&project);
        ran(&project, &["rm -r file folder; mkdir file; touch file/a folder"]);
        let mut killed = project.command(&["undo"]);
        if killed.env("CREWHAND_FAULT", format!("undo=abort@{moment}")).output().unwrap().status.success() {
            assert!(moment > 4);
            break;
        }
        undo(&project, &[]);
        assert_eq!(state(&project), before, "{moment}");
    }
}
