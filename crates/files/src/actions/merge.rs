//! Makes an environment's next definition of its current one and a file.

use std::collections::{HashMap, HashSet};

use dyad_domain::{Action, ActionSpec, Definition, DefinitionSpec, Error, Result};

use super::{ActionFile, settings};
use crate::names::{Names, fold};
use crate::{Mode, Place};

/// A way to find the position of the current action that a file's action stands for.
type Way<'a> = &'a dyn Fn(&ActionSpec) -> Option<usize>;

impl ActionFile {
    /// A file that states no settings leaves the environment's as they are.
    pub fn apply_to(&self, current: Option<&Definition>, mode: Mode) -> Result<DefinitionSpec> {
        if self.partial && mode == Mode::Replace {
            let detail = "The file has a `nextCursor`, so it is one page of a longer list. \
                          Add the other pages to it, or merge them one by one.";
            return Err(Error::invalid("mode", detail));
        }
        let kept = current.map(DefinitionSpec::rules_of).unwrap_or_default();
        let rules = match (&self.settings, mode) {
            (None, _) => kept,
            (Some(given), Mode::Merge) => settings::overlay(&kept, given)?,
            (Some(given), Mode::Replace) => given.clone(),
        };
        self.with_actions(rules, current, mode)
    }

    /// The file as the whole definition, in which what it leaves out has its default.
    pub fn definition(&self, current: Option<&Definition>) -> Result<DefinitionSpec> {
        if !self.is_definition {
            let detail = "This is not an environment's definition, because it has no `actions`.";
            return Err(Error::invalid("actions", detail));
        }
        self.with_actions(self.settings.clone().unwrap_or_default(), current, Mode::Replace)
    }

    fn with_actions(
        &self,
        rules: DefinitionSpec,
        current: Option<&Definition>,
        mode: Mode,
    ) -> Result<DefinitionSpec> {
        let existing = current.map_or(&[][..], |current| &current.actions);
        let mut actions: Vec<(Option<Place>, _)> = match mode {
            Mode::Merge => existing.iter().map(|action| (None, spec_of(action))).collect(),
            Mode::Replace => Vec::new(),
        };
        for ((place, given), position) in self.actions.iter().zip(self.positions(current)) {
            let given = ActionSpec { id: position.map(|at| existing[at].id), ..given.clone() };
            match position.filter(|_| mode == Mode::Merge) {
                Some(at) => actions[at] = (Some(*place), updated(&existing[at], given)),
                None => actions.push((Some(*place), given)),
            }
        }
        let (places, actions): (Vec<_>, _) = actions.into_iter().unzip();
        let spec = DefinitionSpec { actions, ..rules };
        rehearse(&spec, current).map_err(|error| at_place(error, &places))?;
        Ok(spec)
    }

    /// Where each of the file's actions is among the current ones: by its id, else by its name, else
    /// by a name that is alike. Ids from another environment mean nothing here.
    fn positions(&self, current: Option<&Definition>) -> Vec<Option<usize>> {
        let existing = current.iter().flat_map(|current| &current.actions).zip(0..);
        let by_id: HashMap<_, _> = existing.clone().map(|(action, at)| (action.id, at)).collect();
        let by_name: HashMap<_, _> = existing.map(|(action, at)| (&*action.name, at)).collect();
        let names = Names::of(current);
        let ways: [Way; 3] = [
            &|given| by_id.get(&given.id?).copied(),
            &|given| by_name.get(&*given.name).copied(),
            &|given| by_name.get(names.find(&given.name).ok()??).copied(),
        ];
        let (mut positions, mut taken) = (vec![None; self.actions.len()], HashSet::new());
        for find in ways {
            for (position, (_, given)) in positions.iter_mut().zip(&self.actions) {
                *position = position.or_else(|| find(given).filter(|at| taken.insert(*at)));
            }
        }
        positions
    }
}

/// What saving `spec` would make of it. `merges` are left out: only the registry knows past actions.
pub fn rehearse(spec: &DefinitionSpec, current: Option<&Definition>) -> Result<Definition> {
    let mut spec = spec.clone();
    spec.actions.iter_mut().for_each(|action| action.merges = None);
    let known = current.iter().flat_map(|current| &current.actions);
    spec.resolve(current, &Vec::from_iter(known.map(|action| (action.id, action.name.clone()))))
}

pub(crate) fn spec_of(action: &Action) -> ActionSpec {
    ActionSpec {
        id: Some(action.id),
        name: action.name.clone(),
        description: action.description.clone(),
        parameters: action.parameters.clone(),
        examples: Some(action.examples.clone()).filter(|examples| !examples.is_empty()),
        ..ActionSpec::default()
    }
}

/// Callers know the action by its name, so another spelling of it changes nothing.
fn updated(action: &Action, given: ActionSpec) -> ActionSpec {
    let old = spec_of(action);
    let is_renamed = fold(&old.name) != fold(&given.name);
    ActionSpec {
        name: if is_renamed { given.name } else { old.name },
        description: given.description.or(old.description),
        parameters: given.parameters.or(old.parameters),
        examples: given.examples.or(old.examples),
        ..given
    }
}

/// Turns an error about `actions[3].name` into one about that action's row.
fn at_place(error: Error, places: &[Option<Place>]) -> Error {
    let located = error.field.as_deref().and_then(|field| {
        let index: usize = field.strip_prefix("actions[")?.split_once(']')?.0.parse().ok()?;
        let why = error.detail.replace(&format!("actions[{index}]."), "");
        Some(places.get(index).copied()??.refuse(why))
    });
    located.unwrap_or(error)
}
