use std::collections::HashSet;
use std::sync::Arc;

use dyad_domain::calls::{Served, ServedCanary};
use dyad_domain::{
    Action, ActionId, AdapterId, CanaryId, Definition, Digest, EnvironmentId, EnvironmentName,
    EnvironmentSummary, Error, ErrorKind, Progress, Result, Status, TenantId, Version,
    VersionSummary,
};
use futures::TryStreamExt;

use super::{Database, TenantTx, failed, from_json, stored_digest, stored_name, to_json};

impl Database {
    /// Begins a transaction about an environment that exists.
    pub async fn environment(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
    ) -> Result<(TenantTx, EnvironmentSummary)> {
        let mut tx = self.tenant(tenant).await?;
        let environment = tx.existing_environment(name).await?;
        Ok((tx, environment))
    }
}

impl TenantTx {
    /// Creates the environment if it is new, and keeps other editors out until this commits.
    pub async fn lock_environment(&mut self, name: &EnvironmentName) -> Result<EnvironmentId> {
        let query = sqlx::query_scalar!(
            "INSERT INTO environments (id, name) VALUES ($1, $2)
             ON CONFLICT (tenant_id, name) DO UPDATE SET served_version = environments.served_version
             RETURNING id",
            EnvironmentId::generate().0,
            name.as_str(),
        );
        query.fetch_one(&mut *self.0).await.map(EnvironmentId).map_err(failed)
    }

    pub async fn environment(
        &mut self,
        name: &EnvironmentName,
    ) -> Result<Option<EnvironmentSummary>> {
        Ok(self
            .environments_from(name.as_str(), 1)
            .await?
            .pop()
            .filter(|found| found.name == *name))
    }

    pub async fn existing_environment(
        &mut self,
        name: &EnvironmentName,
    ) -> Result<EnvironmentSummary> {
        self.environment(name).await?.ok_or_else(|| {
            let detail = format!(
                "There is no environment `{name}`. Create it with `PUT /v1/environments/{name}`."
            );
            Error::new(ErrorKind::NotFound, detail)
        })
    }

    pub async fn environment_by_id(&mut self, id: EnvironmentId) -> Result<EnvironmentSummary> {
        let query = sqlx::query_scalar!("SELECT name FROM environments WHERE id = $1", id.0);
        let name = stored_name(query.fetch_one(&mut *self.0).await.map_err(failed)?)?;
        self.existing_environment(&name).await
    }

    /// Environments in order of name.
    pub async fn environments_after(
        &mut self,
        after: Option<&EnvironmentName>,
        limit: u16,
    ) -> Result<Vec<EnvironmentSummary>> {
        // A space sorts before every character that a name may have.
        self.environments_from(&after.map(|name| format!("{name} ")).unwrap_or_default(), limit)
            .await
    }

