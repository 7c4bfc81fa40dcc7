//! The connection to NATS, and the few things that submitters and workers ask of it.

use super::health;
use super::streams::{Generation, RESULTS, SILENCE, Streams};
use crate::batch::Notify;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::object_store;
use async_nats::jetstream::stream::LastRawMessageErrorKind;
use async_nats::{Client, jetstream};
use bytes::Bytes;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

/// How long a request is tried again before the server counts as gone.
const PATIENCE: Duration = Duration::from_mins(10);

/// How long the first request is. Processes that start together race to make the same streams, and
/// a cluster may be electing a leader.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const FIRST_PATIENCE_IN_A_CLUSTER: Duration = Duration::from_secs(30);

const TRANSFERS: usize = 16;

type Failure = async_nats::Error;

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    /// The object went with the server's store, so its task has to be queued again.
    #[error("the server no longer has the object {0}")]
    ObjectLost(String),
    #[error("{0}")]
    Other(String),
}

impl QueueError {
    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<String> for QueueError {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

pub struct Link {
    context: jetstream::Context,
    pub streams: Streams,
    generation: watch::Receiver<Generation>,
    transfers: Semaphore,
    _monitor: AbortOnDropHandle<()>,
}

impl Link {
    /// `server` is its name in messages.
    pub(super) async fn open(client: Client, server: String, tell: Notify) -> Result<Self, Failure> {
        let is_cluster = client.server_info().cluster.is_some();
        let patience = if is_cluster { FIRST_PATIENCE_IN_A_CLUSTER } else { FIRST_PATIENCE };
        let context = jetstream::new(client);
        let streams = retry(patience, || Streams::provide(&context)).await?;
        streams.replicate(&context).await;
        let (sender, generation) = watch::channel(streams.generation);
        let monitor = tokio::spawn(health::monitor(context.clone(), sender, server, tell));
        let transfers = Semaphore::new(TRANSFERS);
        Ok(Self { context, streams, generation, transfers, _monitor: AbortOnDropHandle::new(monitor) })
    }

    /// Changes whenever a stream was lost and has been made again.
    pub fn generation(&self) -> watch::Receiver<Generation> {
        self.generation.clone()
    }

    /// Publishes unless the subject holds a message already.
    pub async fn publish_once(&self, subject: &str, payload: &Bytes) -> Result<(), QueueError> {
        let limit = self.context.client().server_info().max_payload;
        if limit > 0 && payload.len() + 200 > limit {
            return Err(format!("it is over the server's `max_payload` of {limit} bytes").into());
        }
        self.patiently(|| async {
            let message = PublishMessage::build().payload(payload.clone()).expected_last_subject_sequence(0);
            match self.context.send_publish(subject.to_owned(), message).await?.await {
                Err(error) if error.kind() != PublishErrorKind::WrongLastSequence => Err(error.into()),
                _ => Ok(()),
            }
        })
        .await
    }

    /// `key` is the part of a task's subject that its result's shares.
    pub async fn result(&self, key: &str) -> Result<Option<Bytes>, QueueError> {
        self.patiently(|| async {
            match self.streams.results.get_last_raw_message_by_subject(&format!("{RESULTS}.{key}")).await {
                Ok(message) => Ok(Some(message.payload)),
                Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
                Err(error) => Err(error.into()),
            }
        })
        .await
    }

    /// Removes a result, so that the task can have another.
    pub async fn forget_result(&self, key: &str) -> Result<(), QueueError> {
        self.patiently(|| async {
            self.streams.results.purge().filter(format!("{RESULTS}.{key}")).await?;
            Ok(())
        })
        .await
    }

    /// Whether the queue still holds this message. An acknowledgement names a message only by its number,
    /// which in a stream that was made again is another task's.
    pub async fn holds(&self, message: &jetstream::Message) -> bool {
        let Ok(info) = message.info() else { return false };
        let stored = self.streams.tasks.get_raw_message(info.stream_sequence).await;
        stored.is_ok_and(|stored| stored.subject == message.subject)
    }

    pub async fn has(&self, name: &str) -> bool {
        self.streams.objects.info(name).await.is_ok_and(|info| !info.deleted)
    }

    /// Stores the bytes under a new name, if there are any.
    pub async fn put(&self, bytes: &[u8]) -> Result<Option<String>, QueueError> {
        if bytes.is_empty() {
            return Ok(None);
        }
        let name = unique();
        self.patiently(|| async { self.upload(&name, &mut &*bytes).await }).await?;
        Ok(Some(name))
    }

    pub async fn put_file(&self, name: &str, path: &Path) -> Result<(), QueueError> {
        self.patiently(|| async { self.upload(name, &mut File::open(path).await?).await }).await
    }

    async fn upload(&self, name: &str, mut from: &mut (dyn AsyncRead + Unpin + Send)) -> Result<(), Failure> {
        self.streams.objects.put(name, &mut from).await?;
        Ok(())
    }

    pub async fn get(&self, name: &str) -> Result<Vec<u8>, QueueError> {
        let tries = AtomicU32::new(0);
        let get = || async {
            let mut bytes = Vec::new();
            Ok(self.download(name, &mut bytes, &tries).await?.map(|()| bytes))
        };
        self.patiently(get).await?
    }

    pub async fn get_file(&self, name: &str, path: &Path) -> Result<(), QueueError> {
        let tries = AtomicU32::new(0);
        self.patiently(|| async { self.download(name, &mut File::create(path).await?, &tries).await }).await?
    }

    /// The inner error is one that another try cannot mend.
    async fn download(
        &self,
        name: &str,
        to: &mut (dyn AsyncWrite + Unpin + Send),
        tries: &AtomicU32,
    ) -> Result<Result<(), QueueError>, Failure> {
        let mut object = match self.streams.objects.get(name).await {
            Err(error) if error.kind() == object_store::GetErrorKind::NotFound => {
                return Ok(Err(QueueError::ObjectLost(name.into())));
            }
            object => object?,
        };
        let mut chunk = vec![0; 64 << 10];
        // A cluster may hand the download to a server that has died, so the first tries are given up early.
        let mut patience =
            SILENCE.min(Duration::from_secs(1 + u64::from(tries.fetch_add(1, Ordering::Relaxed))));
        while let read @ 1.. = timeout(patience, object.read(&mut chunk)).await?? {
            patience = SILENCE;
            to.write_all(&chunk[..read]).await?;
        }
        to.flush().await?;
        Ok(Ok(()))
    }

    async fn patiently<T, F>(&self, request: impl Fn() -> F) -> Result<T, QueueError>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let _turn = self.transfers.acquire().await;
        retry(PATIENCE, request).await.map_err(QueueError::other)
    }
}

async fn retry<T, F>(patience: Duration, request: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let deadline = Instant::now() + patience;
    loop {
        match Box::pin(request()).await {
            Err(error) if Instant::now() < deadline => tracing::debug!(%error, "asking NATS again"),
            result => return result,
        }
        sleep(Duration::from_millis(300)).await;
    }
}

/// A name for an object or a batch.
pub fn unique() -> String {
    format!("{:032x}", fastrand::u128(..))
}
