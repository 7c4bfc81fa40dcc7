//! An agent's first message. It holds nothing that differs between two runs on the same files.

use super::sections::{joined, section};
use super::{
    Baseline, Crew, Stop, context, dispatches, guides, hooks, map, own_tests, report, staying_current,
    toolchain, verdict, worktree_notes,
};
use crate::journal::Ledger;
use crate::protocol::{SIBLINGS_DIFFER_FROM, Scope, TOP};
use crate::sys::text::{clip, one_line};
use crate::workspace::DiffSnapshots;
use std::collections::{BTreeMap, BTreeSet};

/// The most bytes of the map of files. A planner splits the work by it, and the others can search.
const PLANNER_MAP: usize = 6_000;
const WORKER_MAP: usize = 1_000;

pub async fn first_message(crew: &Crew, scope: &Scope) -> Result<String, Stop> {
    let share = context::share_of(context::window(crew, scope, &scope.role.model).await?);
    let early =
        matches!(crew.run_options.baseline, Baseline::Given { early: true, .. }) && scope.subtask().is_none();
    let place = if early { scope.run.place.clone().into() } else { scope.place.clone() };
    let subtask = crew.journal.ledger(|ledger| ledger.subtask(&scope.agent).cloned());
    let is_continued = subtask
        .as_ref()
        .and_then(|it| it.from.as_ref())
        .is_some_and(|from| crew.agent(from, |it| !it.history.is_empty()));
    let project = || tokio::task::block_in_place(|| project(crew, &Scope { place, ..scope.clone() }, share));
    let (task, later) =
        crew.journal.ledger(|ledger| (ledger.run_spec.task.clone(), later_messages(ledger, &scope.agent)));
    let opening = match &subtask {
        None => {
            let roles = section("Roles that you can dispatch", &roles(crew, scope).await);
            joined(vec![setting(crew, scope), project(), roles, section("Task", &task), later])
        }
        Some(subtask) => {
            let shared = match is_continued {
                true => scope.run.prompts.fill("briefing/continued", &[]),
                false => {
                    joined(vec![project(), section("The user's task, for the whole crew", &task), later])
                }
            };
            let own = joined(vec![
                setting(crew, scope),
                given_files(scope, &subtask.files, 6 * share).await,
                section("Your part", &subtask.brief),
                conflicts(crew, scope).await.unwrap_or_default(),
            ]);
            format!("{shared}{SIBLINGS_DIFFER_FROM}{own}")
        }
    };
    Ok(joined(vec![
        opening,
        section(
            "What came before your part",
            &crew.journal.ledger(|ledger| earlier_work(ledger, scope, share)),
        ),
        section(
            "How the checks start out",
            &crew.baseline_checks.first_news(scope, share).await.unwrap_or_default(),
        ),
        section("Failures that still stand", &failures_to_retest(crew, scope, share)),
        section("What the crew has changed so far", &changes_to_judge(crew, scope).await.unwrap_or_default()),
    ]))
}

/// What every agent of a role is told of the project.
fn project(crew: &Crew, scope: &Scope, share: usize) -> String {
    let map_bytes = if dispatches(scope) { PLANNER_MAP } else { WORKER_MAP };
    let toolchain = Some(toolchain::describe(&scope.place.cwd)).filter(|list| !list.is_empty());
    joined(vec![
        toolchain
            .map(|list| scope.run.prompts.fill("briefing/toolchain", &[("list", &list)]))
            .unwrap_or_default(),
        section("Files", &map::of(&scope.place.cwd, &scope.env, share.min(map_bytes), dispatches(scope))),
        guides::of(&crew.services.config, scope, 2 * share),
        hooks::start_context(crew),
        section("Flows that gui_replay can run", &crate::flows::listing(scope)),
    ])
}

/// The content of a subtask's `files`, as `read` gives it, in about `bytes`.
async fn given_files(scope: &Scope, files: &[String], mut bytes: usize) -> String {
    let mut sections = Vec::new();
    let mut left_out = Vec::new();
    for path in files {
        let read = scope.run.broker.call(scope, "read", serde_json::json!({"path": path})).await;
        let text = read.map_or_else(|error| error.to_string(), |output| output.text);
        match bytes.checked_sub(text.len()) {
            Some(left) => {
                bytes = left;
                sections.push(section(&format!("The file {}", one_line(path, 300)), &text));
            }
            None => left_out.push(one_line(path, 300)),
        }
    }
    sections.push(section("Files that there was no room for, to read yourself", &left_out.join(", ")));
    joined(sections)
}

/// For a subtask that continues another, whose work no longer fits the tree.
async fn conflicts(crew: &Crew, scope: &Scope) -> Option<String> {
    let saved = staying_current::inherited_work(crew, &scope.agent)?;
    if !crew.has_own_worktree(scope) {
        return Some(format!("Your earlier changes are not in this tree. `git show {saved}` has them."));
    }
    let files = crew.workspace.conflicts(&scope.place).await.ok().filter(|files| !files.is_empty())?;
    Some(scope.run.prompts.fill("conflict", &[("files", &files.join("\n"))]))
}

/// The task, and a subtask's brief, word for word.
pub fn assignment(ledger: &Ledger, agent: &str) -> String {
    let brief = ledger.subtask(agent).map_or("", |subtask| &subtask.brief);
    joined(vec![
        section("Task", &ledger.run_spec.task),
        later_messages(ledger, agent),
        section("Your part", brief),
    ])
}

