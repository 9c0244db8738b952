//! A file of any format as rows and named columns.

mod delimited;
mod header;
mod quotes;
mod rows;
mod workbook;

use std::fmt;

use dyad_domain::{Error, ErrorKind, Result};
pub(crate) use rows::{Cell, CellKind, Row, Rows, letters};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::columns::Wanted;
use crate::document::{self, Envelope};
use crate::format::is_workbook;
use crate::{Format, Source};

const SAMPLE_ROWS: usize = 10;
const SAMPLE_CHARACTERS: usize = 500;

/// How a file was read.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Layout {
    /// Null if the file could not be read.
    #[schema(required)]
    pub format: Option<Format>,
    pub sheets: Vec<String>,
    #[schema(required)]
    pub sheet: Option<String>,
    /// Counted from 1. It is 0 for a table without a header, and null for JSON and YAML.
    #[schema(required)]
    pub header_row: Option<usize>,
    pub columns: Vec<String>,
    /// The first rows, with long cells cut.
    pub sample: Vec<Vec<String>>,
    /// How many rows there are, without the header and empty ones.
    pub rows: usize,
}

#[derive(Default)]
pub(crate) struct Table {
    pub(crate) layout: Layout,
    pub(crate) rows: Vec<Row>,
    pub(crate) envelope: Envelope,
    /// Why it cannot be imported, although there is something to show.
    pub(crate) fault: Option<Error>,
}

impl Table {
    pub(crate) fn read(bytes: &[u8], source: &Source, wanted: &Wanted) -> Result<Self> {
        let mut table = if is_workbook(bytes)? {
            workbook::read(bytes, source, wanted)?
        } else {
            let text = source.decode(bytes)?;
            match source.format_of(&text) {
                Format::Csv => delimited::read(&text, source, wanted)?,
                format => document::read(&text, format, wanted)?,
            }
        };
        let cut = |cell: &Cell| cell.text.chars().take(SAMPLE_CHARACTERS).collect();
        let sample = table.rows.iter().take(SAMPLE_ROWS).map(|row| {
            let columns = 0..table.layout.columns.len();
            columns.map(|column| row.cell(column).map(cut).unwrap_or_default()).collect()
        });
        (table.layout.sample, table.layout.rows) = (sample.collect(), table.rows.len());
        if table.rows.len() > wanted.most_rows {
            table.fault.get_or_insert(rows::too_many_rows(wanted.most_rows));
        }
        if table.rows.is_empty() && table.envelope.settings.is_none() {
            let detail = match table.layout.header_row {
                Some(row @ 1..) => format!("The file has no rows below its header, row {row}."),
                _ => "The file has no rows.".into(),
            };
            table.fault.get_or_insert(Error::new(ErrorKind::Invalid, detail));
        }
        Ok(table)
    }

    pub(crate) fn place(&self, row: &Row) -> Place {
        if self.layout.header_row.is_some() {
            Place::Row(row.number)
        } else {
            Place::Line(row.number)
        }
    }

    /// `None` for an empty cell. One that holds a spreadsheet's error is refused.
    pub(crate) fn cell<'a>(&self, row: &'a Row, column: usize) -> Result<Option<&'a Cell>> {
        match row.cell(column) {
            Some(Cell { kind: CellKind::Fault, text, .. }) => {
                Err(self.refuse(row, column, &format!("holds {text}. Give it a value.")))
            }
            cell => Ok(cell),
        }
    }

    pub(crate) fn refuse(&self, row: &Row, column: usize, why: &str) -> Error {
        self.place(row).refuse(format!("`{:.60}` {why}", self.layout.columns[column]))
    }
}

/// Where a record is, as a spreadsheet or an editor numbers it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Row(usize),
    Line(usize),
}

impl Place {
    pub(crate) fn refuse(self, why: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Invalid, format!("In {self}: {why}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Row(number) => write!(f, "row {number}"),
            Self::Line(number) => write!(f, "line {number}"),
        }
    }
}
