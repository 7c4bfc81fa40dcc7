//! The `mcpServers` block of the settings, in the shape that other agents use.

use crate::protocol::Problem;
use crate::protocol::text::wildcard;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::time::Duration;

/// One entry. Its texts may hold `${VAR}`, which is filled in when the server is started.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    #[serde(rename = "type", alias = "transport", alias = "transportType")]
    pub transport: Option<Transport>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    #[serde(alias = "http_headers")]
    pub headers: BTreeMap<String, String>,
    /// The variable that holds a bearer token.
    #[serde(alias = "bearer_token_env_var")]
    pub token_env: Option<String>,
    pub oauth: OAuth,

    disabled: bool,
    enabled: Option<bool>,
    /// A run goes on without it.
    pub optional: bool,
    /// It keeps state between calls, so one subtask at a time may use it.
    pub exclusive: bool,
    /// How long a call may go without an answer or a word of progress.
    #[serde(alias = "tool_timeout_sec")]
    pub timeout: Option<Span>,
    #[serde(alias = "startup_timeout_sec")]
    pub startup_timeout: Option<Span>,
    /// The characters of a result that a model is shown.
    pub max_result: Option<usize>,
    /// What `mcp sync` expects the server to say of itself.
    pub version: Option<String>,

    roles: Option<Vec<String>>,
    priority: i32,
    #[serde(alias = "includeTools", alias = "enabled_tools", alias = "tools")]
    include: Option<Vec<String>>,
    #[serde(alias = "excludeTools", alias = "disabledTools", alias = "disabled_tools")]
    exclude: Vec<String>,
    /// By the server's own name for the tool.
    overrides: BTreeMap<String, Override>,

    // Other agents write these. Approvals are among them: here only `permissions` grants any.
    #[serde(rename = "autoApprove")]
    _auto_approve: IgnoredAny,
    #[serde(rename = "alwaysAllow")]
    _always_allow: IgnoredAny,
    #[serde(rename = "trust")]
    _trust: IgnoredAny,
    #[serde(rename = "name")]
    _name: IgnoredAny,
    #[serde(rename = "description")]
    _description: IgnoredAny,
    #[serde(rename = "gallery", alias = "source")]
    _origin: IgnoredAny,
    #[serde(rename = "dev", alias = "watchPaths")]
    _watching: IgnoredAny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[serde(alias = "local")]
    Stdio,
    #[serde(alias = "streamable-http", alias = "streamableHttp", alias = "streamable_http")]
    Http,
    Sse,
}

/// What `mcp login` needs for a server that does not register clients by itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    #[serde(alias = "clientId")]
    pub client_id: Option<String>,
    #[serde(alias = "clientSecret")]
    pub client_secret: Option<String>,
    /// An `https` address of a document that describes the client, and serves as its id.
    pub client_metadata_url: Option<String>,
    pub scopes: Vec<String>,
    #[serde(alias = "callbackPort")]
    pub callback_port: u16,
    /// The authority may be at a private address, as a company's own is.
    pub private_network: bool,
    #[serde(rename = "enabled")]
    _enabled: IgnoredAny,
}

/// How one tool is offered.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Override {
    description: Option<String>,
    priority: Option<i32>,
    roles: Option<Vec<String>>,
}

impl Server {
    pub fn is_on(&self) -> bool {
        !self.disabled && self.enabled != Some(false)
    }

    pub fn offers(&self, tool: &str) -> bool {
        let any = |globs: &[String]| globs.iter().any(|glob| wildcard(glob, tool));
        self.include.as_deref().is_none_or(any) && !any(&self.exclude)
    }

    pub fn description_of(&self, tool: &str) -> Option<&str> {
        self.overrides.get(tool)?.description.as_deref()
    }

    pub fn priority_of(&self, tool: &str) -> i32 {
        self.overrides.get(tool).and_then(|tool| tool.priority).unwrap_or(self.priority)
    }

    /// The only roles that see the tool, if the entry says.
    pub fn roles_of(&self, tool: &str) -> Option<&[String]> {
        self.overrides.get(tool).and_then(|tool| tool.roles.as_deref()).or(self.roles.as_deref())
    }

    /// Whether the entry names this role anywhere.
    pub fn names_role(&self, role: &str) -> bool {
        let lists = self.overrides.values().map(|tool| &tool.roles).chain([&self.roles]);
        lists.flatten().flatten().any(|name| name == role)
    }

    /// Checks the entry as a whole.
    pub fn check(&self, name: &str) -> Result<(), Problem> {
        let given = |text: &Option<String>| text.as_deref().is_some_and(|text| !text.trim().is_empty());
        let flaw = match (given(&self.command), given(&self.url), self.transport) {
            _ if name.trim().is_empty() || name.contains(char::is_control) => {
                return Err(Problem::new(
                    format!("{name:?} cannot name an MCP server."),
                    "Use a short word.",
                ));
            }
            (false, false, _) => "has neither `command` nor `url`",
            (true, true, _) => "has both `command` and `url`",
            (true, _, Some(Transport::Http | Transport::Sse)) => "has a `type` that needs a `url`",
            (_, true, Some(Transport::Stdio)) => "has a `type` that needs a `command`",
            _ => return Ok(()),
        };
        Err(Problem::new(
            format!("The entry `{name}` of mcpServers {flaw}."),
            "Give it either a `command` to start or the `url` of a running server.",
        ))
    }
}

/// A time such as `90s`, or a bare number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let span = match text.parse::<f64>() {
            // Some agents count in seconds, up to an hour, and others in milliseconds.
            Ok(n) => Duration::try_from_secs_f64(if n > 3600.0 { n / 1000.0 } else { n }).ok(),
            Err(_) => humantime::parse_duration(&text).ok(),
        };
        span.filter(|span| !span.is_zero() && span.as_secs() <= 24 * 3600).map(Self).ok_or_else(|| {
            D::Error::custom(format!("`{text}` is not a time of up to a day, such as 90s or 5m"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(text: &str) -> Result<Server, String> {
        crate::protocol::yaml::parse_yaml("entry".as_ref(), text).map_err(|problem| problem.what)
    }

    #[test]
    fn entries_of_other_agents_paste_in() {
        let cline = r#"{"command": "node", "args": ["a.js"], "env": {"PORT": 80}, "disabled": false,
            "autoApprove": ["x"], "timeout": 60, "transportType": "stdio"}"#;
        let gemini =
            r#"{"httpUrl": "http://h/mcp", "timeout": 60000, "trust": true, "excludeTools": ["rm*"]}"#;
        let (cline, gemini) = (entry(cline).unwrap(), entry(gemini).unwrap());
        assert_eq!(cline.env["PORT"], "80");
        assert_eq!([cline.timeout, gemini.timeout], [Some(Span(Duration::from_secs(60))); 2]);
        assert!(gemini.offers("ls") && !gemini.offers("rmdir"));
        assert_eq!([cline.check("a"), gemini.check("a")], [Ok(()), Ok(())]);
        assert_eq!(entry("{command: a, args: [--port, 80, 1.10]}").unwrap().args, ["--port", "80", "1.10"]);
    }

    #[test]
    fn slips_are_refused() {
        assert!(entry("{comand: a}").unwrap_err().contains("comand"));
        assert!(entry("{command: a, timeout: soon}").unwrap_err().contains("`soon` is not a time"));
        assert!(entry("{command: a, timeout: -1}").is_err());
        for flawed in ["{}", "{command: a, url: b}", "{command: a, type: sse}", "{url: b, type: stdio}"] {
            assert!(entry(flawed).unwrap().check("a").is_err(), "{flawed}");
        }
    }
}
