//! Runs a call's actions in order. For each it finds the control, raises the window, acts, waits for the
//! application to settle, and reports what changed.

use super::action::{Action, ActionOutcome, ResolvedAction, Target, Verb};
use super::driver::AppDriver;
use super::leftovers::Leftovers;
use super::target;
use crate::desktop::backend::{BackendError, ReadDepth};
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::session::{DesktopSession, view};
use crate::desktop::tree::diff::since_last_look;
use crate::desktop::tree::{self, App, Handle, Node, Role, identity};
use crate::protocol::{Output, Scope, ToolError};
use crate::sys::text::count;
use std::time::Duration;
use tokio::sync::{mpsc, watch};

/// How long a control may be in coming, after an earlier action of the same call.
const CONTROL_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const NO_CHANGE: &str = "No change.";

pub struct ActionRunner<'a> {
    pub driver: AppDriver<'a>,
    pub(super) events: watch::Receiver<()>,
    /// The tree as the reply has described it so far.
    pub(super) reported: Vec<Node>,
    /// Windows that opened during the call, at which no action has been aimed yet.
    pub(super) unexpected_windows: Vec<Handle>,
    /// The lines of the reply.
    pub(super) lines: Vec<String>,
    /// Where the pointer was before the present action.
    pub(super) pointer: tree::Point,
    /// An action that may save what was entered has been sent.
    pub(super) has_pressed: bool,
    /// The last action was such a one.
    pub(super) last_may_have_saved: bool,
    /// The present action was not sent, because a value is no longer as it was entered.
    pub(super) held_back: bool,
    /// Whether the application changed at all after the present action, where the back end can tell.
    pub(super) reacted: Option<bool>,
    /// An action fails if its control shows something else than was asked for, since nobody will read the reply.
    pub(super) is_strict: bool,
    /// Nobody reads the replies, so after an `input` it may be enough to read that field.
    pub(super) is_replay: bool,
    /// Only a field has been read since the last action.
    pub(super) is_partly_read: bool,
    named: Option<NamedAction>,
}

/// An application and its tree as last read. A replay keeps it from one step to the next.
pub struct AppView {
    pub app: App,
    pub windows: Vec<Node>,
    ignored_windows: Vec<Handle>,
    events: watch::Receiver<()>,
    is_partly_read: bool,
}

/// An action that was done, with names in place of its ids, which mean nothing after the run.
pub struct NamedAction {
    pub app: String,
    pub action: Action,
}

/// The actions of one call of `gui_act`.
pub struct Actions {
    pub app: App,
    /// What the caller called the application, which may also be the title of one of its windows.
    pub wanted: Option<String>,
    pub actions: Vec<Action>,
    /// Is told of each action as soon as it is done.
    pub done: mpsc::UnboundedSender<NamedAction>,
}

impl DesktopSession {
    /// Reads an application's tree for the first time. The caller holds the desktop's lock.
    pub async fn open_view(
        &mut self,
        scope: &Scope,
        mut app: App,
        wanted: Option<&str>,
    ) -> ToolResult<AppView> {
        let events = self.backend.events(&app);
        let mut windows = self.read_when_loaded(scope, &mut app, &ReadDepth::Showing).await?;
        let ignored_windows = view::windows_to_ignore(&windows, &app, wanted);
        windows.retain(|window| !ignored_windows.contains(&window.handle));
        Ok(AppView { app, windows, ignored_windows, events, is_partly_read: false })
    }

