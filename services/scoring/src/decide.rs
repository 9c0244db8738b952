//! Scores a request's states: the sentence block for all, then the language block where needed.

use std::sync::Arc;

use dyad_domain::calls::{Purpose, Score, Scored, Scores, StateText};
use dyad_domain::limits::STATE_TOKENS;
use dyad_domain::{Distribution, Effort, Error, Floats, Kind, Result, StateVectors};
use dyad_model::{Passages, SentenceView};

use crate::engine::{Engine, Reading};
use crate::metrics::METRICS;
use crate::policies::{Loaded, PolicyKey};
use crate::{Scoring, compute};

/// Work above these sizes, about a millisecond's, is kept off the threads that serve requests.
const HEAVY_TEXT_BYTES: usize = 2_000;
const HEAVY_SCORES: usize = 5_000;
/// A token is rarely longer, so a text with more bytes for each need not be counted.
const LONG_TOKEN_BYTES: usize = 16;
const TRUNCATE: &str = "Shorten it, or send `truncate: true`.";

/// What every step of one request needs.
struct Scorer {
    engine: Arc<Engine>,
    loaded: Arc<Loaded>,
    call: Score,
}

/// A state that fits the limits.
#[derive(Default)]
struct Tokenised {
    /// None, if its vector is known.
    passages: Passages,
    /// The tokens for the language model, if it is sure to be asked.
    reading: Option<Vec<u32>>,
    truncated: bool,
}

/// A state that the sentence block has seen.
struct Seen {
    view: SentenceView,
    fast: Distribution,
    wants_language: bool,
    /// Whether it is among the readings.
    read: bool,
    truncated: bool,
}

pub(crate) async fn score(scoring: Arc<Scoring>, mut call: Score) -> Result<Option<Scores>> {
    let adapter = scoring.policies.choose(&call.adapter)?;
    let key = PolicyKey::new(call.key, adapter);
    let loaded = match (scoring.policies.get(key), call.definition.take()) {
        (Some(loaded), _) => loaded,
        (None, Some(definition)) => scoring.policies.build(key, definition).await?,
        (None, None) => return Ok(None),
    };
    let (engine, purpose, language_block) = (&scoring.engine, call.purpose, loaded.language_block);
    let adapter = adapter.filter(|_| loaded.policy.is_tuned()).map(|file| file.id);
    let heavy = call.states.iter().map(|state| state.text.len()).sum::<usize>() > HEAVY_TEXT_BYTES
        || call.states.len() * loaded.policy.actions() > HEAVY_SCORES;
    let scorer = Arc::new(Scorer { engine: engine.clone(), loaded, call });

    let this = scorer.clone();
    let mut states: Vec<Tokenised> =
        compute(heavy, move || this.call.states.iter().map(|state| this.tokenise(state)).collect())
            .await?;
    let windows =
        states.iter_mut().flat_map(|state| std::mem::take(&mut state.passages.windows)).collect();
    let vectors = engine.embed_states(windows, purpose).await?;

    let this = scorer.clone();
    let (seen, readings) = compute(heavy, move || this.see(states, &vectors)).await?;
    let hidden = engine.read(readings, purpose).await?;
    let states =
        compute(heavy || !hidden.is_empty(), move || Ok(scorer.answer(seen, hidden))).await?;

    for scored in states.iter().filter(|_| purpose == Purpose::Decide) {
        METRICS.decisions.with_label_values(&[scored.effort.as_str()]).inc();
    }
    Ok(Some(Scores { features: engine.backbone.features, language_block, adapter, states }))
}

impl Scorer {
    fn language_is_required(&self) -> bool {
        self.call.effort == Effort::Standard || self.loaded.policy.needs_language()
    }

    /// Answers whether the state is cut.
    fn check(&self, state: &StateText, tokens: usize, limit: usize, mend: &str) -> Result<bool> {
        if tokens > limit && !self.call.truncate || limit == 0 {
            let field = &state.field;
            let detail = format!("`{field}` has {tokens} tokens, and the limit is {limit}. {mend}");
            return Err(Error::invalid(field, detail));
        }
        Ok(tokens > limit)
    }

    fn tokenise(&self, state: &StateText) -> Result<Tokenised> {
        let (backbone, mut tokenised) = (&self.engine.backbone, Tokenised::default());
        if state.known.block(backbone.features).is_none() {
            let mut passages = backbone.sentence.passages(&state.text).map_err(Error::internal)?;
            tokenised.truncated = self.check(state, passages.tokens(), STATE_TOKENS, TRUNCATE)?;
            passages.truncate(STATE_TOKENS);
            tokenised.passages = passages;
        }
        if self.language_is_required() {
            tokenised.reading = Some(self.whole_reading(state, &mut tokenised.truncated)?);
        }
        Ok(tokenised)
    }

