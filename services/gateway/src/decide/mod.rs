//! The one way that decisions are made: resolve, replay or score, log, answer.

mod record;
mod replay;
mod request;
mod target;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dyad_domain::calls::{Purpose, Score, Scored, Scores, Scoresheet, StateText};
use dyad_domain::{
    AdapterId, Decision, Digest, Draw, Effort, Error, ErrorKind, Profile, Result, Source, TenantId,
    Writings,
};
use dyad_store::{DecisionKeys, NewDecision, NewVectors};
use futures::{StreamExt, TryStreamExt};
pub(crate) use record::LOGGED_PROBABILITIES;
pub(crate) use request::{Item, Question, Request, Writing};
use target::Target;

use crate::Gateway;
use crate::accounts::Account;

const ATTEMPTS: usize = 4;
const LOOKUPS_AT_ONCE: usize = 4;
/// With its action's name, on its way from scoring to the answer.
const PROBABILITY_BYTES: usize = 200;

pub(crate) struct Outcome {
    pub(crate) decisions: Vec<Decision>,
    /// What the networks read for them.
    pub(crate) tokens: usize,
}

/// One attempt at a request.
struct Deciding<'a> {
    gateway: &'a Gateway,
    tenant: TenantId,
    profile: &'a Profile,
    account: &'a Arc<Account>,
    request: &'a Request,
    began: Instant,
    /// One for each question.
    targets: Vec<Target>,
    texts: Vec<StateText>,
    metadata: Option<Arc<str>>,
}

/// A question and a state that have no decision yet.
struct Fresh {
    question: usize,
    item: usize,
    digest: Digest,
    keys: Option<DecisionKeys>,
    /// The position of the shadowed system's answer.
    incumbent: Option<usize>,
    /// Whether the canary decides it, if it is part of a canary's trial.
    by_canary: Option<bool>,
}

impl Fresh {
    fn is_tried(&self) -> bool {
        self.by_canary == Some(true)
    }
}

/// A fresh one on its way from scoring to the log.
struct Draft<'a> {
    fresh: &'a Fresh,
    scored: Scored,
    features: Digest,
    adapter: Option<AdapterId>,
    draw: Draw,
    writings: Writings,
}

/// The runs of states that one policy decides.
fn arms(fresh: &[Fresh]) -> impl Iterator<Item = &[Fresh]> {
    fresh.chunk_by(|a, b| (a.question, a.is_tried()) == (b.question, b.is_tried()))
}

impl Gateway {
    pub(crate) async fn decide(&self, tenant: TenantId, request: &Request) -> Result<Outcome> {
        let began = Instant::now();
        let (profile, account) = &self.accounts.of(tenant).await?;
        for _ in 0..ATTEMPTS {
            let questions = request.questions.iter();
            let lookups = Vec::from_iter(
                questions
                    .map(|question| Target::resolve(&self.catalogue, tenant, request, question)),
            );
            let lookups = futures::stream::iter(lookups).buffered(LOOKUPS_AT_ONCE);
            let (targets, (texts, metadata)) = (lookups.try_collect().await?, request.check()?);
            let deciding = Deciding {
                gateway: self,
                tenant,
                profile,
                account,
                request,
                began,
                targets,
                texts,
                metadata,
            };
            if let Some(outcome) = deciding.attempt().await? {
                return Ok(outcome);
            }
        }
        let detail = "Other requests keep taking these ids. Try again shortly.";
        Err(Error::new(ErrorKind::Overloaded, detail))
    }
}

