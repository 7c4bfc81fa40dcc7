//! What an outside agent reports during a turn, put in the journal as any agent's calls and words are.

use super::permission::{intent_of, outcome, tool_of};
use crate::broker::call::record_result;
use crate::checkpoint::Write;
use crate::protocol::{CallId, Event, LiveUpdate, Output, Reply, Scope};
use crate::run::Crew;
use crate::sys::text::{clip, hunks, one_line, tail};
use agent_client_protocol::v1::schema::{
    ContentBlock, RequestPermissionOutcome, RequestPermissionRequest, SessionUpdate, ToolCall,
    ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate,
};
use std::collections::HashMap;

/// The most bytes that are kept of what it says between two calls.
const TEXT_LIMIT: usize = 100_000;

const HEADLINE_LIMIT: usize = 4_000;

pub struct Activity<'a> {
    crew: &'a Crew,
    /// Its `call` is the turn.
    scope: &'a Scope,
    calls: HashMap<ToolCallId, ReportedCall>,
    /// What it has said since its last call.
    text: String,
    /// Streamed text that may be the start of a secret.
    held_back: Vec<u8>,
    /// The refusals since it last said anything. A later call may be of the same reply, so it shows nothing.
    refusals: Vec<String>,
}

struct ReportedCall {
    /// All that the agent has said of it.
    call: ToolCall,
    /// The id in the journal.
    id: CallId,
    stage: Stage,
    was_permitted: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Announced,
    Started,
    Ended,
}

impl<'a> Activity<'a> {
    pub fn new(crew: &'a Crew, scope: &'a Scope) -> Self {
        Self {
            crew,
            scope,
            calls: HashMap::new(),
            text: String::new(),
            held_back: Vec::new(),
            refusals: Vec::new(),
        }
    }

    pub fn has_running_call(&self) -> bool {
        self.calls.values().any(|reported| reported.stage == Stage::Started)
    }

    pub fn call_count(&self) -> usize {
        self.calls.len()
    }

    pub async fn hear(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(block) = chunk.content {
                    self.hear_text(&block.text);
                }
            }
            SessionUpdate::ToolCall(call) => self.hear_of_call(call.into()).await,
            SessionUpdate::ToolCallUpdate(update) => self.hear_of_call(update).await,
            _ => {}
        }
    }

    /// Has crewhand's policy answer the request, which may ask the user.
    pub async fn judge(&mut self, request: RequestPermissionRequest) -> RequestPermissionOutcome {
        let turn = self.scope;
        let reported = self.merge(request.tool_call);
        let scope = Scope { call: reported.id.clone(), ..turn.clone() };
        let intent = intent_of(&reported.call, &scope);
        let headline = one_line(&scope.run.secrets.mask(&intent.headline), 200);
        let permit = scope.run.broker.permit(&scope, tool_of(&reported.call), intent).await;
        reported.was_permitted = permit.is_ok();
        match &permit {
            // Some agents report a command as begun, and only then ask.
            Ok(_) if reported.stage == Stage::Started => {
                scope.note(format!("Allowed, at its request: {headline}"))
            }
            Ok(_) if tool_of(&reported.call) != "edit" => reported.start(&scope),
            Ok(_) => {}
            Err(refusal) => reported.end(&scope, Output::failure(refusal.to_string())),
        }
        self.refusals.extend(permit.as_ref().err().map(|refusal| format!("`{headline}`: {refusal}")));
        outcome(&request.options, permit.is_ok())
    }

    /// Ends the calls that are still open, and gives the agent's last words. Some agents drop their turn at a refusal,
    /// whose reason the protocol cannot carry. The reply is then cut short, and holds the reasons.
    pub fn finish(mut self) -> Reply {
        for reported in self.calls.values_mut().filter(|reported| reported.stage == Stage::Started) {
            reported.end(self.scope, Output::failure("The turn ended before this call did."));
        }
        let cut_short = !self.refusals.is_empty();
        let text = if cut_short { self.refusals.join("\n") } else { self.text };
        Reply { text: self.scope.run.secrets.mask(text.trim()).into(), cut_short, ..Reply::default() }
    }

    fn hear_text(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.refusals.clear();
        }
        self.held_back.extend(text.as_bytes());
        let secrets = &self.scope.run.secrets;
        self.scope.live(LiveUpdate::Reply(&String::from_utf8_lossy(
            &secrets.mask_stream(&mut self.held_back, false),
        )));
        self.text += text;
        if self.text.len() > 2 * TEXT_LIMIT {
            self.text = tail(&secrets.mask(&self.text), TEXT_LIMIT).into();
        }
    }

    async fn hear_of_call(&mut self, update: ToolCallUpdate) {
        let crew = self.crew;
        let scope = self.scope;
        let reported = self.merge(update);
        let tool = tool_of(&reported.call);
        match reported.call.status {
            // An edit takes no time, and agents call it begun before they ask. One that is refused never started.
            ToolCallStatus::InProgress if tool != "edit" => reported.start(scope),
            ToolCallStatus::Completed | ToolCallStatus::Failed if reported.stage != Stage::Ended => {
                learn_secrets(scope);
                reported.start(scope);
                reported.end(scope, output_of(&reported.call));
                if matches!(tool, "edit" | "shell") {
                    // For `undo --to`. If it fails, the checkpoint at the end of the turn says so.
                    drop(crew.services.checkpoints.writing(scope, Write::default(), async {}).await);
                }
            }
            _ => {}
        }
    }

    fn merge(&mut self, update: ToolCallUpdate) -> &mut ReportedCall {
        if !self.calls.contains_key(&update.tool_call_id) {
            self.note_text();
        }
        let id = format!("{}.{}", self.scope.call, self.calls.len() + 1).into();
        let reported = self.calls.entry(update.tool_call_id.clone()).or_insert_with(|| ReportedCall {
            call: ToolCall::new(update.tool_call_id, ""),
            id,
            stage: Stage::Announced,
            was_permitted: false,
        });
        reported.call.update(update.fields);
        reported
    }

    /// What it says on the way is no part of its summary. A person in a chat has already read it as it came.
    fn note_text(&mut self) {
        if self.text.trim().is_empty() {
            return;
        }
        if self.crew.run_spec.chat && self.scope.subtask().is_none() {
            if !self.text.ends_with("\n\n") {
                self.hear_text("\n\n");
            }
        } else {
            self.scope.note(std::mem::take(&mut self.text).trim());
        }
    }
}

