//! Labelled examples.

mod labels;
mod states;

use std::collections::HashSet;

use dyad_domain::limits::{FILE_EXPANDED_BYTES, check_name};
use dyad_domain::{Definition, DefinitionSpec, Digest, Error, Kind, Result, State};
use indexmap::IndexMap;
pub use labels::LabelCount;
use labels::Meaning;
use states::StateColumns;
pub use states::{StateFile, StateRow, read_states};

use crate::columns::{Content, STATE, SUBJECT, Wanted, is_among};
use crate::document::{EXAMPLE_LISTS, Object};
use crate::export::NONE_FITS;
use crate::names::Names;
use crate::table::{Row, Table};
use crate::{ActionFile, Blank, ExampleOptions, Layout, Mapping, Mode, Place, Source, too_large};

pub struct Example {
    pub place: Place,
    pub state: State,
    /// Of the state's text.
    pub digest: Digest,
    /// `None` when no action fits.
    pub action: Option<String>,
    /// The actions to choose from, if the row has a list of `candidates`.
    pub candidates: Option<Result<Vec<String>>>,
}

/// All that could be read, which is worth showing even when there is a `problem`.
#[derive(Default)]
pub struct ExampleFile {
    pub layout: Layout,
    pub mapping: Mapping,
    pub examples: Vec<Example>,
    /// In the order in which they first come.
    pub labels: Vec<LabelCount>,
    pub skipped: usize,
    /// The first reason not to import it.
    pub problem: Option<Error>,
}

impl ExampleFile {
    pub fn read(
        bytes: &[u8],
        source: &Source,
        options: &ExampleOptions,
        definition: Option<&Definition>,
        most_rows: usize,
    ) -> Self {
        let actions = &Names::of(definition);
        let asked = options.state.iter().chain(&options.action).collect();
        let wanted = Wanted { content: Content::Examples, asked, actions, most_rows };
        let mut file = Self::default();
        let outcome = Table::read(bytes, source, &wanted).and_then(|mut table| {
            (file.layout, file.problem) = (table.layout.clone(), table.fault.take());
            let (states, labels) = file.find_columns(&table, options, actions)?;
            file.read_rows(&table, &states, labels, options, actions);
            Ok(())
        });
        file.problem = file.problem.or(outcome.err());
        file
    }

    /// `current` with the labels that are not yet actions, or `None` if there are none.
    pub fn extend(&self, current: Option<&Definition>) -> Result<Option<DefinitionSpec>> {
        let new = self.labels.iter().filter(|label| !label.known);
        let mut new = HashSet::<_>::from_iter(new.filter_map(|label| label.name.as_ref()));
        let labels = self.examples.iter().filter_map(|row| Some((row.place, row.action.as_ref()?)));
        let file = ActionFile::named(labels.filter(|(_, name)| new.remove(name)));
        match (file.actions.first(), current) {
            (None, Some(_)) => Ok(None),
            (Some((place, action)), Some(current)) if current.kind != Kind::Choice => {
                let name = &action.name;
                Err(place.refuse(format!(
                    "there is no action `{name:.255}`, and labels can be added only to a `choice`."
                )))
            }
            _ => file.apply_to(current, Mode::Merge).map(Some),
        }
    }

    fn find_columns(
        &mut self,
        table: &Table,
        options: &ExampleOptions,
        actions: &Names,
    ) -> Result<(StateColumns, usize)> {
        let asked = options.state.iter().filter_map(|name| table.column("state", name).ok());
        let asked = Vec::from_iter(asked);
        let labels = match options.action.as_deref().filter(|name| !name.is_empty()) {
            Some(name) => table.column("action", name).map(|column| vec![column]),
            None => Ok(labels::recognise(table, &asked, actions)),
        };
        let states =
            StateColumns::find(table, &options.state, labels.as_deref().unwrap_or_default());
        let labels = labels.and_then(|labels| table.exactly_one("action", &labels));
        self.mapping.state =
            states.iter().flat_map(|found| table.headings(&found.columns)).collect();
        self.mapping.action =
            labels.as_ref().ok().map(|column| table.layout.columns[*column].clone());
        let (states, labels) = (states?, labels?);
        if states.columns.contains(&labels) {
            return Err(Error::invalid(
                "action",
                "`action` and `state` must be different columns.",
            ));
        }
        Ok((states, labels))
    }

