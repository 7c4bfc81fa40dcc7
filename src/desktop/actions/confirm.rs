//! Judging an action by its own control: what was entered is read back once the application has reacted, and again
//! before anything that may save it.

use super::action::{ActionOutcome, ResolvedAction, Target, Verb};
use super::driver::AppDriver;
use super::entered::{Entered, Value, is_shown_in};
use super::runner::ActionRunner;
use super::target;
use crate::desktop::deadline::{Deadline, RESPONSE_TIMEOUT};
use crate::desktop::keys::{self, Key};
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::tree::diff::diff;
use crate::desktop::tree::render;
use crate::desktop::tree::{self, Node, Role};
use crate::desktop::vision;

/// A tree holds only the start of a text that is longer than this many bytes.
const MAX_COMPARED: usize = 50_000;

impl AppDriver<'_> {
    pub fn note_entered(&mut self, node: &Node, value: Value) {
        let value = match value {
            Value::Text(text) if node.role == Role::Password || text.len() > MAX_COMPARED => return,
            Value::Text(text) => Value::Text(self.scope.run.secrets.mask(&text).into()),
            value => value,
        };
        self.entered.push(Entered { control: node.handle.clone(), role: node.role, value });
    }

    /// Stops watching a control whose value the caller checks for itself.
    pub fn forget_entered(&mut self, target: &Target) {
        if target.is_control()
            && let Ok(node) = target::resolve(&self.windows, target, Verb::Input, &self.session.ids)
        {
            self.entered.retain(|entered| !node.holds(&entered.control));
        }
    }

    /// Whether a text that was typed or pasted at the caret now shows. True of any other action.
    pub(super) fn shows_typed(&self, resolved: &ResolvedAction<'_>) -> bool {
        let text = match resolved.action.action {
            Verb::Input => resolved.text.as_deref(),
            Verb::Paste => resolved.text.as_deref().or(self.session.copied.as_deref()),
            _ => None,
        };
        let Some(text) = text.filter(|text| text.len() <= MAX_COMPARED) else { return true };
        // A new paragraph is a control beside the one that had the caret.
        let places = self.top(resolved.node.as_ref()).map(std::slice::from_ref).unwrap_or_default();
        is_shown_in(places, &self.scope.run.secrets.mask(text))
    }

    /// Says which of the values from the `first` on is not as it was entered. A control that has gone is passed over.
    fn first_lost(&mut self, first: usize) -> Option<String> {
        let (entered, now) = self.entered.iter().skip(first).find_map(|entered| {
            let now = tree::find(&self.windows, &entered.control)?;
            (!entered.value.is_held_by(now)).then_some((entered, now))
        })?;
        Some(format!(
            "{} was entered, but there is now: {}",
            entered.value,
            render::line(now, &mut self.session.ids)
        ))
    }
}

