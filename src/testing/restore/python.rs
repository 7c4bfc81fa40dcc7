//! Puts back the tests and doctests in a Python file that also holds source.

use crate::sys::syntax::{self, Edit, children, field, text};
use std::collections::HashMap;
use std::ops::Range;
use tree_sitter::Node;

/// Definitions that are nested deeper than this are not looked into.
const DEEPEST: usize = 32;

/// Tests are told by their names, so only doctests are put back unless `holds_tests`.
/// `None` if the file defines nothing but tests, or cannot be parsed.
pub fn restore(old: &str, new: &str, holds_tests: bool) -> Option<String> {
    let before = Outline::of(old)?;
    let after = Outline::of(new)?;
    let mut edits: Vec<Edit> = Vec::new();
    for (name, original) in &before.docstrings {
        let original = &old[original.range.clone()];
        let Some(docstring) = after.docstrings.get(name).filter(|_| original.contains(">>>")) else {
            continue;
        };
        if docstring.range.is_empty() {
            edits.push((docstring.range.clone(), format!("{original}\n{}", " ".repeat(docstring.column))));
        } else {
            edits.push((docstring.range.clone(), original.into()));
        }
    }
    if holds_tests && before.test_texts(old) != after.test_texts(new) {
        edits.extend(after.tests.iter().map(|range| (range.clone(), String::new())));
        edits.push((new.len()..new.len(), format!("\n\n{}\n", before.test_texts(old).join("\n\n"))));
    }
    let is_all_tests = holds_tests && !before.defines_source && !before.tests.is_empty();
    (!is_all_tests).then(|| syntax::apply(new, edits))
}

struct Docstring {
    /// Empty, at the first statement, if there is none.
    range: Range<usize>,
    column: usize,
}

#[derive(Default)]
struct Outline {
    docstrings: HashMap<String, Docstring>,
    /// Tests, fixtures, and the code that runs them when the file is a script.
    tests: Vec<Range<usize>>,
    defines_source: bool,
}

impl Outline {
    fn of(source: &str) -> Option<Self> {
        let tree = syntax::parse(tree_sitter_python::LANGUAGE, source)?;
        let mut outline = Self::default();
        outline.note_docstrings(tree.root_node(), "", source, 0);
        for statement in children(tree.root_node()) {
            if is_about_tests(statement, source) {
                outline.tests.push(statement.byte_range());
            } else {
                outline.defines_source |= statement.kind().ends_with("_definition");
            }
        }
        Some(outline)
    }

    fn note_docstrings(&mut self, block: Node, name: &str, source: &str, depth: usize) {
        let statements: Vec<Node> =
            children(block).into_iter().filter(|node| node.kind() != "comment").collect();
        if let Some(first) = statements.first() {
            let is_string = first.kind() == "string"
                || first.kind() == "expression_statement"
                    && first.named_child(0).is_some_and(|it| it.kind() == "string");
            let end = if is_string { first.end_byte() } else { first.start_byte() };
            let docstring =
                Docstring { range: first.start_byte()..end, column: first.start_position().column };
            self.docstrings.insert(name.into(), docstring);
        }
        for definition in statements.into_iter().map(undecorated) {
            let is_named = definition.kind().ends_with("_definition") && depth < DEEPEST;
            if let Some(body) = definition.child_by_field_name("body").filter(|_| is_named) {
                self.note_docstrings(
                    body,
                    &format!("{name}.{}", field(definition, "name", source)),
                    source,
                    depth + 1,
                );
            }
        }
    }

    fn test_texts<'s>(&self, source: &'s str) -> Vec<&'s str> {
        self.tests.iter().map(|range| &source[range.clone()]).collect()
    }
}

fn undecorated(statement: Node) -> Node {
    statement.child_by_field_name("definition").unwrap_or(statement)
}

fn is_about_tests(statement: Node, source: &str) -> bool {
    let definition = undecorated(statement);
    let name = field(definition, "name", source);
    let decorators = &source[statement.start_byte()..definition.start_byte()];
    match definition.kind() {
        "function_definition" => {
            name.starts_with("test") || name == "load_tests" || decorators.contains("fixture")
        }
        "class_definition" => {
            name.starts_with("Test") || field(definition, "superclasses", source).contains("TestCase")
        }
        "if_statement" => field(definition, "condition", source).contains("__main__"),
        "assert_statement" => true,
        _ => text(statement, source).starts_with("pytestmark"),
    }
}
