//! Questions for the person who started a run.

use futures::future::BoxFuture;

#[derive(Clone, Debug)]
pub enum Question {
    /// May this be done? `rule` is what "always" would allow from now on.
    Permit {
        headline: String,
        detail: Option<String>,
        why: String,
        rule: Option<String>,
    },
    Text {
        prompt: String,
    },
    /// Like `Text`, but what is typed stays hidden.
    Secret {
        prompt: String,
    },
}

#[derive(Clone, PartialEq)]
pub enum Answer {
    Once,
    Always,
    /// With a reason for the model, if one was given.
    No(Option<String>),
    Text(String),
}

/// A front end that can reach a person. Questions from parallel agents take turns.
pub trait Person: Send + Sync {
    fn ask<'a>(&'a self, agent: &'a str, question: Question) -> BoxFuture<'a, Answer>;
}
