//! Batches: many tasks from one file, each a run of its own, on this machine or on workers.

mod apply;
mod apply_run;
mod attempt;
mod branches;
mod file;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod graph;
mod merge_queue;
mod meter;
mod output_folder;
mod own_checks;
mod prepare;
pub mod queue;
mod recheck;
mod record;
pub mod report;
mod rerun;
mod schedule;
mod start;
mod state;
mod task;
mod template;
mod tree;

pub use graph::Shard;
pub use meter::Budget;
pub use record::Record;
pub use start::BatchOutcome;
pub use state::{Batch, Options};
pub use task::{List, Task};

use crate::protocol::Overrides;
use std::sync::Arc;

/// What a display is told.
pub enum BatchEvent<'a> {
    /// `kept` tasks succeeded earlier and are not run again.
    Begun {
        tasks: usize,
        kept: usize,
    },
    Started(&'a str),
    Ended(&'a Record),
    Note(&'a str),
}

pub type Notify = Arc<dyn Fn(BatchEvent<'_>) + Send + Sync>;

/// What a task's services must differ in from the settings.
#[derive(PartialEq)]
pub struct ServiceKey {
    pub overrides: Overrides,
    /// Rules to add to `permissions.deny`.
    pub deny: Vec<String>,
}