/// A message for one subtask is also for the planner, and for a tester who rules on what the user asked for.
pub fn later_messages(ledger: &Ledger, agent: &str) -> String {
    let sees_all = agent == TOP || ledger.evidence.reviews.contains(agent);
    // Before that, its own messages wait in its inbox.
    let is_briefed = ledger.agents.get(agent).is_some_and(|agent| !agent.history.is_empty());
    let direct = ledger.subtask_messages.iter().filter(|(id, _)| sees_all || (is_briefed && *id == agent));
    let direct = direct.map(|(id, text)| format!("To `{id}`: {text}"));
    let all: Vec<String> = ledger.messages.iter().cloned().chain(direct).collect();
    section("What the user has said since", &all.join("\n\n"))
}

fn setting(crew: &Crew, scope: &Scope) -> String {
    let fill =
        |name: &str, values: &[(&str, &str)]| scope.run.prompts.fill(&format!("briefing/{name}"), values);
    let listed = |name: &str, items: &[String]| {
        let items: Vec<String> = items.iter().map(|item| format!("`{item}`")).collect();
        (!items.is_empty()).then(|| fill(name, &[("list", &items.join(", "))]))
    };
    let shell = crate::process::ShellProgram::of(&scope.env).name();
    let place = &scope.place;
    // Which of the pool's worktrees an agent gets differs from run to run.
    let (prompt, folder) = match place.root.parent().filter(|_| place.worktree) {
        Some(above) => ("place-copy", place.cwd.strip_prefix(above).unwrap_or(&place.cwd)),
        None => ("place", place.cwd.as_path()),
    };
    let folder = folder.to_string_lossy();
    let is_checked_at_finish = scope.role.is_writer()
        && scope.role.outside.is_none()
        && match scope.subtask() {
            Some(_) => crew.own_check(scope).is_some(),
            None => !crew.run_spec.checks.is_empty(),
        };
    let lines = [
        Some(fill(prompt, &[("folder", &folder), ("system", std::env::consts::OS), ("shell", &shell)])),
        Some(worktree_notes::lines(crew, scope).join("\n")).filter(|notes| !notes.is_empty()),
        (scope.place.worktree && !scope.role.has("dispatch")).then(|| fill("port", &[])),
        listed("checks", &crew.run_spec.checks),
        listed("own-check", crew.own_check(scope).as_slice()),
        is_checked_at_finish.then(|| fill("finish-checks", &[])),
        listed("protected", &crew.run_spec.protect),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

async fn roles(crew: &Crew, scope: &Scope) -> String {
    if !dispatches(scope) {
        return String::new();
    }
    let mut lines = Vec::new();
    let mut roles_by_tools: BTreeMap<BTreeSet<String>, Vec<String>> = BTreeMap::new();
    for role in crew.workers() {
        lines.push(format!("- {}: {}", role.name, role.description));
        let worker = Scope { role: role.clone(), ..scope.clone() };
        let tools = crew.services.broker.outside_tools(&worker).await.unwrap_or_default();
        if !tools.is_empty() {
            roles_by_tools.entry(BTreeSet::from_iter(tools)).or_default().push(role.name.clone());
        }
    }
    for (tools, roles) in roles_by_tools {
        let tools = Vec::from_iter(tools).join(", ");
        lines.push(format!("More tools of {}: {}", roles.join(", "), clip(&tools, 1_000)));
    }
    lines.join("\n")
}

/// The outcomes of the subtasks that this one comes after, and the user's checks that last failed.
fn earlier_work(ledger: &Ledger, scope: &Scope, bytes: usize) -> String {
    let Some(subtask) = ledger.subtask(&scope.agent) else { return String::new() };
    let words = (2 * bytes / subtask.after.len().max(1)).clamp(200, 8_000);
    let outcomes =
        subtask.after.iter().filter_map(|id| Some(report::outcome(ledger, ledger.subtask(id)?, words)));
    let failed = ledger.checks().iter().filter(|check| check.exit_code != 0);
    joined(outcomes.chain(failed.map(|check| report::check(check, bytes.min(3_000)))).collect())
}

/// For a tester: the failed verdicts that its pass would clear.
fn failures_to_retest(crew: &Crew, scope: &Scope, bytes: usize) -> String {
    crew.journal.ledger(|ledger| {
        let testers = verdict::Testers { ledger, roles: &crew.services.config.roles };
        let failed = testers.standing_failures();
        if failed.is_empty() || !scope.role.verdict || ledger.evidence.reviews.contains(scope.agent.as_str())
        {
            return String::new();
        }
        let words = (2 * bytes / failed.len()).clamp(200, 8_000);
        let reports =
            failed.iter().filter_map(|id| Some(report::outcome(ledger, ledger.subtask(id)?, words)));
        scope.run.prompts.fill("tester-failure", &[("failures", &joined(reports.collect()))])
    })
}

/// For a tester: the run's changes, and those among them that touch the user's tests.
async fn changes_to_judge(crew: &Crew, scope: &Scope) -> Option<String> {
    scope.subtask().filter(|_| scope.role.verdict)?;
    let DiffSnapshots { baseline, outcome: now } = crew.measure().await?;
    let changes = crew.workspace.changes(&baseline, &now).await.ok()?;
    let warning = own_tests::warning(crew, &baseline, &changes).await;
    let files = if changes.is_empty() { "No files.".into() } else { report::changes(&changes) };
    Some(warning.iter().fold(files, |text, warning| text + "\nBeware: " + warning))
}
