//! A pruned tree as a model reads it: one line per control, bounded, saying what it left out.

use super::ids::Ids;
use super::{Handle, Node, Role, walk};
use crate::sys::text::{clip, count, inert};
use serde_json::{Value, json};

/// The bytes shown of a name or value, and of the value of a control that was asked for by id.
const MAX_TEXT_BYTES: usize = 300;
const MAX_EXPANDED_BYTES: usize = 16_000;
const MAX_FOUND: usize = 50;
/// A web page's lines may be whole sentences, so each counts as one control for so many of its bytes.
const PAGE_BYTES_PER_NODE: usize = 12;
/// The share of a tree's limit that one list of bare options, such as a palette, may take unless it is expanded.
const OPTIONS_SHARE: usize = 10;
const OCR_NOTE: &str = "What is under `ocr` was read from pixels. It may be misread, and may lack short texts such as single digits.";

#[derive(Clone, Copy)]
pub struct Limits {
    pub depth: usize,
    pub nodes: usize,
}

#[cfg(test)]
impl Default for Limits {
    fn default() -> Self {
        Self { depth: 8, nodes: 500 }
    }
}

/// Text from an application on one line and in quotes, so that it cannot pass for another control.
pub fn quoted(text: &str, bytes: usize) -> String {
    let escaped = clip(text, bytes).replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", inert(&escaped.replace('\n', "\\n").replace('\t', "\\t")))
}

/// A row of plain cells takes one line, and its cells none.
pub fn is_flat(node: &Node) -> bool {
    let plain = |cell: &Node| cell.role == Role::Cell && cell.children.is_empty();
    node.role == Role::Row && node.children.iter().all(plain)
}

/// The children that get lines. The empty cells of a sheet can be aimed at, but are not listed.
fn listed(node: &Node) -> Vec<&Node> {
    let blank = |cell: &Node| cell.is_blank_cell() && !cell.states.focused;
    node.children.iter().filter(|child| !is_flat(node) && !blank(child)).collect()
}

/// What a line says of a control, without its id and the focus.
pub fn describe(node: &Node) -> String {
    describe_up_to(node, MAX_TEXT_BYTES)
}

/// The same without the role.
pub fn details(node: &Node) -> String {
    append_details(String::new(), node, MAX_TEXT_BYTES).trim_start().into()
}

fn describe_up_to(node: &Node, bytes: usize) -> String {
    append_details(node.role.to_string(), node, bytes)
}

fn append_details(mut line: String, node: &Node, bytes: usize) -> String {
    if is_flat(node) {
        let cells: Vec<&str> = node.children.iter().map(Node::text).collect();
        line += &format!(" {}", quoted(&cells.join(" | "), bytes));
    } else if !node.name.is_empty() {
        line += &format!(" {}", quoted(&node.name, bytes));
    }
    if let Some(value) = node.value.as_ref().filter(|value| !value.is_empty() && **value != node.name) {
        let number = value.len() < 20 && value.parse::<f64>().is_ok() && node.role != Role::Field;
        line += &format!(" = {}", if number { value.clone() } else { quoted(value, bytes) });
        if value.len() > bytes {
            line += &format!(" ({})", count(value.chars().count(), "character"));
        }
    }
    if let Some(placeholder) = &node.placeholder {
        line += &format!(" placeholder {}", quoted(placeholder, bytes));
    }
    states(node).fold(line, |line, state| line + " " + state)
}

fn states(node: &Node) -> impl Iterator<Item = &'static str> {
    let states = node.states;
    [
        (states.checked, "checked"),
        (states.mixed, "mixed"),
        (states.selected, "selected"),
        (states.expanded, "expanded"),
        (states.collapsed, "collapsed"),
        (states.invalid, "invalid"),
        (states.modal, "modal"),
        (states.ocr, "ocr"),
        (node.role == Role::Field && !states.editable && !states.disabled, "read-only"),
        (node.is_disabled() && !node.role.is_passive(), "disabled"),
    ]
    .into_iter()
    .filter_map(|(holds, word)| holds.then_some(word))
}

pub fn line(node: &Node, ids: &mut Ids) -> String {
    let focused = if node.states.focused && !node.role.is_passive() { " focused" } else { "" };
    format!("{} {}{focused}", ids.of(node), describe(node))
}

/// Whole windows. Dialogs have first call on the limit of nodes.
pub fn tree<'a>(windows: impl IntoIterator<Item = &'a Node>, ids: &mut Ids, limits: Limits) -> String {
    let windows: Vec<&Node> = windows.into_iter().collect();
    let by_length = windows.iter().any(|window| window.is_page());
    let size = |node: &Node, max_children| Truncation { max_children, limits, by_length }.size(node, 1);
    let fit = |nodes: &[&Node], room: usize| {
        let widths: Vec<usize> = (1..=limits.nodes).collect();
        widths
            .partition_point(|max_children| {
                nodes.iter().map(|node| size(node, *max_children)).sum::<usize>() <= room
            })
            .max(1)
    };
    let (dialogs, others): (Vec<&Node>, Vec<&Node>) =
        windows.iter().partition(|node| node.role != Role::Window);
    let in_dialogs = fit(&dialogs, limits.nodes);
    let used: usize = dialogs.iter().map(|node| size(node, in_dialogs)).sum();
    let in_others = fit(&others, limits.nodes.saturating_sub(used));
    let mut lines = Vec::new();
    for window in &windows {
        let max_children = if window.role == Role::Window { in_others } else { in_dialogs };
        Truncation { max_children, limits, by_length }.write(window, 1, 0, ids, &mut lines);
    }
    lines.extend(windows.into_iter().find_map(ocr_note));
    lines.join("\n")
}

