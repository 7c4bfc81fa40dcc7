//! A role: the data that makes the one agent loop a planner, a coder or anything else.

use super::Effort;
use crate::sys::text::wildcard;
use std::path::PathBuf;

/// The front matter of `agents/<name>.md`, with the file's name and body.
#[derive(Clone, Debug)]
pub struct Role {
    pub name: String,
    pub instructions: String,
    /// What a planner is told of this role.
    pub description: String,
    /// Built-in tools, as names or globs.
    pub tools: Vec<String>,
    /// MCP and script tools, as names or globs.
    pub outside_tools: Vec<String>,
    /// An entry of `models`.
    pub model: String,
    pub effort: Option<Effort>,
    /// `None` lets it go on for as long as it makes progress.
    pub max_steps: Option<u32>,
    /// Its finish is a verdict on the work, as a tester's is.
    pub verdict: bool,
    /// Its shell runs only commands that plainly read.
    pub read_only_shell: bool,
    /// The JSON Schema of the `output` that it finishes with.
    pub output_schema: Option<serde_json::Value>,
    /// Another maker's agent does its work, in place of a model and crewhand's tools.
    pub outside: Option<OutsideAgent>,
}

#[derive(Clone, Debug)]
pub struct OutsideAgent {
    /// The shell line that starts it, speaking the Agent Client Protocol.
    pub command: String,
    /// Where it keeps its sign-in and its state. Absolute, with links resolved.
    pub paths: Vec<PathBuf>,
    /// The variables that it gets, and no other command does.
    pub variables: Vec<String>,
}

impl Default for Role {
    fn default() -> Self {
        Self {
            name: String::new(),
            instructions: String::new(),
            description: String::new(),
            tools: vec!["read".into(), "search".into()],
            outside_tools: vec!["*".into()],
            model: "default".into(),
            effort: None,
            max_steps: None,
            verdict: false,
            read_only_shell: false,
            output_schema: None,
            outside: None,
        }
    }
}

impl Role {
    /// A stand-in for a caller that is no agent, such as a command or an MCP client. It has every tool.
    pub fn caller(name: &str) -> Self {
        Self { name: name.into(), tools: vec!["*".into()], ..Self::default() }
    }

    pub fn has(&self, tool: &str) -> bool {
        self.tools.iter().any(|glob| wildcard(glob, tool) || wildcard(glob, super::parent_tool(tool)))
    }

    pub fn has_outside(&self, tool: &str) -> bool {
        self.outside_tools.iter().any(|glob| wildcard(glob, tool))
    }

    /// A writer can edit or run commands. The shell of a role that dispatches is only for looking.
    pub fn is_writer(&self) -> bool {
        ["edit", "apply_patch", "write", "gui_launch"].iter().any(|tool| self.has(tool))
            || (self.has("shell") && !self.has("dispatch") && !self.read_only_shell)
    }
}
