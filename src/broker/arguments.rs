//! Checking a call's arguments against its schema. What is sloppy but plain in meaning is mended:
//! `"5"` for 5, a list sent as a JSON string, `null` for an argument left out.

use crate::protocol::ToolSpec;
use crate::sys::text::clip;
use serde_json::{Map, Value};

/// The largest arguments of one call, as the bytes of their strings.
const SIZE_LIMIT: usize = 8 << 20;

/// An error is in words for the model. Only `type`, `properties`, `required`, `items` and `enum` are
/// looked at; the rest of a schema is the tool's to enforce.
pub fn mend(spec: &ToolSpec, arguments: &mut Value) -> Result<(), String> {
    if size(arguments) > SIZE_LIMIT {
        return Err(format!(
            "The arguments are over the limit of {} MB. Do it in smaller parts.",
            SIZE_LIMIT >> 20
        ));
    }
    mend_at("", &spec.parameters, arguments).map_err(|fault| {
        let names = spec.parameters["properties"].as_object().into_iter().flat_map(Map::keys);
        let optional = |name: &String| if requires(&spec.parameters, name) { "" } else { "?" };
        let takes: Vec<String> = names.map(|name| format!("{name}{}", optional(name))).collect();
        format!("Bad arguments: {fault}. Call {}({}).", spec.name, takes.join(", "))
    })
}

fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| 1 + size(item)).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + size(field)).sum(),
        _ => 1,
    }
}

fn requires(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|required| required.iter().any(|other| other == name))
}

fn mend_at(place: &str, schema: &Value, value: &mut Value) -> Result<(), String> {
    if let Some(kind) = schema["type"].as_str().filter(|kind| !is_of(kind, value)) {
        *value = converted(kind, value).ok_or_else(|| {
            if kind == "string" && value.is_number() {
                return format!("`{place}` must be of type string, so put the number in quotes");
            }
            format!("`{place}` must be of type {kind}, not {}", clip(&value.to_string(), 80))
        })?;
    }
    match value {
        Value::Object(fields) => mend_fields(place, schema, fields),
        Value::Array(items) => (0..)
            .zip(items)
            .try_for_each(|(index, item)| mend_at(&format!("{place}[{index}]"), &schema["items"], item)),
        Value::String(text) => mend_choice(place, schema, text),
        _ => Ok(()),
    }
}

fn mend_fields(place: &str, schema: &Value, fields: &mut Map<String, Value>) -> Result<(), String> {
    let place_of = |name: &str| if place.is_empty() { name.to_owned() } else { format!("{place}.{name}") };
    let properties = &schema["properties"];
    fields.retain(|name, value| {
        !value.is_null() || properties[name]["type"].as_str().is_none_or(|kind| kind == "null")
    });
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(missing) = required.find(|name| !fields.contains_key(*name)) {
        return Err(format!("`{}` is missing", place_of(missing)));
    }
    fields.iter_mut().try_for_each(|(name, value)| mend_at(&place_of(name), &properties[name], value))
}

fn mend_choice(place: &str, schema: &Value, text: &mut String) -> Result<(), String> {
    let choices: Vec<&str> =
        schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if !choices.is_empty() && !choices.contains(&text.as_str()) {
        let meant = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim()));
        *text = meant.ok_or_else(|| format!("`{place}` must be one of {}", choices.join(", ")))?.to_string();
    }
    Ok(())
}

fn is_of(kind: &str, value: &Value) -> bool {
    match kind {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn converted(kind: &str, value: &Value) -> Option<Value> {
    match (kind, value) {
        // The text of any other number is lost: 3.10 has become 3.1.
        ("string", _) if is_of("integer", value) || value.is_boolean() => Some(value.to_string().into()),
        ("integer", Value::Number(number)) => number
            .as_f64()
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
            .map(|number| (number as i64).into()),
        ("boolean", Value::String(text)) => text.trim().to_lowercase().parse().ok().map(Value::Bool),
        // Text that starts as a list and does not parse is a broken list, not the one item of a list.
        ("array", Value::String(text)) if !text.trim_start().starts_with(['[', '{']) => {
            Some(Value::Array([value.clone()].into_iter().filter(|_| !text.is_empty()).collect()))
        }
        (_, Value::String(text)) => {
            let parsed: Value = serde_json::from_str(text).ok()?;
            crate::sys::json::check_integers(text).ok()?;
            if is_of(kind, &parsed) { Some(parsed) } else { converted(kind, &parsed) }
        }
        ("array", _) => Some(Value::Array(vec![value.clone()])),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;
    use serde_json::json;

    fn mended(mut arguments: Value) -> Result<Value, String> {
        let parameters = json!({"type": "object", "required": ["n"], "properties": {
            "n": {"type": "integer"},
            "all": {"type": "boolean"},
            "text": {"type": "string"},
            "status": {"type": "string", "enum": ["success", "failure"]},
            "ids": {"type": "array", "items": {"type": "string"}},
        }});
        mend(&ToolSpec { name: "t".into(), description: String::new(), parameters }, &mut arguments)
            .map(|()| arguments)
    }

    #[test]
    fn what_cannot_be_mended_is_named() {
        let check = |arguments, fault| assert!(mended(arguments).unwrap_err().contains(fault), "{fault}");
        check(json!({"m": 1}), "`n` is missing. Call t(n, all?, text?, status?, ids?)");
        check(json!({"n": 1.5}), "`n` must be of type integer");
        check(json!({"n": 1, "status": "ok"}), "must be one of success, failure");
        check(json!({"n": 1, "ids": "[\"a\", \"b"}), "`ids` must be of type array");
        check(json!({"n": 1, "ids": "[18446744073709551616]"}), "`ids` must be of type array");
        check(json!({"n": 1, "ids": [{}]}), "`ids[0]` must be of type string");
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn sloppy_arguments_mean_the_same_as_clean_ones(n: i32, all: bool, ids in prop::collection::vec(".{0,5}", 0..3)) {
            let clean = json!({"n": n, "all": all, "status": "success", "ids": ids});
            let sloppy = json!({
                "n": n.to_string(), "all": all.to_string().to_uppercase(), "text": null,
                "status": "Success ", "ids": json!(ids).to_string(),
            });
            prop_assert_eq!(mended(sloppy), Ok(clean.clone()));
            prop_assert_eq!(mended(clean.clone()), Ok(clean));
        }
    }
}
