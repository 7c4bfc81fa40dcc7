//! A plan as a graph: what starts when, and what each agent is told.

use super::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[test]
fn a_bad_plan_is_refused_with_its_cause_and_the_planner_tries_again() {
    let project = Project::new(&[]);
    let bad = [
        (json!([after("a", &["b"]), after("b", &["a"])]), "cycle"),
        (json!([coder("twin"), coder("twin")]), "twin"),
        (json!([{"id": "a", "role": "wizard", "brief": "Cast."}]), "wizard"),
        (json!([after("a", &["ghost"])]), "ghost"),
        (json!([coder("../up")]), "../up"),
    ];
    let plans = bad.iter().map(|(plan, _)| dispatch(plan.clone()));
    let plans = plans.chain([dispatch(json!([coder("a")])), done()]).collect();
    let model = Model::script([("planner", plans), ("coder", vec![write("a", ""), done()])]);
    assert_eq!(statuses(&project.run(&model, &[]).exits(0)), "a:success");
    for (result, (_, cause)) in model.last_of("planner").results().iter().zip(bad) {
        assert_has(result, cause);
    }
}

#[test]
fn four_run_at_once_unless_jobs_says_otherwise() {
    for (flags, jobs) in [(&[][..], 4), (&["--jobs", "2"], 2)] {
        let project = Project::new(&[]);
        let [running, most] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        let peak = most.clone();
        let model = Model::new(move |request| match (request.role(), request.step()) {
            ("planner", 0) => dispatch((0..6).map(|n| coder(&format!("c{n}"))).collect()),
            ("planner", _) => done(),
            (_, 0) => {
                most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                wait_until("every job is taken", || most.load(SeqCst) >= jobs);
                write(request.who(), "")
            }
            _ => {
                running.fetch_sub(1, SeqCst);
                done()
            }
        });
        project.run(&model, flags).exits(0);
        assert_eq!((peak.load(SeqCst), files(&project.dir).len()), (jobs, 6));
    }
}

#[test]
fn a_subtask_gets_the_task_its_brief_and_the_work_of_those_before() {
    let project = Project::new(&[]);
    let plan = json!([coder("a"), after("b", &["a"]), coder("aside")]);
    let model = Model::script([
        ("planner", vec![dispatch(plan), done()]),
        ("a", vec![write("api", "from a\n"), finish("success", "The entry point is greet().")]),
        ("b", vec![shell("cat api"), done()]),
        ("aside", vec![finish("success", "Nothing of use to b.")]),
    ]);
    project.run(&model, &[]).exits(0);
    let told = model.requests_of("b")[0].text();
    for part in ["Do the task", "Build part b.", "The entry point is greet().", "api"] {
        assert_has(&told, part);
    }
    assert_lacks(&told, "Nothing of use to b.");
    assert_has(&model.last_of("b").results()[0], "from a");
}

#[test]
fn a_failure_skips_what_comes_after_and_the_planner_plans_around_it() {
    let project = Project::new(&[]);
    let first = json!([coder("a"), after("b", &["a"]), after("c", &["b"]), coder("d")]);
    let model = Model::script([
        ("planner", vec![dispatch(first), dispatch(json!([after("again", &["d"])])), done()]),
        ("a", vec![finish("failure", "The library is missing.")]),
        ("d", vec![write("d", ""), done()]),
        ("again", vec![shell("cp d again"), done()]),
    ]);
    let ran = project.run(&model, &[]).exits(0);
    assert_eq!(statuses(&ran), "a:failure b:skipped c:skipped d:success again:success");
    assert_has(&model.last_of("planner").results()[0], "The library is missing.");
    assert_eq!(ran.result()["changed_files"], json!(["again", "d"]));
}

#[test]
fn the_planner_gets_the_facts_beside_each_claim() {
    let project = Project::new(&[("lines", LINES)]);
    let mut checked = coder("checked");
    checked["check"] = json!("seq 3000; echo expected 2, got $((1 + 2)); exit 9");
    let script = [
        ("planner", vec![dispatch(json!([coder("idle"), coder("busy"), checked])), finish("failure", "No.")]),
        ("idle", vec![finish("success", "Fixed the bug.")]),
        ("busy", vec![shell("sed -i 1,3d lines; echo x >> lines"), done()]),
        ("checked", vec![finish("success", "All tests pass.")]),
    ];
    // The first failure wakes the planner, which would cancel whatever is still at work.
    let journal = Journal::of(&project);
    let model = script_with(script, move |request| {
        if request.who() == "checked" {
            journal.wait_for("agent_ended", &["idle", "busy"]);
        }
    });
    let ran = project.run(&model, &[]).exits(1);
    assert_eq!(statuses(&ran), "idle:success busy:success checked:failure");
    assert_has(&model.requests_of("checked")[1].news(), "expected 2, got 3");
    let told = model.last_of("planner").news();
    for fact in
        ["Fixed the bug.", "No files changed", "lines (+1 -3)", "2 steps", "expected 2, got 3", "exited 9"]
    {
        assert_has(&told, fact);
    }
}

#[test]
fn a_subtask_that_stops_the_run_frees_the_lease_that_another_waits_for() {
    let project = Project::new(&[]);
    let server = json!({"command": installed("mcp/bin/mcp-server-time"), "exclusive": true});
    project.settings(&json!({"mcpServers": {"time": server}}).to_string());
    let time = call("time__get_current_time", json!({"timezone": "UTC"}));
    let held = AtomicUsize::new(0);
    let coders = vec![("holder", vec![time.clone(), status(401, "{}")]), ("waiter", vec![time])];
    let model = together_with(coders, move |request| match request.who() {
        "holder" => held.store(request.step(), SeqCst),
        _ => wait_until("the lease is held", || held.load(SeqCst) > 0),
    });
    project.run(&model, &[]).exits(4);
}

#[test]
fn a_subtasks_check_goes_back_to_it_unless_it_was_refused() {
    let project = Project::new(&[("check.sh", "true")]);
    project.settings("permissions: {deny: ['shell(make *)']}");
    let checked = |id, check| json!({"id": id, "role": "coder", "brief": "Work.", "check": check});
    let model = Model::script([
        ("planner", vec![dispatch(json!([checked("a", "./check.sh"), checked("b", "make")])), done()]),
        ("coder", vec![done(), shell("chmod +x check.sh"), done()]),
    ]);
    assert_eq!(statuses(&project.run(&model, &[]).exits(0)), "a:success b:failure");
    assert_has(&model.requests_of("a")[1].news(), "exited 126");
    assert_eq!(model.requests_of("b").len(), 1);
}
