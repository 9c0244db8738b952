//! Asks scoring about logged states. Stored vectors go with them and new ones are stored, so no
//! frozen model runs twice on one state.

use std::sync::Arc;

use anyhow::anyhow;
use dyad_domain::calls::{DefinitionKey, Purpose, Score, Scored, StateText};
use dyad_domain::{
    AdapterFile, AdapterId, Definition, Digest, Effort, EnvironmentId, Error, Floats,
    ObservationId, Result, StateVectors,
};
use dyad_store::NewVectors;

use crate::Finetune;

/// One version of one environment.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) environment: EnvironmentId,
    pub(crate) key: DefinitionKey,
    pub(crate) definition: Arc<Definition>,
}

#[derive(Clone)]
pub(crate) enum Text {
    Observed(ObservationId),
    Given(String),
}

pub(crate) struct Question<'a> {
    pub(crate) states: Vec<(Digest, &'a Text)>,
    pub(crate) allowed: Option<&'a [usize]>,
    pub(crate) effort: Effort,
    pub(crate) purpose: Purpose,
}

pub(crate) struct Asker<'a> {
    service: &'a Finetune,
    scope: &'a Scope,
    call: Score,
    /// The adapter that answers.
    pub(crate) adapter: Option<AdapterId>,
    /// The sentence block and the language block.
    pub(crate) blocks: [Digest; 2],
}

pub(crate) fn changed(what: &'static str) -> Error {
    Error::unavailable(what, anyhow!("{what} changed during the work"))
}

impl<'a> Asker<'a> {
    pub(crate) async fn new(
        service: &'a Finetune,
        scope: &'a Scope,
        adapter: Vec<AdapterFile>,
    ) -> Result<Self> {
        let call = Score {
            key: scope.key,
            definition: None,
            adapter,
            purpose: Purpose::Recall,
            states: Vec::new(),
            allowed: None,
            effort: Effort::Fast,
            top_k: 1,
            truncate: true,
        };
        let scores = service.scoring.score(call.clone(), &scope.definition).await?;
        let (adapter, blocks) = (scores.adapter, [scores.features, scores.language_block]);
        Ok(Self { service, scope, call, adapter, blocks })
    }

    pub(crate) async fn ask(&self, question: Question<'_>) -> Result<Vec<Scored>> {
        let Question { states, allowed, effort, purpose } = question;
        let Scope { environment, key, definition } = self.scope;
        let texts = self.with_vectors(&states).await?;
        let allowed = allowed.map(Vec::from);
        let call = Score { states: texts, allowed, effort, purpose, ..self.call.clone() };
        let mut scores = self.service.scoring.score(call, definition).await?;
        if scores.features != self.blocks[0] {
            return Err(changed("The model"));
        }
        let fresh = states.iter().zip(&mut scores.states).map(|((state, _), scored)| NewVectors {
            environment: *environment,
            state: *state,
            vectors: std::mem::take(&mut scored.vectors),
        });
        let fresh: Vec<_> = fresh.filter(|new| !new.vectors.0.is_empty()).collect();
        if !fresh.is_empty() {
            let mut tx = self.service.database.tenant(key.tenant).await?;
            tx.store_vectors(&fresh).await?;
            tx.commit().await?;
        }
        Ok(scores.states)
    }

    async fn with_vectors(&self, states: &[(Digest, &Text)]) -> Result<Vec<StateText>> {
        let digests: Vec<_> = states.iter().map(|(digest, _)| *digest).collect();
        let ids = states.iter().filter_map(|(_, text)| match text {
            Text::Observed(id) => Some(*id),
            Text::Given(_) => None,
        });
        let mut tx = self.service.database.tenant(self.scope.key.tenant).await?;
        let observed = tx.observed_states(&Vec::from_iter(ids)).await?;
        let mut stored = Vec::new();
        for block in self.blocks {
            stored.push((block, tx.vectors(self.scope.environment, block, &digests).await?));
        }
        let texts = states.iter().map(|(digest, text)| {
            let text = match text {
                Text::Observed(id) => {
                    observed.get(id).ok_or_else(|| changed("An example"))?.text("state")?
                }
                Text::Given(text) => text.clone(),
            };
            let known = stored.iter().filter_map(|(block, vectors)| {
                Some((*block, Floats(vectors.get(digest)?.clone())))
            });
            Ok(StateText { field: "state".into(), text, known: StateVectors(known.collect()) })
        });
        texts.collect()
    }
}
