//! The column of the labels, and the action that each of its spellings stands for.

use std::collections::{HashMap, HashSet};

use dyad_domain::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::columns::{LABEL, STATE};
use crate::names::{Names, fold};
use crate::table::{Row, Table};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LabelCount {
    /// The action's name. It is null for the rows that have no label, or that no action fits.
    #[schema(required)]
    pub name: Option<String>,
    pub rows: usize,
    /// False for a label that is not yet an action.
    pub known: bool,
}

/// The likely columns: by their headings, else by holding the actions' names, else by being the only
/// other column and repeating itself.
pub(super) fn recognise(table: &Table, states: &[usize], actions: &Names) -> Vec<usize> {
    let others = Vec::from_iter((0..table.layout.columns.len()).filter(|at| !states.contains(at)));
    let has_actions = |column: &usize| table.is_mostly(*column, |label| actions.has(label));
    let named = table.recognised(LABEL, states);
    let with_actions = Vec::from_iter(others.iter().copied().filter(has_actions));
    if named.len() > 1 && table.own_column("correct_action").is_some() {
        // The other is Dyad's own answer, and either may be meant.
        return named;
    }
    if !named.is_empty() && (with_actions.is_empty() || named.iter().any(has_actions)) {
        return named.into_iter().filter(|at| with_actions.is_empty() || has_actions(at)).collect();
    }
    if !named.is_empty() || !with_actions.is_empty() {
        return [named, with_actions].concat();
    }
    let states = if states.is_empty() { table.recognised(STATE, &[]) } else { states.into() };
    let others = Vec::from_iter(others.into_iter().filter(|column| !states.contains(column)));
    let mut seen = HashSet::new();
    let is_sure = !states.is_empty() && others.len() == 1;
    let repeats = |column: &usize| table.is_mostly(*column, |label| !seen.insert(label.to_owned()));
    others.into_iter().filter(|_| is_sure).filter(repeats).collect()
}

pub(super) enum Meaning<'a> {
    Action(&'a str),
    /// The label is not an action yet. This is its most frequent spelling.
    New(&'a str),
}

/// What each spelling in the column means, or why that is unclear.
pub(super) fn meanings<'a>(
    table: &'a Table,
    column: usize,
    actions: &Names<'a>,
) -> HashMap<&'a str, Result<Meaning<'a>, String>> {
    let mut spellings = IndexMap::<&str, usize>::new();
    for cell in table.rows.iter().filter_map(|row| row.cell(column)).filter(|cell| !cell.is_null())
    {
        *spellings.entry(&cell.text).or_default() += 1;
    }
    spellings.sort_by(|a, of_a, b, of_b| of_b.cmp(of_a).then(a.len().cmp(&b.len())));
    let mut new = HashMap::new();
    let meanings = spellings.into_keys().map(|label| {
        let meaning = actions.find(label).map(|found| match found {
            Some(name) => Meaning::Action(name),
            None => Meaning::New(new.entry(fold(label)).or_insert(label)),
        });
        (label, meaning)
    });
    meanings.collect()
}

/// The actions that a row's list of candidates names.
pub(super) fn candidates(
    table: &Table,
    row: &Row,
    column: usize,
    actions: &Names,
) -> Option<Result<Vec<String>>> {
    let cell = row.cell(column).filter(|cell| !cell.is_null())?;
    let names = serde_json::from_str::<Vec<String>>(&cell.text).ok().and_then(|names| {
        names.iter().map(|name| actions.find(name).ok()?.map(String::from)).collect()
    });
    Some(names.ok_or_else(|| table.refuse(row, column, "must be a list of the actions' names.")))
}
