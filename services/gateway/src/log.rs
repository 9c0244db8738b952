//! Writes decisions to Postgres. All that arrive during one commit share the next.

use std::collections::BTreeSet;

use anyhow::anyhow;
use chrono::NaiveDate;
use dyad_domain::{Error, Result, TenantId};
use dyad_store::{Database, NewDecision};
use tokio::sync::{mpsc, oneshot};

const WAITING_REQUESTS: usize = 1024;
const GROUP_BYTES: usize = 4 << 20;

struct Entry {
    tenant: TenantId,
    decisions: Vec<NewDecision>,
    /// Gets whether the decisions were logged.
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
            let logged = self.write(&group).await;
            if logged.is_err() {
                // The database may come back as a restored one, without today's partition.
                self.partitions.clear();
            }
            for (index, entry) in group.into_iter().enumerate() {
                entry
                    .reply
                    .send(logged.as_ref().map(|each| each[index]).map_err(Error::clone))
                    .ok();
            }
        }
    }

    async fn write(&mut self, group: &[Entry]) -> Result<Vec<bool>> {
        for new in group.iter().flat_map(|entry| &entry.decisions) {
            let day = new.decision.id.time().date_naive();
            if !self.partitions.contains(&day) {
                self.database.create_log_partition(day).await?;
                self.partitions.insert(day);
            }
        }
        let entries =
            Vec::from_iter(group.iter().map(|entry| (entry.tenant, &entry.decisions[..])));
        self.database.log(&entries).await
    }
}
