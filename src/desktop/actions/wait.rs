//! `wait_until`: watching a tree for a condition.

use super::action::{Action, Verb};
use super::driver::AppDriver;
use super::leftovers::{Leftovers, mentions};
use super::target::{self, TargetError};
use crate::desktop::backend::{BackendError, ReadDepth};
use crate::desktop::deadline::Deadline;
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::tree::diff::diff;
use crate::desktop::tree::ids::Ids;
use crate::desktop::tree::render;
use crate::desktop::tree::{self, Node};
use regex::Regex;
use std::sync::LazyLock;

const LEFT_OVER: &str =
    "That was there before this row began and has not changed, so it says nothing of this row.";

/// Whether a wait is over, with the control that ends it. `text` is masked as the tree is.
fn met<'a>(
    action: &Action,
    text: Option<&str>,
    before: &[Node],
    now: &'a [Node],
    ids: &Ids,
    leftovers: &Leftovers,
) -> Option<Option<&'a Node>> {
    let says = |node: &Node, text: &str| match text {
        "" => node.value.as_deref().unwrap_or_default().is_empty(),
        _ => node.walk().any(|inner| mentions(inner, text)),
    };
    let mut nodes = match target::resolve(now, &action.target, Verb::WaitUntil, ids) {
        _ if !action.target.is_control() => {
            tree::walk(now).filter(|node| node.children.is_empty() || node.role.is_window()).collect()
        }
        Ok(node) => vec![node],
        Err(TargetError::Several(nodes)) if action.target.nth.is_none() => nodes,
        // A message is waited for by its start, since the rest is often a name or a count.
        Err(TargetError::Absent) if action.target.id.is_none() => {
            let start = target::normalize_name(action.target.name().unwrap_or_default());
            let begins = |node: &&Node| {
                let name = target::normalize_name(&node.name);
                let whole_words =
                    name.strip_prefix(&start).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
                !start.is_empty()
                    && whole_words
                    && node.role.is_passive()
                    && action.target.role().is_none_or(|role| node.role.is_called(role))
            };
            tree::walk(now).filter(begins).collect()
        }
        Err(_) => Vec::new(),
    };
    nodes.retain(|node| text.is_none_or(|text| says(node, text)));
    nodes.retain(|node| is_within_bounds(action, node));
    if action.gone {
        return nodes.is_empty().then_some(None);
    }
    if action.changed && !action.target.is_control() && text.is_none() {
        return (!diff(before, now).is_empty()).then_some(None);
    }
    let changed = |node: &Node| {
        let earlier = tree::find(before, &node.handle).map(std::slice::from_ref).unwrap_or_default();
        !diff(earlier, std::slice::from_ref(node)).is_empty()
    };
    // A control that is aimed at by what it said has changed by no longer saying it.
    if action.changed && nodes.is_empty() && text.is_none() {
        return target::resolve(before, &action.target, Verb::WaitUntil, ids).is_ok().then_some(None);
    }
    nodes.retain(|node| !leftovers.explain(node, text));
    nodes.into_iter().rfind(|node| !action.changed || changed(node)).map(Some)
}

fn is_within_bounds(action: &Action, node: &Node) -> bool {
    let number = || last_number(node.text());
    action.above.is_none_or(|bound| number().is_some_and(|number| number > bound))
        && action.below.is_none_or(|bound| number().is_some_and(|number| number < bound))
}

/// A comma before exactly three digits separates thousands, as points do where there is a decimal comma.
fn last_number(text: &str) -> Option<f64> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\B-)?[0-9]+([.,][0-9]+)*").expect("the pattern is valid"));
    let written = NUMBER.find_iter(text).last()?.as_str();
    match written.rsplit_once(',') {
        Some((whole, decimals))
            if !decimals.contains('.') && (decimals.len() != 3 || whole.contains('.')) =>
        {
            format!("{}.{decimals}", whole.replace('.', "")).parse().ok()
        }
        _ => written.replace(',', "").parse().ok(),
    }
}

