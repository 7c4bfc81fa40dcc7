//! One agent's part of the ledger: its history, the calls it has open and what it has used up.

use crate::protocol::{
    Call, CallId, CheckRun, Compaction, Ending, HistorySummary, Message, OUTPUT_VARIABLE, Output, Place,
    Reply, SnapshotId, TestCounts, Topic,
};
use crate::sys::text::{clip, tail};
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

/// What a picture is taken to cost, in bytes of text.
const PICTURE_WEIGHT: usize = 5_000;

#[derive(Default)]
pub struct Agent {
    pub start: Option<Start>,
    /// The first message holds the task, and always stays.
    pub history: Vec<Arc<Message>>,
    /// The calls of the last reply that have no result yet, and how far the first of them got.
    pub open: VecDeque<Call>,
    pub progress: Progress,
    /// Messages that wait for the open calls, as a call is never parted from its result.
    held: Vec<Message>,
    /// What the user said while a request was under way. It follows that request's reply.
    inbox: Vec<String>,
    /// The user has said something that no reply has yet answered.
    pub unread: bool,
    /// The user stopped the run and sent a message, so the rest of the last reply is not carried out.
    pub was_stopped: bool,
    /// A call of the last reply has failed.
    pub has_failed_call: bool,
    pub compaction_asked: bool,
    /// Replies since the user's last message.
    pub steps: u32,
    /// How many of those came before it last made progress, and the state of its work then.
    pub steps_at_progress: u32,
    pub state_at_progress: Option<String>,
    /// The size of the history, in bytes.
    pub weight: usize,
    /// The server's last count of tokens, and the weight that it was for.
    pub measured: Option<(u64, usize)>,
    /// The history was compacted since the last reply.
    pub compacted: bool,
    pub digest: Option<HistorySummary>,
    /// A fingerprint of each step's calls and results.
    pub rounds: Vec<u64>,
    round: DefaultHasher,
    /// What it has been told since its last reply.
    pub told: Vec<Topic>,
    pub warned_of_steps: bool,
    pub seen: HashMap<PathBuf, String>,
    /// The files that it has saved with `write` or `edit`.
    pub written: std::collections::BTreeSet<PathBuf>,
    /// The last run of each check.
    pub checks: Vec<CheckRun>,
    /// The checks that ran since the history last grew.
    pub fresh_checks: Vec<CheckRun>,
    /// How many times finishing has met a failing check or a dispute over the tests, since more tests last
    /// passed than before.
    pub failed_checks: u32,
    /// The finish that is under way is among those.
    finish_failed: bool,
    /// The most tests that have passed in each check that failed.
    most_passed: HashMap<String, u64>,
    /// Its work is in the merge queue, and so must not be disturbed.
    pub is_queued: bool,
    /// Those of the user's checks, just after its merge.
    pub tests_after_merge: Option<TestCounts>,
    /// How often the finish that is under way has met a dispute over the tests.
    pub disputes: u32,
    /// The checks that have ever failed when it finished.
    pub once_failed: HashSet<String>,
    /// Its last reply made no call, and it has been asked for one.
    pub asked_for_call: bool,
    /// The text of the reply after which it was asked for `finish`. It stands in for a summary.
    pub kept_text: Option<String>,
    /// How often the `output` of its finish would not do.
    pub rejected_outputs: u32,
    /// For an outside agent: the id that it gave its last session.
    pub outside_session: Option<String>,
    /// Its last turn has begun and not ended. Each call that it reports then counts as a step.
    pub is_in_outside_turn: bool,
    /// It has been started since the run was last resumed.
    pub is_outside_permitted: bool,
    pub crashes: u32,
    pub used_desktop: bool,
    pub ending: Option<Ending>,
    /// The ledger's clock when it ended.
    pub ended: u64,
}

#[derive(Clone)]
pub struct Start {
    pub role: String,
    pub place: Place,
    pub base: Option<SnapshotId>,
    pub desktop: String,
    pub clock: u64,
}

#[derive(Clone, Default)]
pub enum Progress {
    /// It has done nothing, or nothing that would matter if done again.
    #[default]
    Unstarted,
    Started,
    Writing(Box<PendingWrite>),
    /// Its plan is recorded.
    Dispatched,
}

/// A write that may not have been completed.
#[derive(Clone)]
pub struct PendingWrite {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: String,
    pub saved: PathBuf,
}

/// What an agent has to do now.
pub enum Next {
    Ask,
    Call(Call, Progress),
    /// Its last reply made no call.
    Answer(Arc<Reply>),
    Nothing,
}

