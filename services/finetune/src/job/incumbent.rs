//! What the served policy answers for each row, without having learned from it.
//!
//! An adapter has seen most rows of the next job, and would be right on nearly all of them. So each
//! job leaves its held-out answers behind, and those stand for the adapter.

use std::collections::{BTreeMap, HashMap};

use dyad_domain::calls::Purpose;
use dyad_domain::{ActionId, AdapterId, Definition, Effort, Error, Result, Stage};
use serde::{Deserialize, Serialize};

use super::Job;
use super::vectors::{PAGE_BYTES, pages, question};
use crate::asker::{Asker, Question};
use crate::row::Row;

#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub(super) action: usize,
    /// False if it might well differ once the language model has read the state.
    pub(super) reliable: bool,
}

/// A file in the blob store.
#[derive(Serialize, Deserialize)]
#[serde(tag = "format")]
pub(super) enum HeldOutAnswers {
    /// For each state, the start of its digest and the answer.
    #[serde(rename = "1")]
    First { answers: Vec<(u64, ActionId)> },
}

impl HeldOutAnswers {
    pub(super) fn new(definition: &Definition, rows: &[Row], answers: &[Option<Answer>]) -> Self {
        let answers = rows.iter().zip(answers).filter_map(|(row, answer)| {
            let answer = answer.filter(|answer| answer.reliable)?;
            Some((row.state.number(), definition.actions[answer.action].id))
        });
        Self::First { answers: answers.collect() }
    }
}

impl Job<'_> {
    /// `None` for rows that cannot be held out.
    pub(super) async fn incumbent_answers(
        &self,
        asker: &Asker<'_>,
        rows: &[Row],
    ) -> Result<Vec<Option<Answer>>> {
        let held_out = self.held_out_answers(asker.adapter).await?;
        let mut answers = vec![None; rows.len()];
        let mut unknown = BTreeMap::<_, Vec<_>>::new();
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.fold.is_some()) {
            let allowed = |action: &&usize| row.allowed().is_none_or(|set| set.contains(action));
            match held_out.get(&row.state.number()).filter(allowed) {
                Some(&action) => answers[index] = Some(Answer { action, reliable: true }),
                None => unknown.entry(row.allowed()).or_default().push(index),
            }
        }
        let effort = if self.lease.settings.language { Effort::Auto } else { Effort::Fast };
        let (total, mut done) = (unknown.values().map(Vec::len).sum(), 0);
        for (allowed, indices) in unknown {
            for page in pages(&indices, PAGE_BYTES, |&index| rows[index].state_bytes) {
                self.monitor.report(Stage::Evaluating, done, total);
                let asked: Vec<_> = page.iter().map(|&index| &rows[index]).collect();
                let asked = Question { allowed, ..question(&asked, effort, Purpose::Recall) };
                for (&index, scored) in page.iter().zip(asker.ask(asked).await?) {
                    let (action, reliable) = (scored.top[0].0, !scored.incomplete);
                    answers[index] = Some(Answer { action, reliable });
                }
                done += page.len();
            }
        }
        Ok(answers)
    }

    async fn held_out_answers(&self, adapter: Option<AdapterId>) -> Result<HashMap<u64, usize>> {
        let Some(adapter) = adapter else { return Ok(HashMap::new()) };
        let Some(adapter) = self.transaction().await?.adapter(adapter).await? else {
            return Ok(HashMap::new());
        };
        let file = self.service.blobs.get(self.lease.tenant, adapter.held_out).await?;
        let HeldOutAnswers::First { answers } =
            serde_json::from_slice(&file).map_err(Error::internal)?;
        let positions = self.scope.definition.positions_by_id();
        let located =
            answers.into_iter().filter_map(|(state, id)| Some((state, *positions.get(&id)?)));
        Ok(located.collect())
    }
}
