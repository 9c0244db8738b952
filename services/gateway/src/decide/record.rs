//! From a state's scores to the answer and its row of the log.

use chrono::TimeDelta;
use dyad_domain::calls::{CHOSEN, Scored};
use dyad_domain::{Decision, DecisionId, Definition, Draw, Source, State};
use dyad_store::NewDecision;

use super::{Deciding, Draft, Fresh};

pub(crate) const LOGGED_PROBABILITIES: usize = 10;
/// For the review queue: what an abstention or a disagreement adds to the chance of a mistake.
const SUSPICION: f64 = 0.5;

impl Deciding<'_> {
    /// Nobody acts on a try or a shadow, so those neither explore nor earn a default reward.
    fn is_acted_on(&self, fresh: &Fresh) -> bool {
        self.request.source == Source::Live && fresh.incumbent.is_none()
    }

    pub(super) fn draw(&self, fresh: &Fresh, scored: &Scored) -> Draw {
        let target = &self.targets[fresh.question];
        let Definition { actions, exploration, .. } = &*target.indexed.definition;
        let exploration = if self.is_acted_on(fresh) { *exploration } else { 0.0 };
        let (best, allowed) = (scored.top[0].0, target.allowed.as_deref());
        Draw::new(best, allowed, actions.len(), exploration, &mut rand::rng())
    }

    pub(super) fn conclude(&self, draft: Draft) -> (Decision, NewDecision) {
        let Draft { fresh, scored, features, adapter, draw, writings } = draft;
        let target = &self.targets[fresh.question];
        let definition = &*target.indexed.definition;
        let Definition { actions, default_reward, .. } = definition;
        let ((best, certainty), acted_on) = (scored.top[0], self.is_acted_on(fresh));
        let named = |&(position, p): &(usize, f64)| (actions[position].name.clone(), p);
        let decision = Decision {
            id: target.decision_id.unwrap_or_else(DecisionId::generate),
            action: actions[draw.position].name.clone(),
            probabilities: scored.top.iter().take(target.top_k(self.request)).map(named).collect(),
            confidence: scored.confidence,
            abstain: scored.abstain,
            effort: scored.effort,
            version: target.served.version,
            adapter,
            score: scored.expected_level,
            explored: draw.explored,
            truncated: scored.truncated,
            hurried: scored.hurried,
            chosen: scored.chances.as_ref().map(|chances| {
                chances
                    .iter()
                    .filter(|(_, chance)| *chance >= CHOSEN)
                    .map(|own| named(own).0)
                    .collect()
            }),
            chances: scored.chances.map(|chances| chances.iter().map(named).collect()),
            writings,
        };
        let mut logged = decision.clone();
        if !self.profile.settings.store_text {
            logged.writings.withhold();
        }
        // A decision that can be replayed is kept whole.
        if fresh.keys.is_none() {
            logged.probabilities.truncate(LOGGED_PROBABILITIES);
            logged.chances.iter_mut().for_each(|chances| chances.truncate(LOGGED_PROBABILITIES));
        }
        let default_reward =
            default_reward.filter(|_| acted_on && !scored.abstain).and_then(|default| {
                let unit = definition.unit_reward("default_reward", default.reward).ok()?;
                let wait = TimeDelta::seconds(default.after_seconds.into());
                Some(([default.reward, unit], decision.id.time() + wait))
            });
        let suspicious = scored.abstain || fresh.incumbent.is_some_and(|other| other != best);
        let canary = target.served.canary.as_ref().filter(|_| !draw.explored);
        let state = self.request.items[fresh.item].state.0.as_str();
        let record = NewDecision {
            decision: logged,
            environment: target.served.environment,
            question: target.inline.clone(),
            features,
            allowed: target.allowed_ids.clone(),
            action: actions[draw.position].id,
            propensity: draw.propensity,
            state: if self.profile.settings.store_text { state } else { State::WITHHELD }.into(),
            metadata: self.metadata.clone(),
            keys: fresh.keys.clone(),
            source: self.request.source,
            state_digest: fresh.digest,
            requested_effort: self.request.effort,
            latency_ms: self.began.elapsed().as_secs_f32() * 1e3,
            probability: decision.probabilities.get(&decision.action).copied().unwrap_or_default(),
            doubt: 1.0 - certainty + SUSPICION * f64::from(suspicious),
            incumbent: fresh.incumbent.map(|position| actions[position].id),
            canary: canary.map(|canary| canary.id).zip(fresh.by_canary),
            default_reward,
            vectors: None,
        };
        (decision, record)
    }
}
