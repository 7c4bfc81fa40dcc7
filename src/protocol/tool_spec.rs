//! What a model is told of a tool, and what each kind of tool can do, so that no other layer has to know tools by name.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the journal and permission rules call one turn of an outside agent.
pub const OUTSIDE_AGENT: &str = "outside_agent";

/// The tool that another is part of: a role that has the one has the other, and a rule on the one holds for both.
pub fn parent_tool(tool: &str) -> &str {
    match tool {
        "apply_patch" => "edit",
        "process" => "shell",
        "gui_browse" => "gui_launch",
        other => other,
    }
}

/// All false for an MCP or script tool, of which crewhand knows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Capabilities {
    /// It changes the files that it names, and no other.
    pub edits_files: bool,
    /// It runs a shell line, which may never end.
    pub runs_commands: bool,
    /// All that it shows is the output of a `RunningCommand` that it starts.
    pub starts_command: bool,
    pub uses_desktop: bool,
    /// It returns only when other agents have done their work, which takes many minutes.
    pub waits_for_agents: bool,
    /// It does nothing but read from the network.
    pub uses_network: bool,
    /// It only looks at files or lists, so using it is no test of anything.
    pub only_looks: bool,
    /// Its result is a window's tree, which a later one makes stale.
    pub shows_tree: bool,
}

impl Capabilities {
    /// By name, as that is all that a journal keeps of a tool.
    pub fn of(tool: &str) -> Self {
        Self {
            edits_files: matches!(tool, "edit" | "write" | "apply_patch"),
            runs_commands: matches!(tool, "shell" | "process" | OUTSIDE_AGENT),
            starts_command: tool == "shell",
            uses_network: tool == "fetch",
            uses_desktop: tool.starts_with("gui_"),
            waits_for_agents: tool == "dispatch",
            only_looks: matches!(tool, "read" | "search" | "fetch" | "mcp_find_tools" | "gui_list_windows"),
            shows_tree: matches!(tool, "gui_dump_tree" | "gui_launch" | "gui_browse"),
        }
    }
}

/// What a model is told of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolSpec {
    #[serde(default)]
    pub name: String,
    pub description: String,
    /// A JSON Schema. The broker checks arguments against it, and mends sloppy ones.
    pub parameters: Value,
}

impl ToolSpec {
    pub fn capabilities(&self) -> Capabilities {
        Capabilities::of(&self.name)
    }
}