impl AppDriver<'_> {
    /// The title of a child process's window, if a wait names it.
    async fn child_window_awaited(&mut self, action: &Action) -> ToolResult<Option<String>> {
        let is_plain = !action.gone && !action.changed && action.text.is_none() && !self.scope.typed;
        let Some(name) = action.target.name().filter(|_| is_plain).map(target::normalize_name) else {
            return Ok(None);
        };
        let mut apps = self.session.apps(self.scope).await?.allowed;
        apps.retain(|it| {
            it.pid != self.app.pid && self.session.backend.ancestors(it.pid).contains(&self.app.pid)
        });
        let mut titles = apps.into_iter().flat_map(|app| app.windows).map(|window| window.title);
        Ok(titles.find(|title| target::normalize_name(title) == name))
    }

    /// Waits for the condition of a `wait_until`, and returns the line for the reply. A wait that follows a press
    /// is for that press's result, which nothing left over from an earlier row can be.
    pub async fn wait(
        &mut self,
        action: &Action,
        text: Option<&str>,
        follows_press: bool,
    ) -> ToolResult<String> {
        let none = Leftovers::default();
        if let Some(image) = &action.target.image {
            return Box::pin(self.wait_for_image(image, action)).await;
        }
        let _waiting = self.scope.heartbeat.waiting();
        let text = text.map(|text| self.scope.run.secrets.mask(text));
        let mut before = self.session.tree_before_action.clone();
        if !before.iter().any(|top| tree::find(&self.windows, &top.handle).is_some()) {
            before = self.windows.clone();
        }
        let deadline = Deadline::new(action.timeout());
        let mut frozen = false;
        loop {
            let ids = &mut self.session.ids;
            let leftovers = if follows_press { &self.leftovers } else { &none };
            match met(action, text.as_deref(), &before, &self.windows, ids, leftovers) {
                Some(Some(node)) => return Ok(format!("wait_until {}", render::line(node, ids))),
                Some(None) => {
                    return Ok(format!("{action}: {}", if action.gone { "gone" } else { "changed" }));
                }
                None => {}
            }
            if let Some(title) = self.child_window_awaited(action).await? {
                return Ok(format!("wait_until window {} of another process", render::quoted(&title, 200)));
            }
            if !deadline.keep_waiting().await {
                break;
            }
            self.session.check_presence(self.scope).await?;
            // An application that is busy with what is being waited for may not answer meanwhile.
            frozen = match self.reread(&ReadDepth::Showing).await {
                Err(BackendError::Frozen) => true,
                looked => looked.map(|()| false)?,
            };
        }
        let ids = &mut self.session.ids;
        let state = match target::resolve(&self.windows, &action.target, Verb::WaitUntil, ids) {
            _ if frozen => BackendError::Frozen.to_string(),
            _ if met(action, text.as_deref(), &before, &self.windows, ids, &none).is_some() => {
                LEFT_OVER.into()
            }
            _ if !action.target.is_control() => String::new(),
            Ok(node) => format!("It is: {}", render::line(node, ids)),
            Err(error) => target::explain(&error, &self.windows, &action.target, ids),
        };
        fail(format!("Timed out after {} s. {state}", action.timeout().as_secs_f64()).trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::tree::Role;
    use crate::desktop::tree::build::*;
    use serde_json::json;

    #[test]
    fn a_message_from_before_the_row_counts_only_once_it_has_gone_and_come_back() {
        let shown = [node(Role::Window, "W", [leaf(Role::Label, "Added Acme")])];
        let mut cleared = shown.clone();
        cleared[0].children.clear();
        for condition in ["name", "text"] {
            let action: Action =
                serde_json::from_value(json!({"action": "wait_until", condition: "Added"})).unwrap();
            let is_met = |leftovers: &Leftovers| {
                met(&action, action.text.as_deref(), &shown, &shown, &Ids::default(), leftovers).is_some()
            };
            let mut leftovers = Leftovers::of(&shown);
            leftovers.keep_unchanged(&shown);
            assert!(!is_met(&leftovers));
            leftovers.keep_unchanged(&cleared);
            assert!(is_met(&leftovers));
        }
    }

    #[test]
    fn each_condition_holds_only_when_it_should() {
        let before = [node(
            Role::Window,
            "W",
            [leaf(Role::Label, "Working"), leaf(Role::Field, "Total"), leaf(Role::Button, "Save")],
        )];
        let mut now = before.clone();
        now[0].children[0].name = "Saved 3 rows".into();
        now[0].children[1].value = Some("42".into());
        let check = |mut action: serde_json::Value, expected: [bool; 2]| {
            action["action"] = "wait_until".into();
            let parsed: Action = serde_json::from_value(action.clone()).unwrap();
            let holds = |tree: &[Node]| {
                met(&parsed, parsed.text.as_deref(), &before, tree, &Ids::default(), &Leftovers::default())
                    .is_some()
            };
            assert_eq!([holds(&before), holds(&now)], expected, "{action}");
        };
        check(json!({"name": "Saved"}), [false, true]);
        check(json!({"name": "Sav"}), [false, false]);
        check(json!({"name": "Total", "text": "42"}), [false, true]);
        check(json!({"name": "Total", "text": "Total"}), [true, false]);
        check(json!({"text": "3 rows"}), [false, true]);
        check(json!({"name": "Working", "gone": true}), [false, true]);
        check(json!({"name": "Working", "changed": true}), [false, true]);
        check(json!({"name": "Total", "changed": true}), [false, true]);
        check(json!({"name": "Save", "changed": true}), [false, false]);
        check(json!({"changed": true}), [false, true]);
        check(json!({"name": "Total", "above": 41}), [false, true]);
        check(json!({"name": "Total", "above": 42}), [false, false]);
        check(json!({"name": "Saved", "above": 1, "below": 4}), [false, true]);
    }

    #[test]
    fn a_number_is_read_with_either_separator() {
        for (text, number) in [
            ("Price: $1,234.50", 1234.5),
            ("Preis: 1.234,50 €", 1234.5),
            ("36,7 %", 36.7),
            ("12,000 rows", 12_000.0),
            ("Step 2: -3.5.", -3.5),
            ("A-7", 7.0),
        ] {
            assert_eq!(last_number(text), Some(number), "{text}");
        }
    }
}
