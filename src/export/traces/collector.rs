//! Posting spans with crewhand's HTTP client, and knowing whether the collector is worth waiting for.

use super::settings::Settings;
use crate::http::client as http;
use crate::protocol::Problem;
use crate::sys::{Env, lock};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use reqwest::{Client, RequestBuilder, Url};
use std::sync::{Arc, Condvar, Mutex, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;

/// The most that the end of the process waits for a collector which is slow.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Even a quick collector may take this long to answer, on a busy machine.
const SHORTEST_PATIENCE: Duration = Duration::from_millis(200);

/// The first answer from another machine also takes a look-up and the handshakes.
const FIRST_REMOTE_ANSWER: Duration = Duration::from_secs(1);

const ANSWER_LIMIT: usize = 64 << 10;

pub struct Collector {
    url: Url,
    timeout: Duration,
    exit_wait: Option<Duration>,
    env: Env,
    probed: Once,
    /// Made on the probe's or the exporter's thread, as reading the system's certificates takes a while.
    client: OnceLock<Result<Client, Problem>>,
    /// The exporter's thread has none.
    runtime: Handle,
    health: Mutex<Health>,
    health_changed: Condvar,
}

#[derive(Default)]
struct Health {
    /// When each request went out that no answer has followed, oldest first.
    unanswered: Vec<Instant>,
    /// The longest that an answer has taken.
    slowest: Option<Duration>,
    failures: u64,
    last_failure: Option<String>,
    is_flushed: bool,
}

impl Collector {
    pub fn new(settings: &Settings, env: &Env) -> Self {
        let trusting = |env: Env, path| env.with("CURL_CA_BUNDLE", path);
        Self {
            url: settings.url.clone(),
            timeout: settings.timeout,
            exit_wait: settings.exit_wait,
            probed: Once::new(),
            env: settings.certificate.iter().fold(env.clone(), trusting),
            client: OnceLock::new(),
            runtime: Handle::current(),
            health: Mutex::default(),
            health_changed: Condvar::new(),
        }
    }

    /// Opens the connection while the run works, and so learns before the exit whether the collector answers, and
    /// how soon. Any answer will do. Only the first call does anything.
    pub fn probe(self: &Arc<Self>) {
        self.probed.call_once(|| {
            let collector = self.clone();
            let probe = move || {
                let request = collector.client().ok()?.head(collector.url.clone());
                collector.runtime.block_on(collector.exchange(request)).ok()
            };
            drop(std::thread::Builder::new().spawn(probe));
        });
    }

    /// Runs `flush`, but stops waiting for it as soon as the collector fails or has been silent for too long.
    pub fn wait_for(self: &Arc<Self>, flush: impl FnOnce() + Send + 'static) -> Result<(), Problem> {
        let mut health = lock(&self.health);
        let failures = health.failures;
        let latest = Instant::now() + self.exit_wait.unwrap_or(LONGEST_WAIT);
        let collector = self.clone();
        drop(std::thread::Builder::new().spawn(move || {
            flush();
            collector.update(|health| health.is_flushed = true);
        }));
        while !health.is_flushed && health.failures == failures {
            let deadline = self.deadline(&health, latest);
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { break };
            health = self.health_changed.wait_timeout(health, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        let why = match &health.last_failure {
            Some(failure) => failure,
            None if health.is_flushed => return Ok(()),
            None => "it did not answer in time",
        };
        Err(Problem::new(
            format!("Spans may be missing from {}: {why}.", http::without_credentials(&self.url)),
            "Check the collector and the OTEL_EXPORTER_OTLP_* variables. OTEL_BSP_EXPORT_TIMEOUT gives a slow one more time.",
        ))
    }

    fn update(&self, change: impl FnOnce(&mut Health)) {
        change(&mut lock(&self.health));
        self.health_changed.notify_all();
    }

    /// When the exit stops waiting: once the oldest open request is overdue, and no later than `latest`.
    fn deadline(&self, health: &Health, latest: Instant) -> Instant {
        health.unanswered.first().map_or(latest, |sent| latest.min(*sent + self.patience(health)))
    }

    /// How long a request may go unanswered before the exit stops waiting for it.
    fn patience(&self, health: &Health) -> Duration {
        self.exit_wait.unwrap_or(match health.slowest {
            Some(slowest) => SHORTEST_PATIENCE.max(slowest * 3),
            None if http::is_loopback(&self.url) => SHORTEST_PATIENCE,
            None => FIRST_REMOTE_ANSWER,
        })
    }

    fn client(&self) -> Result<&Client, HttpError> {
        let build = || http::build(&self.url, &self.env, |client| client.timeout(self.timeout));
        Ok(self.client.get_or_init(build).as_ref().map_err(|problem| problem.what.clone())?)
    }

    async fn post(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, body) = request.into_parts();
        let request = self.client()?.post(self.url.clone()).headers(head.headers).body(body);
        self.exchange(request).await
    }

    /// Sends a request, and notes how long its answer takes.
    async fn exchange(&self, request: RequestBuilder) -> Result<Response<Bytes>, HttpError> {
        let sent = Instant::now();
        self.update(|health| health.unanswered.push(sent));
        let exchange = self.runtime.spawn(async move {
            let answer = request.send().await?;
            let mut response = Response::new(Bytes::new());
            *response.status_mut() = answer.status();
            *response.headers_mut() = answer.headers().clone();
            *response.body_mut() = http::read_body(answer, ANSWER_LIMIT).await?.into();
            reqwest::Result::Ok(response)
        });
        let result = exchange.await?;
        self.update(|health| {
            if result.as_ref().is_err_and(reqwest::Error::is_timeout) {
                health.unanswered.truncate(1);
            } else {
                health.unanswered.retain(|other| *other > sent);
                health.slowest = health.slowest.max(Some(sent.elapsed()));
            }
        });
        Ok(result.map_err(reqwest::Error::without_url)?)
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.post(request).await;
        let why = match &result {
            Ok(response) if response.status().is_success() => return result,
            Ok(response) => format!("it answered {}", response.status()),
            Err(error) => http::root_cause(&**error).trim_end_matches('.').into(),
        };
        tracing::debug!(why, "spans were not taken");
        self.update(|health| {
            health.failures += 1;
            health.last_failure = Some(why);
        });
        result
    }
}

/// The URL and the environment may hold keys.
impl std::fmt::Debug for Collector {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Collector").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn the_exit_waits_only_a_moment_for_a_collector_that_hangs_unless_it_is_known_to_be_slow() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap());
        let env = Env::default().with("OTEL_EXPORTER_OTLP_ENDPOINT", url);
        let collector = Arc::new(Collector::new(&Settings::read(&env).unwrap(), &env));
        collector.probe();
        let is_unsent = |health: &mut Health| health.unanswered.is_empty();
        let probed = collector.health_changed.wait_timeout_while(
            lock(&collector.health),
            Duration::from_mins(2),
            is_unsent,
        );
        let mut health = probed.unwrap().0;
        let sent = health.unanswered[0];
        for (slowest, waited) in [(None, 200), (Some(5), 200), (Some(400), 1_200), (Some(900), 2_000)] {
            health.slowest = slowest.map(Duration::from_millis);
            assert_eq!(
                collector.deadline(&health, sent + LONGEST_WAIT) - sent,
                Duration::from_millis(waited)
            );
        }
    }
}
