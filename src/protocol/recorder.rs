//! Where a run sends its events, and the passing text that only displays get.

use super::Event;
use crate::sys::text::tail;

/// Text on its way, for displays only. It may be dropped, and no journal holds it.
#[derive(Clone, Copy, Debug)]
pub enum LiveUpdate<'a> {
    Reply(&'a str),
    Output(&'a str),
    /// What is being waited for, or how far it has come.
    Progress(&'a str),
}

impl LiveUpdate<'_> {
    /// The last `bytes` of what a display shows, once this has come after `shown`.
    pub fn after(self, shown: &str, bytes: usize) -> String {
        match self {
            Self::Progress(text) => format!("{}\n", tail(text, bytes)),
            Self::Reply(text) | Self::Output(text) => {
                tail(&format!("{shown}{}", tail(text, bytes)), bytes).into()
            }
        }
    }
}

/// Where events go: the journal, and through it the displays.
pub trait Recorder: Send + Sync {
    /// An error means that the event is not on disk, so what it announces must not be done.
    fn record(&self, event: Event) -> std::io::Result<()>;
    fn live(&self, agent: &str, live: LiveUpdate<'_>);
    /// The agent waits for a person to answer this question or, with `None`, no longer does.
    fn asking(&self, _agent: &str, _question: Option<&str>) {}
}
