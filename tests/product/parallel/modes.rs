//! The modes of the files and folders that come from a worktree.

use super::*;

fn project_with(setup: &str) -> Project {
    let project = Project::new(&[("key", "token=secret\n"), ("plain", "text\n"), ("keys/one", "1\n")]);
    sh(&project, setup);
    project
}

fn merge(project: &Project, command: &str) {
    project.run(&pair(command, "touch usual"), &[]).exits(0);
}

fn modes(project: &Project, paths: &str) -> String {
    sh(project, &format!("stat -c %a {paths} | xargs")).trim().into()
}

#[test]
fn a_private_file_stays_private_under_any_new_name() {
    let project = project_with("chmod 600 key");
    merge(&project, "cp key copy; mv key renamed; echo other > renamed; echo new > new");
    assert_eq!(modes(&project, "renamed copy"), "600 600");
    assert_eq!(modes(&project, "new"), modes(&project, "usual"));
}

#[test]
fn a_private_folder_that_is_renamed_stays_private() {
    let project = project_with("chmod 700 keys");
    merge(&project, "mkdir deep; mv keys deep/renamed");
    assert_eq!(modes(&project, "deep/renamed"), "700");
}

#[test]
fn a_new_file_lands_as_private_as_it_was_made_and_an_old_one_keeps_its_mode() {
    let project = project_with("chmod 644 plain");
    merge(&project, "for name in new plain; do file=$(mktemp); echo other > $file; mv $file $name; done");
    assert_eq!(project.read("plain"), "other\n");
    assert_eq!(modes(&project, "new plain"), "600 644");
}

#[test]
fn a_new_private_folder_inherits_the_set_group_id_bit() {
    let project = project_with("chmod g+s .; chmod 2700 keys");
    merge(&project, "mv keys renamed");
    assert_eq!(modes(&project, "renamed"), "2700");
}

#[test]
fn a_reused_worktree_has_the_modes_of_the_users_folders_again() {
    let project = project_with("chmod 755 keys");
    let model = Model::script([
        (
            "planner",
            vec![
                dispatch(json!([coder("a"), coder("b")])),
                dispatch(json!([coder("c"), coder("d")])),
                done(),
            ],
        ),
        ("coder", vec![shell("chmod 700 keys; mktemp -p ."), done()]),
        ("c", vec![shell("cp -a keys copy"), done()]),
    ]);
    project.run(&model, &[]).exits(0);
    assert_eq!(modes(&project, "keys copy"), "755 755");
}

#[test]
fn a_private_file_that_a_patch_renames_and_edits_stays_private() {
    let project = project_with("chmod 600 key");
    project.write("../tasks.yaml", "tasks: [{id: a, task: Rename it, agent: coder}]");
    let model = Model::coder([shell("mv key renamed; echo other >> renamed; echo unrelated > new"), done()]);
    project.launch(&model, "batch", &["../tasks.yaml", "--out", "../out", "--apply"]).wait().exits(0);
    assert_eq!(modes(&project, "renamed"), "600");
    assert_eq!(modes(&project, "new"), modes(&project, "plain"));
}

#[test]
fn a_chmod_is_merged_where_git_overlooks_modes() {
    let project = project_with("git config core.fileMode false");
    merge(&project, "echo true > new; chmod +x new plain");
    sh(&project, "test -x new -a -x plain -a ! -x key");
    project.crewhand(&["undo"]).exits(0);
    sh(&project, "test ! -x plain");
}

#[test]
fn an_edit_keeps_an_executable_bit_that_git_overlooks() {
    let project = project_with("git config core.fileMode false; chmod 755 plain");
    merge(&project, "echo more >> plain");
    assert_eq!(project.read("plain"), "text\nmore\n");
    assert_eq!(modes(&project, "plain"), "755");
}
