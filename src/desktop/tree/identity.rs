//! What the id of a row, or of a control in one, stands for. A handle is not enough there: many toolkits name a row
//! by its place, and pages and long lists show one record after another in the same controls.

use super::{Handle, Node, Role, path};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// A cell that is far from view is read for its name alone, and must come out the same.
fn words(node: &Node) -> &str {
    if node.text().is_empty() { &node.name } else { node.text() }
}

/// For rows whose handles are their places in `container`. Each is known by all that it says, wherever it moves.
/// Rows that say the same are known by their places too, for as long as there are just as many of them.
#[cfg_attr(target_os = "macos", allow(dead_code))]
pub fn by_content(container: &Handle, rows: &mut [Node]) {
    fn assign(node: &mut Node, identity: u64) {
        node.identity = Some(identity);
        for (index, child) in node.children.iter_mut().enumerate() {
            assign(child, hash((identity, index)));
        }
    }
    let content = |row: &Node| hash((container, row.walk().map(words).collect::<Vec<_>>()));
    let contents: Vec<u64> = rows.iter().map(content).collect();
    let mut counts: HashMap<u64, usize> = HashMap::new();
    contents.iter().for_each(|content| *counts.entry(*content).or_default() += 1);
    for (row, content) in rows.iter_mut().zip(contents) {
        let count = counts[&content];
        let identity = if count == 1 { content } else { hash((content, count, &row.handle)) };
        assign(row, identity);
    }
}

/// For a row with a handle of its own, or a text read from pixels. It is another one once it begins with other
/// words. The rest of it, such as a status or an amount, may change.
pub fn by_first_words(row: &mut Node) {
    fn assign(node: &mut Node, first_words: u64) {
        node.identity = node.identity.or(Some(hash((&node.handle, first_words))));
        node.children.iter_mut().for_each(|child| assign(child, first_words));
    }
    // A row that holds controls is named by its cells, with bars between them.
    let cells = row.children.iter().filter(|child| child.role == Role::Cell).map(words);
    let first = row.name.split(" | ").chain(cells).find(|text| text.contains(char::is_alphabetic));
    if let Some(first_words) = first.map(hash) {
        assign(row, first_words);
    }
}

/// Each control of the row in which `edited` was given a text, as it was and as it is. Empty if anything else in
/// that place has changed, as when the table has sorted itself.
pub fn after_edit<'a>(before: &'a [Node], after: &'a [Node], edited: &Handle) -> Vec<(&'a Node, &'a Node)> {
    let row = |tree| path(tree, edited).into_iter().rfind(|node| node.role == Role::Row);
    let Some((was, is)) = row(before).zip(row(after)) else { return Vec::new() };
    let pairs: Vec<_> = was.walk().zip(is.walk()).collect();
    let is_same = |(was, is): &(&Node, &Node)| {
        was.handle == is.handle && (was.handle == *edited || words(was) == words(is))
    };
    let has_moved = is.identity.is_some() && super::walk(before).any(|node| node.identity == is.identity);
    if pairs.iter().all(is_same) && !has_moved { pairs } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::build::*;
    use crate::desktop::tree::ids::Ids;

    /// Rows whose handles are their places. Their cells are separated by spaces.
    fn table(rows: &[&str]) -> Vec<Node> {
        let row = |(place, text): (usize, &&str)| {
            let cell = |(column, text)| Node {
                handle: format!("{place} {column}").into(),
                ..leaf(Role::Cell, text)
            };
            Node {
                handle: place.to_string().into(),
                ..node(Role::Row, "", text.split(' ').enumerate().map(cell))
            }
        };
        let mut rows: Vec<Node> = rows.iter().enumerate().map(row).collect();
        by_content(&"table".into(), &mut rows);
        rows
    }

    /// The place that each id of `before` finds in `after`.
    fn places(before: &[&str], after: &[&str]) -> Vec<Option<usize>> {
        let mut ids = Ids::default();
        let given: Vec<u32> = table(before).iter().map(|row| ids.of(row)).collect();
        let after = table(after);
        given.iter().map(|id| ids.find(*id, &after).map(|row| row.handle.parse().unwrap())).collect()
    }

    #[test]
    fn an_id_follows_its_row() {
        assert_eq!(places(&["a", "b", "c"], &["c", "b"]), [None, Some(1), Some(0)]);
    }

    #[test]
    fn an_id_never_passes_to_a_row_that_said_the_same() {
        assert_eq!(places(&["a", "a"], &["a"]), [None, None]);
        assert_eq!(places(&["a", "a"], &["a", "a", "b"]), [Some(0), Some(1)]);
    }

    #[test]
    fn an_edit_keeps_the_ids_of_a_row_only_if_it_stays_in_its_place() {
        let kept = |after| after_edit(&table(&["a 1", "b 1"]), &table(after), &"0 0".into()).len();
        assert_eq!(kept(&["c 1", "b 1"]), 3);
        assert_eq!(kept(&["b 1", "c 1"]), 0);
    }
}
