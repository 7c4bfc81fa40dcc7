//! Child processes, none of which outlives crewhand. On Unix the keeper starts every one, and on Windows each
//! is in a job.

mod background;
mod browser;
mod capture;
#[cfg_attr(windows, path = "job.rs")]
mod child;
mod command;
mod config_watch;
#[cfg(unix)]
mod connection;
mod credentials;
#[cfg(any(test, target_os = "macos"))]
mod descendants;
mod dialect;
#[cfg(target_os = "linux")]
mod domain;
mod excerpt;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git_config;
#[cfg(unix)]
pub mod keeper;
#[cfg(target_os = "linux")]
mod landlock;
mod outside_agent;
mod pipelines;
#[cfg(unix)]
#[cfg_attr(target_os = "linux", path = "subreaper.rs")]
#[cfg_attr(target_os = "macos", path = "sessions.rs")]
mod process_tree;
mod redirect;
#[cfg(target_os = "linux")]
mod ruleset;
mod sandbox;
mod sandbox_paths;
#[cfg(any(test, target_os = "macos"))]
mod seatbelt;
mod shell;
mod support;
#[cfg(unix)]
mod terminal;
mod variables;
#[cfg(target_os = "linux")]
mod vfork;

pub use background::Background;
pub use browser::can_sandbox_itself;
pub use capture::*;
pub use child::*;
pub use command::*;
pub use config_watch::{AllowedChanges, ConfigWatch};
pub use dialect::{Dialect, ShellProgram};
pub use pipelines::{take_pipeline_failure, with_hidden_failure_report, with_pipeline_report};
#[cfg(unix)]
pub use process_tree::parent_of;
pub use sandbox::Sandbox;
pub use sandbox_paths::{SandboxPaths, make_caches, own_temp_of, private_folder_of};
pub use shell::*;
pub use variables::withheld_hint;
