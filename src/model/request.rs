//! A request to a model in no provider's format, and the ways in which it can fail for good.

use crate::protocol::{Message, Reply, ToolSpec};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Request {
    /// A key of `models`, or "default".
    pub entry: String,
    pub role: String,
    pub system: Arc<str>,
    pub messages: Vec<Arc<Message>>,
    pub tools: Vec<Arc<ToolSpec>>,
    /// The tool that the reply must call, on a server that can enforce that.
    pub forced_tool: Option<String>,
}

impl Request {
    /// The model's earlier turns.
    pub(super) fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.messages.iter().filter_map(|message| match &**message {
            Message::Assistant(reply) => Some(&**reply),
            _ => None,
        })
    }

    /// Whether a picture came from the user, and not from a tool.
    pub(super) fn has_user_pictures(&self) -> bool {
        self.messages
            .iter()
            .any(|message| matches!(&**message, Message::User { images, .. } if !images.is_empty()))
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// The request is too long. `describe` now gives a window that it must be made to fit.
    #[error("{0}")]
    Overflow(String),
    /// No endpoint would answer. The text says why, and what to do.
    #[error("{0}")]
    Unavailable(String),
    /// A request failed, and the budget allows no other.
    #[error("{0}")]
    BudgetSpent(String),
}
