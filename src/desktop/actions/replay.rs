//! Doing one step of a replay: waiting for its application and its control, then acting as `gui_act` does.

use super::action::{Action, Verb};
use super::entered::Entered;
use super::leftovers::Leftovers;
use super::runner::{ActionRunner, AppView};
use super::target;
use crate::desktop::backend::{BackendError, ReadDepth};
use crate::desktop::deadline::Deadline;
use crate::desktop::result::ToolResult;
use crate::desktop::session::{DesktopSession, view};
use crate::desktop::tree::ids::Ids;
use crate::desktop::tree::render;
use crate::desktop::tree::{Node, Role};
use crate::protocol::{Effect, Intent, Scope, Subject, ToolError};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

/// How long the control of an optional step is waited for, unless the step says.
const OPTIONAL_WAIT: Duration = Duration::from_secs(1);

/// A step with its placeholders filled in.
pub struct ReplayStep {
    pub app: Option<String>,
    pub action: Action,
    /// The action's text, with its secrets filled in too.
    pub text: Option<String>,
    /// It is skipped if its control is not there.
    pub optional: bool,
    /// The next step is a `wait_until`, which judges this one's effect.
    pub is_checked_next: bool,
}

/// A step that was done, or passed over.
#[derive(Default)]
pub struct StepDone {
    pub may_have_saved: bool,
}

/// Why a step was not done.
pub struct StepError {
    pub error: ToolError,
    /// Nothing was sent to the application, so the step can be tried again.
    pub untouched: bool,
    /// The application is there, so another row might succeed.
    pub reachable: bool,
}

impl From<ToolError> for StepError {
    fn from(error: ToolError) -> Self {
        Self { error, untouched: false, reachable: false }
    }
}

/// Which windows of a replay's application to show.
#[derive(Clone, Copy, PartialEq)]
pub enum WindowFilter {
    All,
    Dialogs,
}

/// What a desktop remembers between the steps of a replay.
#[derive(Default)]
pub struct ReplayState {
    flow: PathBuf,
    /// What the last step called its application, and that application.
    current: Option<(Option<String>, AppView)>,
    /// The applications that the permission rules have allowed this replay to act on.
    permitted: HashSet<String>,
    /// What each process showed when it was last read.
    last_read: HashMap<u32, Leftovers>,
    part: PartState,
}

/// What is remembered from the first step of a row, or of the setup or the recovery, to its last.
#[derive(Default)]
struct PartState {
    is_row: bool,
    has_pressed: bool,
    entered: Vec<Entered>,
    /// By process.
    leftovers: HashMap<u32, Leftovers>,
}

impl ReplayState {
    pub fn new(flow: PathBuf) -> Self {
        Self { flow, ..Self::default() }
    }

    pub fn start_part(&mut self, is_row: bool) {
        self.part = PartState { is_row, ..PartState::default() };
    }

    /// Makes the next step look for its application again.
    pub fn forget_app(&mut self) {
        self.current = None;
    }

    pub fn pid(&self) -> Option<u32> {
        self.current.as_ref().map(|(_, view)| view.app.pid)
    }

    /// The tree of the last step's application, as a model reads it.
    pub fn render(&self, session: &mut DesktopSession, scope: &Scope, filter: WindowFilter) -> String {
        let windows = self.current.iter().flat_map(|(_, view)| &view.windows);
        let shown = |top: &&Node| filter == WindowFilter::All || top.role == Role::Dialog || top.states.modal;
        render::tree(windows.filter(shown), &mut session.ids, view::limits(scope))
    }

