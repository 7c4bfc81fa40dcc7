//! Which file each setting came from.

use super::settings::{BODY, lay_over};
use super::{Config, UserFile};
use crate::protocol::yaml::Node;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// By a setting's dotted path, its source. Only a list that adds up has several.
pub type Origins = BTreeMap<String, Vec<String>>;

impl Config {
    /// Of the settings that files give. It holds none of their values.
    pub fn origins(&self) -> Origins {
        origins(&self.layers)
    }
}

/// Each value is replaced by its file's path, so that the rule which merges the settings gives the answer.
fn origins([user, mcp, own]: &[Option<UserFile>; 3]) -> Origins {
    let mut merged = json!({});
    for (file, only_servers) in [(user, false), (mcp, true), (own, false)] {
        let Some(file) = file else { continue };
        let parsed = file.text().and_then(|text| Node::parse(&file.path, &text));
        let parsed = parsed.map(|tree| tree.spelt(Some(BODY)));
        let (Ok(Value::Object(mut layer)), path) = (parsed, file.path.display().to_string()) else {
            continue;
        };
        let servers = layer.remove("mcpServers").or_else(|| layer.remove("servers"));
        if !only_servers {
            lay_over(&mut merged, stamped(layer.into(), &path), "");
        }
        for name in servers.iter().filter_map(Value::as_object).flat_map(|servers| servers.keys()) {
            lay_over(&mut merged, json!({"mcpServers": {name: path}}), "");
        }
    }
    let mut origins = Origins::new();
    collect(&merged, "", &mut origins);
    origins
}

fn stamped(value: Value, path: &str) -> Value {
    match value {
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, stamped(value, path))).collect(),
        Value::Array(_) => json!([path]),
        _ => path.into(),
    }
}

fn collect(stamped: &Value, key: &str, origins: &mut Origins) {
    match stamped {
        Value::Object(map) => {
            let dot = if key.is_empty() { "" } else { "." };
            map.iter().for_each(|(name, value)| collect(value, &format!("{key}{dot}{name}"), origins));
        }
        Value::Array(paths) => paths.iter().for_each(|path| collect(path, key, origins)),
        Value::String(path) => origins.entry(key.into()).or_default().push(path.clone()),
        _ => {}
    }
}
