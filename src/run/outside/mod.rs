//! An agent whose role has a `command`: another maker's agent, driven over the Agent Client Protocol. One turn of it
//! takes the place of one reply of a model, and the end of that turn takes the place of `finish`.
//!
//! Its process lives for one turn. So the journal stays the only state, and nothing of it writes between checkpoints.

mod activity;
mod conversation;
mod permission;
mod prompt;
mod turn;

pub use turn::take_turn;

use super::Crew;
use super::finish::Claim;
use crate::protocol::{Problem, Role, Scope};

/// What the end of a turn amounts to. The protocol has no way to say that a task failed, so it takes a change or a
/// check to stand behind a success.
pub async fn claim(crew: &Crew, scope: &Scope, said: &str) -> Claim {
    let has_checks = match scope.subtask() {
        Some(_) if !crew.is_attempt(scope) => crew.own_check(scope).is_some(),
        Some(_) => !crew.run_spec.checks.is_empty(),
        None => !crew.run_spec.checks.is_empty() || crew.run_spec.chat,
    };
    let is_answer = super::structured_output::schema_of(crew, scope).is_some();
    if has_checks || is_answer || has_changed_files(crew, scope).await {
        Claim::success(if said.is_empty() { "It ended its turn without a word." } else { said })
    } else {
        Claim::failure(&format!("The {} changed no file, and has no check. It said: {said}", scope.role.name))
    }
}

async fn has_changed_files(crew: &Crew, scope: &Scope) -> bool {
    let _waiting = scope.heartbeat.waiting();
    // The merge queue has seen its changes, and may have landed them just before a crash.
    if crew.agent(&scope.agent, |agent| agent.is_queued) {
        true
    } else if let Some(worktree) = crew.worktree_of(scope).filter(|_| crew.has_own_worktree(scope)) {
        worktree.pending().await.is_ok_and(|changes| !changes.is_empty())
    } else if let Some(base) = crew.base_of(&scope.agent) {
        crew.snapshot().await.is_some_and(|now| now != base)
    } else if let Some(measure) = crew.measure().await {
        measure.baseline != measure.outcome
    } else {
        !crew.changes_by_checkpoints().await.is_empty()
    }
}

/// Refuses to give a task with a limit on tokens or cost to an outside agent.
pub fn refuse_budget(role: &Role, has_budget: bool) -> Result<(), Problem> {
    if has_budget && role.outside.is_some() {
        let what = format!(
            "A limit on tokens or cost cannot be kept, as crewhand does not see what the outside agent {} spends.",
            role.name
        );
        return Err(Problem::new(what, "Limit it with --max-steps or --timeout."));
    }
    Ok(())
}
