//! A run that was started or resumed from the page: what no journal holds, which is its open questions and the
//! text on its way.

use crate::journal::{Ledger, Observer};
use crate::protocol::{Answer, Entry, Event, Live, Person, Question, lock};
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// How much of each agent's streamed text is kept.
const LIVE_BYTES: usize = 1_500;

/// Numbers are never used twice, so that a late answer cannot allow what a resumed run asks next.
static QUESTIONS: AtomicU64 = AtomicU64::new(1);

pub struct Sitting {
    pub interrupt: CancellationToken,
    /// Cancelled by the first event: nothing can refuse the run any more.
    pub(super) begun: CancellationToken,
    asks: bool,
    questions: Mutex<Vec<Open>>,
    live: Mutex<BTreeMap<String, String>>,
}

struct Open {
    id: u64,
    agent: String,
    question: Question,
    answer: oneshot::Sender<Answer>,
}

/// An answer as the API takes it.
#[derive(Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub(super) enum Given {
    Once,
    Always,
    No { text: Option<String> },
    Text { text: String },
}

pub(super) enum Unanswered {
    Gone,
    /// With the answers that would fit.
    Unfit(&'static str),
}

impl Sitting {
    pub(super) fn new(interrupt: CancellationToken, asks: bool) -> Arc<Self> {
        let (begun, questions, live) = Default::default();
        Arc::new(Self { interrupt, begun, asks, questions, live })
    }

    pub fn person(self: &Arc<Self>) -> Option<Arc<dyn Person>> {
        self.asks.then(|| self.clone() as _)
    }

    pub(super) fn is_asking(&self) -> bool {
        lock(&self.questions).iter().any(Open::is_awaited)
    }

    pub(super) fn questions(&self) -> Vec<Value> {
        lock(&self.questions).iter().filter(|open| open.is_awaited()).map(Open::shown).collect()
    }

    pub(super) fn streamed(&self) -> BTreeMap<String, String> {
        lock(&self.live).clone()
    }

    pub(super) fn answer(&self, id: u64, given: Given) -> Result<(), Unanswered> {
        let mut questions = lock(&self.questions);
        let index = questions.iter().position(|open| open.id == id).ok_or(Unanswered::Gone)?;
        let answer = match (given, &questions[index].question) {
            (Given::No { text }, _) => Answer::No(text.filter(|text| !text.trim().is_empty())),
            (Given::Once, Question::Permit { .. }) => Answer::Once,
            (Given::Always, Question::Permit { rule: Some(_), .. }) => Answer::Always,
            (_, Question::Permit { rule: Some(_), .. }) => {
                return Err(Unanswered::Unfit("once, always or no"));
            }
            (_, Question::Permit { .. }) => return Err(Unanswered::Unfit("once or no")),
            (Given::Text { text }, _) => Answer::Text(text),
            _ => return Err(Unanswered::Unfit("text or no")),
        };
        questions.remove(index).answer.send(answer).map_err(|_| Unanswered::Gone)
    }
}

impl Open {
    /// A question lapses when its agent is stopped, or has waited long enough.
    fn is_awaited(&self) -> bool {
        !self.answer.is_closed()
    }

    fn shown(&self) -> Value {
        let Self { id, agent, question, .. } = self;
        match question {
            Question::Permit { headline, detail, why, rule } => json!({
                "id": id, "agent": agent, "kind": "permit", "text": headline, "detail": detail, "why": why, "rule": rule,
            }),
            Question::Text { prompt } => json!({"id": id, "agent": agent, "kind": "text", "text": prompt}),
            Question::Secret { prompt } => {
                json!({"id": id, "agent": agent, "kind": "secret", "text": prompt})
            }
        }
    }
}

impl Person for Sitting {
    fn ask<'a>(&'a self, agent: &'a str, question: Question) -> BoxFuture<'a, Answer> {
        let (answer, answered) = oneshot::channel();
        // Until the run has begun it has no page on which a question could be seen.
        if self.begun.is_cancelled() {
            let mut questions = lock(&self.questions);
            questions.retain(Open::is_awaited);
            let id = QUESTIONS.fetch_add(1, Ordering::Relaxed);
            questions.push(Open { id, agent: agent.into(), question, answer });
        }
        Box::pin(async { answered.await.unwrap_or(Answer::No(None)) })
    }
}

impl Observer for Sitting {
    fn event(&self, entry: &Entry, _: &str, _: &Ledger) {
        self.begun.cancel();
        if let Event::Replied { agent, .. }
        | Event::CallEnded { agent, .. }
        | Event::AgentEnded { agent, .. } = &entry.event
        {
            lock(&self.live).remove(agent);
        }
    }

    fn live(&self, agent: &str, live: Live<'_>) {
        let mut all = lock(&self.live);
        let streamed = all.entry(agent.into()).or_default();
        *streamed = live.after(streamed, LIVE_BYTES);
    }
}
