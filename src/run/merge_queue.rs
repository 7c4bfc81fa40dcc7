//! The merge queue of a run: finished work is put on top of the tree as it now is, and checked there before it lands.
//!
//! Whoever has the turn takes all the work that waits. It is checked together, and bisected on failure.

use super::copies::CheckCopy;
use super::delivery::{self, Landing};
use super::regressions::{CheckedTests, newly_failing};
use super::{Crew, Stop, checks, staying_current, test_results};
use crate::protocol::{CheckRun, CheckedTrees, Event, Scope, SnapshotId, Status, TestCounts};
use crate::sys::lock;
use crate::sys::text::one_line;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;

/// How many broken tests a coder is told of by name.
const TESTS_NAMED: usize = 20;

#[derive(Default)]
pub struct MergeQueue {
    waiting: Mutex<Vec<Entry>>,
    /// Holding it is having the turn. The copy is kept for the next, so that its builds stay warm.
    copy: tokio::sync::Mutex<Option<CheckCopy>>,
}

struct Entry {
    scope: Scope,
    reply: oneshot::Sender<Result<Landing, Stop>>,
}

/// How the user's checks did on a tree that is to land.
enum Trial {
    /// With their tests, where a known runner counted them.
    Passed(Option<TestCounts>),
    Broke(Box<CheckedTests>, Vec<String>),
}

impl MergeQueue {
    /// Gives up the copy.
    pub async fn close(&self) {
        self.copy.lock().await.take();
    }
}

/// Returns once the subtask's work has landed, or has been turned back.
pub async fn submit(crew: &Arc<Crew>, scope: &Scope) -> Result<Landing, Stop> {
    scope.log(Event::Queued { agent: scope.agent.clone() });
    let queue = &crew.merge_queue;
    // An answer is lost if the agent that had the turn crashed. The work then waits again.
    loop {
        let (reply, mut answer) = oneshot::channel();
        lock(&queue.waiting).push(Entry { scope: scope.clone(), reply });
        let answer = tokio::select! {
            biased;
            answer = &mut answer => answer,
            mut copy = queue.copy.lock() => {
                let waiting = std::mem::take(&mut *lock(&queue.waiting));
                Box::pin(Turn { crew, copy: &mut copy }.take(waiting)).await;
                drop(copy);
                answer.await
            }
        };
        if let Ok(landing) = answer {
            return landing;
        }
    }
}

struct Turn<'a> {
    crew: &'a Arc<Crew>,
    copy: &'a mut Option<CheckCopy>,
}

