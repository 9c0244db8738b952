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
        let texts = actions.iter().map(|action| action_texts(asked, action)).collect();
        self.cached(self.engine.backbone.features, texts, |texts| self.encode(texts)).await
    }

    /// How the pooling of the adapter with this digest shifts them.
    pub(crate) async fn shifts(
        &self,
        pooling: &Arc<Pooling<Matrix>>,
        digest: Digest,
        actions: Vec<&Action>,
    ) -> Result<Vectors> {
        let texts = actions.into_iter().map(|action| vec![summary(action)]).collect();
        let (encoder, pooling) = (ActionEncoder::Sentence, pooling.clone());
        let front = Front { encoder, pooling, output: SentenceEncoder::shifts };
        self.cached(digest, texts, |texts| self.pool(texts, front, "")).await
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
        let digest = Digest::of(&(self.engine.backbone.features, weights, context));
        let texts = actions.iter().map(|action| vec![settings.descriptions.of(action)]).collect();
        let (encoder, pooling) = (settings.encoder, pooling.clone());
        let front = Front { encoder, pooling, output: SentenceEncoder::pooled };
        self.cached(digest, texts, |texts| self.pool(texts, front, description)).await
    }

    async fn pool(
        &self,
        texts: Vec<Vec<String>>,
        front: Front,
        description: &str,
    ) -> Result<Vectors> {
        let actions = texts.iter().flatten().map(|text| {
            let window = self.engine.backbone.action_window(front.encoder, description, text);
            Ok(NewAction { front: front.clone(), window: window.map_err(Error::internal)? })
        });
        let actions = actions.collect::<Result<_>>()?;
        self.engine.new_actions.run(self.tenant, actions).await
    }

    /// A vector for each action's texts. `encoder` is the digest of all else that shapes it.
    async fn cached<F: Future<Output = Result<Vectors>>>(
        &self,
        encoder: Digest,
        texts: Vec<Vec<String>>,
        encode: impl FnOnce(Vec<Vec<String>>) -> F,
    ) -> Result<Vectors> {
        let contents: Vec<_> = texts.iter().map(Digest::of).collect();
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
            .unwrap_or_else(|| vec![None; texts.len()])
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();

        let (missing, texts): (Vec<_>, Vec<_>) =
            texts.into_iter().enumerate().filter(|(index, _)| vectors[*index].is_empty()).unzip();
        if missing.is_empty() {
            return Ok(vectors);
        }
        for (&index, vector) in missing.iter().zip(encode(texts).await?) {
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
