//! A deed: one thing that a call would do, in the terms that rules and modes go by.

use super::git::Change;
use std::path::PathBuf;
use std::sync::Arc;

/// Reasons are clauses: "it pushes".
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Read,
    Ordinary,
    Risky(String),
    /// A command that cannot be judged.
    Unclear(String),
    /// Asked about in every mode.
    Consent {
        why: String,
        flag: String,
    },
    /// Refused in every mode.
    Forbidden(String),
}

#[derive(Clone, Debug)]
pub struct Deed {
    pub kind: Kind,
    pub command: Option<Spelling>,
    pub path: Option<(Access, PathBuf)>,
    pub app: Option<String>,
    pub git: Option<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// One command of a line, as rules are matched against it. Deeds share it.
pub type Spelling = Arc<Spellings>;

#[derive(Clone, Debug, Default)]
pub struct Spellings {
    /// Its words without their quotes.
    pub plain: String,
    /// As it stands in the line.
    pub source: String,
    /// The whole line.
    pub line: Arc<str>,
    /// Each command that it is wrapped in, such as `sudo make install`.
    pub wrapped_in: Vec<Arc<str>>,
    /// Without the program's folder, or git's leading options.
    pub loose: Vec<String>,
    /// The words before the first whose value is unknown, if one is.
    pub known_start: Option<String>,
}

impl Deed {
    pub fn new(kind: Kind) -> Self {
        Self { kind, command: None, path: None, app: None, git: None }
    }
}
