//! Work that blocks, on a thread of its own. It runs to its end even if its caller is dropped, so no key
//! stays down.

use super::backend::{Fault, Reply, failed};
use futures::FutureExt;
use std::any::Any;
use std::time::Duration;

/// For work that only computes, and so waits for nobody.
pub const NO_LIMIT: Duration = Duration::MAX;

type Answer = Box<dyn Any + Send>;

pub fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Reply<'static, T> {
    Box::pin(spawn(limit, Box::new(|| Ok(Box::new(work()?) as Answer))).map(unbox))
}

/// It takes one type of work, because tokio's machinery is compiled anew for each.
fn spawn(limit: Duration, work: Box<dyn FnOnce() -> Result<Answer, Fault> + Send>) -> Reply<'static, Answer> {
    Box::pin(async move {
        let outcome = tokio::time::timeout(limit, tokio::task::spawn_blocking(work)).await;
        outcome.map_err(|_| failed("the window system does not answer"))?.map_err(failed)?
    })
}

fn unbox<T: 'static>(answer: Result<Answer, Fault>) -> Result<T, Fault> {
    answer?.downcast().map(|answer| *answer).map_err(|_| failed("an answer has the wrong type"))
}
