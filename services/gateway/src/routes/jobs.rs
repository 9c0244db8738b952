use dyad_domain::limits::{TRAINED_ACTIONS, check_size};
use dyad_domain::{
    EnvironmentName, Error, ErrorKind, Job, JobId, JobSettings, JobStatus, Kind, Result,
};
use dyad_service::{Json, Path, Problem, Query};
use dyad_store::{JobCause, TenantTx};
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::paging::{Paging, cut};
use crate::auth::{READ, Reach, Tenant, WRITE, Within};
use crate::headers::IdempotencyKey;

#[derive(Serialize, ToSchema)]
pub(super) struct JobPage {
    jobs: Vec<Job>,
    /// Null on the last page.
    next_cursor: Option<JobId>,
}

/// Train an adapter on all feedback, examples and logs, or on episodes
#[utoipa::path(
    post, path = "/v1/environments/{name}/jobs", tag = "jobs",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = Option<JobSettings>, responses((status = OK, body = Job)),
)]
pub(super) async fn create_job(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    Json(settings): Json<JobSettings>,
) -> Result<axum::Json<Job>, Problem> {
    let (mut tx, environment) = gateway.database.environment(tenant, &name).await?;
    let kind = gateway.catalogue.version(&mut tx, tenant, &name, None).await?.1.definition.kind;
    settings.check("", kind)?;
    let once = key.once("job", &(&name, settings));
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(axum::Json(reply));
    }
    let actions = environment.progress.total as usize;
    check_size("actions", actions, TRAINED_ACTIONS, "entries to train")?;
    let counts = tx.count_learnable(environment.id).await?;
    if counts.labels + counts.rewards == 0 {
        let detail = match kind {
            Kind::Agent => {
                "There is nothing to learn from yet. With the served adapter, play episodes that \
                 share a `group`, and end them."
            }
            _ => {
                "There is nothing to learn from yet. Send feedback, or import examples. \
                  Under a `default_reward`, a reward counts once its wait is over."
            }
        };
        return Err(Error::new(ErrorKind::Conflict, detail).into());
    }
    let id = tx.create_job(environment.id, settings, JobCause::Requested).await?;
    let job = find(&mut tx, &Reach(None), Some(id)).await?;
    Ok(axum::Json(tx.commit_reply(once.as_ref(), job).await?))
}

/// List an environment's jobs, the newest first
#[utoipa::path(
    get, path = "/v1/environments/{name}/jobs", tag = "jobs",
    params(("name" = String, Path), Paging), responses((status = OK, body = JobPage)),
)]
pub(super) async fn list_jobs(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<JobPage>, Problem> {
    let ((mut tx, environment), limit) =
        (gateway.database.environment(tenant, &name).await?, paging.limit()?);
    let mut jobs = tx.jobs_before(environment.id, paging.cursor()?, limit + 1).await?;
    let next_cursor = cut(&mut jobs, limit).map(|last| last.id);
    Ok(axum::Json(JobPage { jobs, next_cursor }))
}

/// Read a job
#[utoipa::path(
    get, path = "/v1/jobs/{id}", tag = "jobs",
    params(("id" = String, Path)), responses((status = OK, body = Job)),
)]
pub(super) async fn get_job(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    Path(id): Path<String>,
) -> Result<axum::Json<Job>, Problem> {
    let job = find(&mut gateway.database.tenant(tenant).await?, &reach, id.parse().ok()).await?;
    if job.status == JobStatus::Succeeded {
        gateway.changes.notice(tenant);
    }
    Ok(axum::Json(job))
}

/// Cancel a job
///
/// A job that has ended stays as it is.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/cancel", tag = "jobs",
    params(("id" = String, Path)), responses((status = OK, body = Job)),
)]
pub(super) async fn cancel_job(
    gateway: Shared,
    Within(tenant, reach): Within<WRITE>,
    Path(id): Path<String>,
) -> Result<axum::Json<Job>, Problem> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let id = find(&mut tx, &reach, id.parse().ok()).await?.id;
    tx.cancel_job(id).await?;
    let job = find(&mut tx, &Reach(None), Some(id)).await?;
    Ok(axum::Json(tx.commit_reply(None, job).await?))
}

async fn find(tx: &mut TenantTx, reach: &Reach, id: Option<JobId>) -> Result<Job> {
    let missing = || Error::missing("job");
    let job = tx.job(id.ok_or_else(missing)?).await?;
    job.filter(|job| reach.includes(Some(job.environment.as_str()))).ok_or_else(missing)
}
