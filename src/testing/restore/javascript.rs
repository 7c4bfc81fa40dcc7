//! Puts back what vitest reads from files that have another job too: the `test` key of Vite's
//! settings, and tests inside a source file.

use super::paths;
use crate::sys::syntax::{self, descendants, field};
use std::ops::Range;
use tree_sitter::Node;

/// `None` if the old part has no place in the new file.
pub fn vite_config(old: &str, new: &str) -> Option<String> {
    restore(old, new, "test: undefined", |node, source| {
        let key = match node.kind() {
            "pair" => field(node, "key", source).trim_matches(['"', '\'']),
            "shorthand_property_identifier" => syntax::text(node, source),
            _ => "",
        };
        key == "test"
    })
}

pub fn inline_tests(old: &str, new: &str) -> Option<String> {
    restore(old, new, "", |node, source| {
        node.kind() == "if_statement" && field(node, "condition", source).contains("import.meta.vitest")
    })
}

/// Whether the settings of jest or vitest, in a folder above this file, have it loaded before the tests.
pub fn is_setup_file(path: &str, read: &dyn Fn(&str) -> Option<String>) -> bool {
    const KEYS: [&str; 3] = ["setupFiles", "globalSetup", "testEnvironment"];
    const ENDINGS: [&str; 6] = ["js", "cjs", "mjs", "ts", "mts", "json"];
    let name = paths::file_name(path);
    let module = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let stems = ["jest.config", "vitest.config", "vite.config"].into_iter();
    let files = stems
        .flat_map(|stem| ENDINGS.map(|ending| format!("{stem}.{ending}")))
        .chain(["package.json".into()]);
    let mut settings = files.flat_map(|file| {
        paths::ancestors(paths::parent(path)).filter_map(move |folder| read(&paths::join(folder, &file)))
    });
    settings.any(|text| {
        let values = KEYS.iter().flat_map(|key| text.split(key).skip(1));
        // A value ends at the next key.
        let values = values.filter_map(|rest| rest.split(':').nth(1));
        values
            .flat_map(|value| value.split(['"', '\'']))
            .any(|word| word.contains('/') && [name, module].contains(&paths::file_name(word)))
    })
}

/// Parts are matched by their order, and `nothing` takes the place of one that was added.
fn restore(old: &str, new: &str, nothing: &str, is_part: fn(Node, &str) -> bool) -> Option<String> {
    let parts = |source: &str| -> Option<Vec<Range<usize>>> {
        // The grammar recovers from TypeScript's annotations.
        let tree = syntax::parse(tree_sitter_javascript::LANGUAGE, source)?;
        let nodes = descendants(tree.root_node(), |node| is_part(node, source));
        Some(nodes.into_iter().filter(|node| is_part(*node, source)).map(|node| node.byte_range()).collect())
    };
    let originals = parts(old)?;
    let places = parts(new)?;
    if places.len() < originals.len() {
        return None;
    }
    let texts = originals.into_iter().map(|range| &old[range]).chain(std::iter::repeat(nothing));
    Some(syntax::apply(new, places.into_iter().zip(texts.map(String::from)).collect()))
}
