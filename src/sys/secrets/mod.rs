//! Values that must reach no model, journal, log or report.

mod files;
mod fingerprint;
mod formats;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub(super) mod shapes;
mod sign_in;

pub use fingerprint::{keep_fingerprints, recall_from_fingerprints};

use super::{Env, lock};
use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, Mutex, OnceLock};

const MASK_START: &str = "{{secret:";
const MASK_END: &str = "}}";

/// The secrets known to this process. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets {
    known: Arc<Mutex<Arc<Known>>>,
    sources: Arc<Mutex<files::Sources>>,
}

#[derive(Clone, Default)]
struct Known {
    /// The mask of each value. A mask is listed as its own, so that masking twice changes nothing.
    masks: BTreeMap<Vec<u8>, String>,
    /// Finds the keys of `masks`. It is built on first use.
    searcher: OnceLock<AhoCorasick>,
}

impl Known {
    fn searcher(&self) -> &AhoCorasick {
        self.searcher.get_or_init(|| {
            let built =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.masks.keys());
            built.expect("the secrets are far below the searcher's limit of 2 GB")
        })
    }

    /// Each place from which the rest of `text` is the start of a longer secret.
    fn unfinished(&self, text: &[u8]) -> Vec<usize> {
        let begins_one = |rest: &[u8]| {
            let mut later = self.masks.range::<[u8], _>((Bound::Excluded(rest), Bound::Unbounded));
            later.next().is_some_and(|(value, _)| value.starts_with(rest))
        };
        let earliest = text.len().saturating_sub(self.searcher().max_pattern_len());
        (earliest..text.len()).filter(|at| begins_one(&text[*at..])).collect()
    }

    /// The values in `text`, each with its mask.
    fn values_in(&self, text: &[u8]) -> BTreeMap<&[u8], &str> {
        let found = self
            .searcher()
            .find_iter(text)
            .filter_map(|found| self.masks.get_key_value(&text[found.range()]));
        let pairs = found.map(|(value, mask)| (&value[..], mask.as_str()));
        pairs.filter(|(value, mask)| *value != mask.as_bytes()).collect()
    }
}

fn mask_of(name: &str) -> String {
    format!("{MASK_START}{name}{MASK_END}")
}

fn name_of(mask: &str) -> &str {
    &mask[MASK_START.len()..mask.len() - MASK_END.len()]
}

impl Secrets {
    fn known(&self) -> Arc<Known> {
        lock(&self.known).clone()
    }

    pub fn is_empty(&self) -> bool {
        self.known().masks.is_empty()
    }

    /// From now on `value` is shown as `{{secret:name}}`, also where JSON has escaped it.
    pub fn add(&self, name: &str, value: &str) {
        let mut known = lock(&self.known);
        if value.is_empty() || known.masks.contains_key(value.as_bytes()) {
            return;
        }
        let known = Arc::make_mut(&mut known);
        let quoted = serde_json::Value::from(value).to_string();
        let mask = mask_of(name);
        for text in [value, &quoted[1..quoted.len() - 1], &mask] {
            known.masks.entry(text.into()).or_insert_with(|| mask.clone());
        }
        known.searcher = OnceLock::new();
    }

    /// Adds a value that is typed into a page, also as a form or a script would put it into an address. Those forms
    /// get names of their own, so that `unmask` never writes one for another.
    pub fn add_typed(&self, name: &str, value: &str) {
        const FORM: &AsciiSet = &NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');
        const QUERY: &AsciiSet = &FORM.remove(b'!').remove(b'(').remove(b')').remove(b'~');
        const COMPONENT: &AsciiSet = &QUERY.remove(b'\'');
        self.add(name, value);
        let encoded = |set| utf8_percent_encode(value, set).to_string();
        for form in [encoded(FORM).replace("%20", "+"), encoded(QUERY), encoded(COMPONENT)] {
            self.add_found(&format!("{name}_IN_URL"), &form);
        }
    }

    /// Adds a value under a name that no other value has, so that `unmask` can tell them apart.
    fn add_found(&self, name: &str, value: &str) {
        let is_free = |name: &String| !lock(&self.known).masks.contains_key(mask_of(name).as_bytes());
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        if !lock(&self.known).masks.contains_key(value.as_bytes())
            && let Some(name) = std::iter::once(name.to_owned()).chain(numbered).find(is_free)
        {
            self.add(&name, value);
        }
    }

