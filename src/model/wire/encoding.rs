//! What all formats share in writing a request.

use super::json::{Json, json_size, object};
use super::pictures::{Pictures, images};
use super::prefix;
use super::profile::{Family, Profile};
use super::quirks::Quirks;
use crate::config::models::Api;
use crate::model::request::Request;
use crate::protocol::{Effort, Image, Message, Reply};
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::sync::Arc;

const NO_VISION: &str = "[A picture is left out here: this model has no vision, or refused it.]";
const PICTURE_GONE: &str = "[A picture is left out here: its file is gone.]";
/// Several servers refuse a message with no text.
pub const EMPTY_TEXT: &str = "(empty)";
/// The longest reply that is asked for where the model's limit is not known, and where it is.
const ASSUMED_OUTPUT: u64 = 32_000;
const LONGEST_OUTPUT: u64 = 128_000;

/// A request, and all that decides how it is written.
pub struct Encoding<'a> {
    pub api: Api,
    /// The model's name.
    pub name: &'a str,
    /// The entry's `body`. A null removes a field.
    pub extra: &'a Map<String, Value>,
    pub profile: &'a Profile,
    /// As the user set it.
    pub effort: Option<Effort>,
    /// The tokens that the server has for a request and its reply.
    pub window: u64,
    pub quirks: &'a Quirks,
    pub request: &'a Request,
    /// `None` for a model without vision.
    pub pictures: Option<&'a Pictures>,
}

/// What an [`Encoding`] borrows, for a model of which nothing is known. For benchmarks and fuzzing.
#[derive(Default)]
pub struct UnknownModel {
    extra: Map<String, Value>,
    profile: Profile,
    quirks: Quirks,
}

impl UnknownModel {
    pub fn encoding<'a>(&'a self, api: Api, request: &'a Request) -> Encoding<'a> {
        let Self { extra, profile, quirks } = self;
        let window = crate::model::window::ASSUMED;
        Encoding { api, name: "model", extra, profile, effort: None, window, quirks, request, pictures: None }
    }
}

impl<'a> Encoding<'a> {
    pub fn has_pictures(&self) -> bool {
        let mut all = self.request.messages.iter().flat_map(|message| images(message));
        all.any(|image| self.picture_url(image).is_some())
    }

    /// `None` for a picture that is left out.
    pub(super) fn picture_url(&self, image: &Image) -> Option<&'a str> {
        self.pictures?
            .0
            .get(&image.path)
            .map(String::as_str)
            .filter(|_| self.quirks.allows_picture(&image.path))
    }

    /// The most tokens in the reply. They count against the window, of which the history takes three quarters.
    pub(super) fn max_output(&self) -> u64 {
        let limit = self.profile.facts.as_ref().and_then(|facts| facts.max_output).unwrap_or(ASSUMED_OUTPUT);
        let given = self.extra.get("max_tokens").and_then(Value::as_u64);
        self.quirks.cap().or(given).unwrap_or(limit.min(LONGEST_OUTPUT).min(self.window / 5))
    }

    /// The tools as Chat Completions has them.
    pub(super) fn function_tools(&self) -> Vec<Json<'a>> {
        let tools = self.request.tools.iter().map(|tool| {
            let function = object! {"name": &tool.name, "description": &tool.description, "parameters": &tool.parameters};
            object! {"type": "function", "function": function}
        });
        tools.collect()
    }

    /// Adds to `list` what `write` would, which an earlier request may have written already. Claude's messages
    /// change from one request to the next, with their breakpoints and reasoning.
    pub(super) fn add_message(
        &self,
        message: &Arc<Message>,
        list: &mut Vec<Json<'a>>,
        write: impl FnOnce(&mut Vec<Json<'a>>),
    ) {
        match self.profile.family {
            Family::Claude => write(list),
            _ => self.quirks.message_cache.add(message, list, write),
        }
    }

    /// Whether the result at `position` is the last of its turn.
    pub(super) fn ends_results(&self, position: usize) -> bool {
        !self.request.messages.get(position + 1).is_some_and(|next| matches!(**next, Message::Result { .. }))
    }

    /// A message's text, with a note for each picture that cannot be sent, and the data URLs of the others.
    pub(super) fn content(&self, text: &'a str, images: &'a [Image]) -> (Cow<'a, str>, Vec<&'a str>) {
        let mut text = Cow::from(if text.trim().is_empty() { EMPTY_TEXT } else { text });
        let mut urls = Vec::new();
        for image in images {
            let is_gone = self.pictures.is_some_and(|pictures| !pictures.0.contains_key(&image.path));
            match self.picture_url(image) {
                Some(url) => urls.push(url),
                None if is_gone => text.to_mut().extend(["\n", PICTURE_GONE]),
                None => text.to_mut().extend(["\n", NO_VISION]),
            }
        }
        (text, urls)
    }

    /// Marks a reply's provider fields as this model's. Another could not read or verify them.
    pub(super) fn label_provider_fields(&self, fields: Value) -> Value {
        let mut labelled = serde_json::json!({"api": self.api, "model": self.name, "fields": fields});
        if let Some(whole) = self.prefixes().pop() {
            labelled["prefix"] = whole.into();
        }
        labelled
    }

    /// The fingerprint of what precedes each message, for a model whose reasoning is bound to that.
    pub(super) fn prefixes(&self) -> Vec<u64> {
        if self.profile.family == Family::Claude { prefix::fingerprints(self.request) } else { Vec::new() }
    }

    /// Whether a reply's reasoning may go back, now that it follows `prefix`.
    pub(super) fn keeps_reasoning(&self, reply: &'a Reply, prefix: Option<&u64>) -> bool {
        let signed = reply.opaque.as_ref().and_then(|labelled| labelled["prefix"].as_u64());
        signed.zip(prefix).is_none_or(|(signed, now)| signed == *now)
            && self.quirks.allows_reasoning(self.provider_fields(reply))
    }

    /// The provider fields of a reply that came from this model, or else null.
    pub(super) fn provider_fields(&self, reply: &'a Reply) -> &'a Value {
        let is_ours = |labelled: &&Value| {
            labelled["model"] == self.name
                && serde::Deserialize::deserialize(&labelled["api"]).ok() == Some(self.api)
        };
        reply.opaque.as_ref().filter(is_ours).map_or(&Value::Null, |labelled| &labelled["fields"])
    }
}

/// The bytes of a request that a server turns into tokens, pictures and reasoning aside.
pub fn request_size(request: &Request) -> usize {
    let tools = request.tools.iter().map(|tool| tool.description.len() + json_size(&tool.parameters));
    let messages = request.messages.iter().map(|message| match &**message {
        Message::User { text, .. } | Message::Result { text, .. } => text.len(),
        Message::Assistant(reply) => {
            reply.text.len() + reply.calls.iter().map(|call| json_size(&call.arguments)).sum::<usize>()
        }
    });
    request.system.len() + tools.chain(messages).sum::<usize>()
}
