//! The tools that a role's file grants and denies, in crewhand's words or in another agent's.

use crate::protocol::{EMBEDDED, Role, parent_tool};
use crate::sys::text::wildcard;
use std::collections::BTreeMap;

/// Other agents' names, in lower case and without `_`, for each built-in tool.
const SYNONYMS: [(&str, &[&str]); 7] = [
    ("read", &["readfile", "readmanyfiles", "notebookread"]),
    ("search", &["grep", "glob", "ls", "list", "listdirectory", "grepsearch", "searchfilecontent"]),
    ("edit", &["multiedit", "notebookedit", "replace", "patch"]),
    ("write", &["writefile"]),
    ("shell", &["bash", "powershell", "runshellcommand"]),
    ("process", &["bash", "powershell", "runshellcommand", "bashoutput", "killshell"]),
    ("fetch", &["webfetch"]),
];

pub fn built_in() -> impl Iterator<Item = &'static str> {
    EMBEDDED.iter().filter_map(|(path, _)| path.strip_prefix("prompts/tools/")?.strip_suffix(".yaml"))
}

/// `[read, search]`, or as other agents have it: `Read, Bash(git diff:*)` and `{write: false}`.
#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "expected a list of tool names")]
pub enum ToolNames {
    List(Vec<String>),
    Line(String),
    Switches(BTreeMap<String, bool>),
}

impl ToolNames {
    /// The names that are listed or switched on.
    pub fn names(&self) -> Vec<String> {
        let line = match self {
            Self::List(names) => names.join(","),
            Self::Line(line) => line.clone(),
            Self::Switches(_) => return self.switched(true),
        };
        let mut depth = 0;
        let separates = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && (c == ',' || c.is_whitespace())
        };
        line.split(separates).filter(|name| !name.is_empty()).map(Into::into).collect()
    }

    pub fn switched(&self, on: bool) -> Vec<String> {
        let Self::Switches(switches) = self else { return Vec::new() };
        switches.iter().filter(|(_, is_on)| **is_on == on).map(|(name, _)| name.clone()).collect()
    }
}

/// The built-in tools that a name stands for. None for `Bash(git diff:*)`, since that is less than `shell`.
fn built_in_for(name: &str) -> Vec<String> {
    let name = name.to_lowercase();
    if built_in().any(|tool| wildcard(&name, tool)) {
        return vec![name];
    }
    let letters = name.replace('_', "");
    let meant = SYNONYMS.iter().filter(|(_, synonyms)| synonyms.contains(&&*letters));
    meant
        .filter(|(tool, _)| built_in().any(|known| known == *tool))
        .map(|(tool, _)| tool.to_string())
        .collect()
}

/// crewhand's glob for `mcp__server` or `mcp__server__tool`.
fn outside_for(name: &str) -> Option<String> {
    let rest = name.strip_prefix("mcp__")?;
    Some(if rest.contains("__") { rest.into() } else { format!("{rest}__*") })
}

/// What a list of names comes to.
#[derive(Default)]
pub struct Grant {
    pub built_in: Vec<String>,
    pub outside: Vec<String>,
    pub unknown: Vec<String>,
}

impl Grant {
    pub fn of(names: Vec<String>) -> Self {
        let mut grant = Self::default();
        for name in names {
            let mut tools = built_in_for(&name);
            match outside_for(&name) {
                Some(glob) => grant.outside.push(glob),
                None if tools.is_empty() => grant.unknown.push(name),
                None => {
                    tools.retain(|tool| !grant.built_in.contains(tool));
                    grant.built_in.extend(tools);
                }
            }
        }
        grant
    }
}

/// Takes a tool from a role. Where only a part is denied, such as one command or one MCP tool, all of it goes.
pub fn deny(role: &mut Role, name: &str) {
    let denied = built_in_for(name.split('(').next().unwrap_or(name));
    if !denied.is_empty() {
        let is_denied = |tool: &str| denied.iter().any(|glob| wildcard(glob, tool));
        // Without `edit`, a role must not keep `apply_patch`.
        let kept =
            built_in().filter(|tool| role.has(tool) && !is_denied(tool) && !is_denied(parent_tool(tool)));
        role.tools = kept.map(Into::into).collect();
    }
    if name.contains(['_', '*']) && (denied.is_empty() || name == "*") {
        role.outside_tools.clear();
    }
}
