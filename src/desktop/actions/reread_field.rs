//! Between two fields of a flow, reading only the field that was filled, if the application reports no other change.

use super::action::{Action, ResolvedAction, Verb};
use super::runner::ActionRunner;
use super::target;
use crate::desktop::backend::Change;
use crate::desktop::result::ToolResult;
use crate::desktop::tree::{self, Handle, Node, Role};
use tokio::sync::broadcast::{Receiver, error::TryRecvError};

/// Whether a node is a named field of one line that belongs to no list or table, whose rows may change unreported.
fn is_form_field(windows: &[Node], node: &Node) -> bool {
    let is_container = |above: &&Node| matches!(above.role, Role::Table | Role::List | Role::Combo);
    node.role == Role::Field
        && !node.name.is_empty()
        && !node.states.multiline
        && !node.states.offscreen
        && !tree::path(windows, &node.handle).iter().any(is_container)
}

/// Whether nothing but the focus and this field's text is reported to have changed.
fn are_only_about(field: &Handle, mut changes: Receiver<Change>) -> bool {
    loop {
        match changes.try_recv() {
            Ok(Change::Focus) => {}
            Ok(Change::Text(control)) if control == *field => {}
            Err(TryRecvError::Empty) => return true,
            _ => return false,
        }
    }
}

/// Gives a field its text and the focus.
fn fill(nodes: &mut [Node], field: &Handle, text: &str) {
    for node in nodes {
        let is_field = node.handle == *field;
        node.states.focused = is_field;
        if is_field {
            node.value = Some(text.into());
        }
        fill(&mut node.children, field, text);
    }
}

impl ActionRunner<'_> {
    /// Brings the tree up to date after an `input` by reading its field alone. False if it all has to be read.
    /// `changes` has been listening since the tree was last known to be current.
    pub(super) async fn reread_field(
        &mut self,
        resolved: &ResolvedAction<'_>,
        changes: Option<Receiver<Change>>,
    ) -> bool {
        let driver = &mut self.driver;
        let backend = &driver.session.backend;
        let field = resolved.node.as_ref().filter(|node| is_form_field(&driver.windows, node));
        let (Verb::Input, Some(field), Some(changes)) = (resolved.action.action, field, changes) else {
            return false;
        };
        // If a call fails, the whole reading finds out why.
        if backend.flush_events(&driver.windows).await != Ok(true) {
            return false;
        }
        self.events.mark_unchanged();
        if !are_only_about(&field.handle, changes) {
            return false;
        }
        let Ok((Some(text), true)) = tokio::try_join!(backend.text(field), backend.is_focused(field)) else {
            return false;
        };
        fill(&mut driver.windows, &field.handle, &driver.scope.run.secrets.mask(&text));
        driver.leftovers.keep_unchanged(&driver.windows);
        self.is_partly_read = true;
        true
    }

    /// Reads the whole tree if only a field was last read, unless this action merely fills another.
    pub(super) async fn complete_tree_for(&mut self, action: &Action) -> ToolResult {
        let windows = &self.driver.windows;
        let fills_field = || {
            action.action == Verb::Input
                && action.target.is_control()
                && target::resolve(windows, &action.target, Verb::Input, &self.driver.session.ids)
                    .is_ok_and(|node| is_form_field(windows, node))
        };
        if self.is_partly_read && !fills_field() {
            self.reread().await?;
        }
        Ok(())
    }
}