impl ActionRunner<'_> {
    /// Before an action that `saves`, sees that all values are still as entered. Before any other, stops watching
    /// the control that it is about to change.
    pub(super) async fn confirm_entered(&mut self, resolved: &ResolvedAction<'_>, saves: bool) -> ToolResult {
        if saves && !self.driver.entered.is_empty() {
            // Otherwise the last field could change its text as the focus leaves, after it was checked.
            if let (Verb::Click, Some(node)) = (resolved.action.action, &resolved.node) {
                self.driver.leave_field_for(node).await?;
            }
            // The action's control may be in a closed menu, which only the tree as it was read holds.
            let deep = std::mem::take(&mut self.driver.windows);
            self.reread_when_quiet().await?;
            if let Some(lost) = self.driver.first_lost(0) {
                self.held_back = true;
                return fail(format!("It was not sent, because a value has changed. {lost}"));
            }
            let is_new = |dialog: &&Node| tree::find(&deep, &dialog.handle).is_none();
            if let Some(dialog) = target::modal(&self.driver.windows).filter(is_new) {
                self.held_back = true;
                return fail(format!("It was not sent, because {} has opened.", render::describe(dialog)));
            }
            self.driver.entered.clear();
            self.driver.windows = deep;
            return Ok(());
        }
        let action = resolved.action;
        let moves_on = |chord: &keys::Chord| chord.last() == Some(&Key::Tab);
        let only_looks = match action.action {
            Verb::Key => keys::parse(action.text()).is_ok_and(|chords| chords.iter().all(moves_on)),
            verb => matches!(verb, Verb::Focus | Verb::Copy | Verb::Scroll | Verb::Hover),
        };
        let AppDriver { entered, windows, .. } = &mut self.driver;
        match resolved.node.as_ref() {
            _ if only_looks => {}
            // Keys may move the focus and change any control.
            _ if action.action == Verb::Key => entered.clear(),
            None => entered.clear(),
            Some(node) => {
                let path = tree::path(windows, &node.handle);
                entered.retain(|it| {
                    let is_rival = it.role == Role::Radio && matches!(node.role, Role::Radio);
                    !is_rival
                        && !node.holds(&it.control)
                        && path.iter().all(|above| above.handle != it.control)
                });
            }
        }
        Ok(())
    }

    /// After an action, sees that its own control shows its effect. `earlier` values had been entered before it.
    pub(super) async fn confirm_own_target(
        &mut self,
        resolved: &ResolvedAction<'_>,
        earlier: usize,
    ) -> ToolResult {
        let deadline = Deadline::new(RESPONSE_TIMEOUT);
        while let Some(why) = self.driver.first_lost(earlier).or_else(|| self.not_toggled(resolved)) {
            if !deadline.keep_waiting().await {
                self.driver.entered.truncate(earlier);
                return fail(why);
            }
            self.reread().await?;
        }
        Ok(())
    }

    /// Reads back a text that went to the caret of a field or a document.
    pub(super) async fn confirm_typed(
        &mut self,
        resolved: &ResolvedAction<'_>,
        outcome: ActionOutcome,
    ) -> ToolResult<ActionOutcome> {
        let is_readable =
            |it: &Node| matches!(it.role, Role::Field | Role::Document) && !vision::is_from_pixels(it);
        if outcome != ActionOutcome::Sent || !resolved.node.as_ref().is_some_and(is_readable) {
            return Ok(outcome);
        }
        let deadline = Deadline::new(RESPONSE_TIMEOUT);
        while !self.driver.shows_typed(resolved) {
            if !deadline.keep_waiting().await {
                return Ok(ActionOutcome::Differs("It does not show the text as it was given.".into()));
            }
            self.reread().await?;
        }
        Ok(outcome)
    }

    /// Why a click on a control that has a state was lost, if it was. Outside toolbars, many toggles are mere keys.
    fn not_toggled(&self, resolved: &ResolvedAction<'_>) -> Option<String> {
        let windows = &self.driver.windows;
        let before = resolved.node.as_ref().filter(|it| !vision::is_from_pixels(it))?;
        let path = tree::path(windows, &before.handle);
        let now = path.last().filter(|_| resolved.action.action == Verb::Click)?;
        let has_state = match now.role {
            Role::Checkbox => true,
            Role::Radio => !before.states.checked,
            Role::Toggle => path.iter().any(|above| above.role == Role::Toolbar),
            _ => false,
        };
        let state =
            |node: &Node| (node.states.checked, node.states.mixed, node.states.expanded, node.name.clone());
        if !has_state || state(now) != state(before) {
            return None;
        }
        let change = diff(&self.reported, windows);
        let opens =
            |node: &&Node| matches!(node.role, Role::Popup | Role::Dialog | Role::Item | Role::Toolbar);
        let state = if now.states.checked { "checked" } else { "unchecked" };
        let doubt = match now.role {
            // LibreOffice renews a toolbar some time after the selection has changed.
            Role::Toggle => {
                " Its earlier state may have been out of date, so look before you click it again."
            }
            _ => "",
        };
        (change.opened.is_empty() && !change.added.iter().any(opens))
            .then(|| format!("It was clicked, but it is still {state}.{doubt}"))
    }
}
