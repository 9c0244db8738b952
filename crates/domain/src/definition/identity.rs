//! Decides which actions of a new version are actions that the environment already had.

use std::collections::{HashMap, HashSet};

use super::{Action, ActionSpec};
use crate::{ActionId, Error, Result};

/// An action keeps the id that it states; else that of a known action of its name; else that of
/// the one vanished action with its description.
pub(super) fn assign(
    specs: &[ActionSpec],
    previous: &[Action],
    known: &[(ActionId, String)],
) -> Result<Vec<ActionId>> {
    let mut free: HashSet<ActionId> = known.iter().map(|(id, _)| *id).collect();
    let mut ids: Vec<Option<ActionId>> = specs.iter().map(|spec| spec.id).collect();
    if let Some(index) = ids.iter().position(|id| id.is_some_and(|id| !free.remove(&id))) {
        let detail = "This id is repeated, or is not of an action of this environment. Leave it out for a new action.";
        return Err(Error::invalid(format!("actions[{index}].id"), detail));
    }

    let by_name: HashMap<&str, ActionId> =
        known.iter().rev().map(|(id, name)| (name.as_str(), *id)).collect();
    for (id, spec) in ids.iter_mut().zip(specs).filter(|(id, _)| id.is_none()) {
        *id = by_name.get(spec.name.as_str()).copied().filter(|id| free.remove(id));
    }

    let vanished = previous.iter().filter(|action| free.contains(&action.id));
    let vanished = by_sole_description(vanished.map(|action| (&action.description, action.id)));
    let new = specs.iter().enumerate().filter(|(index, _)| ids[*index].is_none());
    for (description, index) in
        by_sole_description(new.map(|(index, spec)| (&spec.description, index)))
    {
        ids[index] = vanished.get(description).copied();
    }
    Ok(ids.into_iter().map(|id| id.unwrap_or_else(ActionId::generate)).collect())
}

/// Leaves out descriptions that several items have.
fn by_sole_description<'a, T>(
    items: impl Iterator<Item = (&'a Option<String>, T)>,
) -> HashMap<&'a str, T> {
    let mut found = HashMap::new();
    for (description, item) in items.filter_map(|(text, item)| Some((text.as_deref()?, item))) {
        found.entry(description).and_modify(|shared| *shared = None).or_insert(Some(item));
    }
    found.into_iter().filter_map(|(description, item)| Some((description, item?))).collect()
}
