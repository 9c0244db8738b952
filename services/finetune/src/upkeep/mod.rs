//! What an environment needs without being asked: default rewards, its canary's verdict, retraining,
//! and an adapter for a new model. Each step is safe to repeat.

mod canary;

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use dyad_domain::{AdapterId, Backbones, Digest, EnvironmentId, Result, Retrain, TenantId};
use dyad_store::{JobCause, TenantTx};

use crate::Finetune;

/// The longest between visits to an environment that has something to watch.
const REVISIT: Duration = Duration::from_secs(60);
/// The same where it only waits for feedback, as thousands of inline questions may.
const QUIET_REVISIT: Duration = Duration::from_secs(3600);
/// Feedback asks for a visit, and may come hundreds of times a second.
const REST: Duration = Duration::from_millis(500);

struct Visit<'a> {
    service: &'a Finetune,
    tenant: TenantId,
    environment: EnvironmentId,
    backbones: Backbones,
}

pub(crate) async fn visit(
    service: Arc<Finetune>,
    tenant: TenantId,
    environment: EnvironmentId,
    backbones: Backbones,
) {
    if let Err(error) = (Visit { service: &service, tenant, environment, backbones }).run().await {
        tracing::warn!(%error, %environment, "upkeep failed and will be tried again");
    }
    tokio::time::sleep(REST).await;
}

impl Visit<'_> {
    async fn transaction(&self) -> Result<TenantTx> {
        self.service.database.tenant(self.tenant).await
    }

    async fn run(&self) -> Result<()> {
        let mut tx = self.transaction().await?;
        let planned = tx.begin_visit(self.environment, self.backbones.digest(), REVISIT).await?;
        tx.commit().await?;

        let mut tx = self.transaction().await?;
        let next_default = tx.apply_default_rewards(self.environment).await?;
        let (summary, now) = (tx.environment_by_id(self.environment).await?, tx.now().await?);
        let definition = tx.version(self.environment, summary.version).await?.0.definition;
        tx.commit().await?;

        let features = self.backbones.find(definition.backbone.as_deref())?.features;
        self.follow_model(summary.adapter, features).await?;
        let next_job = match definition.retrain {
            Some(retrain) => Some(self.retrain(retrain).await?),
            None => None,
        };
        let canary_runs = self.judge_canary(&summary, features).await?;
        let waits = [
            next_default.map(|at| (at - now).to_std().unwrap_or_default()),
            definition
                .default_reward
                .map(|default| Duration::from_secs(default.after_seconds.into())),
            canary_runs.then_some(REVISIT),
        ];
        let next = waits.into_iter().flatten().min().map(|wait| wait.min(REVISIT));
        let next = next.into_iter().chain(next_job).min();
        let mut tx = self.transaction().await?;
        tx.end_visit(self.environment, planned, next).await?;
        tx.commit().await
    }

    /// Has the served adapter trained again, if none of its files fits the model.
    async fn follow_model(&self, adapter: Option<AdapterId>, features: Digest) -> Result<()> {
        let mut tx = self.transaction().await?;
        let files = tx.adapter_files(adapter).await?;
        if let Some(id) = adapter.filter(|_| files.iter().all(|file| file.features != features))
            && let Some(old) = tx.adapter(id).await?
        {
            tx.lock_adapter(old.environment).await?;
            if !tx.is_being_replaced(id, features).await? {
                let cause = JobCause::NewModel(id, features);
                tx.create_job(old.environment, old.settings, cause).await?;
            }
        }
        tx.commit().await
    }

    /// Starts a job if one is due. Returns when to look again, if no feedback comes before.
    async fn retrain(&self, retrain: Retrain) -> Result<Duration> {
        let mut tx = self.transaction().await?;
        tx.lock_adapter(self.environment).await?;
        let (latest, open) = tx.latest_job(self.environment).await?;
        if open {
            return Ok(REVISIT);
        }
        let new = tx.count_observations(self.environment, latest).await?;
        let (new, now) = (new.labels + new.rewards, tx.now().await?);
        let left =
            retrain.every_seconds.map(|every| latest + TimeDelta::seconds(every.into()) - now);
        let enough = retrain.after_feedback.is_some_and(|enough| new >= enough.into());
        if enough || new > 0 && left.is_some_and(|left| left <= TimeDelta::zero()) {
            tx.create_job(self.environment, retrain.job, JobCause::Requested).await?;
        }
        tx.commit().await?;
        Ok(left.and_then(|left| left.to_std().ok()).unwrap_or(QUIET_REVISIT))
    }
}
