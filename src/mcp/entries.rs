//! Entries as data, for `mcp add` and `mcp sync`: reading a team's manifest, and putting entries into a
//! settings file without disturbing the rest of it.

use super::errors::error_chain;
use super::http;
use crate::config::mcp::Server;
use crate::config::mcp_file::{self, KEY, McpFile};
use crate::config::yaml::{JSON_WITH_COMMENTS, Node};
use crate::config::{BODY, FILE_LIMIT, UserFile};
use crate::http::client::{is_loopback, read_body, without_credentials};
use crate::protocol::{Problem, refuse_newer};
use crate::sys::Env;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use reqwest::Url;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

const DOWNLOAD_TIME: Duration = Duration::from_secs(30);

/// By name, as they were written.
pub type Entries = Map<String, Value>;

type Servers = BTreeMap<String, Server>;

/// The entries of a manifest or a settings file.
#[derive(Default)]
pub struct Manifest {
    pub entries: Entries,
    /// The same, as understood.
    pub servers: Servers,
    /// Lines to show about what in the file has no effect.
    pub notes: Vec<String>,
}

pub fn parse(path: &Path, text: &str) -> Result<Manifest, Problem> {
    let tree = Node::parse(path, text)?;
    refuse_newer(path, tree.version())?;
    let file = McpFile::read(path, tree)?;
    let mut manifest = Manifest { notes: file.notes, ..Manifest::default() };
    for (name, (node, server)) in file.entries {
        manifest.entries.insert(name.clone(), written(&node, &server));
        manifest.servers.insert(name, server);
    }
    Ok(manifest)
}

/// One entry: as it is to be written, and as understood.
pub fn one(path: &Path, mut node: Node) -> Result<(Value, Server), Problem> {
    mcp_file::normalize(&mut node);
    let server = node.read(path)?;
    Ok((written(&node, &server), server))
}

fn written(node: &Node, server: &Server) -> Value {
    let mut entry = node.to_json(None);
    // Other programs may read the file, and want text in these even if it looks like a number.
    let Server { version, args, env, headers, .. } = server;
    for (key, text) in
        [("version", json!(version)), ("args", json!(args)), ("env", json!(env)), ("headers", json!(headers))]
    {
        entry.get_mut(key).into_iter().for_each(|untyped| untyped.clone_from(&text));
    }
    entry
}

/// Reads a manifest from a file or an address. Codex keeps its servers in TOML.
pub async fn manifest(source: &str, env: &Env) -> Result<Manifest, Problem> {
    let file = match Url::parse(source).ok().filter(|url| ["http", "https"].contains(&url.scheme())) {
        Some(url) => UserFile::read_from(Path::new(source), &*download(&url, env).await?)?,
        None => UserFile::read(Path::new(source))?,
    };
    let mut text = file.text()?;
    if source.ends_with(".toml") {
        let table = toml::from_str::<Value>(&text);
        let invalid = |cause: &str| Problem::new(format!("{source} is not TOML: {cause}."), "Correct it.");
        text = json!({KEY: table.map_err(|error| invalid(error.message()))?["mcp_servers"]}).to_string();
    }
    let manifest = parse(&file.path, &text)?;
    if manifest.entries.is_empty() {
        return Err(Problem::new(format!("{source} names no servers."), "List them under `mcpServers`."));
    }
    Ok(manifest)
}

async fn download(url: &Url, env: &Env) -> Result<Vec<u8>, Problem> {
    let shown = without_credentials(url);
    // A manifest holds commands to run.
    if url.scheme() == "http" && !is_loopback(url) {
        let what = format!("{shown} is not encrypted, so anyone on the way could change what it says.");
        return Err(Problem::new(what, "Use https, or download it and give the file."));
    }
    let request = http::client(url, env)?.get(url.clone()).timeout(DOWNLOAD_TIME);
    let fetch = async {
        let response = request.send().await?;
        Ok::<_, reqwest::Error>((response.status(), read_body(response, FILE_LIMIT as usize).await?))
    };
    let cause = match fetch.await {
        Ok((status, bytes)) if status.is_success() => return Ok(bytes),
        Ok((status, _)) => format!("HTTP {status}"),
        Err(error) => error_chain(&error.without_url()),
    };
    Err(Problem::new(
        format!("Cannot get {shown}: {cause}."),
        "Check the address, or download it and give the file.",
    ))
}

/// The settings `text` with these entries added or replaced. What comes out is parsed and compared, so a
/// layout that this does not understand is refused and never damaged.
pub fn put(path: &Path, text: &str, entries: &Entries) -> Result<String, Problem> {
    parse(path, text)?;
    let read = |text| Node::parse(path, text).map(|tree| tree.to_json(Some(BODY)));
    let mut wanted = read(text)?;
    for (name, entry) in entries {
        wanted[KEY][name] = entry.clone();
    }
    let json = CstRootNode::parse(text, &JSON_WITH_COMMENTS).ok();
    let changed = if let Some((root, top)) = json.as_ref().and_then(|root| Some((root, root.object_value()?)))
    {
        let block = top.object_value_or_set(KEY);
        for (name, entry) in entries {
            match block.get(name) {
                Some(old) => old.set_value(insertable(entry)),
                None => drop(block.append(name, insertable(entry))),
            }
        }
        root.to_string()
    } else {
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        entries.iter().for_each(|(name, entry)| splice(&mut lines, name, entry));
        lines.join("\n") + "\n"
    };
    if read(&changed).is_ok_and(|parsed| parsed == wanted) {
        return Ok(changed);
    }
    let lines: String = entries.iter().map(|(name, entry)| format!("\n{}", line(2, name, entry))).collect();
    let what = format!("{} is laid out in a way that crewhand cannot safely change.", path.display());
    Err(Problem::new(what, format!("Put this under `{KEY}` by hand:{lines}")))
}

