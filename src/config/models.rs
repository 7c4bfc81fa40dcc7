//! The `models` block of the settings.

use serde::de::{Error, Unexpected};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// One entry of `models`. `docs/keys.md` describes each field.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    pub api: Option<Api>,
    pub base_url: Option<String>,
    pub name: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key: Option<Private>,
    pub api_key_command: Option<String>,
    pub fallback: Option<String>,
    pub context_window: Option<u64>,
    pub vision: Option<bool>,
    pub price: Option<Price>,
    pub headers: BTreeMap<String, Private>,
    /// Added to each request. A null removes a field that crewhand would send.
    pub body: Map<String, Value>,
    pub timeouts: Timeouts,
}

/// A wire format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Anthropic,
}

/// Text that may be a credential, and so stays out of debugging output.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Private(pub String);

impl fmt::Debug for Private {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("…")
    }
}

/// US dollars for a million tokens. Both cache prices default to `input`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    #[serde(deserialize_with = "duration")]
    pub connect: Duration,
    /// The longest silence, before a reply or within one.
    #[serde(deserialize_with = "duration")]
    pub idle: Duration,
    /// The longest that one reply may take.
    #[serde(deserialize_with = "duration")]
    pub reply: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        // A reasoning model, or a local one reading a long prompt, is silent for minutes.
        Self {
            connect: Duration::from_secs(10),
            idle: Duration::from_mins(5),
            reply: Duration::from_hours(1),
        }
    }
}

/// "90s", "5m", or a number of seconds.
fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    crate::protocol::text::duration(&text).ok().filter(|time| *time <= Duration::from_hours(24)).ok_or_else(
        || D::Error::invalid_value(Unexpected::Str(&text), &"a time up to 24h, such as 30s or 5m"),
    )
}
