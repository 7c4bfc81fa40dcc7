//! An action as a model, a command or a flow's step gives it.

use super::cell_range::CellRange;
use crate::desktop::keys::{self, Chord, Key};
use crate::desktop::tree::{self, Node, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

/// The longest text of one action, in bytes.
const MAX_TEXT: usize = 1 << 20;
const MAX_WAIT: f64 = 600.0;
const MAX_VIA: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub action: Verb,
    #[serde(flatten)]
    pub target: Target,
    /// What to enter, the keys, the option to select, the direction to scroll, or the text to wait for.
    #[serde(default, deserialize_with = "scalar", skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Where a drag ends.
    #[serde(default, deserialize_with = "destination", skip_serializing_if = "Option::is_none")]
    pub to: Option<Target>,
    /// The points that a drag passes on its way, each as `x` and `y` are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<[f64; 2]>,
    /// Bounds for the number that a wait's target shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub above: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub below: Option<f64>,
    /// In seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Verb {
    Click,
    DoubleClick,
    RightClick,
    Hover,
    Drag,
    Input,
    Key,
    Scroll,
    Select,
    Focus,
    Copy,
    Paste,
    Upload,
    WaitUntil,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(inline)]
pub struct Target {
    /// The control's id in the tree that was last shown. A flow cannot use one.
    #[serde(deserialize_with = "id", skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub id: Option<u32>,
    /// The control's name or label.
    #[serde(deserialize_with = "scalar", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "boolean"]))]
    pub name: Option<String>,
    /// Such as button or field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Which of several such controls.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub nth: Option<usize>,
    /// A picture of the control, from the flow's folder.
    #[serde(deserialize_with = "path", skip_serializing_if = "Option::is_none")]
    pub image: Option<PathBuf>,
    /// Across the last screenshot, with `gui.pixel_fallback`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x: Option<f64>,
    /// Down the last screenshot, with `gui.pixel_fallback`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y: Option<f64>,
}

/// What is known of an action's effect once it is done.
#[derive(PartialEq)]
pub enum ActionOutcome {
    /// Nothing yet: the application must be watched.
    Sent,
    /// Its control was read back, and is as asked.
    Confirmed,
    /// Its control is as asked, and the application may still be reacting to that.
    Chosen,
    /// It was sent, and its control shows something else, which may or may not be right. The text says what.
    Differs(String),
    /// It was sent, and no control can tell its effect. The text says why.
    Unconfirmed(String),
    Copied(String),
}

/// An action with its targets found and its secrets filled in.
pub struct ResolvedAction<'a> {
    pub action: &'a Action,
    pub node: Option<Node>,
    pub to: Option<Node>,
    pub text: Option<String>,
    /// The cells of a spreadsheet that it is aimed at, in place of a control.
    pub cells: Option<CellRange>,
}

/// What is wrong with an action as it was given.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidAction {
    #[error("It needs an `id` or a `name`.")]
    NoTarget,
    #[error("It needs an `id` or a `name`, and `to` with the same.")]
    NoDragTargets,
    #[error("It needs an `id`, a `name`, `text` or `changed`.")]
    NoCondition,
    #[error("It needs {0}.")]
    Needs(&'static str),
    #[error("`text` must be up, down, left or right (with a number of pages), top or bottom.")]
    ScrollDirection,
    #[error(transparent)]
    Keys(#[from] keys::KeyError),
}

impl Target {
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.trim().is_empty())
    }

    pub fn role(&self) -> Option<&str> {
        self.role.as_deref().filter(|role| !role.trim().is_empty())
    }

    pub fn is_control(&self) -> bool {
        self.id.is_some() || self.name().is_some() || self.role().is_some() || self.image.is_some()
    }

    pub fn point(&self) -> Option<(f64, f64)> {
        self.x.zip(self.y).filter(|_| !self.is_control())
    }

    fn is_given(&self) -> bool {
        self.is_control() || self.point().is_some()
    }
}

