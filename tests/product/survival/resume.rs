//! `resume`, `show` and `runs`, after each way in which a run can stop.

use crate::harness::*;
use crate::parallel::ordering::wait_until_noted;
use rustix::process::Signal;
use std::io::Write;

const CODER: [&str; 3] = ["Task", "--agent", "coder"];

#[test]
fn after_any_signal_nothing_is_left_and_the_open_command_is_not_run_again() {
    // Tests that were started under `nohup` would hand that on.
    // SAFETY: it restores the default, and installs no handler.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
    for (signal, code) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::HUP, Some(143)), (Signal::KILL, None)]
    {
        let stubborn = "(trap '' TERM; setsid sleep 78 &) ; echo ran >> f; sleep 77";
        let project = Project::new(&[]);
        let model = Model::coder([shell(stubborn), done()]);
        let started = project.launch(&model, "run", &CODER);
        wait_until("the command runs", || project.processes().contains(&"sleep 77".into()));
        if signal == Signal::KILL {
            wait_until_noted(&project, "f");
        }
        started.signal(signal);
        let ran = started.wait();
        assert_eq!(ran.code, code);
        if code.is_some() {
            assert_eq!(
                (&ran.result()["status"], &ran.result()["changed_files"]),
                (&json!("interrupted"), &json!(["f"]))
            );
            assert_eq!(project.processes(), [""; 0]);
        }
        wait_until("no process is left", || project.processes().is_empty());

        assert_eq!(project.resume(&model, &[]).exits(0).result()["changed_files"], json!(["f"]));
        assert_eq!(project.read("f"), "ran\n");
        assert_has(&model.last_of("coder").news(), "Outcome unknown");
    }
}

#[test]
fn kill_9_ends_mcp_servers_and_private_desktops_too() {
    let project = Project::new(&[]);
    project.settings(
        &json!({"mcpServers": {"time": {"command": tools().join("mcp/bin/mcp-server-time")}}}).to_string(),
    );
    let form = format!("/usr/bin/python3 {} out", source("tests/apps/form.py").display());
    let model = Model::script([(
        "gui-operator",
        vec![call("gui_launch", json!({"command": form})), Response::Stall],
    )]);
    let started = project.launch(&model, "run", &["Task", "--agent", "gui-operator", "--desktop", "private"]);
    wait_until("the window is up", || model.requests().len() == 2);
    for program in ["Xvfb", "mcp-server-time", "form.py"] {
        assert_has(&project.processes().join("\n"), program);
    }
    started.kill();
    wait_until("no process is left", || project.processes().is_empty());

    let model = Model::new(|_| done());
    project.resume(&model, &[]).exits(0);
    assert_has(&model.last_of("gui-operator").news(), "private desktop, it is now empty");
}

