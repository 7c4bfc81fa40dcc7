//! What a platform must supply. A back end reads nodes and sends input, and decides nothing.

use super::keys::Chord;
use super::tree::{App, Handle, Node, Point, Rect, Window};
use crate::protocol::{Env, ToolError};
use futures::future::BoxFuture;
use image::RgbImage;
use std::time::Duration;
use tokio::sync::watch;

/// Every reply comes within a deadline, whatever an application does.
pub type Reply<'a, T> = BoxFuture<'a, Result<T, Fault>>;

pub trait Desktop: Send + Sync {
    /// The applications that have windows, the topmost last. A frozen one is listed too.
    fn apps(&self) -> Reply<'_, Vec<App>>;

    /// An application's windows, less what is hidden.
    fn read<'a>(&'a self, app: &'a App, reach: &'a Reach) -> Reply<'a, Vec<Node>>;

    /// Changes whenever the application reports a change, other than of position.
    fn events(&self, app: &App) -> watch::Receiver<()>;

    /// What a control holds at this moment.
    fn probe<'a>(&'a self, node: &'a Node) -> Reply<'a, Probe>;

    /// What a field shows while it is empty, where that is not already its name.
    fn placeholder<'a>(&'a self, _field: &'a Node) -> Reply<'a, Option<String>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    /// Asks a control through accessibility. False if it has no such means; true proves no effect.
    fn request<'a>(&'a self, node: &'a Node, request: Request<'a>) -> Reply<'a, bool>;

    /// Where a control of the top-level node `top` is, in screen pixels.
    fn locate<'a>(&'a self, app: &'a App, top: &'a Node, node: &'a Node) -> Reply<'a, Option<Rect>>;

    /// Asks for a window to come forward and take the keyboard.
    fn raise<'a>(&'a self, window: &'a Window) -> Reply<'a, ()>;

    /// Whether the application would get a click at this point or, with none, the keys.
    fn receives<'a>(&'a self, app: &'a App, point: Option<Point>) -> Reply<'a, bool>;

    /// Where the pointer is.
    fn pointer(&self) -> Reply<'_, Point>;

    /// Real input. No key or button stays down, even if the future is dropped.
    fn send(&self, input: Input) -> Reply<'_, ()>;

    /// Waits until earlier input has reached its window. What is done through accessibility would overtake it.
    fn await_input(&self) -> Reply<'_, ()> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// A part of the screen, or all of it. With `only`, what other applications show there is black.
    fn capture<'a>(&'a self, area: Option<Rect>, only: Option<&'a App>) -> Reply<'a, RgbImage>;

    fn clipboard(&self) -> Reply<'_, Clipboard>;

    fn set_clipboard(&self, content: Clipboard) -> Reply<'_, ()>;

    /// What the person at this desktop is doing.
    fn presence(&self) -> Reply<'_, Presence>;

    /// A process and its ancestors, nearest first.
    fn lineage(&self, pid: u32) -> Vec<u32> {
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

/// How much of a tree to read.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    /// What a person sees or can scroll to. Of a long list, only the part in view.
    Showing,
    /// Also the closed menus and all the rows under this control.
    Within(Handle),
    /// Also all closed menus and all rows.
    All,
}

#[derive(Clone, Debug, Default)]
pub struct Probe {
    pub focused: bool,
    /// The whole text. A password's is a stand-in of the same length.
    pub text: Option<String>,
    /// The selected characters, or an empty range at the caret.
    pub selection: std::ops::Range<usize>,
}

#[derive(Clone, Copy)]
pub enum Request<'a> {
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

pub enum Input {
    Click {
        at: Point,
        button: Button,
        times: u8,
    },
    Drag {
        from: Point,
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
pub struct Presence {
    pub locked: bool,
    /// The stop key has been pressed since the desktop was opened.
    pub stopped: bool,
    /// The time since the last input that was not crewhand's own.
    pub idle: Duration,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("The application is not responding. Try again later, or start it anew.")]
    Frozen,
    #[error("The application has closed.")]
    Gone,
    /// Nothing can be done on this desktop until a person has seen to it.
    #[error("{0}")]
    Blocked(String),
    #[error("{0}")]
    Other(String),
}

/// For an error of the window system. `why` is a clause.
pub fn failed(why: impl std::fmt::Display) -> Fault {
    Fault::Other(format!("The desktop failed: {why}."))
}

pub fn control_gone() -> Fault {
    Fault::Other("The control is gone.".into())
}

impl From<Fault> for ToolError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Blocked(why) => Self::Blocked(why),
            fault => Self::Failed(fault.to_string()),
        }
    }
}
