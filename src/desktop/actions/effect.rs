//! After an action: waiting for its effect, and reporting what that was.

use super::action::{ActionOutcome, ResolvedAction, Verb};
use super::runner::{ActionRunner, NO_CHANGE};
use crate::desktop::picture;
use crate::desktop::result::ToolResult;
use crate::desktop::session::view;
use crate::desktop::tree::diff::diff;
use crate::desktop::tree::render::{self, quoted};
use crate::desktop::tree::{self, Handle, Node, Rect, Role};
use image::RgbImage;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

/// How long an effect may take to start, how long a silence ends it, and the longest that it is watched.
const EFFECT_TIMEOUT: Duration = Duration::from_millis(700);
const QUIET_PERIOD: Duration = Duration::from_millis(60);
const SETTLE_TIMEOUT: Duration = Duration::from_millis(1500);
/// The pause between two readings of an application that reports no changes.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

impl ActionRunner<'_> {
    /// Reads the tree once the application has changed it and gone quiet, or has shown that it will not.
    pub(super) async fn settle(&mut self) -> ToolResult {
        let start = Instant::now();
        loop {
            let mut silence = EFFECT_TIMEOUT / 4;
            while start.elapsed() < SETTLE_TIMEOUT
                && matches!(timeout(silence, self.events.changed()).await, Ok(Ok(())))
            {
                silence = QUIET_PERIOD;
            }
            let waited = start.elapsed();
            self.reread().await?;
            let moved = tree::focus(&self.reported).map(|it| &it.handle)
                != tree::focus(&self.driver.windows).map(|it| &it.handle);
            let changed = !diff(&self.reported, &self.driver.windows).is_empty();
            let due = if moved { EFFECT_TIMEOUT / 2 } else { EFFECT_TIMEOUT };
            let busy = self.events.has_changed().unwrap_or(false);
            if waited >= SETTLE_TIMEOUT || (!busy && (changed || waited >= due)) {
                return Ok(());
            }
            if self.events.has_changed().is_err() {
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Reads the tree once the application has gone quiet.
    pub(super) async fn reread_when_quiet(&mut self) -> ToolResult {
        if self.driver.session.backend.settle().await?.is_some() {
            return Ok(self.reread().await?);
        }
        let start = Instant::now();
        while start.elapsed() < EFFECT_TIMEOUT
            && matches!(timeout(QUIET_PERIOD, self.events.changed()).await, Ok(Ok(())))
        {}
        Ok(self.reread().await?)
    }

    /// Adds to the reply how the tree differs from what was already reported, without the line of `except`.
    pub(super) fn report_changes(&mut self, except: Option<&Handle>) -> bool {
        let mut change = diff(&self.reported, &self.driver.windows);
        let any = !change.is_empty();
        change.changed.retain(|node| Some(&node.handle) != except);
        let in_page = change.added.iter().filter(|node| node.role == Role::Dialog);
        self.unexpected_windows
            .extend(change.opened.iter().chain(in_page).map(|window| window.handle.clone()));
        self.lines.extend(change.lines(&mut self.driver.session.ids, view::limits(self.driver.scope)));
        self.reported = self.driver.windows.clone();
        any
    }

    /// Reports an action that was done. Returns whether it had an effect.
    pub(super) async fn report(
        &mut self,
        resolved: &ResolvedAction<'_>,
        outcome: ActionOutcome,
        focus: Option<Node>,
        picture: Option<(RgbImage, Rect)>,
    ) -> ToolResult<bool> {
        let verb = resolved.action.action;
        let now = resolved.node.as_ref().and_then(|node| tree::find(&self.driver.windows, &node.handle));
        // A button that a click has renamed or disabled is named as it was, and its change gets a line of its own.
        let is_same = |now: &&Node| {
            let was = resolved.node.as_ref().filter(|it| verb == Verb::Click && it.role == Role::Button);
            was.is_none_or(|was| was.name == now.name && !now.is_disabled())
        };
        let now = now.filter(is_same);
        let subject = match (now, &resolved.node) {
            _ if verb == Verb::Key => quoted(resolved.action.text(), 80),
            (Some(node), _) => {
                // Whoever knows a control's id has been shown its role.
                let is_known = resolved.action.target.id.is_some() && !node.name.is_empty();
                let line = if is_known { render::details(node) } else { render::describe(node) };
                // A tree has no word for that state, which would leave the reply with no sign of the change.
                let was_checked = resolved.node.as_ref().is_some_and(|was| was.states.checked);
                let cleared =
                    if was_checked && !node.states.checked && !node.states.mixed { " unchecked" } else { "" };
                format!("{} {line}{cleared}", self.driver.session.ids.of(node))
            }
            (None, Some(node)) => format!("{} {}", node.role, quoted(node.text(), 80)),
            (None, None) => resolved.action.target.to_string(),
        };
        self.lines.push(format!("{verb} {subject}").trim_end().into());
        let shown = now.filter(|_| verb != Verb::Key).map(|node| node.handle.clone());
        let changed = self.report_changes(shown.as_ref());
        let closed = self.driver.windows.is_empty() && !self.driver.refresh().await?;
        let new_focus = tree::focus(&self.driver.windows)
            .filter(|now| focus.as_ref().is_none_or(|it| it.handle != now.handle));
        let meant =
            |node: &&Node| verb == Verb::Key || (verb == Verb::Click && node.role.takes_label() && !changed);
        let note = match outcome {
            ActionOutcome::Copied(text) => {
                format!("Copied {}.", quoted(&self.driver.scope.run.secrets.mask(&text), 2000))
            }
            ActionOutcome::Chosen
                if verb == Verb::Select
                    && resolved.text.is_some()
                    && resolved
                        .node
                        .as_ref()
                        .is_some_and(|it| matches!(it.role, Role::Field | Role::Document)) =>
            {
                format!("Selected {}.", quoted(resolved.action.text(), 200))
            }
            ActionOutcome::Confirmed | ActionOutcome::Chosen => return Ok(true),
            ActionOutcome::Differs(shown) | ActionOutcome::Unconfirmed(shown) => {
                format!("Not confirmed. {}", self.driver.scope.run.secrets.mask(&shown))
            }
            ActionOutcome::Sent => match new_focus.filter(meant) {
                Some(node) if self.unexpected_windows.is_empty() => {
                    format!("Focus: {}", render::line(node, &mut self.driver.session.ids))
                }
                _ if closed => format!("{} has closed.", quoted(&self.driver.app.name, 80)),
                _ if changed => return Ok(true),
                _ if self.reacted == Some(true) => "The page reacted; the controls are the same.".into(),
                _ if self.looks_different(resolved, focus, picture).await? => {
                    "Appearance changed; the controls are the same.".into()
                }
                _ => {
                    self.lines.push(NO_CHANGE.into());
                    return Ok(false);
                }
            },
        };
        self.lines.push(note);
        Ok(true)
    }

    /// The highlights that any click or change of focus brings do not count.
    async fn looks_different(
        &self,
        resolved: &ResolvedAction<'_>,
        focus: Option<Node>,
        before: Option<(RgbImage, Rect)>,
    ) -> ToolResult<bool> {
        let Some((before, window)) = before else { return Ok(false) };
        let driver = &self.driver;
        let mut ignored = Vec::new();
        let touched = driver.session.last_control.clone().and_then(|it| tree::find(&driver.windows, &it));
        if matches!(resolved.action.action, Verb::Click | Verb::DoubleClick | Verb::RightClick | Verb::Select)
        {
            for node in [resolved.node.as_ref(), focus.as_ref(), touched].into_iter().flatten() {
                if node.role.is_pressable()
                    || (node.role.takes_label() && resolved.action.action != Verb::DoubleClick)
                {
                    ignored.extend(driver.locate(node).await?.map(|place| place.grown(6)));
                }
            }
        }
        // What the pointer has left is no longer lit.
        if driver.session.backend.pointer().await? != self.pointer && window.contains(self.pointer) {
            let mut highlighted: Vec<&Node> = tree::walk(&driver.windows).take(500).collect();
            highlighted.retain(|node| {
                node.role.is_pressable() || matches!(node.role, Role::Tab | Role::Header | Role::Combo)
            });
            for node in highlighted {
                let place = driver.locate(node).await?.map(|place| place.grown(6));
                ignored.extend(place.filter(|place| place.contains(self.pointer)));
            }
        }
        let after = driver.session.backend.capture(Some(window), None).await?;
        Ok(picture::differs(&before, &after, window, &ignored))
    }
}
