//! One entry's server and model: its connection, its key, and all that has been learnt about it.

use super::choice::{Key, Target};
use super::failure::{Failure, Kind};
use super::gate::Gate;
use super::keys::Keys;
use super::probe::{Probe, Told};
use super::transport::Post;
use super::window::{self, Server};
use super::wire::{self, Decoder, Encoding, Objection, Pictures, Quirks};
use super::{Facts, Request, Setup, http};
use crate::config::models::Api;
use crate::protocol::{Env, Live, Problem, Reply, Scope, lock, text};
use futures::FutureExt;
use reqwest::header::{HeaderMap, HeaderValue};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long an endpoint that failed is passed over for its fallback.
const REST: Duration = Duration::from_mins(5);

pub struct Endpoint {
    pub label: String,
    pub gate: Arc<Gate>,
    target: Target,
    name: String,
    client: reqwest::Client,
    keys: Keys,
    /// With the time at which the key in them was got.
    headers: tokio::sync::Mutex<(HeaderMap, Instant)>,
    learnt: Mutex<Learnt>,
}

#[derive(Default)]
struct Learnt {
    told: Told,
    quirks: Quirks,
    reports_cost: bool,
    noticed_cut: bool,
    rests_until: Option<Instant>,
}

impl Endpoint {
    pub async fn open(
        target: Target,
        gate: Arc<Gate>,
        setup: &Setup,
        scope: &Scope,
    ) -> Result<Self, Problem> {
        let model = &target.model;
        let direct = Env::default();
        let env = if target.found { &direct } else { &setup.env };
        let client = http::client(&target.url, env, |client| client.connect_timeout(model.timeouts.connect))?;
        let keys =
            Keys { env: setup.env.clone(), keeper: setup.keeper.clone(), secrets: setup.secrets.clone() };
        let headers = keys.headers(&target).await?;
        let mut told = Told::default();
        if target.provider.is_none() && (model.context_window.is_none() || model.name.is_none()) {
            told = Probe { client: &client, base: &target.url, headers: &headers }
                .ask(model.name.as_deref())
                .await;
        }
        // A server with one model takes any name, and one with several says that it wants another.
        let name = model.name.clone().or(told.name.take()).unwrap_or_else(|| "default".into());
        let label = format!("{name} at {}", http::shown(&target.url));
        refuse_unfit(&label, &target, &told)?;
        told.window =
            model.context_window.or(told.window).or(target.provider.map(|provider| provider.window));
        told.vision = model.vision.or(told.vision);
        let how = match &target.key {
            _ if target.found => ", found running".into(),
            Key::Variable(name) => format!(", with the key in {name}"),
            _ => String::new(),
        };
        scope.note(format!("Using {label}{how}."));
        let reports_cost = target.provider.is_some_and(|provider| provider.reports_cost);
        let learnt = Mutex::new(Learnt { told, reports_cost, ..Learnt::default() });
        Ok(Self {
            label,
            gate,
            target,
            name,
            client,
            keys,
            headers: (headers, Instant::now()).into(),
            learnt,
        })
    }

    pub fn facts(&self, priced: bool) -> Facts {
        let told = &lock(&self.learnt).told;
        Facts {
            label: self.label.clone(),
            window: told.window.unwrap_or(window::ASSUMED),
            vision: told.vision,
            priced,
        }
    }

