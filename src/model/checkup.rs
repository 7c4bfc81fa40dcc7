//! Setting models up: which ones can be found, and whether an entry works.

use super::choice::{self, DEFAULT, Key, Target};
use super::failure::Kind;
use super::providers::{PROVIDERS, Provider};
use super::{Gateway, Request, Setup, probe, wire};
use crate::config::models::Model;
use crate::protocol::{Problem, Scope};

/// An entry whose server has answered.
pub struct Checkup {
    pub label: String,
    /// Where the key came from, if one was sent.
    pub key: Option<String>,
    pub called_a_tool: bool,
    pub window: u64,
    /// Nothing told the window.
    pub assumed: bool,
}

/// A model that needs no settings, as an entry would name it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// The provider, or what kind of server it is.
    pub title: String,
    /// `None` where the key's variable implies it.
    pub base_url: Option<String>,
    pub name: Option<String>,
    pub api_key_env: Option<String>,
}

pub enum Discovery {
    /// The first is the one that a run would take.
    Models(Vec<Found>),
    /// Why a run would not start.
    Nothing(Problem),
}

impl Gateway {
    /// The entry that gets the requests for `entry`, which `--model` can change.
    pub fn serving(&self, entry: &str) -> Result<String, Problem> {
        Ok(self.0.state.chain(entry)?[0].into())
    }

    /// Sends the request to its entry once, with no retry, fallback or cache.
    pub async fn examine(&self, request: &Request, scope: &Scope) -> Result<Checkup, Problem> {
        let models = &self.0.state;
        let endpoint = models.endpoint(models.chain(&request.entry)?[0], scope).await?;
        let reply = endpoint.ask(request, &wire::Pictures::load(request).await, scope).await;
        let reply = reply.map_err(|failure| {
            let fix = match failure.kind {
                Kind::Passing | Kind::Loading | Kind::RateLimited => {
                    "Try again in a moment. A run waits and retries by itself.".into()
                }
                _ => endpoint.fix(&failure),
            };
            Problem::new(endpoint.tell(&failure), fix)
        })?;
        Ok(Checkup {
            label: endpoint.label.clone(),
            key: match &endpoint.target().key {
                Key::None => None,
                Key::Variable(name) => Some(name.clone()),
                Key::Given(_) => Some("api_key".into()),
                Key::Command(_) => Some("api_key_command".into()),
            },
            called_a_tool: reply.calls.iter().any(|call| call.broken.is_none()),
            window: endpoint.facts(false).window,
            assumed: endpoint.known_window().is_none(),
        })
    }
}

/// What the flags, the keys and this machine offer. Only local servers are contacted.
pub async fn discover(mut setup: Setup) -> Result<Discovery, Problem> {
    let mut targets = Vec::from_iter(choice::choose(DEFAULT, &setup)?);
    let local = probe::find_local(DEFAULT, &setup).await;
    for provider in PROVIDERS.iter().filter(|provider| setup.env.get(provider.key_variable).is_some()) {
        // A key that serves a named URL may be that server's, and not the provider's.
        if targets.iter().all(|target| target.key != Key::Variable(provider.key_variable.into())) {
            let model = Model { api_key_env: Some(provider.key_variable.into()), ..Model::default() };
            setup.models.insert(provider.title.into(), model);
            targets.extend(choice::choose(provider.title, &setup).ok().flatten());
        }
    }
    match local {
        Ok(local) if targets.iter().all(|target| target.url != local.url) => targets.push(local),
        Err(why) if targets.is_empty() => return Ok(Discovery::Nothing(why)),
        _ => {}
    }
    Ok(Discovery::Models(targets.into_iter().map(Found::of).collect()))
}

impl Found {
    fn of(target: Target) -> Self {
        let api_key_env = if let Key::Variable(name) = target.key { Some(name) } else { None };
        let owner = api_key_env.as_deref().and_then(Provider::of_key);
        let implied = owner.is_some_and(|owner| owner.base_url == target.url.as_str());
        let other = if target.found { "Local server" } else { "Server" };
        Self {
            title: target.provider.map_or(other, |provider| provider.title).into(),
            base_url: (!implied).then(|| target.url.into()),
            name: target.model.name,
            api_key_env,
        }
    }

    /// A server whose address a person gave.
    pub fn at(url: &str) -> Result<Self, Problem> {
        let url = choice::base_url(url, "The base URL")?;
        Ok(Self { title: "Server".into(), base_url: Some(url.into()), ..Self::default() })
    }
}
