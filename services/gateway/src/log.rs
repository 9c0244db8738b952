//! Writes decisions to Postgres. All that arrive during one commit share the next.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::anyhow;
use chrono::NaiveDate;
use dyad_domain::{DecisionId, Error, Result, TenantId};
use dyad_store::{Database, NewDecision, TenantTx};
use tokio::sync::{mpsc, oneshot};

const WAITING_REQUESTS: usize = 1024;
const GROUP_BYTES: usize = 4 << 20;

struct Entry {
    tenant: TenantId,
    decisions: Vec<NewDecision>,
    /// Gets whether every decision was logged.
    reply: oneshot::Sender<Result<bool>>,
}

pub(crate) struct DecisionLog(mpsc::Sender<Entry>);

impl DecisionLog {
    pub(crate) fn start(database: Database) -> Self {
        let (sender, receiver) = mpsc::channel(WAITING_REQUESTS);
        tokio::spawn(Writer { database, partitions: BTreeSet::new() }.run(receiver));
        Self(sender)
    }

    /// Returns once the decisions are durable. False means that another request was first to log
    /// one of their keys, and that decision was left out.
    pub(crate) async fn append(
        &self,
        tenant: TenantId,
        decisions: Vec<NewDecision>,
    ) -> Result<bool> {
        let stopped = || Error::internal(anyhow!("the decision log has stopped"));
        let (reply, logged) = oneshot::channel();
        self.0.send(Entry { tenant, decisions, reply }).await.map_err(|_| stopped())?;
        logged.await.map_err(|_| stopped())?
    }
}

struct Writer {
    database: Database,
    partitions: BTreeSet<NaiveDate>,
}

impl Writer {
    async fn run(mut self, mut entries: mpsc::Receiver<Entry>) {
        let size = |entry: &Entry| {
            entry.decisions.iter().map(NewDecision::approximate_bytes).sum::<usize>()
        };
        while let Some(first) = entries.recv().await {
            let mut bytes = size(&first);
            let mut group = vec![first];
            while bytes < GROUP_BYTES
                && let Ok(entry) = entries.try_recv()
            {
                bytes += size(&entry);
                group.push(entry);
            }
            let logged = self.write(&group).await;
            if logged.is_err() {
                // The database may come back as a restored one, without today's partition.
                self.partitions.clear();
            }
            for Entry { decisions, reply, .. } in group {
                let all_in =
                    |ids: &HashSet<_>| decisions.iter().all(|new| ids.contains(&new.decision.id));
                reply.send(logged.as_ref().map(all_in).map_err(Error::clone)).ok();
            }
        }
    }

    async fn write(&mut self, group: &[Entry]) -> Result<HashSet<DecisionId>> {
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        for entry in group {
            by_tenant.entry(entry.tenant).or_default().extend(&entry.decisions);
        }
        for day in by_tenant.values().flatten().map(|new| new.decision.id.time().date_naive()) {
            if !self.partitions.contains(&day) {
                self.database.create_log_partition(day).await?;
                self.partitions.insert(day);
            }
        }

        let mut logged = HashSet::new();
        let mut open: Option<TenantTx> = None;
        for (tenant, decisions) in by_tenant {
            let mut tx = match open {
                Some(tx) => tx.switch(tenant).await?,
                None => self.database.tenant(tenant).await?,
            };
            logged.extend(tx.log_decisions(&decisions).await?);
            open = Some(tx);
        }
        if let Some(tx) = open {
            tx.commit().await?;
        }
        Ok(logged)
    }
}
