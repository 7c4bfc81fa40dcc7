//! Uneven latency for the scripted model, which finds the tests that hold only if one agent is faster than another.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

const CHOICES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(700)];

/// Later requests are answered at once, so that tests with hundreds of steps still end in time.
const REQUESTS_DELAYED: usize = 40;

/// Zero, unless `CREWHAND_TEST_LATENCY` gives a seed. That and the test's name fix each agent's latency.
#[derive(Clone)]
pub struct Latency {
    seeded: Option<DefaultHasher>,
}

impl Latency {
    pub fn of_this_test() -> Self {
        let seeded = std::env::var_os("CREWHAND_TEST_LATENCY").map(|seed| {
            let mut hasher = DefaultHasher::new();
            (seed, std::thread::current().name()).hash(&mut hasher);
            hasher
        });
        Self { seeded }
    }

    /// For a request of this agent, which so many others came before.
    pub fn of(&self, agent: &str, earlier: usize) -> Duration {
        let Some(mut hasher) = self.seeded.clone().filter(|_| earlier < REQUESTS_DELAYED) else {
            return Duration::ZERO;
        };
        agent.hash(&mut hasher);
        CHOICES[hasher.finish() as usize % CHOICES.len()]
    }
}
