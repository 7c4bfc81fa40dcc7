//! An agent's arrival and departure: its worktree, its scope, its first message and its ending.

use super::plan::Seat;
use super::{Crew, Stop, briefing, checks, report, tell};
use crate::protocol::text::tail;
use crate::protocol::{About, Change, Ended, Ending, Event, Place, Pulse, Scope, Status, TOP, lock};
use crate::workspace::{Error, unmerged_ref};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::sync::OnceCell;

/// The one snapshot that the worktrees of subtasks which start together are made from. The first to need it takes it.
pub type Base = Arc<OnceCell<String>>;

/// A new scope for an agent. Until it is [`seated`], its place is the user's tree.
pub fn scope(crew: &Crew, agent: &str, seat: &Seat) -> Scope {
    let port = (agent != TOP || crew.top.place.worktree).then(free_port).flatten();
    Scope {
        agent: agent.into(),
        role: crew.role(agent).unwrap_or_default(),
        env: port.into_iter().fold(crew.top.env.clone(), |env, port| env.with("PORT", port.to_string())),
        desktop: seat.desktop.as_str().into(),
        cancel: crew.top.cancel.child_token(),
        pulse: Pulse::default(),
        seen: Arc::new(crew.agent(agent, |agent| agent.seen.clone()).into_iter().collect()),
        saved: Arc::default(),
        ..crew.top.clone()
    }
}

/// A port that is free now, and that this process has not lately given to another subtask.
fn free_port() -> Option<u16> {
    static GIVEN: Mutex<VecDeque<u16>> = Mutex::new(VecDeque::new());
    let mut given = lock(&GIVEN);
    let mut offers = (0..50)
        .map_while(|_| Some(std::net::TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?.port()));
    let port = offers.find(|port| !given.contains(port))?;
    given.truncate(2_000);
    given.push_front(port);
    Some(port)
}

/// The scope with the place that the journal has for its agent.
pub fn seated(crew: &Crew, scope: Scope) -> Scope {
    let place =
        crew.agent(&scope.agent, |agent| agent.start.as_ref().map(|start| Arc::new(start.place.clone())));
    Scope { place: place.unwrap_or(scope.place.clone()), ..scope }
}

/// Gets an agent ready to work, or to go on working. A subtask that cannot be made ready is ended.
pub async fn enter(crew: &Crew, scope: Scope, seat: &Seat, base: &Base) -> Result<Scope, Stop> {
    let _waiting = scope.pulse.excuse();
    if crew.agent(&scope.agent, |agent| agent.start.is_none())
        && let Err(why) = take_seat(crew, &scope, seat, base).await
    {
        end(crew, &scope, Status::Failure, why).await;
        return Ok(scope);
    }
    let scope = seated(crew, scope);
    let (briefed, used_desktop) =
        crew.agent(&scope.agent, |agent| (!agent.history.is_empty(), agent.used_desktop));
    if briefed {
        if used_desktop {
            tell(&scope, About::Restart, scope.run.prompts.fill("desktop-lost", &[]));
        }
        return Ok(scope);
    }
    if let Some(setup) = crew.services.config.settings.setup.as_ref().filter(|_| crew.is_apart(&scope)) {
        let ran = checks::run_command(crew, &scope, setup).await?;
        if ran.exit_code != 0 {
            let why = format!(
                "Its worktree's `setup` command, `{setup}`, exited {}:\n{}",
                ran.exit_code,
                tail(&ran.output, 2_000)
            );
            end(crew, &scope, Status::Failure, why).await;
            return Ok(scope);
        }
    }
    let text = briefing::first_message(crew, &scope).await?;
    scope.log(Event::Told {
        agent: scope.agent.to_string(),
        text,
        images: crew.order.images.clone(),
        about: About::Task,
    });
    Ok(scope)
}

