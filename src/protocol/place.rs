//! Where an agent works.

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The top of the workspace: of the repository, or else the folder itself. Absolute, links resolved.
    pub root: PathBuf,
    /// Where commands start and relative paths count from.
    pub cwd: PathBuf,
    /// It is one of crewhand's worktrees, and not the user's tree.
    pub worktree: bool,
}
