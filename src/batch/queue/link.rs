//! The connection to NATS, and the few things that submitters and workers ask of it.

use crate::batch::{News, Tell};
use crate::protocol::{Env, Problem, Secrets};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::object_store::{self, ObjectStore};
use async_nats::jetstream::stream::{self, LastRawMessageErrorKind, RetentionPolicy, Stream};
use async_nats::{ConnectOptions, Event, ServerAddr, jetstream};
use bytes::Bytes;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

pub const TASKS: &str = "crewhand.tasks";
pub const RESULTS: &str = "crewhand.results";
const CONSUMER: &str = "workers";
const BUCKET: &str = "crewhand";

/// A task whose worker has been silent for this long is given to another.
pub const SILENCE: Duration = Duration::from_secs(10);

/// How long the server keeps tasks and results. Objects stay twice as long.
const KEPT: Duration = Duration::from_hours(7 * 24);

/// How long a request is tried again before the server counts as gone.
const PATIENCE: Duration = Duration::from_mins(10);

/// Masking a shorter password would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

const TRANSFERS: usize = 16;

type Failure = async_nats::Error;

/// Where the server is. It has no `Debug`, because it may hold a password.
#[derive(Clone)]
pub struct Address {
    servers: Vec<ServerAddr>,
    access: Access,
    user: Option<(String, String)>,
    token: Option<String>,
}

/// The files that the server may ask for.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "With --queue")]
pub struct Access {
    /// A NATS credentials file, or a file with an NKey seed
    #[arg(long, value_name = "FILE", requires = "queue")]
    queue_creds: Option<PathBuf>,
    /// Require TLS, and trust these certificate authorities in place of the system's
    #[arg(long, value_name = "FILE", requires = "queue")]
    queue_ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires_all = ["queue", "queue_key"])]
    queue_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "queue_cert")]
    queue_key: Option<PathBuf>,
}

pub struct Link {
    context: jetstream::Context,
    pub tasks: Stream,
    pub results: Stream,
    pub consumer: PullConsumer,
    objects: ObjectStore,
    transfers: Semaphore,
}

impl Address {
    /// The variables that a run's commands must not see.
    pub const VARIABLES: [&str; 3] = ["NATS_USER", "NATS_PASSWORD", "NATS_TOKEN"];

    /// `urls` is one, or several with commas between them.
    pub fn new(urls: &str, access: Access, env: &Env, secrets: &Secrets) -> Result<Self, Problem> {
        let bad =
            || Problem::new("--queue is not the URL of a NATS server.", "Give one such as nats://host:4222.");
        let servers =
            urls.split(',').map(|url| url.trim().parse::<ServerAddr>().ok().filter(|_| !url.is_empty()));
        let servers: Vec<ServerAddr> = servers.collect::<Option<_>>().ok_or_else(bad)?;
        let variable = |name| env.get(name).map(str::to_owned);
        let (user, token) = match (servers[0].username().map(decoded), servers[0].password().map(decoded)) {
            (Some(user), Some(password)) => (Some((user, password)), None),
            (Some(token), None) => (None, Some(token)),
            _ => (variable("NATS_USER").zip(variable("NATS_PASSWORD")), variable("NATS_TOKEN")),
        };
        user.iter()
            .map(|(_, password)| password)
            .chain(&token)
            .filter(|key| key.len() >= SHORTEST_SECRET)
            .for_each(|key| secrets.add("NATS", key));
        Ok(Self { servers, access, user, token })
    }

    /// The files with keys in them.
    pub fn private_files(&self) -> Vec<PathBuf> {
        let files = [&self.access.queue_creds, &self.access.queue_key].into_iter().flatten();
        files.filter_map(|file| dunce::canonicalize(file).ok()).collect()
    }

    pub async fn connect(&self, tell: &Tell) -> Result<Link, Problem> {
        let server = format!("NATS at {}:{}", self.servers[0].host(), self.servers[0].port());
        let (tell, name) = (tell.clone(), server.clone());
        let options = self.options()?.name("crewhand").event_callback(move |event| {
            if matches!(event, Event::Disconnected) {
                tell(News::Note(&format!("Lost {name}. Connecting again.")));
            }
            async {}
        });
        let client = options.connect(&self.servers[..]).await.map_err(|error| {
            let fix = "Check that it is running, and the credentials and certificates that it asks for.";
            Problem::new(format!("Cannot connect to {server}: {error}."), fix)
        })?;
        let context = jetstream::new(client);
        // Processes that start together race to make the same streams.
        let opened = retry(Duration::from_secs(3), || Link::open(context.clone())).await;
        opened.map_err(|error| {
            let fix = "Start it with JetStream (`nats-server -js`), and let this user make streams.";
            Problem::new(format!("Cannot set up the queue on {server}: {error}."), fix)
        })
    }