/// A JSON value, as jsonc-parser takes it to insert.
fn insertable(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(insertable).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(key, value)| (key.clone(), insertable(value))).collect())
        }
    }
}

/// JSON is YAML, and needs no thought about quoting.
fn line(indent: usize, name: &str, entry: &Value) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        && !["null", "true", "false"].contains(&&*name.to_lowercase());
    format!("{:indent$}{}: {entry}", "", if is_word { name.into() } else { json!(name).to_string() })
}

fn splice(lines: &mut Vec<String>, name: &str, entry: &Value) {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let matters = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
    let has_key = |line: &str, key: &str| {
        let rest = line.trim_start().trim_start_matches(['"', '\'']).strip_prefix(key);
        rest.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
    };
    // The lines after `at` that belong to it, less the comments that lead up to what follows.
    let end_of = |lines: &[String], at: usize| {
        let inside =
            |line: &&String| !matters(line) || indent(line) > indent(&lines[at]) || line.trim() == "}";
        let body: Vec<&String> = lines[at + 1..].iter().take_while(inside).collect();
        at + 1 + body.iter().rposition(|line| matters(line)).map_or(0, |last| last + 1)
    };
    let top = lines.iter().position(|line| indent(line) == 0 && has_key(line, KEY)).unwrap_or_else(|| {
        lines.push(format!("{KEY}:"));
        lines.len() - 1
    });
    if lines[top].split('#').next().is_some_and(|code| code.trim_end().ends_with(": {}")) {
        lines[top] = lines[top].replacen(" {}", "", 1);
    }
    let end = end_of(lines, top);
    let depth = lines[top + 1..end].iter().find(|line| matters(line)).map_or(2, |line| indent(line));
    let old = (top + 1..end).find(|at| indent(&lines[*at]) == depth && has_key(&lines[*at], name));
    let range = old.map_or(end..end, |at| at..end_of(lines, at));
    lines.splice(range, [line(depth, name, entry)]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn with(text: &str, name: &str, entry: Value) -> Result<String, Problem> {
        put(Path::new("config.yaml"), text, &Entries::from_iter([(name.into(), entry)]))
    }

    #[test]
    fn the_rest_of_the_file_stays_as_it_was() {
        let check = |text, expected| assert_eq!(with(text, "a", json!({"url": "u"})).unwrap(), expected);
        check("", "mcpServers:\n  a: {\"url\":\"u\"}\n");
        check("mcpServers: {} # none", "mcpServers: # none\n  a: {\"url\":\"u\"}\n");
        check(
            "# top\nmcpServers:\n    a:\n      command: x\n    # b's\n    b: {url: v}\n\n# next\nsetup: s\n",
            "# top\nmcpServers:\n    a: {\"url\":\"u\"}\n    # b's\n    b: {url: v}\n\n# next\nsetup: s\n",
        );
        check(
            "mcpServers:\n  ab: {url: v}\n\n# next\nsetup: s\n",
            "mcpServers:\n  ab: {url: v}\n  a: {\"url\":\"u\"}\n\n# next\nsetup: s\n",
        );
        assert!(with("mcpServers: {b: {url: v}}", "a", json!({})).unwrap_err().fix.contains("by hand"));
    }

    #[test]
    fn no_text_is_read_as_a_number() {
        let manifest =
            "mcpServers: {a: {url: u, version: 1.10, cwd: 1e3, http_headers: {v: 2.10}, priority: 2,
            optional: true, oauth: {client_id: 1601185624273.8899143856786}, description: {{team}},
            args: [80, true], env: ~}}";
        let expected = json!({"url": "u", "version": "1.10", "cwd": "1e3", "http_headers": {"v": "2.10"},
            "args": ["80", "true"], "priority": 2, "optional": true, "oauth": {"client_id": "1601185624273.8899143856786"}});
        assert_eq!(parse(Path::new("m"), manifest).unwrap().entries["a"], expected);
    }

    #[test]
    fn other_entries_are_neither_rewritten_nor_in_the_way() {
        let text = "mcpServers:\n  b:\n    url: v\n    description: {{team}}\n";
        assert!(with(text, "a", json!({"url": "u"})).unwrap().starts_with(text));
    }

    #[test]
    fn the_rest_of_a_json_file_stays_with_its_comments() {
        let check =
            |text: &str, expected| assert_eq!(with(text, "a", json!({"url": "u"})).unwrap(), expected);
        let fresh = "{\n  \"mcpServers\": {\n    \"a\": {\n      \"url\": \"u\"\n    }\n  }\n}\n";
        check("{}\n", fresh);
        check("{\n  \"mcpServers\": null\n}\n", fresh);
        check(&fresh.replace("\"u\"", "\"old\""), fresh);
        let head = "{\n  \"mcpServers\": {\n    // \"old\": {},\n    \"b\": {\"version\": 1.10}";
        let tail = "\n  },\n  \"x\": [null, 0.50] /* mine */\n}";
        let changed = with(&format!("{head}{tail}"), "a", json!({"url": "u"})).unwrap();
        assert!(changed.starts_with(head) && changed.ends_with(tail), "{changed}");
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn any_name_and_argument_reads_back(name in "[a-c1 :.'-][a-c1 :#.'-]{0,4}", argument in "[ -~é\n]{0,12}") {
            let entry = json!({"command": "c", "args": [argument]});
            for before in ["setup: s\nmcpServers:\n  z: {url: v}\n", r#"{"mcpServers": {"a": {}}}"#, " {} "] {
                let text = with(before, &name, entry.clone()).unwrap();
                prop_assert_eq!(&parse(Path::new("c"), &text).unwrap().entries[&name], &entry);
            }
        }
    }
}
