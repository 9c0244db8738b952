mod shared_out;

use std::ops::Range;

use anyhow::{Result, ensure};
use dyad_kernels::Activation::{Gelu, Identity};
use dyad_kernels::{Heads, Matrix, add_scaled};
use serde::Deserialize;
pub(crate) use shared_out::SharedOut;

use super::{Encoder, Pool, check_tokens, checked_heads};
use crate::backend::{Backend, LayerNorm, Packing};
use crate::checkpoint::{Checkpoint, Weight};

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
    hidden_act: String,
    position_embedding_type: Option<String>,
    model_type: String,
    pad_token_id: Option<usize>,
}

impl Config {
    /// The rows of the table of positions that a text uses. RoBERTa's begin after its padding's.
    fn positions(&self) -> Range<usize> {
        let first = if self.model_type == "bert" { 0 } else { self.pad_token_id.unwrap_or(1) + 1 };
        first..self.max_position_embeddings
    }
}

struct Layer<B: Backend> {
    query_key_value: B::Linear,
    attention_output: B::Linear,
    attention_norm: LayerNorm<B::Vector>,
    intermediate: B::Linear,
    output: B::Linear,
    output_norm: LayerNorm<B::Vector>,
}

struct Loader<'a, B> {
    backend: &'a B,
    checkpoint: &'a Checkpoint,
    config: &'a Config,
}

impl<B: Backend> Loader<'_, B> {
    fn table(&self, name: &str, height: usize) -> Result<Weight> {
        let name = format!("embeddings.{name}_embeddings.weight");
        Ok(self.checkpoint.weight(&name, &[height, self.config.hidden_size])?.detached())
    }

    /// Every token is of the first type, so that one's embedding is added here.
    fn positions(&self) -> Result<Weight> {
        let positions = self.table("position", self.config.max_position_embeddings)?;
        let first_type = self.table("token_type", self.config.type_vocab_size)?.row(0);
        let rows = self.config.positions().map(|at| positions.row(at));
        let mut rows = Matrix::from_rows(positions.width(), rows);
        rows.rows_mut().for_each(|row| add_scaled(row, &first_type, 1.0));
        Ok(rows.into())
    }

    fn norm(&self, module: &str) -> Result<LayerNorm<B::Vector>> {
        let vector = |part| {
            let name = format!("{module}.LayerNorm.{part}");
            self.backend.vector(&self.checkpoint.weight(&name, &[self.config.hidden_size])?)
        };
        Ok(LayerNorm {
            weight: vector("weight")?,
            bias: vector("bias")?,
            epsilon: self.config.layer_norm_eps,
        })
    }

    fn layer(&self, index: usize) -> Result<Layer<B>> {
        let (hidden, inner) = (self.config.hidden_size, self.config.intermediate_size);
        let layer = format!("encoder.layer.{index}");
        let linear = |modules: &[&str], outputs: usize, inputs: usize, activation| {
            let parts = |part: &str, shape: &[usize]| -> Result<Vec<Weight>> {
                modules
                    .iter()
                    .map(|module| {
                        self.checkpoint.weight(&format!("{layer}.{module}.{part}"), shape)
                    })
                    .collect()
            };
            self.backend.linear(
                &parts("weight", &[outputs, inputs])?,
                &parts("bias", &[outputs])?,
                activation,
            )
        };
        let attention = ["attention.self.query", "attention.self.key", "attention.self.value"];
        Ok(Layer {
            query_key_value: linear(&attention, hidden, hidden, Identity)?,
            attention_output: linear(&["attention.output.dense"], hidden, hidden, Identity)?,
            attention_norm: self.norm(&format!("{layer}.attention.output"))?,
            intermediate: linear(&["intermediate.dense"], inner, hidden, Gelu)?,
            output: linear(&["output.dense"], hidden, inner, Identity)?,
            output_norm: self.norm(&format!("{layer}.output"))?,
        })
    }
}

pub(crate) struct Bert<B: Backend> {
    backend: B,
    config: Config,
    heads: Heads,
    word_embeddings: B::Table,
    position_embeddings: B::Table,
    embedding_norm: LayerNorm<B::Vector>,
    layers: Vec<Layer<B>>,
}

