//! Front ends that listen: the MCP server and the live page.

pub mod gate;
pub mod http;
pub mod mcp;
pub mod page;
