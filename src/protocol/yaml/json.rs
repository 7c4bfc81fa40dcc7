//! The tree from JSON and as JSON, with each number as it was written.

use super::{DEPTH_LIMIT, Node, Shape, scalar};
use serde::de::{Deserialize, Error as _};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::collections::HashMap;

impl Node {
    /// JSON that stands on one `line` of its source. It may hold characters that YAML does not allow.
    pub fn from_json(text: &str, line: u32) -> serde_json::Result<Self> {
        // This finds every fault, with its column in the whole text.
        serde_json::from_str::<Value>(text)?;
        Self::from_raw(serde_json::from_str(text)?, (line, text), 0)
    }

    fn from_raw(raw: &RawValue, (line, whole): (u32, &str), depth: usize) -> serde_json::Result<Self> {
        let (text, inner) = (raw.get(), |raw| Self::from_raw(raw, (line, whole), depth + 1));
        let column = (text.as_ptr().addr() - whole.as_ptr().addr() + 1) as u32;
        let of = |shape| Self { line, column, shape };
        Ok(of(match text.as_bytes().first() {
            _ if depth > DEPTH_LIMIT => {
                return Err(serde_json::Error::custom(format!("it is nested over {DEPTH_LIMIT} deep")));
            }
            Some(b'{') => {
                let mut entries = Vec::from_iter(serde_json::from_str::<HashMap<String, &RawValue>>(text)?);
                entries.sort_unstable_by_key(|(_, raw)| raw.get().as_ptr());
                let entries = entries.iter().map(|(key, raw)| {
                    inner(raw).map(|value| (Self { shape: scalar(key, false), ..value }, value))
                });
                Shape::Map(entries.collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Shape::List(items.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            Some(b'"') => scalar(&serde_json::from_str::<String>(text)?, false),
            _ => scalar(text, true),
        }))
    }

    /// As JSON that gives the same typed values: a word that JSON would spell otherwise, such as `1.10`, is
    /// text, and a key with nothing to read under it is left out. What is under a key named `verbatim` keeps
    /// its numbers and nulls.
    pub fn spelt(&self, verbatim: Option<&str>) -> Value {
        let entry = |(key, value): &(Self, Self)| match (key.text()?, &value.shape) {
            (_, Shape::Nothing | Shape::Unquoted(_)) => None,
            (key, _) if Some(key) == verbatim => Some((key.to_owned(), Value::deserialize(value).ok()?)),
            (key, _) => Some((key.to_owned(), value.spelt(verbatim))),
        };
        match &self.shape {
            Shape::Map(entries) => entries.iter().filter_map(entry).collect::<Map<_, _>>().into(),
            Shape::List(items) => items.iter().map(|item| item.spelt(verbatim)).collect(),
            Shape::Word(word) => {
                let plain = Value::deserialize(self).unwrap_or_default();
                let spelling = plain.to_string();
                if spelling == **word { plain } else { Value::from(&**word) }
            }
            _ => self.text().into(),
        }
    }
}
