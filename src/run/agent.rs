//! What an agent does in one turn, for every role. It asks the ledger what comes next, so a restart and a resume
//! are the same as carrying on.

use super::answer::{self, ReplyContext, Response};
use super::context::{self, ContextBudget};
use super::finish::{Claim, UNREAD_MESSAGE};
use super::limits::{self, StepDecision};
use super::plan::{Placement, PlanError, Until, who_cancelled};
use super::worktrees::Base;
use super::{
    Crew, Halt, Stop, dispatches, guides, outside, staying_current, structured_output, summarize, tell,
    workplace,
};
use crate::broker::mend;
use crate::checkpoint::Write;
use crate::journal::{self, Next, Progress};
use crate::model::{Caller, ModelError, Request};
use crate::protocol::{
    AgentId, Call, CallId, Dispatch, Event, HarnessPlan, Output, Reply, Scope, Status, ToolError, ToolSpec,
    Topic,
};
use crate::sys::fault;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use tokio::sync::oneshot::{self, Sender};

/// How often a request that is too long is shrunk and sent again.
const OVERFLOWS: u32 = 4;

/// Cheap to clone.
#[derive(Clone)]
pub struct Agent {
    pub crew: Arc<Crew>,
    pub scope: Scope,
    /// Sends a request to the supervisor.
    pub supervisor: Arc<dyn Fn(AgentRequest) + Send + Sync>,
}

/// Where an agent is to work.
pub struct Assignment {
    pub placement: Placement,
    pub base: Base,
}

/// Whether the agent has another turn to take.
pub enum Turn {
    More,
    Last,
}

/// What an agent asks of its supervisor.
pub enum AgentRequest {
    /// Whether it may ask its model again.
    Step { scope: Scope, context_budget: ContextBudget, reply: Sender<StepDecision> },
    /// Answered once the plan is recorded, or with why it is refused.
    Dispatch { call: CallId, plan: Dispatch, reply: Sender<Result<(), PlanError>> },
    /// Answered when the subtasks have come that far.
    Wait { until: Until, reply: Sender<()> },
    /// Answered with what stands in the way, if the agent has to go on.
    Finish { scope: Scope, claim: Claim, reply: Sender<Result<Option<String>, Stop>> },
    /// This agent has stopped, and the run is to stop once every subtask has finished the step that it is in.
    Halt { agent: AgentId, halt: Halt },
}

impl Agent {
    /// Gets ready to work, and returns the scope to do it in. `None` if it has to be placed anew.
    pub async fn enter(&self, assignment: Assignment) -> Result<Option<Scope>, Stop> {
        workplace::enter(&self.crew, self.scope.clone(), &assignment.placement, &assignment.base).await
    }

    /// The body of the agent loop.
    pub async fn take_turn(&self) -> Result<Turn, Stop> {
        self.scope.heartbeat.beat();
        fault::point(&format!("agent:{}", self.scope.name())).await;
        self.crew.recording()?;
        let is_interposed = match self.scope.subtask() {
            None => Box::pin(self.attend_to_harness_plans()).await?,
            Some(_) => Box::pin(self.end_unasked()).await?,
        };
        if is_interposed {
            return Ok(Turn::More);
        }
        match self.crew.agent(&self.scope.agent, journal::Agent::next) {
            Next::Ask => Box::pin(self.step()).await?,
            Next::Call(call, progress) => Box::pin(self.call(call, progress)).await?,
            Next::Answer(reply) => Box::pin(self.answer(&reply)).await?,
            Next::Nothing => {
                Box::pin(workplace::leave(&self.crew, &self.scope)).await;
                return Ok(Turn::Last);
            }
        }
        Ok(Turn::More)
    }

