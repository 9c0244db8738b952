//! Writes decisions to Postgres. All that arrive during one commit share the next.

use std::collections::BTreeSet;

use anyhow::anyhow;
use chrono::NaiveDate;
use dyad_domain::{Error, Result, TenantId};
use dyad_store::{Database, NewDecision};
use tokio::sync::{mpsc, oneshot};

const WAITING_REQUESTS: usize = 1024;
const GROUP_BYTES: usize = 4 << 20;
/// Larger requests, and those of a busy tenant, have a writer of their own, to hold up no others.
const LARGE_BYTES: usize = 64 << 10;

struct Entry {
    tenant: TenantId,
    decisions: Vec<NewDecision>,
    /// Gets whether the decisions were logged.
    reply: oneshot::Sender<Result<bool>>,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.decisions.iter().map(NewDecision::approximate_bytes).sum()
    }
}

pub(crate) struct DecisionLog {
    quick: mpsc::Sender<Entry>,
    bulk: mpsc::Sender<Entry>,
}

impl DecisionLog {
    pub(crate) fn start(database: &Database) -> Self {
        let [quick, bulk] = [(); 2].map(|()| {
            let (sender, receiver) = mpsc::channel(WAITING_REQUESTS);
            let writer = Writer { database: database.apart(1), partitions: BTreeSet::new() };
            tokio::spawn(writer.run(receiver));
            sender
        });
        Self { quick, bulk }
    }

    /// Returns once the decisions are durable. False means that another request was first to log
    /// one of their keys, and that none of them was logged.
    pub(crate) async fn append(
        &self,
        tenant: TenantId,
        decisions: Vec<NewDecision>,
        busy: bool,
    ) -> Result<bool> {
        let stopped = || Error::internal(anyhow!("the decision log has stopped"));
        let (reply, logged) = oneshot::channel();
        let entry = Entry { tenant, decisions, reply };
        let writer = if busy || entry.bytes() > LARGE_BYTES { &self.bulk } else { &self.quick };
        writer.send(entry).await.map_err(|_| stopped())?;
        logged.await.map_err(|_| stopped())?
    }
}

struct Writer {
    database: Database,
    partitions: BTreeSet<NaiveDate>,
}

impl Writer {
    async fn run(mut self, mut entries: mpsc::Receiver<Entry>) {
        while let Some(first) = entries.recv().await {
            let mut bytes = first.bytes();
            let mut group = vec![first];
            while bytes < GROUP_BYTES
                && let Ok(entry) = entries.try_recv()
            {
                bytes += entry.bytes();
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