fn ocr_note(window: &Node) -> Option<String> {
    window.walk().any(|node| node.states.ocr).then(|| OCR_NOTE.into())
}

/// One control with all its text and what it holds, or with `from` its children from that one on.
pub fn expanded(node: &Node, from: Option<&Handle>, ids: &mut Ids, limits: Limits) -> String {
    let skipped = node.children.iter().position(|child| Some(&child.handle) == from).unwrap_or(0);
    let role = if is_flat(node) { Role::Group } else { node.role };
    let part = Node { role, children: node.children[skipped..].to_vec(), ..node.clone() };
    let text = tree([&part], ids, limits);
    let first = format!("{} {}", ids.of(node), describe_up_to(node, MAX_EXPANDED_BYTES));
    text.split_once('\n').map_or(first.clone(), |(_, rest)| format!("{first}\n{rest}"))
}

/// The controls that mention `text`, each with the way to it.
pub fn found(windows: &[Node], text: &str, ids: &mut Ids) -> String {
    fn search<'a>(node: &'a Node, text: &str, path: &mut Vec<&'a str>, hits: &mut Vec<(&'a Node, String)>) {
        let mentions =
            |node: &Node| [&node.name, node.text()].iter().any(|s| s.to_lowercase().contains(text));
        if mentions(node) || node.role.to_string() == text || (is_flat(node) && node.walk().any(mentions)) {
            hits.push((
                node,
                path.iter().filter(|name| !name.is_empty()).copied().collect::<Vec<_>>().join(" > "),
            ));
        }
        path.push(&node.name);
        node.children.iter().filter(|_| !is_flat(node)).for_each(|child| search(child, text, path, hits));
        path.pop();
    }
    let mut hits = Vec::new();
    windows.iter().for_each(|window| search(window, &text.trim().to_lowercase(), &mut Vec::new(), &mut hits));
    let mut lines: Vec<String> = (hits.iter().take(MAX_FOUND))
        .map(|(node, path)| {
            let own = match path.as_str() {
                "" => line(node, ids),
                path => format!("{} in {}", line(node, ids), quoted(path, MAX_TEXT_BYTES)),
            };
            // A row is most often looked for to use one of its controls.
            let controls = node.children.iter().filter(|it| node.role == Role::Row && it.role != Role::Cell);
            controls.fold(own, |lines, control| format!("{lines}\n {}", line(control, ids)))
        })
        .collect();
    match hits.len() {
        0 => lines.push(format!("No control mentions {}.", quoted(text, MAX_TEXT_BYTES))),
        n if n > MAX_FOUND => lines.push(format!("… {} more; use a longer text", n - MAX_FOUND)),
        _ => {}
    }
    let unread: usize = walk(windows).map(|node| node.unread).sum();
    lines.extend((unread > 0).then(|| format!("… {unread} rows are too far down to search; scroll to them")));
    lines.extend(windows.iter().find_map(ocr_note));
    lines.join("\n")
}

/// The tree for `--json`.
pub fn data(node: &Node, ids: &mut Ids) -> Value {
    let states: Vec<&str> = states(node).chain(node.states.focused.then_some("focused")).collect();
    let id = ids.of(node);
    let children: Vec<Value> = node.children.iter().map(|child| data(child, ids)).collect();
    json!({
        "id": id, "role": node.role, "name": node.name, "value": node.value, "states": states,
        "unread": node.unread, "children": children,
    })
}

/// A way to cut a tree: no control lists more than `max_children` children, so a long list is what gives
/// way, and not the buttons that follow it.
struct Truncation {
    max_children: usize,
    limits: Limits,
    /// A line counts by its length, and not as one.
    by_length: bool,
}

