//! The merge queue, and worktrees that stay current.

use super::*;

/// A TAP runner. The test of each part passes if its file says `right`.
pub const SUITE: &str = r#"echo "TAP version 13"; n=0; failed=0
for part in base a b c d; do
  n=$((n + 1))
  if grep -qsx right $part.txt; then echo "ok $n - $part"; else echo "not ok $n - $part"; failed=1; fi
done
echo "1..$n"; exit $failed
"#;

pub const CHECK: [&str; 2] = ["--check", "sh suite.sh"];

fn project() -> Project {
    Project::new(&[("suite.sh", SUITE), ("base.txt", "right\n"), ("c.txt", "right\n"), ("d.txt", "right\n")])
}

fn passing_after_each_merge(ran: &Ran) -> Vec<u64> {
    ran.events("merged").iter().map(|merge| merge["tests"]["passed"].as_u64().unwrap()).collect()
}

#[test]
fn work_that_breaks_a_passing_test_goes_back_with_its_name() {
    let project = project();
    let careless =
        vec![shell("echo right > b.txt; echo wrong > base.txt"), done(), shell("echo right > base.txt")];
    let base = project.dir.join("base.txt");
    let model = together_with(vec![("a", vec![shell("echo right > a.txt")]), ("b", careless)], move |_| {
        assert_eq!(std::fs::read_to_string(&base).unwrap(), "right\n");
    });
    let ran = project.run(&model, &CHECK).exits(0);
    assert_has(&model.requests_of("b")[2].news(), "passed there before:\nbase\n");
    assert!(passing_after_each_merge(&ran).is_sorted() && ran.result()["verified"] == true);
    assert_has(
        &model.last_of("planner").news(),
        "After its merge, 5 of the user's tests passed and 0 failed.",
    );
}

#[test]
fn the_planner_is_shown_the_failing_tests_by_file() {
    let project = project();
    let journal = Journal::of(&project);
    // A check that is too slow for the first message is told of at a later step.
    let model = Model::new(move |request| {
        if request.text().contains("Failing tests") {
            return finish("failure", "No.");
        }
        wait_until("the check has run", || !journal.events("checked_before").is_empty());
        call("read", json!({"path": "suite.sh", "offset": request.step() + 1}))
    });
    project.run(&model, &CHECK).exits(1);
    assert_has(&model.last_of("planner").text(), "Failing tests, by file:\na: 1 of 1\nb: 1 of 1");
}

#[test]
fn a_test_that_may_be_broken_is_left_to_the_final_check() {
    let project = project();
    let mut breaker = coder("a");
    breaker["may_break"] = json!(["base"]);
    let model = Model::script([
        ("planner", vec![dispatch(json!([breaker, coder("b")])), done()]),
        ("a", vec![shell("echo right > a.txt; echo wrong > base.txt"), done()]),
        ("b", vec![shell("echo right > b.txt"), done()]),
    ]);
    let ran = project.run(&model, &CHECK).exits(1);
    assert_eq!((statuses(&ran), project.read("base.txt")), ("a:success b:success".into(), "wrong\n".into()));
}

#[test]
fn a_test_that_fails_only_once_stops_no_merge() {
    let project = project();
    let once = project.scratch.join("once");
    let flaky = format!(
        "if [ -e a.txt ] && mkdir {} 2>/dev/null; then echo wrong > base.txt; fi; sh suite.sh; s=$?; echo right > base.txt; exit $s",
        once.display()
    );
    let model = a_then_b(&project, "echo right > a.txt", vec![shell("echo right > b.txt")]);
    project.run(&model, &["--check", &flaky]).exits(0);
    assert!(once.exists());
    assert_eq!(model.requests_of("a").len(), 2);
}

#[test]
fn work_that_waits_together_is_checked_together_and_bisected() {
    let project = Project::new(&[("suite.sh", SUITE), ("base.txt", "right\n")]);
    let journals = project.home.join("runs");
    // The first run in the queue lasts until all four have finished.
    let all_wait = format!(
        "until [ $(cat {}/*/journal.jsonl | grep -c '\"type\":\"queued\"') -ge 4 ]; do sleep 0.05; done",
        journals.display()
    );
    let check = format!("if [ -e a.txt ]; then {all_wait}; fi; sh suite.sh");
    let part = |id| (id, vec![shell(&format!("echo right > {id}.txt"))]);
    let careless =
        ("d", vec![shell("echo right > d.txt; rm base.txt"), done(), shell("echo right > base.txt")]);
    let journal = Journal::of(&project);
    let model = together_with(vec![part("a"), part("b"), part("c"), careless], move |request| {
        let turn = ["a", "b", "c", "d"].iter().position(|id| *id == request.who()).unwrap();
        wait_until("those before it wait", || journal.events("queued").len() >= turn);
    });
    let ran = project.run(&model, &["--check", &check]).exits(0);
    assert_eq!(passing_after_each_merge(&ran), [2, 3, 4, 5]);
    let tried = |check: &Value| check["check"]["tests"]["passed"].as_u64().unwrap();
    // a; b, c and d; b; c and d; c; d twice; d mended.
    assert_eq!(
        ran.events("checked_in_queue").iter().map(tried).collect::<Vec<_>>(),
        [2, 4, 3, 4, 4, 4, 4, 5]
    );
    assert!(["a", "b", "c"].iter().all(|id| model.requests_of(id).len() == 2));
}

