//! Everything that happens in a run. One stream of events is the audit log, the state that a resume starts from, and the
//! feed for every display.

use super::{
    AgentId, CallId, CheckRun, Dispatch, Ending, HookRun, Image, Output, Place, Reply, RunResult, RunSpec,
    SnapshotId, TestCounts, TestDispute, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;

/// The name of the agent that was given the task. No subtask can have it, as it is no legal id.
pub const TOP: &str = "@top";

/// One line of a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub event: Event,
    /// Milliseconds since 1970.
    pub at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted {
        #[serde(default = "first_version")]
        version: u32,
        run: String,
        folder: PathBuf,
        #[serde(rename = "order")]
        run_spec: Box<RunSpec>,
    },
    /// The run goes on, with the flags as they now are and perhaps a further message of the user.
    Resumed {
        #[serde(rename = "order")]
        run_spec: Box<RunSpec>,
        message: Option<String>,
    },
    /// The user typed this while the crew was working.
    Said {
        text: String,
    },
    /// The user's message for one subtask.
    SaidTo {
        agent: AgentId,
        text: String,
    },
    /// The user wants this subtask stopped.
    StopAsked {
        agent: AgentId,
    },
    /// The user wants the top agent's history shrunk before its next step.
    CompactionAsked,
    /// The run's writes in this tree have checkpoints. Those of release 0.1.0 have none.
    Tracked {
        tree: PathBuf,
    },
    /// The snapshot that the run's changes are measured from: the start, with the user's edits so far.
    Baseline {
        snapshot: SnapshotId,
    },
    /// The digest of each file that a `--protect` glob covers, before any agent worked.
    Protected {
        glob: String,
        files: std::collections::BTreeMap<String, String>,
    },
    Dispatched {
        call: CallId,
        #[serde(flatten)]
        plan: Dispatch,
    },
    /// The top agent's next result tells how these ended.
    Reported {
        subtasks: Vec<AgentId>,
    },
    /// The agent's work has changed since it was last looked at, so its default allowance of steps starts again.
    Progressed {
        agent: AgentId,
        /// Tells this state of its work from others.
        state: String,
    },
    /// `base` is the snapshot that the agent's own changes are measured from.
    AgentStarted {
        agent: AgentId,
        role: String,
        place: Place,
        base: Option<SnapshotId>,
        desktop: String,
    },
    /// A message to an agent, from the user or the harness.
    Told {
        agent: AgentId,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
        about: Topic,
    },
    Replied {
        agent: AgentId,
        reply: Arc<Reply>,
    },
    /// An outside agent is sent its prompt, in this session of its own. The turn ends with its `Replied`.
    OutsideTurn {
        agent: AgentId,
        session: String,
    },
    /// A reply was paid for and could not be used, as when a content filter stopped it.
    ReplyDiscarded {
        agent: AgentId,
        usage: Usage,
    },
    /// Written before the call runs. A `repeatable` one may run again after a crash.
    CallStarted {
        agent: AgentId,
        call: CallId,
        tool: String,
        headline: String,
        allowed_by: String,
        repeatable: bool,
    },
    /// `unasked` means that a person could have allowed it, and none was there.
    CallRefused {
        agent: AgentId,
        call: CallId,
        tool: String,
        headline: String,
        why: String,
        unasked: bool,
    },
    /// `path` is about to be given the bytes in `saved`. `before` and `after` are digests.
    Writing {
        agent: AgentId,
        call: CallId,
        path: PathBuf,
        before: Option<String>,
        after: String,
        saved: PathBuf,
    },
    /// A window just before a GUI action. `mark` is the control's x, y, width and height, as shares of the picture.
    Aimed {
        agent: AgentId,
        action: String,
        image: Image,
        mark: Option<[f32; 4]>,
    },
    CallEnded {
        agent: AgentId,
        call: CallId,
        tool: String,
        output: Output,
    },
    HookRan {
        agent: AgentId,
        hook: HookRun,
    },
    /// The `output` of the agent's finish would not do.
    OutputRejected {
        agent: AgentId,
        why: String,
    },
    Compacted {
        agent: AgentId,
        compaction: Compaction,
    },
    /// The harness ran a `--check` (for the top agent) or a subtask's own.
    Checked {
        agent: AgentId,
        check: CheckRun,
    },
    /// The harness ran a `--check` on a copy of the tree as it was before any work.
    CheckedBefore {
        check: CheckRun,
    },
    /// The checks passed, and the harness held the result against the tests as the user wrote them.
    TestsCompared {
        dispute: Option<TestDispute>,
        /// A sentence for each check whose pass rests on the run's changes to ignored files.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unconfirmed: Vec<String>,
    },
    /// A subtask's work waits in the merge queue.
    Queued {
        agent: AgentId,
    },
    /// The merge queue ran a `--check` on the snapshot in its `trees`.
    CheckedInQueue {
        check: CheckRun,
    },
    /// An agent's work went into the user's tree, or with `conflicts` back to the agent.
    Merged {
        agent: AgentId,
        conflicts: Vec<String>,
        /// Those of the user's checks, with the work merged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tests: Option<TestCounts>,
    },
    AgentCrashed {
        agent: AgentId,
        cause: String,
    },
    AgentEnded {
        agent: AgentId,
        ending: Ending,
    },
    Warning {
        text: String,
    },
    /// Worth showing, but no fault of the result: a retry, the model that was picked.
    Note {
        agent: AgentId,
        text: String,
    },
    /// The snapshot of the tree as the run left it.
    Outcome {
        snapshot: SnapshotId,
    },
    Undone,
    /// The user went back to just before the call with this number. `what` is its tool and headline.
    Rewound {
        call: u32,
        what: String,
    },
    /// The user took back the last undo.
    Redone,
    Result(Box<RunResult>),
}

