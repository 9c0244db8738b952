//! CSV, with any of the usual separators.

use dyad_domain::{Error, Result};

use super::header::{self, SEARCHED_ROWS, SURE};
use super::{CellKind, Place, Row, Rows, Table, quotes};
use crate::columns::Wanted;
use crate::{Format, Source, malformed};

/// Of those that fit equally well, the last is the least likely to be there by chance.
const SEPARATORS: [char; 4] = ['|', ',', ';', '\t'];

pub(super) fn read(text: &str, source: &Source, wanted: &Wanted) -> Result<Table> {
    // Excel obeys a first line of `sep=;`, and does not show it as a row.
    let stated = SEPARATORS.into_iter().find_map(|separator| {
        let rest = text.strip_prefix("sep=")?.strip_prefix(separator)?;
        Some((separator, rest.strip_prefix("\r\n").or(rest.strip_prefix(['\r', '\n']))?))
    });
    let (separator, text) = stated.unwrap_or_else(|| (choose_separator(text, wanted), text));
    let (rows, fault) = parse(text, separator, usize::MAX, wanted)?;
    let (mut table, header) = header::split(rows, Format::Csv, source.header_row, wanted);
    table.fault = fault.or(table.fault).or_else(|| find_ragged(&table.rows, header, separator));
    Ok(table)
}

/// Reads the first `lines`, and stops early at a faulty quote.
fn parse(
    text: &str,
    separator: char,
    lines: usize,
    wanted: &Wanted,
) -> Result<(Vec<Row>, Option<Error>)> {
    let checked = quotes::check(text, separator, lines);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(checked.text.as_bytes());
    let (mut rows, mut record) = (Rows::new(wanted.most_rows), csv::StringRecord::new());
    let unreadable = |error| malformed(format!("The file is not valid CSV: {error}."));
    let mut number = 0;
    while reader.read_record(&mut record).map_err(unreadable)? {
        number += 1;
        for (column, field) in record.iter().enumerate() {
            rows.put(number, column, CellKind::Text, field)?;
        }
        if let Some(row) = rows.rows.last_mut().filter(|row| row.number == number) {
            row.fields = record.len();
        }
    }
    Ok((rows.rows, checked.fault))
}

/// The one that gives the most recognised headings, and then the most rows of one width.
fn choose_separator(text: &str, wanted: &Wanted) -> char {
    let fits = SEPARATORS.into_iter().filter_map(|separator| {
        let (rows, _) = parse(text, separator, 2 * SEARCHED_ROWS, wanted).ok()?;
        let first = header::find(&rows, wanted).or(rows.first())?;
        let recognised = header::recognised(first, wanted).min(SURE);
        let alike = rows.iter().filter(|row| row.fields == first.fields).count();
        let divides = first.fields > 1 && (recognised > 0 || 2 * alike >= rows.len());
        divides.then_some((separator, (recognised, alike)))
    });
    fits.max_by_key(|(_, fit)| *fit).map_or(',', |(separator, _)| separator)
}

/// A row of another width has lost a cell, or has a separator in its text.
fn find_ragged(rows: &[Row], header: Option<Row>, separator: char) -> Option<Error> {
    let usual = header::usual(rows.iter().map(|row| row.fields));
    let (least, expected) = header.map_or((0, usual), |header| (header.width(), header.fields));
    // Some programs end the header with a separator and not the rows, or the other way round.
    let padded = |row: &Row| row.fields == usual && usual >= least && row.width() <= expected;
    let row = rows.iter().find(|row| row.fields != expected && !padded(row))?;
    let mend = if row.fields > expected {
        format!("Put quotes around text that has a `{}`.", separator.escape_default())
    } else {
        "Add the missing ones, put quotes around text that has a line break, or delete the row."
            .into()
    };
    let cells =
        if row.fields == 1 { "is 1 cell".into() } else { format!("are {} cells", row.fields) };
    Some(
        Place::Row(row.number)
            .refuse(format!("there {cells}, and the table has {expected} columns. {mend}")),
    )
}
