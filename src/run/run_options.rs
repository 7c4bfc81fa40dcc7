//! What a front end settles for a run besides its `RunSpec`: what its changes are measured from, and a shared budget.

use crate::protocol::SnapshotId;
use std::sync::Arc;
use tokio::sync::SetOnce;

/// What a batch settles for one of its runs.
#[derive(Default)]
pub struct RunOptions {
    pub baseline: Baseline,
    /// Says why no further step may be taken, once a budget that runs share is spent.
    pub spent: Option<Box<dyn Fn() -> Option<String> + Send + Sync>>,
}

/// What a run's changes are measured from.
#[derive(Default)]
pub enum Baseline {
    /// A snapshot that the run takes, and pins for `undo`.
    #[default]
    Own,
    /// The run cannot change anything.
    None,
    /// Set once the workspace is ready. An `early` run starts before that, and takes its first message
    /// from the user's tree.
    Given { snapshot: Arc<SetOnce<SnapshotId>>, early: bool },
}
