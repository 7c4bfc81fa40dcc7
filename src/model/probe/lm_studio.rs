//! Asking LM Studio about its models, and having it load one with a window to work in.

use super::{Probe, ServerInfo};
use crate::config::models::Model;
use crate::model::window::{self, ServerKind};
use crate::model::wire::items;
use futures::{Stream, StreamExt};
use serde_json::{Value, json};
use tokio::time::timeout;

/// Where the current API lists the models, and where the older one does.
pub(super) const ROUTES: [&str; 2] = ["/api/v1/models", "/api/v0/models"];

/// A model, or one loaded instance of it, from either version of LM Studio's API.
struct Listed<'a> {
    name: &'a str,
    loaded_window: Option<u64>,
    largest_window: u64,
    vision: Option<bool>,
    calls_tools: bool,
}

/// From the answers to [`ROUTES`], describes the `wanted` model, or else one that calls tools, a loaded one first.
/// `None` for another server.
pub(super) async fn info(
    mut answers: impl Stream<Item = Value> + Unpin,
    wanted: Option<&str>,
) -> Option<ServerInfo> {
    let current = answers.next().await?;
    let older;
    let mut models = from_version_1(&current);
    if models.is_empty() {
        older = answers.next().await?;
        models = from_version_0(&older);
    }
    models.first()?;
    models.sort_by_key(|model| model.loaded_window.is_none());
    let model = models.iter().find(|model| wanted.map_or(model.calls_tools, |name| model.name == name));
    Some(ServerInfo {
        server: ServerKind::LmStudio,
        name: model.map(|model| model.name.into()),
        window: model.and_then(|model| model.loaded_window),
        vision: model.and_then(|model| model.vision),
        // It has a prompt of its own for a model that was not trained to call tools.
        tools: None,
        loadable_window: model
            .filter(|model| model.loaded_window.is_none())
            .map(|model| model.largest_window),
    })
}

impl Probe<'_> {
    /// Returns the window that the model was loaded with. If this fails, the first request loads it with the default.
    pub(super) async fn load_in_lm_studio(
        &self,
        name: &str,
        largest_window: u64,
        entry: &Model,
    ) -> Option<u64> {
        let window = entry.context_window.unwrap_or(window::LOCAL).min(largest_window);
        let request = json!({"model": name, "context_length": window, "echo_load_config": true});
        let loaded = timeout(entry.timeouts.idle, self.post("/api/v1/models/load", request)).await.ok()?;
        (loaded["status"] == "loaded")
            .then(|| loaded["load_config"]["context_length"].as_u64().unwrap_or(window))
    }
}

fn from_version_1(list: &Value) -> Vec<Listed<'_>> {
    let mut all = Vec::new();
    for model in items(&list["models"]).iter().filter(|model| model["type"] == "llm") {
        let (Some(key), Some(largest_window)) = (model["key"].as_str(), model["max_context_length"].as_u64())
        else {
            continue;
        };
        let instances = items(&model["loaded_instances"]);
        let by_id = instances.iter().filter_map(|instance| Some((instance["id"].as_str()?, instance)));
        for (name, instance) in by_id.chain([(key, instances.first().unwrap_or(&Value::Null))]) {
            all.push(Listed {
                name,
                loaded_window: instance["config"]["context_length"].as_u64(),
                largest_window,
                vision: model["capabilities"]["vision"].as_bool(),
                calls_tools: model["capabilities"]["trained_for_tool_use"] == true,
            });
        }
    }
    all
}

fn from_version_0(list: &Value) -> Vec<Listed<'_>> {
    let models = items(&list["data"]).iter().filter(|model| model["type"] == "llm" || model["type"] == "vlm");
    let listed = models.filter_map(|model| {
        Some(Listed {
            name: model["id"].as_str()?,
            loaded_window: model["loaded_context_length"].as_u64(),
            largest_window: model["max_context_length"].as_u64()?,
            vision: Some(model["type"] == "vlm"),
            calls_tools: items(&model["capabilities"]).iter().any(|ability| ability == "tool_use"),
        })
    });
    listed.collect()
}
