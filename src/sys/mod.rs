//! Plumbing that every layer may use: files, locks, the environment, text and the masking of secrets.
//! Nothing here imports from the rest of the crate.

pub mod disk;
mod env;
pub mod fault;
pub mod generated;
pub mod git;
#[cfg(target_os = "linux")]
pub mod inotify;
pub mod json;
mod json_lines;
pub mod markdown;
mod relocation;
mod secrets;
pub mod syntax;
pub mod text;

pub use env::*;
pub use json_lines::json_lines;
pub use relocation::*;
pub use secrets::*;

use std::sync::{Mutex, MutexGuard, PoisonError};
use tokio::task::JoinError;

/// Locks a mutex even if a holder panicked: a crashed agent must not take its siblings with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs slow work off the threads that serve the actors. A panic in it is the caller's.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
