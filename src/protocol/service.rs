//! The actor behind the broker and behind the gateway. It runs each request as a task that ends
//! when its caller stops waiting, and the next request after a crash starts it again.

use super::{fault, lock};
use ractor::{Actor, ActorProcessingErr, ActorRef, ActorRuntime, ActorStatus};
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

/// A service's state and work. The state outlives a crash of the actor.
pub trait Serves: Send + Sync + 'static {
    const NAME: &'static str;
    type Request: Send + 'static;
    type Response: Send + 'static;

    fn serve(&self, request: Self::Request) -> impl Future<Output = Self::Response> + Send;
}

/// The service crashed with the request in flight, so its outcome is unknown.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the {0} crashed")]
pub struct Lost(pub &'static str);

type Job<S> = (<S as Serves>::Request, oneshot::Sender<<S as Serves>::Response>);

pub struct Service<S: Serves> {
    pub state: Arc<S>,
    actor: Mutex<Option<ActorRef<Job<S>>>>,
}

impl<S: Serves> Service<S> {
    pub fn new(state: S) -> Self {
        Self { state: Arc::new(state), actor: Mutex::default() }
    }

    pub async fn ask(&self, request: S::Request) -> Result<S::Response, Lost> {
        let (reply, response) = oneshot::channel();
        self.actor()?.cast((request, reply)).map_err(|_| Lost(S::NAME))?;
        response.await.map_err(|_| Lost(S::NAME))
    }

    fn actor(&self) -> Result<ActorRef<Job<S>>, Lost> {
        let mut slot = lock(&self.actor);
        if let Some(actor) = slot.as_ref().filter(|actor| actor.get_status() < ActorStatus::Draining) {
            return Ok(actor.clone());
        }
        tracing::debug!(service = S::NAME, "starting");
        let (actor, _) =
            ActorRuntime::spawn_instant(None, Desk(self.state.clone()), ()).map_err(|_| Lost(S::NAME))?;
        Ok(slot.insert(actor).clone())
    }
}

impl<S: Serves> Drop for Service<S> {
    fn drop(&mut self) {
        if let Some(actor) = lock(&self.actor).take() {
            actor.kill();
        }
    }
}

struct Desk<S>(Arc<S>);

impl<S: Serves> Actor for Desk<S> {
    type Msg = Job<S>;
    /// The requests in flight. Dropping the set aborts them.
    type State = JoinSet<()>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Job<S>>, (): ()) -> Result<JoinSet<()>, ActorProcessingErr> {
        Ok(JoinSet::new())
    }

    async fn handle(
        &self,
        _: ActorRef<Job<S>>,
        (request, mut reply): Job<S>,
        in_flight: &mut JoinSet<()>,
    ) -> Result<(), ActorProcessingErr> {
        fault::pass(S::NAME);
        while in_flight.try_join_next().is_some() {}
        let state = self.0.clone();
        in_flight.spawn(async move {
            tokio::select! {
                biased;
                () = reply.closed() => {}
                response = state.serve(request) => drop(reply.send(response)),
            }
        });
        Ok(())
    }
}