/// Roughly the bytes that a message takes in a request.
pub fn weight(message: &Message) -> usize {
    const ENVELOPE: usize = 60;
    match message {
        Message::User { text, images } | Message::Result { text, images, .. } => {
            ENVELOPE + text.len() + images.len() * PICTURE_WEIGHT
        }
        Message::Assistant(reply) => {
            let calls =
                reply.calls.iter().map(|call| ENVELOPE + call.name.len() + call.arguments.to_string().len());
            let opaque = reply.opaque.as_ref().map_or(0, |opaque| opaque.to_string().len());
            ENVELOPE + reply.text.len() + opaque + calls.sum::<usize>()
        }
    }
}

/// The message with only `bytes` of its text, from both ends, and no pictures.
pub fn masked(message: &Message, bytes: usize) -> Message {
    let mut message = message.clone();
    if let Message::User { text, images } | Message::Result { text, images, .. } = &mut message {
        if text.len() > bytes {
            *text = format!("{}\n[cut to save context]\n{}", clip(text, bytes / 2), tail(text, bytes / 2));
        }
        if !std::mem::take(images).is_empty() {
            text.push_str("\n[picture removed to save context]");
        }
    }
    message
}

impl Agent {
    pub fn next(&self) -> Next {
        match (&self.ending, self.open.front(), self.history.last().map(Arc::as_ref)) {
            (Some(_), ..) => Next::Nothing,
            (_, Some(call), _) => Next::Call(call.clone(), self.progress.clone()),
            (_, _, Some(Message::Assistant(reply))) => Next::Answer(reply.clone()),
            _ => Next::Ask,
        }
    }

    fn push(&mut self, message: Message) {
        self.weight += weight(&message);
        self.history.push(Arc::new(message));
        self.fresh_checks.clear();
        self.finish_failed = false;
        self.disputes = 0;
        self.is_queued = false;
    }

    /// The text of its last reply.
    pub fn last_text(&self) -> &str {
        let text = self.history.iter().rev().find_map(|message| match &**message {
            Message::Assistant(reply) => Some(reply.text.trim()),
            _ => None,
        });
        text.unwrap_or_default()
    }

    pub(super) fn tell(&mut self, message: Message, about: Topic) {
        self.told.push(about);
        match about {
            Topic::MissingCall => self.asked_for_call = true,
            Topic::MissingFinish => {
                self.asked_for_call = true;
                self.kept_text = Some(self.last_text().into());
            }
            Topic::Task | Topic::Finish => {
                self.asked_for_call = false;
                self.kept_text = None;
            }
            Topic::Steps
            | Topic::Loop
            | Topic::Baseline
            | Topic::Guide
            | Topic::Restart
            | Topic::Process
            | Topic::Merge => {}
        }
        self.unread |= about == Topic::Task;
        let is_first = self.history.is_empty();
        self.warned_of_steps |= about == Topic::Steps;
        if self.open.is_empty() {
            self.push(message)
        } else {
            self.held.push(message)
        }
        // One that continues another has a history before its brief.
        if is_first || (about == Topic::Task && self.steps == 0) {
            self.empty_inbox();
        }
    }

    /// Whether a message came after its last reply. One that has taken no step has only its brief unread.
    pub fn missed_a_message(&self) -> bool {
        self.unread && self.steps > 0
    }

    /// Takes over the history of the agent that it continues.
    pub(super) fn inherit(&mut self, history: Vec<Arc<Message>>, digest: Option<HistorySummary>) {
        self.weight = history.iter().map(|message| weight(message)).sum();
        self.history = history;
        self.digest = digest;
    }

    pub(super) fn make_progress(&mut self) {
        self.steps_at_progress = self.steps;
        self.warned_of_steps = false;
    }

    pub(super) fn hear(&mut self, text: String) {
        self.unread = true;
        self.inbox.push(text);
        if !self.open.is_empty() {
            self.empty_inbox();
        }
    }

    fn empty_inbox(&mut self) {
        std::mem::take(&mut self.inbox)
            .into_iter()
            .for_each(|text| self.tell(Message::user(text), Topic::Task));
    }

    pub(super) fn begin_outside_turn(&mut self, session: &str) {
        self.outside_session = Some(session.into());
        self.is_in_outside_turn = true;
        self.is_outside_permitted = true;
    }

    pub(super) fn reply(&mut self, reply: &Arc<Reply>) {
        self.push(Message::Assistant(reply.clone()));
        self.steps += 1;
        self.is_in_outside_turn = false;
        self.open = reply.calls.iter().cloned().collect();
        self.measured = Some((reply.context_tokens, self.weight)).filter(|(tokens, _)| *tokens > 0);
        self.compacted = false;
        self.told.clear();
        if self.open.is_empty() {
            reply.text.hash(&mut self.round);
            self.end_round();
        }
        self.unread = false;
        self.was_stopped = false;
        self.has_failed_call = false;
        self.empty_inbox();
    }

