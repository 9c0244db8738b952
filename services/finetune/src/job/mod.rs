//! One attempt at a job. It changes nothing that decides until its last transaction, so it can be
//! cut off anywhere and run again.

mod agent;
mod episodes;
mod evidence;
mod figures;
mod incumbent;
mod load;
mod publish;
mod vectors;
mod words;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use dyad_domain::calls::{DefinitionKey, GetBackbones, GetUntrained};
use dyad_domain::limits::{TRAINED_ACTIONS, check_size};
use dyad_domain::report::{Report, Training};
use dyad_domain::{
    AdapterId, DEFAULT_BACKBONE, Digest, Error, ErrorKind, Kind, Result, ServedBackbone, Stage,
};
use dyad_store::{Lease, Origin, TenantTx};
use incumbent::HeldOutAnswers;

use crate::Finetune;
use crate::asker::{Asker, Scope, changed};
use crate::monitor::Monitor;
use crate::row::Row;
use crate::train::{self, Task};

pub(crate) enum Ending {
    Published,
    /// It goes back to the queue.
    Unfinished,
    /// It was cancelled, or is another worker's now.
    Lost,
}

struct Job<'a> {
    service: &'a Arc<Finetune>,
    lease: Lease,
    monitor: &'a Arc<Monitor>,
    scope: Scope,
    backbone: ServedBackbone,
    version: i32,
    /// Later observations are left for the next job.
    until: DateTime<Utc>,
    /// The environment's adapter when the job began.
    incumbent: Option<AdapterId>,
    /// The first of the adapters that this job's will stand in for.
    lineage: Option<AdapterId>,
}

/// All that a job publishes.
struct Product {
    adapter: Vec<u8>,
    held_out: Vec<u8>,
    report: Report,
}

pub(crate) async fn run(
    service: &Arc<Finetune>,
    lease: Lease,
    monitor: &Arc<Monitor>,
) -> Result<Ending> {
    let mut tx = service.database.tenant(lease.tenant).await?;
    let environment = tx.environment_by_id(lease.environment).await?;
    let replaced = match lease.replaces {
        Some(adapter) => tx.adapter(adapter).await?,
        None => None,
    };
    // A stand-in skips the gate, so it learns only what the adapter that passed had learned.
    let (version, until) = match replaced {
        Some(adapter) => (adapter.version, adapter.learned_until),
        None => (environment.version, tx.now().await?),
    };
    let mut definition = tx.version(environment.id, version).await?.0.definition;
    drop(tx);
    let backbones = service.scoring.call(&GetBackbones {}).await?;
    let backbone = match lease.features {
        Some(wanted) => backbones
            .0
            .iter()
            .find(|own| own.features == wanted)
            .ok_or_else(|| changed("The model"))?,
        None => backbones.find(definition.backbone.as_deref())?,
    };
    if definition.backbone.as_deref().unwrap_or(DEFAULT_BACKBONE) != backbone.name {
        Arc::make_mut(&mut definition).backbone = Some(backbone.name.clone());
    }
    let backbone = backbone.clone();
    let key = DefinitionKey { tenant: lease.tenant, digest: Digest::of(&definition) };
    let scope = Scope { environment: environment.id, key, definition };
    let (incumbent, lineage) = (environment.adapter, replaced.map(|adapter| adapter.lineage));
    Job { service, lease, monitor, scope, backbone, version, until, incumbent, lineage }.run().await
}

