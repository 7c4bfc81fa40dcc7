//! A worker: it takes tasks from the queue and runs them with its own models, within its own permissions.

use super::link::{Link, QueueError};
use super::streams::{RESULTS, SILENCE, TASKS};
use super::{Answer, Assignment, VERSION};
use crate::batch::attempt::{AttemptContext, PreparedTask};
use crate::batch::record::Outcome;
use crate::batch::task::is_safe;
use crate::batch::tree::Tree;
use crate::batch::{BatchEvent, Notify, ServiceKey, Task};
use crate::journal::store;
use crate::process::Sandbox;
use crate::protocol::{DesktopChoice, Mode, Overrides, Problem, RunSpec, SnapshotId, Status};
use crate::run::Services;
use crate::workspace::{Slot, Workspace};
use async_nats::jetstream::{AckKind, Message};
use futures::{FutureExt, StreamExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A task that so many workers have died on, or given back, is failed.
const DELIVERIES: i64 = 10;

/// How long one request for a task waits.
const WAIT: Duration = Duration::from_secs(2);

/// How long a job rests after its endpoint failed, so that workers whose models answer get the tasks.
const REST: Duration = Duration::from_secs(2);

/// How many trees are kept that no task is using.
const IDLE_TREES: usize = 2;

pub struct Worker {
    link: Link,
    services: Services,
    /// The worker's own flags.
    flags: Overrides,
    /// Holds its trees and journals, and is emptied when it starts and ends.
    home: Slot,
    /// The last used is at the end.
    trees: Mutex<Vec<Received>>,
    tell: Notify,
    stop: CancellationToken,
}

/// A snapshot and a working folder, the tree made for them, and the folder that goes with it.
type Received = ((SnapshotId, PathBuf), Arc<Tree>, tempfile::TempDir);

impl Worker {
    pub async fn new(
        link: Link,
        services: Services,
        flags: Overrides,
        data: &Path,
        tell: Notify,
        stop: CancellationToken,
    ) -> Result<Arc<Self>, Problem> {
        let unusable =
            |error: &dyn ToString| Problem::new(error.to_string(), "Or set CREWHAND_HOME to another folder.");
        let data = dunce::canonicalize(data).map_err(|error| unusable(&error))?;
        let home = Slot::claim(&data.join("workers"), 1).map_err(|error| unusable(&error))?;
        home.empty().await.map_err(|error| unusable(&error))?;
        std::fs::create_dir(&home.root).map_err(|error| unusable(&error))?;
        Ok(Arc::new(Self { link, services, flags, home, trees: Mutex::default(), tell, stop }))
    }

    /// Works until it is stopped, and then gives back the tasks that it has.
    pub async fn run(
        self: Arc<Self>,
        jobs: usize,
        mut equip: impl AsyncFnMut(ServiceKey) -> Result<Services, Problem>,
    ) {
        let free = Arc::new(Semaphore::new(jobs));
        let running = TaskTracker::new();
        let serve = async {
            while let Ok(turn) = free.clone().acquire_owned().await {
                let message = self.next().await;
                let equipped = match self.accept(&message) {
                    Ok(assignment) => match equip(self.needs(&assignment)).await {
                        Ok(services) => Ok((assignment, services)),
                        Err(problem) => Err(problem.to_string()),
                    },
                    Err(why) => Err(why),
                };
                let worker = self.clone();
                running.spawn(async move {
                    worker.handle(message, equipped).await;
                    drop(turn);
                });
            }
        };
        self.stop.run_until_cancelled(serve).await;
        running.close();
        running.wait().await;
        drop(self.home.empty().await);
    }

    /// Asks for one task at a time, so that none waits here while another worker is idle.
    async fn next(&self) -> Message {
        loop {
            let asked = async {
                self.link
                    .streams
                    .consumer
                    .batch()
                    .max_messages(1)
                    .expires(WAIT)
                    .messages()
                    .await
                    .ok()?
                    .next()
                    .await
            };
            match timeout(2 * WAIT, asked).await {
                Ok(Some(Ok(message))) => return message,
                _ => sleep(Duration::from_millis(100)).await,
            }
        }
    }

    fn accept(&self, message: &Message) -> Result<Assignment, String> {
        let assignment = serde_json::from_slice::<Assignment>(&message.payload).ok();
        let stays_inside =
            |folder: &Path| folder.components().all(|part| matches!(part, Component::Normal(_)));
        let is_sound = |it: &Assignment| {
            it.version == VERSION
                && is_safe(&it.id)
                && it.snapshot.bytes().all(|byte| byte.is_ascii_hexdigit())
                && stays_inside(&it.folder)
                && stays_inside(&it.working)
        };
        if message.info().is_ok_and(|info| info.delivered > DELIVERIES) {
            return Err(format!("It was given to workers {DELIVERIES} times, and none finished it."));
        }
        assignment
            .filter(is_sound)
            .ok_or("The worker cannot read the task. Use one crewhand everywhere.".into())
    }

    /// A task may pick a model and narrow what it may do. All else is the worker's to say.
    fn needs(&self, assignment: &Assignment) -> ServiceKey {
        let asked = &assignment.run_spec.overrides;
        let own = self.flags.clone();
        let ceiling = self.services.config.settings.permissions.mode;
        let overrides = Overrides {
            model: asked.model.clone().or(own.model),
            effort: asked.effort.or(own.effort),
            permissions: Some(asked.permissions.map_or(ceiling, |mode| mode.min(ceiling))),
            desktop: asked.desktop.filter(|choice| *choice == DesktopChoice::Off).or(own.desktop),
            wait_for_model: asked.wait_for_model.or(own.wait_for_model),
            cache: asked.cache || own.cache,
            ..own
        };
        ServiceKey { overrides, deny: assignment.deny.clone() }
    }

    /// The message is acknowledged only once the server has a result for it.
    async fn handle(self: Arc<Self>, message: Message, equipped: Result<(Assignment, Services), String>) {
        let key = message.subject.strip_prefix(TASKS).unwrap_or_default().trim_start_matches('.');
        let alive = async {
            loop {
                sleep(SILENCE / 5).await;
                drop(message.ack_with(AckKind::Progress).await);
            }
        };
        let answered = tokio::select! {
            answered = Box::pin(self.answer(key, equipped)) => answered,
            never = alive => never,
        };
        let kind = match answered {
            // No worker could do a task whose files are lost. Its submitter queues it again, with them.
            Ok(Some(_)) | Err(QueueError::ObjectLost(_)) => AckKind::Ack,
            Ok(None) | Err(QueueError::Other(_)) => AckKind::Nak(None),
        };
        let acknowledge = async {
            if self.link.holds(&message).await {
                drop(message.double_ack_with(kind).await);
            }
        };
        drop(timeout(WAIT, acknowledge).await);
        if let Err(why) = &answered {
            (self.tell)(BatchEvent::Note(&format!("A task was given back: {why}.")));
        }
        if matches!(answered, Err(_) | Ok(Some(Status::ModelError))) {
            self.stop.run_until_cancelled(sleep(REST)).await;
        }
    }

    /// `None` if the worker was stopped first.
    async fn answer(
        self: &Arc<Self>,
        key: &str,
        equipped: Result<(Assignment, Services), String>,
    ) -> Result<Option<Status>, QueueError> {
        match self.stop.run_until_cancelled(self.link.result(key)).await.transpose()? {
            None => return Ok(None),
            Some(Some(_)) => return Ok(Some(Status::Skipped)),
            Some(None) => {}
        }
        let scratch = tempfile::tempdir_in(&self.home.root).map_err(|error| error.to_string())?;
        let id = equipped.as_ref().map_or("?", |(assignment, _)| &assignment.id).to_owned();
        (self.tell)(BatchEvent::Started(&id));
        let worker = self.clone();
        let folder = scratch.path().to_owned();
        let work = tokio::spawn(async move {
            let (assignment, services) = equipped?;
            worker.carry_out(assignment, services, folder).await
        });
        let outcome =
            work.await.unwrap_or_else(|error| Err(format!("crewhand crashed on it: {error}.").into()));
        let outcome = match outcome {
            Ok(outcome) if outcome.record.result.status != Status::Interrupted => outcome,
            Err(lost @ QueueError::ObjectLost(_)) => return Err(lost),
            Err(QueueError::Other(why)) if !self.stop.is_cancelled() => {
                Outcome::unrun(&id, Status::Failure, why)
            }
            _ => return Ok(None),
        };
        // Finished work is worth a short wait, even for a worker that is told to stop.
        tokio::select! {
            sent = self.send(key, &outcome, scratch.path()) => sent?,
            () = self.stop.cancelled().then(|()| sleep(SILENCE)) => return Ok(None),
        }
        (self.tell)(BatchEvent::Ended(&outcome.record));
        Ok(Some(outcome.record.result.status))
    }

    async fn send(
        &self,
        key: &str,
        Outcome { record, patch }: &Outcome,
        journals: &Path,
    ) -> Result<(), QueueError> {
        let line = serde_json::to_vec(record).unwrap_or_default();
        let journal = std::fs::read(journals.join(&record.result.run).join(store::FILE)).unwrap_or_default();
        let (record, patch, journal) =
            tokio::try_join!(self.link.put(&line), self.link.put(patch), self.link.put(&journal))?;
        let answer = Answer { version: VERSION, record: record.unwrap_or_default(), patch, journal };
        let answer = serde_json::to_vec(&answer).unwrap_or_default().into();
        self.link.publish_once(&format!("{RESULTS}.{key}"), &answer).await
    }

    async fn carry_out(
        &self,
        assignment: Assignment,
        services: Services,
        scratch: PathBuf,
    ) -> Result<Outcome, QueueError> {
        // No person has typed these here, so they run only where any command of an agent's could.
        let has_commands = assignment.setup.is_some() || !assignment.run_spec.checks.is_empty();
        let is_sandboxed = services.config.settings.permissions.mode == Mode::Auto && Sandbox::is_available();
        if has_commands && !is_sandboxed && self.services.config.settings.permissions.mode != Mode::Full {
            let why = "Its `check` or `setup` would run outside the sandbox, which this worker does not allow. \
                Give both the task and the worker `auto`, or start the worker with --permissions full.";
            return Ok(Outcome::unrun(&assignment.id, Status::Blocked, why));
        }
        let received = self.stop.run_until_cancelled(self.receive(&assignment, &scratch)).await;
        let (tree, base, pictures) =
            received.ok_or_else(|| QueueError::other("The worker was stopped."))??;
        let overrides = self.needs(&assignment).overrides;
        let Assignment { id, run_spec, retries, folder, setup, .. } = assignment;
        let task = Task {
            id,
            line: 0,
            run_spec: RunSpec { images: Vec::new(), overrides, ..run_spec },
            pictures,
            folder: tree.workspace.place().root.join(&folder),
            retries: Some(retries),
            fingerprint: String::new(),
            is_local: false,
        };
        let setup = setup.or(services.config.settings.setup.clone());
        let context =
            AttemptContext { base, journals: scratch, meter: Arc::default(), stop: self.stop.clone() };
        Ok(PreparedTask { task, services, tree, inside: folder, setup, has_files: false }
            .carry_out(&context)
            .await)
    }

    /// The tree, the snapshot that the task starts from, and its pictures.
    async fn receive(
        &self,
        assignment: &Assignment,
        scratch: &Path,
    ) -> Result<(Arc<Tree>, Option<SnapshotId>, Vec<PathBuf>), QueueError> {
        let failed = |error| match error {
            QueueError::Other(why) => format!("The worker could not get its files: {why}").into(),
            lost => lost,
        };
        let tree = self.tree(assignment).await.map_err(failed)?;
        let mut patches = Vec::new();
        if let Some(name) = &assignment.prelude {
            self.link.get_file(name, &scratch.join("prelude")).await.map_err(failed)?;
            patches.push(("the tasks before it".into(), scratch.join("prelude")));
        }
        let mut pictures = Vec::new();
        for (number, name) in assignment.pictures.iter().enumerate() {
            pictures.push(scratch.join(format!("picture-{number}")));
            self.link.get_file(name, &pictures[number]).await.map_err(failed)?;
        }
        let base = tree.after(&patches).await?;
        Ok((tree, base, pictures))
    }

    async fn tree(&self, assignment: &Assignment) -> Result<Arc<Tree>, QueueError> {
        let Assignment { snapshot, pack, working, .. } = assignment;
        let key = (snapshot.clone(), working.clone());
        let mut trees = self.trees.lock().await;
        let found = match trees.iter().position(|(known, ..)| *known == key) {
            Some(place) => trees.remove(place),
            None => {
                let idle = |tree: &Arc<Tree>| Arc::strong_count(tree) == 1;
                if trees.iter().filter(|(_, tree, _)| idle(tree)).count() >= IDLE_TREES {
                    trees.extract_if(.., |(_, tree, _)| idle(tree)).next();
                }
                let Services { spawner, env, .. } = &self.services;
                let folder = tempfile::tempdir_in(&self.home.root).map_err(QueueError::other)?;
                let [file, top, data] = ["pack", "project", "data"].map(|name| folder.path().join(name));
                self.link.get_file(pack, &file).await?;
                Workspace::unpack(spawner, env, &top, snapshot, &file).await.map_err(QueueError::other)?;
                let workspace = Workspace::open(spawner, env, &top, &data)
                    .await
                    .map_err(QueueError::other)?
                    .in_folder(working);
                (key, Arc::new(Tree::new(workspace, Some(snapshot.clone()))), folder)
            }
        };
        let tree = found.1.clone();
        trees.push(found);
        Ok(tree)
    }
}
