//! The examples and logs that tenants import.

use dyad_domain::{ActionId, Digest, EnvironmentId, ObservationId, Result};
use serde_json::json;

use super::observations::Origin;
use super::{TenantTx, failed, to_json, to_word};

pub struct Imported {
    /// As JSON.
    pub state: String,
    pub digest: Digest,
    pub content: ImportedContent,
}

pub enum ImportedContent {
    Example(Option<ActionId>),
    Log { action: ActionId, reward: [f64; 2], propensity: Option<f64> },
}

impl TenantTx {
    /// An example replaces earlier examples of the same state, and one that is there already is
    /// left as it is. Every row of a log is new.
    pub async fn import(&mut self, environment: EnvironmentId, rows: &[Imported]) -> Result<()> {
        let examples = rows.iter().filter(|row| matches!(row.content, ImportedContent::Example(_)));
        let states = Vec::from_iter(examples.map(|row| row.digest.to_string()));
        let rows = rows.iter().map(|Imported { state, digest, content }| {
            let mut row = match content {
                ImportedContent::Example(label) => json!({
                    "id": ObservationId::derive(&(environment, digest, label)).0,
                    "origin": "example",
                    "label_id": label.map(|id| id.0),
                }),
                ImportedContent::Log { action, reward: [reward, unit], propensity } => json!({
                    "id": ObservationId::generate().0,
                    "origin": "log",
                    "taken_id": action.0,
                    "reward": reward,
                    "unit_reward": unit,
                    "propensity": propensity,
                }),
            };
            (row["state"], row["state_digest"]) = (json!(state), json!(digest));
            row
        });
        let rows = to_json(&Vec::from_iter(rows))?;
        let query = sqlx::query_file!("src/postgres/import.sql", environment.0, rows, &states);
        // Planned afresh, because only then is a long list of states hashed.
        query.persistent(false).execute(&mut *self.0).await.map_err(failed)?;
        self.hasten_upkeep(&[environment]).await
    }

    /// Removes all imported examples, or all imported logs, and answers how much that was.
    pub async fn forget_imports(
        &mut self,
        environment: EnvironmentId,
        origin: Origin,
    ) -> Result<u64> {
        let query = sqlx::query!(
            "DELETE FROM observations WHERE environment_id = $1 AND origin = $2",
            environment.0,
            to_word(&origin)?,
        );
        let deleted = query.execute(&mut *self.0).await.map_err(failed)?.rows_affected();
        self.note_deletion().await.map(|()| deleted)
    }
}
