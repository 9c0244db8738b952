//! States' vectors, kept so that training need not run the frozen models again.

use std::collections::HashMap;

use dyad_domain::{Digest, EnvironmentId, Result, StateVectors};
use half::f16;

use super::{TenantTx, failed, stored_digest};

pub struct NewVectors {
    pub environment: EnvironmentId,
    pub state: Digest,
    pub vectors: StateVectors,
}

impl TenantTx {
    pub async fn store_vectors(&mut self, states: &[NewVectors]) -> Result<()> {
        let mut columns: (Vec<_>, Vec<_>, Vec<_>, Vec<Vec<u8>>) = Default::default();
        for NewVectors { environment, state, vectors } in states {
            for (block, vector) in &vectors.0 {
                let bytes = vector.0.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes());
                columns.extend([(
                    environment.0,
                    state.to_string(),
                    block.to_string(),
                    bytes.collect(),
                )]);
            }
        }
        // In one order, so that writers of the same states cannot deadlock.
        let query = sqlx::query!(
            "INSERT INTO state_vectors (environment_id, state_digest, block, vector)
             SELECT * FROM unnest($1::uuid[], $2::text[], $3::text[], $4::bytea[]) ORDER BY 1, 2, 3
             ON CONFLICT DO NOTHING",
            &columns.0,
            &columns.1,
            &columns.2,
            &columns.3,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// One block of those of the `states` that have it.
    pub async fn vectors(
        &mut self,
        environment: EnvironmentId,
        block: Digest,
        states: &[Digest],
    ) -> Result<HashMap<Digest, Vec<f32>>> {
        let query = sqlx::query!(
            "SELECT state_digest, vector FROM state_vectors
             WHERE environment_id = $1 AND block = $2 AND state_digest = ANY($3)",
            environment.0,
            block.to_string(),
            &Vec::from_iter(states.iter().map(Digest::to_string)),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let vectors = rows.into_iter().map(|row| {
            let halves = row.vector.as_chunks().0.iter().copied().map(f16::from_le_bytes);
            Ok((stored_digest(row.state_digest)?, halves.map(f16::to_f32).collect()))
        });
        vectors.collect()
    }
}
