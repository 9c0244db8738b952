//! Judges a running canary. A decision is made by one adapter only; the other is asked here, and
//! only about decisions that got feedback.

use std::collections::HashMap;

use dyad_domain::calls::{DefinitionKey, Purpose};
use dyad_domain::{AdapterFile, Canary, CanaryStatus, Digest, EnvironmentSummary, Result, Tally};
use dyad_learn::canary::Trial;
use dyad_store::Unmatched;

use super::Visit;
use crate::asker::{Asker, Question, Scope};
use crate::row::{Text, locate};

/// So many of the largest states still fit in one call.
const MATCHED_AT_ONCE: usize = 64;

impl Visit<'_> {
    /// Answers whether a canary was running.
    pub(super) async fn judge_canary(
        &self,
        environment: &EnvironmentSummary,
        features: Digest,
    ) -> Result<bool> {
        let mut tx = self.transaction().await?;
        let canaries = tx.canaries(self.environment, 2).await?;
        let Some(canary) = canaries.iter().find(|canary| canary.status == CanaryStatus::Running)
        else {
            return Ok(false);
        };
        let incumbent = tx.adapter_files(environment.adapter).await?;
        let candidate = tx.adapter_files(Some(canary.adapter)).await?;
        drop(tx);
        if candidate.iter().all(|file| file.features != features) {
            self.conclude(canary, CanaryStatus::Stopped, canary.tally).await?;
            return Ok(true);
        }
        while self.match_some(canary, [&incumbent, &candidate]).await? {}

        let mut tx = self.transaction().await?;
        let (mut outcomes, now) = (tx.canary_outcomes(canary.id).await?, tx.now().await?);
        outcomes.extend(tx.episode_outcomes(canary.id).await?);
        let mut successor = None;
        if canaries.iter().any(|other| other.status == CanaryStatus::Waiting) {
            let all = tx.count_observations(self.environment, Default::default()).await?;
            successor = Some((all.labels + all.rewards) as usize);
        }
        drop(tx);

        let (status, tally) = Trial {
            outcomes: &outcomes,
            share: canary.share,
            days: canary.started_at.map_or(0, |start| (now - start).num_days()),
            successor,
        }
        .judge();
        self.conclude(canary, status, tally).await.map(|()| true)
    }

    /// Finds out, for some decisions, whether the other adapter would have chosen differently.
    /// Answers whether more may be left.
    async fn match_some(&self, canary: &Canary, adapters: [&[AdapterFile]; 2]) -> Result<bool> {
        let unmatched = self.transaction().await?.unmatched(canary.id, MATCHED_AT_ONCE).await?;
        let mut groups = HashMap::<_, Vec<&Unmatched>>::new();
        for row in &unmatched {
            groups
                .entry((row.version, row.allowed, row.effort, row.by_canary))
                .or_default()
                .push(row);
        }
        for ((version, allowed, effort, by_canary), rows) in groups {
            let mut tx = self.transaction().await?;
            let (saved, digest) = tx.version(self.environment, version).await?;
            let allowed = tx.allowed_sets(allowed).await?.into_values().next();
            drop(tx);
            let allowed = allowed.map(|ids| locate(&saved.definition.positions_by_id(), &ids));
            let key = DefinitionKey { tenant: self.tenant, digest };
            let scope = Scope { environment: self.environment, key, definition: saved.definition };
            let other =
                Asker::new(self.service, &scope, adapters[usize::from(!by_canary)].into()).await?;

            let texts: Vec<_> = rows.iter().map(|row| Text::Observed(row.id)).collect();
            let states = rows.iter().map(|row| row.state).zip(&texts).collect();
            let (allowed, purpose) = (allowed.as_deref(), Purpose::Learn);
            let answers = other.ask(Question { states, allowed, effort, purpose }).await?;
            // The other was asked without reasoning, so where either may think, it tells nothing.
            let may_think = scope.definition.may_think(effort);
            let found = rows.iter().zip(answers).map(|(row, other)| {
                (row.id, may_think || scope.definition.actions[other.top[0].0].id != row.answer)
            });
            let found = found.collect();
            let mut tx = self.transaction().await?;
            tx.record_differences(found).await?;
            tx.commit().await?;
        }
        Ok(unmatched.len() == MATCHED_AT_ONCE)
    }

    async fn conclude(&self, canary: &Canary, status: CanaryStatus, tally: Tally) -> Result<()> {
        let mut tx = self.transaction().await?;
        tx.lock_adapter(self.environment).await?;
        let mut others = tx.canaries(self.environment, 2).await?;
        if !tx.update_canary(canary.id, status, tally).await? || status == CanaryStatus::Running {
            return tx.commit().await;
        }
        if status == CanaryStatus::Promoted {
            tx.promote(self.environment, Some(canary.adapter)).await?;
        } else {
            tx.stop_canaries(self.environment).await?;
        }
        if let Some(next) = others.pop().filter(|other| other.status == CanaryStatus::Waiting) {
            tx.queue_canary(self.environment, next.adapter, next.share).await?;
        }
        tx.commit().await?;
        self.service.cache.announce(self.tenant).await;
        Ok(())
    }
}
