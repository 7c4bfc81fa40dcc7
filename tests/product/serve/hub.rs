//! The tools of other servers, offered on.

use super::*;

#[test]
fn a_real_servers_results_and_progress_come_through_whole() {
    let project = project_with_node();
    project.settings("mcpServers: {all: {command: mcp-server-everything}}");
    let mut client = Client::new(&project, &["--permissions", "auto"]);
    let long = "word ".repeat(2_000);
    assert_has(&client.works("all__echo", json!({"message": long})), &long);
    assert_eq!(client.call("all__get-tiny-image", json!({}))["content"][1]["type"], "image");
    let weather = client.call("all__get-structured-content", json!({"location": "Chicago"}));
    assert!(weather["structuredContent"]["temperature"].is_number(), "{weather}");
    let id = client.begin("all__trigger-long-running-operation", json!({"duration": 1, "steps": 4}));
    client.answer(id);
    assert_ne!(client.progress(id), "");
    client.leave();
    wait_until("nothing is left", || project.processes().is_empty());
}

#[test]
fn more_tools_than_an_agent_is_shown_are_all_listed() {
    let project = Project::new(&[]);
    let inner = Project::new(&[]);
    for number in 0..45 {
        inner.write(
            &format!(".crewhand/tools/t{number}.js"),
            format!("export default {{description: 'd', run: () => 'I am {number}'}}"),
        );
    }
    inner.crewhand(&["trust"]).exits(0);
    let entry = json!({"command": EXECUTABLE, "args": ["mcp", "serve", "-C", inner.dir], "env": {"CREWHAND_HOME": inner.home}});
    project.settings(&json!({"mcpServers": {"inner": entry}}).to_string());
    let names = Client::new(&project, &[]).names();
    assert!((0..45).all(|number| names.contains(&format!("inner__t{number}"))), "{names:?}");
    assert!(!names.contains(&"mcp_find_tools".into()));
}

#[test]
fn a_server_that_finds_itself_among_its_servers_starts_no_chain() {
    let entry = json!({"mcpServers": {"crewhand": {"command": EXECUTABLE, "args": ["mcp", "serve"]}}});
    let project = Project::new(&[(".mcp.json", &entry.to_string())]);
    project.crewhand(&["trust"]).exits(0);
    let mut client = Client::new(&project, &[]);
    assert!(client.names().iter().all(|name| !name.contains("__")));
    assert_eq!(project.processes().iter().filter(|line| line.ends_with("mcp serve")).count(), 2);
}
