//! A run's events as updates of a session: the crew's text, its plan, its tool calls and its checks.

use super::calls::{Caller, OUTPUT_LIMIT, code, notice, shortened, small_text, status_of};
use super::plan::PlanUpdates;
use super::setup::Setup;
use crate::journal::{Ledger, Observer};
use crate::protocol::{
    AgentId, CallId, Capabilities, CheckRun, Entry, Event, LiveUpdate, Output, RunResult, Status, TOP,
};
use crate::serve::report::{facts, verdict};
use crate::sys::lock;
use crate::sys::text::inert;
use agent_client_protocol::Client;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentChunk, Diff, SessionId, SessionNotification, SessionUpdate, ToolCall, ToolCallContent, ToolCallId,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// Each update of a running command holds all that is shown of it, so there are few.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(250);

pub struct Feed {
    pub editor: ConnectionTo<Client>,
    /// The editor can show a form with a text field.
    pub has_forms: bool,
    setup: Arc<Setup>,
    session: OnceLock<SessionId>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many tool calls the editor has been told of. A model's ids are unique only within a reply.
    count: u64,
    /// Those that have not ended, oldest first.
    open: Vec<OpenCall>,
    /// By the name that a question comes with.
    callers: HashMap<String, (AgentId, Caller)>,
    /// What has been sent of the top agent's reply that is arriving, and the text of its last whole one.
    streamed: String,
    answer: String,
    /// Text was the last thing sent, so more has to be set apart from it.
    is_after_text: bool,
    /// In this turn, the crew did more than read and answer.
    has_acted: bool,
    /// The warnings of earlier turns.
    warned: Vec<String>,
    plan: PlanUpdates,
}

struct OpenCall {
    agent: AgentId,
    call: CallId,
    id: ToolCallId,
    diffs: Vec<ToolCallContent>,
    output: String,
    updated: Option<Instant>,
}

/// The tool call that a question is shown on.
pub struct Subject {
    pub tool_call: ToolCall,
    /// `None` if the question is about none of the model's calls, so that nothing else will end this one.
    pub caller: Option<Caller>,
}

impl Feed {
    pub fn new(editor: ConnectionTo<Client>, setup: Arc<Setup>, has_forms: bool) -> Self {
        Self { editor, has_forms, setup, session: OnceLock::new(), state: Mutex::default() }
    }

    pub fn set_session(&self, id: SessionId) {
        self.session.get_or_init(|| id);
    }

    pub fn session(&self) -> SessionId {
        self.session.get().cloned().unwrap_or_else(|| "".into())
    }

    /// Never waits. An editor that has gone ends the turn in its own time.
    pub fn send(&self, update: SessionUpdate) {
        drop(self.editor.send_notification(SessionNotification::new(self.session(), update)));
    }

