//! The same work in each toolkit, and in applications that others wrote.

use super::*;

const NAME: &str = "Zoë 王小明 Ωж <A&b> \"q\" 007";

fn fill_in(line: &str) {
    let _turn = turn();
    let mut project = Project::plain(&[]);
    fill_in_on(&mut project, line);
    assert_eq!(project.processes(), [""; 0]);
}

/// Fills in every kind of control, submits through a modal dialog, and compares what the application holds.
pub fn fill_in_on(project: &mut Project, line: &str) {
    project.env.push(("PIN".into(), "s3cret-Ünï".into()));
    let model = operator([
        launch(line),
        act(json!([
            wait_for("Submit"),
            input("Name", "to be replaced"),
            input("Name", NAME),
            input("Password", "{{secret:PIN}}"),
            input("Notes", "one\ntwo"),
            input("Count", "42"),
            {"action": "select", "name": "Colour", "text": "Blue"},
            click("Agree"),
            click("Far"),
            click("Submit"),
            wait_for("Yes"),
            click("Yes"),
            wait_for("Submitted"),
        ])),
        dump(json!({})),
    ]);
    let results = operate(project, &model, &[]);
    assert_lacks(&results[1], "Not done");
    let held: Value = serde_json::from_str(&project.read("out")).unwrap();
    std::fs::remove_file(project.dir.join("out")).unwrap();
    let expected = json!({
        "name": NAME, "password": "s3cret-Ünï", "notes": "one\ntwo", "count": 42, "colour": "Blue",
        "agree": true, "far": true,
    });
    assert_eq!(held, expected);
    for line in ["password \"Password\"", "combo \"Colour\" = \"Blue\"", "checkbox \"Agree\" checked"] {
        assert_has(&results[2], line);
    }
    assert_lacks(&model.last_of("gui-operator").raw, "s3cret");
}

#[test]
fn gtk_3() {
    fill_in(&app("controls_gtk.py 3 out"));
}

#[test]
fn a_box_that_is_cleared_is_said_to_be() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let model = operator([
        launch(&app("controls_gtk.py 3 out")),
        act(json!([wait_for("Submit"), click("Agree")])),
        act(json!([click("Agree")])),
    ]);
    let results = operate(&project, &model, &[]);
    assert_has(&results[1], "checkbox \"Agree\" checked");
    assert_has(&results[2], "checkbox \"Agree\" unchecked");
}

#[test]
fn gtk_4() {
    fill_in(&app("controls_gtk.py 4 out"));
}

#[test]
fn gtk_4_at_twice_the_scale() {
    fill_in(&format!("GDK_SCALE=2 {}", app("controls_gtk.py 4 out")));
}

#[test]
fn qt_5() {
    fill_in(&app("controls_qt.py out"));
}

#[test]
#[ignore = "scripts/soak.d/desktop runs it"]
fn qt_6() {
    fill_in(&app("controls_qt.py out 6"));
}

#[test]
fn swing_takes_a_record_and_refuses_a_number_out_of_range() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let record = [input("Item", "Zoë"), input("Qty", "7"), select("Warehouse", "East"), click("Urgent")];
    let model = operator([
        launch(&stock("out")),
        act(record.into_iter().chain([click("Save"), wait_for("Saved")]).collect()),
        act(json!([input("Qty", "5000"), click("Save")])),
    ]);
    assert_has(&operate(&project, &model, &[])[2], "\"5000\" was entered, but there is now");
    assert_eq!(project.read("out"), "[\"Zoë\", 7, \"East\", true]\n");
}

#[test]
fn swing_exports_an_edited_table_through_its_menu() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let model = operator([
        launch(&stock("out full")),
        act(json!([input("75", "95"), click("Export")])),
        act(json!([click("File"), click("Export"), click("Urgent")])),
    ]);
    let results = operate(&project, &model, &[]);
    for header in ["\"Part\"", "\"Left\""] {
        assert_eq!(results[0].matches(header).count(), 1, "{}", results[0]);
    }
    assert_eq!(project.read("out"), "95\n95\n");
    assert_has(&results[2], "checkbox \"Urgent\" checked");
}

#[test]
fn chromium() {
    fill_in(&app("controls_web.py out"));
}

/// The shell line that starts LibreOffice with a profile that shows no tip and asks nothing about formats.
pub fn office(project: &Project, arguments: &str) -> String {
    let setting = |path, name| {
        format!(
            r#"<item oor:path="/org.openoffice.{path}"><prop oor:name="{name}"><value>false</value></prop></item>"#
        )
    };
    let settings = [
        setting("Office.Common/Misc", "ShowTipOfTheDay"),
        setting("Office.Common/Save/Document", "WarnAlienFormat"),
    ];
    let settings = format!(
        r#"<oor:items xmlns:oor="http://openoffice.org/2001/registry">{}</oor:items>"#,
        settings.concat()
    );
    project.write("profile/user/registrymodifications.xcu", settings);
    format!("soffice -env:UserInstallation=file://$PWD/profile --nologo --norestore {arguments}")
}

#[test]
fn calc_takes_cells_and_saves_them() {
    let _turn = turn();
    let project = Project::plain(&[("sums.csv", "Item,Price\nTea,4\n")]);
    let model = operator([
        launch(&office(&project, "--infilter=CSV:44,34,76 sums.csv")),
        act(json!([wait_for("B2"), input("A3", "Café"), input("B3", "=B2*10+2"), key("ctrl+s")])),
        shell("until grep -q Caf sums.csv; do sleep 0.1; done"),
        dump(json!({})),
    ]);
    let results = operate(&project, &model, &[]);
    assert_has(&results[1], "cell \"B3\" = 42");
    assert_eq!(results[3].matches("menubar").count(), 1, "{}", results[3]);
    assert_eq!(project.read("sums.csv"), "Item,Price\nTea,4\nCafé,42\n");
}

#[test]
fn mousepad_saves_typed_chinese_under_a_name_that_is_not_ascii() {
    let _turn = turn();
    let project = Project::plain(&[]);
    // With a delay, text goes in by real keys.
    project.settings("gui: {typing_delay_ms: 2}");
    let text = "你好，世界! Crème brûlée À LA ÿ";
    let path = project.dir.join("笔记 é.txt");
    let model = operator([
        launch("mousepad"),
        act(json!([
            {"action": "input", "role": "field", "text": text},
            click("Save As"),
            wait_for("Name"),
            input("Name", path.to_str().unwrap()),
            {"action": "click", "name": "Save", "role": "button"},
            {"action": "wait_until", "role": "window", "text": "笔记 é.txt - Mousepad", "timeout": 60},
        ])),
    ]);
    operate(&project, &model, &[]);
    assert_eq!(project.read("笔记 é.txt"), text);
}

#[test]
fn galculator_multiplies() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let model = operator([launch("galculator"), act(["7", "*", "6", "="].map(click).into())]);
    assert_has(&operate(&project, &model, &[])[1], "= \"42\"");
}
