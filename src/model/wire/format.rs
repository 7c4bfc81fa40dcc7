//! The choice between the formats, in writing a request and in reading its reply.

use super::draft::{CALL_LIMIT, DEPTH_LIMIT, Draft, SIZE_LIMIT};
use super::encoding::Encoding;
use super::json::{Json, depth, object};
use super::profile::Platform;
use super::{anthropic, chat, ollama, responses};
use crate::config::models::Api;
use crate::model::failure::Failure;
use crate::sys::json::LongInteger;
use serde_json::Value;

impl<'a> Encoding<'a> {
    pub fn body(&self) -> Json<'a> {
        let mut body = match self.api {
            Api::Chat => chat::body(self),
            Api::Responses => responses::body(self),
            Api::Anthropic => anthropic::body(self),
            Api::Ollama => ollama::body(self),
        };
        self.add_effort(&mut body);
        self.add_cache_key(&mut body);
        for (name, value) in self.extra {
            if self.api == Api::Ollama && ollama::is_option(name) {
                continue;
            }
            if value.is_null() {
                body.remove(name);
            } else {
                body.set(name, value);
            }
        }
        if let Some(choice) = self.tool_choice() {
            body.set("tool_choice", choice);
        }
        self.quirks.apply(&mut body);
        body
    }

    /// `None` unless a call is to be forced, and the server can do that.
    fn tool_choice(&self) -> Option<Json<'a>> {
        let tool = self.request.forced_tool.as_ref()?;
        match self.api {
            _ if self.is_thinking_claude() || self.profile.platform == Platform::ChatGptPlan => None,
            Api::Chat => Some(object! {"type": "function", "function": object! {"name": tool}}),
            Api::Responses => Some(object! {"type": "function", "name": tool}),
            Api::Anthropic => Some(object! {"type": "tool", "name": tool}),
            Api::Ollama => None,
        }
    }
}

/// Folds the frames of a reply into a draft.
pub struct Decoder {
    format: Format,
    draft: Draft,
}

enum Format {
    Chat(chat::Stream),
    Responses(responses::Stream),
    Anthropic(anthropic::Stream),
    Ollama,
}

impl Decoder {
    pub fn new(api: Api) -> Self {
        let format = match api {
            Api::Chat => Format::Chat(chat::Stream::default()),
            Api::Responses => Format::Responses(responses::Stream::default()),
            Api::Anthropic => Format::Anthropic(anthropic::Stream::default()),
            Api::Ollama => Format::Ollama,
        };
        Self { format, draft: Draft::default() }
    }

    /// Takes a frame, or a whole body. It skips what it does not know.
    pub fn push_frame(&mut self, frame: &Value, mut on_text: impl FnMut(&str)) -> Result<(), Failure> {
        let frame = frame.get(0).unwrap_or(frame);
        if frame["error"].is_object() || frame["error"].as_str().is_some_and(|error| !error.is_empty()) {
            return Err(Failure::from_frame(&frame["error"]));
        }
        if frame["type"] == "error" || frame["object"] == "error" {
            return Err(Failure::from_frame(frame));
        }
        if depth(frame) > DEPTH_LIMIT + 8 {
            return Err(Failure::too_large(format!("{DEPTH_LIMIT} levels of nesting")));
        }
        let draft = &mut self.draft;
        let shown = draft.text.len();
        draft.ended |= frame == "[DONE]";
        let parts = match &mut self.format {
            Format::Chat(stream) => stream.push_frame(frame, draft),
            Format::Responses(stream) => stream.push_frame(frame, draft),
            Format::Anthropic(stream) => stream.push_frame(frame, draft),
            Format::Ollama => ollama::push_frame(frame, draft),
        };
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

    /// A call that holds one of these will not be run.
    pub fn note_rounded(&mut self, integers: Vec<LongInteger>) {
        self.draft.rounded.extend(integers);
        self.draft.rounded.truncate(CALL_LIMIT);
    }

    pub fn is_complete(&self) -> bool {
        self.draft.complete
    }

    pub fn has_ended(&self) -> bool {
        self.draft.ended
    }

    /// All that has come. It is a reply only if it is complete and has no `failure`.
    pub fn finish(mut self) -> Draft {
        match self.format {
            Format::Chat(stream) => stream.finish(&mut self.draft),
            Format::Responses(stream) => stream.finish(&mut self.draft),
            Format::Anthropic(stream) => stream.finish(&mut self.draft),
            Format::Ollama => {}
        }
        self.draft
    }
}
