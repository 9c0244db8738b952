//! What the served policy answers for each row, without having learned from it.
//!
//! An adapter has seen most rows of the next job, and would be right on nearly all of them. So each
//! job leaves its held-out answers behind, and those stand for the adapter.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use dyad_domain::calls::Purpose;
use dyad_domain::{ActionId, AdapterId, Definition, Effort, Error, Result, Stage, pages};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::Job;
use super::vectors::{PAGE_BYTES, PAGE_ROWS, READING_BYTES, question};
use crate::asker::{Asker, Question};
use crate::row::Row;

/// How long the language model reads for the incumbent alone.
const READING: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Answer<Action = usize> {
    pub(super) action: Action,
    pub(super) abstains: bool,
    /// False if it might well differ once the language model has read the state.
    pub(super) reliable: bool,
}

impl<Action> Answer<Action> {
    fn naming<Other>(self, action: Other) -> Answer<Other> {
        Answer { action, abstains: self.abstains, reliable: self.reliable }
    }
}

/// A file in the blob store.
#[derive(Serialize, Deserialize)]
#[serde(tag = "format")]
pub(super) enum HeldOutAnswers {
    /// For each state, the start of its digest and the answer.
    #[serde(rename = "1")]
    First { answers: Vec<(u64, Answer<ActionId>)> },
}

impl HeldOutAnswers {
    pub(super) fn new(definition: &Definition, rows: &[Row], answers: &[Option<Answer>]) -> Self {
        let answers = rows.iter().zip(answers).filter_map(|(row, &answer)| {
            Some((row.state.number(), answer?.naming(definition.actions[answer?.action].id)))
        });
        Self::First { answers: answers.collect() }
    }
}

impl Job<'_> {
    /// `None` for rows that cannot be held out. `was_read`: the job's own readings serve it too.
    pub(super) async fn incumbent_answers(
        &self,
        asker: &Asker<'_>,
        rows: &[Row],
        was_read: bool,
    ) -> Result<Vec<Option<Answer>>> {
        let held_out = self.held_out_answers(asker.adapter).await?;
        let mut answers = vec![None; rows.len()];
        let mut unknown = BTreeMap::<_, Vec<_>>::new();
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.fold.is_some()) {
            let allowed = |old: &&Answer| row.allowed().is_none_or(|set| set.contains(&old.action));
            match held_out.get(&row.state.number()).filter(allowed) {
                Some(&answer) => answers[index] = Some(answer),
                None => unknown.entry(row.allowed()).or_default().push(index),
            }
        }
        let only_fast = !self.lease.settings.language
            && self.transaction().await?.is_asked_only_fast(self.scope.environment).await?;
        let effort = if only_fast { Effort::Fast } else { Effort::Auto };
        let size = |&index: &usize| rows[index].state_bytes;
        let (total, mut done) = (unknown.values().map(Vec::len).sum(), 0);
        for page in unknown.values().flat_map(|indices| pages(indices, PAGE_ROWS, PAGE_BYTES, size))
        {
            self.monitor.report(Stage::Comparing, done, total);
            ask(asker, rows, page, (effort, Purpose::Recall), &mut answers).await?;
            done += page.len();
        }
        if was_read {
            return Ok(answers);
        }

        let mut unread = Vec::from_iter(unknown.into_values().flatten());
        unread.retain(|&index| answers[index].is_some_and(|answer| !answer.reliable));
        unread.sort_unstable();
        let alike = unread.chunk_by(|&a, &b| rows[a].allowed == rows[b].allowed);
        let in_order =
            Vec::from_iter(alike.flat_map(|alike| pages(alike, PAGE_ROWS, READING_BYTES, size)));
        let read = async {
            for page in in_order {
                ask(asker, rows, page, (effort, Purpose::Learn), &mut answers).await?;
            }
            Ok::<_, Error>(())
        };
        timeout(READING, read).await.unwrap_or(Ok(()))?;
        Ok(answers)
    }

    async fn held_out_answers(&self, adapter: Option<AdapterId>) -> Result<HashMap<u64, Answer>> {
        let Some(adapter) = adapter else { return Ok(HashMap::new()) };
        let Some(adapter) = self.transaction().await?.adapter(adapter).await? else {
            return Ok(HashMap::new());
        };
        let file = self.service.blobs.get(self.lease.tenant, adapter.held_out).await?;
        let HeldOutAnswers::First { answers } =
            serde_json::from_slice(&file).map_err(Error::internal)?;
        let positions = self.scope.definition.positions_by_id();
        let located = answers.into_iter().filter_map(|(state, answer)| {
            Some((state, answer.naming(*positions.get(&answer.action)?)))
        });
        Ok(located.collect())
    }
}

/// The rows of `page` allow the same actions.
async fn ask(
    asker: &Asker<'_>,
    rows: &[Row],
    page: &[usize],
    (effort, purpose): (Effort, Purpose),
    answers: &mut [Option<Answer>],
) -> Result<()> {
    let asked: Vec<_> = page.iter().map(|&index| &rows[index]).collect();
    let asked = Question { allowed: asked[0].allowed(), ..question(&asked, effort, purpose) };
    for (&index, scored) in page.iter().zip(asker.ask(asked).await?) {
        let (action, reliable) = (scored.top[0].0, !scored.incomplete);
        // The untrained model also goes by a state's words, so without them only the log can tell.
        let exact = rows[index].has_text || reliable && asker.adapter.is_some();
        let logged = rows[index].best_answer().filter(|_| !exact);
        let (action, reliable) = (logged.unwrap_or(action), reliable || logged.is_some());
        answers[index] = Some(Answer { action, abstains: scored.abstain, reliable });
    }
    Ok(())
}
