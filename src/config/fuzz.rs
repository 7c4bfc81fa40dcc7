//! The fuzz targets for what users write.

use super::files::UserFile;
use super::hooks::HookSettings;
use super::mcp_file::McpFile;
use super::models::Model;
use super::settings::{Settings, SettingsFiles};
use super::yaml::Node;
use super::{hook_scripts, roles};
use crate::protocol::{Place, Rule};
use crate::sys::text::duration;
use std::path::Path;

/// No such folder exists.
const TREE: &str = "/crewhand-fuzz/tree";

/// The same text as settings, a model, hooks, a file of MCP servers, a length of time and a rule.
pub fn settings(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let path = Path::new("settings");
    let user = Some(UserFile { path: path.into(), bytes: bytes.into() });
    drop(Settings::merge(&SettingsFiles { user, mcp: None, project: None }, &mut Vec::new()));
    if let Ok(tree) = Node::parse(path, text) {
        drop(tree.to_json(Some("body")));
        drop(tree.read::<Model>(path));
        if let Ok(hooks) = tree.read::<HookSettings>(path) {
            hook_scripts::scripts(&hooks, TREE.as_ref(), TREE.as_ref());
        }
        drop(McpFile::read(path, tree));
    }
    drop(duration(text));
    if let Ok(rule) = Rule::parse(text) {
        let spelt = rule.glob.map_or(rule.tool.into(), |glob| format!("{}({glob})", rule.tool));
        assert_eq!(Rule::parse(&spelt), Ok(rule));
    }
}

/// A role's file: Markdown with front matter, which a skill has too.
pub fn role(bytes: &[u8]) {
    let name = "agents/own.md";
    let files = [(name.into(), UserFile { path: name.into(), bytes: bytes.into() })].into();
    let place = Place { root: TREE.into(), cwd: TREE.into(), worktree: false };
    drop(roles::load(&files, &place, None, &Settings::default(), &mut Vec::new()));
}
