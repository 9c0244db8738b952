//! Excel workbooks. They are read cell by cell, because a dense range could be of any size.

use std::io::{self, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};
use dyad_domain::limits::{FILE_CELLS, FILE_EXPANDED_BYTES, IMPORT_ROWS};
use dyad_domain::{Error, Result};

use super::header::{self, SEARCHED_ROWS, SURE};
use super::{CellKind, Rows, Table, letters};
use crate::columns::Wanted;
use crate::names::fold;
use crate::{Format, Source, listed, malformed, too_large};

/// Styles take many times their size once they are parsed.
const STYLES_BYTES: u64 = 8 << 20;
const SEARCHED_SHEETS: usize = 20;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn read(bytes: &[u8], source: &Source, wanted: &Wanted) -> Result<Table> {
    check_expansion(bytes)?;
    // The parser indexes by numbers in the file, and a damaged file is not the server's failure.
    let read = catch_unwind(AssertUnwindSafe(|| read_table(bytes, source, wanted)));
    read.unwrap_or_else(|_| Err(unreadable("it is damaged")))
}

fn unreadable(why: impl ToString) -> Error {
    let why = why.to_string();
    malformed(format!(
        "The file is not a readable workbook: {why:.200}. Save it as `.xlsx` or CSV."
    ))
}

/// Unpacks every part to measure it, because the sizes that an archive states may be false.
fn check_expansion(bytes: &[u8]) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut left = FILE_EXPANDED_BYTES as u64;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(unreadable)?;
        let is_styles = part.name_raw().to_ascii_lowercase().ends_with(b"styles.xml");
        let limit = if is_styles { left.min(STYLES_BYTES) } else { left };
        let size = io::copy(&mut part.take(limit + 1), &mut io::sink()).map_err(unreadable)?;
        if size > limit {
            return Err(too_large(format!(
                "The workbook expands past {} MiB, or its styles past {}. Save the sheet as CSV.",
                FILE_EXPANDED_BYTES >> 20,
                STYLES_BYTES >> 20,
            )));
        }
        left -= size;
    }
    Ok(())
}

fn read_table(bytes: &[u8], source: &Source, wanted: &Wanted) -> Result<Table> {
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(unreadable)?;
    let all = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let sheets = Vec::from_iter(all.clone().map(|sheet| sheet.name.clone()));
    let visible = all.filter(|sheet| sheet.visible == SheetVisible::Visible);
    let visible = visible.take(SEARCHED_SHEETS).map(|sheet| sheet.name.clone()).collect();
    let candidates = match source.sheet.as_deref().filter(|asked| !asked.is_empty()) {
        Some(asked) => {
            let found = sheets.iter().find(|name| *name == asked);
            let found = found.or_else(|| sheets.iter().find(|name| fold(name) == fold(asked)));
            let unknown =
                format!("There is no sheet `{asked:.60}`. There are {}.", listed(&sheets));
            vec![found.ok_or_else(|| Error::invalid("sheet", unknown))?.clone()]
        }
        None => likeliest_sheets(&mut workbook, visible, wanted)?,
    };
    let sheet = candidates.first().ok_or_else(|| unreadable("it has no visible sheet"))?;

    let mut rows = read_cells(&mut workbook, sheet, usize::MAX, wanted)?;
    fill_merged(&mut workbook, sheet, &mut rows)?;
    let (mut table, _) = header::split(rows.rows, Format::Xlsx, source.header_row, wanted);
    if candidates.len() > 1 && !table.rows.is_empty() {
        let detail = format!("The table could be in {}. Choose with `sheet`.", listed(&candidates));
        table.fault = Some(Error::invalid("sheet", detail));
    }
    (table.layout.sheet, table.layout.sheets) = (Some(sheet.clone()), sheets);
    Ok(table)
}

/// Those whose headers are recognised best, of the sheets that have a table at all.
fn likeliest_sheets(
    workbook: &mut Workbook,
    sheets: Vec<String>,
    wanted: &Wanted,
) -> Result<Vec<String>> {
    let mut fits = Vec::new();
    for sheet in sheets {
        let rows = read_cells(workbook, &sheet, SEARCHED_ROWS, wanted)?.rows;
        let recognised =
            header::find(&rows, wanted).map_or(0, |row| header::recognised(row, wanted));
        let is_wide = rows.iter().any(|row| row.cells.len() > 1);
        fits.push(((rows.len() > 1, recognised.min(SURE), is_wide), sheet));
    }
    let best = fits.iter().map(|(fit, _)| *fit).max();
    Ok(fits.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, sheet)| sheet).collect())
}

fn read_cells(workbook: &mut Workbook, sheet: &str, most: usize, wanted: &Wanted) -> Result<Rows> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let mut rows = Rows::new(wanted.most_rows);
    while rows.rows.len() <= most
        && let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)?
    {
        let (number, column) = (cell.pos.0 as usize + 1, cell.pos.1 as usize);
        let (kind, text) = match cell.value {
            DataRef::Empty if cell.formula.is_none() => continue,
            DataRef::Empty => (CellKind::Fault, "a formula whose result was not saved".into()),
            DataRef::Error(error) => (CellKind::Fault, format!("the error {error}")),
            value => (CellKind::Text, shown(value)),
        };
        let last = rows.rows.last().map_or(0, |row| row.number);
        if number < last {
            return Err(unreadable("its rows are out of order"));
        }
        if number - last > IMPORT_ROWS && !text.trim().is_empty() {
            let cell = format!("{}{number}", letters(column));
            return Err(too_large(format!(
                "Cell {cell} of `{sheet:.60}` is far from the table. Delete it."
            )));
        }
        rows.put(number, column, kind, &text)?;
    }
    Ok(rows)
}

/// A date is stored as a number of days, which would mean nothing as a state.
fn shown(value: DataRef) -> String {
    let DataRef::DateTime(time) = value else { return Data::from(value).to_string() };
    if time.is_duration() || time.as_f64() < 1.0 {
        let seconds = (time.as_f64() * 86_400.0).round() as i64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let text = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
    text.trim_end_matches(" 00:00:00").into()
}

/// A label that is merged across rows is stored only in the first.
fn fill_merged(workbook: &mut Workbook, sheet: &str, rows: &mut Rows) -> Result<()> {
    let mut visited = 0;
    for range in workbook.merge_cells_by_sheet_name(sheet).map_err(unreadable)? {
        let [first, last] = [range.start.0, range.end.0].map(|row| row as usize + 1);
        let column = range.start.1 as usize;
        let Ok(top) = rows.rows.binary_search_by_key(&first, |row| row.number) else { continue };
        let Some(cell) = rows.rows[top].cell(column).cloned() else { continue };
        for index in top + 1..rows.rows.partition_point(|row| row.number <= last) {
            visited += 1;
            if visited > FILE_CELLS {
                return Err(unreadable("its merged cells overlap"));
            }
            if rows.rows[index].cell(column).is_none() {
                rows.add(index, column, cell.kind, &cell.text)?;
            }
        }
    }
    Ok(())
}
