//! A text file as the tools see it, and back: its encoding, its mark and the ends of its lines stay as they were.

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};
use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// After this long, lines that have not been matched count as changed.
const DIFF_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
}

#[derive(Default)]
pub struct TextFile {
    encoding: Encoding,
    /// The text as UTF-8, with no mark. A file in an encoding that no mark names has its own bytes here.
    pub body: Vec<u8>,
}

/// Why a change was not made, in words for the model.
#[derive(Debug, thiserror::Error)]
pub enum WouldDamage {
    #[error(
        "it is not UTF-8, so a change that writes `{0}` would damage it. Keep the change to ASCII, or use a command \
         that knows the file's encoding."
    )]
    Character(char),
    #[error(
        "it is not UTF-8, and several of its lines read as `{0}`, so the one to remove cannot be told. Use a command."
    )]
    LinesAlike(String),
}

impl TextFile {
    /// `None` for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let from_utf16 = |encoding: &'static encoding_rs::Encoding, units| {
            let text = encoding.decode_without_bom_handling_and_without_replacement(units)?;
            Some(text.into_owned().into_bytes())
        };
        let (encoding, body) = match bytes {
            [0xff, 0xfe, units @ ..] => (Encoding::Utf16Le, from_utf16(encoding_rs::UTF_16LE, units)?),
            [0xfe, 0xff, units @ ..] => (Encoding::Utf16Be, from_utf16(encoding_rs::UTF_16BE, units)?),
            [0xef, 0xbb, 0xbf, text @ ..] => (Encoding::Utf8WithMark, text.to_vec()),
            text => (Encoding::Utf8, text.to_vec()),
        };
        (!body.contains(&0)).then_some(Self { encoding, body })
    }

    /// The bytes of this file with another body.
    pub fn encode(&self, body: &[u8]) -> Vec<u8> {
        let to_utf16 = |bytes_of: fn(u16) -> [u8; 2]| {
            let text = String::from_utf8_lossy(body);
            [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(bytes_of).collect()
        };
        match self.encoding {
            Encoding::Utf8 => body.to_vec(),
            Encoding::Utf8WithMark => [UTF8_MARK, body].concat(),
            Encoding::Utf16Le => to_utf16(u16::to_le_bytes),
            Encoding::Utf16Be => to_utf16(u16::to_be_bytes),
        }
    }

    /// What cannot be decoded is shown as U+FFFD.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn is_unicode(&self) -> bool {
        str::from_utf8(&self.body).is_ok()
    }

    /// The bytes of this file once it says `content`. Content that has its own CRLF is taken at its word.
    pub fn rewritten(&self, content: &str) -> Result<Vec<u8>, WouldDamage> {
        let has_mark = self.encoding != Encoding::Utf8;
        let content = content.strip_prefix('\u{feff}').filter(|_| has_mark).unwrap_or(content);
        let body = match content.contains("\r\n") && self.is_unicode() {
            true => content.into(),
            false => keeping_lines(&self.body, content, usual_ending(&self.body), self.is_unicode())?,
        };
        Ok(self.encode(&body))
    }
}

/// The ending that most lines have.
pub fn usual_ending(text: &[u8]) -> &'static str {
    let all = memchr::memchr_iter(b'\n', text).count();
    let with_return = memchr::memmem::find_iter(text, b"\r\n").count();
    if 2 * with_return > all { "\r\n" } else { "\n" }
}

/// `new` as bytes. Each line that `old` has too keeps the bytes that it has there, and the others get `ending`.
pub fn keeping_lines(old: &[u8], new: &str, ending: &str, is_unicode: bool) -> Result<Vec<u8>, WouldDamage> {
    let old_bytes: Vec<&[u8]> = old.split_inclusive(|byte| *byte == b'\n').collect();
    let old_lines: Vec<String> =
        old_bytes.iter().map(|line| String::from_utf8_lossy(line).replace("\r\n", "\n")).collect();
    let new_lines: Vec<String> = new.split_inclusive('\n').map(|line| line.replace("\r\n", "\n")).collect();
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut bytes = Vec::with_capacity(new.len());
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline);
    if !is_unicode {
        let (kept, removed): (Vec<&DiffOp>, Vec<&DiffOp>) =
            steps.iter().partition(|step| step.tag() == DiffTag::Equal);
        let removed = removed.into_iter().flat_map(DiffOp::old_range);
        let removed: HashMap<&str, &[u8]> =
            removed.map(|at| (old_lines[at].trim_end(), old_bytes[at].trim_ascii_end())).collect();
        for at in kept.into_iter().flat_map(DiffOp::old_range) {
            let line = old_lines[at].trim_end();
            if removed.get(line).is_some_and(|bytes| *bytes != old_bytes[at].trim_ascii_end()) {
                return Err(WouldDamage::LinesAlike(line.into()));
            }
        }
    }
    for step in steps {
        if step.tag() == DiffTag::Equal {
            bytes.extend(old_bytes[step.old_range()].concat());
            continue;
        }
        for line in &new_lines[step.new_range()] {
            if !is_unicode && let Some(foreign) = line.chars().find(|c| !c.is_ascii()) {
                return Err(WouldDamage::Character(foreign));
            }
            bytes.extend(line.replace('\n', ending).as_bytes());
        }
    }
    Ok(bytes)
}