    /// Stops at the first action that fails.
    pub async fn act(&mut self, scope: &Scope, call: Actions) -> ToolResult<Output> {
        let Actions { app, wanted, actions, done } = call;
        let _lock = self.lock_desktop(scope).await?;
        let printed = self.listen_to(&app);
        // A traceback is often the only sign of why nothing happened.
        let explained = |text: String| match printed() {
            Some(printed) => format!("{text}\nThe application printed:\n{printed}"),
            None => text,
        };
        let view = self.open_view(scope, app, wanted.as_deref()).await?;
        let mut runner = ActionRunner::new(self, scope, view);
        runner.report_since_last_look();
        let mut has_other_window = false;
        for (index, action) in actions.iter().enumerate() {
            scope.heartbeat.beat();
            let step = async {
                let text = match &action.text {
                    Some(text) if action.action != Verb::Key => {
                        Some(runner.driver.session.reveal(scope, text).await?)
                    }
                    text => text.clone(),
                };
                has_other_window |= runner.report_other_windows().await? && index > 0;
                // A wait may well be for that window.
                if has_other_window && action.target.is_control() && action.action != Verb::WaitUntil {
                    return fail(
                        "A window has opened that is not in this application's tree. Use it in a new call.",
                    );
                }
                has_other_window &= action.action == Verb::WaitUntil;
                runner.step(action, text, if index == 0 { Duration::ZERO } else { CONTROL_TIMEOUT }).await
            };
            let Err(error) = Box::pin(step).await else {
                if let Some(named) = runner.named.take() {
                    drop(done.send(named));
                }
                continue;
            };
            let (ToolError::Failed(why) | ToolError::Refused(why) | ToolError::Blocked(why)) = &error else {
                return Err(error);
            };
            // The action's own error says more than one from looking around would.
            drop(runner.finish_reply().await);
            runner.lines.push(format!("Not done: {action}. {why}"));
            let left = actions.len() - index - 1;
            runner.lines.extend((left > 0).then(|| format!("{} after it not tried.", count(left, "action"))));
            let text = runner.lines.join("\n");
            return match error {
                ToolError::Blocked(_) => Err(ToolError::Blocked(text)),
                ToolError::Refused(_) => Err(ToolError::Refused(text)),
                _ => Ok(Output::failure(explained(text))),
            };
        }
        runner.finish_reply().await?;
        let needs_explanation =
            runner.driver.windows.is_empty() || runner.lines.iter().any(|line| line == NO_CHANGE);
        let text = runner.lines.join("\n");
        Ok(Output::text(if needs_explanation { explained(text) } else { text }))
    }
}

impl<'a> ActionRunner<'a> {
    /// The windows that are open in `view` count as expected.
    pub fn new(session: &'a mut DesktopSession, scope: &'a Scope, view: AppView) -> Self {
        let AppView { app, windows, ignored_windows, events, is_partly_read } = view;
        Self {
            reported: windows.clone(),
            driver: AppDriver {
                session,
                scope,
                app,
                windows,
                ignored_windows,
                entered: Vec::new(),
                leftovers: Leftovers::default(),
            },
            events,
            unexpected_windows: Vec::new(),
            lines: Vec::new(),
            pointer: (0, 0),
            has_pressed: false,
            last_may_have_saved: false,
            held_back: false,
            reacted: None,
            is_strict: false,
            is_replay: false,
            is_partly_read,
            named: None,
        }
    }

    /// Begins the reply with what has changed since the caller's last one.
    fn report_since_last_look(&mut self) {
        let driver = &self.driver;
        let Some(mut shown) = driver.session.last_shown(driver.scope, &driver.app) else { return };
        shown.retain(|window| !driver.ignored_windows.contains(&window.handle));
        self.reported = shown;
        self.report_changes(None);
        self.lines = since_last_look(std::mem::take(&mut self.lines));
    }

    /// Adds to the reply the new windows that are not in the application's tree. Returns whether there are any.
    async fn report_other_windows(&mut self) -> ToolResult<bool> {
        let AppDriver { session, scope, app, windows, ignored_windows, .. } = &mut self.driver;
        let lines = session.unannounced_windows(scope, app, windows, ignored_windows.len(), true).await?;
        let any = !lines.is_empty();
        self.lines.extend(lines);
        Ok(any)
    }

    async fn finish_reply(&mut self) -> ToolResult {
        let driver = &mut self.driver;
        driver.session.note_shown(driver.scope, &driver.app, self.reported.clone(), &driver.ignored_windows);
        self.report_other_windows().await.map(drop)
    }

    pub fn into_view(self) -> AppView {
        let AppDriver { app, windows, ignored_windows, .. } = self.driver;
        AppView { app, windows, ignored_windows, events: self.events, is_partly_read: self.is_partly_read }
    }

    /// `None` if an id of the action is not in the tree.
    fn with_names(&self, action: &Action) -> Option<NamedAction> {
        let AppDriver { session, app, windows, .. } = &self.driver;
        let named = |target: &Target| match target.id {
            None => Some(target.clone()),
            Some(_) => {
                let node = target::resolve(windows, target, action.action, &session.ids).ok()?;
                Some(target::target_for(windows, node, action.action))
            }
        };
        let to = match &action.to {
            Some(to) => Some(named(to)?),
            None => None,
        };
        let action = Action { target: named(&action.target)?, to, ..action.clone() };
        Some(NamedAction { app: app.name.clone(), action })
    }

