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

/// The ids that each action stands for beside its own. No id stands for two actions, and one that
/// is an action again stands for itself.
pub(super) fn former_ids(
    specs: &[ActionSpec],
    ids: &[ActionId],
    previous: &[Action],
    known: &[(ActionId, String)],
) -> Result<Vec<Vec<ActionId>>> {
    let had: HashMap<_, _> = previous.iter().map(|old| (old.id, &old.former_ids[..])).collect();
    let had = |id: ActionId| had.get(&id).copied().unwrap_or_default();
    let by_name: HashMap<_, _> = known.iter().rev().map(|(id, name)| (name, *id)).collect();
    let mut owners: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
    let mut former = vec![Vec::new(); specs.len()];
    let mut claim = |index: usize, id: ActionId| {
        let owner = *owners.entry(id).or_insert_with(|| {
            former[index].push(id);
            index
        });
        owner == index
    };
    for (index, spec) in specs.iter().enumerate() {
        for (place, name) in spec.merges.iter().flatten().enumerate() {
            let refuse = |why: &str| {
                let detail = format!("`{name:.255}` cannot be merged: {why}.");
                Error::invalid(format!("actions[{index}].merges[{place}]"), detail)
            };
            let id = *by_name.get(name).ok_or_else(|| refuse("no action ever had that name"))?;
            if !claim(index, id) {
                return Err(refuse("it is still an action, or is merged into another one"));
            }
            had(id).iter().for_each(|&id| _ = claim(index, id));
        }
    }
    for (index, spec) in specs.iter().enumerate() {
        let kept = spec.former_ids.as_deref().unwrap_or(had(ids[index]));
        kept.iter().for_each(|&id| _ = claim(index, id));
    }
    former.iter_mut().for_each(|ids| ids.sort());
    Ok(former)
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
