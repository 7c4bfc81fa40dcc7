//! The life of a server that is a child process: starting, failing, dying and ending.

use super::*;

fn five(role: &str) -> Response {
    dispatch((1..=5).map(|n| json!({"id": format!("t{n}"), "role": role, "brief": "Work"})).collect())
}

#[test]
fn five_agents_share_one_process_and_none_is_left() {
    let project = with_awkward(&[], json!({}));
    let model =
        Model::script([("planner", vec![five("coder"), done()]), ("coder", vec![plain("s__where"), done()])]);
    project.run(&model, &["--jobs", "5"]).exits(0);
    assert_eq!((received(&project, "start").len(), received(&project, "tools/call").len()), (1, 5));
    assert_has(&model.last_of("t5").news(), &format!("\"cwd\": {}", json!(project.dir)));
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_server_that_mentions_the_workspace_runs_once_in_each() {
    let project = with_awkward(&["${workspace}"], json!({}));
    let two = dispatch(
        json!([{"id": "a", "role": "coder", "brief": "A"}, {"id": "b", "role": "coder", "brief": "B"}]),
    );
    let model = Model::script([("planner", vec![two, done()]), ("coder", vec![plain("s__where"), done()])]);
    project.run(&model, &["--jobs", "2"]).exits(0);
    let [a, b] = ["a", "b"].map(|id| serde_json::from_str::<Value>(&model.last_of(id).results()[0]).unwrap());
    assert_eq!((&a["cwd"], &b["cwd"]), (&a["args"][0], &b["args"][0]));
    assert!(a["cwd"] != b["cwd"] && a["cwd"] != json!(project.dir), "{a} {b}");
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn an_exclusive_server_serves_one_subtask_at_a_time() {
    let project = with_awkward(&[], json!({"exclusive": true}));
    let model = Model::new(|request| match (request.role(), request.step()) {
        ("planner", 0) => five("coder"),
        ("coder", step @ 0..3) => call("s__echo", json!({"who": request.who(), "step": step})),
        _ => done(),
    });
    project.run(&model, &["--jobs", "5"]).exits(0);
    let mut turns: Vec<_> = received(&project, "tools/call")
        .iter()
        .map(|call| call["params"]["arguments"]["who"].clone())
        .collect();
    assert_eq!(turns.len(), 15);
    turns.dedup();
    assert_eq!(turns.len(), 5, "{turns:?}");
}

#[test]
fn a_banner_a_megabyte_of_stderr_and_pages_of_tools_work() {
    let project = with_awkward(&["noisy", "paged", "many"], json!({}));
    let listed = project.crewhand(&["mcp", "list"]).exits(0);
    assert_eq!(listed.stdout.matches("s__").count(), 151);
    assert_eq!(received(&project, "tools/list").len(), 76);
    assert_lacks(&listed.stderr, "chatter");
}

#[test]
fn every_older_revision_is_greeted_without_a_probe() {
    for flags in [&["bare"][..], &["protocol=2025-03-26"], &["protocol=2025-06-18"], &["protocol=2025-11-25"]]
    {
        let project = with_awkward(flags, json!({}));
        assert_eq!(project.crewhand(&["mcp", "call", "s", "echo", "{}"]).exits(0).stdout, "echo got {}\n");
        assert_eq!(received(&project, "server/discover"), [Value::Null; 0]);
    }
}

#[test]
fn a_server_that_leaves_between_calls_is_started_again() {
    let project = with_awkward(&[], json!({}));
    let last = coder_calls(&project, [calls([("s__leave", json!({})), ("s__echo", json!({}))])]);
    assert_eq!(last.results(), ["leave got {}", "echo got {}"]);
    assert_eq!((received(&project, "start").len(), received(&project, "tools/call").len()), (2, 2));
}

#[test]
fn a_call_in_flight_when_the_server_dies_is_reported_and_not_repeated() {
    let project = with_awkward(&[], json!({}));
    let results = coder_calls(&project, [plain("s__die"), plain("s__echo")]).results();
    for part in ["outcome is unknown", "exited with code 1", "out of cheese"] {
        assert_has(&results[0], part);
    }
    assert_eq!(results[1], "echo got {}");
    assert_eq!(received(&project, "tools/call").len(), 2);
}

#[test]
fn silence_times_out_and_is_cancelled_but_progress_keeps_a_call_alive() {
    let project = with_awkward(&[], json!({"timeout": "3s"}));
    let results = coder_calls(&project, [plain("s__hang"), plain("s__crawl")]).results();
    assert_has(&results[0], "no answer within 3s");
    assert_eq!(results[1], "crawl got {}");
    let cancelled = received(&project, "notifications/cancelled");
    assert_eq!(cancelled.len(), 1);
    assert_eq!(cancelled[0]["params"]["requestId"], received(&project, "tools/call")[0]["id"]);
}

#[test]
fn progress_is_shown_at_a_terminal() {
    let project = with_awkward(&[], json!({}));
    let model = Model::coder([plain("s__crawl"), done()]);
    let run = [
        "run",
        "Work",
        "--agent",
        "coder",
        "--permissions",
        "full",
        "--base-url",
        &model.url,
        "--model",
        "m",
    ];
    assert_has(&attended(&project.with_env("TERM", "xterm"), "", &run).exits(0).stdout, "/20 crawling");
}

#[test]
fn an_interrupted_run_cancels_its_call() {
    let project = with_awkward(&[], json!({}));
    let run = project.launch(&Model::coder([plain("s__hang")]), "run", &["Work", "--agent", "coder"]);
    wait_until("the call arrives", || !received(&project, "tools/call").is_empty());
    run.signal(rustix::process::Signal::INT);
    run.wait().exits(130);
    assert_eq!(received(&project, "notifications/cancelled").len(), 1);
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_message_over_the_limit_is_refused_and_the_server_stays() {
    let project = with_awkward(&[], json!({}));
    let results =
        coder_calls(&project, [call("s__long", json!({"lines": 1_000_000})), plain("s__echo")]).results();
    assert_has(&results[0], "over the limit of 16 MB");
    assert_eq!((&*results[1], received(&project, "start").len()), ("echo got {}", 1));
}

#[test]
fn a_start_is_tried_three_times() {
    let project = with_awkward(&["flaky"], json!({}));
    assert_eq!(coder_calls(&project, [plain("s__echo")]).results(), ["echo got {}"]);
    assert_eq!(received(&project, "start").len(), 3);
}

#[test]
fn a_required_server_that_fails_stops_the_run_with_the_likely_cause() {
    let project = Project::new(&[]);
    for (entry, expected) in [
        (json!({"command": "no-such-server"}), &["`no-such-server` is not on the PATH", "Install it"][..]),
        (json!({"command": "npx -y thing"}), &["put its arguments in `args`"]),
        (
            json!({"command": "sh", "args": ["-c", "echo no key given >&2; exit 7"]}),
            &["code 7", "  no key given"],
        ),
        (json!({"command": "sh", "env": {"A": "${UNSET}"}}), &["UNSET is not set"]),
        (json!({"args": []}), &["neither `command` nor `url`"]),
        (awkward(&project, &["protocol=1999-01-01"], json!({})), &["protocol version 1999-01-01"]),
        (awkward(&project, &["mute"], json!({"startup_timeout": 1})), &["within 1s", "wrong transport"]),
    ] {
        set_servers(&project, json!({"broken": entry}));
        let model = Model::coder([done()]);
        let ran = project.run_coder(&model, &[]).exits(2);
        expected.iter().chain(&["`broken`"]).for_each(|part| assert_has(&ran.stderr, part));
        assert!(model.requests().is_empty() && project.processes().is_empty());
    }
}

#[test]
fn optional_servers_that_fail_or_hang_are_skipped_with_a_warning() {
    let project = Project::new(&[]);
    // The harness gives up long before this one would.
    let mute = awkward(&project, &["mute"], json!({"optional": true, "startup_timeout": "1h"}));
    let absent = json!({"command": "no-such-server", "optional": true});
    let off = json!({"command": "no-such-server", "disabled": true});
    set_servers(
        &project,
        json!({"mute": mute, "absent": absent, "off": off, "s": awkward(&project, &[], json!({}))}),
    );
    let model = Model::coder([plain("s__echo"), done()]);
    let warnings = project.run_coder(&model, &[]).exits(0).warnings();
    assert_has(&warnings, "`mute` is not up");
    assert_has(&warnings, "`absent` is not available");
    assert_lacks(&warnings, "`off`");
    assert_eq!(model.last_of("coder").results(), ["echo got {}"]);
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn servers_start_side_by_side() {
    let project = Project::new(&[]);
    // Each comes up only once the other has been started.
    let waiting = |own: &str, other: &str| {
        let inner = awkward(&project, &[], json!({}));
        let script = format!("touch {own}; until [ -e {other} ]; do sleep 0.05; done; exec \"$0\" \"$@\"");
        json!({"command": "sh", "args": ["-c", script, inner["command"], inner["args"][0], inner["args"][1]]})
    };
    set_servers(&project, json!({"a": waiting("a", "b"), "b": waiting("b", "a")}));
    assert_eq!(coder_calls(&project, [plain("a__echo"), plain("b__echo")]).results(), ["echo got {}"; 2]);
}

#[test]
fn a_server_gets_its_own_variables_and_no_model_key() {
    let env = json!({"GREETING": "${WORD} ${UNSET:-there}", "API_TOKEN": "${MINE}"});
    let project = with_awkward(&[], json!({"env": env}))
        .with_env("WORD", "hello")
        .with_env("MINE", "tok-0123456789")
        .with_env("OPENAI_API_KEY", "sk-0123456789");
    let ask = |name| call("s__where", json!({"name": name}));
    let results = coder_calls(&project, ["GREETING", "OPENAI_API_KEY", "API_TOKEN"].map(ask)).results();
    assert_has(&results[0], "\"env\": \"hello there\"");
    assert_has(&results[1], "\"env\": null");
    assert_has(&results[2], "\"env\": \"{{secret:API_TOKEN}}\"");
}

#[test]
fn a_projects_mcp_json_counts_once_it_is_trusted() {
    let project = Project::new(&[]);
    let servers = json!({"mcpServers": {"s": awkward(&project, &[], json!({"type": "stdio"}))}});
    project.write(".mcp.json", format!("\u{feff}{servers:#}").replace('\n', "\r\n"));
    assert!(!coder_calls(&project, []).tools().contains(&"s__echo"));
    assert_eq!(received(&project, "start").len(), 0);
    project.crewhand(&["trust"]).exits(0);
    assert_eq!(coder_calls(&project, [plain("s__echo")]).results(), ["echo got {}"]);
}
