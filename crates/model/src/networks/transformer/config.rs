//! A language model's `config.json`, and what its family leaves unsaid there.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use dyad_kernels::{DeltaHeads, Heads};
use serde::Deserialize;
use serde_json::Value;

use super::rotary::Rope;
use crate::checkpoint::Checkpoint;
use crate::networks::checked_heads;

/// Longer prompts are cut, so that the tables of rotary angles stay small.
const LONGEST_CONTEXT: usize = 32_768;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Llama,
    /// Has biases on its queries, keys and values.
    Qwen2,
    /// Normalises each head's queries and keys, as do the next two.
    Qwen3,
    /// Gates its attention, and has linear attention in most layers.
    Qwen35,
    /// Normalises each block's output, and has a sliding window in most layers.
    Gemma4,
}

const FAMILIES: [(&str, Family); 6] = [
    ("llama", Family::Llama),
    ("qwen2", Family::Qwen2),
    ("qwen3", Family::Qwen3),
    ("qwen3_5_text", Family::Qwen35),
    ("gemma4_text", Family::Gemma4),
    ("gemma4_unified_text", Family::Gemma4),
];

/// Refused unless they are absent, null or false.
const UNSUPPORTED: [&str; 5] =
    ["attention_bias", "enable_moe_block", "mlp_bias", "quantization_config", "use_sliding_window"];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "the checkpoints' names")]
pub(super) enum LayerType {
    FullAttention,
    SlidingAttention,
    LinearAttention,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LayerConfig {
    head_dim: Option<usize>,
    num_key_value_heads: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Config {
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) vocab_size: usize,
    pub(super) rms_norm_eps: f32,
    pub(super) final_logit_softcapping: Option<f32>,
    pub(super) tie_word_embeddings: Option<bool>,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    #[serde(alias = "hidden_activation")]
    hidden_act: String,
    layer_types: Option<Vec<LayerType>>,

    rope_theta: Option<f32>,
    partial_rotary_factor: Option<f32>,
    rope_scaling: Option<Value>,
    /// Where transformers 5 saves the three above. Gemma 4 has one for each type of layer.
    rope_parameters: Option<Value>,

    // Qwen3.5's.
    linear_num_key_heads: Option<usize>,
    linear_num_value_heads: Option<usize>,
    linear_key_head_dim: Option<usize>,
    linear_value_head_dim: Option<usize>,
    linear_conv_kernel_dim: Option<usize>,

    // Gemma 4's.
    sliding_window: Option<usize>,
    global_head_dim: Option<usize>,
    num_global_key_value_heads: Option<usize>,
    /// Where later versions of transformers save the two above, by the layer's number.
    #[serde(default)]
    per_layer_config: HashMap<String, LayerConfig>,
    #[serde(default)]
    pub(super) attention_k_eq_v: bool,
    #[serde(default)]
    num_kv_shared_layers: usize,
    #[serde(default)]
    pub(super) use_double_wide_mlp: bool,
    #[serde(default)]
    pub(super) hidden_size_per_layer_input: usize,
}

impl Config {
    pub(super) fn load(checkpoint: &Checkpoint) -> Result<(Family, Self)> {
        Self::parse(&checkpoint.json("config.json")?)
    }

    fn parse(whole: &Value) -> Result<(Family, Self)> {
        // A multimodal checkpoint's other towers are left where they are.
        let text = whole.get("text_config").unwrap_or(whole);
        let outer = whole["model_type"].as_str().context("config.json has no `model_type`")?;
        let known = FAMILIES.iter().find(|(name, _)| {
            text["model_type"] == *name && [*name, name.trim_end_matches("_text")].contains(&outer)
        });
        let Some(&(_, family)) = known else {
            let names = FAMILIES.map(|(name, _)| name.trim_end_matches("_text")).join(", ");
            bail!("the model's type is `{outer}`, and only these are supported: {names}")
        };
        for option in UNSUPPORTED {
            let is_off =
                |config: &Value| matches!(config[option], Value::Null | Value::Bool(false));
            ensure!(is_off(whole) && is_off(text), "`{option}` is not supported");
        }
        ensure!(
            text["use_bidirectional_attention"] != "all",
            "`use_bidirectional_attention` is not supported"
        );
        let mut config = Self::deserialize(text).context("cannot use config.json")?;
        config.tie_word_embeddings = whole["tie_word_embeddings"]
            .as_bool()
            .or(config.tie_word_embeddings)
            .or(Some(family == Family::Gemma4));
        config.check(family).map(|()| (family, config))
    }

    fn check(&self, family: Family) -> Result<()> {
        let (activation, other_type) = match family {
            Family::Gemma4 => ("gelu_pytorch_tanh", Some(LayerType::SlidingAttention)),
            Family::Qwen35 => ("silu", Some(LayerType::LinearAttention)),
            _ => ("silu", None),
        };
        let own = &self.hidden_act;
        ensure!(own == activation, "the activation `{own}` is not supported");
        let fits = |types: &Vec<LayerType>| {
            types.len() == self.num_hidden_layers
                && types
                    .iter()
                    .all(|&own| own == LayerType::FullAttention || Some(own) == other_type)
        };
        ensure!(
            self.layer_types.as_ref().map_or(other_type.is_none(), fits),
            "`layer_types` must give each layer a type that this family has"
        );
        ensure!(
            self.num_kv_shared_layers < self.num_hidden_layers,
            "no layer has keys and values of its own"
        );
        Ok(())
    }

    pub(super) fn context(&self) -> usize {
        self.max_position_embeddings.min(LONGEST_CONTEXT)
    }

