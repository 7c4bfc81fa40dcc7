//! OpenTelemetry traces, as a receiver on OpenTelemetry's own message types decodes them.

use super::*;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const KEY: &str = "4fA9qZ7xLm2Rv8Kp4fA9";

/// On a machine that is busy with other tests, a sound collector can be slow.
const EXIT_WAIT: (&str, &str) = ("OTEL_BSP_EXPORT_TIMEOUT", "30000");

struct Receiver(Started);

impl Receiver {
    /// Starts one, and points the project's commands at it.
    fn of(project: &mut Project) -> Self {
        let mut python = project.program(installed("otlp/bin/python"));
        let receiver = project.start(python.arg(source("tests/product/export/otlp_receiver.py")));
        wait_until("the receiver listens", || receiver.stdout().ends_with('\n'));
        project.env.push((ENDPOINT.into(), receiver.stdout().trim().into()));
        project.env.push((EXIT_WAIT.0.into(), EXIT_WAIT.1.into()));
        Self(receiver)
    }

    fn text(&self) -> String {
        self.0.stdout().split_once('\n').unwrap().1.into()
    }

    fn named(&self, name: &str) -> Vec<Value> {
        lines_of_json(&self.text()).into_iter().filter(|span| span["name"] == name).collect()
    }

    #[track_caller]
    fn only(&self, name: &str) -> Value {
        let [span] = self.named(name).try_into().unwrap_or_else(|_| panic!("{name}:\n{}", self.text()));
        span
    }

    /// A line for each span, with the names of its ancestors and of its failure.
    fn tree(&self) -> Vec<String> {
        let spans = lines_of_json(&self.text());
        let line = |span: &Value| {
            let parent = |span: &&Value| spans.iter().find(|other| other["id"] == span["parent"]);
            let family = std::iter::successors(Some(span), parent);
            let mut names: Vec<&str> = family.map(|span| span["name"].as_str().unwrap()).collect();
            names.reverse();
            names.extend(span["attributes"]["error.type"].as_str());
            names[1..].join(" > ")
        };
        let lines: std::collections::BTreeSet<String> = spans.iter().map(line).collect();
        lines.into_iter().collect()
    }
}

#[test]
fn a_crew_is_one_tree_of_agents_requests_calls_and_checks() {
    let mut project = Project::new(&[]);
    let receiver = Receiver::of(&mut project);
    let ran = project.run(&crew(), &["--check", "test -f a.txt"]).exits(0);
    assert_lacks(&ran.stderr, "Spans may be missing");
    assert_eq!(
        receiver.tree(),
        [
            "",
            "check before the work > check_failed",
            "invoke_agent planner",
            "invoke_agent planner > chat scripted",
            "invoke_agent planner > check",
            "invoke_agent planner > execute_tool dispatch",
            "invoke_agent planner > invoke_agent coder",
            "invoke_agent planner > invoke_agent coder > chat scripted",
            "invoke_agent planner > invoke_agent coder > execute_tool shell > tool_error",
            "invoke_agent planner > invoke_agent coder > execute_tool write",
        ]
    );
    let run = receiver.only("invoke_workflow crewhand");
    assert_eq!(run["resource"]["service.name"], "crewhand");
    assert_eq!(run["attributes"]["gen_ai.conversation.id"], ran.result()["run"]);
    assert_eq!(run["attributes"]["crewhand.verified"], true);
    for span in lines_of_json(&receiver.text()) {
        let times = [&run["start"], &span["start"], &span["end"], &run["end"]].map(Value::as_u64);
        assert!(times.is_sorted() && span["trace"] == run["trace"], "{span}");
    }
    let tokens = |span: &Value| span["attributes"]["gen_ai.usage.input_tokens"].as_u64();
    let total: u64 = lines_of_json(&receiver.text()).iter().filter_map(tokens).sum();
    assert_eq!(ran.result()["usage"]["input_tokens"], total);
}

#[test]
fn by_default_no_span_holds_what_anyone_wrote() {
    let mut project = Project::new(&[]);
    let receiver = Receiver::of(&mut project);
    project.run(&crew(), &["--check", "test -f a.txt"]).exits(0);
    receiver.only("execute_tool shell");
    for written in ["Do the task", ".txt", "first text", "second text", "Done."] {
        assert_lacks(&receiver.text(), written);
    }
}

