//! What differs between systems outside the desktop. These tests run on all three, in the shell that
//! `CREWHAND_SHELL` names or else in the one that crewhand finds.

mod commands;
#[cfg(windows)]
mod console;
mod files;

use crate::harness::*;

fn chosen_shell() -> String {
    std::env::var("CREWHAND_SHELL").unwrap_or_default()
}

/// The line for the shell in use. With none chosen that is bash, since the tests need git.
fn in_shell<'a>(bash: &'a str, powershell: &'a str) -> &'a str {
    if ["pwsh", "powershell"].contains(&&*chosen_shell()) { powershell } else { bash }
}

fn project(files: &[(&str, &str)]) -> Project {
    Project::new(files).with_env("CREWHAND_SHELL", &chosen_shell())
}

/// What a coder is told of each of these calls.
fn told(project: &Project, args: &[&str], calls: impl IntoIterator<Item = Response>) -> Vec<String> {
    let model = Model::coder(calls.into_iter().chain([done()]));
    project.run_coder(&model, args).result();
    model.last_of("coder").results()
}
