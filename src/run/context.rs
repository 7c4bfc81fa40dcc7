//! When a history is too full, and what of it to mask and what to summarize.

use super::{Crew, Stop};
use crate::journal::{Agent, masked, weight};
use crate::protocol::{Capabilities, Message, Scope, Status, ToolSpec};
use std::sync::Arc;

/// What an outside agent's window is taken to be. It only sizes the first message, as the agent compacts by itself.
const OUTSIDE_WINDOW: u64 = 128_000;

/// The most steps that stay whole, and how many before those are summarized rather than concluded.
const WHOLE_STEPS: usize = 10;
const SUMMARIZED_STEPS: usize = 20;

/// How many of the latest snapshots and screenshots are spared.
const VIEWS_KEPT: usize = 3;

/// What is left of a masked result, and the size up to which one is not worth masking.
const STUB: usize = 120;
const SMALL: usize = 300;

/// The window of an agent's model, and the bytes of it that instructions and tools take.
#[derive(Clone, Copy)]
pub struct ContextBudget {
    pub window: u64,
    /// As much of the window as is worth its cost.
    preferred_window: u64,
    pub fixed: usize,
}

impl ContextBudget {
    pub async fn of(crew: &Crew, scope: &Scope, tools: &[Arc<ToolSpec>]) -> Result<Self, Stop> {
        if scope.role.outside.is_some() {
            return Ok(Self { window: OUTSIDE_WINDOW, preferred_window: OUTSIDE_WINDOW, fixed: 0 });
        }
        let tool = |tool: &Arc<ToolSpec>| 60 + tool.description.len() + tool.parameters.to_string().len();
        let fixed = scope.role.instructions.len() + tools.iter().map(tool).sum::<usize>();
        let model = crew.services.gateway.describe(&scope.role.model, scope).await;
        let model = model.map_err(|problem| Stop::halt(Status::ModelError, problem))?;
        Ok(Self { window: model.window, preferred_window: model.preferred_window, fixed })
    }

    /// The bytes that fill the window, going by the server's last count. Text is never taken to be
    /// lighter than five bytes a token, as some servers count only what they had not cached.
    fn bytes(&self, agent: &Agent) -> usize {
        let per_token =
            agent.measured.map_or(3.3, |(tokens, weight)| (self.fixed + weight) as f64 / tokens as f64);
        // A very long task gets more of the window: a token for each of its bytes is some three times its size.
        let start = self.fixed + agent.history.first().map_or(0, |message| weight(message));
        let window = self.preferred_window.max(start as u64).min(self.window);
        (window as f64 * per_token.min(5.0)) as usize
    }

    pub fn is_full(&self, agent: &Agent) -> bool {
        agent.compaction_asked || self.fixed + agent.weight > self.bytes(agent) / 4 * 3
    }

    /// The bytes that the messages after the first may have once compacted. `refused` means that the
    /// server found the request too long, whatever the estimate says.
    pub fn budget(&self, agent: &Agent, refused: bool) -> usize {
        let first = agent.history.first().map_or(0, |message| weight(message));
        let spare = |share: usize| share.saturating_sub(self.fixed + first);
        // With a task so long that half the window is gone already, half of what it leaves must do.
        let budget = spare(self.bytes(agent) / 2).max(spare(self.bytes(agent) / 4 * 3) / 2);
        // However long the task, the last result must still be seen if it fits at all.
        let budget = budget.max((spare(self.bytes(agent)) / 2).min(2_000));
        if refused || agent.compaction_asked { budget.min((agent.weight - first) / 2) } else { budget }
    }
}

pub async fn window(crew: &Crew, scope: &Scope, entry: &str) -> Result<u64, Stop> {
    if scope.role.outside.is_some() {
        return Ok(OUTSIDE_WINDOW);
    }
    let facts = crew.services.gateway.describe(entry, scope).await;
    facts.map(|facts| facts.window).map_err(|problem| Stop::halt(Status::ModelError, problem))
}

/// The bytes that one part of a briefing may take. A window of N tokens holds some 4N bytes, so this is a sixteenth.
pub fn share_of(window: u64) -> usize {
    window as usize / 4
}

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// Positions, each with the bytes of text that it keeps.
    pub masked: Vec<(usize, usize)>,
    /// The messages before `concluded` become conclusions, and the rest before `dropped` a summary.
    pub concluded: usize,
    pub dropped: usize,
}

