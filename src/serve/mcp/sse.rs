//! The HTTP+SSE transport of revision 2024-11-05, which rmcp has dropped. A client opens a stream of events,
//! is told there where to post its messages, and gets the answers on the stream.

use super::{MESSAGE_LIMIT, Server, Web};
use crate::mcp::Boxed;
use crate::protocol::lock;
use crate::serve::gate::random_key;
use crate::serve::http::{Site, parameter};
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::header::ALLOW;
use axum::http::{Method, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use tokio::sync::mpsc;

const POSTBOX: &str = "/messages";

const STREAMS_AT_ONCE: usize = 256;

/// The messages that wait in each direction.
const BACKLOG: usize = 16;

pub struct Sessions {
    server: Arc<Server>,
    inboxes: Mutex<HashMap<String, mpsc::Sender<ClientJsonRpcMessage>>>,
}

impl Site for Sessions {
    fn respond(self: Arc<Self>, request: Request) -> BoxFuture<'static, Response> {
        Box::pin(async move {
            let (streams, posts) = (request.uri().path() == Web::Sse.path(), request.uri().path() == POSTBOX);
            match *request.method() {
                Method::GET if streams => self.open(),
                Method::POST if posts => self.deliver(request).await,
                _ if streams || posts => {
                    (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, if streams { "GET" } else { "POST" })])
                        .into_response()
                }
                _ => Web::Sse.not_found(),
            }
        })
    }
}

impl Sessions {
    pub fn of(server: Arc<Server>) -> Self {
        Self { server, inboxes: Mutex::default() }
    }

    fn open(self: Arc<Self>) -> Response {
        if lock(&self.inboxes).len() >= STREAMS_AT_ONCE {
            let why = format!("{STREAMS_AT_ONCE} clients are connected already.\n");
            return (StatusCode::SERVICE_UNAVAILABLE, why).into_response();
        }
        let id = match random_key() {
            Ok(id) => id,
            Err(problem) => return (StatusCode::INTERNAL_SERVER_ERROR, problem.what).into_response(),
        };
        let ((inbox, incoming), (outgoing, mut outbox)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
        let endpoint = Event::default().event("endpoint").data(format!("{POSTBOX}?session_id={id}"));
        lock(&self.inboxes).insert(id.clone(), inbox);
        tokio::spawn(async move {
            self.server.clone().converse(Boxed::new(Channels { incoming, outgoing })).await;
            lock(&self.inboxes).remove(&id);
        });
        let answers = stream::poll_fn(move |context| outbox.poll_recv(context));
        // Text first: rmcp's messages are large to compile, once for each kind of writer.
        let events = answers.map(|message: ServerJsonRpcMessage| {
            serde_json::to_string(&message).map(|text| Event::default().event("message").data(text))
        });
        Sse::new(stream::iter([Ok(endpoint)]).chain(events)).keep_alive(KeepAlive::default()).into_response()
    }

    async fn deliver(&self, request: Request) -> Response {
        let id = parameter(request.uri().query(), "session_id").unwrap_or_default();
        let inbox = lock(&self.inboxes).get(id).cloned();
        let Ok(body) = to_bytes(request.into_body(), MESSAGE_LIMIT).await else {
            let why = format!("A message may have {} MB.\n", MESSAGE_LIMIT >> 20);
            return (StatusCode::PAYLOAD_TOO_LARGE, why).into_response();
        };
        let message = match serde_json::from_slice(&body) {
            Ok(message) => message,
            Err(error) => {
                return (StatusCode::BAD_REQUEST, format!("That is no MCP message: {error}.\n"))
                    .into_response();
            }
        };
        match inbox {
            Some(inbox) if inbox.send(message).await.is_ok() => StatusCode::ACCEPTED.into_response(),
            _ => (StatusCode::NOT_FOUND, "That session has ended. Connect to /sse again.\n").into_response(),
        }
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
