//! Tests of the built executable, with real git, processes, applications and servers. Only the
//! model is scripted, behind real HTTP.
#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod batch;
mod chat;
mod desktop;
mod extending;
mod first_run;
mod fixtures;
mod flows;
mod gateway;
mod guard;
mod harness;
mod install;
mod layout;
mod manual;
mod mcp;
mod page;
mod parallel;
mod run;
mod serve;
mod shell;
mod survival;
#[cfg(windows)]
mod windows;
