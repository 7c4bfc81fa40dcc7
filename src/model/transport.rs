//! One streamed request through async-openai. The library builds the request and parses the event stream. Its
//! `Config` gives it our address and headers, and its middleware hook adds the deadlines and limits that it lacks.

use super::endpoint::Endpoint;
use super::failure::{Failure, Kind};
use super::response_body::{BodyFailure, Framing, ResponseBody};
use super::wire::{Decoder, Draft, Json};
use crate::config::models::Api;
use crate::http::client::root_cause;
use crate::sys::json::{LongInteger, long_integers};
use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::types::stream::StreamResponse;
use futures::StreamExt;
use humantime::format_duration;
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use secrecy::SecretString;
use serde::de::{Deserialize, Deserializer, Error};
use serde_json::Value;
use serde_json::value::RawValue;
use std::time::Duration;
use tokio::time::timeout;

/// How long the token counts may take to follow a finished reply.
const LAST_FRAMES: Duration = Duration::from_secs(3);

pub struct Transport<'a> {
    pub endpoint: &'a Endpoint,
    pub api: Api,
    pub headers: HeaderMap,
}

impl Transport<'_> {
    /// Returns a whole reply, or one with a `failure`. `on_text` is given its text as it arrives.
    pub async fn send(self, body: &Json<'_>, on_text: impl FnMut(&str)) -> Draft {
        let limit = self.endpoint.target.model.timeouts.reply;
        let mut decoder = Decoder::new(self.api);
        let read = timeout(limit, self.read_reply(&mut decoder, body, on_text)).await.unwrap_or_else(|_| {
            Err(Failure::new(Kind::Stalled, format!("its reply took over {}", format_duration(limit))))
        });
        let mut draft = decoder.finish();
        draft.failure = draft.failure.or(read.err());
        draft
    }

    async fn read_reply(
        self,
        decoder: &mut Decoder,
        body: &Json<'_>,
        mut on_text: impl FnMut(&str),
    ) -> Result<(), Failure> {
        let is_ollama = self.api == Api::Ollama;
        let is_piece = |frame: &str| is_ollama || frame.contains("\"delta\"");
        let body_failure = BodyFailure::default();
        let mut frames = self.open_stream(body, body_failure.clone()).await.map_err(into_failure)?;
        while !decoder.has_ended() {
            let frame = match decoder.is_complete() {
                true => timeout(LAST_FRAMES, frames.next()).await.unwrap_or_default(),
                false => frames.next().await,
            };
            match frame {
                Some(Ok(frame)) => {
                    decoder.note_rounded(frame.rounded);
                    decoder.push_frame(&frame.value, &mut on_text)?;
                }
                // Skipping a piece of a call could leave arguments that are valid, and wrong.
                Some(Err(OpenAIError::JSONDeserialize(_, frame))) if is_piece(&frame) => {
                    return Err(Failure::new(Kind::Transient, "a frame of its reply was not JSON"));
                }
                Some(Err(OpenAIError::JSONDeserialize(..))) => {}
                Some(Err(_)) | None => break,
            }
        }
        let ended_early = || Failure::new(Kind::Transient, "its reply ended before it was finished");
        decoder
            .is_complete()
            .then_some(())
            .ok_or_else(|| body_failure.get().cloned().unwrap_or_else(ended_early))
    }

    /// The library's own request and reply types refuse what compatible servers send, so it is given ours.
    async fn open_stream(
        self,
        body: &Json<'_>,
        body_failure: BodyFailure,
    ) -> Result<StreamResponse<Frame>, OpenAIError> {
        let Self { endpoint, api, headers } = self;
        let client = &endpoint.client;
        let idle = endpoint.target.model.timeouts.idle;
        let framing = if api == Api::Ollama { Framing::JsonLines } else { Framing::Events };
        let http = client.clone();
        // This replaces the library's retries too, which know nothing of fallbacks or of a shared rate limit.
        let middleware = tower::service_fn(move |factory| {
            execute(http.clone(), factory, idle, framing, body_failure.clone())
        });
        let config = EndpointConfig { url: endpoint.route(api), headers, no_key: SecretString::default() };
        let openai = async_openai::Client::build(client.clone(), config).with_http_service(middleware);
        match api {
            Api::Responses => openai.responses().create_stream_byot(body).await,
            Api::Chat | Api::Anthropic | Api::Ollama => openai.chat().create_stream_byot(body).await,
        }
    }
}

/// One event of the stream.
struct Frame {
    value: Value,
    /// What `value` has only roughly. Some servers send a call's arguments as an object, and not as text.
    rounded: Vec<LongInteger>,
}

impl<'de> Deserialize<'de> for Frame {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(from)?;
        let value = text.get().parse().map_err(D::Error::custom)?;
        Ok(Self { value, rounded: long_integers(text.get()) })
    }
}

/// The library's `OpenAIConfig` reads the process's environment, and can send a key only as a bearer token.
struct EndpointConfig {
    /// With its route, so the library's own is not added.
    url: Url,
    /// They hold the key, in whichever header the provider wants it.
    headers: HeaderMap,
    no_key: SecretString,
}

impl Config for EndpointConfig {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, _route: &str) -> String {
        self.url.to_string()
    }

    /// `url` keeps the base URL's query as it was written.
    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.url.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.no_key
    }
}

/// Sends the request that the library built. An error status is classified here, where `Retry-After` can be seen.
async fn execute(
    client: reqwest::Client,
    factory: HttpRequestFactory,
    idle: Duration,
    framing: Framing,
    body_failure: BodyFailure,
) -> Result<reqwest::Response, OpenAIError> {
    let mut request = factory.build().await?;
    // The library adds its own content type after one from the entry's `headers`.
    if let Some(first) = request.headers().get(CONTENT_TYPE).cloned() {
        request.headers_mut().insert(CONTENT_TYPE, first);
    }
    let body = ResponseBody::open(client.execute(request), idle, framing).await;
    body.map(|body| body.into_response(body_failure)).map_err(|failure| OpenAIError::Boxed(failure.into()))
}

fn into_failure(error: OpenAIError) -> Failure {
    match &error {
        OpenAIError::Boxed(inner) if let Some(failure) = inner.downcast_ref::<Failure>() => failure.clone(),
        _ => Failure::new(Kind::Refused, root_cause(&error)),
    }
}
