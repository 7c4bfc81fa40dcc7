//! Puts back the tests and doc tests in a Rust file, and leaves its other code as it was delivered.

use super::paths::{file_name, join, parent};
use crate::sys::syntax::{self, Edit, children, field, text};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use tree_sitter::Node;

/// Modules that are nested deeper than this are not looked into.
const DEEPEST: usize = 32;

pub struct Merged {
    pub text: String,
    /// The only difference is tests that were added, which cannot affect the others.
    pub only_adds_tests: bool,
    /// The names of the test functions that the old text did not have.
    pub added_tests: Vec<String>,
}

/// `None` if the file is all tests, or cannot be parsed.
pub fn restore(old: &str, new: &str) -> Option<Merged> {
    let before = Outline::of(old)?;
    let after = Outline::of(new)?;
    if before.is_all_tests {
        return None;
    }
    let mut edits: Vec<Edit> = Vec::new();
    for (key, original) in before.docs.iter().filter(|(_, range)| old[(*range).clone()].contains("```")) {
        let original = &old[original.clone()];
        let changed = after
            .docs
            .get(key)
            .filter(|range| !examples(&new[(*range).clone()]).starts_with(&examples(original)));
        edits.extend(changed.map(|range| (range.clone(), format!("{}\n", original.trim_end()))));
    }
    let had_tests = !before.tests.is_empty();
    let kept: HashSet<&String> = after.pieces.iter().map(|piece| &piece.text).collect();
    let existed: HashSet<&String> = before.pieces.iter().map(|piece| &piece.text).collect();
    let only_adds_tests = edits.is_empty()
        && existed.is_subset(&kept)
        && after.pieces.iter().all(|piece| existed.contains(&piece.text) || piece.is_harmless(had_tests));
    let added = after.pieces.iter().filter(|piece| !existed.contains(&piece.text));
    let added_tests = added.filter_map(|piece| piece.test.clone()).collect();
    if only_adds_tests && kept.len() == existed.len() {
        return Some(Merged { text: new.into(), only_adds_tests, added_tests });
    }
    if after.has_errors && !before.has_errors {
        return None;
    }
    edits.extend(after.tests.iter().map(|(_, range)| (range.clone(), String::new())));
    for (scope, range) in &before.tests {
        let end = after.scope_ends.get(scope).copied().unwrap_or(new.len());
        edits.push((end..end, format!("\n{}\n", &old[range.clone()])));
    }
    Some(Merged { text: syntax::apply(new, edits), only_adds_tests, added_tests })
}

/// Whether the module above this file declares it under `#[cfg(test)]`.
pub fn is_test_module(path: &str, read: &dyn Fn(&str) -> Option<String>) -> bool {
    let module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")).unwrap_or(path);
    let folder = parent(module);
    let declaration = format!("mod {};", file_name(module));
    let parents = ["mod.rs", "lib.rs", "main.rs"].map(|name| join(folder, name));
    let sources = parents.into_iter().chain([format!("{folder}.rs")]).filter_map(|path| read(&path));
    sources.filter(|source| source.contains(&declaration)).any(|source| {
        let tests = Outline::of(&source).map(|outline| outline.tests).unwrap_or_default();
        tests.into_iter().any(|(_, range)| source[range].ends_with(&declaration))
    })
}

/// The code in a doc comment, with its fences.
fn examples(docs: &str) -> Vec<&str> {
    let mut inside = false;
    let lines = docs.lines().map(str::trim).filter(|line| {
        let is_fence = line.contains("```");
        inside ^= is_fence;
        inside || is_fence
    });
    lines.collect()
}

/// A test, a helper, or the head of a test module.
struct Piece {
    /// With its scope, and without its layout.
    text: String,
    /// Its name, if it is a test function.
    test: Option<String>,
    shadows_assertion: bool,
}

impl Piece {
    /// Whether adding it leaves the other tests as they were.
    fn is_harmless(&self, file_had_tests: bool) -> bool {
        !self.shadows_assertion && (self.test.is_some() || !file_had_tests)
    }
}

#[derive(Default)]
struct Outline {
    /// The outermost items that are about tests, with the module or `impl` that holds each.
    tests: Vec<(String, Range<usize>)>,
    pieces: Vec<Piece>,
    scope_ends: HashMap<String, usize>,
    /// Each item's doc comment. One that has none has an empty range at its start.
    docs: BTreeMap<String, Range<usize>>,
    is_all_tests: bool,
    has_errors: bool,
}