    fn read_rows(
        &mut self,
        table: &Table,
        states: &StateColumns,
        labels: usize,
        options: &ExampleOptions,
        actions: &Names,
    ) {
        let meanings = labels::meanings(table, labels, actions);
        let (none_fits, candidates) = (table.own_column(NONE_FITS), table.own_column("candidates"));
        let (mut counts, mut bytes) = (IndexMap::<_, usize>::new(), 0);
        let mut read_row = |row: &Row| {
            let place = table.place(row);
            let cell = table.cell(row, labels)?;
            let meaning = match cell.filter(|cell| !cell.is_null()) {
                Some(cell) if cell.is_nested() => {
                    return Err(table.refuse(row, labels, "must be one action's name, or null."));
                }
                Some(cell) => {
                    Some(meanings[&*cell.text].as_ref().map_err(|why| place.refuse(why))?)
                }
                None => None,
            };
            let (name, known) = match meaning {
                Some(Meaning::Action(name)) => (Some(*name), true),
                Some(Meaning::New(name)) => (Some(*name), false),
                None => (None, true),
            };
            *counts.entry((name, known)).or_default() += 1;

            let flag = none_fits.and_then(|column| row.cell(column));
            let is_blank =
                cell.is_none() && !flag.is_some_and(|f| f.text.eq_ignore_ascii_case("true"));
            if is_blank && options.blank == Some(Blank::Skip) {
                self.skipped += 1;
                return Ok(());
            }
            let (state, text) = states.read(table, row)?;
            // Headings are repeated in each state that is made of several columns.
            bytes += state.0.as_str().len();
            if bytes > FILE_EXPANDED_BYTES {
                let limit = FILE_EXPANDED_BYTES >> 20;
                return Err(too_large(format!(
                    "The states come to over {limit} MiB. Split the file."
                )));
            }
            let candidates =
                candidates.and_then(|column| labels::candidates(table, row, column, actions));
            let (digest, action) = (Digest::of(&text), name.map(String::from));
            self.examples.push(Example { place, state, digest, action, candidates });
            match name {
                None if is_blank && options.blank.is_none() => {
                    let why = "is empty. Give `blank=none` if no action fits such rows, \
                               or `blank=skip` if they are not labelled yet.";
                    Err(table.refuse(row, labels, why).at("blank"))
                }
                Some(name) if !known && !options.add_actions => {
                    let why = format!(
                        "there is no action `{name:.255}`. Mend the label, or add the action."
                    );
                    Err(place.refuse(why).at("add_actions"))
                }
                Some(name) if !known => {
                    check_name(&table.layout.columns[labels], name).map_err(|why| place.refuse(why))
                }
                _ => Ok(()),
            }
        };
        for row in &table.rows {
            if let Err(error) = read_row(row) {
                self.problem.get_or_insert(error);
            }
        }
        let count = |((name, known), rows): ((Option<&str>, _), _)| LabelCount {
            name: name.map(String::from),
            rows,
            known,
        };
        self.labels = counts.into_iter().map(count).collect();
        if self.examples.is_empty() {
            self.problem.get_or_insert(Error::invalid("action", "No row has a label."));
        }
    }
}

/// Whether `bytes` are meant as the API's own `{"examples": […]}`, rather than as a file.
pub fn is_examples_request(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let is_state = |key: &String| is_among(key, STATE) || is_among(key, SUBJECT);
    bytes.strip_prefix(b"{").is_some_and(|rest| {
        rest.trim_ascii_start().starts_with(br#""examples""#)
            || serde_json::from_slice::<Object>(bytes).is_ok_and(|fields| {
                fields.contains_key("examples")
                    || !fields
                        .keys()
                        .any(|key| is_state(key) || EXAMPLE_LISTS.contains(&key.as_str()))
            })
    })
}
