use anyhow::{Context, Result, ensure};
use dyad_kernels::Activation::{Identity, Swiglu};
use dyad_kernels::{Heads, Matrix};
use serde::Deserialize;

use super::{Continuation, Decoder, Prefix, Wanted, check_tokens, checked_heads};
use crate::backend::{Backend, Packing};
use crate::checkpoint::{Checkpoint, Weight};

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    hidden_act: String,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where transformers 5 saves the two above.
    rope_parameters: Option<Rope>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    older_type: Option<String>,
    rope_theta: Option<f32>,
}

impl Config {
    /// For each position, the cosines and then the sines.
    fn rotary_angles(&self, head_size: usize) -> Result<Matrix> {
        let rope = self.rope_parameters.as_ref().or(self.rope_scaling.as_ref());
        let kind = rope.and_then(|rope| rope.rope_type.as_deref().or(rope.older_type.as_deref()));
        let kind = kind.unwrap_or("default");
        ensure!(kind == "default", "rotary scaling of type `{kind}` is not supported");
        let theta = rope.and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0);
        let exponents = (0..head_size).step_by(2).map(|i| i as f32 / head_size as f32);
        let frequencies = Vec::from_iter(exponents.map(|exponent| theta.powf(exponent).recip()));
        let rows = (0..self.max_position_embeddings).map(|position| {
            let angles = || frequencies.iter().map(move |frequency| position as f32 * frequency);
            Vec::from_iter(angles().map(f32::cos).chain(angles().map(f32::sin)))
        });
        Ok(Matrix::from_rows(head_size, rows))
    }
}

struct Layer<B: Backend> {
    input_layernorm: B::Vector,
    qkv_proj: B::Linear,
    o_proj: B::Linear,
    post_attention_layernorm: B::Vector,
    gate_up_proj: B::Linear,
    down_proj: B::Linear,
}

impl<B: Backend> Layer<B> {
    fn load(
        backend: &B,
        checkpoint: &Checkpoint,
        config: &Config,
        heads: Heads,
        index: usize,
    ) -> Result<Self> {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let (query_width, key_width) = (heads.query_width(), heads.key_width());
        let weight = |name: &str, shape: &[usize]| {
            checkpoint.weight(&format!("model.layers.{index}.{name}.weight"), shape)
        };
        let qkv = [
            weight("self_attn.q_proj", &[query_width, hidden])?,
            weight("self_attn.k_proj", &[key_width, hidden])?,
            weight("self_attn.v_proj", &[key_width, hidden])?,
        ];
        let gate_up =
            [weight("mlp.gate_proj", &[inner, hidden])?, weight("mlp.up_proj", &[inner, hidden])?];
        Ok(Self {
            input_layernorm: backend.vector(&weight("input_layernorm", &[hidden])?)?,
            qkv_proj: backend.linear(&qkv, &[], Identity)?,
            o_proj: backend.linear(
                &[weight("self_attn.o_proj", &[hidden, query_width])?],
                &[],
                Identity,
            )?,
            post_attention_layernorm: backend
                .vector(&weight("post_attention_layernorm", &[hidden])?)?,
            gate_up_proj: backend.linear(&gate_up, &[], Swiglu)?,
            down_proj: backend.linear(
                &[weight("mlp.down_proj", &[hidden, inner])?],
                &[],
                Identity,
            )?,
        })
    }
}

pub(crate) struct Llama<B: Backend> {
    backend: B,
    config: Config,
    heads: Heads,
    angles: B::Table,
    embed_tokens: B::Table,
    layers: Vec<Layer<B>>,
    norm: B::Vector,
    lm_head: Weight,
}