#[test]
fn a_subtasks_own_check_must_pass_on_top_of_what_has_landed() {
    let project = Project::new(&[("lib", "")]);
    let mut user = coder("b");
    user["check"] = "cat link".into();
    let plan = dispatch(json!([coder("a"), user]));
    let tree = project.dir.clone();
    let started = Barrier::new(2);
    let model = Model::new(move |request| match (request.who(), request.step()) {
        ("planner", 0) => plan.clone(),
        ("a", 0) => {
            started.wait(request);
            shell("mv lib core")
        }
        ("b", 0) => {
            started.wait(request);
            wait_until("a is merged", || tree.join("core").exists());
            calls([("shell", json!({"command": "ln -s lib link"})), ("finish", json!({"status": "success"}))])
        }
        ("b", 1) => shell("ln -sf core link"),
        _ => done(),
    });
    project.run(&model, &[]).exits(0);
    assert_has(&model.requests_of("b")[1].news(), "merged into your copy: core (new, +0), lib (deleted)");
    assert_eq!(project.read("link"), "");
}

#[test]
fn a_coder_takes_in_what_has_landed_between_two_steps() {
    let project = Project::new(&[("lines", LINES)]);
    let model = a_then_b(
        &project,
        "sed -i s/^1$/one/ lines",
        vec![shell("sed -i s/10/ten/ lines"), shell("true"), shell("head -1 lines; git status -s")],
    );
    project.run(&model, &[]).exits(0);
    assert_has(&model.last_of("b").text(), "merged into your copy: lines (+1 -1), zz-merged");
    assert_eq!(model.last_of("b").results()[2], "one\n M lines\n[exit code 0]");
    assert_eq!(project.read("lines"), LINES.replace("10", "ten").replace('1', "one"));
}

#[test]
fn a_failing_check_goes_back_for_as_long_as_more_tests_pass() {
    let project = Project::new(&[("suite.sh", SUITE)]);
    let mend = |part: &str| [shell(&format!("echo right > {part}.txt")), done()];
    let replies = [vec![done()], ["base", "a", "b", "c", "d"].map(mend).concat()].concat();
    assert_eq!(project.run_coder(&Model::coder(replies), &CHECK).exits(0).result()["verified"], true);
}

#[test]
fn a_check_that_cannot_start_goes_to_the_planner_at_once() {
    let mut subtask = coder("a");
    subtask["check"] = "no-such-runner".into();
    let model = Model::script([
        ("planner", vec![dispatch(json!([subtask])), finish("failure", "No.")]),
        ("a", vec![done()]),
    ]);
    Project::new(&[]).run(&model, &[]).exits(1);
    assert_eq!(model.requests_of("a").len(), 1);
    assert_has(&model.last_of("planner").news(), "could not be started");
}

#[test]
fn a_missing_program_in_the_coders_own_script_goes_back_to_the_coder() {
    let mut subtask = coder("a");
    subtask["check"] = "sh build.sh".into();
    let replies = vec![write("build.sh", "ecoh a"), done(), write("build.sh", "echo a"), done()];
    let model = Model::script([("planner", vec![dispatch(json!([subtask])), done()]), ("a", replies)]);
    assert_eq!(statuses(&Project::new(&[]).run(&model, &[]).exits(0)), "a:success");
}

#[test]
fn work_that_removes_a_passing_test_goes_back_although_the_check_passes() {
    let project = project();
    let careless = vec![
        shell("echo right > b.txt; echo wrong > base.txt; sed -i 's/in base /in /' suite.sh"),
        done(),
        shell("git checkout base.txt suite.sh"),
    ];
    let model = a_then_b(&project, "echo right > a.txt", careless);
    let ran = project.run(&model, &CHECK).exits(0);
    assert_has(&model.requests_of("b")[2].news(), "passed there before:\nbase\n");
    assert!(passing_after_each_merge(&ran).is_sorted());
}

#[test]
fn work_that_skips_a_test_goes_back_only_so_often_although_the_check_exits_0() {
    let suite = r#"echo "TAP version 13"; echo "ok 1 - base$(test -f skip && echo ' # SKIP')"; echo 1..1"#;
    let project = Project::new(&[("suite.sh", suite)]);
    let model = pair("touch a", "touch skip");
    let ran = project.run(&model, &CHECK);
    assert_eq!(statuses(&ran), "a:success b:failure");
    assert_eq!(model.requests_of("b").len(), 5);
    assert_has(&model.last_of("planner").results()[0], "still loses tests that passed before");
}
