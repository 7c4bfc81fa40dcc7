//! Doing one step of a flow: wait for its application and its control, then act as `gui_act` does.

use super::blanks::{self, Piece};
use super::format::{self, Step};
use super::job::Cells;
use crate::desktop::act::Acting;
use crate::desktop::action::{Action, Target, Verb};
use crate::desktop::backend::{Fault, Reach};
use crate::desktop::hands::{Done, Patience, fail};
use crate::desktop::seat::Seat;
use crate::desktop::tree::{Node, Role};
use crate::desktop::{render, target, view};
use crate::protocol::{Effect, Image, Intent, Scope, Subject, ToolError, lock};
use serde_json::json;
use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

/// How long the control of an optional step is waited for, unless the step says.
const OPTIONAL_WAIT: Duration = Duration::from_secs(1);

pub struct Player<'a> {
    seat: &'a Seat,
    scope: &'a Scope,
    /// The flow's file, which templates are found from.
    path: &'a Path,
    app: Option<String>,
    /// The application in hand, and what the step called it. Its tree is kept from step to step.
    acting: Option<(Option<String>, Acting<'a>)>,
    permitted: HashSet<String>,
}

/// Why a step was not done.
pub struct Stumble {
    pub error: ToolError,
    /// Nothing was sent to the application, so the step can be tried again.
    pub untouched: bool,
    /// The application is there, so another row might fare better.
    pub reachable: bool,
}

impl From<ToolError> for Stumble {
    fn from(error: ToolError) -> Self {
        Self { error, untouched: false, reachable: false }
    }
}

impl<'a> Player<'a> {
    pub fn new(seat: &'a Seat, scope: &'a Scope, path: &'a Path, app: Option<String>) -> Self {
        Self { seat, scope, path, app, acting: None, permitted: HashSet::new() }
    }

    /// Waits until the desktop is free to be worked.
    pub async fn give_way(&mut self) -> Done {
        let _turn = self.seat.take_turn(self.scope).await?;
        if self.seat.give_way(self.scope).await? {
            self.acting = None;
        }
        Ok(())
    }

    pub async fn play(&mut self, step: &Step, cells: Cells<'_>) -> Result<(), Stumble> {
        let (seat, scope) = (self.seat, self.scope);
        scope.pulse.beat();
        let (app, written, optional) = match step {
            Step::Act { app, action, optional } => (app.clone().or(self.app.clone()), action, *optional),
            Step::Launch(command) => {
                self.acting = None;
                let started = scope.run.broker.call(scope, "gui_launch", json!({"command": command})).await?;
                return if started.failed { Err(ToolError::Failed(started.text).into()) } else { Ok(()) };
            }
        };
        let action = self.filled(written, cells);
        let in_row = |error| Stumble { error, untouched: false, reachable: true };
        if format::targets(written)
            .zip(format::targets(&action))
            .any(|(a, b)| a.name().is_some() && b.name().is_none())
        {
            return Err(in_row(ToolError::Failed("The cell that names its control is empty.".into())));
        }
        action.check().or_else(fail).map_err(in_row)?;
        let text = match &written.text {
            Some(text) if action.action != Verb::Key => Some(self.revealed(text, cells).await?),
            _ => action.text.clone(),
        };

        let wait = if optional && action.timeout.is_none() { OPTIONAL_WAIT } else { action.timeout() };
        let (patience, _waiting) = (Patience::new(wait), scope.pulse.excuse());
        let at_once = Patience::new(Duration::ZERO);
        let acting = match self.take_up(app.clone(), if action.gone { &at_once } else { &patience }).await {
            // An application that is frozen, or one of several, may well have the control.
            Err(error)
                if (optional || action.gone)
                    && (error == Fault::Gone.into() || !seat.is_open(scope, app.as_deref()).await?) =>
            {
                return Ok(());
            }
            acting => acting?,
        };
        let waits = action.action == Verb::WaitUntil;
        let ready = (waits && !optional) || until_ready(acting, &action, &patience).await?;
        if optional && !ready {
            return Ok(());
        }
        acting.start_afresh();
        let Err(error) = Box::pin(acting.step(&action, text, Duration::ZERO)).await else { return Ok(()) };
        let reachable = acting.hands.refresh().await? && error != Fault::Frozen.into();
        Err(Stumble { error, untouched: waits || !ready, reachable })
    }

