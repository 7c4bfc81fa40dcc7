//! Child processes. Every one is started by the keeper, so none outlives crewhand.

mod capture;
mod child;
pub mod keeper;
mod shell;

pub use capture::*;
pub use child::*;
pub use shell::*;
