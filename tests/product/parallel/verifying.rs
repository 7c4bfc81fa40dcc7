//! Whether "done" is true: checks, the tester, changed tests and protected files.

use super::*;
use std::sync::Mutex;

const TEST: &str = "from app import f\n\ndef test_f():\n    assert f() == 2\n";

fn tester(id: &str, earlier: &[&str]) -> Value {
    json!({"id": id, "role": "tester", "brief": "Judge the work.", "after": earlier})
}

/// A coder runs `work`, and then a tester gives these replies.
fn tested(work: &str, replies: Vec<Response>) -> Model {
    Model::script([
        ("planner", vec![dispatch(json!([coder("a"), tester("judge", &["a"])])), done()]),
        ("a", vec![shell(&format!("{work} # the coder's own reasoning")), done()]),
        ("judge", replies),
    ])
}

#[test]
fn a_claim_does_not_outweigh_a_failing_check() {
    let project = Project::new(&[]);
    let model = Model::script([("planner", vec![finish("success", "All tests passed.")])]);
    let ran = project.run(&model, &["--check", "echo $((1 + 2)) failed; exit 1"]).exits(1);
    assert_has(&model.requests()[1].news(), "3 failed");
    assert_eq!(ran.result()["verified"], false);
}

#[test]
fn the_tester_starts_fresh_cannot_edit_and_verifies_the_run() {
    let project = Project::new(&[]);
    let model =
        tested("touch made", vec![shell("ls"), say("Looks fine."), finish("success", "ls shows it.")]);
    let ran = project.run(&model, &[]).exits(0);
    let requests = model.requests_of("judge");
    assert_has(&requests[0].text(), "Do the task");
    assert_lacks(&requests[0].text(), "the coder's own reasoning");
    assert!(!requests[0].tools().iter().any(|tool| ["edit", "write"].contains(tool)));
    assert_has(&requests[1].news(), "made");
    assert_has(&requests[2].news(), "verdict");
    assert_eq!(ran.result()["verified"], true);
}

#[test]
fn a_failed_verdict_fails_the_run_until_a_later_one_clears_it() {
    let first = dispatch(json!([coder("a"), tester("judge", &["a"])]));
    let mend = dispatch(json!([coder("mend")]));
    let again = dispatch(json!([tester("again", &[])]));
    for (plans, code) in
        [(vec![first.clone(), mend.clone(), done()], 1), (vec![first, mend, again, done()], 0)]
    {
        let model = Model::script([
            ("planner", plans),
            ("coder", vec![shell("echo more >> file"), done()]),
            ("judge", vec![finish("failure", "It prints 3, not 2.")]),
            ("again", vec![shell("cat file"), done()]),
        ]);
        let ran = Project::new(&[]).run(&model, &[]).exits(code);
        assert_eq!(ran.result()["verified"], code == 0);
    }
}

#[test]
fn a_writer_after_the_tester_leaves_the_run_unverified() {
    let plan = json!([tester("judge", &[]), after("late", &["judge"])]);
    let model = Model::script([
        ("planner", vec![dispatch(plan), done()]),
        ("judge", vec![done()]),
        ("late", vec![write("late", ""), done()]),
    ]);
    assert_eq!(Project::new(&[]).run(&model, &[]).exits(0).result()["verified"], false);
}

#[test]
fn a_tester_that_ran_beside_a_writer_verifies_nothing() {
    let project = Project::new(&[]);
    let merged = project.dir.join("beside");
    let started = Mutex::new(false);
    let model = Model::new(move |request| match (request.who(), request.step()) {
        ("planner", 0) => dispatch(json!([coder("a"), tester("judge", &[])])),
        ("a", 0) => {
            wait_until("the tester has started", || *started.lock().unwrap());
            write("beside", "")
        }
        ("judge", _) => {
            *started.lock().unwrap() = true;
            wait_until("the coder's work is merged", || merged.exists());
            done()
        }
        _ => done(),
    });
    assert_eq!(project.run(&model, &[]).exits(0).result()["verified"], false);
}

#[test]
fn what_the_tester_changes_is_reported() {
    let project = Project::new(&[("app.py", "")]);
    let model = tested("touch made", vec![shell("echo patched > app.py"), done()]);
    let ran = project.run(&model, &[]).exits(0);
    assert_has(&ran.warnings(), "app.py");
    assert_has(&model.last_of("planner").news(), "app.py");
}

