//! A stream that is written by a thread of its own, so that a reader that is slow or has stopped holds up nobody.

use crate::sys::lock;
use std::io::{self, Read, Seek, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tempfile::SpooledTempFile;

/// The most that waits in memory. A longer backlog waits in a temporary file, so nothing is dropped.
const MEMORY_LIMIT: usize = 1 << 20;

/// A pipe takes this much as soon as its reader has made any room, which shows that it still reads.
const CHUNK: usize = 4096;

/// How often a wait asks whether to give up.
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct OutputQueue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    backlog: Option<SpooledTempFile>,
    /// When the write that is under way began.
    writing_since: Option<Instant>,
    /// Why something was first lost. A reader that has gone away is no error.
    error: Option<String>,
}

impl OutputQueue {
    pub fn new(stream: impl Write + Send + 'static) -> Self {
        let queue = Self(Arc::default());
        let writer = queue.clone();
        let thread = std::thread::Builder::new().name("output".into());
        if let Err(error) = thread.spawn(move || writer.write_backlogs(stream)) {
            queue.fail(&error);
        }
        queue
    }

    /// Never waits for the reader.
    pub fn send(&self, bytes: &[u8]) {
        let mut state = lock(&self.0.state);
        let backlog = state.backlog.get_or_insert_with(|| SpooledTempFile::new(MEMORY_LIMIT));
        if let Err(error) = backlog.write_all(bytes) {
            state.error.get_or_insert(format!("what waits for the reader cannot be kept: {error}"));
        }
        self.0.changed.notify_all();
    }

    /// Waits until all is written, and says whether it was. `gives_up` is told how long the reader has taken nothing.
    pub fn drain(&self, gives_up: impl Fn(Duration) -> bool) -> bool {
        let mut state = lock(&self.0.state);
        let mut waiting_since = Instant::now();
        while state.backlog.is_some() || state.writing_since.is_some() {
            waiting_since = state.writing_since.unwrap_or(waiting_since);
            if gives_up(waiting_since.elapsed()) {
                return false;
            }
            state = self.0.changed.wait_timeout(state, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        true
    }

    pub fn fail(&self, error: &io::Error) {
        if error.kind() != io::ErrorKind::BrokenPipe {
            lock(&self.0.state).error.get_or_insert(error.to_string());
        }
    }

    pub fn error(&self) -> Option<String> {
        lock(&self.0.state).error.clone()
    }

    fn write_backlogs(&self, mut stream: impl Write) {
        loop {
            let backlog = self.next_backlog();
            if let Err(error) = self.copy(backlog, &mut stream) {
                self.fail(&error);
            }
        }
    }

    fn next_backlog(&self) -> SpooledTempFile {
        let mut state = lock(&self.0.state);
        loop {
            if let Some(backlog) = state.backlog.take() {
                state.writing_since = Some(Instant::now());
                return backlog;
            }
            state.writing_since = None;
            self.0.changed.notify_all();
            state = self.0.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn copy(&self, mut backlog: SpooledTempFile, stream: &mut impl Write) -> io::Result<()> {
        backlog.rewind()?;
        let mut chunk = [0; CHUNK];
        while let length @ 1.. = backlog.read(&mut chunk)? {
            lock(&self.0.state).writing_since = Some(Instant::now());
            stream.write_all(&chunk[..length])?;
            stream.flush()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_past_the_memory_limit_arrives_whole_and_in_order() {
        let (mut reader, writer) = io::pipe().unwrap();
        let queue = OutputQueue::new(writer);
        let sent: Vec<u8> = (0..MEMORY_LIMIT as u32).flat_map(u32::to_le_bytes).collect();
        sent.chunks(1000).for_each(|chunk| queue.send(chunk));
        assert!(!queue.drain(|stalled| stalled > POLL));

        let mut received = vec![0; sent.len()];
        reader.read_exact(&mut received).unwrap();
        assert!(received == sent);
        assert!(queue.drain(|_| false));
    }
}
