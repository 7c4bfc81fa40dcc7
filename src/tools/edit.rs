//! Replacing text in a file's bytes. Whatever is not replaced stays exactly as it was.

use super::read::split_number;
use super::text_file::{WouldDamage, keeping_lines};
use crate::sys::text::{clip, count, plain_form};
use memchr::memmem;
use serde::Deserialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use std::ops::Range;
use std::time::{Duration, Instant};

#[derive(Deserialize)]
pub struct Edit {
    old: String,
    new: String,
    #[serde(default)]
    all: bool,
}

#[derive(Debug)]
pub struct Edited {
    pub bytes: Vec<u8>,
    /// The number of the first line that it changed, and what else the model should know.
    pub place: String,
}

/// Why an edit was not made, in words for the model.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("`old` and `new` are the same, so nothing would change.")]
    NoChange,
    #[error("`old` is empty. Give the text to replace, or use `write` for a whole file.")]
    EmptyOld,
    #[error(
        "it is not UTF-8, so `old` must be ASCII and must not start right after a character that is not."
    )]
    UnknownCharacter,
    #[error(transparent)]
    WouldDamage(#[from] WouldDamage),
    #[error("`old` was not found.{hint}")]
    NotFound { hint: String },
    #[error("`old` matches {places} places. Add surrounding lines to pick one, or set `all`.{lines}")]
    Ambiguous { places: usize, lines: String },
    #[error(
        "`old` matches {places} places if white space is ignored. Add surrounding lines to pick one.{lines}"
    )]
    LooselyAmbiguous { places: usize, lines: String },
}

/// `body` is that of a [`TextFile`](super::text_file::TextFile).
pub fn apply(body: &[u8], edit: &Edit) -> Result<Edited, EditError> {
    let old = edit.old.replace("\r\n", "\n");
    let new = edit.new.replace("\r\n", "\n");
    let outcome = replace(body, &old, &new, edit.all);
    let unnumbered = without_numbers(&old);
    match outcome {
        Err(EditError::NotFound { .. }) if unnumbered != old => {
            replace(body, &unnumbered, &without_numbers(&new), edit.all)
        }
        outcome => outcome,
    }
}

/// A model may copy the numbers that `read` puts before every tenth line.
fn without_numbers(text: &str) -> String {
    text.split_inclusive('\n').map(|line| split_number(line).map_or(line, |(_, text)| text)).collect()
}

fn replace(body: &[u8], old: &str, new: &str, all: bool) -> Result<Edited, EditError> {
    if old == new {
        return Err(EditError::NoChange);
    }
    if old.is_empty() {
        return Err(EditError::EmptyOld);
    }
    let is_unicode = str::from_utf8(body).is_ok();
    let exact = Normalized::new(body, false).find(old.as_bytes(), all);
    let loose = exact.is_empty();
    let matches = if loose { find_loosely(body, old) } else { exact };
    let Some(first) = matches.first() else {
        return Err(match !is_unicode && !old.is_ascii() {
            true => EditError::UnknownCharacter,
            false => EditError::NotFound { hint: nearest_lines(body, old) },
        });
    };
    if matches.len() > 1 && (loose || !all) {
        return Err(ambiguous(body, &matches, loose));
    }
    // In Shift JIS and GBK, a byte from `@` up can be the second of a character.
    let may_split = |range: &Range<usize>| {
        body[..range.start].last().is_some_and(|last| !last.is_ascii()) && body[range.start] >= b'@'
    };
    if !is_unicode && matches.iter().any(may_split) {
        return Err(EditError::UnknownCharacter);
    }

    let found = String::from_utf8_lossy(&body[first.clone()]);
    let new = if loose { with_typography_of(&found, &reindent(&found, old, new)) } else { new.into() };
    let mut bytes = Vec::with_capacity(body.len());
    let mut done = 0;
    for (range, ending) in matches.iter().zip(line_endings(body, &matches)) {
        bytes.extend(&body[done..range.start]);
        bytes.extend(keeping_lines(&body[range.clone()], &new, ending, is_unicode)?);
        done = range.end;
    }
    bytes.extend(&body[done..]);
    let line = line_at(body, first.start);
    let place = match matches.len() - 1 {
        0 if loose => format!("{line} (the file's white space and quotes were kept)"),
        0 => line.to_string(),
        more => format!("{line} and {}", count(more, "more place")),
    };
    Ok(Edited { bytes, place })
}

