//! JSON that borrows its text, so that a long history is copied only once: into the request.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Json<'a> {
    Text(Cow<'a, str>),
    Value(Cow<'a, Value>),
    Written(Arc<RawValue>),
    List(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

macro_rules! object {
    ($($name:literal: $value:expr),* $(,)?) => {
        $crate::model::wire::Json::Object(vec![$(($name, $value.into())),*])
    };
}
pub(super) use object;

impl<'a> Json<'a> {
    /// Adds or replaces a field of an object.
    pub fn set(&mut self, name: &'a str, value: impl Into<Self>) {
        self.take(name);
        if let Self::Object(fields) = self {
            fields.push((name, value.into()));
        }
    }

    pub fn take(&mut self, name: &str) -> Option<Self> {
        let Self::Object(fields) = self else { return None };
        Some(fields.remove(fields.iter().position(|(other, _)| *other == name)?).1)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Value(value) => value.serialize(serializer),
            Self::Written(json) => json.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Object(fields) => serializer.collect_map(fields.iter().map(|(name, value)| (name, value))),
        }
    }
}

macro_rules! from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl<'a> From<$source> for Json<'a> {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}

from! {
    Cow<'a, str> => Self::Text,
    &'a str => |text| Self::Text(Cow::Borrowed(text)),
    &'a String => |text| Self::Text(Cow::from(text)),
    String => |text| Self::Text(Cow::Owned(text)),
    &'a Value => |value| Self::Value(Cow::Borrowed(value)),
    Value => |value| Self::Value(Cow::Owned(value)),
    bool => |flag| Self::from(Value::Bool(flag)),
    Vec<Json<'a>> => Self::List,
}
