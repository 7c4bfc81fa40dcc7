//! A run's subtasks as the plan that an editor shows.

use crate::journal::Ledger;
use crate::protocol::{Event, Status, TOP};
use crate::sys::text::{inert, one_line};
use agent_client_protocol::v1::schema::{Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate};
use std::time::{Duration, Instant};

/// A plan is sent again once one entry in so many has changed, or at the first event after `INTERVAL`.
const SHARE: usize = 20;
const INTERVAL: Duration = Duration::from_secs(1);

/// Decides when to send the plan. Each update holds all of it, so a large one is not sent for every change.
#[derive(Default)]
pub struct PlanUpdates {
    /// When it was last sent, and how many entries it had.
    sent: Option<(Instant, usize)>,
    unsent_changes: usize,
}

impl PlanUpdates {
    pub fn after(&mut self, event: &Event, ledger: &Ledger) -> Option<SessionUpdate> {
        self.unsent_changes += usize::from(match event {
            Event::Dispatched { .. } => true,
            Event::AgentStarted { agent, .. }
            | Event::AgentEnded { agent, .. }
            | Event::AgentCrashed { agent, .. } => agent != TOP,
            _ => false,
        });
        let is_due = matches!(event, Event::Dispatched { .. } | Event::Result(_))
            || self.sent.is_none_or(|(at, entries)| {
                self.unsent_changes * SHARE >= entries || at.elapsed() >= INTERVAL
            });
        is_due.then(|| self.flush(ledger))?
    }

    /// The plan, if it has changed since it was sent.
    pub fn flush(&mut self, ledger: &Ledger) -> Option<SessionUpdate> {
        if std::mem::take(&mut self.unsent_changes) == 0 {
            return None;
        }
        let plan = plan(ledger);
        self.sent = Some((Instant::now(), plan.entries.len()));
        Some(SessionUpdate::Plan(plan))
    }
}

/// The protocol has no status for an entry that failed. So that none is ticked off, it is pending again, and says why.
fn plan(ledger: &Ledger) -> Plan {
    let entries = ledger.subtasks().map(|subtask| {
        let (status, remark) = match ledger.status(&subtask.id) {
            Status::Pending if ledger.has_started(&subtask.id) => {
                (PlanEntryStatus::InProgress, String::new())
            }
            Status::Pending => (PlanEntryStatus::Pending, String::new()),
            Status::Success => (PlanEntryStatus::Completed, String::new()),
            other => (PlanEntryStatus::Pending, format!(", ended as {other}")),
        };
        let text = format!("{} ({}{remark}): {}", subtask.id, subtask.role, one_line(&subtask.brief, 200));
        PlanEntry::new(inert(&text), PlanEntryPriority::Medium, status)
    });
    Plan::new(entries.collect())
}
