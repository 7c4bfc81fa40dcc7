//! One conversation with the crew: its settings, its mode, and a turn for each prompt.

use super::feed::Feed;
use super::mcp_servers;
use super::prompt::UserMessage;
use super::questions::Editor;
use super::setup::{Setup, failed, invalid};
use crate::journal::{Journal, store};
use crate::protocol::{Mode, Overrides, PLANNER, Person, Problem, RunResult, RunSpec, Status};
use crate::runtime::{RunRequest, Runtime};
use crate::sys::lock;
use crate::sys::text::one_line;
use agent_client_protocol::v1::schema::{
    ContentBlock, CurrentModeUpdate, McpServer, Meta, PromptResponse, SessionId, SessionMode, SessionModeId,
    SessionModeState, SessionUpdate, SetSessionModeResponse, StopReason,
};
use agent_client_protocol::{Error, ErrorCode, RequestCancellation};
use clap::ValueEnum;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// What a session is opened with.
pub struct Opening {
    pub setup: Arc<Setup>,
    pub folder: PathBuf,
    pub mcp_servers: Vec<McpServer>,
    pub feed: Arc<Feed>,
}

pub struct Session {
    /// That of its run.
    pub id: SessionId,
    opening: Opening,
    run: PathBuf,
    /// What the editor has chosen.
    mode: watch::Sender<Mode>,
    /// Stops the prompts that have come so far.
    cancel: Mutex<CancellationToken>,
    /// Held for a turn, so prompts wait for each other.
    state: tokio::sync::Mutex<State>,
}

struct State {
    runtime: Runtime,
    /// The choice that `runtime` was put together for.
    mode: Mode,
    /// The journal of a run that has not begun. Its folder goes when it is dropped.
    unbegun: Option<Arc<Journal>>,
    /// What the user is still to be told of the settings.
    notes: Vec<String>,
}

impl Opening {
    /// `mode` is the one that the editor has chosen, if any.
    async fn state(&self, mode: Option<Mode>, mut earlier: Overrides) -> Result<State, Problem> {
        let mut host = self.setup.host.clone();
        host.flags.overrides.permissions = mode.or(host.flags.overrides.permissions);
        // --trust accepts a folder's files once, since an agent may change them afterwards.
        if let Some(digest) = lock(&self.setup.trusted).get(&self.folder) {
            host.flags.trust = false;
            earlier.trusted = Some(digest.clone());
        }
        let mut loaded = host.load_quietly(&self.folder, earlier).await?;
        if let Some(digest) = loaded.overrides.trusted.clone().filter(|_| host.flags.trust) {
            lock(&self.setup.trusted).insert(self.folder.clone(), digest);
        }
        mcp_servers::add(&mut loaded.config.settings.mcp_servers, &self.mcp_servers)?;
        let notes = loaded.config.skipped.iter().chain(&loaded.config.notes).cloned().collect();
        let mode = loaded.config.settings.permissions.mode;
        Ok(State { runtime: host.assemble(loaded)?, mode, unbegun: None, notes })
    }
}

impl Session {
    pub async fn create(opening: Opening) -> Result<Self, Problem> {
        let host = &opening.setup.host;
        let state = opening.state(None, Overrides::default()).await?;
        let journal = Journal::create(&host.home.runs(), opening.feed.clone(), &host.secrets)?;
        opening.feed.set_session(journal.id.clone().into());
        Ok(Self::new(opening, journal.dir.clone(), State { unbegun: Some(journal), ..state }))
    }

    /// `earlier` are the flags that the run last had.
    pub async fn load(opening: Opening, run: PathBuf, earlier: Overrides) -> Result<Self, Problem> {
        let state = opening.state(None, earlier).await?;
        Ok(Self::new(opening, run, state))
    }

    fn new(opening: Opening, run: PathBuf, state: State) -> Self {
        Self {
            id: store::id_of(&run).into(),
            mode: watch::Sender::new(state.mode),
            cancel: opening.setup.stop.child_token().into(),
            state: state.into(),
            opening,
            run,
        }
    }

    pub fn modes(&self) -> SessionModeState {
        let modes = Mode::value_variants().iter().map(|mode| {
            let help = mode.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
            SessionMode::new(mode_id(*mode), mode_id(*mode).to_string()).description(help)
        });
        SessionModeState::new(mode_id(*self.mode.borrow()), modes.collect())
    }

    pub fn set_mode(&self, id: &SessionModeId) -> Result<SetSessionModeResponse, Error> {
        let mode = Mode::try_from(one_line(&id.0, 100));
        let mode = mode.map_err(|why| Error::new(ErrorCode::INVALID_PARAMS, why))?;
        self.mode.send_replace(mode);
        Ok(SetSessionModeResponse::new())
    }

    pub fn cancel_token(&self) -> CancellationToken {
        lock(&self.cancel).child_token()
    }

