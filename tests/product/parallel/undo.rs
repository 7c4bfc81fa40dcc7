//! Showing a run's changes, and taking them back.

use super::*;

fn ran(project: &Project, command: &str) -> Ran {
    project.run_coder(&Model::coder([shell(command), done()]), &[]).exits(0)
}

#[test]
fn undo_takes_back_what_commands_did_and_keeps_later_edits() {
    let project = Project::new(&[("lines", LINES), ("doomed", "committed\n")]);
    project.write("doomed", "uncommitted\n");
    ran(&project, "sed -i s/^1$/run/ lines; rm doomed; mkdir -p new/deep; touch new/deep/file");
    sh(&project, "sed -i s/^9$/user/ lines; touch mine; git gc -q --prune=now");
    let said = project.crewhand(&["undo"]).exits(0).stdout;
    assert_eq!(project.read("lines"), LINES.replace('9', "user"));
    assert_eq!(project.read("doomed"), "uncommitted\n");
    assert!(project.has("mine") && !project.has("new"));
    assert_has(&said, "new/deep/file");
}

#[test]
fn undo_refuses_and_changes_nothing_where_later_edits_conflict() {
    for (later, file) in [("sed -i s/run/user/ lines", "lines"), ("echo mine >> new", "new")] {
        let project = Project::new(&[("lines", LINES)]);
        ran(&project, "sed -i s/^1$/run/ lines; touch new other");
        sh(&project, later);
        let before = files(&project.dir);
        assert_has(&project.crewhand(&["undo"]).exits(1).stderr, &format!("in {file},"));
        assert_eq!(files(&project.dir), before);
    }
}

#[test]
fn a_second_undo_changes_nothing() {
    let project = Project::new(&[]);
    ran(&project, "echo same > file");
    project.crewhand(&["undo"]).exits(0);
    project.write("file", "same\n");
    assert_has(&project.crewhand(&["undo"]).exits(0).stdout, "already");
    assert!(project.has("file"));
}

#[test]
fn an_earlier_run_is_undone_by_its_id() {
    let project = Project::new(&[]);
    let first = ran(&project, "touch first").result();
    ran(&project, "touch second");
    project.crewhand(&["undo", first["run"].as_str().unwrap()]).exits(0);
    assert!(!project.has("first") && project.has("second"));
}

#[test]
fn undo_spares_a_file_that_the_run_only_stopped_ignoring() {
    let project = Project::new(&[(".gitignore", ".env\n"), (".env", "KEY=mine\n")]);
    let before = files(&project.dir);
    ran(&project, "echo '*.log' > .gitignore; touch new");
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(files(&project.dir), before);
}

#[test]
fn a_file_that_the_run_only_started_ignoring_is_no_change() {
    let project = Project::new(&[]);
    project.write("notes", "mine\n");
    assert_eq!(ran(&project, "echo notes > .gitignore").result()["changed_files"], json!([".gitignore"]));
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(files(&project.dir).into_keys().collect::<Vec<_>>(), ["notes"]);
}

#[test]
fn edits_between_two_turns_are_the_users() {
    let project = Project::new(&[("lines", LINES)]);
    let model = Model::coder([shell("sed -i s/^1$/run/ lines"), done(), shell("touch second"), done()]);
    project.run_coder(&model, &[]).exits(0);
    sh(&project, "sed -i s/^9$/user/ lines; touch mine");
    let resumed = project.resume(&model, &["--message", "More"]).exits(0);
    assert_eq!(resumed.result()["changed_files"], json!(["lines", "second"]));
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(project.read("lines"), LINES.replace('9', "user"));
    assert!(project.has("mine") && !project.has("second"));
}

#[test]
fn a_run_is_not_undone_while_it_runs_but_is_once_killed() {
    let project = Project::new(&[]);
    project.write("dirty", "uncommitted");
    let model = Model::coder([shell("touch made; rm dirty"), Response::Stall]);
    let run = project.launch(&model, "run", &["Do the task", "--agent", "coder"]);
    wait_until("it has worked", || model.requests().len() == 2);
    project.crewhand(&["undo"]).exits(2);
    run.kill();
    project.git(&["gc", "-q", "--prune=now"]);
    project.write("mine", "written after the kill");
    assert_has(&project.crewhand(&["undo"]).exits(0).stdout, "were kept:\n  mine");
    assert!(project.has("mine") && project.has("dirty") && !project.has("made"));
}

#[test]
fn show_diff_prints_a_patch_that_redoes_the_run() {
    let project = Project::new(&[("lines", LINES), ("说明", "旧\r\n")]);
    project.git(&["config", "diff.noprefix", "true"]);
    project.write("dirty", "the user's own\n");
    ran(&project, r"mv lines moved; printf '\0\1' > blob; chmod +x blob; printf '新\xe9\033[0m\r\n' >> 说明");
    let after = files(&project.dir);
    sh(&project, &format!("{EXECUTABLE} show --diff > ../patch; ! grep dirty ../patch"));
    project.crewhand(&["undo"]).exits(0);
    project.git(&["apply", "../patch"]);
    assert_eq!(files(&project.dir), after);
}
