//! The supervisor: the actor of one run that owns its agents. It starts them as the plan allows, decides whether each
//! may take another step, takes their plans and their finishes, and restarts those that crash or hang.

use super::agent as agent_actor;
use crate::protocol::{AgentId, CallId, Dispatch, Event, ReleaseCause, Scope, Status, TOP};
use crate::run::agent::{Agent, AgentRequest, Assignment};
use crate::run::finish::{self, Claim};
use crate::run::limits::{self, StepDecision};
use crate::run::plan::{self, Placement, PlanError, Until};
use crate::run::worktrees::Base;
use crate::run::{Crew, Halt, Stop, workplace};
use futures::future::BoxFuture;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::sync::oneshot::{self, Sender};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

/// Lets the first request go out before the first snapshot takes the cores. Whatever needs the snapshot sooner starts it.
const SNAPSHOT_DELAY: Duration = Duration::from_millis(2);

/// How often an agent is restarted, and the wait before the first time. Each wait is twice the last.
const RESTARTS: u32 = 3;
const BACK_OFF: Duration = Duration::from_millis(200);

enum Message {
    Request(Box<AgentRequest>),
    /// Stops the run now.
    Abort(Halt),
    /// All that a crashed agent held is free, and its back-off is over.
    Recovered(AgentId),
    /// The user has asked for a subtask to be stopped, which the ledger shows.
    Steered,
    Tick,
}

/// Returns once the top agent has ended, or with the reason why the run stopped first.
pub async fn supervise(crew: Arc<Crew>, interrupt: CancellationToken, steered: Arc<Notify>) -> Option<Halt> {
    let (done, ended) = oneshot::channel();
    let failed = || Some(Halt { status: Status::Failure, why: "crewhand's supervisor crashed.".into() });
    let interrupted = Halt { status: Status::Interrupted, why: "The run was interrupted.".into() };
    if interrupt.is_cancelled() {
        return Some(interrupted);
    }
    let Ok((supervisor, _)) = Actor::spawn(None, Supervisor, (crew.clone(), done)).await else {
        return failed();
    };
    let tick = crew.services.config.settings.limits.hang_timeout.div_f32(4.0).max(BACK_OFF);
    let limit = crew.run_spec.timeout.unwrap_or(Duration::MAX);
    let started = Instant::now();
    let clock = async {
        while started.elapsed() < limit {
            tokio::time::sleep(tick.min(limit.saturating_sub(started.elapsed()))).await;
            drop(supervisor.cast(Message::Tick));
        }
    };
    let alarm = async {
        let ran_out = interrupt.run_until_cancelled(clock).await;
        drop(supervisor.cast(Message::Abort(ran_out.map_or(interrupted, |()| limits::out_of_time(limit)))));
        std::future::pending().await
    };
    let steering = async {
        loop {
            steered.notified().await;
            drop(supervisor.cast(Message::Steered));
        }
    };
    let halt = tokio::select! {
        halt = ended => halt.unwrap_or_else(|_| failed()),
        never = alarm => never,
        never = steering => never,
    };
    crew.top.cancel.cancel();
    drop(supervisor.kill_and_wait(None).await);
    halt
}

struct Supervisor;

struct State {
    crew: Arc<Crew>,
    myself: ActorRef<Message>,
    span: tracing::Span,
    /// The agents that are at work or recovering.
    busy: HashMap<AgentId, ActiveAgent>,
    /// What the top agent is waiting for.
    awaited: Option<(Until, Sender<()>)>,
    halt: Option<Halt>,
    done: Option<Sender<Option<Halt>>>,
    tasks: JoinSet<()>,
}

struct ActiveAgent {
    /// `None` while it recovers from a crash.
    actor: Option<ActorRef<agent_actor::Message>>,
    scope: Scope,
    placement: Placement,
    /// It was started after it had been cancelled, and so only to save its work and end.
    is_ending: bool,
}

