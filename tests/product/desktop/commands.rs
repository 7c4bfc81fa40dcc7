//! The `gui` commands.

use super::*;
use crate::isolation::write_script;
use rustix::process::Signal;

#[test]
fn gui_desktop_passes_streams_and_the_exit_code_through_and_leaves_nothing() {
    let _turn = turn();
    let project = Project::plain(&[("typed", "in\n")]);
    let script = "cat; echo $XDG_RUNTIME_DIR >&2; sleep 900 & exit 7";
    let mut command = project.command(&["gui", "desktop", "--", "sh", "-c", script]);
    let ran =
        project.start(command.stdin(std::fs::File::open(project.dir.join("typed")).unwrap())).wait().exits(7);
    assert_eq!(ran.stdout, "in\n");
    assert!(ran.stderr.starts_with("/tmp/") && !project.has(ran.stderr.trim()), "{}", ran.stderr);
    assert_eq!(project.processes(), [""; 0]);
    project.crewhand(&["gui", "desktop", "--", "./absent"]).exits(127);
}

#[test]
fn what_is_missing_is_named_with_its_fix() {
    let project = Project::plain(&[]);
    assert_has(&project.crewhand(&["gui", "windows"]).exits(2).stderr, "gui desktop --");
    let ran = project.with_env("PATH", "/nowhere").crewhand(&["gui", "desktop", "--", "true"]).exits(2);
    assert_has(&ran.stderr, "apt-get install xvfb dbus-daemon openbox");
}