impl Deciding<'_> {
    /// `None` if another request was first to log one of this one's keys. The next attempt finds it.
    async fn attempt(mut self) -> Result<Option<Outcome>> {
        let (gateway, request, keys) = (self.gateway, self.request, replay::keys(self.request));
        let environment = self.targets[0].served.environment;
        let mut answers = replay::find(&gateway.database, self.tenant, environment, &keys).await?;
        let mut fresh = self.fresh(keys, &answers)?;
        let outcome = |answers: Vec<Option<Decision>>, tokens| {
            Some(Outcome { decisions: answers.into_iter().collect::<Option<_>>()?, tokens })
        };
        if fresh.is_empty() {
            return Ok(outcome(answers, 0));
        }
        self.targets.iter_mut().try_for_each(|target| target.narrow(request))?;
        // A small request can have a large answer and many rows of the log.
        let held = self.account.hold();
        let state_bytes = |fresh: &Fresh| request.items[fresh.item].state.0.as_str().len();
        let listed = |fresh: &Fresh| self.targets[fresh.question].top_k(request);
        held.add(fresh.iter().map(|own| state_bytes(own) + PROBABILITY_BYTES * listed(own)).sum())?;

        let Scoresheet { questions, tokens } = match self.score(&fresh).await {
            // An adapter on trial must not fail a request that the incumbent can answer.
            Err(error) if fresh.iter().any(Fresh::is_tried) => {
                tracing::debug!(%error, "the canary may be unable to decide");
                fresh.iter_mut().for_each(|fresh| fresh.by_canary = None);
                self.score(&fresh).await?
            }
            scored => scored?,
        };
        self.charge(tokens);
        let mut drafts = Vec::new();
        for (arm, Scores { features, adapter, states, .. }) in arms(&fresh).zip(questions) {
            drafts.extend(arm.iter().zip(states).map(|(fresh, scored)| {
                let (draw, writings) = (self.draw(fresh, &scored), Writings::default());
                Draft { fresh, scored, features, adapter, draw, writings }
            }));
        }
        let tokens = tokens + self.write(&mut drafts).await?;

        let (mut records, mut kept) = (Vec::new(), Vec::new());
        dyad_service::aside(held.bytes() as usize, || {
            for mut draft in drafts {
                let (fresh, vectors) = (draft.fresh, std::mem::take(&mut draft.scored.vectors));
                let environment = self.targets[fresh.question].served.environment;
                let vectors = NewVectors { environment, state: fresh.digest, vectors };
                let (decision, mut record) = self.conclude(draft);
                if !self.profile.settings.store_text {
                    record.vectors = Some(vectors);
                } else if !vectors.vectors.0.is_empty() {
                    kept.push(vectors);
                }
                answers[fresh.question * request.items.len() + fresh.item] = Some(decision);
                records.push(record);
            }
        });
        let logged = self.store(records, kept, tokens).await?;
        Ok(outcome(answers, tokens).filter(|_| logged))
    }

    /// Answers whether the decisions were logged.
    async fn store(
        &self,
        records: Vec<NewDecision>,
        kept: Vec<NewVectors>,
        tokens: usize,
    ) -> Result<bool> {
        let (gateway, count) = (self.gateway, records.len());
        let bytes = records.iter().map(NewDecision::approximate_bytes).sum::<usize>()
            + kept.iter().map(NewVectors::approximate_bytes).sum::<usize>();
        let named = records.iter().filter(|new| new.question.is_none());
        named.for_each(|new| gateway.summing.count((self.tenant, new.environment)));
        if !gateway.log.append(self.tenant, records, self.account.is_busy()).await? {
            return Ok(false);
        }
        self.account.count(|used| {
            used.counts.decisions += count as i64;
            used.counts.tokens += tokens as i64;
            used.bytes += bytes as i64;
        });
        kept.into_iter().for_each(|vectors| gateway.vectors.offer(self.tenant, vectors));
        Ok(true)
    }

    /// In the order of their arms.
    fn fresh(
        &self,
        keys: Vec<Option<DecisionKeys>>,
        answers: &[Option<Decision>],
    ) -> Result<Vec<Fresh>> {
        let digests = Vec::from_iter(self.texts.iter().map(|state| Digest::of(&state.text)));
        let mut fresh = Vec::new();
        for (index, keys) in keys.into_iter().enumerate().filter(|(at, _)| answers[*at].is_none()) {
            let (question, item) = (index / digests.len(), index % digests.len());
            let (target, given) = (&self.targets[question], &self.request.items[item]);
            let position = |name: &String| target.indexed.position(&given.field("incumbent"), name);
            let incumbent = given.incumbent.as_ref().map(position).transpose()?;
            let on_trial = self.request.source == Source::Live && incumbent.is_none();
            let (canary, digest) = (target.served.canary.as_ref(), digests[item]);
            let by_canary = canary.filter(|_| on_trial).map(|canary| canary.takes(digest));
            fresh.push(Fresh { question, item, digest, keys, incumbent, by_canary });
        }
        fresh.sort_by_key(|fresh| (fresh.question, fresh.is_tried()));
        Ok(fresh)
    }

    fn charge(&self, tokens: usize) {
        self.gateway.rates.charge_tokens(self.profile, tokens);
    }

    fn patience(&self) -> Option<Duration> {
        self.request.deadline.map(|all| all.saturating_sub(self.began.elapsed()))
    }

    fn backbone(&self, fresh: &Fresh) -> &Option<String> {
        &self.targets[fresh.question].indexed.definition.backbone
    }

    async fn score(&self, fresh: &[Fresh]) -> Result<Scoresheet> {
        let mut all = Scoresheet { questions: Vec::new(), tokens: 0 };
        for fresh in fresh.chunk_by(|a, b| self.backbone(a) == self.backbone(b)) {
            let call = self.call(fresh, self.texts.clone(), self.request.effort);
            let own = self.gateway.scoring.score(call).await?;
            all.questions.extend(own.questions);
            all.tokens += own.tokens;
        }
        Ok(all)
    }

    /// All of `fresh` have one backbone.
    fn call(&self, fresh: &[Fresh], states: Vec<StateText>, effort: Effort) -> Score {
        let has_text = self.profile.settings.store_text;
        let question =
            |arm: &[Fresh]| self.targets[arm[0].question].question(self.request, arm, has_text);
        Score {
            tenant: self.tenant,
            backbone: self.backbone(&fresh[0]).clone(),
            purpose: Purpose::Decide,
            states,
            questions: arms(fresh).map(question).collect(),
            effort,
            truncate: self.request.truncate,
            patience: self.patience(),
        }
    }
}
