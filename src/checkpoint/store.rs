//! The database of a tree's checkpoints: the content of files, the tree as last seen, and each run's changes.
//!
//! A commit outlives a killed process at once, and a power cut after [`Store::sync`].

use super::entry::{ChunkId, permissions};
use super::{At, Author, Change, Class, Entry, Error, Tree};
use crate::sys::disk;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::cell::Cell;
use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Files are stored in pieces of this size, so that a large one which grows costs only its new part.
const CHUNK: u64 = 1 << 20;

/// The longest wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Marks the changes of an undo that has not ended.
const UNFINISHED: i64 = -1;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS chunks (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS entries (
        folder BLOB, name BLOB, seen TEXT NOT NULL, PRIMARY KEY (folder, name)
    ) WITHOUT ROWID;
    -- `calls` is how many calls the run had started, or for an undo's change the number of that undo.
    -- `undone` is the number of the undo that took the change back.
    CREATE TABLE IF NOT EXISTS changes (
        id INTEGER PRIMARY KEY, run TEXT NOT NULL, is_undo INTEGER NOT NULL, calls INTEGER NOT NULL,
        undone INTEGER, path BLOB NOT NULL, change TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS changes_of_run ON changes (run);
    PRAGMA user_version = 1;";

const UNUSED_CHUNKS: &str = "
    DELETE FROM chunks WHERE id NOT IN (
        SELECT value FROM entries, json_each(seen, '$.entry.file.chunks')
        UNION SELECT value FROM changes, json_each(change, '$.before.file.chunks')
        UNION SELECT value FROM changes, json_each(change, '$.after.file.chunks')
    )";

/// A path as the last checkpoint saw it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub entry: Entry,
    pub class: Class,
    /// While the file has this stamp, it need not be read again.
    pub stamp: String,
}

pub struct Store {
    connection: Connection,
    log: PathBuf,
    /// How many rows had been changed at the last sync. `None` before the first.
    synced: Cell<Option<u64>>,
}

impl Store {
    pub fn open(tree: &Tree) -> Result<Self, Error> {
        tree.register()?;
        let folder = tree.folder();
        disk::make_private_folder(&folder).at(&folder)?;
        let file = folder.join("store.db");
        if !file.exists() {
            create(&file)?;
        }
        let connection = Connection::open(&file)?;
        connection.busy_timeout(PATIENCE)?;
        connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -1024",
        )?;
        Ok(Self { connection, log: folder.join("store.db-wal"), synced: Cell::new(None) })
    }

    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let behaviour = rusqlite::TransactionBehavior::Immediate;
        let transaction = rusqlite::Transaction::new_unchecked(&self.connection, behaviour)?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    /// Makes all that was committed reach the disk. It costs nothing if that has happened.
    pub fn sync(&self) -> Result<(), Error> {
        let changed = Some(self.connection.total_changes());
        if self.synced.get() != changed {
            // SQLite holds no lock on its log, so closing it here frees none.
            File::options().write(true).open(&self.log).and_then(|log| log.sync_data()).at(&self.log)?;
            self.synced.set(changed);
        }
        Ok(())
    }

    /// Stores what `source` gives. The inner error is the source's.
    fn keep(&self, mut source: impl Read) -> Result<io::Result<Vec<ChunkId>>, Error> {
        let mut chunks = Vec::new();
        let mut bytes = Vec::with_capacity(16 << 10);
        loop {
            bytes.clear();
            match source.by_ref().take(CHUNK).read_to_end(&mut bytes) {
                Ok(0) => return Ok(Ok(chunks)),
                Ok(_) => chunks.push(self.keep_chunk(&bytes)?),
                Err(error) => return Ok(Err(error)),
            }
        }
    }

    fn keep_chunk(&self, bytes: &[u8]) -> Result<ChunkId, Error> {
        let digest = Sha256::digest(bytes);
        let mut find = self.connection.prepare_cached("SELECT id FROM chunks WHERE digest = ?")?;
        if let Some(id) = find.query_row([&digest[..]], |row| row.get(0)).optional()? {
            return Ok(ChunkId(id));
        }
        self.execute("INSERT INTO chunks (digest, bytes) VALUES (?, ?)", [&digest[..], bytes])?;
        Ok(ChunkId(self.connection.last_insert_rowid()))
    }

    pub fn keep_bytes(&self, bytes: &[u8], mode: u32) -> Result<Entry, Error> {
        let chunks = bytes.chunks(CHUNK as usize).map(|chunk| self.keep_chunk(chunk));
        Ok(Entry::File { mode, chunks: chunks.collect::<Result<_, _>>()? })
    }

    /// Stores a file or a link. `None` if it cannot be read.
    pub fn keep_file(&self, path: &Path, about: &Metadata) -> Result<Option<Entry>, Error> {
        if about.is_symlink() {
            return Ok(fs::read_link(path).ok().map(|target| Entry::Link { target: key(&target) }));
        }
        let Ok(file) = disk::open_plain(path) else { return Ok(None) };
        // A file that is being written is read no further than it reached.
        let chunks = self.keep(file.take(about.len()))?.ok();
        Ok(chunks.map(|chunks| Entry::File { mode: permissions(about), chunks }))
    }

    pub(super) fn chunk(&self, id: ChunkId) -> Result<Vec<u8>, Error> {
        let mut select = self.connection.prepare_cached("SELECT bytes FROM chunks WHERE id = ?")?;
        Ok(select.query_row([id.0], |row| row.get(0))?)
    }

    /// The content of a file. Anything else has none.
    pub fn bytes(&self, entry: Option<&Entry>) -> Result<Vec<u8>, Error> {
        let Some(Entry::File { chunks, .. }) = entry else { return Ok(Vec::new()) };
        Ok(chunks.iter().map(|id| self.chunk(*id)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(super) fn seen(&self, path: &Path) -> Result<Option<Seen>, Error> {
        Ok(self.entries("folder = ? AND name = ?", split(path))?.pop().map(|(_, seen)| seen))
    }

    /// Whether checkpoints look at the entries of this folder.
    pub(super) fn is_known_folder(&self, path: &Path) -> Result<bool, Error> {
        let is_folder = |seen: Seen| matches!(seen.entry, Entry::Folder { .. });
        Ok(path.as_os_str().is_empty() || self.seen(path)?.is_some_and(is_folder))
    }

    pub(super) fn seen_in(&self, folder: &Path) -> Result<Vec<(PathBuf, Seen)>, Error> {
        self.entries("folder = ?", [key(folder)])
    }

    /// At any depth.
    pub(super) fn seen_under(&self, folder: &Path) -> Result<Vec<(PathBuf, Seen)>, Error> {
        let mut all = self.seen_in(folder)?;
        let bounds = [b'/', b'/' + 1].map(|last| [key(folder), vec![last]].concat());
        all.extend(self.entries("folder > ? AND folder < ?", bounds)?);
        Ok(all)
    }

    fn entries(&self, condition: &str, values: impl Params) -> Result<Vec<(PathBuf, Seen)>, Error> {
        let sql = format!("SELECT folder, name, seen FROM entries WHERE {condition}");
        let mut select = self.connection.prepare_cached(&sql)?;
        let rows =
            select.query_map(values, |row| Ok((path(row, 0)?.join(path(row, 1)?), decode(row, 2)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub(super) fn set_seen(&self, path: &Path, seen: Option<&Seen>) -> Result<(), Error> {
        let [folder, name] = split(path);
        match seen {
            Some(seen) => {
                self.execute("REPLACE INTO entries VALUES (?, ?, ?)", params![folder, name, encode(seen)?])
            }
            None => self.execute("DELETE FROM entries WHERE folder = ? AND name = ?", [folder, name]),
        }
    }

    /// Adds changes that were found once the run had started this many calls.
    pub fn add_changes(&self, run: &str, calls: u32, changes: &[Change]) -> Result<(), Error> {
        changes.iter().try_for_each(|change| {
            let is_undo = change.author == Author::Undo;
            self.execute(
                "INSERT INTO changes (run, is_undo, calls, undone, path, change) VALUES (?, ?, ?, ?, ?, ?)",
                params![
                    run,
                    is_undo,
                    calls,
                    is_undo.then_some(UNFINISHED),
                    key(&change.path),
                    encode(change)?
                ],
            )
        })
    }

    /// Gives the changes of all runs the content of files that they know only by identity.
    pub(super) fn replace_unkept(&self, contents: &HashMap<Entry, Entry>) -> Result<(), Error> {
        let mut select =
            self.connection.prepare("SELECT id, change FROM changes WHERE instr(change, 'unkept')")?;
        let rows = select.query_map([], |row| Ok((row.get(0)?, decode(row, 1)?)))?;
        for (id, mut change) in rows.collect::<Result<Vec<(i64, Change)>, _>>()? {
            if change.replace_entries(contents) {
                self.execute("UPDATE changes SET change = ? WHERE id = ?", params![encode(&change)?, id])?;
            }
        }
        Ok(())
    }

    /// What the run and the user changed from the start of a call on, oldest first, less what has been undone.
    pub fn changes_since(&self, run: &str, call: u32) -> Result<Vec<Change>, Error> {
        self.changes("run = ? AND NOT is_undo AND undone IS NULL AND calls >= ?", params![run, call])
    }

    /// The runs with changes of their own that have not been undone, latest first.
    pub fn runs_with_changes(&self) -> Result<Vec<String>, Error> {
        let mut select = self.connection.prepare(
            "SELECT run FROM changes WHERE undone IS NULL AND json_extract(change, '$.author') = 'run'
             GROUP BY run ORDER BY max(id) DESC",
        )?;
        let runs = select.query_map([], |row| row.get(0))?;
        Ok(runs.collect::<Result<_, _>>()?)
    }

    pub fn has_changes(&self, run: &str) -> Result<bool, Error> {
        Ok(self.connection.prepare_cached("SELECT 1 FROM changes WHERE run = ?")?.exists([run])?)
    }

    /// How many calls the run had started when it last changed something.
    pub(super) fn last_call(&self, run: &str) -> Result<u32, Error> {
        let sql = "SELECT coalesce(max(calls), 0) FROM changes WHERE run = ? AND NOT is_undo";
        Ok(self.connection.query_row(sql, [run], |row| row.get(0))?)
    }

    /// The number of the run's last undo that has ended and still stands, counting from 1.
    pub fn last_undo(&self, run: &str) -> Result<Option<u32>, Error> {
        let sql = "SELECT max(undone) FROM changes WHERE run = ? AND NOT is_undo";
        Ok(self.connection.query_row(sql, [run], |row| row.get(0))?)
    }

    pub fn changes_of_undo(&self, run: &str, undo: u32) -> Result<Vec<Change>, Error> {
        self.changes("run = ? AND is_undo AND calls = ?", params![run, undo])
    }

    /// Marks the changes from `call` on as taken back by this undo.
    pub fn end_undo(&self, run: &str, undo: u32, call: u32) -> Result<(), Error> {
        self.transaction(|| {
            self.execute("UPDATE changes SET undone = NULL WHERE run = ? AND is_undo", [run])?;
            self.execute(
                "UPDATE changes SET undone = ? WHERE run = ? AND NOT is_undo AND undone IS NULL AND calls >= ?",
                params![undo, run, call],
            )
        })
    }

    /// The changes that this undo took back count again.
    pub fn forget_undo(&self, run: &str, undo: u32) -> Result<(), Error> {
        self.transaction(|| {
            self.execute("DELETE FROM changes WHERE run = ? AND is_undo AND calls = ?", params![run, undo])?;
            self.execute("UPDATE changes SET undone = NULL WHERE run = ? AND undone = ?", params![run, undo])
        })
    }

    fn changes(&self, condition: &str, values: impl Params) -> Result<Vec<Change>, Error> {
        let sql = format!("SELECT path, change FROM changes WHERE {condition} ORDER BY id");
        let mut select = self.connection.prepare_cached(&sql)?;
        let rows = select.query_map(values, |row| Ok(Change { path: path(row, 0)?, ..decode(row, 1)? }))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Deletes the changes of the runs that are gone, and gives back the space of what only they needed.
    pub fn prune(&self, exists: impl Fn(&str) -> bool) -> Result<(), Error> {
        self.transaction(|| {
            let mut select = self.connection.prepare("SELECT DISTINCT run FROM changes")?;
            let runs: Vec<String> = select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
            for run in runs.iter().filter(|run| !exists(run)) {
                self.execute("DELETE FROM changes WHERE run = ?", [run])?;
            }
            if !self.connection.prepare("SELECT 1 FROM changes")?.exists([])? {
                self.execute("DELETE FROM entries", [])?;
            }
            self.execute(UNUSED_CHUNKS, [])
        })
    }

    fn execute(&self, sql: &str, values: impl Params) -> Result<(), Error> {
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}

/// Makes the database under another name first, so that no process ever opens half of one.
fn create(file: &Path) -> Result<(), Error> {
    let folder = file.parent().unwrap_or(file);
    let new = tempfile::NamedTempFile::new_in(folder).at(folder)?;
    let settings = "PRAGMA auto_vacuum = FULL; PRAGMA synchronous = OFF";
    Connection::open(new.path())?
        .execute_batch(&format!("{settings}; {SCHEMA} PRAGMA journal_mode = WAL"))?;
    new.as_file().sync_data().at(file)?;
    match new.persist_noclobber(file) {
        Err(failed) if !file.exists() => Err(failed.error).at(file),
        _ => Ok(()),
    }
}

fn key(path: &Path) -> Vec<u8> {
    disk::for_git(path).into_owned()
}

fn split(path: &Path) -> [Vec<u8>; 2] {
    [path.parent(), path.file_name().map(Path::new)].map(|part| part.map(key).unwrap_or_default())
}

fn path(row: &rusqlite::Row, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(disk::from_git(row.get_ref(column)?.as_bytes()?).into())
}

fn encode(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn decode<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_slice(row.get_ref(column)?.as_bytes()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}
