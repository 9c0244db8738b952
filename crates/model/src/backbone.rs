use std::path::Path;

use anyhow::{Context, Result};
use dyad_domain::Digest;

use crate::checkpoint::Checkpoint;
use crate::language::LanguageModel;
use crate::networks::Decoder;
use crate::{Prompt, Runtime, SentenceEncoder, quoting};

/// Raise this with any change to prompts, texts or pooling that changes a vector.
const FEATURE_FORMAT: u32 = 1;

pub const DEFAULT_SENTENCE_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The files, beside its weights, that are read from a language model's folder if they exist.
pub const LANGUAGE_FILES: &[&str] =
    &["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];
/// The same for a sentence encoder.
pub const SENTENCE_FILES: &[&str] =
    &["config.json", "tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json"];

/// The frozen networks that all tenants share.
pub struct Backbone {
    pub sentence: SentenceEncoder,
    pub(crate) language: LanguageModel,
    /// The digest of all that shapes a vector. Vectors with different ones are never mixed.
    pub features: Digest,
}

impl Backbone {
    pub fn load(language: &Path, sentence: &Path, runtime: Runtime) -> Result<Self> {
        let language_files = Checkpoint::open(language)?;
        let sentence = SentenceEncoder::load(sentence, runtime)?;
        Ok(Self {
            language: LanguageModel::load(&language_files, runtime)
                .with_context(|| format!("cannot load the model in {}", language.display()))?,
            features: Digest::of(&(
                FEATURE_FORMAT,
                runtime.arithmetic(),
                language_files.digest(LANGUAGE_FILES)?,
                sentence.digest,
            )),
            sentence,
        })
    }

    /// Names the language block of vectors that were read with `prompt`.
    pub fn language_block(&self, prompt: &Prompt) -> Digest {
        Digest::of(&(self.features, prompt.prefix_digest, &prompt.suffix))
    }

    pub fn decoder(&self) -> &dyn Decoder {
        &*self.language.decoder
    }

    /// At most `room` of a state's tokens, to go between a [`Prompt`]'s two parts, and how
    /// many the state has in all.
    pub fn state_tokens(&self, text: &str, room: usize) -> Result<(Vec<u32>, usize)> {
        // The model leans to what it read last, which in an email is the oldest message.
        let (mut background, mut own) = match quoting::split(text) {
            Some((background, own)) => (
                self.language.after_space(&(background + "\n\nThe latest message:"))?,
                self.language.after_space(&own)?,
            ),
            None => (Vec::new(), self.language.after_space(text)?),
        };
        let total = background.len() + own.len();
        own.truncate(room);
        background.truncate(room - own.len());
        Ok(([background, own].concat(), total))
    }
}