    pub async fn run_step(
        &mut self,
        session: &mut DesktopSession,
        scope: &Scope,
        step: ReplayStep,
    ) -> Result<StepDone, StepError> {
        let action = &step.action;
        let wanted = step.app.as_deref();
        let limit = if step.optional && action.timeout.is_none() { OPTIONAL_WAIT } else { action.timeout() };
        let deadline = Deadline::new(limit);
        let _waiting = scope.heartbeat.waiting();
        let app_limit = if action.gone { Duration::ZERO } else { limit };
        let view = match self.view_of(session, scope, wanted, app_limit).await {
            // An application that is frozen, or one of several, may well have the control.
            Err(error)
                if (step.optional || action.gone)
                    && (error == BackendError::Gone.into() || !session.is_open(scope, wanted).await?) =>
            {
                return Ok(StepDone::default());
            }
            view => view?,
        };
        let mut runner = ActionRunner::new(session, scope, view);
        let pid = runner.driver.app.pid;
        let part = &mut self.part;
        runner.has_pressed = part.has_pressed;
        runner.is_replay = true;
        runner.is_strict = !step.is_checked_next;
        runner.driver.entered = std::mem::take(&mut part.entered);
        runner.driver.leftovers = match part.leftovers.remove(&pid) {
            Some(leftovers) => leftovers,
            None if !part.is_row => Leftovers::default(),
            // By now it may already show this row's result.
            None if part.has_pressed => self.last_read.remove(&pid).unwrap_or_default(),
            None => {
                // If it cannot be read now, the step finds that out too.
                drop(runner.reread().await);
                Leftovers::of(&runner.driver.windows)
            }
        };
        let outcome = Box::pin(act_when_ready(&mut runner, &step, &deadline)).await;
        part.has_pressed = runner.has_pressed;
        part.entered = std::mem::take(&mut runner.driver.entered);
        part.leftovers.insert(pid, std::mem::take(&mut runner.driver.leftovers));
        self.last_read.insert(pid, Leftovers::of(&runner.driver.windows));
        let done = StepDone { may_have_saved: runner.last_may_have_saved };
        self.current = Some((step.app, runner.into_view()));
        outcome.map(|()| done)
    }

    async fn view_of(
        &mut self,
        session: &mut DesktopSession,
        scope: &Scope,
        wanted: Option<&str>,
        limit: Duration,
    ) -> ToolResult<AppView> {
        if let Some((name, view)) = self.current.take()
            && name.as_deref() == wanted
            && !view.windows.is_empty()
        {
            return Ok(view);
        }
        let app = session.await_app(scope, wanted, limit).await?;
        // A flow is a way to act, so the rules for acting hold for it too.
        if !self.permitted.contains(&app.name) {
            let headline = format!("{}: the steps of {}", app.name, self.flow.display());
            let intent = Intent::new(headline, Subject::App(app.name.clone()), Effect::Ordinary);
            scope.run.broker.permit(scope, "gui_act", intent).await?;
            self.permitted.insert(app.name.clone());
        }
        session.authorize_app(scope, "gui_replay", &app).await?;
        session.open_view(scope, app, wanted).await
    }
}

async fn act_when_ready(
    runner: &mut ActionRunner<'_>,
    step: &ReplayStep,
    deadline: &Deadline,
) -> Result<(), StepError> {
    runner.complete_tree_for(&step.action).await?;
    let waits = step.action.action == Verb::WaitUntil;
    let ready = (waits && !step.optional) || until_ready(runner, &step.action, deadline).await?;
    if step.optional && !ready {
        return Ok(());
    }
    // A window that opened while the step waited is one that the flow expects.
    runner.reported = runner.driver.windows.clone();
    let Err(error) = Box::pin(runner.step(&step.action, step.text.clone(), Duration::ZERO)).await else {
        return Ok(());
    };
    let reachable = runner.driver.refresh().await? && error != BackendError::Frozen.into();
    Err(StepError { error, untouched: waits || !ready || runner.held_back, reachable })
}

/// Waits until an action's control is there, enabled, and behind no dialog. False if the time ran out.
async fn until_ready(
    runner: &mut ActionRunner<'_>,
    action: &Action,
    deadline: &Deadline,
) -> ToolResult<bool> {
    let target = &*action.effective_target();
    let usable = |windows: &[Node], ids: &Ids| {
        target::resolve(windows, target, action.action, ids).is_ok_and(|node| {
            let front = |top: &Node| (top.states.modal || !top.role.is_window()) && top.holds(&node.handle);
            let only_read = node.role.is_passive() || matches!(action.action, Verb::Copy | Verb::Scroll);
            (!node.is_disabled() || only_read)
                && (target::modal(windows).is_none() || windows.iter().any(front))
        })
    };
    let mut looked_deep = false;
    loop {
        let ready = match &target.image {
            Some(image) => runner.driver.matches(image).await?.len() == 1,
            None if runner.driver.cells_meant(action).is_some() => true,
            None => !target.is_control() || usable(&runner.driver.windows, &runner.driver.session.ids),
        };
        if ready {
            return Ok(true);
        }
        if target.image.is_none()
            && !std::mem::replace(&mut looked_deep, true)
            && runner
                .driver
                .read(&ReadDepth::All)
                .await
                .is_ok_and(|all| usable(&all, &runner.driver.session.ids))
        {
            runner.reread().await?;
            return Ok(true);
        }
        if !deadline.keep_waiting().await {
            return Ok(false);
        }
        runner.driver.session.check_presence(runner.driver.scope).await?;
        match runner.reread().await {
            // It may be busy with the step before.
            Err(BackendError::Frozen) => {}
            looked => looked?,
        }
    }
}
