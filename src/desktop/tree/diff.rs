//! What changed between two readings of a tree, in the lines that a model is told.

use super::ids::Ids;
use super::render::{self, Limits, is_flat, quoted};
use super::{Handle, Node, Role, States};
use regex::Regex;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

/// How many of the controls that went, or that are counted together, are named.
const MAX_NAMED: usize = 6;
/// When more controls than this have only been selected or disabled, or the reverse, they share one line.
const MAX_FLIPPED: usize = 8;

#[derive(Default)]
pub struct Diff<'a> {
    pub opened: Vec<&'a Node>,
    pub closed: Vec<&'a Node>,
    pub added: Vec<&'a Node>,
    pub changed: Vec<&'a Node>,
    /// What a changed control lost, since its line is silent on a missing tick or value.
    lost: HashMap<&'a Handle, &'static str>,
    /// Those of `changed` that have only been selected or disabled, or the reverse, with the word for that.
    flipped: HashMap<&'a Handle, &'static str>,
    pub gone: Vec<&'a Node>,
    /// Containers whose items have changed places, each with its items in their new order.
    reordered: Vec<(&'a Node, Vec<&'a str>)>,
}

/// A time with seconds, and around it no word longer than those of a short date.
static CLOCK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let date = r"(?:[0-9 ,./-]|(?-u:\b)(?:[A-Z][a-z]{2}|[AP]M|UTC|Time:))*";
    Regex::new(&format!("^{date}[0-9]:[0-9]{{2}}:[0-9]{{2}}{date}$")).ok()
});

fn is_clock(node: &Node) -> bool {
    matches!(node.role, Role::Label | Role::Status)
        && node.name.contains(':')
        && CLOCK.as_ref().is_some_and(|clock| clock.is_match(&node.name))
}

/// What a control says, as two readings are compared. All clocks say the same.
fn describe(node: &Node) -> String {
    if is_clock(node) { "a clock".into() } else { render::describe(node) }
}

/// The focus is no part of it: a click that only moves the focus has done nothing.
pub fn diff<'a>(before: &'a [Node], after: &'a [Node]) -> Diff<'a> {
    let only_in = |these: &'a [Node], those: &[Node]| -> (Vec<&'a Node>, Vec<&'a Node>) {
        these
            .iter()
            .partition(|one| one.role.is_window() && those.iter().all(|other| other.handle != one.handle))
    };
    let (opened, new) = only_in(after, before);
    let (closed, old) = only_in(before, after);
    let old = lines(old);
    let new = lines(new);
    let index = |nodes: &[&'a Node]| -> HashMap<&'a Handle, &'a Node> {
        nodes.iter().map(|node| (&node.handle, *node)).collect()
    };
    let was = index(&old);
    let is = index(&new);
    let mut diff = Diff { opened, closed, ..Diff::default() };
    // Some toolkits make a control again to redraw it. If it says the same, nothing has changed.
    let mut gone: HashMap<String, Vec<&Node>> = HashMap::new();
    for node in old.iter().filter(|node| !is.contains_key(&node.handle)) {
        gone.entry(describe(node)).or_default().push(node);
    }
    // The items of a page's list stand among the other texts of whatever holds it.
    let is_page = after.iter().any(Node::is_page);
    for node in new {
        let earlier = was.get(&node.handle).filter(|_| is_list(node) || (is_page && !is_flat(node)));
        diff.reordered
            .extend(earlier.and_then(|earlier| new_order(earlier, node)).map(|order| (node, order)));
        match was.get(&node.handle) {
            Some(earlier) if describe(earlier) != describe(node) || earlier.value != node.value => {
                diff.changed.push(node);
                diff.flipped.extend(flip(earlier, node).map(|state| (&node.handle, state)));
                diff.lost.extend(loss(earlier, node).map(|loss| (&node.handle, loss)));
            }
            Some(_) => {}
            None if node.role.is_passive() && gone.get_mut(&describe(node)).and_then(Vec::pop).is_some() => {}
            None => diff.added.push(node),
        }
    }
    let went = |node: &&Node| {
        gone.get(&describe(node)).is_some_and(|same| same.iter().any(|n| n.handle == node.handle))
    };
    diff.gone = old.into_iter().filter(|node| !is.contains_key(&node.handle)).filter(went).collect();
    diff.gone = rows_removed(&diff.gone, &diff.changed, &was);
    diff
}

/// Sets the lines of a diff apart from those that the present call brings about.
pub fn since_last_look(changes: Vec<String>) -> Vec<String> {
    let heading = (!changes.is_empty()).then(|| "Since your last look:".to_owned());
    let indented = changes.into_iter().map(|lines| format!(" {}", lines.replace('\n', "\n ")));
    heading.into_iter().chain(indented).collect()
}

/// The first words of each item of a list. A toolkit may make an item again as it moves it.
fn items(list: &Node) -> Vec<&str> {
    let has_words = |text: &&str| text.contains(char::is_alphanumeric);
    list.children.iter().map(|item| item.walk().map(Node::text).find(has_words).unwrap_or_default()).collect()
}

fn is_list(node: &Node) -> bool {
    matches!(node.role, Role::List | Role::Table | Role::Tabs)
}

