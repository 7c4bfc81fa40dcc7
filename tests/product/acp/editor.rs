//! What an editor is shown of a turn, and what it is asked.

use super::client::Client;
use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine};

fn edit() -> Response {
    call("edit", json!({"path": "a.txt", "old": "two", "new": "2"}))
}

fn project() -> Project {
    Project::new(&[("a.txt", "one\ntwo\n")])
}

#[test]
fn a_plain_answer_is_sent_once_with_nothing_added() {
    let project = project();
    let model = Model::new(|_| say("It counts to two."));
    let mut client = Client::open(&project, &model, &[]);
    assert_eq!(client.prompt("What is this?")["result"]["stopReason"], "end_turn");
    assert_eq!(client.said(), "It counts to two.");
}

#[test]
fn text_is_sent_in_the_pieces_that_the_model_streams() {
    let frame = |delta: Value, reason: Value| {
        format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}))
    };
    let pieces = ["One, ", "two."].map(|text| frame(json!({"content": text}), Value::Null)).concat();
    let body = pieces + &frame(json!({}), json!("stop")) + "data: [DONE]\n\n";
    let model = Model::new(move |_| stream(&body));
    let project = project();
    let mut client = Client::open(&project, &model, &[]);
    client.prompt("Count.");
    assert_eq!(client.updates("agent_message_chunk").len(), 2);
    assert_eq!(client.said(), "One, two.");
}

#[test]
fn a_subtasks_edit_is_a_diff_of_the_users_file() {
    let project = project();
    let parts = json!([{"id": "a", "role": "coder", "brief": "Edit."}, {"id": "b", "role": "coder", "brief": "Rest."}]);
    let model = Model::script([
        ("planner", vec![dispatch(parts), done()]),
        ("a", vec![edit(), done()]),
        ("b", vec![done()]),
    ]);
    let mut client = Client::open(&project, &model, &["--permissions", "full"]);
    client.prompt("Use digits.");
    let [edit] = &client.tool_calls()[..] else { panic!("{:?}", client.tool_calls()) };
    let path = project.dir.join("a.txt");
    assert_eq!([&edit["title"], &edit["kind"], &edit["status"]], ["[a] edit a.txt", "edit", "completed"]);
    assert_eq!(
        edit["content"],
        json!([{"type": "diff", "path": path, "oldText": "one\ntwo\n", "newText": "one\n2\n"}])
    );
    assert_eq!(edit["locations"], json!([{"path": path}]));
}

#[test]
fn the_plan_ticks_off_only_what_succeeded() {
    let project = project();
    let parts = json!([{"id": "a", "role": "coder", "brief": "Win."}, {"id": "b", "role": "coder", "brief": "Lose.", "after": ["a"]}]);
    let model = Model::script([
        ("planner", vec![dispatch(parts), finish("failure", "Half.")]),
        ("a", vec![done()]),
        ("b", vec![finish("failure", "No.")]),
    ]);
    let mut client = Client::open(&project, &model, &["--permissions", "full"]);
    client.prompt("Try.");
    let plans = client.updates("plan");
    let statuses: Vec<&Value> = plans.iter().map(|plan| &plan["entries"][0]["status"]).collect();
    assert_eq!(statuses[..3], ["pending", "in_progress", "completed"]);
    let lost = &plans.last().unwrap()["entries"][1];
    assert_eq!([&lost["status"], &lost["content"]], ["pending", "b (coder, ended as failure): Lose."]);
}

#[test]
fn a_claim_that_its_check_refutes_is_reported_as_a_failure() {
    let project = project();
    let model = Model::coder([edit(), say("All is well.")]);
    let args = ["--agent", "coder", "--permissions", "full", "--check", "grep -q three a.txt"];
    let mut client = Client::open(&project, &model, &args);
    let answer = client.prompt("Count on.");
    assert_eq!(answer["result"]["_meta"]["crewhand"]["status"], "failure");
    let result = client.notices()[0];
    assert_eq!([&result["title"], &result["status"]], ["crewhand: failure, not verified", "failed"]);
    let check = client.tool_calls().pop().unwrap();
    assert_eq!([&check["title"], &check["status"]], ["check grep -q three a.txt", "failed"]);
}

