//! The state of one desktop as one run uses it: the back end, and what is remembered between calls. The
//! desktop's actor owns it. The files beside this one add the operations on it.

pub mod apps;
pub mod launch;
pub mod news;
pub mod observation;
pub mod page;
mod pixels;
mod read;
mod safety;
pub mod screenshot;
pub mod view;

use super::backend::browser::Browser;
use super::backend::platform::{self, PrivateDesktop};
use super::backend::{Backend, with_private_hint};
use super::keys::{self, Chord};
use super::launched::AppProcess;
use super::preview::LivePreview;
use super::result::ToolResult;
use super::tree::ids::Ids;
use super::tree::{App, Handle, Node, Rect};
use super::vision::PixelReader;
use crate::process::Spawner;
use crate::protocol::{AgentId, Gui, Problem, Scope, ToolError};
use crate::sys::{Env, text};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// Chromium puts a socket 45 bytes below `TMPDIR`, and does not start if that path is longer than 107.
const MAX_TEMP_PATH: usize = 60;

pub struct DesktopSession {
    /// Shared only with the live preview, which takes pictures and sends no input.
    pub backend: Arc<dyn Backend>,
    pub ids: Ids,
    /// The application last used.
    pub last_app: Option<App>,
    /// The text of the last `copy`.
    pub copied: Option<String>,
    /// The tree as it was before the last action.
    pub tree_before_action: Vec<Node>,
    /// The control of the last action.
    pub last_control: Option<Handle>,
    pub last_screenshot: Option<ScreenshotArea>,
    /// When the live page was last given a picture of an action.
    pub last_preview: Option<Instant>,
    /// Fields read from pixels that hold a secret. If OCR misread one letter of it, it would not be masked.
    pub secret_fields: HashSet<Handle>,
    /// Whether a secret may have been entered here, so that pictures must be searched for it.
    pub may_show_secrets: bool,
    /// The tree of each process as each agent was last told it.
    shown_trees: HashMap<(AgentId, u32), Vec<Node>>,
    /// The windows outside any such tree that each agent has been told of.
    announced_windows: HashSet<(AgentId, u64)>,
    /// The applications as they were last listed, and when.
    last_listing: std::sync::Mutex<Option<(Instant, Vec<App>)>>,
    spawner: Spawner,
    pixel_reader: PixelReader,
    /// Since when each process has shown no controls.
    empty_since: HashMap<u32, Instant>,
    /// The processes that the user agreed to when asked.
    granted: HashSet<u32>,
    /// For each agent, the application that the broker was told its present call is about.
    announced_apps: HashMap<AgentId, String>,
    launched: Vec<AppProcess>,
    /// The values of the secrets that were entered, by name.
    secrets: HashMap<String, String>,
    action_counts: HashMap<AgentId, ActionCounts>,
    /// On the user's desktop, the file whose lock keeps two crewhand processes from acting at once.
    lock_file: Option<PathBuf>,
    private: Option<PrivateDesktop>,
    /// The back end again, if it is a browser.
    browser: Option<Arc<Browser>>,
    live_preview: Option<LivePreview>,
}

/// What a screenshot showed, for turning a point in it into a point on the screen.
#[derive(Clone, Copy)]
pub struct ScreenshotArea {
    pub pid: u32,
    /// Counted from the corner of the window.
    pub part: Rect,
    /// Screen pixels for each pixel of the picture.
    pub scale: f64,
}

/// One agent's use of a desktop.
#[derive(Default)]
struct ActionCounts {
    calls: u32,
    without_effect: u32,
}

pub fn stop_key(gui: &Gui) -> Result<Chord, Problem> {
    match keys::parse(&gui.stop_key).as_deref() {
        Ok([chord]) => Ok(chord.clone()),
        _ => Err(Problem::new(
            format!("gui.stop_key: {:?} is not one combination of keys.", gui.stop_key),
            "Write it like `ctrl+alt+shift+escape`.",
        )),
    }
}