impl Truncation {
    /// The children that are shown, and the others.
    fn split<'a>(&self, node: &'a Node, depth: usize) -> (Vec<&'a Node>, Vec<&'a Node>) {
        let children = listed(node);
        let is_bare = |child: &&Node| child.role == Role::Option && child.children.is_empty();
        let room = match depth {
            _ if depth >= self.limits.depth => 0,
            2.. if children.iter().all(is_bare) => {
                self.max_children.min(self.limits.nodes.div_ceil(OPTIONS_SHARE))
            }
            _ => self.max_children,
        };
        let end = (room / 4).min(5);
        let mut shown = Vec::new();
        let mut cut = Vec::new();
        for (at, child) in children.iter().enumerate() {
            let fits = at < room - end || at + end >= children.len();
            let stays = fits || child.walk().any(|inner| inner.role == Role::Dialog);
            if stays { shown.push(*child) } else { cut.push(*child) }
        }
        (shown, cut)
    }

    /// A dialog inside a window is given the depth of one that stands alone.
    fn below(child: &Node, depth: usize) -> usize {
        if child.role == Role::Dialog { 1 } else { depth + 1 }
    }

    fn size(&self, node: &Node, depth: usize) -> usize {
        let (shown, _) = self.split(node, depth);
        let own = if self.by_length { describe(node).len().div_ceil(PAGE_BYTES_PER_NODE) } else { 1 };
        own + shown.iter().map(|child| self.size(child, Self::below(child, depth))).sum::<usize>()
    }

    fn write(&self, node: &Node, depth: usize, indent: usize, ids: &mut Ids, lines: &mut Vec<String>) {
        lines.push(format!("{:indent$}{}", "", line(node, ids)));
        let (shown, cut) = self.split(node, depth);
        let mut shown = shown.into_iter().peekable();
        for child in &node.children {
            if shown.next_if(|next| next.handle == child.handle).is_some() {
                self.write(child, Self::below(child, depth), indent + 1, ids, lines);
            } else if node.unread == 0 && cut.first().is_some_and(|first| first.handle == child.handle) {
                let rest = ids.of_rest(node, child);
                lines.push(format!("{:indent$} … {} more; expand {rest}", "", cut.len()));
            }
        }
        if node.unread > 0 {
            let more = node.unread + cut.len();
            lines.push(format!("{:indent$} … {more} more; use find, scroll, or expand {}", "", ids.of(node)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::build::*;
    use crate::desktop::tree::find;
    use crate::desktop::tree::ids::IdTarget;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn options(n: usize) -> impl Iterator<Item = Node> {
        (0..n).map(|n| leaf(Role::Option, &format!("row {n}")))
    }

    #[test]
    fn a_long_list_gives_way_to_the_button_after_it_and_to_a_dialog() {
        let list = node(Role::List, "", (0..5000).map(|_| leaf(Role::Button, "Open")));
        let main = node(Role::Window, "W", [list, leaf(Role::Button, "Save")]);
        let dialog = node(Role::Dialog, "D", (0..300).map(|_| leaf(Role::Button, "Yes")));
        let text = tree(&[main, dialog], &mut Ids::default(), Limits::default());
        assert_eq!(text.lines().count(), 501);
        assert_eq!(text.matches("\"Yes\"").count(), 300);
        assert!(text.contains("button \"Save\"") && text.contains("… 4804 more; expand"), "{text}");
    }

    #[test]
    fn a_list_of_bare_options_takes_a_tenth_of_the_limit() {
        let main = node(Role::Window, "W", [node(Role::List, "", options(5000))]);
        let text = tree(&[main], &mut Ids::default(), Limits::default());
        assert!(text.contains("… 4950 more; expand"), "{text}");
    }

    #[test]
    fn depth_is_cut_but_not_on_the_way_to_a_dialog() {
        let nest = |inner| (0..12).fold(inner, |inner, _| node(Role::Group, "g", [inner]));
        let dialog = node(Role::Dialog, "D", [leaf(Role::Button, "Yes")]);
        let window = node(Role::Window, "W", [nest(leaf(Role::Button, "Deep")), nest(dialog)]);
        let text = tree([&window], &mut Ids::default(), Limits::default());
        assert!(!text.contains("Deep") && text.contains("1 more; expand") && text.contains("Yes"), "{text}");
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn expanding_what_was_cut_reaches_every_control(
            sizes in prop::collection::vec(0usize..60, 1..8),
            nodes in 4usize..40,
        ) {
            let windows = [node(Role::Window, "W", sizes.iter().map(|n| node(Role::List, "", options(*n))))];
            let mut ids = Ids::default();
            let limits = Limits { depth: 2, nodes };
            let mut pages = vec![tree(&windows, &mut ids, limits)];
            let mut seen = std::collections::HashSet::new();
            while let Some(page) = pages.pop() {
                prop_assert!(page.lines().filter(|line| !line.contains('…')).count() <= nodes);
                for line in page.lines() {
                    let Some((_, id)) = line.split_once("expand ") else {
                        seen.insert(line.split_whitespace().next().unwrap().to_owned());
                        continue;
                    };
                    let Some(IdTarget::Rest { of, from }) = ids.get(id.parse().unwrap()) else { panic!("{line}") };
                    pages.push(expanded(find(&windows, &of).unwrap(), Some(&from), &mut ids, limits));
                }
            }
            prop_assert_eq!(seen.len(), walk(&windows).count());
        }

        #[test]
        fn no_text_makes_a_second_line(name in "(?s).{0,30}") {
            let line = describe(&Node { value: Some(format!("{name}\r\n")), ..leaf(Role::Field, &name) });
            prop_assert!(!line.contains(char::is_control));
        }
    }
}
