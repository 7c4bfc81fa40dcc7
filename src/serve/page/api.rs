//! The HTTP API, which the page and scripts share. docs/live-page.md describes it.

use super::sitting::{Given, Sitting, Unanswered};
use super::{Job, Launch, Page, document, feed, holder};
use crate::desktop::film;
use crate::journal::{Journal, store};
use crate::protocol::{Mode, Order, Overrides, Problem, Status, is_id, lock};
use crate::serve::gate::Gate;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::header::{self, AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{map_request, map_response};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::oneshot;
use tokio::task::block_in_place;

const BODY_BYTES: usize = 4 << 20;
/// The most runs that this process has at once.
const MOST_RUNS: usize = 64;

type Shared = State<Arc<Page>>;
type Reply = Result<Response, Refusal>;

struct Refusal(StatusCode, Problem);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1.what, "fix": self.1.fix}))).into_response()
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(StatusCode::BAD_REQUEST, problem)
    }
}

fn refuse(status: StatusCode, what: impl Into<String>, fix: impl Into<String>) -> Refusal {
    Refusal(status, Problem::new(what, fix))
}

pub(super) fn routes(page: Arc<Page>, gate: &Gate) -> Router {
    let routes = Router::new()
        .route("/", get(index))
        .route("/api/server", get(offer))
        .route("/api/runs", get(list).post(start))
        .route("/api/runs/{run}/events", get(events))
        .route("/api/runs/{run}/diff", get(diff))
        .route("/api/runs/{run}/pictures/{name}", get(picture))
        .route("/api/runs/{run}/desktops/{name}", get(desktop))
        .route("/api/runs/{run}/questions/{id}", post(answer))
        .route("/api/runs/{run}/stop", post(stop))
        .route("/api/runs/{run}/resume", post(resume))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .with_state(page);
    gate.guard(routes).layer(map_request(token_as_header)).layer(map_response(confine))
}

/// A link, a picture and an event source can carry no header. A cookie would go to every port of this host.
async fn token_as_header(mut request: Request) -> Request {
    let token =
        request.uri().query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("token="));
    if let Some(value) = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok()) {
        request.headers_mut().entry(AUTHORIZATION).or_insert(value);
    }
    request
}

async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Whatever the `Content-Type`, as the gate keeps other sites out. No body counts as `{}`.
fn body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let json = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii();
    serde_json::from_slice(if json.is_empty() { &b"{}"[..] } else { json }).map_err(|error| {
        Problem::new(
            format!("The request's body is not understood: {error}."),
            "Send a JSON object, as documented.",
        )
    })
}

impl Page {
    fn dir(&self, run: &str) -> Result<PathBuf, Refusal> {
        Some(self.setup.runs.join(run))
            .filter(|dir| is_id(run) && store::last_active(dir).is_some())
            .ok_or_else(|| {
                refuse(
                    StatusCode::NOT_FOUND,
                    format!("There is no run `{run}`."),
                    "GET /api/runs lists their ids.",
                )
            })
    }

    async fn ask<T>(
        &self,
        job: impl FnOnce(oneshot::Sender<Result<T, Problem>>) -> Job,
    ) -> Result<T, Refusal> {
        let (reply, replied) = oneshot::channel();
        drop(self.setup.jobs.send(job(reply)).await);
        let closing =
            |_| refuse(StatusCode::SERVICE_UNAVAILABLE, "The server is closing.", "Start it again.");
        Ok(replied.await.map_err(closing)??)
    }

    fn new_sitting(&self) -> Result<Arc<Sitting>, Refusal> {
        let mut sittings = lock(&self.sittings);
        sittings.retain(|_, sitting| sitting.strong_count() > 0);
        if sittings.len() >= MOST_RUNS {
            let what = format!("This server already has {MOST_RUNS} runs going.");
            return Err(refuse(
                StatusCode::TOO_MANY_REQUESTS,
                what,
                "Wait for one, or use `crewhand batch`.",
            ));
        }
        Ok(Sitting::new(self.setup.interrupt.child_token(), self.setup.asks))
    }

    /// Answers once the run has begun, or with why it cannot.
    async fn launch(&self, launch: Launch) -> Reply {
        let (run, begun) = (launch.journal.id.clone(), launch.sitting.begun.clone());
        lock(&self.sittings).insert(run.clone(), Arc::downgrade(&launch.sitting));
        begun.run_until_cancelled(self.ask(|reply| Job::Run(Box::new(launch), reply))).await.transpose()?;
        Ok((StatusCode::ACCEPTED, Json(json!({"run": run}))).into_response())
    }
}

async fn index() -> Reply {
    Ok(Html(document::render(&Value::Null)?).into_response())
}

async fn offer(State(page): Shared) -> Response {
    Json(&page.setup.offer).into_response()
}