/// The items of a container in their new order, if some have changed places.
fn new_order<'a>(earlier: &'a Node, now: &'a Node) -> Option<Vec<&'a str>> {
    let mut was = items(earlier);
    let mut is = items(now);
    if was == is {
        return None;
    }
    let mut counts: HashMap<&str, [usize; 2]> = HashMap::new();
    for (side, order) in [&was, &is].into_iter().enumerate() {
        order.iter().for_each(|item| counts.entry(item).or_default()[side] += 1);
    }
    // Where items have come or gone too, only those that nothing else resembles can be followed.
    if counts.values().any(|[before, after]| before != after) {
        was.retain(|item| counts[item] == [1, 1]);
        is.retain(|item| counts[item] == [1, 1]);
    }
    let has_moved = |at: &usize| was[*at] != is[*at];
    let moved = (0..is.len()).find(has_moved)?..=(0..is.len()).rfind(has_moved)?;
    Some(if is_list(now) { items(now) } else { is[moved].to_vec() })
}

/// The state that a control is now in, if being selected or being usable is all that changed.
fn flip(earlier: &Node, now: &Node) -> Option<&'static str> {
    let rest = |it: &Node| States { selected: false, disabled: false, focused: false, ..it.states };
    if earlier.name != now.name || earlier.value != now.value || rest(earlier) != rest(now) || is_flat(now) {
        None
    } else if earlier.states.disabled != now.states.disabled {
        Some(if now.states.disabled { "disabled" } else { "enabled" })
    } else if earlier.states.selected != now.states.selected {
        Some(if now.states.selected { "selected" } else { "deselected" })
    } else {
        None
    }
}

/// Names the first few of some controls, and counts the others.
fn in_brief(nodes: &[&Node]) -> String {
    let brief = |node: &&Node| match node.name.as_str() {
        "" => describe(node),
        name => format!("{} {}", node.role, quoted(name, 40)),
    };
    let mut named: Vec<String> = nodes.iter().take(MAX_NAMED).map(brief).collect();
    named.extend((nodes.len() > MAX_NAMED).then(|| format!("and {} more", nodes.len() - MAX_NAMED)));
    named.join(", ")
}

/// Where an id stands for a place, the row that goes is always the last. This finds the ones whose cells went.
fn rows_removed<'a>(
    gone: &[&'a Node],
    changed: &[&'a Node],
    was: &HashMap<&'a Handle, &'a Node>,
) -> Vec<&'a Node> {
    let cells = |row: &Node| row.children.iter().map(Node::text).collect::<Vec<_>>().join("\t");
    let rows: Vec<&'a Node> = changed.iter().copied().filter(|node| is_flat(node)).collect();
    let staying: HashSet<String> = rows.iter().map(|row| cells(row)).collect();
    let stays = |node: &Node| is_flat(node) && staying.contains(&cells(node));
    if !gone.iter().any(|node| stays(node)) {
        return gone.to_vec();
    }
    let earlier = rows.iter().filter_map(|row| was.get(&row.handle).copied());
    earlier.chain(gone.iter().copied()).filter(|node| !stays(node)).collect()
}

fn loss(earlier: &Node, now: &Node) -> Option<&'static str> {
    let has_value = |node: &Node| node.value.as_ref().is_some_and(|value| !value.is_empty());
    if earlier.states.checked && !now.states.checked && !now.states.mixed {
        Some(" unchecked")
    } else if earlier.is_disabled()
        && !now.is_disabled()
        && !now.role.is_passive()
        && has_value(earlier) == has_value(now)
    {
        Some(" enabled")
    } else {
        (has_value(earlier) && !has_value(now)).then_some(" empty")
    }
}

/// Every node that has a line of its own.
fn lines(nodes: Vec<&Node>) -> Vec<&Node> {
    let mut all = Vec::new();
    for node in nodes {
        all.push(node);
        all.extend(lines(node.children.iter().filter(|_| !is_flat(node)).collect()));
    }
    all
}

