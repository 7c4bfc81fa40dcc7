//! The fuzz target for a batch's files.

use super::record::Record;
use super::task::is_safe;
use super::{Shard, file, report, template};
use std::path::Path;

/// The same text as a task file in either format, as a template's items, as a shard, and as a line of results.
pub fn tasks(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for name in ["tasks.yaml", "tasks.jsonl"] {
        if let Ok(file) = file::parse(Path::new(name), &text) {
            assert!(!file.entries.is_empty() && file.checks.iter().all(|check| !check.trim().is_empty()));
        }
    }
    let items: Vec<String> = text.lines().map(Into::into).collect();
    assert!(template::slugs(&items).iter().all(|slug| is_safe(slug)));
    if let Ok(shard) = text.parse::<Shard>() {
        assert_eq!(shard.selects(&[vec![], vec![0]]).len(), 2);
    }
    if let Ok(record) = serde_json::from_str::<Record>(&text) {
        assert!(report::junit("fuzz", [&record]).is_ok());
        report::markdown(&[&record], &[]);
    }
}
