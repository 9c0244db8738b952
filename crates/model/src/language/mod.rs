//! The language block: the frozen model's last hidden state, scored by rows of its own LM head.

mod briefs;
mod lessons;
mod template;
mod wording;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use dyad_domain::Digest;
use dyad_kernels::{add_scaled, dot};
pub use template::ChatTemplate;
pub(crate) use wording::one_line;
pub use wording::{Layout, Wording};

use crate::Runtime;
use crate::checkpoint::Checkpoint;
use crate::generation::Vocabulary;
use crate::networks::Decoder;
use crate::tokens::Tokenizer;

/// The tokens around a state.
pub struct Prompt {
    /// Comes before the state, so its keys and values can be cached.
    pub prefix: Vec<u32>,
    pub prefix_digest: Digest,
    pub suffix: Vec<u32>,
}

impl Prompt {
    pub(crate) fn new(prefix: Vec<u32>, suffix: Vec<u32>) -> Self {
        Self { prefix_digest: Digest::of(&prefix), prefix, suffix }
    }
}

pub(crate) struct LanguageModel {
    pub(crate) decoder: Box<dyn Decoder>,
    /// Of its files.
    pub(crate) digest: Digest,
    pub(crate) tokenizer: Arc<Tokenizer>,
    pub(crate) template: ChatTemplate,
    /// Only generation needs it, so it is made on first use.
    vocabulary: OnceLock<Vocabulary>,
    space: Vec<u32>,
    pub(crate) blank_state: Vec<u32>,
    /// For questions, and for scales.
    pub(crate) common_prefixes: [Vec<u32>; 2],
    mean_row: Vec<f32>,
    /// The usual length of a row of the LM head, after the mean row is taken from it.
    row_length: f32,
}

impl LanguageModel {
    pub(crate) fn load(checkpoint: &Checkpoint, digest: Digest, runtime: Runtime) -> Result<Self> {
        let decoder = runtime.load_decoder(checkpoint)?;
        let tokenizer = Tokenizer::load(checkpoint)?;
        let template = ChatTemplate::load(checkpoint, &tokenizer)?;
        let sample = || (0..decoder.vocabulary() as u32).step_by(16);
        let share = (sample().count() as f32).recip();
        let mut mean_row = vec![0.0; decoder.width()];
        sample().for_each(|token| add_scaled(&mut mean_row, &decoder.head_row(token), share));
        let lengths = sample().map(|token| {
            let mut row = decoder.head_row(token);
            add_scaled(&mut row, &mean_row, -1.0);
            dot(&row, &row).sqrt()
        });
        let (row_length, space) = (lengths.sum::<f32>() * share, tokenizer.plain(" ")?);
        let [questions, scales] = [lessons::QUESTIONS, lessons::SCALES]
            .map(|lesson| lesson.tokens(&template, &tokenizer));
        let (common_prefixes, blank_state) = ([questions?, scales?], tokenizer.plain(" N/A")?);
        Ok(Self {
            row_length,
            space,
            blank_state,
            common_prefixes,
            decoder,
            digest,
            tokenizer: Arc::new(tokenizer),
            vocabulary: OnceLock::new(),
            template,
            mean_row,
        })
    }

    pub(crate) fn vocabulary(&self) -> Result<&Vocabulary> {
        if let Some(vocabulary) = self.vocabulary.get() {
            return Ok(vocabulary);
        }
        let (size, end) = (self.decoder.vocabulary(), self.template.end_of_turn(&self.tokenizer)?);
        let vocabulary = Vocabulary::new(self.tokenizer.clone(), size, end)?;
        Ok(self.vocabulary.get_or_init(|| vocabulary))
    }

    /// A conversation in which the state follows `user`.
    pub(crate) fn prompt(&self, system: &str, user: &str, suffix: Vec<u32>) -> Result<Prompt> {
        let ChatTemplate { before_system, before_user, .. } = &self.template;
        let (system, user) = (self.tokenizer.plain(system)?, self.tokenizer.plain(user)?);
        Ok(Prompt::new([&before_system[..], &system, before_user, &user].concat(), suffix))
    }

    /// The weighted sum of the tokens' rows of the LM head, each less the mean row.
    fn head_rows(&self, tokens: impl IntoIterator<Item = (u32, f32)>) -> Vec<f32> {
        let mut sum = vec![0.0; self.decoder.width()];
        for (token, weight) in tokens {
            add_scaled(&mut sum, &self.decoder.head_row(token), weight);
            add_scaled(&mut sum, &self.mean_row, -weight);
        }
        sum
    }

    /// The tokens of `text` as it is written after a space.
    pub(crate) fn after_space(&self, text: &str) -> Result<Vec<u32>> {
        self.tokenizer.plain(&format!(" {text}"))
    }

    /// The token that `word` begins with. Some tokenizers give the space before a digit its own.
    fn word_token(&self, word: &str) -> Result<Option<u32>> {
        let tokens = self.after_space(word)?;
        Ok(tokens.strip_prefix(&self.space[..]).unwrap_or(&tokens).first().copied())
    }
}
