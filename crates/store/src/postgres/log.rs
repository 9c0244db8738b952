//! Writing the decision log.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use dyad_domain::{
    ActionId, CanaryId, Decision, DecisionId, Digest, Effort, EnvironmentId, Inline, Result,
    Source, TenantId,
};
use serde_json::json;
use sqlx::PgExecutor;

use super::decisions::DecisionKeys;
use super::vectors::NewVectors;
use super::{Database, TenantTx, failed, to_json};

/// A decision to log. Its texts are JSON.
pub struct NewDecision {
    pub decision: Decision,
    pub environment: EnvironmentId,
    /// If it was asked inline, and has no environment yet.
    pub question: Option<Inline>,
    pub features: Digest,
    pub allowed: Option<(Digest, Arc<[ActionId]>)>,
    pub action: ActionId,
    pub propensity: f64,
    pub state: String,
    pub metadata: Option<Arc<str>>,
    pub keys: Option<DecisionKeys>,
    pub source: Source,
    pub state_digest: Digest,
    pub requested_effort: Effort,
    pub latency_ms: f32,
    /// The model's, for the action that was taken.
    pub probability: f64,
    /// How much a label would be worth.
    pub doubt: f64,
    pub incumbent: Option<ActionId>,
    /// The canary that this is evidence for, and whether the canary decided.
    pub canary: Option<(CanaryId, bool)>,
    /// The reward as given and from 0 to 1, and when it applies.
    pub default_reward: Option<([f64; 2], DateTime<Utc>)>,
    /// To be committed with it, because no text is kept from which to make them again.
    pub vectors: Option<NewVectors>,
}

impl NewDecision {
    pub fn approximate_bytes(&self) -> usize {
        512 + self.state.len()
            + self.metadata.as_deref().map_or(0, str::len)
            + self.question.as_ref().map_or(0, |question| question.bytes)
            + self.vectors.as_ref().map_or(0, NewVectors::approximate_bytes)
            + self.decision.writings.bytes()
            + 64 * self.decision.probabilities.len()
    }
}

/// One request's decisions, which are logged together or not at all.
pub type LogEntry<'a> = (TenantId, &'a [NewDecision]);

impl Database {
    pub async fn create_log_partition(&self, day: NaiveDate) -> Result<()> {
        let mut tx = self.begin("").await?;
        sqlx::query!("SELECT create_decision_partition($1)", day)
            .execute(&mut *tx)
            .await
            .map_err(failed)?;
        tx.commit().await.map_err(failed)
    }

    /// Logs the entries in one commit, and answers for each whether it was logged. One is not if
    /// another decision has one of its keys.
    pub async fn log(&self, entries: &[LogEntry<'_>]) -> Result<Vec<bool>> {
        let mut logged = vec![true; entries.len()];
        loop {
            let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
            for ((tenant, decisions), _) in entries.iter().zip(&logged).filter(|(_, open)| **open) {
                let beside = decisions.iter().filter(|new| {
                    new.keys.is_some()
                        || new.allowed.is_some()
                        || new.question.is_some()
                        || new.vectors.is_some()
                });
                beside.for_each(|new| by_tenant.entry(*tenant).or_default().push(new));
            }
            if by_tenant.is_empty() {
                let mut connection = self.log_connection().await?;
                return insert(&mut connection, entries, &logged).await.map(|()| logged);
            }
            let (mut tx, mut claimed) = (self.logging().await?, HashSet::new());
            for (tenant, decisions) in by_tenant {
                tx = tx.switch(tenant).await?;
                claimed.extend(tx.prepare(&decisions).await?);
            }
            let mut split = false;
            for ((_, decisions), open) in entries.iter().zip(&mut logged).filter(|(_, open)| **open)
            {
                let has_claimed = |new: &NewDecision| claimed.contains(&new.decision.id);
                *open = decisions.iter().all(|new| new.keys.is_none() || has_claimed(new));
                split |= !*open && decisions.iter().any(has_claimed);
            }
            // Otherwise the transaction is dropped with the claims of those that are not logged.
            if !split {
                insert(&mut *tx.0, entries, &logged).await?;
                return tx.commit().await.map(|()| logged);
            }
        }
    }
}

impl TenantTx {
    /// Stores what the decisions refer to, and returns the ids of those that got their keys.
    async fn prepare(&mut self, decisions: &[&NewDecision]) -> Result<Vec<DecisionId>> {
        self.note_questions(decisions.iter().filter_map(|new| new.question.as_ref())).await?;
        let vectors =
            Vec::from_iter(decisions.iter().filter_map(|new| Some((None, new.vectors.as_ref()?))));
        if !vectors.is_empty() {
            self.insert_vectors(vectors).await?;
        }
        let mut sets = BTreeMap::new();
        for (digest, ids) in decisions.iter().filter_map(|new| new.allowed.as_ref()) {
            sets.entry(digest.to_string())
                .or_insert_with(|| Vec::from_iter(ids.iter().map(|id| id.0)));
        }
        let keys = decisions.iter().filter_map(|new| {
            let keys = new.keys.as_ref()?;
            let (idempotency_key, request_digest) = keys.idempotency.clone().unzip();
            Some(json!({
                "decision_id": new.decision.id.0,
                "environment_id": new.environment.0,
                "external_id": keys.external_id,
                "input_digest": keys.input,
                "position": keys.position,
                "idempotency_key": idempotency_key,
                "request_digest": request_digest,
            }))
        });
        let keys = Vec::from_iter(keys);
        if keys.is_empty() && sets.is_empty() {
            return Ok(Vec::new());
        }
        let query = sqlx::query_file_scalar!(
            "src/postgres/claim_keys.sql",
            to_json(&keys)?,
            to_json(&sets)?
        );
        Ok(query
            .fetch_all(&mut *self.0)
            .await
            .map_err(failed)?
            .into_iter()
            .map(DecisionId)
            .collect())
    }
}

async fn insert(
    connection: impl PgExecutor<'_>,
    entries: &[LogEntry<'_>],
    wanted: &[bool],
) -> Result<()> {
    let mut rows = Vec::new();
    for ((tenant, decisions), _) in entries.iter().zip(wanted).filter(|(_, wanted)| **wanted) {
        for new in *decisions {
            rows.push(json!({
                "tenant_id": tenant.0,
                "id": new.decision.id.0,
                "environment_id": new.environment.0,
                "version": new.decision.version,
                "features": new.features,
                "allowed_digest": new.allowed.as_ref().map(|(digest, _)| digest),
                "action_id": new.action.0,
                "propensity": new.propensity,
                "state": new.state,
                "answer": to_json(&new.decision)?,
                "metadata": new.metadata,
                "source": new.source,
                "state_digest": new.state_digest,
                "requested_effort": new.requested_effort,
                "probability": new.probability,
                "doubt": new.doubt,
                "incumbent_id": new.incumbent.map(|id| id.0),
                "canary_id": new.canary.map(|(id, _)| id.0),
                "by_canary": new.canary.is_some_and(|(_, decided)| decided),
                "default_reward": new.default_reward.map(|(reward, _)| reward),
                "default_at": new.default_reward.map(|(_, at)| at),
                "abstain": new.decision.abstain,
                "effort": new.decision.effort,
                "confidence": new.decision.confidence as f32,
                "latency_ms": new.latency_ms,
            }));
        }
    }
    let query = sqlx::query!("SELECT log_decisions($1::text::json)", to_json(&rows)?);
    query.execute(connection).await.map(drop).map_err(failed)
}
