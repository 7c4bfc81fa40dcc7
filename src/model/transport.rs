//! One streamed request, through async-openai, with the deadlines and bounds that it lacks.

use super::failure::{Failure, Kind};
use super::http::cause;
use super::wire::{Decoder, Draft, Json};
use crate::config::models::Timeouts;
use crate::protocol::text;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use humantime::format_duration;
use reqwest::header::HeaderMap;
use reqwest::{Body, Response, Url};
use serde_json::Value;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::timeout;

/// The most bytes in one frame of a stream, or in a reply that is not streamed.
const FRAME_LIMIT: usize = 16 << 20;
/// The most bytes in a stream. Framing makes it some fifty times the size of what it says.
const STREAM_LIMIT: usize = 256 << 20;
const ERROR_LIMIT: usize = 64 << 10;
/// How long the token counts may take to follow a finished reply.
const LAST_FRAMES: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Post {
    pub client: reqwest::Client,
    pub url: Url,
    pub headers: HeaderMap,
    pub timeouts: Timeouts,
}

impl Post {
    /// Returns a whole reply or none. `on_text` is given its text as it arrives.
    pub async fn send(
        self,
        body: &Json<'_>,
        decoder: Decoder,
        on_text: impl Fn(&str),
    ) -> Result<Draft, Failure> {
        let limit = self.timeouts.reply;
        timeout(limit, self.exchange(body, decoder, on_text)).await.unwrap_or_else(|_| {
            Err(Failure::new(Kind::Stalled, format!("its reply took over {}", format_duration(limit))))
        })
    }

    async fn exchange(
        self,
        body: &Json<'_>,
        mut decoder: Decoder,
        on_text: impl Fn(&str),
    ) -> Result<Draft, Failure> {
        // The library's errors are text, so the reason for a failure comes round the side.
        let failure = Arc::new(OnceLock::new());
        let slot = failure.clone();
        // The library would fill these from the process's environment.
        let config = OpenAIConfig::new().with_api_base("http://unused").with_api_key("");
        let config = config.with_org_id("").with_project_id("");
        let client = async_openai::Client::build(self.client.clone(), config);
        let client = client.with_http_service(tower::service_fn(move |request: HttpRequestFactory| {
            let (post, slot) = (self.clone(), slot.clone());
            async move { Ok::<_, OpenAIError>(response(post.open(request.build().await?).await, slot)) }
        }));
        // Its bring-your-own-types call serves every format, since the service above decides the route.
        let frames = client.chat().create_stream_byot::<_, Value>(body).await;
        let mut frames = frames.map_err(|error| Failure::new(Kind::Refused, cause(&error)))?;
        while !decoder.is_over() {
            let frame = match decoder.is_finished() {
                true => timeout(LAST_FRAMES, frames.next()).await.unwrap_or_default(),
                false => frames.next().await,
            };
            match frame {
                Some(Ok(frame)) => decoder.take(&frame, &on_text)?,
                // Skipping a piece of a call could leave arguments that are valid, and wrong.
                Some(Err(OpenAIError::JSONDeserialize(_, frame))) if frame.contains("\"delta\"") => {
                    return Err(Failure::new(Kind::Passing, "a frame of its reply was not JSON"));
                }
                Some(Err(OpenAIError::JSONDeserialize(..))) => {}
                Some(Err(_)) | None => break,
            }
        }
        let cut = || Failure::new(Kind::Passing, "its reply ended before it was finished");
        decoder.finish().ok_or_else(|| failure.get().cloned().unwrap_or_else(cut))
    }

    async fn open(self, mut request: reqwest::Request) -> Result<Lines, Failure> {
        let body = request.body_mut().take().unwrap_or_default();
        let sent = self.client.post(self.url).headers(self.headers).body(body).send();
        let idle = self.timeouts.idle;
        let response = timeout(idle, sent).await.map_err(|_| silence(idle))?.map_err(Failure::of_network)?;
        let mut lines = Lines { response, idle, pending: Vec::new(), frame: 0, total: 0 };
        let status = lines.response.status();
        if !status.is_success() {
            while lines.pending.len() < ERROR_LIMIT && lines.read().await.unwrap_or(false) {}
            let body = String::from_utf8_lossy(&lines.pending);
            return Err(Failure::of_status(status.as_u16(), lines.response.headers(), &body));
        }
        lines.reframe().await?;
        Ok(lines)
    }
}