/// `new`, with the typographic characters of `found` wherever it has their plain forms in their place.
fn with_typography_of(found: &str, new: &str) -> String {
    let found: Vec<char> = found.chars().collect();
    let plain: Vec<char> = found.iter().copied().map(plain_form).collect();
    if plain == found {
        return new.into();
    }
    let new: Vec<char> = new.chars().collect();
    let deadline = Some(Instant::now() + Duration::from_secs(1));
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &plain, &new, deadline);
    let text = steps.iter().flat_map(|step| match step.tag() {
        DiffTag::Equal => &found[step.old_range()],
        _ => &new[step.new_range()],
    });
    text.collect()
}

/// The plain form of the typographic character that `text` starts with, and how many bytes that has.
fn typographic(text: &[u8]) -> Option<(Option<u8>, usize)> {
    let c = text[..text.len().min(3)].utf8_chunks().next()?.valid().chars().next()?;
    (plain_form(c) != c).then(|| (u8::try_from(plain_form(c)).ok(), c.len_utf8()))
}

/// Text with its line ends made `\n` and, if `loose`, its typographic characters made plain and its blanks
/// made one space, or none at the ends of lines.
struct Normalized {
    bytes: Vec<u8>,
    /// Where each byte of the view starts in the original, and where the original ends.
    origin: Vec<u32>,
}

impl Normalized {
    fn new(text: &[u8], loose: bool) -> Self {
        let mut view = Self { bytes: Vec::new(), origin: Vec::new() };
        let mut at = 0;
        while at < text.len() {
            let blanks = if loose { text[at..].iter().take_while(|byte| is_blank(byte)).count() } else { 0 };
            let (byte, length) = match &text[at + blanks..] {
                [] | [b'\n', ..] | [b'\r', b'\n', ..] if blanks > 0 => (None, blanks),
                _ if blanks > 0 => (view.bytes.last().filter(|last| **last != b'\n').map(|_| b' '), blanks),
                [b'\r', b'\n', ..] => (Some(b'\n'), 2),
                rest if loose && !text[at].is_ascii() => typographic(rest).unwrap_or((Some(text[at]), 1)),
                _ => (Some(text[at]), 1),
            };
            view.origin.extend(byte.map(|_| at as u32));
            view.bytes.extend(byte);
            at += length;
        }
        view.origin.push(at as u32);
        view
    }