    fn filled(&self, written: &Action, cells: Cells<'_>) -> Action {
        let target = |target: &Target| Target {
            name: target.name.as_deref().map(|name| cells.fill(name)),
            image: target.image.as_ref().map(|image| self.path.with_file_name(image)),
            ..target.clone()
        };
        let text = written.text.as_deref().map(|text| cells.fill(text));
        Action {
            target: target(&written.target),
            to: written.to.as_ref().map(target),
            text,
            ..written.clone()
        }
    }

    pub async fn revealed(&self, text: &str, cells: Cells<'_>) -> Done<String> {
        let mut filled = String::new();
        for piece in blanks::pieces(text) {
            match piece {
                Piece::Secret(secret) => filled += &self.seat.reveal(self.scope, secret).await?,
                piece => filled += cells.text(&piece),
            }
        }
        Ok(filled)
    }

    async fn take_up(&mut self, wanted: Option<String>, patience: &Patience) -> Done<&mut Acting<'a>> {
        let (seat, scope) = (self.seat, self.scope);
        let held = self.acting.take().filter(|(name, it)| *name == wanted && !it.hands.windows.is_empty());
        if let Some(held) = held {
            return Ok(&mut self.acting.insert(held).1);
        }
        let app = seat.await_app(scope, wanted.as_deref(), patience).await?;
        // A flow is a way to act, so the rules for acting hold for it too.
        if !self.permitted.contains(&app.name) {
            let headline = format!("{}: the steps of {}", app.name, self.path.display());
            let intent = Intent::new(headline, Subject::App(app.name.clone()), Effect::Ordinary);
            scope.run.broker.permit(scope, "gui_act", intent).await?;
            self.permitted.insert(app.name.clone());
        }
        seat.admit(scope, "gui_replay", &app).await?;
        let acting = seat.begin(scope, app, wanted.as_deref()).await?;
        Ok(&mut self.acting.insert((wanted, acting)).1)
    }

    fn windows(&self) -> &[Node] {
        self.acting.as_ref().map_or(&[], |(_, acting)| &acting.hands.windows)
    }

    /// The controls of the application in hand.
    pub fn tree(&self) -> String {
        self.render(self.windows().iter())
    }

    /// Its open dialogs, which often say what went wrong.
    pub fn dialogs(&self) -> String {
        self.render(self.windows().iter().filter(|top| top.role == Role::Dialog || top.states.modal))
    }

    fn render<'b>(&self, windows: impl Iterator<Item = &'b Node>) -> String {
        render::tree(windows, &mut lock(&self.seat.memory).ids, view::limits(self.scope))
    }

    pub async fn screenshot(&self) -> Option<Image> {
        let app = format!("pid:{}", self.acting.as_ref()?.1.hands.app.pid);
        let taken = self.scope.run.broker.call(self.scope, "gui_screenshot", json!({"app": app})).await;
        taken.ok()?.images.pop()
    }
}

/// Waits until an action's control is there, enabled, and behind no dialog. False if the time ran out.
async fn until_ready(acting: &mut Acting<'_>, action: &Action, patience: &Patience) -> Done<bool> {
    let (seat, scope) = (acting.hands.seat, acting.hands.scope);
    let target = &*action.aim();
    let usable = |windows: &[Node]| {
        target::resolve(windows, target, action.action, &lock(&seat.memory).ids).is_ok_and(|node| {
            let front = |top: &Node| (top.states.modal || !top.role.is_window()) && top.holds(&node.handle);
            let only_read = node.role.is_passive() || matches!(action.action, Verb::Copy | Verb::Scroll);
            (!node.states.disabled || only_read)
                && (target::modal(windows).is_none() || windows.iter().any(front))
        })
    };
    let mut looked_deep = false;
    loop {
        let ready = match &target.image {
            Some(image) => acting.hands.matches(image).await?.len() == 1,
            None => !target.is_control() || usable(&acting.hands.windows),
        };
        if ready {
            return Ok(true);
        }
        if target.image.is_none()
            && !std::mem::replace(&mut looked_deep, true)
            && acting.hands.read(&Reach::All).await.is_ok_and(|all| usable(&all))
        {
            acting.look().await?;
            return Ok(true);
        }
        if !patience.lasts().await {
            return Ok(false);
        }
        seat.check_presence(scope).await?;
        match acting.look().await {
            // It may be busy with the step before.
            Err(error) if error == Fault::Frozen.into() => {}
            looked => looked?,
        }
    }
}
