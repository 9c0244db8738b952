//! Scores a request's states: the sentence block for all, then the language block where needed.

use std::sync::Arc;

use dyad_domain::calls::{Score, Scored, Scores, StateText};
use dyad_domain::limits::STATE_TOKENS;
use dyad_domain::{Distribution, Effort, Error, Kind, Result};
use dyad_model::{Passages, SentenceView};

use crate::engine::{Engine, Reading};
use crate::metrics::METRICS;
use crate::policies::Loaded;
use crate::{Scoring, compute};

/// Work above these sizes, about a millisecond's, is kept off the threads that serve requests.
const HEAVY_TEXT_BYTES: usize = 2_000;
const HEAVY_SCORES: usize = 5_000;

/// What every step of one request needs.
struct Scorer {
    engine: Arc<Engine>,
    loaded: Arc<Loaded>,
    call: Score,
}

/// A state that fits the limits.
struct Tokenised {
    passages: Passages,
    /// The tokens for the language model, if it may be asked.
    reading: Option<Vec<u32>>,
    truncated: bool,
}

pub(crate) async fn score(scoring: Arc<Scoring>, mut call: Score) -> Result<Option<Scores>> {
    let loaded = match (scoring.policies.get(call.key), call.definition.take()) {
        (Some(loaded), _) => loaded,
        (None, Some(definition)) => scoring.policies.build(call.key, definition).await?,
        (None, None) => return Ok(None),
    };
    let (engine, actions) = (&scoring.engine, loaded.policy.actions());
    let heavy = call.states.iter().map(|state| state.text.len()).sum::<usize>() > HEAVY_TEXT_BYTES;
    let scorer = Arc::new(Scorer { engine: engine.clone(), loaded, call });

    let this = scorer.clone();
    let mut states: Vec<Tokenised> =
        compute(heavy, move || this.call.states.iter().map(|state| this.tokenise(state)).collect())
            .await?;
    let windows =
        states.iter_mut().flat_map(|state| std::mem::take(&mut state.passages.windows)).collect();
    let vectors = engine.embed_states(windows).await?;

    let this = scorer.clone();
    let (mut answers, readings) = compute(vectors.len() * actions > HEAVY_SCORES, move || {
        Ok(this.answer_fast(states, &vectors))
    })
    .await?;
    if !readings.is_empty() {
        let hidden = engine.read(readings).await?;
        answers = compute(true, move || Ok(scorer.answer_standard(answers, &hidden))).await?;
    }

    let states: Vec<_> = answers.into_iter().filter_map(Answer::ready).collect();
    states
        .iter()
        .for_each(|scored| METRICS.decisions.with_label_values(&[scored.effort.as_str()]).inc());
    Ok(Some(Scores { features: engine.backbone.features, states }))
}

enum Answer {
    Ready(Scored),
    AwaitsLanguage { view: SentenceView, truncated: bool },
}

impl Answer {
    fn ready(self) -> Option<Scored> {
        if let Self::Ready(scored) = self { Some(scored) } else { None }
    }
}

impl Scorer {
    fn language_is_required(&self) -> bool {
        self.call.effort == Effort::Standard || self.loaded.policy.needs_language()
    }

    fn tokenise(&self, state: &StateText) -> Result<Tokenised> {
        let (backbone, prompt) = (&self.engine.backbone, self.loaded.policy.prompt());
        let mut truncated = false;
        let mut check = |tokens: usize, limit: usize, mend: &str| {
            truncated |= tokens > limit;
            if truncated && !self.call.truncate || limit == 0 {
                let detail = format!(
                    "`{}` has {tokens} tokens, and the limit is {limit}. {mend}",
                    state.field
                );
                return Err(Error::invalid(&state.field, detail));
            }
            Ok(())
        };
        let mut passages = backbone.sentence.passages(&state.text).map_err(Error::internal)?;
        check(passages.tokens(), STATE_TOKENS, "Shorten it, or send `truncate: true`.")?;
        passages.truncate(STATE_TOKENS);

        let room =
            backbone.decoder().context().saturating_sub(prompt.prefix.len() + prompt.suffix.len());
        let quick = self.engine.quick_reading_tokens.min(room);
        let mut reading = None;
        if self.language_is_required()
            || self.call.effort == Effort::Auto && passages.tokens() <= quick
        {
            let (mut tokens, total) =
                backbone.state_tokens(&state.text, room).map_err(Error::internal)?;
            if self.language_is_required() {
                let mend = match self.loaded.policy.kind {
                    Kind::Choice => "Use `effort: fast`, shorten it, or send `truncate: true`.",
                    Kind::Noul | Kind::Score => "Shorten it, or send `truncate: true`.",
                };
                check(total, room, mend)?;
            }
            if self.language_is_required() || total <= quick {
                tokens.extend(&prompt.suffix);
                reading = Some(tokens);
            }
        }
        Ok(Tokenised { passages, reading, truncated })
    }

    /// Answers the states that need no more, and lists the others for the language model.
    fn answer_fast(
        &self,
        states: Vec<Tokenised>,
        mut vectors: &[Vec<f32>],
    ) -> (Vec<Answer>, Vec<Reading>) {
        let (policy, mut readings) = (&self.loaded.policy, Vec::new());
        let answers = states.into_iter().map(|Tokenised { passages, reading, truncated }| {
            let own;
            (own, vectors) = vectors.split_at(passages.background.len());
            let view = policy.view(own, &passages.background, self.call.allowed.as_deref());
            let fast = policy.distribution(&view, None, self.call.allowed.as_deref());
            match reading.filter(|_| self.language_is_required() || !policy.is_settled(&fast)) {
                Some(tokens) => {
                    readings.push(Reading {
                        tenant: self.call.key.tenant,
                        policy: policy.clone(),
                        tokens,
                    });
                    Answer::AwaitsLanguage { view, truncated }
                }
                None => Answer::Ready(self.summarise(&view, &fast, Effort::Fast, truncated)),
            }
        });
        (answers.collect(), readings)
    }

    fn answer_standard(&self, mut answers: Vec<Answer>, hidden: &[Vec<f32>]) -> Vec<Answer> {
        let mut hidden = hidden.iter();
        for answer in &mut answers {
            if let Answer::AwaitsLanguage { view, truncated } = answer {
                let state = hidden.next().map(Vec::as_slice);
                let standard =
                    self.loaded.policy.distribution(view, state, self.call.allowed.as_deref());
                *answer =
                    Answer::Ready(self.summarise(view, &standard, Effort::Standard, *truncated));
            }
        }
        answers
    }

    fn summarise(
        &self,
        view: &SentenceView,
        distribution: &Distribution,
        effort: Effort,
        truncated: bool,
    ) -> Scored {
        let Loaded { policy, names } = &*self.loaded;
        let is_score = policy.kind == Kind::Score;
        let standard = (effort == Effort::Standard).then_some(distribution);
        Scored {
            top: distribution.top(self.call.top_k, |position| &names[position]),
            confidence: if is_score {
                distribution.score_confidence()
            } else {
                distribution.choice_confidence()
            },
            expected_level: is_score.then(|| distribution.expected_level()),
            abstain: policy.abstains(view, standard, self.call.allowed.as_deref()),
            effort,
            truncated,
        }
    }
}
