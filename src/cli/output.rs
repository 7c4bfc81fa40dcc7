//! Writing to standard output and standard error. Text passes through here so that nothing in it can steer a
//! terminal or a CI system, and so that no reader can hold up the work.

use super::footer::Footer;
use super::output_queue::OutputQueue;
use super::signals;
use crate::sys::text::inert;
use crate::sys::{Env, Secrets, lock};
use indicatif::{ProgressDrawTarget, TermLike};
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// How long a reader may take nothing before crewhand ends without it: once `--timeout` has passed, or
/// if it only reads standard error.
const PATIENCE: Duration = Duration::from_secs(5);

/// The same after a signal.
pub const PATIENCE_AFTER_A_SIGNAL: Duration = Duration::from_secs(2);

/// One of these is set where a CI system may be reading standard output for commands.
const CI_VARIABLES: [&str; 3] = ["GITHUB_ACTIONS", "TF_BUILD", "CI"];

static STDOUT: LazyLock<OutputQueue> = LazyLock::new(|| OutputQueue::new(io::stdout()));

/// Two streams that lead to one place share a queue, which keeps their lines in order.
static STDERR: LazyLock<OutputQueue> =
    LazyLock::new(|| if lead_to_one_place() { STDOUT.clone() } else { OutputQueue::new(io::stderr()) });

static FOOTER: Mutex<Footer> = Mutex::new(Footer::NONE);

static IS_IN_CI: LazyLock<bool> =
    LazyLock::new(|| CI_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()));

/// When the command's `--timeout` ends.
static DEADLINE: OnceLock<Instant> = OnceLock::new();

#[cfg(unix)]
fn lead_to_one_place() -> bool {
    let identity = |file: rustix::fs::Stat| (file.st_dev, file.st_ino);
    rustix::fs::fstat(io::stdout()).map(identity) == rustix::fs::fstat(io::stderr()).map(identity)
}

#[cfg(windows)]
fn lead_to_one_place() -> bool {
    use std::io::IsTerminal;
    io::stdout().is_terminal() && io::stderr().is_terminal()
}

/// A line on standard output.
pub fn answer(text: &str) {
    styled_answer(&format!("{}\n", inert(text)));
}

/// Whole lines on standard output, whose text has been made inert before it was given colours.
pub fn styled_answer(lines: &str) {
    if *IS_IN_CI { bytes(without_ci_commands(lines).as_bytes()) } else { bytes(lines.as_bytes()) }
}

/// A line of JSON on standard output. What JSON allows raw and a terminal or CI system would obey is escaped.
pub fn json(line: &str) {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::with_capacity(line.len() + 1);
    for c in line.chars() {
        if steers(c) { escaped.push_str(&format!("\\u{:04x}", u32::from(c))) } else { escaped.push(c) }
    }
    escaped.push('\n');
    bytes(escaped.replace("##[", "##\\u005b").replace("##vso[", "##vso\\u005b").as_bytes());
}

/// Data on standard output, exactly as it is.
pub fn bytes(bytes: &[u8]) {
    send(&STDOUT, bytes);
}

fn send(stream: &OutputQueue, bytes: &[u8]) {
    let mut footer = lock(&FOOTER);
    if footer.is_empty() { stream.send(bytes) } else { stream.send(&footer.write_above(bytes)) }
}

/// Whether both streams lead to one terminal, whose cursor can be moved.
pub fn can_have_footer() -> bool {
    static CAN: LazyLock<bool> =
        LazyLock::new(|| lead_to_one_place() && !ProgressDrawTarget::stderr().is_hidden());
    *CAN
}

/// Keeps these lines below all that is printed, in place of the last ones.
pub fn set_footer(lines: &[String]) {
    if can_have_footer() {
        let width = width();
        let lines = lines.iter().map(|line| console::truncate_str(line, width, "…").into()).collect();
        let mut footer = lock(&FOOTER);
        STDOUT.send(footer.replace(lines).as_bytes());
    }
}

/// The most columns that a line can have without wrapping.
pub fn width() -> usize {
    usize::from(console::Term::stderr().size().1).saturating_sub(1).max(1)
}

