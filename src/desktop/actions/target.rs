//! Finding the one control that an action is aimed at. Two equal matches are an error.

use super::action::{Target, Verb};
use crate::desktop::tree::ids::Ids;
use crate::desktop::tree::prune::without_colon;
use crate::desktop::tree::render;
use crate::desktop::tree::{Node, Role, path, walk};
use crate::desktop::vision;
use crate::sys::text::plain_form;

const MAX_CANDIDATES: usize = 12;

pub enum TargetError<'a> {
    Absent,
    Several(Vec<&'a Node>),
}

/// A name as it is compared: people leave out the case, the colon and the dots of "Save As…", and type plain dashes and quotes.
pub fn normalize_name(name: &str) -> String {
    let words: Vec<&str> = without_colon(name).trim_end_matches(['.', '…']).split_whitespace().collect();
    words.join(" ").to_lowercase().chars().map(plain_form).collect()
}

/// The window that keeps the others from being used, if one does.
pub fn modal(windows: &[Node]) -> Option<&Node> {
    windows.iter().rfind(|window| window.states.modal && window.role.is_window())
}

pub fn resolve<'a>(
    windows: &'a [Node],
    target: &Target,
    verb: Verb,
    ids: &Ids,
) -> Result<&'a Node, TargetError<'a>> {
    if let Some(id) = target.id {
        // A wait may well be for the row to say something else.
        let changed = || ids.find_place(id, windows).filter(|_| verb == Verb::WaitUntil);
        return ids.find(id, windows).or_else(changed).ok_or(TargetError::Absent);
    }
    // What floats in front is looked at first, as a person would.
    let popups = windows.iter().filter(|window| window.role == Role::Popup);
    let dialog = modal(windows).or(windows.iter().rfind(|window| window.role == Role::Dialog));
    let mut matches = matching(popups.chain(dialog).flat_map(Node::walk), target);
    if matches.iter().all(|node| node.role.is_passive()) || target.nth.is_some_and(|nth| nth > matches.len())
    {
        matches = matching(walk(windows), target);
    }
    prefer(&mut matches, |node| !node.role.is_passive());
    if let Some(nth) = target.nth {
        return match matches.get(nth.saturating_sub(1)) {
            Some(node) => Ok(node),
            None if matches.is_empty() => Err(TargetError::Absent),
            None => Err(TargetError::Several(matches)),
        };
    }
    prefer(&mut matches, |node| !node.states.closed);
    prefer(&mut matches, |node| Some(node.name.as_str()) == target.name());
    match verb {
        Verb::Input | Verb::Paste => {
            prefer(&mut matches, |node| node.role.takes_label());
            prefer(&mut matches, |node| node.states.editable);
        }
        Verb::Select => {
            prefer(&mut matches, |node| node.role == Role::Combo);
            prefer(&mut matches, |node| node.role != Role::Header);
        }
        _ => {}
    }
    // A control and its own part of the same name are one thing.
    if let Some(outer) = matches.first().copied() {
        prefer(&mut matches, |node| node.handle == outer.handle || !outer.holds(&node.handle));
    }
    match matches[..] {
        [] => Err(TargetError::Absent),
        [one] => Ok(one),
        _ => Err(TargetError::Several(matches)),
    }
}

fn matching<'a>(nodes: impl Iterator<Item = &'a Node>, target: &Target) -> Vec<&'a Node> {
    let name = target.name().map(|name| (name.trim(), normalize_name(name)));
    let called = |text: &str| {
        name.as_ref()
            .is_none_or(|(exact, name)| text == *exact || (!name.is_empty() && normalize_name(text) == *name))
    };
    // Pixels tell a field from other things, but no role beyond that.
    let wants_field = target.role().is_some_and(|role| Role::Password.is_called(role));
    let guessed = |node: &Node| {
        name.is_some()
            && vision::is_from_pixels(node)
            && !node.role.is_window()
            && node.role.takes_label() == wants_field
    };
    let by_text = |node: &Node| matches!(node.role, Role::Cell | Role::Status) && called(node.text());
    let by_cell =
        |node: &Node| node.role == Role::Row && target.role().is_some() && node.children.iter().any(by_text);
    nodes
        .filter(|node| target.role().is_none_or(|role| node.role.is_called(role) || guessed(node)))
        .filter(|node| called(&node.name) || by_text(node) || by_cell(node))
        .collect()
}

/// Keeps those that are preferred, if any is.
fn prefer(nodes: &mut Vec<&Node>, preferred: impl Fn(&Node) -> bool) {
    if nodes.iter().any(|node| preferred(node)) {
        nodes.retain(|node| preferred(node));
    }
}