impl Turn<'_> {
    async fn take(mut self, waiting: Vec<Entry>) {
        let mut groups = VecDeque::from([waiting]);
        while let Some(mut group) = groups.pop_front() {
            group.retain(|entry| !entry.reply.is_closed());
            let together = if group.len() > 1 { self.try_together(&group).await } else { None };
            if together.is_none() && group.len() > 1 {
                groups.push_front(group.split_off(group.len() / 2));
                groups.push_front(group);
                continue;
            }
            for Entry { scope, reply } in group {
                drop(reply.send(match together {
                    Some(tests) => delivery::land(self.crew, &scope, tests).await,
                    None => self.try_alone(&scope).await,
                }));
            }
        }
    }

    /// The count of tests, if all of this work merges and passes as one.
    async fn try_together(&mut self, group: &[Entry]) -> Option<Option<TestCounts>> {
        let crew = self.crew;
        // What one subtask may break, the others may not.
        if group.iter().any(|entry| !allowed_to_break(crew, &entry.scope).is_empty()) {
            return None;
        }
        let own_checks: Vec<(&Scope, String)> =
            group.iter().filter_map(|entry| Some((&entry.scope, crew.own_check(&entry.scope)?))).collect();
        if own_checks.is_empty() && crew.run_spec.checks.is_empty() {
            return Some(None);
        }
        let now = crew.landed_tree().await.ok()?;
        let mut candidate = now.clone();
        for Entry { scope, .. } in group {
            candidate = crew.workspace.merged_onto(&scope.place, &candidate).await.ok()??.tree;
        }
        for (scope, command) in own_checks {
            let copy = self.copy_holding(&candidate).await.ok()?.scope();
            let there = Scope { agent: scope.agent.clone(), role: scope.role.clone(), ..copy.clone() };
            checks::run_models_check(crew, &there, &command).await.ok()?.passed().then_some(())?;
        }
        match self.try_users_checks(&now, &candidate, &[]).await.ok()? {
            Trial::Passed(tests) => Some(tests),
            Trial::Broke(..) => None,
        }
    }

    async fn try_alone(&mut self, scope: &Scope) -> Result<Landing, Stop> {
        let crew = self.crew;
        let has_own_check = crew.own_check(scope).is_some();
        let merged = async {
            (has_own_check || !crew.run_spec.checks.is_empty()).then_some(())?;
            let now = crew.landed_tree().await.ok()?;
            let merged = crew.workspace.merged_onto(&scope.place, &now).await.ok()??;
            (merged.tree != now).then_some((now, merged))
        };
        // There is nothing to check, or else the merge itself will tell what stands in its way.
        let Some((now, merged)) = merged.await else { return delivery::land(crew, scope, None).await };
        if has_own_check && merged.is_news {
            let news = staying_current::take_in(crew, scope, &now).await?;
            checks::rerun_own_check(crew, scope).await?;
            if !checks::failed_now(crew, scope).is_empty() {
                return Ok(Landing::Rejected(news.unwrap_or_default()));
            }
        }
        let may_break = allowed_to_break(crew, scope);
        let mut trial = self.try_users_checks(&now, &merged.tree, &may_break).await?;
        if let Trial::Broke(_, first) = &trial {
            trial = match self.try_users_checks(&now, &merged.tree, &may_break).await? {
                Trial::Broke(check, second) if !second.iter().any(|test| first.contains(test)) => {
                    Trial::Passed(check.run.tests)
                }
                second => second,
            };
        }
        match trial {
            Trial::Passed(tests) => delivery::land(crew, scope, tests).await,
            Trial::Broke(check, tests) => {
                let news = staying_current::take_in(crew, scope, &now).await?;
                let check = CheckRun { has_regressed: true, ..check.run };
                scope.log(Event::Checked { agent: scope.agent.clone(), check });
                let more = tests.len().checked_sub(TESTS_NAMED).filter(|more| *more > 0);
                let named = tests.iter().take(TESTS_NAMED).map(|test| one_line(test, 200));
                let list: Vec<String> = named.chain(more.map(|more| format!("and {more} more"))).collect();
                let why = scope.run.prompts.fill("regression", &[("tests", &list.join("\n"))]);
                Ok(Landing::Rejected(news.into_iter().chain([why]).collect::<Vec<_>>().join("\n")))
            }
        }
    }

    async fn try_users_checks(
        &mut self,
        now: &SnapshotId,
        candidate: &SnapshotId,
        may_break: &[String],
    ) -> Result<Trial, Stop> {
        let crew = self.crew;
        let mut counted: Option<TestCounts> = None;
        for command in &crew.run_spec.checks {
            crew.baseline_checks.make_way().await;
            if let Err(stop) = self.copy_holding(candidate).await {
                crew.top
                    .warn(format!("Work was merged without running the checks on it. {}", stop.into_text()));
                break;
            }
            let after = self.run_on(candidate, command).await?;
            counted = counted.into_iter().chain(after.run.tests).reduce(TestCounts::plus);
            if !after.run.has_failure() && after.results.is_none() {
                continue;
            }
            let recorded = crew.services.secrets.mask(command);
            let before = match crew.journal.ledger(|ledger| ledger.evidence.on_tree(&recorded, now).cloned())
            {
                Some(run) => CheckedTests { results: test_results::load(crew, &run)?, run },
                None => self.run_on(now, command).await?,
            };
            let broken = newly_failing(&before, &after, may_break);
            if !broken.is_empty() {
                return Ok(Trial::Broke(Box::new(after), broken));
            }
        }
        Ok(Trial::Passed(counted))
    }

    /// Runs a `--check` on a snapshot, and records that.
    async fn run_on(&mut self, tree: &SnapshotId, command: &str) -> Result<CheckedTests, Stop> {
        let crew = self.crew;
        let run = self.copy_holding(tree).await?.run(crew, command).await?;
        let mut check = run.clone();
        check.output.clear();
        check.trees = Some(CheckedTrees { start: tree.clone(), end: tree.clone() });
        crew.top.log(Event::CheckedInQueue { check });
        Ok(CheckedTests { results: test_results::load(crew, &run)?, run })
    }

    async fn copy_holding(&mut self, tree: &SnapshotId) -> Result<&CheckCopy, Stop> {
        let crew = self.crew;
        // It is taken out meanwhile, so that one which was left half changed is not used again.
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => CheckCopy::of(crew, &crew.landed_tree().await.map_err(failed)?).await?,
        };
        copy.move_on_to(crew, tree).await?;
        Ok(self.copy.insert(copy))
    }
}

fn allowed_to_break(crew: &Crew, scope: &Scope) -> Vec<String> {
    crew.journal.ledger(|ledger| Some(ledger.subtask(&scope.agent)?.may_break.clone())).unwrap_or_default()
}

fn failed(error: crate::workspace::Error) -> Stop {
    Stop::halt(Status::Failure, error)
}
