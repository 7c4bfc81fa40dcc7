//! A reply as its frames arrive, the limits on it, and how it becomes a [`Reply`] that is safe to act on.

use super::{Encoding, anthropic, chat, replies, responses, text_calls};
use crate::config::models::{Api, Price};
use crate::model::failure::Failure;
use crate::protocol::{Call, Reply, Usage, text};
use serde_json::{Map, Value};
use std::collections::HashSet;

/// The most bytes of text, arguments and reasoning in a reply: about a million tokens.
const SIZE_LIMIT: usize = 4 << 20;
/// The most calls, or blocks of any kind, in a reply.
const CALL_LIMIT: usize = 256;
const DEPTH_LIMIT: usize = 64;
const NAME_LIMIT: usize = 128;

#[derive(Debug, Default)]
pub struct Draft {
    pub(super) text: String,
    pub(super) calls: Vec<DraftCall>,
    /// What must go back to the model with this turn, in its format's own shape.
    pub(super) kept: Value,
    /// The model has stopped, and said so.
    pub(super) finished: bool,
    /// Nothing more will come.
    pub(super) over: bool,
    pub(super) cut_short: bool,
    pub(super) usage: Usage,
    /// The part of the input that was written to the provider's cache.
    pub(super) cache_writes: u64,
    /// Bytes held, here or by the format's decoder.
    pub(super) size: usize,
    pub is_ollama: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct DraftCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

pub struct Decoder {
    format: Format,
    draft: Draft,
}

enum Format {
    Chat(chat::Stream),
    Responses(responses::Stream),
    Anthropic(anthropic::Stream),
}

impl Decoder {
    pub fn new(api: Api) -> Self {
        let format = match api {
            Api::Chat => Format::Chat(chat::Stream::default()),
            Api::Responses => Format::Responses(responses::Stream::default()),
            Api::Anthropic => Format::Anthropic(anthropic::Stream::default()),
        };
        Self { format, draft: Draft::default() }
    }

    /// Takes a frame, or a whole body. What it does not know, it skips.
    pub fn take(&mut self, frame: &Value, on_text: impl Fn(&str)) -> Result<(), Failure> {
        let frame = frame.get(0).unwrap_or(frame);
        if frame["error"].is_object() || frame["error"].as_str().is_some_and(|error| !error.is_empty()) {
            return Err(Failure::of_frame(&frame["error"]));
        }
        if frame["type"] == "error" || frame["object"] == "error" {
            return Err(Failure::of_frame(frame));
        }
        if depth(frame) > DEPTH_LIMIT + 8 {
            return Err(Failure::too_large(format!("{DEPTH_LIMIT} levels of nesting")));
        }
        let (shown, draft) = (self.draft.text.len(), &mut self.draft);
        draft.over |= frame == "[DONE]";
        let parts = match &mut self.format {
            Format::Chat(stream) => stream.take(frame, draft),
            Format::Responses(stream) => stream.take(frame, draft),
            Format::Anthropic(stream) => stream.take(frame, draft),
        }?;
        if draft.size > SIZE_LIMIT {
            return Err(Failure::too_large(format!("{} MB", SIZE_LIMIT >> 20)));
        }
        if parts > CALL_LIMIT {
            return Err(Failure::too_large(format!("{CALL_LIMIT} calls")));
        }
        if let Some(new) = draft.text.get(shown..).filter(|new| !new.is_empty()) {
            on_text(new);
        }
        Ok(())
    }

    pub fn is_finished(&self) -> bool {
        self.draft.finished
    }

    pub fn is_over(&self) -> bool {
        self.draft.over
    }

    /// `None` if the stream was cut.
    pub fn finish(mut self) -> Option<Draft> {
        match self.format {
            Format::Chat(stream) => stream.finish(&mut self.draft),
            Format::Responses(stream) => stream.finish(&mut self.draft),
            Format::Anthropic(stream) => stream.finish(&mut self.draft),
        }
        self.draft.finished.then_some(self.draft)
    }
}

impl Draft {
    pub(super) fn say(&mut self, text: &str) {
        self.size += text.len();
        self.text.push_str(text);
    }

