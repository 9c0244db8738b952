//! Decides on a file's rows batch by batch, and prints each with its answer.

use anyhow::Result;
use dyad_domain::limits::BODY_BYTES;
use dyad_domain::{AnyJson, Decision, State};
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
        let (bar, mut rest) = (progress_bar(file.rows.len(), "deciding")?, &file.rows[..]);
        while let Some(batch) = next_batch(&mut rest, size) {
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

/// As many rows as fit in one request, and at least one.
fn next_batch<'a>(rest: &mut &'a [StateRow], most: usize) -> Option<&'a [StateRow]> {
    let mut bytes = 0;
    let fitting = rest.iter().take(most).take_while(|row| {
        bytes += row.state.0.as_str().len();
        bytes < BODY_BYTES / 2
    });
    rest.split_off(..fitting.count().max(1))
}

/// The columns of a CSV that come after the usual ones.
struct Extras<'a> {
    /// The fields of a decision that were asked for.
    fields: Vec<&'static str>,
    input: &'a [String],
}

impl<'a> Extras<'a> {
    fn new(request: &Request, input: &'a [String]) -> Self {
        let fields = [
            ("chosen", request.several),
            ("reasoning", request.effort == "think"),
            ("arguments", request.arguments),
            ("arguments_error", request.arguments),
        ];
        let fields = fields.into_iter().filter_map(|(field, asked)| asked.then_some(field));
        Self { fields: fields.collect(), input }
    }

    /// A column of the file whose name is taken gets `input_` before it.
    fn headings(&self) -> Vec<String> {
        let own = Decided::COLUMNS.iter().chain(&self.fields);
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
        let (decision, [state, state_type]) = (json!(self.decision), state_cells(self.state));
        let Decision { action, probabilities, .. } = &self.decision;
        let field = |name: &&str| decision[name].clone();
        let input = |name| self.input.get(name).map(AnyJson::parse).unwrap_or_default();
        let mut cells = vec![state, json!(action), json!(probabilities.get(action))];
        cells.extend(["confidence", "abstain", "id"].iter().map(field));
        cells.push(state_type);
        cells.extend(self.extras.fields.iter().map(field));
        cells.extend(self.extras.input.iter().map(input));
        cells
    }
}
