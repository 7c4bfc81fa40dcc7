//! Child processes. Every one is started by the keeper, so none outlives crewhand.

mod bounds;
mod capture;
mod child;
pub mod keeper;
#[cfg(target_os = "linux")]
mod landlock;
mod sandbox;
mod shell;
mod watch;

pub use bounds::{Bounds, make_caches, own_temp_of};
pub use capture::*;
pub use child::*;
pub use sandbox::Sandbox;
pub use shell::*;
pub use watch::Watch;