    pub fn into_reply(mut self, encoding: &Encoding<'_>, price: Option<Price>) -> Reply {
        if self.calls.is_empty() {
            let is_offered = |name: &str| encoding.request.tools.iter().any(|tool| tool.name == name);
            (self.text, self.calls) = text_calls::extract(&self.text, &is_offered, CALL_LIMIT);
        }
        let (mut calls, count) = (Vec::<Call>::new(), self.calls.len());
        for (place, call) in self.calls.iter().enumerate() {
            let is_usable =
                (1..=NAME_LIMIT).contains(&call.id.len()) && calls.iter().all(|other| other.id != call.id);
            let id = if is_usable {
                call.id.clone()
            } else {
                let made = replies(encoding.request).flat_map(|reply| &reply.calls).chain(&calls);
                let ids = made.map(|call| &call.id).chain(self.calls.iter().map(|call| &call.id));
                invent_id(&ids.map(String::as_str).collect())
            };
            let parsed = arguments(&call.arguments, self.cut_short && place + 1 == count);
            let name = if call.name.trim().is_empty() { "unnamed" } else { call.name.trim() };
            let (name, broken) = (text::clip(name, NAME_LIMIT).into(), parsed.as_ref().err().cloned());
            calls.push(Call { id, name, arguments: parsed.unwrap_or_default().into(), broken });
        }
        let context_tokens = if self.usage.input_tokens == 0 { 0 } else { self.usage.tokens() };
        // A server that counts nothing must not make a budget endless.
        if self.usage.tokens() == 0 {
            self.usage.input_tokens = super::size(encoding.request) as u64 / 4;
            self.usage.output_tokens = self.size as u64 / 4;
        }
        let cost = self.usage.cost.filter(|cost| *cost >= 0.0);
        let cost = cost.or(price.map(|price| self.cost(price)));
        Reply {
            text: self.text,
            calls,
            opaque: (!self.kept.is_null()).then(|| encoding.seal(self.kept)),
            cut_short: self.cut_short,
            usage: Usage { model_calls: 1, cost, ..self.usage },
            context_tokens,
        }
    }

    fn cost(&self, price: Price) -> f64 {
        let Usage { input_tokens, cached_tokens, output_tokens, .. } = self.usage;
        let fresh = input_tokens.saturating_sub(cached_tokens).saturating_sub(self.cache_writes);
        let parts = [
            (fresh, price.input),
            (cached_tokens, price.cached.unwrap_or(price.input)),
            (self.cache_writes, price.cache_write.unwrap_or(price.input)),
            (output_tokens, price.output),
        ];
        parts.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6
    }
}

/// Nine letters and digits, which is the one shape that every server takes. It counts on from the
/// highest in use, so that compaction frees none to be used again.
fn invent_id(used: &HashSet<&str>) -> String {
    let numbers =
        used.iter().filter(|id| id.len() == 9).filter_map(|id| id.strip_prefix("call")?.parse::<u32>().ok());
    let ids = (numbers.max().unwrap_or(0) + 1..).map(|number| format!("call{number:05}"));
    ids.into_iter().find(|id| !used.contains(id.as_str())).unwrap_or_default()
}

/// A call's arguments, or in words for the model why it was not run. They are never completed by guess.
fn arguments(text: &str, was_cut: bool) -> Result<Map<String, Value>, String> {
    const CUT: &str =
        "Not run: the arguments were cut short. Make the call again, in smaller parts if it was long.";
    let parsed = match text.trim() {
        "" if was_cut => return Err(CUT.into()),
        "" | "null" => return Ok(Map::new()),
        text => serde_json::from_str(text),
    };
    // Some servers encode the arguments twice.
    let parsed = match parsed {
        Ok(Value::String(inner)) => serde_json::from_str(&inner),
        parsed => parsed,
    };
    match parsed {
        Ok(value) if depth(&value) > DEPTH_LIMIT => {
            Err(format!("Not run: the arguments are nested over {DEPTH_LIMIT} deep."))
        }
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err("Not run: the arguments must be one JSON object.".into()),
        Err(error) if error.is_eof() => Err(CUT.into()),
        Err(error) => {
            Err(format!("Not run: the arguments are not valid JSON ({error}). Make the call again."))
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Arguments as text, from servers that send them as text and those that send an object.
pub(super) fn argument_text(arguments: &Value) -> String {
    match arguments {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Adds a piece to a string field.
pub(super) fn append(field: &mut Value, piece: &str) {
    match field {
        Value::String(text) => text.push_str(piece),
        _ => *field = piece.into(),
    }
}
