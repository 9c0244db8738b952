//! Finds the row that names the columns, below any titles.

use std::collections::{BTreeMap, HashSet};

use dyad_domain::Error;

use super::{Layout, Row, Table, letters};
use crate::Format;
use crate::columns::Wanted;
use crate::names::fold;

pub(super) const SEARCHED_ROWS: usize = 30;
/// A row with this many known headings is a header.
pub(super) const SURE: usize = 2;

pub(super) fn recognised(row: &Row, wanted: &Wanted) -> usize {
    row.cells.iter().filter(|cell| wanted.recognises(&cell.text)).count()
}

/// The most frequent of `counts`, and the largest of equally frequent ones.
pub(super) fn usual(counts: impl Iterator<Item = usize>) -> usize {
    let mut frequencies = BTreeMap::<_, usize>::new();
    counts.for_each(|count| *frequencies.entry(count).or_default() += 1);
    frequencies.into_iter().max_by_key(|(_, frequency)| *frequency).map_or(0, |(count, _)| count)
}

/// The header, unless the first full row is plainly data.
pub(super) fn find<'a>(rows: &'a [Row], wanted: &Wanted) -> Option<&'a Row> {
    let rows = &rows[..rows.len().min(SEARCHED_ROWS)];
    // Data may have known words too, but it is no fuller than its header, as a header is than a title.
    let is_fuller = |row: &Row, earlier: &Row| {
        row.cells.len() > earlier.cells.len()
            && recognised(row, wanted) >= recognised(earlier, wanted)
    };
    let sure = rows.iter().filter(|row| recognised(row, wanted) >= SURE);
    if let Some(header) =
        sure.reduce(|earlier, row| if is_fuller(row, earlier) { row } else { earlier })
    {
        return Some(header);
    }
    let is_data = |row: &Row| row.cells.iter().any(|cell| wanted.actions.has(&cell.text));
    // One known word may be data, so what is above it must look like titles.
    let below_titles = rows.iter().enumerate().find(|(index, row)| {
        let above = &rows[..*index];
        recognised(row, wanted) == 1
            && !is_data(row)
            && (above.iter().all(|title| title.cells.len() < row.cells.len())
                || above.len() == 1 && above[0].number + 1 < row.number)
    });
    below_titles.map(|(_, row)| row).or_else(|| {
        let full = usual(rows.iter().map(|row| row.cells.len())).min(2);
        let first = rows.iter().find(|row| row.cells.len() >= full)?;
        (!is_data(first)).then_some(first)
    })
}

/// Takes the header and what is above it out of `rows`, and returns the header beside the table.
pub(super) fn split(
    mut rows: Vec<Row>,
    format: Format,
    header_row: Option<usize>,
    wanted: &Wanted,
) -> (Table, Option<Row>) {
    let number = header_row.unwrap_or_else(|| find(&rows, wanted).map_or(0, |row| row.number));
    let above = rows.partition_point(|row| row.number <= number);
    let header = rows.drain(..above).next_back().filter(|row| row.number == number);
    let fault = (number > 0 && header.is_none()).then(|| {
        Error::invalid("header_row", format!("`header_row` is {number}, and that row is empty."))
    });
    if let Some(header) = header.as_ref().filter(|header| header.cells.len() > 1) {
        // Files that were joined repeat their header.
        rows.retain(|row| !texts(row).eq(texts(header)));
    }

    let width = rows.iter().chain(&header).map(Row::width).max().unwrap_or(0);
    let mut seen = HashSet::new();
    let columns = (0..width).map(|column| {
        let heading = header.as_ref().and_then(|header| header.cell(column));
        let mut name = heading.map_or_else(
            || format!("Column {}", letters(column)),
            |heading| heading.text.chars().take(255).collect(),
        );
        while !seen.insert(fold(&name)) {
            name = format!("{name} ({})", column + 1);
        }
        name
    });
    let (format, header_row, columns) = (Some(format), Some(number), columns.collect());
    let layout = Layout { format, header_row, columns, ..Layout::default() };
    (Table { layout, rows, fault, ..Table::default() }, header)
}

fn texts(row: &Row) -> impl Iterator<Item = &str> {
    row.cells.iter().map(|cell| cell.text.trim_start_matches('\u{feff}'))
}
