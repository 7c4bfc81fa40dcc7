//! Opening an address, and waiting until a page has reacted: its requests, short timers and animations are over.

use super::Browser;
use super::address::Address;
use super::calls::CALL_TIMEOUT;
use super::connection::CallError;
use super::events::resize;
use super::notices::{Notices, text};
use super::state::{FileFilter, State};
use crate::desktop::backend::BackendError;
use crate::desktop::deadline::Deadline;
use chromiumoxide_cdp::cdp::browser_protocol::{fetch, page, target};
use futures::future::join_all;
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tokio::time::timeout;

/// The longest waits: for a document, for other requests, and for timers and animations.
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(30);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const BUSY_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long a navigation that a page asked for may take to begin. Some never do, as with `mailto:`.
const START_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a server on this machine, which may only just have been started, has to begin listening.
const SERVER_TIMEOUT: Duration = Duration::from_secs(15);
/// The longest wait for one answer while settling. A document that may run no scripts never reports a frame.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// How often the conditions that depend on the time are looked at.
const RECHECK_INTERVAL: Duration = Duration::from_millis(25);

/// Why an address was not opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The server answered with an error and no body. Only the notice of the request has the status.
    #[error("The page did not load.")]
    Status,
    #[error(transparent)]
    Other(#[from] BackendError),
}

fn is_loading(state: &State, waited: Duration) -> bool {
    let is_under_way = state.requests.any_pending()
        || state.downloads.keys().any(|id| !state.slow_downloads.contains(id))
        || state.front().is_some_and(|tab| tab.is_loading)
        || state.expecting.is_some_and(|asked| asked.elapsed() < START_TIMEOUT);
    let limit = if state.requests.any_document_pending() { DOCUMENT_TIMEOUT } else { REQUEST_TIMEOUT };
    is_under_way && waited < limit && state.dialogs.is_empty() && !state.is_closed
}

impl Browser {
    /// Returns whether the page has changed or sent a request since it last settled.
    pub(super) async fn wait_until_settled(&self) -> bool {
        let start = Instant::now();
        let loads = |state: &State| is_loading(state, start.elapsed());
        let mut busy_for = Duration::ZERO;
        loop {
            while self.look(loads) {
                self.wait_for(RECHECK_INTERVAL, |state| !loads(state)).await;
            }
            let frame_start = Instant::now();
            self.next_frame().await;
            let is_busy = self.any_document("isBusy").await;
            busy_for += frame_start.elapsed();
            if !self.look(loads) && (!is_busy || busy_for > BUSY_TIMEOUT) {
                break;
            }
        }
        if self.dialog().is_some() {
            return true;
        }
        if start.elapsed() >= REQUEST_TIMEOUT {
            self.state.send_modify(|state| {
                state.tabs.iter_mut().for_each(|tab| tab.is_loading = false);
                for (id, name) in &state.downloads {
                    if !state.slow_downloads.contains(id) {
                        state.slow_downloads.push(id.clone());
                        state.notices.add(format!("still loading: the download {name}"));
                    }
                }
                state.requests.give_up().into_iter().for_each(|notice| state.notices.add(notice));
            });
        }
        let mut any_sent = false;
        self.state.send_modify(|state| any_sent = std::mem::take(&mut state.requests.any_sent));
        self.any_document("endRound").await || any_sent
    }

    pub(super) async fn next_frame(&self) {
        if let Some(document) = self.look(|state| state.main_document().cloned()) {
            drop(timeout(ANSWER_TIMEOUT, self.call::<Value>(&document, "nextFrame", json!([]))).await);
        }
    }

    /// Calls a function in each document that is shown. Returns whether any answered true.
    async fn any_document(&self, function: &str) -> bool {
        let documents = self.look(State::shown_documents);
        let calls =
            documents.iter().map(|it| timeout(ANSWER_TIMEOUT, self.call::<bool>(it, function, json!([]))));
        join_all(calls.collect::<Vec<_>>()).await.iter().any(|answer| matches!(answer, Ok(Ok(true))))
    }

