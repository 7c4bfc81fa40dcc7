//! The API, with no browser.

use super::*;
use rustix::process::Signal;

#[test]
fn only_the_token_from_this_site_opens_it() {
    let project = Project::new(&[]);
    let model = Model::coder([done()]);
    let server = Server::start(&project, &model, &[]);
    let host = format!("Host: {}\r\n", server.address);
    let token = &server.token;
    assert!(server.address.starts_with("127.0.0.1:"));
    assert_eq!(server.get("runs").json(200), json!([]));
    assert_eq!(server.send(&format!("GET /api/runs?token={token}"), &host, "").json(200), json!([]));
    assert_has(&server.send(&format!("GET /?token={token}"), &host, "").body, "<title>crewhand");
    for request in
        ["GET /", "GET /api/runs", "GET /api/runs?token=", "GET /api/runs?token=0", "POST /api/runs"]
    {
        assert_eq!(server.send(request, &host, "").status, 401, "{request}");
    }
    assert_has(&server.send("GET /", &host, "").body, "open the whole link");
    let start = format!("POST /api/runs?token={token}");
    for headers in ["Host: other.example\r\n".into(), format!("{host}Origin: http://other.example\r\n")] {
        assert_eq!(server.send(&start, &headers, r#"{"task": "Do it"}"#).status, 403, "{headers}");
    }
    assert!(project.runs().is_empty());

    let taken = project.crewhand(&["serve", "--port", server.address.split_once(':').unwrap().1]).exits(2);
    assert_has(&taken.stderr, "--port");
    let nested = project.start(project.command(&["serve", "--port", "0"]).env("CREWHAND_RUN", "1")).wait();
    assert_has(&nested.exits(2).stderr, "inside a crewhand run");
}

#[test]
fn a_bad_request_says_what_to_do_and_starts_nothing() {
    let project = Project::new(&[]);
    let model = Model::coder([done()]);
    let server = Server::start(&project, &model, &["--permissions", "read-only"]);
    for (body, cause) in [
        (json!({"task": " "}), "empty"),
        (json!({"task": "Do it", "checks": [""]}), "always pass"),
        (json!({"task": "Do it", "check": "true"}), "unknown field `check`"),
        (json!({"task": "Do it", "agent": "codr"}), "no role `codr`"),
        (json!({"task": "Do it", "permissions": "full"}), "--permissions"),
        (json!("Do it"), "not understood"),
    ] {
        assert_has(server.post("runs", body).json(400)["error"].as_str().unwrap(), cause);
    }
    assert!(project.runs().is_empty() && model.requests().is_empty());

    // A run of the server's own would take a stop for as long as it is closing, after its result.
    project.run_coder(&model, &[]).exits(0);
    let run = server.newest_is("success");
    std::fs::create_dir_all(project.runs()[0].join("output")).unwrap();
    std::fs::write(project.runs()[0].join("output/notes.png"), "text").unwrap();
    for path in ["nothing/events".into(), "..%2Fruns/diff".into(), format!("{run}/pictures/notes.png")] {
        server.get(&format!("runs/{path}")).json(404);
    }
    server.get(&format!("runs/{run}/stop")).json(405);
    server.get("nothing").json(404);
    server.get(&format!("runs/{run}/events?after=last")).json(400);
    server.post(&format!("runs/{run}/stop"), json!({})).json(409);
    server.post("runs", json!("x".repeat(4 << 20))).json(413);
}

#[test]
fn a_script_starts_a_task_answers_its_questions_and_reads_the_result() {
    let project = Project::new(&[]);
    let model = Model::coder([shell("echo 1 > first"), shell("echo 2 > second"), done()]);
    let server = Server::start(&project, &model, &[]);
    let run = server.begin();
    let question = |about: &str| {
        let state = server.first(&run, |event| event["questions"][0]["text"] == about);
        format!("runs/{run}/questions/{}", state["questions"][0]["id"])
    };
    let first = question("echo 1 > first");
    assert_eq!(server.get("runs").json(200)[0]["asking"], true);
    server.post(&first, json!({"answer": "text", "text": "yes"})).json(400);
    server.post(&first, json!({"answer": "no", "text": "use the second"})).json(200);
    let second = question("echo 2 > second");
    server.post(&first, json!({"answer": "once"})).json(404);
    server.post(&second, json!({"answer": "once"})).json(200);

    assert_eq!(server.first(&run, |event| event["type"] == "result")["changed_files"], json!(["second"]));
    assert_has(&model.last_of("coder").text(), "use the second");
    assert_eq!(server.get(&format!("runs/{run}/diff")).body, project.crewhand(&["show", "--diff"]).stdout);

    let journal = std::fs::read_to_string(project.runs()[0].join("journal.jsonl")).unwrap();
    let headers = server.credentials() + "Last-Event-ID: 3\r\n";
    let rest = server.send(&format!("GET /api/runs/{run}/events"), &headers, "").body;
    let sent: Vec<_> = rest.split("\n\n").filter(|event| event.starts_with("id: ")).collect();
    let due: Vec<_> =
        journal.lines().zip(1..).skip(3).map(|(line, id)| format!("id: {id}\ndata: {line}")).collect();
    assert_eq!(sent, due);
}

#[test]
fn a_run_from_a_terminal_is_followed_stopped_and_resumed() {
    let project = Project::new(&[]);
    let model = Model::coder([shell("touch ../acted; sleep 900"), write("after", "resumed\n"), done()]);
    let server = Server::start(&project, &model, &[]);
    let terminal = project.launch(&model, "run", &["Do it", "--agent", "coder"]);
    let run = server.newest_is("running");
    server.first(&run, |event| event["type"] == "call_started");
    server.post(&format!("runs/{run}/resume"), json!({})).json(409);
    server.post(&format!("runs/{run}/stop"), json!({})).json(202);
    assert_eq!(terminal.wait().exits(130).result()["status"], "interrupted");

    server.post(&format!("runs/{run}/resume"), json!({"message": "Be quick"})).json(202);
    assert_eq!(server.newest_is("success"), run);
    assert_eq!(project.read("after"), "resumed\n");
    assert_has(&model.last_of("coder").text(), "Be quick");
}

#[test]
fn a_process_with_other_runs_is_not_signalled_and_closing_it_leaves_nothing() {
    let project = Project::new(&[]);
    let model = Model::coder([shell("sleep 900")]);
    let owner = Server::start(&project, &model, &["--permissions", "full"]);
    let other = Server::start(&project, &model, &[]);
    let run = owner.begin();
    let sleeps = || project.processes().iter().any(|line| line == "sleep 900");
    wait_until("the command runs", sleeps);
    let refusal = other.post(&format!("runs/{run}/stop"), json!({})).json(409);
    assert_has(refusal["error"].as_str().unwrap(), &format!("Process {}", owner.process.child.id()));
    assert!(sleeps());

    owner.process.signal(Signal::TERM);
    owner.process.wait().exits(143);
    assert_eq!(other.first(&run, |event| event["type"] == "result")["status"], "interrupted");
    assert!(!sleeps());
}

#[test]
fn a_killed_run_and_a_damaged_one_are_listed_as_such() {
    let project = Project::new(&[]);
    let model = Model::coder([Response::Stall]);
    let server = Server::start(&project, &model, &[]);
    let terminal = project.launch(&model, "run", &["Do it", "--agent", "coder"]);
    server.newest_is("running");
    terminal.kill();
    server.newest_is("interrupted");
    let mut journal =
        std::fs::File::options().append(true).open(project.runs()[0].join("journal.jsonl")).unwrap();
    writeln!(journal, "{}", json!({"type": "unheard_of"})).unwrap();
    server.newest_is("damaged");
}