/// Why a target was refused, with what could have been meant.
pub fn explain(error: &TargetError<'_>, windows: &[Node], target: &Target, ids: &mut Ids) -> String {
    let (opening, candidates) = match (error, target.id) {
        (TargetError::Several(nodes), _) => {
            let matching = if nodes.len() == 1 { "control matches" } else { "controls match" };
            (format!("{} {matching}. Give the id, or nth:", nodes.len()), nodes.clone())
        }
        (TargetError::Absent, Some(id)) => match ids.find_place(id, windows) {
            Some(other) => {
                (format!("Control {id} is gone, or its row has changed. In its place is now:"), vec![other])
            }
            None => {
                let why = if ids.get(id).is_some() { "is gone" } else { "was never shown" };
                (format!("Control {id} {why}. There are now:"), nearest(windows, target))
            }
        },
        (TargetError::Absent, None) => ("No such control. The nearest are:".into(), nearest(windows, target)),
    };
    let mut lines = vec![opening];
    for node in candidates.iter().take(MAX_CANDIDATES) {
        let path = path(windows, &node.handle);
        let above = path.iter().rev().skip(1).map(|above| above.name.as_str());
        let mut names: Vec<&str> = above.filter(|name| !name.is_empty()).collect();
        // The window's title is said only where nothing else tells them apart.
        names.truncate(names.len().saturating_sub(1).clamp(1, 3));
        names.reverse();
        let place = match error {
            TargetError::Several(_) if !names.is_empty() => {
                format!(" in {}", render::quoted(&names.join(" > "), 120))
            }
            _ => String::new(),
        };
        lines.push(format!(" {}{place}", render::line(node, ids)));
    }
    lines.join("\n")
}

fn nearest<'a>(windows: &'a [Node], target: &Target) -> Vec<&'a Node> {
    let wanted = normalize_name(&crate::sys::text::clip(target.name().unwrap_or_default(), 200));
    let score = |node: &Node| {
        let name = normalize_name(&crate::sys::text::clip(&node.name, 200));
        let part = !wanted.is_empty() && name.contains(&wanted);
        let role = target.role().is_some_and(|role| node.role.is_called(role));
        let bonus = [part, role, !node.role.is_passive(), !node.states.closed].map(f64::from);
        strsim::jaro_winkler(&wanted, &name) + bonus[0] + 0.1 * (bonus[1] + bonus[2] + bonus[3])
    };
    let worth = |node: &&Node| !node.name.is_empty() || !node.role.is_passive();
    let mut scored: Vec<(f64, &Node)> = walk(windows).filter(worth).map(|node| (score(node), node)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let most = if wanted.is_empty() { MAX_CANDIDATES } else { 6 };
    scored.into_iter().take(most).map(|(_, node)| node).collect()
}

/// The target that finds this control again: by name and role, and by `nth` where that is not enough.
pub fn target_for(windows: &[Node], node: &Node, verb: Verb) -> Target {
    let name = Some(node.name.as_str()).filter(|name| !name.is_empty());
    let name = name.or(Some(node.text()).filter(|text| node.role == Role::Cell && !text.is_empty()));
    let plain =
        Target { name: name.map(String::from), role: Some(node.role.to_string()), ..Target::default() };
    let counted = (1..=200).map(|nth| Target { nth: Some(nth), ..plain.clone() });
    let finds = |target: &Target| {
        resolve(windows, target, verb, &Ids::default()).is_ok_and(|found| found.handle == node.handle)
    };
    std::iter::once(plain.clone()).chain(counted).find(finds).unwrap_or(plain.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::build::*;
    use serde_json::json;

    #[test]
    fn targets_resolve_as_a_person_would_mean_them() {
        let controls = [
            (Role::Label, "Name"),
            (Role::Field, "Name"),
            (Role::Button, "Add"),
            (Role::Button, "Add"),
            (Role::Item, "Save As…"),
            (Role::Button, "."),
            (Role::Button, "Don’t keep 2007–365"),
            (Role::Button, "OK"),
        ];
        let windows = [
            node(Role::Window, "W", controls.map(|(role, name)| leaf(role, name))),
            node(Role::Dialog, "D", [leaf(Role::Button, "OK")]),
        ];
        let check = |target: serde_json::Value, expected: Result<usize, usize>| {
            let outcome = resolve(
                &windows,
                &serde_json::from_value(target.clone()).unwrap(),
                Verb::Click,
                &Ids::default(),
            );
            let outcome = match outcome {
                Ok(found) => Ok(walk(&windows).position(|node| node == found).unwrap()),
                Err(TargetError::Absent) => Err(0),
                Err(TargetError::Several(nodes)) => Err(nodes.len()),
            };
            assert_eq!(outcome, expected, "{target}");
        };
        check(json!({"name": "name:"}), Ok(2));
        check(json!({"name": "Name", "role": "label"}), Ok(1));
        check(json!({"role": "entry"}), Ok(2));
        check(json!({"name": "Add"}), Err(2));
        check(json!({"name": "Add", "nth": 2, "role": "push button"}), Ok(4));
        check(json!({"name": "Add", "nth": 3}), Err(2));
        check(json!({"name": "Save as..."}), Ok(5));
        check(json!({"name": "Save"}), Err(0));
        check(json!({"name": "."}), Ok(6));
        check(json!({"name": "Don't keep 2007-365"}), Ok(7));
        check(json!({"name": "OK"}), Ok(10));
        check(json!({"id": 1}), Err(0));
    }
}
