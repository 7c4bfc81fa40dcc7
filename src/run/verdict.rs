//! The rules that give a run its status and say whether it is verified. They read recorded facts, never
//! a model's words.

use super::Halt;
use crate::journal::{Agent, Ledger};
use crate::protocol::{AgentId, CheckRun, Ending, Role, Status, Subtask, TOP};
use crate::sys::text::names;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

type Roles = BTreeMap<String, Arc<Role>>;

/// What comparing the run's snapshots showed.
#[derive(Default)]
pub struct Trees {
    /// The delivered tree differs from the starting one in more than what the checks wrote.
    pub has_work: bool,
    /// The checks that also failed on the tree on which they passed.
    pub failed_here: BTreeSet<String>,
    /// The files that are not delivered as the checks, or else the tester, saw them.
    pub unchecked: BTreeSet<String>,
    /// What speaks against a tester's pass.
    pub objections: Vec<String>,
}

/// All that the rules read.
pub struct Facts<'a> {
    pub ledger: &'a Ledger,
    pub roles: &'a Roles,
    pub halt: Option<&'a Halt>,
    pub in_chat: bool,
    /// The result lists changed files.
    pub changed: bool,
    /// `None` if the tree could not be recorded.
    pub trees: Option<&'a Trees>,
    /// A sentence for each protected file that was changed.
    pub violations: &'a [String],
}

#[derive(Debug)]
pub struct Verdict {
    pub status: Status,
    pub summary: String,
    /// Why the run is not verified. It is verified if there is no reason.
    pub unverified: Vec<String>,
}

/// The last run of each `--check`, if it has run. The `RunSpec` and the runs have their secrets masked alike.
pub fn last_checks(ledger: &Ledger) -> impl Iterator<Item = Option<&CheckRun>> {
    ledger
        .run_spec
        .checks
        .iter()
        .map(|command| ledger.checks().iter().find(|check| check.command == *command))
}

