//! Watches the queue: makes lost streams again, and tells the user when nothing moves.

use super::streams::{Generation, Streams};
use crate::batch::{BatchEvent, Notify};
use async_nats::jetstream::Context;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

/// How often the server is asked, and how long its answer may take.
const INTERVAL: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(3);

/// A stall is reported once it has lasted this long, and then at each `REPEAT`.
const GRACE: Duration = Duration::from_secs(3);
const REPEAT: Duration = Duration::from_mins(1);

/// Times something that should not last.
#[derive(Default)]
struct Stall {
    since: Option<Instant>,
    reported: Option<Instant>,
}

impl Stall {
    /// Notes that it held at `seen`. Gives its length in seconds if a report is due.
    fn goes_on(&mut self, seen: Instant) -> Option<u64> {
        let length = self.since.get_or_insert(seen).elapsed();
        if length < GRACE || self.reported.is_some_and(|reported| reported.elapsed() < REPEAT) {
            return None;
        }
        self.reported = Some(Instant::now());
        Some(length.as_secs())
    }

    /// Whether it had been reported.
    fn end(&mut self) -> bool {
        std::mem::take(self).reported.is_some()
    }
}

pub async fn monitor(context: Context, generation: watch::Sender<Generation>, server: String, tell: Notify) {
    let say = |text: &str| tell(BatchEvent::Note(text));
    let mut outage = Stall::default();
    let mut unattended = Stall::default();
    loop {
        sleep(INTERVAL).await;
        let asked = Instant::now();
        let answer = timeout(DEADLINE, Box::pin(Streams::provide(&context))).await;
        let streams = match answer.unwrap_or_else(|_| Err("it does not answer".into())) {
            Ok(streams) => streams,
            Err(error) => {
                if let Some(seconds) = outage.goes_on(asked) {
                    say(&format!("The queue on {server} has stalled for {seconds}s: {error}. Still trying."));
                }
                continue;
            }
        };
        if outage.end() {
            say("The queue works again.");
        }
        if *generation.borrow() != streams.generation {
            say(
                "NATS lost the queue's streams. They were made again, and unfinished tasks are queued again.",
            );
            generation.send_replace(streams.generation);
        }
        let workers = streams.consumer.cached_info();
        if workers.num_pending == 0 || workers.num_ack_pending > 0 || workers.num_waiting > 0 {
            unattended.end();
        } else if let Some(seconds) = unattended.goes_on(asked) {
            say(&format!("No worker has taken a task for {seconds}s. Start one with `crewhand worker`."));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_request_that_gets_no_answer_is_reported() {
        assert!(Stall::default().goes_on(Instant::now() - DEADLINE).is_some());
    }
}
