//! Answering HTTP on a port, for a login's callback and for the servers above. All go through one type of
//! service, as hyper's server is compiled anew for each, and axum's router for each route.

use axum::ServiceExt;
use axum::extract::Request;
use axum::response::Response;
use futures::FutureExt;
use futures::future::BoxFuture;
use std::convert::Infallible;
use std::sync::Arc;
use tokio::net::TcpListener;

type Respond = Arc<dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync>;

/// Accepts connections until it is dropped. Each has a task of its own, which outlives that.
pub async fn answer_on(listener: TcpListener, respond: Respond) {
    let service = tower::service_fn(move |request| respond(request).map(Ok::<_, Infallible>));
    drop(axum::serve(listener, ServiceExt::<Request>::into_make_service(service)).await);
}
