//! Servers that others wrote.

use super::*;
use crate::isolation::Port;
use std::net::TcpStream;

fn with_everything() -> Project {
    let project = project_with_node();
    set_servers(&project, json!({"all": {"command": "mcp-server-everything"}}));
    project
}

fn pictures(request: &Request) -> usize {
    request.raw.matches("data:image/png;base64,").count()
}

#[test]
fn server_everything_gives_pictures_data_resources_and_prompts_and_gets_roots() {
    let project = with_everything();
    let last = coder_calls(
        &project,
        [
            call("all__get-sum", json!({"a": 2, "b": 40})),
            plain("all__get-tiny-image"),
            call("all__get-structured-content", json!({"location": "Chicago"})),
            plain("all__read_resource"),
            call("all__read_resource", json!({"uri": "demo://resource/dynamic/text/7"})),
            plain("all__get_prompt"),
            call("all__get_prompt", json!({"name": "args-prompt", "arguments": {"city": "Lyon"}})),
            plain("all__get-roots-list"),
            call("all__get-resource-links", json!({"count": 1})),
            call("all__read_resource", json!({"uri": "demo://nothing"})),
        ],
    );
    let root = format!("file://{}", project.dir.display());
    let expected = [
        "42",
        "[picture 1]",
        "\"temperature\"",
        "demo://resource/dynamic/text/{resourceId}",
        "Resource 7",
        "args-prompt(city, state?)",
        "Lyon",
        &root,
        "[resource demo://",
        "answered with an error",
    ];
    assert_eq!(last.results().len(), expected.len());
    last.results().iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_eq!(pictures(&last), 1);
}

#[test]
fn a_servers_question_reaches_the_person_or_is_declined_with_a_warning() {
    let project = with_everything();
    let asking = ["mcp", "call", "all", "trigger-elicitation-request", "{}"];
    let shown = attended(&project, "y||Ada|maybe|yes", &asking).exits(0).stdout;
    for part in ["That is not yes or no", "\"name\": \"Ada\"", "\"check\": true"] {
        assert_has(&shown, part);
    }
    let model = Model::coder([plain("all__trigger-elicitation-request"), done()]);
    assert_has(&project.run_coder(&model, &[]).exits(0).warnings(), "had a question, and nobody was there");
    assert_has(&model.last_of("coder").news(), "declined");
}

fn serve_everything(project: &Project, transport: &str, port: u16) -> Started {
    let server = project
        .start(project.program(npm("mcp-server-everything")).arg(transport).env("PORT", port.to_string()));
    wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    server
}

#[test]
fn server_everything_works_over_http_and_sse_and_across_a_restart() {
    // The server takes its path in either case. In capitals it gives crewhand no hint of the transport.
    for (transport, path, wrong) in [("streamableHttp", "mcp", "sse"), ("sse", "SSE", "http")] {
        let project = project_with_node();
        let reserved = Port::reserve();
        let port = reserved.number;
        let url = format!("http://127.0.0.1:{port}/{path}");
        let server = serve_everything(&project, transport, port);

        set_servers(&project, json!({"all": {"url": url, "type": wrong}}));
        assert_has(
            &project.crewhand(&["mcp", "call", "all", "echo", "{}"]).exits(2).stderr,
            "wrong transport",
        );

        set_servers(&project, json!({"all": {"url": url}}));
        let (restarted, wait) = std::sync::mpsc::channel::<()>();
        let wait = std::sync::Mutex::new(wait);
        let model = Model::new(move |request| {
            if request.step() == 1 {
                let _ = wait.lock().unwrap().recv();
            }
            if request.step() < 2 {
                call("all__get-sum", json!({"a": request.step(), "b": 40}))
            } else {
                done()
            }
        });
        let run = project.launch(&model, "run", &["Work", "--agent", "coder"]);
        wait_until("the first call is over", || model.requests().len() == 2);
        server.kill();
        let _server = serve_everything(&project, transport, port);
        drop(restarted);
        run.wait().exits(0);
        let results = model.last_of("coder").results();
        assert_has(&results[0], "is 40");
        assert_has(&results[1], "is 41");
    }
}

