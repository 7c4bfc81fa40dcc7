//! A site behind the gate. It matches on the request itself.

use super::gate::Gate;
use crate::mcp::answer_on;
use crate::protocol::Problem;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::net::TcpListener;

pub(super) trait Site: Send + Sync {
    /// Gets only the requests that the gate lets through.
    fn respond(self: Arc<Self>, request: Request) -> BoxFuture<'static, Response>;

    /// Gets every request, before the gate does.
    fn prepare(&self, _: &mut Request) {}

    /// Gets every response, the gate's refusals too.
    fn finish(&self, _: &mut Response) {}
}

/// Opens the port, and gives the address that it got: port 0 picks a free one.
pub async fn listen(host: &str, port: u16) -> Result<(TcpListener, SocketAddr), Problem> {
    let bound = TcpListener::bind((host.trim_matches(['[', ']']), port)).await;
    bound.and_then(|listener| listener.local_addr().map(|address| (listener, address))).map_err(|error| {
        Problem::new(
            format!("Cannot listen on {host}, port {port}: {error}."),
            "Pick another port with --port; 0 takes any free one.",
        )
    })
}

/// Accepts connections until it is dropped.
pub(super) async fn serve(listener: TcpListener, gate: Gate, site: Arc<dyn Site>) {
    let respond = move |mut request: Request| -> BoxFuture<'static, Response> {
        site.prepare(&mut request);
        let (verdict, site) = (gate.judge(request.headers()), site.clone());
        Box::pin(async move {
            let mut response = match verdict {
                Ok(()) => site.clone().respond(request).await,
                Err(refusal) => refusal.into_response(),
            };
            site.finish(&mut response);
            response
        })
    };
    answer_on(listener, Arc::new(respond)).await;
}

/// A value in the query, as it was sent. Ours are numbers and words, which need no escapes.
pub(super) fn parameter<'a>(query: Option<&'a str>, name: &str) -> Option<&'a str> {
    query?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
