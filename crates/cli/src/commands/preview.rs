//! Shows how a file would be imported.

use std::fmt;

use dyad_domain::ActionSpec;
use dyad_files::{LabelCount, Layout, Mapping};
use dyad_service::ProblemDocument;
use serde::Deserialize;
use serde_json::Value;

use super::word;

const SHOWN_LABELS: usize = 20;

#[derive(Deserialize)]
pub(super) struct Preview {
    #[serde(flatten)]
    layout: Layout,
    mapping: Mapping,
    examples: Vec<Value>,
    actions: Vec<ActionSpec>,
    labels: Vec<LabelCount>,
    pub(super) problem: Option<ProblemDocument>,
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { layout, mapping, .. } = self;
        write!(f, "{} rows", layout.rows)?;
        layout.format.map(|format| write!(f, " of {}", word(format))).transpose()?;
        layout.sheet.as_ref().map(|sheet| write!(f, ", in sheet {sheet:?}")).transpose()?;
        let header_row = layout.header_row.filter(|row| *row > 0);
        header_row.map(|row| write!(f, ", below row {row}")).transpose()?;
        write!(f, "\n\nColumns")?;
        let roles = [
            ("state", &mapping.state[..]),
            ("action", mapping.action.as_slice()),
            ("name", mapping.name.as_slice()),
            ("description", mapping.description.as_slice()),
            ("examples", &mapping.examples[..]),
            ("parameters", mapping.parameters.as_slice()),
        ];
        for column in &layout.columns {
            let role = roles.iter().find(|(_, columns)| columns.contains(column));
            write!(f, "\n  {:12} {column:?}", role.map_or("(not read)", |(role, _)| role))?;
        }
        if !self.examples.is_empty() || !self.actions.is_empty() {
            write!(f, "\n\nFirst rows")?;
        }
        for example in &self.examples {
            write!(
                f,
                "\n  {:24} {:.70}",
                example["action"].to_string(),
                example["state"].to_string()
            )?;
        }
        for action in &self.actions {
            let description = action.description.as_ref().map(|text| format!("{text:?}"));
            write!(
                f,
                "\n  {:24} {:.70}",
                format!("{:?}", action.name),
                description.unwrap_or_default()
            )?;
        }
        if !self.labels.is_empty() {
            write!(f, "\n\nLabels ({})", self.labels.len())?;
        }
        self.labels.iter().take(SHOWN_LABELS).try_for_each(|LabelCount { name, rows, known }| {
            let name = name.as_ref().map_or("(none)".into(), |name| format!("{name:?}"));
            write!(f, "\n  {rows:6}  {name}{}", if *known { "" } else { " (not yet an action)" })
        })
    }
}