    /// Adds the secrets that these variables hold.
    pub fn add_from(&self, env: &Env) {
        for (name, value) in env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str())) {
            for secret in shapes::in_variable(name, value) {
                self.add_found(name, secret);
            }
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_empty() || !self.known().searcher().is_match(text) {
            return text.into();
        }
        String::from_utf8_lossy(&self.mask_stream(&mut text.into(), true)).into_owned().into()
    }

    /// Takes bytes from `held` and gives them masked. Unless the stream has `ended`, what may be the
    /// start of a secret stays behind.
    pub fn mask_stream(&self, held: &mut Vec<u8>, ended: bool) -> Vec<u8> {
        let known = self.known();
        if known.masks.is_empty() {
            return std::mem::take(held);
        }
        let unfinished = if ended { Vec::new() } else { known.unfinished(held) };
        let stop_after =
            |done: usize| unfinished.iter().copied().find(|at| *at >= done).unwrap_or(held.len());
        let mut masked = Vec::with_capacity(held.len());
        let mut done = 0;
        for found in known.searcher().find_iter(&held[..]) {
            if stop_after(done) <= found.start() {
                break;
            }
            masked.extend_from_slice(&held[done..found.start()]);
            masked.extend_from_slice(known.masks[&held[found.range()]].as_bytes());
            done = found.end();
        }
        let stop = stop_after(done);
        masked.extend_from_slice(&held[done..stop]);
        held.drain(..stop);
        masked
    }

    /// The names of the secrets whose values are in `text`.
    pub fn names_in(&self, text: &[u8]) -> Vec<String> {
        let mut names: Vec<String> =
            self.known().values_in(text).values().map(|mask| name_of(mask).into()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Turns back the masks in what a model wrote for a file, so that it can edit what it only saw masked.
    /// Only the secrets that the `file` already holds come back, so none is spread to another file.
    pub fn unmask(&self, text: &str, file: &[u8]) -> String {
        let known = self.known();
        let mut text = text.to_owned();
        if text.contains(MASK_START) {
            for (value, mask) in known.values_in(file) {
                // A file may also have the mask as its own text, as a flow does.
                if memmem::find(file, mask.as_bytes()).is_none() {
                    text = text.replace(mask, &String::from_utf8_lossy(value));
                }
            }
        }
        text
    }

    /// The first mask of a known secret that stands in `text`.
    pub fn mask_in(&self, text: &[u8]) -> Option<String> {
        memmem::find(text, MASK_START.as_bytes())?;
        let known = self.known();
        let mut found = known.searcher().find_iter(text).map(|found| &text[found.range()]);
        found.find(|found| found.starts_with(MASK_START.as_bytes())).map(|mask| known.masks[mask].clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    #[test]
    fn stand_ins_stay_and_escaped_secrets_go() {
        let secrets = Secrets::default();
        secrets.add_from(&[("DB_PASSWORD", "none"), ("A_TOKEN", "0123456789abcdef\n")].into_iter().collect());
        secrets.add("PASSWORD", "a\"b");
        secrets.add("WORD", "secret");
        let masked = secrets.mask(r#"none 0123456789abcdef a"b "a\"b""#);
        assert_eq!(masked, r#"none {{secret:A_TOKEN}} {{secret:PASSWORD}} "{{secret:PASSWORD}}""#);
        assert_eq!(secrets.mask(&masked), masked);
    }

    #[test]
    fn two_values_of_one_name_are_told_apart_and_put_back() {
        let secrets = Secrets::default();
        secrets.add_found("KEY", "first-0123456789");
        secrets.add_found("KEY", "second-0123456789");
        let file = "KEY=first-0123456789\nKEY=second-0123456789\n";
        let masked = secrets.mask(file);
        assert_eq!(masked, "KEY={{secret:KEY}}\nKEY={{secret:KEY_2}}\n");
        assert_eq!(secrets.unmask(&masked, file.as_bytes()), file);
    }

    #[test]
    fn a_secret_is_not_put_into_a_file_that_lacks_it() {
        let secrets = Secrets::default();
        secrets.add("KEY", "first-0123456789");
        assert_eq!(secrets.unmask("{{secret:KEY}}", b"other text"), "{{secret:KEY}}");
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_stream_is_masked_alike_however_it_is_cut(text in "[xyé ]{0,30}", size in 1usize..8) {
            let secrets = Secrets::default();
            secrets.add("A", "xy");
            secrets.add("B", "xyéx");
            let mut held = Vec::new();
            let mut masked = Vec::new();
            for piece in text.as_bytes().chunks(size) {
                held.extend(piece);
                masked.extend(secrets.mask_stream(&mut held, false));
            }
            masked.extend(secrets.mask_stream(&mut held, true));
            let masked = String::from_utf8(masked).unwrap();
            prop_assert!(!masked.contains("xy"));
            prop_assert_eq!(masked, secrets.mask(&text));
        }
    }
}
