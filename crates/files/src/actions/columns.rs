//! The columns that make an action.

use dyad_domain::{ActionSpec, Result};
use serde::de::DeserializeOwned;

use crate::columns::{DESCRIPTION, EXAMPLES, NAME, PARAMETERS};
use crate::table::{Cell, CellKind, Row, Table};
use crate::{ActionOptions, Mapping, listed};

/// What a definition may say of an action's past.
const HISTORY: [&str; 3] = ["id", "merges", "former_ids"];

pub(super) struct ActionColumns {
    name: usize,
    description: Option<usize>,
    pub(super) examples: Vec<usize>,
    parameters: Option<usize>,
}

impl ActionColumns {
    /// Notes each column in `mapping` as it is found, so that a preview can show it.
    pub(super) fn find(
        table: &Table,
        options: &ActionOptions,
        mapping: &mut Mapping,
    ) -> Result<Self> {
        let asked =
            [&options.name, &options.description, &options.parameters].into_iter().flatten();
        let asked = asked.chain(&options.examples).filter(|name| !name.is_empty());
        let mut taken = Vec::from_iter(asked.filter_map(|name| table.column("", name).ok()));
        let mut choose = |field, asked: &[String], words, by_position: Option<usize>| {
            let named = asked.iter().filter(|name| !name.is_empty());
            let mut found =
                named.map(|name| table.column(field, name)).collect::<Result<Vec<_>>>()?;
            if asked.is_empty() {
                found = table.recognised(words, &taken);
                let is_free = |at: &usize| *at < table.layout.columns.len() && !taken.contains(at);
                found.extend(
                    by_position.filter(|at| table.layout.header_row == Some(0) && is_free(at)),
                );
            }
            taken.extend(&found);
            Ok(found)
        };
        let examples = choose("examples", &options.examples, EXAMPLES, None);
        let parameters = choose("parameters", options.parameters.as_slice(), PARAMETERS, None)
            .and_then(|found| table.at_most_one("parameters", &found));
        let name = choose("name", options.name.as_slice(), NAME, Some(0))
            .and_then(|found| table.exactly_one("name", &found));
        let description =
            choose("description", options.description.as_slice(), DESCRIPTION, Some(1))
                .and_then(|found| table.at_most_one("description", &found));

        let heading = |column: Option<usize>| Some(table.layout.columns[column?].clone());
        mapping.name = heading(name.clone().ok());
        mapping.description = heading(description.clone().ok().flatten());
        mapping.parameters = heading(parameters.clone().ok().flatten());
        mapping.examples = table.headings(examples.as_deref().unwrap_or_default());
        Ok(Self {
            name: name?,
            description: description?,
            examples: examples?,
            parameters: parameters?,
        })
    }

    pub(super) fn read(&self, table: &Table, row: &Row) -> Result<ActionSpec> {
        let filled = |column: Option<usize>| {
            let cell = column.map(|column| table.cell(row, column)).transpose()?;
            Result::<_>::Ok(cell.flatten().filter(|cell| !cell.is_null()))
        };
        let text = |column: Option<usize>| match filled(column)? {
            Some(cell) if cell.is_nested() => {
                Err(table.refuse(row, cell.column as usize, "must be text."))
            }
            cell => Ok(cell.map(|cell| String::from(&*cell.text))),
        };
        let name = text(Some(self.name))?;
        let mut action = ActionSpec {
            name: name.ok_or_else(|| {
                table.refuse(row, self.name, "is empty. Name the action, or delete it.")
            })?,
            description: text(self.description)?,
            parameters: parse(table, row, filled(self.parameters)?, "a JSON Schema")?,
            ..ActionSpec::default()
        };
        for &column in &self.examples {
            let Some(cell) = filled(Some(column))? else { continue };
            let is_list = table.layout.columns[column].ends_with(['s', 'S'])
                && table.layout.header_row.is_some();
            let examples = match cell.kind {
                CellKind::Json if cell.is_nested() => {
                    parse(table, row, Some(cell), "a list of texts")?
                }
                _ if is_list => {
                    Some(serde_json::from_str(&cell.text).unwrap_or_else(|_| lines(&cell.text)))
                }
                _ => Some(vec![cell.text.to_string()]),
            };
            action.examples.get_or_insert_default().extend(examples.into_iter().flatten());
        }
        if table.envelope.settings.is_some() {
            self.refuse_unknown(table, row)?;
            let [id, merges, former_ids] = HISTORY.map(|key| filled(table.own_column(key)));
            action.id = id?.and_then(|id| serde_json::from_value((*id.text).into()).ok());
            action.merges = parse(table, row, merges?, "a list of names")?;
            action.former_ids = parse(table, row, former_ids?, "a list of ids")?;
        }
        Ok(action)
    }

    /// In Dyad's own format, a key that is not read is a mistake.
    fn refuse_unknown(&self, table: &Table, row: &Row) -> Result<()> {
        let is_known = |column: usize| {
            let key = &table.layout.columns[column];
            [Some(self.name), self.description, self.parameters].contains(&Some(column))
                || self.examples.contains(&column)
                || FIELDS.iter().chain(&HISTORY).any(|known| known == key)
        };
        match row.cells.iter().map(|cell| cell.column as usize).find(|column| !is_known(*column)) {
            Some(column) => Err(table.refuse(
                row,
                column,
                &format!("is not known. An action has {}.", listed(FIELDS)),
            )),
            None => Ok(()),
        }
    }
}

const FIELDS: [&str; 4] = ["name", "description", "parameters", "examples"];

fn parse<T: DeserializeOwned>(
    table: &Table,
    row: &Row,
    cell: Option<&Cell>,
    what: &str,
) -> Result<Option<T>> {
    let Some(cell) = cell else { return Ok(None) };
    serde_json::from_str(&cell.text).map_err(|error| {
        let error = error.to_string();
        let why = error.split(" at line ").next().unwrap_or_default();
        table.refuse(row, cell.column as usize, &format!("must be {what}: {why:.200}."))
    })
}

fn lines(text: &str) -> Vec<String> {
    text.split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(String::from)
        .collect()
}
