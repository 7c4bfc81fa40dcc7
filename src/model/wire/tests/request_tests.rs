//! Histories in, requests out: what goes back to each provider, and what is changed when one refuses it.

use super::*;

#[test]
fn provider_fields_go_back_whole_and_only_to_their_own_model() {
    let mut talk = Talk::new(Api::Chat);
    let detail = |more: Value| delta(json!({"reasoning_details": [more]}));
    let call = json!({"id": "a", "function": {"name": "read"}, "extra_content": {"google": {"thought_signature": "s"}}});
    talk.step(&[
        delta(json!({"reasoning_content": "ha"})),
        delta(json!({"reasoning_content": "ha"})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "a"})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "b", "signature": "s"})),
        delta(json!({"tool_calls": [call]})),
        end("stop"),
    ]);
    let sent = &talk.body()["messages"][2];
    assert_eq!(sent["reasoning_content"], "haha");
    assert_eq!(
        sent["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}])
    );
    assert_eq!(sent["tool_calls"][0]["extra_content"], call["extra_content"]);

    assert!(talk.complain("property 'reasoning_content' is unsupported"));
    assert!(talk.body()["messages"][2].get("reasoning_content").is_none());
    talk.name = "other";
    talk.quirks = Quirks::default();
    assert!(!talk.body().to_string().contains("signature"));
}

#[test]
fn a_server_that_demands_reasoning_gets_a_placeholder_only_where_there_is_none() {
    let mut talk = Talk::new(Api::Chat);
    let call = piece(None, None, Some("read"), "{}");
    talk.step(&[call.clone(), end("stop")]);
    talk.step(&[delta(json!({"reasoning_content": "mine"})), call, end("stop")]);
    for complaint in ["reasoning_content must be passed back", "Function call is missing a thought_signature"]
    {
        assert!(talk.complain(complaint) && !talk.complain(complaint));
    }
    let turns = &talk.body()["messages"];
    assert_eq!([&turns[2]["reasoning_content"], &turns[4]["reasoning_content"]], ["", "mine"]);
    assert!(turns[2]["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string());
}

fn thought(signature: &str) -> Vec<Value> {
    let start =
        |index: u32, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more = |index: u32, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300});
    vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        more(0, json!({"type": "thinking_delta", "thinking": "Hm."})),
        more(0, json!({"type": "signature_delta", "signature": signature})),
        start(1, json!({"type": "tool_use", "id": "read:0", "name": "read", "input": {}})),
        more(1, json!({"type": "input_json_delta", "partial_json": "{\"path\":"})),
        more(1, json!({"type": "input_json_delta", "partial_json": "\"a\"}"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 400}}),
    ]
}

#[test]
fn anthropic_gets_its_thinking_back_with_plain_ids_and_cache_breakpoints() {
    let mut talk = Talk::new(Api::Anthropic);
    let usage = talk.step(&thought("one")).usage;
    assert_eq!((usage.input_tokens, usage.cached_tokens, usage.cost), (321, 20, Some(4603.0)));
    talk.step(&thought("two"));
    let body = talk.body();
    let call = json!({"type": "tool_use", "id": "read_0", "name": "read", "input": {"path": "a"}});
    assert_eq!(
        body["messages"][1]["content"],
        json!([{"type": "thinking", "thinking": "Hm.", "signature": "one"}, call])
    );
    assert_eq!(body["messages"][3]["content"][1]["id"], "read_0_1");
    assert_eq!(body["messages"][4]["content"][0]["tool_use_id"], "read_0_1");
    let marked = |blocks: &Value| items(blocks).last().unwrap().get("cache_control").is_some();
    let turns: Vec<bool> = items(&body["messages"]).iter().map(|turn| marked(&turn["content"])).collect();
    assert!(marked(&body["system"]) && turns == [false, false, true, false, true]);
}

#[test]
fn only_the_thinking_that_was_refused_is_left_out() {
    let mut talk = Talk::new(Api::Anthropic);
    let complaint = "Invalid `signature` in `thinking` block";
    talk.step(&thought("spoilt"));
    assert!(talk.complain(complaint) && !talk.complain(complaint));
    talk.step(&thought("fresh"));
    let body = talk.body().to_string();
    assert!(body.contains("fresh") && !body.contains("spoilt"));
}

#[test]
fn a_refused_field_is_renamed_capped_or_dropped_and_each_only_once() {
    let mut talk = Talk::new(Api::Chat);
    talk.extra = json!({"max_tokens": 9, "temperature": 0, "seed": 1}).as_object().unwrap().clone();
    assert!(talk.complain("Use 'max_completion_tokens' instead of 'max_tokens'."));
    assert!(
        talk.complain("`temperature` cannot go with `seed`") && talk.complain("unknown field stream_options")
    );
    assert!(!talk.complain("temperature") && !talk.complain("The messages are wrong."));
    let body = talk.body();
    let names: Vec<&String> = fields(&body).map(|(name, _)| name).collect();
    assert_eq!(names, ["model", "stream", "tools", "messages", "seed", "max_completion_tokens"]);

    let mut talk = Talk::new(Api::Anthropic);
    let complaint = "max_tokens: 20000 > 8192, the most for this model";
    assert!(talk.complain(complaint) && !talk.complain(complaint));
    assert_eq!(talk.body()["max_tokens"], 8192);
}

const GATEWAY: &str = "http://gateway.test";

