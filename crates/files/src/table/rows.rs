//! Rows that hold only their filled cells, and the limits on how many there may be.

use dyad_domain::limits::{FILE_CELLS, FILE_COLUMNS, FILE_EXPANDED_BYTES};
use dyad_domain::{AnyJson, Error, Result};
use serde_json::Value;

use super::header::SEARCHED_ROWS;
use crate::{guard, too_large};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CellKind {
    Text,
    /// Any JSON but a string.
    Json,
    /// Such as `#N/A`.
    Fault,
}

#[derive(Clone)]
pub(crate) struct Cell {
    pub(crate) column: u32,
    pub(crate) kind: CellKind,
    pub(crate) text: Box<str>,
}

impl Cell {
    pub(crate) fn is_null(&self) -> bool {
        self.kind == CellKind::Json && &*self.text == "null"
    }

    pub(crate) fn is_nested(&self) -> bool {
        self.kind == CellKind::Json && self.text.starts_with(['[', '{'])
    }

    pub(crate) fn to_json(&self) -> serde_json::Result<AnyJson> {
        match self.kind {
            CellKind::Json => serde_json::from_str(&self.text),
            _ => Ok(Value::from(&*self.text).into()),
        }
    }
}

pub(crate) struct Row {
    pub(crate) number: usize,
    /// How many fields a line of CSV has, empty ones included.
    pub(crate) fields: usize,
    pub(crate) cells: Vec<Cell>,
}

impl Row {
    pub(crate) fn cell(&self, column: usize) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.column as usize == column)
    }

    /// How many columns it takes to reach the last filled cell.
    pub(crate) fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.column as usize + 1).max().unwrap_or(0)
    }
}

pub(crate) struct Rows {
    pub(crate) rows: Vec<Row>,
    most_rows: usize,
    cells: usize,
    bytes: usize,
}

impl Rows {
    pub(crate) fn new(most_rows: usize) -> Self {
        Self { rows: Vec::new(), most_rows, cells: 0, bytes: 0 }
    }

    pub(crate) fn start(&mut self, number: usize) -> Result<()> {
        if self.rows.len() >= self.most_rows.saturating_add(SEARCHED_ROWS) {
            return Err(too_many_rows(self.most_rows));
        }
        self.rows.push(Row { number, fields: 0, cells: Vec::new() });
        Ok(())
    }

    /// Adds a cell to the row at `index`.
    pub(crate) fn add(
        &mut self,
        index: usize,
        column: usize,
        kind: CellKind,
        text: &str,
    ) -> Result<()> {
        let row = &mut self.rows[index];
        if column >= FILE_COLUMNS || row.cells.len() >= FILE_COLUMNS {
            return Err(too_large(format!(
                "Row {} reaches column {}, and the limit is {FILE_COLUMNS} columns. \
                 Delete what is not part of the table.",
                row.number,
                letters(column),
            )));
        }
        (self.cells, self.bytes) = (self.cells + 1, self.bytes + text.len());
        if self.cells > FILE_CELLS || self.bytes > FILE_EXPANDED_BYTES {
            return Err(too_large(format!(
                "The file has over {FILE_CELLS} cells or {} MiB of text. \
                 Remove the columns that are not needed, or split it.",
                FILE_EXPANDED_BYTES >> 20,
            )));
        }
        row.cells.push(Cell { column: column as u32, kind, text: text.into() });
        Ok(())
    }

    /// Adds a spreadsheet's cell, unless it is empty. Cells must come row by row.
    pub(crate) fn put(
        &mut self,
        number: usize,
        column: usize,
        kind: CellKind,
        text: &str,
    ) -> Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        if self.rows.last().is_none_or(|last| last.number != number) {
            self.start(number)?;
        }
        self.add(self.rows.len() - 1, column, kind, guard::restore(text))
    }
}

pub(super) fn too_many_rows(limit: usize) -> Error {
    too_large(format!("The file has over {limit} rows. Split it."))
}

/// A spreadsheet's name for a column: A to Z, then AA.
pub(crate) fn letters(column: usize) -> String {
    let mut name = (column / 26).checked_sub(1).map(letters).unwrap_or_default();
    name.push(char::from(b'A' + (column % 26) as u8));
    name
}
