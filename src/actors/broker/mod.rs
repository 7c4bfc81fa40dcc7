//! The broker: the actor that owns the toolboxes with their commands and MCP connections, what each agent was
//! offered, and the leases. The desktops are its children. Every tool call from anywhere passes through it.
//!
//! The handler never waits: each call runs as a task that ends with the actor. A crash loses all of that state.
//! Calls in flight get [`Lost`], and the next message starts a new broker with new toolboxes.

mod handle;

pub use handle::Broker;

use crate::broker::{Grant, Hooks, LeaseHolder, Leases, NESTED, RunCheckpoints, Toolboxes, Tools, call};
use crate::desktop::registry::StartActor;
use crate::policy::PermissionChecker;
use crate::protocol::{Call, LiveUpdate, Lost, Output, Problem, ReleaseCause, Scope, ToolError};
use crate::sys::{fault, lock};
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio::sync::{OnceCell, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

const NAME: &str = "broker";

enum Message {
    /// Gets every toolbox ready for a run.
    Open {
        scope: Box<Scope>,
        reply: RpcReplyPort<Result<(), Problem>>,
    },
    /// Lists the scope's tools. With `remember`, they are all that its agent may call until the next time.
    ListTools {
        scope: Box<Scope>,
        remember: bool,
        reply: RpcReplyPort<Tools>,
    },
    /// From the task that listed them.
    Offered {
        holder: LeaseHolder,
        tools: Tools,
    },
    /// The call is stopped once it is `abandoned`.
    Call {
        scope: Box<Scope>,
        call: Call,
        abandoned: CancellationToken,
        reply: RpcReplyPort<Result<Output, ToolError>>,
    },
    /// From the task of a call.
    TakeLease {
        lease: String,
        holder: LeaseHolder,
        reply: oneshot::Sender<Grant>,
    },
    GiveUpLeases(LeaseHolder),
    /// Ends what the toolboxes hold for something that has ended.
    Release {
        scope: Box<Scope>,
        ended: ReleaseCause,
        reply: RpcReplyPort<()>,
    },
    /// From the task that did that.
    Released {
        holder: LeaseHolder,
        ended: ReleaseCause,
    },
    /// For a command of the user's that is no tool call, such as `mcp login`.
    Toolboxes(RpcReplyPort<Arc<Toolboxes>>),
}

type MakeToolboxes = dyn Fn(StartActor) -> Result<Toolboxes, Problem> + Send + Sync;

/// What each start of the actor is given.
#[derive(Clone)]
struct BrokerActor {
    /// Made ahead, so that faults in the settings show before any run. The first start takes them.
    first_toolboxes: Arc<Mutex<Option<Toolboxes>>>,
    make_toolboxes: Arc<MakeToolboxes>,
    /// The actor that is running, whose children the desktops are.
    running: Running,
    permits: Arc<PermissionChecker>,
    checkpoints: RunCheckpoints,
    hooks: Hooks,
}

type Running = Arc<Mutex<Option<ActorCell>>>;

fn desktop_starter(broker: &Running) -> StartActor {
    let broker = broker.clone();
    Box::new(move |session| super::desktop::start(lock(&broker).clone(), session))
}

struct BrokerState {
    toolboxes: Arc<Toolboxes>,
    /// What each agent was last offered.
    offered: HashMap<LeaseHolder, Tools>,
    leases: Leases,
    /// After a crash, the runs for which the new toolboxes have been opened. `None` until there has been one.
    reopened: Option<HashMap<String, Arc<OnceCell<()>>>>,
    /// Dropping the set aborts them.
    tasks: JoinSet<()>,
}

impl Actor for BrokerActor {
    type Msg = Message;
    type State = BrokerState;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Message>, (): ()) -> Result<BrokerState, ActorProcessingErr> {
        let first = lock(&self.first_toolboxes).take();
        let reopened = first.is_none().then(HashMap::new);
        let toolboxes =
            Arc::new(first.map_or_else(|| (self.make_toolboxes)(desktop_starter(&self.running)), Ok)?);
        *lock(&self.running) = Some(myself.get_cell());
        Ok(BrokerState {
            toolboxes,
            offered: HashMap::new(),
            leases: Leases::default(),
            reopened,
            tasks: JoinSet::new(),
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut BrokerState,
    ) -> Result<(), ActorProcessingErr> {
        while state.tasks.try_join_next().is_some() {}
        match message {
            Message::Open { scope, reply } => state.open(scope, reply),
            Message::ListTools { scope, remember, reply } => state.list_tools(scope, remember, reply, myself),
            Message::Offered { holder, tools } => drop(state.offered.insert(holder, tools)),
            Message::Call { scope, call, abandoned, reply } => {
                fault::pass(NAME);
                let work = Box::pin(self.run_call(state, scope, call, myself));
                state.tasks.spawn(async move {
                    if let Some(result) = abandoned.run_until_cancelled(work).await {
                        drop(reply.send(result));
                    }
                });
            }
            Message::TakeLease { lease, holder, reply } if !reply.is_closed() => {
                drop(reply.send(state.leases.take(&lease, holder)));
            }
            Message::TakeLease { .. } => {}
            Message::GiveUpLeases(holder) => state.leases.release(|other| *other == holder),
            Message::Release { scope, ended, reply } => {
                let toolboxes = state.toolboxes.clone();
                let checkpoints = self.checkpoints.clone();
                state.tasks.spawn(async move {
                    checkpoints.release(&scope, ended, &toolboxes).await;
                    drop(myself.cast(Message::Released { holder: LeaseHolder::of(&scope), ended }));
                    drop(reply.send(()));
                });
            }
            Message::Released { holder, ended } => state.forget(&holder, ended),
            Message::Toolboxes(reply) => drop(reply.send(state.toolboxes.clone())),
        }
        Ok(())
    }

    /// A desktop that has stopped is opened again by the next call to it. The default would stop the broker too.
    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Message>,
        _: SupervisionEvent,
        _: &mut BrokerState,
    ) -> Result<(), ActorProcessingErr> {
        Ok(())
    }
}

impl BrokerActor {
    /// One call from start to end.
    fn run_call(
        &self,
        state: &mut BrokerState,
        scope: Box<Scope>,
        call: Call,
        broker: ActorRef<Message>,
    ) -> impl Future<Output = Result<Output, ToolError>> + use<> {
        let holder = LeaseHolder::of(&scope);
        let offered = state.offered.get(&holder).cloned();
        let ready = state.toolboxes_for(&scope);
        let permits = self.permits.clone();
        let checkpoints = self.checkpoints.clone();
        let hooks = self.hooks.clone();
        async move {
            // A call that is no agent's holds its leases for no longer than itself.
            let is_outermost = holder.is_front_end_call() && scope.call.matches(NESTED).count() == 1;
            let _leases = is_outermost.then(|| GiveUpOnDrop { broker: broker.clone(), holder });
            let tool = call.name.clone();
            let steps = async {
                let toolboxes = ready.await;
                let tools = match offered {
                    Some(tools) => tools,
                    None => toolboxes.tools(&scope).await,
                };
                let authorized = call::authorize(&tools, &permits, &hooks, &scope, call).await?;
                if let Some(lease) = authorized.lease() {
                    take_lease(&broker, lease, &scope).await?;
                }
                authorized.execute(&toolboxes, &checkpoints, &hooks, &scope).await
            };
            call::record_result(&scope, tool, scope.cancel.run_until_cancelled(steps).await)
        }
    }
}

impl BrokerState {
    fn open(&mut self, scope: Box<Scope>, reply: RpcReplyPort<Result<(), Problem>>) {
        if let Some(reopened) = &mut self.reopened {
            reopened.insert(scope.run.id.clone(), Arc::new(OnceCell::from(())));
        }
        let toolboxes = self.toolboxes.clone();
        self.tasks.spawn(async move {
            if let Some(opened) = scope.cancel.run_until_cancelled(toolboxes.open(&scope)).await {
                drop(reply.send(opened));
            }
        });
    }

    fn list_tools(
        &mut self,
        scope: Box<Scope>,
        remember: bool,
        reply: RpcReplyPort<Tools>,
        myself: ActorRef<Message>,
    ) {
        let ready = self.toolboxes_for(&scope);
        self.tasks.spawn(async move {
            let tools = ready.await.tools(&scope).await;
            if remember {
                drop(myself.cast(Message::Offered { holder: LeaseHolder::of(&scope), tools: tools.clone() }));
            }
            drop(reply.send(tools));
        });
    }

    /// The toolboxes, once they are ready for the scope's run. After a crash, that means opening them again.
    fn toolboxes_for(&mut self, scope: &Scope) -> impl Future<Output = Arc<Toolboxes>> + use<> {
        let toolboxes = self.toolboxes.clone();
        let reopening = self
            .reopened
            .as_mut()
            .map(|runs| (runs.entry(scope.run.id.clone()).or_default().clone(), scope.clone()));
        async move {
            if let Some((once, scope)) = reopening {
                let reopen = || async {
                    scope.warn("crewhand's broker crashed. Background commands and applications were ended.");
                    toolboxes.open(&scope).await.unwrap_or_else(|problem| scope.warn(problem.to_string()));
                };
                once.get_or_init(reopen).await;
            }
            toolboxes
        }
    }

    fn forget(&mut self, holder: &LeaseHolder, ended: ReleaseCause) {
        let ends_all = matches!(ended, ReleaseCause::Turn | ReleaseCause::Run);
        let has_ended = |other: &LeaseHolder| other == holder || (ends_all && other.run == holder.run);
        self.leases.release(has_ended);
        if ends_all {
            self.offered.retain(|other, _| !has_ended(other));
            self.reopened.iter_mut().for_each(|runs| drop(runs.remove(&holder.run)));
        } else {
            self.offered.remove(holder);
        }
    }
}

async fn take_lease(broker: &ActorRef<Message>, lease: &str, scope: &Scope) -> Result<(), ToolError> {
    let (reply, grant) = oneshot::channel();
    drop(broker.cast(Message::TakeLease { lease: lease.into(), holder: LeaseHolder::of(scope), reply }));
    match grant.await.map_err(|_| Lost(NAME))? {
        Grant::Held => Ok(()),
        Grant::Busy => Err(ToolError::Failed(format!("busy: another agent holds {lease}. Try again later."))),
        Grant::Queued(granted) => {
            let _waiting = scope.heartbeat.waiting();
            scope.live(LiveUpdate::Progress(&format!("waiting for {lease}")));
            Ok(granted.await.map_err(|_| Lost(NAME))?)
        }
    }
}

struct GiveUpOnDrop {
    broker: ActorRef<Message>,
    holder: LeaseHolder,
}

impl Drop for GiveUpOnDrop {
    fn drop(&mut self) {
        drop(self.broker.cast(Message::GiveUpLeases(self.holder.clone())));
    }
}