impl Event {
    /// The free text in an event, where a secret could stand.
    pub fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::RunStarted { run_spec, .. } => run_spec.texts().collect(),
            Self::Resumed { run_spec, message } => run_spec.texts().chain(message).collect(),
            Self::Told { text, .. }
            | Self::Said { text }
            | Self::SaidTo { text, .. }
            | Self::Warning { text }
            | Self::Note { text, .. } => vec![text],
            Self::CallStarted { headline, .. } => vec![headline],
            Self::CallRefused { headline, why, .. } => vec![headline, why],
            Self::CallEnded { output, .. } => vec![&mut output.text],
            Self::Checked { check, .. } | Self::CheckedBefore { check } | Self::CheckedInQueue { check } => {
                vec![&mut check.command, &mut check.output]
            }
            Self::TestsCompared { dispute, unconfirmed } => {
                dispute.iter_mut().map(|dispute| &mut dispute.why).chain(unconfirmed).collect()
            }
            Self::AgentCrashed { cause, .. } => vec![cause],
            Self::HookRan { hook, .. } => vec![&mut hook.command, &mut hook.reason, &mut hook.context],
            Self::OutputRejected { why, .. } => vec![why],
            Self::AgentEnded { ending, .. } => {
                ending.output.iter_mut().flat_map(texts_in).chain([&mut ending.summary]).collect()
            }
            Self::Result(result) => {
                let sentences = result.warnings.iter_mut().chain(&mut result.unverified);
                let output = result.output.iter_mut().flat_map(texts_in);
                sentences.chain(output).chain([&mut result.summary]).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn texts_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

fn first_version() -> u32 {
    1
}

/// Why an agent is told something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Task,
    Steps,
    Loop,
    /// It answered a reply that was not accepted as the end.
    Finish,
    /// Its reply held a call as text.
    MissingCall,
    /// Its reply was only text, so its next must call `finish`.
    MissingFinish,
    /// How the checks did before any work.
    Baseline,
    /// The `AGENTS.md` of a folder that it has touched.
    Guide,
    Restart,
    /// One of its background commands has exited.
    Process,
    /// Others' work has come into its worktree.
    Merge,
}

/// How a history was shrunk. Positions count messages after the first, which always stays.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compaction {
    /// Messages whose bulk is cut down to this many bytes, and whose pictures go.
    pub masked: Vec<(usize, usize)>,
    /// This many messages are then dropped from the start, and `digest` stands in their place.
    pub dropped: usize,
    pub digest: Option<HistorySummary>,
    pub usage: Usage,
}

/// What stands in for the steps that were dropped from a history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HistorySummary {
    pub conclusions: String,
    pub summary: String,
    /// The message that the agent gets: both of those, and what the supervisor restores word for word.
    pub text: String,
}
