//! What people who look after an environment compare: its actions, and states.

use dyad_domain::calls::{Embed, FindAlike};
use dyad_domain::limits::TRAINED_ACTIONS;
use dyad_domain::{Error, Floats, Result};

use tokio::sync::Semaphore;

use crate::{Scoring, compute};

/// A comparison runs outside the lanes, so they take turns.
static COMPARING: Semaphore = Semaphore::const_new(1);

pub(crate) async fn find_alike(
    scoring: &Scoring,
    call: FindAlike,
) -> Result<Vec<([usize; 2], f32)>> {
    let turn = COMPARING.acquire().await.map_err(Error::internal)?;
    let starts = scoring.policies.starts(call.tenant, &call.definition, TRAINED_ACTIONS).await?;
    compute(call.tenant, true, move || {
        let _turn = turn;
        dyad_model::alike(&starts).map_err(Error::internal)
    })
    .await
}

pub(crate) async fn embed(
    scoring: &Scoring,
    Embed { tenant, texts, purpose, .. }: Embed,
) -> Result<Vec<Floats>> {
    let backbone = scoring.engine.backbone.clone();
    let windows = compute(tenant, true, move || {
        let windows = texts.iter().map(|text| backbone.sentence.first_window(text));
        windows.collect::<anyhow::Result<_>>().map_err(Error::internal)
    });
    let vectors = scoring.engine.embed_states(tenant, windows.await?, purpose).await?;
    Ok(vectors.into_iter().map(Floats).collect())
}
