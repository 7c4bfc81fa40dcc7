//! The state of a run, as a fold over its events.

use super::hooks::HookHistory;
use super::{Agent, Evidence, PendingWrite, Progress, Start};
use crate::protocol::{
    AgentId, CallId, Capabilities, CheckRun, Dispatch, Ending, Entry, Event, HarnessPlan, HookDecision,
    HookEvent, Message, OUTSIDE_AGENT, RunResult, RunSpec, SnapshotId, Status, Subtask, TOP, TestCounts,
    Topic, Usage,
};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

#[derive(Default)]
pub struct Ledger {
    pub folder: PathBuf,
    pub run_spec: RunSpec,
    pub started_at: u64,
    /// What the user said after the task.
    pub messages: Vec<String>,
    /// What the user said to single subtasks.
    pub subtask_messages: Vec<(AgentId, String)>,
    /// The top of the tree that the run's checkpoints are of.
    pub tree: Option<PathBuf>,
    /// How many calls have started, of all agents.
    pub calls: u32,
    pub baseline: Option<SnapshotId>,
    /// The user's tree as the run left it. `None` until it has ended, and once an undo has changed how much of it stands.
    pub outcome: Option<SnapshotId>,
    /// For each `--protect` glob, the digest of each file.
    pub protected: BTreeMap<String, BTreeMap<String, String>>,
    /// Each dispatch's subtasks.
    pub plans: Vec<Vec<Subtask>>,
    /// The clock at which each subtask was dispatched.
    dispatched_at: HashMap<AgentId, u64>,
    /// The subtasks that the harness dispatched itself.
    harness_plans: HashMap<AgentId, HarnessPlan>,
    /// The subtasks that the top agent or the user wants stopped, and those of them that the user does.
    pub cancelled: HashSet<AgentId>,
    pub stopped_by_user: HashSet<AgentId>,
    /// Those whose ending the top agent has been told of, and those that its next result tells of.
    reported: HashSet<AgentId>,
    reporting: Option<Vec<AgentId>>,
    /// How often a subtask's work has landed.
    pub merges: u64,
    pub agents: HashMap<AgentId, Agent>,
    pub usage: Usage,
    /// The tests of the user's checks: before the work, after each merge, and at each finish.
    pub test_history: Vec<TestCounts>,
    pub warnings: Vec<String>,
    /// Since the run was last resumed, an action was refused for want of a person to ask.
    pub unasked: bool,
    /// Some call did more than read.
    pub acted: bool,
    pub evidence: Evidence,
    pub hooks: HookHistory,
    pub result: Option<RunResult>,
    pub undone: bool,
    /// How many events there have been. It orders agents' starts and ends.
    pub clock: u64,
    /// The clock at the user's last message.
    pub turn: u64,
}

impl Ledger {
    pub fn subtasks(&self) -> impl Iterator<Item = &Subtask> {
        self.plans.iter().flatten()
    }

    pub fn subtask(&self, id: &str) -> Option<&Subtask> {
        self.subtasks().find(|subtask| subtask.id == id)
    }

    pub fn harness_plan(&self, subtask: &str) -> Option<HarnessPlan> {
        self.harness_plans.get(subtask).copied()
    }

    /// Those that are at work, or wait for their turn.
    pub fn unended(&self) -> impl Iterator<Item = &Subtask> {
        self.subtasks().filter(|subtask| self.ending(&subtask.id).is_none())
    }

    /// The top agent's subtasks that have ended without its being told.
    pub fn unreported(&self) -> impl Iterator<Item = &Subtask> {
        let is_news = |id: &AgentId| !self.reported.contains(id) && self.harness_plan(id).is_none();
        self.subtasks().filter(move |subtask| is_news(&subtask.id) && self.ending(&subtask.id).is_some())
    }

