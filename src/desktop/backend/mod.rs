//! What a platform must supply. A back end reads nodes and sends input, and decides nothing.

pub mod blocking;
pub mod browser;
mod idle;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(test, not(target_os = "linux")))]
mod native;
pub mod platform;
#[cfg(not(target_os = "linux"))]
mod system;
#[cfg(windows)]
mod windows;

use super::keys::Chord;
use super::tree::{App, Handle, Node, Point, Rect, Window};
use crate::protocol::ToolError;
use crate::sys::Env;
use futures::future::BoxFuture;
use image::RgbImage;
use std::time::{Duration, Instant};
use tokio::sync::{broadcast, watch};

/// Every reply comes within a deadline, whatever an application does.
pub type BackendFuture<'a, T> = BoxFuture<'a, Result<T, BackendError>>;

pub trait Backend: Send + Sync {
    /// The applications that have windows, the topmost last. A frozen one is listed too.
    fn apps(&self) -> BackendFuture<'_, Vec<App>>;

    /// An application's windows, without what is hidden.
    fn read<'a>(&'a self, app: &'a App, read_depth: &'a ReadDepth) -> BackendFuture<'a, Vec<Node>>;

    /// Changes whenever the application reports a change, other than of position.
    fn events(&self, app: &App) -> watch::Receiver<()>;

    /// What each of those events is about, from now on. `None` if the back end cannot tell.
    fn changes(&self, _app: &App) -> Option<broadcast::Receiver<Change>> {
        None
    }

    /// Waits until the events for all changes so far to these windows have arrived. False if they do not report all.
    fn flush_events<'a>(&'a self, _windows: &'a [Node]) -> BackendFuture<'a, bool> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// What a control holds at this moment.
    fn probe<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, ControlContent>;

    fn is_focused<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, bool> {
        Box::pin(async { Ok(self.probe(node).await?.focused) })
    }

    /// [`ControlContent::text`] alone.
    fn text<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, Option<String>> {
        Box::pin(async { Ok(self.probe(node).await?.text) })
    }

    /// What a field shows while it is empty, where that is not already its name.
    fn placeholder<'a>(&'a self, _field: &'a Node) -> BackendFuture<'a, Option<String>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    /// Asks a control through accessibility. False if it has no such means; true proves no effect.
    fn request<'a>(&'a self, node: &'a Node, request: ControlRequest<'a>) -> BackendFuture<'a, bool>;

    /// Does the main action of a control that is better clicked, when no point on it can be found.
    fn press_unplaced<'a>(&'a self, _node: &'a Node) -> BackendFuture<'a, bool> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// Selects these characters of a control's text. False if it has no such means.
    fn select_text<'a>(&'a self, _node: &'a Node, _range: std::ops::Range<usize>) -> BackendFuture<'a, bool> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// Selects words of a text that cannot be edited, or with none all of it. False if it has no such means.
    fn select_words<'a>(&'a self, _node: &'a Node, _words: &'a str) -> BackendFuture<'a, bool> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// Scrolls to a control and gives a point where a click reaches it. `None` if it knows only the control's box.
    fn aim<'a>(&'a self, _node: &'a Node) -> BackendFuture<'a, Option<Point>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    /// Gives a file to a control that asks for one. False if that takes a file dialog.
    fn give_file<'a>(&'a self, _node: &'a Node, _path: &'a str) -> BackendFuture<'a, bool> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// Waits until the application has reacted, and says whether it changed at all. `None` at once if it cannot tell.
    fn settle(&self) -> BackendFuture<'_, Option<bool>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    /// Lines on what has happened outside the tree since the last call, such as errors and downloads.
    fn take_notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// Asks a window to close, as its close button does. False if that cannot be done here.
    fn ask_to_close<'a>(&'a self, _window: &'a Window) -> BackendFuture<'a, bool> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// Where a control of the top-level node `top` is, in screen pixels.
    fn locate<'a>(&'a self, app: &'a App, top: &'a Node, node: &'a Node) -> BackendFuture<'a, Option<Rect>>;

    /// Asks for a window to come forward and take the keyboard.
    fn raise<'a>(&'a self, window: &'a Window) -> BackendFuture<'a, ()>;

    /// Whether the application would get a click at this point or, with none, the keys.
    fn receives<'a>(&'a self, app: &'a App, point: Option<Point>) -> BackendFuture<'a, bool>;

    /// Where the pointer is.
    fn pointer(&self) -> BackendFuture<'_, Point>;

    /// Real input. No key or button stays down, even if the future is dropped.
    fn send(&self, input: Input) -> BackendFuture<'_, ()>;

    /// Waits until earlier input has reached its window. What is done through accessibility would overtake it.
    fn await_input(&self) -> BackendFuture<'_, ()> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// A part of the screen, or all of it. With `only`, what other applications show there is black.
    fn capture<'a>(&'a self, area: Option<Rect>, only: Option<&'a App>) -> BackendFuture<'a, RgbImage>;

    fn clipboard(&self) -> BackendFuture<'_, Clipboard>;

    fn set_clipboard(&self, content: Clipboard) -> BackendFuture<'_, ()>;

    /// What the person at this desktop is doing.
    fn presence(&self) -> BackendFuture<'_, UserPresence>;

    /// A process and its ancestors, nearest first.
    fn ancestors(&self, pid: u32) -> Vec<u32> {
        std::iter::successors(Some(pid), |pid| crate::process::parent_of(*pid)).take(64).collect()
    }

    /// The `CREWHAND_RUN` that a process was started with, where that can be read.
    fn run_of(&self, pid: u32) -> Option<String>;

    /// What this desktop does not allow, for the user.
    fn caveat(&self) -> Option<String> {
        None
    }

    /// `env` as an application that is launched here needs it.
    fn launch_env(&self, env: Env) -> Env {
        env
    }
}

