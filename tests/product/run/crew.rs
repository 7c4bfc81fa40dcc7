//! The planner and its crew, end to end.

use crate::harness::*;

const BUGGY: &str = "def add(a, b):\n    return a - b\n";
const TEST: &str = "from calc import add\nassert add(2, 3) == 5\n";

#[test]
fn a_coder_an_operator_and_a_tester_do_a_task_and_it_is_verified() {
    let project =
        Project::new(&[("calc.py", BUGGY), ("test_calc.py", TEST), (".gitignore", "__pycache__\n")]);
    project.settings(
        &json!({"mcpServers": {"git": {"command": tools().join("mcp/bin/mcp-server-git")}}}).to_string(),
    );
    let saved = project.scratch.join("form.jsonl");
    let form = format!("/usr/bin/python3 {} {}", source("tests/apps/form.py").display(), saved.display());
    let plan = json!([
        {"id": "fix", "role": "coder", "brief": "Fix add", "check": "python3 test_calc.py"},
        {"id": "enter", "role": "gui-operator", "brief": "Enter Ada", "after": ["fix"]},
        {"id": "verify", "role": "tester", "brief": "Look at the diff", "after": ["enter"]},
    ]);
    let actions = json!([
        {"action": "input", "name": "Name", "text": "Ada"},
        {"action": "click", "name": "Save"},
        {"action": "wait_until", "name": "Saved 1", "timeout": 60},
    ]);
    let model = Model::script([
        ("planner", vec![dispatch(plan), finish("success", "All three parts are done.")]),
        ("fix", vec![call("edit", json!({"path": "calc.py", "old": "a - b", "new": "a + b"})), done()]),
        (
            "enter",
            vec![
                call("gui_launch", json!({"command": form})),
                call("gui_act", json!({"actions": actions})),
                done(),
            ],
        ),
        ("verify", vec![call("git__git_diff_unstaged", json!({"repo_path": project.dir})), done()]),
    ]);

    let result = project.run(&model, &["--desktop", "private"]).exits(0).result();

    assert_eq!(result["verified"], true);
    assert_eq!(result["changed_files"], json!(["calc.py"]));
    assert_eq!(result["summary"], "All three parts are done.");
    assert_eq!(result["subtasks"][1], json!({"id": "enter", "role": "gui-operator", "status": "success"}));
    assert_eq!(result["usage"]["model_calls"], model.requests().len());
    assert_has(&project.read("calc.py"), "a + b");
    assert_has(&std::fs::read_to_string(saved).unwrap(), "Ada");
    assert_has(&model.last_of("verify").news(), "+    return a + b");
    assert_has(&model.last_of("planner").news(), "Files changed: calc.py (+1 -1).");
    assert_eq!(model.last_of("verify").role(), "tester");
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn each_role_is_offered_only_its_own_tools() {
    let project = Project::new(&[]);
    let plan = json!([{"id": "c", "role": "coder", "brief": "x"}, {"id": "t", "role": "tester", "brief": "x", "after": ["c"]}]);
    let model = Model::script([
        ("planner", vec![write("a", "x"), shell("touch b"), dispatch(plan), done()]),
        ("c", vec![dispatch(json!([])), done()]),
        ("t", vec![write("c", "x"), done()]),
    ]);
    let result = project.run(&model, &["--desktop", "off"]).exits(0).result();
    assert_eq!(model.last_of("planner").tools(), ["read", "search", "shell", "dispatch", "finish"]);
    assert_eq!(
        model.last_of("c").tools(),
        ["read", "search", "edit", "write", "fetch", "shell", "process", "finish"]
    );
    assert_eq!(model.last_of("t").tools(), ["read", "search", "shell", "process", "finish"]);
    assert_has(&model.last_of("c").news(), "`dispatch` is not available to the coder");
    assert_has(&model.last_of("t").news(), "`write` is not available to the tester");
    assert_eq!(result["changed_files"], json!([]));
}

#[test]
fn a_question_is_answered_on_standard_output_with_no_subtask() {
    let project = Project::new(&[("calc.py", BUGGY)]);
    let model = Model::script([(
        "planner",
        vec![
            call("search", json!({"pattern": "def add"})),
            say("See calc.py:1.\n\nIt subtracts."),
            finish_as_said(),
        ],
    )]);
    let ran = project.start(&mut project.command_with(&model, &["run", "Where is add?"])).wait().exits(0);
    assert_eq!(ran.stdout, "See calc.py:1.\n\nIt subtracts.\n");
    assert_eq!(model.requests()[1].news(), "calc.py:1:def add(a, b):");
    assert_has(&ran.stderr, "[planner] search def add");
    assert_has(&ran.stderr, "not verified");
    assert_has(&ran.stderr, "3 model calls");
}

#[test]
fn the_first_request_is_small_and_says_where_the_agent_is() {
    let project = Project::new(&[("src/a.py", ""), ("build/out.o", ""), (".gitignore", "build\n")]);
    let model = Model::coder([done()]);
    project.run_coder(&model, &["--check", "test -d src"]).exits(0);
    let first = model.last_of("coder");
    assert!(first.raw.len() <= 6_000, "{} bytes", first.raw.len());
    for part in [project.dir.to_str().unwrap(), "linux", "bash", "`test -d src`", "src/: a.py", "Do the task"]
    {
        assert_has(&first.text(), part);
    }
    assert_lacks(&first.text(), "build");
    assert_eq!(first.body["stream"], true);
    assert!(!first.headers.contains_key("x-crewhand-subtask"));
}

#[test]
fn the_map_of_a_large_repository_is_sized_to_the_window() {
    let project = Project::plain(&[]);
    (0..2_000).for_each(|n| project.write(&format!("package{}/module_{n}.py", n % 100), ""));
    let size = |window: u32| {
        project.settings(&format!("models: {{default: {{context_window: {window}}}}}"));
        let model = Model::new(|_| done());
        project.run(&model, &[]).exits(0);
        assert_has(&model.last_of("planner").text(), "Other folders are left out");
        model.last_of("planner").raw.len()
    };
    let small = size(8_000);
    let large = size(200_000);
    assert!(small + 3_000 < large && large < 13_000, "{small} and {large} bytes");
    let model = Model::coder([done()]);
    project.run_coder(&model, &[]).exits(0);
    assert!(model.last_of("coder").raw.len() < 6_000);
}

#[test]
fn an_unknown_tool_and_bad_arguments_are_results_that_the_model_can_correct() {
    let project = Project::new(&[("a.txt", "1\n2\n3\n")]);
    let model = Model::coder([
        calls([
            ("reed", json!({})),
            ("read", json!({"file": "a.txt"})),
            ("finish", json!({"status": "great", "summary": ""})),
        ]),
        call("read", json!({"path": "a.txt", "offset": "3", "limit": null})),
        done(),
    ]);
    project.run_coder(&model, &[]).exits(0);
    let results = model.last_of("coder").results();
    assert_has(&results[0], "Did you mean `read`?");
    assert_has(&results[1], "`path` is missing");
    assert_has(&results[2], "must be one of success, failure, blocked");
    assert_eq!(results[3], "3");
}

#[test]
fn calls_in_one_reply_take_effect_in_order_and_none_after_finish() {
    let project = Project::new(&[]);
    let model = Model::coder([calls([
        ("write", json!({"path": "a", "content": "one"})),
        ("shell", json!({"command": "cat a a > b"})),
        ("finish", json!({"status": "success", "summary": "Done."})),
        ("write", json!({"path": "c", "content": "late"})),
    ])]);
    assert_eq!(project.run_coder(&model, &[]).exits(0).result()["changed_files"], json!(["a", "b"]));
    assert_eq!(project.read("b"), "oneone");
}

#[test]
fn a_picture_reaches_every_subtask_or_is_refused_at_once() {
    let project = Project::new(&[]);
    image::RgbImage::new(2, 2).save(project.scratch.join("shot.png")).unwrap();
    let plan = json!([{"id": "c", "role": "coder", "brief": "x"}]);
    let model = Model::script([("planner", vec![dispatch(plan), done()]), ("c", vec![done()])]);
    project.run(&model, &["--image", "../shot.png"]).exits(0);
    assert!(model.requests().iter().all(|request| request.raw.contains("data:image/png;base64,")));

    project.settings("models: {default: {vision: false}}");
    assert_has(&project.run(&model, &["--image", "../shot.png"]).exits(2).stderr, "has no vision");
    assert_eq!((model.requests().len(), project.runs().len()), (3, 1));
}

#[test]
fn logs_go_to_standard_error_on_request() {
    let project = Project::new(&[]);
    let model = Model::coder([shell("true"), done()]);
    assert_lacks(&project.run_coder(&model, &[]).exits(0).stderr, "DEBUG");
    assert_has(&project.run_coder(&model, &["-v"]).exits(0).stderr, "running a call");
    assert_has(
        &project.with_env("RUST_LOG", "crewhand::process=debug").run_coder(&model, &[]).stderr,
        "starting a process",
    );
}