    /// The subtasks that fell short, where none that the planner dispatched in answer has succeeded.
    pub fn unmended(&self) -> impl Iterator<Item = &Subtask> {
        let dispatched = |subtask: &Subtask| self.dispatched_at.get(&subtask.id).copied();
        let succeeded = self.subtasks().filter(|subtask| self.status(&subtask.id) == Status::Success);
        let answers = succeeded.filter(|subtask| !self.evidence.reviews.contains(&subtask.id));
        let last_answer = answers.filter_map(dispatched).max();
        self.subtasks().filter(move |subtask| match self.status(&subtask.id) {
            Status::Success => false,
            // One that the planner cancelled, it found needless.
            Status::Cancelled if !self.stopped_by_user.contains(&subtask.id) => false,
            Status::Pending => true,
            // It may be skipped only after the planner has answered the failure that it waited on.
            Status::Skipped => dispatched(subtask) >= last_answer,
            _ => self.agents.get(&subtask.id).map(|agent| agent.ended) >= last_answer,
        })
    }

    pub fn has_started(&self, agent: &str) -> bool {
        self.agents.get(agent).is_some_and(|agent| agent.start.is_some())
    }

    pub fn ending(&self, agent: &str) -> Option<&Ending> {
        self.agents.get(agent)?.ending.as_ref()
    }

    /// `Pending` for an agent that has not ended.
    pub fn status(&self, agent: &str) -> Status {
        self.ending(agent).map_or(Status::Pending, |ending| ending.status)
    }

    /// Whether the agent has a worktree of its own, apart from the tree that the run's results land in.
    pub fn has_own_worktree(&self, agent: &str) -> bool {
        let place = |agent: &str| Some(&self.agents.get(agent)?.start.as_ref()?.place);
        place(agent).zip(place(TOP)).is_some_and(|(own, top)| own.worktree && own.root != top.root)
    }

    /// An agent as people are told of it: a subtask's id, or the top agent's role.
    pub fn name<'a>(&'a self, agent: &'a str) -> &'a str {
        if agent == TOP { &self.run_spec.agent } else { agent }
    }

