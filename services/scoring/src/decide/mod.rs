//! Scores a call's states: the sentence block for all, then the language block where needed.

mod answer;
mod multiply;
mod plan;
mod tokenise;

use std::sync::Arc;
use std::time::Instant;

use answer::Seen;
use dyad_domain::calls::{DefinitionKey, Purpose, Question, Score, Scoresheet};
use dyad_domain::{AdapterId, Error, ErrorKind, Result};
use futures::{StreamExt, TryStreamExt};
use multiply::multiply;
use plan::{Plan, too_busy};

use crate::engine::Engine;
use crate::metrics::METRICS;
use crate::policies::{Loaded, PolicyKey};
use crate::{Scoring, compute};

/// Work above these sizes, about a millisecond's, is kept off the threads that serve requests.
const HEAVY_TEXT_BYTES: usize = 2_000;
const HEAVY_SCORES: usize = 5_000;
const BUILDS_AT_ONCE: usize = 16;
const SHORT_TOKEN_BYTES: usize = 3;
const TOKENS_AROUND_STATE: usize = 2;

/// What every step of one call needs.
struct Scorer {
    engine: Arc<Engine>,
    call: Score,
    /// For each of its questions.
    policies: Vec<(Arc<Loaded>, Option<AdapterId>)>,
}

pub(crate) async fn score(scoring: &Scoring, call: Score) -> Result<Option<Scoresheet>> {
    let began = Instant::now();
    let deadline = call.patience.map(|patience| began + patience);
    let lookups = call.questions.iter().map(|question| policy(scoring, &call, question, deadline));
    let lookups = futures::stream::iter(Vec::from_iter(lookups)).buffered(BUILDS_AT_ONCE);
    let Some(policies) = Option::<Vec<_>>::from_iter(lookups.try_collect::<Vec<_>>().await?) else {
        return Ok(None);
    };
    let (engine, tenant, purpose) = (&scoring.engine, call.tenant, call.purpose);
    let scores = call.questions.iter().zip(&policies);
    let scores =
        scores.map(|(question, (loaded, _))| question.states.len() * loaded.policy.actions());
    let bytes = call.states.iter().map(|state| state.text.len()).sum::<usize>();
    let heavy =
        bytes * call.questions.len() > HEAVY_TEXT_BYTES || scores.sum::<usize>() > HEAVY_SCORES;
    let mut plan = Plan::new(engine.reader.clone(), &call, began);
    let scorer = Arc::new(Scorer { engine: engine.clone(), call, policies });

    // Room is held by an estimate until the count is known, so that no work goes into a refusal.
    let reads = (0..scorer.policies.len()).any(|at| scorer.must_read(at));
    let estimate = bytes / SHORT_TOKEN_BYTES + TOKENS_AROUND_STATE * scorer.call.states.len();
    let room = if reads { &engine.language_room } else { &engine.sentence_room };
    let mut held =
        (purpose == Purpose::Decide).then(|| room.reserve(tenant, estimate)).transpose()?;

    let this = scorer.clone();
    let (mut states, mut plan) =
        compute(tenant, heavy, move || Ok((this.tokenise(&mut plan)?, plan))).await?;
    let windows = Vec::from_iter(states.iter_mut().flat_map(|state| state.take_windows()));
    let sentence_tokens = windows.iter().map(Vec::len).sum::<usize>();
    held.take_if(|_| !reads);
    let vectors = engine.embed_states(tenant, windows, purpose).await?;

    let (states, [this, that]) = (Arc::new(states), [scorer.clone(), scorer.clone()]);
    let tokenised = states.clone();
    let look = move || this.look(&tokenised, &vectors);
    let see = move |looks| Ok((that.see(&states, looks, &mut plan)?, plan));
    let (seen, mut plan): (Vec<Vec<Seen>>, _) = multiply(engine, tenant, heavy, look, see).await?;
    let tokens = sentence_tokens + plan.tokens();
    drop(held);
    let hidden = match by(deadline, engine.read(std::mem::take(&mut plan.readings), purpose)).await
    {
        Some(hidden) => hidden?,
        None if reads => return Err(too_busy()),
        None => Vec::new(),
    };
    let heavy = heavy || !hidden.is_empty();
    let this = scorer.clone();
    let hear = move || this.hear(seen, plan.deal(hidden));
    let questions =
        multiply(engine, tenant, heavy, hear, move |seen| Ok(scorer.answer(seen))).await?;

    let scored = questions.iter().flat_map(|scores| &scores.states);
    for scored in scored.filter(|_| purpose == Purpose::Decide) {
        METRICS.decisions.with_label_values(&[scored.effort.as_str()]).inc();
    }
    Ok(Some(Scoresheet { questions, tokens }))
}

/// With the adapter that it has. `None` if it would have to be built, and the definition is missing.
async fn policy(
    scoring: &Scoring,
    call: &Score,
    question: &Question,
    deadline: Option<Instant>,
) -> Result<Option<(Arc<Loaded>, Option<AdapterId>)>> {
    let adapter = scoring.policies.choose(&question.adapter)?;
    let key =
        PolicyKey::new(DefinitionKey { tenant: call.tenant, digest: question.digest }, adapter);
    let loaded = match (scoring.policies.get(key), &question.definition) {
        (Some(loaded), _) => loaded,
        (None, None) => return Ok(None),
        (None, Some(definition)) => {
            let build = scoring.policies.build(key, definition.clone(), question.inline);
            let late = "The options are still being encoded. A retry goes on from there.";
            by(deadline, build).await.ok_or_else(|| Error::new(ErrorKind::Overloaded, late))??
        }
    };
    let adapter = adapter.filter(|_| loaded.policy.is_tuned()).map(|file| file.id);
    Ok(Some((loaded, adapter)))
}

/// `None` if the deadline comes first.
async fn by<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(end) => tokio::time::timeout_at(end.into(), work).await.ok(),
        None => Some(work.await),
    }
}