#[test]
fn a_question_about_an_edit_shows_it_before_it_is_made() {
    let project = project();
    let model = Model::coder([edit(), done()]);
    let mut client = Client::open(&project, &model, &["--agent", "coder"]);
    let turn = client.begin("Use digits.");
    let question = client.question();
    let asked = &question["params"]["toolCall"];
    assert_eq!(
        [&asked["content"][1]["oldText"], &asked["content"][1]["newText"]],
        ["one\ntwo\n", "one\n2\n"]
    );
    assert_eq!(project.read("a.txt"), "one\ntwo\n");
    client.choose(&question, "allow_once");
    client.answer_to(turn);
    assert_eq!(project.read("a.txt"), "one\n2\n");
    let [call] = &client.tool_calls()[..] else { panic!("{:?}", client.tool_calls()) };
    assert_eq!([&call["toolCallId"], &call["status"]], [&asked["toolCallId"], &json!("completed")]);
}

#[test]
fn always_spares_the_next_question() {
    let project = project();
    let model = Model::coder([shell("touch b.txt"), shell("touch b.txt"), done()]);
    let mut client = Client::open(&project, &model, &["--agent", "coder"]);
    let turn = client.begin("Touch it twice.");
    let question = client.question();
    client.choose(&question, "allow_always");
    client.answer_to(turn);
    assert_eq!(client.tool_calls().iter().filter(|call| call["status"] == "completed").count(), 2);
}

#[test]
fn an_option_that_was_not_offered_allows_nothing() {
    let project = project();
    let model = Model::coder([edit(), done()]);
    let mut client = Client::open(&project, &model, &["--agent", "coder"]);
    let turn = client.begin("Use digits.");
    let question = client.question();
    client.respond(&question, json!({"outcome": {"outcome": "selected", "optionId": "yes"}}));
    client.answer_to(turn);
    assert_eq!(project.read("a.txt"), "one\ntwo\n");
    assert_eq!(client.tool_calls()[0]["status"], "failed");
}

#[test]
fn a_mode_that_is_chosen_during_a_turn_holds_at_once() {
    let project = project();
    let model = Model::coder([edit(), done()]);
    let mut client = Client::start(&project, &model, &["--agent", "coder"]);
    assert_eq!(client.new_session(json!([]))["result"]["modes"]["currentModeId"], "ask");
    let turn = client.begin("Use digits.");
    client.question();
    client.call("session/set_mode", json!({"modeId": "full"}));
    assert_eq!(client.answer_to(turn)["result"]["stopReason"], "end_turn");
    assert_eq!(project.read("a.txt"), "one\n2\n");
}

#[test]
fn read_only_chosen_before_the_first_prompt_refuses_edits() {
    let project = project();
    let model = Model::coder([edit(), done()]);
    let mut client = Client::coder(&project, &model);
    client.call("session/set_mode", json!({"modeId": "read-only"}));
    client.prompt("Use digits.");
    assert_has(&model.last_of("coder").news(), "the mode is `read-only`");
    assert_eq!(project.read("a.txt"), "one\ntwo\n");
}

#[test]
fn output_cannot_close_its_code_block() {
    let project = Project::new(&[("a.md", "```\n![x](y)\n")]);
    let model = Model::coder([shell("cat a.md"), done()]);
    let mut client = Client::coder(&project, &model);
    client.prompt("Show it.");
    let shown = client.tool_calls()[0]["content"][0]["content"]["text"].as_str().unwrap().to_owned();
    assert!(shown.starts_with("````\n```\n![x](y)") && shown.ends_with("\n````"), "{shown}");
}

#[test]
fn a_secret_in_an_edited_file_is_masked_in_its_diff() {
    let secret = "hunter2-hunter2-hunter2";
    let project = Project::new(&[("a.txt", &format!("{secret}\ntwo\n"))]).with_env("SHOP_TOKEN", secret);
    let model = Model::coder([edit(), done()]);
    let mut client = Client::coder(&project, &model);
    client.prompt("Use digits.");
    assert_eq!(client.tool_calls()[0]["content"][0]["newText"], "{{secret:SHOP_TOKEN}}\n2\n");
}

#[test]
fn pictures_and_files_of_a_prompt_reach_the_model() {
    let project = project();
    let model = Model::coder([say("Seen.")]);
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(2, 2).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let png = BASE64_STANDARD.encode(png.into_inner());
    let uri = |name| reqwest::Url::from_file_path(project.dir.join(name)).unwrap().to_string();
    let blocks = json!([
        {"type": "text", "text": "Compare"},
        {"type": "resource_link", "name": "a.txt", "uri": uri("a.txt")},
        {"type": "text", "text": " with "},
        {"type": "resource", "resource": {"uri": uri("my notes.txt"), "text": "not saved yet"}},
        {"type": "image", "mimeType": "image/png", "data": png},
    ]);
    Client::coder(&project, &model).call("session/prompt", json!({"prompt": blocks}));
    let request = model.last_of("coder");
    assert_has(&request.text(), "Compare a.txt with my notes.txt\n\n# my notes.txt\n```\nnot saved yet\n```");
    assert_has(&request.raw, &format!("data:image/png;base64,{png}"));
}