impl Actor for Supervisor {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Crew>, Sender<Option<Halt>>);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (crew, done): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let busy = HashMap::new();
        let tasks = JoinSet::new();
        let span = tracing::Span::current();
        let mut state =
            State { crew, myself, span, busy, awaited: None, halt: None, done: Some(done), tasks };
        let crew = state.crew.clone();
        state.spawn(Box::pin(async move {
            tokio::time::sleep(SNAPSHOT_DELAY).await;
            crew.ready().await;
        }));
        Ok(state)
    }

    async fn post_start(&self, _: ActorRef<Message>, state: &mut State) -> Result<(), ActorProcessingErr> {
        state.advance();
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Request(request) => {
                let changes_nothing = matches!(*request, AgentRequest::Step { .. });
                state.answer(*request);
                if changes_nothing {
                    return Ok(());
                }
            }
            Message::Abort(halt) => state.end(Some(halt)),
            Message::Recovered(agent) => drop(state.busy.remove(&agent)),
            Message::Steered => {}
            Message::Tick => state.find_hangs(),
        }
        state.advance();
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Message>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let (actor, cause) = match event {
            SupervisionEvent::ActorTerminated(actor, ..) => (actor, None),
            SupervisionEvent::ActorFailed(actor, cause) => (actor, Some(cause.to_string())),
            _ => return Ok(()),
        };
        let agent = state
            .busy
            .iter()
            .find(|(_, busy)| busy.actor.as_ref().is_some_and(|own| own.get_id() == actor.get_id()))
            .map(|(agent, _)| agent.clone());
        match (agent, cause) {
            (Some(agent), Some(cause)) => state.restart(agent, Some(cause)),
            (Some(agent), None) => drop(state.busy.remove(&agent)),
            (None, _) => {}
        }
        state.advance();
        Ok(())
    }
}

impl State {
    fn spawn(&mut self, work: BoxFuture<'static, ()>) {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(work.instrument(self.span.clone()));
    }

    fn answer(&mut self, request: AgentRequest) {
        match request {
            AgentRequest::Step { scope, context_budget, reply } => {
                let halt = self.halt.clone().map(StepDecision::Halt);
                drop(
                    reply.send(
                        halt.unwrap_or_else(|| limits::decide_step(&self.crew, &scope, context_budget)),
                    ),
                );
            }
            AgentRequest::Dispatch { call, plan, reply } => drop(reply.send(self.dispatch(call, plan))),
            AgentRequest::Wait { until, reply } => self.awaited = Some((until, reply)),
            AgentRequest::Finish { scope, claim, reply } => self.judge(scope, claim, reply),
            AgentRequest::Halt { agent, halt } => {
                if let Some(halted) = self.busy.remove(&agent) {
                    // Another subtask's step may be waiting for one of its leases.
                    self.crew.services.broker.give_up_leases(&halted.scope);
                    halted.actor.iter().for_each(cancel);
                }
                self.halt.get_or_insert(halt);
            }
        }
    }

    /// Does whatever the ledger now calls for.
    fn advance(&mut self) {
        let top_ended = self.crew.agent(TOP, |top| top.ending.is_some());
        if let Err(halt) = self.crew.recording() {
            self.end(Some(halt));
        } else if top_ended {
            self.end(None);
        } else if self.halt.is_some() && self.busy.keys().all(|agent| agent == TOP) {
            self.end(self.halt.clone());
        }
        if self.done.is_none() || self.halt.is_some() {
            return;
        }
        if !self.busy.contains_key(TOP) {
            self.start(TOP, Placement { worktree: false, desktop: TOP.into() }, Base::default());
        }
        self.interrupt_cancelled();
        self.advance_subtasks();
        let has_come = |(until, _): &mut (Until, _)| {
            self.crew.journal.ledger(|ledger| until.has_come(ledger, &placements(&self.busy)))
        };
        if let Some((_, reply)) = self.awaited.take_if(has_come) {
            reply.send(()).ok();
        }
    }

    fn advance_subtasks(&mut self) {
        // All that these subtasks come after has left `busy` by now, so a snapshot from now on has its work.
        let base = Base::default();
        while self.done.is_some() && self.crew.recording().is_ok() {
            let rules = plan::Rules {
                roles: &self.crew.services.config.roles,
                jobs: self.crew.jobs(),
                worktrees: self.crew.can_make_worktrees(),
            };
            match self.crew.journal.ledger(|ledger| plan::next(ledger, &placements(&self.busy), &rules)) {
                plan::Move::Start(agent, placement) => self.start(&agent, placement, base.clone()),
                plan::Move::Drop(agent, status, summary) => {
                    self.crew
                        .top
                        .log(Event::AgentEnded { agent, ending: workplace::imposed(status, summary) });
                }
                plan::Move::Wait => return,
            }
        }
    }

    /// Stops cancelled subtasks in the middle of a step. Each is then started again, finds that it is cancelled, and
    /// ends with its work saved. One in the merge queue is left to come out of it.
    fn interrupt_cancelled(&mut self) {
        let due: Vec<AgentId> = self.crew.journal.ledger(|ledger| {
            let is_at_work = |id: &&AgentId| {
                self.busy.get(*id).is_some_and(|busy| busy.actor.is_some() && !busy.is_ending)
                    && ledger
                        .agents
                        .get(*id)
                        .is_some_and(|it| it.start.is_some() && it.ending.is_none() && !it.is_queued)
            };
            ledger.cancelled.iter().filter(is_at_work).cloned().collect()
        });
        due.into_iter().for_each(|agent| self.restart(agent, None));
    }

