//! What only the top agent does: dispatching subtasks, waiting for them, and hearing how they ended.

use super::agent::{Agent, AgentRequest};
use super::attempts::{self, Stage};
use super::finish::Claim;
use super::plan::{Until, inherit};
use super::{Stop, report, review, structured_output, tell};
use crate::journal;
use crate::protocol::{AgentId, Answer, CallId, Dispatch, Event, Output, Question, Status, Topic};

/// Stands for the call where a `finish` that gives up cancels the subtasks that are still at work.
const GIVING_UP: &str = "@finish";

impl Agent {
    /// Waits for the subtasks that the harness itself dispatched, and acts on them. Returns whether there were any.
    pub(super) async fn attend_to_harness_plans(&self) -> Result<bool, Stop> {
        let stage = match self.crew.journal.ledger(review::is_pending) {
            true => Stage::Wait,
            false => attempts::advance(&self.crew).await,
        };
        let claim = match stage {
            Stage::Over => return Ok(false),
            Stage::Wait => return self.wait(Until::AllEnded).await.map(|()| true),
            Stage::Won(summary) => Claim::success(&summary),
            Stage::Lost(why) => Claim::failure(&why),
        };
        if let Some(obstacle) = self.judge(claim).await? {
            tell(
                &self.scope,
                Topic::Finish,
                self.scope.run.prompts.fill("attempt-returned", &[("why", &obstacle)]),
            );
        }
        Ok(true)
    }

    /// `None` if the run has ended with the subtasks' reports, or a tester is to rule on it first.
    pub(super) async fn dispatch(&self, call: &CallId, mut plan: Dispatch) -> Result<Option<Output>, Stop> {
        self.crew
            .journal
            .ledger(|ledger| plan.subtasks.iter_mut().for_each(|subtask| inherit(subtask, ledger)));
        let is_last = plan.last;
        if self.crew.run_spec.approve_plans
            && !plan.subtasks.is_empty()
            && let Some(rejection) = self.propose(&plan).await?
        {
            return Ok(Some(Output::failure(rejection)));
        }
        if let Err(why) = self.ask(|reply| AgentRequest::Dispatch { call: call.clone(), plan, reply }).await?
        {
            return Ok(Some(Output::failure(format!("The plan was refused, and nothing was done: {why}"))));
        }
        self.await_reports(is_last).await
    }

    /// The rest of a `dispatch` whose plan is recorded.
    pub(super) async fn await_reports(&self, is_last: bool) -> Result<Option<Output>, Stop> {
        // Reports are no answer of a given schema.
        let is_last = is_last && structured_output::schema_of(&self.crew, &self.scope).is_none();
        self.wait(Until::FirstFailure).await?;
        let (ended, reports) = self.take_reports();
        let summary = self.crew.journal.ledger(|ledger| {
            let is_done = ledger.unended().next().is_none()
                && ledger.agents.get(&self.scope.agent).is_some_and(|top| !top.unread);
            let all_succeeded = ended.iter().all(|id| ledger.status(id) == Status::Success)
                && ledger.unmended().next().is_none();
            // A message that reached a subtask in the merge queue asked for work that was never done.
            let all_read =
                !ended.iter().filter_map(|id| ledger.agents.get(id)).any(journal::Agent::missed_a_message);
            (is_last && is_done && all_succeeded && all_read && !ended.is_empty())
                .then(|| report::closing_summary(ledger, &ended))
        });
        let Some(summary) = summary else { return Ok(Some(Output::text(reports))) };
        let obstacle = self.judge(Claim::success(&summary)).await?;
        Ok(obstacle.map(|obstacle| Output::failure(format!("{reports}\n\n{obstacle}"))))
    }

    /// Before a `finish`: a success waits for the subtasks that are at work, and gives the reports that the agent has
    /// not had. Anything else cancels them.
    pub(super) async fn settle_subtasks(&self, claim: &Claim) -> Result<Option<Output>, Stop> {
        let (cancel, has_news): (Vec<AgentId>, bool) = self.crew.journal.ledger(|ledger| {
            (
                ledger.unended().map(|subtask| subtask.id.clone()).collect(),
                ledger.unreported().next().is_some(),
            )
        });
        if cancel.is_empty() && !has_news {
            return Ok(None);
        } else if claim.gives_up() {
            self.scope.log(Event::Dispatched {
                call: GIVING_UP.into(),
                plan: Dispatch { cancel, ..Dispatch::default() },
            });
            return self.wait(Until::AllEnded).await.map(|()| None);
        }
        self.wait(Until::AllEnded).await?;
        let (_, reports) = self.take_reports();
        Ok(Some(Output::text(self.scope.run.prompts.fill("finish-waited", &[("reports", &reports)]))))
    }

    /// The subtasks that have ended since the agent last heard, and what to tell it.
    fn take_reports(&self) -> (Vec<AgentId>, String) {
        let (subtasks, reports) = self.crew.journal.ledger(|ledger| {
            let ended: Vec<AgentId> = ledger.unreported().map(|subtask| subtask.id.clone()).collect();
            let reports = report::news(ledger, &ended, &self.scope.run.prompts);
            (ended, reports)
        });
        self.scope.log(Event::Reported { subtasks: subtasks.clone() });
        (subtasks, reports)
    }

    /// Puts a plan to the user, and returns their rejection if there is one.
    async fn propose(&self, plan: &Dispatch) -> Result<Option<String>, Stop> {
        let plan = report::proposal(&plan.subtasks);
        let headline = "start this plan".into();
        let why = "you wanted to approve plans".into();
        let question = Question::Permit { headline, detail: Some(plan.clone()), why, rule: None };
        match self.scope.ask(question).await {
            Some(Answer::Once | Answer::Always) => Ok(None),
            Some(Answer::No(Some(reason))) => Ok(Some(format!("The user rejected the plan: {reason}"))),
            Some(_) => Ok(Some("The user rejected the plan.".into())),
            None => {
                let why = format!("This plan waits for approval. Resume on a terminal to be asked.\n{plan}");
                Err(Stop::halt(Status::Blocked, why))
            }
        }
    }

    async fn wait(&self, until: Until) -> Result<(), Stop> {
        self.crew.services.broker.give_up_leases(&self.scope);
        self.ask(|reply| AgentRequest::Wait { until, reply }).await
    }
}
