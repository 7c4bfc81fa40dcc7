//! The benchmark of encoding a request.

use super::request::Request;
use super::wire::UnknownModel;
use crate::config::models::Api;
use crate::protocol::{Call, Message, Reply};
use serde_json::json;
use std::hint::black_box;
use std::sync::Arc;

/// Encodes a history of so many steps for Chat Completions, with nothing cached.
pub fn encode_request(steps: usize) -> impl FnMut() {
    let step = |number: usize| {
        let id = format!("call_{number}");
        let arguments = json!({"path": format!("src/{number}.rs")});
        let call = Call { id: id.as_str().into(), name: "read".into(), arguments, broken: None };
        let result = Message::Result {
            call: id.into(),
            tool: "read".into(),
            text: "a \"line\"\n".repeat(200),
            images: Vec::new(),
            failed: false,
        };
        [Message::Assistant(Reply { calls: vec![call], ..Reply::default() }.into()), result]
    };
    let messages = [Message::user("Read it all.")].into_iter().chain((0..steps).flat_map(step));
    let request = Request {
        system: "Be careful.".into(),
        messages: messages.map(Arc::new).collect(),
        ..Request::default()
    };
    move || {
        let model = UnknownModel::default();
        black_box(serde_json::to_vec(&model.encoding(Api::Chat, &request).body()).expect("a body is JSON"));
    }
}
