//! The model gateway, seen from both sides: what goes out to a server, and what comes of its replies.

mod caching;
mod choice;
mod clouds;
mod cost;
mod failures;
mod formats;
mod local;
mod login;
mod network;
mod replies;
mod sdks;
mod stand_in;
mod terminal;
mod window;

use crate::harness::*;
use std::sync::atomic::{AtomicUsize, Ordering};

fn project() -> Project {
    Project::plain(&[("a.txt", "alpha\n")])
}

/// Gives these replies in order of arrival, whatever is asked, and then finishes.
fn in_turn(replies: impl IntoIterator<Item = Response>) -> Model {
    let replies = Vec::from_iter(replies);
    let asked = AtomicUsize::new(0);
    Model::new(move |_| replies.get(asked.fetch_add(1, Ordering::Relaxed)).cloned().unwrap_or_else(done))
}

fn frames(frames: impl IntoIterator<Item = Value>) -> String {
    frames.into_iter().map(|frame| format!("data: {frame}\n\n")).collect()
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

/// A Chat Completions stream of these deltas.
fn deltas(deltas: impl IntoIterator<Item = Value>, reason: &str) -> Response {
    let end = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]});
    stream(frames(deltas.into_iter().map(delta).chain([end])) + "data: [DONE]\n\n")
}

/// The delta of a whole call to `shell`, with no index and no id.
fn bare_call(command: &str) -> Value {
    json!({"tool_calls": [{"function": {"name": "shell", "arguments": json!({"command": command}).to_string()}}]})
}

fn error(code: u16, message: &str) -> Response {
    status(code, &json!({"error": {"message": message}}).to_string())
}

fn with_header(code: u16, name: &str, value: &str) -> Response {
    Response::Raw { status: code, headers: vec![(name.into(), value.into())], body: "{}".into() }
}

/// Settings in which `default` is this model, with more fields of the entry.
fn entry(model: &Model, more: &str) -> String {
    format!("models:\n  default: {{base_url: '{}', name: scripted, {more}}}\n", model.url)
}

/// Settings in which `default` is the model `name` at this server.
fn named_entry(model: &Model, name: &str, more: &str) -> String {
    entry(model, more).replace("name: scripted", &format!("name: '{name}'"))
}

fn host(model: &Model) -> &str {
    model.url.trim_start_matches("http://").trim_end_matches("/v1")
}

/// Starts the coder with no model but what the settings and the project's environment give.
fn start(project: &Project, args: &[&str]) -> Started {
    let run = ["run", "Do the task", "--json", "--agent", "coder", "--permissions", "full"];
    project.start(project.command(&run).args(args))
}

fn run(project: &Project, args: &[&str]) -> Ran {
    start(project, args).wait()
}

/// All that the user was told.
fn told(ran: &Ran) -> String {
    format!("{}{}", ran.stdout, ran.stderr)
}