#[test]
fn a_torn_write_is_completed_and_a_torn_journal_is_read() {
    let model = Model::coder([call("edit", json!({"path": "a", "old": "old", "new": "new"})), done()]);
    let mut project = Project::new(&[("a", "keep\nold\n")]).with_env("CREWHAND_FAULT", "write=abort@1");
    assert_eq!(project.run_coder(&model, &[]).code, None);
    assert_eq!(project.read("a"), "");
    let journal = project.runs()[0].join("journal.jsonl");
    std::fs::File::options()
        .append(true)
        .open(&journal)
        .unwrap()
        .write_all(br#"{"type":"call_ended","age"#)
        .unwrap();

    project.env.clear();
    assert_has(&project.crewhand(&["show"]).exits(0).stdout, "Cut off");
    project.resume(&model, &[]).exits(0);
    assert_eq!(project.read("a"), "keep\nnew\n");
    assert!(
        std::fs::read_to_string(journal)
            .unwrap()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
}

#[test]
fn a_limit_can_be_raised_while_flags_are_kept_and_usage_adds_up() {
    let project = Project::new(&[]);
    let model = Model::coder([shell("echo 1"), shell("echo 2"), write("a", ""), done()]);
    let first = project
        .run_coder(&model, &["--max-steps", "2", "--check", "test -f a", "--model", "mine"])
        .exits(3)
        .result();
    project.resume(&model, &[]).exits(3);
    project.write("users-own", "");
    let resume = ["resume", first["run"].as_str().unwrap(), "--max-steps", "9", "--json"];
    let last = project
        .start(project.command_with(&model, &resume).current_dir(&project.scratch))
        .wait()
        .exits(0)
        .result();
    assert_eq!(
        (&last["run"], &last["verified"], &last["usage"]["model_calls"]),
        (&first["run"], &json!(true), &json!(4))
    );
    assert_eq!(last["changed_files"], json!(["a"]));
    assert_eq!(model.last_of("coder").body["model"], "mine");
}

#[test]
fn an_outage_in_a_subtask_is_resumed_where_it_stopped() {
    let plan = json!([{"id": "a", "role": "coder", "brief": "x"}, {"id": "b", "role": "coder", "brief": "x", "after": ["a"]}]);
    let script = |second| {
        Model::script([
            ("planner", vec![dispatch(plan.clone()), done()]),
            ("coder", vec![shell("echo ran >> f"), second]),
        ])
    };
    let project = Project::new(&[]);
    let result = project.run(&script(status(401, "{}")), &[]).exits(4).result();
    assert_eq!(
        [&result["subtasks"][0]["status"], &result["subtasks"][1]["status"]],
        ["model_error", "pending"]
    );
    let model = script(done());
    project.resume(&model, &[]).exits(0);
    assert_eq!((project.read("f").as_str(), model.requests().len()), ("ran\nran\n", 4));
}

#[test]
fn a_message_answers_a_blocked_run_and_continues_a_finished_one() {
    let project = Project::new(&[]);
    let model = Model::coder([finish("blocked", "Which port?"), done(), finish("success", "And that.")]);
    project.run_coder(&model, &[]).exits(5);
    project.resume(&model, &["--message", "8080"]).exits(0);
    assert_has(&model.last_of("coder").news(), "8080");
    assert_has(&project.resume(&model, &[]).exits(2).stderr, "--message");
    assert_eq!(project.resume(&model, &["--message", "More"]).exits(0).result()["summary"], "And that.");
    assert_has(&model.last_of("coder").text(), "8080");
}

#[test]
fn a_failed_check_gets_new_tries_on_resume() {
    let project = Project::new(&[]);
    let model = Model::coder([done()]);
    project.run_coder(&model, &["--check", "test -f a"]).exits(1);
    project.write("a", "");
    assert_eq!(project.resume(&model, &[]).exits(0).result()["verified"], true);
}

#[test]
fn a_live_run_is_listed_and_is_neither_resumed_nor_pruned() {
    let project = Project::new(&[]);
    let model = Model::coder([Response::Stall]);
    assert_has(&project.crewhand(&["resume"]).exits(2).stderr, "No run was started");
    project.run_coder(&Model::coder([write("a", ""), done()]), &[]).exits(0);
    let old_id = project.runs()[0].file_name().unwrap().to_str().unwrap().to_owned();
    let _live = project.launch(&model, "run", &CODER);
    wait_until("the model is asked", || !model.requests().is_empty());

    assert_has(&project.resume(&model, &[]).exits(2).stderr, "already running");
    let listed = project.crewhand(&["runs", "--json"]).exits(0).stdout;
    let statuses: Vec<Value> =
        listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["status"].clone()).collect();
    assert_eq!(statuses, ["running", "success"]);
    assert_has(&project.crewhand(&["show", &old_id]).exits(0).stdout, "write a");

    assert_eq!(project.crewhand(&["runs", "--prune", "1h"]).exits(0).stdout, "Deleted 0 runs.\n");
    assert_eq!(project.crewhand(&["runs", "--prune", "1ms"]).exits(0).stdout, "Deleted 1 run.\n");
    assert_eq!(project.runs().len(), 1);
}
