//! Runs on disk: a private folder for each, named so that they sort by age.

use super::Ledger;
use crate::protocol::{Entry, Problem, refuse_newer};
use crate::sys::disk;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

pub const FILE: &str = "journal.jsonl";

/// How long a process that only looks at a journal's lock may keep another from taking it.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub fn id_of(dir: &Path) -> String {
    dir.file_name().unwrap_or_default().to_string_lossy().into()
}

fn unusable(dir: &Path, error: &io::Error) -> Problem {
    let fix = "Check the folder's permissions and free space, or set CREWHAND_HOME to another.";
    Problem::new(format!("Cannot use {}: {error}.", dir.display()), fix)
}

pub(super) fn create(runs: &Path) -> Result<(PathBuf, File), Problem> {
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let digits: String = now.chars().filter(char::is_ascii_digit).collect();
    let day = &digits[..8];
    let time = &digits[8..14];
    let millis = &digits[14..];
    let random: String = std::iter::repeat_with(fastrand::lowercase).take(5).collect();
    let dir = runs.join(format!("{day}-{time}-{millis}{random}"));
    let made = disk::make_private_folder(&dir)
        .and_then(|()| disk::with_mode(0o600).read(true).append(true).create_new(true).open(dir.join(FILE)));
    let file = made.map_err(|error| unusable(runs, &error))?;
    lock(&dir, &file)?;
    Ok((dir, file))
}

/// Locks a run's journal for this process. The system frees the lock when the process dies.
pub fn claim(dir: &Path) -> Result<File, Problem> {
    let file = File::options()
        .read(true)
        .append(true)
        .open(dir.join(FILE))
        .map_err(|error| unusable(dir, &error))?;
    lock(dir, &file)?;
    Ok(file)
}

/// Whoever asks if the run is running shares the lock for a moment, and is waited for. Its owner is not.
fn lock(dir: &Path, file: &File) -> Result<(), Problem> {
    let started = Instant::now();
    while let Err(refusal) = disk::try_lock(file) {
        if let TryLockError::Error(error) = refusal {
            return Err(unusable(dir, &error));
        } else if is_running(dir) || started.elapsed() > LOCK_PATIENCE {
            return Err(Problem::new(
                format!("Run {} is already running in another process.", id_of(dir)),
                "Wait for it to end, or stop it first.",
            ));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Windows lets no file be cut through a handle that appends.
pub(super) fn cut(dir: &Path, length: u64) -> Result<(), Problem> {
    let file = File::options().write(true).open(dir.join(FILE));
    file.and_then(|file| file.set_len(length)).map_err(|error| unusable(dir, &error))
}

pub fn is_running(dir: &Path) -> bool {
    File::open(dir.join(FILE)).is_ok_and(|file| disk::is_locked(&file))
}

/// When the journal was last written.
pub fn last_active(dir: &Path) -> Option<SystemTime> {
    dir.join(FILE).metadata().and_then(|file| file.modified()).ok()
}

/// Calls `each` for every entry, and returns how many bytes of the file are whole lines.
pub fn read(dir: &Path, mut each: impl FnMut(&Entry)) -> Result<u64, Problem> {
    let path = dir.join(FILE);
    opening(dir).map_or(Ok(()), |first| refuse_newer(&path, first.version))?;
    let mut lines = BufReader::new(File::open(&path).map_err(|error| unusable(dir, &error))?);
    let mut line = Vec::new();
    let mut whole = 0;
    for number in 1.. {
        line.clear();
        lines.read_until(b'\n', &mut line).map_err(|error| unusable(dir, &error))?;
        let last = lines.fill_buf().is_ok_and(<[u8]>::is_empty);
        let entry = match serde_json::from_slice::<Entry>(&line) {
            Ok(entry) if line.ends_with(b"\n") => entry,
            Ok(_) => break,
            Err(error) if last && (!error.is_data() || !line.ends_with(b"\n")) => break,
            Err(error) => {
                let fix =
                    "If a newer crewhand wrote it, upgrade. Otherwise delete that line and those after it.";
                return Err(Problem::new(
                    format!("{}, line {number}, is damaged: {error}.", path.display()),
                    fix,
                ));
            }
        };
        whole += line.len() as u64;
        each(&entry);
    }
    Ok(whole)
}

pub fn ledger(dir: &Path) -> Result<Ledger, Problem> {
    let mut ledger = Ledger::default();
    read(dir, |entry| ledger.apply(entry))?;
    Ok(ledger)
}

/// What the first line holds in every version of the format.
#[derive(serde::Deserialize)]
struct Opening {
    #[serde(default)]
    version: u64,
    folder: PathBuf,
    #[serde(default, rename = "order")]
    run_spec: serde_json::Value,
    #[serde(default)]
    at: u64,
}

/// `None` if the run never began.
fn opening(dir: &Path) -> Option<Opening> {
    serde_json::from_str(&BufReader::new(File::open(dir.join(FILE)).ok()?).lines().next()?.ok()?).ok()
}

/// The folder that a run was started in.
pub fn folder_of(dir: &Path) -> Option<PathBuf> {
    opening(dir).map(|first| first.folder)
}

/// Where and when a run was started.
pub fn start_of(dir: &Path) -> Option<(PathBuf, SystemTime)> {
    opening(dir).map(|first| (first.folder, SystemTime::UNIX_EPOCH + Duration::from_millis(first.at)))
}

/// Every run's folder, newest first.
pub fn list(runs: &Path) -> Vec<PathBuf> {
    let mut dirs: Vec<PathBuf> =
        fs::read_dir(runs).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    dirs.retain(|dir| dir.join(FILE).metadata().is_ok_and(|file| file.len() > 0));
    dirs.sort();
    dirs.reverse();
    dirs
}

/// The run with this id, or with a part that only its id has. With no id, the latest run of `folder`:
/// one with no task only if there is no other.
pub fn find(runs: &Path, id: Option<&str>, folder: &Path) -> Result<PathBuf, Problem> {
    let dirs = list(runs).into_iter();
    let fix = "`crewhand runs` lists the runs and their ids.";
    let Some(id) = id else {
        let mut taskless = None;
        for dir in dirs {
            match opening(&dir).filter(|first| first.folder == folder) {
                // The log of an MCP server.
                Some(first) if first.run_spec["task"] == "" => taskless = taskless.or(Some(dir)),
                Some(_) => return Ok(dir),
                None => {}
            }
        }
        return taskless
            .ok_or_else(|| Problem::new(format!("No run was started in {}.", folder.display()), fix));
    };
    let mut matches = dirs.filter(|dir| id_of(dir).contains(id));
    match (matches.next(), matches.next()) {
        (Some(dir), None) => Ok(dir),
        (None, _) => Err(Problem::new(format!("There is no run `{id}`."), fix)),
        _ => Err(Problem::new(format!("`{id}` is part of several runs' ids."), fix)),
    }
}
