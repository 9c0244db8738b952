use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use tokenizers::{EncodeOptions, Override};

use crate::checkpoint::Checkpoint;

/// In a private-use plane, so a tokenizer gives it its unknown token, if it has one.
const UNKNOWN_CHARACTER: &str = "\u{10fffd}";

/// A checkpoint's tokenizer, which never pads or cuts whatever its file says.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    path: PathBuf,
    /// The control tokens that ordinary text can still give, each with a harmless spelling. Qwen
    /// does not mark `<think>` as special, and a unigram model finds `</s>` among its own pieces.
    respelled: HashMap<u32, Vec<u32>>,
}

impl Tokenizer {
    pub fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let path = checkpoint.folder().join("tokenizer.json");
        Self::read(path.clone()).with_context(|| format!("cannot use {}", path.display()))
    }

    fn read(path: PathBuf) -> Result<Self> {
        let inner = tokenizers::from_file(&path).map_err(Error::from_boxed)?;
        let mut new = Self { inner, path, respelled: HashMap::new() };
        let (unknown, mut respelled) = (new.plain(UNKNOWN_CHARACTER)?, HashMap::new());
        for (token, spelling) in new.spelled_controls() {
            if !unknown.contains(&token) && new.plain(&spelling)?.contains(&token) {
                let letters = spelling.chars().map(|own| new.plain(&own.to_string()));
                respelled.insert(token, letters.collect::<Result<Vec<_>>>()?.concat());
            }
        }
        new.respelled = respelled;
        Ok(new)
    }

    /// Tokens for a tenant's text. What looks like a control token is spelled out as ordinary text.
    pub fn plain(&self, text: &str) -> Result<Vec<u32>> {
        let tokens =
            self.encode(text, EncodeOptions::no_specials().with_encode_special_tokens(true))?;
        let spelling =
            |token| self.respelled.get(token).map_or(std::slice::from_ref(token), Vec::as_slice);
        Ok(tokens.iter().flat_map(spelling).copied().collect())
    }

    /// Tokens for the model's own template, in which control tokens count.
    pub(crate) fn trusted<const N: usize>(&self, texts: [&str; N]) -> Result<[Vec<u32>; N]> {
        let mut tokens = [const { Vec::new() }; N];
        for (tokens, text) in tokens.iter_mut().zip(texts) {
            *tokens = self.encode(text, EncodeOptions::no_specials())?;
        }
        Ok(tokens)
    }

    /// The tokens that the model puts around every text.
    pub(crate) fn frame(&self) -> Result<Vec<u32>> {
        self.encode("", EncodeOptions::default())
    }

    /// The tokens that are not text.
    pub(crate) fn controls(&self) -> impl Iterator<Item = u32> {
        self.spelled_controls().map(|(token, _)| token)
    }

    /// Some tokenizers also add ordinary text, such as runs of spaces.
    fn spelled_controls(&self) -> impl Iterator<Item = (u32, String)> {
        let added = self.inner.get_added_vocabulary().get_added_tokens_decoder();
        added
            .filter(|(_, own)| {
                own.special || (own.content.starts_with('<') && own.content.ends_with('>'))
            })
            .map(|(token, own)| (token, own.content))
    }

    /// As it was published.
    pub(crate) fn to_json(&self) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&std::fs::read(&self.path)?)?)
    }

    fn encode(&self, text: &str, mut options: EncodeOptions) -> Result<Vec<u32>> {
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let mut tokens = Vec::new();
        self.inner.encode_into(text, &options, &mut tokens).map_err(Error::from_boxed)?;
        Ok(tokens.into_iter().map(u32::from).collect())
    }
}