/// How to fit the messages after the first into `budget`. A summary may take a third of it. Cuts
/// fall only before a reply, so that no call is parted from its result.
pub fn plan(messages: &[Arc<Message>], budget: usize) -> Plan {
    let mut steps: Vec<usize> =
        (0..messages.len()).filter(|at| matches!(*messages[*at], Message::Assistant(_))).collect();
    let weigh =
        |range: std::ops::Range<usize>| messages[range].iter().map(|message| weight(message)).sum::<usize>();
    let latest = steps.iter().rev().take(WHOLE_STEPS).copied();
    let whole = latest.take_while(|start| weigh(*start..messages.len()) <= budget / 2).last();
    // The last step stays even if its results must be cut, unless the reply itself is too long.
    let last = steps.last().copied().filter(|start| weigh(*start..start + 1) <= budget / 2);
    let kept = whole.or(last).unwrap_or(messages.len());

    let results = || (0..messages.len()).filter(|at| matches!(*messages[*at], Message::Result { .. }));
    let views: Vec<usize> = results().rev().filter(|at| is_view(&messages[*at])).collect();
    let (spared, stale) = views.split_at(views.len().min(VIEWS_KEPT));
    let old =
        |at: &usize| (*at < kept && !spared.contains(at) && !is_report(&messages[*at])) || stale.contains(at);
    let mut masks: Vec<(usize, usize)> =
        results().filter(old).filter(|at| weight(&messages[*at]) > SMALL).map(|at| (at, STUB)).collect();
    if whole.is_none() && kept < messages.len() {
        let share =
            (budget * 2 / 3).saturating_sub(weigh(kept..kept + 1)) / (messages.len() - kept - 1).max(1);
        let long =
            |at: &usize| *at > kept && !stale.contains(at) && weight(&messages[*at]) > share.max(SMALL);
        masks.extend(results().filter(long).map(|at| (at, share.saturating_sub(SMALL / 2).max(STUB))));
    }
    let saved: usize = masks
        .iter()
        .map(|(at, bytes)| weigh(*at..at + 1).saturating_sub(weight(&masked(&messages[*at], *bytes))))
        .sum();

    steps.retain(|start| *start < kept);
    if weigh(0..messages.len()) - saved <= budget || steps.is_empty() {
        return Plan { masked: masks, ..Plan::default() };
    }
    masks.retain(|(at, _)| *at >= kept);
    Plan { masked: masks, concluded: steps[steps.len().saturating_sub(SUMMARIZED_STEPS)], dropped: kept }
}

/// A snapshot of a window, or a picture.
fn is_view(message: &Message) -> bool {
    matches!(message, Message::Result { tool, images, .. } if !images.is_empty() || Capabilities::of(tool).shows_tree)
}

/// What came of a plan. It is never masked, and a summary is followed by the ledger itself.
fn is_report(message: &Message) -> bool {
    matches!(message, Message::Result { tool, .. } if Capabilities::of(tool).waits_for_agents)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Reply;
    use crate::sys::seeded;
    use proptest::prelude::*;

    /// Each step is the size of its reply and those of its results.
    fn history(tool: &str, steps: &[(usize, Vec<usize>)]) -> Vec<Arc<Message>> {
        let result = |size: &usize| Message::Result {
            call: "c".into(),
            tool: tool.into(),
            text: "r".repeat(*size),
            images: vec![],
            failed: false,
        };
        let step = |(reply, results): &(usize, Vec<usize>)| {
            let reply = Message::Assistant(Arc::new(Reply { text: "a".repeat(*reply), ..Reply::default() }));
            [reply].into_iter().chain(results.iter().map(result)).collect::<Vec<_>>()
        };
        steps.iter().flat_map(step).map(Arc::new).collect()
    }

    #[test]
    fn masking_comes_first_and_then_ten_steps_stay_and_twenty_are_summarized() {
        let by_masking = plan(&history("shell", &vec![(10, vec![2_000]); 40]), 50_000);
        assert_eq!((by_masking.masked.len(), by_masking.dropped), (30, 0));
        let by_summary = plan(&history("shell", &vec![(2_000, vec![10]); 40]), 50_000);
        assert_eq!((by_summary.concluded, by_summary.dropped), (2 * 10, 2 * 30));
    }

    #[test]
    fn only_the_last_three_snapshots_stay() {
        assert_eq!(plan(&history("gui_dump_tree", &vec![(10, vec![2_000]); 8]), 50_000).masked.len(), 5);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_history_is_made_to_fit_and_is_cut_only_before_a_reply(
            steps in prop::collection::vec((0usize..6_000, prop::collection::vec(0usize..30_000, 0..4)), 1..40),
            budget in 8_000usize..60_000,
        ) {
            let mut messages = history("shell", &steps);
            let plan = plan(&messages, budget);
            for (at, bytes) in plan.masked {
                messages[at] = Arc::new(masked(&messages[at], bytes));
            }
            let summary = if plan.dropped > 0 { budget / 3 } else { 0 };
            prop_assert!(summary + messages[plan.dropped..].iter().map(|message| weight(message)).sum::<usize>() <= budget);
            prop_assert!(messages.get(plan.dropped).is_none_or(|first| matches!(**first, Message::Assistant(_))));
        }
    }
}