    fn room(&self) -> usize {
        let prompt = self.loaded.policy.prompt();
        let context = self.engine.backbone.decoder().context();
        context.saturating_sub(prompt.prefix.len() + prompt.suffix.len())
    }

    fn whole_reading(&self, state: &StateText, truncated: &mut bool) -> Result<Vec<u32>> {
        let tokens = self.engine.backbone.state_tokens(&state.text, self.room());
        let (tokens, total) = tokens.map_err(Error::internal)?;
        let mend = if self.loaded.policy.needs_language() {
            TRUNCATE
        } else {
            "Use `effort: fast`, shorten it, or send `truncate: true`."
        };
        *truncated |= self.check(state, total, self.room(), mend)?;
        Ok(tokens)
    }

    /// The state's tokens, unless they would take too long for a choice at `effort: auto`.
    fn quick_reading(&self, state: &StateText) -> Result<Option<Vec<u32>>> {
        let limit = self.engine.quick_reading_tokens.min(self.room());
        if state.text.len() > LONG_TOKEN_BYTES * limit {
            return Ok(None);
        }
        let tokens = self.engine.backbone.state_tokens(&state.text, limit);
        let (tokens, total) = tokens.map_err(Error::internal)?;
        Ok((total <= limit).then_some(tokens))
    }

    /// Runs the sentence block, and lists the states that the language model has to read.
    fn see(
        &self,
        states: Vec<Tokenised>,
        mut vectors: &[Vec<f32>],
    ) -> Result<(Vec<Seen>, Vec<Reading>)> {
        let (policy, allowed) = (&self.loaded.policy, self.call.allowed.as_deref());
        let (mut seen, mut readings) = (Vec::new(), Vec::new());
        for (state, tokenised) in self.call.states.iter().zip(states) {
            let Tokenised { passages, mut reading, mut truncated } = tokenised;
            let own;
            (own, vectors) = vectors.split_at(passages.background.len());
            let view = policy.view(match state.known.block(self.engine.backbone.features) {
                Some(known) => known.into(),
                None => policy.pool(own, &passages.background, allowed),
            });
            let fast = policy.distribution(&view, None, allowed);
            if reading.is_none() && self.call.effort == Effort::Auto && !policy.is_settled(&fast) {
                reading = match policy.kind {
                    Kind::Choice => self.quick_reading(state)?,
                    Kind::Noul | Kind::Score => Some(self.whole_reading(state, &mut truncated)?),
                };
            }
            let wants_language = reading.is_some();
            let known = state.known.block(self.loaded.language_block).is_some();
            let reading = reading.filter(|_| !known && self.call.purpose != Purpose::Recall);
            seen.push(Seen { view, fast, wants_language, read: reading.is_some(), truncated });
            readings.extend(reading.map(|tokens| Reading {
                tenant: self.call.key.tenant,
                policy: policy.clone(),
                tokens: [&tokens[..], &policy.prompt().suffix].concat(),
            }));
        }
        Ok((seen, readings))
    }

    fn answer(&self, seen: Vec<Seen>, hidden: Vec<Vec<f32>>) -> Vec<Scored> {
        let Loaded { policy, names, language_block } = &*self.loaded;
        let (allowed, features) = (self.call.allowed.as_deref(), self.engine.backbone.features);
        let (mut hidden, is_score) = (hidden.into_iter(), policy.kind == Kind::Score);
        let answers = self.call.states.iter().zip(seen).map(|(state, seen)| {
            let read = seen.read.then(|| hidden.next()).flatten();
            let known = state.known.block(*language_block).filter(|_| seen.wants_language);
            let language = read.as_deref().or(known);
            let was_read = language.is_some();
            let answer = if was_read {
                policy.distribution(&seen.view, language, allowed)
            } else {
                seen.fast
            };
            let abstain = policy.abstains(&seen.view, &answer, was_read, allowed);
            let sentence = state.known.block(features).is_none().then_some(seen.view.vector);
            let fresh = [(features, sentence), (*language_block, read)].into_iter();
            Scored {
                top: answer.top(self.call.top_k, |position| &names[position]),
                confidence: if is_score {
                    answer.score_confidence()
                } else {
                    answer.choice_confidence()
                },
                expected_level: is_score.then(|| answer.expected_level()),
                abstain,
                effort: if was_read { Effort::Standard } else { Effort::Fast },
                truncated: seen.truncated,
                incomplete: seen.wants_language && !was_read,
                vectors: StateVectors(
                    fresh.filter_map(|(block, vector)| Some((block, Floats(vector?)))).collect(),
                ),
            }
        });
        answers.collect()
    }
}
