//! What an operator may propose for a step that failed. It cannot change what a step does, enters or
//! asserts: only where it is aimed, and what is pressed to clear its way.

use super::format::Step;
use super::placeholders;
use crate::config::yaml::parse_yaml;
use crate::desktop::actions::action::{Action, Target, Verb};
use crate::desktop::actions::risk::risk;
use crate::desktop::tree::{App, Node, Role};
use serde::Deserialize;
use std::path::Path;

const MAX_PRESSES: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Proposal {
    dismiss: Vec<ProposedTarget>,
    target: Option<ProposedTarget>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProposedTarget {
    name: String,
    role: Option<String>,
    nth: Option<std::num::NonZeroUsize>,
}

impl ProposedTarget {
    fn target(self) -> Target {
        Target {
            role: self.role,
            nth: self.nth.map(Into::into),
            ..Target::named(&placeholders::literal(&self.name))
        }
    }
}

/// Why a proposal is refused. Each reads as a clause.
#[derive(Debug, thiserror::Error)]
pub enum ProposalError {
    #[error("{0}")]
    Unreadable(String),
    #[error("a launch is not healed")]
    Launch,
    #[error("it must give a `target`, or 1 to {MAX_PRESSES} controls to `dismiss`")]
    Incomplete,
    #[error("it would change an assertion, which is for you to do")]
    ChangesAssertion,
    #[error("{0}, which is for you to decide")]
    Risky(String),
    #[error("it gives an empty name")]
    EmptyName,
}

/// The steps to put in place of `failed`, from the operator's answer.
pub fn proposed_steps(failed: &Step, answer: &str) -> Result<Vec<Step>, ProposalError> {
    let fenced = answer.split("```").nth(1).map(|block| block.trim_start_matches(char::is_alphabetic));
    let proposal: Proposal = parse_yaml(Path::new("its answer"), fenced.unwrap_or(answer))
        .map_err(|it| ProposalError::Unreadable(it.what))?;
    let Step::Act { app, action, optional } = failed else { return Err(ProposalError::Launch) };
    if proposal.dismiss.len() > MAX_PRESSES || (proposal.dismiss.is_empty() && proposal.target.is_none()) {
        return Err(ProposalError::Incomplete);
    }
    if proposal.target.is_some() && action.action == Verb::WaitUntil {
        return Err(ProposalError::ChangesAssertion);
    }
    let checked = |verb, target: Option<ProposedTarget>, optional| {
        let mut action =
            if optional { Box::new(Action::new(verb, Target::default(), None)) } else { action.clone() };
        let is_new = target.is_some();
        action.target = target.map_or(action.target.clone(), ProposedTarget::target);
        let name = action.target.name().unwrap_or_default().into();
        let node = Node { role: Role::Button, name, ..Node::default() };
        match risk(&action, &App::default(), Some(&node)) {
            Some(why) if is_new && verb != Verb::Input => Err(ProposalError::Risky(why)),
            _ if is_new && node.name.is_empty() => Err(ProposalError::EmptyName),
            _ => Ok(action),
        }
    };
    let mut steps = Vec::new();
    for aim in proposal.dismiss {
        steps.push(Step::Act {
            app: app.clone(),
            action: checked(Verb::Click, Some(aim), true)?,
            optional: true,
        });
    }
    let action = checked(action.action, proposal.target, false)?;
    steps.push(Step::Act { app: app.clone(), action, optional: *optional });
    Ok(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proposal_moves_the_aim_or_clears_the_way_and_nothing_else() {
        let check = |verb, answer: &str, expected: &str| {
            let failed = Step::new(None, verb, Target::named("A"), Some("{{a}}".into()));
            let steps =
                proposed_steps(&failed, answer).map(|steps| steps.iter().map(Step::to_string).collect());
            let outcome: String = steps.unwrap_or_else(|why| why.to_string());
            assert!(outcome.contains(expected), "{answer}: {outcome}");
        };
        check(
            Verb::Input,
            "So:\n```yaml\ntarget: {name: B}\n```",
            r#"{action: input, name: B, text: "{{a}}"}"#,
        );
        check(
            Verb::WaitUntil,
            "dismiss: [{name: OK}]",
            "{action: click, name: OK, optional: true}{action: wait",
        );
        check(Verb::WaitUntil, "target: {name: Error}", "an assertion");
        check(Verb::Click, "target: {name: Delete all}", "for you to decide");
        check(Verb::Input, "dismiss: [{name: Discard}]", "for you to decide");
        check(Verb::Input, "target: {name: B, text: x}", "text");
        check(Verb::Input, "", "must give");
    }

    #[test]
    fn a_click_that_clears_the_way_takes_nothing_from_the_failed_step() {
        let failed =
            serde_json::from_str(r#"{"action": "wait_until", "name": "Total", "above": 1}"#).unwrap();
        let steps = proposed_steps(&failed, "dismiss: [{name: OK}]").unwrap();
        assert_eq!(steps[0].to_string(), "{action: click, name: OK, optional: true}");
    }
}
