//! What users add by file: scripts, roles, prompts, `AGENTS.md` and skills.

mod guides;
mod roles;
mod scripts;

use crate::harness::*;
use std::path::Path;

fn put(folder: &Path, path: &str, text: &str) {
    std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    std::fs::write(folder.join(path), text).unwrap();
}

/// The text as Windows' editors save it.
fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// Runs a coder that makes these calls, and returns the run and its last request.
#[track_caller]
fn coder_calls(
    project: &Project,
    args: &[&str],
    steps: impl IntoIterator<Item = Response>,
) -> (Ran, Request) {
    let model = Model::coder(steps.into_iter().chain([done()]));
    let ran = project.run_coder(&model, args).exits(0);
    (ran, model.last_of("coder"))
}
