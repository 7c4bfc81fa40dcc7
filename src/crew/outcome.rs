//! The end of a run: what it changed, and the status that its exit code is made from.

use super::{Baseline, Crew, Halt};
use crate::journal::{Agent, Ledger};
use crate::protocol::{
    Change, CheckRun, Ended, Event, FORMAT_VERSION, Role, RunResult, Status, Subtask, SubtaskResult, TOP,
};
use crate::workspace::protected;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

type Roles = BTreeMap<String, Arc<Role>>;

/// Ends all that the run started, and records its result.
pub async fn conclude(crew: &Crew, halt: Option<Halt>) -> RunResult {
    crew.top.cancel.cancel();
    crew.unbroken.close();
    crew.unbroken.wait().await;
    crew.services.broker.release(&crew.top, Ended::Run).await;
    let (changes, suspicious) = changes(crew).await.unwrap_or_default();
    let violations = tokio::task::block_in_place(|| violations(crew));
    let halt = halt.or_else(|| crew.recording().err());
    let result = crew.journal.ledger(|ledger| {
        let (status, verified, summary) =
            judge(ledger, &crew.services.config.roles, halt.as_ref(), !changes.is_empty(), &violations);
        RunResult {
            version: FORMAT_VERSION,
            run: crew.journal.id.clone(),
            status,
            verified,
            summary,
            changed_files: changes.into_iter().map(|change| change.path).collect(),
            checks: checks(ledger)
                .flatten()
                .map(|check| CheckRun { output: String::new(), ..check.clone() })
                .collect(),
            subtasks: ledger.subtasks().map(|subtask| result_of(subtask, ledger, halt.as_ref())).collect(),
            warnings: [&ledger.warnings[..], &suspicious, &violations].concat(),
            usage: ledger.usage,
        }
    });
    crew.top.log(Event::Result(Box::new(result.clone())));
    // The journal's copy has its secrets masked.
    crew.journal.ledger(|ledger| ledger.result.clone()).unwrap_or(result)
}

/// A subtask that was at work when the run stopped has the run's status.
fn result_of(subtask: &Subtask, ledger: &Ledger, halt: Option<&Halt>) -> SubtaskResult {
    let status = match (ledger.agents.get(&subtask.id), halt) {
        (Some(Agent { ending: None, .. }), Some(halt)) => halt.status,
        _ => ledger.status(&subtask.id),
    };
    SubtaskResult { id: subtask.id.clone(), role: subtask.role.clone(), status }
}

/// The run's changes, and the warnings about tests among them.
async fn changes(crew: &Crew) -> Option<(Vec<Change>, Vec<String>)> {
    let (baseline, left) = crew.journal.ledger(|ledger| (ledger.baseline.clone(), ledger.outcome.clone()));
    let baseline = baseline?;
    let outcome = match left {
        Some(left) => left,
        None => crew.after_touching().await?,
    };
    let (workspace, run) = (&crew.workspace, &crew.journal.id);
    let pins = async {
        if matches!(crew.terms.baseline, Baseline::Own) {
            drop(tokio::join!(
                workspace.keep(run, "baseline", &baseline),
                workspace.keep(run, "outcome", &outcome)
            ));
        }
    };
    let found = async {
        let changes = crew.tracked(workspace.changes(&baseline, &outcome).await)?;
        let warnings = workspace.test_warnings(&baseline, &outcome, &changes, &crew.order.checks).await;
        Some((changes, crew.tracked(warnings).unwrap_or_default()))
    };
    tokio::join!(found, pins).0
}

/// A sentence for each protected file that is not as it was.
fn violations(crew: &Crew) -> Vec<String> {
    let mut found = BTreeSet::new();
    for glob in &crew.order.protect {
        let Some(before) = crew.journal.ledger(|ledger| ledger.protected.get(glob).cloned()) else {
            continue;
        };
        match protected(&crew.top.place, glob) {
            Ok(now) => {
                let changed =
                    before.keys().chain(now.keys()).filter(|path| before.get(*path) != now.get(*path));
                found.extend(changed.map(|path| format!("The protected file {path} was changed.")));
            }
            Err(problem) => drop(found.insert(problem.what)),
        }
    }
    found.into_iter().collect()
}