/// What an application's event is about.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Change {
    /// The text of this control.
    Text(Handle),
    /// Which control has the focus.
    Focus,
    Other,
}

/// How much of a tree to read.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadDepth {
    /// What a person sees or can scroll to. Of a long list, only the part in view.
    Showing,
    /// Also the closed menus and all the rows under this control.
    Within(Handle),
    /// Also all closed menus and all rows.
    All,
}

#[derive(Clone, Debug, Default)]
pub struct ControlContent {
    pub focused: bool,
    /// The whole text. A password's is a stand-in of the same length.
    pub text: Option<String>,
    /// The selected characters, or an empty range at the caret.
    pub selection: std::ops::Range<usize>,
}

#[derive(Clone, Copy)]
pub enum ControlRequest<'a> {
    /// The control's main action.
    Press,
    Focus,
    SetText(&'a str),
    /// Put text in place of the characters from the first number up to the second.
    Replace(usize, usize, &'a str),
    SetNumber(f64),
    /// Make it the choice of the list, tabs or combo box that holds it.
    Select,
    ScrollIntoView,
    /// Scroll it, or what holds it, by so many pages right and down.
    Scroll(f64, f64),
}

/// Where the pointer goes during a drag. Applications take a single long move for none.
fn drag_moves(from: Point, via: &[Point], to: Point) -> Vec<Point> {
    const LEAST_MOVES: usize = 16;
    let steps = LEAST_MOVES.div_ceil(via.len() + 1) as i32;
    let between = |start: i32, end: i32, step: i32| start + (end - start) * step / steps;
    let line = |ends: &[Point]| {
        let point = |step| (between(ends[0].0, ends[1].0, step), between(ends[0].1, ends[1].1, step));
        (1..=steps).map(point).collect::<Vec<_>>()
    };
    [&[from], via, &[to]].concat().windows(2).flat_map(line).collect()
}

pub enum Input {
    Move {
        to: Point,
    },
    Click {
        at: Point,
        button: Button,
        times: u8,
    },
    Drag {
        from: Point,
        via: Vec<Point>,
        to: Point,
    },
    /// Notches right and down.
    Wheel {
        at: Point,
        by: Point,
    },
    Keys(Vec<Chord>),
    /// It stops with an error if the keyboard goes to another window midway.
    Text {
        text: String,
        delay: Duration,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Button {
    Left,
    Right,
}

/// What a clipboard holds.
#[derive(Clone, Default)]
pub struct Clipboard {
    pub text: Option<String>,
    /// Every other form that it is offered in, under the platform's number for that form.
    pub others: Vec<(u32, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug)]
pub struct UserPresence {
    pub locked: bool,
    /// The stop key has been pressed since the desktop was opened.
    pub stopped: bool,
    /// The time since the last input that was not crewhand's own.
    pub idle: Duration,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BackendError {
    #[error("The application is not responding. Try again later, or start it anew.")]
    Frozen,
    #[error("The application has closed.")]
    Gone,
    /// Nothing can be done on this desktop until a person has dealt with it.
    #[error("{0}")]
    Blocked(String),
    #[error("{0}")]
    Other(String),
}

/// For an error of the window system. `why` is a clause.
pub fn failed(why: impl std::fmt::Display) -> BackendError {
    BackendError::Other(format!("The desktop failed: {why}."))
}

pub fn control_gone() -> BackendError {
    BackendError::Other("The control is gone.".into())
}

impl From<BackendError> for ToolError {
    fn from(error: BackendError) -> Self {
        match error {
            BackendError::Blocked(why) => Self::Blocked(why),
            error => Self::Failed(error.to_string()),
        }
    }
}

/// Something that a person did.
#[derive(Debug)]
pub struct UserInput {
    pub when: Instant,
    /// The watched process that it went to. Only a click is reported without one.
    pub pid: Option<u32>,
    pub gesture: Gesture,
}

#[derive(Debug)]
pub enum Gesture {
    /// `windows` are those of the process at that moment.
    Press {
        at: Point,
        right: bool,
        windows: Vec<Window>,
    },
    Release {
        at: Point,
    },
    Letter(char),
    /// A key that alters the next letter.
    Accent,
    /// Any other key, written as a `key` action takes it.
    Keys(String),
}

/// Why a private desktop could not be started.
#[derive(Debug, thiserror::Error)]
pub enum PrivateDesktopError {
    #[cfg(target_os = "linux")]
    #[error(
        "A private desktop needs packages that are not installed. On Debian or Ubuntu, run: \
         sudo apt-get install {}", .0.join(" ")
    )]
    MissingPackages(Vec<&'static str>),
    #[cfg(target_os = "linux")]
    #[error("The private desktop did not start: {0}")]
    Start(std::io::Error),
    #[cfg(not(target_os = "linux"))]
    #[error(
        "A private desktop exists only on Linux. Use `--desktop current` to work on your own, or run \
         crewhand in a virtual machine."
    )]
    Unsupported,
}

/// Whether crewhand can start a desktop of its own on this system.
pub const HAS_PRIVATE: bool = cfg!(target_os = "linux");

/// Why the user's desktop cannot be used, with the way out where there is one.
pub fn with_private_hint(why: impl std::fmt::Display) -> String {
    match HAS_PRIVATE {
        true => format!("{why} With `--desktop private`, crewhand starts a desktop of its own."),
        false => why.to_string(),
    }
}
