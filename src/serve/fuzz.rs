//! The fuzz target for a model's text on its way to the page or an editor.

use super::{acp, page};
use serde_json::Value;
use std::path::Path;

/// The same text as Markdown, and as the hunks of a diff.
pub fn shown_text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    require_web_links(&serde_json::json!(page::markdown::tree(&text)));
    acp::calls::hunk_diffs(Path::new("file"), &text);
}

fn require_web_links(node: &Value) {
    let is_web = |link: &str| ["https://", "http://", "mailto:"].iter().any(|start| link.starts_with(start));
    assert!(node["href"].as_str().is_none_or(is_web));
    node["children"].as_array().into_iter().flatten().for_each(require_web_links);
}