    async fn environments_from(
        &mut self,
        first: &str,
        limit: u16,
    ) -> Result<Vec<EnvironmentSummary>> {
        let query = sqlx::query!(
            "SELECT id, name, served_version, adapter_id, version, actions_done, actions_total, error
             FROM environments JOIN encodings ON environment_id = id
             WHERE name >= $1 ORDER BY name LIMIT $2",
            first,
            i64::from(limit),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let summaries = rows.into_iter().map(|row| {
            let ready = row.served_version == Some(row.version);
            let total = row.actions_total.unsigned_abs();
            Ok(EnvironmentSummary {
                id: EnvironmentId(row.id),
                name: stored_name(row.name)?,
                version: row.version,
                served_version: row.served_version,
                adapter: row.adapter_id.map(AdapterId),
                status: if ready { Status::Ready } else { Status::Encoding },
                progress: Progress {
                    done: if ready { total } else { row.actions_done.unsigned_abs() },
                    total,
                },
                encoding_error: row.error.filter(|_| !ready),
            })
        });
        summaries.collect()
    }

    pub async fn served(&mut self, name: &EnvironmentName) -> Result<Option<Served>> {
        let query = sqlx::query!(
            r#"SELECT environments.id, version, digest, environments.adapter_id,
                   canaries.id AS "canary?", share AS "share?", canaries.adapter_id AS "candidate?"
               FROM environments
               JOIN versions ON versions.environment_id = environments.id AND version = served_version
               LEFT JOIN canaries ON canaries.environment_id = environments.id AND status = 'running'
               WHERE name = $1"#,
            name.as_str(),
        );
        let Some(row) = query.fetch_optional(&mut *self.0).await.map_err(failed)? else {
            return Ok(None);
        };
        let candidate = self.adapter_files(row.candidate.map(AdapterId)).await?;
        let canary = row.canary.map(CanaryId).zip(row.share);
        Ok(Some(Served {
            environment: EnvironmentId(row.id),
            version: row.version,
            digest: stored_digest(row.digest)?,
            adapter: self.adapter_files(row.adapter_id.map(AdapterId)).await?,
            canary: canary.map(|(id, share)| ServedCanary { id, share, adapter: candidate }),
        }))
    }

    /// Does nothing if a later version is served already.
    pub async fn serve_version(&mut self, environment: EnvironmentId, version: i32) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE environments SET served_version = greatest(served_version, $2) WHERE id = $1",
            environment.0,
            version,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    pub async fn version_digest(
        &mut self,
        environment: EnvironmentId,
        version: i32,
    ) -> Result<Digest> {
        let query = sqlx::query_scalar!(
            "SELECT digest FROM versions WHERE environment_id = $1 AND version = $2",
            environment.0,
            version,
        );
        stored_digest(query.fetch_one(&mut *self.0).await.map_err(failed)?)
    }

    pub async fn version(
        &mut self,
        environment: EnvironmentId,
        version: i32,
    ) -> Result<(Version, Digest)> {
        let query = sqlx::query!(
            "SELECT definition, digest, created_at FROM versions WHERE environment_id = $1 AND version = $2",
            environment.0,
            version,
        );
        let Some(row) = query.fetch_optional(&mut *self.0).await.map_err(failed)? else {
            let detail = format!("There is no version {version} of this environment.");
            return Err(Error::new(ErrorKind::NotFound, detail));
        };
        let definition = Arc::new(from_json(&row.definition)?);
        let digest = stored_digest(row.digest)?;
        Ok((Version { version, created_at: row.created_at, definition }, digest))
    }

    /// The [`Action::content`] of every action in the environments' latest and served versions.
    pub async fn action_contents(&mut self) -> Result<HashSet<Digest>> {
        let query = sqlx::query_scalar!(
            "SELECT definition FROM environments JOIN versions ON environment_id = id AND version IN (
                 served_version, (SELECT max(version) FROM versions WHERE environment_id = id))"
        );
        let (mut definitions, mut contents) = (query.fetch(&mut *self.0), HashSet::new());
        while let Some(definition) = definitions.try_next().await.map_err(failed)? {
            let definition: Definition = from_json(&definition)?;
            contents.extend(definition.actions.iter().map(Action::content));
        }
        Ok(contents)
    }

    /// The newest first.
    pub async fn versions_before(
        &mut self,
        environment: EnvironmentId,
        before: Option<i32>,
        limit: u16,
    ) -> Result<Vec<VersionSummary>> {
        let query = sqlx::query_as!(
            VersionSummary,
            "SELECT version, created_at FROM versions WHERE environment_id = $1 AND version < $2
             ORDER BY version DESC LIMIT $3",
            environment.0,
            before.unwrap_or(i32::MAX),
            i64::from(limit),
        );
        query.fetch_all(&mut *self.0).await.map_err(failed)
    }

    /// Every action that the environment ever had, the most recently named first.
    pub async fn known_actions(
        &mut self,
        environment: EnvironmentId,
    ) -> Result<Vec<(ActionId, String)>> {
        let query = sqlx::query!(
            "SELECT id, name FROM actions WHERE environment_id = $1 ORDER BY named_in_version DESC",
            environment.0,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        Ok(rows.into_iter().map(|row| (ActionId(row.id), row.name)).collect())
    }

    /// Saves a version and queues its encoding. `named` are its actions that the version before
    /// lacked or had under another name.
    pub async fn add_version(
        &mut self,
        environment: EnvironmentId,
        version: i32,
        definition: &Definition,
        named: Vec<(ActionId, String)>,
    ) -> Result<()> {
        let (ids, names): (Vec<_>, Vec<_>) =
            named.into_iter().map(|(id, name)| (id.0, name)).unzip();
        let query = sqlx::query_scalar!(
            r#"WITH saved AS (
                 INSERT INTO versions (environment_id, version, definition, digest) VALUES ($1, $2, $3, $4)
             ), named AS (
                 INSERT INTO actions (environment_id, named_in_version, id, name)
                 SELECT $1, $2, * FROM unnest($5::uuid[], $6::text[])
                 ON CONFLICT (tenant_id, environment_id, id) DO UPDATE SET name = excluded.name, named_in_version = $2
             )
             INSERT INTO encodings (environment_id, version, actions_total) VALUES ($1, $2, $7)
             ON CONFLICT (tenant_id, environment_id) DO UPDATE
             SET version = $2, actions_done = 0, actions_total = $7, epoch = NULL, error = NULL, due_at = now()
             RETURNING $7 - coalesce((SELECT actions_total FROM encodings WHERE environment_id = $1), 0) AS "more!""#,
            environment.0,
            version,
            to_json(definition)?,
            Digest::of(definition).to_string(),
            &ids,
            &names,
            definition.actions.len() as i32,
        );
        let more = query.fetch_one(&mut *self.0).await.map_err(failed)?;
        self.watch(environment).await?;
        self.check_actions(more.into()).await
    }
}
