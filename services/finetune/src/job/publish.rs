//! Stores a job's adapter and acts on the gate's verdict, all in one transaction.

use dyad_domain::calls::Encode;
use dyad_domain::report::Verdict;
use dyad_domain::{AdapterFile, AdapterId, Digest, Promote, Result, Stage};
use dyad_store::{JobCause, Provenance};

use super::{Ending, Job, Product};

#[derive(PartialEq)]
enum Use {
    Promote,
    Canary,
    Keep,
}

impl Job<'_> {
    /// `more_to_read`: the language model has not got through its sample.
    pub(super) async fn publish(
        &self,
        product: Product,
        features: Digest,
        more_to_read: bool,
    ) -> Result<Ending> {
        let (lease, service) = (self.lease, self.service);
        let (environment, settings) = (lease.environment, lease.settings);
        self.monitor.report(Stage::Publishing, 0, 1);
        let mut tx = self.transaction().await?;
        tx.note_blobs(
            lease,
            &[&product.adapter, &product.held_out].map(|file| Digest::of_bytes(file)),
        )
        .await?;
        tx.commit().await?;
        let digest = service.blobs.put(lease.tenant, product.adapter).await?;
        let held_out = service.blobs.put(lease.tenant, product.held_out).await?;
        let file = AdapterFile { id: AdapterId::generate(), digest, features };
        // This shows that scoring can serve it, and spares the first request the wait.
        let (key, definition) = (self.scope.key, self.scope.definition.clone());
        service.scoring.call(&Encode { key, definition, adapter: vec![file] }).await?;

        let purpose = match (settings.promote, product.report.gate.verdict) {
            _ if self.lineage.is_some() => Use::Keep,
            (Promote::Always, _) | (Promote::Auto, Verdict::Better) => Use::Promote,
            (Promote::Auto, Verdict::NeedsCanary) => Use::Canary,
            _ => Use::Keep,
        };
        let mut tx = self.transaction().await?;
        let overtaken = tx.lock_adapter(environment).await? != self.incumbent;
        let latest = tx.environment_by_id(environment).await?.version;
        let moved = purpose != Use::Keep
            && latest != self.version
            && tx.version(environment, latest).await?.0.definition.backbone
                != self.scope.definition.backbone;
        if moved || overtaken && purpose == Use::Promote && settings.promote == Promote::Auto {
            return Ok(Ending::Unfinished);
        }
        if !tx.finish_job(lease, Ok(&product.report)).await? {
            return Ok(Ending::Lost);
        }
        let (version, learned_until) = (self.version, self.until);
        let (job, lineage) = (lease.job, self.lineage.unwrap_or(file.id));
        let adapter = Provenance {
            file,
            lineage,
            job,
            environment,
            settings,
            version,
            held_out,
            learned_until,
        };
        tx.add_adapter(&adapter).await?;
        match purpose {
            Use::Promote => {
                // An earlier version may be of another backbone, which this adapter does not fit.
                tx.serve_version(environment, version).await?;
                tx.promote(environment, Some(file.id)).await?;
            }
            Use::Canary => tx.queue_canary(environment, file.id, settings.canary_share).await?,
            Use::Keep => {}
        }
        // A job that is queued behind this one will have a follow-up of its own.
        if more_to_read && !tx.latest_job(environment).await?.1 {
            let stand_in = lease.replaces.map(|adapter| (adapter, features));
            tx.create_job(environment, settings, JobCause::FollowUp(job, stand_in)).await?;
        }
        tx.commit().await?;
        service.cache.announce(lease.tenant).await;
        Ok(Ending::Published)
    }
}
