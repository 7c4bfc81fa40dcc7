//! The markup of a call in each family of models, as its chat template writes it.
//!
//! A call that is cut or malformed keeps arguments that do not parse, so that the model is told what is wrong.
//! Values that the markup gives as text stay text, which the broker converts by the tool's schema.

use super::python;
use crate::model::wire::draft::{DEPTH_LIMIT, DraftCall};
use crate::model::wire::json::{argument_text, string};
use crate::sys::json::check_integers;
use serde_json::{Map, Value};

pub type IsOffered<'a> = &'a dyn Fn(&str) -> bool;
/// The calls at the start of a text, and what follows them.
pub type Parsed<'a> = Option<(Vec<DraftCall>, &'a str)>;
type Parser = for<'a> fn(&'a str, IsOffered<'_>) -> Parsed<'a>;

/// What starts a call, and what reads the rest of it.
pub const FORMS: [(&str, Parser); 9] = [
    ("<tool_call>", tool_call),
    ("<function=", function),
    ("[TOOL_CALLS]", mistral),
    ("to=functions.", gpt_oss),
    ("<|tool_call_begin|>", kimi_k2),
    ("<|open|>call tool=\"", kimi_k3),
    ("<invoke name=\"", minimax),
    ("<|python_tag|>", bare),
    ("<|python_start|>", bare),
];

/// MiniMax-M3 puts this before each tag.
const MINIMAX: &str = "]<]minimax[>[";

/// The tokens around calls, which are no part of what the model says. Longer ones come before their parts.
pub const WRAPPERS: [&str; 27] = [
    "]<]minimax[>[<tool_call>",
    "]<]minimax[>[</tool_call>",
    MINIMAX,
    "<minimax:tool_call>",
    "</minimax:tool_call>",
    "<|tool_calls_section_begin|>",
    "<|tool_calls_section_end|>",
    "<|tool_call_end|>",
    "<|open|>think<|sep|>",
    "<|close|>think<|sep|>",
    "<|open|>response<|sep|>",
    "<|close|>response<|sep|>",
    "<|open|>tools<|sep|>",
    "<|close|>tools<|sep|>",
    "<|close|>message<|sep|>",
    "<|start|>assistant",
    "<|channel|>analysis",
    "<|channel|>commentary",
    "<|channel|>final",
    "<|message|>",
    "<|end|>",
    "<|call|>",
    "<|python_end|>",
    "<|eom_id|>",
    "<|eot_id|>",
    "<|eot|>",
    "</s>",
];

/// Arguments that read as cut short.
const UNFINISHED: &str = "{";

fn one<'a>(name: &str, arguments: impl Into<String>, after: &'a str) -> Parsed<'a> {
    Some((
        vec![DraftCall { id: String::new(), name: name.trim().into(), arguments: arguments.into() }],
        after,
    ))
}

/// The offered tool's name before `end`, and what follows `end`.
fn name_until<'a>(text: &'a str, end: &str, is_offered: IsOffered<'_>) -> Option<(&'a str, &'a str)> {
    text.split_once(end).filter(|(name, _)| is_offered(name.trim()))
}

/// The offered tool's name at the start, and what follows it.
fn leading_name<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Option<(&'a str, &'a str)> {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).unwrap_or(text.len());
    Some(text.split_at(end)).filter(|(name, _)| is_offered(name))
}

/// The JSON value at the start, and what follows it.
fn leading_json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next()?.ok()?;
    Some((value, &text[values.byte_offset()..]))
}

/// A call whose arguments are the JSON at the start of `text`. If that is malformed, they run up to `end`.
fn with_json<'a>(name: &str, text: &'a str, end: &str) -> Parsed<'a> {
    if let Some((_, after)) = leading_json(text) {
        return one(name, text[..text.len() - after.len()].trim(), after);
    }
    let (arguments, after) = text.split_at(text.find(end).unwrap_or(text.len()));
    one(name, if arguments.trim().is_empty() { UNFINISHED } else { arguments }, after)
}

/// How a family marks up arguments that it gives one by one.
struct Pairs {
    key: (&'static str, &'static str),
    value: (&'static str, &'static str),
    end: &'static str,
    /// Each value stands on lines of its own.
    on_own_lines: bool,
}

