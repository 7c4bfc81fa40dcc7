//! Parsing source with tree-sitter, and replacing parts of it.

use std::ops::{ControlFlow, Range};
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// An effort is counted in the parser's progress reports, each a hundred steps. Ordinary source of several megabytes
/// stays below this one.
const EFFORT_LIMIT: usize = 100_000;

pub fn parse(language: impl Into<Language>, source: &str) -> Option<Tree> {
    parse_within(language, source, EFFORT_LIMIT)
}

/// `None` if it takes more than this `effort`.
pub fn parse_within(language: impl Into<Language>, source: &str, effort: usize) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    let mut reports = 0..effort;
    let mut progress =
        |_: &ParseState| reports.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(
        &mut |at, _| source.as_bytes().get(at..).unwrap_or_default(),
        None,
        Some(options),
    )
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The node and all below it, in the order of the source, without those below a node that `stops`.
pub fn descendants<'t>(node: Node<'t>, stops: impl Fn(Node) -> bool) -> Vec<Node<'t>> {
    let mut found = Vec::new();
    let mut waiting = vec![node];
    while let Some(node) = waiting.pop() {
        found.push(node);
        if !stops(node) {
            waiting.extend(children(node).into_iter().rev());
        }
    }
    found
}

pub fn text<'s>(node: Node, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub fn field<'s>(node: Node, name: &str, source: &'s str) -> &'s str {
    node.child_by_field_name(name).map_or("", |child| text(child, source))
}

/// A range of the source, and what takes its place.
pub type Edit = (Range<usize>, String);

/// An edit that overlaps an earlier one is dropped.
pub fn apply(source: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut edited = String::new();
    let mut copied = 0;
    for (range, replacement) in edits {
        if let Some(between) = source.get(copied..range.start) {
            edited.push_str(between);
            edited.push_str(&replacement);
            copied = range.end;
        }
    }
    edited + source.get(copied..).unwrap_or_default()
}
