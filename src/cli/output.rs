//! Writing to the terminal. Text passes through here so that nothing in it can steer one, and a
//! reader that has gone away is no error.

use crate::protocol::text::inert;
use crate::protocol::{Env, Secrets};
use std::io::{self, Write};
use std::sync::OnceLock;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Why standard output first failed.
static LOST: OnceLock<io::Error> = OnceLock::new();

/// A line on standard output.
pub fn answer(text: &str) {
    bytes(format!("{}\n", inert(text)).as_bytes());
}

/// A line of JSON on standard output. What JSON allows raw and a terminal would obey is escaped.
pub fn json(line: &str) {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::with_capacity(line.len() + 1);
    for c in line.chars() {
        if steers(c) { escaped.push_str(&format!("\\u{:04x}", u32::from(c))) } else { escaped.push(c) }
    }
    escaped.push('\n');
    bytes(escaped.as_bytes());
}

/// Data on standard output, exactly as it is.
pub fn bytes(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    wrote(stdout.write_all(bytes).and_then(|()| stdout.flush()));
}

/// Takes note of how a write to standard output went.
pub fn wrote(outcome: io::Result<()>) {
    if let Some(error) = outcome.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        drop(LOST.set(error));
    }
}

/// The exit code, which cannot be 0 if some of the answer was lost, as on a full disk.
pub fn unless_lost(code: u8) -> u8 {
    let Some(error) = LOST.get() else { return code };
    progress(&format!("error: Standard output is incomplete: {error}."));
    code.max(1)
}

/// A line on standard error.
pub fn progress(text: &str) {
    styled(&inert(text));
}

/// A line on standard error whose text has been made inert before it was given colours.
pub fn styled(line: &str) {
    drop(io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// Sends logs and panics to standard error, with secrets masked.
pub fn start_logging(verbose: u8, env: &Env, secrets: &Secrets) {
    let known = secrets.clone();
    std::panic::set_hook(Box::new(move |panic| {
        progress(&known.mask(&format!("error: a bug in crewhand: {panic}")))
    }));
    let targets = match (env.get("RUST_LOG").and_then(|filter| filter.parse().ok()), verbose) {
        (Some(targets), _) => targets,
        (None, 0) => return,
        (None, 1) => Targets::new().with_target("crewhand", Level::DEBUG),
        (None, _) => Targets::new().with_target("crewhand", Level::TRACE).with_default(Level::DEBUG),
    };
    let secrets = secrets.clone();
    let lines = tracing_subscriber::fmt::layer().with_writer(move || Log(secrets.clone()));
    tracing_subscriber::registry().with(lines).with(targets).init();
}

/// Takes one whole log line at a time.
struct Log(Secrets);

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        progress(self.0.mask(&String::from_utf8_lossy(line)).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
