//! The schemas, against what the executable accepts.

use super::*;
use std::collections::BTreeSet;

const UNKNOWN: &str = "zzzz";

/// For each closed object and each enum, the names that the schema allows and a document with another there.
fn probes(root: &Value, schema: &Value) -> Vec<(BTreeSet<String>, Value)> {
    if let Some(pointer) = schema["$ref"].as_str() {
        return probes(root, root.pointer(&pointer[1..]).unwrap());
    }
    let mut found = Vec::new();
    if let Some(words) = schema["enum"].as_array() {
        found.push((words.iter().map(|word| word.as_str().unwrap().into()).collect(), json!(UNKNOWN)));
    }
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    if schema["additionalProperties"] == false {
        found.push((properties.keys().cloned().collect(), json!({UNKNOWN: 1})));
    }
    let named = properties.iter().map(|(key, inner)| (Some(key.as_str()), inner));
    for (key, inner) in
        named.chain([(Some("any"), &schema["additionalProperties"]), (None, &schema["items"])])
    {
        let wrap = |value| key.map_or(json!([value]), |key| json!({key: value}));
        if inner.is_object() {
            found.extend(probes(root, inner).into_iter().map(|(names, value)| (names, wrap(value))));
        }
    }
    found
}

fn compare(schema: &str, at_least: usize, args: &[&str]) {
    let project = Project::new(&[]);
    let text = std::fs::read_to_string(source(&format!("schemas/{schema}.schema.json"))).unwrap();
    let root: Value = serde_json::from_str(&text).unwrap();
    let probes = probes(&root, &root);
    assert!(probes.len() >= at_least, "{}", probes.len());
    for (mut names, document) in probes {
        project.write("file.yaml", document.to_string());
        let said = project.crewhand(args).exits(2).stderr;
        let expected = said.lines().find_map(|line| line.split_once("expected")).expect(&said).1;
        let listed: BTreeSet<String> = expected.split('`').skip(1).step_by(2).map(Into::into).collect();
        // A flow reads it before the actions, and so does not list it among them.
        names.remove("launch");
        assert_eq!(names, listed, "{schema}: {document}\n{said}");
    }
}

#[test]
fn the_settings_schema_has_the_executables_keys() {
    compare("settings", 15, &["mcp", "list", "--config", "file.yaml"]);
}

#[test]
fn the_batch_schema_has_the_executables_keys() {
    compare("batch", 7, &["batch", "file.yaml", "--out", "out"]);
}

#[test]
fn the_flow_schema_has_the_executables_keys() {
    compare("flow", 7, &["gui", "replay", "file.yaml"]);
}

#[test]
fn slips_are_caught() {
    let project = Project::plain(&[]);
    for (schema, yaml, objection) in [
        ("settings", "models: {default: {nmae: x}}", "'nmae' was unexpected"),
        ("settings", "limits: {jobs: 0}", "minimum"),
        ("batch", "tasks: [{task: Go}]", "'id' is a required"),
        ("flow", "steps: [{action: click, id: 3}]", "steps[0].id"),
    ] {
        assert_has(&objections(&project, schema, yaml), objection);
    }
}
