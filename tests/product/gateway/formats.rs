//! The Responses and Messages formats, cost, and the reply cache.

use super::*;

const ARGUMENTS: &str = r#"{"command":"echo hi >> f"}"#;
const SUCCESS: &str = r#"{"status":"success"}"#;

fn named_events(events: impl IntoIterator<Item = Value>) -> String {
    events
        .into_iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

#[test]
fn responses_carries_reasoning_over_and_survives_a_cut() {
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "shell", "arguments": ARGUMENTS});
    let item = |item: &Value| json!({"type": "response.output_item.done", "item": item});
    let usage =
        json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 600}, "output_tokens": 50});
    let end = json!({"type": "response.completed", "response": {"status": "completed", "usage": usage}});
    let text = json!({"type": "response.output_text.delta", "delta": "All done."});
    let finish = json!({"type": "function_call", "call_id": "c2", "name": "finish", "arguments": SUCCESS});
    let model = in_turn([
        stream(named_events([item(&call)])),
        stream(named_events([item(&reasoning), item(&call), end.clone()])),
        stream(named_events([text, item(&finish), end])),
    ]);
    let project = project();
    project.settings(&entry(&model, "api: responses, price: {input: 2, cached: 1, output: 12}"));
    let result = run(&project, &[]).exits(0).result();
    assert_eq!((project.read("f").as_str(), &result["summary"]), ("hi\n", &json!("All done.")));
    let usage = json!({"model_calls": 2, "input_tokens": 2000, "cached_tokens": 1200, "output_tokens": 100, "cost": 0.004});
    assert_eq!(result["usage"], usage);
    let request = model.last_of("coder");
    let input = &request.body["input"];
    assert_eq!((request.path.as_str(), &request.body["store"]), ("/v1/responses", &json!(false)));
    assert_eq!(input[1], reasoning);
    assert_eq!(
        input[2],
        json!({"type": "function_call", "call_id": "c1", "name": "shell", "arguments": ARGUMENTS})
    );
    assert_eq!((&input[3]["type"], &input[3]["call_id"]), (&json!("function_call_output"), &json!("c1")));
}

#[test]
fn messages_carries_thinking_over_and_survives_an_error_event() {
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "signed"});
    let start = |index: u32, block: &Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let call = [
        start(0, &thinking),
        start(1, &json!({"type": "tool_use", "id": "toolu_1", "name": "shell", "input": {}})),
        json!({"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": ARGUMENTS}}),
    ];
    let ending = |last: Value| stream(named_events(call.iter().cloned().chain([last])));
    let finish =
        json!({"type": "tool_use", "id": "toolu_2", "name": "finish", "input": {"status": "success"}});
    let answer = json!({"type": "message", "content": [{"type": "text", "text": "All done."}, finish]});
    let model = in_turn([
        ending(json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})),
        ending(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})),
        status(200, &answer.to_string()),
    ]);
    let project = project();
    project.settings(&entry(&model, "api: anthropic, api_key: key-from-the-settings"));
    assert_eq!(run(&project, &[]).exits(0).result()["summary"], "All done.");
    assert_eq!(project.read("f"), "hi\n");
    let request = model.last_of("coder");
    assert_eq!(
        (request.path.as_str(), request.headers["x-api-key"].as_str()),
        ("/v1/messages", "key-from-the-settings")
    );
    assert!(
        request.headers.contains_key("anthropic-version") && !request.headers.contains_key("authorization")
    );
    assert_eq!(request.messages()[1]["content"][0], thinking);
    let result = &request.messages()[2]["content"][0];
    assert_eq!(
        (&result["tool_use_id"], &result["cache_control"]["type"]),
        (&json!("toolu_1"), &json!("ephemeral"))
    );
}

#[test]
fn the_providers_own_cost_wins_over_prices() {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 1, "cost": 0.25});
    let finish = json!({"tool_calls": [{"function": {"name": "finish", "arguments": SUCCESS}}]});
    let model = in_turn([stream(frames([
        json!({"choices": [{"delta": finish, "finish_reason": "stop"}], "usage": usage}),
    ]))]);
    let project = project();
    project.settings(&entry(&model, "price: {input: 1, output: 1}"));
    assert_eq!(run(&project, &["--max-cost", "1"]).exits(0).result()["usage"]["cost"], 0.25);
}

#[test]
fn max_cost_is_refused_unless_the_model_and_its_fallback_have_prices() {
    let project = project();
    let model = in_turn([]);
    let backup = format!("  backup: {{base_url: '{}', name: b}}", model.url);
    for settings in
        [entry(&model, ""), entry(&model, "price: {input: 1, output: 1}, fallback: backup") + &backup]
    {
        project.settings(&settings);
        assert_has(&run(&project, &["--max-cost", "1"]).exits(2).stderr, "price");
    }
    assert!(model.requests().is_empty());
}

#[test]
fn with_the_cache_the_same_run_on_the_same_files_makes_no_model_call() {
    let plan = dispatch(json!([{"id": "copy", "role": "coder", "brief": "Copy it"}]));
    let coder =
        vec![call("read", json!({"path": "a.txt"})), write("b.txt", "beta\n"), shell("cat b.txt"), done()];
    let model = Model::script([("planner", vec![plan, done()]), ("coder", coder)]);
    let project = Project::new(&[("a.txt", "alpha\n")]);
    let calls = |args: &[&str]| {
        let before = model.requests().len();
        let result = project.run(&model, args).exits(0).result();
        assert_eq!(project.read("b.txt"), "beta\n");
        std::fs::remove_file(project.dir.join("b.txt")).unwrap();
        assert_eq!(result["usage"]["model_calls"], model.requests().len() - before);
        model.requests().len() - before
    };
    assert_eq!([calls(&[]), calls(&["--cache"]), calls(&["--cache"]), calls(&[])], [6, 6, 0, 6]);
    project.write("a.txt", "gamma\n");
    assert!(calls(&["--cache"]) > 0);
}

