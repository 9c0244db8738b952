use std::process::Command;

use dyad_datastores::{Datastore, start_postgres, start_redis};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Decode, PgConnection, Postgres, Type};
use tempfile::TempDir;

use super::{Client, Process, dyad};

pub const OPERATOR_KEY: &str = "an operator key for this test only";
pub const SECRET: &str = "a service secret for this test only";

/// Scoring, the registry and a gateway as processes of their own. There is no worker.
pub struct Services {
    pub api: Client,
    pub api_key: String,
    pub gateway: Process,
    pub registry: Process,
    pub scoring: Process,
    settings: Vec<(&'static str, String)>,
    pub redis: Option<Datastore>,
    pub postgres: Datastore,
    _folder: TempDir,
}

fn command(name: &str, settings: &[(&str, String)]) -> Command {
    let mut command = dyad(name);
    command.envs(settings.iter().cloned());
    command
}

impl Services {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(variables: &[(&'static str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let postgres = start_postgres(&folder.path().join("postgres")).await.unwrap();
        let redis = start_redis(&folder.path().join("redis")).await.unwrap();
        let mut settings = vec![
            ("DYAD_DATABASE_URL", postgres.url.clone()),
            ("DYAD_REDIS_URL", redis.url.clone()),
            ("DYAD_BLOB_URL", folder.path().join("blobs").display().to_string()),
            ("DYAD_SERVICE_SECRET", SECRET.into()),
            ("DYAD_OPERATOR_KEY", OPERATOR_KEY.into()),
        ];
        settings.extend(variables.iter().map(|(name, value)| (*name, value.to_string())));
        let scoring = Process::start(&mut command("scoring", &settings));
        settings.push(("DYAD_SCORING_URL", scoring.anonymous.url.clone()));
        let registry = Process::start(&mut command("registry", &settings));
        settings.push(("DYAD_REGISTRY_URL", registry.anonymous.url.clone()));
        let gateway = Process::start(&mut command("gateway", &settings));
        gateway.anonymous.await_ready().await;

        let operator = gateway.anonymous.with_key(OPERATOR_KEY);
        let tenant = operator.post("/v1/tenants", json!({"name": "Harbour"})).await.ok();
        let api_key = tenant["api_key"].as_str().unwrap().to_owned();
        let (api, redis) = (operator.with_key(&api_key), Some(redis));
        Self {
            api,
            api_key,
            gateway,
            registry,
            scoring,
            settings,
            redis,
            postgres,
            _folder: folder,
        }
    }

    /// Another service that joins these.
    pub fn command(&self, name: &str) -> Command {
        command(name, &self.settings)
    }

    pub async fn another_gateway(&self) -> Process {
        let gateway = Process::start(&mut self.command("gateway"));
        gateway.anonymous.await_ready().await;
        gateway
    }

    pub fn operator(&self) -> Client {
        self.api.with_key(OPERATOR_KEY)
    }

    pub async fn sql<T: Column>(&self, query: &str) -> Vec<T> {
        sql(&self.postgres.url, query).await
    }
}

pub trait Column: for<'a> Decode<'a, Postgres> + Type<Postgres> + Send + Unpin {}

impl<T: for<'a> Decode<'a, Postgres> + Type<Postgres> + Send + Unpin> Column for T {}

/// Runs a query as the database's administrator.
pub async fn sql<T: Column>(url: &str, query: &str) -> Vec<T> {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&mut connection).await.unwrap()
}