    /// Ends a subtask that was cancelled, and finishes the one that merges the best attempt, with no word from its
    /// model. Returns whether it did either.
    async fn end_unasked(&self) -> Result<bool, Stop> {
        let id = &self.scope.agent;
        let (is_cancelled, won_with) = self.crew.journal.ledger(|ledger| {
            let Some(agent) = ledger.agents.get(id).filter(|agent| agent.ending.is_none()) else {
                return (false, None);
            };
            let is_untried = agent.steps == 0 && !agent.told.contains(&Topic::Finish);
            let attempt = ledger.subtask(id).and_then(|own| ledger.ending(own.from.as_ref()?));
            let won = attempt.filter(|_| is_untried && ledger.harness_plan(id) == Some(HarnessPlan::Winner));
            (ledger.cancelled.contains(id) && !agent.is_queued, won.map(|ending| ending.summary.clone()))
        });
        if is_cancelled {
            let why = self.crew.journal.ledger(|ledger| format!("{}.", who_cancelled(ledger, id)));
            workplace::end(&self.crew, &self.scope, Status::Cancelled, why).await;
        } else if let Some(summary) = &won_with
            && let Some(obstacle) = self.judge(Claim::success(summary)).await?
        {
            tell(&self.scope, Topic::Finish, obstacle);
        }
        Ok(is_cancelled || won_with.is_some())
    }

    pub fn report_halt(&self, halt: Halt) {
        (self.supervisor)(AgentRequest::Halt { agent: self.scope.agent.clone(), halt });
    }

    async fn tools(&self) -> Result<Vec<Arc<ToolSpec>>, Stop> {
        if self.scope.role.outside.is_some() {
            return Ok(Vec::new());
        }
        let mut tools = self.crew.services.broker.offer(&self.scope).await?;
        if self.scope.role.has("edit") {
            let model = self.crew.services.gateway.describe(&self.scope.role.model, &self.scope).await;
            let writes_patches = model.is_ok_and(|model| is_trained_on_patches(&model.label));
            tools.retain(|tool| tool.name != if writes_patches { "edit" } else { "apply_patch" });
        }
        tools.extend(dispatches(&self.scope).then(|| self.crew.services.dispatch.clone()));
        tools.push(structured_output::finish_tool(&self.crew, &self.scope));
        Ok(tools)
    }

    /// Asks the supervisor whether it may take another step, and does what that says.
    async fn step(&self) -> Result<(), Stop> {
        let crew = &self.crew;
        let scope = &self.scope;
        if let Some(news) = Box::pin(staying_current::catch_up(crew, scope)).await? {
            tell(scope, Topic::Merge, news);
        }
        Box::pin(limits::note_progress(crew, scope)).await;
        for exit in crew.services.broker.exits(scope).await? {
            tell(scope, Topic::Process, exit);
        }
        let tools = Box::pin(self.tools()).await?;
        let context_budget = Box::pin(ContextBudget::of(crew, scope, &tools)).await?;
        if let Some(news) = crew.baseline_checks.news(scope, context::share_of(context_budget.window)) {
            tell(scope, Topic::Baseline, news);
        }
        guides::tell_of_touched_folders(crew, scope, context_budget);
        match self.ask(|reply| AgentRequest::Step { scope: scope.clone(), context_budget, reply }).await? {
            StepDecision::Proceed => match &scope.role.outside {
                Some(agent) => Box::pin(outside::take_turn(crew, scope, agent)).await?,
                None => self.ask_model(tools).await?,
            },
            StepDecision::Warn(about, text) => tell(scope, about, text),
            StepDecision::Compact => {
                Box::pin(summarize::compact(crew, scope, context_budget, false)).await?;
            }
            StepDecision::End(why) => Box::pin(workplace::end(crew, scope, Status::Limit, why)).await,
            StepDecision::Halt(halt) => return Err(halt.into()),
        }
        Ok(())
    }

