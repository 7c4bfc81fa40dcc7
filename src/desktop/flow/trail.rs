//! The steps that a run's agents took in applications, kept beside the journal for `show --flow`. A model
//! aims by ids, which mean nothing later, so each step is noted by the names that were there at the time.

use super::blanks;
use super::format::Flow;
pub use super::format::Step;
use crate::desktop::action::{Action, Target, Verb};
use crate::desktop::hands::Hands;
use crate::desktop::render::Ids;
use crate::desktop::target;
use crate::desktop::tree::{self, Node};
use crate::protocol::{Problem, Scope, lock};
use std::io::Write;
use std::path::Path;

const FILE: &str = "steps.jsonl";

/// The target that finds this control again: by name and role, and by `nth` where that is not enough.
pub fn aim_at(windows: &[Node], node: &Node, verb: Verb) -> Target {
    let name = Some(node.name.as_str()).filter(|name| !name.is_empty());
    let name = name.or(Some(node.text()).filter(|text| node.role == tree::Role::Cell && !text.is_empty()));
    let plain =
        Target { name: name.map(String::from), role: Some(node.role.to_string()), ..Target::default() };
    let counted = (1..=200).map(|nth| Target { nth: Some(nth), ..plain.clone() });
    let finds = |target: &Target| {
        target::resolve(windows, target, verb, &Ids::default()).is_ok_and(|found| found.handle == node.handle)
    };
    let target = std::iter::once(plain.clone()).chain(counted).find(finds).unwrap_or(plain.clone());
    Target { name: name.map(blanks::literal), ..target }
}

/// An action as a flow's step, if all that it is aimed at is in the tree.
pub fn step_of(hands: &Hands<'_>, action: &Action) -> Option<Step> {
    let named = |target: &Target| match target.id {
        None => Some(Target { name: target.name.as_deref().map(blanks::literal), ..target.clone() }),
        Some(_) => {
            let node = target::resolve(&hands.windows, target, action.action, &lock(&hands.seat.memory).ids);
            Some(aim_at(&hands.windows, node.ok()?, action.action))
        }
    };
    let to = match &action.to {
        Some(to) => Some(named(to)?),
        None => None,
    };
    let text = action.text.as_ref().map(|text| blanks::literal(text).replace("{{{{secret:", "{{secret:"));
    let action = Action { target: named(&action.target)?, to, text, ..action.clone() };
    Some(Step::Act { app: Some(hands.app.name.clone()), action: action.into(), optional: false })
}

pub fn note_launch(scope: &Scope, command: &str) {
    note(scope, &Step::Launch(command.into()));
}

pub fn note(scope: &Scope, step: &Step) {
    if scope.typed {
        return;
    }
    let line = format!("{}\n", serde_json::json!({"version": 1, "agent": &*scope.agent, "step": step}));
    let file = std::fs::File::options().append(true).create(true).open(scope.run.dir.join(FILE));
    if let Err(error) = file.and_then(|mut file| file.write_all(scope.run.secrets.mask(&line).as_bytes())) {
        scope.warn(format!("A step was not noted for `show --flow`: {error}."));
    }
}

/// The flow of the run in this folder: each agent's steps together, in the order in which they began.
pub fn of_run(dir: &Path) -> Result<String, Problem> {
    #[derive(serde::Deserialize)]
    struct Noted {
        agent: String,
        step: Step,
    }
    let text = std::fs::read_to_string(dir.join(FILE)).unwrap_or_default();
    let mut noted: Vec<Noted> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let agents: Vec<String> = noted.iter().map(|it| it.agent.clone()).collect();
    noted.sort_by_cached_key(|it| agents.iter().take_while(|agent| **agent != it.agent).count());
    let flow = Flow::of(noted.into_iter().map(|it| it.step).collect());
    if flow.steps.is_empty() {
        let fix = "A flow is made of what gui_act did. `crewhand show` lists the run's calls.";
        return Err(Problem::new("This run took no steps in an application.", fix));
    }
    Ok(flow.to_string())
}
