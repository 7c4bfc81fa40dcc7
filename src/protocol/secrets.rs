//! Values that must reach no model, journal, log or report.

use super::lock;
use std::borrow::Cow;
use std::sync::{Arc, Mutex};

/// The secrets known to this process. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<(String, String)>>>);

impl Secrets {
    /// From now on `value` is shown as `{{secret:name}}`.
    pub fn add(&self, name: &str, value: &str) {
        let mut known = lock(&self.0);
        if !value.is_empty() && known.iter().all(|(other, _)| other != value) {
            known.push((value.into(), format!("{{{{secret:{name}}}}}")));
            // Longest first, so that a secret which holds another is masked whole.
            known.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        lock(&self.0).iter().fold(text.into(), |text: Cow<str>, (value, mask)| {
            if text.contains(value) { text.replace(value, mask).into() } else { text }
        })
    }
}
