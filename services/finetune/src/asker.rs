//! Asks scoring about logged states. Stored vectors go with them and new ones are stored, so no
//! frozen model runs twice on one state.

use std::sync::Arc;

use anyhow::anyhow;
use dyad_domain::calls::{self, DefinitionKey, Purpose, Score, Scored, Scores, StateText};
use dyad_domain::{
    AdapterFile, AdapterId, Definition, Digest, Effort, EnvironmentId, Error, Floats, Result,
    StateVectors,
};
use dyad_store::NewVectors;

use crate::Finetune;
use crate::row::Text;

/// One version of one environment.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) environment: EnvironmentId,
    pub(crate) key: DefinitionKey,
    pub(crate) definition: Arc<Definition>,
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
    files: Vec<AdapterFile>,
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
        let (files, blocks) = (adapter, [scope.key.digest; 2]);
        let asker = Self { service, scope, files, adapter: None, blocks };
        let (effort, purpose) = (Effort::Fast, Purpose::Recall);
        let nothing = Question { states: Vec::new(), allowed: None, effort, purpose };
        let Scores { features, language_block, adapter, .. } = asker.score(&nothing).await?;
        Ok(Self { adapter, blocks: [features, language_block], ..asker })
    }

    async fn score(&self, asked: &Question<'_>) -> Result<Scores> {
        let Scope { key, definition, .. } = self.scope;
        let states = self.with_vectors(&asked.states).await?;
        let has_text = Vec::from_iter(states.iter().map(|state| !state.text.is_empty()));
        let question = calls::Question {
            digest: key.digest,
            definition: Some(definition.clone()),
            inline: false,
            adapter: self.files.clone(),
            states: (0..asked.states.len()).collect(),
            allowed: asked.allowed.map(Vec::from),
            top_k: 1,
            several: false,
            with_vectors: true,
        };
        let call = Score {
            tenant: key.tenant,
            backbone: definition.backbone.clone(),
            purpose: asked.purpose,
            states,
            questions: vec![question],
            effort: asked.effort,
            truncate: true,
            patience: None,
        };
        let mut scores = self.service.scoring.score(call).await?.questions.remove(0);
        // A vector of no text is not the state's.
        for (scored, _) in scores.states.iter_mut().zip(has_text).filter(|(_, has_text)| !has_text)
        {
            scored.vectors.0.clear();
        }
        Ok(scores)
    }

    pub(crate) async fn ask(&self, question: Question<'_>) -> Result<Vec<Scored>> {
        let Scope { environment, key, .. } = self.scope;
        let (mut scores, states) = (self.score(&question).await?, question.states);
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
                    observed.get(id).ok_or_else(|| changed("An example"))?.0.to_lines()
                }
                Text::Given(text) => text.clone(),
            };
            let known = stored.iter().filter_map(|(block, vectors)| {
                Some((*block, Floats(vectors.get(digest)?.clone())))
            });
            Ok(StateText {
                field: "state".into(),
                text,
                known: StateVectors(known.collect()),
                reasoning: None,
            })
        });
        texts.collect()
    }
}
