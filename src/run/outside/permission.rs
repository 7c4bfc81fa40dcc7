//! What an outside agent's tool call would do, in the terms that crewhand's policy judges.

use crate::protocol::{Effect, IntendedAction, Intent, Scope, Subject};
use crate::sys::disk;
use crate::sys::text::{clip, hunks};
use agent_client_protocol::v1::schema::{
    Diff, PermissionOption, PermissionOptionKind, RequestPermissionOutcome, SelectedPermissionOutcome,
    ToolCall, ToolCallContent, ToolKind,
};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The protocol leaves a call's input to the agent. These are the names that agents give to a file in it.
const PATH_KEYS: [&str; 4] = ["path", "file_path", "filePath", "filepath"];

/// The name of crewhand's tool for that kind of work, so that the user's rules apply.
pub fn tool_of(call: &ToolCall) -> &'static str {
    match call.kind {
        ToolKind::Read => "read",
        ToolKind::Search => "search",
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => "edit",
        ToolKind::Execute => "shell",
        ToolKind::Fetch => "fetch",
        _ => "outside_tool",
    }
}

pub fn intent_of(call: &ToolCall, scope: &Scope) -> Intent {
    let unclear = |what: &str| {
        let why = format!("the {} does not say {what}", scope.role.name);
        Intent { headline: call.title.clone(), ..Intent::of_arguments(input(call), Effect::Risky(why)) }
    };
    let paths = paths_of(call, scope);
    let on_paths = |effect: Effect| {
        let act =
            |path: &PathBuf| IntendedAction { subject: Subject::Path(path.clone()), effect: effect.clone() };
        paths.iter().map(act).collect::<Vec<_>>()
    };
    let shown = |path: &PathBuf| path.strip_prefix(&scope.place.cwd).unwrap_or(path).display().to_string();
    let headline = paths.iter().map(shown).collect::<Vec<_>>().join(", ");
    match tool_of(call) {
        "shell" => match command_of(call) {
            Some(line) => Intent::new(&line, Subject::Command(line.clone()), Effect::Ordinary),
            None => unclear("which command it runs"),
        },
        "edit" if paths.is_empty() => unclear("which files it changes"),
        "edit" => {
            let diff = |diff: &Diff| hunks(diff.old_text.as_deref().unwrap_or_default(), &diff.new_text, 3);
            let detail: String = diffs(call).map(diff).collect();
            let detail = (!detail.is_empty()).then(|| clip(&scope.run.secrets.mask(&detail), 20_000).into());
            Intent { headline, detail, acts: on_paths(Effect::Ordinary), lease: None }
        }
        "read" | "search" if !paths.is_empty() => {
            Intent { headline, detail: None, acts: on_paths(Effect::Read), lease: None }
        }
        _ => {
            let mut intent = Intent::of_arguments(input(call), Effect::Ordinary);
            intent.acts.extend(on_paths(Effect::Read));
            let arguments = if call.raw_input.is_some() { &intent.headline } else { "" };
            Intent { headline: format!("{} {arguments}", call.title).trim().into(), ..intent }
        }
    }
}

/// Never "always": the agent would keep that, and ask crewhand no more.
pub fn outcome(options: &[PermissionOption], is_allowed: bool) -> RequestPermissionOutcome {
    let kind = if is_allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
    match options.iter().find(|option| option.kind == kind) {
        Some(option) => {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
        }
        None => RequestPermissionOutcome::Cancelled,
    }
}

fn input(call: &ToolCall) -> &Value {
    call.raw_input.as_ref().unwrap_or(&Value::Null)
}

fn diffs(call: &ToolCall) -> impl Iterator<Item = &Diff> {
    call.content.iter().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(diff),
        _ => None,
    })
}

/// Some agents give a line, and others a program with its arguments.
fn command_of(call: &ToolCall) -> Option<String> {
    match &input(call)["command"] {
        Value::String(line) => Some(line.clone()),
        Value::Array(words) => {
            shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
        }
        _ => None,
    }
}

fn paths_of(call: &ToolCall, scope: &Scope) -> BTreeSet<PathBuf> {
    let located = call.locations.iter().map(|location| location.path.as_path());
    let changed = diffs(call).map(|diff| diff.path.as_path());
    let given = PATH_KEYS.iter().filter_map(|key| input(call)[key].as_str()).map(Path::new);
    located.chain(changed).chain(given).map(|path| disk::resolve(&scope.place.cwd.join(path))).collect()
}
