//! A reply while its frames arrive, and the limits on it.

use crate::model::failure::Failure;
use crate::protocol::Usage;
use crate::sys::json::LongInteger;
use serde_json::Value;

/// The most bytes of text, arguments and reasoning in a reply: about a million tokens.
pub const SIZE_LIMIT: usize = 4 << 20;
/// The most calls, or blocks of any kind, in a reply.
pub const CALL_LIMIT: usize = 256;
pub const DEPTH_LIMIT: usize = 64;

#[derive(Debug, Default)]
pub struct Draft {
    pub(super) text: String,
    pub(super) calls: Vec<DraftCall>,
    /// The integers that lost digits when their frames were parsed.
    pub(super) rounded: Vec<LongInteger>,
    /// What must go back to the model with this turn, in its format's own shape.
    pub(super) provider_fields: Value,
    /// The model has stopped, and said so.
    pub(super) complete: bool,
    /// Nothing more will come.
    pub(super) ended: bool,
    pub(super) cut_short: bool,
    pub(super) usage: Usage,
    /// The part of the input that was written to the provider's cache.
    pub(super) cache_writes: u64,
    /// Bytes held, here or by the format's decoder.
    pub(super) size: usize,
    pub is_ollama: bool,
    /// Why nothing but its usage may be used.
    pub failure: Option<Failure>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct DraftCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Draft {
    /// The model has stopped, with nothing to show. The stream is still read, for the usage that follows.
    pub(super) fn fail(&mut self, failure: Failure) {
        self.complete = true;
        self.failure.get_or_insert(failure);
    }

    /// Whether the server has said what the reply used.
    pub fn is_counted(&self) -> bool {
        self.usage.tokens() > 0
    }

    pub(super) fn push_text(&mut self, text: &str) {
        self.size += text.len();
        self.text.push_str(text);
    }
}
