//! A real Win32 window, on the desktop that the tests run on. Each effect is checked in the file that the
//! application writes. `CREWHAND_TEST_APP` names a build of `tests/apps/contract_win32.c`.

mod person;

use crate::harness::*;
use crewhand::contract::Role;
use person::Person;
use std::sync::{Mutex, MutexGuard, PoisonError};

const APP: &str = "contract_win32";

/// A project that has the one desktop to itself.
struct Desk {
    started: Vec<Started>,
    project: Project,
    _turn: MutexGuard<'static, ()>,
}

fn program() -> String {
    std::env::var("CREWHAND_TEST_APP").expect("CREWHAND_TEST_APP must name the Win32 test application")
}

impl Desk {
    fn empty() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        Self { started: Vec::new(), project: Project::plain(&[("saved", "")]), _turn }
    }

    fn with_form() -> Self {
        let mut desk = Self::empty();
        desk.open(&[], "Contract");
        desk
    }

    fn open(&mut self, args: &[&str], title: &str) {
        self.started.push(self.project.start(self.project.program(program()).args(args)));
        wait_until("its window is there", || self.gui(&["windows"]).stdout.contains(title));
    }

    fn start(&self, args: &[&str]) -> Started {
        self.project.start(self.project.command(&["gui"]).args(args))
    }

    fn gui(&self, args: &[&str]) -> Ran {
        self.start(args).wait()
    }

    fn replay(&self, steps: &str) -> Started {
        self.project.write("flow.yaml", format!("app: {APP}\nsteps:\n{steps}"));
        self.start(&["replay", "flow.yaml"])
    }

    fn saved(&self) -> String {
        self.project.read("saved")
    }
}

#[test]
fn a_flow_enters_each_row_of_a_table() {
    let desk = Desk::with_form();
    desk.project.write("entry.yaml", include_str!("entry.yaml"));
    let rows = "name,notes,agree,colour,size,level\nZoë 語 😀,\"a\nb\",yes,Blue,Size 250,40\n007,,no,Green,Size 1,7\n";
    desk.project.write("rows.csv", rows);
    let mut replay = desk.project.command(&["gui", "replay", "entry.yaml", "--data", "rows.csv"]);
    let ran = desk.project.start(replay.env("PIN", "s3cret-pin")).wait().exits(0);
    let expected = "Zoë 語 😀|s3cret-pin|a\r\nb|agree 1|colour 2|size 250|level 40\n\
                    007|s3cret-pin||agree 0|colour 1|size 1|level 7\n";
    assert_eq!(desk.saved(), expected);
    assert_lacks(&(ran.stdout + &ran.stderr), "s3cret");
}

#[test]
fn the_tree_names_fields_by_their_labels_and_hides_a_password() {
    let desk = Desk::with_form();
    let tree = desk.gui(&["dump", "--app", "Contract"]).exits(0).stdout;
    for line in [
        "field \"Name\"",
        "password \"Password\"",
        "combo \"Colour\" = \"Red\"",
        "button \"Locked\" disabled",
    ] {
        assert_has(&tree, line);
    }
    assert_lacks(&tree, "hunter2");
    assert_has(&desk.project.crewhand(&["doctor"]).stdout, "Yours answers.");
}

#[test]
fn keys_reach_a_window_that_was_behind_another_and_a_dialog_is_answered() {
    let mut desk = Desk::with_form();
    let form = desk.started[0].child.id().to_string();
    desk.open(&["painted"], "Painted");
    desk.project.settings("gui: {typing_delay_ms: 5}");
    let gui = |args: &[&str]| desk.gui(&[args, &["--pid", &form]].concat());
    gui(&["type", "Ünï 語 😀 {x}", "--target", "Name"]).exits(0);
    gui(&["key", "Home Delete shift+z"]).exits(0);
    assert_has(&gui(&["click", "Ask"]).exits(0).stdout, "dialog \"Question\"");
    let refused = gui(&["click", "Save"]).exits(1);
    assert_has(&(refused.stdout + &refused.stderr), "must be answered first");
    assert_has(&gui(&["click", "Yes"]).exits(0).stdout, "Status: answered");
    gui(&["key", "alt+s"]).exits(0);
    assert_has(&desk.saved(), "Znï 語 😀 {x}|hunter2|");
}