impl<B: Backend> Bert<B> {
    pub(crate) fn load(backend: B, checkpoint: &Checkpoint) -> Result<Self> {
        let config: Config = checkpoint.config(&["bert", "xlm-roberta"])?;
        ensure!(
            config.hidden_act == "gelu",
            "the activation `{}` is not supported",
            config.hidden_act
        );
        let positions = config.position_embedding_type.as_deref().unwrap_or("absolute");
        ensure!(
            positions == "absolute",
            "position embeddings of type `{positions}` are not supported"
        );
        let count = config.num_attention_heads;
        let loader = Loader { backend: &backend, checkpoint, config: &config };
        Ok(Self {
            heads: checked_heads(count, count, config.hidden_size / count.max(1))?,
            word_embeddings: backend.table(loader.table("word", config.vocab_size)?)?,
            position_embeddings: backend.table(loader.positions()?)?,
            embedding_norm: loader.norm("embeddings")?,
            layers: (0..config.num_hidden_layers)
                .map(|index| loader.layer(index))
                .collect::<Result<_>>()?,
            config,
            backend,
        })
    }

    pub(crate) fn plan(&self, batch: &[&[u32]]) -> Result<B::Plan> {
        let mut packing = Packing::new(false);
        for tokens in batch {
            check_tokens(tokens, self.context(), self.config.vocab_size)?;
            packing.push(tokens, None);
        }
        self.backend.plan(&packing)
    }

    /// `update` may change each layer's queries, keys and values. It gets the number of layers
    /// above that one, the layer's input, and the projection of that input.
    pub(crate) fn forward(
        &self,
        plan: &B::Plan,
        update: impl Fn(usize, &B::Rows, B::Rows) -> Result<B::Rows>,
    ) -> Result<B::Rows> {
        let backend = &self.backend;
        let mut x = self.embed(plan)?;
        for (layer, above) in self.layers.iter().zip((0..self.layers.len()).rev()) {
            let projected = update(above, &x, backend.project(&x, &layer.query_key_value)?)?;
            let mixed = backend.attend(&projected, &[], self.heads, plan)?;
            x = self.after_attention(layer, x, &mixed)?;
        }
        Ok(x)
    }

    fn embed(&self, plan: &B::Plan) -> Result<B::Rows> {
        let backend = &self.backend;
        let words = backend.by_token(&self.word_embeddings, plan)?;
        let x = backend.add(words, &backend.by_position(&self.position_embeddings, plan)?)?;
        backend.layer_norm(x, &self.embedding_norm)
    }

    fn after_attention(&self, layer: &Layer<B>, x: B::Rows, mixed: &B::Rows) -> Result<B::Rows> {
        let backend = &self.backend;
        let x = backend.project_onto(x, mixed, &layer.attention_output)?;
        let x = backend.layer_norm(x, &layer.attention_norm)?;
        let inner = backend.project(&x, &layer.intermediate)?;
        backend.layer_norm(backend.project_onto(x, &inner, &layer.output)?, &layer.output_norm)
    }

    fn pool(&self, states: &B::Rows, plan: &B::Plan, pool: Pool) -> Result<Matrix> {
        self.backend.download(match pool {
            Pool::FirstToken => self.backend.first_rows(states, plan)?,
            Pool::Sum => self.backend.sum_rows(states, plan)?,
        })
    }
}

impl<B: Backend> Encoder for Bert<B> {
    fn context(&self) -> usize {
        self.config.positions().len()
    }

    fn width(&self) -> usize {
        self.config.hidden_size
    }

    fn token_states(&self, batch: &[&[u32]]) -> Result<Matrix> {
        self.backend.download(self.forward(&self.plan(batch)?, |_, _, projected| Ok(projected))?)
    }

    fn pooled(&self, batch: &[&[u32]], pool: Pool) -> Result<Matrix> {
        let plan = self.plan(batch)?;
        self.pool(&self.forward(&plan, |_, _, projected| Ok(projected))?, &plan, pool)
    }
}
