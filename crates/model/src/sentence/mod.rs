//! The sentence block: a small encoder whose vectors can be compared without training.

mod passages;
mod pooling;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use dyad_domain::Digest;
use dyad_kernels::{add_scaled, dot, normalise};
pub use passages::{Passages, clauses};
pub use pooling::{ActionTokens, Pooling, project};
use serde::Deserialize;

use crate::backend::Torch;
use crate::checkpoint::Checkpoint;
use crate::networks::{Bert, Encoder, Pool};
use crate::tokens::Tokenizer;
use crate::{Runtime, SENTENCE_FILES};

/// Weights and thresholds expect unrelated texts to have a cosine near 0. With some encoders it is
/// above this, and those have the mean of some fixed texts taken from their vectors.
const CROWDED_COSINE: f32 = 0.3;
const UNRELATED_TEXTS: &str = include_str!("unrelated.txt");

#[derive(Deserialize)]
struct Settings {
    max_seq_length: Option<usize>,
}

#[derive(Deserialize)]
struct PoolingMode {
    #[serde(default)]
    pooling_mode_cls_token: bool,
    #[serde(default)]
    pooling_mode_mean_tokens: bool,
}

pub struct SentenceEncoder {
    encoder: Box<dyn Encoder>,
    tokenizer: Tokenizer,
    frame: [u32; 2],
    /// The most tokens of text that the encoder was trained to read at once.
    window: usize,
    pool: Pool,
    centre: Option<Vec<f32>>,
    /// Of its files, and of the texts that centre it.
    pub digest: Digest,
    folder: PathBuf,
    /// The same network on libtorch, on the CPU and on CUDA, loaded when an adapter first updates it.
    differentiable: [OnceLock<Bert<Torch>>; 2],
}

impl SentenceEncoder {
    pub fn load(folder: &Path, runtime: Runtime) -> Result<Self> {
        Self::from_checkpoint(&Checkpoint::open(folder)?, runtime)
            .with_context(|| format!("cannot load the model in {}", folder.display()))
    }

    fn from_checkpoint(checkpoint: &Checkpoint, runtime: Runtime) -> Result<Self> {
        let (encoder, tokenizer) =
            (runtime.load_encoder(checkpoint)?, Tokenizer::load(checkpoint)?);
        let [start, end] = tokenizer.frame()?[..] else {
            bail!("the tokenizer does not frame a text with two tokens")
        };
        let trained = checkpoint
            .optional_json::<Settings>("sentence_bert_config.json")?
            .and_then(|s| s.max_seq_length);
        let pooling = checkpoint.optional_json::<PoolingMode>("1_Pooling/config.json")?;
        ensure!(
            pooling.as_ref().is_none_or(|p| p.pooling_mode_cls_token != p.pooling_mode_mean_tokens),
            "only mean pooling and first-token pooling are supported"
        );
        let encoder = Self {
            centre: None,
            window: trained.unwrap_or(usize::MAX).min(encoder.context()) - 2,
            pool: match pooling {
                Some(PoolingMode { pooling_mode_cls_token: true, .. }) => Pool::FirstToken,
                _ => Pool::Sum,
            },
            frame: [start, end],
            digest: checkpoint.digest(SENTENCE_FILES)?,
            folder: checkpoint.folder().into(),
            differentiable: Default::default(),
            encoder,
            tokenizer,
        };
        encoder.centred()
    }

    fn centred(self) -> Result<Self> {
        let windows = UNRELATED_TEXTS.lines().map(|text| self.first_window(text));
        let windows = windows.collect::<Result<Vec<_>>>()?;
        let mut mean = vec![0.0; self.width()];
        for vector in self.embed(&Vec::from_iter(windows.iter().map(Vec::as_slice)))? {
            add_scaled(&mut mean, &vector, (windows.len() as f32).recip());
        }
        if dot(&mean, &mean) < CROWDED_COSINE {
            return Ok(self);
        }
        Ok(Self { centre: Some(mean), digest: Digest::of(&(self.digest, UNRELATED_TEXTS)), ..self })
    }

    /// Whether a text's vector is simply the direction of its tokens' mean.
    pub(crate) fn is_plain_mean(&self) -> bool {
        matches!(self.pool, Pool::Sum) && self.centre.is_none()
    }

    pub fn width(&self) -> usize {
        self.encoder.width()
    }

    fn framed(&self, tokens: &[u32]) -> Vec<u32> {
        [&self.frame[..1], tokens, &self.frame[1..]].concat()
    }

    /// An input for [`Self::embed`], of as much of the text as the encoder reads at once.
    pub fn first_window(&self, text: &str) -> Result<Vec<u32>> {
        self.first_tokens(text, usize::MAX)
    }

    fn first_tokens(&self, text: &str, limit: usize) -> Result<Vec<u32>> {
        let tokens = self.tokenizer.plain(text)?;
        Ok(self.framed(&tokens[..tokens.len().min(limit).min(self.window)]))
    }

    /// Cuts an action's texts into inputs for [`Self::embed`], each with its weight in the action's
    /// vector. Every text counts the same, however long it is.
    pub fn action_windows(&self, texts: &[String]) -> Result<Vec<(Vec<u32>, f32)>> {
        let mut windows = Vec::new();
        for text in texts {
            let tokens = self.tokenizer.plain(text)?;
            if tokens.is_empty() {
                windows.push((self.framed(&[]), 1.0));
            }
            let share = |window: &[u32]| window.len() as f32 / tokens.len() as f32;
            windows.extend(
                tokens.chunks(self.window).map(|window| (self.framed(window), share(window))),
            );
        }
        Ok(windows)
    }

    /// The unit vector in the direction of the weighted sum.
    pub fn blend<'a>(&self, vectors: impl IntoIterator<Item = (&'a [f32], f32)>) -> Vec<f32> {
        let mut sum = vec![0.0; self.width()];
        vectors.into_iter().for_each(|(vector, weight)| add_scaled(&mut sum, vector, weight));
        normalise(&mut sum);
        sum
    }

    /// A unit vector for each window.
    pub fn embed(&self, windows: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        let pooled = self.encoder.pooled(windows, self.pool)?;
        let vectors = pooled.rows().map(|row| match (self.blend([(row, 1.0)]), &self.centre) {
            (unit, Some(centre)) => self.blend([(&unit[..], 1.0), (centre, -1.0)]),
            (unit, None) => unit,
        });
        Ok(vectors.collect())
    }
}
