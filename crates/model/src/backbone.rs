use std::path::Path;

use anyhow::{Context, Result};
use dyad_domain::{Definition, Digest};

use crate::checkpoint::Checkpoint;
use crate::language::LanguageModel;
use crate::networks::Decoder;
use crate::{Alignment, Prompt, Runtime, SentenceEncoder, Wording, quoting};

/// Raise this with any change that gives a text, under the same prompt, another vector.
const FEATURE_FORMAT: u32 = 1;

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
    /// The same but for the arithmetic, which an alignment does not depend on.
    pub digest: Digest,
    pub alignment: Option<Alignment>,
    pub runtime: Runtime,
}

impl Backbone {
    /// `alignment` is `auto`, `none` or a file.
    pub fn load(
        language: &Path,
        sentence: &Path,
        runtime: Runtime,
        alignment: &str,
    ) -> Result<Self> {
        let language_files = Checkpoint::open(language)?;
        let sentence = SentenceEncoder::load(sentence, runtime)?;
        let files = language_files.digest(LANGUAGE_FILES)?;
        let digest = Digest::of(&(FEATURE_FORMAT, files, sentence.digest));
        Ok(Self {
            alignment: Alignment::load(alignment, digest)?,
            language: LanguageModel::load(&language_files, runtime)
                .with_context(|| format!("cannot load the model in {}", language.display()))?,
            features: Digest::of(&(FEATURE_FORMAT, runtime.arithmetic(), files, sentence.digest)),
            digest,
            sentence,
            runtime,
        })
    }

    pub fn wording(&self, definition: &Definition) -> Result<Wording> {
        self.language.wording(definition)
    }

    /// The prompts' beginnings that are the same for every tenant, the one for `noul` first.
    pub fn common_prefixes(&self) -> &[Vec<u32>; 2] {
        &self.language.common_prefixes
    }

    /// A state that says nothing.
    pub fn blank_state(&self) -> &[u32] {
        &self.language.blank_state
    }

    /// Names the language block of vectors that were read with `prompt`.
    pub fn language_block(&self, prompt: &Prompt) -> Digest {
        Digest::of(&(self.features, prompt.prefix_digest, &prompt.suffix))
    }

    pub fn decoder(&self) -> &dyn Decoder {
        &*self.language.decoder
    }

    pub fn state_tokens(&self, text: &str) -> Result<StateTokens> {
        let (background, own) = match quoting::split(text) {
            Some((background, own)) => (
                self.language.after_space(&(background + "\n\nThe latest message:"))?,
                self.language.after_space(&own)?,
            ),
            None => (Vec::new(), self.language.after_space(text)?),
        };
        Ok(StateTokens { background, own })
    }
}

/// A state as the language model reads it, between a [`Prompt`]'s two parts.
pub struct StateTokens {
    background: Vec<u32>,
    own: Vec<u32>,
}

impl StateTokens {
    pub fn count(&self) -> usize {
        self.background.len() + self.own.len()
    }

    /// The history goes first, because the model leans to what it read last. It is also cut first.
    pub fn within(&self, room: usize) -> Vec<u32> {
        let own = &self.own[..self.own.len().min(room)];
        [&self.background[..self.background.len().min(room - own.len())], own].concat()
    }
}
