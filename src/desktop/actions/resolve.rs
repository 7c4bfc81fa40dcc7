//! Before an action: finding its controls, and seeing that it may be done to them.

use super::action::{Action, ResolvedAction, Target, Verb};
use super::driver::AppDriver;
use super::risk;
use super::runner::ActionRunner;
use super::target::{self, TargetError};
use crate::desktop::backend::ReadDepth;
use crate::desktop::deadline::Deadline;
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::session::view;
use crate::desktop::tree::{self, Handle, Node, Role, render};
use crate::protocol::{Effect, Intent, Subject};
use std::time::Duration;

impl ActionRunner<'_> {
    /// Finds an action's controls, and refuses those that a person could not use either.
    pub(super) async fn resolve<'b>(
        &mut self,
        action: &'b Action,
        text: Option<String>,
        wait_limit: Duration,
    ) -> ToolResult<ResolvedAction<'b>> {
        let target = &*action.effective_target();
        self.report_changes(None);
        let cells = self.driver.cells_meant(action);
        let found =
            if cells.is_some() { Ok(None) } else { self.find(target, action.action, wait_limit).await };
        self.unexpected_windows.retain(|window| tree::find(&self.reported, window).is_some());
        let aimed_at = |window: &Handle| match &found {
            Ok(Some(node)) => {
                tree::find(&self.driver.windows, window).is_some_and(|it| it.holds(&node.handle))
            }
            _ => false,
        };
        if !self.unexpected_windows.is_empty() && !self.unexpected_windows.iter().any(aimed_at) {
            return fail("A window has opened, and this action is not aimed at it.");
        }
        self.unexpected_windows.clear();
        let mut node = found?;
        if matches!(action.action, Verb::Input | Verb::Copy | Verb::Paste)
            && node.is_none()
            && cells.is_none()
            && !self.driver.is_behind_a_dialog_with_no_tree().await?
            && target.point().is_none()
        {
            let top = self.driver.top(None).map(std::slice::from_ref).unwrap_or_default();
            let takes_text =
                |it: &&Node| action.action != Verb::Input || it.role.takes_label() || it.states.editable;
            node = tree::focus(top).filter(takes_text).cloned();
        }
        if let Some(node) = &node {
            self.check_usable(node, action.action)?;
        }
        let to = match &action.to {
            Some(to) if action.action == Verb::Drag => self.find(to, Verb::Drag, wait_limit).await?,
            _ => None,
        };
        Ok(ResolvedAction { action, node, to, text, cells })
    }

    fn check_usable(&self, node: &Node, verb: Verb) -> ToolResult {
        if let Some(modal) = target::modal(&self.driver.windows)
            && self.driver.top(Some(node)).is_some_and(|top| !top.states.modal)
        {
            return fail(format!("It is behind {}, which must be answered first.", render::describe(modal)));
        }
        let open_lists =
            || self.driver.windows.iter().filter(|top| top.role == Role::Popup && top.states.modal);
        if matches!(verb, Verb::Click | Verb::DoubleClick)
            && node.role == Role::Button
            && open_lists().count() > 0
            && !open_lists().any(|list| list.holds(&node.handle))
        {
            return fail(
                "A list is open, and the click would only close it. Choose from it, or press Escape.",
            );
        }
        let only_looks = matches!(verb, Verb::Copy | Verb::Scroll | Verb::Hover);
        if node.is_disabled() && !node.role.is_passive() && !only_looks {
            return fail("It is disabled.");
        }
        Ok(())
    }

    async fn find(&mut self, target: &Target, verb: Verb, wait_limit: Duration) -> ToolResult<Option<Node>> {
        if let Some(image) = &target.image {
            return Box::pin(self.driver.find_image(image, target)).await.map(Some);
        } else if !target.is_control() {
            return Ok(None);
        }
        let deadline = Deadline::new(wait_limit);
        let mut deep: Option<Vec<Node>> = None;
        loop {
            let found = target::resolve(&self.driver.windows, target, verb, &self.driver.session.ids);
            match found {
                Ok(node) if !node.is_disabled() || !deadline.keep_waiting().await => {
                    return Ok(Some(node.clone()));
                }
                Ok(_) => {}
                Err(TargetError::Several(_)) => break,
                Err(TargetError::Absent) => {
                    if deep.is_none() {
                        if let Some(item) = self.find_in_menus(target, verb).await? {
                            return Ok(Some(item));
                        }
                        let all = self.driver.read(&ReadDepth::All).await?;
                        let found = target::resolve(&all, target, verb, &self.driver.session.ids).ok();
                        // An id that a search gave may tell a row from its like, which only this tree holds.
                        let needs_all = |it: &&Node| {
                            it.states.closed || it.states.offscreen || it.identity.and(target.id).is_some()
                        };
                        if let Some(node) = found.filter(needs_all).cloned() {
                            self.driver.windows = all;
                            return Ok(Some(node));
                        }
                        deep = Some(all);
                    }
                    if !self.unexpected_windows.is_empty() || !deadline.keep_waiting().await {
                        break;
                    }
                }
            }
            self.reread().await?;
            self.report_changes(None);
        }
        let windows = deep.as_ref().unwrap_or(&self.driver.windows);
        if view::has_no_controls(windows) {
            let alive = self.driver.refresh().await?;
            return fail(if alive {
                self.driver.session.no_tree(self.driver.scope, &self.driver.app)
            } else {
                "The application has closed.".into()
            });
        }
        let ids = &mut self.driver.session.ids;
        let error = target::resolve(windows, target, verb, ids).err().unwrap_or(TargetError::Absent);
        fail(target::explain(&error, windows, target, ids))
    }

    /// Looks for an item of a closed menu, where that spares reading all the rows of a long table.
    async fn find_in_menus(&mut self, target: &Target, verb: Verb) -> ToolResult<Option<Node>> {
        let nodes = || tree::walk(&self.driver.windows);
        if verb != Verb::Click || target.nth.is_some() || nodes().all(|node| node.unread == 0) {
            return Ok(None);
        }
        let bars: Vec<Handle> =
            nodes().filter(|it| it.role == Role::Menubar).map(|it| it.handle.clone()).collect();
        for bar in bars {
            let windows = self.driver.read(&ReadDepth::Within(bar)).await?;
            let found = target::resolve(&windows, target, verb, &self.driver.session.ids).ok();
            if let Some(item) = found.filter(|it| it.states.closed).cloned() {
                self.driver.windows = windows;
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    /// Turns `select` of a text in a list into `select` of that option.
    pub(super) async fn resolve_option(&mut self, resolved: &mut ResolvedAction<'_>) -> ToolResult {
        use Role::*;
        if let (Verb::Select, Some(container), Some(text)) =
            (resolved.action.action, &resolved.node, &resolved.text)
            && !matches!(
                container.role,
                Slider | Spin | Checkbox | Toggle | Radio | Tab | Option | Row | Cell | Field | Document
            )
            && !(container.role == Label && self.driver.session.is_browser())
            && (container.role == Combo
                || target::normalize_name(&container.name) != target::normalize_name(text))
        {
            let option = self.driver.option_of(container, text).await?;
            if option.is_disabled() || (option.states.disabled && container.role == Combo) {
                return fail("That option is disabled.");
            }
            resolved.node = Some(option);
        }
        Ok(())
    }

    /// Asks the broker to permit a risky action on the user's desktop. Returns whether it was one.
    pub(super) async fn permit(&self, resolved: &ResolvedAction<'_>) -> ToolResult<bool> {
        let AppDriver { session, scope, app, windows, .. } = &self.driver;
        let risk = risk::risk(resolved.action, app, resolved.node.as_ref().or(tree::focus(windows)));
        let Some(why) = risk.filter(|_| !session.is_private() && !scope.typed) else { return Ok(false) };
        let headline = format!("{} in {}", resolved.action, app.name);
        let intent = Intent::new(headline, Subject::App(app.name.clone()), Effect::Risky(why));
        scope.run.broker.permit(scope, "gui_act", intent).await.map(|_| true)
    }
}
