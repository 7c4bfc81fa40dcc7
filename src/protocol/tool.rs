//! What the broker asks of a tool, be it built in, an MCP server's or a script.

use super::{Intent, Output, Problem, Scope, ToolError, ToolSpec};
use futures::future::BoxFuture;
use serde_json::Value;
use std::sync::Arc;

pub trait Tool: Send + Sync {
    fn spec(&self) -> &Arc<ToolSpec>;

    /// False for a tool that can be called but is left out of requests.
    fn listed(&self) -> bool {
        true
    }

    /// Tools with a higher priority come earlier in a request.
    fn priority(&self) -> i32 {
        0
    }

    /// What the call would do, for the broker to judge. It changes nothing.
    fn intent<'a>(
        &'a self,
        arguments: &'a Value,
        scope: &'a Scope,
    ) -> BoxFuture<'a, Result<Intent, ToolError>>;

    /// Does it. The future is dropped if the call is cancelled, so clean up in `Drop`.
    fn run<'a>(&'a self, arguments: &'a Value, scope: &'a Scope) -> BoxFuture<'a, Result<Output, ToolError>>;
}

/// A source of tools, and the owner of what they leave running. The broker has one of each.
pub trait Toolbox: Send + Sync {
    /// Gets ready for a run. An error stops the run before it starts.
    fn open<'a>(&'a self, _scope: &'a Scope) -> BoxFuture<'a, Result<(), Problem>> {
        Box::pin(async { Ok(()) })
    }

    /// The tools that this scope's role is offered. Asked before every step, so it must be quick,
    /// and keep its order: the list is part of the cached prompt.
    fn tools<'a>(&'a self, scope: &'a Scope) -> BoxFuture<'a, Vec<Arc<dyn Tool>>>;

    /// Lets go of what was held for something that has ended.
    fn release<'a>(&'a self, _scope: &'a Scope, _ended: ReleaseCause) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Whether a command of the scope's run is still running in the user's tree.
    fn has_running(&self, _scope: &Scope) -> bool {
        false
    }

    /// The process is about to exit.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseCause {
    /// The scope's agent finished. What it left running stays, for those that come after it.
    Agent,
    /// The scope's agent crashed. What it started ends.
    Crash,
    /// The scope's worktree is about to be removed. What runs in it ends.
    Worktree,
    /// The run's work is done. Its commands and applications end, so that what they leave can be checked.
    Work,
    /// A turn of a chat is over. All ends as with `Run`, but for the commands in the user's tree.
    Turn,
    /// The scope's run is over. Everything of that run ends.
    Run,
}
