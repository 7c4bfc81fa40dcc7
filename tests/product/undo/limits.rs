//! Ignored files where there are more than a checkpoint keeps.

use super::*;

/// Uses up all the room for large ignored files, to the byte.
const FILL_DATA: &str = "mkdir data; for i in $(seq 32); do truncate -s 8M data/$i; done";

#[test]
fn a_folder_of_data_leaves_room_for_small_files_and_for_those_that_a_line_names() {
    let project = project(&[(".gitignore", "data/\n.env\n*.db\n"), ("apps/web/api/.env", "KEY=mine\n")]);
    sh(&project, &format!("{FILL_DATA}; truncate -s 3M apps/web/api/dev.db"));
    ran(&project, &["find . -name .env -delete", "cd apps/web && echo > api/dev.db"]);
    undo(&project, &[]);
    assert_eq!(project.read("apps/web/api/.env"), "KEY=mine\n");
    assert_eq!(project.read("apps/web/api/dev.db").len(), 3 << 20);
}

fn with_build_folder() -> Project {
    let project = project(&[(".gitignore", "dist/\n"), ("dist/notes", "mine\n")]);
    sh(&project, "truncate -s 17M dist/big");
    project
}

#[test]
fn a_large_build_folder_keeps_its_small_files_and_the_rest_is_named() {
    let project = with_build_folder();
    assert_has(&ran(&project, &["git clean -fdxq"]).warnings(), "dist/big");
    undo(&project, &[]);
    assert_eq!(project.read("dist/notes"), "mine\n");
}

#[test]
fn a_large_file_in_a_build_folder_that_rm_names_comes_back() {
    let project = with_build_folder();
    assert_eq!(ran(&project, &["rm -rf dist/*"]).warnings(), "");
    undo(&project, &[]);
    assert_eq!(project.read("dist/big").len(), 17 << 20);
}

#[test]
fn a_file_that_a_line_names_in_an_unkept_folder_comes_back_and_the_folders_loss_is_named() {
    let project = project(&[(".gitignore", "vendor/\n"), ("vendor/patched", "mine\n")]);
    sh(&project, "cd vendor; seq 5001 | xargs touch");
    let ran = ran(&project, &["echo run > vendor/patched"]);
    assert_eq!(ran.warnings(), "");
    undo(&project, &[]);
    assert_eq!(project.read("vendor/patched"), "mine\n");
    assert_has(&super::ran(&project, &["git clean -fdxq"]).warnings(), "deleted vendor,");
}

#[test]
fn a_large_file_that_the_run_built_and_removed_does_not_come_back() {
    let project = project(&[(".gitignore", "dist/\n")]);
    ran(&project, &["mkdir dist; truncate -s 17M dist/big; touch other", "rm dist/big"]);
    undo(&project, &[]);
    assert!(!project.has("dist"));
}

#[test]
fn a_large_file_that_one_slow_command_makes_and_removes_is_no_loss() {
    let project = Project::new(&[(".gitignore", "*.log\n")]);
    let is_recorded =
        format!("grep -qa scratch.log {}/trees/*/checkpoints/store.db-wal", project.home.display());
    let command = "truncate -s 11M scratch.log; sh ../wait.sh; find . -name '*.log' -delete";
    project.write("../wait.sh", format!("until {is_recorded}; do sleep 0.05; done"));
    assert_eq!(ran(&project, &[command]).warnings(), "");
}

#[test]
fn a_cache_that_ignores_itself_is_not_listed() {
    let project = project(&[]);
    let cache = "mkdir .pytest_cache; cd .pytest_cache; echo '*' > .gitignore; touch CACHEDIR.TAG nodeids";
    ran(&project, &[cache, "touch made"]);
    let report = undo(&project, &[]);
    assert_has(&report, "1 file changed");
    assert_lacks(&report, ".pytest_cache");
}