#[test]
fn with_no_check_changed_tests_are_named_to_the_tester_and_the_user() {
    let names = ["tests/test_gone.py", "tests/test_skipped.py", "tests/test 改.py"];
    let project = Project::new(&names.map(|name| (name, TEST)));
    let work =
        "cd tests; rm test_gone.py; sed -i '3i @pytest.mark.skip' test_skipped.py; sed -i s/2/3/ 'test 改.py'
        echo 'def test_g(): assert g()' > test_new.py";
    let model = tested(work, vec![done()]);
    let warning = "Existing tests were changed or deleted: tests/test 改.py, tests/test_gone.py, tests/test_skipped.py.";
    assert_eq!(project.run(&model, &[]).exits(0).warnings().trim_end(), warning);
    assert_has(&model.last_of("judge").text(), warning);
}

#[test]
fn a_judge_that_only_reads_is_told_of_changed_tests_too() {
    let project = Project::new(&[("tests/t.py", TEST)]);
    project.write("../home/agents/tester.md", "---\ntools: [read]\n---\nJudge by reading.");
    let model = tested("rm tests/t.py", vec![done()]);
    project.run(&model, &[]).exits(0);
    assert_has(&model.last_of("judge").text(), "changed or deleted: tests/t.py");
}

#[test]
fn a_large_file_that_is_no_test_is_not_read_for_warnings() {
    let project = Project::new(&[]);
    let model = tested("yes $(printf %01000d 0) | head -c 120000000 > rows.csv", vec![Response::Stall]);
    let run = project.launch(&model, "run", &["Do the task"]);
    wait_until("the tester is briefed", || !model.requests_of("judge").is_empty());
    let peak = crate::shell::peak_megabytes(&run);
    assert!(peak < 100, "the file was held whole: {peak} MB");
}

#[test]
fn a_change_to_the_script_that_a_check_runs_is_named() {
    let files = [("ci/check.sh", "exit 1\n"), ("app.py", "")];
    for project in [Project::new(&files), Project::plain(&files)] {
        let coder = vec![shell("echo 'exit 0' | tee ci/check.sh app.py"), done()];
        let model = Model::script([("coder", coder), ("tester", vec![done()])]);
        let result = project.run_coder(&model, &["--check", "sh ci/check.sh app.py"]).exits(0).result();
        assert_has(&result["unverified"].to_string(), "the changes to ci/check.sh");
    }
}

#[test]
fn a_protected_file_that_changes_by_any_route_fails_the_run() {
    let files = [("tests/t.py", TEST), ("tests/secret", "1"), (".gitignore", "secret\n")];
    for (route, file) in [
        ("python3 -c \"open('tests/t.py', 'a').write('#')\"", "tests/t.py"),
        ("mv tests elsewhere", "tests/t.py"),
        ("chmod +x tests/t.py", "tests/t.py"),
        ("echo 2 > tests/secret", "tests/secret"),
        ("touch tests/conftest.py", "tests/conftest.py"),
    ] {
        for project in [Project::new(&files), Project::plain(&files)] {
            let ran =
                project.run_coder(&Model::coder([shell(route), done()]), &["--protect", "tests/"]).exits(1);
            assert_has(&format!("{}{}", ran.warnings(), ran.result()["summary"]), file);
        }
    }
}

#[test]
fn a_protected_file_that_changes_through_a_merge_or_the_check_fails_the_run() {
    let project = Project::new(&[("a.lock", "")]);
    project.run(&pair("echo x > a.lock", "true"), &["--protect", "*.lock"]).exits(1);
    let model = Model::coder([write("build", "echo y > a.lock"), done()]);
    project.run_coder(&model, &["--protect", "*.lock", "--check", "sh build"]).exits(1);
}

#[test]
fn running_protected_tests_is_no_change_to_them() {
    let project = Project::new(&[("tests/t.py", "")]);
    let model = Model::coder([shell("python3 -c 'import tests.t'; touch tests/t.py other"), done()]);
    project.run_coder(&model, &["--protect", "tests"]).exits(0);
    assert!(project.has("tests/__pycache__"));
}

#[test]
fn a_bad_glob_is_refused_before_any_request() {
    let model = Model::coder([done()]);
    assert_has(&Project::new(&[]).run_coder(&model, &["--protect", "a["]).exits(2).stderr, "--protect a[");
    assert!(model.requests().is_empty());
}