impl Diff<'_> {
    pub fn is_empty(&self) -> bool {
        let parts = [&self.opened, &self.closed, &self.added, &self.changed, &self.gone];
        parts.iter().all(|part| part.is_empty()) && self.reordered.is_empty()
    }

    pub fn lines(&self, ids: &mut Ids, limits: Limits) -> Vec<String> {
        let mut lines: Vec<String> =
            self.closed.iter().map(|top| format!("Closed: {}", describe(top))).collect();
        let blank = Node::is_blank_cell;
        let mut listed = self.changed.clone();
        for state in ["selected", "deselected", "enabled", "disabled"] {
            let has_flipped = |node: &Node| self.flipped.get(&node.handle) == Some(&state);
            let flipped: Vec<&Node> = self.changed.iter().copied().filter(|node| has_flipped(node)).collect();
            if flipped.len() > MAX_FLIPPED {
                lines.push(format!("~ now {state}: {}", in_brief(&flipped)));
                listed.retain(|node| !has_flipped(node));
            }
        }
        let changed = listed.iter().map(|node| ('~', node));
        let shown: Vec<_> =
            changed.chain(self.added.iter().filter(|node| !blank(node)).map(|node| ('+', node))).collect();
        lines.extend(shown.iter().take(limits.nodes).map(|(sign, node)| {
            format!("{sign} {}{}", render::line(node, ids), self.lost.get(&node.handle).unwrap_or(&""))
        }));
        if shown.len() > limits.nodes {
            lines.push(format!("… {} more; see gui_dump_tree", shown.len() - limits.nodes));
        }
        for (list, order) in &self.reordered {
            lines.push(format!(
                "~ {} in the order {}",
                render::line(list, ids),
                quoted(&order.join(" | "), 300)
            ));
        }
        let gone: Vec<&Node> = self.gone.iter().copied().filter(|node| !node.is_blank_cell()).collect();
        if !gone.is_empty() {
            lines.push(format!("- {}", in_brief(&gone)));
        }
        if !self.opened.is_empty() {
            lines.push(format!("Opened:\n{}", render::tree(self.opened.iter().copied(), ids, limits)));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::build::*;

    #[test]
    fn changes_are_told_and_a_new_dialog_is_shown_whole() {
        let before = [node(Role::Window, "W", [leaf(Role::Checkbox, "A"), leaf(Role::Button, "B")])];
        let mut after = before.to_vec();
        after[0].children[0].states.checked = true;
        after[0].children[1] = leaf(Role::Label, "Saved");
        after.push(node(Role::Dialog, "D", [leaf(Role::Button, "OK")]));
        let expected = [
            "~ 1 checkbox \"A\" checked",
            "+ 2 label \"Saved\"",
            "- button \"B\"",
            "Opened:\n3 dialog \"D\"\n 4 button \"OK\"",
        ];
        assert_eq!(diff(&before, &after).lines(&mut Ids::default(), Limits::default()), expected);
    }

    #[test]
    fn a_tick_or_a_text_that_went_is_said() {
        let after = [node(Role::Window, "W", [leaf(Role::Checkbox, "A"), leaf(Role::Cell, "B")])];
        let mut before = after.clone();
        before[0].children[0].states.checked = true;
        before[0].children[1].value = Some("text".into());
        let lines = diff(&before, &after).lines(&mut Ids::default(), Limits::default());
        assert_eq!(lines, ["~ 1 checkbox \"A\" unchecked", "~ 2 cell \"B\" empty"]);
    }

    #[test]
    fn the_cells_of_a_large_selection_are_counted_unless_their_text_changed() {
        let before = [node(
            Role::Window,
            "W",
            ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J"].map(|name| leaf(Role::Cell, name)),
        )];
        let mut after = before.clone();
        after[0].children.iter_mut().for_each(|cell| cell.states.selected = true);
        after[0].children[4].value = Some("text".into());
        let lines = diff(&before, &after).lines(&mut Ids::default(), Limits::default());
        assert_eq!(
            lines,
            [
                r#"~ now selected: cell "A", cell "B", cell "C", cell "D", cell "F", cell "G", and 3 more"#,
                "~ 1 cell \"E\" = \"text\" selected"
            ]
        );
    }

    #[test]
    fn the_row_that_was_removed_is_named_though_ids_stand_for_places() {
        let row = |name: &str| node(Role::Row, "", [leaf(Role::Cell, name)]);
        let before = [node(Role::Window, "W", [row("Cem"), row("Dee")])];
        let mut after = before.clone();
        after[0].children.pop();
        after[0].children[0].children[0].name = "Dee".into();
        let lines = diff(&before, &after).lines(&mut Ids::default(), Limits::default());
        assert_eq!(lines, ["~ 1 row \"Dee\"", "- row \"Cem\""]);
    }

    #[test]
    fn a_tick_of_a_clock_is_no_change_but_a_message_with_a_time_is() {
        let differs = |earlier: &str, now: &str| {
            let before = [node(Role::Window, "W", [leaf(Role::Label, earlier)])];
            let mut after = before.clone();
            after[0].children[0].name = now.into();
            !diff(&before, &after).is_empty()
        };
        assert!(!differs("Fri 1 Jan 9:41:07 AM", "Fri 1 Jan 9:41:08 AM"));
        assert!(differs("Saved at 09:41:07", "Saved at 09:41:08"));
        assert!(differs("09:41:07", "Stopped"));
    }

    #[test]
    fn moving_the_focus_or_remaking_a_label_is_no_change() {
        let before = [node(Role::Window, "W", [leaf(Role::Button, "B"), leaf(Role::Label, "L")])];
        let mut after = before.clone();
        after[0].children[0].states.focused = true;
        after[0].children[1] = leaf(Role::Label, "L");
        assert!(diff(&before, &after).is_empty());
    }

    #[test]
    fn items_that_only_come_or_go_leave_the_order_as_it_was() {
        let list = node(Role::List, "", []);
        let holding = |names: [&str; 4]| {
            [Node { children: names.map(|it| leaf(Role::Label, it)).into(), ..list.clone() }]
        };
        let before = holding(["A", "Delete", "B", "Delete"]);
        assert!(diff(&before, &holding(["B", "Delete", "C", "Delete"])).reordered.is_empty());
    }
}
