//! The journal of a run: events appended as JSON Lines, and the ledger that they fold into. Restart,
//! resume and `show` all read the same fold.

mod agent;
mod evidence;
mod filter;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hooks;
mod ledger;
mod overview;
pub mod store;
mod tail;
mod waits;

pub use agent::*;
pub use evidence::Evidence;
pub use filter::{Filter, STATUSES};
pub use ledger::*;
pub use overview::{Overview, SubtaskState};
pub use tail::{Summary, Tail};
pub use waits::Waits;

use crate::protocol::{Entry, Event, LiveUpdate, Problem, Recorder};
use crate::sys::{Secrets, disk, fault, lock};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

/// A display. It is called in the order of the journal, and must not call back into it.
pub trait Observer: Send + Sync {
    /// `line` is the entry as JSON. The ledger already includes it.
    fn event(&self, entry: &Entry, line: &str, ledger: &Ledger);
    fn live(&self, _agent: &str, _live: LiveUpdate<'_>) {}
}

/// An open journal. While it lives, no other process can open it for writing.
pub struct Journal {
    pub id: String,
    pub dir: PathBuf,
    observer: Arc<dyn Observer>,
    secrets: Secrets,
    state: Mutex<State>,
    waits: Mutex<Waits>,
}

struct State {
    file: File,
    ledger: Ledger,
    /// Events held back until [`Journal::begin`]: at first, and again after a result, which stays the last line.
    early: Option<Vec<Event>>,
    /// Why a write failed. Nothing is written after that, as it would follow a torn line.
    broken: Option<String>,
    /// The file's name is known to have reached the disk.
    is_named: bool,
    /// A second observer, until the next result.
    tracer: Option<Box<dyn Observer>>,
}

impl Journal {
    /// Makes the folder of a new run under `runs`.
    pub fn create(runs: &Path, observer: Arc<dyn Observer>, secrets: &Secrets) -> Result<Arc<Self>, Problem> {
        let (dir, file) = store::create(runs)?;
        Ok(Self::new(dir, file, Ledger::default(), observer, secrets))
    }

    /// Opens a run to go on with it. A torn last line is cut off.
    pub fn open(dir: &Path, observer: Arc<dyn Observer>, secrets: &Secrets) -> Result<Arc<Self>, Problem> {
        let file = store::claim(dir)?;
        let mut ledger = Ledger::default();
        let whole = store::read(dir, |entry| ledger.apply(entry))?;
        store::cut(dir, whole)?;
        Waits::default().publish(dir);
        Ok(Self::new(dir.into(), file, ledger, observer, secrets))
    }

    fn new(
        dir: PathBuf,
        file: File,
        ledger: Ledger,
        observer: Arc<dyn Observer>,
        secrets: &Secrets,
    ) -> Arc<Self> {
        let state = Mutex::new(State {
            file,
            ledger,
            early: Some(Vec::new()),
            broken: None,
            is_named: false,
            tracer: None,
        });
        Arc::new(Self {
            id: store::id_of(&dir),
            dir,
            observer,
            secrets: secrets.clone(),
            state,
            waits: Mutex::default(),
        })
    }

    /// Shows `tracer` each event from now until the next result.
    pub fn trace_with(&self, tracer: Box<dyn Observer>) {
        lock(&self.state).tracer = Some(tracer);
    }

    /// Writes the event that opens this start or resume, and then those held back. Until now the run could
    /// still be refused, leaving no trace.
    pub fn begin(&self, first: Option<Event>) -> io::Result<()> {
        let mut state = lock(&self.state);
        let early = state.early.take().unwrap_or_default();
        first.into_iter().chain(early).try_for_each(|event| self.append(&mut state, event))
    }

    /// Records the event if `check` passes, with nothing recorded in between. Returns false, and records nothing,
    /// before the run has begun and after its result.
    pub fn record_if<E>(
        &self,
        event: Event,
        check: impl FnOnce(&Ledger) -> Result<(), E>,
    ) -> Result<io::Result<bool>, E> {
        let mut state = lock(&self.state);
        check(&state.ledger)?;
        Ok(if state.early.is_some() { Ok(false) } else { self.append(&mut state, event).map(|()| true) })
    }

