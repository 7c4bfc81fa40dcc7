//! A session whose back end is a browser: starting that, opening a page in it, and telling what the page reported.

use super::{DesktopSession, view};
use crate::desktop::backend::browser::address::Address;
use crate::desktop::backend::browser::{Browser, DOWNLOADS, OpenError, program};
use crate::desktop::backend::{BackendError, ReadDepth};
use crate::desktop::preview::LivePreview;
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::tree::render;
use crate::process::{Command, Spawner};
use crate::protocol::{Output, Scope, ToolError};
use crate::sys::text::{inert, one_line};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub const NOTICES_HEADING: &str = "The browser reports:";
const MAX_NOTICE_BYTES: usize = 300;

impl DesktopSession {
    /// Starts a browser whose profile lies beside the run's journal, where no command can read it.
    pub async fn start_browser(scope: &Scope, spawner: &Spawner) -> ToolResult<Self> {
        let _waiting = scope.heartbeat.waiting();
        let program = program::find(&scope.env).or_else(fail)?;
        let folders = || {
            let downloads = scope.run.output_dir().join(DOWNLOADS);
            std::fs::create_dir_all(&downloads)?;
            let profile = tempfile::Builder::new()
                .prefix("browser-")
                .tempdir_in(dunce::canonicalize(&scope.run.dir)?)?;
            std::io::Result::Ok((profile, dunce::canonicalize(downloads)?))
        };
        let (profile, downloads) = folders()
            .map_err(|error| ToolError::Failed(format!("The browser's profile cannot be made: {error}.")))?;
        let command = Command::browser(scope, program, &[profile.path(), &downloads]);
        let has_network = scope.run.permissions.network;
        let browser = Arc::new(Browser::start(spawner, command, profile, &downloads, has_network).await?);
        let mut session = Self::new(browser.clone(), spawner);
        session.live_preview =
            Some(LivePreview::start(session.backend.clone(), &scope.run.dir, &scope.agent));
        // A picture takes longer than most actions here, so a short visit that nobody watches has none.
        session.last_preview = Some(Instant::now());
        session.browser = Some(browser);
        Ok(session)
    }

    pub fn is_browser(&self) -> bool {
        self.browser.is_some()
    }

    /// Loads a page and shows its controls, or with `find` those that mention a text. `None` if the browser has ended.
    pub async fn open_page(
        &mut self,
        scope: &Scope,
        address: &Address,
        find: Option<&str>,
    ) -> ToolResult<Option<Output>> {
        let _waiting = scope.heartbeat.waiting();
        let Some(browser) = self.browser.clone().filter(|browser| !browser.has_ended()) else {
            return Ok(None);
        };
        let is_readable = scope.run.broker.readable_filter(scope, &scope.place.root);
        let permitted = address.file();
        let files = move |path: &Path| permitted.as_deref() == Some(path) || is_readable(path);
        if let Err(error) = browser.open(address, Arc::new(files)).await {
            let notices = self.take_notices(scope).unwrap_or_default();
            return match error {
                OpenError::Status => fail(format!("{error}\n{notices}").trim_end()),
                OpenError::Other(error) => Err(error.into()),
            };
        }
        let app = self.backend.apps().await?.pop().ok_or(BackendError::Gone)?;
        let windows = self.read(scope, &app, &ReadDepth::Showing).await?;
        let tree = match find {
            Some(text) => {
                let all = self.read(scope, &app, &ReadDepth::All).await?;
                render::found(&all, text, &mut self.ids)
            }
            None => render::tree(&windows, &mut self.ids, view::limits(scope)),
        };
        self.note_shown(scope, &app, windows, &[]);
        self.last_app = Some(app);
        let notices = self.take_notices(scope).unwrap_or_else(|| "No errors or failed requests.".into());
        Ok(Some(Output::text(format!("{tree}\n{notices}"))))
    }

    /// The errors, failed requests and downloads that no reply has told of yet.
    pub fn take_notices(&self, scope: &Scope) -> Option<String> {
        let line = |notice: String| {
            format!("\n {}", inert(&one_line(&scope.run.secrets.mask(&notice), MAX_NOTICE_BYTES)))
        };
        let lines: String = self.backend.take_notices().into_iter().map(line).collect();
        (!lines.is_empty()).then(|| format!("{NOTICES_HEADING}{lines}"))
    }
}
