//! An outside agent's work: what makes it a success, and what is done when it crashes, hangs or runs on.

use super::client::Client;
use super::guest::{Guest, save_role};
use crate::harness::*;

fn project() -> Project {
    Project::new(&[("a.txt", "old\n")])
}

fn summary(ran: &Ran) -> String {
    ran.result()["summary"].as_str().unwrap().into()
}

#[test]
fn it_works_alone_with_no_model() {
    let project = project();
    let guest = Guest::new(
        &project,
        json!([[{"say": "Looking."}, {"run": "echo new >a.txt; echo saved"}, {"say": "Changed."}]]),
    );
    let ran = guest.run(&["--check", "grep new a.txt"]).exits(0);
    assert_eq!(ran.result()["verified"], true);
    assert_eq!(ran.result()["changed_files"], json!(["a.txt"]));
    assert_eq!(summary(&ran), "Changed.");
    assert_has(&guest.prompts()[0], "Be brief.");
    assert_eq!(ran.events("call_ended")[0]["output"]["text"], "saved\n");
    let shown = project.crewhand(&["show"]).exits(0).stdout;
    assert_has(&shown, "echo new >a.txt");
    assert_has(&shown, "Looking.");
}

#[test]
fn undo_takes_back_what_it_never_reported() {
    let project = project();
    project.write("untracked.txt", "mine");
    let unreported =
        json!({"run": "rm untracked.txt; echo new >a.txt; echo >b.txt", "as": {"kind": "think"}});
    Guest::new(&project, json!([[unreported]])).run(&[]).exits(0);
    assert!(!project.has("untracked.txt"));
    project.crewhand(&["undo"]).exits(0);
    assert_eq!([project.read("a.txt"), project.read("untracked.txt")], ["old\n", "mine"]);
    assert!(!project.has("b.txt"));
}

#[test]
fn a_failing_check_goes_back_into_its_session() {
    let project = project();
    let guest =
        Guest::new(&project, json!([[{"say": "All done."}], [{"run": "echo new >a.txt"}, {"say": "Now."}]]));
    let ran = guest.run(&["--check", "grep new a.txt"]).exits(0);
    assert_has(&guest.log(), "session/load");
    assert!(guest.prompts()[1].starts_with("Not finished: a check failed."), "{:?}", guest.prompts());
    assert_eq!(summary(&ran), "Now.");
    assert_lacks(&ran.stdout, "Old words.");
}

#[test]
fn one_that_cannot_load_a_session_is_told_everything_again() {
    let project = project();
    let turns = json!([[{"say": "All done."}], [{"run": "echo new >a.txt"}]]);
    let guest = Guest::with_script(&project, json!({"loads": false, "turns": turns}));
    guest.run(&["--check", "grep new a.txt"]).exits(0);
    for part in ["Do the task", "All done.", "a check failed"] {
        assert_has(&guest.prompts()[1], part);
    }
}

#[test]
fn its_word_does_not_pass_a_check() {
    let project = project();
    let ran = Guest::new(&project, json!([[{"say": "All tests pass."}]])).run(&["--check", "false"]).exits(1);
    assert_has(&summary(&ran), "The check `false` still fails");
}

#[test]
fn a_turn_with_no_change_and_no_check_is_no_success() {
    let project = project();
    let ran = Guest::new(&project, json!([[{"say": "I cannot."}]])).run(&[]).exits(1);
    assert_has(&summary(&ran), "changed no file, and has no check. It said: I cannot.");
}

#[test]
fn weakening_the_tests_fails_where_there_is_no_model_for_a_tester() {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(1, 2)\n";
    let project = Project::new(&[("test_a.py", test), (".gitignore", "__pycache__\n")]);
    let guest = Guest::new(&project, json!([[{"run": "sed -i 's/1, 2/1, 1/' test_a.py"}]]));
    let ran = guest.run(&["--check", "python3 -B -m unittest -v"]).exits(1);
    assert_has(&summary(&ran), "No tester found that the task asked for this.");
}

#[test]
fn after_a_crash_it_is_restarted_on_what_it_had_done() {
    let project = project();
    let guest = Guest::new(
        &project,
        json!([[{"run": "echo new >a.txt"}, {"crash": "Out of memory"}], [{"say": "Back."}]]),
    );
    let ran = guest.run(&[]).exits(0);
    assert_eq!(
        ran.events("agent_crashed")[0]["cause"],
        "it exited with code 9 during its turn. Its last output: Out of memory"
    );
    assert_has(&guest.prompts()[1], "Your last turn was cut off");
    assert_eq!(ran.result()["changed_files"], json!(["a.txt"]));
}

#[test]
fn one_that_keeps_failing_is_given_up() {
    let project = project();
    let guest = Guest::new(&project, json!([[{"error": {"code": -32603, "message": "Overloaded"}}]]));
    assert_has(
        &summary(&guest.run(&[]).exits(1)),
        "crashed 4 times and was given up. The last cause: it failed: Overloaded",
    );
}

