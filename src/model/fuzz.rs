//! The fuzz target for a model's reply.

use super::failure::Failure;
use super::request::Request;
use super::wire::{Decoder, UnknownModel};
use crate::config::models::Api;
use crate::protocol::{Message, ToolSpec};
use serde_json::{Value, json};

/// A reply in each wire format, one frame a line. A line that is no JSON is taken as its text.
pub fn reply(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    Failure::from_status(400, &Default::default(), &text);
    let said = |line| json!({"choices": [{"delta": {"content": line}, "finish_reason": "stop"}]});
    let frame = |line| serde_json::from_str(line).unwrap_or_else(|_| said(line));
    let frames: Vec<Value> = text.split_inclusive('\n').map(frame).collect();
    for api in [Api::Chat, Api::Responses, Api::Anthropic, Api::Ollama] {
        decode_and_send_back(api, &frames);
    }
}

/// Whatever is accepted must be fit to send back.
fn decode_and_send_back(api: Api, frames: &[Value]) {
    let mut decoder = Decoder::new(api);
    let is_whole = frames.iter().all(|frame| decoder.push_frame(frame, |_| {}).is_ok());
    let is_complete = decoder.is_complete();
    let draft = decoder.finish();
    if !is_whole || !is_complete || draft.failure.is_some() {
        return;
    }
    let tool = ToolSpec { name: "read".into(), description: String::new(), parameters: json!({}) };
    let first = Request { tools: vec![tool.into()], ..Request::default() };
    let model = UnknownModel::default();
    let reply = draft.into_reply(&model.encoding(api, &first));
    assert!(reply.calls.iter().all(|call| call.arguments.is_object() && !call.id.is_empty()));
    let second = Request { messages: vec![Message::Assistant(reply.into()).into()], ..first };
    assert!(serde_json::to_vec(&model.encoding(api, &second).body()).is_ok());
}
