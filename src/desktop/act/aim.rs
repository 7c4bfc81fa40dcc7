//! Before an action: finding its controls, and seeing that it may be done to them.

use super::Acting;
use crate::desktop::action::{Action, Target, Verb};
use crate::desktop::backend::Reach;
use crate::desktop::hands::{Done, Hands, Patience, fail};
use crate::desktop::perform::Aimed;
use crate::desktop::target::{self, Miss};
use crate::desktop::tree::{self, Handle, Node, Role};
use crate::desktop::{render, safety, view};
use crate::protocol::{Effect, Intent, Subject, lock};
use std::time::Duration;

impl Acting<'_> {
    /// Finds an action's controls, and refuses those that a person could not use either.
    pub(super) async fn aim<'b>(
        &mut self,
        action: &'b Action,
        text: Option<String>,
        patience: Duration,
    ) -> Done<Aimed<'b>> {
        let target = &*action.aim();
        self.tell(None);
        let found = self.find(target, action.action, patience).await;
        self.surprises.retain(|window| tree::find(&self.told, window).is_some());
        let aimed_at = |window: &Handle| match &found {
            Ok(Some(node)) => {
                tree::find(&self.hands.windows, window).is_some_and(|it| it.holds(&node.handle))
            }
            _ => false,
        };
        if !self.surprises.is_empty() && !self.surprises.iter().any(aimed_at) {
            return fail("A window has opened, and this action is not aimed at it.");
        }
        self.surprises.clear();
        let mut node = found?;
        if matches!(action.action, Verb::Input | Verb::Copy | Verb::Paste)
            && node.is_none()
            && target.point().is_none()
        {
            let top = self.hands.top(None).map(std::slice::from_ref).unwrap_or_default();
            let takes_text =
                |it: &&Node| action.action != Verb::Input || it.role.takes_label() || it.states.editable;
            node = tree::focus(top).filter(takes_text).cloned();
        }
        if let Some(node) = &node {
            self.check_usable(node, action.action)?;
        }
        let to = match &action.to {
            Some(to) if action.action == Verb::Drag => self.find(to, Verb::Drag, patience).await?,
            _ => None,
        };
        Ok(Aimed { action, node, to, text })
    }

    fn check_usable(&self, node: &Node, verb: Verb) -> Done {
        if let Some(modal) = target::modal(&self.hands.windows)
            && self.hands.top(Some(node)).is_some_and(|top| !top.states.modal)
        {
            return fail(format!("It is behind {}, which must be answered first.", render::describe(modal)));
        }
        if node.states.disabled && !node.role.is_passive() && !matches!(verb, Verb::Copy | Verb::Scroll) {
            return fail("It is disabled.");
        }
        Ok(())
    }

    async fn find(&mut self, target: &Target, verb: Verb, patience: Duration) -> Done<Option<Node>> {
        if let Some(image) = &target.image {
            return Box::pin(self.hands.find_image(image, target)).await.map(Some);
        } else if !target.is_control() {
            return Ok(None);
        }
        let (seat, patience) = (self.hands.seat, Patience::new(patience));
        let mut deep: Option<Vec<Node>> = None;
        loop {
            let found = target::resolve(&self.hands.windows, target, verb, &lock(&seat.memory).ids);
            match found {
                Ok(node) if !node.states.disabled || !patience.lasts().await => {
                    return Ok(Some(node.clone()));
                }
                Ok(_) => {}
                Err(Miss::Several(_)) => break,
                Err(Miss::Absent) => {
                    if deep.is_none() {
                        let all = self.hands.read(&Reach::All).await?;
                        let found = target::resolve(&all, target, verb, &lock(&seat.memory).ids).ok();
                        if let Some(node) =
                            found.filter(|it| it.states.closed || it.states.offscreen).cloned()
                        {
                            self.hands.windows = all;
                            return Ok(Some(node));
                        }
                        deep = Some(all);
                    }
                    if !self.surprises.is_empty() || !patience.lasts().await {
                        break;
                    }
                }
            }
            self.look().await?;
            self.tell(None);
        }
        let windows = deep.as_ref().unwrap_or(&self.hands.windows);
        if view::is_bare(windows) {
            let alive = self.hands.refresh().await?;
            return fail(if alive {
                view::no_tree(self.hands.scope, &self.hands.app)
            } else {
                "The application has closed.".into()
            });
        }
        let ids = &mut lock(&seat.memory).ids;
        let miss = target::resolve(windows, target, verb, ids).err().unwrap_or(Miss::Absent);
        fail(target::explain(&miss, windows, target, ids))
    }

    /// Turns `select` of a text in a list into `select` of that option.
    pub(super) async fn narrow(&mut self, aimed: &mut Aimed<'_>) -> Done {
        use Role::*;
        if let (Verb::Select, Some(holder), Some(text)) = (aimed.action.action, &aimed.node, &aimed.text)
            && !matches!(holder.role, Slider | Spin | Checkbox | Toggle | Radio | Tab | Option | Row | Cell)
            && (holder.role == Combo || target::plain(&holder.name) != target::plain(text))
        {
            let option = self.hands.option_of(holder, text).await?;
            if option.states.disabled {
                return fail("That option is disabled.");
            }
            aimed.node = Some(option);
        }
        Ok(())
    }

    /// Has a risky action on the user's desktop judged. Returns whether it was one.
    pub(super) async fn permit(&self, aimed: &Aimed<'_>) -> Done<bool> {
        let Hands { seat, scope, app, windows, .. } = &self.hands;
        let risk = safety::risk(aimed.action, app, aimed.node.as_ref().or(tree::focus(windows)));
        let Some(why) = risk.filter(|_| !seat.is_private() && !scope.typed) else { return Ok(false) };
        let headline = format!("{} in {}", aimed.action, app.name);
        let intent = Intent::new(headline, Subject::App(app.name.clone()), Effect::Risky(why));
        scope.run.broker.permit(scope, "gui_act", intent).await.map(|_| true)
    }
}