impl Action {
    pub fn new(action: Verb, target: Target, text: Option<String>) -> Self {
        Self {
            action,
            target,
            text,
            to: None,
            via: Vec::new(),
            above: None,
            below: None,
            timeout: None,
            gone: false,
            changed: false,
        }
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.unwrap_or(10.0))
    }

    /// What it is aimed at. A `select` with no target is aimed at its option.
    pub fn effective_target(&self) -> Cow<'_, Target> {
        match self.action {
            Verb::Select if !self.target.is_control() => Cow::Owned(Target::named(self.text())),
            _ => Cow::Borrowed(&self.target),
        }
    }

    /// Finds what is wrong with an action before any of its call is done.
    pub fn check(&self) -> Result<(), InvalidAction> {
        use InvalidAction::*;
        use Verb::*;
        let require = |met: bool, error| if met { Ok(()) } else { Err(error) };
        require(self.text().len() <= MAX_TEXT, Needs("a `text` of at most 1 MB"))?;
        require(self.target.nth != Some(0), Needs("an `nth` that counts from 1"))?;
        let timeout = self.timeout.is_none_or(|seconds| (0.0..=MAX_WAIT).contains(&seconds));
        require(timeout, Needs("a `timeout` of 0 to 600 seconds"))?;
        let is_control = self.target.is_control();
        let may_pass = self.action == Drag && self.via.len() <= MAX_VIA;
        require(
            self.via.is_empty() || may_pass,
            Needs("to be a drag to have `via`, with at most 100 points"),
        )?;
        let has_bound = self.above.or(self.below).is_some();
        let may_bound = self.action == WaitUntil && is_control;
        require(!has_bound || may_bound, Needs("to be a wait for a control to have `above` or `below`"))?;
        match self.action {
            Click | DoubleClick | RightClick | Hover | Focus => require(self.target.is_given(), NoTarget),
            Drag => {
                let has_ends = self.target.is_given() && self.to.as_ref().is_some_and(Target::is_given);
                require(has_ends, NoDragTargets)?;
                let side = self.text().trim().to_lowercase();
                require(
                    matches!(&*side, "" | "before" | "after"),
                    Needs("`before` or `after` as `text`, or none"),
                )
            }
            Upload => {
                require(is_control, NoTarget)?;
                require(!self.text().trim().is_empty(), Needs("the file's path as `text`"))
            }
            Input => require(
                self.text.is_some() && !self.text().contains('\0'),
                Needs("`text`, with no NUL in it"),
            ),
            Key => Ok(keys::parse(self.text()).map(drop)?),
            Scroll => self.pages().map(drop),
            Select => require(is_control || self.text.is_some(), Needs("the option as `text`")),
            Copy | Paste => Ok(()),
            WaitUntil => require(is_control || self.text.is_some() || self.changed, NoCondition),
        }
    }

    /// How far a scroll goes, in pages right and down.
    pub fn pages(&self) -> Result<(f64, f64), InvalidAction> {
        let text = self.text().to_lowercase();
        let mut words = text.split_whitespace();
        let direction = words.next().unwrap_or("down");
        let pages = words.next().map_or(Some(1.0), |n| n.parse().ok().filter(|n| (0.0..=1e4).contains(n)));
        match (direction, pages) {
            ("down", Some(pages)) => Ok((0.0, pages)),
            ("up", Some(pages)) => Ok((0.0, -pages)),
            ("right", Some(pages)) => Ok((pages, 0.0)),
            ("left", Some(pages)) => Ok((-pages, 0.0)),
            ("bottom" | "end", _) => Ok((0.0, 1e6)),
            ("top", _) => Ok((0.0, -1e6)),
            _ => Err(InvalidAction::ScrollDirection),
        }
    }
}