/// The last run of each `--check`, if it has run. The order and the runs have their secrets masked alike.
fn checks(ledger: &Ledger) -> impl Iterator<Item = Option<&CheckRun>> {
    ledger.order.checks.iter().map(|command| ledger.checks().iter().find(|check| check.command == *command))
}

/// The status, whether it is verified, and the summary: the table of exit codes, from the top row down.
fn judge(
    ledger: &Ledger,
    roles: &Roles,
    halt: Option<&Halt>,
    changed: bool,
    violations: &[String],
) -> (Status, bool, String) {
    let ending = match (halt, ledger.ending(TOP)) {
        (None, Some(ending)) => ending,
        (Some(halt), _) => return (halt.status, false, halt.why.clone()),
        (None, None) => return (Status::Failure, false, "The run ended before its agent did.".into()),
    };
    let testers = Verdicts { ledger, roles };
    let unchecked = ending.status == Status::Success
        && !checks(ledger).all(|check| check.is_some_and(|check| check.exit_code == 0));
    let fault = violations.first().cloned().or_else(|| testers.standing_failure());
    let fault = fault.or_else(|| unchecked.then(|| "Not every --check has passed.".into()));
    let succeeded = ending.status == Status::Success && fault.is_none();
    let verified = succeeded && (!ledger.order.checks.is_empty() || testers.passed_the_final_tree());
    // A claim that its check refuted has its speaker named already.
    let said = format!("The {} had said: ", ledger.order.agent);
    let said = if ending.summary.contains(&said) { "" } else { &said };
    let with_words = |why: &str| format!("{why} {said}{}", ending.summary);
    if ending.status == Status::Blocked {
        (Status::Blocked, false, ending.summary.clone())
    } else if ledger.unasked && !(changed && ledger.acted) && !verified {
        (
            Status::Blocked,
            false,
            with_words("Actions were refused with nobody to ask, and nothing was changed."),
        )
    } else if let Some(fault) = fault {
        (Status::Failure, false, with_words(&fault))
    } else {
        (ending.status, verified, ending.summary.clone())
    }
}

struct Verdicts<'a> {
    ledger: &'a Ledger,
    roles: &'a Roles,
}

impl Verdicts<'_> {
    /// Each agent that started, with its role and the clock at its start.
    fn agents(&self) -> impl Iterator<Item = (&String, &Agent, &Role, u64)> {
        self.ledger.agents.iter().filter_map(|(id, agent)| {
            let start = agent.start.as_ref()?;
            Some((id, agent, &**self.roles.get(&start.role)?, start.clock))
        })
    }

    fn gave(agent: &Agent, role: &Role, verdict: Status) -> bool {
        role.verdict && agent.ending.as_ref().is_some_and(|ending| ending.own && ending.status == verdict)
    }

    /// When the last tester that passed the work had started.
    fn last_pass(&self) -> Option<u64> {
        self.agents()
            .filter(|(_, agent, role, _)| Self::gave(agent, role, Status::Success))
            .map(|(.., started)| started)
            .max()
    }

    /// A failed verdict is cleared only by a tester that started after it was given.
    fn standing_failure(&self) -> Option<String> {
        let failures = self
            .agents()
            .filter(|(id, agent, role, _)| *id != TOP && Self::gave(agent, role, Status::Failure));
        let (id, agent, ..) = failures.max_by_key(|(_, agent, ..)| agent.ended)?;
        let why = || format!("The tester `{id}` failed the work, and no later tester passed it.");
        self.last_pass().is_none_or(|started| started < agent.ended).then(why)
    }

    fn passed_the_final_tree(&self) -> bool {
        let writers = self
            .agents()
            .filter(|(_, agent, role, _)| role.is_writer() && !Self::gave(agent, role, Status::Success));
        let last_write =
            writers.map(|(_, agent, ..)| agent.ending.as_ref().map_or(u64::MAX, |_| agent.ended)).max();
        self.last_pass().is_some_and(|started| started > last_write.unwrap_or(0).max(self.ledger.turn))
    }
}