    /// Loads an address afresh in the tab in front. `files` says which files a page that is itself one may load.
    pub async fn open(&self, address: &Address, files: FileFilter) -> Result<(), OpenError> {
        self.state.send_modify(|state| {
            state.size = address.size;
            state.file_filter = Some(files);
            state.is_opening = true;
        });
        let opened = self.navigate(address).await;
        self.state.send_modify(|state| state.is_opening = false);
        opened?;
        self.wait_until_settled().await;
        Ok(())
    }

    async fn navigate(&self, address: &Address) -> Result<(), OpenError> {
        if address.file().is_some() {
            let files = fetch::RequestPattern { url_pattern: Some("file:*".into()), ..Default::default() };
            self.ask_browser(None, fetch::EnableParams { patterns: Some(vec![files]), ..Default::default() })
                .await
                .map_err(BackendError::from)?;
        }
        let session = self.usable_tab().await?;
        let to = Some(session.as_str());
        self.look(|state| {
            for tab in &state.tabs {
                self.connection.send(Some(&tab.session), resize(address.size));
            }
        });
        let deadline = Deadline::new(SERVER_TIMEOUT);
        let failed = |why: String| Err(BackendError::Other(why).into());
        loop {
            // What the page that is left still had to say would be taken for the new one's.
            self.state.send_modify(|state| state.notices = Notices::default());
            let reply = self.connection.send(to, page::NavigateParams::new(address.url.as_str()));
            let Ok(reply) = timeout(DOCUMENT_TIMEOUT, reply.get()).await else {
                self.connection.send(to, page::StopLoadingParams::default());
                let seconds = DOCUMENT_TIMEOUT.as_secs();
                return failed(format!("The server did not answer within {seconds} s."));
            };
            let reply = reply.map_err(BackendError::from)?;
            match text(&reply["errorText"]).trim_start_matches("net::") {
                // Only the fragment differs, so nothing was loaded.
                "" if reply.get("loaderId").is_none() => return Ok(self.reload(&session).await?),
                "" | "ERR_ABORTED" => return Ok(()),
                "ERR_CONNECTION_REFUSED" if address.is_on_this_machine() && deadline.keep_waiting().await => {
                }
                "ERR_CONNECTION_REFUSED" => {
                    return failed("Nothing listens at that address. Start the server.".into());
                }
                "ERR_HTTP_RESPONSE_CODE_FAILURE" => return Err(OpenError::Status),
                error => return failed(format!("The page did not load: {error}.")),
            }
        }
    }

    pub(super) async fn reload(&self, session: &str) -> Result<(), BackendError> {
        self.ask_browser(Some(session), page::ReloadParams::default()).await?;
        // The events of the fragment's change may have come since.
        self.state.send_modify(|state| {
            if !state.front().is_some_and(|tab| tab.is_loading) {
                state.expecting = Some(Instant::now());
            }
        });
        Ok(())
    }

    /// The session of the tab in front. One that cannot run is closed, and a new one takes its place.
    async fn usable_tab(&self) -> Result<String, BackendError> {
        let front = self.look(|state| state.front().cloned());
        match front {
            Some(tab) if !tab.is_stuck && self.dialog().is_none() => return Ok(tab.session),
            Some(tab) => self.close_tab(&tab.target).await?,
            None => {}
        }
        let made = self.ask_browser(None, target::CreateTargetParams::new("about:blank")).await?;
        let document = |state: &State| state.documents.get(text(&made["targetId"])).cloned();
        self.wait_for(CALL_TIMEOUT, |state| document(state).is_some()).await;
        let document = self.look(document).ok_or(CallError::TimedOut)?;
        // Once this is answered, so is all that prepared the tab. A navigation could overtake that.
        self.call::<Value>(&document, "isBusy", json!([])).await?;
        Ok(document.session)
    }

    pub(super) async fn close_tab(&self, id: &str) -> Result<(), BackendError> {
        self.ask_browser(None, target::CloseTargetParams::new(target::TargetId::new(id))).await?;
        self.wait_for(CALL_TIMEOUT, |state| state.tabs.iter().all(|tab| tab.target != id)).await;
        Ok(())
    }
}
