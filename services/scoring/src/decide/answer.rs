//! The sentence block's view of each state, the readings that it calls for, and the answers.

use std::collections::HashMap;

use dyad_domain::calls::{CHOSEN, Purpose, Scored, Scores};
use dyad_domain::{Distribution, Effort, Floats, Kind, Result, StateVectors};
use dyad_model::SentenceView;

use super::Scorer;
use super::plan::{Plan, Slot};
use super::tokenise::Tokenised;
use crate::policies::Loaded;

/// A token is rarely longer, so a text with more bytes for each need not be counted.
const LONG_TOKEN_BYTES: usize = 16;

/// One question about one state, as far as the sentence block takes it.
pub(super) struct Seen {
    view: SentenceView,
    fast: Distribution,
    /// Each action's highest chance in any clause.
    clauses: Option<Vec<f64>>,
    wants_language: bool,
    hurried: bool,
    truncated: bool,
}

impl Scorer {
    /// `vectors` are those of the states' windows.
    pub(super) fn see(
        &self,
        states: &[Tokenised],
        mut vectors: &[Vec<f32>],
        plan: &mut Plan,
    ) -> Result<Vec<Vec<Seen>>> {
        let mut take = |count: usize| vectors.split_off(..count).unwrap_or_default();
        let vectors = states
            .iter()
            .map(|own| [own.passages.background.len(), own.clauses.len()].map(&mut take));
        let vectors = Vec::from_iter(vectors);
        let questions = self.call.questions.iter().enumerate().map(|(index, question)| {
            let seen = question.states.iter().map(|&state| {
                let mut seen = self.view(index, state, &states[state], vectors[state]);
                self.consider_reading((index, state), &states[state], &mut seen, plan)?;
                Ok(seen)
            });
            seen.collect()
        });
        questions.collect()
    }

    fn view(
        &self,
        index: usize,
        state: usize,
        tokenised: &Tokenised,
        [passages, clauses]: [&[Vec<f32>]; 2],
    ) -> Seen {
        let (question, state) = (&self.call.questions[index], &self.call.states[state]);
        let (policy, allowed) = (self.policy(index), question.allowed.as_deref());
        let vector = match state.known.block(self.engine.backbone.features) {
            Some(known) => known.into(),
            None => policy.pool(passages, &tokenised.passages.background, allowed),
        };
        let view = policy.view(vector, &tokenised.stems);
        let clauses = tokenised.clauses.iter().zip(clauses);
        let clauses = clauses.map(|((stems, _), vector)| policy.view(vector.clone(), stems));
        Seen {
            fast: policy.distribution(&view, None, allowed),
            clauses: question.several.then(|| policy.chances(clauses, allowed)),
            view,
            wants_language: false,
            hurried: false,
            truncated: tokenised.truncated,
        }
    }

    fn consider_reading(
        &self,
        (question, state): (usize, usize),
        tokenised: &Tokenised,
        seen: &mut Seen,
        plan: &mut Plan,
    ) -> Result<()> {
        let (policy, room) = (self.policy(question), self.room(question));
        if self.must_read(question) {
            seen.wants_language = true;
            seen.truncated |= self.language_tokens(state, tokenised)?.count() > room;
            return Ok(());
        }
        if self.call.effort != Effort::Auto || policy.is_settled(&seen.fast) {
            return Ok(());
        }
        if policy.kind == Kind::Choice {
            // Without a deadline, a fixed length keeps the answer the same from run to run.
            let quick =
                self.call.patience.map_or(self.engine.quick_reading_tokens, |_| room).min(room);
            seen.hurried = self.call.states[state].text.len() > LONG_TOKEN_BYTES * quick
                || self.language_tokens(state, tokenised)?.count() > quick;
            if seen.hurried {
                return Ok(());
            }
        }
        let (tokens, truncated) = self.whole_reading(question, state, tokenised)?;
        let wishes = self.wishes(question, state, tokens, plan);
        seen.hurried = !plan.has_time_for(&wishes);
        if !seen.hurried {
            wishes.into_iter().for_each(|wish| plan.add(wish));
            (seen.wants_language, seen.truncated) = (true, seen.truncated || truncated);
        }
        Ok(())
    }

    pub(super) fn answer(
        &self,
        seen: Vec<Vec<Seen>>,
        mut hidden: HashMap<Slot, Vec<f32>>,
    ) -> Vec<Scores> {
        let questions = seen.into_iter().zip(&self.policies).enumerate();
        let sheets = questions.map(|(index, (seen, (loaded, adapter)))| {
            if let Some(blank) = hidden.remove(&(index, None)) {
                loaded.policy.set_blank(&blank);
            }
            let states =
                self.call.questions[index].states.iter().zip(seen).map(|(&state, seen)| {
                    self.conclude(index, state, seen, hidden.remove(&(index, Some(state))))
                });
            let (features, language_block) = (self.engine.backbone.features, loaded.language_block);
            Scores { features, language_block, adapter: *adapter, states: states.collect() }
        });
        sheets.collect()
    }

    fn conclude(&self, index: usize, state: usize, seen: Seen, read: Option<Vec<f32>>) -> Scored {
        let Loaded { policy, names, language_block } = &*self.policies[index].0;
        let (question, known) = (&self.call.questions[index], &self.call.states[state].known);
        let (allowed, features) = (question.allowed.as_deref(), self.engine.backbone.features);
        let language =
            read.as_deref().or(known.block(*language_block).filter(|_| seen.wants_language));
        let (was_read, is_score) = (language.is_some(), policy.kind == Kind::Score);
        let answer =
            if was_read { policy.distribution(&seen.view, language, allowed) } else { seen.fast };
        let abstain = policy.abstains(&seen.view, &answer, was_read, allowed);
        let unread = seen.wants_language && !was_read;
        let chances = seen.clauses.map(|clauses| {
            let chances =
                answer.map(|at, whole| clauses[at].max(if abstain { 0.0 } else { whole }));
            let chosen = chances.entries().filter(|(_, chance)| *chance >= CHOSEN).count();
            chances.top(question.top_k.max(chosen), |at| &names[at])
        });
        let sentence = known.block(features).is_none().then_some(seen.view.vector);
        // Nobody stores the vectors of an inline question.
        let fresh = [(features, sentence), (*language_block, read)]
            .into_iter()
            .filter(|_| !question.inline);
        Scored {
            top: answer.top(question.top_k, |at| &names[at]),
            confidence: if is_score {
                answer.score_confidence()
            } else {
                answer.choice_confidence()
            },
            expected_level: is_score.then(|| answer.expected_level()),
            abstain,
            effort: if was_read { Effort::Standard } else { Effort::Fast },
            truncated: seen.truncated,
            incomplete: unread,
            hurried: seen.hurried || unread && self.call.purpose == Purpose::Decide,
            chances,
            vectors: StateVectors(
                fresh.filter_map(|(block, vector)| Some((block, Floats(vector?)))).collect(),
            ),
        }
    }
}