    pub(super) fn layer_type(&self, layer: usize) -> LayerType {
        self.layer_types.as_ref().map_or(LayerType::FullAttention, |types| types[layer])
    }

    /// The layers after these have no keys and values of their own.
    pub(super) fn owning_layers(&self) -> usize {
        self.num_hidden_layers - self.num_kv_shared_layers
    }

    /// The layer whose keys and values one of the later layers attends to.
    pub(super) fn lender(&self, layer: usize) -> Option<usize> {
        (0..self.owning_layers()).rfind(|&own| self.layer_type(own) == self.layer_type(layer))
    }

    pub(super) fn heads(&self, layer: usize) -> Result<Heads> {
        let listed = self.per_layer_config.iter().find(|(number, _)| number.parse() == Ok(layer));
        let own = match (listed, self.layer_type(layer)) {
            (Some((_, own)), _) => *own,
            (None, LayerType::FullAttention) => LayerConfig {
                head_dim: self.global_head_dim,
                num_key_value_heads: self
                    .num_global_key_value_heads
                    .filter(|_| self.attention_k_eq_v),
            },
            (None, _) => LayerConfig::default(),
        };
        let queries = self.num_attention_heads;
        let keys = own.num_key_value_heads.or(self.num_key_value_heads).unwrap_or(queries);
        let size = own.head_dim.or(self.head_dim).unwrap_or(self.hidden_size / queries.max(1));
        let window = (self.layer_type(layer) == LayerType::SlidingAttention)
            .then(|| positive(self.sliding_window, "sliding_window"));
        Ok(Heads { window: window.transpose()?, ..checked_heads(queries, keys, size)? })
    }

    pub(super) fn delta_heads(&self) -> Result<DeltaHeads> {
        let heads = DeltaHeads {
            keys: positive(self.linear_num_key_heads, "linear_num_key_heads")?,
            values: positive(self.linear_num_value_heads, "linear_num_value_heads")?,
            key_size: positive(self.linear_key_head_dim, "linear_key_head_dim")?,
            value_size: positive(self.linear_value_head_dim, "linear_value_head_dim")?,
            taps: positive(self.linear_conv_kernel_dim, "linear_conv_kernel_dim")?,
        };
        let (DeltaHeads { keys, values, .. }, step) = (heads, DeltaHeads::SIZE_STEP);
        ensure!(values.is_multiple_of(keys), "{values} heads cannot share {keys} key heads");
        ensure!(
            heads.key_size.is_multiple_of(step) && heads.value_size.is_multiple_of(step),
            "the head sizes of linear attention are not multiples of {step}"
        );
        Ok(heads)
    }

    pub(super) fn rope(&self, family: Family, layer: usize) -> Result<Rope> {
        let all = self.rope_parameters.as_ref().or(self.rope_scaling.as_ref());
        let own = match (family, self.layer_type(layer)) {
            (Family::Gemma4, LayerType::SlidingAttention) => {
                Some(all.and_then(|all| all.get("sliding_attention")))
            }
            (Family::Gemma4, _) => Some(all.and_then(|all| all.get("full_attention"))),
            _ => None,
        };
        let own =
            own.map(|own| own.context("`rope_parameters` lacks a type of layer")).transpose()?;
        let rope = own.or(all).map(Rope::deserialize).transpose();
        let mut rope = rope.context("cannot use the rotary parameters")?.unwrap_or_default();
        rope.rope_theta = rope.rope_theta.or(self.rope_theta);
        let share = rope.partial_rotary_factor.or(self.partial_rotary_factor);
        rope.partial_rotary_factor = share.or((family == Family::Qwen35).then_some(0.25));
        Ok(rope)
    }
}

fn positive(value: Option<usize>, name: &str) -> Result<usize> {
    value.filter(|&value| value > 0).with_context(|| format!("config.json needs `{name}`"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(changes: Value) -> Option<String> {
        let mut config = json!({
            "model_type": "qwen3", "hidden_size": 64, "intermediate_size": 64, "vocab_size": 9,
            "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 9,
            "rms_norm_eps": 1e-6, "hidden_act": "silu", "rope_scaling": null, "attention_bias": false,
        });
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let used = Config::parse(&config)
            .and_then(|(family, config)| config.rope(family, 0)?.rotation(config.heads(0)?.size));
        used.err().map(|error| format!("{error:#}"))
    }

    #[test]
    fn what_is_not_supported_is_refused_by_name() {
        assert_eq!(refusal(json!({})), None);
        for (changes, name) in [
            (json!({"model_type": "qwen3_moe"}), "`qwen3_moe`"),
            (json!({"model_type": "llava", "text_config": {"model_type": "llama"}}), "`llava`"),
            (json!({"quantization_config": {"bits": 4}}), "`quantization_config`"),
            (json!({"enable_moe_block": true}), "`enable_moe_block`"),
            (json!({"use_sliding_window": true}), "`use_sliding_window`"),
            (json!({"use_bidirectional_attention": "all"}), "`use_bidirectional_attention`"),
            (json!({"hidden_act": "relu"}), "`relu`"),
            (json!({"rope_scaling": {"type": "yarn", "factor": 4.0}}), "`yarn`"),
            (json!({"rope_scaling": {"rope_type": "llama3"}}), "`factor`"),
            (json!({"layer_types": ["mamba"]}), "`mamba`"),
            (json!({"layer_types": ["linear_attention"]}), "`layer_types`"),
            (json!({"per_layer_config": {"0": {"skip": ["mlp"]}}}), "`skip`"),
            (json!({"head_dim": 80}), "head size, 80"),
        ] {
            let refusal = refusal(changes).unwrap_or_default();
            assert!(refusal.contains(name), "{name}: {refusal}");
        }
    }
}