#[test]
fn captured_content_has_its_secrets_masked() {
    let mut project = Project::new(&[]).with_env(CAPTURE, "true").with_env("DEPLOY_TOKEN", KEY);
    let receiver = Receiver::of(&mut project);
    project.run_coder(&Model::coder([shell(&format!("echo got {KEY}")), done()]), &[]).exits(0);
    let call = receiver.only("execute_tool shell");
    assert_has(
        call["attributes"]["gen_ai.tool.call.result"].as_str().unwrap(),
        "got {{secret:DEPLOY_TOKEN}}",
    );
    let request = &receiver.named("chat scripted")[0]["attributes"];
    assert_has(request["gen_ai.input.messages"].as_str().unwrap(), "Do the task");
    assert_has(request["gen_ai.output.messages"].as_str().unwrap(), r#""name":"shell""#);
    assert_lacks(&receiver.text(), KEY);
}

#[test]
fn the_headers_reach_the_collector_and_no_agent() {
    let headers = format!("Authorization=Bearer%20{KEY}");
    let mut project = Project::new(&[]).with_env("OTEL_EXPORTER_OTLP_HEADERS", &headers);
    let receiver = Receiver::of(&mut project);
    let model = Model::coder([shell("env >seen"), done()]);
    project.run_coder(&model, &[]).exits(0);
    assert_eq!(receiver.only("invoke_agent coder")["authorization"], format!("Bearer {KEY}"));
    assert_has(&project.read("seen"), ENDPOINT);
    assert_lacks(&project.read("seen"), KEY);
}

#[test]
fn a_run_continues_the_trace_of_traceparent() {
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let mut project = Project::new(&[]).with_env("TRACEPARENT", &format!("00-{trace}-b7ad6b7169203331-01"));
    let receiver = Receiver::of(&mut project);
    project.run_coder(&Model::coder([done()]), &[]).exits(0);
    let run = receiver.only("invoke_workflow crewhand");
    assert_eq!([&run["trace"], &run["parent"]], [trace, "b7ad6b7169203331"]);
}

#[test]
fn a_resume_is_a_new_trace_of_the_same_conversation() {
    let mut project = Project::new(&[]).with_env("OTEL_SERVICE_NAME", "nightly");
    let receiver = Receiver::of(&mut project);
    let model = Model::coder([finish("failure", "No."), done()]);
    project.run_coder(&model, &[]).exits(1);
    project.resume(&model, &[]).exits(0);
    let [first, second] = receiver.named("invoke_workflow crewhand").try_into().unwrap();
    assert_eq!([&first["failed"], &second["failed"]], [true, false]);
    assert_ne!(first["trace"], second["trace"]);
    assert_eq!(first["attributes"]["gen_ai.conversation.id"], second["attributes"]["gen_ai.conversation.id"]);
    assert_eq!(second["resource"]["service.name"], "nightly");
    assert_eq!(receiver.named("chat scripted").len(), 2);
}

#[test]
fn each_task_of_a_batch_is_a_trace() {
    let mut project = Project::new(&[(
        "tasks.yaml",
        "tasks: [{id: t, agent: coder, task: 'At {{item}}', each: [1, 2, 3]}]",
    )]);
    let receiver = Receiver::of(&mut project);
    project.launch(&Model::coder([done()]), "batch", &["tasks.yaml", "--out", "../out"]).wait().exits(0);
    assert_eq!(receiver.named("invoke_workflow crewhand").len(), 3);
}

fn sending_json_to(collector: &Model) -> Project {
    Project::new(&[])
        .with_env(ENDPOINT, collector.url.trim_end_matches("/v1"))
        .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
}

/// Runs a coder with a collector that gives this answer to spans in JSON.
fn with_collector(answer: Response, variables: &[(&str, &str)]) -> (Model, Ran) {
    let collector = Model::new(move |_| answer.clone());
    let project = sending_json_to(&collector);
    let project = variables.iter().fold(project, |project, (name, value)| project.with_env(name, value));
    (collector, project.run_coder(&Model::coder([done()]), &[]).exits(0))
}

#[test]
fn a_collector_that_hangs_is_not_waited_for() {
    let (_, ran) = with_collector(Response::Stall, &[("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")]);
    assert_has(&ran.stderr, "it did not answer in time");
}

#[test]
fn the_exit_gives_up_on_a_collector_that_hangs_from_the_start_or_after_its_first_answer() {
    for collector in [Model::any(|_| Response::Stall), Model::new(|_| Response::Stall)] {
        let ran = sending_json_to(&collector).run_coder(&Model::coder([done()]), &[]).exits(0);
        assert_has(&ran.stderr, "it did not answer in time");
    }
}

#[test]
fn a_collector_that_is_known_to_be_slow_is_waited_for() {
    // Every answer takes longer than a quick collector is given. The first batch's earns it the longest wait.
    let batches = AtomicUsize::new(0);
    let collector = Model::any(move |request| {
        let is_first = request.method == "POST" && batches.fetch_add(1, Ordering::Relaxed) == 0;
        std::thread::sleep(Duration::from_millis(if is_first { 700 } else { 300 }));
        status(200, "")
    });
    let project = sending_json_to(&collector);
    // Each step makes spans for one more batch. The second batch goes out only once the first one's time is noted.
    let model = Model::new(move |request| {
        wait_until("a batch for each step so far", || collector.requests().len() >= request.step());
        if request.step() < 2 { shell("true") } else { done() }
    });
    assert_lacks(&project.run_coder(&model, &[]).exits(0).stderr, "Spans may be missing");
}

#[test]
fn a_collector_that_refuses_the_spans_costs_only_a_warning() {
    let (collector, ran) = with_collector(status(401, "{}"), &[EXIT_WAIT]);
    assert_has(&ran.stderr, "it answered 401");
    assert!(collector.requests()[0].body["resourceSpans"].is_array());
}

#[test]
fn grpc_costs_only_a_warning() {
    let (collector, ran) = with_collector(status(200, "{}"), &[("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]);
    assert_has(&ran.stderr, "Use http/protobuf or http/json");
    assert!(collector.requests().is_empty());
}

#[test]
fn nothing_is_sent_when_it_is_switched_off_or_not_sampled() {
    let unsampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00";
    for variable in [("OTEL_SDK_DISABLED", "true"), ("TRACEPARENT", unsampled)] {
        let (collector, ran) = with_collector(status(200, "{}"), &[variable]);
        assert!(collector.requests().is_empty() && !ran.stderr.contains("Spans"), "{variable:?}");
    }
}