    /// Calls made inside a call have ids of their own, and leave no mark here.
    pub(super) fn progress(&mut self, call: &CallId, progress: Progress) {
        if self.open.front().is_some_and(|open| open.id == *call) {
            self.progress = progress;
        }
    }

    pub(super) fn end_call(&mut self, id: &CallId, output: &Output) {
        self.seen.extend(output.seen.clone());
        let Some(call) = self.open.pop_front_if(|open| open.id == *id) else { return };
        self.progress = Progress::Unstarted;
        self.asked_for_call = false;
        self.has_failed_call |= output.failed;
        if call.name != "finish" {
            self.kept_text = None;
        }
        (&call.name, call.arguments.to_string()).hash(&mut self.round);
        output.images.iter().for_each(|image| image.path.hash(&mut self.round));
        // The name of a file of saved output differs each time, even for the same output.
        output
            .text
            .split_whitespace()
            .filter(|word| !word.contains(OUTPUT_VARIABLE))
            .for_each(|word| word.hash(&mut self.round));
        let text = output.text.clone();
        let images = output.images.clone();
        self.push(Message::Result { call: call.id, tool: call.name, text, images, failed: output.failed });
        if self.open.is_empty() {
            self.end_round();
            std::mem::take(&mut self.held).into_iter().for_each(|message| self.push(message));
        }
    }

    fn end_round(&mut self) {
        self.rounds.push(std::mem::take(&mut self.round).finish());
    }

    pub(super) fn compact(&mut self, compaction: &Compaction) {
        for (index, bytes) in &compaction.masked {
            if let Some(message) = self.history.get_mut(index + 1) {
                *message = Arc::new(masked(message, *bytes));
            }
        }
        if let Some(digest) = &compaction.digest {
            let dropped = 1.min(self.history.len())..(1 + compaction.dropped).min(self.history.len());
            self.history.splice(dropped, [Arc::new(Message::user(&digest.text))]);
            self.digest = Some(digest.clone());
        }
        self.weight = self.history.iter().map(|message| weight(message)).sum();
        self.compacted = true;
        self.compaction_asked = false;
    }

    pub(super) fn check(&mut self, check: &CheckRun) {
        if !check.passed() {
            let passed = check.tests.map_or(0, |tests| tests.passed);
            let most = self.most_passed.entry(check.command.clone()).or_insert(passed);
            if passed > *most {
                *most = passed;
                self.failed_checks = 0;
                self.finish_failed = true;
            }
            self.fail_finish();
            self.once_failed.insert(check.command.clone());
        }
        self.fresh_checks.retain(|other| other.command != check.command);
        self.fresh_checks.push(check.clone());
        match self.checks.iter_mut().find(|other| other.command == check.command) {
            Some(earlier) => *earlier = check.clone(),
            None => self.checks.push(check.clone()),
        }
        // Finishing again after a failed check is no loop: it has its own cap.
        self.rounds.clear();
    }

    pub(super) fn compare_tests(&mut self, disputed: bool) {
        if disputed {
            self.disputes += 1;
            self.fail_finish();
        }
    }

    fn fail_finish(&mut self) {
        self.failed_checks += u32::from(!self.finish_failed);
        self.finish_failed = true;
    }

    pub(super) fn end(&mut self, ending: &Ending, clock: u64) {
        let mut text = if ending.own { "Finished." } else { "Stopped here; the outcome is unknown." };
        while let Some(call) = self.open.front() {
            self.end_call(&call.id.clone(), &Output::text(text));
            text = "Not run: you had already ended.";
        }
        self.ending = Some(ending.clone());
        self.ended = clock;
    }

    /// A resumed run gets a new allowance of crashes, loops, failed checks and steps without progress. Its checks run anew,
    /// as the tree may have changed meanwhile.
    pub(super) fn resume(&mut self) {
        if !self.history.is_empty() {
            self.empty_inbox();
        }
        self.crashes = 0;
        self.is_outside_permitted = false;
        self.rejected_outputs = 0;
        self.failed_checks = 0;
        self.warned_of_steps = false;
        self.compacted = false;
        self.steps_at_progress = self.steps;
        self.rounds.clear();
        if !self.start.as_ref().is_some_and(|start| start.place.worktree) {
            self.fresh_checks.clear();
        }
    }
}
