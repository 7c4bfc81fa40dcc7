//! An agent as an actor, so that the supervisor hears how its loop stopped: by ending, halting or crashing.

use super::Stop;
use super::agent::Agent;
use super::plan::Seat;
use super::supervisor::Message;
use futures::FutureExt;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, ActorRuntime, SpawnErr};
use std::panic::AssertUnwindSafe;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// Starts an agent's actor under the supervisor. It stops when the agent does, and fails if it crashes.
pub fn start(agent: Agent, seat: Seat, span: tracing::Span) -> Result<ActorCell, SpawnErr> {
    let supervisor = agent.supervisor.get_cell();
    ActorRuntime::spawn_linked_instant(None, AgentActor, (agent, seat, span), supervisor)
        .map(|(actor, _)| actor.get_cell())
}

struct AgentActor;

impl Actor for AgentActor {
    /// The work has stopped: by a crash, if there is a cause.
    type Msg = Option<String>;
    type State = AbortOnDropHandle<()>;
    type Arguments = (Agent, Seat, tracing::Span);

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        (agent, seat, span): Self::Arguments,
    ) -> Result<Self::State, ActorProcessingErr> {
        let (supervisor, cancel, name) =
            (agent.supervisor.clone(), agent.scope.cancel.clone(), agent.scope.agent.to_string());
        let work = async move {
            let work = AssertUnwindSafe(agent.work(seat)).catch_unwind();
            let Some(stopped) = cancel.run_until_cancelled(work).await else { return };
            match stopped {
                Ok(Ok(())) => drop(myself.cast(None)),
                Ok(Err(Stop::Crash(cause))) => drop(myself.cast(Some(cause))),
                Ok(Err(Stop::Halt(halt))) => drop(supervisor.cast(Message::Halt { agent: name, halt })),
                Err(panic) => {
                    let text = panic
                        .downcast_ref::<String>()
                        .map(String::as_str)
                        .or(panic.downcast_ref::<&str>().copied());
                    drop(myself.cast(Some(format!("it panicked: {}", text.unwrap_or("no message")))));
                }
            }
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(work.instrument(span))))
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        crash: Self::Msg,
        _: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        if let Some(cause) = crash {
            return Err(cause.into());
        }
        myself.stop(None);
        Ok(())
    }
}
