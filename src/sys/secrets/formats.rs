//! Finding the secrets in a settings file. One lenient reader serves dotenv, INI, TOML, YAML, XML and JSON,
//! because it only has to pair names with values, and must also find those that are commented out.

use super::shapes;
use regex::Regex;
use serde_json::Value;

/// The longest name that a mask shows.
const NAME_LIMIT: usize = 60;

/// Each secret with its name. With `by_looks`, a random string is a secret whatever its name.
pub fn secrets_in(text: &str, by_looks: bool) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut consider = |name: &str, value: &str| {
        // Maven gives a header's token as its `value`.
        let secrets = shapes::in_setting(name, value, by_looks || name == "value");
        found.extend(secrets.into_iter().map(|secret| (shown(name), secret.to_owned())));
    };
    if let Ok(json @ Value::Object(_)) = serde_json::from_str(text) {
        json_settings("", &json, &mut consider);
        let escaped = |(name, value): &(String, String)| Some((name.clone(), escaped_in(text, value)?));
        found.extend(found.iter().filter_map(escaped).collect::<Vec<_>>());
    } else if text.trim_start().starts_with('<') {
        xml_settings(text, &mut consider);
    } else {
        line_settings(text, &mut consider);
    }
    found
}

/// The last part of a name such as `//registry.example/:_authToken`.
fn shown(name: &str) -> String {
    let mut parts = name.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    parts.find(|part| !part.is_empty()).unwrap_or("TOKEN").chars().take(NAME_LIMIT).collect()
}

fn json_settings(name: &str, json: &Value, consider: &mut impl FnMut(&str, &str)) {
    match json {
        Value::String(value) => consider(name, value),
        Value::Array(items) => items.iter().for_each(|item| json_settings(name, item, consider)),
        Value::Object(fields) => fields.iter().for_each(|(name, item)| json_settings(name, item, consider)),
        _ => {}
    }
}

/// How a JSON text spells a value, if that is with escapes such as `\/` or `\u002B`, which some writers use.
fn escaped_in(json: &str, value: &str) -> Option<String> {
    // A key of several lines is also masked line by line.
    if value.contains('\n') || json.contains(value) {
        return None;
    }
    let spellings = |c: char| match c.is_ascii_alphanumeric() {
        true => c.to_string(),
        false => format!(r"(?:\\?\x{{{0:x}}}|\\u(?i-u:{0:04x}))", u32::from(c)),
    };
    let pattern = Regex::new(&value.chars().map(spellings).collect::<String>()).ok()?;
    Some(pattern.find(json)?.as_str().into())
}

fn xml_settings(text: &str, consider: &mut impl FnMut(&str, &str)) {
    let text = text.replace("<![CDATA[", "").replace("]]>", "");
    for (tag, content) in text.split('<').filter_map(|element| element.split_once('>')) {
        let attribute = |name: &str| tag.split_once(&format!(" {name}=\""))?.1.split('"').next();
        match attribute("key").zip(attribute("value")) {
            Some((name, value)) => consider(name, value),
            None if tag.starts_with(['/', '!']) => {}
            None => consider(tag.split_whitespace().next().unwrap_or(tag), content),
        }
    }
}

fn line_settings(text: &str, consider: &mut impl FnMut(&str, &str)) {
    let mut in_private_key = false;
    for line in text.lines() {
        let line = line.trim().trim_start_matches(['#', ';', ' ']);
        if in_private_key && !line.contains("-----") {
            consider("PRIVATE_KEY", line);
            continue;
        }
        in_private_key = shapes::is_private_key(line) && !line.contains("-----END");
        if let Some((name, value)) = fish_setting(line).filter(|_| !in_private_key) {
            consider(name, value);
            consider(name, &fish_unescaped(value));
            continue;
        }
        // A password in Base64 may end in `=`, and so look like an assignment.
        netrc_password(line).into_iter().for_each(|password| consider("password", password));
        match assignment(line) {
            Some(_) if in_private_key => {}
            Some(_) if shell_assignments(line).nth(1).is_some() => {
                shell_assignments(line).for_each(|(name, value)| consider(name, value));
            }
            Some((name, value)) => consider(name, unquoted(value)),
            // A token may be all that a file holds.
            None => consider("", line),
        }
    }
}

/// A `.netrc` has words in pairs, and a line may break before any pair.
fn netrc_password(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace().peekable();
    let first = *words.peek()?;
    let password = || words.skip_while(|word| *word != "password").nth(1);
    match first {
        "machine" | "password" => password().filter(|word| !word.ends_with(':')),
        // A comment in prose may start so too.
        "default" | "login" | "account" => {
            password().filter(|word| word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()))
        }
        _ => None,
    }
}

/// The name is the last word before the first `=` or `: `, which leaves out an `export`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let at = [line.find('='), line.find(": ")].into_iter().flatten().min()?;
    Some((line[..at].split_whitespace().next_back()?, line[at + 1..].trim()))
}

