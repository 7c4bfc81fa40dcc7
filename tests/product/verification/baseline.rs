//! The checks run before the work, apart from it.

use super::*;

/// A coder that runs `first`, and gives `last` once it has been told of the baseline, however long that takes.
fn waiting(project: &Project, first: &str, last: Response) -> Model {
    let home = project.home.clone();
    let first = shell(first);
    Model::new(move |request| match request.step() {
        0 => first.clone(),
        _ if request.text().contains("before any work") => last.clone(),
        step => {
            wait_for_baseline(&home);
            shell(&format!("echo {step}"))
        }
    })
}

#[test]
fn the_agent_is_shown_how_the_check_failed_before_its_work() {
    let project = buggy();
    let model = waiting(&project, FIX, done());
    let result = project.run_coder(&model, &UNITTEST).exits(0).result();
    assert_has(&model.last_of("coder").text(), "AssertionError: -1 != 3");
    let tests = json!({"passed": 2, "failed": 0, "skipped": 0});
    assert_eq!(
        result["checks"],
        json!([{"command": UNITTEST[1], "exit_code": 0, "before": 1, "tests": tests}])
    );
}

#[test]
fn a_slow_check_is_shown_when_it_ends_and_does_not_hold_up_the_start() {
    let project = Project::new(&[]);
    let gate = project.scratch.join("gate");
    let check = format!("until test -f {}; do sleep 0.05; done; echo lacks''-it; test -f a", gate.display());
    let model = waiting(&project, &format!("touch a {}", gate.display()), done());
    assert_verified(project.run_coder(&model, &["--check", &check]));
    assert_lacks(&model.requests()[0].text(), "lacks-it");
    assert_has(&model.last_of("coder").text(), "lacks-it");
}

#[test]
fn a_slow_checks_output_is_cut_to_fit_a_small_window() {
    let project = Project::new(&[]);
    project.settings("models: {default: {context_window: 8000}}");
    let gate = project.scratch.join("gate");
    let check = format!("until test -f {}; do sleep 0.05; done; seq 300000; test -f a", gate.display());
    let model = waiting(&project, &format!("touch a {}", gate.display()), done());
    assert_verified(project.run_coder(&model, &["--check", &check]));
    let told = model.last_of("coder").text();
    assert_has(&told, "299999");
    assert!(told.lines().filter(|line| line.parse::<u32>().is_ok()).map(str::len).sum::<usize>() < 2_000);
}

#[test]
fn the_early_run_leaves_the_users_tree_alone_even_by_its_full_path() {
    let project = Project::new(&[("kept", "")]);
    let check = format!("rm {}/kept; touch litter; false", project.dir.display());
    let model = waiting(&project, "true", finish("failure", "No."));
    project.run_coder(&model, &["--check", &check]).exits(1);
    assert_eq!(project.git(&["status", "-s"]), "");
}

#[test]
fn no_baseline_runs_the_check_only_once() {
    let project = Project::new(&[]);
    let check = format!("echo ran >> {}/log", project.scratch.display());
    let result =
        project.run_coder(&doing("touch a"), &["--check", &check, "--no-baseline"]).exits(0).result();
    assert_eq!(result["checks"][0]["before"], Value::Null);
    assert_eq!(project.read("../log"), "ran\n");
}

#[test]
fn without_git_there_is_no_baseline() {
    let ran = Project::plain(&[]).run_coder(&doing("touch a"), &["--check", "test -f a"]);
    assert_eq!(ran.result()["checks"][0]["before"], Value::Null);
    assert_verified(ran);
}

#[test]
fn what_the_agent_is_shown_of_a_failure_is_the_same_each_time() {
    let project = buggy();
    let shown = || {
        let model = waiting(&project, "true", finish("failure", "No."));
        project.run_coder(&model, &[UNITTEST[0], UNITTEST[1], "--permissions", "auto"]).exits(1);
        let text = model.last_of("coder").text();
        let (_, failure) = text.split_once("before any work").unwrap();
        failure.split_once("FAILED").unwrap().0.to_owned()
    };
    let first = shown();
    assert_has(&first, "File \"test_calc.py\"");
    assert_eq!(first, shown());
}
