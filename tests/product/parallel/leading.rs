//! What a planner can do while its subtasks work, and after one has failed.

use super::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

fn give_up() -> Response {
    finish("failure", "It is too hard.")
}

/// `bad` fails once `slow` has written a file. The planner then makes these replies. `slow` makes its next reply only
/// when the planner's first call has been taken, and `stalls` in it or else finishes.
fn woken(project: &Project, replies: Vec<Response>, stalls: bool) -> Model {
    let has_written = Arc::new(AtomicBool::new(false));
    let journal = Journal::of(project);
    let plan = dispatch(json!([coder("bad"), coder("slow")]));
    Model::new(move |request| match (request.who(), request.step()) {
        ("planner", 0) => plan.clone(),
        ("planner", step) => replies.get(step - 1).cloned().unwrap_or_else(done),
        ("slow", 0) => write("slow.txt", "begun"),
        ("slow", 1) => {
            has_written.store(true, Ordering::Relaxed);
            let count = |part| journal.text().matches(part).count();
            wait_until("the planner has acted", || {
                count(r#""type":"dispatched""#) > 1 || count(r#""name":"finish""#) > 1
            });
            if stalls { Response::Stall } else { write("paid.txt", "for") }
        }
        ("bad", _) => {
            wait_until("slow has written", || has_written.load(Ordering::Relaxed));
            give_up()
        }
        _ => done(),
    })
}

#[test]
fn a_failure_wakes_the_planner_and_each_report_comes_once() {
    let project = Project::new(&[]);
    let model = woken(&project, vec![call("dispatch", json!({}))], false);
    project.run(&model, &[]).exits(0);
    let results = model.last_of("planner").results();
    assert_has(&results[0], "## bad (coder): failure");
    assert_has(&results[0], "Still at work: slow.");
    assert!(results.len() == 2 && results[1].starts_with("## slow (coder): success"), "{results:?}");
}

#[test]
fn a_message_reaches_its_subtask_and_discards_no_reply() {
    let project = Project::new(&[]);
    let model = woken(
        &project,
        vec![call("dispatch", json!({"tell": [{"id": "slow", "text": "Use tabs."}]}))],
        false,
    );
    project.run(&model, &[]).exits(0);
    assert_has(&model.requests_of("slow")[2].news(), "The planner says: Use tabs.");
    assert_eq!(project.read("paid.txt"), "for");
}

#[test]
fn a_cancelled_subtask_stops_at_once_and_can_be_continued() {
    let project = Project::new(&[]);
    let again = json!({"id": "again", "role": "coder", "brief": "Wrap it up.", "from": "slow"});
    let model =
        woken(&project, vec![call("dispatch", json!({"cancel": ["slow"]})), dispatch(json!([again]))], true);
    let ran = project.run(&model, &[]).exits(0);
    assert_eq!(statuses(&ran), "bad:failure slow:cancelled again:success");
    assert_eq!(project.read("slow.txt"), "begun");
    let first = &model.requests_of("again")[0];
    assert!(first.results() == ["Created."] && first.news().contains("Wrap it up."));
}

#[test]
fn a_finish_waits_for_subtasks_at_work_and_returns_their_reports() {
    let project = Project::new(&[]);
    let model = woken(&project, vec![done()], false);
    project.run(&model, &[]).exits(0);
    assert_has(&model.last_of("planner").news(), "## slow (coder): success");
}

#[test]
fn giving_up_cancels_subtasks_and_keeps_their_work() {
    let project = Project::new(&[]);
    let ran = project.run(&woken(&project, vec![give_up()], true), &[]).exits(1);
    assert_eq!(statuses(&ran), "bad:failure slow:cancelled");
    let saved = format!("refs/crewhand/{}/unmerged/slow:slow.txt", ran.result()["run"].as_str().unwrap());
    assert_eq!(project.git(&["show", &saved]), "begun");
}

#[test]
fn work_that_ran_out_of_steps_goes_on_with_its_conflicts_marked() {
    let project = Project::new(&[("lines", LINES)]);
    let mut short = coder("b");
    short["max_steps"] = 1.into();
    let again = json!({"id": "again", "role": "coder", "brief": "Go on.", "from": "b", "after": ["a"]});
    let script = [
        ("planner", vec![dispatch(json!([coder("a"), short])), dispatch(json!([again])), done()]),
        ("a", vec![shell("sed -i s/^5/five/ lines"), done()]),
        ("b", vec![shell("sed -i s/^5/V/ lines; touch b")]),
        ("again", vec![done(), shell("grep -c '^<<<' lines; echo both > lines"), done()]),
    ];
    // If `a` landed before the first step of `b`, that would take it in and meet no conflict.
    let journal = Journal::of(&project);
    let model = script_with(script, move |request| {
        if request.who() == "a" {
            journal.wait_for("replied", &["b"]);
        }
    });
    let ran = project.run(&model, &[]).exits(0);
    assert_eq!(statuses(&ran), "a:success b:limit again:success");
    assert_has(&model.requests_of("again")[0].news(), "a conflict in:\nlines");
    assert_eq!((project.read("lines"), project.has("b")), ("both\n".into(), true));
}

fn small_task(fix: &str) -> Model {
    let subtask = json!({"id": "fix", "role": "coder", "brief": "Mend it.", "files": ["calc.py", "gone.py"]});
    Model::script([
        ("planner", vec![call("dispatch", json!({"subtasks": [subtask], "last": true})), give_up()]),
        ("fix", vec![write("calc.py", fix), finish("success", "It adds now.")]),
    ])
}

#[test]
fn files_and_last_leave_a_small_task_one_call_of_the_planner() {
    let model = small_task("a + b");
    let ran = Project::new(&[("calc.py", "a - b")]).run(&model, &["--check", "grep -q + calc.py"]).exits(0);
    assert_has(
        &model.requests_of("fix")[0].text(),
        "# The file calc.py\na - b\n\n# The file gone.py\ngone.py does not exist",
    );
    assert_eq!(model.requests_of("planner").len(), 1);
    assert_eq!((&ran.result()["summary"], &ran.result()["verified"]), (&json!("It adds now."), &json!(true)));
}

#[test]
fn last_ends_nothing_while_the_users_check_fails() {
    let model = small_task("a * b");
    Project::new(&[("calc.py", "a - b")]).run(&model, &["--check", "grep -q + calc.py"]).exits(1);
    assert_has(&model.last_of("planner").news(), "`grep -q + calc.py` exited 1");
}

#[test]
fn siblings_share_the_start_of_their_requests() {
    let model = pair("touch a", "touch b");
    Project::new(&[("AGENTS.md", "Be brief.")]).run(&model, &[]).exits(0);
    let [a, b] = ["a", "b"].map(|id| model.requests_of(id).remove(0));
    let shared = |request: &Request| request.text().split_once("# Your place").unwrap().0.to_owned();
    assert!(shared(&a) == shared(&b) && a.body["tools"] == b.body["tools"]);
    assert!(shared(&a).contains("Be brief.") && shared(&a).contains("Do the task"));
}

#[test]
fn the_report_of_a_thousand_subtasks_is_bounded() {
    let rest = (1..1_000).map(|n| after(&format!("part-{n}"), &["first"]));
    let plan = dispatch([coder("first")].into_iter().chain(rest).collect());
    let model = Model::script([("planner", vec![plan, give_up()]), ("first", vec![give_up()])]);
    Project::new(&[]).run(&model, &["--jobs", "1"]).exits(1);
    let report = model.last_of("planner").news();
    assert!(report.len() < 8_000 && report.starts_with("## first (coder): failure"), "{report}");
    assert_has(&report, "## 970 more: skipped");
}

fn repeating(line: &'static str) -> Model {
    Model::new(move |request| match request.step() {
        120 => done(),
        step => shell(&line.replace('N', &step.to_string())),
    })
}

#[test]
fn an_agent_that_makes_progress_is_not_ended_by_a_default() {
    Project::new(&[]).run_coder(&repeating("echo N >> log"), &[]).exits(0);
}

#[test]
fn an_agent_that_has_stalled_is_ended_by_default() {
    let ran = Project::new(&[]).run_coder(&repeating("echo N"), &[]).exits(3);
    assert_has(ran.result()["summary"].as_str().unwrap(), "100 steps that changed nothing");
}

#[test]
fn last_does_not_end_a_run_with_a_failure_that_nothing_answered() {
    let project = Project::new(&[]);
    let model = woken(&project, vec![call("dispatch", json!({"last": true})), give_up()], false);
    project.run(&model, &[]).exits(1);
    assert_has(&model.last_of("planner").news(), "## slow (coder): success");
}

fn going_on(id: &str, from: &str) -> Value {
    json!({"id": id, "role": "coder", "brief": "Go on", "from": from})
}

#[test]
fn a_subtask_that_goes_on_keeps_the_check() {
    let mut first = coder("a");
    first["check"] = "test -f must.txt".into();
    let model = Model::script([
        ("planner", vec![dispatch(json!([first])), dispatch(json!([going_on("b", "a")])), done()]),
        ("a", vec![give_up()]),
    ]);
    Project::new(&[]).run(&model, &[]);
    assert_has(&model.requests_of("b")[0].news(), "test -f must.txt");
}

#[test]
fn work_is_handed_on_past_a_subtask_that_never_started() {
    let project = Project::new(&[]);
    let mut skipped = going_on("b", "a");
    skipped["after"] = json!(["x"]);
    let plans = [json!([coder("a"), coder("other")]), json!([coder("x"), skipped])].map(dispatch);
    let wait = call("dispatch", json!({}));
    let last = dispatch(json!([going_on("c", "b")]));
    let replies = [plans[0].clone(), wait.clone(), plans[1].clone(), wait, last];
    let model = Model::new(move |request| match (request.who(), request.step()) {
        ("planner", step) => replies.get(step).cloned().unwrap_or_else(done),
        ("a", 0) => write("begun.txt", "half"),
        ("a" | "x", _) => give_up(),
        _ => done(),
    });
    project.run(&model, &[]).exits(0);
    assert_eq!(project.read("begun.txt"), "half");
}

#[test]
fn a_message_to_a_subtask_that_has_ended_is_refused() {
    let tell = call("dispatch", json!({"tell": [{"id": "a", "text": "More"}]}));
    let model =
        Model::script([("planner", vec![dispatch(json!([coder("a")])), tell, done()]), ("a", vec![done()])]);
    Project::new(&[]).run(&model, &[]).exits(0);
    assert_has(&model.last_of("planner").news(), "`a` has ended, so it would never read the message");
}

#[test]
fn a_coder_finishes_in_the_reply_of_its_last_edit_unless_that_fails() {
    let project = Project::new(&[("a.txt", "old")]);
    let edit_and_finish = |old| {
        calls([
            ("edit", json!({"path": "a.txt", "old": old, "new": "new"})),
            ("finish", json!({"status": "success"})),
        ])
    };
    let model = Model::coder([edit_and_finish("absent"), edit_and_finish("old")]);
    project.run_coder(&model, &[]).exits(0);
    assert_has(&model.last_of("coder").news(), "an earlier call in this reply failed");
    assert_eq!((model.requests().len(), project.read("a.txt")), (2, "new".into()));
}

#[test]
fn a_last_plan_does_not_end_the_run_over_a_message_that_came_too_late() {
    let project = Project::new(&[]);
    let told =
        format!("grep -q 'dispatched.*Use tabs' {}/*/journal.jsonl", project.home.join("runs").display());
    project.write("check.sh", format!("[ ! -e late.txt ] || until {told}; do sleep 0.05; done\n"));
    let journal = Journal::of(&project);
    let model = Model::new(move |request| match (request.who(), request.step()) {
        ("planner", 0) => dispatch(json!([coder("bad"), coder("late")])),
        ("planner", 1) => {
            let tell = json!([{"id": "late", "text": "Use tabs."}]);
            let plan = json!({"subtasks": [coder("again")], "tell": tell, "last": true});
            call("dispatch", plan)
        }
        ("bad", _) => {
            journal.wait_for("queued", &["late"]);
            give_up()
        }
        (who @ ("late" | "again"), 0) => write(&format!("{who}.txt"), who),
        _ => done(),
    });
    project.run(&model, &["--check", "sh check.sh"]).exits(0);
    assert_has(&model.last_of("planner").news(), "It ended without reading its last message.");
}
