//! A decoder's hidden states, and what it writes.

use std::iter::repeat;
use std::sync::Arc;

use anyhow::{Context, Result};
use dyad_model::checkpoint::Checkpoint;
use dyad_model::generation::{Ending, Generation, Rule, Vocabulary};
use dyad_model::networks::{Continuation, Decoder, Prefix};
use dyad_model::{ChatTemplate, Tokenizer};

use crate::{Options, Reply, answer_each};

pub(crate) fn serve(
    decoder: &dyn Decoder,
    checkpoint: &Checkpoint,
    options: &Options,
) -> Result<()> {
    let (mut cached_tokens, mut cached, mut vocabulary) = (Vec::new(), Vec::new(), None);
    let empty = Arc::new(Prefix::empty());
    answer_each(|request| {
        if request.prefixes != cached_tokens {
            cached =
                request.prefixes.iter().map(|own| prefill(decoder, own)).collect::<Result<_>>()?;
            cached_tokens = request.prefixes;
        }
        let pairs = cached.iter().cycle().chain(repeat(&empty)).zip(&request.sequences);
        let Some(budget) = request.generate else {
            let batch =
                Vec::from_iter(pairs.map(|(prefix, tokens)| Continuation { prefix, tokens }));
            return options.timed(|| decoder.last_states(&batch, &|| true));
        };
        if vocabulary.is_none() && !request.schemas.is_empty() {
            let tokenizer = Tokenizer::load(checkpoint)?;
            let end = ChatTemplate::load(checkpoint, &tokenizer)?.end_of_turn(&tokenizer)?;
            vocabulary = Some(Vocabulary::new(Arc::new(tokenizer), decoder.vocabulary(), end)?);
        }
        options.timed(|| {
            let mut schemas = request.schemas.into_iter();
            let batch = pairs.map(|(prefix, tokens)| {
                let rule = match schemas.next().zip(vocabulary.as_ref()) {
                    Some((schema, vocabulary)) => {
                        Rule::Schema(vocabulary.constraint(schema)?.into())
                    }
                    None => Rule::Until(request.stops.clone()),
                };
                Generation::new(decoder, prefix.clone(), tokens.clone(), budget, rule)
            });
            generate(decoder, batch.collect::<Result<_>>()?, vocabulary.as_ref())
        })
    })
}

/// In two steps, as for a state that several questions share.
fn prefill(decoder: &dyn Decoder, tokens: &[u32]) -> Result<Arc<Prefix>> {
    let (first, rest) = tokens.split_at(tokens.len() / 2);
    let first = (!first.is_empty()).then(|| decoder.prefill(None, first, &|| true)).transpose()?;
    decoder.prefill(first.as_ref(), rest, &|| true).map(Arc::new).context("cannot read a prefix")
}

fn generate(
    decoder: &dyn Decoder,
    mut batch: Vec<Generation>,
    vocabulary: Option<&Vocabulary>,
) -> Result<Reply> {
    while batch.iter().any(|own| own.ending().is_none()) {
        Generation::step(decoder, &mut batch, &|| true)?;
    }
    let text = |own: &Generation| {
        vocabulary
            .filter(|_| own.ending() == Some(&Ending::Complete))
            .map(|all| all.text(own.written()))
    };
    Ok(Reply {
        tokens: batch.iter().map(|own| own.written().into()).collect(),
        texts: batch.iter().map(text).collect(),
        ..Reply::default()
    })
}
