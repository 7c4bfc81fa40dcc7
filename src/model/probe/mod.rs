//! What a server says of itself when asked.

mod lm_studio;
mod ollama;
mod search;

pub use search::find_local;

use super::choice::Target;
use super::window::ServerKind;
use super::wire::{Platform, items};
use crate::config::models::Api;
use crate::http::client as http;
use futures::stream::{FuturesOrdered, Stream, StreamExt};
use reqwest::header::{CONNECTION, HeaderMap};
use reqwest::{Client, RequestBuilder, Url};
use serde_json::Value;
use std::time::Duration;
use tokio::time::timeout;

/// For all the questions to one server together. A server on a busy machine needs seconds.
const DEADLINE: Duration = Duration::from_secs(5);
const ANSWER_LIMIT: usize = 8 << 20;

#[derive(Debug, Default)]
pub struct ServerInfo {
    pub server: ServerKind,
    /// The name of the first model that it lists.
    pub name: Option<String>,
    pub window: Option<u64>,
    pub vision: Option<bool>,
    pub tools: Option<bool>,
    /// LM Studio has yet to load the model, which takes a window of up to this many tokens.
    pub loadable_window: Option<u64>,
}

pub struct Probe<'a> {
    pub client: &'a Client,
    pub base: &'a Url,
    pub headers: &'a HeaderMap,
}

impl Probe<'_> {
    /// Asks for what the settings leave out, and settles the window with a local server that lets us choose it.
    pub async fn prepare(&self, target: &Target) -> ServerInfo {
        let model = &target.model;
        let mut info = ServerInfo::default();
        let is_known = target.provider.is_some() || target.platform() != Platform::Other;
        if !is_known && (target.discovered || model.context_window.is_none() || model.name.is_none()) {
            info = self.server_info(model.name.as_deref()).await;
        }
        let Some(name) = model.name.clone().or(info.name.clone()) else { return info };
        if target.api == Api::Ollama
            || (info.server == ServerKind::Ollama && model.api.is_none() && target.api == Api::Chat)
        {
            return self.ollama_info(name, model).await;
        }
        if let Some(most) = info.loadable_window {
            info.window = self.load_in_lm_studio(&name, most, model).await;
        }
        info
    }

    /// One GET, and if need be four more at once. A server that answers none leaves everything unknown.
    async fn server_info(&self, name: Option<&str>) -> ServerInfo {
        let mut info = ServerInfo::default();
        drop(timeout(DEADLINE, self.fill(name, &mut info)).await);
        info
    }

    async fn fill(&self, name: Option<&str>, info: &mut ServerInfo) {
        let list = self.fetch(self.client.get(http::join(self.base, "/models"))).await;
        let models = items(&list["data"]);
        let only = models.first().filter(|_| models.len() == 1 || name.is_none());
        let model = models.iter().find(|model| model["id"].as_str() == name).or(only).unwrap_or(&Value::Null);
        info.name = model["id"].as_str().map(str::to_owned);
        let sizes =
            ["/meta/n_ctx", "/max_model_len", "/context_length", "/context_window", "/max_input_tokens"];
        info.window = sizes.iter().find_map(|size| model.pointer(size)?.as_u64()).filter(|size| *size > 0);
        if info.window.is_some() && model["owned_by"] != "llamacpp" {
            return;
        }
        let mut answers = self.get_all(["/props", "/api/ps"].into_iter().chain(lm_studio::ROUTES));
        let props = answers.next().await.unwrap_or_default();
        if let Some(window) = props["default_generation_settings"]["n_ctx"].as_u64() {
            info.server = ServerKind::Llama;
            info.window = Some(window).filter(|window| *window > 0).or(info.window);
            info.vision = props["modalities"]["vision"].as_bool();
            info.tools = props["chat_template_caps"]["supports_tools"].as_bool();
            return;
        }
        let loaded = answers.next().await.unwrap_or_default();
        if loaded["models"].is_array() {
            info.server = ServerKind::Ollama;
            info.window = ollama::loaded_window(&loaded, name.or(info.name.as_deref()).unwrap_or_default());
        } else if let Some(lm_studio) = lm_studio::info(answers, name).await {
            *info = ServerInfo { name: lm_studio.name.or(info.name.take()), ..lm_studio };
        }
    }

    async fn get(&self, route: &str) -> Value {
        self.fetch(self.client.get(beside_v1(self.base, route))).await
    }

    /// Asks all at once, and gives the answers in this order.
    fn get_all(&self, routes: impl IntoIterator<Item = &'static str>) -> impl Stream<Item = Value> + Unpin {
        let mut answers = FuturesOrdered::new();
        for route in routes {
            answers.push_back(self.get(route));
        }
        answers
    }

    async fn post(&self, route: &str, body: Value) -> Value {
        self.fetch(self.client.post(beside_v1(self.base, route)).json(&body)).await
    }

    /// Null for anything but a JSON answer.
    async fn fetch(&self, request: RequestBuilder) -> Value {
        let answer = async {
            // A server that does not expect the question may leave the connection in any state.
            let request = request.headers(self.headers.clone()).header(CONNECTION, "close");
            let response = request.send().await.ok()?.error_for_status().ok()?;
            serde_json::from_slice(&http::read_body(response, ANSWER_LIMIT).await.ok()?).ok()
        };
        answer.await.unwrap_or_default()
    }
}

/// A route of the server's own, which lies beside `/v1`.
pub fn beside_v1(base: &Url, route: &str) -> Url {
    let mut root = base.clone();
    root.set_path(base.path().trim_end_matches("/v1"));
    http::join(&root, route)
}
