//! `--output-schema`.

use super::*;

const SCHEMA: &str = r##"{"type": "object", "required": ["count"], "additionalProperties": false,
    "properties": {"count": {"$ref": "#/$defs/count"}, "note": {"type": "string"}},
    "$defs": {"count": {"type": "integer", "minimum": 0}}}"##;
const FLAG: &[&str] = &["--output-schema", "../schema.json"];

fn project_with(schema: &str) -> Project {
    let project = Project::new(&[("a.txt", "one\n")]);
    project.write("../schema.json", schema);
    project
}

fn offered(request: &Request) -> Value {
    request.body["tools"].as_array().unwrap().last().unwrap()["function"]["parameters"]["properties"]["output"].clone()
}

#[test]
fn the_answer_is_the_results_output() {
    let model = Model::coder([answer(json!({"count": 3}))]);
    assert_eq!(project_with(SCHEMA).run_coder(&model, FLAG).exits(0).result()["output"], json!({"count": 3}));
    assert_eq!(
        offered(&model.last_of("coder"))["properties"]["count"],
        json!({"type": "integer", "minimum": 0})
    );
}

#[test]
fn without_a_schema_there_is_no_output() {
    let model = Model::coder([answer(json!({"count": 3}))]);
    assert_eq!(Project::new(&[]).run_coder(&model, &[]).exits(0).result().get("output"), Some(&Value::Null));
    assert_eq!(offered(&model.last_of("coder")), Value::Null);
}

#[test]
fn standard_output_is_the_data_alone() {
    for (reply, code, printed) in
        [(answer(json!({"count": 3})), 0, "{\"count\":3}\n"), (finish("failure", "No."), 1, "")]
    {
        let project = project_with(SCHEMA);
        let model = Model::coder([reply]);
        let mut command = project.command_with(&model, &["run", "Count", "--agent", "coder"]);
        assert_eq!(project.start(command.args(FLAG)).wait().exits(code).stdout, printed);
    }
}

#[test]
fn an_answer_that_does_not_fit_goes_back() {
    let model = Model::coder([done(), answer(json!({"count": -1})), answer(json!({"count": 1}))]);
    assert_eq!(project_with(SCHEMA).run_coder(&model, FLAG).exits(0).result()["output"]["count"], 1);
    let results = model.last_of("coder").results();
    assert_has(&results[0], "`output` is missing");
    assert_has(&results[1], "at /count, -1 is less than the minimum of 0");
}

#[test]
fn a_run_that_never_gives_a_fitting_answer_fails() {
    let ran = project_with(SCHEMA).run_coder(&Model::coder([answer(json!({}))]), FLAG).exits(1);
    assert_has(&summary(&ran), "\"count\" is a required property");
    assert_eq!(ran.result()["output"], Value::Null);
}

#[test]
fn passing_checks_do_not_stand_in_for_the_answer() {
    let model = Model::coder([write("a.txt", "two\n"), say("Fixed.")]);
    project_with(SCHEMA).run_coder(&model, &[FLAG, &["--check", "grep two a.txt"]].concat()).exits(1);
}

#[test]
fn json_that_is_given_as_text_is_taken() {
    for reply in [answer(json!("{\"count\": 3}")), finish("success", "```json\n{\"count\": 3}\n```")] {
        assert_eq!(
            project_with(SCHEMA).run_coder(&Model::coder([reply]), FLAG).exits(0).result()["output"]["count"],
            3
        );
    }
}

