//! Tools in JavaScript.

use super::*;
use crate::serve::Client;

/// A project whose user has a script for each name and body of `run`.
fn with_scripts(scripts: &[(&str, &str)]) -> Project {
    let project = Project::new(&[("notes.txt", "first\n")]);
    for (name, body) in scripts {
        let source = format!("export default {{description: 'A test.', async run(args) {{\n{body}\n}}}}");
        put(&project.home, &format!("tools/{name}.js"), &source);
    }
    project
}

fn plain(tool: &str) -> Response {
    call(tool, json!({}))
}

#[test]
fn the_manuals_example_works_once_trusted_however_it_was_saved() {
    let manual = std::fs::read_to_string(source("docs/extending.md")).unwrap();
    let example = manual.split("```js\n").nth(1).unwrap().split("```").next().unwrap();
    let project =
        Project::new(&[(".crewhand/tools/todos.js", &from_windows(example)), ("a.py", "# TODO: one\n")]);
    assert!(!coder_calls(&project, &[], []).1.tools().contains(&"todos"));

    let (ran, request) =
        coder_calls(&project, &["--trust"], [call("todos", json!({"glob": "*.py"})), plain("todos")]);
    assert_has(&request.raw, "List the TODO comments");
    assert_has(&request.results()[0], "TODO: one");
    assert_has(&request.results()[1], "`glob` is missing");
    let tools: Vec<Value> = ran.events("call_started").iter().map(|event| event["tool"].clone()).collect();
    assert_eq!(tools, ["todos", "search"]);
}

#[test]
fn a_broken_file_is_named_with_its_line_and_the_others_work() {
    let project = with_scripts(&[("good", "return {sum: 1 + 2}"), ("syntax", "\nlet = = 1"), ("read", "")]);
    put(&project.home, "tools/top.js", "\n\n\nnothing.here;");
    put(&project.home, "tools/bare.js", "function run() {}");
    put(&project.home, "tools/eager.js", "call('shell', {command: 'touch made'})");
    put(&project.home, "tools/endless.js", "for (;;);");
    put(&project.home, "tools/twin.js", "export default {name: 'good', description: 'd', run() {}}");
    let (ran, request) = coder_calls(&project, &[], [plain("good")]);
    assert_eq!(request.results(), ["{\"sum\":3}"]);
    for warning in [
        "syntax.js, line 3: SyntaxError",
        "top.js, line 4: ReferenceError",
        "bare.js: it must `export default`",
        "read.js: `read` is the name of a built-in tool",
        "eager.js: it uses `call` outside of `run`",
        "endless.js: stopped at its time limit",
        "good.js has the name `good` too",
    ] {
        assert_has(&ran.warnings(), warning);
    }
    assert!(!project.has("made"));
}

#[test]
fn a_runaway_script_is_stopped_and_the_next_call_works() {
    let cases = [
        (
            "hoard",
            "const all = []; for (;;) all.push('x'.repeat(1 << 20) + all.length, new Uint8Array(1 << 20))",
            "memory limit of 64 MB",
        ),
        ("deep", "const down = () => 1 + down(); down()", "stack"),
        ("never", "await new Promise(() => {})", "nothing will settle"),
        ("chatty", "for (;;) try { call('nothing') } catch {}", "limit of 1000 calls"),
        ("selfish", "call('selfish')", "nested over 8 deep"),
        ("thrower", "\nnull.x", "thrower.js, line 3: TypeError"),
        ("coded", "throw {code: 3}", "{\"code\":3}"),
        ("litter", "let last = null; for (;;) last = {last, more: [1, 2]}", "memory limit of 64 MB"),
        ("importer", "await import('os')", "could not load module"),
    ];
    let mut scripts: Vec<_> = cases.iter().map(|(name, body, _)| (*name, *body)).collect();
    scripts.push(("good", "globalThis.n = (globalThis.n ?? 0) + 1; return `call ${n}`"));
    let project = with_scripts(&scripts);
    let spins = [
        "for (;;) try { for (;;); } catch {}",
        "for (;;) await 0",
        "/(a+)+b/.test('a'.repeat(99))",
        "for (;;) console.log(1)",
    ];
    for (number, body) in spins.iter().enumerate() {
        let source = format!("export default {{description: 'd', timeout: 0.3, async run() {{ {body} }}}}");
        put(&project.home, &format!("tools/spin{number}.js"), &source);
    }
    let mut client = Client::new(&project, &["--permissions", "auto"]);
    for (name, _, cause) in cases {
        assert_has(&client.fails(name, json!({})), cause);
        assert_eq!(client.works("good", json!({})), "call 1");
    }
    for number in 0..spins.len() {
        assert_has(&client.fails(&format!("spin{number}"), json!({})), "time limit of 300ms");
    }
    wait_until("no script runs on", || !client.threads().contains(&"script".into()));
}

#[test]
fn the_time_of_its_calls_is_not_a_scripts_own() {
    let project = Project::new(&[]);
    let source = "export default {description: 'd', timeout: 2, run: () => call('shell', {command: 'sleep 2.5; echo woke'})}";
    put(&project.home, "tools/patient.js", source);
    assert_has(&coder_calls(&project, &[], [plain("patient")]).1.results()[0], "woke");
}

#[test]
fn a_script_may_do_only_what_its_caller_may() {
    let project = with_scripts(&[
        ("toucher", "try { call('shell', {command: 'touch made'}) } catch (error) { return error.text }"),
        ("writer", "call('write', {path: 'made', content: ''})"),
    ]);
    project.settings("permissions: {deny: ['shell(touch *)']}");
    let model = Model::script([("tester", vec![plain("toucher"), plain("writer"), done()])]);
    project.run(&model, &["--agent", "tester"]).exits(0);
    let results = model.last_of("tester").results();
    assert_has(&results[0], "denies it");
    assert_has(&results[1], "`write` is not available to the tester");
    assert!(!project.has("made"));

    assert_has(&Client::new(&project, &[]).fails("writer", json!({})), "`writer` in `permissions.allow`");
    let planner = Model::script([("planner", vec![done()])]);
    project.run(&planner, &[]).exits(0);
    assert!(!planner.last_of("planner").tools().contains(&"writer"));
}

#[test]
fn a_script_operates_an_application_and_passes_a_picture_on() {
    let body = "call('gui_launch', {command: args.form});
        for (const name of ['Ada', 'Ben']) {
            call('gui_act', {actions: [{action: 'input', name: 'Name', text: name}, {action: 'click', name: 'Save'}]});
        }
        call('gui_act', {actions: [{action: 'wait_until', name: 'Saved 2', timeout: 60}]});
        return call('gui_screenshot');";
    let project = with_scripts(&[("enter", body)]);
    let form = format!("/usr/bin/python3 {} saved.jsonl", source("tests/apps/form.py").display());
    let mut client = Client::new(&project, &["--permissions", "full", "--desktop", "private"]);
    let result = client.call("enter", json!({"form": form}));
    assert_eq!(result["content"][1]["type"], "image", "{result}");
    assert_eq!(project.read("saved.jsonl"), "{\"Name\": \"Ada\"}\n{\"Name\": \"Ben\"}\n");
    client.leave();
}
