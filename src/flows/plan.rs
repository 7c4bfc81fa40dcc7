//! What a replay is to do: a flow, its data and the options, all checked before anything is touched.

use super::format::{self, Flow, Step};
use super::placeholders::{self, Piece};
use super::results::Results;
use super::suspect;
use super::table::{Line, Table};
use crate::desktop::vision;
use crate::protocol::Problem;
use crate::sys::text::{count, names};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

#[derive(Clone, Default, clap::Args, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The flow's file
    pub flow: PathBuf,
    /// Run the flow once for each row of this CSV or xlsx file
    #[arg(long, value_name = "FILE")]
    pub data: Option<PathBuf>,
    /// The workbook's sheet [default: the one that has the flow's columns]
    #[arg(long, value_name = "NAME", requires = "data")]
    pub sheet: Option<String>,
    /// The CSV file's encoding, like windows-1252 [default: UTF-8, or what its byte order mark says]
    #[arg(long, value_name = "NAME", requires = "data")]
    pub encoding: Option<String>,
    /// Only these rows, counted from below the header, like 1-3 or 2,7-
    #[arg(long, requires = "data")]
    pub rows: Option<Rows>,
    /// What to do with rows that are hidden, or look like units, totals or a spreadsheet's errors [default: refuse the file]
    #[arg(long, value_name = "HOW", requires = "data")]
    pub suspect_rows: Option<SuspectRows>,
    /// The rows that `suspect_rows` has left out.
    #[arg(skip)]
    #[serde(skip)]
    pub skipped: BTreeSet<usize>,
    /// After a bad row, run the flow's `recover` steps and go on
    #[arg(long, requires = "data")]
    pub keep_going: bool,
    /// Settle the rows that an earlier replay was cut off in
    #[arg(long, value_name = "HOW", requires = "data")]
    #[serde(skip)]
    pub cut_off: Option<Resolution>,
    /// Settle the rows that failed after they may have been submitted
    #[arg(long, value_name = "HOW", requires = "data")]
    pub unconfirmed: Option<Resolution>,
    /// Forget which rows were entered, and enter them again
    #[arg(long, requires = "data")]
    #[serde(skip)]
    pub restart: bool,
    /// Where each row's result is kept [default: beside the data, as NAME.results.jsonl]
    #[arg(long, value_name = "FILE", requires = "data")]
    #[serde(skip)]
    pub results: Option<PathBuf>,
}

/// What to do with rows that the application may or may not have.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// The application does not have them: enter them
    Enter,
    /// The application has them: count them as done
    Done,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuspectRows {
    /// Leave them out
    Skip,
    /// They are records: enter them
    Enter,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rows(Vec<RangeInclusive<usize>>);

impl std::str::FromStr for Rows {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let last = if last.trim().is_empty() { usize::MAX } else { last.trim().parse().ok()? };
            Some(first.trim().parse().ok()?..=last).filter(|range| *range.start() > 0 && !range.is_empty())
        };
        let ranges = text.split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or_else(|| "rows count from 1, and are given like 1-3 or 2,7-".into())
    }
}

impl TryFrom<String> for Rows {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Options {
    /// `row` counts from 1 below the header.
    pub fn asks_for(&self, row: usize) -> bool {
        self.rows.as_ref().is_none_or(|rows| rows.holds(row)) && !self.skipped.contains(&row)
    }

    /// Refuses the suspect rows among those that are asked for, or skips them and returns a note of that.
    fn settle_suspects(
        &mut self,
        path: &Path,
        table: &Table,
        columns: &[String],
    ) -> Result<Option<String>, Problem> {
        let mut suspects = suspect::rows(table, columns);
        suspects.retain(|row, _| self.asks_for(*row));
        let listed = names(
            suspects
                .iter()
                .map(|(row, why)| format!("row {row} (line {}) {why}", table.rows[row - 1].number)),
        );
        match self.suspect_rows {
            _ if suspects.is_empty() => Ok(None),
            Some(SuspectRows::Enter) => Ok(None),
            Some(SuspectRows::Skip) => {
                self.skipped = suspects.into_keys().collect();
                Ok(Some(format!("Left out: {listed}.")))
            }
            None => Err(Problem::new(
                format!("{}: {listed}.", path.display()),
                "Correct the file, or give `--suspect-rows skip` to leave such rows out, or `--suspect-rows enter`.",
            )),
        }
    }

    pub fn results_file(&self) -> Option<PathBuf> {
        self.results.clone().or_else(|| Some(self.data.as_ref()?.with_extension("results.jsonl")))
    }