    pub fn cancel(&self) {
        std::mem::replace(&mut *lock(&self.cancel), self.opening.setup.stop.child_token()).cancel();
    }

    /// Ends the turn that is under way, and all that the crew left running.
    pub async fn close(&self) {
        self.cancel();
        self.state.lock().await.runtime.close().await;
    }

    pub async fn prompt(
        self: Arc<Self>,
        blocks: Vec<ContentBlock>,
        cancel: CancellationToken,
        withdrawn: RequestCancellation,
    ) -> Result<PromptResponse, Error> {
        let message = UserMessage::read(blocks, &self.opening.folder).map_err(invalid)?;
        let state = &mut *self.state.lock().await;
        if cancel.is_cancelled() {
            return Ok(PromptResponse::new(StopReason::Cancelled));
        }
        let turn = cancel_when(withdrawn.cancelled(), &cancel, self.take_turn(state, message, &cancel));
        let result = turn.await.map_err(failed)?;
        let reason = match result.status {
            _ if cancel.is_cancelled() => StopReason::Cancelled,
            Status::ModelError => return Err(Error::new(ErrorCode::INTERNAL_ERROR, result.summary)),
            Status::Limit => StopReason::MaxTurnRequests,
            _ => StopReason::EndTurn,
        };
        Ok(PromptResponse::new(reason)
            .meta(Meta::from_iter([("crewhand".into(), serde_json::json!(result))])))
    }

    /// A run has one mode from start to end. So when the editor changes it, the run is interrupted and resumed.
    async fn take_turn(
        &self,
        state: &mut State,
        message: UserMessage,
        cancel: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let mut message = Some(message);
        loop {
            self.follow_mode(state).await?;
            for note in std::mem::take(&mut state.notes) {
                self.opening.feed.notify(&note);
            }
            let said = message.take();
            let interrupt = cancel.child_token();
            let request = RunRequest { interrupt: interrupt.clone(), ..self.request(state, said.as_ref())? };
            let journal = request.journal.clone();
            let mut modes = self.mode.subscribe();
            let mode = state.mode;
            let changed = async { drop(modes.wait_for(|chosen| *chosen != mode).await) };
            let result = cancel_when(changed, &interrupt, state.runtime.run(request)).await;
            if journal.ledger(|ledger| ledger.clock) > 0 {
                state.unbegun = None;
                journal.close();
            }
            let result = result?;
            if result.status != Status::Interrupted || cancel.is_cancelled() || !interrupt.is_cancelled() {
                return Ok(result);
            }
        }
    }

    async fn follow_mode(&self, state: &mut State) -> Result<(), Problem> {
        let mode = *self.mode.borrow();
        if mode == state.mode {
            return Ok(());
        }
        let new = self.opening.state(Some(mode), state.runtime.overrides.clone()).await?;
        // Inside another run, that run's mode is the most that can be had.
        if new.mode != mode {
            self.mode.send_replace(new.mode);
            self.opening
                .feed
                .send(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode_id(new.mode))));
        }
        let unbegun = state.unbegun.take();
        std::mem::replace(state, State { unbegun, ..new }).runtime.close().await;
        Ok(())
    }

    fn request(&self, state: &State, said: Option<&UserMessage>) -> Result<RunRequest, Problem> {
        let Opening { setup, folder, feed, .. } = &self.opening;
        let text = said.map(|said| said.text.clone());
        let mut request = match &state.unbegun {
            Some(journal) => {
                let task = text.unwrap_or_default();
                let run_spec = RunSpec { task, agent: PLANNER.into(), ..RunSpec::default() };
                RunRequest::start(journal.clone(), folder, run_spec)?
            }
            None => RunRequest::resume(Journal::open(&self.run, feed.clone(), &setup.host.secrets)?, text)?,
        };
        request.run_spec.chat = true;
        if let Some(agent) = &setup.agent {
            request.run_spec.agent.clone_from(agent);
        }
        if !setup.checks.is_empty() {
            request.run_spec.checks.clone_from(&setup.checks);
        }
        request.pictures = said.map(UserMessage::pictures).unwrap_or_default();
        // What an agent started must not answer for the user.
        let may_ask = !setup.host.flags.no_input && !setup.host.is_under_a_run();
        request.person = may_ask.then(|| Arc::new(Editor(feed.clone())) as Arc<dyn Person>);
        Ok(request)
    }
}

fn mode_id(mode: Mode) -> SessionModeId {
    SessionModeId::new(mode.to_possible_value().unwrap_or_default().get_name())
}

/// Does `work` to its end, and cancels `token` if `event` comes first.
async fn cancel_when<T>(
    event: impl Future<Output = ()>,
    token: &CancellationToken,
    work: impl Future<Output = T>,
) -> T {
    let mut work = Box::pin(work);
    tokio::select! {
        result = &mut work => return result,
        () = event => token.cancel(),
    }
    work.await
}