fn silence(idle: Duration) -> Failure {
    Failure::new(Kind::Stalled, format!("it was silent for {}", format_duration(idle)))
}

/// A body, handed on in whole lines of valid UTF-8.
struct Lines {
    response: Response,
    idle: Duration,
    pending: Vec<u8>,
    /// Bytes since the last blank line.
    frame: usize,
    total: usize,
}

impl Lines {
    /// Adds to `pending`. Returns false at the end.
    async fn read(&mut self) -> Result<bool, Failure> {
        let chunk = timeout(self.idle, self.response.chunk()).await.map_err(|_| silence(self.idle))?;
        let Some(chunk) = chunk.map_err(Failure::of_network)? else { return Ok(false) };
        self.total += chunk.len();
        self.pending.extend_from_slice(&chunk);
        if self.frame + self.pending.len() > FRAME_LIMIT {
            return Err(Failure::too_large(format!("{} MB in one piece", FRAME_LIMIT >> 20)));
        }
        if self.total > STREAM_LIMIT {
            return Err(Failure::too_large(format!("{} MB on the wire", STREAM_LIMIT >> 20)));
        }
        Ok(true)
    }

    /// Some servers ignore `stream`. Their one JSON body becomes a stream of one frame.
    async fn reframe(&mut self) -> Result<(), Failure> {
        const BOM: &[u8] = "\u{feff}".as_bytes();
        while self.pending.len() <= BOM.len() {
            if !self.read().await? {
                break;
            }
            self.pending.drain(..self.pending.len() - self.pending.trim_ascii_start().len());
        }
        if self.pending.starts_with(BOM) {
            self.pending.drain(..BOM.len());
        }
        match self.pending.first() {
            Some(b'{' | b'[') => {
                while self.read().await? {}
                self.pending.retain(|byte| !matches!(byte, b'\n' | b'\r'));
                self.pending.splice(..0, *b"data: ");
                Ok(())
            }
            Some(b'<') => {
                let page = text::one_line(&String::from_utf8_lossy(&self.pending), 80);
                Err(Failure::new(Kind::NotFound, format!("it answered with a web page: {page}")))
            }
            _ => Ok(()),
        }
    }

    /// The library parses a line again for each piece of it that arrives, so it is given whole ones.
    fn into_stream(self) -> impl Stream<Item = Result<Vec<String>, Failure>> {
        stream::try_unfold(Some(self), |lines| async {
            let Some(mut lines) = lines else { return Ok(None) };
            let mut searched = 0;
            loop {
                if let Some(at) = lines.pending[searched..].iter().rposition(|byte| *byte == b'\n') {
                    return Ok(Some((lines.take(searched + at + 1), Some(lines))));
                }
                searched = lines.pending.len();
                if !lines.read().await? {
                    // The last frame may lack its blank line.
                    lines.pending.extend(b"\n\n");
                    return Ok(Some((lines.take(lines.pending.len()), None)));
                }
            }
        })
    }

    fn take(&mut self, bytes: usize) -> Vec<String> {
        let mut taken = Vec::new();
        for line in String::from_utf8_lossy(&self.pending[..bytes]).lines() {
            self.frame = if line.is_empty() { 0 } else { self.frame + line.len() };
            // The library swallows this marker, which alone tells an end from a cut on some servers.
            let done = line.strip_prefix("data:").is_some_and(|data| data.trim() == "[DONE]");
            taken.push(if done { "data: \"[DONE]\"\n\n".into() } else { format!("{line}\n") });
        }
        self.pending.drain(..bytes);
        taken
    }
}

/// What the library is given to read. A failure, before the body or within it, ends it and fills `slot`.
fn response(opened: Result<Lines, Failure>, slot: Arc<OnceLock<Failure>>) -> Response {
    let batches = stream::iter([opened.map(Lines::into_stream)]).try_flatten();
    let lines = batches.map_ok(|lines| stream::iter(lines).map(Ok)).try_flatten();
    let lines = lines.map_err(move |failure: Failure| io::Error::other(slot.get_or_init(|| failure).clone()));
    axum::http::Response::new(Body::wrap_stream(lines)).into()
}
