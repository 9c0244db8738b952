//! What tenants say of decisions.

use std::collections::HashMap;

use dyad_domain::{ActionId, DecisionId, EnvironmentId, EnvironmentName, Feedback, Result};
use serde_json::json;

use super::{TenantTx, failed, stored_name, to_json};

/// Where a decision was made.
#[derive(Clone)]
pub struct Decided {
    pub environment: EnvironmentId,
    /// `None` for an inline question that has no environment yet.
    pub name: Option<EnvironmentName>,
    pub version: i32,
}

pub struct NewFeedback {
    pub decision: DecisionId,
    /// As it was given, and from 0 to 1.
    pub reward: Option<[f64; 2]>,
    pub label: Option<Option<ActionId>>,
}

impl TenantTx {
    pub async fn decisions_by_external_id(
        &mut self,
        environment: EnvironmentId,
        external_ids: &[String],
    ) -> Result<HashMap<String, DecisionId>> {
        let query = sqlx::query!(
            r#"SELECT external_id AS "external_id!", decision_id FROM decision_keys
               WHERE environment_id = $1 AND external_id = ANY($2)"#,
            environment.0,
            external_ids,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        Ok(rows.into_iter().map(|row| (row.external_id, DecisionId(row.decision_id))).collect())
    }

    /// None of them can be deleted until this commits.
    pub async fn decided(&mut self, ids: &[DecisionId]) -> Result<HashMap<DecisionId, Decided>> {
        self.lock_log(false).await?;
        let query = sqlx::query!(
            r#"SELECT decisions.id, environment_id, name AS "name?", version FROM decisions
               LEFT JOIN environments ON environments.id = environment_id WHERE decisions.id = ANY($1)"#,
            &Vec::from_iter(ids.iter().map(|id| id.0)),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let found = rows.into_iter().map(|row| {
            let (environment, name) =
                (EnvironmentId(row.environment_id), row.name.map(stored_name).transpose()?);
            Ok((DecisionId(row.id), Decided { environment, name, version: row.version }))
        });
        found.collect()
    }

    /// A reward replaces the decision's earlier reward, and a label its earlier label. What is given
    /// `by_default` replaces nothing.
    pub async fn record_feedback(&mut self, given: &[NewFeedback], by_default: bool) -> Result<()> {
        let mut latest = HashMap::<_, (Option<_>, Option<_>)>::new();
        for new in given {
            let (reward, label) = latest.entry(new.decision).or_default();
            (*reward, *label) = (new.reward.or(*reward), new.label.or(*label));
        }
        let rows = latest.into_iter().map(|(decision, (reward, label))| {
            json!({
                "id": decision.0,
                "created_at": decision.time(),
                "reward": reward.map(|[given, _]| given),
                "unit_reward": reward.map(|[_, unit]| unit),
                "labelled": label.is_some(),
                "label_id": label.flatten().map(|id| id.0),
            })
        });
        let rows = to_json(&Vec::from_iter(rows))?;
        let query = sqlx::query_file!("src/postgres/record_feedback.sql", rows, by_default);
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    pub async fn feedback(&mut self, ids: &[DecisionId]) -> Result<HashMap<DecisionId, Feedback>> {
        // Given a join, the planner may go through all of the environment's observations.
        let query = sqlx::query!(
            r#"SELECT id, reward, labelled, by_default, updated_at, settles_at,
                   (SELECT name FROM environments WHERE id = observations.environment_id) AS "name!",
                   (SELECT name FROM actions
                    WHERE environment_id = observations.environment_id AND id = label_id) AS label
               FROM observations WHERE id = ANY($1)"#,
            &Vec::from_iter(ids.iter().map(|id| id.0)),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let found = rows.into_iter().map(|row| {
            let feedback = Feedback {
                decision_id: DecisionId(row.id),
                environment: stored_name(row.name)?,
                reward: row.reward,
                correct_action: row.labelled.then_some(row.label),
                by_default: row.by_default,
                late: !row.by_default && row.settles_at.is_some_and(|end| row.updated_at > end),
                updated_at: row.updated_at,
            };
            Ok((feedback.decision_id, feedback))
        });
        found.collect()
    }
}
