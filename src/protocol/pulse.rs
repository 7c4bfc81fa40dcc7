//! An agent's sign of life, by which the supervisor tells a hang from a long wait.

use super::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

#[derive(Clone)]
pub struct Pulse(Arc<Mutex<State>>);

struct State {
    last_beat: Instant,
    excuses: usize,
}

/// While this lives, silence is no hang.
#[must_use]
pub struct Excuse(Pulse);

impl Default for Pulse {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State { last_beat: Instant::now(), excuses: 0 })))
    }
}

impl Pulse {
    pub fn beat(&self) {
        lock(&self.0).last_beat = Instant::now();
    }

    /// For a wait that has its own deadline, or that is on a person or another agent.
    pub fn excuse(&self) -> Excuse {
        lock(&self.0).excuses += 1;
        Excuse(self.clone())
    }

    pub fn silence(&self) -> Duration {
        let state = lock(&self.0);
        if state.excuses > 0 { Duration::ZERO } else { state.last_beat.elapsed() }
    }
}

impl Drop for Excuse {
    fn drop(&mut self) {
        let mut state = lock(&self.0.0);
        state.excuses -= 1;
        state.last_beat = Instant::now();
    }
}
