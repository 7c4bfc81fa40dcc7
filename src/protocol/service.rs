//! The actor behind the broker and behind the gateway. It runs each request as a task that ends
//! when its caller stops waiting, and the next request after a crash starts it again.

use super::{fault, lock};
use futures::future::BoxFuture;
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

/// A request together with its answering. It has one type, so that all services share the actor's code.
struct Job {
    service: &'static str,
    work: BoxFuture<'static, ()>,
}

pub struct Service<S: Serves> {
    pub state: Arc<S>,
    actor: Mutex<Option<ActorRef<Job>>>,
}

impl<S: Serves> Service<S> {
    pub fn new(state: S) -> Self {
        Self { state: Arc::new(state), actor: Mutex::default() }
    }

    pub async fn ask(&self, request: S::Request) -> Result<S::Response, Lost> {
        let ((mut reply, response), state) = (oneshot::channel(), self.state.clone());
        let work = Box::pin(async move {
            tokio::select! {
                biased;
                () = reply.closed() => {}
                response = state.serve(request) => drop(reply.send(response)),
            }
        });
        self.actor()?.cast(Job { service: S::NAME, work }).map_err(|_| Lost(S::NAME))?;
        response.await.map_err(|_| Lost(S::NAME))
    }

    fn actor(&self) -> Result<ActorRef<Job>, Lost> {
        let mut slot = lock(&self.actor);
        if let Some(actor) = slot.as_ref().filter(|actor| actor.get_status() < ActorStatus::Draining) {
            return Ok(actor.clone());
        }
        tracing::debug!(service = S::NAME, "starting");
        let (actor, _) = ActorRuntime::spawn_instant(None, Runner, ()).map_err(|_| Lost(S::NAME))?;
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

struct Runner;

impl Actor for Runner {
    type Msg = Job;
    /// The requests in flight. Dropping the set aborts them.
    type State = JoinSet<()>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Job>, (): ()) -> Result<JoinSet<()>, ActorProcessingErr> {
        Ok(JoinSet::new())
    }

    async fn handle(
        &self,
        _: ActorRef<Job>,
        job: Job,
        in_flight: &mut JoinSet<()>,
    ) -> Result<(), ActorProcessingErr> {
        fault::pass(job.service);
        while in_flight.try_join_next().is_some() {}
        in_flight.spawn(job.work);
        Ok(())
    }
}
