//! crewhand as an editor's agent, over the Agent Client Protocol. A session is one run, and each prompt after the
//! first resumes it.

pub(super) mod calls;
mod connection;
mod feed;
mod mcp_servers;
mod plan;
mod prompt;
mod questions;
mod server;
mod session;
mod setup;

pub use connection::serve;
pub use setup::Setup;