impl Facts<'_> {
    /// The table of exit codes, from the top row down.
    pub fn verdict(&self) -> Verdict {
        let ending = match (self.halt, self.ledger.ending(TOP)) {
            (None, Some(ending)) => ending,
            (Some(halt), _) => return self.unsuccessful(halt.status, halt.why.clone()),
            (None, None) => {
                return self.unsuccessful(Status::Failure, "The run ended before its agent did.".into());
            }
        };
        let claims_success = ending.status == Status::Success;
        let fault = self.fault(claims_success);
        let doubts = self.doubts();
        let is_proven = claims_success && fault.is_none() && (doubts.is_empty() || self.fixed_a_check());
        if ending.status == Status::Blocked {
            self.unsuccessful(Status::Blocked, ending.summary.clone())
        } else if self.ledger.unasked && !self.has_edited() && !is_proven {
            let why = "Actions were refused with nobody to ask, and nothing was changed.";
            self.overruled(Status::Blocked, why, ending)
        } else if let Some(fault) = fault {
            self.overruled(Status::Failure, &fault, ending)
        } else if !claims_success {
            self.unsuccessful(ending.status, ending.summary.clone())
        } else if self.ledger.run_spec.require_verified && !doubts.is_empty() {
            let why = format!("It is not verified, which --require-verified asks for. {}", doubts.join(" "));
            Verdict {
                status: Status::Failure,
                summary: self.with_its_words(&why, ending),
                unverified: doubts,
            }
        } else {
            Verdict { status: Status::Success, summary: ending.summary.clone(), unverified: doubts }
        }
    }

    fn unsuccessful(&self, status: Status, summary: String) -> Verdict {
        let mut unverified = vec![status.as_reason()];
        let failing = last_checks(self.ledger).flatten().filter(|check| !check.passed());
        unverified.extend(
            failing.map(|check| format!("The check `{}` exited {}.", check.command, check.exit_code)),
        );
        unverified.extend(self.ledger.evidence.dispute.iter().map(|dispute| dispute.why.clone()));
        unverified.extend(self.unmended_subtasks());
        Verdict { status, summary, unverified }
    }

    fn overruled(&self, status: Status, why: &str, ending: &Ending) -> Verdict {
        let mut verdict = self.unsuccessful(status, self.with_its_words(why, ending));
        verdict.unverified[0] = why.into();
        verdict
    }

    fn with_its_words(&self, why: &str, ending: &Ending) -> String {
        // A claim that its check refuted has its speaker named already.
        let said = format!("The {} had said: ", self.ledger.run_spec.agent);
        let said = if ending.summary.contains(&said) { "" } else { &said };
        format!("{why} {said}{}", ending.summary)
    }

    /// What makes the run a failure, whatever its top agent says.
    fn fault(&self, claims_success: bool) -> Option<String> {
        if let Some(violation) = self.violations.first() {
            return Some(violation.clone());
        } else if let Some(id) = self.testers().standing_failures().last() {
            return Some(format!("The tester `{id}` failed the work, and no later tester passed it."));
        } else if !claims_success {
            return None;
        } else if !last_checks(self.ledger).all(|check| check.is_some_and(CheckRun::passed)) {
            return Some("Not every --check has passed.".into());
        } else if self.fixed_a_check() {
            return None;
        }
        let statuses: Vec<Status> = self.subtasks().map(|subtask| self.ledger.status(&subtask.id)).collect();
        if !statuses.is_empty() && !statuses.contains(&Status::Success) {
            Some("No subtask succeeded.".into())
        } else if self.every_edit_was_refused() {
            Some("Every edit was refused, and nothing was changed.".into())
        } else if self.ledger.ending(TOP).is_some_and(|ending| !ending.own) {
            Some("Its agent did not call `finish`, and no work of its made a check pass.".into())
        } else {
            None
        }
    }

    /// Why a run that succeeded would not be verified.
    fn doubts(&self) -> Vec<String> {
        let mut doubts = match self.trees {
            _ if self.ledger.run_spec.checks.is_empty() => self.doubt_of_tester().into_iter().collect(),
            Some(trees) => self.doubts_of_checks(trees),
            None => vec![UNTRACKED.into()],
        };
        doubts.extend(self.unmended_subtasks());
        if self.every_edit_was_refused() {
            doubts.push("Every edit was refused.".into());
        }
        doubts
    }

    fn doubts_of_checks(&self, trees: &Trees) -> Vec<String> {
        let mut doubts = self.ledger.evidence.unconfirmed.clone();
        if !trees.unchecked.is_empty() {
            doubts.push(format!("After the checks had passed, {} changed.", names(&trees.unchecked)));
        }
        if let Some(dispute) = &self.ledger.evidence.dispute {
            doubts.push(format!("{} A tester accepted this.", dispute.why));
        }
        doubts.extend(last_checks(self.ledger).flatten().filter_map(CheckRun::doubt));
        for command in &trees.failed_here {
            doubts.push(format!("The check `{command}` passed only after failing on the same files."));
        }
        if !trees.has_work && trees.failed_here.is_empty() {
            doubts.extend(self.doubt_of_unchanged_tree());
        }
        doubts
    }

    /// A check that failed before may have been mended by the user, or outside the tree.
    fn doubt_of_unchanged_tree(&self) -> Option<String> {
        if self.failed_before() {
            None
        } else if self.all_ran_before() {
            Some("The checks passed before the work, and nothing was changed.".into())
        } else if self.ledger.evidence.acted_outside {
            None
        } else {
            Some("Nothing was changed, and no check is known to have failed before the work.".into())
        }
    }

    fn before(&self) -> impl Iterator<Item = Option<&CheckRun>> {
        self.ledger.run_spec.checks.iter().map(|command| self.ledger.evidence.before(command))
    }

    fn failed_before(&self) -> bool {
        self.before().flatten().any(|run| !run.passed())
    }

    fn all_ran_before(&self) -> bool {
        self.before().all(|run| run.is_some())
    }

    /// Whether a `--check` went from failing to passing, other than by chance. All are taken to pass now.
    fn fixed_a_check(&self) -> bool {
        let Some(trees) = self.trees.filter(|trees| trees.failed_here.is_empty()) else { return false };
        let failed_since = self.ledger.evidence.checks.iter().any(|run| !run.passed());
        self.failed_before() || (!self.all_ran_before() && failed_since && trees.has_work)
    }

    fn doubt_of_tester(&self) -> Option<String> {
        let testers = self.testers();
        let Some(tester) = testers.last_pass() else {
            return Some("There is no --check, and no tester passed the work.".into());
        };
        let name = self.ledger.name(tester.id);
        if !self.ledger.evidence.operators.contains(tester.id) {
            Some(format!("The tester `{name}` passed the work without running anything."))
        } else if let Some(writer) = testers.writer_since(tester.started) {
            Some(format!(
                "`{}` was still at work after the tester `{name}` had started.",
                self.ledger.name(writer)
            ))
        } else if tester.started < self.ledger.turn {
            Some(format!("The tester `{name}` started before your last message."))
        } else {
            let Some(Trees { unchecked, objections, .. }) = self.trees else { return Some(UNTRACKED.into()) };
            let why = || format!("After the tester `{name}` had started, {} changed.", names(unchecked));
            (!unchecked.is_empty())
                .then(why)
                .or_else(|| (!objections.is_empty()).then(|| objections.join(" ")))
        }
    }

    /// A sentence for each subtask that did not succeed, and that nothing has made up for. Words alone, such as a
    /// further turn of a chat, make up for none.
    fn unmended_subtasks(&self) -> Vec<String> {
        let ledger = self.ledger;
        let unmended: HashSet<&AgentId> = ledger.unmended().map(|subtask| &subtask.id).collect();
        let sentence = |subtask: &Subtask| match ledger.status(&subtask.id) {
            _ if ledger.evidence.reviews.contains(&subtask.id) => None,
            Status::Pending => Some(format!("The subtask `{}` never ended.", subtask.id)),
            // The planner is told to leave its work undone, so what it dispatches next is no answer.
            Status::Cancelled if ledger.stopped_by_user.contains(&subtask.id) => {
                let stands = !self.was_completed(&subtask.id) && !self.has_moved_on_from(&subtask.id);
                stands.then(|| {
                    format!("You stopped the subtask `{}`, and its work was left undone.", subtask.id)
                })
            }
            _ if !unmended.contains(&subtask.id) => None,
            _ if self.in_chat && self.has_moved_on_from(&subtask.id) => None,
            status => {
                Some(format!("The subtask `{}` ended as `{status}`, and no later one succeeded.", subtask.id))
            }
        };
        ledger.subtasks().filter_map(sentence).collect()
    }

    /// Whether a subtask that went on from this one has succeeded.
    fn was_completed(&self, id: &AgentId) -> bool {
        let mut successors = self.ledger.subtasks().filter(|subtask| subtask.from.as_ref() == Some(id));
        successors.any(|next| self.ledger.status(&next.id) == Status::Success || self.was_completed(&next.id))
    }

    /// Whether the user, knowing how this subtask had ended, asked for more and had new work done.
    fn has_moved_on_from(&self, id: &AgentId) -> bool {
        let evidence = &self.ledger.evidence;
        let ended = self.ledger.agents.get(id).map_or(0, |agent| agent.ended);
        let Some(&asked) = evidence.follow_ups.iter().find(|clock| **clock > ended) else { return false };
        let did_new_work = |member: StartedAgent| {
            let is_worker = member.id != TOP && member.role.is_writer() && !member.role.verdict;
            is_worker && member.started > asked && self.ledger.status(member.id) == Status::Success
        };
        evidence.top_edited > Some(asked) || self.testers().members().any(did_new_work)
    }

    /// The clock from which work counts. In a chat, each turn has its own result.
    fn since(&self) -> u64 {
        if self.in_chat { self.ledger.turn } else { 0 }
    }

    /// Those that the planner made.
    fn subtasks(&self) -> impl Iterator<Item = &Subtask> {
        self.ledger.subtasks().filter(|subtask| {
            let ended = self.ledger.agents.get(&subtask.id).map_or(0, |agent| agent.ended);
            ended >= self.since() && !self.ledger.evidence.reviews.contains(&subtask.id)
        })
    }

    /// A check may leave files behind even where no agent did anything.
    fn has_edited(&self) -> bool {
        self.changed && self.ledger.acted
    }

    fn every_edit_was_refused(&self) -> bool {
        let evidence = &self.ledger.evidence;
        let since = Some(self.since());
        evidence.edit_refused > since
            && evidence.edit_made < since
            && !self.has_edited()
            && !evidence.acted_outside
    }

    fn testers(&self) -> Testers<'_> {
        Testers { ledger: self.ledger, roles: self.roles }
    }
}

