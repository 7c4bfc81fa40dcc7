//! The command line.

mod question;

/// Runs crewhand with the process's arguments.
pub fn main() -> std::process::ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == crate::process::keeper::NAME) {
        crate::process::keeper::serve();
    }
    std::process::ExitCode::from(2)
}
