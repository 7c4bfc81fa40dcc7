//! Reading a table from a file: CSV as spreadsheets save it, or a workbook's sheet.

use super::table::{Line, MAX_CELLS, Table, too_many_cells};
use super::{placeholders, rejected, workbook};
use crate::protocol::Problem;
use crate::sys::text::{count, nearest, one_line};
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 50 << 20;
/// The header must be among this many lines that hold anything.
const MAX_LINES_TO_HEADER: usize = 100;
/// Follows the text of a CSV file. If it is not read as a line of its own, a quote was left open.
const END: &str = "\0";

/// The line that is most like the header, and how many of the `wanted` columns it holds.
fn header(lines: &[Line], wanted: &[String]) -> (usize, usize) {
    let holds = |line: &Line| {
        let names: Vec<String> = line.cells.iter().map(|cell| placeholders::normalize_name(cell)).collect();
        wanted.iter().filter(|name| names.contains(&placeholders::normalize_name(name))).count()
    };
    let candidates = lines.iter().enumerate().filter(|(_, line)| line.filled() > 0).take(MAX_LINES_TO_HEADER);
    let ranked = candidates.map(|(index, line)| (holds(line), line.filled(), std::cmp::Reverse(index)));
    ranked.max().map_or((0, 0), |(held, _, index)| (index.0, held))
}

fn split(text: &str, delimiter: u8) -> impl Iterator<Item = Line> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().map_while(Result::ok).map(|record| {
        // A record's position lies before the empty lines that precede it.
        let (line, byte) = record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let empty = text.as_bytes()[byte..].iter().take_while(|byte| **byte == b'\n').count();
        Line { number: line + empty, cells: record.iter().map(String::from).collect(), ..Line::default() }
    })
}

/// A space that follows every separator, in the header and in all rows, is part of the separator.
fn strip_separator_spaces(lines: &mut [Line]) {
    let spaced = |cell: &String| cell.starts_with(' ');
    let headed = lines.first().is_some_and(|head| head.cells.iter().skip(1).all(spaced));
    if headed
        && lines.iter().flat_map(|line| line.cells.iter().skip(1)).all(|cell| cell.is_empty() || spaced(cell))
    {
        for cell in lines.iter_mut().flat_map(|line| line.cells.iter_mut().skip(1)) {
            cell.drain(..cell.len().min(1));
        }
    }
}

impl Table {
    /// `wanted` are the columns that the header must hold.
    pub fn read(
        path: &Path,
        wanted: &[String],
        sheet: Option<&str>,
        encoding: Option<&str>,
    ) -> Result<Self, Problem> {
        let table = bytes(path).and_then(|bytes| Self::parse(&bytes, wanted, sheet, encoding));
        table.map_err(|problem| Problem::new(format!("{}: {}", path.display(), problem.what), problem.fix))
    }

    pub(super) fn parse(
        bytes: &[u8],
        wanted: &[String],
        sheet: Option<&str>,
        encoding: Option<&str>,
    ) -> Result<Self, Problem> {
        match bytes {
            [b'P', b'K', 3, 4, ..] => Self::of_workbook(bytes, wanted, sheet),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(Problem::new(
                "it is an old or encrypted Excel file.",
                "Save it as xlsx with no password, or as CSV.",
            )),
            _ if sheet.is_some() => {
                Err(Problem::new("it is no workbook, so it has no sheets.", "Drop --sheet."))
            }
            _ => Self::of_csv(&decode(bytes, encoding)?, wanted),
        }
    }