    /// False before the run has begun, and after its result.
    pub fn is_recording(&self) -> bool {
        lock(&self.state).early.is_none()
    }

    pub fn ledger<T>(&self, read: impl FnOnce(&Ledger) -> T) -> T {
        read(&lock(&self.state).ledger)
    }

    /// Lets others open the run, even if a task that is being wound up still holds this journal.
    pub fn close(&self) {
        disk::unlock(&lock(&self.state).file);
    }

    /// Makes all that was recorded reach the disk, before something is done that cannot be repeated.
    pub fn sync(&self) -> io::Result<()> {
        self.flush(&mut lock(&self.state))
    }

    fn flush(&self, state: &mut State) -> io::Result<()> {
        if !state.is_named {
            disk::sync_files([self.dir.clone()])?;
            state.is_named = true;
        }
        state.file.sync_data()
    }

    pub fn broken(&self) -> Option<String> {
        lock(&self.state).broken.clone()
    }

    /// `change` returns whether it changed anything.
    fn update_waits(&self, change: impl FnOnce(&mut Waits) -> bool) {
        let mut waits = lock(&self.waits);
        if change(&mut waits) {
            waits.publish(&self.dir);
        }
    }

    fn write(&self, state: &mut State, event: &Event, line: &str) -> io::Result<()> {
        state.file.write_all(line.as_bytes())?;
        let must_last = match event {
            Event::CallStarted { repeatable, .. } => !repeatable,
            // A subtask's worktree goes once it has ended.
            Event::AgentEnded { agent, .. } => state.ledger.has_own_worktree(agent),
            Event::Result(_) => state.ledger.acted,
            _ => false,
        };
        if must_last { self.flush(state) } else { Ok(()) }
    }

    fn append(&self, state: &mut State, mut event: Event) -> io::Result<()> {
        for text in event.texts() {
            if let Cow::Owned(masked) = self.secrets.mask(text) {
                *text = masked;
            }
        }
        let at = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64);
        self.update_waits(|waits| waits.apply(&event));
        let entry = Entry { event, at };
        let line = serde_json::to_string(&entry).map(|line| line + "\n");
        if state.broken.is_none() {
            fault::pass("journal");
            let failure = match &line {
                Ok(line) => self.write(state, &entry.event, line).err().map(|error| error.to_string()),
                Err(error) => Some(error.to_string()),
            };
            state.broken =
                failure.map(|why| format!("Cannot write the journal in {}: {why}.", self.dir.display()));
        }
        // Even a run whose disk is full must be able to say how it ended.
        if state.broken.is_none() || matches!(entry.event, Event::Result(_)) {
            state.ledger.apply(&entry);
            let line = line?;
            for observer in [&*self.observer].into_iter().chain(state.tracer.as_deref()) {
                observer.event(&entry, line.trim_end(), &state.ledger);
            }
        }
        if matches!(entry.event, Event::Result(_)) {
            state.early = Some(Vec::new());
            state.tracer = None;
        }
        state.broken.clone().map_or(Ok(()), |why| Err(io::Error::other(why)))
    }
}

impl Recorder for Journal {
    fn record(&self, event: Event) -> io::Result<()> {
        let mut state = lock(&self.state);
        match &mut state.early {
            Some(early) => early.push(event),
            None => self.append(&mut state, event)?,
        }
        Ok(())
    }

    fn live(&self, agent: &str, live: LiveUpdate<'_>) {
        if let LiveUpdate::Progress(text) = live {
            self.update_waits(|waits| waits.set_progress(agent, &self.secrets.mask(text)));
        }
        self.observer.live(agent, live);
    }

    fn asking(&self, agent: &str, question: Option<&str>) {
        let question = question.map(|text| self.secrets.mask(text));
        self.update_waits(|waits| waits.set_question(agent, question.as_deref()));
    }
}

impl Drop for Journal {
    /// A run that never began leaves no folder.
    fn drop(&mut self) {
        if lock(&self.state).file.metadata().is_ok_and(|file| file.len() == 0) {
            drop(std::fs::remove_dir_all(&self.dir));
        }
    }
}
