//! The sessions of one editor: opening, loading, listing and closing them.

use super::feed::Feed;
use super::session::{Opening, Session};
use super::setup::{Setup, failed, invalid};
use crate::journal::{Ledger, Tail, store};
use crate::protocol::Problem;
use crate::sys::text::one_line;
use crate::sys::{blocking, disk, lock};
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CloseSessionRequest, CloseSessionResponse, Implementation, InitializeRequest,
    InitializeResponse, ListSessionsRequest, ListSessionsResponse, LoadSessionRequest, LoadSessionResponse,
    McpCapabilities, NewSessionRequest, NewSessionResponse, PromptCapabilities, SessionCapabilities,
    SessionCloseCapabilities, SessionId, SessionInfo, SessionListCapabilities,
};
use agent_client_protocol::{Client, Error, ErrorCode};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// How many sessions one answer lists.
const PAGE: usize = 50;

pub struct Server {
    setup: Arc<Setup>,
    /// The editor can show a form with a text field.
    has_forms: AtomicBool,
    sessions: Mutex<HashMap<SessionId, Arc<Session>>>,
}

impl Server {
    pub fn new(setup: Setup) -> Self {
        Self { setup: setup.into(), has_forms: false.into(), sessions: Mutex::default() }
    }

    pub fn initialize(&self, request: &InitializeRequest) -> InitializeResponse {
        let elicitation = request.client_capabilities.elicitation.as_ref();
        self.has_forms.store(elicitation.is_some_and(|it| it.form.is_some()), Ordering::Relaxed);
        let sessions = SessionCapabilities::new()
            .list(SessionListCapabilities::new())
            .close(SessionCloseCapabilities::new());
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
            .session_capabilities(sessions);
        InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(Implementation::new("crewhand", env!("CARGO_PKG_VERSION")))
    }

    pub async fn new_session(
        self: Arc<Self>,
        request: NewSessionRequest,
        editor: ConnectionTo<Client>,
    ) -> Result<NewSessionResponse, Error> {
        let opening = Opening {
            setup: self.setup.clone(),
            folder: folder(&request.cwd)?,
            mcp_servers: request.mcp_servers,
            feed: self.feed(editor),
        };
        let session = self.keep(Session::create(opening).await.map_err(failed)?);
        Ok(NewSessionResponse::new(session.id.clone()).modes(session.modes()))
    }

    /// Tells the editor the whole conversation again. Any run of the folder can be loaded, wherever it was started.
    pub async fn load_session(
        self: Arc<Self>,
        request: LoadSessionRequest,
        editor: ConnectionTo<Client>,
    ) -> Result<LoadSessionResponse, Error> {
        let folder = folder(&request.cwd)?;
        let id = request.session_id;
        let runs = store::list(&self.setup.host.home.runs());
        let run = runs.into_iter().find(|run| store::id_of(run) == *id.0).ok_or_else(|| unknown(&id))?;
        if let Some(own) = store::folder_of(&run).filter(|own| *own != folder) {
            let what = format!("Run {id} was started in {}.", own.display());
            return Err(invalid(Problem::new(what, "Open that folder to go on with it.")));
        }
        self.end(&id).await;
        let feed = self.feed(editor);
        feed.set_session(id);
        let mut ledger = Ledger::default();
        let replay = || {
            store::read(&run, |entry| {
                ledger.apply(entry);
                feed.replay(&entry.event, &ledger);
            })
        };
        tokio::task::block_in_place(replay).map_err(failed)?;
        feed.end_replay(&ledger);
        let opening = Opening { setup: self.setup.clone(), folder, mcp_servers: request.mcp_servers, feed };
        let session = Session::load(opening, run, ledger.run_spec.overrides).await.map_err(failed)?;
        Ok(LoadSessionResponse::new().modes(self.keep(session).modes()))
    }

    /// Newest first. The cursor is the id of the last one listed.
    pub async fn list_sessions(
        self: Arc<Self>,
        request: ListSessionsRequest,
    ) -> Result<ListSessionsResponse, Error> {
        let wanted = request.cwd.as_deref().map(folder).transpose()?;
        let runs = self.setup.host.home.runs();
        let list = move || {
            let is_due = |run: &PathBuf| request.cursor.as_ref().is_none_or(|last| store::id_of(run) < *last);
            let is_here = |run: &PathBuf| wanted.is_none() || store::folder_of(run) == wanted;
            let runs = store::list(&runs).into_iter().filter(is_due).filter(is_here);
            runs.filter_map(|run| session_info(&run)).take(PAGE).collect()
        };
        let sessions: Vec<SessionInfo> = blocking(list).await;
        let cursor = sessions.get(PAGE - 1).map(|last| last.session_id.to_string());
        Ok(ListSessionsResponse::new(sessions).next_cursor(cursor))
    }

    pub async fn close_session(
        self: Arc<Self>,
        request: CloseSessionRequest,
    ) -> Result<CloseSessionResponse, Error> {
        self.session(&request.session_id)?;
        self.end(&request.session_id).await;
        Ok(CloseSessionResponse::new())
    }

    pub fn session(&self, id: &SessionId) -> Result<Arc<Session>, Error> {
        lock(&self.sessions).get(id).cloned().ok_or_else(|| unknown(id))
    }

    pub async fn close(&self) {
        let sessions = std::mem::take(&mut *lock(&self.sessions));
        for session in sessions.values() {
            session.close().await;
        }
    }

    fn feed(&self, editor: ConnectionTo<Client>) -> Arc<Feed> {
        let has_forms = self.has_forms.load(Ordering::Relaxed);
        Arc::new(Feed::new(editor, self.setup.clone(), has_forms))
    }

    fn keep(&self, session: Session) -> Arc<Session> {
        let session = Arc::new(session);
        lock(&self.sessions).insert(session.id.clone(), session.clone());
        session
    }

    async fn end(&self, id: &SessionId) {
        let session = lock(&self.sessions).remove(id);
        if let Some(session) = session {
            session.close().await;
        }
    }
}

fn unknown(id: &SessionId) -> Error {
    let message = format!("There is no session `{}`. Start a new one.", one_line(&id.0, 100));
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, message)
}

/// A session's folder, named as runs record it.
fn folder(cwd: &Path) -> Result<PathBuf, Error> {
    let real = dunce::canonicalize(cwd).ok().filter(|real| cwd.is_absolute() && real.is_dir());
    real.map(disk::as_stored).ok_or_else(|| {
        let what = format!("Cannot work in {}.", cwd.display());
        invalid(Problem::new(what, "Give the absolute path of a folder as `cwd`."))
    })
}

/// `None` for a run with no task, such as an MCP server's log.
fn session_info(run: &Path) -> Option<SessionInfo> {
    let mut tail = Tail::skimming(run);
    // The task is in the first line.
    tail.read(|_, _| {});
    let summary = Some(tail.summary()).filter(|summary| !summary.task.is_empty())?;
    let updated = store::last_active(run).map(|time| humantime::format_rfc3339_seconds(time).to_string());
    Some(
        SessionInfo::new(summary.run, summary.folder).title(one_line(&summary.task, 120)).updated_at(updated),
    )
}
