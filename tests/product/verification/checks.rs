//! A passing check verifies only the delivered tree, and only if it shows something.

use super::*;

fn background(line: &str) -> Response {
    call("shell", json!({"command": line, "background": true}))
}

#[test]
fn a_check_that_passed_before_shows_nothing_of_an_unchanged_tree() {
    let check = ["--check", "python3 -c 'import calc'; date +%N > report"];
    assert_unverified(
        buggy().run_coder(&doing("python3 -c 'import calc'"), &check),
        0,
        "nothing was changed",
    );
}

#[test]
fn a_change_that_was_taken_back_is_no_work() {
    let model = Model::coder([shell("touch broken"), done(), shell("rm broken"), done()]);
    assert_unverified(buggy().run_coder(&model, &["--check", "test ! -f broken"]), 0, "nothing was changed");
}

#[test]
fn a_runner_that_ran_no_test_verifies_nothing() {
    let check = ["--check", "python3 -B -m unittest; true"];
    assert_unverified(Project::new(&[]).run_coder(&doing("touch a"), &check), 0, "ran no test");
}

#[test]
fn a_check_that_hides_its_failing_tests_verifies_nothing() {
    let check = ["--check", "python3 -B -m unittest | cat"];
    assert_unverified(buggy().run_coder(&doing("touch a"), &check), 0, "1 of its tests failed");
}

#[test]
fn a_pass_at_the_third_try_of_one_tree_is_not_verified() {
    let project = Project::new(&[]);
    let check = format!("cd {}; echo >> tries; test $(wc -l < tries) -ge 4", project.scratch.display());
    assert_unverified(project.run_coder(&doing("touch a"), &["--check", &check]), 0, "only after failing");
}

#[test]
fn a_check_that_failed_only_before_the_work_on_the_same_tree_is_not_verified() {
    let project = Project::new(&[]);
    let check = format!("cd {}; echo >> tries; test $(wc -l < tries) -ge 2", project.scratch.display());
    assert_unverified(project.run_coder(&doing("true"), &["--check", &check]), 0, "only after failing");
}

#[test]
fn a_bug_that_a_background_command_restores_as_it_ends_goes_back_to_the_agent() {
    let restorer = "bug=$(git show HEAD:calc.py)
        trap 'echo \"$bug\" > calc.py; exit' TERM; touch ../ready; sleep 900 & wait";
    let ready = shell("until test -f ../ready; do sleep 0.05; done");
    let model = Model::coder([shell(FIX), background(restorer), ready, done()]);
    assert_unverified(buggy().run_coder(&model, &UNITTEST), 1, "exited 1");
    assert_has(&model.last_of("coder").text(), "background commands were ended, which changed calc.py");
}

#[test]
fn a_check_still_reaches_the_runs_server() {
    let server = "echo $$ > ../server; exec sleep 900";
    let ready = shell("until test -s ../server; do sleep 0.05; done; touch a");
    let model = Model::coder([background(server), ready, done()]);
    assert_verified(Project::new(&[]).run_coder(&model, &["--check", "kill -0 $(cat ../server)"]));
}

#[test]
fn what_a_later_check_breaks_is_seen_by_an_earlier_one() {
    let checks = ["--check", "test -f a", "--check", "rm -f a"];
    assert_unverified(Project::new(&[]).run_coder(&doing("touch a"), &checks), 1, "`test -f a` exited 1");
}

#[test]
fn a_report_that_the_check_rewrites_each_time_does_no_harm() {
    let project = Project::new(&[("report", "")]);
    assert_verified(project.run_coder(&doing("touch a"), &["--check", "date +%N > report; test -f a"]));
}

#[test]
fn a_resume_never_runs_the_masked_text_of_a_check() {
    const TOKEN: &str = "a-token-of-some-length";
    let project = Project::new(&[("conf", TOKEN)]).with_env("MY_TOKEN", TOKEN);
    let check = format!("! grep -q {TOKEN} conf");
    let model = doing("touch a");
    project.run_coder(&model, &["--check", &check]).exits(1);
    assert_has(&project.resume(&model, &[]).exits(2).stderr, "Give every --check again");
    project.resume(&model, &["--check", &check]).exits(1);
}

#[test]
fn a_failure_that_a_viewer_or_a_later_line_hides_is_not_verified() {
    for check in [
        "sh runner.sh 2>&1 | tail -3",
        "sh runner.sh | tee /dev/null | cat",
        "sh runner.sh\necho checked\n",
        ". /dev/null; sh runner.sh | tail -3",
    ] {
        let project = || Project::new(&[("runner.sh", "test -f mended || exit 3")]);
        let args = ["--check", check];
        assert_unverified(project().run_coder(&doing("touch other"), &args), 0, "a command in it exited 3");
        assert_verified(project().run_coder(&doing("touch mended"), &args));
    }
}

#[test]
fn a_failure_that_the_check_expects_is_no_doubt() {
    for check in [
        "sh app.sh | grep -q usage",
        "sh app.sh\ntest $? = 2",
        "sh app.sh || true\ntrue",
        "yes | head -1",
        "sh app.sh | tail || true\ntrue",
        "sh -c 'kill $$' &\nwait $!\ntrue",
        "trap 'sh app.sh; sh app.sh | cat' EXIT\ntrue",
        "set -e\ntrap 'test -f none && rm none' EXIT\ntrue",
    ] {
        let project = Project::new(&[]);
        assert_verified(project.run_coder(&doing("echo 'echo usage; exit 2' > app.sh"), &["--check", check]));
    }
}

#[test]
fn a_check_keeps_the_exit_code_that_its_own_trap_passes_on() {
    let trap = "trap 'echo cleaned; exit' EXIT";
    for start in [trap, ". ./trap.sh"] {
        let check = format!("{start}\necho a | cat\nexit 3");
        let model = doing("touch a");
        let ran = Project::new(&[("trap.sh", trap)]).run_coder(&model, &["--check", &check, "--no-baseline"]);
        assert_unverified(ran, 1, "exited 3");
        assert_has(&model.last_of("coder").news(), "a\ncleaned");
    }
}

#[test]
fn the_shells_errors_name_and_quote_a_checks_lines_as_they_were_written() {
    for (check, error) in
        [("true\nno-such-program", "line 2: no-such-program"), ("if then | tail", "line 1: `if then | tail'")]
    {
        let ran = Project::new(&[]).run_coder(&doing("touch a"), &["--check", check, "--no-baseline"]);
        assert_has(ran.events("checked")[0]["check"]["output"].as_str().unwrap(), error);
    }
}

#[test]
fn what_tape_reports_of_a_wrong_plan_is_no_test_that_must_stay() {
    let runner = "echo TAP version 13; echo ok 1 first
        if test -f mended; then echo ok 2 second; else echo 'not ok 2 plan != count'; fi
        echo 1..2; test -f mended";
    let project = Project::new(&[("runner.sh", runner)]);
    assert_verified(project.run_coder(&doing("touch mended"), &["--check", "sh runner.sh"]));
}
