//! From the tree that a toolkit reports to the one worth showing: fields take their labels, empty
//! nodes go and wrappers collapse.

use super::{Handle, Node, Rect, Role, identity, walk};
use crate::sys::Secrets;
use std::collections::{HashMap, HashSet};

/// Secrets are masked here, before any text is cut short or quoted.
pub fn prune(windows: Vec<Node>, secrets: &Secrets) -> Vec<Node> {
    let mut pruned = Vec::new();
    let mut seen = HashSet::new();
    for window in windows {
        let (names, used) = labels(&window);
        Pruner { names, used, secrets, seen: &mut seen }.keep(window, "", &mut pruned);
    }
    pruned
}

struct Pruner<'a> {
    names: HashMap<Handle, String>,
    /// Labels that have become a field's name.
    used: HashSet<Handle>,
    secrets: &'a Secrets,
    /// An open list of choices is reported both under its combo box and as a window.
    seen: &'a mut HashSet<Handle>,
}

impl Pruner<'_> {
    /// Adds to `kept` the node, or its children in its place, or nothing.
    fn keep(&mut self, mut node: Node, parent_name: &str, kept: &mut Vec<Node>) {
        if !self.seen.insert(node.handle.clone()) {
            return;
        }
        if self.used.contains(&node.handle) {
            // A label may hold the control that it names.
            let controls = node.children.into_iter().filter(|it| it.walk().any(|it| !it.role.is_passive()));
            return controls.for_each(|control| self.keep(control, parent_name, kept));
        }
        let mut name = self.names.remove(&node.handle).unwrap_or(node.name);
        if name.is_empty() && (node.role.is_pressable() || matches!(node.role, Role::Tab | Role::Option)) {
            let names_it = |it: &&Node| matches!(it.role, Role::Label | Role::Canvas) && !it.name.is_empty();
            let inner = walk(&node.children).find(names_it);
            name = inner.map(|label| label.name.clone()).unwrap_or_default();
        }
        let name = self.secrets.mask(&name);
        node.name = if node.role.takes_label() { without_colon(&name) } else { name.trim() }.into();
        node.value = node.value.filter(|_| node.role != Role::Password);
        node.value = node.value.map(|value| self.secrets.mask(&value).into_owned());

        // A GTK 3 grid lists its children last first.
        let tops: Vec<i32> = node.children.iter().filter_map(|child| Some(child.bounds?.y)).collect();
        if tops.first() > tops.last() && tops.iter().rev().is_sorted() {
            node.children.reverse();
        }
        let shown_name = match node.role {
            Role::Cell if node.text().is_empty() => parent_name,
            _ if node.name.is_empty() => parent_name,
            _ => &node.name,
        };
        let mut children = Vec::new();
        for child in std::mem::take(&mut node.children) {
            self.keep(child, shown_name, &mut children);
        }
        node.children = children;
        if node.role == Role::Row && node.identity.is_none() {
            identity::by_first_words(&mut node);
        }

        let echo = node.name.is_empty() || node.name == parent_name;
        let silent = echo && node.value.as_deref().is_none_or(str::is_empty);
        let wrapper = match node.role {
            Role::Label | Role::Heading | Role::Image | Role::Status | Role::Alert => silent,
            Role::Canvas => silent && !node.name.is_empty() && node.children.is_empty(),
            Role::Group => echo || node.children.is_empty(),
            // A browser names a cell after the controls in it.
            Role::Cell => (silent || node.text().is_empty()) && !node.children.is_empty(),
            // One that holds a single list or text is scrolled through that.
            Role::Scroller => node.children.len() < 2,
            Role::Popup | Role::Toolbar | Role::Menubar | Role::Tabs => node.children.is_empty(),
            _ => false,
        };
        if wrapper && node.unread == 0 { kept.append(&mut node.children) } else { kept.push(node) }
    }
}

pub fn without_colon(name: &str) -> &str {
    name.trim().trim_end_matches([':', '：']).trim_end()
}

/// The name that each field takes from a label, and the labels so used up.
fn labels(window: &Node) -> (HashMap<Handle, String>, HashSet<Handle>) {
    let labels: Vec<&Node> = free_labels(window);
    let fields: Vec<&Node> =
        window.walk().filter(|node| node.role.takes_label() || node.label.is_some()).collect();
    let mut names = HashMap::new();
    let mut used = HashSet::new();
    let mut pairs = Vec::new();
    for field in fields {
        let stated = labels.iter().find(|label| field.label.as_ref() == Some(&label.handle));
        // A combo box with no name of its own goes by its choice.
        let unnamed = field.name.is_empty() || (field.role == Role::Combo && field.name == field.text());
        match stated {
            Some(label) if unnamed || without_colon(&label.name) == without_colon(&field.name) => {
                pairs.push((-1, field, *label));
            }
            _ if !field.role.takes_label() => {}
            _ => pairs.extend(labels.iter().filter_map(|label| {
                let distance = distance(label.bounds?, field.bounds?)?;
                // A sentence above a field is a message.
                if distance >= ABOVE_PENALTY && label.name.trim_end().ends_with(['.', '!']) {
                    return None;
                }
                let same = without_colon(&label.name) == without_colon(&field.name);
                (unnamed || same).then_some((if same { 0 } else { distance }, field, *label))
            })),
        }
    }
    pairs.sort_by_cached_key(|(distance, ..)| *distance);
    let mut taken = HashSet::new();
    for (distance, field, label) in pairs {
        if !names.contains_key(&field.handle) && (taken.insert(&label.handle) || distance < 0) {
            names.insert(field.handle.clone(), label.name.clone());
            // A label that merely stands above a field may be a message, which must stay readable.
            if distance < ABOVE_PENALTY || label.name.trim_end().ends_with(':') {
                used.insert(label.handle.clone());
            }
        }
    }
    (names, used)
}

