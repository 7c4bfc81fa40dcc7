//! What each action does to its control.

use super::action::{Action, ActionOutcome, ResolvedAction, Target, Verb};
use super::choose::parse_checked;
use super::driver::AppDriver;
use super::entered::Value;
use super::target::normalize_name;
use crate::desktop::backend::{Button, ControlRequest, Input};
use crate::desktop::keys::{self, Key};
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::tree::{self, Node, Point, Rect, Role};
use std::time::Duration;

/// How long the pointer must rest before tooltips and menus open.
const HOVER_TIME: Duration = Duration::from_millis(600);

impl AppDriver<'_> {
    /// `window` is where the action's window is, which has been raised.
    pub async fn perform(
        &mut self,
        resolved: &ResolvedAction<'_>,
        window: Rect,
    ) -> ToolResult<ActionOutcome> {
        if let Some(outcome) = Box::pin(self.perform_on_pixel_control(resolved)).await? {
            return Ok(outcome);
        }
        if let Some(cells) = &resolved.cells {
            return Box::pin(self.perform_on_cells(resolved, cells)).await;
        }
        let action = resolved.action;
        let node = resolved.node.as_ref();
        let text = resolved.text.as_deref();
        let in_combo = |node: &Node| tree::combo_of(&self.windows, node).is_some();
        match (action.action, node) {
            (Verb::Click, Some(node)) if matches!(node.role, Role::Item | Role::Option) && in_combo(node) => {
                return self.choose(node).await;
            }
            (Verb::Click, Some(node)) => self.press(node).await?,
            (Verb::Hover, _) => {
                let to = self.place(node, &action.target, window).await?;
                self.point(&[to], Input::Move { to }).await?;
                if !self.session.is_browser() {
                    tokio::time::sleep(HOVER_TIME).await;
                }
            }
            (Verb::Upload, Some(node)) => return Box::pin(self.upload(node, text.unwrap_or_default())).await,
            (Verb::Click | Verb::DoubleClick | Verb::RightClick | Verb::Focus, None)
            | (Verb::DoubleClick | Verb::RightClick, _) => {
                let at = self.place(node, &action.target, window).await?;
                let button = if action.action == Verb::RightClick { Button::Right } else { Button::Left };
                let times = if action.action == Verb::DoubleClick { 2 } else { 1 };
                self.point(&[at], Input::Click { at, button, times }).await?;
            }
            (Verb::Drag, _) => Box::pin(self.drag(resolved, window)).await?,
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
                let checked = match text {
                    Some(text) if normalize_name(text) != normalize_name(&node.name) => {
                        parse_checked(text)
                            .or_else(|_| fail("It has no options. Click it to see what it opens."))?
                    }
                    _ => true,
                };
                return self.set_checked(node, checked).await;
            }
            (Verb::Select, Some(node)) if matches!(node.role, Role::Field | Role::Document) => {
                return Box::pin(self.select_text(node, text)).await;
            }
            (Verb::Select, Some(node)) if node.role == Role::Label && self.session.is_browser() => {
                let words = text.unwrap_or(&node.name);
                if !self.session.backend.select_words(node, words).await? {
                    return fail("Its words cannot be selected.");
                }
                return Ok(ActionOutcome::Chosen);
            }
            (Verb::Select, Some(node)) => return self.choose(node).await,
            (Verb::Focus, Some(node)) => {
                self.focus(node).await?;
                return Ok(ActionOutcome::Confirmed);
            }
            (Verb::Copy, _) => return self.copy(node).await.map(ActionOutcome::Copied),
            (Verb::Paste, _) => self.paste(node, text).await?,
            (Verb::Select | Verb::Upload | Verb::WaitUntil, _) => {
                return fail("It needs an `id` or a `name`.");
            }
        }
        Ok(ActionOutcome::Sent)
    }

    pub(super) async fn place(
        &self,
        node: Option<&Node>,
        target: &Target,
        window: Rect,
    ) -> ToolResult<Point> {
        match node {
            Some(node) if node.states.closed => fail("It is in a closed menu. Click the menu first."),
            Some(node) => self.scroll_into_view(node).await,
            None => self.point_of(target, window),
        }
    }

    async fn input(&mut self, node: &Node, text: &str) -> ToolResult<ActionOutcome> {
        let fields: Vec<&Node> =
            node.walk().filter(|inner| inner.role.takes_label() && inner.states.editable).collect();
        match (node.role, &fields[..]) {
            (Role::Checkbox | Role::Toggle | Role::Radio, _) => {
                return self.set_checked(node, parse_checked(text)?).await;
            }
            (Role::Field, _) if node.children.iter().filter(|it| it.role == Role::Spin).count() > 1 => {
                return Box::pin(self.enter_parts(node, text)).await;
            }
            (Role::Spin, [field]) if field.handle != node.handle => {
                self.enter(field, text).await?;
                // The spinner takes the field's text, or refuses it, only as the focus leaves.
                self.keys(Input::Keys(vec![vec![Key::Tab]])).await?;
                self.note_entered(node, Value::Text(text.into()));
                return Ok(ActionOutcome::Chosen);
            }
            (Role::Combo, []) => {
                let option = self.option_of(node, text).await?;
                return self.choose(&option).await;
            }
            (Role::Combo, [.., field]) | (_, [field]) => self.enter(field, text).await?,
            (role, _) if role.takes_label() => self.enter(node, text).await?,
            (Role::Cell, _) => return Box::pin(self.enter_in_cell(node, text)).await,
            (Role::Terminal | Role::Canvas | Role::Document, _) => {
                self.focus(node).await?;
                self.type_text(text).await?;
                return Ok(ActionOutcome::Sent);
            }
            (role, _) => return fail(format!("A {role} takes no text.")),
        }
        self.note_entered(fields.last().copied().unwrap_or(node), Value::Text(text.into()));
        Ok(ActionOutcome::Confirmed)
    }

    async fn scroll(&self, node: Option<&Node>, action: &Action, window: Rect) -> ToolResult {
        let (right, down) = action.pages().or_else(fail)?;
        let scrolls = |it: &&Node| {
            matches!(it.role, Role::Scroller | Role::Document | Role::Table | Role::List)
                || it.states.multiline
        };
        let largest = || self.top(None)?.walk().filter(scrolls).max_by_key(|it| it.walk().count());
        let node = node.or_else(|| largest().filter(|_| action.target.point().is_none()));
        if let Some(node) = node
            && self.request(node, ControlRequest::Scroll(right, down)).await?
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
