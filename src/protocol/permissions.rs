//! What a run may do, as the user set it. The broker judges each call by this.

use super::Problem;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Refuse everything but reading
    ReadOnly,
    /// Ask before every action
    #[default]
    Ask,
    /// Ask only before risky actions
    Auto,
    /// Never ask
    Full,
}

/// The `permissions` block of the settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub mode: Mode,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    /// Whether agents are offered `shell`.
    pub shell: bool,
    /// Whether sandboxed commands may use the network.
    pub network: bool,
    /// Further folders that sandboxed commands may write to.
    pub writable: Vec<PathBuf>,
    /// How long a question waits before it counts as refused, such as "10m".
    pub ask_timeout: Option<String>,
    /// crewhand's own folders and settings files, absolute. They may hold keys, and they say what is allowed.
    #[serde(skip)]
    pub own: Vec<PathBuf>,
}

impl Default for Permissions {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            allow: Vec::new(),
            ask: Vec::new(),
            deny: Vec::new(),
            shell: true,
            network: true,
            writable: Vec::new(),
            ask_timeout: None,
            own: Vec::new(),
        }
    }
}

impl Permissions {
    pub fn validate(&self) -> Result<(), Problem> {
        for (list, rules) in [("allow", &self.allow), ("ask", &self.ask), ("deny", &self.deny)] {
            for rule in rules {
                Rule::parse(rule).map_err(|cause| {
                    Problem::new(
                        format!("permissions.{list}: the rule {rule:?} {cause}."),
                        "Write it as `tool` or `tool(glob)`, such as `shell(cargo *)` or `edit(src/*)`.",
                    )
                })?;
            }
        }
        Ok(())
    }
}

/// `tool` or `tool(glob)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule<'a> {
    pub tool: &'a str,
    pub glob: Option<&'a str>,
}

impl<'a> Rule<'a> {
    /// An error is what is wrong with it, as a clause.
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let (tool, glob) = match text.trim().split_once('(') {
            Some((tool, rest)) => {
                (tool.trim(), Some(rest.strip_suffix(')').ok_or("lacks its closing bracket")?.trim()))
            }
            None => (text.trim(), None),
        };
        if tool.is_empty() || !tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c)) {
            return Err("does not start with a tool's name");
        }
        if glob == Some("") {
            return Err("has nothing in its brackets");
        }
        Ok(Self { tool, glob })
    }
}