impl Pairs {
    fn call<'a>(&self, name: &str, mut rest: &'a str) -> Parsed<'a> {
        let between = |text: &'a str, (start, end): (&str, &str)| {
            let text = if start.is_empty() { text } else { text.trim_start().strip_prefix(start)? };
            text.split_once(end)
        };
        let mut arguments = Map::new();
        loop {
            if let Some(after) = rest.trim_start().strip_prefix(self.end) {
                return one(name, Value::from(arguments).to_string(), after);
            }
            let pair =
                between(rest, self.key).and_then(|(key, rest)| Some((key, between(rest, self.value)?)));
            let Some((key, (value, after))) = pair else { return one(name, UNFINISHED, "") };
            let value = match value.strip_prefix('\n') {
                Some(inner) if self.on_own_lines => inner.strip_suffix('\n').unwrap_or(inner),
                _ => value,
            };
            // More attributes may follow the key's.
            arguments.insert(key.split('"').next().unwrap_or(key).trim().into(), value.into());
            rest = after;
        }
    }
}

/// Hermes and Qwen put JSON in this tag, Qwen3-Coder a `<function=`, and GLM a name and pairs.
fn tool_call<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    const END: &str = "</tool_call>";
    const GLM: Pairs = Pairs {
        key: ("<arg_key>", "</arg_key>"),
        value: ("<arg_value>", "</arg_value>"),
        end: END,
        on_own_lines: false,
    };
    let text = text.trim_start();
    if let Some((name, rest)) = leading_name(text, is_offered) {
        return GLM.call(name, rest);
    }
    let (calls, after) = match text.strip_prefix("<function=") {
        Some(inner) => function(inner, is_offered)?,
        None => objects(text, false, is_offered).or_else(|| damaged(text, END, is_offered))?,
    };
    Some((calls, after.trim_start().strip_prefix(END).unwrap_or(after)))
}

/// `read><parameter=path>a</parameter></function>` from Qwen3-Coder, or `read>{…}</function>` from Llama.
fn function<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    const QWEN: Pairs = Pairs {
        key: ("<parameter=", ">"),
        value: ("", "</parameter>"),
        end: "</function>",
        on_own_lines: true,
    };
    let (name, rest) = name_until(text, ">", is_offered)?;
    if !rest.trim_start().starts_with('{') {
        return QWEN.call(name, rest);
    }
    let (calls, after) = with_json(name, rest, QWEN.end)?;
    Some((calls, after.trim_start().strip_prefix(QWEN.end).unwrap_or(after)))
}

/// `read[CALL_ID]a1b2c3d4e[ARGS]{…}` with or without the id, or from older models a list of objects.
fn mistral<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    const NEXT: &str = "[TOOL_CALLS]";
    let Some((name, rest)) = leading_name(text, is_offered) else {
        return objects(text, false, is_offered).or_else(|| damaged(text.trim_start(), NEXT, is_offered));
    };
    let rest = rest.strip_prefix("[CALL_ID]").map_or(rest, |id| id.trim_start_matches(char::is_alphanumeric));
    with_json(name, rest.trim_start().strip_prefix("[ARGS]").unwrap_or(rest), NEXT)
}

/// `read<|channel|>commentary json<|message|>{…}`. The rest of the header comes in several orders.
fn gpt_oss<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    let (name, rest) = leading_name(text, is_offered)?;
    let (_, arguments) = rest.split_once("<|message|>").filter(|(header, _)| header.len() <= 64)?;
    with_json(name, arguments, "<|call|>")
}

/// `functions.read:0<|tool_call_argument_begin|>{…}`.
fn kimi_k2<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    let (id, arguments) = text.split_once("<|tool_call_argument_begin|>")?;
    let (name, _) = leading_name(id.trim_start().trim_start_matches("functions."), is_offered)?;
    with_json(name, arguments, "<|tool_call_end|>")
}

