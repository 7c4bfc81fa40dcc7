//! The cells of an xlsx workbook, as a person would type them.

use super::hidden_rows;
use super::table::{Line, MAX_CELLS, too_many_cells};
use crate::protocol::Problem;
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use regex::Regex;
use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;
use std::sync::LazyLock;

type Book<'a> = Xlsx<Cursor<&'a [u8]>>;

/// The longest number format that a spreadsheet takes.
const MAX_FORMAT_BYTES: usize = 255;

/// What a number format only prints: a quoted text, an escaped character, padding, a colour or a currency.
static LITERALS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|[\\_*].|\[[^\]]*\]"#).expect("a valid pattern"));

fn unreadable(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("it cannot be read as a workbook: {error}."), "Save it as xlsx or CSV.")
}

/// The sheet of that name, or else every visible one.
pub fn sheets(bytes: &[u8], wanted: Option<&str>) -> Result<Vec<(String, Vec<Line>)>, Problem> {
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let meant = book.sheets_metadata().iter().filter(|sheet| match wanted {
        Some(wanted) => sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase(),
        None => sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
    });
    let names: Vec<String> = meant.map(|sheet| sheet.name.clone()).collect();
    if let Some(wanted) = wanted.filter(|_| names.is_empty()) {
        let fix = format!("Give --sheet one of: {}.", book.sheet_names().join(", "));
        return Err(Problem::new(format!("it has no sheet `{wanted}`."), fix));
    }
    let mut room = MAX_CELLS;
    names.into_iter().map(|name| lines(&mut book, &name, &mut room).map(|lines| (name, lines))).collect()
}

pub fn mark_hidden(bytes: &[u8], sheet: &str, lines: &mut [Line]) -> Result<(), Problem> {
    if !lines.is_empty() {
        let hidden = hidden_rows::of(bytes, sheet).map_err(unreadable)?;
        lines.iter_mut().for_each(|line| line.hidden = hidden.contains(&line.number));
    }
    Ok(())
}

/// Cell by cell, since one stray cell far down would make a whole range huge.
fn lines(book: &mut Book<'_>, sheet: &str, room: &mut usize) -> Result<Vec<Line>, Problem> {
    let formulas = formulas(book, sheet)?;
    let mut reader = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let mut lines: BTreeMap<u32, Line> = BTreeMap::new();
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(unreadable)? {
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let format = format.map_or("", |format| &format.format_code);
        let value = match cell.get_value() {
            // A program that wrote the file has left it to a spreadsheet to work this out.
            DataRef::Empty if formulas.contains(&cell.get_position()) => {
                Err("a formula with no result".into())
            }
            DataRef::Empty => continue,
            DataRef::Error(error) => Err(error.to_string()),
            DataRef::Int(whole) => Ok(number(*whole as f64, format)),
            DataRef::Float(value) => Ok(number(*value, format)),
            DataRef::Bool(flag) => Ok(flag.to_string().to_uppercase()),
            DataRef::DateTime(moment) => Ok(date(moment)),
            DataRef::SharedString(text) => Ok(text.to_string()),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                Ok(text.clone())
            }
        };
        let row = cell.get_position().0;
        let column = cell.get_position().1 as usize;
        let line = lines.entry(row).or_insert_with(|| Line { number: row as usize + 1, ..Line::default() });
        let more = (column + 1).saturating_sub(line.cells.len());
        *room = room.checked_sub(more).ok_or_else(too_many_cells)?;
        line.cells.resize(line.cells.len() + more, String::new());
        line.broken.extend(value.is_err().then_some(column));
        line.cells[column] = value.unwrap_or_else(|error| error);
    }
    Ok(lines.into_values().collect())
}

fn formulas(book: &mut Book<'_>, sheet: &str) -> Result<HashSet<(u32, u32)>, Problem> {
    let mut reader = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let mut places = HashSet::new();
    while let Some(cell) = reader.next_formula().map_err(unreadable)? {
        places.extend((!cell.get_value().is_empty()).then(|| cell.get_position()));
        if places.len() > MAX_CELLS {
            return Err(too_many_cells());
        }
    }
    Ok(places)
}

/// The zeros and the percent sign that a format shows are kept. Nothing is rounded away or grouped.
fn number(value: f64, format: &str) -> String {
    let format = LITERALS.replace_all(format, "");
    let format = crate::sys::text::clip(format.split(';').next().unwrap_or_default(), MAX_FORMAT_BYTES);
    let percent = format.contains('%');
    let value = if percent { value * 100.0 } else { value };
    // Spreadsheets keep 15 digits; what follows is the noise of binary fractions.
    let digits = format!("{:.14e}", value.abs()).parse().unwrap_or(value.abs()).to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let places = format.split_once('.').map_or(0, |(_, end)| end.bytes().take_while(|c| *c == b'0').count());
    let places = if format.contains("E+") { 0 } else { places };
    let width = if format.bytes().all(|c| c == b'0') { format.len() } else { 0 };
    let sign = if value < 0.0 { "-" } else { "" };
    let point = if places.max(fraction.len()) > 0 { "." } else { "" };
    format!("{sign}{whole:0>width$}{point}{fraction:0<places$}{}", if percent { "%" } else { "" })
}

fn date(moment: &ExcelDateTime) -> String {
    let seconds = (moment.as_f64().abs() * 86_400.0).round() as u64;
    let clock = |seconds: u64| match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (hours, minutes, 0) => format!("{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{hours:02}:{minutes:02}:{seconds:02}"),
    };
    if moment.is_duration() || seconds < 86_400 {
        return format!("{}{}", if moment.as_f64() < 0.0 { "-" } else { "" }, clock(seconds));
    }
    let (year, month, day, ..) = moment.to_ymd_hms_milli();
    let time = Some(seconds % 86_400).filter(|time| *time > 0).map(|time| format!(" {}", clock(time)));
    format!("{year:04}-{month:02}-{day:02}{}", time.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_a_person_would_type_them() {
        for (value, format, expected) in [
            (3.0, "General", "3"),
            (0.1 + 0.2, "General", "0.3"),
            (4006381333931.0, "General", "4006381333931"),
            (7.0, "000", "007"),
            (-1234.5, "#,##0.00 \"p.a.\";[Red]0", "-1234.50"),
            (1.239, "0.00", "1.239"),
            (0.07, "0%", "7%"),
            (0.07, r"0.0%_);\(0.0%\)", "7.0%"),
            (7.0, r"0\%", "7"),
            (501.0, "[Blue]00000", "00501"),
            (1500.0, "0.00E+00", "1500"),
        ] {
            assert_eq!(number(value, format), expected);
        }
    }
}
