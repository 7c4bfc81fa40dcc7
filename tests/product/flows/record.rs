//! `gui record`, with real X input standing in for a person.

use super::*;

fn start(desk: &Desk, name: &str) -> Started {
    let recorder =
        desk.project.start(&mut desk.project.command(&["gui", "record", "made.yaml", "--app", name]));
    wait_until("it is recording", || recorder.stderr().contains("Recording"));
    recorder
}

fn end(desk: &Desk, recorder: Started) -> String {
    recorder.signal(rustix::process::Signal::INT);
    recorder.wait().exits(0);
    let flow = desk.project.read("made.yaml");
    eprintln!("{flow}");
    flow
}

/// Where `inventory.py` has its controls. It says so once it is idle, which may be after it has shown them.
fn places(desk: &Desk) -> Value {
    let is_written = || desk.project.has("out.places") && desk.project.read("out.places").ends_with('}');
    wait_until("the places are written", is_written);
    serde_json::from_str(&desk.project.read("out.places")).unwrap()
}

/// Clicks at a place in a window, after the moment that a hand takes to get there.
fn click_at(desk: &Desk, title: &str, place: &Value) {
    // An open list of choices has the same title, and is the younger.
    let window = format!("$(xdotool search --onlyvisible --name '^{title}$' | sort -n | head -1)");
    desk.sh(&format!(
        "xdotool mousemove --window {window} {} {} sleep 0.7 click 1 sleep 0.3",
        place[0], place[1]
    ));
}

#[test]
fn a_recording_replays_in_a_window_that_was_moved_and_resized_and_at_twice_the_scale() {
    let mut desk = inventory("full");
    desk.project.settings("gui: {pixel_fallback: true}");
    desk.open(&app("form.py other"), "form", "Ready");
    let places = places(&desk);
    let recorder = start(&desk, "inventory");
    desk.sh("xdotool type private && xdotool search --name '^Inventory$' windowactivate --sync");
    let click = |name: &str| click_at(&desk, "Inventory", &places[name]);
    click("item");
    desk.sh("xdotool type 'Nuts {{&x' && xdotool key BackSpace Tab && xdotool type 007 && xdotool key Tab && xdotool type hunter2");
    click("gift");
    click("size");
    let below = json!([places["size"][0], places["size"][1].as_i64().unwrap() + 28]);
    click_at(&desk, "Inventory", &below);
    click("icon");
    click("save");
    let record = json!(["Nuts {{&", "007", "hunter2", "Large", true]);
    wait_until("it is saved", || written(&desk.project, "out") == json!(["icon", record]));
    let flow = end(&desk, recorder);
    ["hunter2", "private", "x:"].iter().for_each(|part| assert_lacks(&flow, part));
    for step in [
        "name: Item, role: field",
        "{{secret:PASSWORD}}",
        "image: \"made-1.png\"",
        "name: Save, role: button",
    ] {
        assert_has(&flow, step);
    }

    assert_has(&desk.gui(&["replay", "made.yaml"]).exits(1).stderr, "Set the environment variable PASSWORD");
    desk.project.env.push(("PASSWORD".into(), "hunter2".into()));
    desk.sh("xdotool search --name '^Inventory$' windowmove --sync 40 300 windowsize --sync 600 420");
    desk.gui(&["replay", "made.yaml"]).exits(0);
    assert_eq!(written(&desk.project, "out"), json!(["icon", record, "icon", record]));

    desk.started.remove(1).kill();
    desk.open(&format!("env GDK_SCALE=2 {}", app("inventory.py large full")), "inventory", "Ready");
    desk.gui(&["replay", "made.yaml"]).exits(0);
    assert_eq!(written(&desk.project, "large"), json!(["icon", record]));
}

#[test]
fn a_click_that_empties_the_form_at_once_loses_none_of_what_was_typed() {
    let desk = inventory("");
    let places = places(&desk);
    let recorder = start(&desk, "inventory");
    let at =
        |name: &str| format!("xdotool mousemove --window $w {} {} click 1", places[name][0], places[name][1]);
    let moves = [at("item"), "xdotool type Bolt".into(), at("qty"), "xdotool type 12".into(), at("save")];
    desk.sh(&format!("w=$(xdotool search --onlyvisible --name '^Inventory$') && {}", moves.join(" && ")));
    wait_until("it is saved", || desk.project.has("out"));
    let expected = "version: 1\napp: inventory\nsteps:
  - {action: input, name: Item, role: field, text: Bolt}
  - {action: input, name: Qty, role: field, text: \"12\"}
  - {action: click, name: Save, role: button}\n";
    assert_eq!(end(&desk, recorder), expected);
}