/// Labels with text that are not part of some control.
fn free_labels(node: &Node) -> Vec<&Node> {
    match node.role {
        Role::Label if !node.name.trim().is_empty() => vec![node],
        role if role.is_pressable() || role == Role::Combo => Vec::new(),
        _ => node.children.iter().flat_map(free_labels).collect(),
    }
}

/// Added to the distance of a label above a field, so that any label to its left wins.
const ABOVE_PENALTY: i32 = 100_000;

/// How far a label is from a field, if it stands where that field's label would.
fn distance(label: Rect, field: Rect) -> Option<i32> {
    let across = field.x - label.right();
    let down = field.y - label.bottom();
    let level = (field.y..field.bottom()).contains(&label.centre().1);
    let stacked = label.x < field.right() && field.x < label.right();
    if level && (-4..=12 * label.height).contains(&across) {
        Some(across.max(0))
    } else {
        (stacked && (-4..=label.height).contains(&down)).then_some(ABOVE_PENALTY + down.max(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::build::*;
    use crate::desktop::tree::ids::Ids;
    use crate::desktop::tree::render::{Limits, tree};

    fn at(role: Role, name: &str, x: i32, y: i32) -> Node {
        Node { bounds: Some(Rect { x, y, width: 90, height: 20 }), ..leaf(role, name) }
    }

    fn shown(children: Vec<Node>, secrets: &Secrets) -> String {
        tree(&prune(vec![node(Role::Window, "W", children)], secrets), &mut Ids::default(), Limits::default())
    }

    #[test]
    fn fields_take_the_label_to_their_left_before_the_one_above() {
        let form = vec![
            at(Role::Field, "", 100, 25),
            at(Role::Label, "Details", 100, 0),
            at(Role::Label, "Name:", 0, 25),
            at(Role::Label, "Notes:", 0, 60),
            at(Role::Field, "", 0, 82),
            at(Role::Field, "", 0, 400),
        ];
        let expected =
            "1 window \"W\"\n 2 field \"Name\"\n 3 label \"Details\"\n 4 field \"Notes\"\n 5 field";
        assert_eq!(shown(form, &Secrets::default()), expected);
    }

    #[test]
    fn wrappers_collapse_and_empty_nodes_go() {
        let button = node(Role::Button, "", [leaf(Role::Image, ""), leaf(Role::Label, "Go")]);
        let wrapped = node(Role::Group, "", [node(Role::Scroller, "", [button]), leaf(Role::Toolbar, "")]);
        assert_eq!(shown(vec![wrapped], &Secrets::default()), "1 window \"W\"\n 2 button \"Go\"");
    }

    #[test]
    fn a_cell_gives_way_to_the_controls_in_it() {
        let cell = Node { value: Some(String::new()), ..node(Role::Cell, "Go", [leaf(Role::Button, "Go")]) };
        let text = shown(vec![node(Role::Row, "", [cell])], &Secrets::default());
        assert_eq!(text, "1 window \"W\"\n 2 row\n  3 button \"Go\"");
    }

    #[test]
    fn a_label_that_names_the_field_inside_it_leaves_the_field() {
        let mut label = leaf(Role::Label, "Name");
        label.children.push(Node { label: Some(label.handle.clone()), ..leaf(Role::Field, "") });
        assert_eq!(shown(vec![label], &Secrets::default()), "1 window \"W\"\n 2 field \"Name\"");
    }

    #[test]
    fn neither_a_password_nor_the_start_of_a_long_secret_is_shown() {
        let secrets = Secrets::default();
        let secret = "a\"b".repeat(500);
        secrets.add("KEY", &secret);
        let holding = |role, text: &str| Node { value: Some(text.into()), ..leaf(role, "F") };
        let text = shown(vec![holding(Role::Password, "hunter2"), holding(Role::Field, &secret)], &secrets);
        assert_eq!(text, "1 window \"W\"\n 2 password \"F\"\n 3 field \"F\" = \"{{secret:KEY}}\"");
    }
}