#[test]
fn a_fallbacks_reply_is_not_cached_as_the_first_models() {
    let primary = in_turn([error(401, "Not now"), finish("success", "The primary's.")]);
    let backup = in_turn([finish("success", "The fallback's.")]);
    let project = project();
    let fallback = format!("  backup: {{base_url: '{}', name: b}}", backup.url);
    project.settings(&(entry(&primary, "fallback: backup") + &fallback));
    for summary in ["The fallback's.", "The primary's.", "The primary's."] {
        assert_eq!(run(&project, &["--cache"]).exits(0).result()["summary"], summary);
    }
    assert_eq!(primary.requests().len(), 2);
}

#[test]
fn each_format_forces_finish_in_its_own_words() {
    let responses = r#"{"output": [{"type": "message", "content": [{"text": "Hi."}]}]}"#;
    let messages = r#"{"content": [{"type": "text", "text": "Hi."}]}"#;
    for (api, reply, choice) in [
        ("chat", say("Hi."), json!({"type": "function", "function": {"name": "finish"}})),
        ("responses", status(200, responses), json!({"type": "function", "name": "finish"})),
        ("anthropic", status(200, messages), json!({"type": "tool", "name": "finish"})),
    ] {
        let model = in_turn([reply.clone(), reply]);
        let project = project();
        project.settings(&entry(&model, &format!("api: {api}")));
        run(&project, &[]).exits(1);
        let choices: Vec<Value> =
            model.requests().iter().map(|sent| sent.body["tool_choice"].clone()).collect();
        assert_eq!(choices, [Value::Null, choice]);
    }
}

#[test]
fn a_long_integer_in_arguments_that_come_as_an_object_breaks_only_its_call() {
    let body = r#"{"seed": 99999999999999999999, "choices": [{"finish_reason": "tool_calls", "message": {"tool_calls": [
        {"id": "a", "function": {"name": "write", "arguments": {"path": "id", "content": 18446744073709551617}}},
        {"id": "b", "function": {"name": "write", "arguments": {"path": "other", "content": "x"}}}
    ]}}]}"#;
    let model = in_turn([status(200, body), done()]);
    let project = project();
    project.settings(&entry(&model, "api: chat"));
    run(&project, &[]).exits(0);
    assert_has(&model.last_of("coder").results()[0], "18446744073709551617 does not fit in 64 bits");
    assert!(!project.dir.join("id").exists());
    assert_eq!(project.read("other"), "x");
}

#[test]
fn a_server_that_cannot_force_a_call_is_asked_without_that() {
    let model =
        in_turn([say("Hi."), error(400, "`thinking` cannot be on when a tool is forced"), finish_as_said()]);
    let project = project();
    project.settings(&entry(&model, "body: {thinking: true}"));
    assert_eq!(run(&project, &[]).exits(0).result()["summary"], "Hi.");
    let sent = model.last_of("coder").body;
    assert_eq!(sent["tool_choice"], Value::Null);
    assert_eq!(sent["thinking"], true);
}

fn failed_with(code: &str) -> Response {
    let response = json!({"status": "failed", "error": {"code": code, "message": "No."}});
    stream(named_events([json!({"type": "response.failed", "response": response})]))
}

#[test]
fn a_policy_stop_is_named_and_goes_to_no_fallback() {
    for code in ["invalid_prompt", "misalignment_policy_violation"] {
        let model = in_turn([failed_with(code)]);
        let backup = in_turn([]);
        let project = project();
        let fallback = format!("  backup: {{base_url: '{}', name: b}}", backup.url);
        project.settings(&(entry(&model, "api: responses, fallback: backup") + &fallback));
        assert_has(&told(&run(&project, &[]).exits(4)), code);
        assert_eq!((model.requests().len(), backup.requests().len()), (1, 0));
    }
}

#[test]
fn a_picture_that_is_refused_inside_a_stream_is_dropped() {
    let look = call("read", json!({"path": "dot.png"}));
    let model = stand_in::in_any_format([look, failed_with("invalid_image")]);
    let project = project();
    image::RgbImage::new(4, 4).save(project.dir.join("dot.png")).unwrap();
    project.settings(&entry(&model, "api: responses"));
    assert_has(&told(&run(&project, &[]).exits(0)), "invalid_image");
    let with_picture: Vec<bool> =
        model.requests().iter().map(|sent| sent.raw.contains("input_image")).collect();
    assert_eq!(with_picture, [false, true, false]);
}

const USE_RESPONSES: &str = "Function tools with reasoning_effort are not supported in /v1/chat/completions. \
                             To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

fn paths(model: &Model) -> Vec<String> {
    model.requests().iter().map(|request| request.path.replace("/v1/", "")).collect()
}

#[test]
fn a_proxy_that_asks_for_responses_gets_them_from_then_on() {
    let model = stand_in::in_any_format([error(400, USE_RESPONSES), shell("true")]);
    project().run_coder(&model, &[]).exits(0);
    assert_eq!(paths(&model), ["chat/completions", "responses", "responses"]);
}

#[test]
fn a_proxy_that_lacks_responses_and_refuses_every_effort_is_sent_no_such_field() {
    let model = Model::new(|request| match request.path.as_str() {
        "/v1/responses" => status(404, ""),
        _ if request.body["reasoning_effort"].is_string() => error(400, USE_RESPONSES),
        _ => done(),
    });
    project().run_coder(&model, &["--model", "gpt-5.4"]).exits(0);
    assert_eq!(
        paths(&model),
        ["chat/completions", "responses", "chat/completions", "chat/completions", "chat/completions"]
    );
}
