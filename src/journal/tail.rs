//! Reading a journal as it grows.

use super::store;
use crate::protocol::{Entry, Event, FORMAT_VERSION, Status};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

/// About the most that one reading takes, so that a long journal is never in memory at once.
const BATCH: u64 = 256 << 10;

/// How much of a journal's end is searched first for a line that decides its status.
const END: u64 = 2 << 10;

/// The starts of the lines that decide a run's status whatever came before. A model replies only while a run works.
const DECISIVE: [&str; 3] = ["\n{\"type\":\"result\"", "\n{\"type\":\"resumed\"", "\n{\"type\":\"replied\""];

/// A run as it is listed.
#[derive(serde::Serialize)]
pub struct Summary {
    pub run: String,
    /// A result's status, or `running`, or `damaged`. A run that was killed is `interrupted`.
    pub status: String,
    pub folder: PathBuf,
    pub task: String,
    /// Milliseconds since 1970.
    pub started_at: u64,
    /// `undo` has taken all of it back.
    pub undone: bool,
}

#[derive(Default)]
pub struct Tail {
    dir: PathBuf,
    /// The bytes and the number of the whole lines read so far.
    offset: u64,
    lines: u64,
    folder: PathBuf,
    task: String,
    started_at: u64,
    result: Option<Status>,
    undone: bool,
    damaged: bool,
    /// It has no result, and its lock was found free.
    abandoned: bool,
}

impl Tail {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), ..Self::default() }
    }

    /// For a [`Summary`] alone, at a cost that does not follow the journal's length: it reads the first line, and goes
    /// on from the last that decides the status. So it misses damage between those, and its line numbers are wrong.
    pub fn skimming(dir: &Path) -> Self {
        let skim = || {
            let mut tail = Self::new(dir);
            let file = File::open(dir.join(store::FILE)).ok()?;
            let mut opening = Vec::new();
            BufReader::new(&file).read_until(b'\n', &mut opening).ok()?;
            tail.note(serde_json::from_slice(&opening).ok()?).then_some(())?;
            tail.offset = last_decisive_line(&file).ok()??;
            Some(tail)
        };
        skim().unwrap_or_else(|| Self::new(dir))
    }

    /// Gives `each` the number and text of new lines. Returns whether to read again at once.
    pub fn read(&mut self, mut each: impl FnMut(u64, &str)) -> bool {
        let Ok(mut file) = File::open(self.dir.join(store::FILE)) else {
            self.abandoned = true;
            return false;
        };
        let start = self.offset;
        drop(file.seek(SeekFrom::Start(start)));
        let mut file = BufReader::new(file);
        let mut line = Vec::new();
        self.damaged = false;
        // A line with no end is still being written, or is torn and will be cut off by a resume.
        while self.offset - start < BATCH
            && file.read_until(b'\n', &mut line).is_ok()
            && line.ends_with(b"\n")
        {
            self.damaged = !serde_json::from_slice(&line).is_ok_and(|entry| self.note(entry));
            if self.damaged {
                return false;
            }
            self.offset += line.len() as u64;
            self.lines += 1;
            self.abandoned = false;
            each(self.lines, String::from_utf8_lossy(&line).trim());
            line.clear();
        }
        // Trying the lock holds up a resume, so it is tried only while the answer is open. A run
        // writes its result before it lets go, which the next reading finds.
        if self.offset == start && self.is_running() {
            self.abandoned = !store::is_running(&self.dir);
            return self.abandoned;
        }
        self.offset > start
    }

    /// Reads all that is there.
    pub fn catch_up(&mut self) -> &Self {
        while self.read(|_, _| {}) {}
        self
    }

    /// False for a journal of a newer crewhand.
    fn note(&mut self, entry: Entry) -> bool {
        match entry.event {
            Event::RunStarted { version, .. } if version > FORMAT_VERSION => return false,
            Event::RunStarted { folder, run_spec, .. } => {
                self.folder = folder;
                self.task = run_spec.task;
                self.started_at = entry.at;
            }
            Event::Resumed { .. } => {
                self.result = None;
                self.undone = false;
            }
            Event::Undone => self.undone = true,
            Event::Redone => self.undone = false,
            Event::Result(result) => {
                self.result = Some(result.status);
                self.undone = false;
            }
            _ => {}
        }
        true
    }

    pub fn is_running(&self) -> bool {
        self.result.is_none() && !self.damaged && !self.abandoned
    }

    pub fn status(&self) -> String {
        match self.result {
            _ if self.damaged => "damaged".into(),
            Some(status) => status.to_string(),
            None if self.abandoned => Status::Interrupted.to_string(),
            None => "running".into(),
        }
    }

    pub fn summary(&self) -> Summary {
        Summary {
            run: store::id_of(&self.dir),
            status: self.status(),
            folder: self.folder.clone(),
            task: self.task.clone(),
            started_at: self.started_at,
            undone: self.undone,
        }
    }
}