const UNTRACKED: &str = "The tree could not be recorded, so what was checked may not be what is delivered.";

/// The verdicts that testers gave on the work.
pub struct Testers<'a> {
    pub ledger: &'a Ledger,
    pub roles: &'a Roles,
}

/// An agent that started.
pub struct StartedAgent<'a> {
    pub id: &'a str,
    agent: &'a Agent,
    role: &'a Role,
    /// The ledger's clock at its start.
    started: u64,
}

impl StartedAgent<'_> {
    fn gave(&self, verdict: Status) -> bool {
        let ending = self.agent.ending.as_ref();
        self.role.verdict && ending.is_some_and(|ending| ending.own && ending.status == verdict)
    }
}

impl<'a> Testers<'a> {
    fn members(&self) -> impl Iterator<Item = StartedAgent<'a>> {
        let agents = self.ledger.agents.iter().filter(|(id, _)| !self.ledger.evidence.reviews.contains(*id));
        agents.filter_map(|(id, agent)| {
            let start = agent.start.as_ref()?;
            Some(StartedAgent { id, agent, role: self.roles.get(&start.role)?, started: start.clock })
        })
    }

    fn passes(&self) -> impl Iterator<Item = StartedAgent<'a>> {
        self.members().filter(|member| member.gave(Status::Success))
    }

    /// The last to start of the testers that passed the work. One that ran something comes first.
    pub fn last_pass(&self) -> Option<StartedAgent<'a>> {
        self.passes()
            .max_by_key(|tester| (self.ledger.evidence.operators.contains(tester.id), tester.started))
    }

    /// The testers whose failure no pass has cleared, oldest first. A tester is shown the failures that
    /// stand when it starts, and so clears only those.
    pub fn standing_failures(&self) -> Vec<&'a str> {
        let cleared_until = self.passes().map(|tester| tester.started).max().unwrap_or(0);
        let stands = |tester: &StartedAgent| {
            tester.id != TOP && tester.gave(Status::Failure) && tester.agent.ended > cleared_until
        };
        let mut failed: Vec<StartedAgent> = self.members().filter(stands).collect();
        failed.sort_by_key(|tester| tester.agent.ended);
        failed.into_iter().map(|tester| tester.id).collect()
    }

    /// Whether some subtask was given to a role that edits files.
    pub fn had_writers(&self) -> bool {
        self.members().any(|member| member.id != TOP && (member.role.has("edit") || member.role.has("write")))
    }

    /// An agent that could change the work, and had not ended by this time.
    fn writer_since(&self, clock: u64) -> Option<&'a str> {
        let writers =
            self.members().filter(|member| member.role.is_writer() && !member.gave(Status::Success));
        let late = writers.filter(|writer| writer.agent.ending.is_none() || writer.agent.ended > clock);
        late.map(|writer| writer.id).min()
    }
}
