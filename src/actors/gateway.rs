//! The gateway: the actor that owns the model endpoints, what was learnt of them and their rate limits.
//!
//! A request runs in its caller's task, so dropping its future cancels it. It asks the actor for a snapshot of an
//! endpoint, talks to the server itself, and reports what it observed. The handler never waits: opening an
//! endpoint and renewing a key run as tasks, whose results come back as messages.
//!
//! A crash loses all that state, and nothing else. Requests in flight go on, and endpoints are opened again.

use super::restarting::RestartingActor;
use crate::model::{Endpoint, EndpointState, Endpoints, ModelClient, ModelSettings, Observation, Snapshot};
use crate::protocol::{Lost, Problem};
use crate::sys::fault;
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use reqwest::Url;
use reqwest::header::HeaderMap;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tokio::task::JoinSet;
use tokio::time::Instant;

/// How often a request asks for an endpoint while the actor crashes. A dying actor can swallow two messages.
const OPEN_TRIES: u32 = 4;

/// How agents ask a model. There is one for each `Runtime`, shared by its runs. Cheap to clone.
pub type Gateway = ModelClient<GatewayHandle>;

/// Checks the settings. Nothing is started or contacted until a model is needed.
pub fn start(settings: ModelSettings) -> Result<Gateway, Problem> {
    let settings = Arc::new(settings);
    let actor = RestartingActor::new("gateway", GatewayActor { settings: settings.clone() });
    ModelClient::new(settings, GatewayHandle(Arc::new(actor)))
}

type SnapshotReply = RpcReplyPort<Result<Snapshot, Problem>>;
type HeadersReply = RpcReplyPort<Result<HeaderMap, Problem>>;

/// `Opened` and `KeyRenewed` come from the actor's own tasks. [`Endpoints`] describes the others.
enum Message {
    Open { entry: String, reply: SnapshotReply },
    Peek { entry: String, reply: RpcReplyPort<Option<EndpointState>> },
    Observed { entry: String, observation: Observation, is_news: Option<RpcReplyPort<bool>> },
    RateLimited { server: Url, until: Instant, is_news: RpcReplyPort<bool> },
    RenewKey { entry: String, refused: HeaderMap, reply: HeadersReply },
    Opened { entry: String, result: Result<Box<(Endpoint, EndpointState)>, Problem> },
    KeyRenewed { entry: String, result: Result<HeaderMap, Problem> },
}

#[derive(Clone)]
struct GatewayActor {
    settings: Arc<ModelSettings>,
}

#[derive(Default)]
struct GatewayState {
    /// By entry of `models`.
    open: HashMap<String, OpenEndpoint>,
    /// The requests that wait for each entry that is being opened.
    opening: HashMap<String, Vec<SnapshotReply>>,
    /// The entries that could not be opened. Their state holds only the cooldown.
    unopened: HashMap<String, EndpointState>,
    /// When each rate limit ends. By base URL, so that entries on one server wait together.
    rate_limits: HashMap<Url, Instant>,
    /// Dropping the set aborts them.
    tasks: JoinSet<()>,
}

struct OpenEndpoint {
    endpoint: Arc<Endpoint>,
    state: EndpointState,
    /// A request has been given a snapshot.
    used: bool,
    /// The requests that wait for a new key, if one is being got.
    renewing: Vec<HeadersReply>,
}

impl Actor for GatewayActor {
    type Msg = Message;
    type State = GatewayState;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Message>, (): ()) -> Result<GatewayState, ActorProcessingErr> {
        Ok(GatewayState::default())
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut GatewayState,
    ) -> Result<(), ActorProcessingErr> {
        fault::pass("gateway");
        match message {
            Message::Open { entry, reply } => state.open(entry, reply, &self.settings, myself),
            Message::Opened { entry, result } => state.opened(&entry, result),
            Message::Peek { entry, reply } => {
                let open = state.open.get(&entry).map(|open| &open.state);
                answer(reply, open.or(state.unopened.get(&entry)).cloned());
            }
            Message::Observed { entry, observation, is_news } => {
                let changed = state.open.get_mut(&entry).is_none_or(|open| open.state.apply(&observation));
                if let Some(reply) = is_news {
                    answer(reply, changed);
                }
            }
            Message::RateLimited { server, until, is_news } => {
                answer(is_news, state.rate_limit(&server).is_none());
                let end = state.rate_limits.entry(server).or_insert(until);
                *end = until.max(*end);
            }
            Message::RenewKey { entry, refused, reply } => state.renew_key(entry, refused, reply, myself),
            Message::KeyRenewed { entry, result } => state.key_renewed(&entry, &result),
        }
        Ok(())
    }
}

impl GatewayState {
    fn open(
        &mut self,
        entry: String,
        reply: SnapshotReply,
        settings: &Arc<ModelSettings>,
        myself: ActorRef<Message>,
    ) {
        if self.open.contains_key(&entry) {
            return self.send_snapshot(&entry, reply);
        }
        let waiting = self.opening.entry(entry.clone()).or_default();
        waiting.push(reply);
        if waiting.len() == 1 {
            let settings = settings.clone();
            self.spawn(myself, async move {
                let result = Endpoint::open(&entry, &settings).await.map(Box::new);
                Message::Opened { entry, result }
            });
        }
    }

