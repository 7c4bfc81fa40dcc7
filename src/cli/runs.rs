//! `crewhand runs`: listing runs, and pruning old ones.

use super::run_filter::RunFilter;
use super::{Exit, output};
use crate::journal::{Tail, store};
use crate::model::ReplyCache;
use crate::protocol::Problem;
use crate::runtime::Host;
use crate::sys::text::{count, duration, one_line};
use crate::workspace::{self, KeptRun};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crewhand runs --here --status failure --since 2d\n  crewhand runs --prune 30d"
)]
pub struct Runs {
    #[command(flatten)]
    filter: RunFilter,
    /// Print one JSON object for each run
    #[arg(long, conflicts_with = "prune")]
    json: bool,
    /// Delete the runs last active over this long ago, with their checkpoints, refs and worktrees, and cached replies as old
    #[arg(long, value_name = "AGE", value_parser = duration)]
    prune: Option<Duration>,
}

impl Runs {
    pub async fn run(self, host: &Host) -> Exit {
        let runs = store::list(&host.home.runs());
        if let Some(age) = self.prune {
            return Ok(prune(host, &runs, age).await);
        }
        if runs.is_empty() {
            output::progress("There are no runs yet. Start one with `crewhand run TASK`.");
        }
        let summaries = runs.iter().map(|dir| Tail::skimming(dir).catch_up().summary());
        let mut picked = summaries.filter(|run| self.filter.keeps(run, &host.folder)).peekable();
        if !runs.is_empty() && picked.peek().is_none() {
            output::progress("No run matches.");
        }
        for run in picked {
            if self.json {
                output::json(&serde_json::to_string(&run).unwrap_or_default());
            } else {
                output::answer(&format!(
                    "{}  {:11}  {}  {}",
                    run.run,
                    run.status,
                    run.folder.display(),
                    one_line(&run.task, 60)
                ));
            }
        }
        Ok(0)
    }
}

/// Gives the exit code.
async fn prune(host: &Host, runs: &[PathBuf], age: Duration) -> u8 {
    let is_old = |dir: &Path| store::last_active(dir).and_then(|time| time.elapsed().ok()) > Some(age);
    let mut deleted = 0;
    let mut kept = 0;
    for dir in runs.iter().filter(|dir| is_old(dir) && !store::is_running(dir)) {
        match delete(host, dir).await {
            Ok(()) => deleted += 1,
            Err(problem) => {
                kept += 1;
                output::progress(&format!("Kept {}. {problem}", store::id_of(dir)));
            }
        }
    }
    let runs: Vec<KeptRun> = store::list(&host.home.runs()).iter().filter_map(|dir| kept_run(dir)).collect();
    if let Err(error) = workspace::prune(&host.spawner, &host.env, &host.home.data, &runs).await {
        kept += 1;
        output::progress(&format!("Some checkpoints were kept. {error}"));
    }
    let replies = match ReplyCache::new(&host.home.cache()).prune(age) {
        0 => String::new(),
        files => format!(" and {} of the reply cache", count(files, "file")),
    };
    output::answer(&format!("Deleted {}{replies}.", count(deleted, "run")));
    (kept > 0).into()
}

fn kept_run(dir: &Path) -> Option<KeptRun> {
    let (folder, started) = store::start_of(dir)?;
    Some(KeptRun { id: store::id_of(dir), folder, started })
}

async fn delete(host: &Host, dir: &Path) -> Result<(), Problem> {
    let _claimed = store::claim(dir)?;
    let failed =
        |error: &dyn std::fmt::Display| Problem::new(error.to_string(), "Put that right, and prune again.");
    if let Some(folder) = store::folder_of(dir).filter(|folder| folder.is_dir()) {
        host.workspace(&folder).await?.forget(&store::id_of(dir)).await.map_err(|error| failed(&error))?;
    }
    std::fs::remove_dir_all(dir).map_err(|error| failed(&error))
}
