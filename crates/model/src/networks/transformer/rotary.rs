//! Rotary position embeddings, reduced to the one form that the back ends have: each dimension in
//! a head's first half turns with its partner in the second.

use std::f32::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use dyad_kernels::Matrix;
use serde::Deserialize;

#[derive(Default, Deserialize)]
pub(super) struct Rope {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    older_type: Option<String>,
    pub(super) rope_theta: Option<f32>,
    pub(super) partial_rotary_factor: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

#[derive(PartialEq)]
pub(super) struct Rotation {
    /// For each pair. One that does not turn has 0.
    frequencies: Vec<f32>,
    /// Which of the checkpoint's dimensions goes in each place of a head. Queries and keys are put
    /// in the same order, which leaves their products as they are.
    pub(super) order: Vec<usize>,
}

impl Rope {
    pub(super) fn rotation(&self, head_size: usize) -> Result<Rotation> {
        let kind = self.rope_type.as_deref().or(self.older_type.as_deref()).unwrap_or("default");
        let share = self.partial_rotary_factor.unwrap_or(1.0);
        ensure!((0.0..=1.0).contains(&share), "`partial_rotary_factor` is not between 0 and 1");
        let (half, pairs) = (head_size / 2, (head_size as f32 * share) as usize / 2);
        // The dimensions that the checkpoint takes its pairs from.
        let span = if kind == "proportional" { head_size } else { 2 * pairs };
        let theta = self.rope_theta.unwrap_or(10_000.0);
        let plain = (0..pairs).map(|pair| theta.powf((2 * pair) as f32 / span as f32).recip());
        let mut frequencies: Vec<f32> = match kind {
            "default" => plain.collect(),
            "proportional" => plain.map(|own| own / self.factor.unwrap_or(1.0)).collect(),
            "llama3" => plain.map(|own| self.slowed(own)).collect::<Result<_>>()?,
            _ => bail!("rotary scaling of type `{kind}` is not supported"),
        };
        frequencies.resize(half, 0.0);
        let middle = span + half - span / 2;
        let order = [0..span / 2, span..middle, span / 2..span, middle..head_size];
        Ok(Rotation { frequencies, order: order.into_iter().flatten().collect() })
    }

    /// Llama 3 slows the pairs that turned seldom in its first context, and blends those between.
    fn slowed(&self, frequency: f32) -> Result<f32> {
        let need = |value: Option<f32>, name| {
            value.with_context(|| format!("rotary scaling of type `llama3` needs `{name}`"))
        };
        let factor = need(self.factor, "factor")?;
        let low = need(self.low_freq_factor, "low_freq_factor")?;
        let high = need(self.high_freq_factor, "high_freq_factor")?;
        let context =
            need(self.original_max_position_embeddings, "original_max_position_embeddings")?;
        let kept = ((context * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
        Ok((1.0 - kept) * frequency / factor + kept * frequency)
    }
}

impl Rotation {
    /// For each position, the cosines and then the sines.
    pub(super) fn angles(&self, positions: usize) -> Matrix {
        let rows = (0..positions).map(|position| {
            let angles =
                || self.frequencies.iter().map(move |frequency| position as f32 * frequency);
            Vec::from_iter(angles().map(f32::cos).chain(angles().map(f32::sin)))
        });
        Matrix::from_rows(self.order.len(), rows)
    }
}
