//! The providers for which a key in the environment is enough to start.

use crate::config::models::Api;
use reqwest::Url;

#[derive(Debug, PartialEq)]
pub struct Provider {
    pub title: &'static str,
    pub key_variable: &'static str,
    /// Empty where each customer has their own.
    pub base_url: &'static str,
    /// The ends of its host names.
    pub hosts: &'static [&'static str],
    pub api: Api,
    pub model: &'static str,
    /// The tokens of input that `model` takes. An overflow corrects it for a smaller model.
    pub window: u64,
    /// How the names of its models begin.
    pub families: &'static [&'static str],
    pub reports_cost: bool,
}

pub const AZURE_ENDPOINT: &str = "AZURE_OPENAI_ENDPOINT";

pub const OPENAI: &Provider = &PROVIDERS[0];
pub const ANTHROPIC: &Provider = &PROVIDERS[1];
pub const AZURE: &Provider = &PROVIDERS[5];

/// With several keys set, the first here wins.
pub const PROVIDERS: &[Provider] = &[
    Provider {
        title: "OpenAI",
        key_variable: "OPENAI_API_KEY",
        base_url: "https://api.openai.com/v1",
        hosts: &["api.openai.com"],
        api: Api::Responses,
        model: "gpt-6.2-sol",
        window: 922_000,
        families: &["gpt-", "o1", "o3", "o4"],
        reports_cost: false,
    },
    Provider {
        title: "Anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        base_url: "https://api.anthropic.com/v1",
        hosts: &["api.anthropic.com"],
        api: Api::Anthropic,
        model: "claude-sonnet-5-5",
        window: 1_000_000,
        families: &["claude-"],
        reports_cost: false,
    },
    Provider {
        title: "Gemini",
        key_variable: "GEMINI_API_KEY",
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        hosts: &["generativelanguage.googleapis.com"],
        api: Api::Chat,
        model: "gemini-flash-latest",
        window: 1_048_576,
        families: &["gemini-"],
        reports_cost: false,
    },
    Provider {
        title: "DeepSeek",
        key_variable: "DEEPSEEK_API_KEY",
        base_url: "https://api.deepseek.com/v1",
        hosts: &["api.deepseek.com"],
        api: Api::Chat,
        model: "deepseek-flash",
        window: 1_000_000,
        families: &["deepseek-"],
        reports_cost: false,
    },
    Provider {
        title: "OpenRouter",
        key_variable: "OPENROUTER_API_KEY",
        base_url: "https://openrouter.ai/api/v1",
        hosts: &["openrouter.ai"],
        api: Api::Chat,
        model: "openai/gpt-6.2-sol",
        window: 922_000,
        families: &["openai/", "anthropic/", "google/", "deepseek/", "qwen/", "openrouter/"],
        reports_cost: true,
    },
    Provider {
        title: "Azure OpenAI",
        key_variable: "AZURE_OPENAI_API_KEY",
        base_url: "",
        hosts: &["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"],
        api: Api::Responses,
        model: "gpt-6.2-sol",
        window: 922_000,
        families: &["gpt-", "o1", "o3", "o4"],
        reports_cost: false,
    },
];

impl Provider {
    pub fn at(url: &Url) -> Option<&'static Self> {
        let host = url.host_str()?;
        let under =
            |end: &&str| host.strip_suffix(*end).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        PROVIDERS.iter().find(|provider| provider.hosts.iter().any(under))
    }

    pub fn of_key(variable: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.key_variable == variable)
    }

    pub fn offers(&self, model: &str) -> bool {
        self.families.iter().any(|family| model.starts_with(family))
    }
}