    /// Matches that overlap make a single replacement ambiguous, so they count unless all are to be replaced.
    fn find(&self, needle: &[u8], replace_all: bool) -> Vec<Range<usize>> {
        let mut starts: Vec<usize> = memmem::find_iter(&self.bytes, needle).collect();
        if let ([only], false) = (&starts[..], replace_all) {
            starts.extend(memmem::find(&self.bytes[only + 1..], needle).map(|next| only + 1 + next));
        }
        starts
            .into_iter()
            .map(|start| self.origin[start] as usize..self.origin[start + needle.len()] as usize)
            .collect()
    }
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Each match takes in the indentation of its first line if it starts that line, and no blanks at its end.
fn find_loosely(text: &[u8], old: &str) -> Vec<Range<usize>> {
    let needle = Normalized::new(old.as_bytes(), true).bytes;
    if needle.trim_ascii().is_empty() {
        return Vec::new();
    }
    let whole = |range: Range<usize>| {
        let indent = range.start - text[..range.start].iter().rev().take_while(|byte| is_blank(byte)).count();
        let starts_line = indent == 0 || text[indent - 1] == b'\n';
        let end = range.end - text[range.clone()].iter().rev().take_while(|byte| is_blank(byte)).count();
        // An `old` that is indented was meant to start a line.
        let fits = starts_line || indent < range.start || !old.starts_with([' ', '\t']);
        // One that ends in a blank was meant to end a word.
        let ends_word = old.trim_end_matches([' ', '\t']).ends_with('\n')
            || !old.ends_with([' ', '\t'])
            || text.get(end).is_none_or(u8::is_ascii_whitespace);
        (fits && ends_word && str::from_utf8(&text[range.clone()]).is_ok())
            .then_some(if starts_line { indent } else { range.start }..end)
    };
    Normalized::new(text, true).find(&needle, false).into_iter().filter_map(whole).collect()
}

/// Gives `new` the white space of the file, which has `found` where the model wrote `old`.
fn reindent(found: &str, old: &str, new: &str) -> String {
    fn indent(line: &str) -> &str {
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }
    let pairs = old.split('\n').zip(found.split('\n').map(|line| line.trim_end_matches('\r')));
    let pairs: Vec<(&str, &str)> = pairs.filter(|(written, _)| !written.trim().is_empty()).collect();
    let indents = || pairs.iter().map(|(written, real)| (indent(written), indent(real)));
    // How many of the model's spaces stand for one of the file's tabs.
    let tab = indents().find(|(written, real)| written.starts_with(' ') && real.starts_with('\t'));
    let tab = tab.map(|(written, real)| " ".repeat((written.len() / real.len()).max(1)));
    let spaces = indents().find(|(written, real)| written.starts_with('\t') && real.starts_with(' '));
    let spaces = spaces.map(|(written, real)| " ".repeat((real.len() / written.len()).max(1)));
    let line = |line: &str| {
        if let Some((_, real)) = pairs.iter().find(|(written, _)| *written == line) {
            return real.to_string();
        }
        let known = indents()
            .filter(|(written, _)| line.starts_with(written))
            .max_by_key(|(written, _)| written.len());
        let (written, real) = known.unwrap_or_default();
        let deeper = &indent(line)[written.len()..];
        let deeper = match (&tab, &spaces) {
            (Some(tab), _) => deeper.replace(tab, "\t"),
            (_, Some(spaces)) => deeper.replace('\t', spaces),
            _ => deeper.into(),
        };
        if line.trim().is_empty() {
            String::new()
        } else {
            format!("{real}{deeper}{}", &line[indent(line).len()..])
        }
    };
    new.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// For each match, the ending of its first line; or, on the last line, of the one before.
fn line_endings(text: &[u8], matches: &[Range<usize>]) -> Vec<&'static str> {
    let mut ends = memchr::memchr_iter(b'\n', text).peekable();
    let last = memchr::memrchr(b'\n', text);
    let ending = |range: &Range<usize>| {
        while ends.next_if(|end| *end < range.start).is_some() {}
        if ends.peek().copied().or(last).is_some_and(|end| text[..end].ends_with(b"\r")) {
            "\r\n"
        } else {
            "\n"
        }
    };
    matches.iter().map(ending).collect()
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..offset]).count()
}

/// The lines with these numbers.
fn numbered(text: &[u8], wanted: impl Fn(usize) -> bool) -> String {
    let lines = (1..).zip(text.split(|byte| *byte == b'\n')).filter(|(number, _)| wanted(*number));
    lines
        .map(|(number, line)| format!("\n{number}|{}", clip(String::from_utf8_lossy(line).trim_end(), 300)))
        .collect()
}

fn ambiguous(text: &[u8], matches: &[Range<usize>], loose: bool) -> EditError {
    let numbers: Vec<usize> = matches.iter().take(10).map(|range| line_at(text, range.start)).collect();
    let places = matches.len();
    let lines = numbered(text, |number| numbers.contains(&number));
    if loose { EditError::LooselyAmbiguous { places, lines } } else { EditError::Ambiguous { places, lines } }
}

