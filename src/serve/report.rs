//! What the harness knows of a run's result, in words for a client.

use crate::protocol::RunResult;
use crate::sys::text::{clip, one_line};

/// "success, verified".
pub fn verdict(result: &RunResult) -> String {
    format!("{}, {}", result.status, if result.verified { "verified" } else { "not verified" })
}

/// One to a line.
pub fn facts(result: &RunResult) -> String {
    let changed =
        if result.changed_files.is_empty() { "no files".into() } else { result.changed_files.join(", ") };
    let mut lines = vec![
        format!("Run {}: {}.", result.run, verdict(result)),
        format!("Changed: {}", one_line(&changed, 4_000)),
    ];
    lines
        .extend(result.unverified.iter().take(20).map(|why| format!("Not verified: {}", one_line(why, 600))));
    lines.extend(result.setbacks().map(|setbacks| clip(&setbacks, 4_000).into_owned()));
    lines.extend(
        result.checks.iter().map(|check| format!("Check `{}` exited {}.", check.command, check.exit_code)),
    );
    lines.extend(
        result.warnings.iter().take(20).map(|warning| format!("Warning: {}", one_line(warning, 600))),
    );
    lines.join("\n")
}
