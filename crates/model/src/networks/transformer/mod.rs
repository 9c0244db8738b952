//! The language models. Every family is this one network, with the parts that its checkpoint has.

mod attention;
mod config;
mod layer;
mod linear_attention;
mod loader;
mod pass;
mod per_layer;
mod rotary;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use config::{Config, Family};
use dyad_kernels::{Activation, Matrix};
use layer::Layer;
use loader::Loader;
use pass::{Memory, Pass, Rows};
use per_layer::PerLayerEmbeddings;
use tch::Tensor;

use super::{Continuation, Decoder, Prefix, Update, Wanted, check_tokens};
use crate::backend::{Backend, Packing};
use crate::checkpoint::{Checkpoint, Weight};

pub(crate) struct Transformer<B: Backend> {
    backend: B,
    family: Family,
    config: Config,
    /// A table for each different rotation.
    angles: Vec<B::Table>,
    embed_tokens: B::Table,
    per_layer: Option<PerLayerEmbeddings<B>>,
    layers: Vec<Layer<B>>,
    norm: B::Vector,
    lm_head: Weight,
    /// The same as a layer. Only generation needs it, so it is made on the first step.
    logits: OnceLock<B::Linear>,
}

impl<B: Backend> Transformer<B> {
    pub(crate) fn load(backend: B, checkpoint: &Checkpoint) -> Result<Self> {
        let (family, config) = Config::load(checkpoint)?;
        let loader = &Loader::new(&backend, checkpoint, family, &config);
        let (shape, mut rotations) = ([config.vocab_size, config.hidden_size], Vec::new());
        let embed_tokens = loader.weight("embed_tokens", &shape)?.detached();
        Ok(Self {
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(loader, index, &mut rotations))
                .collect::<Result<_>>()?,
            angles: (rotations.iter())
                .map(|rotation| backend.table(rotation.angles(config.context()).into()))
                .collect::<Result<_>>()?,
            per_layer: (config.hidden_size_per_layer_input > 0)
                .then(|| PerLayerEmbeddings::load(loader))
                .transpose()?,
            norm: loader.norm("norm")?,
            lm_head: match config.tie_word_embeddings {
                Some(true) => embed_tokens.clone(),
                _ => checkpoint.weight("lm_head.weight", &shape)?.detached(),
            },
            logits: OnceLock::new(),
            embed_tokens: backend.table(embed_tokens)?,
            family,
            config,
            backend,
        })
    }

    /// With `keeps`, the pass makes a new prefix of each sequence and the prefix before it.
    fn begin<'a>(
        &'a self,
        batch: impl IntoIterator<Item = (Option<&'a Prefix>, &'a [u32])>,
        keeps: bool,
    ) -> Result<Pass<'a, B>> {
        let (backend, mut packing) = (&self.backend, Packing::new(true));
        let mut prefixes: Vec<&[Memory<B>]> = Vec::new();
        let mut updates = Vec::new();
        for (prefix, tokens) in batch {
            updates.push(prefix.and_then(|prefix| prefix.update.as_ref()));
            let room = self.context() - prefix.map_or(0, |prefix| prefix.tokens);
            check_tokens(tokens, room, self.config.vocab_size)?;
            let index = prefix.filter(|prefix| prefix.tokens > 0).map(|prefix| {
                let layers = prefix.layers.downcast_ref::<Vec<Memory<B>>>();
                let layers = &layers.context("another decoder's prefix")?[..];
                let known = prefixes.iter().position(|known| std::ptr::eq(*known, layers));
                anyhow::Ok(known.unwrap_or_else(|| {
                    prefixes.push(layers);
                    packing.prefix_lengths.push(prefix.tokens);
                    prefixes.len() - 1
                }))
            });
            packing.push(tokens, index.transpose()?);
        }
        let plan = backend.plan(&packing)?;
        let angles = self.angles.iter().map(|table| backend.by_position(table, &plan));
        Ok(Pass {
            angles: angles.collect::<Result<_>>()?,
            kept: keeps.then(|| packing.sequences.iter().map(|_| Vec::new()).collect()),
            lent: HashMap::new(),
            backend,
            packing,
            plan,
            prefixes,
            updates,
        })
    }

    /// Runs every row as far as the last layer that has a memory, and stops once that has mixed.
    fn read(&self, pass: &mut Pass<B>, wanted: Wanted) -> Result<Midway<B>> {
        let (backend, last) = (&self.backend, self.config.owning_layers() - 1);
        let mut x = backend.by_token(&self.embed_tokens, &pass.plan)?;
        if self.family == Family::Gemma4 {
            x = backend.scale(x, (self.config.hidden_size as f32).sqrt())?;
        }
        let per_layer = self.per_layer.as_ref().map(|own| own.embed(backend, &x, &pass.plan));
        let per_layer = per_layer.transpose()?;
        for (index, layer) in self.layers[..last].iter().enumerate() {
            ensure!(wanted(), "the caller has gone");
            let mixed = layer.mix(&x, pass)?;
            let updates = pass.updates(last - index, Rows::All)?;
            x = layer.finish(backend, x, &mixed, per_layer.as_ref(), &updates)?;
        }
        Ok(Midway { mixed: self.layers[last].mix(&x, pass)?, x, per_layer })
    }

    /// The final hidden state of each sequence's last token. Past `read`, it needs no other row.
    fn forward(&self, pass: &mut Pass<B>, wanted: Wanted) -> Result<B::Rows> {
        let (backend, last) = (&self.backend, self.config.owning_layers() - 1);
        let Midway { x, mixed, per_layer } = self.read(pass, wanted)?;
        let narrow = |x: B::Rows| backend.last_rows(&x, &pass.plan);
        let (x, mixed, per_layer) =
            (narrow(x)?, narrow(mixed)?, per_layer.map(narrow).transpose()?);
        let updates = pass.updates(0, Rows::Last)?;
        let mut x = self.layers[last].finish(backend, x, &mixed, per_layer.as_ref(), &updates)?;
        for layer in &self.layers[last + 1..] {
            let mixed = layer.mix(&x, pass)?;
            x = layer.finish(backend, x, &mixed, per_layer.as_ref(), &[])?;
        }
        backend.rms_norm(&x, &self.norm, self.config.rms_norm_eps)
    }

    fn prefixes(&self, Pass { kept, packing, updates, .. }: Pass<B>) -> Vec<Prefix> {
        let sequences = kept.into_iter().flatten().zip(&packing.sequences).zip(updates);
        let prefixes = sequences.map(|((layers, own), update)| Prefix {
            tokens: packing.cached(own) + own.rows.len(),
            bytes: layers.iter().map(|memory| memory.bytes(&self.backend)).sum(),
            layers: Box::new(layers),
            update: update.cloned(),
        });
        prefixes.collect()
    }

    fn head(&self) -> Result<&B::Linear> {
        if let Some(head) = self.logits.get() {
            return Ok(head);
        }
        let weights = std::slice::from_ref(&self.lm_head);
        let head = self.backend.linear(weights, &[], Activation::Identity)?;
        Ok(self.logits.get_or_init(|| head))
    }
}

