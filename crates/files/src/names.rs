//! Finds the action that a label means, although people type names in many ways.

use std::collections::HashMap;

use dyad_domain::{Definition, Kind};
use unicode_normalization::UnicodeNormalization;

use crate::listed;

/// What is left of a name without its case, stray spaces, underscores and a closing full stop.
pub(crate) fn fold(name: &str) -> String {
    let plain = String::from_iter(name.nfkc()).to_lowercase().replace('_', " ");
    let words = Vec::from_iter(plain.split_whitespace()).join(" ");
    words.strip_suffix('.').map(String::from).unwrap_or(words)
}

#[derive(Default)]
pub(crate) struct Names<'a> {
    exact: HashMap<&'a str, &'a str>,
    alike: HashMap<String, Vec<&'a str>>,
}

impl<'a> Names<'a> {
    pub(crate) fn of(definition: Option<&'a Definition>) -> Self {
        let mut names = Self::default();
        for action in definition.iter().flat_map(|definition| &definition.actions) {
            names.exact.insert(action.name.trim(), &action.name);
            names.alike.entry(fold(&action.name)).or_default().push(&action.name);
        }
        if definition.is_some_and(|definition| definition.kind == Kind::Noul) {
            let answers = [("true", "yes"), ("1", "yes"), ("false", "no"), ("0", "no")];
            names.alike.extend(answers.map(|(label, name)| (label.into(), vec![name])));
        }
        names
    }

    /// The error says which actions the label could mean.
    pub(crate) fn find(&self, label: &str) -> Result<Option<&'a str>, String> {
        if let Some(name) = self.exact.get(label.trim()) {
            return Ok(Some(name));
        }
        match self.alike.get(&fold(label)).map(Vec::as_slice) {
            None => Ok(None),
            Some([only]) => Ok(Some(only)),
            Some(names) => {
                Err(format!("`{label:.255}` could be any of {}. Spell it as one.", listed(names)))
            }
        }
    }

    pub(crate) fn has(&self, label: &str) -> bool {
        self.find(label) != Ok(None)
    }
}