#[test]
fn null_is_an_answer_where_the_schema_allows_it() {
    let project = project_with(r#"{"type": ["integer", "null"]}"#);
    let model = Model::coder([done(), answer(Value::Null)]);
    let mut command = project.command_with(&model, &["run", "Count", "--agent", "coder"]);
    assert_eq!(project.start(command.args(FLAG)).wait().exits(0).stdout, "null\n");
    assert_has(&model.last_of("coder").news(), "`output` is missing");
}

#[test]
fn null_counts_as_missing_where_the_schema_does_not_allow_it() {
    let arguments = json!({"status": "success", "summary": "{\"count\": 3}", "output": null});
    let ran = project_with(SCHEMA).run_coder(&Model::coder([call("finish", arguments)]), FLAG).exits(0);
    assert_eq!(ran.result()["output"]["count"], 3);
}

#[test]
fn an_integer_that_would_lose_digits_goes_back() {
    let long = r#"{"count": 18446744073709551617}"#;
    // The harness writes a string as JSON, so these are arguments that were encoded twice.
    let direct = call("finish", json!(format!(r#"{{"status": "success", "output": {long}}}"#)));
    let longest = json!({"count": u64::MAX});
    for reply in [direct, answer(json!(long)), finish("success", long)] {
        let model = Model::coder([reply, answer(longest.clone())]);
        assert_eq!(project_with(SCHEMA).run_coder(&model, FLAG).exits(0).result()["output"], longest);
        assert_has(&model.last_of("coder").news(), "18446744073709551617 does not fit in 64 bits");
    }
}

#[test]
fn only_the_planner_of_a_crew_answers() {
    let plan =
        call("dispatch", json!({"subtasks": [{"id": "a", "role": "coder", "brief": "Go"}], "last": true}));
    let model =
        Model::script([("planner", vec![plan, answer(json!({"count": 3}))]), ("coder", vec![done()])]);
    let ran = project_with(SCHEMA).run(&model, FLAG).exits(0);
    assert_eq!(ran.result()["output"]["count"], 3);
    assert!(ran.events("output_rejected").is_empty());
    assert_eq!(offered(&model.last_of("a")), Value::Null);
}

#[test]
fn the_best_attempts_answer_is_the_runs() {
    let model = Model::script([
        ("attempt-1", vec![write("a.txt", "1"), answer(json!({"count": 1}))]),
        ("attempt-2", vec![write("a.txt", "2"), answer(json!({"count": 2}))]),
        ("tester", vec![finish("success", "attempt-2")]),
    ]);
    let ran = project_with(SCHEMA).run(&model, &[FLAG, &["--attempts", "2"]].concat()).exits(0);
    assert_eq!(ran.result()["output"]["count"], 2);
}

#[test]
fn a_resumed_run_keeps_its_schema_without_the_file() {
    let project = project_with(SCHEMA);
    let model = Model::coder([shell("true"), answer(json!({})), answer(json!({"count": 3}))]);
    project.run_coder(&model, &[FLAG, &["--max-steps", "1"]].concat()).exits(3);
    std::fs::remove_file(project.scratch.join("schema.json")).unwrap();
    assert_eq!(project.resume(&model, &["--max-steps", "9"]).exits(0).result()["output"]["count"], 3);
}

#[test]
fn a_secret_in_the_answer_is_masked() {
    let secret = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    let model = Model::coder([answer(json!({"count": 1, "note": secret}))]);
    let ran = project_with(SCHEMA).with_env("MY_TOKEN", secret).run_coder(&model, FLAG).exits(0);
    assert_eq!(ran.result()["output"]["note"], "{{secret:MY_TOKEN}}");
}

#[test]
fn no_other_document_is_read_for_a_schema() {
    let (tell, asked) = std::sync::mpsc::channel();
    let server = Model::any(move |request| {
        tell.send(request.path.clone()).unwrap();
        status(200, r#"{"type": "object"}"#)
    });
    let project = project_with("{}");
    project.write("../other.json", r#"{"type": "object"}"#);
    let remote = format!("{}/other.json", server.url);
    let local = format!("file://{}/other.json", project.scratch.display());
    for target in [&remote, &local, "other.json"] {
        project.write("../schema.json", json!({"$ref": target}).to_string());
        assert_has(&project.run_coder(&server, FLAG).exits(2).stderr, "under `$defs`");
    }
    assert_eq!(asked.try_iter().count(), 0);
}

#[test]
fn a_bad_schema_is_refused_before_any_work() {
    let model = Model::coder([done()]);
    for (schema, cause) in [
        ("", "no `type` at its top"),
        (r#"{"count": 3}"#, "no `type` at its top"),
        (r#"{"type": "object", "properties": {"a": {"type": "int"}}}"#, "/properties/a/type"),
        (r#"{"type": "string", "pattern": "("}"#, "not valid"),
        (r#"{"type": "object""#, "line 1"),
    ] {
        assert_has(&project_with(schema).run_coder(&model, FLAG).exits(2).stderr, cause);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_schema_may_be_yaml_as_windows_saves_it() {
    let project = project_with("\u{feff}type: array\r\nitems: {type: integer}\r\n");
    let model = Model::coder([answer(json!(["1"])), answer(json!([1]))]);
    assert_eq!(project.run_coder(&model, FLAG).exits(0).result()["output"], json!([1]));
}
