//! What the harness tells a model of other agents' work: their own words, and the facts beside them.

use super::sections::{joined, section};
use crate::journal::{Agent, Ledger};
use crate::protocol::{AgentId, Change, ChangeKind, CheckRun, Message, Prompts, Status, Subtask};
use crate::sys::text::{clip, count, one_line, tail};
use std::collections::BTreeMap;

const FILES_SHOWN: usize = 40;

/// How many subtasks one message describes. Any others are only named, in so many bytes.
const OUTCOMES_SHOWN: usize = 30;
const NAMES_SHOWN: usize = 2_000;

/// The result of `dispatch`: how these subtasks ended, and which are still at work.
pub fn news(ledger: &Ledger, ended: &[AgentId], prompts: &Prompts) -> String {
    let at_work: Vec<&str> = ledger.unended().map(|subtask| subtask.id.as_str()).collect();
    if ended.is_empty() && at_work.is_empty() {
        return "No subtask is at work, and you have had every report.".into();
    }
    let (stopped, others): (Vec<&str>, Vec<&str>) = ended
        .iter()
        .map(AgentId::as_str)
        .filter(|id| ledger.status(id) != Status::Success)
        .partition(|id| ledger.stopped_by_user.contains(*id));
    let can_go_on = others.iter().any(|id| ledger.has_started(id));
    let stopped = clip(&stopped.join(", "), NAMES_SHOWN).into_owned();
    let list = clip(&at_work.join(", "), NAMES_SHOWN).into_owned();
    let mut sections = vec![outcomes(ledger, ended)];
    sections.extend((!stopped.is_empty()).then(|| prompts.fill("user-stopped", &[("list", &stopped)])));
    sections.extend(can_go_on.then(|| prompts.fill("continue-hint", &[])));
    sections.extend((!at_work.is_empty()).then(|| prompts.fill("still-at-work", &[("list", &list)])));
    joined(sections)
}

pub fn outcomes(ledger: &Ledger, ids: &[AgentId]) -> String {
    let words = (30_000 / ids.len().clamp(1, OUTCOMES_SHOWN)).min(12_000);
    bounded(ledger, ids, |subtask| outcome(ledger, subtask, words))
}

/// Describes some of these subtasks, failures before others, and names the rest by their status.
fn bounded(ledger: &Ledger, ids: &[AgentId], describe: impl Fn(&Subtask) -> String) -> String {
    let mut ranked: Vec<&AgentId> = ids.iter().collect();
    ranked.sort_by_key(|id| matches!(ledger.status(id), Status::Success | Status::Skipped | Status::Pending));
    let rest = ranked.split_off(ranked.len().min(OUTCOMES_SHOWN));
    let mut by_status: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    rest.into_iter().for_each(|id| by_status.entry(ledger.status(id).to_string()).or_default().push(id));
    let described =
        ids.iter().filter(|id| ranked.contains(id)).filter_map(|id| ledger.subtask(id)).map(describe);
    let named = by_status.iter().map(|(status, ids)| {
        format!("## {} more: {status}\n{}", ids.len(), clip(&ids.join(", "), NAMES_SHOWN))
    });
    joined(described.chain(named).collect())
}

/// The summary of a run that ends with these subtasks.
pub fn closing_summary(ledger: &Ledger, ended: &[AgentId]) -> String {
    let said = |id: &AgentId| ledger.ending(id).map_or("", |ending| ending.summary.trim());
    match ended {
        [only] => said(only).into(),
        all => bounded(ledger, all, |subtask| format!("{}: {}", subtask.id, clip(said(&subtask.id), 2_000))),
    }
}

/// How one subtask ended, with at most `words` bytes of its own report.
pub fn outcome(ledger: &Ledger, subtask: &Subtask, words: usize) -> String {
    let title = format!("## {} ({}): {}", subtask.id, subtask.role, ledger.status(&subtask.id));
    let Some((agent, ending)) =
        ledger.agents.get(&subtask.id).and_then(|agent| Some((agent, agent.ending.as_ref()?)))
    else {
        return title;
    };
    if agent.start.is_none() && matches!(ending.status, Status::Skipped | Status::Cancelled) {
        return format!("{title}\n{}", ending.summary);
    }
    // Quoted, so that nothing an agent writes can pass for a fact from the harness.
    let said: Vec<String> =
        clip(ending.summary.trim(), words).lines().map(|line| format!("> {line}")).collect();
    let files = match (&ending.changes[..], &ending.unmerged) {
        ([], _) => "No files changed.".into(),
        (all, None) => format!("Files changed: {}.", changes(all)),
        (all, Some(_)) => format!("NOT merged, so not in the tree: its changes to {}.", changes(all)),
    };
    // A check that it failed earlier is no news of a subtask that then succeeded.
    let checks = agent.checks.iter().filter(|check| check.passed() || ending.status != Status::Success);
    let mut facts: Vec<String> = checks.map(own_check).collect();
    facts.extend(agent.tests_after_merge.map(|tests| {
        format!("After its merge, {} of the user's tests passed and {} failed.", tests.passed, tests.failed)
    }));
    facts.extend(agent.missed_a_message().then(|| "It ended without reading its last message.".into()));
    let steps = count(agent.steps, "step");
    format!("{title}, in {steps}\n{}\n{files}\n{}", said.join("\n"), facts.join("\n")).trim_end().into()
}

