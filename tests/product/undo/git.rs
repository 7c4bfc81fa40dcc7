//! Git's own state.

use super::*;

/// A project with a stash entry, a branch, and a staged version that is in no file.
fn busy() -> Project {
    let project = project(&[("a", "committed\n"), ("b", "committed\n")]);
    let script = "echo stashed > a; git stash -q; git checkout -qb side; git commit -q --allow-empty -m Side
        git checkout -q main; echo staged > a; git add a; echo unstaged > a";
    sh(&project, script);
    project
}

const PURGE: &str = "git reflog expire --expire=now HEAD main; git gc -q --prune=now";

#[test]
fn the_stash_branches_and_staged_versions_come_back_even_after_gc() {
    let project = busy();
    let before = state(&project);
    ran(&project, &["git stash clear; git reset -q --hard; git branch -qD side"]);
    sh(&project, PURGE);
    undo(&project, &[]);
    assert_eq!(state(&project), before);
    assert_eq!(project.git(&["show", ":a", "stash:a"]), "staged\nstashed\n");
}

#[test]
fn what_a_command_destroyed_in_git_is_named() {
    let warnings = ran(&busy(), &["git stash clear; git reset -q --hard; git branch -qD side"]).warnings();
    ["1 change from the stash", "the branch side", "staged of a"]
        .iter()
        .for_each(|it| assert_has(&warnings, it));
}

#[test]
fn an_ordinary_commit_is_no_loss() {
    assert_eq!(ran(&busy(), &["echo new > b; git commit -qam Work"]).warnings(), "");
}

#[test]
fn a_commit_on_a_new_branch_is_taken_back() {
    let project = busy();
    let before = state(&project);
    ran(&project, &["git checkout -qb work", "echo new > b; git commit -qam Work; git tag done"]);
    undo(&project, &[]);
    assert_eq!(state(&project), before);
}

#[test]
fn what_the_user_staged_or_stashed_since_is_kept() {
    let project = busy();
    ran(&project, &["git stash clear; git add a"]);
    sh(&project, "echo later > b; git stash -q -- b; echo mine > b; git add b");
    undo(&project, &[]);
    assert_eq!(
        project.git(&["show", ":a", ":b", "stash@{0}:b", "stash@{1}:a"]),
        "staged\nmine\nlater\nstashed\n"
    );
}

#[test]
fn a_branch_that_has_moved_since_stays() {
    let project = project(&[]);
    ran(&project, &["git checkout -qb work; git commit -q --allow-empty -m Run"]);
    sh(&project, "git commit -q --allow-empty -m User");
    let before = state(&project);
    assert_has(&undo(&project, &[]), "refs/heads/work");
    assert_eq!(state(&project), before);
}

#[test]
fn a_remote_tracking_ref_is_never_moved() {
    let project = project(&[]);
    ran(&project, &["git update-ref refs/remotes/origin/main HEAD"]);
    undo(&project, &[]);
    assert_has(&project.git(&["for-each-ref"]), "refs/remotes/origin/main");
}

#[test]
fn a_deleted_repository_comes_back() {
    let project = busy();
    sh(&project, "git gc -q; git commit -q --allow-empty -m Loose --only");
    let before = state(&project);
    let ran = ran(&project, &["rm -rf .git b"]);
    assert_has(&ran.warnings(), "deleted the git repository");
    assert_eq!(ran.result()["changed_files"], json!(["b"]));
    undo(&project, &[]);
    assert_eq!(state(&project), before);
}

#[test]
fn a_repository_that_the_run_made_goes_and_can_come_back() {
    let project = Project::plain(&[("a", "1")]);
    ran(
        &project,
        &["git init -q; git add a; git -c user.name=T -c user.email=t@example.invalid commit -qm A"],
    );
    let after = state(&project);
    undo(&project, &[]);
    assert!(!project.has(".git") && project.has("a"));
    undo(&project, &["--redo"]);
    assert_eq!(state(&project), after);
}

#[test]
fn a_nested_repository_comes_back_with_its_history() {
    let project = project(&[]);
    sh(&project, "git init -q inner; cd inner; echo 1 > a; git add a; git commit -qm Inner");
    ran(&project, &["rm -rf inner"]);
    undo(&project, &[]);
    assert_eq!(project.git(&["-C", "inner", "show", "HEAD:a"]), "1\n");
}

#[test]
fn a_linked_worktree_gets_its_branch_and_index_back() {
    let mut project = project(&[("a", "1\n")]);
    sh(&project, "git worktree add -q ../linked; cd ../linked; echo 2 > a; git add a");
    project.dir = project.scratch.join("linked");
    let before = state(&project);
    ran(&project, &["echo 3 > a; git commit -qam Work"]);
    undo(&project, &[]);
    assert_eq!(state(&project), before);
}

#[test]
fn gc_during_a_run_has_no_effect() {
    let project = project(&[]);
    project.write("untracked", "mine\n");
    let model =
        around(&project, "echo run > untracked", "git gc -q --prune=now", "git gc -q --prune=now; touch b");
    assert_eq!(project.run_coder(&model, &[]).exits(0).result()["changed_files"], json!(["b", "untracked"]));
    sh(&project, PURGE);
    assert_has(&project.crewhand(&["show", "--diff"]).exits(0).stdout, "-mine\n+run");
}

#[test]
fn runs_add_nothing_to_the_repository() {
    let project = project(&[]);
    let before = size(&project.dir.join(".git"));
    for command in ["ls", "touch new"] {
        sh(&project, "head -c 1000000 /dev/urandom > data");
        ran(&project, &[command]);
    }
    assert_eq!(size(&project.dir.join(".git")), before);
}

#[test]
fn what_the_user_committed_of_the_runs_staging_is_no_loss_and_stays_in_the_index() {
    let project = project(&[("a", "1\n"), ("b", "1\n")]);
    let model = around(&project, "echo 2 > a; git add a", "git commit -qm Mine", "echo 2 > b; git add b");
    assert_eq!(project.run_coder(&model, &[]).exits(0).warnings(), "");
    undo(&project, &[]);
    assert_eq!(project.git(&["status", "--porcelain"]), " M a\n");
}

#[test]
fn no_reversal_of_a_later_commit_is_staged() {
    let project = project(&[("a", "1\n")]);
    ran(&project, &["echo 2 > a; git add a"]);
    sh(&project, "git commit -qm Mine");
    undo(&project, &[]);
    assert_eq!(project.git(&["status", "--porcelain"]), " M a\n");
}

#[test]
fn a_worktree_that_the_run_added_goes_with_its_branch() {
    let project = project(&[("a", "1\n")]);
    sh(&project, "git worktree add -q ../other -b other");
    let before = state(&project) + &project.git(&["worktree", "list"]);
    ran(&project, &["git worktree add -q .wt -b t"]);
    assert_lacks(&undo(&project, &[]), "Someone else");
    assert_eq!(state(&project) + &project.git(&["worktree", "list"]), before);
}

#[test]
fn a_worktree_that_the_run_moved_goes_back_with_its_record() {
    let project = project(&[("a", "a\n")]);
    project.git(&["worktree", "add", "-q", "side"]);
    let before = project.git(&["worktree", "list"]);
    ran(&project, &["git worktree move side moved"]);
    undo(&project, &[]);
    assert_eq!(project.git(&["worktree", "list"]), before);
}