#[test]
fn what_a_person_did_is_recorded_until_the_stop_key_and_replays() {
    let mut desk = Desk::with_form();
    let recorder = desk.start(&["record", "made.yaml", "--app", APP]);
    wait_until("it is recording", || recorder.stderr().contains("Recording"));
    let person = Person::at("Contract");
    let step = |name: &str| {
        wait_until(name, || desk.project.has("made.yaml") && desk.project.read("made.yaml").contains(name))
    };
    person.click("Agree");
    step("Agree");
    person.click_first(Role::Combo);
    person.click("Blue");
    step("Blue");
    person.click_first(Role::Field);
    step("Name");
    person.press("shift+a d a space 1");
    person.click("Save");
    step("Save");
    person.press("ctrl+alt+shift+escape");
    recorder.wait().exits(0);
    let once = desk.saved();
    assert_has(&once, "Ada 1|hunter2||agree 1|colour 2|");
    assert_has(&desk.project.read("made.yaml"), "name: Name, role: field");

    desk.started.remove(0).kill();
    desk.open(&[], "Contract");
    desk.gui(&["replay", "made.yaml"]).exits(0);
    assert_eq!(desk.saved(), once.repeat(2));
}

#[test]
fn the_stop_key_ends_a_replay() {
    let desk = Desk::with_form();
    let replay = desk.replay(
        "- {action: click, name: Save}\n- {action: wait_until, name: Never, timeout: 600}\n- {action: click, name: Save}",
    );
    wait_until("the first step is done", || !desk.saved().is_empty());
    Person::at("Contract").press("ctrl+alt+shift+escape");
    let ran = replay.wait().exits(1);
    assert_has(&(ran.stdout + &ran.stderr), "The user stopped GUI work");
    assert_eq!(desk.saved().lines().count(), 1);
}

#[test]
fn a_window_with_no_controls_is_read_by_ocr() {
    let mut desk = Desk::empty();
    desk.open(&["painted"], "Painted");
    let bare = desk.gui(&["dump", "--app", APP]).exits(1);
    assert_has(&(bare.stdout + &bare.stderr), "gui.pixel_fallback");
    desk.project.settings("gui: {pixel_fallback: true}");
    desk.replay("- {action: click, name: Continue}\n- {action: wait_until, name: Finished}").wait().exits(0);
    assert_eq!(desk.saved(), "Finished\n");
}

#[test]
fn a_frozen_application_is_listed_and_said_to_be_frozen() {
    let desk = Desk::with_form();
    let ran = desk.gui(&["click", "Hang", "--app", APP]).exits(1);
    assert_has(&(ran.stdout + &ran.stderr), "not responding");
    assert_has(&desk.gui(&["windows"]).exits(0).stdout, "Contract");
}

#[test]
fn an_operator_launches_an_application_which_ends_with_the_run() {
    let desk = Desk::empty();
    std::fs::copy(program(), desk.project.dir.join("form.exe")).unwrap();
    let actions =
        json!([{"action": "input", "name": "Name", "text": "Ada"}, {"action": "click", "name": "Save"}]);
    let steps = [
        call("gui_launch", json!({"command": "./form.exe"})),
        call("gui_act", json!({"actions": actions})),
        done(),
    ];
    let model = Model::script([("gui-operator", steps.into())]);
    desk.project.run(&model, &["--agent", "gui-operator"]).exits(0);
    assert_has(&model.last_of("gui-operator").results().join("\n"), "Status: saved 1");
    assert_has(&desk.saved(), "Ada|");
    assert_lacks(&desk.gui(&["windows"]).stdout, "Contract");
}