    fn of_csv(text: &str, wanted: &[String]) -> Result<Self, Problem> {
        let text = format!("{}\n{END}", text.replace("\r\n", "\n").replace('\r', "\n"));
        let fit = |delimiter: &u8| {
            let lines: Vec<Line> = split(&text, *delimiter).take(10 * MAX_LINES_TO_HEADER).collect();
            let (at, held) = header(&lines, wanted);
            let tidy = lines.iter().skip(at).all(|line| !line.overflows(&lines[at]));
            (held, lines.get(at).map(Line::filled), tidy)
        };
        // The last of equals is taken.
        let delimiter = b"|\t;,".iter().copied().max_by_key(fit).unwrap_or(b',');
        if text.bytes().filter(|byte| [delimiter, b'\n'].contains(byte)).count() > MAX_CELLS {
            return Err(too_many_cells());
        }
        let mut lines: Vec<Line> = split(&text, delimiter).collect();
        if let Some(open) = lines.pop().filter(|last| last.cells != [END]) {
            let what = format!("a quote that opens on line {} is never closed.", open.number);
            return Err(Problem::new(what, "Close it. A quote inside a quoted cell is written twice."));
        }
        let at = header(&lines, wanted).0;
        let long = lines.iter().skip(at).find(|line| line.overflows(&lines[at])).map(|line| line.number);
        strip_separator_spaces(&mut lines[at..]);
        let table = Self { delimiter, ..Self::of_lines(lines, wanted)? };
        let width = table.header.len();
        let uses_more = wanted.iter().any(|name| table.column(name) > Some(0));
        match (long, table.rows.iter().find(|row| uses_more && row.cells.len() == 1)) {
            (Some(number), _) => Err(Problem::new(
                format!("line {number} has more cells than the header's {width}."),
                format!("Put a cell that holds {:?} in double quotes.", char::from(delimiter)),
            )),
            (_, Some(row)) => Err(Problem::new(
                format!("line {} has one cell, and the header has {width}.", row.number),
                format!(
                    "If it is a note, remove it. If it is a row, end it with {:?}.",
                    char::from(delimiter)
                ),
            )),
            _ => Ok(table),
        }
    }

    /// With no sheet named, the one that holds the columns is meant.
    fn of_workbook(bytes: &[u8], wanted: &[String], sheet: Option<&str>) -> Result<Self, Problem> {
        let mut sheets = workbook::sheets(bytes, sheet)?;
        let held = |lines: &[Line]| header(lines, wanted).1;
        sheets.sort_by_cached_key(|(_, lines)| std::cmp::Reverse(held(lines)));
        let fitting: Vec<&str> =
            sheets.iter().filter(|(_, lines)| held(lines) == wanted.len()).map(|(name, _)| &**name).collect();
        if fitting.len() > 1 {
            let what = format!("several sheets have the flow's columns: {}.", fitting.join(", "));
            return Err(Problem::new(what, "Name one with --sheet."));
        }
        let (name, mut lines) = sheets.into_iter().next().unwrap_or_default();
        workbook::mark_hidden(bytes, &name, &mut lines)?;
        Ok(Self { sheet: Some(name), ..Self::of_lines(lines, wanted)? })
    }

    fn of_lines(mut lines: Vec<Line>, wanted: &[String]) -> Result<Self, Problem> {
        lines.retain(|line| line.filled() > 0);
        rejected::restore(&mut lines);
        let at = header(&lines, wanted).0;
        let mut lines = lines.into_iter().skip(at);
        let head =
            lines.next().ok_or_else(|| Problem::new("it is empty.", "It needs a header, then rows."))?;
        // Files that were joined, and printed reports, repeat their header.
        let repeats = |line: &Line| head.filled() > 1 && line.cells == head.cells;
        let rows = lines.filter(|line| !repeats(line)).collect();
        let table = Self { header: head.cells, rows, sheet: None, delimiter: b',' };
        for name in wanted {
            let column = table.column(name).ok_or_else(|| table.lacks(wanted, head.number))?;
            if table
                .header
                .iter()
                .skip(column + 1)
                .any(|other| placeholders::normalize_name(other) == placeholders::normalize_name(name))
            {
                return Err(Problem::new(format!("two columns are called `{name}`."), "Rename one of them."));
            }
            if let Some(row) = table.rows.iter().find(|row| row.broken.contains(&column)) {
                let what = format!("row {} of the sheet has {} for `{name}`.", row.number, row.cell(column));
                return Err(Problem::new(
                    what,
                    "Give that cell a value in a spreadsheet, and save the file.",
                ));
            }
        }
        let used: Vec<usize> = wanted.iter().filter_map(|name| table.column(name)).collect();
        let is_blank = |row: &&Line| used.iter().all(|column| row.cell(*column).trim().is_empty());
        // With one column, an empty cell may well be the value that is meant.
        if let Some(row) = table.rows.iter().find(is_blank).filter(|_| used.len() > 1) {
            let what = format!("line {} has nothing in the columns that the flow uses.", row.number);
            return Err(Problem::new(
                what,
                "It would be entered as an empty record. Remove it, or fill it in.",
            ));
        }
        if table.rows.is_empty() {
            return Err(Problem::new(
                "it has a header and no rows.",
                "Add the rows to enter below the header.",
            ));
        }
        Ok(table)
    }

