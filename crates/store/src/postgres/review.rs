//! Views of an environment's recent decisions, for the people who look after it.

use dyad_domain::{DecisionId, EnvironmentId, Result};

use super::browse::fill;
use super::{TenantTx, failed};

const REVIEWED_DECISIONS: i64 = 10_000;
const COMPARED_DECISIONS: i64 = 100_000;

/// The shadowed decisions in which Dyad gave one action and the incumbent one.
pub struct AnswerPair {
    pub dyad: String,
    pub incumbent: String,
    pub agree: bool,
    pub decisions: i64,
    pub labelled: i64,
    pub dyad_right: i64,
    pub incumbent_right: i64,
    pub latest: Vec<DecisionId>,
}

impl TenantTx {
    /// One decision for each unlabelled state: those known to be wrong first, then by doubt.
    pub async fn worth_labelling(
        &mut self,
        environment: EnvironmentId,
        limit: u16,
    ) -> Result<Vec<DecisionId>> {
        // `OFFSET 0` keeps the planner from reading all observations, or all labels, while its
        // statistics lag behind an import.
        let query = sqlx::query!(
            r#"SELECT id AS "id!", bytes AS "bytes!" FROM (
                   SELECT * FROM (
                       SELECT DISTINCT ON (state_digest) id, state_digest, bytes, doubt + coalesce(1 - unit_reward, 0) AS worth
                       FROM (SELECT id, state_digest, doubt, octet_length(state) + octet_length(answer) AS bytes,
                                 state = 'null' AS withheld FROM decisions
                             WHERE environment_id = $1 AND source = 'live' ORDER BY id DESC LIMIT $2) AS recent
                       LEFT JOIN LATERAL (SELECT unit_reward, by_default FROM observations
                                          WHERE id = recent.id OFFSET 0) AS feedback ON true
                       WHERE NOT withheld AND (unit_reward IS NULL OR unit_reward < 0.5 OR by_default)
                       ORDER BY state_digest, id DESC
                   ) AS states ORDER BY worth DESC, id DESC OFFSET 0
               ) AS ranked
               WHERE NOT EXISTS (SELECT FROM (
                   SELECT labelled FROM observations
                   WHERE environment_id = $1 AND state_digest = ranked.state_digest OFFSET 0
               ) AS same WHERE labelled OFFSET 0)
               ORDER BY worth DESC, id DESC LIMIT $3"#,
            environment.0,
            REVIEWED_DECISIONS,
            i64::from(limit),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let page = fill(&Vec::from_iter(rows.iter().map(|row| (row.id, row.bytes))), limit);
        Ok(page.items.into_iter().map(DecisionId).collect())
    }

    /// The most frequent first.
    pub async fn answer_pairs(&mut self, environment: EnvironmentId) -> Result<Vec<AnswerPair>> {
        let query = sqlx::query!(
            r#"SELECT (SELECT name FROM actions WHERE environment_id = $1 AND id = action_id) AS "dyad!",
                   (SELECT name FROM actions WHERE environment_id = $1 AND id = incumbent_id) AS "incumbent!",
                   action_id = incumbent_id AS "agree!", count(*) AS "decisions!",
                   count(*) FILTER (WHERE labelled) AS "labelled!",
                   count(*) FILTER (WHERE label_id = action_id) AS "dyad_right!",
                   count(*) FILTER (WHERE label_id = incumbent_id) AS "incumbent_right!",
                   (array_agg(id ORDER BY id DESC))[:5] AS "latest!"
               FROM (SELECT id, action_id, incumbent_id FROM decisions
                     WHERE environment_id = $1 ORDER BY id DESC LIMIT $2) AS recent
               LEFT JOIN observations USING (id) WHERE incumbent_id IS NOT NULL
               GROUP BY action_id, incumbent_id ORDER BY count(*) DESC, 1, 2"#,
            environment.0,
            COMPARED_DECISIONS,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let pairs = rows.into_iter().map(|row| AnswerPair {
            dyad: row.dyad,
            incumbent: row.incumbent,
            agree: row.agree,
            decisions: row.decisions,
            labelled: row.labelled,
            dyad_right: row.dyad_right,
            incumbent_right: row.incumbent_right,
            latest: row.latest.into_iter().map(DecisionId).collect(),
        });
        Ok(pairs.collect())
    }
}
