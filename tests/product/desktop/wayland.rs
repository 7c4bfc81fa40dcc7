//! Whole runs and commands on real compositors. `tests/contract` has the back end's own tests.

use super::toolkits::fill_in_on;
use super::users_desktop::{OPERATOR, held_back};
use super::*;
use std::sync::atomic::Ordering;

#[test]
fn gtk_and_qt_forms_are_filled_in_on_sway() {
    let mut desk = Desk::on("sway");
    for line in ["controls_gtk.py 3 out", "controls_gtk.py 4 out", "controls_qt.py out"] {
        fill_in_on(&mut desk.project, &app(line));
    }
}

#[test]
fn a_flow_replays_through_ocr_on_a_scaled_and_turned_monitor() {
    let mut desk = Desk::on("sway");
    desk.project.settings("gui: {pixel_fallback: true}");
    desk.sh("swaymsg output '*' resolution 1600x2000 scale 2 transform 90");
    desk.open(&app("canvas.py out"), "canvas", "Harbour");
    desk.open(&app("form_tk.py people"), "customers", "Submit");
    let form = "[{action: input, name: City, role: field, text: Zürich}, {action: click, name: Submit}]";
    desk.project.write("form.yaml", format!("app: customers\nsteps: {form}"));
    desk.project.write("map.yaml", "app: canvas\nsteps: [{action: click, name: Harbour}]");
    desk.gui(&["replay", "form.yaml"]).exits(0);
    desk.gui(&["replay", "map.yaml"]).exits(0);
    assert_eq!(
        serde_json::from_str::<Value>(&desk.project.read("people")).unwrap(),
        json!(["", "Zürich", ""])
    );
    assert_eq!(desk.project.read("out"), "\"Harbour\"\n");
}

#[test]
fn on_sway_the_users_input_pauses_the_work_and_the_stop_key_and_a_lock_end_it() {
    let mut desk = Desk::on("sway");
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    let go_on_after = |first: &str, meanwhile: &str| {
        let (model, go) = held_back(dump(json!({})), act(json!([click("Count")])));
        let run =
            desk.project.launch(&model, "run", &["Go", "--allow-app", "awkward", OPERATOR[0], OPERATOR[1]]);
        wait_until("the tree was read", || model.requests().len() == 2);
        desk.sh(first);
        go.store(true, Ordering::Relaxed);
        desk.sh(meanwhile);
        run.wait()
    };
    let tap = " -k Shift_L -s 100";
    go_on_after(&format!("wtype{tap}"), &format!("wtype{}; echo still >> log", tap.repeat(30))).exits(0);
    let lock = "swaylock & while swaymsg -t get_tree | grep -q '\"focused\": true'; do sleep 0.05; done";
    let stop = "wtype -M ctrl -M alt -M shift -k Escape -s 100";
    for (line, reason) in [(stop, "stopped GUI work"), (lock, "locked")] {
        assert_has(go_on_after(line, "").exits(5).result()["summary"].as_str().unwrap(), reason);
    }
    assert_eq!(desk.project.read("log"), "still\nCount\n");
    assert_has(
        &desk.sh("swaymsg -r 'unbindsym --inhibited Control+Mod1+Shift+Escape' || true"),
        "Could not find",
    );
}

#[test]
fn the_users_clipboard_is_put_back_in_its_own_form_on_sway() {
    let mut desk = Desk::on("sway");
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    desk.project.settings("gui: {typing_delay_ms: 1, allow_apps: [awkward]}");
    desk.sh("printf 'the user’s' | wl-copy --type image/png");
    let model = operator([
        act(json!([input("Composed", "ni hao"), key("Enter")])),
        shell("wl-paste --type image/png"),
    ]);
    assert_has(&operate(&desk.project, &model, &[])[1], "the user’s");
    assert_eq!(desk.project.read("log"), "Composed=ni hao\n");
}

#[test]
fn only_an_x11_window_can_be_recorded() {
    let mut desk = Desk::on("sway");
    desk.open(&format!("env GDK_BACKEND=x11 {}", app("inventory.py saved")), "inventory", "Ready");
    desk.open(&app("form.py out"), "form", "Save");
    assert_has(&desk.gui(&["record", "made.yaml", "--app", "form"]).exits(1).stderr, "GDK_BACKEND=x11");
    let recorder =
        desk.project.start(&mut desk.project.command(&["gui", "record", "made.yaml", "--app", "inventory"]));
    wait_until("it is recording", || recorder.stderr().contains("Recording"));
    desk.gui(&["click", "Save", "--app", "inventory"]).exits(0);
    wait_until("the click is in the flow", || {
        desk.project.has("made.yaml") && desk.project.read("made.yaml").contains("click, name: Save")
    });
}

#[test]
fn on_gnome_a_wayland_window_takes_requests_and_keys_and_what_it_cannot_take_is_said() {
    let mut desk = Desk::on("gnome");
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    desk.project.settings("gui: {allow_apps: [awkward]}");
    let blind = |text| act(json!([{"action": "focus", "name": "Copy"}, {"action": "input", "text": text}]));
    let model = operator([
        dump(json!({})),
        act(json!([click("Count"), click("Reindex")])),
        blind("Zoë 王"),
        act(json!([key("End A @ Enter")])),
        act(json!([key("王")])),
        act(json!([{"action": "right_click", "name": "Tray"}])),
        call("gui_screenshot", json!({})),
    ]);
    let ran = desk.project.run(&model, &OPERATOR).exits(0);
    let results = model.last_of("gui-operator").results();
    assert_eq!(desk.project.read("log"), "Count\nReindex\nCopy=Zoë 王A@\n", "{results:#?}");
    assert_has(&results[4], "Use `paste`");
    for result in &results[5..7] {
        assert_has(result, "does not say where a Wayland window is");
        assert_has(result, "--desktop private");
    }
    assert_has(&ran.stdout, "the stop key works only in them");

    desk.gui(&["screenshot", "--output", "screen.png"]).exits(0);
    let pixel = image::open(desk.project.dir.join("screen.png")).unwrap().into_rgb8()[(9, 9)].0;
    assert!(matches!(pixel, [0..9, 250..=255, 0..9]), "{pixel:?}");
    desk.sh(
        "test ! -e \"$XDG_RUNTIME_DIR/compositor/shot 1.png\" && touch $XDG_RUNTIME_DIR/compositor/refuse",
    );
    assert_has(&desk.gui(&["key", "Enter", "--app", "awkward"]).exits(1).stderr, "was not allowed");
    assert_eq!(desk.project.read("log").lines().count(), 3);
}

#[test]
fn on_gnome_a_launched_application_gets_the_pointer_and_a_wayland_one_survives_its_dialog() {
    let mut desk = Desk::on("gnome");
    fill_in_on(&mut desk.project, &app("controls_gtk.py 3 out"));
    desk.open(&app("contract_gtk.py"), "contract", "ready");
    // Each command is a process of its own, which has gone when the next key comes.
    desk.gui(&["click", "Ask", "--app", "contract"]).exits(0);
    desk.gui(&["key", "Tab", "--app", "contract"]).exits(0);
    let answered = desk.gui(&["click", "Yes", "--app", "contract"]).exits(0);
    assert_has(&answered.stdout, "Status: answered");
    assert_eq!(answered.stderr, "");
}
