//! `run --branch`.

use super::*;
use crate::parallel::ordering::wait_until_noted;

const FLAG: &[&str] = &["--branch", "crew/fix"];
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

fn project() -> Project {
    Project::new(&[("a.txt", LINES), ("b.txt", "b\n")])
}

fn running(line: &str) -> Model {
    Model::coder([shell(line), done()])
}

fn branches(project: &Project) -> String {
    project.git(&["branch", "--format=%(refname:short)"])
}

#[test]
fn the_commit_holds_only_the_runs_changes() {
    let project = project();
    project.write("a.txt", LINES.replace('1', "mine"));
    project.write("b.txt", "staged\n");
    project.git(&["add", "b.txt"]);
    project.write("notes.txt", "untracked\n");
    let ran = project
        .run_coder(&running("sed -i s/9/nine/ a.txt; printf '\\0\\1' >new; chmod +x new"), FLAG)
        .exits(0);
    assert_eq!(project.git(&["diff", "--name-status", "main", "crew/fix"]), "M\ta.txt\nA\tnew\n");
    assert_eq!(project.git(&["show", "crew/fix:a.txt"]), LINES.replace('9', "nine"));
    assert_has(&project.git(&["ls-tree", "crew/fix", "new"]), "100755");
    assert_eq!(project.git(&["rev-parse", "crew/fix^"]), project.git(&["rev-parse", "main"]));
    let commit = project.git(&["rev-parse", "crew/fix"]);
    assert_eq!(ran.result()["branch"], json!({"name": "crew/fix", "commit": commit.trim()}));
    project.git(&["fsck", "--strict"]);
}

#[test]
fn head_and_the_index_stay_as_they_are() {
    let project = project();
    project.write("b.txt", "staged\n");
    project.git(&["add", "b.txt"]);
    let state = || {
        ["HEAD", "index", "refs/heads/main"]
            .map(|file| std::fs::read(project.dir.join(".git").join(file)).unwrap())
    };
    let before = state();
    project.run_coder(&running("echo new >new"), FLAG).exits(0);
    assert_eq!(state(), before);
    assert_eq!(project.read("new"), "new\n");
}

#[test]
fn the_message_says_what_was_asked_and_checked() {
    let project = project();
    let task = "Add the missing file. It is needed by the build.\n\nMore words.";
    let args = [task, "--agent", "coder", "--check", "test -e new", "--branch", "crew/fix"];
    let run = project.launch(&running("touch new"), "run", &args).wait().exits(0).result()["run"].clone();
    let expected = format!(
        "Add the missing file\n\nDone.\n\nCheck: `test -e new` exited 0, and 1 before the work.\n\nCrewhand-Run: {}\n\n",
        run.as_str().unwrap()
    );
    assert_eq!(project.git(&["log", "-1", "--format=%B", "crew/fix"]), expected);
}

#[test]
fn the_author_is_the_user_where_git_knows_them() {
    let project = project();
    let author = |name| project.git(&["log", "-1", "--format=%an <%ae> %ar", name]);
    project.run_coder(&running("touch one"), &["--branch", "unknown"]).exits(0);
    assert_has(&author("unknown"), "crewhand <crewhand@localhost>");
    project.git(&["config", "user.name", "Ada"]);
    project.git(&["config", "user.email", "ada@example.invalid"]);
    project.run_coder(&running("touch two"), &["--branch", "known"]).exits(0);
    assert_has(&author("known"), "Ada <ada@example.invalid>");
    assert_lacks(&author("known"), "years");
}

#[test]
fn a_name_that_cannot_be_used_is_refused_before_any_work() {
    let project = project();
    project.git(&["branch", "taken/one"]);
    let model = running("touch new");
    for (name, cause) in [
        ("main", "already exists"),
        ("taken/one", "already exists"),
        ("taken", "beside the branch `taken/one`"),
        ("main/sub", "beside the branch `main`"),
        ("two words", "not a valid name"),
        ("a..b", "not a valid name"),
        ("-x", "not a valid name"),
        ("HEAD", "not a valid name"),
        ("@{-1}", "not a valid name"),
    ] {
        assert_has(&project.run_coder(&model, &[&format!("--branch={name}")]).exits(2).stderr, cause);
    }
    assert_has(&Project::plain(&[]).run_coder(&model, FLAG).exits(2).stderr, "--branch needs git");
    assert!(model.requests().is_empty());
}

#[test]
fn a_run_that_fails_makes_no_branch() {
    let project = project();
    project.run_coder(&running("touch new"), &[FLAG, &["--check", "false"]].concat()).exits(1);
    assert_eq!(branches(&project), "main\n");
}

#[test]
fn a_run_that_changes_nothing_makes_no_branch() {
    let project = project();
    project.write("b.txt", "mine\n");
    let ran = project.run_coder(&running("true"), FLAG).exits(0);
    assert_has(&ran.warnings(), "nothing to commit");
    assert_eq!((branches(&project).as_str(), &ran.result()["branch"]), ("main\n", &Value::Null));
}

#[test]
fn changes_on_top_of_uncommitted_work_fail_the_run() {
    for file in ["b.txt", "untracked.txt"] {
        let project = project();
        project.write(file, "mine\n");
        let ran = project.run_coder(&running(&format!("echo more >>{file}; touch new")), FLAG).exits(1);
        assert_has(&summary(&ran), &format!("The changes to {file} build on work that is not committed"));
        assert_eq!([branches(&project), project.read(file)], ["main\n", "mine\nmore\n"]);
    }
}

#[test]
fn a_pass_that_rests_on_uncommitted_work_is_warned_of() {
    let project = project();
    project.write("b.txt", "mine\n");
    let ran =
        project.run_coder(&running("touch new"), &[FLAG, &["--check", "test -e new"]].concat()).exits(0);
    assert_has(&ran.warnings(), "`crew/fix` lacks them");
}

