//! Reads the file of variables that an entry's `envFile` names.
//!
//! It follows the editors that have this key, and not a shell: a `$`, a `\` or a space in a value is kept.

use crate::config::UserFile;
use crate::protocol::Problem;
use std::path::Path;

pub fn read(path: &Path) -> Result<Vec<(String, String)>, Problem> {
    let file = UserFile::read_if_there(path)?.ok_or_else(|| {
        Problem::new(
            format!("there is no file {}.", path.display()),
            "Create it, or correct the entry's `envFile`.",
        )
    })?;
    // The line itself may hold a secret.
    parse(&file.text()?).map_err(|line| {
        Problem::new(format!("line {line} of {} is not NAME=VALUE.", path.display()), "Correct that line.")
    })
}

/// An error is the number of the line.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let mut after = rest;
        if !rest.starts_with('#') {
            let line = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (name, value, more) = assignment(rest).ok_or_else(line)?;
            variables.push((name.into(), value));
            after = more;
        }
        rest = after.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// The name and the value at the start of `text`, and what follows the value.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let line = rest.lines().next().unwrap_or_default();
    let Some(quote) = line.trim_start().chars().next().filter(|c| ['"', '\''].contains(c)) else {
        return Some((name, line.split(" #").next()?.trim().into(), &rest[line.len()..]));
    };
    let inside = &rest.trim_start()[1..];
    let is_escaped = |at: usize| quote == '"' && inside[..at].ends_with('\\');
    let end = inside.match_indices(quote).map(|(at, _)| at).find(|at| !is_escaped(*at))?;
    let value = &inside[..end];
    let value = if quote == '"' { value.replace("\\n", "\n").replace("\\\"", "\"") } else { value.into() };
    let after = &inside[end + 1..];
    let trailing = after.lines().next().unwrap_or_default().trim();
    (trailing.is_empty() || trailing.starts_with('#')).then_some((name, value, after))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    #[test]
    fn values_are_read_as_editors_read_them() {
        let text = "# note\n\nexport A = a$b#c d # why\nB=C:\\new\nC=\nD=\"x\\n\\\"y\nz\" # why\nE='# \\n'";
        let expected = [("A", "a$b#c d"), ("B", "C:\\new"), ("C", ""), ("D", "x\n\"y\nz"), ("E", "# \\n")];
        assert_eq!(parse(text).unwrap(), expected.map(|(name, value)| (name.into(), value.into())));
    }

    #[test]
    fn a_bad_line_is_named() {
        for text in ["A=1\nwords\nB=2", "A=1\nB=\"open\n", "A=1\nB='a' b"] {
            assert_eq!(parse(text), Err(2), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_value_in_single_quotes_is_as_written(value in "[a =#$\"\\\\é\n]{0,12}") {
            prop_assert_eq!(&parse(&format!("A='{value}'\nB=1")).unwrap()[0].1, &value);
        }
    }
}