    pub fn rejected_file(&self) -> Option<PathBuf> {
        let beside = self.results.as_ref().or(self.data.as_ref()).filter(|_| self.keep_going)?;
        let file = beside.with_extension("rejected.csv");
        // The rejected rows of an earlier replay may be the data now, with corrections and rows not yet tried.
        let is_data = |data: &&PathBuf| dunce::canonicalize(data).ok() == dunce::canonicalize(&file).ok();
        Some(
            self.data
                .as_ref()
                .filter(is_data)
                .map_or(file.clone(), |data| data.with_extension("rejected.csv")),
        )
    }
}

pub struct ReplayPlan {
    pub options: Options,
    pub(super) flow: Flow,
    pub(super) data: Option<(Table, Results)>,
}

impl ReplayPlan {
    /// `app` takes the place of the flow's own.
    pub fn load(mut options: Options, app: Option<String>) -> Result<Self, Problem> {
        let mut flow = Flow::read(&options.flow)?;
        flow.app = app.or(flow.app.take());
        let name = options.flow.display();
        let columns = flow.columns();
        let actions = flow.all_steps().filter_map(Step::action);
        for image in actions.flat_map(format::targets).filter_map(|target| target.image.as_ref()) {
            vision::load_template(&options.flow.with_file_name(image)).map_err(|why| {
                Problem::new(
                    format!("{name}: {why}"),
                    "An `image` is a PNG or JPEG, found from the flow's folder.",
                )
            })?;
        }
        let Some((path, results)) = options.data.clone().zip(options.results_file()) else {
            if columns.is_empty() {
                return Ok(Self { options, flow, data: None });
            }
            let what = format!("{name} has placeholders, and no data: {}.", columns.join(", "));
            return Err(Problem::new(what, "Give --data a CSV or xlsx file with those columns."));
        };
        if columns.is_empty() {
            let what = format!("{name} has no placeholders, so it would enter the same for every row.");
            return Err(Problem::new(
                what,
                "Write \"{{column}}\" where a step takes a cell, or drop --data.",
            ));
        }
        let table = Table::read(&path, &columns, options.sheet.as_deref(), options.encoding.as_deref())?;
        if options.rows.iter().flat_map(|rows| &rows.0).any(|range| *range.start() > table.rows.len()) {
            let what = format!("{} has only {}.", path.display(), count(table.rows.len(), "row"));
            return Err(Problem::new(what, "--rows counts from the first row below the header."));
        }
        let left_out = options.settle_suspects(&path, &table, &columns)?;
        let mut results =
            Results::open(&results, &file_name(&options.flow), &table, &columns, options.restart)?;
        results.notes.extend(left_out);
        Ok(Self { options, flow, data: Some((table, results)) })
    }

    pub fn opens_pages(&self) -> bool {
        self.flow.opens_pages()
    }

    /// Whether the flow starts an application itself.
    pub fn launches(&self) -> bool {
        self.flow.all_steps().any(|step| step.action().is_none())
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

impl Rows {
    pub fn holds(&self, row: usize) -> bool {
        self.0.iter().any(|range| range.contains(&row))
    }
}

/// The cells that a step's placeholders stand for. There are none outside of a row.
#[derive(Clone, Copy, Default)]
pub struct Cells<'a>(pub Option<(&'a Table, &'a Line)>);

impl<'a> Cells<'a> {
    /// A piece's text. A cell is never searched for placeholders, and a secret stays hidden.
    pub fn text(self, piece: &Piece<'a>) -> &'a str {
        match piece {
            Piece::Text(text) | Piece::Secret(text) => text,
            Piece::Column(name) => {
                self.0.and_then(|(table, row)| Some(row.cell(table.column(name)?))).unwrap_or_default()
            }
        }
    }

    pub fn fill(self, text: &'a str) -> String {
        placeholders::pieces(text).iter().map(|piece| self.text(piece)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_given_as_numbers_and_ranges() {
        let rows: Rows = "2, 4-5,8-".parse().unwrap();
        assert_eq!((1..10).filter(|row| rows.holds(*row)).collect::<Vec<_>>(), [2, 4, 5, 8, 9]);
        for wrong in ["", "0", "3-1", "-2", "a", "1,,2"] {
            assert!(wrong.parse::<Rows>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn rejected_rows_are_never_written_over_the_data() {
        let folder = tempfile::tempdir().unwrap();
        let data = folder.path().join("items.rejected.csv");
        std::fs::write(&data, "").unwrap();
        let results = Some(folder.path().join("items.jsonl"));
        let options = Options { data: Some(data), results, keep_going: true, ..Options::default() };
        assert_eq!(file_name(&options.rejected_file().unwrap()), "items.rejected.rejected.csv");
    }
}
