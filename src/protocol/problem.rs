//! Bad usage, settings or input: the errors that end a command with exit code 2.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{what}\n{fix}")]
pub struct Problem {
    /// The place and the cause.
    pub what: String,
    /// What to do about it.
    pub fix: String,
}

impl Problem {
    pub fn new(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { what: what.into(), fix: fix.into() }
    }
}