impl ReportedCall {
    fn start(&mut self, scope: &Scope) {
        if self.stage != Stage::Announced {
            return;
        }
        self.stage = Stage::Started;
        let tool = tool_of(&self.call);
        let headline = intent_of(&self.call, scope).headline;
        let allowed_by =
            if self.was_permitted { "the policy, which the agent asked" } else { "the outside agent" };
        scope.log(Event::CallStarted {
            agent: scope.agent.clone(),
            call: self.id.clone(),
            tool: tool.into(),
            headline: clip(&scope.run.secrets.mask(&headline), HEADLINE_LIMIT).into(),
            allowed_by: allowed_by.into(),
            // crewhand repeats none of them. A call of an unknown kind must not count as work outside the tree.
            repeatable: !matches!(tool, "edit" | "shell"),
        });
    }

    fn end(&mut self, scope: &Scope, output: Output) {
        if std::mem::replace(&mut self.stage, Stage::Ended) != Stage::Ended {
            let scope = Scope { call: self.id.clone(), ..scope.clone() };
            drop(record_result(&scope, tool_of(&self.call).into(), Some(Ok(output))));
            self.call.content.clear();
            self.call.raw_output = None;
        }
    }
}

/// The agent may renew its tokens at any time, and its commands may write files that hold others.
pub fn learn_secrets(scope: &Scope) {
    scope.run.secrets.refresh_sign_ins();
    scope.learn_secrets("");
}

fn output_of(call: &ToolCall) -> Output {
    let texts = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Content(content) => match &content.content {
            ContentBlock::Text(block) => Some(block.text.clone()),
            _ => None,
        },
        ToolCallContent::Diff(diff) => {
            Some(hunks(diff.old_text.as_deref().unwrap_or_default(), &diff.new_text, 3))
        }
        _ => None,
    });
    let text = texts.reduce(|all, text| format!("{all}\n{text}"));
    let text = text.or_else(|| call.raw_output.as_ref().map(ToString::to_string)).unwrap_or_default();
    Output { failed: call.status == ToolCallStatus::Failed, ..Output::text(text) }
}
