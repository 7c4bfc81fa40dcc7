//! The submitter's side: putting tasks in the queue, and collecting their results.

use super::link::{Link, QueueError, unique};
use super::streams::{Generation, RESULTS, TASKS};
use super::{Answer, Assignment, VERSION};
use crate::batch::attempt::{AttemptContext, PreparedTask};
use crate::batch::output_folder::{OutputFolder, TICKET};
use crate::batch::record::{Outcome, Record};
use crate::batch::task::is_safe;
use crate::journal::store;
use crate::protocol::{Mode, Overrides, Problem, RunSpec, Status, is_id};
use crate::sys::lock;
use crate::sys::text::digest;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

/// How often the server is asked for new results when it had none.
const POLL: Duration = Duration::from_millis(100);

/// How often a task with no result is put in the queue again, if it is no longer there.
const REMINDER: Duration = Duration::from_mins(1);

/// The same just after a loss, when a worker may still drop the task for lack of its files. It then doubles.
const FIRST_REMINDER: Duration = Duration::from_secs(3);

/// How often a task is run again because the server lost its result's objects.
const MOST_LOSSES: usize = 3;

/// Kept in the batch's folder until the batch has ended, so that the same command finds the same tasks.
#[derive(Serialize, Deserialize)]
struct Submission {
    version: u32,
    batch: String,
}

/// Who waits for each result, by its subject.
type Waiting = Mutex<HashMap<String, oneshot::Sender<Bytes>>>;

pub struct Submitter {
    link: Arc<Link>,
    batch: String,
    ticket: PathBuf,
    /// The packs that the server has.
    sent: tokio::sync::Mutex<HashSet<(Generation, String)>>,
    waiting: Arc<Waiting>,
    /// Cancelled once the task that was started last is in the queue.
    last_queued: Mutex<Option<CancellationToken>>,
    _collector: AbortOnDropHandle<()>,
}

/// A task's place in the order of the queue. Tasks are made ready side by side, but go in one after another.
pub(in crate::batch) struct Turn {
    submitter: Arc<Submitter>,
    previous_queued: Option<CancellationToken>,
    /// Lets the next task in when it is dropped.
    queued: Option<DropGuard>,
}

impl Turn {
    /// The outcome is `Pending` if the batch stopped first, or the queue failed.
    pub async fn carry_out(
        mut self,
        prepared: &PreparedTask,
        context: &AttemptContext,
        patches: &[(String, PathBuf)],
    ) -> Outcome {
        let submitter = self.submitter.clone();
        // Not the tree: the user may edit it while the submitter is away.
        let before = patches.iter().map(|(_, file)| digest(std::fs::read(file).unwrap_or_default()));
        let identity = format!("{}{}", prepared.task.fingerprint, before.collect::<String>());
        let key = format!("{}.{}", submitter.batch, &digest(identity)[..32]);
        let outcome = submitter.outcome(prepared, context, &key, &mut self);
        let outcome = context.stop.run_until_cancelled(outcome).await;
        outcome.unwrap_or_else(|| Err(QueueError::other("it was left"))).unwrap_or_else(|error| {
            let why = error.to_string();
            let why = format!("The queue failed on `{}`: {}.", prepared.task.id, why.trim_end_matches('.'));
            Outcome::unrun(&prepared.task.id, Status::Pending, why)
        })
    }

    /// Does `work` after the tasks before this one are in the queue, and then lets the next in.
    async fn take<T>(&mut self, work: impl Future<Output = T>) -> T {
        if let Some(previous) = &self.previous_queued {
            previous.cancelled().await;
        }
        let _queued = self.queued.take();
        work.await
    }
}

