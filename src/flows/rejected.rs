//! The file of rows that failed. A spreadsheet takes each of its cells as text, and a replay reads them as they were.

use super::report::{Case, RowStatus};
use super::table::{Line, Table};
use std::borrow::Cow;
use std::path::Path;

/// The column that is added, by which such a file is known.
const REASON: &str = "rejected because";

/// A replay of this file has its own results, so only a person can keep such a row from going in twice.
const UNCONFIRMED: &str = "\nUnconfirmed: the application may have this row. Look before you enter it again.";

/// What makes a spreadsheet compute a cell, in ASCII and in full width.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn save(path: &Path, table: &Table, cases: &[Case]) -> std::io::Result<()> {
    std::fs::write(path, encode(table, cases)?)
}

fn encode(table: &Table, cases: &[Case]) -> std::io::Result<Vec<u8>> {
    // A spreadsheet needs the BOM to take it as UTF-8.
    let mut writer =
        csv::WriterBuilder::new().delimiter(table.delimiter).from_writer("\u{feff}".as_bytes().to_vec());
    let columns = (0..table.header.len()).filter(|column| table.header[*column] != REASON);
    let mut write =
        |cells: Vec<&str>| writer.write_record(cells.into_iter().map(|cell| escape(cell).into_owned()));
    write(columns.clone().map(|column| table.header[column].as_str()).chain([REASON]).collect())?;
    for case in cases.iter().filter(|case| case.status == RowStatus::Failed) {
        let Some((row, error)) = case.row.zip(case.error.as_deref()) else { continue };
        let reason = format!("{error}{}", if case.unconfirmed { UNCONFIRMED } else { "" });
        write(columns.clone().map(|column| table.rows[row - 1].cell(column)).chain([&*reason]).collect())?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// Undoes the escaping, if these are the lines of a file of rejected rows.
pub fn restore(lines: &mut [Line]) {
    if lines.first().is_some_and(|header| header.cells.iter().any(|cell| cell == REASON)) {
        for cell in lines.iter_mut().flat_map(|line| &mut line.cells) {
            if cell.strip_prefix('\'').is_some_and(needs_escape) {
                cell.remove(0);
            }
        }
    }
}

fn escape(cell: &str) -> Cow<'_, str> {
    if needs_escape(cell) { format!("'{cell}").into() } else { cell.into() }
}

/// A cell that only looks escaped is escaped too, so that the two can be told apart. A signed number is no formula.
fn needs_escape(cell: &str) -> bool {
    let value = cell.trim_start_matches('\'').trim_start();
    let is_number = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.' || c == ',');
    value.starts_with(FORMULA_SIGNS) && !value.strip_prefix(['+', '-']).is_some_and(is_number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    #[test]
    fn only_formulas_are_escaped() {
        let cells = ["=1+1", " @SUM(A1)", "-2+3", "'=1", "-2.5", "a=b", "'tis"];
        assert_eq!(cells.map(escape), ["'=1+1", "' @SUM(A1)", "'-2+3", "''=1", "-2.5", "a=b", "'tis"]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_rejected_row_replays_as_it_was(cells in ["['=+@ \t,1a-]{0,5}1", "['=+@ \t,1a-]{0,6}"]) {
            let header = vec!["=a".to_owned(), "b".to_owned()];
            let rows = vec![Line { cells: cells.to_vec(), ..Line::default() }];
            let table = Table { header: header.clone(), rows, sheet: None, delimiter: b',' };
            let failed = Case { row: Some(1), status: RowStatus::Failed, error: Some("=why".into()), ..Case::default() };
            let file = tempfile::NamedTempFile::new().unwrap();
            save(file.path(), &table, &[failed]).unwrap();

            let saved = csv::ReaderBuilder::new().has_headers(false).from_path(file.path()).unwrap();
            for record in saved.into_records() {
                prop_assert!(!record.unwrap().iter().any(|cell| cell.trim_start().starts_with(['=', '@'])));
            }
            let replayed = Table::read(file.path(), &header, None, None).unwrap();
            prop_assert_eq!(&replayed.rows[0].cells[..2], &cells[..]);
        }
    }
}
