//! Where the NATS server is, and how to sign in to it.

use super::link::Link;
use crate::batch::{BatchEvent, Notify};
use crate::protocol::Problem;
use crate::sys::{Env, Secrets};
use async_nats::{ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use std::path::PathBuf;
use std::time::Duration;

/// Masking a shorter password would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

/// A server that misses three pings is left for another of its cluster.
const PING: Duration = Duration::from_secs(5);

/// Where the server is. It has no `Debug`, because it may hold a password.
#[derive(Clone)]
pub struct Address {
    servers: Vec<ServerAddr>,
    access: Access,
    user: Option<(String, String)>,
    token: Option<String>,
}

// The files that the server may ask for.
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

    pub async fn connect(&self, tell: &Notify) -> Result<Link, Problem> {
        let server = format!("NATS at {}:{}", self.servers[0].host(), self.servers[0].port());
        let report = tell.clone();
        let lost = format!("Lost {server}. Connecting again.");
        let options = self.options()?.name("crewhand").ping_interval(PING).event_callback(move |event| {
            if matches!(event, Event::Disconnected) {
                report(BatchEvent::Note(&lost));
            }
            async {}
        });
        let client = options.connect(&self.servers[..]).await.map_err(|error| {
            let fix = "Check that it is running, and the credentials and certificates that it asks for.";
            Problem::new(format!("Cannot connect to {server}: {error}."), fix)
        })?;
        Link::open(client, server.clone(), tell.clone()).await.map_err(|error| {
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
    percent_decode_str(part).decode_utf8_lossy().into()
}
