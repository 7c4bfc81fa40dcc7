//! From a complete draft to a [`Reply`] that is safe to act on: ids, arguments, tokens and cost.

use super::draft::{CALL_LIMIT, DEPTH_LIMIT, Draft};
use super::encoding::{Encoding, request_size};
use super::json::depth;
use super::profile::Family;
use super::text_calls;
use crate::config::models::Price;
use crate::protocol::{Call, Reply, Usage};
use crate::sys::json::{LongInteger, check_integers};
use crate::sys::text;
use serde_json::{Map, Value};
use std::collections::HashSet;

/// The most bytes in a call's id or name.
const NAME_LIMIT: usize = 128;

impl Draft {
    pub fn into_reply(mut self, encoding: &Encoding<'_>) -> Reply {
        // The servers of Claude and GPT parse every call, so markup in their text is something that they quote.
        if self.calls.is_empty() && encoding.profile.family == Family::Other {
            let is_offered = |name: &str| encoding.request.tools.iter().any(|tool| tool.name == name);
            (self.text, self.calls) = text_calls::extract(&self.text, &is_offered, CALL_LIMIT);
            self.calls.truncate(CALL_LIMIT);
        }
        let mut calls = Vec::<Call>::new();
        for (position, call) in self.calls.iter().enumerate() {
            let is_usable =
                (1..=NAME_LIMIT).contains(&call.id.len()) && calls.iter().all(|other| other.id != *call.id);
            let id = if is_usable {
                call.id.clone()
            } else {
                let made = encoding.request.replies().flat_map(|reply| &reply.calls).chain(&calls);
                let ids =
                    made.map(|call| call.id.as_str()).chain(self.calls.iter().map(|call| call.id.as_str()));
                invent_id(&ids.collect())
            };
            let parsed = match self.rounded.iter().find(|integer| integer.is_rounded_in(&call.arguments)) {
                Some(integer) => Err(integer.clone().into()),
                None => arguments(&call.arguments, self.cut_short && position + 1 == self.calls.len()),
            };
            let name = if call.name.trim().is_empty() { "unnamed" } else { call.name.trim() };
            let name = text::clip(name, NAME_LIMIT).into();
            let broken = parsed.as_ref().err().map(ToString::to_string);
            calls.push(Call { id: id.into(), name, arguments: parsed.unwrap_or_default().into(), broken });
        }
        let context_tokens = if self.usage.input_tokens == 0 { 0 } else { self.usage.tokens() };
        let usage = self.usage(encoding);
        Reply {
            text: self.text,
            calls,
            opaque: (!self.provider_fields.is_null())
                .then(|| encoding.label_provider_fields(self.provider_fields)),
            cut_short: self.cut_short,
            usage,
            context_tokens,
            source: None,
        }
    }

    /// Its tokens, and their cost.
    pub fn usage(&self, encoding: &Encoding<'_>) -> Usage {
        let mut usage = Usage { model_calls: 1, ..self.usage };
        // A server that counts nothing must not make a budget endless.
        if !self.is_counted() {
            usage.input_tokens = request_size(encoding.request) as u64 / 4;
            usage.output_tokens = self.size as u64 / 4;
        }
        let reported = usage.cost.filter(|cost| *cost >= 0.0);
        let price = encoding.profile.price_at(usage.input_tokens);
        Usage { cost: reported.or(price.map(|price| self.cost(usage, price, encoding))), ..usage }
    }

    fn cost(&self, usage: Usage, price: Price, encoding: &Encoding<'_>) -> f64 {
        let write_price = if encoding.caches_for_an_hour() {
            price.cache_write_1h.unwrap_or(2.0 * price.input)
        } else if encoding.has_claudes_cache() {
            price.cache_write.unwrap_or(1.25 * price.input)
        } else {
            price.cache_write.unwrap_or(price.input)
        };
        let Usage { input_tokens, cached_tokens, output_tokens, .. } = usage;
        let fresh = input_tokens.saturating_sub(cached_tokens).saturating_sub(self.cache_writes);
        let parts = [
            (fresh, price.input),
            (cached_tokens, price.cached.unwrap_or(price.input)),
            (self.cache_writes, write_price),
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

/// Why a call cannot be run, in words for the model.
#[derive(Debug, thiserror::Error)]
enum BadArguments {
    #[error("Not run: the arguments were cut short. Make the call again, in smaller parts if it was long.")]
    CutShort,
    #[error("Not run: the arguments are nested over {DEPTH_LIMIT} deep.")]
    TooDeep,
    #[error("Not run: the arguments must be one JSON object.")]
    NotAnObject,
    #[error("Not run: the arguments are not valid JSON ({0}). Make the call again.")]
    NotJson(serde_json::Error),
    #[error("Not run: {0}.")]
    LongInteger(#[from] LongInteger),
}

/// Parses a call's arguments. They are never completed by a guess.
fn arguments(text: &str, was_cut: bool) -> Result<Map<String, Value>, BadArguments> {
    let text = match text.trim() {
        "" if was_cut => return Err(BadArguments::CutShort),
        "" | "null" => return Ok(Map::new()),
        text => text,
    };
    // Some servers encode the arguments twice.
    let inner: Option<String> = serde_json::from_str(text).ok();
    let text = inner.as_deref().unwrap_or(text);
    match serde_json::from_str(text) {
        Ok(value) if depth(&value) > DEPTH_LIMIT => Err(BadArguments::TooDeep),
        Ok(Value::Object(fields)) => Ok(check_integers(text).map(|()| fields)?),
        Ok(_) => Err(BadArguments::NotAnObject),
        Err(error) if error.is_eof() => Err(BadArguments::CutShort),
        Err(error) => Err(BadArguments::NotJson(error)),
    }
}
