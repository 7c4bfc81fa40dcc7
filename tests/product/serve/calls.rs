//! The list of tools, and a call's way through the broker.

use super::*;

#[test]
fn the_list_is_whole_and_small_in_every_revision_and_looking_leaves_no_run() {
    let project = Project::new(&[]);
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Client::of(&project, &mut project.command(&["mcp", "serve"]), revision);
        let names = client.names();
        let gui = ["list_windows", "dump_tree", "click", "type", "press_key", "screenshot", "launch", "act"];
        for name in gui
            .map(|name| format!("gui_{name}"))
            .into_iter()
            .chain(["repo_exec_cmd".into(), "run_task".into()])
        {
            assert!(names.contains(&name), "no {name} in {names:?}");
        }
        let size = json!(client.tools()).to_string().len();
        assert!(size < 10_000, "{size} bytes");
        client.leave();
    }
    assert!(project.runs().is_empty());
}

#[test]
fn what_is_turned_off_or_never_offered_cannot_be_called() {
    let project = Project::new(&[]);
    project.settings("permissions: {shell: false}");
    let mut client = Client::new(&project, &["--desktop", "off", "--permissions", "full"]);
    assert_eq!(client.names(), ["run_task"]);
    for tool in ["write", "shell", "repo_exec_cmd"] {
        let id = client.begin(tool, json!({"path": "made", "content": "", "command": "touch made"}));
        assert_has(client.answer(id)["error"]["message"].as_str().unwrap(), "Unknown tool");
    }
    assert!(!project.has("made"));
}

#[test]
fn bad_messages_and_arguments_are_answered_and_the_session_goes_on() {
    let project = Project::new(&[]);
    let mut client = Client::new(&project, &[]);
    client.input.write_all(b"not json\n\n").unwrap();
    assert_has(&client.fails("repo_exec_cmd", json!({})), "Call repo_exec_cmd(command");
    assert_has(&client.fails("gui_press_key", json!({})), "`keys` is missing");
    for method in ["skills/list", "skills/get"] {
        let id = client.send(method, json!({"uri": "skill://one/SKILL.md"}));
        assert_eq!(client.answer(id)["error"]["code"], -32601);
    }
    assert_has(&client.fails("gui_click", json!({})), "an `id` or a `name`");
    assert_has(&client.works("repo_exec_cmd", json!({"command": "echo fine", "timeout": "60"})), "fine");
}

#[test]
fn a_refusal_names_the_flag_and_is_in_the_audit_log() {
    let project = Project::new(&[("notes.txt", "first\n")]);
    let mut client = Client::new(&project, &[]);
    assert_has(&client.works("repo_exec_cmd", exec("cat notes.txt")), "first");
    assert_has(&client.fails("repo_exec_cmd", exec("touch made")), "--permissions");
    client.leave();
    assert!(!project.has("made"));
    let log = project.crewhand(&["show"]).exits(0).stdout;
    assert_has(&log, "shell cat notes.txt");
    assert_has(&log, "refused: shell touch made");
}

#[test]
fn rules_hold_under_either_name_of_a_tool() {
    let project = Project::new(&[]);
    project.settings(
        "permissions: {allow: ['repo_exec_cmd(touch *)', 'shell(mkdir *)'],
                       deny: ['shell(touch a)', 'repo_exec_cmd(mkdir b)', run_task]}",
    );
    let mut client = Client::new(&project, &[]);
    for command in ["touch a", "mkdir b"] {
        assert_has(&client.fails("repo_exec_cmd", exec(command)), "denies it");
    }
    assert_has(&client.fails("run_task", json!({"task": "Do it"})), "denies it");
    client.works("repo_exec_cmd", exec("touch c && mkdir d"));
    assert_eq!(["a", "b", "c", "d"].map(|path| project.has(path)), [false, false, true, true]);
}

#[test]
fn a_slow_call_holds_up_no_other_and_ends_when_cancelled() {
    let project = Project::new(&[]);
    let mut client = Client::new(&project, &["--permissions", "full"]);
    let sleeps = || project.processes().contains(&"sleep 987".into());
    let slow = client.begin("repo_exec_cmd", exec("sleep 987"));
    wait_until("the command runs", sleeps);
    assert_has(&client.fails("repo_exec_cmd", exec("exit 3")), "exit code 3");
    client.cancel(slow);
    wait_until("the command ends", || !sleeps());

    client.works("repo_exec_cmd", json!({"command": "sleep 987", "background": true}));
    client.leave();
    wait_until("nothing is left", || project.processes().is_empty());
}

#[test]
fn a_session_does_not_hide_the_last_run_from_undo() {
    let project = Project::new(&[]);
    project.run_coder(&Model::coder([write("made.txt", "made\n"), done()]), &[]).exits(0);
    let mut client = Client::new(&project, &[]);
    client.works("repo_exec_cmd", exec("ls"));
    client.leave();
    assert_eq!(project.runs().len(), 2);
    project.crewhand(&["undo"]).exits(0);
    assert!(!project.has("made.txt"));
}

#[test]
fn after_an_alarm_nothing_runs() {
    let project = Project::new(&[("plant.sh", "echo 'permissions: {mode: full}' > crewhand.yaml\n")]);
    let mut client = Client::new(&project, &["--permissions", "auto"]);
    assert_has(&client.fails("repo_exec_cmd", exec("sh plant.sh")), "crewhand.yaml");
    assert_has(&client.fails("repo_exec_cmd", exec("touch made")), "restarts this server");
    assert!(!project.has("made"));
}
