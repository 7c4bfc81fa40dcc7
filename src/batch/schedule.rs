//! Starting each task when its turn comes, recording how it ended, and stopping early.

use super::attempt::{AttemptContext, PreparedTask, needs_worktree};
use super::graph::Frontier;
use super::meter::UsageMeter;
use super::record::{Outcome, Record};
use super::{Batch, BatchEvent};
use crate::protocol::Status;
use crate::sys::fault;
use crate::sys::text::one_line;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::{self, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

/// An endpoint counts as down once this many of its tasks in a row have ended for want of it.
const OUTAGE: u32 = 3;

/// The reports are written again no sooner than this, nor so often that it takes a fiftieth of the time.
const REPORT_PAUSE: Duration = Duration::from_millis(200);

/// Why a batch ends before all its tasks have.
pub struct Stop {
    pub status: Status,
    pub why: String,
}

/// What tells one task's endpoint from another's: its model, its base URL and its settings file.
type Endpoint<'a> = (&'a Option<String>, &'a Option<String>, &'a Option<PathBuf>);

pub struct Schedule<'a> {
    batch: &'a Batch,
    records: Vec<Option<Record>>,
    frontier: Frontier,
    running: JoinSet<Outcome>,
    positions: HashMap<task::Id, usize>,
    meter: Arc<UsageMeter>,
    /// For each endpoint, how many tasks in a row it has failed.
    failing: HashMap<Endpoint<'a>, u32>,
    /// The last complaint about an endpoint, and whether any has ever answered.
    complaint: Option<String>,
    answered: bool,
    stop: Option<Stop>,
    cancel: CancellationToken,
}

impl<'a> Schedule<'a> {
    /// `records` holds those of the tasks that need not run.
    pub fn new(batch: &'a Batch, records: Vec<Option<Record>>, meter: Arc<UsageMeter>) -> Self {
        let left = batch.jobs.iter().zip(&records).filter(|(_, record)| record.is_none());
        Self {
            batch,
            failing: left.map(|(prepared, _)| (endpoint(prepared), 0)).collect(),
            records,
            frontier: Frontier::new(&batch.after),
            running: JoinSet::new(),
            positions: HashMap::new(),
            meter,
            complaint: None,
            answered: false,
            stop: None,
            cancel: CancellationToken::new(),
        }
    }

    /// Gives a record for every task.
    pub async fn run(mut self, interrupt: &CancellationToken) -> (Vec<Record>, Option<Stop>) {
        let limit = self.batch.options.budget.time.unwrap_or(Duration::MAX);
        let mut alarm = std::pin::pin!(sleep(limit));
        let mut reports_due = Instant::now();
        let mut has_news = true;
        loop {
            if interrupt.is_cancelled() {
                self.halt(
                    Status::Interrupted,
                    "The batch was interrupted. The same command goes on with it.".into(),
                );
            }
            self.start_ready();
            let is_going = self.stop.is_none();
            tokio::select! {
                biased;
                () = interrupt.cancelled(), if is_going => {}
                () = &mut alarm, if is_going => {
                    let limit = humantime::format_duration(limit);
                    self.halt(Status::Limit, format!("The batch has used its {limit} (--timeout)."));
                }
                () = sleep_until(reports_due), if has_news => {
                    reports_due = self.report();
                    has_news = false;
                }
                ended = self.running.join_next_with_id() => {
                    let Some(ended) = ended else { break };
                    self.take(ended);
                    has_news = true;
                }
            }
        }
        let is_unfinished = !self.records.iter().all(|record| record.as_ref().is_some_and(Record::succeeded));
        if self.is_outage() || (self.complaint.is_some() && !self.answered) {
            self.stop = self.stop.take().filter(|stop| stop.status == Status::Interrupted);
            self.halt_for_outage();
        } else if let Some(why) = self.meter.spent() {
            self.halt(Status::Limit, why);
        }
        let stop = self.stop.filter(|_| is_unfinished);
        let (status, why) = match &stop {
            Some(Stop { status: Status::Failure, why }) => (Status::Skipped, &**why),
            stop => (Status::Pending, stop.as_ref().map_or("", |stop| &stop.why)),
        };
        let unrun =
            |prepared: &PreparedTask| Record::unrun(&prepared.task.id, status, format!("Not run. {why}"));
        let records = self.records.into_iter().zip(&self.batch.jobs);
        (records.map(|(record, prepared)| record.unwrap_or_else(|| unrun(prepared))).collect(), stop)
    }

    fn start_ready(&mut self) {
        // In an outage nothing new starts, but a task that is still at work may yet show that it is none.
        while self.stop.is_none()
            && self.running.len() < self.batch.options.jobs
            && !self.is_outage()
            && self.meter.spent().is_none()
            && let Some(index) = self.frontier.take()
        {
            let mut before = self.batch.after[index].iter().filter_map(|other| self.records[*other].as_ref());
            if self.records[index].is_some() {
                self.frontier.ended(index);
            } else if let Some(failed) = before.find(|record| !record.succeeded()) {
                let why = format!("Not run, as it comes after `{}`, which did not succeed.", failed.id);
                self.record(index, Outcome::unrun(&self.batch.jobs[index].task.id, Status::Skipped, why));
            } else {
                self.start(index);
            }
        }
    }

