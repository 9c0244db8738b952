//! Pages of an environment's decisions and labels, each bounded in time and in bytes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use dyad_domain::{
    ActionId, DecisionId, Definition, Digest, EnvironmentId, LabelledState, LogFilter,
    LoggedDecision, ObservationId, Result,
};
use uuid::Uuid;

use super::{TenantTx, failed, from_json, stored_digest, to_json, to_word};

/// No filter has an index, which every decision would pay for. So a search goes through this many
/// decisions at a time, and hands back a cursor when its time is up.
const WINDOW: i64 = 5_000;
const WINDOW_BYTES: i64 = 2 << 20;
const SEARCH_TIME: Duration = Duration::from_millis(100);
const PAGE_BYTES: i32 = 4 << 20;

pub struct Page<T, Cursor> {
    pub items: Vec<T>,
    /// `None` on the last page.
    pub next: Option<Cursor>,
}

/// The ids that make a page of rows with these sizes, which were fetched with one to spare.
pub(super) fn fill(rows: &[(Uuid, i32)], limit: u16) -> Page<Uuid, Uuid> {
    let mut room = PAGE_BYTES;
    let fitting = rows.iter().take(limit.into()).take_while(|(_, bytes)| {
        room -= bytes;
        room + bytes > 0
    });
    let items = Vec::from_iter(fitting.map(|(id, _)| *id));
    Page { next: items.last().copied().filter(|_| items.len() < rows.len()), items }
}

/// Finds `text` in a state's JSON, in any case. Postgres folds case only as its locale does.
fn pattern(text: &str) -> Result<String> {
    let quoted = to_json(&text)?;
    let classes = quoted[1..quoted.len() - 1].chars().map(|own| {
        let cases = [own].into_iter().chain(own.to_lowercase()).chain(own.to_uppercase());
        format!("[{}]", String::from_iter(cases.map(|case| format!(r"\U{:08x}", u32::from(case)))))
    });
    Ok(classes.collect())
}

impl TenantTx {
    /// The newest first. A page may be short or empty, and still not be the last.
    pub async fn search_log(
        &mut self,
        environment: EnvironmentId,
        filter: &LogFilter,
        before: Option<DecisionId>,
        limit: u16,
    ) -> Result<Page<LoggedDecision, DecisionId>> {
        let (began, mut rows) = (Instant::now(), Vec::new());
        let oldest = filter.from.map_or(Uuid::nil(), |time| DecisionId::first_at(time).0);
        let ends = before.into_iter().chain(filter.to.map(DecisionId::first_at));
        let mut rest = Some(ends.min().map_or(Uuid::max(), |id| id.0));
        while let Some(end) = rest
            && rows.len() <= limit.into()
        {
            let window = sqlx::query_scalar!(
                r#"SELECT id AS "id!" FROM (
                       SELECT id, row_number() OVER newest AS count, sum(octet_length(state)) OVER newest AS bytes
                       FROM decisions WHERE environment_id = $1 AND id >= $2 AND id < $3
                       WINDOW newest AS (ORDER BY id DESC ROWS UNBOUNDED PRECEDING) ORDER BY id DESC LIMIT $4
                   ) AS scanned WHERE count = $4 OR bytes > $5 LIMIT 1"#,
                environment.0,
                oldest,
                end,
                WINDOW,
                WINDOW_BYTES,
            );
            rest = window.fetch_optional(&mut *self.0).await.map_err(failed)?;
            let matching = sqlx::query_file!(
                "src/postgres/search_log.sql",
                environment.0,
                rest.unwrap_or(oldest),
                end,
                i64::from(limit) + 1,
                filter.action,
                filter.source.as_ref().map(to_word).transpose()?,
                filter.effort.map(|effort| effort.as_str()),
                filter.abstain,
                filter.max_probability,
                filter.text.as_deref().map(pattern).transpose()?,
                filter.feedback.as_ref().map(to_word).transpose()?,
            );
            let matching = matching.fetch_all(&mut *self.0).await.map_err(failed)?;
            rows.extend(matching.into_iter().map(|row| (row.id, row.bytes)));
            if began.elapsed() > SEARCH_TIME {
                break;
            }
        }
        let Page { items, next } = fill(&rows, limit);
        let items = self.decisions(&Vec::from_iter(items.into_iter().map(DecisionId))).await?;
        Ok(Page { items, next: next.or(rest).map(DecisionId) })
    }

    /// Imported examples and corrected decisions that have their text, in an order that means nothing and does not change.
    pub async fn labelled_page(
        &mut self,
        (environment, definition): (EnvironmentId, &Definition),
        after: Option<ObservationId>,
        limit: u16,
    ) -> Result<Page<LabelledState, ObservationId>> {
        let query = sqlx::query!(
            r#"SELECT id, octet_length(state) AS "bytes!" FROM observations
               WHERE environment_id = $1 AND labelled AND state <> 'null' AND id > $2 ORDER BY id LIMIT $3"#,
            environment.0,
            after.map_or(Uuid::nil(), |id| id.0),
            i64::from(limit) + 1,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let page = fill(&Vec::from_iter(rows.iter().map(|row| (row.id, row.bytes))), limit);
        let ids = Vec::from_iter(page.items.into_iter().map(ObservationId));
        let mut states = self.labelled_states(definition, &ids).await?;
        let items = ids.iter().filter_map(|id| states.remove(id)).collect();
        Ok(Page { items, next: page.next.map(ObservationId) })
    }

    /// A label has the name of the action that it stands for in `definition`, or else its last name.
    pub async fn labelled_states(
        &mut self,
        definition: &Definition,
        ids: &[ObservationId],
    ) -> Result<HashMap<ObservationId, LabelledState>> {
        let query = sqlx::query!(
            r#"SELECT id, state, label_id, origin = 'example' AS "imported!", created_at,
                   (SELECT name FROM actions
                    WHERE environment_id = observations.environment_id AND id = label_id) AS label
               FROM observations WHERE id = ANY($1) AND labelled"#,
            &Vec::from_iter(ids.iter().map(|id| id.0)),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let positions = definition.positions_by_id();
        let states = rows.into_iter().map(|row| {
            let position = row.label_id.and_then(|id| positions.get(&ActionId(id)));
            let labelled = LabelledState {
                state: from_json(&row.state)?,
                action: position.map(|&at| definition.actions[at].name.clone()).or(row.label),
                imported: row.imported,
                created_at: row.created_at,
            };
            Ok((ObservationId(row.id), labelled))
        });
        states.collect()
    }

    /// Up to `limit` labelled states, each with its digest.
    pub async fn labelled_digests(
        &mut self,
        environment: EnvironmentId,
        limit: usize,
    ) -> Result<Vec<(ObservationId, Digest)>> {
        let query = sqlx::query!(
            "SELECT id, state_digest FROM observations
             WHERE environment_id = $1 AND labelled AND state <> 'null' LIMIT $2",
            environment.0,
            limit as i64,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        rows.into_iter()
            .map(|row| Ok((ObservationId(row.id), stored_digest(row.state_digest)?)))
            .collect()
    }
}