    fn lacks(&self, wanted: &[String], line: usize) -> Problem {
        let missing: Vec<&str> =
            wanted.iter().map(String::as_str).filter(|name| self.column(name).is_none()).collect();
        let near = missing.iter().find_map(|name| nearest(name, self.header.iter().map(|cell| cell.trim())));
        Problem::new(
            format!(
                "it lacks {} that the flow uses: {}. The header, on line {line}, has: {}.",
                count(missing.len(), "column"),
                missing.join(", "),
                one_line(&self.header.join(", "), 600),
            ),
            format!(
                "{}Rename the column or the flow's placeholder.",
                near.map(|near| format!("Is `{near}` meant? ")).unwrap_or_default()
            ),
        )
    }
}

fn bytes(path: &Path) -> Result<Vec<u8>, Problem> {
    let unreadable = |why: String| Problem::new(why, "Name a CSV or xlsx file.");
    if path.exists() && !path.is_file() {
        return Err(unreadable("it is not a regular file.".into()));
    }
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(format!("{error}.")))? as u64 > MAX_FILE_BYTES {
        return Err(Problem::new("it is over the limit of 50 MB.", "Split it into several files."));
    }
    Ok(bytes)
}

fn decode(bytes: &[u8], label: Option<&str>) -> Result<String, Problem> {
    let fix =
        "Name its encoding, like --encoding windows-1252 or --encoding utf-16le, or save it as CSV UTF-8.";
    let label = label.unwrap_or("utf-8");
    let encoding = encoding_rs::Encoding::for_label(label.as_bytes())
        .ok_or_else(|| Problem::new(format!("there is no encoding `{label}`."), fix))?;
    match encoding.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into()),
        (_, used, _) => Err(Problem::new(format!("it is not {} text.", used.name()), fix)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn read(text: &str, wanted: &[&str]) -> Result<Vec<Vec<String>>, Problem> {
        let wanted: Vec<String> = wanted.iter().map(|name| name.to_string()).collect();
        let table = Table::of_csv(&decode(text.as_bytes(), None)?, &wanted)?;
        let cells = |row: &Line| wanted.iter().map(|it| row.cell(table.column(it).unwrap()).into()).collect();
        Ok(table.rows.iter().map(cells).collect())
    }

    #[test]
    fn csv_is_taken_as_spreadsheets_save_it() {
        for text in [
            "item,unit_price\n007,\"1,5\"\n\"a\nb\",\n",
            "\u{feff}Item;Unit Price\r\n007;1,5\r\n\"a\r\nb\";\r\n",
            "Stock, by item\n\nnote\t ITEM \tunit  price\n\t007\t1,5\n\t\t\nx\t\"a\nb\"",
            "item; unit_price\n007; 1,5\n\"a\nb\";",
            "sep=;\ritem;unit_price\r007;1,5\r;\ritem;unit_price\r\"a\rb\";",
        ] {
            assert_eq!(
                read(text, &["item", "unit_price"]).unwrap(),
                [["007", "1,5"], ["a\nb", ""]],
                "{text}"
            );
        }
        assert_eq!(read("price\n1,5\n", &["price"]).unwrap(), [["1,5"]]);
    }

    #[test]
    fn a_file_that_could_be_misread_is_refused() {
        for (text, expected) in [
            ("", "empty"),
            ("item,qty\n", "no rows"),
            ("item;qtty\n1;2", "Is `qtty` meant?"),
            ("item,qty,Item\n1,2,3", "two columns"),
            ("item,qty\n\n\nnuts, salted,2", "line 4 has more cells"),
            ("item,qty\na,1\n\"b,2\nc,3\n", "opens on line 3"),
            ("item,qty\na,1\nExported today", "line 3 has one cell"),
            ("item,qty,price\n,,(EUR)\na,1,2", "line 2 has nothing in the columns"),
            ("i\0t\0e\0m\0", "--encoding"),
        ] {
            let error = read(text, &["item", "qty"]).unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_cells_come_back_as_written(
            rows in prop::collection::vec(["[ ,;\t|\"\n0é]{0,5}x", "[ ,;\t|\"\n0é]{0,6}"], 1..5),
            delimiter in prop::sample::select(&b",;\t"[..]),
        ) {
            let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
            writer.write_record(["a", "b"]).unwrap();
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
            prop_assert_eq!(read(&text, &["a", "b"]).unwrap(), rows);
        }
    }
}
