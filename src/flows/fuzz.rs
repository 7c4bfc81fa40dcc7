//! The fuzz targets for a flow's file and for its data.

use super::format::Flow;
use super::table::Table;
use super::{heal, suspect};
use std::path::Path;

/// A flow's file and, after a NUL, what an operator proposes for its first step.
pub fn flow(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (source, proposal) = text.split_once('\0').unwrap_or((&text, ""));
    let path = Path::new("flow.yaml");
    let Ok(flow) = Flow::parse(path, source) else { return };
    drop(flow.columns());
    drop(heal::proposed_steps(&flow.steps[0], proposal));
    let written = flow.to_string();
    assert_eq!(Flow::parse(path, &written).map(|again| again.to_string()).ok(), Some(written));
}

/// A CSV file or a workbook, for a flow that uses the columns `a` and `b`.
pub fn table(bytes: &[u8]) {
    let columns = ["a", "b"].map(String::from);
    let Ok(table) = Table::parse(bytes, &columns, None, None) else { return };
    assert!(columns.iter().all(|name| table.column(name).is_some()) && !table.rows.is_empty());
    assert!(suspect::rows(&table, &columns).keys().all(|row| (1..=table.rows.len()).contains(row)));
}
