//! Gives rows their scores in the lexical block.

use std::sync::Arc;

use dyad_domain::{Kind, Result, pages};
use dyad_model::{Lexicon, Stems};

use super::Job;
use super::vectors::{PAGE_BYTES, PAGE_ROWS};
use crate::asker::changed;
use crate::row::Row;

impl Job<'_> {
    /// A question's or a level's own words say nothing of the answer, so only a choice has them.
    pub(super) async fn score_words(&self, rows: &mut [Row]) -> Result<()> {
        let definition = self.scope.definition.clone();
        if definition.kind != Kind::Choice {
            return Ok(());
        }
        let lexicon = self.service.compute(move || Ok(Arc::new(Lexicon::of(&definition)))).await?;
        let mut held_out =
            Vec::from_iter(rows.iter_mut().filter(|row| row.has_text && row.fold.is_some()));
        let mut scores = Vec::new();
        for page in pages(&held_out, PAGE_ROWS, PAGE_BYTES, |row| row.state_bytes) {
            let ids = Vec::from_iter(page.iter().filter_map(|row| row.id()));
            let states = self.transaction().await?.observed_states(&ids).await?;
            let lexicon = lexicon.clone();
            let score = move || {
                let scores = ids
                    .iter()
                    .map(|id| Some(lexicon.scores(&Stems::of(&states.get(id)?.0.to_lines()))));
                Ok(scores.collect::<Option<Vec<_>>>())
            };
            let scored = self.service.compute(score).await?;
            scores.extend(scored.ok_or_else(|| changed("An example"))?);
        }
        held_out.iter_mut().zip(scores).for_each(|(row, scores)| row.lexical = scores);
        Ok(())
    }
}
