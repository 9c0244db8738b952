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
    /// Gets whether the decisions were logged.
    reply: oneshot::Sender<Result<bool>>,
}

impl Entry {
    fn count_in(&self, ids: &HashSet<DecisionId>) -> usize {
        self.decisions.iter().filter(|new| ids.contains(&new.decision.id)).count()
    }
}

pub(crate) struct DecisionLog(mpsc::Sender<Entry>);

impl DecisionLog {
    pub(crate) fn start(database: Database) -> Self {
        let (sender, receiver) = mpsc::channel(WAITING_REQUESTS);
        tokio::spawn(Writer { database, partitions: BTreeSet::new() }.run(receiver));
        Self(sender)
    }

    /// Returns once the decisions are durable. False means that another request was first to log
    /// one of their keys, and that none of them was logged.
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
            let logged = self.write(group.iter().collect()).await;
            if logged.is_err() {
                // The database may come back as a restored one, without today's partition.
                self.partitions.clear();
            }
            for entry in group {
                let outcome =
                    logged.as_ref().map(|ids| entry.count_in(ids) > 0).map_err(Error::clone);
                entry.reply.send(outcome).ok();
            }
        }
    }

    /// Logs each entry whole or not at all, and returns the ids that were logged.
    async fn write(&mut self, mut group: Vec<&Entry>) -> Result<HashSet<DecisionId>> {
        for new in group.iter().flat_map(|entry| &entry.decisions) {
            let day = new.decision.id.time().date_naive();
            if !self.partitions.contains(&day) {
                self.database.create_log_partition(day).await?;
                self.partitions.insert(day);
            }
        }
        loop {
            let (tx, logged) = self.insert(&group).await?;
            let entries = group.len();
            group.retain(|entry| [0, entry.decisions.len()].contains(&entry.count_in(&logged)));
            // Otherwise the transaction is dropped, and the rest go again without the split ones.
            if group.len() == entries {
                if let Some(tx) = tx {
                    tx.commit().await?;
                }
                return Ok(logged);
            }
        }
    }

    async fn insert(&self, group: &[&Entry]) -> Result<(Option<TenantTx>, HashSet<DecisionId>)> {
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        for entry in group {
            by_tenant.entry(entry.tenant).or_default().extend(&entry.decisions);
        }
        let (mut open, mut logged) = (None::<TenantTx>, HashSet::new());
        for (tenant, decisions) in by_tenant {
            let mut tx = match open {
                Some(tx) => tx.switch(tenant).await?,
                None => self.database.tenant(tenant).await?,
            };
            logged.extend(tx.log_decisions(&decisions).await?);
            open = Some(tx);
        }
        Ok((open, logged))
    }
}
