//! Values that must reach no model, journal, log or report.

use super::{Env, lock};
use std::borrow::Cow;
use std::sync::{Arc, Mutex};

const ENDINGS: [&str; 4] = ["_TOKEN", "_KEY", "_SECRET", "_PASSWORD"];

/// A shorter value may be a stand-in such as "postgres", and masking it would garble ordinary text.
const SHORTEST: usize = 16;

/// The secrets known to this process. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Arc<Vec<Secret>>>>);

#[derive(Clone)]
struct Secret {
    value: String,
    mask: String,
}

impl Secrets {
    /// From now on `value` is shown as `{{secret:name}}`, also where JSON has escaped it.
    pub fn add(&self, name: &str, value: &str) {
        let quoted = serde_json::Value::from(value).to_string();
        let mut known = lock(&self.0);
        let known = Arc::make_mut(&mut known);
        for value in [value, &quoted[1..quoted.len() - 1]] {
            if !value.is_empty() && known.iter().all(|other| other.value != value) {
                known.push(Secret { value: value.into(), mask: format!("{{{{secret:{name}}}}}") });
            }
        }
        // Longest first, so that a secret which holds another is masked whole.
        known.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
    }

    /// Adds the values of the variables that are named like secrets, and are no paths.
    pub fn add_from(&self, env: &Env) {
        for name in env.iter().filter_map(|(name, _)| name.to_str()) {
            let value = env.get(name).unwrap_or_default().trim();
            if ENDINGS.iter().any(|end| name.ends_with(end))
                && value.len() >= SHORTEST
                && !value.starts_with('/')
            {
                self.add(name, value);
            }
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let known = lock(&self.0).clone();
        if !known.iter().any(|secret| text.contains(&secret.value)) {
            return text.into();
        }
        String::from_utf8_lossy(&self.mask_stream(&mut text.into(), true)).into_owned().into()
    }

    /// Takes bytes from `held` and gives them masked. Unless the stream has `ended`, what may be the
    /// start of a secret stays behind.
    pub fn mask_stream(&self, held: &mut Vec<u8>, ended: bool) -> Vec<u8> {
        let known = lock(&self.0).clone();
        if known.is_empty() {
            return std::mem::take(held);
        }
        // A mask is matched like a secret, so that masking twice changes nothing.
        let masks = known.iter().map(|secret| (secret.mask.as_bytes(), secret.mask.as_bytes()));
        let values = known.iter().map(|secret| (secret.value.as_bytes(), secret.mask.as_bytes()));
        let pairs: Vec<(&[u8], &[u8])> = masks.chain(values).collect();
        let mut starts = [false; 256];
        pairs.iter().for_each(|(value, _)| starts[usize::from(value[0])] = true);

        let (mut masked, mut rest) = (Vec::with_capacity(held.len()), &held[..]);
        loop {
            let plain = rest.iter().position(|byte| starts[usize::from(*byte)]).unwrap_or(rest.len());
            masked.extend_from_slice(&rest[..plain]);
            rest = &rest[plain..];
            let fits = |value: &[u8]| rest.starts_with(value) || (!ended && value.starts_with(rest));
            let (taken, shown) = match pairs.iter().find(|(value, _)| fits(value)) {
                Some((value, mask)) => (value.len(), *mask),
                None => (1, &rest[..rest.len().min(1)]),
            };
            let Some(after) = rest.get(taken..) else { break };
            masked.extend_from_slice(shown);
            rest = after;
        }
        held.drain(..held.len() - rest.len());
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::seeded;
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

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_stream_is_masked_alike_however_it_is_cut(text in "[xyé ]{0,30}", size in 1usize..8) {
            let secrets = Secrets::default();
            secrets.add("A", "xy");
            secrets.add("B", "xyéx");
            let (mut held, mut masked) = (Vec::new(), Vec::new());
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
