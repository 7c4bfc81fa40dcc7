//! The API's requests that steer, resume, undo and find runs.

use super::*;

fn two_subtasks() -> Model {
    let plan = ["left", "right"].map(|id| json!({"id": id, "role": "coder", "brief": "Work"}));
    Model::script([
        ("planner", vec![dispatch(json!(plan)), Response::Stall]),
        ("coder", vec![Response::Stall]),
    ])
}

#[test]
fn steering_that_cannot_be_done_says_why() {
    let project = Project::new(&[]);
    let model = two_subtasks();
    let server = Server::start(&project, &model, &[]);
    let other = Server::start(&project, &model, &[]);
    let started = server.post("runs", json!({"task": "Do it"})).json(202);
    let run = started["run"].as_str().unwrap();
    server.first(run, |event| event["subtasks"] == json!([["left", "running"], ["right", "running"]]));
    let path = |rest: &str| format!("runs/{run}/subtasks/{rest}");
    let hello = || json!({"text": "Hello"});

    assert_eq!(server.post(&path("lefft/message"), hello()).json(404)["fix"], "Did you mean `left`?");
    server.post(&path("left/message"), json!({"text": " "})).json(400);
    server.post(&path("left/message"), json!({"message": "Hello"})).json(400);
    assert_eq!(other.post(&path("left/stop"), json!({})).json(409)["error"], "Another process has this run.");
    server.post(&format!("runs/{run}/undo"), json!({})).json(409);

    server.post(&path("left/stop"), json!({})).json(202);
    server.first(run, |event| event["subtasks"] == json!([["left", "stopped"], ["right", "running"]]));
    server.post(&path("left/message"), hello()).json(409);
    server.post(&format!("runs/{run}/stop"), json!({})).json(202);
    server.newest_is("interrupted");
    server.post(&path("right/message"), hello()).json(409);
}

/// Sends a finished run a message, and waits for its next result.
fn continue_run(server: &Server, project: &Project, run: &str) {
    server.post(&format!("runs/{run}/resume"), json!({"message": "Write it"})).json(202);
    server.first(run, |event| {
        event["status"].as_str().is_some_and(|it| it != "running") && event["waits"].is_object()
    });
    wait_until("the server lets go of the run", || {
        std::fs::File::open(project.runs()[0].join("journal.jsonl")).unwrap().try_lock_shared().is_ok()
    });
}

#[test]
fn the_mode_of_a_server_holds_only_on_that_server() {
    let project = Project::new(&[]);
    let model = Model::coder([done(), write("first", ""), done(), write("second", ""), done()]);
    project.run_coder(&model, &["--permissions", "read-only"]).exits(0);
    let permissive = Server::start(&project, &model, &["--permissions", "full"]);
    let run = permissive.newest_is("success");
    continue_run(&permissive, &project, &run);
    continue_run(&Server::start(&project, &model, &[]), &project, &run);

    assert!(project.has("first"));
    assert!(!project.has("second"));
    let resumes = project.crewhand(&["show", "--json"]).events("resumed");
    assert_eq!(resumes.iter().map(|it| &it["order"]["mode"]).collect::<Vec<_>>(), ["full", "read-only"]);
}

#[test]
fn a_bad_limit_resumes_nothing() {
    let project = Project::new(&[]);
    let model = Model::coder([finish("failure", "No.")]);
    project.run_coder(&model, &[]).exits(1);
    let server = Server::start(&project, &model, &[]);
    let path = format!("runs/{}/resume", server.newest_is("failure"));
    for body in [
        json!({"max_tokens": 0}),
        json!({"max_cost": -1}),
        json!({"timeout": "soon"}),
        json!({"checks": [" "]}),
        json!({"tokens": 5}),
    ] {
        server.post(&path, body).json(400);
    }
    assert_eq!(project.crewhand(&["show", "--json"]).events("resumed").len(), 0);
}

#[test]
fn an_undo_can_go_back_to_one_call() {
    let project = Project::new(&[]);
    let model = Model::coder([write("first", "1"), write("second", "2"), done()]);
    project.run_coder(&model, &[]).exits(0);
    let server = Server::start(&project, &model, &[]);
    let path = format!("runs/{}/undo", server.newest_is("success"));
    server.post(&path, json!({"redo": true})).json(409);
    assert_has(server.post(&path, json!({"to": 2})).json(200)["report"].as_str().unwrap(), "removed  second");
    assert!(project.has("first"));
    assert!(!project.has("second"));
}

#[test]
fn only_saved_output_is_served_as_output() {
    let project = Project::new(&[("private.log", "private")]);
    let model = Model::coder([shell("seq 9000"), done()]);
    project.run_coder(&model, &[]).exits(0);
    std::os::unix::fs::symlink(project.dir.join("private.log"), project.runs()[0].join("output/link.log"))
        .unwrap();
    let server = Server::start(&project, &model, &[]);
    let output = format!("runs/{}/output", server.newest_is("success"));
    assert_eq!(server.get(&format!("{output}?text=4567")).json(200), json!(["coder-1.log"]));
    assert_eq!(server.get(&format!("{output}/coder-1.log")).body.lines().count(), 9_000);
    assert_eq!(server.get(&format!("{output}?text=private")).json(200), json!([]));
    for name in ["link.log", "..%2Fjournal.jsonl", "..%2F..%2F..%2F..%2Fproject%2Fprivate.log"] {
        server.get(&format!("{output}/{name}")).json(404);
    }
}

#[test]
fn a_filter_reaches_the_oldest_of_two_thousand_runs() {
    let project = Project::new(&[]);
    write_runs(&project, 2_000);
    let server = Server::start(&project, &Model::coder([done()]), &[]);
    let tasks = |query: &str| {
        let runs = server.get(&format!("runs?{query}")).json(200);
        runs.as_array().unwrap().iter().map(|run| run["task"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(tasks("limit=2"), ["Task 1999", "Task 1998"]);
    assert_eq!(tasks("status=success,limit&until=1578200000000"), ["Task 3", "Task 1"]);
    assert_has(server.get("runs?status=good").json(400)["fix"].as_str().unwrap(), "success");
}

/// Asks for a resume while the journal has this lock, which is then given up.
fn is_resumed_after(lock: fn(&std::fs::File) -> std::io::Result<()>) {
    let project = Project::new(&[]);
    let model = Model::coder([finish("blocked", "Which one?"), done()]);
    project.run_coder(&model, &[]).exits(5);
    let server = Server::start(&project, &model, &[]);
    let run = server.newest_is("blocked");
    let journal = std::fs::File::open(project.runs()[0].join("journal.jsonl")).unwrap();
    lock(&journal).unwrap();
    let mut answer = server.open(&format!("POST /api/runs/{run}/resume"), &server.credentials(), "{}");
    answer.get_ref().set_read_timeout(Some(std::time::Duration::from_millis(500))).unwrap();
    assert!(answer.fill_buf().is_err(), "it was answered while the journal was locked");
    journal.unlock().unwrap();
    server.newest_is("success");
}

#[test]
fn a_run_that_is_still_closing_is_resumed_once_it_has_closed() {
    // A run keeps this lock after its result, for as long as its servers and desktops take to close.
    is_resumed_after(std::fs::File::lock);
}

#[test]
fn a_look_at_whether_a_run_is_running_does_not_refuse_its_resume() {
    // An open page takes this lock for a moment, ten times a second.
    is_resumed_after(std::fs::File::lock_shared);
}