/// `read" index="1"<|sep|>`, and then pairs or one block of JSON.
fn kimi_k3<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    const KIMI: Pairs = Pairs {
        key: ("<|open|>argument key=\"", "<|sep|>"),
        value: ("", "<|close|>argument<|sep|>"),
        end: "<|close|>call<|sep|>",
        on_own_lines: false,
    };
    let (name, rest) = name_until(text, "\"", is_offered)?;
    let (_, rest) = rest.split_once("<|sep|>")?;
    let Some(json) = rest.strip_prefix("<|open|>json type=\"object\"<|sep|>") else {
        return KIMI.call(name, rest);
    };
    let (calls, after) = with_json(name, json, KIMI.end)?;
    Some((calls, after.split_once(KIMI.end).map_or("", |(_, after)| after)))
}

/// `read">`, and then pairs from MiniMax-M2, or nested elements from MiniMax-M3.
fn minimax<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    const M2: Pairs = Pairs {
        key: ("<parameter name=\"", ">"),
        value: ("", "</parameter>"),
        end: "</invoke>",
        on_own_lines: false,
    };
    let (name, rest) = name_until(text, "\">", is_offered)?;
    if !rest.trim_start().starts_with(MINIMAX) {
        return M2.call(name, rest);
    }
    match element(rest.trim_start(), "invoke", 0) {
        Some((Value::String(_), after)) => one(name, "{}", after),
        Some((arguments, after)) => one(name, arguments.to_string(), after),
        None => one(name, UNFINISHED, ""),
    }
}

/// The content of MiniMax-M3's element `tag`: text, a list of `<item>`s, or an object. And what follows its end.
fn element<'a>(text: &'a str, tag: &str, depth: usize) -> Option<(Value, &'a str)> {
    let (content, mut rest) = text.split_once(MINIMAX).filter(|_| depth <= DEPTH_LIMIT)?;
    let mut children = Vec::new();
    loop {
        let (name, inner) = rest.strip_prefix('<')?.split_once('>')?;
        if let Some(closed) = name.strip_prefix('/') {
            let value = match children.as_slice() {
                [] => content.into(),
                all if depth > 0 && all.iter().all(|(name, _)| *name == "item") => {
                    Value::Array(children.into_iter().map(|(_, value)| value).collect())
                }
                _ => Value::from_iter(children),
            };
            return (closed == tag).then_some((value, inner));
        }
        let (value, after) = element(inner, name, depth + 1)?;
        children.push((name, value));
        rest = after.trim_start().strip_prefix(MINIMAX)?;
    }
}

/// Llama's calls, which need no markup: objects parted by `;`, or a Python list of calls.
pub fn bare<'a>(text: &'a str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    let Some((mut calls, mut after)) = objects(text, true, is_offered) else {
        return python::calls(text.trim_start(), is_offered);
    };
    while let Some((more, rest)) = objects(after.trim_start().trim_start_matches(';'), true, is_offered) {
        calls.extend(more);
        after = rest;
    }
    Some((calls, after))
}

/// `{"name": …, "arguments": …}`, or a list of them. Without markup, both fields must be there.
fn objects<'a>(text: &'a str, is_bare: bool, is_offered: IsOffered<'_>) -> Parsed<'a> {
    let (value, after) = leading_json(text)?;
    let written = &text[..text.len() - after.len()];
    // Parsing has rounded such an integer. The calls get the whole text, and are refused for it.
    let rounded = check_integers(written).is_err().then_some(written);
    let mut calls = Vec::new();
    for call in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
        let call = call.get("function").filter(|inner| inner.is_object()).unwrap_or(call);
        let arguments =
            call.get("arguments").or(call.get("parameters")).or((!is_bare).then_some(&Value::Null))?;
        let name = string(&call["name"]).into();
        let arguments = rounded.map_or_else(|| argument_text(arguments), Into::into);
        calls.push(DraftCall { id: String::new(), name, arguments });
    }
    calls.iter().any(|call| is_offered(&call.name)).then_some((calls, after))
}

/// Such an object whose JSON is cut or malformed. It runs up to `end`.
fn damaged<'a>(text: &'a str, end: &str, is_offered: IsOffered<'_>) -> Parsed<'a> {
    let (inner, after) = text.split_at(text.find(end).unwrap_or(text.len()));
    let name = inner.split_once("\"name\"")?.1.split('"').nth(1)?;
    let is_call = inner.starts_with(['{', '[']) && is_offered(name) && leading_json(inner).is_none();
    if is_call { one(name, inner, after) } else { None }
}
