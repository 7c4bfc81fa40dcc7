//! Long histories on small windows.

use crate::harness::*;
use std::sync::atomic::{AtomicUsize, Ordering};

const TASK: &str = "Count to five hundred.\nNever touch `vendor/`, and keep «this» word for word.";

fn small_window(tokens: usize) -> Project {
    let project = Project::new(&[]);
    project.settings(&format!("models: {{default: {{context_window: {tokens}}}}}"));
    project
}

#[test]
fn five_hundred_steps_fit_a_window_of_sixteen_thousand_tokens() {
    let steps = AtomicUsize::new(0);
    let model = Model::new(move |request| {
        if request.role() == "summarizer" {
            return say("ok");
        }
        match steps.fetch_add(1, Ordering::Relaxed) {
            500 => done(),
            step if step % 97 == 50 => call("read", json!({"path": "big"})),
            step => shell(&format!("echo {step} >> log; seq {step} {}", step + step % 7 * 60)),
        }
    });
    let project = small_window(16_000);
    project.write("big", "a line of some sixty characters, to make up a very large result\n".repeat(3_000));
    let ran =
        project.launch(&model, "run", &[TASK, "--agent", "coder", "--max-steps", "600"]).wait().exits(0);

    assert_eq!(project.read("log").lines().count(), 495);
    for request in model.requests() {
        assert!(request.raw.len() / 4 <= 16_000, "{} bytes", request.raw.len());
        assert_has(&request.text(), TASK);
    }
    let requests = model.requests_of("coder");
    for request in &requests {
        let calls =
            request.messages().iter().filter_map(|message| message["tool_calls"].as_array()).flatten();
        let results = request.messages().iter().filter_map(|message| message.get("tool_call_id"));
        assert_eq!(calls.map(|call| &call["id"]).collect::<Vec<_>>(), results.collect::<Vec<_>>());
        assert_eq!(request.body["tools"], requests[0].body["tools"]);
    }
    let breaks =
        requests.windows(2).filter(|pair| !pair[1].messages().starts_with(pair[0].messages())).count();
    assert_eq!(breaks, ran.events("compacted").len());
    assert!((5..60).contains(&breaks), "{breaks} compactions");
    assert!(!model.requests_of("summarizer").is_empty());
    assert_eq!(ran.result()["usage"]["model_calls"], model.requests().len());
}

#[test]
fn the_ledger_outlives_a_useless_summary_from_a_smaller_model() {
    let steps = AtomicUsize::new(0);
    let model = Model::new(move |request| match request.role() {
        "summarizer" => say("ok"),
        "coder" => finish("success", "Renamed it."),
        _ => match steps.fetch_add(1, Ordering::Relaxed) {
            0 => dispatch(
                json!([{"id": "rename", "role": "coder", "brief": "Rename `old` to `new` everywhere"}]),
            ),
            30 => done(),
            step => Response::Turn {
                text: "Thinking. ".repeat(200),
                calls: vec![("read".into(), json!({"path": step.to_string()}))],
            },
        },
    });
    let project = Project::new(&[]);
    let small = json!({"base_url": model.url, "name": "tiny", "context_window": 6_000});
    project.settings(&json!({"models": {"default": {"context_window": 12_000}, "small": small}, "roles": {"summarizer": {"model": "small"}}}).to_string());
    project.run(&model, &[]).exits(0);
    let last = model.last_of("planner");
    assert_lacks(&last.raw, "\\\"subtasks\\\":[");
    for kept in ["Do the task", "rename (coder): success", "Rename `old` to `new` everywhere"] {
        assert_has(&last.text(), kept);
    }
    assert_eq!(model.last_of("summarizer").body["model"], "tiny");
    assert!(model.requests_of("summarizer").iter().all(|request| request.raw.len() / 4 < 6_000));
}

#[test]
fn what_the_user_said_to_a_subtask_outlives_a_useless_summary() {
    let steps = AtomicUsize::new(0);
    let model = Model::new(move |request| match (request.role(), request.step()) {
        ("summarizer", _) => say("ok"),
        ("planner", 0) => dispatch(json!([{"id": "a", "role": "coder", "brief": "Serve it."}])),
        ("planner", _) => done(),
        _ => match steps.fetch_add(1, Ordering::Relaxed) {
            1 => status(401, "{}"),
            30 => done(),
            step => Response::Turn {
                text: "Thinking. ".repeat(200),
                calls: vec![("read".into(), json!({"path": step.to_string()}))],
            },
        },
    });
    let project = small_window(12_000);
    project.run(&model, &[]).exits(4);
    project.resume(&model, &["--message", "Use port 8080"]).exits(0);
    assert!(
        !model.requests_of("a").iter().all(|request| request.role() == "coder"),
        "nothing was summarized"
    );
    assert_has(&model.last_of("a").text(), "Use port 8080");
}

/// A coder that writes much in each of 60 steps.
fn wordy(summarizer: impl Fn(bool) -> Response + Send + Sync + 'static) -> Model {
    let steps = AtomicUsize::new(0);
    let summaries_in_a_row = AtomicUsize::new(0);
    Model::new(move |request| {
        if request.role() == "summarizer" {
            return summarizer(summaries_in_a_row.fetch_add(1, Ordering::Relaxed) > 0);
        }
        summaries_in_a_row.store(0, Ordering::Relaxed);
        match steps.fetch_add(1, Ordering::Relaxed) {
            60 => done(),
            step => Response::Turn {
                text: "Thinking. ".repeat(200),
                calls: vec![("read".into(), json!({"path": format!("file-{step}")}))],
            },
        }
    })
}

#[test]
fn the_last_steps_stand_in_for_an_empty_summary() {
    let ran = small_window(12_000).run_coder(&wordy(|_| say("")), &[]).exits(0);
    let compactions = ran.events("compacted");
    let summary = compactions.iter().find_map(|event| event["compaction"]["digest"]["summary"].as_str());
    assert_has(summary.unwrap(), "does not exist");
}

#[test]
fn a_summary_is_counted_though_the_next_one_fails() {
    let model = wordy(|is_second| if is_second { status(401, "{}") } else { say(&"Notes. ".repeat(2_000)) });
    let ran = small_window(12_000).run_coder(&model, &[]).exits(4);
    assert_eq!(ran.result()["usage"]["model_calls"], model.requests().len() - 1);
}

#[test]
fn the_servers_own_count_triggers_compaction() {
    let model = Model::new(|request| {
        let next = match request.step() {
            12 => ("finish".into(), json!({"status": "success", "summary": "Done."})),
            step => ("shell".into(), json!({"command": format!("seq {step} 900")})),
        };
        // A tokenizer four times as hungry as most.
        let hungry = Request { raw: request.raw.repeat(4), ..request.clone() };
        stream(turn(&hungry, "", &[next]))
    });
    let compactions = small_window(40_000).run_coder(&model, &[]).exits(0).events("compacted");
    assert!(!compactions.is_empty());
    assert!(model.requests().iter().all(|request| request.raw.len() <= 40_000));
}
