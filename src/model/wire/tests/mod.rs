//! Frames in, replies out.

mod request_tests;

use super::json::{fields, string};
use super::*;
use crate::config::models::{Api, Price};
use crate::model::choice::Target;
use crate::model::failure::{Failure, Kind};
use crate::model::request::Request;
use crate::model::window::ServerKind;
use crate::protocol::{Call, Effort, Message, Reply, ToolSpec};
use crate::sys::seeded;
use proptest::prelude::*;
use serde_json::{Map, Value, json};
use std::sync::Arc;

/// A conversation with one model.
struct Talk {
    api: Api,
    name: &'static str,
    extra: Map<String, Value>,
    profile: Profile,
    effort: Option<Effort>,
    quirks: Quirks,
    request: Request,
}

impl Talk {
    fn new(api: Api) -> Self {
        let tool = ToolSpec { name: "read".into(), description: "Reads.".into(), parameters: json!({}) };
        let messages = vec![Arc::new(Message::user("Task"))];
        let tools = vec![Arc::new(tool)];
        let request = Request { system: "Be good.".into(), messages, tools, ..Request::default() };
        let price = Price {
            input: 1e6,
            output: 1e7,
            cached: Some(1e5),
            cache_write: Some(2e6),
            cache_write_1h: None,
        };
        let profile = Profile { prices: vec![Tier { above: 0, price }], ..Profile::default() };
        Self { api, name: "m", extra: Map::new(), profile, effort: None, quirks: Quirks::default(), request }
    }

    /// With a model of the catalog, at this server.
    fn with(api: Api, url: &str, name: &'static str) -> Self {
        let profile = crate::model::catalog::profile(&Target::for_tests(url, name), name, ServerKind::Other);
        Self { name, profile, ..Self::new(api) }
    }

