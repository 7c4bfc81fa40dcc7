//! Settings.

pub mod mcp;
pub mod models;