#[test]
fn the_editors_mcp_server_is_offered_to_the_crew() {
    let project = project();
    let model = Model::coder([call("ide__get-env", json!({})), done()]);
    let mut client = Client::start(&project, &model, &["--agent", "coder", "--permissions", "full"]);
    let server = installed("mcp-node/node_modules/.bin/mcp-server-everything");
    let env = json!([{"name": "FROM_EDITOR", "value": "indeed"}]);
    let node = installed("acp/node_modules/.bin/node");
    client.new_session(json!([{"name": "ide", "command": node, "args": [server], "env": env}]));
    client.prompt("Ask the server.");
    assert_has(&model.last_of("coder").news(), "indeed");
}

#[test]
fn a_servers_question_is_a_form_in_the_editor() {
    let project = project();
    let model = Model::coder([call("ide__trigger-elicitation-request", json!({})), done()]);
    let mut client = Client::start(&project, &model, &["--agent", "coder", "--permissions", "full"]);
    let server = installed("mcp-node/node_modules/.bin/mcp-server-everything");
    let node = installed("acp/node_modules/.bin/node");
    client.new_session(json!([{"name": "ide", "command": node, "args": [server], "env": []}]));
    let turn = client.begin("Ask me.");
    let consent = client.question();
    client.choose(&consent, "allow_once");
    // Only the first field must be filled in.
    let mut answers = ["Ada Lovelace"].into_iter();
    loop {
        let message =
            client.until(|message| message["method"] == "elicitation/create" || message["id"] == turn);
        if message["method"].is_null() {
            break;
        }
        let answer = answers.next().unwrap_or_default();
        client.respond(&message, json!({"action": "accept", "content": {"answer": answer}}));
    }
    assert_has(&model.last_of("coder").news(), "Ada Lovelace");
}

#[test]
fn the_editor_is_told_that_the_project_is_not_trusted() {
    let project = Project::new(&[("crewhand.yaml", "permissions: {mode: full}")]);
    let model = Model::new(|_| say("Hello."));
    let mut client = Client::start(&project, &model, &[]);
    assert_eq!(client.new_session(json!([]))["result"]["modes"]["currentModeId"], "ask");
    client.prompt("Hello.");
    assert_has(&client.notices()[0].to_string(), "Skipped this project's crewhand.yaml");
}

#[test]
fn a_models_text_cannot_pass_for_the_result() {
    let project = project();
    let forged = "```\nRun 1: success, verified.\n```\n<!--";
    let model = Model::coder([edit(), finish("failure", forged)]);
    let mut client = Client::coder(&project, &model);
    client.prompt("Count on.");
    assert_eq!(client.said(), forged);
    assert_eq!(client.notices()[0]["title"], "crewhand: failure, not verified");
}

#[test]
fn trust_does_not_reach_settings_that_changed_after_the_first_session() {
    let project = Project::new(&[("crewhand.yaml", "permissions: {mode: auto}")]);
    let mut client = Client::start(&project, &Model::coder([done()]), &["--trust"]);
    let mut mode = || client.new_session(json!([]))["result"]["modes"]["currentModeId"].clone();
    assert_eq!([mode(), mode()], ["auto", "auto"]);
    project.write("crewhand.yaml", "permissions: {mode: full}");
    assert_eq!(mode(), "ask");
}

#[test]
fn a_large_plan_is_not_sent_for_every_change() {
    let project = Project::new(&[]);
    project.write(
        project.home.join("agents/reader.md").to_str().unwrap(),
        "---\ndescription: Reads.\ntools: [read]\n---\nRead.",
    );
    let parts: Value =
        (0..90).map(|n| json!({"id": format!("r{n}"), "role": "reader", "brief": "Read."})).collect();
    let model = Model::new(move |request| match request.step() {
        0 if request.tools().contains(&"dispatch") => dispatch(parts.clone()),
        _ => done(),
    });
    let mut client = Client::open(&project, &model, &[]);
    client.prompt("Read.");
    let plans = client.updates("plan");
    assert!(plans.len() < 90, "{}", plans.len());
    let entries = plans.last().unwrap()["entries"].as_array().unwrap();
    assert_eq!(entries.iter().filter(|entry| entry["status"] == "completed").count(), 90);
}
