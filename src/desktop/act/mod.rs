//! A call's actions, one after another: aim, raise, act, settle, read back, and say what changed.

mod aim;
mod effect;

use super::action::{Action, Verb};
use super::backend::Reach;
use super::flow::trail;
use super::hands::{Done, Hands, fail};
use super::perform::Outcome;
use super::seat::Seat;
use super::tree::{self, App, Handle, Node, Role};
use super::view;
use crate::protocol::text::count;
use crate::protocol::{Output, Scope, ToolError, lock};
use std::time::Duration;
use tokio::sync::watch;

/// How long a control may be in coming, after an earlier action of the same call.
const COMING: Duration = Duration::from_secs(2);
const NO_CHANGE: &str = "No change.";

pub struct Acting<'a> {
    pub hands: Hands<'a>,
    events: watch::Receiver<()>,
    /// The tree as the reply has told it so far.
    told: Vec<Node>,
    /// Windows that opened during the call, at which no action has been aimed yet.
    surprises: Vec<Handle>,
    lines: Vec<String>,
    /// Where the pointer was before the present action.
    pointer: tree::Point,
    /// The last action, as a flow would give it.
    named: Option<trail::Step>,
}

impl Seat {
    /// Takes the first look at an application. The caller holds the desktop's turn.
    pub async fn begin<'a>(
        &'a self,
        scope: &'a Scope,
        mut app: App,
        wanted: Option<&str>,
    ) -> Done<Acting<'a>> {
        let events = self.desktop.events(&app);
        let mut windows = self.first_look(scope, &mut app, &Reach::Showing).await?;
        let aside = view::aside(&windows, &app, wanted);
        windows.retain(|window| !aside.contains(&window.handle));
        let (told, hands) = (windows.clone(), Hands { seat: self, scope, app, windows, aside });
        let (surprises, lines, pointer, named) = Default::default();
        Ok(Acting { hands, events, told, surprises, lines, pointer, named })
    }

    /// Stops at the first action that fails.
    pub async fn act(
        &self,
        scope: &Scope,
        app: App,
        wanted: Option<&str>,
        actions: &[Action],
    ) -> Done<Output> {
        let _turn = self.take_turn(scope).await?;
        let printed = self.listen_to(&app);
        // A traceback is often the only sign of why nothing happened.
        let explained = |text: String| match printed() {
            Some(printed) => format!("{text}\nThe application printed:\n{printed}"),
            None => text,
        };
        let mut acting = self.begin(scope, app, wanted).await?;
        for (index, action) in actions.iter().enumerate() {
            scope.pulse.beat();
            let step = async {
                let text = match &action.text {
                    Some(text) if action.action != Verb::Key => Some(self.reveal(scope, text).await?),
                    text => text.clone(),
                };
                acting.step(action, text, if index == 0 { Duration::ZERO } else { COMING }).await
            };
            let Err(error) = Box::pin(step).await else {
                acting.named.take().inspect(|step| trail::note(scope, step));
                continue;
            };
            let (ToolError::Failed(why) | ToolError::Refused(why) | ToolError::Blocked(why)) = &error else {
                return Err(error);
            };
            acting.lines.push(format!("Not done: {action}. {why}"));
            let left = actions.len() - index - 1;
            acting.lines.extend((left > 0).then(|| format!("{} after it not tried.", count(left, "action"))));
            let text = acting.lines.join("\n");
            return match error {
                ToolError::Blocked(_) => Err(ToolError::Blocked(text)),
                ToolError::Refused(_) => Err(ToolError::Refused(text)),
                _ => Ok(Output::failure(explained(text))),
            };
        }
        let puzzling = acting.hands.windows.is_empty() || acting.lines.iter().any(|line| line == NO_CHANGE);
        let text = acting.lines.join("\n");
        Ok(Output::text(if puzzling { explained(text) } else { text }))
    }
}

impl Acting<'_> {
    /// `text` is the action's, with its secrets filled in. `patience` is how long its control may be in coming.
    pub async fn step(&mut self, action: &Action, text: Option<String>, patience: Duration) -> Done {
        let (seat, scope) = (self.hands.seat, self.hands.scope);

        if action.action == Verb::WaitUntil {
            self.named = trail::step_of(&self.hands, action);
            let waited = self.hands.wait(action, text.as_deref()).await;
            self.lines.extend(waited.as_ref().ok().cloned());
            self.tell(None);
            return waited.map(drop);
        }
        if seat.give_way(scope).await? || self.events.has_changed().unwrap_or(false) {
            self.look().await?;
        }
        let mut aimed = self.aim(action, text, patience).await?;
        let (window, has_keyboard) = self.hands.raise(aimed.node.as_ref()).await?;
        // Not every toolkit says that a dialog is modal, but the window behind one cannot come forward.
        if !has_keyboard
            && (aimed.node.is_none() || self.hands.windows.iter().any(|top| top.role == Role::Dialog))
        {
            return fail("Its window did not come forward. If a dialog is open, answer that first.");
        }
        self.named = trail::step_of(&self.hands, action);
        aimed.node = aimed.node.or_else(|| self.hands.snapped(action, window));
        self.narrow(&mut aimed).await?;
        Box::pin(self.hands.film(&aimed, window)).await;
        if self.permit(&aimed).await? {
            // The question took the user to their terminal.
            seat.give_way(scope).await?;
            self.hands.raise(aimed.node.as_ref()).await?;
        }
        let watched = !matches!(action.action, Verb::Focus | Verb::Copy)
            && (action.action != Verb::Input || aimed.node.is_none());
        let picture = if watched { seat.desktop.capture(Some(window), None).await.ok() } else { None };
        let focus = tree::focus(&self.hands.windows).cloned();
        self.pointer = seat.desktop.pointer().await?;
        lock(&seat.memory).before = self.told.clone();
        self.events.mark_unchanged();
        let outcome = Box::pin(self.hands.perform(&aimed, window)).await;
        match outcome {
            Ok(Outcome::Sent) => self.settle().await?,
            Ok(_) => self.look().await?,
            Err(error) => {
                if self.look().await.is_ok() {
                    self.tell(None);
                }
                return Err(error);
            }
        }
        let had_effect = self.report(&aimed, outcome?, focus, picture.map(|it| (it, window))).await?;
        lock(&seat.memory).touched = aimed.node.map(|node| node.handle);
        seat.count_effect(scope, had_effect).await?.map_or(Ok(()), fail)
    }

    /// Takes the windows that are open for expected, as a flow's next step does.
    pub fn start_afresh(&mut self) {
        self.told = self.hands.windows.clone();
        self.surprises.clear();
        self.lines.clear();
    }

    pub async fn look(&mut self) -> Done {
        self.events.mark_unchanged();
        self.hands.look(&Reach::Showing).await
    }
}
