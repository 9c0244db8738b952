//! The sentence block's view of each state, the readings that it calls for, and the answers.

use std::collections::HashMap;

use dyad_domain::calls::{CHOSEN, Purpose, Scored, Scores};
use dyad_domain::{Distribution, Effort, Floats, Kind, Result, StateVectors};
use dyad_model::{Query, SentenceView};

use super::Scorer;
use super::multiply::Queries;
use super::plan::{Plan, Slot};
use super::tokenise::Tokenised;
use crate::policies::Loaded;

/// A token is rarely longer, so a text with more bytes for each need not be counted.
const LONG_TOKEN_BYTES: usize = 16;

/// One question about one state, before its products with the sentence block.
pub(super) struct Look {
    whole: Query,
    /// Empty unless the question takes several actions. They are scored on the host, one by one,
    /// because all their products together could fill its memory.
    clauses: Vec<Query>,
}

/// One question about one state, as far as the sentence block takes it.
pub(super) struct Seen {
    view: SentenceView,
    fast: Distribution,
    /// Each action's highest chance in any clause.
    clauses: Option<Vec<f64>>,
    wants_language: bool,
    hurried: bool,
    truncated: bool,
    /// The hidden state that the language model gave in this call.
    read: Option<Vec<f32>>,
    /// Of that one, or of one that the caller had.
    language: Option<Query>,
}

impl Queries for Look {
    fn queries(&mut self) -> impl Iterator<Item = &mut Query> {
        std::iter::once(&mut self.whole)
    }
}

impl Queries for Seen {
    fn queries(&mut self) -> impl Iterator<Item = &mut Query> {
        self.language.iter_mut()
    }
}

impl Scorer {
    /// `vectors` are those of the states' windows.
    pub(super) fn look(&self, states: &[Tokenised], mut vectors: &[Vec<f32>]) -> Vec<Vec<Look>> {
        let mut take = |count: usize| vectors.split_off(..count).unwrap_or_default();
        let vectors = states
            .iter()
            .map(|own| [own.passages.background.len(), own.clauses.len()].map(&mut take));
        let vectors = Vec::from_iter(vectors);
        let questions = self.call.questions.iter().enumerate().map(|(index, question)| {
            let (policy, allowed) = (self.policy(index), question.allowed.as_deref());
            let looks = question.states.iter().map(|&state| {
                let ([passages, clauses], known) = (vectors[state], &self.call.states[state].known);
                let vector = match known.block(self.engine.backbone.features) {
                    Some(known) => known.into(),
                    None => policy.pool(passages, &states[state].passages.background, allowed),
                };
                let clauses = clauses.iter().filter(|_| question.several);
                let clauses = clauses.map(|vector| policy.sentence_query(vector.clone()));
                Look { whole: policy.sentence_query(vector), clauses: clauses.collect() }
            });
            looks.collect()
        });
        questions.collect()
    }

    pub(super) fn see(
        &self,
        states: &[Tokenised],
        looks: Vec<Vec<Look>>,
        plan: &mut Plan,
    ) -> Result<Vec<Vec<Seen>>> {
        let questions = looks.into_iter().enumerate().map(|(index, looks)| {
            let seen = self.call.questions[index].states.iter().zip(looks).map(|(&state, look)| {
                let mut seen = self.view(index, &states[state], look);
                self.consider_reading((index, state), &states[state], &mut seen, plan)?;
                Ok(seen)
            });
            seen.collect()
        });
        questions.collect()
    }

    fn view(&self, index: usize, tokenised: &Tokenised, look: Look) -> Seen {
        let question = &self.call.questions[index];
        let (policy, allowed) = (self.policy(index), question.allowed.as_deref());
        let view = policy.view(look.whole, &tokenised.stems);
        let clauses = tokenised.clauses.iter().zip(look.clauses);
        let clauses = clauses.map(|((stems, _), query)| policy.view(query, stems));
        Seen {
            fast: policy.distribution(&view, None, allowed),
            clauses: question.several.then(|| policy.chances(clauses, allowed)),
            view,
            wants_language: false,
            hurried: false,
            truncated: tokenised.truncated,
            read: None,
            language: None,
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

    /// Gives each state the language model's reading of it, if there is one.
    pub(super) fn hear(
        &self,
        mut seen: Vec<Vec<Seen>>,
        mut hidden: HashMap<Slot, Vec<f32>>,
    ) -> Vec<Vec<Seen>> {
        for (index, (seen, (loaded, _))) in seen.iter_mut().zip(&self.policies).enumerate() {
            if let Some(blank) = hidden.remove(&(index, None)) {
                loaded.policy.set_blank(&blank);
            }
            for (&state, seen) in self.call.questions[index].states.iter().zip(seen) {
                seen.read = hidden.remove(&(index, Some(state)));
                let known = self.call.states[state].known.block(loaded.language_block);
                let hidden = seen.read.as_deref().or(known.filter(|_| seen.wants_language));
                seen.language = hidden.map(|hidden| loaded.policy.language_query(hidden.into()));
            }
        }
        seen
    }

    pub(super) fn answer(&self, seen: Vec<Vec<Seen>>) -> Vec<Scores> {
        let questions = seen.into_iter().zip(&self.policies).enumerate();
        let sheets = questions.map(|(index, (seen, (loaded, adapter)))| {
            let states = self.call.questions[index].states.iter().zip(seen);
            let states = states.map(|(&state, seen)| self.conclude(index, state, seen));
            let (features, language_block) = (self.engine.backbone.features, loaded.language_block);
            Scores { features, language_block, adapter: *adapter, states: states.collect() }
        });
        sheets.collect()
    }

    fn conclude(&self, index: usize, state: usize, seen: Seen) -> Scored {
        let Loaded { policy, names, language_block } = &*self.policies[index].0;
        let (question, known) = (&self.call.questions[index], &self.call.states[state].known);
        let (allowed, features) = (question.allowed.as_deref(), self.engine.backbone.features);
        let (read, language) = (seen.read, seen.language);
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
        let fresh = [(features, sentence), (*language_block, read)]
            .into_iter()
            .filter(|_| question.with_vectors);
        Scored {
            top: answer.top(question.top_k, |at| &names[at]),
            confidence: if is_score {
                answer.score_confidence()
            } else {
                answer.choice_confidence()
            },
            expected_level: is_score.then(|| answer.expected_level()),
            abstain,
            effort: match &self.call.states[state].reasoning {
                _ if !was_read => Effort::Fast,
                None => Effort::Standard,
                Some(_) => Effort::Think,
            },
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
