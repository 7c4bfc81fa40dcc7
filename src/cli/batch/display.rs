//! A batch or a worker on standard error: a line for each task, above a bar if there is a terminal.

use crate::batch::{BatchEvent, Notify, Record};
use crate::cli::output;
use crate::sys::text::{count, one_line};
use indicatif::{ProgressBar, ProgressStyle};
use std::sync::Arc;
use std::time::Duration;

const LOOK: &str = "{wide_bar:.cyan} {pos}/{len} in {elapsed}{msg}";

pub struct Lines {
    /// It also counts in a log, where it is hidden.
    bar: ProgressBar,
    json: bool,
}

impl Lines {
    /// With `json`, each result also goes to standard output.
    pub fn new(json: bool) -> Arc<Self> {
        let look = ProgressStyle::with_template(LOOK).unwrap_or(ProgressStyle::default_bar());
        Arc::new(Self { bar: ProgressBar::hidden().with_style(look), json })
    }

    pub fn tell(self: &Arc<Self>) -> Notify {
        let lines = self.clone();
        Arc::new(move |news| lines.show(news))
    }

    pub fn close(&self) {
        self.bar.finish_and_clear();
    }

    fn show(&self, news: BatchEvent<'_>) {
        match news {
            BatchEvent::Begun { tasks, kept } => {
                let earlier =
                    if kept > 0 { format!(", of which {kept} succeeded earlier") } else { String::new() };
                self.print(&format!("{}{earlier}", count(tasks, "task")));
                self.bar.set_length((tasks - kept) as u64);
                self.bar.set_draw_target(output::bars());
                if !self.bar.is_hidden() {
                    self.bar.enable_steady_tick(Duration::from_millis(500));
                }
            }
            BatchEvent::Started(id) if self.bar.is_hidden() => self.print(&format!("{id}: started")),
            BatchEvent::Started(_) => {}
            BatchEvent::Ended(record) => self.ended(record),
            BatchEvent::Note(text) => self.print(text),
        }
    }

    fn ended(&self, record: &Record) {
        self.bar.inc(1);
        let done = self.bar.position();
        let Record { id, result, seconds, .. } = record;
        let place = self.bar.length().map(|all| format!("[{done}/{all}] ")).unwrap_or_default();
        let left = self.bar.length().unwrap_or(0).saturating_sub(done);
        let estimate = self.bar.elapsed().mul_f64(left as f64 / done as f64);
        self.bar.set_message(format!(", about {} left", indicatif::HumanDuration(estimate)));
        let summary = one_line(&result.summary, 200);
        self.print(&format!("{place}{id}: {} in {seconds:.1}s. {summary}", result.status));
        for warning in &result.warnings {
            self.print(&format!("{id}: warning: {}", one_line(warning, 400)));
        }
        if self.json {
            self.bar.suspend(|| output::json(&serde_json::to_string(record).unwrap_or_default()));
        }
    }

    fn print(&self, text: &str) {
        let text = text.replace('\n', "\n  | ");
        self.bar.suspend(|| output::progress(&text));
    }
}
