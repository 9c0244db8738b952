//! The one way that decisions are made: resolve, replay or score, log, answer.

mod record;
mod replay;
mod request;

use std::sync::Arc;

use dyad_domain::calls::{DefinitionKey, Purpose, Score, Scores, Served, StateText};
use dyad_domain::limits::{LISTED_PROBABILITIES, check_size};
use dyad_domain::{
    ActionId, AdapterFile, Decision, Definition, Digest, EnvironmentName, Error, ErrorKind, Result,
    Source, TenantId,
};
use dyad_store::{DecisionKeys, NewVectors};
pub(crate) use request::{Item, Request};

use crate::Gateway;

/// Up to this many allowed actions, an answer lists them all.
const LIST_ALL_UP_TO: usize = 255;
const LISTED_OF_MANY: usize = 20;
const ATTEMPTS: usize = 4;

/// A request with the version that it is decided by.
struct Deciding<'a> {
    gateway: &'a Gateway,
    tenant: TenantId,
    request: &'a Request,
    served: Arc<Served>,
    definition: Arc<Definition>,
    allowed: Option<Vec<usize>>,
    allowed_ids: Option<(Digest, Arc<[ActionId]>)>,
    metadata: Option<Arc<str>>,
    top_k: usize,
}

/// One of the request's states that has no decision yet.
struct Fresh {
    index: usize,
    text: StateText,
    digest: Digest,
    keys: Option<DecisionKeys>,
    /// The position of the shadowed system's answer.
    incumbent: Option<usize>,
    /// Whether the canary decides it, if it is part of a canary's trial.
    by_canary: Option<bool>,
}

impl Gateway {
    pub(crate) async fn decide(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
        request: Request,
    ) -> Result<Vec<Decision>> {
        for _ in 0..ATTEMPTS {
            if let Some(decisions) = self.attempt(tenant, name, &request).await? {
                return Ok(decisions);
            }
        }
        Err(Error::new(
            ErrorKind::Overloaded,
            "Other requests keep taking these ids. Try again shortly.",
        ))
    }

    /// `None` if another request was first to log one of this one's keys. The next attempt finds it.
    async fn attempt(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
        request: &Request,
    ) -> Result<Option<Vec<Decision>>> {
        let (served, indexed) = self.catalogue.resolve(tenant, name, request.pin).await?;
        let (texts, metadata) = request.check()?;
        let keys = replay::keys(name, request);
        let mut answers = replay::find(&self.database, tenant, served.environment, &keys).await?;
        let mut fresh = Vec::new();
        for (index, (text, keys)) in texts.into_iter().zip(keys).enumerate() {
            if answers[index].is_none() {
                let (item, digest) = (&request.items[index], Digest::of(&text.text));
                let incumbent = item.incumbent.as_ref();
                let incumbent =
                    incumbent.map(|name| indexed.position(&item.field("incumbent"), name));
                let on_trial = request.source == Source::Live && incumbent.is_none();
                let by_canary =
                    served.canary.as_ref().filter(|_| on_trial).map(|c| c.takes(digest));
                let incumbent = incumbent.transpose()?;
                fresh.push(Fresh { index, text, digest, keys, incumbent, by_canary });
            }
        }
        if fresh.is_empty() {
            return Ok(answers.into_iter().collect());
        }

        let definition = indexed.definition.clone();
        let allowed =
            request.allowed.as_deref().map(|names| indexed.positions(names)).transpose()?;
        let allowed_ids = allowed.as_ref().map(|positions| {
            let ids: Arc<[_]> =
                positions.iter().map(|&position| definition.actions[position].id).collect();
            (Digest::of(&ids), ids)
        });
        let count = allowed.as_ref().map_or(definition.actions.len(), Vec::len);
        let top_k =
            request.top_k.unwrap_or(if count > LIST_ALL_UP_TO { LISTED_OF_MANY } else { count });
        let (top_k, unit) = (top_k.min(count), "probabilities over the batch");
        check_size("top_k", top_k * fresh.len(), LISTED_PROBABILITIES, unit)?;
        let deciding = Deciding {
            gateway: self,
            tenant,
            request,
            served,
            definition,
            allowed,
            allowed_ids,
            metadata,
            top_k,
        };

        let (mut records, mut vectors) = (Vec::new(), Vec::new());
        for (group, Scores { features, adapter, states, .. }) in deciding.score_arms(fresh).await? {
            for (fresh, mut scored) in group.into_iter().zip(states) {
                vectors.push(NewVectors {
                    environment: deciding.served.environment,
                    state: fresh.digest,
                    vectors: std::mem::take(&mut scored.vectors),
                });
                let (decision, record) = deciding.conclude(&fresh, scored, features, adapter);
                answers[fresh.index] = Some(decision);
                records.push(record);
            }
        }
        let logged = self.log.append(tenant, records).await?;
        if request.source == Source::Live {
            vectors.into_iter().for_each(|vectors| self.vectors.offer(tenant, vectors));
        }
        Ok(answers.into_iter().collect::<Option<Vec<_>>>().filter(|_| logged))
    }
}

impl Deciding<'_> {
    /// Scores the canary's states and the others, each with their adapter.
    async fn score_arms(&self, fresh: Vec<Fresh>) -> Result<Vec<(Vec<Fresh>, Scores)>> {
        let (mut tried, mut others): (Vec<_>, Vec<_>) =
            fresh.into_iter().partition(|fresh| fresh.by_canary == Some(true));
        let mut arms = Vec::new();
        if let Some(canary) = self.served.canary.as_ref().filter(|_| !tried.is_empty()) {
            match self.score(&tried, &canary.adapter).await {
                Ok(scores) => arms.push((tried, scores)),
                // An adapter on trial must not fail a request that the incumbent can answer.
                Err(error) => {
                    tracing::debug!(%error, "the canary cannot decide");
                    tried.iter_mut().for_each(|fresh| fresh.by_canary = None);
                    others.append(&mut tried);
                }
            }
        }
        if !others.is_empty() {
            let scores = self.score(&others, &self.served.adapter).await?;
            arms.push((others, scores));
        }
        Ok(arms)
    }

    async fn score(&self, states: &[Fresh], adapter: &[AdapterFile]) -> Result<Scores> {
        let call = Score {
            key: DefinitionKey { tenant: self.tenant, digest: self.served.digest },
            definition: None,
            adapter: adapter.into(),
            purpose: Purpose::Decide,
            states: states.iter().map(|fresh| fresh.text.clone()).collect(),
            allowed: self.allowed.clone(),
            effort: self.request.effort,
            top_k: self.top_k,
            truncate: self.request.truncate,
        };
        self.gateway.scoring.score(call, &self.definition).await
    }
}
