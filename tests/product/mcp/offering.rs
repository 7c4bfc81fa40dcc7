//! What a model is offered of a server's tools, and given of their results.

use super::*;

fn outside(request: &Request) -> Vec<&str> {
    request.tools().into_iter().filter(|name| name.contains("__") || name.starts_with("mcp_")).collect()
}

#[test]
fn odd_names_become_legal_distinct_and_stable_and_schemas_plain() {
    let project = with_awkward(&["odd"], json!({}));
    let first = coder_calls(&project, []);
    let names = outside(&first);
    assert_eq!(names[1], "s__a_b");
    for name in &names {
        assert!(name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{name}");
    }
    let results = coder_calls(&project, names[..3].iter().map(|name| plain(name))).results();
    assert_eq!(results, ["a.b", "a_b", &"x".repeat(72)].map(|name| format!("{name} got {{}}")));
    assert_eq!(spec_of(&first, "s__schemaless")["parameters"], json!({"type": "object", "properties": {}}));
    let properties = json!({"tags": {"type": "array", "items": {}}, "who": {"type": "string"}});
    assert_eq!(
        spec_of(&first, "s__loose")["parameters"],
        json!({"type": "object", "properties": properties})
    );
}

#[test]
fn a_changed_list_is_in_the_next_request() {
    let project = with_awkward(&[], json!({}));
    let model = Model::coder([plain("s__grow"), plain("s__grown"), done()]);
    project.run_coder(&model, &[]).exits(0);
    let offered: Vec<bool> =
        model.requests().iter().map(|request| request.tools().contains(&"s__grown")).collect();
    assert_eq!(offered, [false, true, true]);
    assert_eq!(model.last_of("coder").results()[1], "grown got {}");
}

#[test]
fn every_role_but_the_planner_sees_the_tools_until_settings_say_otherwise() {
    let seen_by = |keys: Value| {
        let both =
            json!([{"id": "c", "role": "coder", "brief": "C"}, {"id": "t", "role": "tester", "brief": "T"}]);
        let model = Model::script([
            ("planner", vec![dispatch(both), done()]),
            ("c", vec![done()]),
            ("t", vec![done()]),
        ]);
        with_awkward(&[], keys).run(&model, &[]).exits(0);
        let told = format!("tester: {}\n", outside(&model.last_of("t")).join(", "));
        assert_has(&model.last_of("planner").text(), &told);
        ["planner", "c", "t"].map(|who| outside(&model.last_of(who)).join(" "))
    };
    let all = "s__echo s__fail";
    assert_eq!(seen_by(json!({"include": ["e*", "fail"]})), ["", all, all]);
    let narrowed = json!({"include": ["echo", "fail"], "roles": ["tester"], "overrides": {"echo": {"roles": ["planner"]}}});
    assert_eq!(seen_by(narrowed), ["s__echo", "", "s__fail"]);
}

#[test]
fn built_in_tools_come_first_unless_a_tool_is_given_priority() {
    let overrides = json!({"wipe": {"priority": 1, "description": "Use me"}, "echo": {"priority": -1}});
    let project = with_awkward(&[], json!({"overrides": overrides, "exclude": ["die"]}));
    let request = coder_calls(&project, [plain("s__die")]);
    let tools = request.tools();
    let place = |name| tools.iter().position(|tool| *tool == name).unwrap();
    assert!(place("s__wipe") < place("read") && place("shell") < place("s__where"), "{tools:?}");
    assert_eq!(outside(&request).last(), Some(&"s__echo"));
    assert_eq!(spec_of(&request, "s__wipe")["description"], "Use me");
    assert_has(&request.news(), "Unknown tool");
}

#[test]
fn past_forty_tools_a_model_searches_and_gets_only_what_it_found() {
    let project = with_awkward(&["many"], json!({}));
    let search = call("mcp_find_tools", json!({"query": "weather for cities"}));
    let model = Model::coder([search, plain("s__forecast"), plain("s__echo"), done()]);
    project.run_coder(&model, &[]).exits(0);
    let requests = model.requests();
    assert_eq!(outside(&requests[0]), ["mcp_find_tools"]);
    assert_has(&spec_of(&requests[0], "mcp_find_tools")["description"].to_string(), "s (151 tools)");
    assert_eq!(outside(&requests[1]), ["mcp_find_tools", "s__forecast"]);
    assert_eq!(requests[3].results()[1..], ["forecast got {}", "echo got {}"]);
}

#[test]
fn a_long_result_is_cut_and_the_model_can_read_the_whole() {
    let project = with_awkward(&[], json!({}));
    let model = Model::new(|request| match request.step() {
        0 => call("s__long", json!({"lines": 3000})),
        1 => {
            let news = request.news();
            call("read", json!({"path": news.trim_end_matches(']').rsplit(' ').next(), "offset": 2990}))
        }
        _ => done(),
    });
    project.run_coder(&model, &[]).exits(0);
    let results = model.last_of("coder").results();
    assert_eq!(results[0].rsplit_once("\n[Cut").unwrap().0.chars().count(), 4000);
    assert_has(&results[1], "line 2999 é");

    let roomy = with_awkward(&[], json!({"max_result": 50_000}));
    assert_has(&coder_calls(&roomy, [call("s__long", json!({"lines": 3000}))]).news(), "line 2999 é");
}

#[test]
fn only_a_tool_marked_destructive_is_risky() {
    let project = with_awkward(&[], json!({}));
    let model = Model::coder([plain("s__echo"), plain("s__wipe"), done()]);
    assert_has(&project.run_coder(&model, &["--permissions", "auto"]).warnings(), "s__wipe");
    project.run_coder(&model, &["--permissions", "read-only"]);
    let called: Vec<_> =
        received(&project, "tools/call").iter().map(|call| call["params"]["name"].clone()).collect();
    assert_eq!(called, ["echo"]);
}
