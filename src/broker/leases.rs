//! Leases on what only one caller may use at a time: a desktop, an `exclusive` server.

use crate::protocol::{Live, Scope, ToolError};
use dashmap::DashMap;
use std::sync::Arc;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// Joins the id of a call that no model made to that of its caller.
pub const NESTED: char = '›';

/// An agent, with all the calls nested in its own; or one call of a front end, with those nested in it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Holder {
    pub run: String,
    agent: Arc<str>,
    call: Option<String>,
}

impl Holder {
    pub fn of(scope: &Scope) -> Self {
        let call = scope.call.strip_prefix(NESTED).and_then(|ids| ids.split(NESTED).next()).map(Into::into);
        Self { run: scope.run.id.clone(), agent: scope.agent.clone(), call }
    }
}

#[derive(Default)]
pub struct Leases {
    locks: DashMap<String, Arc<Mutex<()>>>,
    held: DashMap<Holder, Vec<(String, OwnedMutexGuard<()>)>>,
}

pub struct UntilDropped<'a>(&'a Leases, Holder);

impl Leases {
    /// Waits its turn, unless the caller holds another lease: two such waits could deadlock.
    pub async fn take(&self, lease: &str, scope: &Scope) -> Result<(), ToolError> {
        let holder = Holder::of(scope);
        let holds = self.held.get(&holder).map(|held| held.iter().any(|(name, _)| name == lease));
        if holds == Some(true) {
            return Ok(());
        }
        let lock = self.locks.entry(lease.into()).or_default().clone();
        let guard = match lock.clone().try_lock_owned() {
            Ok(guard) => guard,
            Err(_) if holds.is_some() => {
                return Err(ToolError::Failed(format!(
                    "busy: another agent holds {lease}. Try again later."
                )));
            }
            Err(_) => {
                let _waiting = scope.pulse.excuse();
                scope.live(Live::Progress(&format!("waiting for {lease}")));
                lock.lock_owned().await
            }
        };
        self.held.entry(holder).or_default().push((lease.into(), guard));
        Ok(())
    }

    pub fn release(&self, holder: &Holder) {
        if self.held.remove(holder).is_some() {
            self.locks.retain(|_, lock| Arc::strong_count(lock) > 1);
        }
    }

    pub fn release_run(&self, run: &str) {
        self.held.retain(|holder, _| holder.run != run);
        self.locks.retain(|_, lock| Arc::strong_count(lock) > 1);
    }

    pub fn until_dropped(&self, holder: Holder) -> UntilDropped<'_> {
        UntilDropped(self, holder)
    }
}

impl Drop for UntilDropped<'_> {
    fn drop(&mut self) {
        self.0.release(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test]
    async fn a_lease_is_waited_for_once_and_never_by_a_holder() {
        let folder = tempfile::tempdir().unwrap();
        let top = Scope::for_tests(folder.path()).0;
        let [a, b, c] = ["a", "b", "c"].map(|agent| Scope { agent: agent.into(), ..top.clone() });
        let leases = Leases::default();
        leases.take("desktop", &a).await.unwrap();
        leases
            .take("desktop", &Scope { call: format!("call_1{NESTED}2").into(), ..a.clone() })
            .await
            .unwrap();
        leases.take("browser", &b).await.unwrap();
        assert!(leases.take("desktop", &b).await.unwrap_err().to_string().starts_with("busy"));

        let mut waiting = Box::pin(leases.take("desktop", &c));
        assert!((&mut waiting).now_or_never().is_none());
        leases.release(&Holder::of(&a));
        waiting.await.unwrap();
    }
}
