//! The front matter of roles and skills. Other agents do not hold it to YAML's rules, so much of it breaks them.

use super::yaml::{Node, parse_yaml};
use crate::protocol::Problem;
use regex::Regex;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

/// Blank lines and comments, and then the line that opens the front matter.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A(?:\s|<!--(?s:.*?)-->|(?:#|//).*\n)*?---[^\S\n]*\n"));
static CLOSING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[^\S\n]*---[^\S\n]*$"));

/// A line that belongs in front matter, and would be missed there.
static OWN_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(name|description|tools|outside_tools|disallowedTools|model|max_steps|verdict):")
});
static ANY_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:([[:word:]-]+)\s*|\s+([[:word:]]*[tT]ools)):"));

/// Generated descriptions run on, unindented, with lines that start like this.
const NOT_KEYS: [&str; 5] = ["user", "assistant", "Context", "http", "https"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Splits Markdown into its front matter, which may be empty, and its body.
pub fn front_matter<'a>(path: &Path, text: &'a str) -> Result<(Node, &'a str), Problem> {
    let problem = |what: &str, fix| Problem::new(format!("{}: {what}.", path.display()), fix);
    if let Some(opening) = OPENING.find(text) {
        let closing = CLOSING.find_at(text, opening.end());
        let yaml = &text[opening.end()..closing.map_or(text.len(), |closing| closing.start())];
        // Below a heading, `---` may be only a rule.
        if opening.as_str().trim() == "---" || OWN_KEY.is_match(yaml) {
            let closing = closing
                .ok_or_else(|| problem("the front matter never ends", "Close it with a line of `---`."))?;
            let above = "\n".repeat(opening.as_str().lines().count());
            return Ok((Node::parse(path, &(above + &quoted(yaml)))?, text[closing.end()..].trim()));
        }
    }
    let before_examples = text.trim_start().trim_start_matches('`').split("```").next().unwrap_or_default();
    match OWN_KEY.find(before_examples) {
        Some(key) => Err(problem(
            &format!("`{}` stands outside of the front matter", key.as_str()),
            "Start the file with a line of `---`, then the keys, then another line of `---`.",
        )),
        None => Ok((Node::default(), text.trim())),
    }
}

/// The same for a built-in role, whose front matter `build.rs` has made one line of JSON.
pub fn built_in_front_matter<'a>(path: &Path, text: &'a str) -> Result<(Node, &'a str), Problem> {
    let (json, body) = text.split_once('\n').unwrap_or((text, ""));
    Ok((Node::parse(path, json)?, body))
}

/// Puts quotes around each value that YAML would refuse or cut short. Every key stays on its line.
fn quoted(yaml: &str) -> String {
    let mut entries: Vec<String> = Vec::new();
    for line in yaml.split_inclusive('\n') {
        let starts_entry =
            ANY_KEY.is_match(line) && !NOT_KEYS.contains(&line.split(':').next().unwrap_or(line));
        match entries.last_mut() {
            Some(entry) if !starts_entry => entry.push_str(line),
            _ => entries.push(line.into()),
        }
    }
    entries.iter().map(|entry| quoted_entry(entry).unwrap_or_else(|| entry.clone())).collect()
}

fn quoted_entry(entry: &str) -> Option<String> {
    let key = ANY_KEY.captures(entry)?.get(1)?.as_str();
    let path = Path::new("");
    let is_sound = match key {
        "description" => {
            parse_yaml::<BTreeMap<String, Option<String>>>(path, entry).is_ok_and(|map| map.len() == 1)
        }
        // A limit that was guessed at could be wider than the one that was meant.
        _ if key.to_lowercase().contains("tools") || key.starts_with("permission") => true,
        _ => Node::parse(path, entry).is_ok(),
    };
    let value = entry.split_once(':').filter(|_| !is_sound)?.1;
    let words: Vec<&str> = value.split_whitespace().collect();
    Some(format!("{key}: {}{}", serde_json::Value::from(words.join(" ")), "\n".repeat(entry.lines().count())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn value(text: &str, key: &str) -> Result<String, String> {
        let front = front_matter(Path::new("f"), text).map_err(|problem| problem.what)?.0;
        Ok(front.get(key).and_then(Node::text).unwrap_or("none").trim().into())
    }

    #[test]
    fn a_description_is_kept_whole() {
        for (written, expected) in [
            ("Use for: tags", "Use for: tags"),
            ("Fixes issue #12 and more", "Fixes issue #12 and more"),
            ("[WIP] `x`", "[WIP] `x`"),
            ("\"Ship\" it", "\"Ship\" it"),
            ("Like: this\n  and this", "Like: this and this"),
            (
                "Reviews.\n<example>\nuser: a\nuser: b\n</example>",
                "Reviews. <example> user: a user: b </example>",
            ),
            ("'Quoted: once'", "Quoted: once"),
            (">\n  Folded: too", "Folded: too"),
        ] {
            let text = format!("---\ndescription: {written}\nargument-hint: [a] [b]\ntools: read\n---\n");
            assert_eq!(value(&text, "description").as_deref(), Ok(expected));
            assert_eq!(value(&text, "tools").as_deref(), Ok("read"));
        }
    }

    #[test]
    fn comments_may_stand_above_it() {
        for above in ["<!-- Copyright\n2026 -->\n", "# Generated\n\n", "\n\n", "// a\n<!-- b -->\n"] {
            assert_eq!(value(&format!("{above}---\ntools: read\n---\nBody"), "tools").as_deref(), Ok("read"));
        }
    }

    #[test]
    fn keys_that_would_be_missed_are_refused() {
        for text in [
            "Here is the file:\n---\ntools: read\n---\n",
            "tools: read\n---\nBody",
            "```markdown\n---\ntools: read\n---\n```",
            "—\ntools: read\n—\n",
        ] {
            assert!(value(text, "tools").unwrap_err().contains("`tools:` stands outside"), "{text}");
        }
        assert!(
            value("---\ndescription: a: b\n tools: read\n---\n", "tools").unwrap_err().contains("line 3")
        );
    }

    #[test]
    fn a_body_may_have_rules_and_examples() {
        for text in ["# Scribe\n---\nWrite.\n---\n", "Write files like:\n```\n---\ntools: read\n---\n```"] {
            assert_eq!(front_matter(Path::new("f"), text).unwrap().1, text.trim());
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn no_description_hides_the_next_key(description in "[ -~\u{a0}é]{0,16}") {
            let text = format!("---\ndescription: {description}\ntools: read\n---\n");
            prop_assert_eq!(value(&text, "tools"), Ok("read".into()));
        }
    }
}
