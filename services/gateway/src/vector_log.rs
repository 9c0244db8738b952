//! Keeps decided states' vectors for training. No request waits for this, and what is dropped is
//! computed again by the job that needs it.

use std::time::Duration;

use dyad_domain::TenantId;
use dyad_store::{Database, NewVectors};
use tokio::sync::mpsc;

const WAITING_STATES: usize = 4096;
const GATHERING: Duration = Duration::from_millis(100);

pub(crate) struct VectorLog(mpsc::Sender<(TenantId, NewVectors)>);

impl VectorLog {
    pub(crate) fn start(database: Database) -> Self {
        let (sender, mut receiver) = mpsc::channel(WAITING_STATES);
        tokio::spawn(async move {
            let mut states = Vec::new();
            while receiver.recv_many(&mut states, WAITING_STATES).await > 0 {
                if let Err(error) = database.store_vectors(&std::mem::take(&mut states)).await {
                    tracing::warn!(%error, "cannot store states' vectors");
                }
                tokio::time::sleep(GATHERING).await;
            }
        });
        Self(sender)
    }

    pub(crate) fn offer(&self, tenant: TenantId, vectors: NewVectors) {
        self.0.try_send((tenant, vectors)).ok();
    }
}