async fn list(State(page): Shared) -> Response {
    Json(block_in_place(|| page.list())).into_response()
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Task {
    task: String,
    agent: Option<String>,
    checks: Vec<String>,
    permissions: Option<Mode>,
}

async fn start(State(page): Shared, bytes: Bytes) -> Reply {
    let (Task { task, agent, checks, permissions }, offer) = (body(&bytes)?, &page.setup.offer);
    if task.trim().is_empty() {
        return Err(Problem::new("The task is empty.", "Say in `task` what is to be done.").into());
    } else if checks.iter().any(|check| check.trim().is_empty()) {
        return Err(Problem::new("A check is empty, so it would always pass.", "Leave it out.").into());
    } else if offer.permissions_fixed && permissions.is_some_and(|mode| mode != offer.permissions) {
        let what = "This server was started with --permissions, which holds for every task.";
        return Err(Problem::new(what, "Leave `permissions` out, or start it without the flag.").into());
    }
    let order = Order {
        task: task.trim_end().into(),
        agent: agent.unwrap_or("planner".into()),
        checks,
        overrides: Overrides { permissions, ..Overrides::default() },
        ..Order::default()
    };
    let sitting = page.new_sitting()?;
    let journal = Journal::create(&page.setup.runs, sitting.clone(), &page.setup.secrets)?;
    page.launch(Launch { journal, folder: offer.folder.clone(), order, message: None, sitting }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Further {
    message: Option<String>,
}

async fn resume(State(page): Shared, Path(run): Path<String>, bytes: Bytes) -> Reply {
    let message = body::<Further>(&bytes)?.message.filter(|message| !message.trim().is_empty());
    let (dir, sitting) = (page.dir(&run)?, page.new_sitting()?);
    let journal = block_in_place(|| Journal::open(&dir, sitting.clone(), &page.setup.secrets))
        .map_err(|problem| Refusal(StatusCode::CONFLICT, problem))?;
    let (folder, order, status) = journal.ledger(|ledger| {
        (ledger.folder.clone(), ledger.order.clone(), ledger.result.as_ref().map(|result| result.status))
    });
    if order.task.is_empty() {
        return Err(Problem::new("This run has no task to go on with.", "Start a new one.").into());
    } else if status == Some(Status::Success) && message.is_none() {
        return Err(
            Problem::new("This run has finished with success.", "Give it a `message` to go on.").into()
        );
    }
    page.launch(Launch { journal, folder, order, message, sitting }).await
}

async fn stop(State(page): Shared, Path(run): Path<String>) -> Reply {
    let dir = page.dir(&run)?;
    if let Some(sitting) = page.sitting(&run) {
        sitting.interrupt.cancel();
    } else if store::is_running(&dir) {
        block_in_place(|| holder::interrupt(&dir, page.setup.is_one_run))
            .map_err(|problem| Refusal(StatusCode::CONFLICT, problem))?;
    } else {
        return Err(refuse(StatusCode::CONFLICT, "This run is not running.", "There is nothing to stop."));
    }
    Ok((StatusCode::ACCEPTED, Json(json!({"run": run}))).into_response())
}

async fn answer(State(page): Shared, Path((run, id)): Path<(String, u64)>, bytes: Bytes) -> Reply {
    let given: Given = body(&bytes)?;
    match page.sitting(&run).ok_or(Unanswered::Gone).and_then(|sitting| sitting.answer(id, given)) {
        Ok(()) => Ok(Json(json!({"run": run})).into_response()),
        Err(Unanswered::Gone) => Err(refuse(
            StatusCode::NOT_FOUND,
            "That question is not open.",
            "It was answered, or has lapsed.",
        )),
        Err(Unanswered::Unfit(fitting)) => {
            Err(Problem::new("That answer does not fit the question.", format!("Answer {fitting}.")).into())
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Following {
    after: u64,
    watch: bool,
}

async fn events(
    State(page): Shared,
    Path(run): Path<String>,
    Query(how): Query<Following>,
    headers: HeaderMap,
) -> Reply {
    let last = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let feed = feed::follow(page.clone(), page.dir(&run)?, last.unwrap_or(how.after), how.watch);
    Ok(([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(feed)).into_response())
}

async fn diff(State(page): Shared, Path(run): Path<String>) -> Reply {
    let dir = page.dir(&run)?;
    let ledger = Box::new(block_in_place(|| store::ledger(&dir))?);
    let patch = page.ask(|reply| Job::Patch(ledger, reply)).await?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], patch).into_response())
}

async fn picture(State(page): Shared, Path((run, name)): Path<(String, String)>) -> Reply {
    // A picture is named by its content.
    let keep = [(header::CACHE_CONTROL, "private, max-age=86400, immutable")];
    Ok((keep, send_picture(&page.dir(&run)?.join("output"), &name)?).into_response())
}

async fn desktop(State(page): Shared, Path((run, name)): Path<(String, String)>) -> Reply {
    send_picture(&film::live_folder(&page.dir(&run)?), &format!("{name}.jpeg"))
}

fn send_picture(folder: &std::path::Path, name: &str) -> Reply {
    let (media_type, bytes) = block_in_place(|| document::picture(folder, name)).ok_or_else(|| {
        refuse(StatusCode::NOT_FOUND, "There is no such picture.", "The run's events name them.")
    })?;
    Ok(([(CONTENT_TYPE, media_type)], bytes).into_response())
}
