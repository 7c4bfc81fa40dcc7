//! The rate-limit gate of an endpoint: when one request is told to wait, all of them wait.

use crate::protocol::lock;
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// Holds the time at which it opens.
#[derive(Default)]
pub struct Gate(Mutex<Option<Instant>>);

impl Gate {
    /// Keeps the gate shut for at least `time` from now. Returns whether it was open.
    pub fn shut(&self, time: Duration) -> bool {
        let (mut opens, now) = (lock(&self.0), Instant::now());
        let was_open = opens.is_none_or(|opens| opens <= now);
        *opens = (*opens).max(Some(now + time));
        was_open
    }

    pub async fn pass(&self) {
        while let Some(opens) = self.opens() {
            sleep_until(opens).await;
        }
    }

    fn opens(&self) -> Option<Instant> {
        lock(&self.0).filter(|opens| *opens > Instant::now())
    }
}
