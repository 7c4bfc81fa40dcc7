//! The checkpoints of one run: one before and one after all that it does which can write in the user's tree.

use super::lock::{Lock, covers};
use super::session::is_worth_recording;
use super::watcher::Watcher;
use super::{Author, Change, Class, Entry, Error, Session, Tree, mentions};
use crate::journal::Journal;
use crate::protocol::{Event, Recorder, Scope};
use crate::sys::{Env, blocking, disk, fault, lock};
use futures::future::{BoxFuture, Shared};
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

/// How often a waiting run tries the lock, and how often a call shows that it lives where there is no watcher.
const TICK: Duration = Duration::from_millis(50);

/// A call that is still running gets a checkpoint once the tree has been still for this long, so that a kill
/// leaves little to be told by times. The wait doubles each time, as a build would store many versions.
const STILL: Duration = Duration::from_millis(200);

/// How long the processes of a cancelled call are given to die. What they write until then is the run's.
const DYING: Duration = Duration::from_millis(250);

/// Cheap to clone.
#[derive(Clone)]
pub struct Checkpoints(Arc<Inner>);

struct Inner {
    tree: Tree,
    env: Env,
    journal: Arc<Journal>,
    tracked: Shared<BoxFuture<'static, Vec<PathBuf>>>,
    /// The tree is let go after each call, and not only at the end.
    shares_tree: bool,
    /// The run that started this process. It holds the tree while that lives, and records what is done.
    outer_run: Option<String>,
    /// Something that the run started may write between its calls.
    has_background: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Opened by the first write, so that a run which only reads stores nothing.
    session: Option<Session>,
    /// The writes that are under way.
    open: Vec<Arc<Write>>,
    /// The files that their commands name. Some may lie where no checkpoint looks.
    mentioned: BTreeSet<PathBuf>,
    /// The next checkpoint is the first of this process.
    afresh: bool,
    /// The last checkpoint after a write failed, so the next has the run's changes.
    behind: bool,
    /// By path, all that has changed since losses were last looked for.
    unjudged: BTreeMap<PathBuf, Change>,
}

/// What is known beforehand of something that can write.
#[derive(Default)]
pub struct Write {
    /// The files that it says it changes, from the top of the tree. They are kept wherever they lie, and one that it
    /// makes enters the diff even if git ignores it.
    pub files: BTreeSet<PathBuf>,
    /// It changes nothing else, so another file that is saved meanwhile is the user's.
    pub is_exact: bool,
}

/// While it lives, what changes in the tree is the run's.
pub struct Span {
    checkpoints: Checkpoints,
    write: Option<Arc<Write>>,
}

enum Attempt {
    Begun(Span),
    HeldBy(Option<String>),
}

impl Checkpoints {
    pub fn new(
        tree: Tree,
        env: Env,
        journal: Arc<Journal>,
        tracked: BoxFuture<'static, Vec<PathBuf>>,
        shares_tree: bool,
    ) -> Self {
        let outer_run = env.get("CREWHAND_RUN").map(Into::into);
        let tracked = futures::FutureExt::shared(tracked);
        let state = Mutex::new(State { afresh: true, ..State::default() });
        Self(Arc::new(Inner {
            tree,
            env,
            journal,
            tracked,
            shares_tree,
            outer_run,
            has_background: false.into(),
            state,
        }))
    }

    /// Whether this process is a command of a run that writes in the same tree, and so records nothing itself.
    pub fn are_taken_by_outer_run(&self) -> bool {
        self.0.outer_run.is_some() && self.0.outer_run == self.0.tree.writer()
    }

    /// Says, before a call's span ends, whether something that the run started goes on after it.
    pub fn set_background(&self, is_running: bool) {
        self.0.has_background.store(is_running, Ordering::Relaxed);
    }

    pub fn root(&self) -> &Path {
        &self.0.tree.root
    }