    async fn ask_model(&self, tools: Vec<Arc<ToolSpec>>) -> Result<(), Stop> {
        let crew = &self.crew;
        let scope = &self.scope;
        let role = &self.scope.role;
        let _waiting = scope.heartbeat.waiting();
        let must_finish = crew
            .agent(&scope.agent, |agent| agent.asked_for_call && agent.told.contains(&Topic::MissingFinish));
        let mut overflows = 0;
        loop {
            let request = Request {
                entry: role.model.clone(),
                role: role.name.clone(),
                system: role.instructions.as_str().into(),
                messages: crew.agent(&scope.agent, |agent| agent.history.clone()),
                tools: tools.clone(),
                forced_tool: must_finish.then(|| crew.services.finish.name.clone()),
            };
            let budget = || limits::budget_spent(crew);
            let why = match crew.services.gateway.ask(request, Caller::with_budget(scope, &budget)).await {
                Ok(reply) => {
                    scope.log(Event::Replied { agent: scope.agent.clone(), reply: Arc::new(reply) });
                    return Ok(());
                }
                Err(ModelError::Unavailable(why)) => return Err(Stop::halt(Status::ModelError, why)),
                Err(ModelError::BudgetSpent(why)) => return Err(Stop::halt(Status::Limit, why)),
                Err(ModelError::Overflow(why)) => why,
            };
            overflows += 1;
            let compact = async {
                summarize::compact(crew, scope, ContextBudget::of(crew, scope, &tools).await?, true).await
            };
            if overflows > OVERFLOWS || !Box::pin(compact).await? {
                let why = format!(
                    "{why}\nThe history cannot be made smaller. Use a model with a larger context window."
                );
                return Err(Stop::halt(Status::ModelError, why));
            }
        }
    }

    async fn call(&self, call: Call, progress: Progress) -> Result<(), Stop> {
        let crew = &self.crew;
        let scope = &self.scope;
        if !crew.can_precede_baseline(&call.name) {
            crew.wait_until_ready(scope).await;
        }
        let unknown = || Output::failure(scope.run.prompts.fill("outcome-unknown", &[]));
        let output = match (progress, call.name.as_str()) {
            (Progress::Started, _) => unknown(),
            (Progress::Writing(pending_write), _) => {
                let files =
                    pending_write.path.strip_prefix(&scope.place.root).map(Into::into).into_iter().collect();
                let complete = async { crate::tools::complete(scope, &pending_write) };
                let completed =
                    crew.services.checkpoints.writing(scope, Write { files, is_exact: true }, complete).await;
                let completed = completed.map_err(|error| Stop::halt(Status::Blocked, error))?;
                // A patch may have had more files to go.
                completed.filter(|_| call.name != "apply_patch").unwrap_or_else(unknown)
            }
            (Progress::Dispatched, _) => {
                let is_last = arguments(&crew.services.dispatch, &call).is_ok_and(|plan: Dispatch| plan.last);
                let Some(output) = self.await_reports(is_last).await? else { return Ok(()) };
                output
            }
            _ if crew.agent(&scope.agent, |agent| agent.was_stopped && !agent.is_queued) => {
                Output::failure("Not run: the user has stopped you and sent a message. Read it first.")
            }
            (_, "dispatch") if dispatches(scope) => match arguments(&crew.services.dispatch, &call) {
                Ok(plan) => match self.dispatch(&call.id, plan).await? {
                    Some(output) => output,
                    None => return Ok(()),
                },
                Err(why) => Output::failure(why),
            },
            // Every other call is made, as it has been paid for. But after this one, the message would go unread.
            (_, "finish") if crew.agent(&scope.agent, |agent| agent.unread && !agent.is_queued) => {
                Output::failure(UNREAD_MESSAGE)
            }
            (_, "finish") => match arguments::<Claim>(&crew.services.finish, &call) {
                Ok(claim) if !claim.gives_up() && crew.agent(&scope.agent, |agent| agent.has_failed_call) => {
                    Output::failure("You have not ended, as an earlier call in this reply failed.")
                }
                Ok(claim) => match self.finish(claim).await? {
                    Some(output) => output,
                    None => return Ok(()),
                },
                Err(why) => Output::failure(why),
            },
            _ => return self.call_tool(call).await,
        };
        scope.log(Event::CallEnded { agent: scope.agent.clone(), call: call.id, tool: call.name, output });
        Ok(())
    }

    /// The broker records the result.
    async fn call_tool(&self, call: Call) -> Result<(), Stop> {
        match self.crew.services.broker.run(&self.scope, call).await {
            Err(ToolError::Lost(lost)) => return Err(lost.into()),
            Err(ToolError::Alarm(why)) => return Err(Stop::halt(Status::Blocked, why)),
            Err(ToolError::Blocked(why)) => {
                workplace::end(&self.crew, &self.scope, Status::Blocked, why).await
            }
            Ok(_) | Err(ToolError::Failed(_) | ToolError::Refused(_)) => {}
        }
        Ok(())
    }

