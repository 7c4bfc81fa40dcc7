//! The Windows back end: trees through UI Automation or else Win32 messages, and the rest through user32.

mod automation;
mod classic;
pub mod clipboard;
mod hooks;
mod keyboard;
mod menus;
mod reader;
mod session;
mod stack;
mod window;

pub use hooks::{listen, observe};
pub use keyboard::{key_for, swaps_buttons};
pub use reader::Reader;
pub use session::{caveat, describe, idle, is_locked, lives, may_capture, may_operate, prepare, run_of};
pub use stack::{layers, raise, receiver};

/// A buffer's text, up to its first NUL.
fn text_of(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|unit| *unit == 0).next().unwrap_or_default())
}