impl ResolvedAction<'_> {
    /// Whether it may make the application of these windows save what has been entered.
    pub fn may_save(&self, windows: &[Node]) -> bool {
        use Role::{Button, Item, Link};
        let node = self.node.as_ref();
        let is_command = |node: &Node| matches!(node.role, Button | Item | Link);
        let saves = |chord: &Chord| match chord[..] {
            [.., Key::Enter | Key::Function(_)] | [Key::Ctrl | Key::Super, Key::Char('s')] => true,
            [Key::Alt, Key::Char(_)] => true,
            [Key::Char(' ')] => node.or_else(|| tree::focus(windows)).is_some_and(|node| node.role == Button),
            _ => false,
        };
        match self.action.action {
            Verb::Click | Verb::DoubleClick => {
                node.is_none_or(|node| is_command(node) || node.role.is_passive())
            }
            Verb::Select => {
                node.is_some_and(|node| is_command(node) && tree::combo_of(windows, node).is_none())
            }
            Verb::Key => keys::parse(self.action.text()).is_ok_and(|chords| chords.iter().any(saves)),
            // Outside a field, the end of a line is typed as Enter.
            Verb::Input => {
                let is_typed = node.is_none_or(|node| matches!(node.role, Role::Terminal | Role::Canvas));
                is_typed && self.cells.is_none() && self.action.text().contains('\n')
            }
            _ => false,
        }
    }
}

impl std::fmt::Display for Verb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.id.map(|id| id.to_string()),
            self.role().map(String::from),
            self.name().map(|name| crate::desktop::tree::render::quoted(name, 80)),
            self.image.as_ref().map(|image| format!("image {}", image.display())),
            self.nth.map(|nth| format!("(nth {nth})")),
            self.point().map(|(x, y)| format!("at {x},{y}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            Some(self.action.to_string()),
            Some(self.target.to_string()).filter(|target| !target.is_empty()),
            self.text.as_ref().map(|text| crate::desktop::tree::render::quoted(text, 200)),
            self.to.as_ref().map(|to| format!("to {to}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Text, also where a number or a truth value was left unquoted.
pub fn scalar<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        Value::Array(_) | Value::Object(_) => Err(serde::de::Error::custom("expected text")),
        other => Ok(Some(other.to_string())),
    }
}

pub fn id<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    let wrong = |_| serde::de::Error::custom("an id is the number at the start of a control's line");
    let text = scalar(from)?.filter(|text| !text.is_empty());
    text.map(|text| text.trim_matches(['#', '[', ']', ' ']).parse().map_err(wrong)).transpose()
}

fn path<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PathBuf>, D::Error> {
    Ok(scalar(from)?.filter(|text| !text.is_empty()).map(Into::into))
}

/// A target, or just its name or id.
fn destination<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Target>, D::Error> {
    let target = match Value::deserialize(from)? {
        Value::String(name) => return Ok(Some(Target::named(&name))),
        Value::Number(id) => serde_json::json!({ "id": id }),
        target => target,
    };
    Option::deserialize(target).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_step_in_yaml_is_an_action_and_is_written_back_the_same() {
        let action: Action = serde_saphyr::from_str("{action: drag, name: 7, nth: 2, to: Bin}").unwrap();
        let written = json!({"action": "drag", "name": "7", "nth": 2, "to": {"name": "Bin"}});
        assert_eq!(serde_json::to_value(&action).unwrap(), written);
        assert_eq!(serde_json::from_value::<Action>(written).unwrap(), action);
    }

    #[test]
    fn what_an_action_lacks_is_named() {
        for (action, expected) in [
            (json!({"action": "click"}), "`name`"),
            (json!({"action": "input", "id": "#3"}), "`text`"),
            (json!({"action": "drag", "id": 3}), "`to`"),
            (json!({"action": "key", "text": "ctrl+nope"}), "nope"),
            (json!({"action": "scroll", "text": "sideways"}), "up, down"),
            (json!({"action": "wait_until", "name": "a", "timeout": -1}), "timeout"),
            (json!({"action": "click", "name": "a", "nth": 0}), "from 1"),
        ] {
            let error = serde_json::from_value::<Action>(action).unwrap().check().unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
