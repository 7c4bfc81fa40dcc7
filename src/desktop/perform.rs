//! What each action does to its control.

use super::action::{Action, Target, Verb};
use super::backend::{Button, Input, Request};
use super::choose::truth;
use super::hands::{Done, Hands, fail};
use super::keys::{self, Key};
use super::tree::{self, Node, Point, Rect, Role};

/// What is known of an action's effect once it is done.
#[derive(PartialEq)]
pub enum Outcome {
    /// Nothing yet: the application must be watched.
    Sent,
    /// Its control was read back, and is as asked.
    Confirmed,
    Copied(String),
}

/// An action with its targets found and its secrets filled in.
pub struct Aimed<'a> {
    pub action: &'a Action,
    pub node: Option<Node>,
    pub to: Option<Node>,
    pub text: Option<String>,
}

impl Hands<'_> {
    /// `window` is where the action's window is, which has been raised.
    pub async fn perform(&mut self, aimed: &Aimed<'_>, window: Rect) -> Done<Outcome> {
        if let Some(outcome) = Box::pin(self.perform_seen(aimed)).await? {
            return Ok(outcome);
        }
        let (action, node, text) = (aimed.action, aimed.node.as_ref(), aimed.text.as_deref());
        let in_combo = |node: &Node| tree::combo_of(&self.windows, node).is_some();
        match (action.action, node) {
            (Verb::Click, Some(node)) if matches!(node.role, Role::Item | Role::Option) && in_combo(node) => {
                self.choose(node).await?;
            }
            (Verb::Click, Some(node)) => self.press(node).await?,
            (Verb::Click | Verb::DoubleClick | Verb::RightClick | Verb::Focus, None)
            | (Verb::DoubleClick | Verb::RightClick, _) => {
                let at = self.place(node, &action.target, window).await?;
                let button = if action.action == Verb::RightClick { Button::Right } else { Button::Left };
                let times = if action.action == Verb::DoubleClick { 2 } else { 1 };
                self.point(&[at], Input::Click { at, button, times }).await?;
            }
            (Verb::Drag, _) => {
                let from = self.place(node, &action.target, window).await?;
                let to = self
                    .place(aimed.to.as_ref(), action.to.as_ref().unwrap_or(&action.target), window)
                    .await?;
                if from != self.place(node, &action.target, window).await? {
                    return fail("Both ends of a drag must be in view at once.");
                }
                self.point(&[from, to], Input::Drag { from, to }).await?;
            }
            (Verb::Input, Some(node)) => return self.input(node, text.unwrap_or_default()).await,
            (Verb::Input, None) => {
                if action.target.point().is_some() {
                    self.click_at(self.point_of(&action.target, window)?).await?;
                }
                self.type_text(text.unwrap_or_default()).await?;
            }
            (Verb::Key, _) => {
                if let Some(node) = node {
                    self.focus(node).await?;
                }
                self.keys(Input::Keys(keys::parse(action.text()).or_else(fail)?)).await?;
            }
            (Verb::Scroll, _) => self.scroll(node, action, window).await?,
            (Verb::Select, Some(node)) if matches!(node.role, Role::Slider | Role::Spin) => {
                return self.input(node, text.unwrap_or_default()).await;
            }
            (Verb::Select, Some(node)) if matches!(node.role, Role::Checkbox | Role::Toggle) => {
                self.set_checked(node, text.is_none_or(|text| truth(text).unwrap_or(true))).await?;
            }
            (Verb::Select, Some(node)) => self.choose(node).await?,
            (Verb::Focus, Some(node)) => {
                self.focus(node).await?;
                return Ok(Outcome::Confirmed);
            }
            (Verb::Copy, _) => return self.copy(node).await.map(Outcome::Copied),
            (Verb::Paste, _) => self.paste(node, text).await?,
            (Verb::Select | Verb::WaitUntil, _) => return fail("It needs an `id` or a `name`."),
        }
        Ok(Outcome::Sent)
    }

    async fn place(&self, node: Option<&Node>, target: &Target, window: Rect) -> Done<Point> {
        match node {
            Some(node) if node.states.closed => fail("It is in a closed menu. Click the menu first."),
            Some(node) => self.reach(node).await,
            None => self.point_of(target, window),
        }
    }

    async fn input(&mut self, node: &Node, text: &str) -> Done<Outcome> {
        let fields: Vec<&Node> =
            node.walk().filter(|inner| inner.role.takes_label() && inner.states.editable).collect();
        match (node.role, &fields[..]) {
            (Role::Checkbox | Role::Toggle | Role::Radio, _) => self.set_checked(node, truth(text)?).await?,
            (Role::Combo, []) => {
                let option = self.option_of(node, text).await?;
                self.choose(&option).await?;
            }
            (Role::Combo, [.., field]) | (_, [field]) => self.enter(field, text).await?,
            (role, _) if role.takes_label() => self.enter(node, text).await?,
            (Role::Cell, _) if node.states.editable => {
                self.click(node).await?;
                self.focus(node).await?;
                self.type_text(text).await?;
                // Delete drops what the sheet offers to complete the text with.
                self.keys(Input::Keys(vec![vec![Key::Delete], vec![Key::Enter]])).await?;
                return Ok(Outcome::Sent);
            }
            (Role::Terminal | Role::Canvas | Role::Document, _) => {
                self.focus(node).await?;
                self.type_text(text).await?;
                return Ok(Outcome::Sent);
            }
            (role, _) => return fail(format!("A {role} takes no text.")),
        }
        Ok(Outcome::Confirmed)
    }

    async fn scroll(&self, node: Option<&Node>, action: &Action, window: Rect) -> Done {
        let (right, down) = action.pages().or_else(fail)?;
        let scrolls = |it: &&Node| {
            matches!(it.role, Role::Scroller | Role::Document | Role::Table | Role::List)
                || it.states.multiline
        };
        let largest = || self.top(None)?.walk().filter(scrolls).max_by_key(|it| it.walk().count());
        let node = node.or_else(|| largest().filter(|_| action.target.point().is_none()));
        if let Some(node) = node
            && self.ask(node, Request::Scroll(right, down)).await?
        {
            return Ok(());
        }
        let at = match (node, action.target.point()) {
            (None, None) => window.centre(),
            _ => self.place(node, &action.target, window).await?,
        };
        let notches = |pages: f64| (pages * 5.0).round().clamp(-300.0, 300.0) as i32;
        self.point(&[at], Input::Wheel { at, by: (notches(right), notches(down)) }).await
    }
}