impl Submitter {
    pub(in crate::batch) fn start(link: Link, out: &OutputFolder) -> Result<Arc<Self>, Problem> {
        let ticket = out.folder.join(TICKET);
        let earlier = serde_json::from_slice::<Submission>(&std::fs::read(&ticket).unwrap_or_default()).ok();
        let earlier = earlier.filter(|earlier| earlier.version == VERSION && is_id(&earlier.batch));
        let own = earlier.unwrap_or_else(|| Submission { version: VERSION, batch: unique() });
        out.write(TICKET, &serde_json::to_vec(&own).unwrap_or_default()).map_err(|error| {
            Problem::new(format!("Cannot write {}: {error}.", ticket.display()), "Check the free space.")
        })?;
        let link = Arc::new(link);
        let waiting = Arc::<Waiting>::default();
        let collector =
            tokio::spawn(collect(link.clone(), format!("{RESULTS}.{}.*", own.batch), waiting.clone()));
        let _collector = AbortOnDropHandle::new(collector);
        Ok(Arc::new(Self {
            link,
            batch: own.batch,
            ticket,
            sent: Default::default(),
            waiting,
            last_queued: Mutex::default(),
            _collector,
        }))
    }

    pub(in crate::batch) fn next_turn(self: &Arc<Self>) -> Turn {
        let queued = CancellationToken::new();
        let previous_queued = lock(&self.last_queued).replace(queued.clone());
        Turn { submitter: self.clone(), previous_queued, queued: Some(queued.drop_guard()) }
    }

    async fn outcome(
        &self,
        prepared: &PreparedTask,
        context: &AttemptContext,
        key: &str,
        turn: &mut Turn,
    ) -> Result<Outcome, QueueError> {
        let mut losses = 0;
        loop {
            let reminder = if losses == 0 { REMINDER } else { FIRST_REMINDER };
            let answer = self.answer(prepared, context, key, turn, reminder).await?;
            match self.fetch(prepared, context, &answer).await {
                Err(QueueError::ObjectLost(_)) if losses < MOST_LOSSES => {
                    self.link.forget_result(key).await?
                }
                outcome => return outcome,
            }
            losses += 1;
        }
    }

    /// Keeps the task in the queue until it has a result.
    async fn answer(
        &self,
        prepared: &PreparedTask,
        context: &AttemptContext,
        key: &str,
        turn: &mut Turn,
        mut reminder: Duration,
    ) -> Result<Bytes, QueueError> {
        let (sender, mut answer) = oneshot::channel();
        lock(&self.waiting).insert(format!("{RESULTS}.{key}"), sender);
        let mut generations = self.link.generation();
        let mut last_sent = None;
        loop {
            let generation = *generations.borrow_and_update();
            if let Some(answer) = self.link.result(key).await? {
                turn.take(async {}).await;
                return Ok(answer);
            }
            let message = match last_sent.take() {
                Some((made_for, message)) if made_for == generation => message,
                _ => self.assignment(prepared, context, generation).await?,
            };
            turn.take(self.link.publish_once(&format!("{TASKS}.{key}"), &message)).await?;
            last_sent = Some((generation, message));
            tokio::select! {
                answer = &mut answer => return answer.map_err(QueueError::other),
                Ok(()) = generations.changed() => reminder = FIRST_REMINDER,
                () = sleep(reminder) => reminder = REMINDER.min(2 * reminder),
            }
        }
    }