    /// Deals with a reply that made no call.
    async fn answer(&self, reply: &Reply) -> Result<(), Stop> {
        let scope = &self.scope;
        let tools = self.tools().await?;
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let speaker = ReplyContext {
            asked_for_call: self.crew.agent(&scope.agent, |agent| agent.asked_for_call),
            gives_verdict: scope.role.verdict,
            in_chat: self.crew.run_spec.chat && scope.subtask().is_none(),
            tools: &names,
        };
        let claim = match answer::respond(reply, speaker) {
            _ if scope.role.outside.is_some() && reply.cut_short => {
                tell(
                    scope,
                    Topic::Finish,
                    scope.run.prompts.fill("outside-refused", &[("refusals", &reply.text)]),
                );
                return Ok(());
            }
            _ if scope.role.outside.is_some() => outside::claim(&self.crew, scope, &reply.text).await,
            Response::Prompt(name, about) => {
                tell(scope, about, scope.run.prompts.fill(name, &[]));
                return Ok(());
            }
            Response::EndTurn => Claim::success(reply.text.trim()),
            Response::GiveUp if answer::is_call_as_text(&reply.text, &names) => {
                Claim::unspoken(Some("(a tool call, written as text)".into()))
            }
            Response::GiveUp => Claim::unspoken(None),
        };
        if let Some(obstacle) = self.finish(claim).await? {
            tell(scope, Topic::Finish, obstacle.text);
        }
        Ok(())
    }

    /// Returns what the agent is told, if it has not ended.
    async fn finish(&self, claim: Claim) -> Result<Option<Output>, Stop> {
        if self.scope.subtask().is_none()
            && let Some(reports) = self.settle_subtasks(&claim).await?
        {
            return Ok(Some(reports));
        }
        Ok(self.judge(claim).await?.map(Output::failure))
    }

    /// Returns what stands in the way of the claim.
    pub(super) async fn judge(&self, claim: Claim) -> Result<Option<String>, Stop> {
        self.crew.wait_until_ready(&self.scope).await;
        self.ask(|reply| AgentRequest::Finish { scope: self.scope.clone(), claim, reply }).await?
    }

    pub(super) async fn ask<T>(&self, message: impl FnOnce(Sender<T>) -> AgentRequest) -> Result<T, Stop> {
        let (reply, answer) = oneshot::channel();
        let _waiting = self.scope.heartbeat.waiting();
        (self.supervisor)(message(reply));
        answer.await.map_err(|_| Stop::Crash("the supervisor's work for it crashed".into()))
    }
}

/// OpenAI's models from GPT-4.1 on are trained to change files with `apply_patch`.
fn is_trained_on_patches(model: &str) -> bool {
    const FAMILIES: [&str; 8] = ["gpt-4.1", "gpt-5", "gpt-6", "gpt-7", "gpt-8", "gpt-9", "gpt-oss", "codex"];
    let model = model.to_ascii_lowercase();
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let starts_a_word = |family: &&str| {
        model.match_indices(*family).any(|(at, _)| model[..at].chars().next_back().is_none_or(is_separator))
    };
    FAMILIES.iter().any(starts_a_word) || model.split(is_separator).any(|word| word == "o3" || word == "o4")
}

/// The arguments of a call that goes to the supervisor, mended as the broker mends all others.
fn arguments<T: DeserializeOwned>(spec: &ToolSpec, call: &Call) -> Result<T, String> {
    let mut value = call.arguments.clone();
    call.broken.clone().map_or_else(|| mend(spec, &mut value), Err)?;
    crate::protocol::arguments(&value).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::is_trained_on_patches;

    #[test]
    fn a_family_counts_only_at_the_start_of_a_word() {
        for model in ["gpt-5-mini", "openai/GPT-4.1", "my-codex", "o3", "o4-mini at http://host"] {
            assert!(is_trained_on_patches(model), "{model}");
        }
        for model in ["gpt-4o", "minigpt-5", "mycodex", "o3_tuned", "solo3"] {
            assert!(!is_trained_on_patches(model), "{model}");
        }
    }
}