/// Takes note of how a write to standard output went that did not pass through here.
pub fn wrote(outcome: io::Result<()>) {
    if let Err(error) = outcome {
        STDOUT.fail(&error);
    }
}

/// From `timeout` after now, a reader that has stopped is not waited for.
pub fn limit_waiting(timeout: Option<Duration>) {
    if let Some(deadline) = timeout.and_then(|timeout| Instant::now().checked_add(timeout)) {
        DEADLINE.get_or_init(|| deadline);
    }
}

/// Blocks until all that was printed is on the terminal, for whatever writes there by itself.
pub fn drain() {
    STDOUT.drain(|_| false);
    STDERR.drain(|_| false);
}

/// Waits for the readers, and gives the exit code, which cannot be 0 if some of the answer was lost.
pub fn finish(mut code: u8) -> u8 {
    if let Err(loss) = crate::export::traces::flush() {
        progress(&format!("warning: {loss}"));
    }
    let is_signalled = |stalled| signals::received().is_some() && stalled >= PATIENCE_AFTER_A_SIGNAL;
    let is_late = || DEADLINE.get().is_some_and(|deadline| *deadline <= Instant::now());
    let is_written = STDOUT.drain(|stalled| is_signalled(stalled) || (is_late() && stalled >= PATIENCE));
    let abandoned = (!is_written).then(|| "its reader stopped reading".to_owned());
    if let Some(why) = STDOUT.error().or(abandoned) {
        progress(&format!("error: Standard output is incomplete: {why}."));
        code = signals::received().unwrap_or(code.max(1));
    }
    STDERR.drain(|stalled| is_signalled(stalled) || stalled >= PATIENCE);
    code
}

/// A line on standard error.
pub fn progress(text: &str) {
    styled(&inert(text));
}

/// A line on standard error whose text has been made inert before it was given colours.
pub fn styled(line: &str) {
    prompt(&(without_ci_commands(line) + "\n"));
}

/// Text for the terminal on standard error, exactly as it is.
pub fn prompt(text: &str) {
    send(&STDERR, text.as_bytes());
}

/// GitHub Actions obeys a line that starts with `::name::` after any spaces, or holds `##[`. Azure Pipelines
/// obeys `##vso[`.
fn without_ci_commands(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        if line.trim_start().strip_prefix("::").is_some_and(|rest| rest.contains("::")) {
            safe.push_str("| ");
        }
        safe.push_str(line);
    }
    safe.replace("##[", "## [").replace("##vso[", "## vso[")
}

/// Where progress bars are drawn: on standard error if that is a terminal, and otherwise nowhere.
pub fn bars() -> ProgressDrawTarget {
    if ProgressDrawTarget::stderr().is_hidden() {
        return ProgressDrawTarget::hidden();
    }
    ProgressDrawTarget::term_like_with_hz(Box::new(Bars), 20)
}

#[derive(Debug)]
struct Bars;

impl Bars {
    fn move_cursor(&self, cells: usize, direction: char) -> io::Result<()> {
        if cells == 0 { Ok(()) } else { self.write_str(&format!("\x1b[{cells}{direction}")) }
    }
}

impl TermLike for Bars {
    fn width(&self) -> u16 {
        console::Term::stderr().size().1
    }

    fn height(&self) -> u16 {
        console::Term::stderr().size().0
    }

    fn move_cursor_up(&self, lines: usize) -> io::Result<()> {
        self.move_cursor(lines, 'A')
    }

    fn move_cursor_down(&self, lines: usize) -> io::Result<()> {
        self.move_cursor(lines, 'B')
    }

    fn move_cursor_right(&self, cells: usize) -> io::Result<()> {
        self.move_cursor(cells, 'C')
    }

    fn move_cursor_left(&self, cells: usize) -> io::Result<()> {
        self.move_cursor(cells, 'D')
    }

    fn write_line(&self, line: &str) -> io::Result<()> {
        self.write_str(&format!("{line}\n"))
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        prompt(text);
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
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
