//! Actions' vectors: from where they were kept, else by encoding them.

use std::sync::Arc;

use dyad_domain::{Action, Digest, Error, Kind, Result, TenantId};
use dyad_model::{
    ActionEncoder, Alignment, Matrix, Pooling, SentenceEncoder, action_texts, summary,
};
use dyad_store::Cache;

use crate::compute;
use crate::engine::{Engine, Front, NewAction};
use crate::metrics::METRICS;

type Vectors = Vec<Vec<f32>>;

pub(crate) type InlineVectors = moka::sync::Cache<(TenantId, Digest, Digest), Arc<[f32]>>;

pub(crate) enum Store<'a> {
    Redis(&'a Cache),
    /// For actions that came with a request. There is no end to those, and this has a bound.
    Memory(&'a InlineVectors),
}

pub(crate) struct ActionVectors<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) store: Store<'a>,
    pub(crate) tenant: TenantId,
}

impl ActionVectors<'_> {
    /// The frozen encoder's.
    pub(crate) async fn starts(&self, asked: (Kind, &str), actions: &[Action]) -> Result<Vectors> {
        let question = (asked.0 == Kind::Noul).then_some(asked.1);
        let encode = |missing: Vec<&Action>| {
            self.encode(missing.into_iter().map(|action| action_texts(asked, action)).collect())
        };
        self.cached(self.engine.backbone.features, question, actions.iter().collect(), encode).await
    }

    /// How the pooling of the adapter with this digest shifts them.
    pub(crate) async fn shifts(
        &self,
        pooling: &Arc<Pooling<Matrix>>,
        digest: Digest,
        actions: Vec<&Action>,
    ) -> Result<Vectors> {
        let (encoder, pooling) = (ActionEncoder::Sentence, pooling.clone());
        let front = Front { encoder, pooling, output: SentenceEncoder::shifts };
        self.cached(digest, None, actions, |missing| self.pool(missing, summary, front, "")).await
    }

    /// The aligned encoder's.
    pub(crate) async fn pooled(
        &self,
        Alignment { settings, pooling, .. }: &Alignment,
        description: &str,
        actions: &[Action],
    ) -> Result<Vectors> {
        let Pooling { query, mlp, .. } = &**pooling;
        let weights = Vec::from_iter(mlp.iter().flatten().chain([query]).map(Matrix::values));
        let context = (settings.encoder == ActionEncoder::LanguageModel).then_some(description);
        let digest = Digest::of(&(self.engine.backbone.features, weights));
        let (encoder, pooling) = (settings.encoder, pooling.clone());
        let front = Front { encoder, pooling, output: SentenceEncoder::pooled };
        let text = |action: &Action| settings.descriptions.of(action);
        let pool = |missing| self.pool(missing, text, front, description);
        self.cached(digest, context, actions.iter().collect(), pool).await
    }

    async fn pool(
        &self,
        actions: Vec<&Action>,
        text: impl Fn(&Action) -> String,
        front: Front,
        description: &str,
    ) -> Result<Vectors> {
        let actions = actions.into_iter().map(|action| {
            let window =
                self.engine.backbone.action_window(front.encoder, description, &text(action));
            Ok(NewAction { front: front.clone(), window: window.map_err(Error::internal)? })
        });
        let actions = actions.collect::<Result<_>>()?;
        self.engine.new_actions.run(self.tenant, actions).await
    }

    /// A vector for each action. `context` is the tenant's other text that shapes it, and `encoder`
    /// the digest of all else.
    async fn cached<'a, F: Future<Output = Result<Vectors>>>(
        &self,
        encoder: Digest,
        context: Option<&str>,
        actions: Vec<&'a Action>,
        encode: impl FnOnce(Vec<&'a Action>) -> F,
    ) -> Result<Vectors> {
        let contents = Vec::from_iter(actions.iter().map(|action| match context {
            Some(context) => Digest::of(&(action.content(), context)),
            None => action.content(),
        }));
        let stored = match self.store {
            Store::Redis(redis) => (redis.vectors(self.tenant, encoder, &contents).await)
                .inspect_err(|error| tracing::warn!(%error, "cannot read vectors from Redis"))
                .ok(),
            Store::Memory(memory) => {
                let find = |&content| Some(memory.get(&(self.tenant, encoder, content))?.to_vec());
                Some(contents.iter().map(find).collect())
            }
        };
        let store_answers = stored.is_some();
        let mut vectors: Vec<_> = stored
            .unwrap_or_else(|| vec![None; actions.len()])
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();

        let (missing, actions): (Vec<_>, Vec<_>) =
            actions.into_iter().enumerate().filter(|(index, _)| vectors[*index].is_empty()).unzip();
        if missing.is_empty() {
            return Ok(vectors);
        }
        for (&index, vector) in missing.iter().zip(encode(actions).await?) {
            vectors[index] = vector;
        }
        METRICS.actions_encoded.inc_by(missing.len() as u64);
        let fresh: Vec<_> =
            missing.iter().map(|&index| (contents[index], &vectors[index][..])).collect();
        match self.store {
            Store::Redis(redis) if store_answers => {
                if let Err(error) = redis.store_vectors(self.tenant, encoder, &fresh).await {
                    tracing::warn!(%error, "cannot store vectors in Redis");
                }
            }
            Store::Redis(_) => {}
            Store::Memory(memory) => fresh.into_iter().for_each(|(content, vector)| {
                memory.insert((self.tenant, encoder, content), vector.into())
            }),
        }
        Ok(vectors)
    }

    async fn encode(&self, actions: Vec<Vec<String>>) -> Result<Vectors> {
        let backbone = self.engine.backbone.clone();
        let cut = move || {
            actions
                .iter()
                .map(|texts| backbone.sentence.action_windows(texts).map_err(Error::internal))
                .collect()
        };
        let actions: Vec<Vec<(Vec<u32>, f32)>> = compute(self.tenant, true, cut).await?;
        let windows = actions.iter().flatten().map(|(window, _)| window.clone()).collect();
        let embedded = self.engine.actions.run(self.tenant, windows).await?;

        let mut embedded = embedded.iter();
        let blended = actions.iter().map(|windows| {
            let weighted = windows
                .iter()
                .zip(&mut embedded)
                .map(|((_, weight), vector)| (&vector[..], *weight));
            self.engine.backbone.sentence.blend(weighted)
        });
        Ok(blended.collect())
    }
}
