//! Background commands: waiting for them, typing into them and stopping them.

use super::*;
use crate::isolation::Port;

fn background(command: &str) -> Response {
    call("shell", json!({"command": command, "background": true}))
}

fn process(mut arguments: Value) -> Response {
    arguments["id"] = 1.into();
    call("process", arguments)
}

/// What the coder was told after its first reply. A command's last output may come with the news of its exit.
fn heard(request: &Request) -> String {
    let later = request.messages().iter().skip_while(|message| message["role"] != "assistant");
    later
        .filter(|message| message["role"] != "assistant")
        .map(|message| message["content"].to_string())
        .collect()
}

/// Starts a program with a terminal, in the sandbox, and types each line once it has answered the last with this text.
fn converse(project: &Project, command: &str, dialogue: &'static [(&str, &str)]) -> String {
    let start = call("shell", json!({"command": command, "terminal": true}));
    let model = Model::new(move |request| {
        let replies = request.messages().iter().filter(|message| message["role"] == "assistant");
        let typed = replies.filter(|reply| reply.to_string().contains("input")).count();
        match dialogue.get(typed) {
            _ if request.step() == 0 => start.clone(),
            Some((awaited, _)) if !heard(request).contains(awaited) => process(json!({"wait": 60})),
            Some((_, line)) => process(json!({"input": line})),
            None => done(),
        }
    });
    project.run_coder(&model, &["--permissions", "auto"]).exits(0);
    model.last_of("coder").results().concat()
}

#[test]
fn pdb_is_driven_through_a_terminal() {
    let project = Project::new(&[("a.py", "total = 6 * 7\nbreakpoint()\nprint('after')\n")]);
    let dialogue = &[("(Pdb)", "p total + 1"), ("43", "c"), ("[exit code", "")];
    assert_has(&converse(&project, "python3 a.py", dialogue), "[exit code 0]");
}

#[test]
fn node_inspect_is_driven_through_a_terminal() {
    let project = Project::new(&[("a.js", "const total = 6 * 7;\ndebugger;\nconsole.log('after');\n")]);
    let port = Port::reserve();
    let dialogue = &[("Break on start", "c"), ("break in a.js:2", "exec total * 101"), ("4242", ".exit")];
    converse(&project, &format!("node inspect --port={} a.js", port.number), dialogue);
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn control_c_reaches_a_command_with_a_terminal() {
    let command = "trap 'echo caug\\ht; exit' INT; test -t 0 && echo ready; while :; do sleep 0.05; done";
    converse(&Project::new(&[]), command, &[("ready", "\u{3}"), ("caught", "")]);
}

#[test]
fn a_build_is_waited_for() {
    let build = "read -r; echo begun; until [ -e go ]; do sleep 0.05; done; exit 7";
    let told = results(
        &Project::new(&[]),
        vec![
            background(build),
            calls([
                ("process", json!({"id": 1, "input": "\n", "wait": 100})),
                ("shell", json!({"command": "touch go"})),
                ("process", json!({"id": 1, "wait": 100})),
            ]),
        ],
    );
    assert_has(&told[0], "as process 1");
    assert_eq!(told.concat().matches("begun").count(), 1);
    assert_eq!(told[3], "[exit code 7]");
}

#[test]
fn an_exit_is_told_once_at_the_next_step() {
    let project = Project::new(&[]);
    let wait =
        "touch go; until [ -s pid ]; do sleep 0.05; done; while [ -e /proc/$(cat pid) ]; do sleep 0.05; done";
    let server = "echo $PPID > pid; until [ -e go ]; do sleep 0.05; done; echo crashed; exit 9";
    let model = Model::coder([background(server), shell(wait), shell("true"), shell("pwd"), done()]);
    project.run_coder(&model, &[]).exits(0);
    let text = model.last_of("coder").text();
    assert_eq!(text.matches("has ended.\ncrashed\n[exit code 9]").count(), 1, "{text}");
}

#[test]
fn a_server_is_stopped_with_all_that_it_started() {
    let told = results(
        &Project::new(&[]),
        vec![
            background("setsid sleep 1000 & sleep 1000"),
            process(json!({"stop": true})),
            shell(COUNT_SLEEPERS),
            call("process", json!({"id": 2})),
        ],
    );
    assert_has(&told[1], "[stopped; exit code 143]");
    assert_has(&told[2], "0 asleep");
    assert_has(&told[3], "no process 2, but 1");
}

#[test]
fn a_rule_on_commands_holds_for_what_is_typed_into_a_shell() {
    let project = Project::new(&[("keep", ""), ("run.sh", "exec bash")]);
    project.settings("permissions: {deny: ['shell(rm *)']}");
    let model = Model::coder([background("bash run.sh"), process(json!({"input": "rm keep"})), done()]);
    project.run_coder(&model, &[]).exits(5);
    assert_has(&model.last_of("coder").news(), "the rule `shell(rm *)` denies it");
    assert!(project.has("keep"));
}