    fn options(&self) -> Result<ConnectOptions, Problem> {
        let Access { queue_creds, queue_ca, queue_cert, queue_key } = self.access.clone();
        let mut options = ConnectOptions::new().require_tls(queue_ca.is_some() || queue_cert.is_some());
        if let Some(path) = queue_creds {
            let text = crate::config::read_text(&path)?;
            options = match text.trim() {
                seed if seed.starts_with("SU") => options.nkey(seed.into()),
                _ => options.credentials(&text).map_err(|error| {
                    let what = format!("--queue-creds {}: {error}.", path.display());
                    Problem::new(what, "Name a .creds file, or a file that holds only a user's seed.")
                })?,
            };
        }
        if let Some((user, password)) = self.user.clone() {
            options = options.user_and_password(user, password);
        }
        if let Some((certificate, key)) = queue_cert.zip(queue_key) {
            options = options.add_client_certificate(certificate, key);
        }
        let options = queue_ca.into_iter().fold(options, ConnectOptions::add_root_certificates);
        Ok(self.token.clone().into_iter().fold(options, ConnectOptions::token))
    }
}

/// A part of a URL, with its `%XX` undone.
fn decoded(part: &str) -> String {
    let query = format!("part:?={}", part.replace('+', "%2B").replace('&', "%26"));
    let url = reqwest::Url::parse(&query).ok();
    url.and_then(|url| Some(url.query_pairs().next()?.1.into_owned())).unwrap_or_else(|| part.into())
}

impl Link {
    /// What an operator has made beforehand, with replicas say, is used as it is.
    async fn open(context: jetstream::Context) -> Result<Self, Failure> {
        let stream = |subject: &str, retention| stream::Config {
            name: subject.replace('.', "_").to_uppercase(),
            subjects: vec![format!("{subject}.>")],
            retention,
            max_age: KEPT,
            ..Default::default()
        };
        let tasks = context.get_or_create_stream(stream(TASKS, RetentionPolicy::WorkQueue)).await?;
        let results = context.get_or_create_stream(stream(RESULTS, RetentionPolicy::Limits)).await?;
        let workers = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_wait: SILENCE,
            max_ack_pending: -1,
            max_waiting: 10_000,
            ..Default::default()
        };
        let consumer = tasks.get_or_create_consumer(CONSUMER, workers).await?;
        let objects = match context.get_object_store(BUCKET).await {
            Ok(objects) => objects,
            Err(_) => {
                let bucket =
                    object_store::Config { bucket: BUCKET.into(), max_age: 2 * KEPT, ..Default::default() };
                context.create_object_store(bucket).await?
            }
        };
        Ok(Self { context, tasks, results, consumer, objects, transfers: Semaphore::new(TRANSFERS) })
    }

    /// Publishes unless the subject holds a message already.
    pub async fn publish_once(&self, subject: &str, payload: &Bytes) -> Result<(), String> {
        let limit = self.context.client().server_info().max_payload;
        if limit > 0 && payload.len() + 200 > limit {
            return Err(format!("it is over the server's `max_payload` of {limit} bytes"));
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
    pub async fn result(&self, key: &str) -> Result<Option<Bytes>, String> {
        self.patiently(|| async {
            match self.results.get_last_raw_message_by_subject(&format!("{RESULTS}.{key}")).await {
                Ok(message) => Ok(Some(message.payload)),
                Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
                Err(error) => Err(error.into()),
            }
        })
        .await
    }

    pub async fn has(&self, name: &str) -> bool {
        self.objects.info(name).await.is_ok_and(|info| !info.deleted)
    }

    /// Stores the bytes under a new name, if there are any.
    pub async fn put(&self, bytes: &[u8]) -> Result<Option<String>, String> {
        if bytes.is_empty() {
            return Ok(None);
        }
        let name = unique();
        self.patiently(|| async { self.upload(&name, &mut &*bytes).await }).await?;
        Ok(Some(name))
    }

    pub async fn put_file(&self, name: &str, path: &Path) -> Result<(), String> {
        self.patiently(|| async { self.upload(name, &mut File::open(path).await?).await }).await
    }

    async fn upload(&self, name: &str, mut from: &mut (dyn AsyncRead + Unpin + Send)) -> Result<(), Failure> {
        self.objects.put(name, &mut from).await?;
        Ok(())
    }

    pub async fn get(&self, name: &str) -> Result<Vec<u8>, String> {
        let get = || async {
            let mut bytes = Vec::new();
            Ok(self.download(name, &mut bytes).await?.map(|()| bytes))
        };
        self.patiently(get).await?
    }

    pub async fn get_file(&self, name: &str, path: &Path) -> Result<(), String> {
        self.patiently(|| async { self.download(name, &mut File::create(path).await?).await }).await?
    }

    /// The inner error is one that another try cannot mend.
    async fn download(
        &self,
        name: &str,
        to: &mut (dyn AsyncWrite + Unpin + Send),
    ) -> Result<Result<(), String>, Failure> {
        let mut object = match self.objects.get(name).await {
            Err(error) if error.kind() == object_store::GetErrorKind::NotFound => {
                return Ok(Err(format!("the server no longer has the object {name}")));
            }
            object => object?,
        };
        let mut chunk = vec![0; 64 << 10];
        while let read @ 1.. = timeout(SILENCE, object.read(&mut chunk)).await?? {
            to.write_all(&chunk[..read]).await?;
        }
        to.flush().await?;
        Ok(Ok(()))
    }

    async fn patiently<T, F>(&self, request: impl Fn() -> F) -> Result<T, String>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let _turn = self.transfers.acquire().await;
        retry(PATIENCE, request).await.map_err(|error| error.to_string())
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
