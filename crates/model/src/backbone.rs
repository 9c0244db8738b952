use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use dyad_domain::calls::Brief;
use dyad_domain::{Definition, Digest};

use crate::checkpoint::Checkpoint;
use crate::generation::Vocabulary;
use crate::language::{LanguageModel, one_line};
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
    pub(crate) language: Arc<LanguageModel>,
    /// The digest of all that shapes a vector. Vectors with different ones are never mixed.
    pub features: Digest,
    /// The same but for the arithmetic, which an alignment does not depend on.
    pub digest: Digest,
    pub alignment: Option<Alignment>,
    pub runtime: Runtime,
}

impl Backbone {
    /// `alignment` is `auto`, `none` or a file. A language model that one of `others` has is shared.
    pub fn load<'a>(
        [language, sentence]: [&Path; 2],
        runtime: Runtime,
        alignment: &str,
        others: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Self> {
        let checkpoint = Checkpoint::open(language)?;
        let sentence = SentenceEncoder::load(sentence, runtime)?;
        let files = checkpoint.digest(LANGUAGE_FILES)?;
        let digest = Digest::of(&(FEATURE_FORMAT, files, sentence.digest));
        let alignment = Alignment::load(alignment, digest)?;
        let language = match others.into_iter().find(|other| other.language.digest == files) {
            Some(other) => other.language.clone(),
            None => LanguageModel::load(&checkpoint, files, runtime)
                .with_context(|| format!("cannot load the model in {}", language.display()))?
                .into(),
        };
        let features = Digest::of(&(FEATURE_FORMAT, runtime.arithmetic(), files, sentence.digest));
        Ok(Self { alignment, language, features, digest, sentence, runtime })
    }

    pub fn briefing(&self, brief: &Brief) -> Result<Prompt> {
        self.language.briefing(brief)
    }

    pub fn vocabulary(&self) -> Result<&Vocabulary> {
        self.language.vocabulary()
    }

    /// The tokens that end a text: all that are not text themselves.
    pub fn stops(&self) -> Vec<u32> {
        self.language.tokenizer.controls().collect()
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

    pub fn state_tokens(&self, text: &str, reasoning: Option<&str>) -> Result<StateTokens> {
        let (background, own) = match quoting::split(text) {
            Some((background, own)) => (
                self.language.after_space(&(background + "\n\nThe latest message:"))?,
                self.language.after_space(&own)?,
            ),
            None => (Vec::new(), self.language.after_space(text)?),
        };
        let notes = reasoning.map(|notes| format!("\nNotes: {}", one_line(notes)));
        let notes = self.language.tokenizer.plain(&notes.unwrap_or_default())?;
        Ok(StateTokens { background, own, notes })
    }
}

/// A state as the language model reads it, between a [`Prompt`]'s two parts.
pub struct StateTokens {
    background: Vec<u32>,
    own: Vec<u32>,
    /// The model's own reasoning about it.
    notes: Vec<u32>,
}

impl StateTokens {
    pub fn count(&self) -> usize {
        self.background.len() + self.own.len() + self.notes.len()
    }

    /// The history goes first, because the model leans to what it read last. It is also cut first.
    pub fn within(&self, room: usize) -> Vec<u32> {
        let mut left = room;
        let [notes, own, background] = [&self.notes, &self.own, &self.background].map(|part| {
            let kept = &part[..part.len().min(left)];
            left -= kept.len();
            kept
        });
        [background, own, notes].concat()
    }
}
