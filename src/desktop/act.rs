//! A call's actions, one after another: aim, raise, act, settle, read back, and say what changed.

use super::action::{Action, Target, Verb};
use super::backend::Reach;
use super::diff::diff;
use super::flow::trail;
use super::hands::{Done, Hands, Patience, fail};
use super::perform::{Aimed, Outcome};
use super::render::{self, quoted};
use super::seat::Seat;
use super::target::{self, Miss};
use super::tree::{self, App, Handle, Node, Rect, Role};
use super::{picture, safety, view};
use crate::protocol::text::count;
use crate::protocol::{Effect, Intent, Output, Scope, Subject, ToolError, lock};
use image::RgbImage;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio::time::timeout;

/// How long an effect may take to start, how long a silence ends it, and the longest that it is watched.
const STARTING: Duration = Duration::from_millis(700);
const QUIET: Duration = Duration::from_millis(60);
const SETTLING: Duration = Duration::from_millis(1500);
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
        match seat.count_effect(scope, had_effect).await {
            Ok(None) => Ok(()),
            Ok(Some(advice)) => fail(advice),
            Err(error) => Err(error),
        }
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

    /// Finds an action's controls, and refuses those that a person could not use either.
    async fn aim<'b>(
        &mut self,
        action: &'b Action,
        text: Option<String>,
        patience: Duration,
    ) -> Done<Aimed<'b>> {
        let target = match action.action {
            Verb::Select if !action.target.is_control() => &Target::named(action.text()),
            _ => &action.target,
        };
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
            if let Some(modal) = target::modal(&self.hands.windows)
                && self.hands.top(Some(node)).is_some_and(|top| !top.states.modal)
            {
                return fail(format!(
                    "It is behind {}, which must be answered first.",
                    render::describe(modal)
                ));
            }
            if node.states.disabled
                && !node.role.is_passive()
                && !matches!(action.action, Verb::Copy | Verb::Scroll)
            {
                return fail("It is disabled.");
            }
        }
        let to = match &action.to {
            Some(to) if action.action == Verb::Drag => self.find(to, Verb::Drag, patience).await?,
            _ => None,
        };
        Ok(Aimed { action, node, to, text })
    }

    async fn find(&mut self, target: &Target, verb: Verb, patience: Duration) -> Done<Option<Node>> {
        if let Some(image) = &target.image {
            return Box::pin(self.hands.find_image(image, target)).await.map(Some);
        } else if !target.is_control() {
            return Ok(None);
        }
        let (seat, patience) = (self.hands.seat, Patience::new(patience));
        let resolve = |windows: &[Node]| match target::resolve(windows, target, verb, &lock(&seat.memory).ids)
        {
            Ok(node) => Ok(node.clone()),
            Err(miss) => Err(matches!(miss, Miss::Absent)),
        };
        let mut deep: Option<Vec<Node>> = None;
        loop {
            let absent = match resolve(&self.hands.windows) {
                Ok(node) if !node.states.disabled || !patience.lasts().await => return Ok(Some(node)),
                Ok(_) => false,
                Err(false) => break,
                Err(true) => true,
            };
            if absent && deep.is_none() {
                let all = deep.insert(self.hands.read(&Reach::All).await?);
                if resolve(all).is_ok_and(|node| node.states.closed || node.states.offscreen) {
                    self.hands.windows = deep.take().unwrap_or_default();
                    return Ok(resolve(&self.hands.windows).ok());
                }
            }
            if absent && (!self.surprises.is_empty() || !patience.lasts().await) {
                break;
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
    async fn narrow(&mut self, aimed: &mut Aimed<'_>) -> Done {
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
    async fn permit(&self, aimed: &Aimed<'_>) -> Done<bool> {
        let Hands { seat, scope, app, windows, .. } = &self.hands;
        let risk = safety::risk(aimed.action, app, aimed.node.as_ref().or(tree::focus(windows)));
        let Some(why) = risk.filter(|_| !seat.is_private() && !scope.typed) else { return Ok(false) };
        let headline = format!("{} in {}", aimed.action, app.name);
        let intent = Intent::new(headline, Subject::App(app.name.clone()), Effect::Risky(why));
        scope.run.broker.permit(scope, "gui_act", intent).await.map(|_| true)
    }

    /// Reads the tree once the application has changed it and gone quiet, or has shown that it will not.
    async fn settle(&mut self) -> Done {
        let start = Instant::now();
        loop {
            let mut silence = STARTING / 4;
            while start.elapsed() < SETTLING
                && matches!(timeout(silence, self.events.changed()).await, Ok(Ok(())))
            {
                silence = QUIET;
            }
            let waited = start.elapsed();
            self.look().await?;
            let moved = tree::focus(&self.told).map(|it| &it.handle)
                != tree::focus(&self.hands.windows).map(|it| &it.handle);
            let changed = !diff(&self.told, &self.hands.windows).is_empty();
            let due = if moved { STARTING / 2 } else { STARTING };
            let busy = self.events.has_changed().unwrap_or(false);
            if waited >= SETTLING || (!busy && (changed || waited >= due)) {
                return Ok(());
            }
        }
    }

    /// Adds to the reply how the tree differs from what it has told, less the line of `except`.
    fn tell(&mut self, except: Option<&Handle>) -> bool {
        let mut change = diff(&self.told, &self.hands.windows);
        let any = !change.is_empty();
        change.changed.retain(|node| Some(&node.handle) != except);
        let in_page = change.added.iter().filter(|node| node.role == Role::Dialog);
        self.surprises.extend(change.opened.iter().chain(in_page).map(|window| window.handle.clone()));
        self.lines
            .extend(change.lines(&mut lock(&self.hands.seat.memory).ids, view::limits(self.hands.scope)));
        self.told = self.hands.windows.clone();
        any
    }

    /// Tells of an action that was done. Returns whether it had an effect.
    async fn report(
        &mut self,
        aimed: &Aimed<'_>,
        outcome: Outcome,
        focus: Option<Node>,
        picture: Option<(RgbImage, Rect)>,
    ) -> Done<bool> {
        let (seat, verb) = (self.hands.seat, aimed.action.action);
        let now = aimed.node.as_ref().and_then(|node| tree::find(&self.hands.windows, &node.handle));
        let subject = match (now, &aimed.node) {
            _ if verb == Verb::Key => quoted(aimed.action.text(), 80),
            (Some(node), _) => format!("{} {}", lock(&seat.memory).ids.of(node), render::describe(node)),
            (None, Some(node)) => format!("{} {}", node.role, quoted(node.text(), 80)),
            (None, None) => aimed.action.target.to_string(),
        };
        self.lines.push(format!("{verb} {subject}").trim_end().into());
        let shown = now.filter(|_| verb != Verb::Key).map(|node| node.handle.clone());
        let changed = self.tell(shown.as_ref());
        let closed = self.hands.windows.is_empty() && !self.hands.refresh().await?;
        let new_focus = tree::focus(&self.hands.windows)
            .filter(|now| focus.as_ref().is_none_or(|it| it.handle != now.handle));
        let meant =
            |node: &&Node| verb == Verb::Key || (verb == Verb::Click && node.role.takes_label() && !changed);
        let note = match outcome {
            Outcome::Copied(text) => {
                format!("Copied {}.", quoted(&self.hands.scope.run.secrets.mask(&text), 2000))
            }
            Outcome::Confirmed => return Ok(true),
            Outcome::Sent => match new_focus.filter(meant) {
                Some(node) if self.surprises.is_empty() => {
                    format!("Focus: {}", render::line(node, &mut lock(&seat.memory).ids))
                }
                _ if closed => "The application has closed.".into(),
                _ if changed => return Ok(true),
                _ if self.looks_different(aimed, focus, picture).await? => {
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
        aimed: &Aimed<'_>,
        focus: Option<Node>,
        before: Option<(RgbImage, Rect)>,
    ) -> Done<bool> {
        let Some((before, window)) = before else { return Ok(false) };
        let (hands, mut ignored) = (&self.hands, Vec::new());
        let touched = lock(&hands.seat.memory).touched.clone().and_then(|it| tree::find(&hands.windows, &it));
        if matches!(aimed.action.action, Verb::Click | Verb::DoubleClick | Verb::RightClick | Verb::Select) {
            for node in [aimed.node.as_ref(), focus.as_ref(), touched].into_iter().flatten() {
                if node.role.is_pressed()
                    || (node.role.takes_label() && aimed.action.action != Verb::DoubleClick)
                {
                    ignored.extend(hands.locate(node).await?.map(|place| place.grown(6)));
                }
            }
        }
        // What the pointer has left is no longer lit.
        if hands.seat.desktop.pointer().await? != self.pointer && window.contains(self.pointer) {
            let mut lit: Vec<&Node> = tree::walk(&hands.windows).take(500).collect();
            lit.retain(|node| {
                node.role.is_pressed() || matches!(node.role, Role::Tab | Role::Header | Role::Combo)
            });
            for node in lit {
                let place = hands.locate(node).await?.map(|place| place.grown(6));
                ignored.extend(place.filter(|place| place.contains(self.pointer)));
            }
        }
        let after = hands.seat.desktop.capture(Some(window), None).await?;
        Ok(picture::differs(&before, &after, window, &ignored))
    }
}