fn sequences<'a>(
    batch: &'a [Continuation],
) -> impl Iterator<Item = (Option<&'a Prefix>, &'a [u32])> {
    batch.iter().map(|own| (Some(own.prefix), own.tokens))
}

/// A pass between the two halves of a layer.
struct Midway<B: Backend> {
    x: B::Rows,
    mixed: B::Rows,
    per_layer: Option<B::Rows>,
}

impl<B: Backend> Decoder for Transformer<B> {
    fn context(&self) -> usize {
        self.config.context()
    }

    fn width(&self) -> usize {
        self.config.hidden_size
    }

    fn vocabulary(&self) -> usize {
        self.config.vocab_size
    }

    fn head_row(&self, token: u32) -> Vec<f32> {
        self.lm_head.row(token as usize)
    }

    fn prefill(&self, before: Option<&Prefix>, tokens: &[u32], wanted: Wanted) -> Result<Prefix> {
        let mut pass = self.begin([(before, tokens)], true)?;
        self.read(&mut pass, wanted)?;
        self.prefixes(pass).pop().context("the pass kept nothing")
    }

    fn last_states(&self, batch: &[Continuation], wanted: Wanted) -> Result<Matrix> {
        let mut pass = self.begin(sequences(batch), false)?;
        self.backend.download(self.forward(&mut pass, wanted)?)
    }

    fn extend(&self, batch: &[Continuation], wanted: Wanted) -> Result<(Vec<Prefix>, Matrix)> {
        let mut pass = self.begin(sequences(batch), true)?;
        let states = self.forward(&mut pass, wanted)?;
        Ok((self.prefixes(pass), self.backend.download(states)?))
    }

    fn advance(&self, batch: &[Continuation], wanted: Wanted) -> Result<(Vec<Prefix>, Matrix)> {
        let mut pass = self.begin(sequences(batch), true)?;
        let logits = self.backend.project(&self.forward(&mut pass, wanted)?, self.head()?)?;
        Ok((self.prefixes(pass), self.backend.download(logits)?))
    }

    fn token_states(&self, batch: &[Continuation]) -> Result<Tensor> {
        let (backend, last) = (&self.backend, &self.layers[self.config.owning_layers() - 1]);
        let mut pass = self.begin(sequences(batch), false)?;
        let Midway { x, mixed, per_layer } = self.read(&mut pass, &|| true)?;
        let x =
            last.finish(backend, x, &mixed, per_layer.as_ref(), &pass.updates(0, Rows::All)?)?;
        backend.export(backend.rms_norm(&x, &self.norm, self.config.rms_norm_eps)?)
    }

    fn logits(&self, states: &Tensor) -> Result<Tensor> {
        let logits = self.backend.project(&self.backend.import(states)?, self.head()?)?;
        let caps = self.logit_cap().map(f64::from).into_iter();
        Ok(caps.fold(self.backend.export(logits)?, |logits, cap| (logits / cap).tanh() * cap))
    }

    fn logit_cap(&self) -> Option<f32> {
        self.config.final_logit_softcapping
    }

    fn update_shape(&self) -> Option<[usize; 2]> {
        let Config { intermediate_size, hidden_size, num_hidden_layers, .. } = self.config;
        (self.config.owning_layers() == num_hidden_layers)
            .then_some([intermediate_size, hidden_size])
    }

    fn update(&self, factors: &[[Tensor; 2]]) -> Result<Update> {
        let layers = factors.iter().map(|[down, up]| {
            let widths = [down.size2()?.1, up.size2()?.1].map(|width| width as usize);
            ensure!(Some(widths) == self.update_shape(), "the update is for another model");
            Ok([self.backend.import(down)?, self.backend.import(up)?])
        });
        Ok(Update(Arc::new(layers.collect::<Result<Vec<_>>>()?)))
    }
}