impl Job<'_> {
    async fn transaction(&self) -> Result<TenantTx> {
        self.service.database.tenant(self.lease.tenant).await
    }

    async fn run(&self) -> Result<Ending> {
        if self.scope.definition.kind == Kind::Agent {
            return self.run_for_agent().await;
        }
        let (mut rows, observed) = self.load().await?;
        let untrained = Asker::new(self.service, &self.scope, Vec::new()).await?;
        if !self.encode(&untrained, &mut rows).await? {
            return Ok(Ending::Unfinished);
        }
        if !rows.iter().any(|row| row.id().is_some() && row.signal.action().is_some()) {
            let detail = "No feedback or example is about one of the environment's present actions, \
                          of a kind that the objective learns from, and with its text or a vector \
                          for this model.";
            return Err(Error::new(ErrorKind::Invalid, detail));
        }
        let skipped = observed.saturating_sub(rows.iter().filter_map(Row::id).count());
        let all_read = !self.lease.settings.language || self.read(&untrained, &mut rows).await?;
        if !all_read && self.lease.follow_up {
            return Ok(Ending::Unfinished);
        }
        self.score_words(&mut rows).await?;
        let product = self.learn(&untrained, rows, skipped).await?;
        self.publish(product, untrained.blocks[0], !all_read).await
    }

    /// Also counts the observations, with those that were left out.
    async fn load(&self) -> Result<(Vec<Row>, usize)> {
        let actions = self.scope.definition.actions.len();
        check_size("actions", actions, TRAINED_ACTIONS, "entries to train")?;
        let mut tx = self.transaction().await?;
        let rows =
            load::rows(&mut tx, &self.scope, self.until, self.lease.settings.objective).await?;
        let all = tx.count_observations(self.scope.environment, Default::default()).await?;
        Ok((rows, (all.labels + all.rewards) as usize))
    }

    async fn learn(
        &self,
        untrained: &Asker<'_>,
        rows: Vec<Row>,
        skipped: usize,
    ) -> Result<Product> {
        let (Scope { key, definition, .. }, settings) = (self.scope.clone(), self.lease.settings);
        let start = GetUntrained { key, definition: definition.clone() };
        let start = self.service.scoring.call(&start).await?;
        if [start.features, start.language_block] != untrained.blocks {
            return Err(changed("The model"));
        }
        let encoder = self.service.encoders.of(&self.backbone).await?;
        if start.sentence_model != encoder.digest {
            let detail = "Fine-tuning and scoring have different files for the sentence encoder.";
            return Err(Error::new(ErrorKind::Conflict, detail));
        }
        let mut files = self.transaction().await?.adapter_files(self.incumbent).await?;
        files.retain(|file| file.features == start.features && self.lineage.is_none());
        let incumbent = Asker::new(self.service, &self.scope, files).await?;
        let was_read = settings.language && incumbent.blocks == untrained.blocks;
        let before = self.incumbent_answers(&incumbent, &rows, was_read).await?;
        let sample = evidence::Sample::check(self, &rows).await?;

        let (monitor, incumbent) = (self.monitor.clone(), incumbent.adapter);
        monitor.report(Stage::Training, 0, 0);
        let place = self.service.place;
        let learn = move || {
            let encoder = &*encoder;
            let (definition, rows, monitor) = (&*definition, &rows[..], &*monitor);
            let task = Task { definition, rows, start: &start, settings, encoder, place, monitor };
            let candidate = train::train(&task)?;
            monitor.report(Stage::Evaluating, 0, rows.len());
            let after = evidence::answers(&candidate, rows);
            let mut evidence = evidence::gather(&candidate, rows, [&before, &after], sample);
            let live = rows.iter().any(|row| row.origin == Origin::Live);
            evidence.canary_possible = live && settings.canary_share > 0.0;
            let (gate, off_policy) = evidence.judge();
            let rewards = rows.iter().filter_map(|row| row.signal.reward()).count();
            let report = Report {
                incumbent,
                gate,
                off_policy,
                labels: figures::labels(definition, &candidate, rows, &before),
                language_share: candidate.held_out.language_share,
                precision: candidate.adapter.settings.calibration.precision.clone(),
                episodes: None,
                training: Training {
                    objective: candidate.objective,
                    labels: rows.len() - rewards,
                    rewards,
                    skipped,
                    language_rows: rows.iter().filter(|row| row.language.is_some()).count(),
                    losses: candidate.curves.losses,
                    rewards_by_step: candidate.curves.rewards,
                },
            };
            let held_out = serde_json::to_vec(&HeldOutAnswers::new(definition, rows, &after))?;
            Ok(Product { adapter: candidate.adapter.to_bytes()?, held_out, report })
        };
        self.service.compute(learn).await
    }
}
