//! Operating desktop applications. Imports point down this list and never up:
//!
//! | module | job |
//! | --- | --- |
//! | `registry`, `handle`, `messages` | Finding a run's desktop, and sending requests to its actor |
//! | `actions` | Finding an action's control, acting on it, and reporting what changed |
//! | `session` | The state of one desktop, and reading its applications |
//! | `vision`, `preview`, `launched` | Reading controls from pixels; pictures for the live page; the processes of `gui_launch` |
//! | `backend` | Reading nodes and sending input on each platform. It decides nothing |
//! | `tree`, `picture`, `keys` | Plain data, and pure functions over it |

pub mod actions;
pub mod backend;
mod deadline;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod handle;
pub mod keys;
mod launched;
pub mod messages;
pub mod picture;
pub mod preview;
pub mod registry;
pub mod result;
pub mod session;
pub mod tree;
pub mod vision;

pub use backend::platform::{PrivateDesktop, has_display};
pub use registry::Desktops;

/// What the one test suite of all back ends is written against.
#[doc(hidden)]
pub mod contract {
    pub use super::backend::browser::{Browser, address::Address, program::find as find_browser};
    pub use super::backend::platform::open;
    pub use super::backend::{Backend, BackendError, Button, Clipboard, ControlRequest, Input, ReadDepth};
    pub use super::keys::{Chord, Key, parse as parse_keys, shortcut};
    pub use super::tree::{App, Node, Point, Rect, Role, Window, walk};
    pub use crate::process::{Command as Program, Spawner};
    pub use crate::sys::Env;
}