    pub fn update(&self, id: ToolCallId, fields: ToolCallUpdateFields) {
        self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields)));
    }

    /// Tells the user something that is not part of the run.
    pub fn notify(&self, text: &str) {
        self.send(notice(lock(&self.state).next_id(), text, text, ToolCallStatus::Completed));
    }

    /// Tells of an event of a session that is being loaded.
    pub fn replay(&self, event: &Event, ledger: &Ledger) {
        let said = match event {
            Event::RunStarted { run_spec, .. } => Some(&run_spec.task),
            Event::Resumed { message, .. } => message.as_ref(),
            Event::Said { text } => Some(text),
            _ => None,
        };
        if let Some(text) = said {
            self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(text.into())));
        }
        // The files have changed since.
        if !matches!(event, Event::Writing { .. }) {
            self.tell(event, ledger);
        }
    }

    /// Settles what a kill cut off.
    pub fn end_replay(&self, ledger: &Ledger) {
        let state = &mut *lock(&self.state);
        self.fail_calls(state, |_| true);
        state.plan.flush(ledger).into_iter().for_each(|plan| self.send(plan));
    }

    /// Announces the call that this agent is asking about.
    pub fn subject(&self, name: &str, headline: &str) -> Subject {
        let state = &mut *lock(&self.state);
        let id = state.next_id();
        let found = state.callers.get(name).cloned();
        let awaited = found.as_ref().and_then(|(agent, caller)| {
            let call = caller.call.as_ref().filter(|call| is_shown(&call.name))?;
            state.position(agent, &call.id).is_none().then_some((agent, caller, call))
        });
        let subject = match awaited {
            Some((agent, caller, call)) => {
                state.open.push(OpenCall::new(agent, &call.id, id.clone()));
                let tool_call = caller.tool_call(id, &call.name, headline, Some(call));
                Subject { tool_call, caller: Some(caller.clone()) }
            }
            None => {
                let title = found.map(|(_, caller)| caller).unwrap_or_default().title(headline);
                Subject { tool_call: ToolCall::new(id, title), caller: None }
            }
        };
        self.send(SessionUpdate::ToolCall(subject.tool_call.clone()));
        subject
    }

    fn tell(&self, event: &Event, ledger: &Ledger) {
        let state = &mut *lock(&self.state);
        state.plan.after(event, ledger).into_iter().for_each(|plan| self.send(plan));
        match event {
            Event::RunStarted { .. } | Event::Resumed { .. } => {
                self.fail_calls(state, |_| true);
                state.streamed.clear();
                state.answer.clear();
                ledger.agents.keys().for_each(|agent| state.follow(ledger, agent));
            }
            Event::Replied { agent, reply } => {
                state.follow(ledger, agent);
                let text = self.setup.host.secrets.mask(&reply.text);
                if agent == TOP {
                    self.end_reply(state, &text);
                } else if !text.trim().is_empty() {
                    self.think(state, &format!("[{agent}] {}", text.trim()));
                }
            }
            Event::CallStarted { agent, call, tool, headline, repeatable, .. } => {
                state.has_acted |= !repeatable;
                self.start_call(state, &Caller::of(ledger, agent), (agent, call), tool, headline);
            }
            Event::CallRefused { agent, call, tool, headline, .. } => {
                // A check that is refused belongs to no call, and a call that is running goes on.
                let caller = Caller::of(ledger, agent);
                let is_due = caller.call.as_ref().is_some_and(|due| due.id == *call && due.name == *tool);
                if is_due && state.position(agent, call).is_none() {
                    self.start_call(state, &caller, (agent, call), tool, headline);
                }
                state.has_acted = true;
            }
            Event::Writing { agent, call, path, saved, .. } => {
                let diff = self.diff(&Caller::of(ledger, agent), path, saved);
                if let Some(index) = state.position(agent, call) {
                    state.open[index].diffs.extend(diff);
                }
            }
            Event::CallEnded { agent, call, tool, output } => {
                if is_shown(tool) {
                    self.end_call(state, ledger, (agent, call), tool, output);
                }
                state.follow(ledger, agent);
            }
            Event::Checked { agent, check } => self.show_check(state, &Caller::of(ledger, agent), check),
            Event::Dispatched { .. } => {}
            Event::AgentStarted { agent, .. } => state.follow(ledger, agent),
            Event::AgentEnded { agent, .. } | Event::AgentCrashed { agent, .. } => {
                self.fail_calls(state, |open| open.agent == *agent);
                self.describe(state, event, ledger);
            }
            Event::Result(result) => self.show_result(state, result),
            _ => self.describe(state, event, ledger),
        }
    }

    fn describe(&self, state: &mut State, event: &Event, ledger: &Ledger) {
        if let Some(line) = (self.setup.describe)(event, ledger) {
            self.think(state, &line);
        }
    }

    /// Editors show thoughts folded away, which suits what subtasks and the harness say along the way.
    fn think(&self, state: &mut State, text: &str) {
        state.is_after_text = false;
        self.send(SessionUpdate::AgentThoughtChunk(ContentChunk::new(format!("{}\n\n", inert(text)).into())));
    }

    /// Starts a paragraph.
    fn say(&self, state: &mut State, text: &str) {
        let gap = if std::mem::replace(&mut state.is_after_text, true) { "\n\n" } else { "" };
        self.send_text(&format!("{gap}{text}"));
    }

    fn send_text(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())));
    }

    /// Sends what streaming has not: the end that might have been a secret, or all of a reply from the cache.
    fn end_reply(&self, state: &mut State, text: &str) {
        let streamed = std::mem::take(&mut state.streamed);
        match text.strip_prefix(&streamed).filter(|_| !streamed.is_empty()) {
            _ if streamed.contains(text.trim()) => {}
            Some(rest) => self.send_text(rest),
            None => self.say(state, text),
        }
        state.answer = text.trim().into();
    }

    /// Returns its place among the open calls.
    fn start_call(
        &self,
        state: &mut State,
        caller: &Caller,
        (agent, call): (&AgentId, &CallId),
        tool: &str,
        headline: &str,
    ) -> usize {
        if let Some(index) = state.position(agent, call) {
            self.update(
                state.open[index].id.clone(),
                ToolCallUpdateFields::new().status(ToolCallStatus::InProgress),
            );
            return index;
        }
        let id = state.next_id();
        let what =
            if tool == "shell" && !headline.is_empty() { headline } else { &format!("{tool} {headline}") };
        let made = caller.call.as_ref().filter(|made| made.id == *call);
        let tool_call = caller.tool_call(id.clone(), tool, what, made);
        self.send(SessionUpdate::ToolCall(tool_call.status(ToolCallStatus::InProgress)));
        state.open.push(OpenCall::new(agent, call, id));
        state.open.len() - 1
    }

    fn end_call(
        &self,
        state: &mut State,
        ledger: &Ledger,
        (agent, call): (&AgentId, &CallId),
        tool: &str,
        output: &Output,
    ) {
        // The ledger has moved on to the next call.
        let caller = state.callers.get(ledger.name(agent)).map(|(_, caller)| caller.clone());
        let caller = caller.unwrap_or_else(|| Caller::of(ledger, agent));
        let index = state.position(agent, call);
        // A tool that does not exist has whatever name the model gave it, so the real result must follow.
        state.has_acted |= index.is_none();
        let index = index.unwrap_or_else(|| self.start_call(state, &caller, (agent, call), tool, ""));
        let OpenCall { id, mut diffs, .. } = state.open.remove(index);
        if output.failed {
            diffs.clear();
        } else if diffs.is_empty() && Capabilities::of(tool).edits_files {
            let made = caller.call.as_ref().filter(|made| made.id == *call);
            diffs = made.map(|made| caller.requested_changes(made)).unwrap_or_default();
        }
        let content = if diffs.is_empty() { vec![code("", &shortened(&output.text))] } else { diffs };
        self.update(id, ToolCallUpdateFields::new().status(status_of(!output.failed)).content(content));
    }

    /// The event comes before the write, so `path` is still as it was.
    fn diff(&self, caller: &Caller, path: &Path, saved: &Path) -> Option<ToolCallContent> {
        let masked = |path| small_text(path).map(|text| self.setup.host.secrets.mask(&text).into_owned());
        let old = if path.exists() { Some(masked(path)?) } else { None };
        Some(Diff::new(caller.users_path(path), masked(saved)?).old_text(old).into())
    }

    fn fail_calls(&self, state: &mut State, is_over: impl Fn(&OpenCall) -> bool) {
        for open in state.open.extract_if(.., |open| is_over(open)) {
            self.update(open.id, ToolCallUpdateFields::new().status(ToolCallStatus::Failed));
        }
    }

    fn show_check(&self, state: &mut State, caller: &Caller, check: &CheckRun) {
        state.has_acted = true;
        let output = format!("{}\n[exit {}]", shortened(check.output.trim_end()), check.exit_code);
        let tool_call = ToolCall::new(state.next_id(), caller.title(&format!("check {}", check.command)))
            .kind(ToolKind::Execute)
            .status(status_of(check.passed()))
            .content(vec![code("", output.trim_start())]);
        self.send(SessionUpdate::ToolCall(tool_call));
    }

    fn show_result(&self, state: &mut State, result: &RunResult) {
        self.fail_calls(state, |_| true);
        if result.status == Status::Interrupted {
            return;
        }
        // A model's error is the answer to the prompt.
        if result.summary.trim() != state.answer && result.status != Status::ModelError {
            self.say(state, result.summary.trim());
        }
        let mut news = result.clone();
        news.warnings.retain(|warning| !state.warned.contains(warning));
        let is_plain_answer =
            result.status == Status::Success && !state.has_acted && news.warnings.is_empty();
        if !is_plain_answer {
            let status = status_of(result.status == Status::Success);
            self.send(notice(state.next_id(), &verdict(result), &facts(&news), status));
        }
        state.warned.extend(news.warnings);
        state.has_acted = false;
        state.is_after_text = false;
    }
}

