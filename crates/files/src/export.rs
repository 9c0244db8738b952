//! Writes files that an import reads back unchanged.

use std::borrow::Cow;

use dyad_domain::{
    Definition, DefinitionSpec, Error, LabelledState, LoggedDecision, Result, State,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::actions::{spec_of, stated};
use crate::guard::protect;

/// Without this, Excel does not take a CSV file for UTF-8.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";
/// The column that tells a JSON state from text that looks like one.
pub const STATE_TYPE: &str = "state_type";
/// The column that tells an example which no action fits from one without a label.
pub(crate) const NONE_FITS: &str = "none_fits";
/// The column whose first cell has all of a definition but its actions.
pub(crate) const SETTINGS: &str = "environment_settings";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum RowFormat {
    #[default]
    Csv,
    Jsonl,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DefinitionFormat {
    #[default]
    Json,
    Yaml,
    Csv,
}

/// A row of an export. JSON Lines has it as it serialises.
pub trait Record: Serialize {
    const COLUMNS: &[&str];

    /// Null is an empty cell.
    fn cells(&self) -> Vec<Value>;
}

impl RowFormat {
    pub fn header(self, columns: &[impl Serialize]) -> Result<Vec<u8>> {
        match self {
            Self::Csv => csv([columns.iter().map(|column| json!(column)).collect()]),
            Self::Jsonl => Ok(Vec::new()),
        }
    }

    pub fn rows<R: Record>(self, records: &[R]) -> Result<Vec<u8>> {
        if self == Self::Csv {
            return csv(records.iter().map(R::cells));
        }
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, record).map_err(Error::internal)?;
            lines.push(b'\n');
        }
        Ok(lines)
    }
}

fn csv(rows: impl IntoIterator<Item = Vec<Value>>) -> Result<Vec<u8>> {
    let mut writer =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for row in rows {
        let cells = row.iter().map(|cell| match cell {
            Value::Null => Cow::from(""),
            Value::String(text) => protect(text),
            other => other.to_string().into(),
        });
        writer.write_record(cells.map(Cow::into_owned)).map_err(Error::internal)?;
    }
    writer.into_inner().map_err(|error| Error::internal(error.into_error()))
}

/// The cells of the columns `state` and `state_type`.
pub fn state_cells(state: &State) -> [Value; 2] {
    match serde_json::from_str::<String>(state.0.as_str()) {
        Ok(text) => [text.into(), "text".into()],
        Err(_) => [state.0.as_str().into(), "json".into()],
    }
}

impl Record for LabelledState {
    const COLUMNS: &[&str] = &["state", "action", NONE_FITS, STATE_TYPE];

    fn cells(&self) -> Vec<Value> {
        let [state, state_type] = state_cells(&self.state);
        vec![state, json!(self.action), json!(self.action.is_none().then_some(true)), state_type]
    }
}

impl Record for LoggedDecision {
    const COLUMNS: &[&str] = &[
        "id",
        "created_at",
        "state",
        "action",
        "probability",
        "confidence",
        "abstain",
        "correct_action",
        NONE_FITS,
        "reward",
        "propensity",
        "effort",
        "source",
        "version",
        "adapter",
        "external_id",
        "incumbent",
        "metadata",
        STATE_TYPE,
    ];

    fn cells(&self) -> Vec<Value> {
        let (decision, [state, state_type]) = (&self.decision, state_cells(&self.state));
        let label = self.feedback.as_ref().and_then(|feedback| feedback.correct_action.as_ref());
        vec![
            json!(decision.id),
            json!(self.created_at),
            state,
            json!(decision.action),
            json!(decision.probabilities.get(&decision.action)),
            json!(decision.confidence),
            json!(decision.abstain),
            json!(label),
            json!((label == Some(&None)).then_some(true)),
            json!(self.feedback.as_ref().and_then(|feedback| feedback.reward)),
            json!(self.propensity),
            json!(decision.effort),
            json!(self.source),
            json!(decision.version),
            json!(decision.adapter),
            json!(self.external_id),
            json!(self.incumbent),
            json!(self.metadata.as_ref().map(|metadata| metadata.as_str())),
            state_type,
        ]
    }
}

/// It has no ids, so that it applies to any environment.
pub fn definition(definition: &Definition, format: DefinitionFormat) -> Result<Vec<u8>> {
    let mut document = stated(&DefinitionSpec::rules_of(definition))?;
    if format == DefinitionFormat::Csv {
        return Ok(
            [BYTE_ORDER_MARK.as_bytes(), &actions_csv(definition, document.into())?].concat()
        );
    }
    let actions = definition.actions.iter().map(spec_of).map(|action| {
        let fields = [
            ("name", action.name.into()),
            ("description", json!(action.description)),
            ("parameters", action.parameters.map(|schema| schema.parse()).into()),
            ("examples", json!(action.examples)),
        ];
        Value::from_iter(fields.into_iter().filter(|(_, value): &(_, Value)| !value.is_null()))
    });
    document.insert("actions".into(), actions.collect());
    Ok(match format {
        DefinitionFormat::Yaml => serde_saphyr::to_string(&document).map_err(Error::internal)?,
        _ => format!("{:#}\n", Value::from(document)),
    }
    .into())
}

fn actions_csv(definition: &Definition, mut settings: Value) -> Result<Vec<u8>> {
    let examples = definition.actions.iter().map(|action| action.examples.len()).max().unwrap_or(0);
    let header = ["name", "description", "parameters"].map(String::from).into_iter();
    let header =
        header.chain((1..=examples).map(|n| format!("example {n}"))).chain([SETTINGS.into()]);
    let rows = definition.actions.iter().map(|action| {
        let parameters = action.parameters.as_ref().map(|schema| schema.as_str());
        let mut row = vec![json!(action.name), json!(action.description), json!(parameters)];
        row.extend((0..examples).map(|at| json!(action.examples.get(at))));
        row.push(settings.take());
        row
    });
    csv([header.map(Value::from).collect()].into_iter().chain(rows))
}
