//! How a tool call looks in an editor: its kind, its title, the file that it is about, and its diffs.

use crate::journal::Ledger;
use crate::protocol::{Call, Capabilities, Place, TOP};
use crate::sys::markdown::fenced;
use crate::sys::text::{clip, inert, one_line, tail};
use agent_client_protocol::v1::schema::{
    Diff, SessionUpdate, ToolCall, ToolCallContent, ToolCallId, ToolCallLocation, ToolCallStatus, ToolKind,
};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The largest file that is sent whole as a diff, in bytes.
const DIFF_LIMIT: u64 = 256 << 10;

/// The most bytes shown of a call's output.
pub const OUTPUT_LIMIT: usize = 8_000;

/// An agent as the editor is told of it.
#[derive(Clone, Default)]
pub struct Caller {
    /// What its titles start with: nothing for the top agent.
    prefix: String,
    /// Where it works, and the user's tree.
    places: Option<(Place, Place)>,
    /// The call of its model that is under way or comes next.
    pub call: Option<Call>,
}

impl Caller {
    pub fn of(ledger: &Ledger, agent: &str) -> Self {
        let place = |agent| Some(ledger.agents.get(agent)?.start.as_ref()?.place.clone());
        Self {
            prefix: if agent == TOP { String::new() } else { format!("[{agent}] ") },
            places: place(agent).zip(place(TOP)),
            call: ledger.agents.get(agent).and_then(|agent| agent.open.front().cloned()),
        }
    }

    pub fn title(&self, what: &str) -> String {
        inert(&one_line(&format!("{}{what}", self.prefix), 200)).into()
    }

    /// The file in the user's tree that stands for this one. A worktree is gone by the time the user looks.
    pub fn users_path(&self, path: &Path) -> PathBuf {
        let Some((own, users)) = &self.places else { return path.into() };
        let path = own.cwd.join(path);
        path.strip_prefix(&own.root).map(|within| users.root.join(within)).unwrap_or(path)
    }

    /// `call` is `None` for one that the agent's model did not make itself.
    pub fn tool_call(&self, id: ToolCallId, tool: &str, what: &str, call: Option<&Call>) -> ToolCall {
        let path = call.and_then(|call| self.path_of(call));
        ToolCall::new(id, self.title(what))
            .name(tool.to_owned())
            .kind(kind_of(tool))
            .locations(path.map(ToolCallLocation::new).into_iter().collect())
            .raw_input(call.map(|call| call.arguments.clone()))
    }

    pub fn path_of(&self, call: &Call) -> Option<PathBuf> {
        let is_about_a_file = call.name == "read" || Capabilities::of(&call.name).edits_files;
        let path = call.arguments["path"].as_str().filter(|_| is_about_a_file)?;
        Some(self.users_path(Path::new(path)))
    }

    /// What a call asked for, for when the files as they were cannot be had.
    pub fn requested_changes(&self, call: &Call) -> Vec<ToolCallContent> {
        let arguments = &call.arguments;
        let Some(path) = self.path_of(call) else {
            let patch = arguments["input"].as_str().filter(|_| call.name == "apply_patch");
            return patch.map(|patch| code("diff", patch)).into_iter().collect();
        };
        let diff = |part: &Value| {
            let new = part["new"].as_str().or(part["content"].as_str())?;
            Some(Diff::new(&path, new).old_text(part["old"].as_str().map(String::from)).into())
        };
        arguments["edits"].as_array().into_iter().flatten().chain([arguments]).filter_map(diff).collect()
    }
}

fn kind_of(tool: &str) -> ToolKind {
    let capabilities = Capabilities::of(tool);
    match tool {
        "read" => ToolKind::Read,
        "search" => ToolKind::Search,
        _ if capabilities.edits_files => ToolKind::Edit,
        _ if capabilities.runs_commands => ToolKind::Execute,
        _ if capabilities.uses_network => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}

pub fn status_of(succeeded: bool) -> ToolCallStatus {
    if succeeded { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

/// What crewhand itself says. It is shown as a tool call, since a model's Markdown can imitate any text.
pub fn notice(id: ToolCallId, title: &str, text: &str, status: ToolCallStatus) -> SessionUpdate {
    let title = Caller::default().title(&format!("crewhand: {title}"));
    SessionUpdate::ToolCall(ToolCall::new(id, title).status(status).content(vec![code("", text)]))
}

pub fn shortened(text: &str) -> String {
    if text.len() <= OUTPUT_LIMIT {
        return text.into();
    }
    format!("{}\n{}", clip(text, OUTPUT_LIMIT / 2), tail(text, OUTPUT_LIMIT / 2))
}

/// Text that the editor is not to read as Markdown.
pub fn code(language: &str, text: &str) -> ToolCallContent {
    fenced(language, &inert(&console::strip_ansi_codes(text))).into()
}

/// `None` for a file that is large, or no UTF-8 text.
pub fn small_text(path: &Path) -> Option<String> {
    let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= DIFF_LIMIT);
    is_small.then(|| std::fs::read_to_string(path).ok())?
}

/// A diff for each hunk of a unified diff of one file.
pub fn hunk_diffs(path: &Path, hunks: &str) -> Vec<ToolCallContent> {
    let mut sides: Vec<[String; 2]> = Vec::new();
    for line in hunks.split_inclusive('\n') {
        match (line.split_at_checked(1), sides.last_mut()) {
            (Some(("@", _)), _) => sides.push(Default::default()),
            (Some(("-", text)), Some([old, _])) => *old += text,
            (Some(("+", text)), Some([_, new])) => *new += text,
            (Some((" ", text)), Some(both)) => both.iter_mut().for_each(|side| *side += text),
            _ => {}
        }
    }
    let diff =
        |[old, new]: [String; 2]| Diff::new(path, new).old_text(Some(old).filter(|old| !old.is_empty()));
    sides.into_iter().map(|sides| diff(sides).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use crate::sys::text::hunks;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_hunk_gives_back_both_texts(old in "([@+\\- é]{0,3}\n){1,4}", new in "([@+\\- a]{0,3}\n){1,4}") {
            prop_assume!(old != new);
            let expected = Diff::new("f", &new).old_text(old.clone());
            prop_assert_eq!(hunk_diffs(Path::new("f"), &hunks(&old, &new, 9)), [expected.into()]);
        }
    }
}