    /// Uploads what the task needs, and gives the message that names it.
    async fn assignment(
        &self,
        prepared: &PreparedTask,
        context: &AttemptContext,
        generation: Generation,
    ) -> Result<Bytes, QueueError> {
        let PreparedTask { task, services, tree, .. } = prepared;
        let snapshots = tree.snapshot.as_ref().zip(context.base.as_ref());
        let (snapshot, base) = snapshots.ok_or_else(|| QueueError::other("it has no snapshot"))?;
        let pack = format!("{}-{snapshot}", self.batch);
        let mut sent = self.sent.lock().await;
        if !sent.contains(&(generation, pack.clone())) && !self.link.has(&pack).await {
            let (_folder, file) = tree.workspace.pack(snapshot).await.map_err(QueueError::other)?;
            self.link.put_file(&pack, &file).await?;
        }
        sent.insert((generation, pack.clone()));
        drop(sent);

        let mut prelude = None;
        if base != snapshot {
            let patch = tree.workspace.patch(snapshot, base).await.map_err(QueueError::other)?;
            prelude = self.link.put(&patch).await?;
        }
        let mut pictures = Vec::new();
        for picture in &task.pictures {
            pictures.extend(self.link.put(&std::fs::read(picture).map_err(QueueError::other)?).await?);
        }
        let given = &task.run_spec.overrides;
        let permissions = &services.config.settings.permissions;
        let overrides = Overrides {
            model: given.model.clone(),
            effort: given.effort,
            // With no mode chosen, the worker's own holds.
            permissions: Some(permissions.mode)
                .filter(|mode| *mode != Mode::Ask || given.permissions.is_some()),
            desktop: given.desktop,
            wait_for_model: given.wait_for_model,
            cache: given.cache,
            ..Overrides::default()
        };
        let place = tree.workspace.place();
        let assignment = Assignment {
            version: VERSION,
            id: task.id.clone(),
            run_spec: RunSpec { overrides, ..task.run_spec.clone() },
            retries: task.retries.unwrap_or(0),
            folder: prepared.inside.clone(),
            working: place.cwd.strip_prefix(&place.root).map(Into::into).unwrap_or_default(),
            setup: prepared.setup.clone(),
            deny: permissions.deny.clone(),
            snapshot: snapshot.clone(),
            pack,
            prelude,
            pictures,
        };
        serde_json::to_vec(&assignment).map(Into::into).map_err(QueueError::other)
    }

    async fn fetch(
        &self,
        prepared: &PreparedTask,
        context: &AttemptContext,
        answer: &[u8],
    ) -> Result<Outcome, QueueError> {
        let answer = serde_json::from_slice::<Answer>(answer).ok().filter(|answer| answer.version == VERSION);
        let answer = answer.ok_or_else(|| {
            QueueError::other("a worker of another version answered. Use one crewhand everywhere")
        })?;
        let mut record: Record = serde_json::from_slice(&self.link.get(&answer.record).await?)
            .map_err(|error| format!("The worker's result cannot be read: {error}."))?;
        record.id = prepared.task.id.clone();
        record.applied = false;
        let patch = match &answer.patch {
            Some(name) => self.link.get(name).await?,
            None => Vec::new(),
        };
        if let Some(name) = answer.journal.filter(|_| is_safe(&record.result.run)) {
            let folder = context.journals.join(&record.result.run);
            std::fs::create_dir_all(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
            self.link.get_file(&name, &folder.join(store::FILE)).await?;
        }
        context.meter.add(record.result.usage);
        Ok(Outcome { record, patch })
    }

    /// Takes back the tasks that no worker has finished, unless the submitter may come back for them.
    /// Returns what the user should know.
    pub(in crate::batch) async fn end(&self, may_return: bool) -> Option<String> {
        if may_return {
            return Some(
                "Workers go on with the tasks in the queue. The same command collects the results.".into(),
            );
        }
        drop(std::fs::remove_file(&self.ticket));
        let purged = self.link.streams.tasks.purge().filter(format!("{TASKS}.{}.*", self.batch)).await;
        purged.err().map(|error| format!("Any tasks left in the queue could not be taken back: {error}."))
    }
}

/// Each request stands alone, so a server that restarts loses nothing of this.
async fn collect(link: Arc<Link>, subjects: String, waiting: Arc<Waiting>) {
    let mut generations = link.generation();
    let mut next = 1;
    loop {
        if generations.has_changed().unwrap_or(false) {
            generations.mark_unchanged();
            next = 1;
        }
        match link.streams.results.get_first_raw_message_by_subject(&subjects, next).await {
            Ok(message) => {
                next = message.sequence + 1;
                drop(lock(&waiting).remove(message.subject.as_str()).map(|task| task.send(message.payload)));
            }
            Err(_) => sleep(POLL).await,
        }
    }
}
