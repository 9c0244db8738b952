//! The one way that decisions are made: resolve, replay or score, log, answer.

mod replay;
mod request;

use std::sync::Arc;

use anyhow::anyhow;
use dyad_domain::calls::{DefinitionKey, Score, Scored, Scores, Served, StateText};
use dyad_domain::limits::{LISTED_PROBABILITIES, check_size};
use dyad_domain::{
    ActionId, Decision, DecisionId, Definition, Digest, Draw, EnvironmentName, Error, ErrorKind,
    Result, TenantId,
};
use dyad_store::{DecisionKeys, NewDecision};
pub(crate) use request::{Item, Request};

use crate::Gateway;

/// Up to this many allowed actions, an answer lists them all.
const LIST_ALL_UP_TO: usize = 255;
const LISTED_OF_MANY: usize = 20;
const LOGGED_PROBABILITIES: usize = 10;
const ATTEMPTS: usize = 4;

/// A request with the version that it is decided by.
struct Deciding<'a> {
    gateway: &'a Gateway,
    tenant: TenantId,
    request: &'a Request,
    served: Served,
    definition: Arc<Definition>,
    allowed: Option<Vec<usize>>,
    allowed_ids: Option<(Digest, Arc<[ActionId]>)>,
    metadata: Option<Arc<str>>,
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
        let (served, indexed) = self.catalogue.resolve(tenant, name).await?;
        let (texts, metadata) = request.check()?;
        let keys = replay::keys(name, request);
        let mut answers = replay::find(&self.database, tenant, served.environment, &keys).await?;
        let fresh: Vec<_> =
            texts.into_iter().enumerate().filter(|(index, _)| answers[*index].is_none()).collect();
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
        let deciding = Deciding {
            gateway: self,
            tenant,
            request,
            served,
            definition,
            allowed,
            allowed_ids,
            metadata,
        };

        let (indices, texts): (Vec<_>, Vec<_>) = fresh.into_iter().unzip();
        let Scores { features, states } = deciding.score(texts).await?;
        let mut records = Vec::new();
        for (index, scored) in indices.into_iter().zip(states) {
            let (decision, record) =
                deciding.conclude(&request.items[index], keys[index].clone(), scored, features);
            answers[index] = Some(decision);
            records.push(record);
        }
        let logged = self.log.append(tenant, records).await?;
        Ok(answers.into_iter().collect::<Option<Vec<_>>>().filter(|_| logged))
    }
}

impl Deciding<'_> {
    async fn score(&self, states: Vec<StateText>) -> Result<Scores> {
        let count = self.allowed.as_ref().map_or(self.definition.actions.len(), Vec::len);
        let top_k = self
            .request
            .top_k
            .unwrap_or(if count > LIST_ALL_UP_TO { LISTED_OF_MANY } else { count })
            .min(count);
        check_size(
            "top_k",
            top_k * states.len(),
            LISTED_PROBABILITIES,
            "probabilities over the batch",
        )?;
        let mut call = Score {
            key: DefinitionKey { tenant: self.tenant, digest: self.served.digest },
            definition: None,
            states,
            allowed: self.allowed.clone(),
            effort: self.request.effort,
            top_k,
            truncate: self.request.truncate,
        };
        if let Some(scores) = self.gateway.scoring.call(&call).await? {
            return Ok(scores);
        }
        call.definition = Some(self.definition.clone());
        self.gateway
            .scoring
            .call(&call)
            .await?
            .ok_or_else(|| Error::internal(anyhow!("scoring ignored the definition")))
    }

    /// Takes an action, and returns the answer with its row of the log.
    fn conclude(
        &self,
        item: &Item,
        keys: Option<DecisionKeys>,
        scored: Scored,
        features: Digest,
    ) -> (Decision, NewDecision) {
        let Definition { actions, exploration, .. } = &*self.definition;
        let draw = Draw::new(
            scored.top[0].0,
            self.allowed.as_deref(),
            actions.len(),
            *exploration,
            &mut rand::rng(),
        );
        let decision = Decision {
            id: DecisionId::generate(),
            action: actions[draw.position].name.clone(),
            probabilities: scored
                .top
                .iter()
                .map(|&(position, p)| (actions[position].name.clone(), p))
                .collect(),
            confidence: scored.confidence,
            abstain: scored.abstain,
            effort: scored.effort,
            version: self.served.version,
            adapter: None,
            score: scored.expected_level,
            explored: draw.explored,
            truncated: scored.truncated,
        };
        let mut logged = decision.clone();
        // A decision that can be replayed is kept whole.
        if keys.is_none() {
            logged.probabilities.truncate(LOGGED_PROBABILITIES);
        }
        let record = NewDecision {
            decision: logged,
            environment: self.served.environment,
            features,
            allowed: self.allowed_ids.clone(),
            action: actions[draw.position].id,
            propensity: draw.propensity,
            state: item.state.0.as_str().into(),
            metadata: self.metadata.clone(),
            keys,
        };
        (decision, record)
    }
}
