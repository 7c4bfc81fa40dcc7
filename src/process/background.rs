//! A command that runs beside its agent, who can read it, type into it, wait for it and stop it.

use super::shell::{Activity, RunningCommand};
use super::{Capture, Writer};
use crate::sys::lock;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// How long a command may leave its input unread, once the pipe or terminal is full.
const TYPING_TIME: Duration = Duration::from_secs(10);

const END_OF_INPUT: char = '\u{4}';

/// Dropping it ends the command and all that it started.
pub struct Background {
    capture: Arc<Mutex<Capture>>,
    activity: watch::Receiver<Activity>,
    input: tokio::sync::Mutex<Option<Writer>>,
    has_terminal: bool,
    stop: CancellationToken,
    /// Cancelled once the command and all that it started are gone.
    gone: CancellationToken,
}

impl Background {
    pub fn new(mut running: RunningCommand, has_terminal: bool) -> Self {
        let background = Self {
            capture: running.capture.clone(),
            activity: running.activity.subscribe(),
            input: running.take_input().into(),
            has_terminal: has_terminal && cfg!(unix),
            stop: CancellationToken::new(),
            gone: CancellationToken::new(),
        };
        let stop = background.stop.clone();
        let gone = background.gone.clone().drop_guard();
        tokio::spawn(async move {
            running.run_to_end(stop).await;
            drop(gone);
        });
        background
    }

    /// Of the command itself. What it started may live on.
    pub fn exit_code(&self) -> Option<i32> {
        self.activity.borrow().exit_code
    }

    pub fn is_gone(&self) -> bool {
        self.gone.is_cancelled()
    }

    /// What it has printed since this was last called.
    pub fn take_output(&self) -> String {
        lock(&self.capture).take_text()
    }

    /// Types a line, or keys that end in a control character.
    pub async fn type_text(&self, text: &str) -> io::Result<()> {
        let mut text = text.replace("\r\n", "\n");
        if !text.ends_with(char::is_control) {
            text.push('\n');
        }
        let closes_pipe = !self.has_terminal && text.ends_with(END_OF_INPUT);
        let keys = match self.has_terminal {
            true => text.replace('\n', "\r"),
            false => text.trim_end_matches(END_OF_INPUT).into(),
        };
        let mut input = self.input.lock().await;
        let writer = input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        let write = async {
            writer.write_all(keys.as_bytes()).await?;
            writer.flush().await
        };
        timeout(TYPING_TIME, write).await??;
        input.take_if(|_| closes_pipe);
        Ok(())
    }

    /// Returns once it has exited, or has unread output and has then been silent for `quiet`.
    pub async fn settled(&self, quiet: Duration) {
        let mut activity = self.activity.clone();
        while activity.borrow_and_update().exit_code.is_none() {
            let has_unread = lock(&self.capture).has_unread();
            let longest = if has_unread { quiet } else { Duration::MAX };
            if !matches!(timeout(longest, activity.changed()).await, Ok(Ok(()))) {
                return;
            }
        }
    }

    /// Ends the command and all that it started, and returns once they are gone.
    pub async fn end(&self) {
        self.stop.cancel();
        self.gone.cancelled().await;
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
