//! The page in Chromium and in Firefox. Each test sets the scene, and the visits that it names play the user.

use super::*;

const MARKUP: &str = "<img src=x onerror=\"document.title='ran'\"></script><!--<script>";

const MARKDOWN: &str = "
- **bold** [docs](https://example.invalid/docs) [run](javascript:alert(1)) ![seen](https://example.invalid/seen.png)
- src/__init__.py, src/*.py and tests/*.py, 2*3*4

| a |
| - |
| `cell` |";

const BROWSERS: [&str; 2] = ["chromium", "firefox"];

/// Makes a test for each browser of each scene.
macro_rules! in_each_browser {
    ($($scene:ident),* $(,)?) => {$(
        mod $scene {
            #[test]
            fn chromium() {
                super::$scene("chromium");
            }

            #[test]
            fn firefox() {
                super::$scene("firefox");
            }
        }
    )*};
}

in_each_browser![
    a_task_is_followed_from_its_start_to_its_diff,
    text_stays_text_on_a_phone,
    one_subtask_is_steered_while_the_others_go_on,
    a_lost_connection_is_told_truthfully,
    a_resume_can_change_a_limit_or_a_check,
    the_waits_of_a_run_in_a_terminal_are_shown,
];

/// Plays each visit, with its link, in one browser.
#[track_caller]
fn visit(project: &Project, browser: &str, visits: &[(&str, &str)]) {
    let modules = tools().join("page/node_modules");
    let mut node = project.program(modules.join(".bin/node"));
    node.env("NODE_PATH", modules).arg(source("tests/product/page/visit.cjs")).arg(browser);
    node.args(visits.iter().flat_map(|(name, link)| [name, link]));
    project.start(&mut node).wait().exits(0);
}

/// Exports the latest run, and returns the link to its file.
fn export(project: &Project, name: &str) -> String {
    project.write(&format!("../{name}.html"), project.crewhand(&["show", "--html"]).exits(0).stdout);
    format!("file://{}/{name}.html", project.scratch.display())
}

fn wait_for_file(project: &Project, name: &str) -> String {
    format!("until [ -e {}/project/../{name} ]; do sleep 0.1; done", project.scratch.display())
}

fn a_task_is_followed_from_its_start_to_its_diff(browser: &str) {
    let project = Project::new(&[("greeting.txt", "hello\n")]);
    project.settings("permissions: {allow: [gui_launch, gui_act]}");
    let form = format!("/usr/bin/python3 {} ../saved", source("tests/apps/form.py").display());
    let actions =
        json!([{"action": "input", "name": "Name", "text": "Ada"}, {"action": "click", "name": "Save"}]);
    let plan = json!([
        {"id": "enter", "role": "gui-operator", "brief": "Enter a name", "after": ["greet"]},
        {"id": "greet", "role": "coder", "brief": "Change the greeting"},
    ]);
    let operator = vec![
        call("gui_launch", json!({"command": form})),
        call("gui_act", json!({"actions": actions})),
        done(),
    ];
    // The planner's last question keeps the desktop open for as long as the visit needs it.
    let last = json!([{"id": "last", "role": "coder", "brief": "Wait for leave"}]);
    let model = Model::script([
        ("planner", vec![dispatch(plan), dispatch(last), finish("success", "Greeted and entered.")]),
        ("greet", vec![shell("echo welcome > greeting.txt"), done()]),
        ("enter", operator),
        ("last", vec![shell("touch refused"), done()]),
    ]);
    let server = Server::start(&project, &model, &[]);
    visit(&project, browser, &[("task", &server.link)]);
    assert_eq!(project.read("greeting.txt"), "welcome\n");
    assert_has(&project.read("../saved"), "Ada");
    assert_has(&model.last_of("last").text(), "not needed");
    assert!(!project.has("refused"));

    drop(server);
    visit(&project, browser, &[("saved", &export(&project, "run"))]);
}

fn text_stays_text_on_a_phone(browser: &str) {
    let project = Project::new(&[]);
    let model = Model::coder([
        write("<b>é.html", &format!("{MARKUP}\u{202e}{}\n", "wide".repeat(200))),
        finish("blocked", MARKUP),
        shell("touch ../acted; echo streaming; sleep 900"),
        finish("success", &format!("{MARKUP}\n{MARKDOWN}")),
    ]);
    project.launch(&model, "run", &[MARKUP, "--agent", "coder"]).wait().exits(5);
    let server = Server::start(&project, &model, &[]);
    visit(&project, browser, &[("phone", &server.link)]);
    assert_has(&model.last_of("coder").text(), "Use the blue one");

    visit(&project, browser, &[("inert", &export(&project, "run"))]);
}

#[test]
fn what_was_typed_into_a_question_stays_when_it_lapses() {
    let project = Project::new(&[]);
    let plan = dispatch(json!([{"id": "a", "role": "coder", "brief": "Touch it"}]));
    let model = Model::script([("planner", vec![plan]), ("a", vec![shell("touch made")])]);
    let server = Server::start(&project, &model, &[]);
    visit(&project, "chromium", &[("lapsed", &server.link)]);
}

#[test]
fn an_export_masks_a_secret_that_a_model_wrote() {
    let project = Project::new(&[]).with_env("DEPLOY_TOKEN", "4fA9qZ7xLm2Rv8Kp");
    project.run_coder(&Model::coder([write("a.txt", "key 4fA9qZ7xLm2Rv8Kp"), done()]), &[]).exits(0);
    assert_lacks(&project.crewhand(&["show", "--html"]).exits(0).stdout, "4fA9qZ7xLm2Rv8Kp");
}

#[test]
fn ten_thousand_events_arrive_once_each_across_lost_connections() {
    let project = Project::new(&[]);
    let model = Model::coder([done()]);
    project.run_coder(&model, &[]).exits(0);
    let mut journal =
        std::fs::File::options().append(true).open(project.runs()[0].join("journal.jsonl")).unwrap();
    for n in 0..5_000 {
        let common = format!(r#""agent": "@top", "call": "{n}", "tool": "shell", "at": {n}"#);
        let started = format!(r#""headline": "bulk {n}", "allowed_by": "full", "repeatable": true"#);
        writeln!(journal, r#"{{"type": "call_started", {common}, {started}}}"#).unwrap();
        writeln!(journal, r#"{{"type": "call_ended", {common}, "output": {{"text": "result {n}."}}}}"#)
            .unwrap();
    }
    let server = Server::start(&project, &model, &[]);
    for browser in BROWSERS {
        visit(&project, browser, &[("long", &server.link)]);
    }
}

#[test]
fn a_run_of_sixty_subtasks_can_be_reviewed() {
    let binary: Vec<u8> =
        (0..9_000_u32).map(|n| (n.wrapping_mul(n).wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let project = Project::new(&[("dos.txt", "one\ntwo\n"), ("run.sh", "true\n")]);
    project.write("data.bin", binary);
    let subtask = |n| json!({"id": format!("implement-part-{n}"), "role": "coder", "brief": "Do your part"});
    let changes = r"mkdir made; for n in $(seq 70); do seq 60 > made/$n.txt; done
        head -c 500 /dev/zero >> data.bin; printf 'one\r\ntwo\r\n' > dos.txt; ln -s dos.txt latest; chmod +x run.sh";
    let fails =
        "seq 3000; echo Needle in the middle | tr ' ' -; seq 3001 6000; sleep 0.3; echo it broke; exit 1";
    let mut planned: Vec<Value> = (0..59).map(subtask).collect();
    planned[41]["after"] = json!(["implement-part-58"]);
    let model = Model::new(move |request| match (request.who(), request.step()) {
        ("planner", 0) => dispatch(json!(planned)),
        ("planner", 1) => dispatch(json!([subtask(59)])),
        ("implement-part-59", 0) => shell(changes),
        ("implement-part-41", 0) => shell(fails),
        ("implement-part-41", _) => finish("failure", "The build is broken."),
        _ => done(),
    });
    project.run(&model, &[]).exits(0);
    let saved = export(&project, "run");
    let server = Server::start(&project, &model, &[]);
    for browser in BROWSERS {
        let live =
            ["glance", "search", "review", "keyboard", "timeline", "undo"].map(|name| (name, &*server.link));
        visit(&project, browser, &[&live[..], &[("search", &saved)]].concat());
    }
    project.crewhand(&["undo"]).exits(0);
    visit(&project, BROWSERS[0], &[("undone", &export(&project, "undone"))]);
}

#[test]
fn many_runs_can_be_read_in_the_list_and_filtered() {
    let project = Project::new(&[]);
    write_runs(&project, 52);
    let server = Server::start(&project, &Model::coder([done()]), &[]);
    for browser in BROWSERS {
        visit(&project, browser, &[("list", &server.link)]);
    }
}

fn one_subtask_is_steered_while_the_others_go_on(browser: &str) {
    let project = Project::new(&[("a", "a\n".repeat(200).as_str())]);
    let plan = ["busy", "stuck"].map(|id| json!({"id": id, "role": "coder", "brief": "Work"}));
    let reads = |lines: std::ops::Range<u32>| {
        calls(lines.map(|line| ("read", json!({"path": "a", "offset": line, "limit": 1}))))
    };
    let mut busy: Vec<Response> = (0..10).map(|step| reads(step * 16 + 1..step * 16 + 17)).collect();
    busy.push(shell(&wait_for_file(&project, "more")));
    busy.extend([reads(161..177), shell(&wait_for_file(&project, "last")), done()]);
    let model = Model::script([
        ("planner", vec![dispatch(json!(plan)), dispatch(json!([])), done()]),
        ("busy", busy),
        ("stuck", vec![Response::Stall]),
    ]);
    let server = Server::start(&project, &model, &["--permissions", "full"]);
    server.post("runs", json!({"task": "Do it"})).json(202);
    visit(&project, browser, &[("steer", &server.link)]);
    assert_has(&model.last_of("busy").text(), "to you alone: Use tabs");
}

fn a_lost_connection_is_told_truthfully(browser: &str) {
    let project = Project::new(&[]);
    let model = Model::coder([shell("touch made")]);
    let server = Server::start(&project, &model, &[]);
    server.begin();
    project.write("../server.pid", server.process.child.id().to_string());
    visit(&project, browser, &[("offline", &server.link), ("serverCloses", &server.link)]);
    assert_eq!(project.runs().len(), 1);
}

fn a_resume_can_change_a_limit_or_a_check(browser: &str) {
    let project = Project::new(&[]);
    let model = Model::new(|request| if request.step() == 0 { write("made", "") } else { done() });
    project
        .run_coder(&model, &["--permissions", "auto", "--max-tokens", "1", "--check", "test -f maed"])
        .exits(3);
    let server = Server::start(&project, &model, &[]);
    visit(&project, browser, &[("resume", &server.link)]);
    assert_eq!(project.crewhand(&["show", "--json"]).result()["checks"][0]["command"], "test -f made");
}

fn the_waits_of_a_run_in_a_terminal_are_shown(browser: &str) {
    let project = Project::new(&[]);
    let may_ask = project.scratch.join("ask");
    let model = Model::new(move |request| {
        wait_until("the page is open", || may_ask.exists());
        if request.step() == 0 { shell("touch made") } else { done() }
    });
    let check = wait_for_file(&project, "pass");
    let line = format!(
        "{EXECUTABLE} run 'Do it' --agent coder --model scripted --base-url {} --no-baseline --check '{check}'",
        model.url
    );
    let _terminal = Screen::open(&project, 100, &line);
    wait_until("the run has asked its model", || !model.requests().is_empty());
    // These sort as newer, so the run that asks is an old one.
    write_runs(&project, 120);
    let server = Server::start(&project, &model, &[]);
    visit(&project, browser, &[("elsewhere", &server.link)]);
}
