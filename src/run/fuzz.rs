//! The fuzz target for the prose of a model or a user.

use super::answer::is_call_as_text;
use super::commit_message::commit_message;
use crate::protocol::RunResult;
use crate::sys::Secrets;
use serde_json::json;

/// As a reply that may hold a call, and as the task and the summary of a commit.
pub fn prose(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    is_call_as_text(&text, &["read"]);
    let result = json!({
        "version": 1, "run": "r", "status": "success", "verified": false, "summary": text,
        "changed_files": [], "checks": [], "subtasks": [], "warnings": [], "usage": crate::protocol::Usage::default(),
    });
    let result: RunResult = serde_json::from_value(result).expect("a result of the first format");
    let message = commit_message(&text, &result, &Secrets::default());
    assert!(!message.contains('\0') && !message.contains("\n---"));
}
