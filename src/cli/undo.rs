//! `crewhand undo`.

use super::{Exit, output};
use crate::checkpoint::SkipReason;
use crate::journal::{Journal, store};
use crate::protocol::{Event, Problem};
use crate::runtime::{Host, Notes};
use crate::sys::text::{count, one_line};
use crate::workspace::{Error, Rewind, Rewound};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const SEE_SHOW: &str = "`crewhand show` lists what the run did, and numbers its calls.";

/// The most paths in one list of the report.
const LISTED: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand show --diff && crewhand undo")]
pub struct Undo {
    /// The run's id, or a part of it [default: this folder's latest]
    run: Option<String>,
    /// Go back only to just before this call, as `show` numbers them
    #[arg(long, value_name = "CALL", value_parser = call_number)]
    to: Option<u32>,
    /// Take back the run's last undo
    #[arg(long, conflicts_with = "to")]
    redo: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Start,
    /// Just before this call.
    Call(u32),
    /// As before the last undo.
    Redo,
}

impl Goal {
    pub fn of_flags(to: Option<u32>, redo: bool) -> Self {
        if redo { Self::Redo } else { to.map_or(Self::Start, Self::Call) }
    }
}

impl Undo {
    pub async fn run(self, host: &Host) -> Exit {
        let goal = Goal::of_flags(self.to, self.redo);
        take_back(host, &host.find_run(self.run.as_deref())?, goal).await
    }
}

fn call_number(text: &str) -> Result<u32, String> {
    let number = text.trim_start_matches('#').parse().ok().filter(|number| *number > 0);
    number.ok_or_else(|| "give a call's number from `crewhand show`, such as 3".into())
}

/// What an undo did.
#[derive(Default)]
pub struct Report {
    pub lines: Vec<String>,
    /// A line that names the command which may be wanted next.
    next_command: Option<String>,
}

pub async fn take_back(host: &Host, dir: &Path, goal: Goal) -> Exit {
    match undo(host, dir, goal, Duration::MAX).await? {
        Ok(Report { mut lines, next_command }) => {
            lines.extend(next_command);
            output::answer(&lines.join("\n"));
            Ok(0)
        }
        Err(error) => {
            output::progress(&format!("error: {error}"));
            Ok(1)
        }
    }
}

/// Waits up to `patience` for a run that writes in the tree. A `Problem` means that nothing was tried.
pub async fn undo(
    host: &Host,
    dir: &Path,
    goal: Goal,
    patience: Duration,
) -> Result<Result<Report, Error>, Problem> {
    let last_active = store::last_active(dir).unwrap_or(SystemTime::UNIX_EPOCH);
    let journal = Journal::open(dir, Arc::new(Notes(host.terminal.show)), &host.secrets)?;
    let run = &journal.id;
    let (calls, is_undone) = journal.ledger(|ledger| (ledger.calls, ledger.undone));
    match goal {
        Goal::Call(call) if call > calls => {
            return Err(Problem::new(
                format!("Run {run} made only {}.", count(calls as usize, "call")),
                SEE_SHOW,
            ));
        }
        Goal::Call(_) if is_undone => {
            return Err(Problem::new(
                format!("All of run {run} was already undone."),
                format!("Bring it back with `crewhand undo --redo {run}` first."),
            ));
        }
        _ => {}
    }
    let root = tree_of(host, &journal, goal, last_active).await?;
    let mut rewind = match Rewind::open(&host.spawner, &host.env, &root, &host.home.data).await {
        Ok(rewind) => rewind,
        Err(error) => return Ok(Err(error)),
    };
    let waited = tokio::time::timeout(patience, wait_for_tree(host, &mut rewind)).await.map_err(|_| {
        Problem::new(
            "Another run is writing in this tree, so nothing was undone.",
            "Wait for it, or stop it.",
        )
    })?;
    match waited {
        Ok(true) => go_back(rewind, &journal, goal)
            .await
            .transpose()
            .ok_or_else(|| Problem::new(format!("Run {run} has no undo to take back."), SEE_SHOW)),
        Ok(false) => {
            host.refuse_under_a_run("Undoing in the tree that the run writes in")?;
            Ok(Ok(Report::default()))
        }
        Err(error) => Ok(Err(error)),
    }
}

