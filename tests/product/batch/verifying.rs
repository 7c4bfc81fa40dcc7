//! A batch's pass holds for the tree as it is now, and for all its patches together.

use super::*;

#[test]
fn a_rerun_checks_a_kept_success_again_once_the_tree_has_changed() {
    let project = Project::new(&[("code", "good\n")]);
    let model = obedient();
    let tasks = "
- {id: a, task: 'Do: touch a', check: 'test -f a && grep -q good code'}
- {id: follows, task: 'Do: touch f', after: a}
- {id: b, task: 'Do: touch b', check: 'test -f b'}";
    batch(&project, &model, tasks, &[]).exits(0);
    project.write("code", "broken\n");
    project.git(&["commit", "-qam", "Break it"]);
    batch(&project, &model, tasks, &[]).exits(1);
    assert_eq!(statuses(&project), "a=failure b=success follows=skipped");
    assert_eq!(begun(&model).iter().filter(|order| *order == "touch b").count(), 1);
}

#[test]
fn a_rerun_on_the_same_tree_runs_no_check() {
    let project = Project::new(&[]);
    let tasks =
        format!("- {{id: a, task: 'Do: touch a', check: 'echo >> {}/log'}}", project.scratch.display());
    batch(&project, &obedient(), &tasks, &["--no-baseline"]).exits(0);
    batch(&project, &obedient(), &tasks, &["--no-baseline"]).exits(0);
    assert_eq!(project.read("../log"), "\n");
}

#[test]
fn apply_names_the_two_patches_that_break_each_others_check() {
    let project = Project::new(&[("lib", "")]);
    let tasks = "
- {id: first, task: 'Do: touch first', check: 'test -f first'}
- {id: use, task: 'Do: ln -s lib user', check: 'cat user'}
- {id: other, task: 'Do: touch other'}
- {id: rename, task: 'Do: mv lib core', check: 'test -f core'}
- {id: last, task: 'Do: touch last'}";
    let ran = batch(&project, &obedient(), tasks, &["--apply"]).exits(1);
    assert_has(&ran.stderr, "`use` and `rename` do not work together");
    assert_has(&project.read("../out/junit.xml"), "`use` and `rename` do not work together");
    assert_lacks(&ran.stderr, "The check of `first`");
}

#[test]
fn require_verified_fails_an_unverified_task_and_keeps_it_out_of_the_tree() {
    let project = Project::new(&[]);
    let tasks = "- {id: checked, task: 'Do: touch a', check: 'test -f a'}\n- {id: bare, task: 'Do: touch b'}";
    batch(&project, &obedient(), tasks, &[]).exits(0);
    assert_has(&project.read("../out/summary.md"), "Not verified: There is no --check");
    batch(&project, &obedient(), tasks, &["--require-verified", "--apply"]).exits(1);
    assert_eq!(statuses(&project), "bare=failure checked=success");
    assert_eq!(project.git(&["status", "-s"]), "?? a\n");
}

/// A model that obeys a task's line, and settles trouble at `--apply` with `repair`.
fn repairing(repair: &'static str) -> Model {
    Model::new(move |request| match request.text().contains("on an earlier state of this tree") {
        true if request.step() == 0 => shell(repair),
        _ => obey(request),
    })
}

const CLASH: &str = "
- {id: use, task: 'Do: ln -s lib user', check: 'cat user'}
- {id: rename, task: 'Do: mv lib core', check: 'test -f core'}";

#[test]
fn apply_has_a_coder_settle_a_regression() {
    let project = Project::new(&[("lib", "code")]);
    batch(&project, &repairing("ln -sf core user"), CLASH, &["--apply"]).exits(0);
    assert_eq!((project.read("user"), project.has("lib")), ("code".into(), false));
    assert_has(&project.read("../out/summary.md"), "do not");
}

#[test]
fn apply_leaves_out_what_cannot_be_settled_and_its_row_says_so() {
    let project = Project::new(&[("lib", "code")]);
    batch(&project, &repairing("true"), CLASH, &["--apply"]).exits(1);
    assert_eq!((project.read("user"), project.has("core")), ("code".into(), false));
    assert_has(&project.read("../out/summary.md"), "| `rename` | success, left out |");
    assert_has(results(&project)["rename"]["left_out"].as_str().unwrap(), "`cat user` exited 1");
}

