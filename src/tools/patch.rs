//! The patch format that OpenAI's models are trained on: reading it, and applying its hunks to a text.

use crate::sys::text::{one_line, plain_form};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

#[derive(Debug, PartialEq)]
pub struct FilePatch {
    pub path: String,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Add(String),
    Delete,
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// Lines that come before it, such as that of its class and that of its method.
    anchors: Vec<String>,
    lines: Vec<Line>,
    ends_file: bool,
}

#[derive(Debug, PartialEq)]
enum Line {
    Kept(String),
    Removed(String),
    Added(String),
}

/// Why a patch was not applied, in words for the model.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PatchError {
    #[error("A patch starts with `{BEGIN}`, names at least one file, and ends with `{END}`.")]
    NoEnvelope,
    #[error(
        "Line {number} of the patch is not understood: `{line}`. A file starts with `*** Add File: PATH`, \
         `*** Update File: PATH` or `*** Delete File: PATH`, and each of its lines with a space, `-` or `+`."
    )]
    BadLine { number: usize, line: String },
    #[error("these lines were not found, in this order, after those of the hunk before:\n{0}")]
    NotFound(String),
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch>, PatchError> {
    let lines: Vec<&str> = patch.lines().collect();
    let begin = lines.iter().position(|line| line.trim() == BEGIN).ok_or(PatchError::NoEnvelope)?;
    let end = lines.iter().rposition(|line| line.trim() == END).ok_or(PatchError::NoEnvelope)?;
    let mut files: Vec<FilePatch> = Vec::new();
    for (index, line) in lines.iter().enumerate().take(end).skip(begin + 1) {
        if let Some(file) = header(line) {
            files.push(file);
        } else if !files.last_mut().map_or(line.is_empty(), |file| file.action.take(line)) {
            return Err(PatchError::BadLine { number: index + 1, line: one_line(line, 100) });
        }
    }
    if files.is_empty() { Err(PatchError::NoEnvelope) } else { Ok(files) }
}

fn header(line: &str) -> Option<FilePatch> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let action = match verb {
        "Add" => Action::Add(String::new()),
        "Delete" => Action::Delete,
        "Update" => Action::Update { move_to: None, hunks: Vec::new() },
        _ => return None,
    };
    Some(FilePatch { path: path.trim().into(), action })
}

impl Action {
    /// Takes the next line of the patch. Returns whether it belongs here.
    fn take(&mut self, line: &str) -> bool {
        match self {
            Self::Delete => return line.is_empty(),
            Self::Add(content) => match line.strip_prefix('+') {
                Some(text) => content.extend([text, "\n"]),
                None => return line.is_empty(),
            },
            Self::Update { move_to, hunks } => match line.strip_prefix("*** Move to:") {
                Some(path) => *move_to = Some(path.trim().into()),
                None => return add_to_hunks(hunks, line),
            },
        }
        true
    }
}

fn add_to_hunks(hunks: &mut Vec<Hunk>, line: &str) -> bool {
    if hunks.last().is_none_or(|hunk| line.starts_with("@@") && !hunk.lines.is_empty()) {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return false };
    if let Some(anchor) = line.strip_prefix("@@") {
        // The line numbers of a unified diff are no anchor.
        let anchor = anchor.split_once("@@").map_or(anchor, |(_, after)| after).trim();
        hunk.anchors.extend((!anchor.is_empty()).then(|| anchor.into()));
        return true;
    }
    match line.split_at_checked(1) {
        _ if line.trim_end() == "*** End of File" => hunk.ends_file = true,
        _ if line.is_empty() => hunk.lines.push(Line::Kept(String::new())),
        Some((" ", text)) => hunk.lines.push(Line::Kept(text.into())),
        Some(("-", text)) => hunk.lines.push(Line::Removed(text.into())),
        Some(("+", text)) => hunk.lines.push(Line::Added(text.into())),
        _ => return false,
    }
    true
}

/// The text with the hunks applied in order, and with `\n` as its line ending. Lines that are kept stay as the text
/// has them, however the patch spelt them.
pub fn apply(text: &str, hunks: &[Hunk]) -> Result<String, PatchError> {
    let lines: Vec<&str> = text.lines().collect();
    let mut patched: Vec<&str> = Vec::new();
    let mut done = 0;
    let mut entered: &[String] = &[];
    for hunk in hunks {
        let (start, changes) = hunk.locate(&lines, done, entered)?;
        if !hunk.anchors.is_empty() {
            entered = &hunk.anchors;
        }
        patched.extend(&lines[done..start]);
        done = start;
        for line in changes {
            match line {
                Line::Added(text) => patched.push(text),
                Line::Removed(_) => done += 1,
                Line::Kept(_) => {
                    patched.push(lines[done]);
                    done += 1;
                }
            }
        }
    }
    patched.extend(&lines[done..]);
    let ends_line = !patched.is_empty() && (text.is_empty() || text.ends_with('\n'));
    Ok(patched.join("\n") + if ends_line { "\n" } else { "" })
}

impl Hunk {
    pub fn old_text(&self) -> String {
        old_lines(&self.lines).join("\n")
    }

