//! What a desktop's actor receives. The types are here, and not beside the actor, because the tools and flows
//! that send them lie below the actors.

use super::actions::replay::{ReplayStep, StepDone, StepError, WindowFilter};
use super::actions::runner::Actions;
use super::backend::ControlContent;
use super::backend::browser::address::Address;
use super::backend::platform::InputWatch;
use super::launched::LaunchedApp;
use super::result::ToolResult;
use super::session::apps::FoundApp;
use super::session::launch::StartingApp;
use super::session::observation::Observation;
use super::tree::{App, Node, Rect};
use crate::protocol::{AgentId, Output, Scope, WaitGuard};
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;
use tokio::sync::oneshot;

/// Where the answer to a request goes. Dropping the other end cancels the request.
pub type ReplyTo<T> = oneshot::Sender<ToolResult<T>>;

pub enum DesktopMessage {
    Request {
        scope: Box<Scope>,
        /// Keeps the caller from counting as hung while earlier requests are served.
        queued: WaitGuard,
        request: Box<DesktopRequest>,
    },
    /// An agent has finished, so its counts of actions are dropped.
    AgentEnded(AgentId),
}

/// In each of these, `wanted` is what the caller called an application: a name, a title or `pid:N`.
pub enum DesktopRequest {
    /// What this desktop does not allow, in words for the user.
    Caveat {
        reply: ReplyTo<Option<String>>,
    },
    /// Fails if the user has pressed the stop key or locked the screen.
    CheckPresence {
        reply: ReplyTo<()>,
    },
    /// Locks the user's desktop against other crewhand processes, until the file is dropped.
    Lock {
        reply: ReplyTo<Option<File>>,
    },
    /// Waits while the user is at the mouse or keyboard. Answers whether it had to.
    WaitForUser {
        reply: ReplyTo<bool>,
    },
    /// Fills in each `{{secret:NAME}}`.
    RevealSecrets {
        text: String,
        reply: ReplyTo<String>,
    },

    ListWindows {
        wanted: Option<String>,
        reply: ReplyTo<Output>,
    },
    /// Every application that has a window, allowed or not.
    ListApps {
        reply: ReplyTo<Vec<App>>,
    },
    LastApp {
        reply: ReplyTo<Option<App>>,
    },
    /// The name of the application that a call would be about, for the broker to judge.
    AnnounceApp {
        wanted: Option<String>,
        reply: ReplyTo<String>,
    },
    /// Waits up to `limit` for an application.
    FindApp {
        wanted: Option<String>,
        limit: Duration,
        reply: ReplyTo<FoundApp>,
    },
    /// Asks the user about an application that is not allowed, and makes it the one last used.
    AuthorizeApp {
        tool: String,
        app: App,
        reply: ReplyTo<()>,
    },
    StartApp {
        command: String,
        reply: ReplyTo<(LaunchedApp, StartingApp)>,
    },
    AwaitWindow {
        app: StartingApp,
        reply: ReplyTo<Output>,
    },
    /// Answers `None` if the browser has ended.
    OpenPage {
        address: Address,
        find: Option<String>,
        reply: ReplyTo<Option<Output>>,
    },
    /// A browser's errors, failed requests and downloads that no reply has told of yet.
    TakeNotices {
        reply: ReplyTo<Option<String>>,
    },

    DumpTree {
        app: App,
        wanted: Option<String>,
        expand: Option<u32>,
        find: Option<String>,
        reply: ReplyTo<Output>,
    },
    /// With no application, it is of the whole screen.
    Screenshot {
        app: Option<App>,
        wanted: Option<String>,
        region: Option<Rect>,
        reply: ReplyTo<Output>,
    },
    /// Counts a call of `gui_act`, and fails past `gui.action_limit`.
    CountCall {
        reply: ReplyTo<()>,
    },
    Act {
        actions: Actions,
        reply: ReplyTo<Output>,
    },

    StartReplay {
        flow: PathBuf,
        reply: ReplyTo<()>,
    },
    /// A list of a flow's steps begins: for a row of its data, or else for no row.
    StartReplayPart {
        is_row: bool,
        reply: ReplyTo<()>,
    },
    RunReplayStep {
        step: Box<ReplayStep>,
        reply: ReplyTo<Result<StepDone, StepError>>,
    },
    /// Makes the replay's next step look for its application again.
    ForgetReplayApp {
        reply: ReplyTo<()>,
    },
    /// The process that the replay's last step was in.
    ReplayPid {
        reply: ReplyTo<Option<u32>>,
    },
    /// That process's tree as it was last read.
    ReplayTree {
        filter: WindowFilter,
        reply: ReplyTo<String>,
    },

    /// Starts watching the user's clicks and keys, for a recording.
    WatchUser {
        apps: Vec<App>,
        reply: ReplyTo<InputWatch>,
    },
    /// An application's controls, with the place of each.
    Observe {
        app: App,
        reply: ReplyTo<Observation>,
    },
    /// What a control holds at this moment.
    ReadControl {
        node: Node,
        reply: ReplyTo<ControlContent>,
    },
}
