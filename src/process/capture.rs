//! A command's output in flat memory: its head, its failures and its tail for the model, and all of it in a capped file.
//! Secrets are masked before anything is cut or saved.

use super::excerpt::Excerpt;
use crate::protocol::{SavedFile, Scope};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

/// The bytes that are held from the start of the output, and from its end. No more than both is shown whole.
const HEAD: usize = 4_000;
const TAIL: usize = 8_000;

/// The bytes that a model is shown of a longer output: from its start, of its failures, and from its end.
const HEAD_SHOWN: usize = 2_000;
const FAILURES_SHOWN: usize = 5_000;
const TAIL_SHOWN: usize = 5_000;

/// The most that is kept on disk of one command's output.
const FILE_LIMIT: u64 = 16 << 20;

/// Sees all of a command's output, and gives back what is to be captured in its place.
pub trait OutputFilter: Send + Sync {
    fn push(&self, bytes: &[u8]) -> Vec<u8>;
    /// The output has ended.
    fn flush(&self) -> Vec<u8>;
}

pub struct Capture {
    pub filter: Option<Arc<dyn OutputFilter>>,
    scope: Scope,
    head: Vec<u8>,
    /// What came after the head, or at least the last `2 * TAIL` bytes of it.
    tail: Vec<u8>,
    /// What may be the start of a secret.
    held: Vec<u8>,
    total: u64,
    /// How much of the total has been taken as text. The head and the tail are of the rest.
    taken: u64,
    file: Option<(File, SavedFile)>,
}

impl Capture {
    pub fn new(scope: &Scope) -> Self {
        Self {
            filter: None,
            scope: scope.clone(),
            head: Vec::new(),
            tail: Vec::new(),
            held: Vec::new(),
            total: 0,
            taken: 0,
            file: None,
        }
    }

    /// Returns what may be shown of it at once.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let filtered = self.filter.as_ref().map(|filter| filter.push(bytes));
        let bytes = filtered.as_deref().unwrap_or(bytes);
        // Past the file's limit and the head, only the tail is kept. So a flood is not searched: `text` masks the tail.
        if self.total > FILE_LIMIT && self.total - self.taken > (HEAD + TAIL) as u64 {
            let held = std::mem::take(&mut self.held);
            self.keep(&held);
            self.keep(bytes);
            return Vec::new();
        }
        self.held.extend_from_slice(bytes);
        let masked = self.scope.run.secrets.mask_stream(&mut self.held, false);
        self.keep(&masked);
        masked
    }

    /// The output has ended, so what was held back is no secret.
    pub fn flush(&mut self) {
        self.held.extend(self.filter.iter().flat_map(|filter| filter.flush()));
        let rest = self.scope.run.secrets.mask_stream(&mut self.held, true);
        self.keep(&rest);
    }

    fn keep(&mut self, bytes: &[u8]) {
        let shown = (HEAD + TAIL) as u64;
        if self.total <= shown && self.total + bytes.len() as u64 > shown {
            self.spill();
        }
        if let Some((file, _)) = &mut self.file {
            let room = FILE_LIMIT.saturating_sub(self.total).min(bytes.len() as u64);
            drop(file.write_all(&bytes[..room as usize]));
        }
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at((HEAD - self.head.len()).min(bytes.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(2 * TAIL)..]);
        if self.tail.len() > 4 * TAIL {
            self.tail.drain(..self.tail.len() - 2 * TAIL);
        }
    }

    /// Sends the output so far, and all that follows, to a file. Returns its path as a model is told it.
    pub fn spill(&mut self) -> Option<&str> {
        if self.file.is_none() {
            let (mut file, saved) = self.scope.create("log").ok()?;
            file.write_all(&[&self.head[..], &self.tail].concat()).ok()?;
            self.file = Some((file, saved));
        }
        self.file.as_ref().map(|(_, saved)| saved.shown.as_str())
    }

    pub fn has_unread(&self) -> bool {
        self.total > self.taken
    }

    /// What the model is shown of the output since this was last called.
    pub fn take_text(&mut self) -> String {
        let text = self.text();
        self.head.clear();
        self.tail.clear();
        self.taken = self.total;
        text
    }

    /// The same, leaving it unread. What is held back may be the start of a secret, and is not in it.
    pub fn text(&mut self) -> String {
        let head = self.head.clone();
        let tail = self.scope.run.secrets.mask_stream(&mut self.tail.clone(), true);
        let start = self.taken;
        if self.total - start <= (HEAD + TAIL) as u64 {
            return plain(&[&head[..], &tail].concat());
        }
        // Whole lines, unless that would cost most of either end.
        let head = &head[..HEAD_SHOWN];
        let head =
            &head[..memchr::memrchr(b'\n', head).filter(|at| *at > HEAD_SHOWN / 2).unwrap_or(HEAD_SHOWN)];
        let tail = &tail[tail.len().saturating_sub(TAIL_SHOWN)..];
        let tail =
            &tail[memchr::memchr(b'\n', tail).filter(|at| *at < TAIL_SHOWN / 2).map_or(0, |at| at + 1)..];
        let kept = match &self.file {
            Some((_, saved)) if self.total <= FILE_LIMIT => format!("; all of it is in {}", saved.shown),
            Some((_, saved)) => format!("; the first {} MB are in {}", FILE_LIMIT >> 20, saved.shown),
            None => String::new(),
        };
        let middle = start + head.len() as u64..self.total.saturating_sub(tail.len() as u64);
        let omitted = middle.end.saturating_sub(middle.start);
        let failures = match self.failures_in(middle).unwrap_or_default() {
            lines if lines.is_empty() => lines,
            lines => format!(". These lines of it tell of failures:]\n{lines}[the output ends so:"),
        };
        format!("{}\n[{omitted} bytes of output left out{kept}{failures}]\n{}", plain(head), plain(tail))
    }

    /// The lines that matter in this part of the file.
    fn failures_in(&mut self, part: std::ops::Range<u64>) -> io::Result<String> {
        let Some((file, _)) = &mut self.file else { return Ok(String::new()) };
        file.rewind()?;
        let excerpt =
            excerpt_of(BufReader::new(Read::by_ref(file).take(part.end.min(FILE_LIMIT))), part.start);
        file.seek(SeekFrom::End(0))?;
        Ok(excerpt?.text(FAILURES_SHOWN))
    }
}