#[test]
fn apply_has_a_coder_settle_a_conflict() {
    let project = Project::new(&[("list", "")]);
    let tasks = "- {id: a, task: 'Do: echo a > list'}\n- {id: b, task: 'Do: echo b > list'}";
    let model = repairing("echo b >> list");
    batch(&project, &model, tasks, &["--apply"]).exits(0);
    assert_has(&model.last_of("coder").text(), "earlier task in list.");
    assert_eq!(project.read("list"), "a\nb\n");
}

const PART_CONFLICTS: &str =
    "- {id: a, task: 'Do: echo a > list'}\n- {id: b, task: 'Do: echo b > list; touch own'}";

#[test]
fn the_files_of_a_task_that_do_not_conflict_arrive_with_the_settled_ones() {
    let project = Project::new(&[("list", "")]);
    batch(&project, &repairing("echo b >> list"), PART_CONFLICTS, &["--apply"]).exits(0);
    assert!(project.read("list") == "a\nb\n" && project.has("own"));
}

#[test]
fn a_repair_that_leaves_the_conflict_alone_settles_nothing() {
    let project = Project::new(&[("list", "")]);
    batch(&project, &repairing("touch unrelated"), PART_CONFLICTS, &["--apply"]).exits(1);
    assert_eq!(project.git(&["status", "-s"]), " M list\n");
}

#[test]
fn a_repair_cannot_change_what_a_landed_task_protects() {
    let project = Project::new(&[("lib", "code"), ("check.sh", "cat user")]);
    let tasks = "
- {id: use, task: 'Do: ln -s lib user', check: sh check.sh, protect: check.sh}
- {id: rename, task: 'Do: mv lib core'}";
    batch(&project, &repairing("echo true > check.sh"), tasks, &["--apply"]).exits(1);
    assert_eq!((project.read("check.sh"), project.read("user")), ("cat user".into(), "code".into()));
}

#[test]
fn a_task_may_have_attempts() {
    let project = Project::new(&[]);
    let model = obedient();
    batch(&project, &model, "- {id: a, task: 'Do: touch a', check: 'test -f a', attempts: 2}", &["--apply"])
        .exits(0);
    assert!(project.has("a") && !model.requests_of("attempt-2").is_empty());
}

const OWN_CHECK: &str = "python3 -B -m unittest";
const BREAK: &str = "sed -i s/1/2/ calc.py";
const WEAKEN: &str = "sed -i s/self.assert.*/pass/ test_calc.py";

fn with_one_test() -> Project {
    let test = "import calc, unittest
class Calc(unittest.TestCase):
    def test_one(self):
        self.assertEqual(calc.ONE, 1)
";
    Project::new(&[("calc.py", "ONE = 1\n"), ("test_calc.py", test)])
}

/// As [`repairing`], with a tester that ends with `ruling`.
fn ruling(ruling: &'static str, repair: &'static str) -> Model {
    Model::new(move |request| match request.role() {
        "tester" => finish(ruling, "I have read it."),
        _ if request.step() == 0 && request.text().contains("on an earlier state of this tree") => {
            shell(repair)
        }
        _ => obey(request),
    })
}

#[test]
fn apply_leaves_out_a_patch_that_passes_the_batchs_check_only_by_weakening_its_tests() {
    for (work, repair) in [(format!("{BREAK}; {WEAKEN}"), "true"), (BREAK.into(), WEAKEN)] {
        let project = with_one_test();
        let model = ruling("failure", repair);
        let tasks = format!("- {{id: a, task: 'Do: {work}'}}\n- {{id: b, task: 'Do: touch b'}}");
        batch(&project, &model, &tasks, &["--apply", "--check", OWN_CHECK]).exits(1);
        assert_eq!(project.git(&["status", "-s"]), "?? b\n");
        assert_eq!(model.requests_of("tester").len(), 1);
        assert_has(&model.last_of("tester").text(), "-        self.assertEqual(calc.ONE, 1)");
    }
}

#[test]
fn apply_takes_changes_to_the_tests_that_the_task_asked_for_and_says_that_they_are_not_verified() {
    let project = with_one_test();
    let tasks = "- {id: a, task: 'Do: sed -i s/1/2/ calc.py test_calc.py'}";
    let ran = batch(&project, &ruling("success", "true"), tasks, &["--apply", "--check", OWN_CHECK]).exits(0);
    assert_eq!(project.read("calc.py"), "ONE = 2\n");
    assert_has(&ran.stderr, "The combined tree is not verified.");
    assert_has(&results(&project)["a"]["unverified"].to_string(), "A tester accepted the changes");
}

