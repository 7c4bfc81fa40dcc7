//! Diffs as the chat shows them.

use crate::protocol::Call;
use crate::sys::text::{clip, hunks, inert};
use console::style;

/// What an `edit` or a `write` asked for, as at most `limit` lines of a diff.
pub fn diff_of(call: &Call, limit: usize) -> Option<String> {
    let arguments = &call.arguments;
    let diff = match call.name.as_str() {
        "edit" => {
            let edits = arguments["edits"].as_array().into_iter().flatten().chain([arguments]);
            let parts = edits.filter_map(|edit| edit["old"].as_str().zip(edit["new"].as_str()));
            parts.map(|(old, new)| diff_of_part(old, new, limit)).collect()
        }
        "write" => diff_of_part("", arguments["content"].as_str()?, limit),
        _ => return None,
    };
    let lines = diff.lines().filter(|line| !line.starts_with('@')).take(limit + 1);
    let mut lines: Vec<String> = lines.map(|line| clip(line, 400).into()).collect();
    if lines.len() > limit {
        lines.splice(limit.., [" …".into()]);
    }
    Some(lines.join("\n")).filter(|diff| !diff.is_empty())
}

/// A part of a file has no line numbers of its own, and may end anywhere.
fn diff_of_part(old: &str, new: &str, limit: usize) -> String {
    let whole_lines = |part: &str| part.lines().flat_map(|line| [line, "\n"]).collect::<String>();
    hunks(&whole_lines(old), &whole_lines(new), limit / 5)
}

/// A diff in colour, each line behind `margin`.
pub fn coloured(diff: &str, margin: &str) -> String {
    let line = |line: &str| {
        let text = style(format!("{margin}{line}"));
        match line.as_bytes() {
            [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'd', ..] => text.bold(),
            [b'+', ..] => text.green(),
            [b'-', ..] => text.red(),
            [b'@', ..] => text.cyan(),
            _ => text.dim(),
        }
        .to_string()
    };
    inert(diff).lines().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn each_of_several_edits_is_shown() {
        let edits = json!([{"old": "a", "new": "b"}, {"old": "c", "new": "d"}]);
        let call = json!({"id": "1", "name": "edit", "arguments": {"path": "f", "edits": edits}});
        assert_eq!(diff_of(&serde_json::from_value(call).unwrap(), 40).unwrap(), "-a\n+b\n-c\n+d");
    }
}
