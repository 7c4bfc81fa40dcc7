//! Front ends that listen: the MCP server and the live page.

pub mod gate;
pub mod mcp;
pub mod page;