fn own_check(run: &CheckRun) -> String {
    if run.exit_code != 0 {
        return check(run, 1_500);
    }
    // Of a check that passed, the last line says enough.
    let last_line = run.output.trim().lines().last().map_or(0, |line| line.len().min(300));
    check(run, last_line)
}

/// A plan as the user is shown it for approval.
pub fn proposal(plan: &[Subtask]) -> String {
    let one = |Subtask { id, role, brief, after, check, .. }: &Subtask| {
        let after = if after.is_empty() { String::new() } else { format!(", after {}", after.join(", ")) };
        let check = check.as_ref().map(|check| format!("\n  check: {check}")).unwrap_or_default();
        format!("{id} ({role}{after})\n  {}{check}", brief.trim().replace('\n', "\n  "))
    };
    plan.iter().map(one).collect::<Vec<_>>().join("\n")
}

/// Every subtask so far, for a planner whose history has been summarized.
pub fn ledger(ledger: &Ledger) -> String {
    let entry = |subtask: &Subtask| {
        format!("{}\nIts brief: {}", outcome(ledger, subtask, 600), clip(&subtask.brief, 2_000))
    };
    let ids: Vec<AgentId> = ledger.subtasks().map(|subtask| subtask.id.clone()).collect();
    section("Subtasks so far", &bounded(ledger, &ids, entry))
}

pub fn changes(changes: &[Change]) -> String {
    let one = |change: &Change| match (change.kind, change.lines) {
        (ChangeKind::Deleted, _) => format!("{} (deleted)", change.path),
        (ChangeKind::Added, Some((added, _))) => format!("{} (new, +{added})", change.path),
        (ChangeKind::Added, None) => format!("{} (new)", change.path),
        (ChangeKind::Modified, Some((added, removed))) => format!("{} (+{added} -{removed})", change.path),
        (ChangeKind::Modified, None) => change.path.clone(),
    };
    let more = (changes.len() > FILES_SHOWN).then(|| format!("and {} more", changes.len() - FILES_SHOWN));
    changes.iter().take(FILES_SHOWN).map(one).chain(more).collect::<Vec<_>>().join(", ")
}

/// Its exit code and the last `bytes` of its output.
pub fn check(run: &CheckRun, bytes: usize) -> String {
    let CheckRun { command, exit_code, output, .. } = run;
    match last_lines(output.trim(), bytes) {
        output if output.is_empty() => format!("The check `{command}` exited {exit_code}, with no output."),
        output => format!("The check `{command}` exited {exit_code}:\n{output}"),
    }
}

/// The last `bytes` of the text, from the start of a line if it has more than one.
fn last_lines(text: &str, bytes: usize) -> String {
    let end = tail(text, bytes);
    match end.split_once('\n').filter(|_| text.len() > bytes) {
        Some((_, lines)) => format!("…\n{lines}"),
        None => end.into_owned(),
    }
}

/// What an agent was doing when it was stopped.
pub fn last_steps(agent: &Agent) -> String {
    let line = |message: &Message| match message {
        Message::Assistant(reply) => {
            let calls: String =
                reply.calls.iter().map(|call| format!(" {} {}", call.name, call.arguments)).collect();
            Some(format!("\n- {}", one_line(&format!("{}{calls}", reply.text), 240)))
        }
        Message::Result { text, .. } => Some(format!("\n  gave: {}", one_line(&tail(text, 240), 260))),
        Message::User { .. } => None,
    };
    let lines: String = agent.history[agent.history.len().saturating_sub(8)..]
        .iter()
        .filter_map(|message| line(message))
        .collect();
    if lines.is_empty() { lines } else { format!("\nIts last steps:{lines}") }
}