/// Whether an undo of the run would find anything of it in its tree. A run that has been pruned has nothing.
pub async fn has_changes_left(host: &Host, run: &str) -> bool {
    let look = async {
        let dir = host.find_run(Some(run)).ok()?;
        let journal = Journal::open(&dir, Arc::new(Notes(host.terminal.show)), &host.secrets).ok()?;
        let root = journal.ledger(|ledger| ledger.tree.clone())?;
        let mut rewind = Rewind::open(&host.spawner, &host.env, &root, &host.home.data).await.ok()?;
        wait_for_tree(host, &mut rewind).await.ok()?.then_some(())?;
        rewind.latest_to_undo(|other| other == run).await.ok()?
    };
    look.await.is_some()
}

/// The tree that the run's checkpoints are of.
async fn tree_of(
    host: &Host,
    journal: &Journal,
    goal: Goal,
    last_active: SystemTime,
) -> Result<PathBuf, Problem> {
    let run = &journal.id;
    if let Some(tree) = journal.ledger(|ledger| ledger.tree.clone()) {
        return Ok(tree);
    }
    let (folder, has_baseline) = journal.ledger(|ledger| (ledger.folder.clone(), ledger.baseline.is_some()));
    let workspace = host.workspace(&folder).await?;
    if !has_baseline || !workspace.has_git() {
        return Err(Problem::new(format!("Run {run} has no checkpoint to go back to."), SEE_SHOW));
    } else if goal == Goal::Redo {
        let what = format!("Run {run} was recorded by an earlier release, and this one has not undone it.");
        let fix = format!(
            "If that release undid it, `crewhand show {run} --diff` prints its changes for `git apply`."
        );
        return Err(Problem::new(what, fix));
    } else if goal != Goal::Start {
        let what =
            format!("Run {run} was recorded by an earlier release, with no checkpoints between its calls.");
        return Err(Problem::new(what, "Undo all of it with `crewhand undo`."));
    }
    workspace.track(journal, last_active).await.map_err(|error| Problem::new(error.to_string(), SEE_SHOW))?;
    Ok(workspace.place().root.clone())
}