    /// The window, if anything has told it.
    pub fn known_window(&self) -> Option<u64> {
        lock(&self.learnt).told.window
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn is_priced(&self) -> bool {
        self.target.model.price.is_some() || lock(&self.learnt).reports_cost
    }

    pub fn is_resting(&self) -> bool {
        lock(&self.learnt).rests_until.is_some_and(|until| until > Instant::now())
    }

    /// Lets the fallback go first for a while. Returns whether that is news.
    pub fn rest(&self, failure: &Failure) -> bool {
        let is_news = !self.is_resting();
        lock(&self.learnt).rests_until = Some(Instant::now() + failure.wait.unwrap_or_default().max(REST));
        is_news
    }

    /// All that decides the reply to a request, and nothing that was learnt on the way.
    pub fn identity(&self, request: &Request, pictures: &Pictures) -> Vec<u8> {
        let quirks = Quirks::default();
        let encoding = self.encoding(request, Some(pictures), &quirks, window::ASSUMED);
        serde_json::to_vec(&(self.target.url.as_str(), encoding.body())).unwrap_or_default()
    }

    fn encoding<'a>(
        &'a self,
        request: &'a Request,
        pictures: Option<&'a Pictures>,
        quirks: &'a Quirks,
        window: u64,
    ) -> Encoding<'a> {
        let (api, extra) = (self.target.api, &self.target.model.body);
        Encoding { api, name: &self.name, extra, window, quirks, request, pictures }
    }

    /// Asks once, and again only with a request that was changed to suit the server.
    pub async fn ask(&self, request: &Request, pictures: &Pictures, scope: &Scope) -> Result<Reply, Failure> {
        let (mut renewed, mut with_pictures) = (false, true);
        loop {
            let Facts { window, vision, .. } = self.facts(false);
            let quirks = lock(&self.learnt).quirks.clone();
            let encoding = self.encoding(
                request,
                (with_pictures && vision != Some(false)).then_some(pictures),
                &quirks,
                window,
            );
            let (post, key_time) = self.post(request, scope).await;
            let held = Mutex::new(Vec::new());
            let on_text = |text: &str| {
                // A secret may arrive in pieces.
                let mut held = lock(&held);
                held.extend(text.as_bytes());
                let masked = self.keys.secrets.mask_stream(&mut held, false);
                scope.live(Live::Reply(&String::from_utf8_lossy(&masked)));
            };
            let body = encoding.body();
            // A long history takes a while to walk, so that is done while the server works.
            let size = tokio::task::yield_now().map(|()| wire::size(request));
            let (sent, bytes) = tokio::join!(post.send(&body, Decoder::new(self.target.api), on_text), size);
            let failure = match sent {
                Ok(draft) => {
                    let is_ollama = draft.is_ollama;
                    let reply = draft.into_reply(&encoding, self.target.model.price);
                    return self.weigh(reply, is_ollama, bytes, scope).await;
                }
                Err(failure) => failure,
            };
            match failure.kind {
                Kind::Overflow(named) => {
                    // The size of the text says nothing of the window if pictures may have filled it.
                    let bytes = if encoding.has_pictures() { usize::MAX } else { bytes };
                    return Err(self.shrink(window::after_overflow(window, named, bytes), failure));
                }
                Kind::Unauthorized if !renewed && self.renew_key(key_time, scope).await => renewed = true,
                Kind::Refused | Kind::NotFound
                    if encoding.has_pictures()
                        && let Some(objection) = wire::objection_to_pictures(&failure.message) =>
                {
                    self.give_up_pictures(objection, failure, request, scope)?;
                    with_pictures = false;
                }
                Kind::Refused if let Some(change) = encoding.remedy(&failure.message) => {
                    if lock(&self.learnt).quirks.learn(&change) {
                        scope.note(format!("{} {change}.", self.tell(&failure)));
                    }
                }
                _ => return Err(failure),
            }
        }
    }

    fn give_up_pictures(
        &self,
        objection: Objection,
        failure: Failure,
        request: &Request,
        scope: &Scope,
    ) -> Result<(), Failure> {
        if objection == Objection::NoVision {
            lock(&self.learnt).told.vision = Some(false);
        }
        match (objection, wire::has_given_pictures(request)) {
            // A task that came with a picture cannot be done without it.
            (Objection::NoVision, true) => {
                return Err(Failure::new(Kind::Refused, format!("it has no vision ({failure})")));
            }
            (Objection::BadPicture, true) => return Err(failure),
            (Objection::NoVision, false) => {
                scope.warn(format!("{} Pictures are left out from now on.", self.tell(&failure)))
            }
            (Objection::BadPicture, false) => {
                scope.note(format!("{} Asking without pictures.", self.tell(&failure)))
            }
        }
        Ok(())
    }

    async fn post(&self, request: &Request, scope: &Scope) -> (Post, Instant) {
        let (mut headers, key_time) = self.headers.lock().await.clone();
        for (name, value) in
            [("x-crewhand-role", Some(&*request.role)), ("x-crewhand-subtask", scope.subtask())]
        {
            if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
                headers.insert(name, value);
            }
        }
        let route = match self.target.api {
            Api::Chat => "/chat/completions",
            Api::Responses => "/responses",
            // Anthropic's own clients take a base URL without the version.
            Api::Anthropic if self.target.url.path().ends_with("/v1") => "/messages",
            Api::Anthropic => "/v1/messages",
        };
        let (url, timeouts) = (http::join(&self.target.url, route), self.target.model.timeouts);
        (Post { client: self.client.clone(), url, headers, timeouts }, key_time)
    }

    /// Runs the key's command again, once for all the requests that were refused with the key of `time`.
    async fn renew_key(&self, time: Instant, scope: &Scope) -> bool {
        let mut current = self.headers.lock().await;
        if current.1 == time && matches!(self.target.key, Key::Command(_)) {
            match self.keys.headers(&self.target).await {
                Ok(headers) if headers != current.0 => *current = (headers, Instant::now()),
                Ok(_) => {}
                Err(problem) => scope.note(problem.what),
            }
        }
        current.1 != time
    }

    /// Learns from a reply, and refuses one that was given to only a part of the request.
    async fn weigh(
        &self,
        reply: Reply,
        is_ollama: bool,
        bytes: usize,
        scope: &Scope,
    ) -> Result<Reply, Failure> {
        let looks_cut = window::looks_cut(reply.usage.input_tokens, bytes);
        let (server, known) = {
            let mut learnt = lock(&self.learnt);
            learnt.reports_cost |= reply.usage.cost.is_some();
            learnt.rests_until = None;
            if is_ollama {
                learnt.told.server = Server::Ollama;
            }
            (learnt.told.server, learnt.told.window)
        };
        // Ollama tells the window only of a model that is loaded, as this one now is.
        if server == Server::Ollama && (known.is_none() || looks_cut) {
            let headers = self.headers.lock().await.0.clone();
            let probe = Probe { client: &self.client, base: &self.target.url, headers: &headers };
            let told = probe.ollama_window(&self.name).await;
            if told.is_none() {
                lock(&self.learnt).told.window.get_or_insert(window::ASSUMED);
            }
            if let Some(told) = told.filter(|told| known.is_none_or(|known| *told < known)) {
                let failure =
                    Failure::new(Kind::Overflow(Some(told)), format!("it cut the request to {told} tokens"));
                let failure = self.shrink(told, failure);
                if looks_cut || bytes as u64 / 4 > told || failure.kind == Kind::Cramped {
                    return Err(failure);
                }
            }
        }
        if looks_cut && !std::mem::replace(&mut lock(&self.learnt).noticed_cut, true) {
            let (label, counted, fix) = (&self.label, reply.usage.input_tokens, server.how_to_raise());
            let text = format!(
                "{label} counted {counted} tokens in {bytes} bytes, so it may have cut the request. {fix}"
            );
            // Other servers have been known to simply miscount.
            if server == Server::Ollama { scope.warn(text) } else { scope.note(text) }
        }
        Ok(reply)
    }

    /// Takes a smaller window. One that is too small is not kept, so that each request meets it anew.
    fn shrink(&self, window: u64, overflow: Failure) -> Failure {
        let told = &mut lock(&self.learnt).told;
        match window::check("it", window, told.server) {
            Ok(()) => {
                told.window = Some(told.window.map_or(window, |other| other.min(window)));
                overflow
            }
            Err(problem) => Failure::new(Kind::Cramped, problem.what),
        }
    }

    /// A sentence on what went wrong. Servers quote the key that they refuse.
    pub fn tell(&self, failure: &Failure) -> String {
        let message = self.keys.secrets.mask(&failure.message);
        format!("{}: {}.", self.label, text::clip(&message, 500).trim_end_matches('.'))
    }

    pub fn fix(&self, failure: &Failure) -> String {
        let entry = &self.target.entry;
        match (failure.kind, &self.target.key) {
            (Kind::Unauthorized, Key::Variable(name)) => format!("Check the key in {name}."),
            (Kind::Unauthorized, Key::Given(_)) => format!("Check models.{entry}.api_key."),
            (Kind::Unauthorized, Key::Command(_)) => {
                format!("Check what models.{entry}.api_key_command prints.")
            }
            (Kind::Unauthorized, Key::None) => format!(
                "No key was sent. Name its variable in models.{entry}.api_key_env; with --base-url or \
                 OPENAI_BASE_URL, set OPENAI_API_KEY."
            ),
            (Kind::NotFound, _) => {
                "Check the model's name (--model) and the base URL, which mostly ends in /v1.".into()
            }
            (Kind::Cramped, _) => lock(&self.learnt).told.server.how_to_raise().into(),
            (Kind::Certificate, _) => {
                "To trust a private authority, name its PEM file in CURL_CA_BUNDLE.".into()
            }
            (Kind::Unreachable, _) => match http::proxy_variable(&self.target.url, &self.keys.env) {
                Some((name, _)) => {
                    format!("Check the base URL, that the server is running, and the proxy in {name}.")
                }
                None => "Check the base URL, and that the server is running.".into(),
            },
            (Kind::Stalled, _) => {
                format!("If it is only slow, raise `idle` or `reply` in models.{entry}.timeouts.")
            }
            (Kind::QuotaSpent, _) => {
                "Add credit, give the model a `fallback`, or wait with --wait-for-model 8h.".into()
            }
            _ if failure.is_outage() => {
                "Resume later, give the model a `fallback`, or wait with --wait-for-model 1h.".into()
            }
            _ => format!(
                "Check models.{entry} against what the server takes, or choose another model with --model."
            ),
        }
    }
}

/// A model must call tools, and have room to work in.
fn refuse_unfit(label: &str, target: &Target, told: &Told) -> Result<(), Problem> {
    if told.tools == Some(false) {
        let fix =
            "Use a model that calls tools. llama-server needs `--jinja` and a chat template with tools.";
        return Err(Problem::new(format!("{label} cannot call tools."), fix));
    }
    match (target.model.context_window, told.window) {
        (Some(given), _) => window::check(label, given, Server::Other).map_err(|problem| {
            let entry = &target.entry;
            let fix =
                format!("Raise models.{entry}.context_window, in tokens, to 32768 or what the server has.");
            Problem { fix, ..problem }
        }),
        (None, Some(window)) => window::check(label, window, told.server),
        (None, None) => Ok(()),
    }
}