impl<B: Backend> Llama<B> {
    pub(crate) fn load(backend: B, checkpoint: &Checkpoint) -> Result<Self> {
        let config: Config = checkpoint.config("llama")?;
        ensure!(
            config.hidden_act == "silu",
            "the activation `{}` is not supported",
            config.hidden_act
        );
        ensure!(!config.attention_bias && !config.mlp_bias, "layers with biases are not supported");
        let (hidden, queries) = (config.hidden_size, config.num_attention_heads);
        let size = config.head_dim.unwrap_or(hidden / queries.max(1));
        let heads = checked_heads(queries, config.num_key_value_heads.unwrap_or(queries), size)?;
        let table =
            |name| checkpoint.weight(name, &[config.vocab_size, hidden]).map(Weight::detached);
        let embed_tokens = table("model.embed_tokens.weight")?;
        Ok(Self {
            angles: backend.table(config.rotary_angles(size)?.into())?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(&backend, checkpoint, &config, heads, index))
                .collect::<Result<_>>()?,
            norm: backend.vector(&checkpoint.weight("model.norm.weight", &[hidden])?)?,
            lm_head: if config.tie_word_embeddings {
                embed_tokens.clone()
            } else {
                table("lm_head.weight")?
            },
            embed_tokens: backend.table(embed_tokens)?,
            heads,
            config,
            backend,
        })
    }

    /// The final hidden state of each sequence's last token. With `kept`, each layer's keys and
    /// values go there in its place, after those of the one prefix.
    fn forward(
        &self,
        packing: &Packing,
        prefixes: &[&[B::Past]],
        wanted: Wanted,
        mut kept: Option<&mut Vec<B::Past>>,
    ) -> Result<B::Rows> {
        let (backend, heads, epsilon) = (&self.backend, self.heads, self.config.rms_norm_eps);
        let plan = backend.plan(packing)?;
        let angles = backend.by_position(&self.angles, &plan)?;
        let mut x = backend.by_token(&self.embed_tokens, &plan)?;

        for (index, layer) in self.layers.iter().enumerate() {
            ensure!(wanted(), "the caller has gone");
            let is_last = index + 1 == self.layers.len();
            let normed = backend.rms_norm(&x, &layer.input_layernorm, epsilon)?;
            let qkv = backend.project(&normed, &layer.qkv_proj)?;
            let past: Vec<_> = prefixes.iter().map(|layers| &layers[index]).collect();
            let mut mixed = if let Some(kept) = &mut kept {
                let qkv = backend.rotate(qkv, &angles, heads)?;
                kept.push(backend.remember(past.first().copied(), &qkv, heads)?);
                if is_last {
                    return Ok(x);
                }
                backend.attend(&qkv, &past, heads, &plan)?
            } else {
                backend.rotate_and_attend((qkv, &angles), &past, heads, &plan)?
            };
            if is_last {
                // Nothing reads the other rows from here on.
                (x, mixed) = (backend.last_rows(&x, &plan)?, backend.last_rows(&mixed, &plan)?);
            }
            x = backend.project_onto(x, &mixed, &layer.o_proj)?;
            let normed = backend.rms_norm(&x, &layer.post_attention_layernorm, epsilon)?;
            x = backend.project_onto(
                x,
                &backend.project(&normed, &layer.gate_up_proj)?,
                &layer.down_proj,
            )?;
        }
        backend.rms_norm(&x, &self.norm, epsilon)
    }

    fn layers_of(prefix: &Prefix) -> Result<&[B::Past]> {
        Ok(prefix.layers.downcast_ref::<Vec<B::Past>>().context("another decoder's prefix")?)
    }
}

impl<B: Backend> Decoder for Llama<B> {
    fn context(&self) -> usize {
        self.config.max_position_embeddings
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
        let (past, start) = (before.map(Self::layers_of).transpose()?, before.map(|b| b.tokens));
        check_tokens(tokens, self.context() - start.unwrap_or(0), self.config.vocab_size)?;
        let mut packing = Packing::new(true);
        packing.prefix_lengths.extend(start);
        packing.push(tokens, start.map(|_| 0));
        let mut layers = Vec::new();
        self.forward(&packing, past.as_slice(), wanted, Some(&mut layers))?;
        let tokens = start.unwrap_or(0) + tokens.len();
        let bytes = layers.iter().map(|past| self.backend.bytes(past)).sum();
        Ok(Prefix { layers: Box::new(layers), tokens, bytes })
    }

    fn last_states(&self, batch: &[Continuation], wanted: Wanted) -> Result<Matrix> {
        let mut packing = Packing::new(true);
        let mut distinct: Vec<&[B::Past]> = Vec::new();
        for Continuation { prefix, tokens } in batch {
            check_tokens(tokens, self.context() - prefix.tokens, self.config.vocab_size)?;
            let layers = Self::layers_of(prefix)?;
            let index = distinct
                .iter()
                .position(|known| std::ptr::eq(*known, layers))
                .unwrap_or_else(|| {
                    distinct.push(layers);
                    packing.prefix_lengths.push(prefix.tokens);
                    distinct.len() - 1
                });
            packing.push(tokens, Some(index));
        }
        self.backend.download(self.forward(&packing, &distinct, wanted, None)?)
    }
}
