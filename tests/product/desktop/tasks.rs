//! Whole tasks: forms, a wizard, pictures, and desktops shared among subtasks.

use super::*;
use base64::Engine;

fn lines(project: &Project, file: &str) -> Vec<Value> {
    project.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The last picture that the model was sent.
fn picture(request: &Request) -> image::RgbImage {
    let data = request.raw.rsplit_once("data:image/jpeg;base64,").unwrap().1.split('"').next().unwrap();
    image::load_from_memory(&base64::engine::general_purpose::STANDARD.decode(data).unwrap()).unwrap().into()
}

#[test]
fn three_records_of_fifteen_fields_take_few_calls_and_tokens() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let fields: Vec<String> = (1..=15).map(|n| format!("Field{n}")).collect();
    let value = |record, field: &str| format!("{field} of récord {record}");
    let record = |n| fields.iter().map(move |field| input(field, &value(n, field))).chain([click("Save")]);
    let model = operator([
        launch(&app(&format!("form.py out {}", fields.join(" ")))),
        act((0..3).flat_map(record).collect()),
    ]);
    operate(&project, &model, &[]);
    let expected =
        |n| fields.iter().map(|field| (field.clone(), Value::from(value(n, field)))).collect::<Value>();
    assert_eq!(lines(&project, "out"), [0, 1, 2].map(expected));
    // No tokenizer needs more than a token for three bytes of such text.
    let tokens: usize = model.requests().iter().map(|request| request.raw.len() / 3).sum();
    println!("{} model calls, at most {tokens} input tokens", model.requests().len());
    assert!(model.requests().len() <= 5 && tokens <= 15_000, "{tokens}");
}

#[test]
fn a_login_and_a_wizard_with_a_surprise_dialog_succeed_every_time() {
    for trial in 0..trials(50) {
        let _turn = turn();
        let project = Project::plain(&[]).with_env("LOGIN", "c0rrect-hörse");
        let plan = [
            input("User", "ada"),
            input("Password", "{{secret:LOGIN}}"),
            click("Log in"),
            input("Company", "Acme"),
            click("Next"),
            input("City", "Zürich"),
            click("Next"),
            input("Plan", "Gold"),
            click("Finish"),
        ];
        // It knows nothing of the dialog but what the reply tells it.
        let model = Model::new(move |request| match (request.step(), request.news()) {
            (0, _) => launch(&app(&format!("wizard.py out {}", trial % 2 + 1))),
            (1, _) => act(json!(plan)),
            (2, news) => {
                let left = id_of(&news, "after it not tried") as usize + 1;
                let dismiss = json!({"action": "click", "id": id_of(&news, "Not now")});
                act([dismiss].iter().chain(&plan[plan.len() - left..]).cloned().collect())
            }
            _ => done(),
        });
        let results = operate(&project, &model, &[]);
        assert_has(&results[1], "An update is ready");
        assert_eq!(
            lines(&project, "out"),
            [json!({"User": "ada", "Company": "Acme", "City": "Zürich", "Plan": "Gold"})]
        );
    }
}

#[test]
fn a_secret_in_a_plain_field_reaches_no_model_journal_or_picture() {
    let _turn = turn();
    let project = Project::plain(&[]).with_env("TOKEN", "tok-\"41\"-xyzzy");
    let model = operator([
        launch(&app("form.py out")),
        act(json!([input("Name", "<{{secret:TOKEN}}>"), {"action": "copy", "name": "Name"}])),
        dump(json!({})),
        call("gui_screenshot", json!({})),
        act(json!([click("Save")])),
    ]);
    assert_has(&operate(&project, &model, &[])[2], "<{{secret:TOKEN}}>");
    assert_eq!(lines(&project, "out"), [json!({"Name": "<tok-\"41\"-xyzzy>"})]);
    let request = model.last_of("gui-operator");
    assert_lacks(&request.raw, "xyzzy");
    assert!(picture(&request).get_pixel(120, 25).0.iter().all(|level| *level < 16));
    // A checkpoint has to hold the file that the application saved, for `undo`.
    let search = ["-r", "--exclude-dir=checkpoints", "xyzzy"];
    let found = project.program("grep").args(search).arg(&project.home).status().unwrap();
    assert_eq!(found.code(), Some(1));
}

#[test]
fn a_secret_that_nobody_can_give_blocks_the_run() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let model = operator([launch(&app("form.py out")), act(json!([input("Name", "{{secret:UNSET}}")]))]);
    assert_has(&project.run(&model, &["--agent", "gui-operator"]).exits(5).stdout, "variable UNSET");
}

#[test]
fn pictures_show_the_change_and_are_at_most_1280_wide() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let shot = |arguments| call("gui_screenshot", arguments);
    let model = operator([
        shot(json!({})),
        launch(&app("awkward.py out")),
        act(json!([click("Theme")])),
        shot(json!({"region": [360, 380, 30, 20]})),
    ]);
    operate(&project, &model, &[]);
    let requests = model.requests();
    assert_eq!(picture(&requests[1]).dimensions(), (1280, 800));
    let part = picture(&requests[4]);
    assert_eq!(part.dimensions(), (30, 20));
    assert!(matches!(part.get_pixel(15, 10).0, [0..16, 0..16, 240..=255]), "{:?}", part.get_pixel(15, 10));
    let kept = std::fs::read_dir(project.runs()[0].join("output")).unwrap().flatten();
    // The two that were asked for, and the one that shows people the click.
    assert_eq!(kept.filter(|file| file.path().extension().unwrap() == "jpeg").count(), 3);
}

#[test]
fn parallel_subtasks_get_a_desktop_each_and_a_successor_inherits_one() {
    let _turn = turn();
    let project = Project::new(&[]);
    let subtask =
        |id: &str, after: &[&str]| json!({"id": id, "role": "gui-operator", "brief": "Go", "after": after});
    let start = |field: &str| {
        let line = app(&format!("form.py {} {field}", project.scratch.join("out").display()));
        vec![launch(&line), act(json!([input(field, "typed")])), call("gui_list_windows", json!({})), done()]
    };
    let model = Model::script([
        ("planner", vec![dispatch(json!([subtask("a", &[]), subtask("b", &[])])), done()]),
        ("a", start("A")),
        ("b", start("B")),
    ]);
    project.run(&model, &[]).exits(0);
    for id in ["a", "b"] {
        let results = model.last_of(id).results();
        assert_eq!(results[2], "form: \"Form\" active", "{results:?}");
    }
    let model = Model::script([
        ("planner", vec![dispatch(json!([subtask("a", &[]), subtask("c", &["a"])])), done()]),
        ("a", start("A")),
        ("c", vec![act(json!([click("Save")])), done()]),
    ]);
    project.run(&model, &[]).exits(0);
    assert_eq!(lines(&project, "../out"), [json!({"A": "typed"})]);
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn kill_9_leaves_no_desktop_and_no_application() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let model = operator([launch(&app("form.py out")), Response::Stall]);
    let run = project.launch(&model, "run", &["Go", "--agent", "gui-operator"]);
    wait_until("the application is up", || model.requests().len() == 2);
    assert_has(&project.processes().join("\n"), "Xvfb");
    run.kill();
    wait_until("all is gone", || project.processes().is_empty());
}

#[test]
fn with_the_desktop_off_no_gui_tool_is_offered() {
    let project = Project::plain(&[]);
    let model = operator([]);
    operate(&project, &model, &["--desktop", "off"]);
    assert!(model.requests()[0].tools().iter().all(|tool| !tool.starts_with("gui_")));
}
