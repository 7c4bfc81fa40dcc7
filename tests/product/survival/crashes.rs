//! Agents, the broker and the gateway crash or hang, and the run goes on.

use crate::harness::*;

fn faulty(plan: &str) -> Project {
    Project::new(&[]).with_env("CREWHAND_FAULT", plan)
}

fn two_coders() -> Model {
    let plan =
        json!([{"id": "a", "role": "coder", "brief": "x"}, {"id": "b", "role": "coder", "brief": "x"}]);
    let work = |name| vec![shell(&format!("echo 1 >> {name}")), shell(&format!("echo 2 >> {name}")), done()];
    Model::script([("planner", vec![dispatch(plan), done()]), ("a", work("a")), ("b", work("b"))])
}

#[test]
fn an_agent_that_panics_or_hangs_goes_on_from_the_journal() {
    for (fault, cause) in [
        ("agent:a=panic@4", "panicked"),
        ("agent:a=hang@4", "hung for 6s"),
        ("agent:planner=panic@2", "panicked"),
    ] {
        let project = faulty(fault);
        let model = two_coders();
        if fault.contains("hang") {
            // Long enough that a busy machine makes no other agent look hung.
            project.settings("limits: {hang_timeout: 6s}");
        }
        let crashes = project.run(&model, &[]).exits(0).events("agent_crashed");
        assert_has(crashes[0]["cause"].as_str().unwrap(), cause);
        assert_eq!([project.read("a"), project.read("b")], ["1\n2\n", "1\n2\n"]);
        assert_eq!(model.requests().len(), 8, "a reply was asked for twice");
    }
}

#[test]
fn past_the_cap_the_subtask_fails_its_sibling_succeeds_and_the_planner_hears_why() {
    let project = faulty("agent:a=panic@3+");
    let model = two_coders();
    let ran = project.run(&model, &[]).exits(0);
    assert_eq!(ran.events("agent_crashed").len(), 4);
    assert_eq!(
        ran.result()["subtasks"].as_array().unwrap().iter().map(|s| &s["status"]).collect::<Vec<_>>(),
        ["failure", "success"]
    );
    let report = &model.last_of("planner").results()[0];
    assert_has(report, "crashed 4 times");
    assert_has(report, "NOT merged");
    assert_eq!(ran.result()["changed_files"], json!(["b"]));
}

#[test]
fn a_top_agent_that_keeps_crashing_fails_the_run() {
    faulty("agent:coder=panic@1+").run_coder(&Model::coder([done()]), &[]).exits(1);
}

#[test]
fn a_crash_of_the_broker_is_survived() {
    let project = faulty("broker=panic@2");
    let model = Model::coder([shell("echo 1 >> a"), shell("echo 2 >> a"), done()]);
    let crashes = project.run_coder(&model, &[]).exits(0).events("agent_crashed");
    assert_has(crashes[0]["cause"].as_str().unwrap(), "broker");
    assert_eq!(project.read("a"), "1\n2\n");
}

#[test]
fn a_crashed_broker_loses_its_commands_and_connections_and_opens_them_again() {
    let project = faulty("broker=panic@2");
    let starts = project.scratch.join("starts");
    let server = format!("echo >> {}; exec {}", starts.display(), installed("mcp/bin/mcp-server-time"));
    project.settings(&json!({"mcpServers": {"time": {"command": "sh", "args": ["-c", server]}}}).to_string());
    let model = Model::coder([
        call("shell", json!({"command": "echo $$ > pid; exec sleep 600", "background": true})),
        shell("while kill -0 $(cat pid); do sleep 0.05; done 2>/dev/null; echo it has ended"),
        call("time__get_current_time", json!({"timezone": "UTC"})),
        done(),
    ]);
    let ran = project.run_coder(&model, &[]).exits(0);
    let results = model.last_of("coder").results();
    assert_has(&results[1], "it has ended");
    assert_has(&results[2], "datetime");
    assert_eq!(std::fs::read_to_string(starts).unwrap(), "\n\n");
    assert_has(&ran.warnings(), "broker crashed");
}

#[test]
fn a_crashed_gateway_forgets_what_it_learnt_and_learns_it_again() {
    let refusals_under = |plan| {
        let is_refused = |request: &Request| request.body.get("stream_options").is_some();
        let model = Model::new(move |request| match request.step() {
            _ if is_refused(request) => status(400, "Unknown parameter: 'stream_options'"),
            step @ ..10 => shell(&format!("echo {step} >> a")),
            _ => done(),
        });
        let project = faulty(plan);
        project.run_coder(&model, &[]).exits(0);
        assert_eq!(project.read("a").lines().count(), 10);
        model.requests().iter().filter(|request| is_refused(request)).count()
    };
    assert_eq!(refusals_under(""), 1);
    assert_eq!(refusals_under("gateway=panic@15"), 2);
}

#[test]
fn a_crash_of_the_gateway_on_any_message_costs_no_reply() {
    for message in 1..=8 {
        let project = faulty(&format!("gateway=panic@{message}"));
        let model = two_coders();
        let ran = project.run(&model, &[]).exits(0);
        assert_has(&ran.stderr, "injected fault at gateway");
        assert_eq!([project.read("a"), project.read("b")], ["1\n2\n", "1\n2\n"]);
        assert_eq!(model.requests().len(), 8, "a reply was asked for twice");
    }
}

#[test]
fn a_gateway_that_keeps_crashing_ends_the_run_with_that_reason() {
    let ran = faulty("gateway=panic@1+").run_coder(&Model::coder([done()]), &[]).exits(2);
    assert_has(&(ran.stdout + &ran.stderr), "gateway crashed 4 times");
}

#[test]
fn a_crashed_agents_processes_end_and_its_open_call_is_not_repeated() {
    let start = call("shell", json!({"command": "echo $$ > pid; exec sleep 1000", "background": true}));
    let look = shell("until [ -s pid ]; do sleep 0.01; done");
    let model =
        Model::coder([start, look, shell("touch late"), shell("kill -0 $(cat pid) || echo gone"), done()]);
    let project = faulty("tool=panic@3");
    project.run_coder(&model, &[]).exits(0);
    let results = model.last_of("coder").results();
    assert_has(&results[2], "Outcome unknown");
    assert_has(&results[3], "gone");
    assert!(!project.has("late"));
}

#[test]
fn a_journal_that_cannot_grow_fails_the_run_and_it_resumes() {
    let project = Project::plain(&[]);
    let model = Model::coder([write("a", &"x".repeat(200_000)), done()]);
    let run =
        format!("{EXECUTABLE} run Task --agent coder --permissions full --model m --base-url {}", model.url);
    let line = format!("ulimit -f 64; exec {run}");
    let ran = project.start(project.program("sh").args(["-c", &line])).wait().exits(1);
    assert_has(&ran.stdout, "Cannot write the journal");
    project.resume(&model, &[]).exits(0);
    assert_eq!(project.read("a").len(), 200_000);
}
