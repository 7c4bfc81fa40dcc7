//! The arguments of `crewhand runs` that pick some of the runs.

use crate::journal::{Filter, STATUSES, Summary};
use crate::sys::text::duration;
use std::path::Path;
use std::time::{Duration, SystemTime};

// None of these goes with `--prune`, which would otherwise seem to delete only the runs that they pick.
#[derive(clap::Args)]
pub struct RunFilter {
    /// List only the runs whose task or folder holds this text, in upper or lower case
    #[arg(conflicts_with = "prune")]
    text: Option<String>,
    /// List only the runs with this status. It can be repeated
    #[arg(long, value_parser = STATUSES, conflicts_with = "prune")]
    status: Vec<String>,
    /// List only the runs of this folder and those below it
    #[arg(long, conflicts_with = "prune")]
    here: bool,
    /// List only the runs that started within this time
    #[arg(long, value_name = "AGE", value_parser = duration, conflicts_with = "prune")]
    since: Option<Duration>,
}

impl RunFilter {
    pub fn keeps(&self, run: &Summary, working_folder: &Path) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let filter = Filter {
            text: self.text.clone(),
            statuses: self.status.clone(),
            folder: self.here.then(|| working_folder.into()),
            since: self.since.map(|age| now.saturating_sub(age).as_millis() as u64),
            until: None,
        };
        filter.keeps(run)
    }
}
