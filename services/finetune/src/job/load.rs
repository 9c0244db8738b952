//! Turns an environment's observations into rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use dyad_domain::{ActionId, Definition, Digest, Kind, Objective, Result};
use dyad_store::{Observation, Origin, TenantTx};

use crate::asker::Scope;
use crate::row::{FOLDS, Positions, Row, Signal, Text, locate};

/// A job learns from at most this many rows, and this many rows times actions.
const ROWS: usize = 200_000;
const SCORES: usize = 60_000_000;

/// In the order of their states' digests, so that any first few are a random sample.
pub(super) async fn rows(
    tx: &mut TenantTx,
    scope: &Scope,
    until: DateTime<Utc>,
    objective: Option<Objective>,
) -> Result<Vec<Row>> {
    let definition = &*scope.definition;
    let limit = ROWS.min(SCORES / definition.actions.len());
    let observations = tx.observations(scope.environment, until, limit).await?;
    let positions = definition.positions_by_id();
    let sets = observations.iter().filter_map(|observation| observation.allowed);
    let sets = tx.allowed_sets(HashSet::<_>::from_iter(sets)).await?;
    let sets: HashMap<_, Arc<[_]>> =
        sets.into_iter().map(|(digest, ids)| (digest, locate(&positions, &ids).into())).collect();

    let mut rows: Vec<_> = own_examples(definition, until).take(limit / 2).collect();
    let seen: HashSet<_> = rows.iter().map(|row| row.state).collect();
    let observed = observations.into_iter().filter_map(|observation| {
        let allowed = observation.allowed.and_then(|digest| sets.get(&digest).cloned());
        let mut row = to_row(observation, &positions, allowed)?;
        row.fold = row.fold.filter(|_| !seen.contains(&row.state));
        let usable = match row.signal {
            Signal::Label(_) => true,
            Signal::NoneFits => definition.kind == Kind::Choice,
            Signal::Reward(..) => objective != Some(Objective::CrossEntropy),
        };
        usable.then_some(row)
    });
    rows.extend(observed);
    // The sort is stable, so of a state's rows the newest label comes first.
    rows.sort_by_key(|row| (*row.state.as_bytes(), row.signal.reward().is_some()));
    Ok(rows)
}

fn to_row(
    seen: Observation,
    positions: &Positions,
    mut allowed: Option<Arc<[usize]>>,
) -> Option<Row> {
    let position = |id: ActionId| positions.get(&id).copied();
    let taken = seen.taken.and_then(position);
    let signal = match seen.label {
        Some(Some(right)) => Signal::Label(position(right)?),
        Some(None) => Signal::NoneFits,
        None => Signal::Reward(taken?, seen.reward?),
    };
    // A label that the request did not allow still says what the state is about.
    allowed.take_if(|set| set.is_empty() || signal.action().is_some_and(|at| !set.contains(&at)));
    let draw = taken.zip(seen.propensity).and_then(|(taken, propensity)| {
        Some((taken, propensity, seen.reward.or(signal.earned_by(taken))?))
    });
    Some(Row {
        text: Text::Observed(seen.id),
        state: seen.state,
        state_bytes: seen.state_bytes,
        has_text: seen.has_text,
        signal,
        allowed,
        fold: Some(seen.state.number() as usize % FOLDS),
        origin: seen.origin,
        answer: seen.answer.and_then(|(id, probability)| Some((position(id)?, probability))),
        draw,
        settled: seen.settled,
        created_at: seen.created_at,
        sentence: Vec::new(),
        lexical: Vec::new(),
        language: None,
    })
}

fn own_examples(definition: &Definition, now: DateTime<Utc>) -> impl Iterator<Item = Row> {
    definition.actions.iter().enumerate().flat_map(move |(position, action)| {
        action.examples.iter().map(|example| example.trim()).map(move |example| Row {
            text: Text::Given(example.into()),
            state: Digest::of(example),
            state_bytes: example.len(),
            has_text: true,
            signal: Signal::Label(position),
            allowed: None,
            fold: None,
            origin: Origin::Example,
            answer: None,
            draw: None,
            settled: true,
            created_at: now,
            sentence: Vec::new(),
            lexical: Vec::new(),
            language: None,
        })
    })
}