/// Returns false if the run that holds the tree is waiting for this very command.
async fn wait_for_tree(host: &Host, rewind: &mut Rewind) -> Result<bool, Error> {
    let mut announced = None;
    while !rewind.try_lock()? {
        match rewind.writer() {
            Some(run) if Some(&*run) == host.env.get("CREWHAND_RUN") => return Ok(false),
            Some(run) if announced.as_ref() != Some(&run) => {
                output::progress(&format!("Waiting for run {run}, which is writing in this tree."));
                announced = Some(run);
            }
            _ => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    Ok(true)
}

/// Returns the report, or `None` if there is no undo to take back.
async fn go_back(mut rewind: Rewind, journal: &Journal, goal: Goal) -> Result<Option<Report>, Error> {
    let run = &journal.id;
    if goal == Goal::Start && journal.ledger(|ledger| ledger.undone) {
        let lines = vec![format!("Run {run} was already undone.")];
        return Ok(Some(Report { lines, next_command: other_run(&mut rewind, journal).await }));
    }
    let folder_of = |number: usize| journal.dir.join(format!("undo-{number}"));
    let earlier: Vec<PathBuf> = (1..).map(folder_of).take_while(|folder| folder.exists()).collect();
    let folder = folder_of(earlier.len() + 1);
    let (rewound, event, headline) = match goal {
        Goal::Start => (rewind.undo(run, 0, &folder).await?, Event::Undone, format!("Undid run {run}")),
        Goal::Call(call) => {
            let headline = format!("Undid run {run} back to before call {call}");
            (
                rewind.undo(run, call, &folder).await?,
                Event::Rewound { call, what: describe_call(&journal.dir, call) },
                headline,
            )
        }
        Goal::Redo => match rewind.redo(run, &folder, &earlier).await? {
            Some(rewound) => (rewound, Event::Redone, format!("Took back the undo of run {run}")),
            None => return Ok(None),
        },
    };
    if rewound.is_empty {
        let mut lines = vec![format!("Nothing of run {run} was undone: {}.", why_empty(&rewound, goal))];
        lines.extend(report(&rewound));
        return Ok(Some(Report { lines, next_command: other_run(&mut rewind, journal).await }));
    }
    drop(journal.begin(Some(event)).and_then(|()| journal.sync()));
    let mut lines = vec![format!("{headline}: {} changed.", count(rewound.files.len(), "file"))];
    lines.extend(report(&rewound));
    let can_redo = goal != Goal::Redo && !(rewound.files.is_empty() && rewound.git.is_empty());
    let next_command = can_redo.then(|| format!("To take this back: crewhand undo --redo {run}"));
    Ok(Some(Report { lines, next_command }))
}

fn why_empty(rewound: &Rewound, goal: Goal) -> &'static str {
    match goal {
        _ if !rewound.left.is_empty() => "what it changed cannot be taken back",
        _ if rewound.had_changes => {
            "its changes are no longer in the tree. If you have stashed them or switched branches, go back and undo again"
        }
        Goal::Call(_) => "it has no changes to take back from that call on",
        Goal::Start | Goal::Redo => "it has no changes to take back",
    }
}

/// A line that names the latest other run which can be undone.
async fn other_run(rewind: &mut Rewind, journal: &Journal) -> Option<String> {
    let is_other = |run: &str| run != journal.id && journal.dir.with_file_name(run).exists();
    let run = rewind.latest_to_undo(is_other).await.ok()??;
    Some(format!("To undo the latest run that still has changes: crewhand undo {run}"))
}

/// The tool and the headline of the call with this number.
fn describe_call(dir: &Path, number: u32) -> String {
    let mut calls = Vec::new();
    drop(store::read(dir, |entry| {
        if let Event::CallStarted { tool, headline, .. } = &entry.event {
            calls.push(format!("{tool} `{}`", one_line(headline, 200)));
        }
    }));
    calls.into_iter().nth(number as usize - 1).unwrap_or_default()
}

fn report(rewound: &Rewound) -> Vec<String> {
    let mut lines = listed(rewound.files.iter().map(|change| {
        let verb = match (&change.before, &change.after) {
            (None, _) => "restored",
            (_, None) => "removed ",
            _ => "reverted",
        };
        format!("{verb} {}", change.path.display())
    }));
    if !rewound.git.is_empty() {
        lines.push(format!("Put back in git: {}.", rewound.git.join(", ")));
    }
    let left = |wanted: SkipReason| {
        rewound.left.iter().filter(move |(_, why)| **why == wanted).map(|(path, _)| path)
    };
    let groups: [(&str, Vec<&PathBuf>); 3] = [
        (
            "These changed outside the run's calls, so those changes count as yours, and were kept:",
            rewound.users.iter().collect(),
        ),
        (
            "Someone else has changed these too, so they were not taken all the way back:",
            left(SkipReason::Changed).collect(),
        ),
        (
            "These are too large for a checkpoint, so they were not taken back:",
            left(SkipReason::TooLarge).collect(),
        ),
    ];
    for (heading, paths) in groups.into_iter().filter(|(_, paths)| !paths.is_empty()) {
        lines.push(heading.into());
        lines.extend(listed(paths.into_iter().map(|path| path.display().to_string())));
    }
    lines.extend(
        rewound.earlier.iter().map(|folder| format!("Their earlier versions are in {}", folder.display())),
    );
    lines.extend(
        rewound.replaced.iter().map(|folder| format!("What was replaced is kept in {}", folder.display())),
    );
    lines
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = items.len().saturating_sub(LISTED);
    let lines = items.take(LISTED).chain((more > 0).then(|| format!("and {more} more")));
    // A file's name must not pass for a line of the report.
    lines.map(|line| format!("  {}", line.replace('\n', "\\n"))).collect()
}