    /// After a failure the next request tries again, unless the entry has a fallback that answers.
    fn opened(&mut self, entry: &str, result: Result<Box<(Endpoint, EndpointState)>, Problem>) {
        let waiting = self.opening.remove(entry).unwrap_or_default();
        let (endpoint, state) = match result {
            Ok(opened) => *opened,
            Err(problem) => {
                self.unopened.entry(entry.into()).or_default().apply(&Observation::GaveUp { wait: None });
                return waiting.into_iter().for_each(|reply| answer(reply, Err(problem.clone())));
            }
        };
        let open = OpenEndpoint { endpoint: Arc::new(endpoint), state, used: false, renewing: Vec::new() };
        self.open.insert(entry.into(), open);
        for reply in waiting {
            self.send_snapshot(entry, reply);
        }
    }

    fn send_snapshot(&mut self, entry: &str, reply: SnapshotReply) {
        let Some(open) = self.open.get(entry) else { return };
        let snapshot = Snapshot {
            endpoint: open.endpoint.clone(),
            state: open.state.clone(),
            rate_limited_until: self.rate_limit(&open.endpoint.target.url),
            is_first_use: !open.used,
        };
        if reply.send(Ok(snapshot)).is_ok()
            && let Some(open) = self.open.get_mut(entry)
        {
            open.used = true;
        }
    }

    /// When the server's rate limit ends, if it is under one now.
    fn rate_limit(&self, server: &Url) -> Option<Instant> {
        self.rate_limits.get(server).copied().filter(|end| *end > Instant::now())
    }

    /// Gets a new key once for all the requests that were refused with the same headers.
    fn renew_key(
        &mut self,
        entry: String,
        refused: HeaderMap,
        reply: HeadersReply,
        myself: ActorRef<Message>,
    ) {
        let Some(open) = self.open.get_mut(&entry) else { return };
        if open.state.headers != refused {
            return answer(reply, Ok(open.state.headers.clone()));
        }
        open.renewing.push(reply);
        if open.renewing.len() == 1 {
            let endpoint = open.endpoint.clone();
            self.spawn(
                myself,
                async move { Message::KeyRenewed { entry, result: endpoint.new_headers().await } },
            );
        }
    }

    fn key_renewed(&mut self, entry: &str, result: &Result<HeaderMap, Problem>) {
        let Some(open) = self.open.get_mut(entry) else { return };
        if let Ok(headers) = result {
            open.state.headers = headers.clone();
        }
        for reply in open.renewing.drain(..) {
            answer(reply, result.clone());
        }
    }

    /// Runs slow work, and sends its result to the actor. A panic in it ends the actor, so that nobody waits for ever.
    fn spawn(&mut self, myself: ActorRef<Message>, work: impl Future<Output = Message> + Send + 'static) {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(async move {
            match AssertUnwindSafe(work).catch_unwind().await {
                Ok(result) => drop(myself.cast(result)),
                Err(_) => myself.kill(),
            }
        });
    }
}

/// The request that asked may have been cancelled since.
fn answer<T>(reply: RpcReplyPort<T>, value: T) {
    drop(reply.send(value));
}

/// Turns the model client's questions and reports into messages.
#[derive(Clone)]
pub struct GatewayHandle(Arc<RestartingActor<GatewayActor>>);

impl GatewayHandle {
    async fn try_open(&self, entry: &str) -> Result<Result<Snapshot, Problem>, Lost> {
        self.0.call(|reply| Message::Open { entry: entry.into(), reply }).await
    }
}

impl Endpoints for GatewayHandle {
    async fn open(&self, entry: &str) -> Result<Snapshot, Problem> {
        for _ in 0..OPEN_TRIES {
            match self.try_open(entry).await {
                Ok(result) => return result,
                Err(lost) => tracing::warn!(%lost, "asking again"),
            }
        }
        let what = format!("crewhand's model gateway crashed {OPEN_TRIES} times in a row.");
        Err(Problem::new(what, "This is a fault in crewhand. Please report it, and resume the run."))
    }

    async fn peek(&self, entry: &str) -> Option<EndpointState> {
        self.0.call(|reply| Message::Peek { entry: entry.into(), reply }).await.ok()?
    }

    fn report(&self, entry: &str, observation: Observation) {
        // An observation that is lost is made again by a later request.
        self.0.cast(Message::Observed { entry: entry.into(), observation, is_news: None }).ok();
    }

    async fn report_is_news(&self, entry: &str, observation: Observation) -> bool {
        let message = |reply| Message::Observed { entry: entry.into(), observation, is_news: Some(reply) };
        self.0.call(message).await.unwrap_or(true)
    }

    async fn rate_limit(&self, server: &Url, until: Instant) -> bool {
        let message = |is_news| Message::RateLimited { server: server.clone(), until, is_news };
        self.0.call(message).await.unwrap_or(true)
    }

    async fn renew_key(&self, entry: &str, refused: &HeaderMap) -> Result<HeaderMap, Problem> {
        let message = |reply| Message::RenewKey { entry: entry.into(), refused: refused.clone(), reply };
        match self.0.call(message).await {
            Ok(result) => result,
            // The endpoint went with a crash. Opening it again runs the key's command too.
            Err(_) => Ok(self.open(entry).await?.state.headers),
        }
    }
}
