//! Two gateways, two scorers, two workers and a registry, with a proxy on every link.

use std::path::Path;

use dyad_datastores::{Datastore, start_postgres, start_redis};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::proxy::Proxy;
use crate::support::{Client, OPERATOR_KEY, Process, SECRET, dyad};

/// Each with its side. A side has its own links to Postgres, Redis and the registry.
pub const MEMBERS: [(&str, usize); 7] = [
    ("scoring", 0),
    ("scoring", 1),
    ("registry", 1),
    ("gateway", 0),
    ("gateway", 1),
    ("finetune", 0),
    ("finetune", 1),
];

pub struct Cluster {
    pub members: Vec<Process>,
    /// By side.
    pub to_postgres: [Proxy; 2],
    pub to_redis: [Proxy; 2],
    pub to_registry: Vec<Proxy>,
    /// By scorer.
    pub to_scoring: Vec<Proxy>,
    pub redis: Option<Datastore>,
    _postgres: Datastore,
    pub folder: TempDir,
}

impl Cluster {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let both = async |socket| {
            let socket = folder.path().join(socket);
            [Proxy::to(socket.display()).await, Proxy::to(socket.display()).await]
        };
        let mut cluster = Self {
            members: Vec::new(),
            to_postgres: both("postgres/.s.PGSQL.5432").await,
            to_redis: both("redis/redis.sock").await,
            to_registry: Vec::new(),
            to_scoring: Vec::new(),
            redis: Some(start_redis(&folder.path().join("redis")).await.unwrap()),
            _postgres: start_postgres(&folder.path().join("postgres")).await.unwrap(),
            folder,
        };
        for (index, (name, _)) in MEMBERS.into_iter().enumerate() {
            // No other test takes ports at this address, so a restart finds its own free.
            let process = cluster.spawn(index, "127.0.0.2:0");
            let address = address_of(&process);
            match name {
                "scoring" => cluster.to_scoring.push(Proxy::to(address).await),
                "registry" => {
                    cluster.to_registry = vec![Proxy::to(&address).await, Proxy::to(&address).await]
                }
                _ => {}
            }
            cluster.members.push(process);
        }
        cluster.await_ready().await;
        cluster
    }

    fn spawn(&self, index: usize, address: &str) -> Process {
        let (name, side) = MEMBERS[index];
        let url = |proxy: &Proxy| format!("http://{}", proxy.address);
        let mut command = dyad(name);
        command.env("DYAD_BLOB_URL", self.folder.path().join("blobs")).envs([
            ("DYAD_LISTEN", address),
            ("DYAD_SERVICE_SECRET", SECRET),
            ("DYAD_OPERATOR_KEY", OPERATOR_KEY),
            (
                "DYAD_DATABASE_URL",
                &format!("postgres://dyad@{}/postgres", self.to_postgres[side].address),
            ),
            ("DYAD_REDIS_URL", &format!("redis://{}", self.to_redis[side].address)),
            ("DYAD_SCORING_URL", &Vec::from_iter(self.to_scoring.iter().map(url)).join(",")),
            ("DYAD_REGISTRY_URL", &self.to_registry.get(side).map(url).unwrap_or_default()),
        ]);
        Process::spawn(&mut command)
    }

    pub fn start_again(&mut self, index: usize) {
        self.members[index] = self.spawn(index, &address_of(&self.members[index]));
    }

    pub async fn await_ready(&self) {
        for member in &self.members {
            member.anonymous.await_ready().await;
        }
    }

    pub fn gateways(&self) -> [Client; 2] {
        [3, 4].map(|index| self.members[index].anonymous.clone())
    }
}

fn address_of(process: &Process) -> String {
    process.anonymous.url.replace("http://", "")
}

/// Its supervisor starts it again.
pub fn signal_postgres(folder: &Path, signal: Signal) {
    let lock = std::fs::read_to_string(folder.join("postgres/postmaster.pid")).unwrap();
    let pid = Pid::from_raw(lock.lines().next().unwrap().parse().unwrap()).unwrap();
    kill_process(pid, signal).unwrap();
}