/// Of the lines that begin at `start` or later.
fn excerpt_of(mut output: impl BufRead, start: u64) -> io::Result<Excerpt> {
    let mut excerpt = Excerpt::default();
    let mut line = Vec::new();
    let mut position = 0;
    for number in 1.. {
        line.clear();
        let mut length = output.by_ref().take(HEAD as u64).read_until(b'\n', &mut line)?;
        if length == 0 {
            break;
        } else if !line.ends_with(b"\n") {
            length += output.skip_until(b'\n')?;
        }
        if position >= start {
            let is_plain = memchr::memchr2(b'\x1b', b'\r', &line).is_none();
            let text =
                if is_plain { String::from_utf8_lossy(line.trim_ascii_end()) } else { plain(&line).into() };
            excerpt.add(number, &text);
        }
        position += length as u64;
    }
    Ok(excerpt)
}

/// Output as it would stand on a screen: no colours, and only the last state of a redrawn line.
pub fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let text = console::strip_ansi_codes(&text);
    let lines: Vec<&str> =
        text.lines().map(|line| line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or("")).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn however_output_is_chunked_both_ends_are_shown_and_the_file_is_whole(
            lines in 1usize..9000,
            chunk in 1usize..20_000,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let mut capture = Capture::new(&Scope::for_tests(folder.path()).0);
            let output: String = (0..lines).map(|n| format!("{n}\n")).collect();
            output.as_bytes().chunks(chunk).for_each(|bytes| drop(capture.push(bytes)));
            let text = capture.take_text();
            prop_assert!(text.starts_with('0') && text.len() < HEAD + TAIL + 200);
            prop_assert_eq!(text.lines().last(), output.lines().last());
            match &capture.file {
                Some((_, saved)) => {
                    let name = saved.shown.rsplit('/').next().unwrap();
                    let file = capture.scope.run.output_dir().join(name);
                    prop_assert_eq!(std::fs::read_to_string(file).unwrap(), output);
                }
                None => prop_assert_eq!(text, output.trim_end()),
            }
        }
    }

    #[test]
    fn a_secret_is_masked_before_the_cut_when_a_flood_has_been_read() {
        let folder = tempfile::tempdir().unwrap();
        let scope = Scope::for_tests(folder.path()).0;
        scope.run.secrets.add("KEY", "first-0123456789");
        let mut capture = Capture::new(&scope);
        capture.total = FILE_LIMIT + 1;
        capture.taken = capture.total;
        capture.push(
            format!("{}first-0123456789{}", "x".repeat(HEAD_SHOWN - 10), "x".repeat(20_000)).as_bytes(),
        );
        assert!(!capture.take_text().contains("first-"));
    }

    #[test]
    fn colours_and_redrawn_progress_go() {
        assert_eq!(plain(b"\x1b[31mred\x1b[0m\r\n1%\r50%\r100%\nend"), "red\n100%\nend");
    }
}