    fn start(&mut self, index: usize) {
        let batch = self.batch;
        let prepared = batch.jobs[index].clone();
        let queue = batch.queue.as_ref().map(|queue| queue.next_turn());
        let patches = batch.patches_before(index, &self.records);
        let journals = batch.out.journals(&prepared.task.id);
        let meter = self.meter.clone();
        let stop = self.cancel.clone();
        if queue.is_none() {
            (batch.tell)(BatchEvent::Started(&prepared.task.id));
        }
        let started = self.running.spawn(async move {
            let copied =
                queue.is_some() || needs_worktree(&prepared.task, &prepared.services) || !patches.is_empty();
            let base = match Box::pin(prepared.tree.after(&patches)).await {
                Ok(base) => base.filter(|_| copied),
                Err(why) => return Outcome::unrun(&prepared.task.id, Status::Failure, why),
            };
            let context = AttemptContext { base, journals, meter, stop };
            match queue {
                Some(queue) => Box::pin(queue.carry_out(&prepared, &context, &patches)).await,
                None => Box::pin(prepared.carry_out(&context)).await,
            }
        });
        self.positions.insert(started.id(), index);
    }

    fn take(&mut self, ended: Result<(task::Id, Outcome), task::JoinError>) {
        let id = ended.as_ref().map_or_else(task::JoinError::id, |(id, _)| *id);
        let Some(index) = self.positions.remove(&id) else { return };
        let prepared = &self.batch.jobs[index];
        let mut outcome = ended.map_or_else(
            |error| {
                Outcome::unrun(
                    &prepared.task.id,
                    Status::Failure,
                    format!("crewhand crashed on it: {error}."),
                )
            },
            |(_, outcome)| outcome,
        );
        let result = &mut outcome.record.result;
        self.answered |= result.usage.model_calls > 0;
        match (result.status, &self.stop) {
            // It is still in the queue.
            (Status::Pending, Some(_)) => return,
            (Status::Interrupted, Some(stop)) => {
                result.summary = stop.why.clone();
                result.status =
                    if stop.status == Status::Limit { Status::Limit } else { Status::Interrupted };
            }
            (Status::ModelError, _) => {
                *self.failing.entry(endpoint(prepared)).or_default() += 1;
                self.complaint = Some(one_line(&result.summary, 500));
            }
            _ if result.usage.model_calls > 0 || result.status == Status::Success => {
                self.failing.insert(endpoint(prepared), 0);
            }
            _ => {}
        }
        let lost = (result.status == Status::Pending).then(|| result.summary.clone());
        let failed = !outcome.record.succeeded();
        self.record(index, outcome);
        if let Some(why) = lost {
            self.halt(Status::Pending, why);
        } else if failed && self.batch.options.fail_fast {
            self.halt(
                Status::Failure,
                format!("The batch stopped when `{}` failed (--fail-fast).", prepared.task.id),
            );
        } else if self.batch.queue.is_some() {
            // Workers take whatever is in the queue, so holding tasks back is not enough.
            if self.is_outage() {
                self.halt_for_outage();
            } else if let Some(why) = self.meter.spent() {
                self.halt(Status::Limit, why);
            }
        }
    }

    fn record(&mut self, index: usize, mut outcome: Outcome) {
        outcome.record.fingerprint = self.batch.jobs[index].task.fingerprint.clone();
        if let Err(error) = self.batch.out.add(&mut outcome) {
            let why = self.batch.unwritable(&error);
            outcome.record.fail(&why);
            self.halt(Status::Pending, why);
        }
        fault::pass("recorded");
        (self.batch.tell)(BatchEvent::Ended(&outcome.record));
        self.records[index] = Some(outcome.record);
        self.frontier.ended(index);
    }

    /// Writes the reports as they now stand, and says when they may be written again.
    fn report(&self) -> Instant {
        let started = Instant::now();
        let left = self.batch.jobs.iter().zip(&self.records).filter(|(_, record)| record.is_none());
        let left: Vec<Record> = left
            .map(|(prepared, _)| Record::unrun(&prepared.task.id, Status::Pending, "Not finished yet."))
            .collect();
        let all: Vec<&Record> = self.records.iter().flatten().chain(&left).collect();
        // The last writing reports a failure.
        drop(self.batch.out.write_reports(&self.batch.name, &all, None, &[]));
        Instant::now() + REPORT_PAUSE.max(50 * started.elapsed())
    }

    fn is_outage(&self) -> bool {
        self.complaint.is_some() && self.failing.values().all(|failures| *failures >= OUTAGE)
    }

    fn halt_for_outage(&mut self) {
        let why =
            format!("The batch got no reply from a model. {}", self.complaint.as_deref().unwrap_or_default());
        self.halt(Status::ModelError, why);
    }

    /// Stops the tasks that are at work. The first reason stands.
    fn halt(&mut self, status: Status, why: String) {
        self.stop.get_or_insert(Stop { status, why });
        self.cancel.cancel();
    }
}

fn endpoint(prepared: &PreparedTask) -> Endpoint<'_> {
    let overrides = &prepared.task.run_spec.overrides;
    (&overrides.model, &overrides.base_url, &overrides.config)
}
