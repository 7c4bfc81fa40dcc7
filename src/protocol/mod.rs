//! What the layers say to each other: messages, events, the scope of a call and the tool traits.
//! It imports only from `sys`.

mod call;
mod check;
mod effort;
mod event;
mod gui;
mod heartbeat;
mod hook;
mod ids;
mod message;
mod permissions;
mod person;
mod place;
mod problem;
mod prompts;
mod recorder;
mod result;
mod role;
mod run_spec;
mod scope;
mod tool;
mod tool_spec;

pub use call::*;
pub use check::*;
pub use effort::*;
pub use event::*;
pub use gui::*;
pub use heartbeat::*;
pub use hook::*;
pub use ids::*;
pub use message::*;
pub use permissions::*;
pub use person::*;
pub use place::*;
pub use problem::*;
pub use prompts::*;
pub use recorder::*;
pub use result::*;
pub use role::*;
pub use run_spec::*;
pub use scope::*;
pub use tool::*;
pub use tool_spec::*;
