//! Decides on a file's rows batch by batch, and prints each with its answer.

use anyhow::Result;
use dyad_domain::limits::BODY_BYTES;
use dyad_domain::{AnyJson, Decision, State, pages};
use dyad_files::export::{Record, RowFormat, STATE_TYPE, state_cells};
use dyad_files::{StateFile, StateRow};
use indexmap::IndexMap;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Request;
use crate::client::{Client, Refusal};
use crate::output::{print, progress_bar};

pub(super) struct Batches<'a> {
    pub(super) client: &'a Client,
    pub(super) path: &'a str,
    pub(super) request: &'a Request,
}

impl Batches<'_> {
    pub(super) async fn decide(
        &self,
        file: &StateFile,
        size: usize,
        format: RowFormat,
    ) -> Result<()> {
        let extras = Extras::new(self.request, &file.other_columns);
        print(format.header(&extras.headings())?)?;
        let bar = progress_bar(file.rows.len(), "deciding")?;
        for batch in pages(&file.rows, size, BODY_BYTES / 2, |row| row.state.0.as_str().len()) {
            let decided = batch.iter().zip(self.ask(batch).await?).map(|(row, decision)| Decided {
                state: &row.state,
                decision,
                input: &row.others,
                extras: &extras,
            });
            let rows = format.rows(&Vec::from_iter(decided))?;
            bar.suspend(|| print(rows))?;
            bar.inc(batch.len() as u64);
        }
        Ok(())
    }

    async fn ask(&self, batch: &[StateRow]) -> Result<Vec<Decision>> {
        #[derive(Deserialize)]
        struct Answer {
            decisions: Vec<Decision>,
        }

        let body = self.request.with("states", Vec::from_iter(batch.iter().map(|row| &row.state)));
        let request = self.client.request(Method::POST, &format!("{}/batch", self.path));
        let Answer { decisions } =
            self.client.call(request.json(&body)).await.map_err(|error| {
                let field = error.downcast_ref().and_then(|Refusal(why)| why.field.as_deref());
                let index = field.and_then(|field| {
                    field.strip_prefix("states[")?.strip_suffix(']')?.parse().ok()
                });
                match index.and_then(|index: usize| batch.get(index)) {
                    Some(row) => error.context(row.place),
                    None => error,
                }
            })?;
        Ok(decisions)
    }
}

/// A column's heading, and its cell for a decision.
type Field = (&'static str, fn(&Decision) -> Value);

/// The columns of a CSV that come after the usual ones.
struct Extras<'a> {
    /// The fields of a decision that were asked for.
    fields: Vec<Field>,
    input: &'a [String],
}

impl<'a> Extras<'a> {
    fn new(request: &Request, input: &'a [String]) -> Self {
        let fields: [(bool, Field); _] = [
            (request.several, ("chosen", |own| json!(own.chosen))),
            (request.effort == "think", ("reasoning", |own| json!(own.writings.reasoning))),
            (request.arguments, ("arguments", |own| json!(own.writings.arguments))),
            (request.arguments, ("arguments_error", |own| json!(own.writings.arguments_error))),
        ];
        let fields = fields.into_iter().filter_map(|(asked, field)| asked.then_some(field));
        Self { fields: fields.collect(), input }
    }

    /// A column of the file whose name is taken gets `input_` before it.
    fn headings(&self) -> Vec<String> {
        let own = Decided::COLUMNS.iter().chain(self.fields.iter().map(|(name, _)| name));
        let mut headings = Vec::from_iter(own.map(|name| name.to_string()));
        for mut name in self.input.iter().cloned() {
            while headings.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
                name.insert_str(0, "input_");
            }
            headings.push(name);
        }
        headings
    }
}

#[derive(Serialize)]
struct Decided<'a> {
    state: &'a State,
    #[serde(flatten)]
    decision: Decision,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    input: &'a IndexMap<String, AnyJson>,
    #[serde(skip)]
    extras: &'a Extras<'a>,
}

impl Record for Decided<'_> {
    const COLUMNS: &'static [&'static str] =
        &["state", "action", "probability", "confidence", "abstain", "id", STATE_TYPE];

    fn cells(&self) -> Vec<Value> {
        let Decision { action, probabilities, confidence, abstain, id, .. } = &self.decision;
        let [state, state_type] = state_cells(self.state);
        let input = |name| self.input.get(name).map(AnyJson::parse).unwrap_or_default();
        let mut cells = vec![state, json!(action), json!(probabilities.get(action))];
        cells.extend([json!(confidence), json!(abstain), json!(id), state_type]);
        cells.extend(self.extras.fields.iter().map(|(_, cell)| cell(&self.decision)));
        cells.extend(self.extras.input.iter().map(input));
        cells
    }
}