impl Observer for Feed {
    fn event(&self, entry: &Entry, _: &str, ledger: &Ledger) {
        self.tell(&entry.event, ledger);
    }

    fn live(&self, agent: &str, live: LiveUpdate<'_>) {
        let state = &mut *lock(&self.state);
        match live {
            LiveUpdate::Reply(text) if agent == TOP && !text.is_empty() => {
                if state.streamed.is_empty() {
                    self.say(state, text)
                } else {
                    self.send_text(text)
                }
                state.streamed += text;
            }
            LiveUpdate::Reply(_) => {}
            LiveUpdate::Output(_) | LiveUpdate::Progress(_) => {
                let Some(open) = state.open.iter_mut().rfind(|open| open.agent == agent) else { return };
                open.output = live.after(&open.output, OUTPUT_LIMIT);
                if open.updated.is_none_or(|updated| updated.elapsed() >= OUTPUT_INTERVAL) {
                    open.updated = Some(Instant::now());
                    self.update(
                        open.id.clone(),
                        ToolCallUpdateFields::new().content(vec![code("", &open.output)]),
                    );
                }
            }
        }
    }
}

impl State {
    fn next_id(&mut self) -> ToolCallId {
        self.count += 1;
        self.is_after_text = false;
        format!("call-{}", self.count).into()
    }

    fn position(&self, agent: &AgentId, call: &CallId) -> Option<usize> {
        self.open.iter().position(|open| open.agent == *agent && open.call == *call)
    }

    /// Notes which call the agent is now at.
    fn follow(&mut self, ledger: &Ledger, agent: &AgentId) {
        self.callers.insert(ledger.name(agent).into(), (agent.clone(), Caller::of(ledger, agent)));
    }
}

impl OpenCall {
    fn new(agent: &AgentId, call: &CallId, id: ToolCallId) -> Self {
        let agent = agent.clone();
        let call = call.clone();
        Self { agent, call, id, diffs: Vec::new(), output: String::new(), updated: None }
    }
}

/// The plan and the result stand for the other two.
fn is_shown(tool: &str) -> bool {
    !matches!(tool, "dispatch" | "finish")
}
