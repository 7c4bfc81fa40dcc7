//! The official Python SDK fills in a real application's form, on each transport.

use super::*;

fn fills_in_the_form(transport: &str, lifecycle: &str) {
    let project = Project::new(&[]).with_env("CREWHAND_KEY", KEY);
    // The client acts several times, and a server has no such limit.
    project.settings("{permissions: {mode: full}, gui: {desktop: private, action_limit: 1}}");
    let server = (transport != "stdio").then(|| listening(&project, transport, &[]));
    let form = format!("/usr/bin/python3 {} saved.jsonl Name City", source("tests/apps/form.py").display());
    let mut client = project.program(installed("mcp-sdk/bin/python"));
    let target = server.as_ref().map_or(EXECUTABLE, |(_, url)| url.as_str());
    client.arg(source("tests/product/serve/client.py")).args([transport, target, lifecycle, &form]);
    project.start(&mut client).wait().exits(0);
    assert_eq!(project.read("saved.jsonl"), "{\"Name\": \"Zoë\", \"City\": \"Oslo\"}\n");
    if let Some((server, _)) = server {
        server.signal(rustix::process::Signal::INT);
        server.wait().exits(130);
    }
    wait_until("nothing is left", || project.processes().is_empty());
}

#[test]
fn on_every_transport() {
    // `auto` takes the newest revision, which has no handshake and no sessions.
    for (transport, lifecycle) in [("stdio", "auto"), ("http", "auto"), ("http", "legacy"), ("sse", "legacy")]
    {
        println!("{transport}, {lifecycle}");
        fills_in_the_form(transport, lifecycle);
    }
}