#[test]
fn a_warning_of_the_window_manager_is_not_taken_for_its_being_ready() {
    let _turn = turn();
    let project = Project::plain(&[]);
    write_script(
        &project.dir.join("bin/openbox"),
        "echo 'Openbox-Message: no menu'\necho 'no theme' >&2\nexit 1",
    );
    let path = format!("{}:{}", project.dir.join("bin").display(), std::env::var("PATH").unwrap());
    let project = project.with_env("PATH", &path);
    let ran = project.crewhand(&["gui", "desktop", "--", "touch", "ran"]).exits(2);
    assert_has(&ran.stderr, "openbox ended: Openbox-Message: no menu no theme");
    assert!(!project.has("ran"));
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn the_commands_work_any_application_and_exit_1_when_they_cannot() {
    let mut desk = Desk::new();
    desk.open(&app("form.py out Name City"), "form", "Save");
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    let json = |args: &[&str]| serde_json::from_str::<Value>(&desk.gui(args).exits(0).stdout).unwrap();
    let windows = json(&["windows", "--json"]);
    assert_eq!([&windows[0]["title"], &windows[1]["app"]], ["Form", "awkward"]);
    let pid = windows[0]["pid"].to_string();
    assert_eq!(json(&["dump", "--pid", &pid, "--json"])["windows"][0]["children"][0]["role"], "field");
    assert_eq!(json(&["windows", "--app", "awk", "--json"]).as_array().unwrap().len(), 1);

    desk.gui(&["type", "-Zoë", "--target", "Name", "--app", "form"]).exits(0);
    desk.gui(&["key", "Tab", "--app", "Form"]).exits(0);
    desk.gui(&["type", "東京"]).exits(0);
    desk.gui(&["click", "Save", "--role", "button", "--pid", &pid]).exits(0);
    assert_eq!(desk.project.read("out"), "{\"Name\": \"-Zoë\", \"City\": \"東京\"}\n");

    for name in ["Add", "Locked", "Absent"] {
        assert_has(&desk.gui(&["click", name, "--app", "awkward"]).exits(1).stderr, name);
    }
    desk.gui(&["dump", "--app", "absent"]).exits(1);
    desk.gui(&["click", "Add", "--nth", "2", "--app", "awkward"]).exits(0);
    desk.gui(&["click", "Delete all", "--app", "awkward"]).exits(0);
    assert_eq!(desk.project.read("log"), "second Add\nDelete all\n");

    desk.gui(&["screenshot", "--app", "form", "--output", "form.jpg"]).exits(0);
    let size = image::image_dimensions(desk.project.dir.join("form.jpg")).unwrap();
    assert_eq!(size.0, windows[0]["bounds"]["width"]);
    desk.gui(&["screenshot", "--app", "form", "--output", "absent/form.jpg"]).exits(1);
}

#[test]
fn a_desktop_is_reached_after_another_x_server_has_removed_its_socket_file() {
    let mut desk = Desk::new();
    desk.open(&app("form.py out"), "form", "Name");
    desk.sh("rm -f /tmp/.X11-unix/X${DISPLAY#:}");
    assert_has(&desk.gui(&["dump", "--app", "form"]).exits(0).stdout, "Name");
}

#[test]
fn a_frozen_application_is_an_error_and_others_still_work() {
    let mut desk = Desk::new();
    desk.open(&app("form.py out"), "form", "Save");
    desk.open(&app("awkward.py log"), "awkward", "Ready");
    desk.started[2].signal(Signal::STOP);
    assert_has(&desk.gui(&["dump", "--app", "awkward"]).exits(1).stderr, "not responding");
    desk.gui(&["click", "Save", "--app", "form"]).exits(0);
    assert!(desk.project.has("out"));
}

#[test]
fn an_application_with_accessibility_off_is_listed_and_explained() {
    let mut desk = Desk::new();
    desk.started
        .push(desk.project.start(&mut desk.shell(&format!("NO_AT_BRIDGE=1 exec {}", app("form.py out")))));
    wait_until("it is listed", || desk.gui(&["windows"]).stdout.contains("\"Form\""));
    assert_has(&desk.gui(&["dump", "--app", "form"]).exits(1).stderr, "pixel_fallback");
    desk.gui(&["type", "blind", "--app", "form"]).exits(0);
    desk.gui(&["key", "Tab Enter", "--app", "form"]).exits(0);
    wait_until("it saves", || {
        desk.project.has("out") && desk.project.read("out") == "{\"Name\": \"blind\"}\n"
    });
}

#[test]
fn typed_text_arrives_exactly_under_any_layout_and_caps_lock() {
    let mut desk = Desk::new();
    desk.project.settings("gui: {typing_delay_ms: 1}");
    desk.open(&app("form.py out"), "form", "Save");
    let text = "Yz@{ß}|^`~ Привет ÄÉ 日本 😀";
    for (line, setup) in
        ["setxkbmap de", "setxkbmap ru", "setxkbmap us,ru; xdotool key Caps_Lock"].iter().enumerate()
    {
        desk.sh(setup);
        let keyboard = desk.sh("xkbcomp -xkb $DISPLAY - | grep -c U65E5 || true");
        desk.gui(&["type", "old", "--target", "Name"]).exits(0);
        // A secret is never pasted, so this passes only if the keys were right.
        desk.project.env.push(("TEXT".into(), text.into()));
        desk.gui(&["type", "{{secret:TEXT}}", "--target", "Name"]).exits(0);
        assert_has(&desk.gui(&["click", "Save"]).exits(0).stdout, "Saved");
        assert_eq!(desk.project.read("out").lines().nth(line).unwrap(), format!("{{\"Name\": \"{text}\"}}"));
        assert_eq!(desk.sh("xkbcomp -xkb $DISPLAY - | grep -c U65E5 || true"), keyboard);
    }
}

#[test]
fn a_letter_that_the_layout_lacks_reaches_an_application_that_is_busy() {
    let mut desk = Desk::new();
    desk.project.settings("gui: {typing_delay_ms: 1}");
    desk.project.env.push(("TEXT".into(), "Привет 日本".into()));
    desk.open(&app("busy.py out"), "busy", "Ready");
    desk.gui(&["type", "{{secret:TEXT}}"]).exits(0);
    desk.gui(&["key", "Enter"]).exits(0);
    assert_eq!(desk.project.read("out"), "Привет 日本");
}

#[test]
fn the_folder_of_a_killed_desktop_is_swept_and_that_of_a_live_one_is_not() {
    let desk = Desk::new();
    let project = Project::plain(&[]);
    let script = "echo $XDG_RUNTIME_DIR; exec sleep 900";
    let killed = project.start(&mut project.command(&["gui", "desktop", "--", "sh", "-c", script]));
    wait_until("the desktop is up", || killed.stdout().ends_with('\n'));
    let folder = killed.kill().stdout;
    wait_until("its processes are gone", || project.processes().is_empty());
    project.crewhand(&["gui", "desktop", "--", "true"]).exits(0);
    // The desktop of another test may have begun to sweep it first.
    wait_until("its folder is gone", || !project.has(folder.trim()));
    desk.sh("test -S $XDG_RUNTIME_DIR/bus");
}
