//! Two things that serde_json would lose without a word: a `null` that was given, and the digits of a long integer.

use regex::Regex;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::sync::LazyLock;

/// Of long integers in one text.
const FOUND_LIMIT: usize = 256;

/// For `deserialize_with`, beside `default`: only a field that is left out is `None`.
pub fn keeping_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

/// Displays as a clause for a model.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the integer {} does not fit in 64 bits, and would lose digits. Give it as a string, or rounded as in 1.5e30",
    super::text::clip(.0, 60)
)]
pub struct LongInteger(String);

impl LongInteger {
    /// Whether `json`, which was parsed and written again, has the integer as parsing rounded it.
    pub fn is_rounded_in(&self, json: &str) -> bool {
        self.0.parse::<Value>().is_ok_and(|rounded| json.contains(&rounded.to_string()))
    }
}

/// Refuses valid JSON that has an integer which parsing would round.
pub fn check_integers(json: &str) -> Result<(), LongInteger> {
    long_integers(json).into_iter().next().map_or(Ok(()), Err)
}

/// The integers in valid JSON that parsing would round.
pub fn long_integers(json: &str) -> Vec<LongInteger> {
    static STRING_OR_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("a valid pattern"));
    // Nearly all texts have no such run of digits, and are spared the pattern.
    let mut digits = json.as_bytes().split(|byte| !byte.is_ascii_digit());
    if !digits.any(|run| run.len() > i64::MAX.ilog10() as usize) {
        return Vec::new();
    }
    let is_too_long = |token: &&str| {
        !token.contains(['"', '.', 'e', 'E'])
            && token.parse::<i64>().is_err()
            && token.parse::<u64>().is_err()
    };
    let found = STRING_OR_NUMBER.find_iter(json).map(|token| token.as_str()).filter(is_too_long);
    found.take(FOUND_LIMIT).map(|integer| LongInteger(integer.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_integer_that_would_be_rounded_is_refused() {
        for (json, is_kept) in [
            ("[18446744073709551615, -9223372036854775808]", true),
            ("[0.12345678901234567890123, 12345678901234567890123e0, 6.022e23]", true),
            (r#"{"a\"18446744073709551616": "\\", "b": "18446744073709551616"}"#, true),
            ("18446744073709551616", false),
            (r#"{"a": "\\", "b": [-9223372036854775809]}"#, false),
        ] {
            assert_eq!(check_integers(json).is_ok(), is_kept, "{json}");
        }
    }
}
