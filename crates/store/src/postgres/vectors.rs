//! States' vectors, kept so that training need not run the frozen models again.

use std::collections::HashMap;

use dyad_domain::{Digest, EnvironmentId, Result, StateVectors, TenantId};
use half::f16;
use uuid::Uuid;

use super::{Database, TenantTx, failed, from_halves, stored_digest, to_halves};

pub struct NewVectors {
    pub environment: EnvironmentId,
    pub state: Digest,
    pub vectors: StateVectors,
}

impl NewVectors {
    pub fn approximate_bytes(&self) -> usize {
        self.vectors.0.iter().map(|(_, vector)| 400 + size_of::<f16>() * vector.0.len()).sum()
    }
}

impl Database {
    pub async fn store_vectors(&self, states: &[(TenantId, NewVectors)]) -> Result<()> {
        let mut tx = self.logging().await?;
        tx.insert_vectors(states.iter().map(|(tenant, new)| (Some(tenant.0), new)).collect())
            .await?;
        tx.commit().await
    }
}

impl TenantTx {
    pub async fn store_vectors(&mut self, states: &[NewVectors]) -> Result<()> {
        self.insert_vectors(states.iter().map(|new| (None, new)).collect()).await
    }

    /// Each with its tenant, unless that is this transaction's.
    pub(super) async fn insert_vectors(
        &mut self,
        states: Vec<(Option<Uuid>, &NewVectors)>,
    ) -> Result<()> {
        let mut columns: (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<Vec<u8>>) = Default::default();
        for (tenant, NewVectors { environment, state, vectors }) in states {
            for (block, vector) in &vectors.0 {
                let bytes = to_halves(&vector.0);
                columns.extend([(
                    tenant,
                    environment.0,
                    state.to_string(),
                    block.to_string(),
                    bytes,
                )]);
            }
        }
        // In one order, so that writers of the same states cannot deadlock.
        let query = sqlx::query!(
            "INSERT INTO state_vectors (tenant_id, environment_id, state_digest, block, vector)
             SELECT coalesce(tenant, current_tenant()), environment, state, block, vector
             FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::bytea[])
                 AS new (tenant, environment, state, block, vector)
             ORDER BY 1, 2, 3, 4 ON CONFLICT DO NOTHING",
            &columns.0 as &[Option<Uuid>],
            &columns.1,
            &columns.2,
            &columns.3,
            &columns.4,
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
        rows.into_iter()
            .map(|row| Ok((stored_digest(row.state_digest)?, from_halves(&row.vector))))
            .collect()
    }
}
