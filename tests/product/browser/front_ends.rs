//! Who can use the browser: a coder, a flow, a command and an MCP client.

use super::*;
use crate::isolation::Port;

#[test]
fn a_coder_finds_a_failed_request_and_confirms_its_mend_in_four_calls() {
    let page = std::fs::read_to_string(source("tests/apps/orders.html")).unwrap();
    let project = Project::new(&[("orders.html", &page), ("orders.json", "[]")]);
    let reserved = Port::reserve();
    let port = reserved.number;
    let serve = json!({"command": format!("python3 -m http.server -b 127.0.0.1 {port}"), "background": true});
    let browse = || ("gui_browse", json!({"url": format!("127.0.0.1:{port}/orders.html")}));
    let mend = json!({"path": "orders.html", "edits": [{"old": "missing.json", "new": "orders.json"}]});
    let model = Model::coder([
        calls([("shell", serve), browse(), ("read", json!({"path": "orders.html"}))]),
        calls([("edit", mend), browse()]),
        act(json!([click("span")])),
        done(),
    ]);
    let _turn = turn();
    project.run_coder(&model, &["--permissions", "auto"]).exits(0);
    let requests = model.requests();
    assert!(!requests[0].tools().contains(&"gui_act") && requests[1].tools().contains(&"gui_act"));
    assert!(!requests[1].tools().contains(&"gui_launch"));
    let results = requests[3].results();
    assert_has(&results[1], &format!("request failed with 404: GET http://127.0.0.1:{port}/missing.json"));
    assert_has(&results[1], "uncaught at orders.html:26: Error: orders failed: 404");
    assert_has(&results[4], "No errors or failed requests.");
    assert_has(&results[5], "Emptied");
}

#[test]
fn a_run_becomes_a_flow_that_enters_rows_with_no_desktop() {
    let site = Site::of(
        "<input id=item aria-label=Item><p id=said></p>
         <button onclick=\"tell(item.value); said.innerText = 'Saved ' + item.value\">Save</button>",
    );
    let project = Project::plain(&[("items.csv", "item\nbolt\nnut\n")]);
    let saved = json!({"action": "wait_until", "name": "Saved"});
    run_operator(&project, [site.open(), act(json!([input("Item", "first"), click("Save"), saved]))]);
    let flow = project.crewhand(&["show", "--flow"]).exits(0).stdout;
    project.write("flow.yaml", flow.replace("first", "\"{{item}}\""));
    let _turn = turn();
    project.crewhand(&["gui", "replay", "flow.yaml", "--data", "items.csv"]).exits(0);
    assert_eq!(site.told(), ["first", "bolt", "nut"]);
}

#[test]
fn a_flow_that_fails_says_what_the_page_reported() {
    let steps = "[{action: launch, url: index.html}, {action: click, name: Save}, {action: wait_until, name: Saved, timeout: 0}]";
    let page = "<button onclick=save()>Save</button>";
    let project = Project::plain(&[("index.html", page), ("flow.yaml", &format!("steps: {steps}"))]);
    let _turn = turn();
    assert_has(&project.crewhand(&["gui", "replay", "flow.yaml"]).exits(1).stderr, "save is not defined");
}

#[test]
fn a_command_operates_a_page() {
    let site = Site::of("<button onclick=\"innerText = innerWidth\">Go</button><img src=lost.png>");
    let _turn = turn();
    let ran = Project::plain(&[])
        .crewhand(&["gui", "click", "Go", "--url", &site.url, "--size", "500x400"])
        .exits(0);
    assert_has(&ran.stdout, r#"button "500""#);
    assert_has(&ran.stderr, "lost.png");
}

#[test]
fn an_mcp_client_keeps_its_page_between_calls() {
    let site = Site::of("<input aria-label=Name onchange=tell(value)>");
    let project = Project::plain(&[]);
    let _turn = turn();
    let mut client = crate::serve::Client::new(&project, &["--permissions", "auto"]);
    client.works("gui_launch", json!({"url": site.url}));
    client.works("gui_type", json!({"name": "Name", "text": "Ada"}));
    client.works("gui_press_key", json!({"keys": "Enter"}));
    assert_eq!(site.told(), ["Ada"]);
}
