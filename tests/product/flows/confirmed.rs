//! A row is done only if the application took its very values.

use super::*;
use crate::desktop::{stock, turn};

const ORDER: &str = r#"app: Orders
steps:
  - {action: input, name: Customer, text: "{{name}}"}
  - {action: input, name: Qty, text: "{{qty}}"}
  - {action: select, name: Status, text: "{{choice}}"}
  - {action: click, name: Add}
  - {action: wait_until, name: Added, timeout: 3}
"#;

const STOCK: &str = r#"app: Stock
steps:
  - {action: input, name: Item, text: "{{name}}"}
  - {action: input, name: Qty, text: "{{qty}}"}
  - {action: select, name: Warehouse, text: "{{choice}}"}
  - {action: click, name: Save}
  - {action: wait_until, name: Saved, timeout: 3}
"#;

/// Enters rows with runs of the same choice. Some have no name, which the application refuses without a word, while
/// the message for the row before still shows. `record` gives the name, quantity and choice of what it wrote.
fn rows_go_in(line: &str, flow: &str, choices: [&str; 3], rows: usize, record: fn(&Value) -> String) {
    let mut desk = Desk::new();
    desk.project.write("flow.yaml", flow);
    desk.open(line, flow.split_whitespace().nth(1).unwrap(), "Qty");
    let is_refused = |row: usize| row % 100 == 5;
    let cells = |row: usize| {
        let name = if is_refused(row) { String::new() } else { format!("Zoë {row}") };
        format!("{name},{},{}", row % 99, choices[(row / 3 + 1) % 3])
    };
    let lines: Vec<String> = (1..=rows).map(cells).collect();
    desk.project.write("rows.csv", format!("name,qty,choice\n{}\n", lines.join("\n")));
    let mut done = Vec::new();
    // In parts, so that no command outlasts the harness's patience.
    for first in (1..=rows).step_by(10) {
        let part = format!("{first}-{}", rows.min(first + 9));
        let args = ["replay", "flow.yaml", "--data", "rows.csv", "--keep-going", "--json", "--rows", &part];
        let report: Value = serde_json::from_str(&desk.gui(&args).stdout).unwrap();
        for case in report["cases"].as_array().unwrap() {
            let row = case["row"].as_u64().unwrap() as usize;
            if is_refused(row) {
                assert_has(case["error"].as_str().unwrap_or_default(), "before this row began");
            } else {
                assert_eq!(case["status"], "done", "{case}");
                done.push(cells(row));
            }
        }
    }
    assert_eq!(done.len(), (1..=rows).filter(|row| !is_refused(*row)).count());
    assert_eq!(
        written(&desk.project, "out").as_array().unwrap().iter().map(record).collect::<Vec<_>>(),
        done
    );
}

fn order(record: &Value) -> String {
    ["customer", "qty", "status"].map(|field| record[field].as_str().unwrap_or("missing")).join(",")
}

fn stock_record(record: &Value) -> String {
    format!("{},{},{}", record[0].as_str().unwrap(), record[1], record[2].as_str().unwrap())
}

fn into_chromium(rows: usize) {
    rows_go_in(&app("orders_web.py out chromium"), ORDER, ["Open", "Paid", "Void"], rows, order);
}

#[test]
fn chromium_gets_each_rows_choice_and_a_refused_row_is_not_done() {
    into_chromium(10);
}

#[test]
#[ignore = "scripts/soak.d/desktop runs it"]
fn five_hundred_rows_go_into_chromium() {
    into_chromium(500);
}

#[test]
#[ignore = "scripts/soak.d/desktop runs it"]
fn five_hundred_rows_go_into_swing() {
    rows_go_in(&stock("out"), STOCK, ["North", "South", "East"], 500, stock_record);
}

#[test]
#[ignore = "scripts/soak.d/desktop runs it"]
fn five_hundred_rows_go_into_qt() {
    rows_go_in(&app("stock_qt.py out"), STOCK, ["North", "South", "East"], 500, stock_record);
}

#[test]
fn a_value_that_a_later_step_undid_is_not_saved() {
    assert_has(&held_back_by("forgetful"), "\"a\" was entered, but there is now");
}

/// What a row fails with, in an `inventory.py` that never gets to save it.
fn held_back_by(quirk: &str) -> String {
    let desk = inventory(quirk);
    desk.project.write("items.csv", "item,qty\na,1\n");
    let ran = desk.gui(&["replay", "entry.yaml", "--data", "items.csv"]).exits(1);
    assert_lacks(&ran.stdout, "Unconfirmed");
    assert_eq!(written(&desk.project, "out"), json!([]));
    ran.stderr
}

#[test]
fn a_value_that_the_last_field_changes_as_it_loses_the_focus_is_not_saved() {
    assert_has(&held_back_by("rounding"), "\"1\" was entered, but there is now");
}

#[test]
fn no_click_is_sent_under_a_dialog_that_the_last_field_opens() {
    assert_has(&held_back_by("wary"), "That is a lot");
}

#[test]
fn a_field_that_the_step_before_replaced_gets_its_value() {
    let desk = inventory("swapping");
    desk.project.write("items.csv", "item,qty\na,1\nb,2\n");
    desk.gui(&["replay", "entry.yaml", "--data", "items.csv"]).exits(0);
    assert_eq!(written(&desk.project, "out"), json!([["a", "1"], ["b", "2"]]));
}

#[test]
fn a_flow_may_check_for_itself_a_value_that_the_application_changes() {
    let desk = inventory("forgetful");
    let check = "  - {action: wait_until, name: Item, text: unknown}\n  - {action: click, name: Save";
    desk.project.write("entry.yaml", ENTRY.replace("  - {action: click, name: Save", check));
    desk.project.write("items.csv", "item,qty\na,1\n");
    desk.gui(&["replay", "entry.yaml", "--data", "items.csv"]).exits(0);
    assert_eq!(written(&desk.project, "out"), json!([["unknown", "1"]]));
}

#[test]
fn a_step_whose_control_shows_something_else_fails_unless_a_wait_follows() {
    let mut desk = Desk::new();
    desk.open(&app("awkward.py out"), "awkward", "Short");
    let replay = |check: &str| {
        let paste = "{action: paste, name: Short, text: too long}";
        desk.project.write(
            "flow.yaml",
            format!("app: awkward\nsteps: [{paste}, {check}{{action: click, name: Count}}]"),
        );
        desk.gui(&["replay", "flow.yaml"])
    };
    assert_has(&replay("").exits(1).stderr, "It does not show the text");
    assert!(!desk.project.has("out"));
    replay("{action: wait_until, name: Short, text: too}, ").exits(0);
    assert_eq!(desk.project.read("out"), "Count\n");
}

#[test]
fn a_row_that_was_sent_by_selecting_a_menu_item_is_unconfirmed() {
    let _turn = turn();
    let page = "<input aria-label=Item><div role=menubar aria-label=File><p role=menuitem>Save</p></div>";
    let flow = r#"setup: [{action: launch, url: page.html}]
steps:
  - {action: input, name: Item, text: "{{item}}"}
  - {action: select, name: File, text: Save}
  - {action: wait_until, name: Saved, timeout: 0}
"#;
    let project = Project::plain(&[("page.html", page), ("flow.yaml", flow), ("items.csv", "item\nnut\n")]);
    let ran =
        project.crewhand(&["gui", "replay", "flow.yaml", "--data", "items.csv", "--keep-going"]).exits(1);
    assert_has(&ran.stdout, "Unconfirmed: row 1.");
    assert_has(&project.read("items.rejected.csv"), "the application may have this row");
}
