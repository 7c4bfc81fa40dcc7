//! The verdict on a call: a plain function of its deeds, the rules and the mode.

use super::deed::{Deed, Kind};
use super::rules::{Matcher, suggest};
use crate::protocol::Mode;
use std::path::PathBuf;

/// All that a verdict depends on, besides the call.
pub struct Policy {
    pub mode: Mode,
    pub deny: Vec<Matcher>,
    pub ask: Vec<Matcher>,
    pub allow: Vec<Matcher>,
    /// Commands can be sandboxed on this system.
    pub has_sandbox: bool,
    /// The user typed the call.
    pub typed: bool,
    pub root: PathBuf,
}

/// Reasons are clauses.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// By which rule or mode.
    Allow(String),
    Ask {
        why: String,
        /// The flag or change that would spare the question.
        remedy: String,
        /// The rules that would, if any can.
        rules: Option<Vec<String>>,
    },
    /// By `read-only`, which a person could lift.
    ReadOnly,
    Refuse(String),
}

impl Verdict {
    pub fn strictness(&self) -> u8 {
        match self {
            Self::Allow(_) => 0,
            Self::Ask { .. } => 1,
            Self::ReadOnly => 2,
            Self::Refuse(_) => 3,
        }
    }
}

/// The strictest verdict on any of the deeds.
pub fn verdict(policy: &Policy, tool: &str, deeds: &[Deed]) -> Verdict {
    // The gravest deed comes first, so that it gives the reason.
    let rank = |deed: &Deed| match deed.kind {
        Kind::Consent { .. } => 0,
        Kind::Forbidden(_) | Kind::Risky(_) | Kind::Unclear(_) => 1,
        Kind::Ordinary => 2,
        Kind::Read => 3,
    };
    let ranked = (0..=3).flat_map(|wanted| deeds.iter().filter(move |deed| rank(deed) == wanted));
    let verdicts = ranked.map(|deed| on_deed(policy, tool, deed));
    verdicts
        .reduce(stricter)
        .unwrap_or_else(|| Verdict::Refuse("the call does not say what it would do".into()))
}

fn stricter(first: Verdict, second: Verdict) -> Verdict {
    match (first, second) {
        (Verdict::Ask { why, remedy, rules }, Verdict::Ask { rules: more, .. }) => {
            let rules = rules.zip(more).map(|(mut rules, more)| {
                rules.extend(more.into_iter().filter(|rule| !rules.contains(rule)).collect::<Vec<_>>());
                rules
            });
            // More than a few could not be read in a question.
            Verdict::Ask { why, remedy, rules: rules.filter(|rules| rules.len() <= 4) }
        }
        (Verdict::Allow(first), Verdict::Allow(second))
            if second.starts_with("rule") && !first.contains(&second) =>
        {
            Verdict::Allow(format!("{first}, {second}"))
        }
        (first, second) if second.strictness() > first.strictness() => second,
        (first, _) => first,
    }
}

fn on_deed(policy: &Policy, tool: &str, deed: &Deed) -> Verdict {
    if let Some(rule) = policy.deny.iter().find(|rule| rule.restricts(tool, deed)) {
        return Verdict::Refuse(format!("the rule `{}` denies it", rule.text));
    }
    match &deed.kind {
        _ if policy.typed => return Verdict::Allow("the user, who typed it".into()),
        Kind::Forbidden(why) => return Verdict::Refuse(why.clone()),
        Kind::Ordinary | Kind::Risky(_) | Kind::Unclear(_) if policy.mode == Mode::ReadOnly => {
            return Verdict::ReadOnly;
        }
        _ => {}
    }
    if let Some(rule) = policy.ask.iter().find(|rule| rule.restricts(tool, deed)) {
        let why = format!("the rule `{}` asks about it", rule.text);
        return Verdict::Ask { why, remedy: "taking that rule out of `permissions.ask`".into(), rules: None };
    }
    if let Some(rule) = policy.deny.iter().chain(&policy.ask).find(|rule| rule.may_restrict(tool, deed))
        && !policy.allow.iter().any(|rule| rule.spells_out(tool, deed))
    {
        let why = format!("part of it is only known once it runs, and the rule `{}` may cover it", rule.text);
        return Verdict::Ask {
            why,
            remedy: "writing it without variables or substitutions".into(),
            rules: None,
        };
    }
    let Some((why, remedy)) = question(policy, deed) else {
        let by = if deed.kind == Kind::Read {
            "reading".into()
        } else {
            format!("mode {:?}", policy.mode).to_lowercase()
        };
        return Verdict::Allow(by);
    };
    match policy.allow.iter().find(|rule| rule.allows(tool, deed)) {
        Some(rule) => Verdict::Allow(format!("rule {}", rule.text)),
        None => Verdict::Ask { why, remedy, rules: suggest(tool, deed, &policy.root).map(|rule| vec![rule]) },
    }
}

/// Why the mode asks about a deed, if it does, and what would spare the question.
fn question(policy: &Policy, deed: &Deed) -> Option<(String, String)> {
    let (full, auto) = ("`--permissions full`", "`--permissions auto`");
    let is_unconfined = deed.command.is_some() && !policy.has_sandbox;
    let (why, remedy) = match (&deed.kind, policy.mode) {
        (Kind::Consent { why, flag }, _) => return Some((why.clone(), format!("`{flag}`"))),
        (Kind::Read | Kind::Forbidden(_), _) | (_, Mode::Full) => return None,
        (Kind::Risky(why), _) => (why.clone(), full),
        (Kind::Unclear(why), _) => {
            (format!("it cannot be judged: {why}"), "writing it out plainly, `--permissions full`")
        }
        (Kind::Ordinary, Mode::Auto) if is_unconfined => ("this system has no sandbox".into(), full),
        (Kind::Ordinary, Mode::Auto) => return None,
        (Kind::Ordinary, _) => ("the mode is `ask`".into(), if is_unconfined { full } else { auto }),
    };
    Some((why, remedy.into()))
}