#[test]
fn the_filesystem_and_git_servers_change_the_project() {
    let project = project_with_node();
    // With no folder among its arguments, the filesystem server goes by the client's roots.
    let git =
        json!({"command": installed("mcp/bin/mcp-server-git"), "args": ["--repository", "${workspace}"]});
    set_servers(&project, json!({"files": {"command": "mcp-server-filesystem"}, "git": git}));
    let outside = project.scratch.join("outside.txt");
    let steps = [
        call("git__git_log", json!({"repo_path": project.dir})),
        call("files__write_file", json!({"path": project.dir.join("new.txt"), "content": "by MCP\n"})),
        call("git__git_add", json!({"repo_path": project.dir, "files": ["new.txt"]})),
        call("files__write_file", json!({"path": outside, "content": ""})),
    ];
    let root = project.dir.display().to_string();
    let count = steps.len();
    // It answers calls while it is still taking the roots in, so the steps begin once it lists ours.
    let model =
        Model::new(move |request| match request.results().iter().position(|result| result.contains(&root)) {
            None => call("files__list_allowed_directories", json!({"look": request.step()})),
            Some(listed) => steps.get(request.step() - listed - 1).cloned().unwrap_or_else(done),
        });
    project.run_coder(&model, &[]).exits(0);
    let last = model.last_of("coder");
    let results = last.results().split_off(last.step() - count);
    assert_has(&results[0], "Start");
    assert_eq!(project.git(&["show", ":new.txt"]), "by MCP\n");
    assert_has(&results[3], "Access denied");
    assert!(!outside.exists());
    // It declares resources and prompts or not as it likes, but has none.
    assert!(!last.tools().contains(&"git__read_resource"));
}

#[test]
fn a_tester_confirms_a_fix_in_a_browser_through_playwright() {
    let project = project_with_node();
    let page = "<title>Till</title><button onclick=\"out.textContent = 'Total: ' + (6 + 7)\">Add up</button><p id=out>";
    project.write("index.html", page);
    let file = project.dir.join("index.html");
    let site = Model::any(move |_| Response::Raw {
        status: 200,
        headers: vec![("Content-Type".into(), "text/html".into())],
        body: std::fs::read_to_string(&file).unwrap(),
    });
    let output = project.scratch.join("browser");
    let args = json!([
        "--headless",
        "--isolated",
        "--no-sandbox",
        "--executable-path",
        "/usr/bin/chromium",
        "--output-dir",
        output
    ]);
    set_servers(&project, json!({"web": {"command": "playwright-mcp", "args": args, "exclusive": true}}));
    let plan = json!([
        {"id": "fix", "role": "coder", "brief": "Six at seven each is 42"},
        {"id": "check", "role": "tester", "brief": "Try it in the browser", "after": ["fix"]},
    ]);
    let model = Model::new(move |request| match (request.who(), request.step()) {
        ("planner", 0) => dispatch(plan.clone()),
        ("fix", 0) => call("read", json!({"path": "index.html"})),
        ("fix", 1) => call("edit", json!({"path": "index.html", "old": "6 + 7", "new": "6 * 7"})),
        ("check", 0) => call("web__browser_navigate", json!({"url": site.url})),
        ("check", 1) => call("web__browser_click", json!({"target": "button"})),
        ("check", 2) => calls([
            ("web__browser_snapshot", json!({})),
            ("web__browser_take_screenshot", json!({"type": "png", "scale": "css"})),
        ]),
        ("check", _) if !request.news().contains("Total: 42") => {
            finish("failure", &request.results().join("\n"))
        }
        _ => done(),
    });
    let ran = project.run(&model, &[]);
    assert_has(&model.last_of("check").results().join("\n"), "Total: 42");
    assert_eq!(ran.exits(0).result()["verified"], true);
    assert_eq!(pictures(&model.last_of("check")), 1);
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_server_of_the_newest_revision_asks_for_input_and_changes_its_list() {
    let project = Project::new(&[]);
    set_servers(
        &project,
        json!({"new": {"command": installed("mcp-sdk/bin/python"), "args": [fixture("newest.py")]}}),
    );
    assert_has(
        &attended(&project, "y|Ada", &["mcp", "call", "new", "greet", "{}"]).exits(0).stdout,
        "Hello, Ada",
    );
    // The news of a change has a stream of its own, and may come after the result.
    let model = Model::new(|request| match request.step() {
        0 => plain("new__grow"),
        _ if request.tools().contains(&"new__grown") => done(),
        step => shell(&format!("echo {step}")),
    });
    project.run_coder(&model, &[]).exits(0);
    assert_eq!(model.last_of("coder").results()[0], "grew under 2026-07-28");
}
