//! Doing actions: finding each one's control, acting on it, and reporting what changed. Start at `runner`.

pub mod action;
pub(super) mod cell_range;
mod choose;
mod confirm;
mod drag;
mod driver;
mod effect;
mod entered;
mod leftovers;
mod perform;
pub mod pixels;
mod preview;
pub mod replay;
mod reread_field;
mod resolve;
pub mod risk;
pub mod runner;
mod sheet;
pub mod target;
mod text;
mod upload;
mod wait;
