//! Front ends that listen: the MCP server, the live page, and the agent for editors.

pub mod acp;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod mcp;
pub mod page;
mod report;

/// What to do when the port is taken.
pub const PORT_ADVICE: &str = "Pick another port with --port; 0 takes any free one.";