    /// `text` is the action's, with its secrets filled in. `wait_limit` is how long its control may be in coming.
    pub async fn step(&mut self, action: &Action, text: Option<String>, wait_limit: Duration) -> ToolResult {
        let scope = self.driver.scope;
        if action.action == Verb::WaitUntil {
            self.named = self.with_names(action);
            let waited = self.driver.wait(action, text.as_deref(), self.has_pressed).await;
            self.driver.forget_entered(&action.target);
            self.lines.extend(waited.as_ref().ok().cloned());
            self.report_changes(None);
            return waited.map(drop);
        }
        let changes = self.is_replay.then(|| self.driver.session.backend.changes(&self.driver.app)).flatten();
        if self.driver.session.wait_for_user(scope).await? || self.events.has_changed().unwrap_or(false) {
            self.reread().await?;
        }
        let mut resolved = self.resolve(action, text, wait_limit).await?;
        let (window, has_keyboard) = self.driver.raise(resolved.node.as_ref()).await?;
        // Not every toolkit says that a dialog is modal, but the window behind one cannot come forward.
        if !has_keyboard
            && (resolved.node.is_none() || self.driver.windows.iter().any(|top| top.role == Role::Dialog))
        {
            return fail("Its window did not come forward. If a dialog is open, answer that first.");
        }
        self.named = self.with_names(action);
        resolved.node = resolved.node.or_else(|| self.driver.snapped(action, window));
        self.resolve_option(&mut resolved).await?;
        Box::pin(self.driver.record_preview(&resolved, window)).await;
        if self.permit(&resolved).await? {
            // The question took the user to their terminal.
            self.driver.session.wait_for_user(scope).await?;
            self.driver.raise(resolved.node.as_ref()).await?;
        }
        let saves = resolved.may_save(&self.driver.windows);
        Box::pin(self.confirm_entered(&resolved, saves)).await?;
        self.has_pressed |= saves;
        self.last_may_have_saved = saves;
        let earlier_entries = self.driver.entered.len();
        let watched = !matches!(action.action, Verb::Focus | Verb::Copy)
            && (action.action != Verb::Input || resolved.node.is_none());
        // A browser tells of each change but to a drawing.
        let watched = watched
            && (!self.driver.session.is_browser()
                || action.target.point().is_some()
                || resolved.node.as_ref().is_some_and(|node| node.role == Role::Image));
        let picture =
            if watched { self.driver.session.backend.capture(Some(window), None).await.ok() } else { None };
        let focus = tree::focus(&self.driver.windows).cloned();
        if picture.is_some() {
            self.pointer = self.driver.session.backend.pointer().await?;
        }
        self.driver.session.tree_before_action = self.reported.clone();
        self.events.mark_unchanged();
        let outcome = Box::pin(self.driver.perform(&resolved, window)).await;
        self.reacted = self.driver.session.backend.settle().await?;
        match outcome {
            Ok(_) if self.reacted.is_some() => self.reread().await?,
            Ok(ActionOutcome::Sent) => self.settle().await?,
            Ok(ActionOutcome::Chosen | ActionOutcome::Differs(_) | ActionOutcome::Unconfirmed(_)) => {
                self.reread_when_quiet().await?
            }
            Ok(_) => {
                if !Box::pin(self.reread_field(&resolved, changes)).await {
                    self.reread().await?;
                }
            }
            Err(error) => {
                if self.reread().await.is_ok() {
                    self.report_changes(None);
                }
                return Err(error);
            }
        }
        if let Err(error) = Box::pin(self.confirm_own_target(&resolved, earlier_entries)).await {
            self.report_changes(None);
            return Err(error);
        }
        let outcome = Box::pin(self.confirm_typed(&resolved, outcome?)).await?;
        let is_unread = outcome == ActionOutcome::Sent && !self.driver.shows_typed(&resolved);
        if let ActionOutcome::Differs(shown) = &outcome
            && self.is_strict
        {
            return fail(format!(
                "{shown} If that is as it should be, check it with a `wait_until` as the next step."
            ));
        }
        self.keep_ids_of_edited_row(&resolved);
        let had_effect = self.report(&resolved, outcome, focus, picture.map(|it| (it, window))).await?;
        self.lines.extend(is_unread.then(|| "Not confirmed. No control shows the text.".into()));
        self.driver.session.last_control = resolved.node.map(|node| node.handle);
        // The pointer resting somewhere usually changes nothing.
        if resolved.action.action == Verb::Hover && !had_effect {
            return Ok(());
        }
        self.driver.session.count_effect(scope, had_effect).await?.map_or(Ok(()), fail)
    }

    fn keep_ids_of_edited_row(&mut self, resolved: &ResolvedAction<'_>) {
        let Some(edited) = resolved.node.as_ref().filter(|_| resolved.action.action == Verb::Input) else {
            return;
        };
        for (was, is) in identity::after_edit(&self.reported, &self.driver.windows, &edited.handle) {
            self.driver.session.ids.carry_over(was, is);
        }
    }

    pub async fn reread(&mut self) -> Result<(), BackendError> {
        self.events.mark_unchanged();
        self.driver.reread(&ReadDepth::Showing).await?;
        self.is_partly_read = false;
        Ok(())
    }
}
