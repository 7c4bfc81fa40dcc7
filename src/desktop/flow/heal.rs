//! What an operator may propose for a step that failed. It cannot change what a step does, enters or
//! asserts: only where it is aimed, and what is pressed to clear its way.

use super::blanks;
use super::format::Step;
use crate::desktop::action::{Target, Verb};
use crate::desktop::safety;
use crate::desktop::tree::{App, Node, Role};
use crate::protocol::yaml::parse_yaml;
use serde::Deserialize;
use std::path::Path;

const MOST_PRESSES: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mend {
    dismiss: Vec<Aim>,
    target: Option<Aim>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Aim {
    name: String,
    role: Option<String>,
    nth: Option<std::num::NonZeroUsize>,
}

impl Aim {
    fn target(self) -> Target {
        Target {
            role: self.role,
            nth: self.nth.map(Into::into),
            ..Target::named(&blanks::literal(&self.name))
        }
    }
}

/// The steps to put in place of `failed`, from the operator's answer.
pub fn mended(failed: &Step, answer: &str) -> Result<Vec<Step>, String> {
    let fenced = answer.split("```").nth(1).map(|block| block.trim_start_matches(char::is_alphabetic));
    let mend: Mend = parse_yaml(Path::new("its answer"), fenced.unwrap_or(answer)).map_err(|it| it.what)?;
    let Step::Act { app, action, optional } = failed else { return Err("a launch is not healed".into()) };
    if mend.dismiss.len() > MOST_PRESSES || (mend.dismiss.is_empty() && mend.target.is_none()) {
        return Err(format!("it must give a `target`, or 1 to {MOST_PRESSES} controls to `dismiss`"));
    }
    if mend.target.is_some() && action.action == Verb::WaitUntil {
        return Err("it would change an assertion, which is for you to do".into());
    }
    let checked = |verb, target: Option<Aim>, optional| {
        let (mut action, is_new) = (action.clone(), target.is_some());
        if verb != action.action || optional {
            (action.text, action.to, action.timeout) = (None, None, None);
            (action.gone, action.changed) = (false, false);
        }
        (action.action, action.target) = (verb, target.map_or(action.target.clone(), Aim::target));
        let name = action.target.name().unwrap_or_default().into();
        let node = Node { role: Role::Button, name, ..Node::default() };
        match safety::risk(&action, &App::default(), Some(&node)) {
            Some(why) if is_new && verb != Verb::Input => Err(format!("{why}, which is for you to decide")),
            _ if is_new && node.name.is_empty() => Err("it gives an empty name".into()),
            _ => Ok(action),
        }
    };
    let mut steps = Vec::new();
    for aim in mend.dismiss {
        steps.push(Step::Act {
            app: app.clone(),
            action: checked(Verb::Click, Some(aim), true)?,
            optional: true,
        });
    }
    let action = checked(action.action, mend.target, false)?;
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
            let steps = mended(&failed, answer).map(|steps| steps.iter().map(Step::to_string).collect());
            let outcome: String = steps.unwrap_or_else(|why| why);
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
}