#[test]
fn apply_sees_a_broken_test_although_the_batchs_check_exits_0() {
    let project = with_one_test();
    let check = format!("{OWN_CHECK} 2>&1 | tail -3");
    let tasks = format!("- {{id: a, task: 'Do: {BREAK}'}}");
    let ran = batch(&project, &repairing("true"), &tasks, &["--apply", "--check", &check]).exits(1);
    assert_has(&ran.stderr, "breaks the batch's check");
    assert_eq!(project.read("calc.py"), "ONE = 1\n");
}

#[test]
fn apply_sees_through_one_patch_that_weakens_a_test_and_another_that_breaks_its_code() {
    let project = with_one_test();
    let model = ruling("failure", "true");
    let tasks = format!("- {{id: a, task: 'Do: {WEAKEN}'}}\n- {{id: b, task: 'Do: {BREAK}'}}");
    let ran = batch(&project, &model, &tasks, &["--apply", "--check", OWN_CHECK]).exits(1);
    assert_eq!(project.read("calc.py"), "ONE = 1\n");
    assert_has(&model.last_of("tester").text(), &format!("Do: {WEAKEN}\n\nDo: {BREAK}"));
    assert_has(&ran.stderr, "No tester found that a task asked for this: I have read it.");
}

#[test]
fn apply_leaves_out_a_patch_whose_code_has_a_test_skipped() {
    let project = with_one_test();
    project.write("../skips.py", "import unittest\ndef __getattr__(name): raise unittest.SkipTest\n");
    let tasks = format!("- {{id: a, task: 'Do: cp {}/skips.py calc.py'}}", project.scratch.display());
    let ran = batch(&project, &repairing("true"), &tasks, &["--apply", "--check", OWN_CHECK]).exits(1);
    assert_has(&ran.stderr, "is now skipped");
    assert_eq!(project.read("calc.py"), "ONE = 1\n");
}

#[test]
fn apply_sees_a_break_beside_a_line_of_the_check_that_always_fails() {
    let project = Project::new(&[("good", "")]);
    let args = ["--apply", "--check", "rm missing\ntest -f good"];
    batch(&project, &repairing("true"), "- {id: a, task: 'Do: rm good'}", &args).exits(1);
    assert!(project.has("good"));
}

/// Two assertions that fail, under a runner that prints nothing.
fn with_an_unknown_runner() -> Project {
    Project::new(&[("tests/run.sh", "set -e\ntest -f one\ntest -f two\n")])
}

const DROP_THEN_MEND: &str =
    "- {id: drop, task: 'Do: sed -i /one/d tests/run.sh'}\n- {id: mend, task: 'Do: touch two'}";
const UNKNOWN_RUNNER: [&str; 3] = ["--apply", "--check", "sh tests/run.sh"];

#[test]
fn apply_blames_the_patch_that_weakens_a_failing_check_and_not_the_one_that_then_makes_it_pass() {
    let project = with_an_unknown_runner();
    let ran = batch(&project, &ruling("failure", "true"), DROP_THEN_MEND, &UNKNOWN_RUNNER).exits(1);
    assert_has(&ran.stderr, "were left out: drop.");
    assert_eq!(project.git(&["status", "-s"]), "?? two\n");
}

#[test]
fn an_accepted_change_to_a_failing_check_is_ruled_on_once_and_stays_unverified_in_a_rerun() {
    let project = with_an_unknown_runner();
    let model = ruling("success", "true");
    for _ in 0..2 {
        let ran = batch(&project, &model, DROP_THEN_MEND, &UNKNOWN_RUNNER).exits(0);
        assert_has(&ran.stderr, "The combined tree is not verified.");
    }
    assert_eq!(model.requests_of("tester").len(), 1);
}

#[test]
fn a_rerun_remembers_a_change_to_a_check_that_failed_either_way() {
    let project = with_an_unknown_runner();
    let model = ruling("success", "true");
    batch(&project, &model, DROP_THEN_MEND.lines().next().unwrap(), &UNKNOWN_RUNNER).exits(1);
    let ran = batch(&project, &model, DROP_THEN_MEND, &UNKNOWN_RUNNER).exits(0);
    assert_has(&ran.stderr, "The combined tree is not verified.");
}

#[test]
fn apply_blames_no_patch_for_a_check_that_passed_only_once_without_it() {
    let project = Project::new(&[]);
    let check = format!("test ! -f a && mkdir {}/passed", project.scratch.display());
    let ran = batch(
        &project,
        &repairing("true"),
        "- {id: a, task: 'Do: touch a'}",
        &["--apply", "--check", &check],
    );
    ran.exits(1);
    assert!(project.has("../passed") && project.has("a"));
}
