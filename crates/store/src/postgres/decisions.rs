//! The decision log.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use dyad_domain::{
    ActionId, CanaryId, Decision, DecisionId, Digest, Effort, EnvironmentId, Inline,
    LoggedDecision, Result, Source,
};
use serde_json::json;

use super::{Database, TenantTx, failed, from_json, from_word, stored_digest, to_json};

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
}

impl NewDecision {
    pub fn approximate_bytes(&self) -> usize {
        512 + self.state.len()
            + self.metadata.as_deref().map_or(0, str::len)
            + self.question.as_ref().map_or(0, |question| question.bytes)
            + 64 * self.decision.probabilities.len()
    }
}

/// What a repeated request finds its decision by.
#[derive(Clone, Debug)]
pub struct DecisionKeys {
    pub external_id: Option<String>,
    /// Of the state and the allowed actions.
    pub input: Digest,
    /// The `Idempotency-Key` and the digest of the request that carried it.
    pub idempotency: Option<(String, Digest)>,
    /// The state's place in that request.
    pub position: usize,
}

pub struct KeyedDecision {
    pub decision: Decision,
    pub keys: DecisionKeys,
}

impl Database {
    pub async fn create_log_partition(&self, day: NaiveDate) -> Result<()> {
        let mut tx = self.begin("").await?;
        sqlx::query!("SELECT create_decision_partition($1)", day)
            .execute(&mut *tx)
            .await
            .map_err(failed)?;
        tx.commit().await.map_err(failed)
    }
}

impl TenantTx {
    /// Returns the ids that were logged: all but those whose keys another decision already has.
    pub async fn log_decisions(
        &mut self,
        decisions: &[&NewDecision],
    ) -> Result<HashSet<DecisionId>> {
        self.note_questions(decisions.iter().filter_map(|new| new.question.as_ref())).await?;
        let mut allowed_sets = BTreeMap::new();
        let mut rows = Vec::new();
        for new in decisions {
            let allowed_digest = new.allowed.as_ref().map(|(digest, ids)| {
                allowed_sets
                    .entry(digest.to_string())
                    .or_insert_with(|| ids.iter().map(|id| id.0).collect::<Vec<_>>());
                digest
            });
            let keys = new.keys.as_ref();
            let (idempotency_key, request_digest) =
                keys.and_then(|keys| keys.idempotency.clone()).unzip();
            rows.push(json!({
                "id": new.decision.id.0,
                "environment_id": new.environment.0,
                "version": new.decision.version,
                "features": new.features,
                "allowed_digest": allowed_digest,
                "action_id": new.action.0,
                "propensity": new.propensity,
                "state": new.state,
                "answer": to_json(&new.decision)?,
                "metadata": new.metadata,
                "external_id": keys.map(|keys| &keys.external_id),
                "input_digest": keys.map(|keys| keys.input),
                "position": keys.map(|keys| keys.position),
                "idempotency_key": idempotency_key,
                "request_digest": request_digest,
                "source": new.source,
                "state_digest": new.state_digest,
                "requested_effort": new.requested_effort,
                "probability": new.probability,
                "abstain": new.decision.abstain,
                "effort": new.decision.effort,
                "confidence": new.decision.confidence as f32,
                "latency_ms": new.latency_ms,
                "doubt": new.doubt,
                "incumbent_id": new.incumbent.map(|id| id.0),
                "canary_id": new.canary.map(|(id, _)| id.0),
                "by_canary": new.canary.is_some_and(|(_, decided)| decided),
                "default_reward": new.default_reward.map(|(reward, _)| reward),
                "default_at": new.default_reward.map(|(_, at)| at),
            }));
        }
        let query = sqlx::query_file_scalar!(
            "src/postgres/log_decisions.sql",
            to_json(&rows)?,
            to_json(&allowed_sets)?
        );
        Ok(query
            .fetch_all(&mut *self.0)
            .await
            .map_err(failed)?
            .into_iter()
            .map(DecisionId)
            .collect())
    }

    /// The decisions that have one of the external ids, or the idempotency key.
    pub async fn keyed_decisions(
        &mut self,
        environment: EnvironmentId,
        external_ids: &[String],
        idempotency_key: Option<&str>,
    ) -> Result<Vec<KeyedDecision>> {
        let query = sqlx::query!(
            "SELECT answer, external_id, input_digest, idempotency_key, request_digest, position
             FROM decision_keys keys JOIN decisions ON id = decision_id
             WHERE keys.environment_id = $1 AND external_id = ANY($2) OR idempotency_key = $3",
            environment.0,
            external_ids,
            idempotency_key,
        );

        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let found = rows.into_iter().map(|row| {
            let keys = DecisionKeys {
                external_id: row.external_id,
                input: stored_digest(row.input_digest)?,
                idempotency: row
                    .idempotency_key
                    .zip(row.request_digest.map(stored_digest).transpose()?),
                position: row.position as usize,
            };
            Ok(KeyedDecision { decision: from_json(&row.answer)?, keys })
        });
        found.collect()
    }

    pub async fn decision(&mut self, id: DecisionId) -> Result<Option<LoggedDecision>> {
        Ok(self.decisions(&[id]).await?.pop())
    }

    /// Those that exist, in the order of `ids`.
    pub async fn decisions(&mut self, ids: &[DecisionId]) -> Result<Vec<LoggedDecision>> {
        let query = sqlx::query!(
            r#"SELECT decisions.id, answer, name AS "name?", state, action_id, propensity, metadata, source, latency_ms,
                   (SELECT name FROM actions
                    WHERE environment_id = decisions.environment_id AND id = incumbent_id) AS incumbent,
                   (SELECT action_ids FROM allowed_sets WHERE digest = allowed_digest) AS allowed,
                   (SELECT external_id FROM decision_keys WHERE decision_id = decisions.id) AS external_id
               FROM decisions LEFT JOIN environments ON environments.id = environment_id
               WHERE decisions.id = ANY($1) ORDER BY array_position($1, decisions.id)"#,
            &Vec::from_iter(ids.iter().map(|id| id.0)),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let mut feedback = self.feedback(ids).await?;
        let found = rows.into_iter().map(|row| {
            Ok(LoggedDecision {
                decision: from_json(&row.answer)?,
                created_at: DecisionId(row.id).time(),
                environment: row.name,
                state: from_json(&row.state)?,
                action_id: ActionId(row.action_id),
                propensity: row.propensity,
                allowed: row.allowed.map(|ids| ids.into_iter().map(ActionId).collect()),
                external_id: row.external_id,
                metadata: row.metadata.as_deref().map(from_json).transpose()?,
                source: from_word(row.source)?,
                latency_ms: row.latency_ms,
                incumbent: row.incumbent,
                feedback: feedback.remove(&DecisionId(row.id)),
            })
        });
        found.collect()
    }
}
