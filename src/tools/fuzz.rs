//! The fuzz targets for the tools that change files, and for the one that reads a web page.

use super::text_file::TextFile;
use super::{edit, html, patch};
use serde_json::json;

/// The text to replace, its replacement and a file's content, parted by NULs.
pub fn edit(bytes: &[u8]) {
    let [old, new, content] = bytes.splitn(3, |byte| *byte == 0).collect::<Vec<_>>()[..] else { return };
    let Some(file) = TextFile::decode(content) else { return };
    assert_eq!(file.encode(&file.body), content);
    let old = String::from_utf8_lossy(old);
    let new = String::from_utf8_lossy(new);
    for all in [false, true] {
        let Ok(edit) = serde_json::from_value(json!({"old": old, "new": new, "all": all})) else { return };
        if let Ok(edited) = edit::apply(&file.body, &edit) {
            assert!(str::from_utf8(&file.body).is_err() || str::from_utf8(&edited.bytes).is_ok());
        }
    }
}

/// A patch and, after a NUL, the text that it updates.
pub fn patch(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (source, content) = text.split_once('\0').unwrap_or((&text, ""));
    for file in patch::parse(source).unwrap_or_default() {
        if let patch::Action::Update { hunks, .. } = file.action {
            drop(patch::apply(content, &hunks));
        }
    }
}

/// A fragment's name and, on the next line, a page.
pub fn web_page(bytes: &[u8]) {
    let text = html::decode(bytes, "text/html");
    let (fragment, page) = text.split_once('\n').unwrap_or(("a", &text));
    drop(html::main_content(&html::with_fragment_marked(page.into(), fragment)));
}