#[test]
fn one_that_hangs_is_ended_and_restarted() {
    let project = project();
    project.settings("limits: {hang_timeout: 3s}");
    let ran = Guest::new(&project, json!([[{"hang": true}], [{"run": "sleep 5; echo new >a.txt"}]]))
        .run(&[])
        .exits(0);
    // A command that is at work is no hang.
    let [crash] = &ran.events("agent_crashed")[..] else { panic!("{}", ran.stdout) };
    assert_eq!(crash["cause"], "it hung for 3s");
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn its_calls_count_as_steps() {
    let project = project();
    let calls = json!([[{"run": "true"}, {"run": "true"}, {"run": "sleep 987"}]]);
    let ran = Guest::new(&project, calls).run(&["--max-steps", "2"]);
    assert_eq!(ran.result()["status"], "limit");
    assert_has(&summary(&ran), "reached its limit of 2 steps");
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_killed_run_is_resumed_in_the_same_session_and_can_be_undone() {
    let project = project();
    let guest =
        Guest::new(&project, json!([[{"run": "echo new >a.txt"}, {"hang": true}], [{"run": "echo >b.txt"}]]));
    let started = guest.start(&[]);
    wait_until("it has written", || started.stdout().contains("call_ended"));
    started.kill();
    wait_until("it is gone", || project.processes().is_empty());
    let ran = project.crewhand(&["resume", "--json"]).exits(0);
    assert_has(&guest.log(), "session/load");
    assert_eq!(ran.result()["changed_files"], json!(["a.txt", "b.txt"]));
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn stray_output_and_requests_do_not_stop_it() {
    let project = project();
    let actions = json!([[{"print": "Welcome!"}, {"run": "echo new >a.txt"}], []]);
    assert!(Guest::new(&project, actions).run(&[]).exits(0).events("agent_crashed").is_empty());
    let guest =
        Guest::new(&project, json!([[{"request": "fs/read_text_file"}, {"run": "echo newer >a.txt"}]]));
    guest.run(&[]).exits(0);
    assert_has(&guest.log(), "-32601");
}

#[test]
fn a_missing_program_blocks_the_run_with_its_fix() {
    let project = project();
    let guest = Guest::new(&project, json!([]));
    save_role(&project, "guest", "command: no-such-agent acp");
    let ran = guest.run(&[]);
    assert_eq!(ran.result()["status"], "blocked");
    assert_has(&summary(&ran), "no-such-agent: command not found\nInstall it");
}

#[test]
fn one_that_is_not_signed_in_blocks_the_run_with_its_fix() {
    let project = project();
    let ran = Guest::new(&project, json!([[{"error": {"code": -32000, "message": "Log in"}}]])).run(&[]);
    assert_eq!(ran.result()["status"], "blocked");
    assert_has(&summary(&ran), "under `sign_in`");
}

#[test]
fn a_budget_is_refused_since_it_could_not_be_kept() {
    let project = project();
    assert_has(&Guest::new(&project, json!([])).run(&["--max-cost", "1"]).exits(2).stderr, "cannot be kept");
}

#[test]
fn a_planner_with_a_budget_is_not_offered_it() {
    let project = project();
    Guest::new(&project, json!([]));
    let model = Model::new(|_| done());
    project.run(&model, &[]);
    assert_has(&model.last_of("planner").text(), "- guest: Be brief.");
    project.run(&model, &["--max-tokens", "99999"]);
    assert_lacks(&model.last_of("planner").text(), "guest");
}

#[test]
fn it_does_a_batch_with_no_model() {
    let project = project();
    Guest::new(&project, json!([[{"run": "echo new >a.txt"}]]));
    let tasks = project.scratch.join("tasks.jsonl");
    std::fs::write(&tasks, r#"{"id": "one", "task": "Renew", "agent": "guest", "check": "grep new a.txt"}"#)
        .unwrap();
    let out = project.scratch.join("out");
    let args = [
        "batch",
        tasks.to_str().unwrap(),
        "--out",
        out.to_str().unwrap(),
        "--permissions",
        "auto",
        "--apply",
    ];
    project.crewhand(&args).exits(0);
    assert_eq!(project.read("a.txt"), "new\n");
}

#[test]
fn its_question_reaches_the_editor() {
    let project = project();
    Guest::new(&project, json!([[{"run": "touch b.txt", "ask": true}, {"say": "Made."}]]));
    let model = Model::new(|_| done());
    let mut client = Client::open(&project, &model, &["--agent", "guest"]);
    let turn = client.begin("Make b.");
    for asked in ["outside_agent python3", "touch b.txt"] {
        let question = client.question();
        assert_has(question["params"]["toolCall"]["title"].as_str().unwrap(), asked);
        client.choose(&question, "allow_once");
    }
    client.answer_to(turn);
    assert!(project.has("b.txt"));
    assert_eq!(client.said(), "Made.");
}
