//! On the user's own desktop: what may be touched, and the user's last word.

use super::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub const OPERATOR: [&str; 2] = ["--agent", "gui-operator"];

/// An operator that holds its second reply back until the flag is set.
pub fn held_back(first: Response, second: Response) -> (Model, Arc<AtomicBool>) {
    let go = Arc::new(AtomicBool::new(false));
    let flag = go.clone();
    let model = Model::new(move |request| match request.step() {
        0 => first.clone(),
        1 => {
            wait_until("the test lets the model go on", || flag.load(Ordering::Relaxed));
            second.clone()
        }
        _ => done(),
    });
    (model, go)
}

#[test]
fn only_allowed_and_launched_applications_are_listed_read_or_touched() {
    let mut desk = Desk::new();
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    let on_awkward = |tool| call(tool, json!({"app": "awkward"}));
    let count = call("gui_act", json!({"app": "awkward", "actions": [click("Count")]}));
    let model = operator([
        call("gui_screenshot", json!({})),
        on_awkward("gui_dump_tree"),
        on_awkward("gui_screenshot"),
        count.clone(),
        launch(&format!("({} &)", app("form.py out"))),
        act(json!([click("Save")])),
        call("gui_list_windows", json!({})),
    ]);
    desk.project.run(&model, &OPERATOR);
    let request = model.last_of("gui-operator");
    request.results()[1..4].iter().for_each(|result| assert_has(result, "--allow-app awkward"));
    assert_has(&request.results()[6], "form: \"Form\"");
    ["Awkward", "Inert", "image/jpeg"].iter().for_each(|part| assert_lacks(&request.raw, part));
    assert!(desk.project.has("out") && !desk.project.has("log"));
    assert_lacks(&desk.gui(&["windows"]).stdout, "Form");

    operate(&desk.project, &operator([count]), &["--allow-app", "Awkward"]);
    assert_eq!(desk.project.read("log"), "Count\n");
}

#[test]
fn a_grave_button_needs_a_person_in_auto_and_a_rule_can_deny_an_application() {
    let mut desk = Desk::new();
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    desk.project.settings("gui: {allow_apps: [awkward]}");
    let model = operator([act(json!([click("Count"), click("Delete all")]))]);
    let ran = desk.project.run(&model, &[&OPERATOR[..], &["--permissions", "auto"]].concat());
    assert_has(&ran.warnings(), "Delete all");
    desk.project.settings("gui: {allow_apps: [awkward]}\npermissions: {deny: [\"gui_act(awkward)\"]}");
    desk.project.run(&model, &OPERATOR);
    assert_eq!(desk.project.read("log"), "Count\n");
}

#[test]
fn the_users_own_input_pauses_the_work() {
    let mut desk = Desk::new();
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    let (model, go) = held_back(dump(json!({})), act(json!([click("Count")])));
    let run = desk.project.launch(&model, "run", &["Go", "--allow-app", "awkward", OPERATOR[0], OPERATOR[1]]);
    wait_until("the tree was read", || model.requests().len() == 2);
    let hand = "xdotool mousemove_relative 1 1";
    desk.sh(hand);
    go.store(true, Ordering::Relaxed);
    desk.sh(&format!("{hand}{}; echo still >> log", " sleep 0.1 mousemove_relative 1 1".repeat(30)));
    run.wait().exits(0);
    assert_eq!(desk.project.read("log"), "still\nCount\n");
}

#[test]
fn the_stop_key_and_a_locked_screen_block_the_run() {
    let lock = |locker| format!("{} locked & until [ -e locked ]; do sleep 0.05; done", app(locker));
    for (line, reason) in [
        ("xdotool key ctrl+alt+shift+Escape", "stopped GUI work"),
        (&lock("locker.py"), "locked"),
        (&lock("screen_saver.py"), "locked"),
    ] {
        let mut desk = Desk::new();
        desk.open(&app("awkward.py log"), "awkward", "Ready");
        let (model, go) = held_back(dump(json!({})), act(json!([click("Count")])));
        let run =
            desk.project.launch(&model, "run", &["Go", "--allow-app", "awkward", OPERATOR[0], OPERATOR[1]]);
        wait_until("the tree was read", || model.requests().len() == 2);
        desk.sh(line);
        go.store(true, Ordering::Relaxed);
        assert_has(run.wait().exits(5).result()["summary"].as_str().unwrap(), reason);
        assert!(!desk.project.has("log"));
    }
}

#[test]
fn text_gets_past_an_input_method_and_the_clipboard_is_put_back() {
    let mut desk = Desk::new();
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    desk.project.settings("gui: {typing_delay_ms: 1, allow_apps: [awkward]}");
    desk.sh("printf 'the user’s' | xclip -selection clipboard");
    let model = operator([
        act(json!([{"action": "copy", "name": "Source"}, input("Composed", "ni hao"), key("Enter")])),
        shell("xclip -selection clipboard -o"),
    ]);
    assert_has(&operate(&desk.project, &model, &[])[1], "the user’s");
    assert_eq!(desk.project.read("log"), "Composed=ni hao\n");
}
