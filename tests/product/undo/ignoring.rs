//! Checkpoints take for ignored what git does, since that decides what enters the diff.

use super::*;

/// Makes the files after `setting` has run, lets a command change them all, and gives the run's changed files.
#[track_caller]
fn changed_files(project: &Project, setting: &str, files: &[&str]) -> Value {
    sh(project, setting);
    files.iter().for_each(|file| project.write(file, "old\n"));
    let command = format!("echo new | tee {}", files.join(" "));
    ran(project, &[&command]).result()["changed_files"].clone()
}

#[test]
fn a_file_that_no_rule_matches_for_git_is_in_the_diff() {
    for (setting, file) in [
        // The usual rules for macOS have this line, for the file that holds a folder's icon.
        (r"printf 'Icon\r\r\n' > .gitignore", "components/Icon/index.js"),
        ("echo '*.{js,map}' > .gitignore", "index.js"),
        ("echo '*.js' > rules; ln -s rules .gitignore", "index.js"),
    ] {
        assert_eq!(changed_files(&project(&[]), setting, &[file]), json!([file]), "{setting}");
    }
}

#[test]
fn a_file_that_git_ignores_stays_out_of_the_diff() {
    for setting in [
        r"printf '# caf\xe9\nprivate\n' > .gitignore",
        "echo private > ../rules; git config core.excludesFile ../rules",
        "echo PRIVATE > .gitignore; git config core.ignoreCase true",
        "echo 'privat[[:alpha:]]' > .gitignore",
    ] {
        assert_eq!(changed_files(&project(&[]), setting, &["private", "seen"]), json!(["seen"]), "{setting}");
    }
}

#[test]
fn the_repositorys_excludes_hold_in_a_linked_worktree() {
    let mut project = project(&[]);
    sh(&project, "git worktree add -q ../linked; echo private > .git/info/exclude");
    project.dir = project.scratch.join("linked");
    assert_eq!(changed_files(&project, "", &["private", "seen"]), json!(["seen"]));
}

#[test]
fn a_tracked_file_that_the_run_came_to_ignore_is_still_among_its_changes() {
    let project = project(&[(".gitignore", "*.log\n"), ("doc/a", "a\n")]);
    let ran = ran(&project, &["echo doc/ >> .gitignore", "echo more >> doc/a; touch doc/ignored"]);
    assert_eq!(ran.result()["changed_files"], json!([".gitignore", "doc/a"]));
    assert_has(&project.crewhand(&["show", "--diff"]).exits(0).stdout, " a\n+more\n");
}
