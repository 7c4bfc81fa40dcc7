//! The simple commands in a piece of shell, as far as they can be known without running it.

use crate::sys::syntax::{children, descendants, parse, text};
use std::collections::HashSet;
use tree_sitter::Node;

/// Stands in a word for whatever a variable or a command gives.
pub const UNKNOWN: char = '\0';

pub struct Command {
    pub words: Vec<String>,
    /// Another command looks at what it prints, so its exit code is not the verdict.
    pub is_observed: bool,
}

pub fn commands(script: &str) -> Vec<Command> {
    let Some(tree) = parse(tree_sitter_bash::LANGUAGE, script) else { return Vec::new() };
    let mut observed = HashSet::new();
    let mut commands = Vec::new();
    for node in descendants(tree.root_node(), |_| false) {
        let is_observed = observed.contains(&node.id());
        if is_observed || ["command_substitution", "process_substitution"].contains(&node.kind()) {
            observed.extend(children(node).iter().map(Node::id));
        }
        match node.kind() {
            "test_command" => commands.push(Command { words: vec!["test".into()], is_observed }),
            "command" => {
                let parts = children(node).into_iter().filter(|part| !part.kind().ends_with("_redirect"));
                commands.push(Command { words: parts.map(|part| word(part, script)).collect(), is_observed });
            }
            _ => {}
        }
    }
    commands
}

fn word(node: Node, script: &str) -> String {
    let is_dynamic = |node: Node| node.kind().ends_with("expansion") || node.kind().ends_with("substitution");
    let mut word = String::new();
    for part in descendants(node, is_dynamic) {
        match part.kind() {
            _ if is_dynamic(part) => word.push(UNKNOWN),
            "raw_string" => word.push_str(text(part, script).trim_matches('\'')),
            "variable_name" => word.extend([text(part, script), "="]),
            "word" | "number" | "string_content" => word.push_str(text(part, script)),
            _ => {}
        }
    }
    word
}
