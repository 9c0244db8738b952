//! What people who look after an environment compare: its actions, and states.

use std::sync::Arc;

use dyad_domain::calls::{Embed, FindAlike};
use dyad_domain::limits::TRAINED_ACTIONS;
use dyad_domain::{Error, Floats, Result};

use crate::{Scoring, compute};

/// More than fills a window, so that a long state need not be tokenised whole.
const BEGINNING_BYTES: usize = 4_000;

pub(crate) async fn find_alike(
    scoring: Arc<Scoring>,
    call: FindAlike,
) -> Result<Vec<([usize; 2], f32)>> {
    let starts = scoring.policies.starts(call.tenant, &call.definition, TRAINED_ACTIONS).await?;
    compute(true, move || dyad_model::alike(&starts).map_err(Error::internal)).await
}

pub(crate) async fn embed(
    scoring: Arc<Scoring>,
    Embed { texts, purpose }: Embed,
) -> Result<Vec<Floats>> {
    let backbone = scoring.engine.backbone.clone();
    let windows = compute(true, move || {
        let beginnings =
            texts.iter().map(|text| &text[..text.floor_char_boundary(BEGINNING_BYTES)]);
        let windows = beginnings.map(|text| backbone.sentence.first_window(text, usize::MAX));
        windows.collect::<anyhow::Result<_>>().map_err(Error::internal)
    });
    let vectors = scoring.engine.embed_states(windows.await?, purpose).await?;
    Ok(vectors.into_iter().map(Floats).collect())
}