impl DesktopSession {
    /// Starts a headless desktop.
    pub async fn start_private(scope: &Scope, spawner: &Spawner) -> ToolResult<Self> {
        let started = PrivateDesktop::start(&spawner.within_reach_of(scope), &scope.env).await;
        let private = started.map_err(|error| ToolError::Blocked(error.to_string()))?;
        let backend = platform::open(&private.env(scope.env.clone()), None).await?;
        let mut session = Self::new(backend.into(), spawner);
        session.private = Some(private);
        session.live_preview =
            Some(LivePreview::start(session.backend.clone(), &scope.run.dir, &scope.desktop));
        Ok(session)
    }

    /// Connects to the user's own desktop.
    pub async fn open_current(scope: &Scope, spawner: &Spawner, data_dir: &Path) -> ToolResult<Self> {
        let stop_key = stop_key(&scope.run.gui).map_err(|problem| ToolError::Blocked(problem.to_string()))?;
        let opened = platform::open(&scope.env, Some(stop_key)).await;
        let backend = opened.map_err(|error| ToolError::Blocked(with_private_hint(error)))?;
        if let Some(caveat) = backend.caveat().filter(|_| !scope.typed) {
            scope.note(caveat);
        }
        let display = scope.env.get("WAYLAND_DISPLAY").or(scope.env.get("DISPLAY"));
        let name = format!("desktop-{}.lock", &text::digest(display.unwrap_or_default())[..8]);
        Ok(Self { lock_file: Some(data_dir.join(name)), ..Self::new(backend.into(), spawner) })
    }

    fn new(backend: Arc<dyn Backend>, spawner: &Spawner) -> Self {
        Self {
            backend,
            ids: Ids::default(),
            last_app: None,
            copied: None,
            tree_before_action: Vec::new(),
            last_control: None,
            last_screenshot: None,
            last_preview: None,
            secret_fields: HashSet::new(),
            may_show_secrets: false,
            shown_trees: HashMap::new(),
            announced_windows: HashSet::new(),
            last_listing: Default::default(),
            spawner: spawner.clone(),
            pixel_reader: PixelReader::new(spawner),
            empty_since: HashMap::new(),
            granted: HashSet::new(),
            announced_apps: HashMap::new(),
            launched: Vec::new(),
            secrets: HashMap::new(),
            action_counts: HashMap::new(),
            lock_file: None,
            private: None,
            browser: None,
            live_preview: None,
        }
    }

    pub fn is_private(&self) -> bool {
        self.lock_file.is_none()
    }

    /// `env` as an application on this desktop gets it.
    pub fn env(&self, env: Env) -> Env {
        let Some(private) = &self.private else {
            return self.backend.launch_env(platform::accessible(env));
        };
        // With the user's own profile, a browser would hand over to the one on the user's desktop.
        let profile =
            env.get("XDG_CONFIG_HOME").map_or_else(|| private.folder().join("config"), PathBuf::from);
        // LibreOffice does not start if the folder is missing. One that cannot be made is the application's to report.
        drop(std::fs::create_dir_all(&profile));
        let is_too_long = env.get("TMPDIR").is_some_and(|folder| folder.len() > MAX_TEMP_PATH);
        let env = if is_too_long { env.with("TMPDIR", private.folder()) } else { env };
        private.env(env).with("XDG_CONFIG_HOME", profile)
    }

    pub fn forget_agent(&mut self, agent: &str) {
        self.action_counts.remove(agent);
        self.shown_trees.retain(|(to, _), _| to.as_str() != agent);
        self.announced_windows.retain(|(to, _)| to.as_str() != agent);
    }

    /// Returns once the processes of a private desktop or a browser are gone.
    pub async fn close(&mut self) {
        self.live_preview = None;
        if let Some(private) = self.private.take() {
            private.end().await;
        }
        if let Some(browser) = self.browser.take() {
            browser.end().await;
        }
    }
}
