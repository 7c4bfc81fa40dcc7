//! The tools.

pub mod shell;
