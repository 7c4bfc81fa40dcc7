//! The folder of `--out`. A patch is on disk before the line that names it, and the line before
//! anything comes of it, so a kill at any moment leaves a folder that the next batch can go on from.

use super::record::{Outcome, Record};
use super::report;
use super::task::is_safe;
use crate::protocol::{Problem, refuse_newer};
use crate::sys::disk;
use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const RESULTS: &str = "results.jsonl";
const JUNIT: &str = "junit.xml";
pub const SUMMARY: &str = "summary.md";
pub const COMBINED: &str = "combined.diff";
/// Names the run that `--apply` is writing to a tree. No task's id has a `~`.
const APPLYING: &str = "journals/~applying";
pub const TICKET: &str = "queue.json";

/// Keeps a folder inside the project out of its snapshots, and so out of the next batch's worktrees.
const IGNORED: &str = "# Written by crewhand batch.\n/.gitignore\n/.partial\n/results.jsonl\n/junit.xml\n\
    /summary.md\n/queue.json\n/combined.diff\n/*.patch\n/journals/\n/stale/\n/unfinished/\n";

pub struct OutputFolder {
    pub folder: PathBuf,
    _lock: File,
}

impl OutputFolder {
    pub fn open(folder: &Path) -> Result<Self, Problem> {
        let unusable = |error: io::Error| {
            Problem::new(format!("--out {}: {error}.", folder.display()), "Name a folder that you can write.")
        };
        let real = fs::create_dir_all(folder).and_then(|()| dunce::canonicalize(folder)).map_err(unusable)?;
        // Windows cannot lock a folder.
        let lock = if cfg!(windows) { File::create(real.join(".lock")) } else { File::open(&real) };
        let lock = lock.map_err(unusable)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let what = format!("Another batch is writing to {}.", folder.display());
            return Err(Problem::new(what, "Wait for it to end, or give this one its own --out."));
        }
        let out = Self { folder: real, _lock: lock };
        if let Some(name) = out.anothers_file()? {
            let what =
                format!("{} was not written by a batch, and would be replaced.", folder.join(name).display());
            return Err(Problem::new(what, "Move it, or give --out a folder of its own."));
        }
        if !out.folder.join(".gitignore").exists() {
            out.write(".gitignore", IGNORED.as_bytes()).map_err(unusable)?;
        }
        Ok(out)
    }

    /// A file with a report's name, in a folder that no batch has written to.
    fn anothers_file(&self) -> Result<Option<&'static str>, Problem> {
        let holds =
            |name, text: &str| fs::read(self.folder.join(name)).is_ok_and(|held| held == text.as_bytes());
        if holds(".gitignore", IGNORED) || holds(RESULTS, "") || !self.earlier()?.is_empty() {
            return Ok(None);
        }
        Ok([RESULTS, JUNIT, SUMMARY, COMBINED].into_iter().find(|name| self.folder.join(name).exists()))
    }

    /// What earlier batches recorded, by id. A torn or damaged line only means that its task runs again.
    pub fn earlier(&self) -> Result<HashMap<String, Record>, Problem> {
        let path = self.folder.join(RESULTS);
        let bytes = fs::read(&path).unwrap_or_default();
        let mut records = HashMap::new();
        for line in bytes.split(|byte| *byte == b'\n') {
            let Ok(keys) = serde_json::from_slice::<serde_json::Value>(line) else { continue };
            refuse_newer(&path, keys["version"].as_u64().unwrap_or(1))?;
            let record = serde_json::from_slice::<Record>(line).ok().filter(|record| is_safe(&record.id));
            records.extend(record.map(|record| (record.id.clone(), record)));
        }
        Ok(records)
    }

    /// Where the patch of a task that succeeded is.
    pub fn patch(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.patch"))
    }

    pub fn journals(&self, id: &str) -> PathBuf {
        self.folder.join("journals").join(id)
    }

    pub fn begin_applying(&self, run: &str) -> io::Result<()> {
        self.write(APPLYING, run.as_bytes())
    }

    pub fn end_applying(&self) -> io::Result<()> {
        let path = self.folder.join(APPLYING);
        fs::remove_file(&path).and_then(|()| disk::sync_files([path]))
    }

    /// The run of an `--apply` that may have written only some of its files.
    pub fn unfinished_apply(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(APPLYING)).ok()
    }

    /// Moves a patch that no longer counts out of the way of `git apply *.patch`.
    pub fn retire(&self, id: &str) -> io::Result<()> {
        if self.patch(id).exists() {
            fs::create_dir_all(self.folder.join("stale"))?;
            fs::rename(self.patch(id), self.folder.join(format!("stale/{id}.patch")))?;
        }
        Ok(())
    }

    pub fn add(&self, outcome: &mut Outcome) -> io::Result<()> {
        let Outcome { record, patch } = outcome;
        let unfinished = format!("unfinished/{}.patch", record.id);
        if record.succeeded() || !patch.is_empty() {
            self.keep_earlier_try(&record.id, patch)?;
        }
        let name = if record.succeeded() { format!("{}.patch", record.id) } else { unfinished };
        record.patch = (!patch.is_empty()).then_some(name);
        record.patch.iter().try_for_each(|name| self.write(name, patch))?;
        let mut results = File::options().append(true).open(self.folder.join(RESULTS))?;
        results.write_all(&line(record)?)?;
        // A task with no patch is only run again if its line is lost.
        if record.patch.is_some() { results.sync_data() } else { Ok(()) }
    }

    /// Moves the patch of the last try that did not succeed out of the way, unless `patch` is the same.
    fn keep_earlier_try(&self, id: &str, patch: &[u8]) -> io::Result<()> {
        let last = self.folder.join(format!("unfinished/{id}.patch"));
        match fs::read(&last) {
            Ok(earlier) if earlier == patch => fs::remove_file(last),
            // No id has a `~`.
            Ok(_) => {
                let mut names =
                    (1..).map(|number| self.folder.join(format!("unfinished/{id}~{number}.patch")));
                names.find(|name| !name.exists()).map_or(Ok(()), |name| fs::rename(last, name))
            }
            Err(_) => Ok(()),
        }
    }

    pub fn write_results<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> io::Result<()> {
        self.write(RESULTS, &records.into_iter().map(line).collect::<io::Result<Vec<_>>>()?.concat())
    }

    /// `applied` is what came of `--apply`, if that is a test of its own.
    pub fn write_reports(
        &self,
        name: &str,
        records: &[&Record],
        applied: Option<&Record>,
        notes: &[String],
    ) -> io::Result<()> {
        self.write(JUNIT, &report::junit(name, records.iter().copied().chain(applied))?)?;
        self.write(SUMMARY, report::markdown(records, notes).as_bytes())
    }

    /// A reader sees the old bytes or the new.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let partial = self.folder.join(".partial");
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        let mut file = File::create(&partial)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        drop(file);
        fs::rename(partial, &path)?;
        disk::sync_files([path])
    }
}

fn line(record: &Record) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec(record)?, vec![b'\n']].concat())
}
