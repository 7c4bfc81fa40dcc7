//! What the tests share: a scripted model, scratch projects and ways to wait.

mod latency;
mod model;
mod project;
mod screen;

pub use model::*;
pub use project::*;
pub use screen::*;
pub use serde_json::{Value, json};

use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Long enough for a loaded machine. Only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// How often to repeat a trial: three times, or `full` times under `scripts/soak`.
pub fn trials(full: usize) -> usize {
    if std::env::var_os("CREWHAND_SOAK").is_some() { full } else { full.min(3) }
}

/// The folder into which `scripts/setup/` installs programs.
pub fn tools() -> PathBuf {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    variable("CREWHAND_TEST_TOOLS").unwrap_or_else(|| {
        variable("XDG_CACHE_HOME")
            .unwrap_or_else(|| variable("HOME").unwrap().join(".cache"))
            .join("crewhand-tests")
    })
}

/// A program in that folder.
#[track_caller]
pub fn installed(path: &str) -> String {
    let path = tools().join(path);
    assert!(path.exists(), "{} is missing: run scripts/test, which installs it", path.display());
    path.display().to_string()
}

/// A file of this repository.
pub fn source(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}
