//! A run in formats that other programs read: OpenTelemetry traces and ATIF trajectories.

pub mod atif;
pub mod traces;

use crate::sys::Secrets;
use serde_json::Value;

/// Masks every text in `value`. The journal holds a model's replies as they came, and an export is meant to be shared.
pub fn mask_json(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_json(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_json(field, secrets)),
        _ => {}
    }
}