async fn take_seat(crew: &Crew, scope: &Scope, seat: &Seat, base: &Base) -> Result<(), String> {
    let (place, base) = if seat.worktree {
        let made = make_worktree(crew, scope, base).await;
        made.map_err(|error| format!("It could not be given a worktree. {error}"))?
    } else if scope.subtask().is_some() && scope.role.is_writer() {
        ((*crew.top.place).clone(), crew.before_touching().await)
    } else {
        ((*crew.top.place).clone(), None)
    };
    let (agent, role, desktop) = (scope.agent.to_string(), scope.role.name.clone(), seat.desktop.clone());
    scope.log(Event::AgentStarted { agent, role, place, base, desktop });
    Ok(())
}

/// The worktree, and the snapshot that it starts from.
async fn make_worktree(crew: &Crew, scope: &Scope, base: &Base) -> Result<(Place, Option<String>), Error> {
    let take = || async {
        let _between_merges = crew.tree.lock().await;
        crew.workspace.snapshot(&scope.place).await
    };
    let base = base.get_or_try_init(take).await?;
    Ok((crew.workspace.add_worktree(&scope.run.id, &scope.agent, base).await?, Some(base.clone())))
}

/// The ending of an agent that did not finish by itself.
pub fn imposed(status: Status, summary: String) -> Ending {
    Ending { status, summary, own: false, changes: Vec::new(), unmerged: None }
}

/// Ends an agent that did not finish by itself. A planner is told what its subtask was last doing.
pub async fn end(crew: &Crew, scope: &Scope, status: Status, why: String) {
    let last = scope.subtask().map(|id| crew.agent(id, report::last_steps)).unwrap_or_default();
    record_end(crew, scope, imposed(status, why + &last)).await;
}

/// Adds what the harness can see to an ending, and records it. Merged work brings its own changes.
pub async fn record_end(crew: &Crew, scope: &Scope, mut ending: Ending) {
    let _waiting = scope.pulse.excuse();
    let base = crew.agent(&scope.agent, |agent| agent.start.as_ref().and_then(|start| start.base.clone()));
    if !crew.is_apart(scope) {
        ending.changes = changes_in_place(crew, base).await.unwrap_or_default();
    } else if ending.status != Status::Success {
        ending.changes = crew.workspace.pending(&scope.place).await.unwrap_or_default();
        ending.unmerged = (!ending.changes.is_empty()).then(|| unmerged_ref(&scope.run.id, &scope.agent));
    }
    if let Some(saved) = &ending.unmerged {
        scope.warn(format!("The work of `{}` was not merged. See it with `git show {saved}`.", scope.name()));
    } else if scope.role.verdict && !ending.changes.is_empty() {
        scope.warn(format!(
            "The {} `{}` changed {}.",
            scope.role.name,
            scope.name(),
            report::changes(&ending.changes)
        ));
    }
    scope.log(Event::AgentEnded { agent: scope.agent.to_string(), ending });
}

async fn changes_in_place(crew: &Crew, base: Option<String>) -> Option<Vec<Change>> {
    let base = base?;
    crew.tracked(crew.workspace.changes(&base, &crew.after_touching().await?).await)
}

/// Frees what an ended agent held.
pub async fn leave(crew: &Crew, scope: &Scope) {
    let _waiting = scope.pulse.excuse();
    crew.services.broker.release(scope, Ended::Agent).await;
    remove_worktree(crew, scope).await;
}

/// Removes the worktrees of subtasks that ended just before a crash.
pub async fn remove_leftovers(crew: &Crew) {
    let ended: Vec<Arc<str>> = crew.journal.ledger(|ledger| {
        let ids = ledger.subtasks().map(|subtask| subtask.id.as_str());
        ids.filter(|id| ledger.ending(id).is_some()).map(Into::into).collect()
    });
    for agent in ended {
        remove_worktree(crew, &seated(crew, Scope { agent, ..crew.top.clone() })).await;
    }
}

/// Its processes end first, and its work is saved to a ref. If that fails, the worktree stays.
async fn remove_worktree(crew: &Crew, scope: &Scope) {
    if crew.is_apart(scope) && scope.place.root.exists() {
        crew.services.broker.release(scope, Ended::Worktree).await;
        if let Err(error) = crew.workspace.remove_worktree(&scope.run.id, &scope.agent, &scope.place).await {
            scope.warn(format!(
                "The worktree of `{}` was kept at {}. {error}",
                scope.name(),
                scope.place.root.display()
            ));
        }
    }
}
