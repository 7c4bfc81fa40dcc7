//! The HTTP+SSE transport of revision 2024-11-05, which rmcp has dropped. A client opens a stream of events,
//! is told there where to post its messages, and gets the answers on the stream.

use super::{MESSAGE_LIMIT, Server, Web};
use crate::mcp::Boxed;
use crate::serve::gate::random_key;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use dashmap::DashMap;
use futures::{StreamExt, stream};
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use std::io;
use std::sync::Arc;
use tokio::sync::mpsc;

const STREAMS_AT_ONCE: usize = 256;

/// The messages that wait in each direction.
const BACKLOG: usize = 16;

#[derive(Clone)]
struct Sessions {
    server: Arc<Server>,
    inboxes: Arc<DashMap<String, mpsc::Sender<ClientJsonRpcMessage>>>,
}

#[derive(serde::Deserialize)]
struct Address {
    session_id: String,
}

pub fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route(Web::Sse.path(), get(open))
        .route("/messages", post(deliver))
        .layer(DefaultBodyLimit::max(MESSAGE_LIMIT))
        .with_state(Sessions { server, inboxes: Arc::default() })
}

async fn open(State(Sessions { server, inboxes }): State<Sessions>) -> Response {
    if inboxes.len() >= STREAMS_AT_ONCE {
        let why = format!("{STREAMS_AT_ONCE} clients are connected already.\n");
        return (StatusCode::SERVICE_UNAVAILABLE, why).into_response();
    }
    let id = match random_key() {
        Ok(id) => id,
        Err(problem) => return (StatusCode::INTERNAL_SERVER_ERROR, problem.what).into_response(),
    };
    let ((inbox, incoming), (outgoing, mut outbox)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
    let endpoint = Event::default().event("endpoint").data(format!("/messages?session_id={id}"));
    inboxes.insert(id.clone(), inbox);
    tokio::spawn(async move {
        server.converse(Boxed::new(Channels { incoming, outgoing })).await;
        inboxes.remove(&id);
    });
    let answers = stream::poll_fn(move |context| outbox.poll_recv(context));
    let events =
        answers.map(|message: ServerJsonRpcMessage| Event::default().event("message").json_data(message));
    Sse::new(stream::iter([Ok(endpoint)]).chain(events)).keep_alive(KeepAlive::default()).into_response()
}

async fn deliver(State(sessions): State<Sessions>, Query(to): Query<Address>, body: Bytes) -> Response {
    let message = match serde_json::from_slice(&body) {
        Ok(message) => message,
        Err(error) => {
            return (StatusCode::BAD_REQUEST, format!("That is no MCP message: {error}.\n")).into_response();
        }
    };
    let inbox = sessions.inboxes.get(&to.session_id).map(|inbox| inbox.clone());
    match inbox {
        Some(inbox) if inbox.send(message).await.is_ok() => StatusCode::ACCEPTED.into_response(),
        _ => (StatusCode::NOT_FOUND, "That session has ended. Connect to /sse again.\n").into_response(),
    }
}

struct Channels {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<ServerJsonRpcMessage>,
}

impl Transport<RoleServer> for Channels {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    /// The session ends with its stream.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        tokio::select! {
            message = self.incoming.recv() => message,
            () = self.outgoing.closed() => None,
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.incoming.close();
        Ok(())
    }
}
