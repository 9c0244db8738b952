//! Reading the decision log.

use std::collections::HashMap;

use dyad_domain::{ActionId, Decision, DecisionId, Digest, EnvironmentId, LoggedDecision, Result};

use super::{TenantTx, failed, from_json, from_word, stored_digest};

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

impl TenantTx {
    /// The decisions that have one of the external ids, or the idempotency key.
    pub async fn keyed_decisions(
        &mut self,
        environment: EnvironmentId,
        external_ids: &[String],
        idempotency_key: Option<&str>,
    ) -> Result<Vec<KeyedDecision>> {
        let query = sqlx::query!(
            "SELECT decision_id, external_id, input_digest, idempotency_key, request_digest, position
             FROM decision_keys WHERE environment_id = $1 AND external_id = ANY($2) OR idempotency_key = $3",
            environment.0,
            external_ids,
            idempotency_key,
        );

        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        // A join would lock every day's partition.
        let ids = Vec::from_iter(rows.iter().map(|row| row.decision_id));
        let query = sqlx::query!("SELECT id, answer FROM decisions WHERE id = ANY($1)", &ids);
        let answers = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let answers =
            HashMap::<_, _>::from_iter(answers.into_iter().map(|row| (row.id, row.answer)));
        let rows = rows.into_iter().filter_map(|row| Some((answers.get(&row.decision_id)?, row)));
        let found = rows.map(|(answer, row)| {
            let keys = DecisionKeys {
                external_id: row.external_id,
                input: stored_digest(row.input_digest)?,
                idempotency: row
                    .idempotency_key
                    .zip(row.request_digest.map(stored_digest).transpose()?),
                position: row.position as usize,
            };
            Ok(KeyedDecision { decision: from_json(answer)?, keys })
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
               WHERE decisions.id = ANY($1)"#,
            &Vec::from_iter(ids.iter().map(|id| id.0)),
        );
        let mut rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let places = HashMap::<_, usize>::from_iter(ids.iter().map(|id| id.0).zip(0..));
        rows.sort_by_key(|row| places[&row.id]);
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
