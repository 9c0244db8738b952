//! Actions, and whole definitions.

mod columns;
mod merge;
mod settings;

use std::collections::HashMap;

use columns::ActionColumns;
use dyad_domain::limits::ACTIONS;
use dyad_domain::{ActionSpec, DefinitionSpec, Error, Result};
pub use merge::rehearse;
pub(crate) use merge::spec_of;
pub(crate) use settings::stated;

use crate::columns::{Content, Wanted};
use crate::export::SETTINGS;
use crate::names::Names;
use crate::table::Table;
use crate::{ActionOptions, Layout, Mapping, Place, Source};

/// All that could be read, which is worth showing even when there is a `problem`.
#[derive(Default)]
pub struct ActionFile {
    pub layout: Layout,
    pub mapping: Mapping,
    pub actions: Vec<(Place, ActionSpec)>,
    /// The name that a whole definition gives its environment.
    pub name: Option<String>,
    /// The first reason not to import it.
    pub problem: Option<Error>,
    is_definition: bool,
    settings: Option<DefinitionSpec>,
    partial: bool,
}

impl ActionFile {
    pub fn read(bytes: &[u8], source: &Source, options: &ActionOptions) -> Self {
        let asked =
            [&options.name, &options.description, &options.parameters].into_iter().flatten();
        let wanted = Wanted {
            content: Content::Actions,
            asked: asked.chain(&options.examples).collect(),
            actions: &Names::default(),
            most_rows: ACTIONS,
        };
        let mut file = Self::default();
        let outcome = Table::read(bytes, source, &wanted).and_then(|mut table| {
            (file.layout, file.problem) = (table.layout.clone(), table.fault.take());
            file.read_rows(&table, options)?;
            file.read_settings(&table)
        });
        file.problem = file.problem.or(outcome.err());
        file
    }

    /// Actions that have only a name.
    pub(crate) fn named<'a>(names: impl Iterator<Item = (Place, &'a String)>) -> Self {
        let action = |name: &String| ActionSpec { name: name.clone(), ..ActionSpec::default() };
        Self {
            actions: names.map(|(place, name)| (place, action(name))).collect(),
            ..Self::default()
        }
    }

    fn read_settings(&mut self, table: &Table) -> Result<()> {
        let column = table.own_column(SETTINGS);
        let cell = column.and_then(|column| table.rows.iter().find_map(|row| row.cell(column)));
        if let Some(json) = table.envelope.settings.as_deref().or(cell.map(|cell| &*cell.text)) {
            (self.name, self.settings) = settings::read(json)?;
            self.is_definition = true;
        }
        self.partial = table.envelope.partial;
        Ok(())
    }

    fn read_rows(&mut self, table: &Table, options: &ActionOptions) -> Result<()> {
        if table.rows.is_empty() && table.layout.columns.is_empty() {
            return Ok(());
        }
        let columns = ActionColumns::find(table, options, &mut self.mapping)?;
        // A spreadsheet may give an action a row for each of its examples.
        let may_repeat = table.layout.header_row.is_some() && !columns.examples.is_empty();
        let mut positions = HashMap::new();
        for row in &table.rows {
            let (place, action) = (table.place(row), columns.read(table, row)?);
            let position =
                *positions.entry(action.name.trim().to_owned()).or_insert(self.actions.len());
            let Some((first, earlier)) = self.actions.get_mut(position) else {
                self.actions.push((place, action));
                continue;
            };
            if !may_repeat
                || !agree(&mut earlier.description, action.description)
                || !agree(&mut earlier.parameters, action.parameters)
            {
                let why = format!(
                    "`{:.255}` is also the name in {first}. Rename or remove one.",
                    action.name
                );
                return Err(place.refuse(why));
            }
            earlier.examples.get_or_insert_default().extend(action.examples.into_iter().flatten());
        }
        Ok(())
    }
}

/// Fills in `known` if it is empty, and otherwise says whether `new` leaves it as it is.
fn agree<T: PartialEq>(known: &mut Option<T>, new: Option<T>) -> bool {
    if known.is_none() {
        *known = new;
        return true;
    }
    new.is_none() || new == *known
}