#[test]
fn effort_goes_out_in_each_providers_own_form() {
    use Api::*;
    use Effort::*;
    let adaptive = json!({"type": "adaptive"});
    for (api, url, name, effort, expected) in [
        (Responses, GATEWAY, "gpt-5.4", None, json!({"reasoning": {"effort": "medium"}})),
        (Responses, GATEWAY, "gpt-6.2-sol", Some(Off), json!({"reasoning": {"effort": "low"}})),
        (Responses, GATEWAY, "gpt-4.1", Some(High), json!({})),
        (Chat, GATEWAY, "gemini-flash-latest", None, json!({})),
        (Chat, GATEWAY, "gemini-flash-latest", Some(Max), json!({"reasoning_effort": "high"})),
        (Chat, GATEWAY, "m", None, json!({})),
        (Chat, GATEWAY, "m", Some(Off), json!({"reasoning_effort": "none"})),
        (
            Chat,
            "https://openrouter.ai",
            "anthropic/claude-haiku-4.5",
            None,
            json!({"reasoning": {"effort": "medium"}}),
        ),
        (
            Chat,
            "https://api.deepseek.com",
            "deepseek-flash",
            Some(Off),
            json!({"thinking": {"type": "disabled"}}),
        ),
        (Anthropic, GATEWAY, "claude-not-yet-listed", None, json!({"thinking": adaptive})),
        (
            Anthropic,
            GATEWAY,
            "claude-opus-5-5",
            Some(Off),
            json!({"thinking": adaptive, "output_config": {"effort": "low"}}),
        ),
        (Anthropic, GATEWAY, "claude-haiku-5-5", Some(Off), json!({"thinking": {"type": "disabled"}})),
        (
            Anthropic,
            GATEWAY,
            "claude-haiku-4-5",
            Some(Max),
            json!({"thinking": {"type": "enabled", "budget_tokens": 10_000}}),
        ),
        (Anthropic, GATEWAY, "m", None, json!({})),
        (Ollama, GATEWAY, "m", Some(Xhigh), json!({"think": "high"})),
        (Ollama, GATEWAY, "m", Some(Off), json!({"think": false})),
    ] {
        let body = Talk { effort, ..Talk::with(api, url, name) }.body();
        let sent = fields(&body)
            .filter(|(name, _)| super::effort::FIELDS.iter().any(|(field, _)| *field == name.as_str()));
        assert_eq!(
            Value::from_iter(sent.map(|(name, value)| (name.clone(), value.clone()))),
            expected,
            "{name}"
        );
    }
}

#[test]
fn an_effort_that_is_refused_is_left_out() {
    for (api, field, complaint) in [
        (Api::Chat, "reasoning_effort", "Unrecognized request argument supplied: reasoning_effort"),
        (Api::Responses, "reasoning", "Unsupported parameter: 'reasoning.effort'"),
        (Api::Anthropic, "output_config", "This model does not support the effort parameter."),
        (Api::Ollama, "think", "\"m\" does not support thinking"),
    ] {
        let mut talk = Talk { effort: Some(Effort::High), ..Talk::new(api) };
        assert!(talk.body().get(field).is_some() && talk.complain(complaint), "{complaint}");
        assert!(talk.body().get(field).is_none() && !talk.complain(complaint), "{complaint}");
    }
}

#[test]
fn a_cache_key_goes_only_to_servers_that_know_the_field() {
    for (api, url, name, expected) in [
        (Api::Responses, GATEWAY, "m", Some("prompt_cache_key")),
        (Api::Chat, GATEWAY, "gpt-5.4", Some("prompt_cache_key")),
        (Api::Chat, "https://api.mistral.ai", "m", Some("prompt_cache_key")),
        (Api::Chat, "https://openrouter.ai", "m", Some("session_id")),
        (Api::Chat, GATEWAY, "gemini-flash-latest", None),
        (Api::Chat, GATEWAY, "openai/gpt-oss-20b", None),
        (Api::Anthropic, GATEWAY, "claude-opus-5-5", None),
    ] {
        let body = Talk::with(api, url, name).body();
        assert_eq!(
            ["prompt_cache_key", "session_id"].into_iter().find(|field| body[*field].is_string()),
            expected
        );
    }
}

#[test]
fn a_server_that_refuses_the_long_cache_still_gets_the_short_one() {
    let mut talk = Talk::new(Api::Anthropic);
    talk.request
        .tools
        .push(Arc::new(ToolSpec { name: "dispatch".into(), ..(*talk.request.tools[0]).clone() }));
    assert_eq!(talk.step(&thought("one")).usage.cost, Some(4603.0));
    assert_eq!(talk.body()["system"][0]["cache_control"]["ttl"], "1h");
    assert!(talk.complain("system.0.cache_control.ttl: Extra inputs are not permitted"));
    assert_eq!(talk.body()["system"][0]["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn thinking_that_litellm_streams_in_pieces_goes_back_as_signed_blocks() {
    let mut talk = Talk::new(Api::Chat);
    let pieces = [("a", ""), ("b", ""), ("", "one"), ("c", ""), ("c", "two")].map(|(thinking, signature)| {
        delta(
            json!({"thinking_blocks": [{"type": "thinking", "thinking": thinking, "signature": signature}]}),
        )
    });
    talk.step(&[&pieces[..], &[end("stop")]].concat());
    let block =
        |thinking, signature| json!({"type": "thinking", "thinking": thinking, "signature": signature});
    assert_eq!(talk.body()["messages"][2]["thinking_blocks"], json!([block("ab", "one"), block("c", "two")]));
}