    fn dispatch(&mut self, call: CallId, plan: Dispatch) -> Result<(), PlanError> {
        let roles: Vec<&str> = self.crew.workers().map(|role| role.name.as_str()).collect();
        self.crew.journal.ledger(|ledger| plan::check(&plan, ledger, &roles))?;
        self.crew.top.log(Event::Dispatched { call, plan });
        Ok(())
    }

    /// The work stops if the agent stops waiting for it.
    fn judge(&mut self, scope: Scope, claim: Claim, mut reply: Sender<Result<Option<String>, Stop>>) {
        let crew = self.crew.clone();
        self.spawn(Box::pin(async move {
            tokio::select! {
                () = reply.closed() => {}
                answer = finish::judge(&crew, &scope, claim) => drop(reply.send(answer)),
            }
        }));
    }

    fn start(&mut self, agent: &str, placement: Placement, base: Base) {
        if placement.worktree && self.crew.agent(agent, |agent| agent.start.is_none()) {
            // If this fails, the agent's own try does too, and deals with it.
            drop(self.crew.reserve_worktree(agent));
        }
        let scope = workplace::scope(&self.crew, agent, &placement);
        let span = tracing::info_span!(parent: &self.span, "agent", name = scope.name());
        let is_ending = self.crew.journal.ledger(|ledger| ledger.cancelled.contains(agent));
        let myself = self.myself.clone();
        let supervisor = Arc::new(move |request| drop(myself.cast(Message::Request(Box::new(request)))));
        let work = Agent { crew: self.crew.clone(), scope: scope.clone(), supervisor };
        match agent_actor::start(work, span, self.myself.get_cell()) {
            Ok(actor) => {
                drop(
                    actor.cast(agent_actor::Message::Assign(Assignment {
                        placement: placement.clone(),
                        base,
                    })),
                );
                self.busy
                    .insert(agent.into(), ActiveAgent { actor: Some(actor), scope, placement, is_ending });
            }
            Err(error) => self
                .end(Some(Halt { status: Status::Failure, why: format!("Cannot start an agent: {error}.") })),
        }
    }

    fn find_hangs(&mut self) {
        let limit = self.crew.services.config.settings.limits.hang_timeout;
        let hung = self
            .busy
            .iter()
            .filter(|(_, busy)| busy.actor.is_some() && busy.scope.heartbeat.silence() > limit);
        for agent in hung.map(|(agent, _)| agent.clone()).collect::<Vec<_>>() {
            self.restart(agent, Some(format!("it hung for {}", humantime::format_duration(limit))));
        }
    }

    /// Frees what the agent held. `advance` then starts it again, unless this `crash` was one too many.
    fn restart(&mut self, agent: AgentId, crash: Option<String>) {
        let Some(busy) = self.busy.get_mut(&agent) else { return };
        let actor = busy.actor.take();
        let scope = busy.scope.clone();
        let crew = self.crew.clone();
        let myself = self.myself.clone();
        scope.cancel.cancel();
        actor.iter().for_each(cancel);
        if let Some(cause) = crash.clone() {
            scope.log(Event::AgentCrashed { agent: agent.clone(), cause });
        }
        self.spawn(Box::pin(async move {
            let scope = workplace::placed(&crew, Scope { cancel: crew.top.cancel.child_token(), ..scope });
            crew.services.broker.release(&scope, ReleaseCause::Crash).await;
            let crashes = crew.agent(&agent, |agent| agent.crashes);
            match crash {
                None => {}
                Some(_) if crashes <= RESTARTS => {
                    tokio::time::sleep(BACK_OFF * 2u32.pow(crashes.saturating_sub(1))).await
                }
                Some(cause) => {
                    let why = format!(
                        "The agent crashed {crashes} times and was given up. The last cause: {cause}."
                    );
                    workplace::end(&crew, &scope, Status::Failure, why).await;
                    workplace::leave(&crew, &scope).await;
                }
            }
            drop(myself.cast(Message::Recovered(agent)));
        }));
    }

    fn end(&mut self, halt: Option<Halt>) {
        drop(self.done.take().map(|done| done.send(halt)));
    }
}

/// Where each subtask that is at work is.
fn placements(busy: &HashMap<AgentId, ActiveAgent>) -> HashMap<&str, &Placement> {
    let subtasks = busy.iter().filter(|(agent, _)| **agent != TOP);
    subtasks.map(|(agent, busy)| (agent.as_str(), &busy.placement)).collect()
}

/// An agent that has crashed is gone already.
fn cancel(agent: &ActorRef<agent_actor::Message>) {
    drop(agent.cast(agent_actor::Message::Cancel));
}
