//! Flows and the operator: `gui_replay`, `show --flow` and `--heal`.

use super::*;
use crate::desktop::{act, click, id_of, input, launch, operate, operator, turn};

#[test]
fn the_operator_saves_a_flow_and_enters_more_rows_than_it_may_make_calls() {
    let _turn = turn();
    let rows = 4.max(trials(100));
    let csv: String = (1..=rows).map(|n| format!("part {n},{n}\n")).collect();
    let older = "description: Adds one item\napp: shop\nsteps: [{action: input, name: A, text: '{{sku}}'}]";
    let project =
        Project::new(&[("items.csv", &format!("item,qty\n{csv}")), (".crewhand/flows/old.yaml", older)]);
    project.settings("gui: {action_limit: 1}");
    let replay = call("gui_replay", json!({"flow": ".crewhand/flows/entry.yaml", "data": "items.csv"}));
    let model =
        operator([launch(&app("inventory.py out")), write(".crewhand/flows/entry.yaml", ENTRY), replay]);
    let results = operate(&project, &model, &["--permissions", "auto"]);
    assert_eq!(results[2], format!("{rows} rows: {rows} done.\nResults: items.results.jsonl"));
    assert_eq!(
        written(&project, "out"),
        (1..=rows).map(|n| json!([format!("part {n}"), n.to_string()])).collect::<Value>()
    );
    assert_has(
        &model.requests()[0].text(),
        ".crewhand/flows/old.yaml; app: shop; columns: sku; Adds one item",
    );
}

#[test]
fn a_flow_gets_round_no_rule() {
    let desk = inventory("");
    desk.project.write("items.csv", "item,qty\na,1\n");
    let allowed = ["--allow-app", "inventory"];
    for (settings, args, expected) in [
        ("{}", &["--permissions", "auto"][..], "--allow-app inventory"),
        ("{}", &["--permissions", "read-only"], "read-only"),
        ("permissions: {deny: ['gui_act(inventory)']}", &allowed, "gui_act(inventory)"),
        ("permissions: {deny: ['read(*.csv)']}", &allowed, "read(*.csv)"),
    ] {
        desk.project.settings(settings);
        let model = operator([call("gui_replay", json!({"flow": "entry.yaml", "data": "items.csv"}))]);
        desk.project.run(&model, &[&["--agent", "gui-operator"], args].concat());
        assert_has(&model.last_of("gui-operator").results()[0], expected);
    }
    assert!(!desk.project.has("out"));
}

#[test]
fn what_an_operator_did_by_ids_is_shown_as_a_flow_that_replays() {
    let _turn = turn();
    let project = Project::plain(&[]).with_env("CODE", "s3cret!");
    let model = Model::new(|request| match &request.results()[..] {
        [] => launch(&app("inventory.py out")),
        [tree] => act(json!([
            {"action": "input", "id": id_of(tree, "\"Item\""), "text": "{{x}} {{secret:CODE}}"},
            {"action": "input", "id": id_of(tree, "\"Qty\""), "text": "007"},
            {"action": "click", "id": id_of(tree, "\"Save\"")},
            {"action": "wait_until", "name": "Saved"},
            {"action": "click", "name": "Missing"},
        ])),
        _ => done(),
    });
    operate(&project, &model, &[]);
    let flow = project.crewhand(&["show", "--flow"]).exits(0).stdout;
    assert_has(&flow, "  - {action: click, name: Save, role: button}\n");
    ["s3cret", "Missing", "id:"].iter().for_each(|part| assert_lacks(&flow, part));
    project.write("again.yaml", flow);
    project.crewhand(&["gui", "replay", "again.yaml"]).exits(0);
    assert_eq!(written(&project, "out"), json!([["{{x}} s3cret!", "007"], ["{{x}} s3cret!", "007"]]));
}

#[test]
fn healing_gets_past_a_renamed_button_and_a_surprise_dialog_and_proposes_both() {
    let desk = inventory("renamed nag");
    let project = &desk.project;
    hasten(project, "role: button}");
    hasten(project, "\"}");
    project.write("items.csv", "item,qty\na,1\nb,2\nc,3\n");
    let flow = project.read("entry.yaml");
    let heal = |model: &Model| {
        let args = ["gui", "replay", "entry.yaml", "--data", "items.csv", "--heal"];
        project.start(&mut project.command_with(model, &args)).wait()
    };
    let unwilling = Model::new(|_| finish("failure", "Nothing saves."));
    assert_has(&heal(&unwilling).exits(1).stdout, "Not healed: step 3. The operator ended with failure");
    assert!(!unwilling.requests()[0].tools().contains(&"gui_act"));

    let model = Model::new(|request| match request.text().contains("newsletter") {
        true => finish("success", "dismiss: [{name: Not now}]"),
        false => finish("success", "target: {name: Store, role: button}"),
    });
    let healed = heal(&model).exits(0);
    assert_has(&healed.stdout, "+  - {action: click, name: Store, role: button");
    assert_has(&healed.stdout, "+  - {action: click, name: Not now, optional: true}");
    assert_eq!(written(project, "out"), json!([["a", "1"], ["b", "2"], ["c", "3"]]));
    assert_eq!((model.requests().len(), project.read("entry.yaml")), (2, flow));
}

#[test]
fn a_row_that_a_failed_proposal_may_have_saved_is_unconfirmed() {
    let desk = inventory("renamed");
    let project = &desk.project;
    hasten(project, "role: button}");
    project.write("items.csv", "item,qty\na,1\n");
    let model = Model::new(|_| finish("success", "dismiss: [{name: Store}]"));
    let args = ["gui", "replay", "entry.yaml", "--data", "items.csv", "--heal"];
    let heal = || project.start(&mut project.command_with(&model, &args)).wait().exits(1);
    let _ = heal();
    let again = heal();
    assert_eq!(written(project, "out"), json!([["a", "1"]]));
    assert_has(&again.stdout, "Unconfirmed: row 1.");
}

#[test]
fn a_flow_taken_from_a_run_does_not_count_a_refused_row_as_done() {
    let _turn = turn();
    let project = Project::plain(&[("items.csv", "item,qty\nnut,2\nbolt,many\nwasher,3\n")]);
    let record = json!([input("Item", "sample"), input("Qty", "41"), click("Save")]);
    operate(&project, &operator([launch(&app("inventory.py out")), act(record)]), &[]);
    let flow = project.crewhand(&["show", "--flow"]).exits(0).stdout;
    project.write("entry.yaml", flow.replace("sample", "\"{{item}}\"").replace("\"41\"", "\"{{qty}}\""));
    let ran = project.crewhand(&["gui", "replay", "entry.yaml", "--data", "items.csv"]).exits(1);
    assert_has(&ran.stderr, "Qty must be a number");
    assert_has(&ran.stdout, "3 rows: 1 done, 1 failed, 1 not tried.");
    assert_eq!(written(&project, "out"), json!([["sample", "41"], ["nut", "2"]]));
}