    /// The last run of each `--check`.
    pub fn checks(&self) -> &[CheckRun] {
        self.agents.get(TOP).map_or(&[], |top| &top.checks)
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.clock += 1;
        let clock = self.clock;
        self.evidence.apply(&entry.event, clock);
        self.hooks.apply(&entry.event);
        match &entry.event {
            Event::RunStarted { folder, run_spec, .. } => {
                self.folder = folder.clone();
                self.run_spec = (**run_spec).clone();
                self.started_at = entry.at;
            }
            Event::Resumed { run_spec, message } => self.resume(run_spec, message.as_deref()),
            Event::Said { text } => self.hear(text, true),
            Event::SaidTo { agent, text } => self.hear_for(agent, text),
            Event::StopAsked { agent } => {
                self.cancelled.insert(agent.clone());
                self.stopped_by_user.insert(agent.clone());
            }
            Event::CompactionAsked => self.agent(TOP).compaction_asked = true,
            Event::Tracked { tree } => self.tree = Some(tree.clone()),
            Event::Baseline { snapshot } => {
                self.baseline = Some(snapshot.clone());
                self.outcome = None;
            }
            Event::Protected { glob, files } => drop(self.protected.insert(glob.clone(), files.clone())),
            Event::Dispatched { call, plan } => self.dispatch(call, plan),
            Event::Reported { subtasks } => self.reporting = Some(subtasks.clone()),
            Event::Progressed { agent, state } => {
                self.agent(agent).make_progress();
                self.agent(agent).state_at_progress = Some(state.clone());
            }
            Event::AgentStarted { agent, role, place, base, desktop } => {
                let role = role.clone();
                let place = place.clone();
                let base = base.clone();
                let desktop = desktop.clone();
                self.agent(agent).start = Some(Start { role, place, base, desktop, clock });
            }
            Event::Told { agent, text, images, about } => {
                self.pass_on_history(agent);
                if agent == TOP && *about == Topic::Finish {
                    self.confirm_reports(false);
                }
                self.agent(agent).tell(Message::User { text: text.clone(), images: images.clone() }, *about);
            }
            Event::Replied { agent, reply } => {
                self.usage += reply.usage;
                self.agent(agent).reply(reply);
            }
            Event::OutsideTurn { agent, session } => self.agent(agent).begin_outside_turn(session),
            Event::ReplyDiscarded { usage, .. } => self.usage += *usage,
            Event::CallStarted { agent, call, tool, repeatable, .. } => {
                self.acted |= !repeatable;
                self.calls += 1;
                let agent = self.agent(agent);
                agent.steps += u32::from(agent.is_in_outside_turn && tool != OUTSIDE_AGENT);
                agent.used_desktop |= Capabilities::of(tool).uses_desktop;
                // What it does in a window leaves no trace in the tree.
                if Capabilities::of(tool).uses_desktop && !repeatable {
                    agent.steps_at_progress = agent.steps;
                }
                // Even a command that only reads may be one that never ends.
                if !repeatable || Capabilities::of(tool).runs_commands {
                    agent.progress(call, Progress::Started);
                }
            }
            Event::CallRefused { agent, tool, headline, why, unasked, .. } => {
                self.unasked |= unasked;
                self.warn(format!("Refused {}'s {tool} `{headline}`: {why}", self.name(agent)));
            }
            Event::Writing { agent, call, path, before, after, saved } => {
                self.agent(agent).written.insert(path.clone());
                let path = path.clone();
                let before = before.clone();
                let after = after.clone();
                let saved = saved.clone();
                self.agent(agent)
                    .progress(call, Progress::Writing(Box::new(PendingWrite { path, before, after, saved })));
            }
            Event::CallEnded { agent, call, output, .. } => {
                if agent == TOP {
                    let had_plan = matches!(self.agent(TOP).progress, Progress::Dispatched);
                    self.confirm_reports(had_plan);
                }
                self.agent(agent).end_call(call, output);
            }
            // A `finish` in the same reply would leave the hook's report unread.
            Event::HookRan { agent, hook } => {
                if hook.event == HookEvent::PostToolUse && hook.decision == HookDecision::Block {
                    self.agent(agent).has_failed_call = true;
                }
            }
            Event::OutputRejected { agent, .. } => self.agent(agent).rejected_outputs += 1,
            Event::Compacted { agent, compaction } => {
                self.usage += compaction.usage;
                self.agent(agent).compact(compaction);
            }
            Event::Checked { agent, check } => self.agent(agent).check(check),
            Event::CheckedBefore { .. } | Event::CheckedInQueue { .. } => {}
            Event::Queued { agent } => self.agent(agent).is_queued = true,
            Event::Merged { agent, conflicts, tests } => {
                self.merges += u64::from(conflicts.is_empty());
                self.agent(agent).tests_after_merge = *tests;
            }
            Event::TestsCompared { dispute, .. } => self.agent(TOP).compare_tests(dispute.is_some()),
            Event::AgentCrashed { agent, .. } => self.agent(agent).crashes += 1,
            Event::AgentEnded { agent, ending } => {
                if agent == TOP {
                    self.confirm_reports(false);
                }
                self.agent(agent).end(ending, clock);
            }
            Event::Warning { text } => self.warn(text.clone()),
            Event::Note { .. } | Event::Aimed { .. } => {}
            Event::Outcome { snapshot } => self.outcome = Some(snapshot.clone()),
            Event::Undone => {
                self.undone = true;
                self.agent(TOP).hear("The user has undone all of this run's changes to files.".into());
            }
            Event::Rewound { what, .. } => {
                self.outcome = None;
                self.agent(TOP).hear(format!(
                    "The user has undone this run's changes to files from this call on, its own included: {what}"
                ));
            }
            Event::Redone => {
                self.undone = false;
                self.outcome = None;
                self.agent(TOP).hear(
                    "The user has taken back their last undo, so those changes are there again.".into(),
                );
            }
            Event::Result(result) => self.result = Some((**result).clone()),
        }
        self.note_tests(&entry.event);
    }

    /// The checks run in order, so a round of them is counted at its last.
    fn note_tests(&mut self, event: &Event) {
        let commands = &self.run_spec.checks;
        let total = |runs: &[CheckRun]| {
            let current = runs.iter().filter(|run| commands.contains(&run.command));
            current.filter_map(|run| run.tests).reduce(TestCounts::plus)
        };
        match event {
            // It may end after the first merge.
            Event::CheckedBefore { check } if commands.last() == Some(&check.command) => {
                drop(self.test_history.splice(..0, total(&self.evidence.before)));
            }
            Event::Checked { agent, check } if agent == TOP && commands.last() == Some(&check.command) => {
                let tests = total(self.checks());
                self.test_history.extend(tests);
            }
            Event::Merged { tests, .. } => self.test_history.extend(*tests),
            _ => {}
        }
    }

