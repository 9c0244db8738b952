//! The columns that make a state.

use dyad_domain::{AnyJson, Result, State};
use indexmap::IndexMap;

use crate::columns::{Content, LABEL, STATE, SUBJECT, Wanted, is_among};
use crate::export::STATE_TYPE;
use crate::names::Names;
use crate::table::{Row, Table};
use crate::{Place, Source};

pub(super) struct StateColumns {
    pub(super) columns: Vec<usize>,
    /// Says of each row whether its cell is text or JSON.
    types: Option<usize>,
}

impl StateColumns {
    pub(super) fn find(table: &Table, asked: &[String], labels: &[usize]) -> Result<Self> {
        let asked = asked.iter().filter(|name| !name.is_empty());
        let mut columns =
            asked.map(|name| table.column("state", name)).collect::<Result<Vec<_>>>()?;
        if columns.is_empty() {
            columns = recognise(table, labels)?;
        }
        let types = table.own_column(STATE_TYPE);
        let is_own = table.own_column("state").as_slice() == columns;
        Ok(Self { columns, types: types.filter(|_| is_own) })
    }

    /// The state, with the text that the models read.
    pub(super) fn read(&self, table: &Table, row: &Row) -> Result<(State, String)> {
        let is_json =
            self.types.and_then(|types| row.cell(types)).is_some_and(|t| &*t.text == "json");
        let mut fields = IndexMap::<_, AnyJson>::new();
        for &column in &self.columns {
            let Some(cell) = table.cell(row, column)?.filter(|cell| !cell.is_null()) else {
                continue;
            };
            let value = if is_json { serde_json::from_str(&cell.text) } else { cell.to_json() };
            let invalid =
                |error| table.refuse(row, column, &format!("is not valid JSON: {error}."));
            fields.insert(&table.layout.columns[column], value.map_err(invalid)?);
        }
        let first = self.columns[0];
        let state = match fields.first() {
            None => {
                return Err(table.refuse(row, first, "is empty. Fill it in, or delete the row."));
            }
            Some(_) if self.columns.len() == 1 => fields.swap_remove_index(0).map(|(_, only)| only),
            Some(_) => {
                serde_json::to_string(&fields).and_then(|json| serde_json::from_str(&json)).ok()
            }
        };
        let state = State(state.ok_or_else(|| table.refuse(row, first, "is nested too deeply."))?);
        let text = state.text(&table.layout.columns[first]);
        Ok((state, text.map_err(|error| table.place(row).refuse(error))?))
    }
}

/// A ticket's subject and its body are both read.
fn recognise(table: &Table, labels: &[usize]) -> Result<Vec<usize>> {
    let taken = [labels, table.own_column(STATE_TYPE).as_slice()].concat();
    let subjects = table.recognised(SUBJECT, &taken);
    let bodies = table.recognised(STATE, &[&taken[..], &subjects].concat());
    if let Some(state) = table.own_column("state").filter(|state| bodies.contains(state)) {
        // In a help desk's export, this is whether the ticket is open.
        let is_own = table.headings(labels).iter().any(|label| is_among(label, &["action"]));
        let rivals = if is_own { vec![state] } else { [bodies, subjects].concat() };
        return Ok(vec![table.exactly_one("state", &rivals)?]);
    }
    let named = [table.at_most_one("state", &subjects)?, table.at_most_one("state", &bodies)?];
    if named != [None; 2] {
        return Ok(named.into_iter().flatten().collect());
    }
    // Without a header that is recognised, the first row may be a state, so only a label vouches for it.
    let is_sure = !labels.is_empty() || table.layout.header_row == Some(0);
    let others =
        (0..table.layout.columns.len()).filter(|column| is_sure && !taken.contains(column));
    let is_prose =
        |text: &str| !text.is_ascii() || text.contains(' ') && text.contains(char::is_alphabetic);
    let prose = Vec::from_iter(others.filter(|column| table.is_mostly(*column, is_prose)));
    Ok(vec![table.exactly_one("state", &prose)?])
}

/// States that need no labels.
pub struct StateFile {
    /// The columns that are no part of the state.
    pub other_columns: Vec<String>,
    pub rows: Vec<StateRow>,
}

pub struct StateRow {
    pub place: Place,
    pub state: State,
    /// Its filled cells in the other columns.
    pub others: IndexMap<String, AnyJson>,
}

/// A `.txt` file has a state on each line.
pub fn read_states(bytes: &[u8], source: &Source, asked: &[String]) -> Result<StateFile> {
    if source.extension().as_deref() == Some("txt") && asked.is_empty() {
        let text = source.decode(bytes)?;
        let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
        let rows = lines.map(|(number, line)| StateRow {
            place: Place::Line(number),
            state: State(serde_json::Value::from(line).into()),
            others: IndexMap::new(),
        });
        return Ok(StateFile { other_columns: Vec::new(), rows: rows.collect() });
    }
    let wanted = Wanted {
        content: Content::Examples,
        asked: asked.iter().collect(),
        actions: &Names::default(),
        most_rows: usize::MAX,
    };
    let mut table = Table::read(bytes, source, &wanted)?;
    table.fault.take().map_or(Ok(()), Err)?;
    let labels = table.recognised(LABEL, &[]);
    let states = StateColumns::find(&table, asked, &labels)?;
    let (names, is_other) = (&table.layout.columns, |at: &usize| {
        !states.columns.contains(at) && states.types != Some(*at)
    });
    let rows = table.rows.iter().map(|row| {
        let cells = row.cells.iter().map(|cell| (cell.column as usize, cell));
        let others = cells.filter(|(column, _)| is_other(column)).map(|(column, cell)| {
            let too_deep = |_| table.refuse(row, column, "is nested too deeply.");
            Ok((names[column].clone(), cell.to_json().map_err(too_deep)?))
        });
        let state = states.read(&table, row)?.0;
        Ok(StateRow { place: table.place(row), state, others: others.collect::<Result<_>>()? })
    });
    let other_columns = (0..names.len()).filter(is_other).map(|at| names[at].clone()).collect();
    Ok(StateFile { other_columns, rows: rows.collect::<Result<_>>()? })
}
