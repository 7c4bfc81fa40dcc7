//! Compacting a history: masking by the plan, and asking the summarizer for what is dropped.

use super::context::{self, ContextBudget};
use super::{Crew, Stop, briefing, report};
use crate::model::{Caller, ModelError, Request};
use crate::protocol::{Compaction, Event, HistorySummary, Message, Scope, Status, Usage};
use crate::sys::text::{clip, tail};
use std::sync::Arc;

/// Returns whether the history shrank. `refused` means that the server found it too long.
pub async fn compact(
    crew: &Crew,
    scope: &Scope,
    context_budget: ContextBudget,
    refused: bool,
) -> Result<bool, Stop> {
    let _waiting = scope.heartbeat.waiting();
    let (history, before, budget, earlier) = crew.agent(&scope.agent, |agent| {
        (agent.history.clone(), agent.weight, context_budget.budget(agent, refused), agent.digest.clone())
    });
    let messages = history.get(1..).unwrap_or_default();
    let plan = context::plan(messages, budget);
    tracing::debug!(budget, masked = plan.masked.len(), dropped = plan.dropped, "compacting");
    let mut summarizer =
        Summarizer { crew, scope, bytes: (budget / 8).clamp(400, 8_000), usage: Usage::default() };
    let mut digest = None;
    if plan.dropped > 0 {
        let older = &messages[usize::from(earlier.is_some()).min(plan.concluded)..plan.concluded];
        let notes = earlier
            .map(|earlier| format!("{}\n{}", earlier.conclusions, earlier.summary))
            .unwrap_or_default();
        let conclusions = match (older, notes.trim()) {
            ([], notes) if notes.len() <= summarizer.bytes => notes.into(),
            _ => summarizer.ask("conclude", &notes, older).await?,
        };
        let summary = summarizer.ask("summarize", "", &messages[plan.concluded..plan.dropped]).await?;
        let restored = restored(crew, scope);
        let values = [("conclusions", &*conclusions), ("summary", &summary), ("restored", &restored)];
        digest = Some(HistorySummary {
            text: scope.run.prompts.fill("digest", &values).trim().into(),
            conclusions,
            summary,
        });
    }
    let compaction =
        Compaction { masked: plan.masked, dropped: plan.dropped, digest, usage: summarizer.usage };
    scope.log(Event::Compacted { agent: scope.agent.clone(), compaction });
    Ok(crew.agent(&scope.agent, |agent| agent.weight < before))
}

/// What no summary is trusted with. The task and the brief are in the first message, which stays.
fn restored(crew: &Crew, scope: &Scope) -> String {
    crew.journal.ledger(|ledger| {
        let subtasks = match ledger.subtask(&scope.agent) {
            // The first message of one that continues another is that one's.
            Some(own) => own
                .from
                .as_ref()
                .map(|_| super::sections::section("Your part", &own.brief))
                .unwrap_or_default(),
            None => report::ledger(ledger),
        };
        super::sections::joined(vec![briefing::later_messages(ledger, &scope.agent), subtasks])
    })
}

struct Summarizer<'a> {
    crew: &'a Crew,
    scope: &'a Scope,
    /// The longest answer that is kept.
    bytes: usize,
    usage: Usage,
}

impl Summarizer<'_> {
    async fn ask(&mut self, prompt: &str, notes: &str, steps: &[Arc<Message>]) -> Result<String, Stop> {
        let crew = self.crew;
        let scope = self.scope;
        let entry = crew.services.config.settings.summarizer(&scope.role);
        let task = crew.journal.ledger(|ledger| briefing::assignment(ledger, &scope.agent));
        let system = scope.run.prompts.fill(prompt, &[("words", &(self.bytes / 8).to_string())]);
        // Two bytes a token leave room for dense text and for the answer.
        let mut room = context::window(crew, scope, entry).await? as usize * 2;
        loop {
            let task = clip(&task, room / 2);
            let notes = tail(notes, room / 4);
            let steps = transcript(steps, room - task.len().min(room / 2) - notes.len().min(room / 4));
            let text = scope
                .run
                .prompts
                .fill("transcript", &[("task", &task), ("notes", &notes), ("steps", &steps)]);
            let messages = vec![Arc::new(Message::user(text))];
            let role = "summarizer".into();
            let request = Request {
                entry: entry.into(),
                role,
                system: system.as_str().into(),
                messages,
                tools: Vec::new(),
                forced_tool: None,
            };
            let budget = || super::limits::budget_spent(crew);
            match crew.services.gateway.ask(request, Caller::with_budget(scope, &budget)).await {
                Ok(reply) => {
                    self.usage += reply.usage;
                    return Ok(match reply.text.trim() {
                        // As when a model has spent its whole reply on reasoning. The steps must not vanish.
                        "" => tail(format!("{notes}\n{steps}").trim(), self.bytes).into(),
                        summary => clip(summary, self.bytes).into(),
                    });
                }
                Err(ModelError::Overflow(_)) if room > 2_000 => room /= 2,
                Err(ModelError::BudgetSpent(why)) => return Err(self.give_up(Status::Limit, why)),
                Err(error) => return Err(self.give_up(Status::ModelError, error)),
            }
        }
    }

    /// No compaction is recorded, but an earlier answer has been paid for.
    fn give_up(&self, status: Status, why: impl ToString) -> Stop {
        if self.usage.model_calls > 0 {
            self.scope.log(Event::ReplyDiscarded { agent: self.scope.agent.clone(), usage: self.usage });
        }
        Stop::halt(status, why)
    }
}

/// The steps as plain text of at most about `bytes`. Each gets an equal share, and the oldest go first.
fn transcript(steps: &[Arc<Message>], bytes: usize) -> String {
    let half = (bytes / steps.len().max(1)).max(120) / 2;
    let line = |message: &Arc<Message>| {
        let line = match &**message {
            Message::User { text, .. } => format!("Told: {text}"),
            Message::Result { text, .. } => format!("Result: {text}"),
            Message::Assistant(reply) => {
                let calls: String =
                    reply.calls.iter().map(|call| format!(" {}({})", call.name, call.arguments)).collect();
                format!("Agent: {}{calls}", reply.text)
            }
        };
        if line.len() <= 2 * half { line } else { format!("{}{}", clip(&line, half), tail(&line, half)) }
    };
    tail(&steps.iter().map(line).collect::<Vec<_>>().join("\n"), bytes).into()
}