    pub fn new_text(&self) -> String {
        let lines = self.lines.iter().filter_map(|line| match line {
            Line::Kept(text) | Line::Added(text) => Some(text.as_str()),
            Line::Removed(_) => None,
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// The line at which it applies, at or after `from`, and its own lines. An earlier hunk has `entered` some
    /// anchors, and two hunks in one class may both name it.
    fn locate(
        &self,
        lines: &[&str],
        mut from: usize,
        entered: &[String],
    ) -> Result<(usize, &[Line]), PatchError> {
        let mut after_anchor = None;
        for anchor in &self.anchors {
            let first = after_anchor.unwrap_or(from);
            let partly = || (first..lines.len()).find(|at| lines[*at].contains(anchor.as_str()));
            match find(lines, &[anchor], first, false).or_else(partly) {
                Some(at) => {
                    from = at;
                    after_anchor = Some(at + 1);
                }
                None if entered.contains(anchor) => {}
                None => return Err(PatchError::NotFound(anchor.clone())),
            }
        }
        // An empty line before the next hunk or file may be mere spacing.
        let spacing = self.lines.iter().rev().take_while(|line| **line == Line::Kept(String::new())).count();
        for changes in [&self.lines[..], &self.lines[..self.lines.len() - spacing]] {
            let wanted = old_lines(changes);
            if wanted.is_empty() {
                return Ok((after_anchor.filter(|_| !self.ends_file).unwrap_or(lines.len()), changes));
            } else if let Some(start) = find(lines, &wanted, from, self.ends_file) {
                return Ok((start, changes));
            }
        }
        let wanted: Vec<&str> = old_lines(&self.lines).into_iter().take(12).collect();
        Err(PatchError::NotFound(wanted.join("\n")))
    }
}

fn old_lines(changes: &[Line]) -> Vec<&str> {
    let old = changes.iter().filter_map(|line| match line {
        Line::Kept(text) | Line::Removed(text) => Some(text.as_str()),
        Line::Added(_) => None,
    });
    old.collect()
}

/// The first place with these lines: exactly, or else but for blanks at their ends and typographic characters.
fn find(lines: &[&str], wanted: &[&str], from: usize, at_end: bool) -> Option<usize> {
    let last = lines.len().checked_sub(wanted.len())?;
    let first = if at_end { last.max(from) } else { from };
    let likenesses: [fn(&str, &str) -> bool; 3] = [
        |line, wanted| line == wanted,
        |line, wanted| line.trim_end() == wanted.trim_end(),
        |line, wanted| line.trim().chars().map(plain_form).eq(wanted.trim().chars().map(plain_form)),
    ];
    likenesses.into_iter().find_map(|is_like| {
        (first..=last).find(|at| lines[*at..].iter().zip(wanted).all(|(line, wanted)| is_like(line, wanted)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::{seeded, text};
    use proptest::prelude::*;

    fn patched(text: &str, hunks: &str) -> Result<String, PatchError> {
        let files = parse(&format!("{BEGIN}\n*** Update File: a\n{hunks}\n{END}"))?;
        let Action::Update { hunks, .. } = &files[0].action else { unreachable!() };
        apply(text, hunks)
    }

    #[test]
    fn anchors_pick_among_equal_lines() {
        let text = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n";
        let changed = patched(text, "@@ class B:\n@@ def f():\n-    x\n+    y").unwrap();
        assert_eq!(changed, "class A:\n  def f():\n    x\nclass B:\n  def f():\n    y\n");
    }

    #[test]
    fn hunks_that_are_out_of_order_are_refused() {
        let text = "def a():\n  x\ndef b():\n  x\ndef c():\n  x\n";
        let changed = patched(text, "@@ def b():\n-  x\n+  y\n@@ def a():\n-  x\n+  z");
        assert_eq!(changed, Err(PatchError::NotFound("def a():".into())));
    }

    #[test]
    fn two_hunks_may_name_one_anchor() {
        let changed = patched("class A:\n  x\n  y\n", "@@ class A:\n-  x\n+  1\n@@ class A:\n-  y\n+  2");
        assert_eq!(changed.unwrap(), "class A:\n  1\n  2\n");
    }

    #[test]
    fn a_kept_line_stays_as_the_file_has_it() {
        assert_eq!(patched("it’s  \nb", " it's\n-b\n+c").unwrap(), "it’s  \nc");
    }

    #[test]
    fn a_hunk_at_the_end_of_the_file_takes_the_last_match() {
        assert_eq!(patched("x\nx\n", "-x\n+y\n*** End of File").unwrap(), "x\ny\n");
    }

    #[test]
    fn a_patch_that_was_cut_short_is_refused() {
        assert_eq!(parse("*** Begin Patch\n*** Add File: a\n+x"), Err(PatchError::NoEnvelope));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_diff_with_whole_context_gives_the_new_text(old in "([abc]\n){1,8}", new in "([abc]\n){1,8}") {
            prop_assume!(old != new);
            prop_assert_eq!(patched(&old, text::hunks(&old, &new, 9).trim_end()).unwrap(), new);
        }

        #[test]
        fn no_patch_panics(text in "[ab \n]{0,10}", hunks in "([-+ ][ab]?\n|@@ ?[ab]?\n|\n|é\n){0,8}") {
            drop(patched(&text, &hunks));
        }
    }
}
