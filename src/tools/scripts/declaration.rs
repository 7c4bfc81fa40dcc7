//! What a script says of itself, and whether that makes a tool.

use crate::protocol::{Prompts, ToolSpec, is_id};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

const DEFAULT_SECONDS: f64 = 10.0;
const MOST_SECONDS: f64 = 3_600.0;

/// It is sent with every request.
const SIZE_LIMIT: usize = 32_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declaration {
    name: Option<String>,
    description: String,
    #[serde(alias = "inputSchema")]
    parameters: Option<Value>,
    timeout: Option<f64>,
}

/// The tool and its time limit, from the default export as JSON. An error is what is wrong, as a clause.
pub fn parse(file_stem: &str, exported: &str) -> Result<(ToolSpec, Duration), String> {
    if exported.len() > SIZE_LIMIT {
        return Err(format!("its description and parameters are over the limit of {SIZE_LIMIT} bytes"));
    }
    // By way of a value, so that an error names no line of JSON that the user never wrote.
    let declared = serde_json::from_str(exported).and_then(serde_json::from_value);
    let Declaration { name, description, parameters, timeout } =
        declared.map_err(|error| format!("in what it exports: {error}"))?;
    let name = name.unwrap_or_else(|| file_stem.into());
    let (mut parameters, seconds) = (parameters.unwrap_or(json!({})), timeout.unwrap_or(DEFAULT_SECONDS));
    // `__` marks the tools of MCP servers.
    if !is_id(&name) || name.contains("__") {
        return Err("its name must be 1 to 64 letters, digits, `-` and single `_`".into());
    } else if name == "repo_exec_cmd" || Prompts::embedded(&format!("tools/{name}.yaml")).is_some() {
        return Err(format!("`{name}` is the name of a built-in tool"));
    } else if description.trim().is_empty() {
        return Err("its `description` is empty".into());
    } else if !(seconds > 0.0 && seconds <= MOST_SECONDS) {
        return Err(format!("its `timeout` must be over 0 and at most {MOST_SECONDS} seconds"));
    }
    let schema = parameters.as_object_mut().filter(|schema| {
        schema.is_empty()
            || schema.get("type").map_or(schema.contains_key("properties"), |kind| kind == "object")
    });
    let schema =
        schema.ok_or("its `parameters` must be a JSON Schema like {type: \"object\", properties: {…}}")?;
    schema.entry("type").or_insert("object".into());
    schema.entry("properties").or_insert(json!({}));
    Ok((
        ToolSpec { name, description: description.trim().into(), parameters },
        Duration::from_secs_f64(seconds),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::seeded;
    use proptest::prelude::*;

    #[test]
    fn what_is_wrong_is_named() {
        let check = |stem, exported: Value, cause| {
            let error = parse(stem, &exported.to_string()).unwrap_err();
            assert!(error.contains(cause), "{error}");
        };
        check("a", json!({}), "missing field `description`");
        check("a", json!({"description": "d", "params": {}}), "unknown field `params`");
        check("a b", json!({"description": "d"}), "its name must be");
        check("a", json!({"description": "d", "name": "git__log"}), "its name must be");
        check("finish", json!({"description": "d"}), "built-in");
        check("a", json!({"description": "d", "parameters": {"path": "string"}}), "JSON Schema");
        check("a", json!({"description": "d".repeat(SIZE_LIMIT)}), "over the limit");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn what_is_accepted_is_fit_for_a_request(
            name in "[a_ .é-]{0,4}",
            timeout: f64,
            parameters in prop::sample::select(vec![
                json!(null), json!({}), json!([]), json!("a"), json!({"type": "string"}), json!({"properties": {}}),
            ]),
        ) {
            let exported = json!({"description": "d", "parameters": parameters, "timeout": timeout});
            if let Ok((spec, limit)) = parse(&name, &exported.to_string()) {
                prop_assert!(is_id(&spec.name) && limit.as_secs_f64() <= MOST_SECONDS);
                prop_assert!(spec.parameters["type"] == "object" && spec.parameters["properties"].is_object());
            }
        }
    }
}
