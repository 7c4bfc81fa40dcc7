//! Tests of the built executable, with real git, processes, applications and servers. Only the
//! model is scripted, behind real HTTP. Most areas need Linux's programs and its `/proc`.
#![allow(clippy::unwrap_used, clippy::print_stderr)]

#[cfg(target_os = "linux")]
mod acp;
#[cfg(target_os = "linux")]
mod batch;
#[cfg(target_os = "linux")]
mod browser;
#[cfg(target_os = "linux")]
mod chat;
#[cfg(target_os = "linux")]
mod desktop;
#[cfg(target_os = "linux")]
mod export;
#[cfg(target_os = "linux")]
mod extending;
#[cfg(target_os = "linux")]
mod first_run;
#[cfg(target_os = "linux")]
mod fixtures;
#[cfg(target_os = "linux")]
mod flows;
#[cfg(target_os = "linux")]
mod gateway;
#[cfg(target_os = "linux")]
mod guard;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod harness;
#[cfg(target_os = "linux")]
mod hooks;
#[cfg(target_os = "linux")]
mod install;
#[cfg(target_os = "linux")]
mod isolation;
mod layout;
#[cfg(target_os = "linux")]
mod manual;
#[cfg(target_os = "linux")]
mod mcp;
#[cfg(target_os = "linux")]
mod page;
#[cfg(target_os = "linux")]
mod parallel;
mod platform;
#[cfg(target_os = "linux")]
mod results;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod serve;
#[cfg(target_os = "linux")]
mod shell;
#[cfg(target_os = "linux")]
mod survival;
#[cfg(target_os = "linux")]
mod toolchains;
#[cfg(target_os = "linux")]
mod undo;
#[cfg(target_os = "linux")]
mod verification;
#[cfg(windows)]
mod windows;