/// The part of the file that is most like `old`, going by its longest lines.
fn nearest_lines(text: &[u8], old: &str) -> String {
    let mut probes: Vec<(usize, &str)> = old.lines().map(str::trim).enumerate().collect();
    probes.sort_by_key(|(_, line)| std::cmp::Reverse(line.len()));
    let content = String::from_utf8_lossy(text);
    let lines: Vec<&str> = content.lines().take(20_000).map(str::trim).collect();
    let similarity = |start: &usize| -> f64 {
        let of_probe = |(offset, probe): &(usize, &str)| {
            lines
                .get(start + offset)
                .map_or(0.0, |line| strsim::sorensen_dice(&clip(line, 120), &clip(probe, 120)))
        };
        probes.iter().take(3).map(of_probe).sum::<f64>() / probes.len().min(3) as f64
    };
    match (0..lines.len()).rev().map(|start| (similarity(&start), start)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((similarity, start)) if similarity > 0.3 => {
            format!(
                " The nearest lines are:{}",
                numbered(text, |number| (start..=start + 1 + probes.len().min(20)).contains(&number))
            )
        }
        _ => " Read the file again, and copy the text without its line numbers.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn edit(content: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<u8>, EditError> {
        apply(content, &Edit { old: old.into(), new: new.into(), all }).map(|edited| edited.bytes)
    }

    #[track_caller]
    fn check(content: &str, old: &str, new: &str, expected: &str) {
        assert_eq!(String::from_utf8(edit(content.as_bytes(), old, new, false).unwrap()).unwrap(), expected);
    }

    #[test]
    fn the_file_keeps_its_endings_and_indentation() {
        check("a\r\nb\r\n", "a\nb", "x\ny", "x\r\ny\r\n");
        check("a\nb\r\nc", "b", "b\nb2", "a\nb\r\nb2\r\nc");
        check(
            "f:\n\tif a:\n\t\tb\n",
            "    if a:\n        b",
            "    if a:\n        if c:\n            b",
            "f:\n\tif a:\n\t\tif c:\n\t\t\tb\n",
        );
        check("    a\n    b\n    c\n", "\ta\n\tb\n", "\ta\n\t\tx\n", "    a\n        x\n    c\n");
        check("  a = 1  \n  b\t= 2\n", "a = 1\nb = 2", "a = 3\nb = 2", "  a = 3\n  b\t= 2\n");
        check("x(a,\tb) \n", "a, b", "b, a", "x(b, a) \n");
        assert_eq!(edit(b"caf\xe9 one", "one", "two", false).unwrap(), b"caf\xe9 two");
    }

    #[test]
    fn a_line_that_cannot_be_told_from_its_neighbour_is_not_removed() {
        let refusal = keeping_lines(b"B\xe4r\nB\xf6r\n", "B\u{fffd}r\n", "\n", false).unwrap_err();
        assert!(matches!(refusal, WouldDamage::LinesAlike(_)));
    }

    #[test]
    fn typographic_characters_match_their_plain_forms_and_stay() {
        check("say “it’s 1\u{a0}km”\n", "\"it's 1 km\"", "\"it's 2 km\"", "say “it’s 2\u{a0}km”\n");
    }

    #[test]
    fn a_line_number_that_was_copied_from_read_is_left_out() {
        check("a\nb\n", "a\n10|b", "c\n10|b", "c\nb\n");
    }

    #[test]
    fn a_refusal_shows_the_matches_or_the_nearest_lines() {
        let refusal =
            |content: &str, old, new| edit(content.as_bytes(), old, new, false).unwrap_err().to_string();
        assert!(refusal("a = 1\nb\na = 1\n", "a = 1", "c").ends_with("set `all`.\n1|a = 1\n3|a = 1"));
        assert!(refusal("aaa", "aa", "b").contains("2 places"));
        assert!(refusal("\ta b\n\ta  b\n", "    a b", "c").contains("if white space is ignored"));
        assert!(
            refusal("x\ny\nreturn total + 1\nz\n", "return totals + 1", "c").contains("\n3|return total + 1")
        );
        assert!(refusal("x = 10\n", "x = 1 ", "x = 2 ").contains("not found"));
        assert!(refusal("print(a)\n", "int ", "long ").contains("not found"));
        assert!(refusal("a", "a", "a").contains("the same"));
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn replacing_all_agrees_with_the_library_under_either_ending(
            content in "\n[ab \n]{0,16}", old in "[ab\n]{1,3}", new in "[xy\n]{0,3}", crlf: bool,
        ) {
            prop_assume!(content.contains(&old) && old != new);
            let saved = |text: &str| if crlf { text.replace('\n', "\r\n") } else { text.into() }.into_bytes();
            prop_assert_eq!(edit(&saved(&content), &old, &new, true).unwrap(), saved(&content.replace(&old, &new)));
        }

        #[test]
        fn no_edit_panics_or_touches_the_ends(content in "[aé \t\r\n]{0,12}", old in "[aé \t\n]{0,5}", new in "[bü \t\n]{0,6}") {
            if let Ok(bytes) = edit(format!("<{content}>").as_bytes(), &old, &new, false) {
                let text = String::from_utf8(bytes).unwrap();
                prop_assert!(text.starts_with('<') && text.ends_with('>'));
            }
        }
    }
}
