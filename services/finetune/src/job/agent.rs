//! A job for an agent.

use dyad_domain::calls::{Player, ReplayEpisode};
use dyad_domain::report::{EpisodeFigures, Report, Training};
use dyad_domain::{Advantage, Error, ErrorKind, Objective, Result};
use dyad_model::agent::AgentAdapter;

use super::episodes::compare;
use super::{Ending, Job, Product};
use crate::train::agent::{self, Candidate, Task};

const NOTHING_TO_COMPARE: &str = "The served adapter has played no group of ended, live episodes, \
    at a temperature above 0, in which some did better than others.";

impl Job<'_> {
    pub(super) async fn run_for_agent(&self) -> Result<Ending> {
        let (service, settings, is_stand_in) =
            (self.service, self.lease.settings, self.lineage.is_some());
        let mut files = self.transaction().await?.adapter_files(self.incumbent).await?;
        files.retain(|file| file.features == self.backbone.features && !is_stand_in);
        let file = match files.first() {
            Some(file) => Some(service.blobs.get(self.lease.tenant, file.digest).await?),
            None => None,
        };
        let (tenant, backbone) = (self.lease.tenant, self.scope.definition.backbone.clone());
        let player =
            Player { tenant, backbone, adapter: files, description: String::new(), goal: None };

        let mut log = match self.lease.replaces {
            Some(adapter) => self.load_choices_of(adapter).await?,
            None => self.load_episodes().await?,
        };
        let (loaded, actions) = (log.episodes.len(), self.describe(&player, &log).await?);
        let advantage = settings.advantage.unwrap_or(Advantage::Gigpo);
        let (episodes, groups, mean_reward) = if is_stand_in {
            self.reread(&player, &mut log).await?;
            (log.episodes.into_iter().map(|own| own.played).collect(), 0, 0.0)
        } else {
            let (block, _) =
                service.scoring.call(&ReplayEpisode { player, history: Vec::new() }).await?;
            log.episodes.retain(|own| own.played.turns.iter().all(|turn| turn.block == block));
            compare(log.episodes, advantage)
        };
        let moves = || episodes.iter().flat_map(|own| &own.moves);
        if !moves().any(|own| is_stand_in || own.advantage != 0.0) {
            let detail = if is_stand_in {
                "No episode is left to learn from. Promote `null`."
            } else {
                NOTHING_TO_COMPARE
            };
            return Err(Error::new(ErrorKind::Invalid, detail));
        }
        let steps = moves().count();
        let encoder = service.encoders.of(&self.backbone).await?;
        let mut language = None;
        if settings.joint && !is_stand_in {
            if !episodes
                .iter()
                .any(|own| own.fold != 0 && own.moves.iter().any(|own| own.advantage != 0.0))
            {
                let detail = "`joint` holds out a third of the groups, and needs more in which rewards differ.";
                return Err(Error::invalid("joint", detail));
            }
            language = Some(service.language_models.load(&self.backbone, service.place).await?);
        }

        let (place, monitor, served) = (service.place, self.monitor.clone(), self.incumbent);
        let learn = move || {
            let [start, words] = &actions[0].1;
            let untrained = || Ok(AgentAdapter::untrained(start.len(), words.len()));
            let incumbent = &file.map_or_else(untrained, |file| AgentAdapter::from_bytes(&file))?;
            let (encoder, language, monitor) =
                (&*encoder, language.as_ref().map(|(own, _)| own), &*monitor);
            let task = Task {
                episodes: &episodes,
                actions: &actions,
                incumbent,
                settings,
                encoder,
                language,
                place,
                monitor,
            };
            let Candidate { answers, adapter, mut evidence, losses, joint_losses } =
                if is_stand_in { agent::imitate(&task)? } else { agent::train(&task)? };
            evidence.canary_possible = settings.canary_share > 0.0;
            let (gate, off_policy) = evidence.judge();
            let training = Training {
                objective: if is_stand_in { Objective::CrossEntropy } else { Objective::Clipped },
                labels: 0,
                rewards: episodes.len(),
                skipped: loaded - episodes.len(),
                language_rows: steps,
                losses,
                rewards_by_step: Vec::new(),
            };
            let report = Report {
                incumbent: served,
                gate,
                training,
                labels: None,
                off_policy,
                language_share: 1.0,
                precision: Vec::new(),
                episodes: Some(EpisodeFigures {
                    advantage,
                    groups,
                    steps,
                    mean_reward,
                    joint_losses,
                }),
            };
            Ok(Product {
                adapter: adapter.to_bytes()?,
                held_out: serde_json::to_vec(&answers)?,
                report,
            })
        };
        self.publish(service.compute(learn).await?, self.backbone.features, false).await
    }
}