/// Where the last whole line of those in [`DECISIVE`] starts.
fn last_decisive_line(mut file: &File) -> io::Result<Option<u64>> {
    let length = file.metadata()?.len();
    let mut size = END;
    loop {
        let start = length.saturating_sub(size);
        let mut end = Vec::with_capacity((length - start) as usize);
        file.seek(SeekFrom::Start(start))?;
        file.take(length - start).read_to_end(&mut end)?;
        let whole_lines = &end[..memchr::memrchr(b'\n', &end).unwrap_or(0)];
        let found =
            DECISIVE.iter().filter_map(|line| memchr::memmem::rfind(whole_lines, line.as_bytes())).max();
        if found.is_some() || start == 0 {
            return Ok(found.map(|newline| start + newline as u64 + 1));
        }
        size *= 4;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::io::Write;

    proptest! {
        #![proptest_config(crate::sys::seeded(50))]

        #[test]
        fn each_line_comes_once_and_whole_however_the_writes_are_cut(
            texts in prop::collection::vec(".*", 1..20),
            piece in 1..200_usize,
        ) {
            let line = |text| serde_json::json!({"type": "warning", "text": text, "at": 1}).to_string();
            let written: Vec<(u64, String)> = (1..).zip(texts.iter().map(line)).collect();
            let bytes: String = written.iter().map(|(_, line)| format!("{line}\n")).collect();
            let dir = tempfile::tempdir().unwrap();
            let mut file = File::create(dir.path().join(store::FILE)).unwrap();
            let mut tail = Tail::new(dir.path());
            let mut read = Vec::new();
            for piece in bytes.as_bytes().chunks(piece) {
                file.write_all(piece).unwrap();
                while tail.read(|number, line| read.push((number, line.to_owned()))) {}
            }
            prop_assert_eq!(read, written);
        }

        #[test]
        fn skimming_gives_the_summary_that_reading_it_all_gives(
            later in prop::collection::vec((0..4_usize, 0..20_000_usize), 0..8),
            cut in 0..300_usize,
        ) {
            let released = include_str!("../../tests/fixtures/0.1.0/journal.jsonl");
            let opening: serde_json::Value = serde_json::from_str(released.lines().next().unwrap()).unwrap();
            let mut text = released.to_owned();
            for (kind, size) in later {
                let line = match kind {
                    0 => serde_json::json!({"type": "warning", "text": "x".repeat(size), "at": 1}).to_string(),
                    1 => serde_json::json!({"type": "resumed", "order": opening["order"], "at": 1}).to_string(),
                    2 => r#"{"type":"undone","at":1}"#.into(),
                    _ => released.lines().last().unwrap().into(),
                };
                text += &format!("{line}\n");
            }
            let dir = tempfile::tempdir().unwrap();
            std::fs::write(dir.path().join(store::FILE), &text.as_bytes()[..text.len() - cut]).unwrap();
            let summary = |mut tail: Tail| serde_json::json!(tail.catch_up().summary());
            prop_assert_eq!(summary(Tail::skimming(dir.path())), summary(Tail::new(dir.path())));
        }
    }
}
