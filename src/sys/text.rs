//! Text that people and models wrote: matching it, shortening it and making it safe to print.

use sha2::{Digest, Sha256};
use similar::TextDiff;
use std::borrow::Cow;
use std::time::Duration;

/// Whether `text` matches `glob`, in which `*` is any run of characters and all else is literal.
pub fn wildcard(glob: &str, text: &str) -> bool {
    let mut parts = glob.split('*');
    let Some(mut rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        let Some(at) = rest.find(part) else { return false };
        rest = &rest[at + part.len()..];
    }
    rest.ends_with(last)
}

/// The hunks of a unified diff, for a person to read. After a second it settles for longer ones.
pub fn hunks(old: &str, new: &str, context: usize) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    diff.unified_diff().context_radius(context).to_string()
}

/// The first `bytes` bytes at most, with an ellipsis if more followed.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
    }
}

/// The last `bytes` bytes at most, with an ellipsis if more came before.
pub fn tail(text: &str, bytes: usize) -> Cow<'_, str> {
    match text.len().checked_sub(bytes) {
        None | Some(0) => text.into(),
        Some(start) => format!("…{}", &text[text.ceil_char_boundary(start)..]).into(),
    }
}

/// The text on one line of at most `bytes` bytes.
pub fn one_line(text: &str, bytes: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(bytes).collect();
    clip(&words.join(" "), bytes).into_owned()
}

/// The text with everything that could steer a terminal or reorder what is shown spelt out.
pub fn inert(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// "1 file", "2 files".
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    let n = n.try_into().unwrap_or(u64::MAX);
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are: "a, b, c, d, e and 2 more".
pub fn names(all: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut all = all.into_iter();
    let first: Vec<String> = all.by_ref().take(5).map(|name| one_line(name.as_ref(), 200)).collect();
    match all.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// The candidate that `wrong` is most likely a slip for.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = clip(wrong, 200).to_lowercase();
    candidates
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&wrong, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// `30m`, `1h 30m`, `1.5s`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<std::time::Duration, String> {
    let seconds = text.trim().parse::<f64>().map(|seconds| format!("{seconds}s"));
    humantime::parse_duration(&seconds.unwrap_or_else(|_| text.trim().to_lowercase()))
        .ok()
        .filter(|time| !time.is_zero())
        .ok_or_else(|| format!("`{text}` is no length of time like 90s, 30m or 2h"))
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The ASCII character that a model is likely to type for a typographic one. Any other stays as it is.
pub fn plain_form(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn by_definition(glob: &[u8], text: &[u8]) -> bool {
        match glob.split_first() {
            None => text.is_empty(),
            Some((b'*', rest)) => (0..=text.len()).any(|skip| by_definition(rest, &text[skip..])),
            Some((c, rest)) => text.first() == Some(c) && by_definition(rest, &text[1..]),
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn wildcard_agrees_with_its_definition(glob in "[ab*]{0,6}", text in "[ab]{0,7}") {
            prop_assert_eq!(wildcard(&glob, &text), by_definition(glob.as_bytes(), text.as_bytes()));
        }

        #[test]
        fn inert_text_holds_no_control_character(text in "(?s).{0,40}") {
            prop_assert!(!inert(&text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        }

        #[test]
        fn clipping_keeps_an_end_within_the_bound(text in ".{0,20}", bytes in 0usize..30) {
            let start = clip(&text, bytes);
            let end = tail(&text, bytes);
            prop_assert!(start.len().max(end.len()) <= bytes + '…'.len_utf8());
            prop_assert!(text.starts_with(start.trim_end_matches('…')));
            prop_assert!(text.ends_with(end.trim_start_matches('…')));
        }
    }

    #[test]
    fn hunks_have_their_line_numbers_and_their_context() {
        let diff = hunks("a\nb\nc\nd\ne\nf\ng\n", "a\nb\nC\nd\ne\nf\ng\nh", 1);
        let second = "@@ -7 +7,2 @@\n g\n+h\n\\ No newline at end of file\n";
        assert_eq!(diff, format!("@@ -2,3 +2,3 @@\n b\n-c\n+C\n d\n{second}"));
        assert_eq!(hunks("same\n", "same\n", 1), "");
    }
}
