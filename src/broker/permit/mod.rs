//! Whether a call may run: by the rules, by the mode, or by asking.

use crate::protocol::text::wildcard;
use crate::protocol::{
    Answer, Effect, Event, Intent, Mode, Problem, Question, Rule, Scope, Subject, ToolError,
};
use std::path::PathBuf;

pub struct Permits {
    rules_file: PathBuf,
}

pub struct Permit {
    /// The rule, mode or person, for the audit log.
    pub allowed_by: String,
    /// The call only reads, so it may run again after a crash.
    pub read_only: bool,
}

impl Permits {
    /// `rules_file` keeps the "always" answers.
    pub fn new(rules_file: PathBuf) -> Result<Self, Problem> {
        Ok(Self { rules_file })
    }

    /// Judges a call, asks if need be, and records a refusal.
    pub async fn permit(&self, scope: &Scope, tool: &str, intent: &Intent) -> Result<Permit, ToolError> {
        let permissions = &scope.run.permissions;
        let read_only = intent.acts.iter().all(|act| act.effect == Effect::Read);
        let ordinary = intent.acts.iter().all(|act| matches!(act.effect, Effect::Read | Effect::Ordinary));
        let covers = |rule: &&String| {
            let Ok(rule) = Rule::parse(rule) else { return false };
            let subject = |subject: &Subject| match subject {
                Subject::None => String::new(),
                Subject::Path(path) => {
                    path.strip_prefix(&scope.place.root).unwrap_or(path).display().to_string()
                }
                Subject::Command(text) | Subject::App(text) => text.clone(),
            };
            wildcard(rule.tool, tool)
                && intent.acts.iter().any(|act| wildcard(rule.glob.unwrap_or("*"), &subject(&act.subject)))
        };
        let permit = |allowed_by: String| Ok(Permit { allowed_by, read_only });
        let refuse = |why: String, unasked| {
            let (agent, call) = (scope.agent.to_string(), scope.call.to_string());
            let (tool, headline) = (tool.into(), intent.headline.clone());
            scope.log(Event::CallRefused { agent, call, tool, headline, why: why.clone(), unasked });
            Err(ToolError::Refused(format!("Refused: {why}.")))
        };
        if let Some(rule) = permissions.deny.iter().find(covers) {
            return refuse(format!("the rule `{rule}` denies it"), false);
        }
        if scope.typed {
            return permit("typed".into());
        }
        if permissions.mode == Mode::ReadOnly && !read_only {
            return refuse("the run is read-only".into(), scope.run.person.is_none());
        }
        if !permissions.ask.iter().any(|rule| covers(&rule)) {
            if let Some(rule) = permissions.allow.iter().find(covers) {
                return permit(format!("rule {rule}"));
            }
            if read_only || permissions.mode == Mode::Full || (ordinary && permissions.mode == Mode::Auto) {
                return permit("mode".into());
            }
        }
        let (headline, detail) = (intent.headline.clone(), intent.detail.clone());
        match scope.ask(Question::Permit { headline, detail, why: "the mode asks".into(), rule: None }).await
        {
            Some(Answer::Once | Answer::Always) => permit("person".into()),
            Some(_) => refuse("the user said no".into(), false),
            None => refuse("nobody is there to ask; `--permissions auto` would allow it".into(), true),
        }
    }
}