    /// Waits until no other run writes in the tree, and takes a checkpoint. After an error nothing may be written.
    pub async fn begin(&self, scope: &Scope, write: Write) -> Result<Span, Error> {
        self.begin_commands(scope, write, &[]).await
    }

    /// As [`Self::begin`], before shell lines are run. The files that they name are kept too, wherever they lie.
    pub async fn begin_commands(&self, scope: &Scope, write: Write, lines: &[String]) -> Result<Span, Error> {
        let _waiting = scope.heartbeat.waiting();
        let write = Arc::new(write);
        let mut announced = None;
        loop {
            let tracked = self.0.tracked.clone().await;
            let own = self.clone();
            let write = write.clone();
            let folder = scope.place.cwd.clone();
            let lines = lines.to_vec();
            let attempt = move || {
                let attempt = own.try_begin(&tracked, write)?;
                if matches!(attempt, Attempt::Begun(_)) {
                    lines.iter().try_for_each(|line| own.0.keep_mentioned(&folder, line))?;
                }
                Ok::<_, Error>(attempt)
            };
            match blocking(attempt).await? {
                Attempt::Begun(span) => return Ok(span),
                Attempt::HeldBy(_) if self.are_taken_by_outer_run() => {
                    return Ok(Span { checkpoints: self.clone(), write: None });
                }
                Attempt::HeldBy(Some(run)) if announced.as_ref() != Some(&run) => {
                    scope.note(format!("Waiting for run {run}, which is writing in this tree."));
                    announced = Some(run);
                }
                Attempt::HeldBy(_) => {}
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// As [`Self::begin`], but only if the run has written already. It never waits for another.
    pub async fn begin_if_writing(&self, scope: &Scope) -> Option<Span> {
        let own = self.clone();
        let is_writing =
            blocking(move || lock(&own.0.state).session.as_ref().is_some_and(Session::is_locked));
        if is_writing.await { self.begin(scope, Write::default()).await.ok() } else { None }
    }

    fn try_begin(&self, tracked: &[PathBuf], write: Arc<Write>) -> Result<Attempt, Error> {
        let mut state = lock(&self.0.state);
        let session = match &mut state.session {
            Some(session) => session,
            empty => {
                let session = empty.insert(Session::open(self.0.tree.clone(), tracked, &self.0.env)?);
                let inner = Arc::downgrade(&self.0);
                let tree_lock = Arc::downgrade(&session.lock);
                let watcher = session.scanner.watcher.clone();
                std::thread::spawn(move || follow(&inner, &tree_lock, watcher.as_deref()));
                session
            }
        };
        let is_first = !session.is_locked();
        if is_first && !session.try_lock()? {
            return Ok(Attempt::HeldBy(session.tree.writer()));
        }
        let begun = self.0.begin(&mut state, &write, is_first);
        if let (Err(_), true, Some(session)) = (&begun, is_first, &mut state.session) {
            drop(session.unlock());
        }
        begun?;
        state.open.push(write.clone());
        Ok(Attempt::Begun(Span { checkpoints: self.clone(), write: Some(write) }))
    }

    /// Lets other runs write in the tree. All that this one changed is then on the disk.
    pub async fn release(&self) {
        let inner = self.0.clone();
        blocking(move || {
            let mut state = lock(&inner.state);
            let is_due = state.behind || !state.open.is_empty();
            let recorded =
                if is_due { inner.record(&mut state, &BTreeSet::new(), Author::Run) } else { Ok(()) };
            state.open.clear();
            // After a failure the lock's file stays as it is, and the next holder settles the rest.
            let session = state.session.take();
            inner.warn_of(recorded.and_then(|()| session.map_or(Ok(()), |mut session| session.unlock())));
        })
        .await;
    }
}

impl Inner {
    fn calls(&self) -> u32 {
        self.journal.ledger(|ledger| ledger.calls)
    }

    /// Whose a change is that no write of the run's made.
    fn outsider(&self) -> Author {
        if self.has_background.load(Ordering::Relaxed) { Author::Either } else { Author::User }
    }

    fn begin(&self, state: &mut State, write: &Write, is_first: bool) -> Result<(), Error> {
        let is_between_calls = is_first || (state.open.is_empty() && !state.behind);
        let author = if is_between_calls { self.outsider() } else { Author::Run };
        self.record(state, &BTreeSet::new(), author)?;
        let Some(session) = &mut state.session else { return Ok(()) };
        session.take_in(&write.files)?;
        session.store.sync()?;
        let files = state.open.iter().flat_map(|open| &open.files).chain(&write.files).cloned().collect();
        session.with_lock(|lock| {
            if is_first {
                lock.claim(&self.journal.id)?;
            }
            // The call is about to be recorded as started.
            lock.begin_call(self.calls() + 1, &files)
        })
    }

    /// Takes a checkpoint, and warns of what `undo` cannot bring back.
    fn record(&self, state: &mut State, named: &BTreeSet<PathBuf>, author: Author) -> Result<(), Error> {
        self.checkpoint(state, named, author)?;
        let changes: Vec<Change> = std::mem::take(&mut state.unjudged).into_values().collect();
        for path in losses(&self.tree.root, &changes) {
            let path = path.display();
            let text =
                format!("The run changed or deleted {path}, which is too large for `undo` to bring back.");
            drop(self.journal.record(Event::Warning { text }));
        }
        Ok(())
    }

    /// Gives what changed since the last checkpoint to `author`.
    fn checkpoint(&self, state: &mut State, named: &BTreeSet<PathBuf>, author: Author) -> Result<(), Error> {
        let Some(session) = &mut state.session else { return Ok(()) };
        let run = &self.journal.id;
        state.behind = author == Author::Run;
        let changes = session.checkpoint(named, state.afresh, |recording, changes| {
            // What the tree was before the run first wrote is of no interest.
            if state.afresh && !recording.store.has_changes(run)? {
                changes.clear();
            }
            for change in changes.iter_mut() {
                let is_meant = |write: &Arc<Write>| write.files.contains(&change.path);
                change.deliberate = change.before.is_none() && state.open.iter().any(is_meant);
                // A file that takes a folder's place also does away with the empty folders in it.
                let may_have = |write: &Arc<Write>| {
                    !write.is_exact
                        || covers(&write.files, &change.path)
                        || change.path.ancestors().any(|path| write.files.contains(path))
                };
                let is_elsewhere = !state.open.is_empty() && !state.open.iter().any(may_have);
                change.author =
                    if is_elsewhere && !covers(named, &change.path) { self.outsider() } else { author };
            }
            changes.retain(is_worth_recording);
            recording.store.add_changes(run, self.calls(), changes)
        })?;
        state.afresh = false;
        state.behind = false;
        for change in changes {
            let after = change.after.clone();
            state.unjudged.entry(change.path.clone()).or_insert(change).after = after;
        }
        Ok(())
    }

    fn end(&self, write: &Arc<Write>, mut files: BTreeSet<PathBuf>) -> Result<(), Error> {
        let mut state = lock(&self.state);
        let Some(index) = state.open.iter().position(|open| Arc::ptr_eq(open, write)) else { return Ok(()) };
        files.extend(write.files.iter().chain(&state.mentioned).cloned());
        let recorded = self.record(&mut state, &files, Author::Run);
        state.open.remove(index);
        recorded?;
        let is_last = state.open.is_empty();
        if is_last {
            state.mentioned.clear();
        }
        match &mut state.session {
            Some(session) if is_last && self.shares_tree => session.unlock(),
            Some(session) if is_last => session.with_lock(Lock::end_call),
            _ => Ok(()),
        }
    }

    fn keep_mentioned(&self, folder: &Path, line: &str) -> Result<(), Error> {
        let mentions = mentions::find(&self.tree.root, folder, line);
        let mut state = lock(&self.state);
        let Some(session) = state.session.as_mut().filter(|_| !mentions.is_empty()) else { return Ok(()) };
        let files = session.keep_mentioned(&self.journal.id, mentions)?;
        session.store.sync()?;
        state.mentioned.extend(files);
        Ok(())
    }

    fn warn_of(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            let text = format!("A checkpoint failed, so `undo` may miss some of the run's changes. {error}");
            drop(self.journal.record(Event::Warning { text }));
        }
    }
}

/// What the run changed or deleted that was not kept, unless it only moved it or a tool can make it again.
fn losses<'a>(root: &'a Path, changes: &'a [Change]) -> impl Iterator<Item = &'a PathBuf> {
    let identity = |change: &Change| disk::entry_at(root, &change.path).map(|about| Entry::unkept(&about));
    let present = LazyCell::new(move || changes.iter().filter_map(identity).collect::<HashSet<Entry>>());
    let is_still_there = move |entry: &Entry| present.contains(entry);
    let is_loss = move |change: &&Change| {
        let matters = match change.class {
            Class::Source | Class::Ignored => true,
            // Every build overwrites its output.
            Class::Build => change.after.is_none(),
            Class::Git | Class::Generated => false,
        };
        change.author == Author::Run
            && matters
            && change.before.as_ref().is_some_and(|before| before.is_unkept() && !is_still_there(before))
    };
    changes.iter().filter(is_loss).map(|change| &change.path).take(20)
}

/// Writes down what changes while a call runs, for whoever finds the lock after a kill. Ends with the session.
fn follow(inner: &Weak<Inner>, tree_lock: &Weak<Mutex<Option<Lock>>>, watcher: Option<&Watcher>) {
    let mut last_change: Option<Instant> = None;
    let mut still = STILL;
    loop {
        let longest = if last_change.is_some() { TICK } else { STILL };
        let changed = watcher.map(|watcher| watcher.wait(longest)).unwrap_or_else(|| {
            std::thread::sleep(TICK);
            BTreeSet::from([PathBuf::new()])
        });
        let Some(tree_lock) = tree_lock.upgrade() else { return };
        if !changed.is_empty() {
            last_change = Some(Instant::now());
        }
        // A new folder is not watched until the next checkpoint, so the time is renewed until then.
        if last_change.is_some() && !lock(&tree_lock).as_mut().is_some_and(|lock| lock.note(changed)) {
            last_change = None;
            still = STILL;
        }
        if last_change.take_if(|time| time.elapsed() >= still).is_some()
            && let Some(inner) = inner.upgrade()
        {
            let mut state = lock(&inner.state);
            still *= 2;
            if !state.open.is_empty() && !fault::pass("mid-call") {
                // What is gone now may be back by the end of the call, so nothing counts as lost yet.
                inner.warn_of(inner.checkpoint(&mut state, &BTreeSet::new(), Author::Run));
            }
        }
    }
}

impl Span {
    /// Takes the checkpoint after the write.
    pub async fn end(self) {
        self.end_with(BTreeSet::new()).await;
    }

    /// As [`Self::end`], where it has turned out to change these files too.
    pub async fn end_with(mut self, files: BTreeSet<PathBuf>) {
        let Some(write) = self.write.take() else { return };
        let inner = self.checkpoints.0.clone();
        blocking(move || inner.warn_of(inner.end(&write, files))).await;
        // While the model thinks, so that the next call seldom waits for the disk. That call sees any error.
        let inner = Arc::downgrade(&self.checkpoints.0);
        tokio::task::spawn_blocking(move || {
            inner
                .upgrade()
                .map(|inner| lock(&inner.state).session.as_ref().map(|session| session.store.sync()))
        });
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let (Some(write), Ok(runtime)) = (self.write.take(), tokio::runtime::Handle::try_current()) {
            let inner = Arc::downgrade(&self.checkpoints.0);
            runtime.spawn(async move {
                tokio::time::sleep(DYING).await;
                blocking(move || {
                    inner.upgrade().map(|inner| inner.warn_of(inner.end(&write, BTreeSet::new())))
                })
                .await;
            });
        }
    }
}