    fn agent(&mut self, agent: &str) -> &mut Agent {
        self.agents.entry(agent.into()).or_default()
    }

    fn dispatch(&mut self, call: &CallId, plan: &Dispatch) {
        self.agent(TOP).progress(call, Progress::Dispatched);
        if let Some(kind) = HarnessPlan::of(call) {
            self.harness_plans.extend(plan.subtasks.iter().map(|subtask| (subtask.id.clone(), kind)));
        }
        if !plan.subtasks.is_empty() {
            self.plans.push(plan.subtasks.clone());
        }
        self.dispatched_at.extend(plan.subtasks.iter().map(|subtask| (subtask.id.clone(), self.clock)));
        self.cancelled.extend(plan.cancel.iter().cloned());
        let sender = self.run_spec.agent.clone();
        for message in &plan.tell {
            self.agent(&message.id).hear(format!("The {sender} says: {}", message.text));
        }
    }

    /// The top agent has had a result. That of a `dispatch` in a journal of release 0.1.0 told of all that had ended.
    fn confirm_reports(&mut self, of_dispatch: bool) {
        let all_ended = of_dispatch.then(|| self.unreported().map(|subtask| subtask.id.clone()).collect());
        self.reported.extend(self.reporting.take().or(all_ended).unwrap_or_default());
    }

    /// A subtask that continues another starts with that one's history.
    fn pass_on_history(&mut self, agent: &str) {
        if self.agent(agent).history.is_empty()
            && let Some(earlier) =
                self.subtask(agent).and_then(|subtask| self.agents.get(subtask.from.as_ref()?))
        {
            let history = earlier.history.clone();
            let digest = earlier.digest.clone();
            self.agent(agent).inherit(history, digest);
        }
    }

    fn warn(&mut self, text: String) {
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    /// Passes a message of the user to the subtasks that are at work, and perhaps to the top agent.
    fn hear(&mut self, text: &str, top_too: bool) {
        self.messages.push(text.into());
        self.turn = self.clock;
        let at_work =
            |(id, agent): &(&AgentId, &mut Agent)| if *id == TOP { top_too } else { agent.ending.is_none() };
        for (_, agent) in
            self.agents.iter_mut().filter(at_work).filter(|(_, agent)| !agent.history.is_empty())
        {
            agent.hear(format!("The user says: {text}"));
        }
    }

    /// Passes a message of the user to one subtask, and tells the planner that dispatched it.
    fn hear_for(&mut self, subtask: &AgentId, text: &str) {
        self.subtask_messages.push((subtask.clone(), text.into()));
        self.agent(subtask).hear(format!("The user says, to you alone: {text}"));
        if self.harness_plan(subtask).is_none() {
            self.agent(TOP).hear(format!("The user has told `{subtask}` directly: {text}"));
        }
    }

    fn resume(&mut self, run_spec: &RunSpec, message: Option<&str>) {
        let images =
            run_spec.images.iter().filter(|image| !self.run_spec.images.contains(image)).cloned().collect();
        self.run_spec = run_spec.clone();
        // An ending with no result behind it was cut off before it counted, and only has to be reported.
        let result = self.result.take();
        let reported = result.is_some();
        self.unasked = self.unasked && !reported;
        self.undone = false;
        if let Some(message) = message {
            self.hear(message, false);
            self.agents.values_mut().for_each(|agent| agent.was_stopped = true);
        }
        self.agents.values_mut().for_each(Agent::resume);
        let top = self.agent(TOP);
        top.start.iter_mut().for_each(|start| start.role.clone_from(&run_spec.agent));
        if message.is_some() {
            top.steps = 0;
            top.steps_at_progress = 0;
        }
        let reopened = (reported || message.is_some()) && top.ending.take().is_some();
        // An agent that was never briefed gets the messages with its task.
        if (reopened || message.is_some()) && !top.history.is_empty() {
            let why =
                result.map(|result| format!("The run ended as `{}`: {}", result.status, result.summary));
            let resumed =
                format!("{}\nThe user has resumed it. Go on with the task.", why.unwrap_or_default());
            let text = message.map_or(resumed, Into::into);
            top.tell(Message::User { text, images }, Topic::Task);
        }
    }
}