/// Each assignment of a line such as `export A=x B="y z"; export C=x`. Any other line has none.
fn shell_assignments(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = line.strip_prefix("export ").unwrap_or_default();
    std::iter::from_fn(move || {
        let (before, after) = rest.split_once('=')?;
        let name = before.rsplit([' ', '\t', ';']).next()?;
        let is_quoted = after.starts_with(['"', '\'']);
        let value = if is_quoted { unquoted(after) } else { after.split([' ', '\t', ';']).next()? };
        rest = &after[value.len() + usize::from(is_quoted)..];
        Some((name, value))
    })
}

/// Reads `set -gx NAME value`, and the `SETUVAR --export NAME:value` of fish's saved variables.
fn fish_setting(line: &str) -> Option<(&str, &str)> {
    let (command, mut rest) = line.split_once(' ')?;
    while rest.starts_with(['-', ' ']) {
        rest = rest.split_once(' ')?.1;
    }
    let (name, value) = match command {
        "set" => rest.split_once(' ')?,
        "SETUVAR" => rest.split_once(':')?,
        _ => return None,
    };
    (!name.contains('=')).then(|| (name, unquoted(value.trim())))
}

/// Fish saves punctuation as `\x2d` and the like.
fn fish_unescaped(value: &str) -> String {
    let mut pieces = value.split("\\x");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        text.extend(code.map(char::from));
        text += if code.is_some() { &piece[2..] } else { piece };
    }
    text
}

/// The value less its quotes, or less the comment after it.
fn unquoted(value: &str) -> &str {
    let Some(quote) = value.chars().next().filter(|first| "\"'`".contains(*first)) else {
        let comment = value.match_indices('#').find(|(at, _)| value[..*at].ends_with([' ', '\t']));
        return comment.map_or(value, |(at, _)| value[..at].trim_end());
    };
    let inside = &value[1..];
    let end = inside.match_indices(quote).find(|(at, _)| quote != '"' || !inside[..*at].ends_with('\\'));
    end.map_or(inside, |(at, _)| &inside[..at])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    const FORMS: &[&str] = &[
        "API_KEY=@@",
        "export API_KEY='@@' # the live one",
        "A=1\r\nAPI_KEY = \"@@\"\r\n",
        "# OLD_TOKEN=@@",
        "export A_TOKEN=@@ EDITOR=vi",
        "export PAGER=\"less -R\" B_TOKEN='@@'; export EDITOR=vi",
        "set -g -x API_TOKEN \"@@\"",
        "SETUVAR --export API_TOKEN:@@",
        "DB_PASSWORD=@@ # rotated",
        "DB_PASSWORD=@@\t# rotated",
        "//registry.example/:_authToken=@@",
        "npmScopes:\n  own:\n    npmAuthToken: \"@@\"",
        "[global]\nindex-url = https://user:@@@index.example/simple",
        "[http]\n\textraheader = AUTHORIZATION: basic @@",
        "machine git.example login me password @@",
        "machine git.example\n  login me password @@",
        "default\tlogin\tme\tpassword\t@@",
        "<settings><server><id>releases-repository</id><password>\n  @@\n</password></server></settings>",
        "<configuration><add key=\"ClearTextPassword\" value=\"@@\" /></configuration>",
        "{\"http-basic\":{\"repo.example\":{\"username\":\"a-long-user-name\",\"password\":\"@@\"}}}",
        "KEY=\"-----BEGIN PRIVATE KEY-----\n@@\n-----END PRIVATE KEY-----\"\nNAME=an-ordinary-name",
    ];

    #[test]
    fn a_netrc_password_may_end_in_padding() {
        let found = secrets_in("machine git.example login me password 4fA9qZ7xLm2Rv8K=", false);
        assert_eq!(found, [("password".into(), "4fA9qZ7xLm2Rv8K=".into())]);
    }

    #[test]
    fn a_comment_about_passwords_holds_none() {
        let comments = "# login with password authentication\n# password authentication: off";
        assert_eq!(secrets_in(comments, true), []);
    }

    #[test]
    fn a_secret_is_also_found_as_json_has_escaped_it() {
        for spelt in [r"4fA9qZ7\/xLm2Rv8K", r"4fA9qZ7\u002BxLm2Rv8K", r"4fA9qZ7\u003cxLm2Rv8K"] {
            let found = secrets_in(&format!(r#"{{"password": "{spelt}"}}"#), false);
            assert!(found.iter().any(|(_, value)| value == spelt), "{spelt}");
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn a_token_is_found_in_every_form_and_nothing_else_is(token in "[A-Za-z][0-9][A-Za-z0-9]{10,40}") {
            for form in FORMS {
                let mut values: Vec<String> =
                    secrets_in(&form.replacen("@@", &token, 1), false).into_iter().map(|(_, value)| value).collect();
                values.dedup();
                prop_assert_eq!(values, [token.as_str()], "{}", form);
            }
        }

        #[test]
        fn whatever_is_found_stands_in_the_text(text in "(KEY|token|[=:\"'<>#é \n\\\\]|4fA9qZ7xLm2R){0,40}") {
            for (_, value) in secrets_in(&text, true) {
                prop_assert!(text.contains(&value));
            }
        }
    }
}
