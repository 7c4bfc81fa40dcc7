//! The page as one document that loads nothing: either the live page, or an export of one run.

use super::{markdown, outputs};
use crate::export::mask_json;
use crate::http::auth::random_key;
use crate::journal::{Ledger, Overview, Tail, store};
use crate::protocol::{Entry, Event, Problem};
use crate::sys::Secrets;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use std::collections::HashMap;
use std::path::Path;

/// About the most bytes that pictures take in an exported page, and the most that saved output does.
const EXPORTED_BYTES: usize = 50 << 20;

macro_rules! modules {
    ($($name:literal),*) => { &[$((concat!("page/", $name, ".js"), include_str!(concat!("assets/", $name, ".js")))),*] };
}

const MODULES: &[(&str, &str)] = modules![
    "activity",
    "api",
    "call",
    "changes",
    "checks",
    "desktop",
    "diff",
    "dom",
    "format",
    "forms",
    "glance",
    "heading",
    "main",
    "markdown",
    "model",
    "new-task",
    "options",
    "outcome",
    "output",
    "patch",
    "pictures",
    "plan",
    "questions",
    "run",
    "runs",
    "subtask",
    "tabs",
    "timeline",
    "undo"
];

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/runs.css"),
    include_str!("assets/run.css"),
    include_str!("assets/plan.css"),
    include_str!("assets/panels.css"),
    include_str!("assets/review.css"),
    include_str!("assets/narrow.css"),
);

fn data_url(media_type: &str, bytes: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes))
}

/// `saved` is `null` for the live page. The import map lets real modules live in one file.
pub(super) fn render(saved: &Value) -> Result<String, Problem> {
    let module =
        |(name, code): &(&str, &str)| (name.to_string(), data_url("text/javascript", code.as_bytes()).into());
    let imports = json!({"imports": MODULES.iter().map(module).collect::<Map<_, _>>()});
    // The run goes in last, so that no text of it is taken for a placeholder. Without `<`, none ends its element.
    Ok(include_str!("assets/index.html")
        .replace("%NONCE%", &random_key()?)
        .replace("/*STYLE*/", STYLE)
        .replace("\"%IMPORTS%\"", &imports.to_string())
        .replace("\"%SAVED%\"", &saved.to_string().replace('<', "\\u003c")))
}

/// One run as a page, with its changes, or why there are none to show, its pictures and its saved output.
pub fn export(dir: &Path, patch: Result<Vec<u8>, Problem>, secrets: &Secrets) -> Result<String, Problem> {
    let mut events = Vec::new();
    let mut ledger = Ledger::default();
    store::read(dir, |entry| {
        ledger.apply(entry);
        events.push(masked(entry, secrets));
    })?;
    let events = events.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| {
        Problem::new(format!("The run's secrets cannot be masked: {error}."), "Use `crewhand show --atif`.")
    })?;
    let newest_first = || events.iter().rev().map(|entry| &entry.event);
    let pictures = within_limit(newest_first().flat_map(picture_names), |name| {
        let (media_type, bytes) = outputs::picture(&outputs::folder(dir), name)?;
        Some(data_url(media_type, &bytes))
    });
    let saved_output = within_limit(newest_first().flat_map(output_names), |name| outputs::text(dir, name));
    let texts = newest_first().flat_map(prose);
    let markdown: HashMap<_, _> = texts.map(|text| (text, markdown::tree(text))).collect();
    let mut tail = Tail::skimming(dir);
    let overview = Overview::of(&ledger, 0);
    let overview = if tail.catch_up().is_running() { overview } else { overview.paused() };
    render(&json!({
        "run": store::id_of(dir),
        "status": tail.status(),
        "events": events,
        "overview": overview,
        "patch": patch.as_ref().ok().map(|patch| String::from_utf8_lossy(patch)),
        "no_patch": patch.as_ref().err().map(ToString::to_string),
        "pictures": pictures,
        "output": saved_output,
        "markdown": markdown,
    }))
}

/// The journal has masked all but what models wrote.
fn masked(entry: &Entry, secrets: &Secrets) -> serde_json::Result<Entry> {
    if !matches!(entry.event, Event::Replied { .. } | Event::Dispatched { .. }) {
        return Ok(entry.clone());
    }
    let mut value = serde_json::to_value(entry)?;
    mask_json(&mut value, secrets);
    serde_json::from_value(value)
}

/// The first files that fit in an export, by name.
fn within_limit(
    names: impl Iterator<Item = String>,
    read: impl Fn(&str) -> Option<String>,
) -> Map<String, Value> {
    let mut files = Map::new();
    let mut bytes = 0;
    for name in names {
        if bytes < EXPORTED_BYTES
            && !files.contains_key(&name)
            && let Some(content) = read(&name)
        {
            bytes += content.len();
            files.insert(name, content.into());
        }
    }
    files
}

fn picture_names(event: &Event) -> Vec<String> {
    let images = match event {
        Event::Aimed { image, .. } => std::slice::from_ref(image),
        Event::CallEnded { output, .. } => &output.images[..],
        Event::Told { images, .. } => &images[..],
        _ => &[],
    };
    images.iter().filter_map(|image| Some(image.path.file_name()?.to_str()?.to_owned())).collect()
}

fn output_names(event: &Event) -> Vec<String> {
    match event {
        Event::CallEnded { output, .. } => outputs::named_in(&output.text),
        Event::Checked { check, .. } | Event::CheckedBefore { check } | Event::CheckedInQueue { check } => {
            outputs::named_in(&check.output)
        }
        _ => Vec::new(),
    }
}

/// The texts that the page shows as Markdown.
fn prose(event: &Event) -> Vec<&str> {
    match event {
        Event::Dispatched { plan, .. } => {
            plan.subtasks.iter().map(|subtask| subtask.brief.as_str()).collect()
        }
        Event::Replied { reply, .. } => vec![reply.text.as_str()],
        Event::AgentEnded { ending, .. } => vec![ending.summary.as_str()],
        Event::Result(result) => vec![result.summary.as_str()],
        _ => Vec::new(),
    }
}