    fn encoding(&self) -> Encoding<'_> {
        let Self { api, name, extra, profile, effort, quirks, request } = self;
        Encoding {
            api: *api,
            name,
            extra,
            profile,
            effort: *effort,
            window: 100_000,
            quirks,
            request,
            pictures: None,
        }
    }

    fn body(&self) -> Value {
        json!(self.encoding().body())
    }

    /// `None` if the stream was cut.
    fn decode(&self, frames: &[Value]) -> Result<Option<Reply>, Failure> {
        let mut decoder = Decoder::new(self.api);
        frames.iter().try_for_each(|frame| decoder.push_frame(frame, |_| {}))?;
        let is_complete = decoder.is_complete();
        let mut draft = decoder.finish();
        draft.failure.take().map_or_else(|| Ok(is_complete.then(|| draft.into_reply(&self.encoding()))), Err)
    }

    /// Adds the reply and a result for each of its calls.
    fn step(&mut self, frames: &[Value]) -> Reply {
        let reply = self.decode(frames).unwrap().unwrap();
        self.request.messages.push(Arc::new(Message::Assistant(Arc::new(reply.clone()))));
        for Call { id, name, .. } in reply.calls.clone() {
            let result =
                Message::Result { call: id, tool: name, text: "ok".into(), images: vec![], failed: false };
            self.request.messages.push(Arc::new(result));
        }
        reply
    }

    fn complain(&mut self, complaint: &str) -> bool {
        let failure = Failure::new(Kind::Refused, complaint);
        self.encoding().workaround_for(&failure).is_some_and(|change| self.quirks.learn(&change))
    }
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn end(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

fn piece(index: Option<usize>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    delta(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
    )
}

fn written(text: &str) -> (String, Vec<String>) {
    let reply = Talk::new(Api::Chat).step(&[delta(json!({"content": text})), end("stop")]);
    let shown =
        |call: &Call| if call.broken.is_some() { "broken".into() } else { call.arguments.to_string() };
    (reply.text.clone(), reply.calls.iter().map(shown).collect())
}

#[test]
fn a_call_written_as_text_is_a_call() {
    let a = r#"{"path":"a"}"#;
    for (text, prose, calls) in [
        (r#"So: <tool_call>{"name":"read","arguments":{"path":"a"}}</tool_call>"#, "So:", vec![a]),
        (r#"<tool_call>[{"name":"read","parameters":{"path":"a"}},{"name":"read"}]"#, "", vec![a, "{}"]),
        (
            r#"<tool_call>{"name":"read","arguments":{"path":"</tool_call>"}}</tool_call>"#,
            "",
            vec![r#"{"path":"</tool_call>"}"#],
        ),
        ("<function=read><parameter=path>a</parameter></function>", "", vec![a]),
        (
            "<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
            "",
            vec![a],
        ),
        (r#"<function=read>{"path":"a"}</function>"#, "", vec![a]),
        ("```json\n{\"name\":\"read\",\"arguments\":{\"path\":\"a\"}}\n```", "", vec![a]),
        (r#"<tool_call>{"name":"read","arguments":{"path":"a"#, "", vec!["broken"]),
        ("<function=read><parameter=path>a", "", vec!["broken"]),
    ] {
        assert_eq!(
            written(text),
            (prose.into(), calls.iter().map(|call| call.to_string()).collect()),
            "{text}"
        );
    }
}

#[test]
fn a_call_that_is_only_spoken_of_stays_text() {
    for text in [
        r#"<tool_call>{"name":"launch","arguments":{}}</tool_call>"#,
        "<function=launch></function>",
        "It parses `<function=read></function>` too.",
        "Like this:\n```\n<function=read></function>\n```\nSee?",
        "<think>Perhaps <function=read></function></think>No.",
        r#"{"name":"read"}"#,
    ] {
        assert_eq!(written(text), (text.into(), vec![]));
    }
}

#[test]
fn arguments_are_a_whole_object_or_the_call_is_broken() {
    let deep = format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100));
    for (arguments, reason, broken) in [
        ("", "stop", None),
        (r#""{}""#, "stop", None),
        ("", "length", Some("cut short")),
        (r#"{"path": "a"#, "tool_calls", Some("cut short")),
        ("{path: 1}", "stop", Some("not valid JSON")),
        ("[1]", "stop", Some("one JSON object")),
        (&deep, "stop", Some("nested")),
    ] {
        let reply = Talk::new(Api::Chat).step(&[piece(None, None, Some("read"), arguments), end(reason)]);
        assert_eq!(reply.calls[0].arguments, json!({}));
        assert_eq!(reply.calls[0].broken.is_some(), broken.is_some(), "{arguments}");
        assert!(reply.calls[0].broken.iter().all(|why| why.contains(broken.unwrap())), "{reply:?}");
    }
}

#[test]
fn an_integer_that_would_lose_digits_breaks_its_call() {
    let arguments = r#"{"limit": 18446744073709551617}"#;
    for frame in [
        piece(None, None, Some("read"), arguments),
        delta(json!({"content": format!("[TOOL_CALLS]read[ARGS]{arguments}")})),
        delta(json!({"content": format!(r#"{{"name": "read", "arguments": {arguments}}}"#)})),
        delta(json!({"content": "[read(limit=18446744073709551617)]"})),
    ] {
        let reply = Talk::new(Api::Chat).step(&[frame, end("stop")]);
        assert!(reply.calls[0].broken.is_some(), "{reply:?}");
    }
}

#[test]
fn a_blank_finish_reason_counts_only_if_the_stream_then_ends_properly() {
    let talk = Talk::new(Api::Chat);
    let call = piece(None, None, Some("read"), "{}");
    assert!(talk.decode(&[call.clone(), end(""), json!("[DONE]")]).unwrap().is_some());
    assert!(talk.decode(&[call.clone(), end("")]).unwrap().is_none());
    assert!(talk.decode(&[call, json!("[DONE]")]).unwrap().is_none());
}

#[test]
fn invented_ids_are_not_used_again_once_early_turns_are_gone() {
    let mut talk = Talk::new(Api::Chat);
    let frames = [piece(None, None, Some("read"), "{}"), end("stop")];
    let ids = [talk.step(&frames), talk.step(&frames)].map(|reply| reply.calls[0].id.clone());
    talk.request.messages.drain(1..3);
    assert_eq!([&ids[0], &ids[1], &talk.step(&frames).calls[0].id], ["call00001", "call00002", "call00003"]);
}

#[test]
fn a_reply_past_a_limit_is_refused_as_it_arrives() {
    let talk = Talk::new(Api::Chat);
    let kind = |frame: Value, times| talk.decode(&vec![frame; times]).unwrap_err().kind;
    assert_eq!(kind(delta(json!({"content": "x".repeat(1 << 20)})), 5), Kind::TooLarge);
    assert_eq!(kind(delta(json!({"reasoning": "x".repeat(1 << 20)})), 5), Kind::TooLarge);
    assert_eq!(kind(piece(None, None, Some("read"), "{}"), 257), Kind::TooLarge);
    assert_eq!(kind(delta((0..100).fold(json!(1), |inner, _| json!({"a": inner}))), 1), Kind::TooLarge);
}

#[test]
fn an_unknown_finish_reason_is_a_failure_in_every_format() {
    for (api, frame) in [
        (Api::Chat, end("novel")),
        (
            Api::Chat,
            json!({"choices": [{"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
        ),
        (Api::Anthropic, json!({"type": "message_delta", "delta": {"stop_reason": "novel"}})),
        (Api::Responses, json!({"type": "response.completed", "response": {"status": "cancelled"}})),
        (
            Api::Responses,
            json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "novel"}}}),
        ),
        (Api::Ollama, json!({"done": true, "done_reason": "novel"})),
    ] {
        assert_eq!(Talk::new(api).decode(&[frame]).unwrap_err().kind, Kind::BadReply, "{api:?}");
    }
}

/// JSON made of the words of all three formats, in any arrangement.
fn any_frame() -> impl Strategy<Value = Value> {
    const NAMES: &str = "type|choices|delta|message|content|tool_calls|function|name|arguments|index|id|finish_reason|\
                         item|output|response|content_block|text|partial_json|stop_reason|reasoning_details|usage";
    const WORDS: &str = "|stop|read|message|function_call|reasoning|tool_use|thinking|content_block_(start|delta)|\
                         message_delta|response\\.(completed|output_item\\.added|function_call_arguments\\.delta)";
    let leaf = prop_oneof![WORDS.prop_map(Value::from), (0..2u64).prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(5, 60, 6, |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((NAMES, inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn calls_come_out_whole_however_they_are_split_and_labelled(
        paths in prop::collection::vec("[a{}\"é ]{0,6}", 1..4),
        width in 1usize..30,
        indexes in 0..3,
        ids in 0..4,
        names_each_piece: bool,
    ) {
        let mut frames = Vec::new();
        for (position, path) in paths.iter().enumerate() {
            let text: Vec<char> = json!({"path": path}).to_string().chars().collect();
            for (n, part) in text.chunks(width).enumerate() {
                let index = [None, Some(0), Some(position)][indexes as usize];
                let own = format!("id{position}");
                let id = [None, (n == 0).then_some(&*own), Some(&*own), Some("same")][ids as usize];
                frames.push(piece(index, id, (n == 0 || names_each_piece).then_some("read"), &String::from_iter(part)));
            }
        }
        frames.push(end("stop"));
        let calls = Talk::new(Api::Chat).step(&frames).calls;
        let got: Vec<_> = calls.iter().map(|call| string(&call.arguments["path"])).collect();
        prop_assert_eq!(got, paths.iter().collect::<Vec<_>>());
        prop_assert_eq!(calls.iter().map(|call| &call.id).collect::<std::collections::HashSet<_>>().len(), calls.len());
    }

    #[test]
    fn a_call_cut_anywhere_never_runs_with_other_arguments(cut in 1usize..80, form in 0..3usize) {
        let whole = [
            r#"{"path":"build/tmp"}"#,
            r#"<tool_call>{"name":"read","arguments":{"path":"build/tmp"}}</tool_call>"#,
            "<function=read><parameter=path>build/tmp</parameter></function>",
        ][form];
        let part = &whole[..cut.min(whole.len())];
        let frame = if form == 0 { piece(None, None, Some("read"), part) } else { delta(json!({"content": part})) };
        for call in Talk::new(Api::Chat).step(&[frame, end("stop")]).calls {
            prop_assert!(call.broken.is_some() || call.arguments["path"] == "build/tmp");
        }
    }

    #[test]
    fn no_frames_give_a_history_that_cannot_be_sent(mut frames in prop::collection::vec(any_frame(), 0..6)) {
        frames.extend([
            end("stop"),
            json!({"type": "response.completed", "response": {}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        ]);
        for mut talk in [Api::Chat, Api::Responses, Api::Anthropic].map(Talk::new) {
            let calls = talk.step(&frames).calls;
            prop_assert!(calls.iter().all(|call| call.arguments.is_object() && !call.id.is_empty()));
            prop_assert!(talk.body().is_object());
        }
    }
}