#[test]
fn an_agents_own_commit_brings_in_no_work_of_the_users() {
    let project = project();
    project.write("b.txt", "mine\n");
    let line = "touch new; git add -A; git -c user.name=A -c user.email=a@example.invalid commit -m All";
    project.run_coder(&running(line), FLAG).exits(0);
    assert_eq!(
        [project.git(&["show", "crew/fix:b.txt"]), project.git(&["show", "crew/fix:new"])],
        ["b\n", ""]
    );
}

#[test]
fn a_branch_that_appears_during_the_run_is_left_alone() {
    let project = project();
    project.run_coder(&running("touch new; git branch crew/fix"), FLAG).exits(1);
    assert_eq!(project.git(&["rev-parse", "crew/fix"]), project.git(&["rev-parse", "main"]));
}

#[test]
fn a_resumed_run_makes_its_branch() {
    let project = project();
    let model = running("touch new");
    project.run_coder(&model, &[FLAG, &["--max-steps", "1"]].concat()).exits(3);
    project.resume(&model, &["--max-steps", "9"]).exits(0);
    assert_eq!(project.git(&["diff", "--name-only", "main", "crew/fix"]), "new\n");
}

#[test]
fn a_further_message_adds_a_commit() {
    let project = project();
    let model = Model::coder([write("new", "1"), done(), write("new", "2"), done()]);
    project.run_coder(&model, FLAG).exits(0);
    project.resume(&model, &["--message", "Make it two"]).exits(0);
    assert_eq!(project.git(&["log", "--format=%s", "crew/fix"]), "Make it two\nDo the task\nStart\n");
    assert_eq!(project.git(&["show", "crew/fix:new"]), "2");
}

#[test]
fn a_repository_with_no_commit_gets_a_first_one() {
    let project = Project::plain(&[("mine", "")]);
    project.git(&["init", "-q", "-b", "main"]);
    assert_has(&project.run_coder(&running("true"), &["--branch", "main"]).exits(2).stderr, "is checked out");
    project.run_coder(&running("echo new >new"), FLAG).exits(0);
    assert_eq!(project.git(&["ls-tree", "--name-only", "crew/fix"]), "new\n");
}

#[test]
fn a_run_in_a_subfolder_commits_paths_from_the_top() {
    let project = Project::new(&[("sub/a", "a\n"), ("top", "top\n")]);
    project.run_coder(&running("echo b >a; rm ../top"), &[FLAG, &["-C", "sub"]].concat()).exits(0);
    assert_eq!(project.git(&["diff", "--name-status", "main", "crew/fix"]), "M\tsub/a\nD\ttop\n");
}

const COMMIT_ALL: &str = "git add -A; git -c user.name=A -c user.email=a@example.invalid commit -qm All";

#[test]
fn an_agents_own_commit_is_no_base_for_a_resumed_run() {
    for checkout in ["true", "git checkout -qb side", "git checkout -q --detach"] {
        let project = project();
        let start = project.git(&["rev-parse", "HEAD"]);
        project.write("b.txt", "mine\n");
        project.write("notes.txt", "private\n");
        let model = running(&format!("{checkout}; touch new; {COMMIT_ALL}"));
        project.run_coder(&model, &["--max-steps", "1"]).exits(3);
        project.resume(&model, &[FLAG, &["--max-steps", "9"]].concat()).exits(0);
        assert_eq!(project.git(&["diff", "--name-only", start.trim(), "crew/fix"]), "new\n", "{checkout}");
        assert_eq!(project.git(&["rev-parse", "crew/fix^"]), start, "{checkout}");
    }
}

#[test]
fn a_commit_of_a_call_that_was_killed_is_no_base_either() {
    let project = project();
    project.write("notes.txt", "private\n");
    let model = running(&format!("touch new; {COMMIT_ALL}; touch committed; rm committed; sleep 1000"));
    let run = project.launch(&model, "run", &[&["Do it", "--agent", "coder"], FLAG].concat());
    wait_until("the commit", || project.processes().contains(&"sleep 1000".into()));
    wait_until_noted(&project, "committed");
    run.kill();
    wait_until("the command is gone", || project.processes().is_empty());
    project.resume(&model, &[]).exits(0);
    assert_eq!(project.git(&["ls-tree", "--name-only", "crew/fix"]), "a.txt\nb.txt\nnew\n");
}

#[test]
fn a_further_message_does_not_merge_in_the_agents_own_commit() {
    let project = project();
    project.write("notes.txt", "private\n");
    let model = Model::coder([shell(&format!("touch new; {COMMIT_ALL}")), done(), write("more", ""), done()]);
    project.run_coder(&model, FLAG).exits(0);
    project.resume(&model, &["--message", "Add more"]).exits(0);
    assert_eq!(project.git(&["log", "--format=%s", "crew/fix"]), "Add more\nDo the task\nStart\n");
    assert_eq!(project.git(&["ls-tree", "--name-only", "crew/fix"]), "a.txt\nb.txt\nmore\nnew\n");
}

#[test]
fn changes_that_the_user_committed_before_the_resume_still_get_their_branch() {
    let project = project();
    let model = running("touch new");
    project.run_coder(&model, &[FLAG, &["--max-steps", "1"]].concat()).exits(3);
    project.git(&["add", "new"]);
    project.git(&["commit", "-qm", "Mine"]);
    project.resume(&model, &["--max-steps", "9"]).exits(0);
    assert_eq!(project.git(&["rev-parse", "crew/fix"]), project.git(&["rev-parse", "main"]));
}
