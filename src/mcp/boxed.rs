//! Any transport as one type. rmcp's service loop is large, and is compiled anew for each type of transport.

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::{DynamicTransportError, Transport};
use std::error::Error;

pub struct Boxed<R: ServiceRole>(Box<dyn AnyTransport<R>>);

/// The error of the transport inside.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Inner(Box<dyn Error + Send + Sync>);

impl Inner {
    pub fn of<E: Error + 'static>(error: &DynamicTransportError) -> Option<&E> {
        error.error.downcast_ref::<Self>()?.0.downcast_ref()
    }
}

impl<R: ServiceRole> Boxed<R> {
    pub fn new(transport: impl Transport<R> + 'static) -> Self {
        Self(Box::new(transport))
    }
}

impl<R: ServiceRole> Transport<R> for Boxed<R> {
    type Error = Inner;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<R>,
    ) -> impl Future<Output = Result<(), Inner>> + Send + 'static {
        self.0.send_boxed(item)
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<R>>> + Send {
        self.0.receive_boxed()
    }

    fn close(&mut self) -> impl Future<Output = Result<(), Inner>> + Send {
        self.0.close_boxed()
    }
}

trait AnyTransport<R: ServiceRole>: Send {
    fn send_boxed(&mut self, item: TxJsonRpcMessage<R>) -> BoxFuture<'static, Result<(), Inner>>;
    fn receive_boxed(&mut self) -> BoxFuture<'_, Option<RxJsonRpcMessage<R>>>;
    fn close_boxed(&mut self) -> BoxFuture<'_, Result<(), Inner>>;
}

impl<R: ServiceRole, T: Transport<R> + 'static> AnyTransport<R> for T {
    fn send_boxed(&mut self, item: TxJsonRpcMessage<R>) -> BoxFuture<'static, Result<(), Inner>> {
        self.send(item).map_err(|error| Inner(error.into())).boxed()
    }

    fn receive_boxed(&mut self) -> BoxFuture<'_, Option<RxJsonRpcMessage<R>>> {
        self.receive().boxed()
    }

    fn close_boxed(&mut self) -> BoxFuture<'_, Result<(), Inner>> {
        self.close().map_err(|error| Inner(error.into())).boxed()
    }
}
