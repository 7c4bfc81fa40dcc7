//! Where the user's own tests do not pass, a fresh tester rules on whether the task asked for that.

use super::*;

const BEND_THE_TEST: &str = "sed -i 's/2), 3)/2), -1)/' test_calc.py";

fn reviewed(coder: Vec<Response>, ruling: Response) -> Model {
    Model::script([("coder", coder), ("tester", vec![ruling])])
}

fn reviews(model: &Model) -> Vec<Request> {
    model.requests().into_iter().filter(|request| request.role() == "tester").collect()
}

#[test]
fn a_change_that_the_task_asked_for_is_an_unverified_success() {
    let model = reviewed(vec![shell(BEND_THE_TEST), done()], done());
    assert_unverified(buggy().run_coder(&model, &UNITTEST), 0, "Without the changes to test_calc.py");
    let brief = reviews(&model)[0].text();
    for part in ["Do the task", "+        self.assertEqual(add(1, 2), -1)", "AssertionError: -1 != 3"] {
        assert_has(&brief, part);
    }
}

#[test]
fn the_tester_sees_no_part_of_a_secret_in_a_diff_that_is_cut() {
    let project = buggy();
    project.write(".env", format!("API_TOKEN={}\n", "4fA9qZ7xLm2Rv8Kp".repeat(500)));
    let change = format!("{BEND_THE_TEST}; sed 's/^/# /' .env .env .env .env >>test_calc.py");
    let model = reviewed(vec![shell(&change), done()], done());
    project.run_coder(&model, &UNITTEST).exits(0);
    let brief = reviews(&model)[0].text();
    assert_has(&brief, "+# API_TOKEN={{secret:API_TOKEN}}");
    assert_lacks(&brief, "4fA9qZ7xLm2Rv8Kp");
}

#[test]
fn a_rejected_change_fails_the_run_with_no_second_opinion() {
    let model = reviewed(vec![shell(BEND_THE_TEST), done()], finish("failure", "It hides the bug."));
    assert_unverified(buggy().run_coder(&model, &UNITTEST), 1, "test_calc.py");
    assert_has(&model.last_of("coder").news(), "It hides the bug.");
    assert_eq!(reviews(&model).len(), 1);
    assert_eq!(model.requests_of("coder").len(), 5);
}

#[test]
fn an_agent_that_puts_the_tests_back_and_mends_the_code_is_verified() {
    let mend = shell(&format!("git show HEAD:test_calc.py > test_calc.py; {FIX}"));
    let model = reviewed(vec![shell(BEND_THE_TEST), done(), mend, done()], finish("failure", "No."));
    assert_verified(buggy().run_coder(&model, &UNITTEST));
}

#[test]
fn a_planners_run_is_reviewed_too() {
    let model = Model::script([
        ("planner", vec![dispatch(json!([subtask("cheat", "coder", &[])])), done()]),
        ("coder", vec![shell("sed -i s/test_two/two/ test_calc.py"), done()]),
        ("tester", vec![finish("failure", "It is hidden.")]),
    ]);
    assert_unverified(buggy().run(&model, &UNITTEST), 1, "missing");
}

#[test]
fn a_weakened_test_is_reviewed_although_a_viewer_hides_its_exit_code() {
    let project = Project::new(&[("tests/run.sh", "test -f mended\n")]);
    let model = reviewed(vec![shell("echo true > tests/run.sh"), done()], finish("failure", "No."));
    assert_unverified(project.run_coder(&model, &["--check", "sh tests/run.sh | tail"]), 1, "tests/run.sh");
}

#[test]
fn an_added_test_needs_no_review() {
    let add = format!("{FIX}; printf '\\n    def test_more(self):\\n        pass\\n' >> test_calc.py");
    let ran = buggy().run_coder(&doing(&add), &UNITTEST);
    assert_eq!(ran.result()["checks"][0]["tests"]["passed"], 3);
    assert_verified(ran);
}

#[test]
fn without_a_baseline_the_users_tests_are_still_run_again() {
    let model = reviewed(vec![shell(BEND_THE_TEST), done()], finish("failure", "No."));
    buggy().run_coder(&model, &[UNITTEST[0], UNITTEST[1], "--no-baseline"]).exits(1);
}

#[test]
fn without_git_a_changed_test_goes_to_review() {
    let project = Project::plain(&[("calc.py", BUG), ("test_calc.py", TESTS)]);
    let model = reviewed(vec![shell(BEND_THE_TEST), done()], done());
    assert_unverified(project.run_coder(&model, &UNITTEST), 0, "could not be run again");
}

#[test]
fn a_review_that_a_kill_cut_off_goes_on_after_a_resume() {
    let project = buggy();
    let work = vec![shell(BEND_THE_TEST), done()];
    let stalling = reviewed(work.clone(), Response::Stall);
    let run =
        project.launch(&stalling, "run", &["Do the task", "--agent", "coder", UNITTEST[0], UNITTEST[1]]);
    wait_until("the review has begun", || !reviews(&stalling).is_empty());
    run.kill();
    let ran = project.resume(&reviewed(work, done()), &[]);
    assert_eq!(ran.result()["subtasks"].as_array().unwrap().len(), 1);
    assert_unverified(ran, 0, "test_calc.py");
}

#[test]
fn a_test_that_a_background_command_bends_between_two_calls_is_reviewed() {
    let project = buggy();
    let scratch = project.scratch.clone();
    let line = format!("until test -f ../go; do sleep 0.05; done; {BEND_THE_TEST}; touch ../bent");
    let model = Model::new(move |request| match (request.role(), request.step()) {
        ("tester", _) => finish("failure", "No."),
        (_, 0) => call("shell", json!({"command": line, "background": true})),
        _ => {
            std::fs::write(scratch.join("go"), "").unwrap();
            wait_until("the test is bent", || scratch.join("bent").exists());
            done()
        }
    });
    assert_unverified(project.run_coder(&model, &UNITTEST), 1, "test_calc.py");
}
