//! The crew's questions, put to the person at the editor.

use super::calls::{code, hunk_diffs, status_of};
use super::feed::{Feed, Subject};
use crate::protocol::{Answer, Capabilities, Person, Question};
use crate::sys::text::{inert, one_line};
use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationSchema, ElicitationSessionScope, PermissionOption, PermissionOptionKind,
    RequestPermissionOutcome, RequestPermissionRequest, ToolCallContent, ToolCallUpdateFields,
};
use futures::future::BoxFuture;
use std::sync::Arc;

const ONCE: &str = "once";
const ALWAYS: &str = "always";
const FIELD: &str = "answer";

pub struct Editor(pub Arc<Feed>);

impl Person for Editor {
    fn ask<'a>(&'a self, agent: &'a str, question: Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let answer = match question {
                Question::Permit { headline, detail, why, rule } => {
                    let subject = self.0.subject(agent, &headline);
                    let content = explanation(&subject, &headline, detail.as_deref(), &why);
                    self.permit(subject, content, rule).await
                }
                Question::Text { prompt } if self.0.has_forms => self.fill_in(agent, &prompt).await,
                // The protocol forbids asking for a secret in a form.
                Question::Text { prompt } | Question::Secret { prompt } => {
                    self.0.notify(&format!("This could not be asked in the editor: {prompt}"));
                    None
                }
            };
            answer.unwrap_or(Answer::No(None))
        })
    }
}

impl Editor {
    async fn permit(
        &self,
        subject: Subject,
        content: Vec<ToolCallContent>,
        rule: Option<String>,
    ) -> Option<Answer> {
        let feed = &self.0;
        let id = subject.tool_call.tool_call_id.clone();
        let always = rule.as_ref().map(|rule| {
            let name = format!("Always allow {}", inert(&one_line(rule, 400)));
            PermissionOption::new(ALWAYS, name, PermissionOptionKind::AllowAlways)
        });
        let mut options = vec![PermissionOption::new(ONCE, "Allow", PermissionOptionKind::AllowOnce)];
        options.extend(always);
        options.push(PermissionOption::new("no", "Refuse", PermissionOptionKind::RejectOnce));
        let request =
            RequestPermissionRequest::new(feed.session(), subject.tool_call.content(content).into(), options);
        let answer = match feed.editor.send_request(request).block_task().await.map(|it| it.outcome) {
            Ok(RequestPermissionOutcome::Selected(chosen)) => match &*chosen.option_id.0 {
                ONCE => Some(Answer::Once),
                ALWAYS if rule.is_some() => Some(Answer::Always),
                _ => None,
            },
            _ => None,
        };
        if subject.caller.is_none() {
            feed.update(id, ToolCallUpdateFields::new().status(status_of(answer.is_some())));
        }
        answer
    }

    async fn fill_in(&self, agent: &str, prompt: &str) -> Option<Answer> {
        let scope = ElicitationSessionScope::new(self.0.session());
        let form = ElicitationFormMode::new(scope, ElicitationSchema::new().string(FIELD, false));
        let request = CreateElicitationRequest::new(form, format!("[{agent}] {}", inert(prompt)));
        let response = self.0.editor.send_request(request).block_task().await.ok()?;
        let ElicitationAction::Accept(accepted) = response.action else { return None };
        match accepted.content.and_then(|mut fields| fields.remove(FIELD)) {
            Some(ElicitationContentValue::String(text)) => Some(Answer::Text(text)),
            _ => Some(Answer::Text(String::new())),
        }
    }
}

/// All that the terminal would show. A title may be cut short, so the whole headline is here too.
fn explanation(subject: &Subject, headline: &str, detail: Option<&str>, why: &str) -> Vec<ToolCallContent> {
    let edited = subject.caller.as_ref().and_then(|caller| {
        let call = caller.call.as_ref().filter(|call| Capabilities::of(&call.name).edits_files)?;
        // A hook may have changed the call, and the headline is of the call as it now is.
        let is_as_made = headline == format!("{} {}", call.name, call.arguments["path"].as_str()?);
        caller.path_of(call).filter(|_| is_as_made)
    });
    let mut content = vec![code("", &format!("{}\n\nAsked because {why}.", inert(headline)))];
    match (detail, edited) {
        (Some(hunks), Some(path)) => content.extend(hunk_diffs(&path, hunks)),
        (Some(detail), None) => {
            content.push(code(if detail.contains("@@ -") { "diff" } else { "" }, &inert(detail)))
        }
        (None, _) => {}
    }
    content
}