impl Outline {
    fn of(source: &str) -> Option<Self> {
        let tree = syntax::parse(tree_sitter_rust::LANGUAGE, source)?;
        let mut outline = Self { has_errors: tree.root_node().has_error(), ..Self::default() };
        outline.scope_ends.insert(String::new(), source.len());
        outline.docs.insert("!".into(), 0..0);
        outline.visit(tree.root_node(), "", false, source, 0);
        Some(outline)
    }

    fn visit(&mut self, list: Node, scope: &str, in_tests: bool, source: &str, depth: usize) {
        let mut lead: Vec<Node> = Vec::new();
        for node in children(list) {
            let code = text(node, source);
            match node.kind() {
                "line_comment" | "block_comment" if code.starts_with("//!") => {
                    let docs = self.docs.entry(format!("{scope}!")).or_insert(0..0);
                    let start = if docs.end == 0 { node.start_byte() } else { docs.start };
                    *docs = start..node.end_byte();
                }
                "attribute_item" => lead.push(node),
                "line_comment" | "block_comment" => lead.extend(code.starts_with("///").then_some(node)),
                "inner_attribute_item" if depth == 0 && is_only_for_tests(code) => self.is_all_tests = true,
                _ => self.item(node, &std::mem::take(&mut lead), scope, in_tests, source, depth),
            }
        }
    }

    /// `lead` is the item's attributes and doc comments.
    fn item(&mut self, node: Node, lead: &[Node], scope: &str, in_tests: bool, source: &str, depth: usize) {
        let start = lead.first().unwrap_or(&node).start_byte();
        let attributes =
            || lead.iter().filter(|it| it.kind() == "attribute_item").map(|it| text(*it, source));
        let name = field(node, "name", source);
        let is_test = attributes().any(marks_test);
        let shadows_assertion = node.kind() == "macro_definition"
            && ["assert", "assert_eq", "assert_ne", "debug_assert", "panic", "matches"].contains(&name);
        let is_about_tests = is_test || shadows_assertion || attributes().any(is_only_for_tests);
        let body = node
            .child_by_field_name("body")
            .filter(|body| body.kind() == "declaration_list" && depth < DEEPEST);
        let key = format!(
            "{scope}/{} {name}{} {}",
            node.kind(),
            field(node, "trait", source),
            field(node, "type", source)
        );
        if is_about_tests && !in_tests {
            self.tests.push((scope.into(), start..node.end_byte()));
        }
        if is_about_tests || in_tests {
            let end = body.map_or(node.end_byte(), |body| body.start_byte());
            let words: Vec<&str> = source[start..end].split_whitespace().collect();
            self.pieces.push(Piece {
                text: format!("{scope} {}", words.join(" ")),
                test: is_test.then(|| name.into()),
                shadows_assertion,
            });
        } else {
            let mut comments = lead.iter().filter(|it| it.kind() == "line_comment");
            let first = comments.next();
            let docs =
                first.map(|first| first.start_byte()..comments.next_back().unwrap_or(first).end_byte());
            self.docs.entry(key.clone()).or_insert(docs.unwrap_or(start..start));
        }
        if let Some(body) = body {
            if !is_about_tests && !in_tests {
                self.scope_ends.entry(key.clone()).or_insert(body.end_byte().saturating_sub(1));
            }
            self.visit(body, &key, in_tests || is_about_tests, source, depth + 1);
        }
    }
}

/// `#[test]`, `#[tokio::test]`, `#[rstest]` and the like.
fn marks_test(attribute: &str) -> bool {
    let path =
        attribute.trim_start_matches(['#', '[', ' ']).split(['(', ']', '=']).next().unwrap_or_default();
    let name = path.rsplit("::").next().unwrap_or(path).trim();
    ["test", "rstest", "test_case", "quickcheck", "proptest", "wasm_bindgen_test"].contains(&name)
}

fn is_only_for_tests(attribute: &str) -> bool {
    let packed: String = attribute.chars().filter(|c| !c.is_whitespace() && *c != '!').collect();
    let required = packed.strip_prefix("#[cfg(all(").unwrap_or_default().split(',');
    packed == "#[cfg(test)]"
        || required.map(|part| part.trim_end_matches([')', ']'])).any(|part| part == "test")
}
