//! The fuzz targets for what MCP servers and their settings hold.

use super::launch::Variables;
use super::schema::acceptable;
use super::{entries, env_file};
use crate::sys::{Env, Secrets};
use serde_json::{Value, json};
use std::path::Path;

/// Panics if a provider would refuse the result.
pub fn acceptable_schema(given: &Value) -> Value {
    let schema = acceptable(given);
    assert!(schema["type"] == "object" && schema["properties"].is_object());
    schema
}

/// The same text as an `envFile`, as a value with `${…}` in it, and as a settings file that `mcp add` changes.
pub fn server_settings(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let path = Path::new("settings");
    match env_file::parse(&text) {
        Ok(variables) => assert!(variables.iter().all(|(name, _)| !name.is_empty() && !name.contains('='))),
        Err(line) => assert!((1..=text.lines().count()).contains(&line)),
    }
    let variables =
        Variables { env: &Env::default(), workspace: path, secrets: &Secrets::default(), logins: path };
    if let Ok(filled) = variables.fill(&text) {
        assert!(text.contains('{') || filled == text);
    }
    let entry = json!({"command": "c"});
    let added = entries::Entries::from_iter([("added".into(), entry.clone())]);
    if let Ok(changed) = entries::put(path, &text, &added) {
        assert!(entries::parse(path, &changed).is_ok_and(|manifest| manifest.entries["added"] == entry));
    }
}
