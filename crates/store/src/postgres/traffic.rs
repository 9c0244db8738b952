//! Sums of the log over time. They are made from the log afterwards, so no decision waits for them.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, TimeDelta, Utc};
use dyad_domain::{ActionId, Counted, DecisionId, EnvironmentId, Result, Step, Traffic};
use uuid::Uuid;

use super::{TenantTx, failed};

const DECISIONS_AT_ONCE: usize = 20_000;
/// A decision commits a little after its id's time, so the newest are not yet summed for good.
const SETTLING: TimeDelta = TimeDelta::seconds(30);
/// Shared between the steps of one question.
const SAMPLED_FEEDBACK: i64 = 100_000;

/// What [`TenantTx::sum_traffic`] left.
pub struct Unsummed {
    /// By minute.
    pub newest: BTreeMap<DateTime<Utc>, Traffic>,
    /// There are older decisions too.
    pub behind: bool,
}

/// From 0 to 1. A label counts as 1 if it is Dyad's answer, and as 0 if it is another action.
#[derive(Clone, Copy, Default)]
pub struct Rewards {
    pub count: i64,
    pub sum: f64,
}

impl TenantTx {
    /// Adds the next of the log's decisions to the sums, and keeps others from it until this commits.
    pub async fn sum_traffic(&mut self, environment: EnvironmentId) -> Result<Unsummed> {
        let lock = sqlx::query_scalar!(
            "INSERT INTO traffic_marks (environment_id) VALUES ($1)
             ON CONFLICT (tenant_id, environment_id) DO UPDATE SET decision_id = traffic_marks.decision_id
             RETURNING decision_id",
            environment.0,
        );
        let mark = lock.fetch_one(&mut *self.0).await.map_err(failed)?;
        let query = sqlx::query!(
            r#"SELECT id, source = 'live' AS "live!", action_id, abstain, effort <> 'fast' AS "standard!",
                   confidence, latency_ms
               FROM decisions WHERE environment_id = $1 AND id > $2 ORDER BY id LIMIT $3"#,
            environment.0,
            mark,
            DECISIONS_AT_ONCE as i64,
        );
        let now = Utc::now();
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let settled = rows.partition_point(|row| row.id < DecisionId::first_at(now - SETTLING).0);
        let [older, newest] = [&rows[..settled], &rows[settled..]].map(|rows| {
            let mut minutes = BTreeMap::<_, Traffic>::new();
            for row in rows.iter().filter(|row| row.live) {
                let minute = Step::Minute.start(DecisionId(row.id).time(), 0);
                minutes.entry(minute).or_default().count(&Counted {
                    action: ActionId(row.action_id),
                    abstain: row.abstain,
                    standard: row.standard,
                    confidence: row.confidence,
                    latency_ms: row.latency_ms,
                });
            }
            minutes
        });
        if let Some(last) = rows[..settled].last() {
            for step in Step::ALL {
                self.add_traffic(environment, step, &older, step.start(now, Step::MOST)).await?;
            }
            let advance = sqlx::query!(
                "UPDATE traffic_marks SET decision_id = $2 WHERE environment_id = $1",
                environment.0,
                last.id,
            );
            advance.execute(&mut *self.0).await.map_err(failed)?;
        }
        Ok(Unsummed { newest, behind: settled == DECISIONS_AT_ONCE })
    }

    /// Sums some of the log if that is needed, and answers whether the sums have reached `decision`.
    pub(super) async fn sum_traffic_past(
        &mut self,
        environment: EnvironmentId,
        decision: Uuid,
    ) -> Result<bool> {
        let query = sqlx::query_scalar!(
            "SELECT decision_id >= $2 FROM traffic_marks WHERE environment_id = $1",
            environment.0,
            decision,
        );
        let reached = query.fetch_optional(&mut *self.0).await.map_err(failed)?.flatten();
        Ok(reached == Some(true) || !self.sum_traffic(environment).await?.behind)
    }

    /// Also forgets the steps before `oldest`.
    async fn add_traffic(
        &mut self,
        environment: EnvironmentId,
        step: Step,
        minutes: &BTreeMap<DateTime<Utc>, Traffic>,
        oldest: DateTime<Utc>,
    ) -> Result<()> {
        let Some((first, _)) = minutes.range(oldest..).next() else { return Ok(()) };
        let mut sums = self.traffic(environment, step, step.start(*first, 0)).await?;
        for (minute, traffic) in minutes.range(oldest..) {
            sums.entry(step.start(*minute, 0)).or_default().add(traffic);
        }
        let clear = sqlx::query!(
            "DELETE FROM traffic WHERE environment_id = $1 AND seconds = $2 AND (start < $3 OR start >= $4)",
            environment.0,
            step.seconds(),
            oldest,
            step.start(*first, 0),
        );
        clear.execute(&mut *self.0).await.map_err(failed)?;
        for (start, traffic) in sums {
            let (ids, counts): (Vec<_>, Vec<i64>) =
                traffic.actions.iter().map(|(id, count)| (id.0, *count)).unzip();
            let insert = sqlx::query!(
                "INSERT INTO traffic (environment_id, seconds, start, abstained, standard, confidence,
                     latencies, action_ids, action_counts)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                environment.0,
                step.seconds(),
                start,
                traffic.abstained,
                traffic.standard,
                traffic.confidence,
                &traffic.latencies,
                &ids,
                &counts,
            );
            insert.execute(&mut *self.0).await.map_err(failed)?;
        }
        Ok(())
    }

    /// The sums of the steps that had decisions, by their start.
    pub async fn traffic(
        &mut self,
        environment: EnvironmentId,
        step: Step,
        from: DateTime<Utc>,
    ) -> Result<HashMap<DateTime<Utc>, Traffic>> {
        let query = sqlx::query!(
            "SELECT start, abstained, standard, confidence, latencies, action_ids, action_counts
             FROM traffic WHERE environment_id = $1 AND seconds = $2 AND start >= $3",
            environment.0,
            step.seconds(),
            from,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let sums = rows.into_iter().map(|row| {
            let traffic = Traffic {
                abstained: row.abstained,
                standard: row.standard,
                confidence: row.confidence,
                latencies: row.latencies,
                actions: row.action_ids.into_iter().map(ActionId).zip(row.action_counts).collect(),
            };
            (row.start, traffic)
        });
        Ok(sums.collect())
    }

    /// For each of the steps with these starts, its latest live decisions that have feedback.
    pub async fn rewards(
        &mut self,
        environment: EnvironmentId,
        step: Step,
        starts: &[DateTime<Utc>],
    ) -> Result<Vec<Rewards>> {
        let bounds = [0, step.seconds()].map(|seconds| {
            let shift = TimeDelta::seconds(seconds.into());
            Vec::from_iter(starts.iter().map(|&start| DecisionId::first_at(start + shift).0))
        });
        let query = sqlx::query_as!(
            Rewards,
            r#"SELECT count AS "count!", coalesce(sum, 0) AS "sum!"
               FROM unnest($2::uuid[], $3::uuid[]) AS step (first, next), LATERAL (
                   SELECT count(reward), sum(reward) FROM (
                       SELECT coalesce((label_id = answer_id)::integer, unit_reward) AS reward FROM observations
                       WHERE environment_id = $1 AND origin = 'live' AND id >= first AND id < next
                       ORDER BY id DESC LIMIT $4) AS latest
               ) AS sums ORDER BY first"#,
            environment.0,
            &bounds[0],
            &bounds[1],
            SAMPLED_FEEDBACK / starts.len().max(1) as i64,
        );
        query.fetch_all(&mut *self.0).await.map_err(failed)
    }
}
