//! A real pseudo-terminal: a tmux server of the test's own, with one window.

use super::{PATIENCE, Project};
use std::time::{Duration, Instant};

pub struct Screen<'a>(&'a Project);

impl<'a> Screen<'a> {
    /// Runs a shell line in a window this many columns wide.
    pub fn open(project: &'a Project, columns: u32, line: &str) -> Self {
        let screen = Self(project);
        screen.tmux(&["-u", "new-session", "-d", "-x", &columns.to_string(), "-y", "40", line]);
        screen
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        let output =
            self.0.program("tmux").arg("-S").arg(self.0.scratch.join("tmux")).args(args).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// The scrollback and the screen, with wrapped lines joined.
    pub fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    #[track_caller]
    pub fn wait_for(&self, part: &str) -> String {
        self.wait_until(part, |text| text.contains(part))
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let started = Instant::now();
        loop {
            let text = self.text();
            if holds(&text) {
                return text;
            }
            assert!(started.elapsed() < PATIENCE, "gave up waiting for {what:?} on:\n{text}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Types the text, and Enter.
    pub fn enter(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
        self.tmux(&["send-keys", "Enter"]);
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}
