use std::collections::HashMap;

use anyhow::{Context, Error, Result};
use tokenizers::AddedToken;

use crate::checkpoint::Checkpoint;

/// In a private-use plane, so a tokenizer gives it its unknown token, if it has one.
const UNKNOWN_CHARACTER: &str = "\u{10fffd}";

/// A checkpoint's tokenizer, which never pads or cuts whatever its file says.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// The control tokens that ordinary text can still give, each with a harmless spelling. Qwen
    /// does not mark `<think>` as special, and a unigram model finds `</s>` among its own pieces.
    respelled: HashMap<u32, Vec<u32>>,
}

impl Tokenizer {
    pub fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let path = checkpoint.folder().join("tokenizer.json");
        let inner = tokenizers::Tokenizer::from_file(&path).map_err(Error::from_boxed);
        inner.and_then(Self::new).with_context(|| format!("cannot use {}", path.display()))
    }

    fn new(mut inner: tokenizers::Tokenizer) -> Result<Self> {
        inner.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
        inner.set_encode_special_tokens(true);
        let (unknown, mut respelled) = (encode(&inner, UNKNOWN_CHARACTER, false)?, HashMap::new());
        for (token, added) in inner.get_added_tokens_decoder() {
            let is_reached = || anyhow::Ok(encode(&inner, &added.content, false)?.contains(&token));
            if is_control(&added) && !unknown.contains(&token) && is_reached()? {
                let letters =
                    added.content.chars().map(|own| encode(&inner, &own.to_string(), false));
                respelled.insert(token, letters.collect::<Result<Vec<_>>>()?.concat());
            }
        }
        Ok(Self { inner, respelled })
    }

    /// Tokens for a tenant's text. What looks like a control token is spelled out as ordinary text.
    pub fn plain(&self, text: &str) -> Result<Vec<u32>> {
        let tokens = encode(&self.inner, text, false)?;
        let spelling =
            |token| self.respelled.get(token).map_or(std::slice::from_ref(token), Vec::as_slice);
        Ok(tokens.iter().flat_map(spelling).copied().collect())
    }

    /// Tokens for the model's own template, in which control tokens count.
    pub(crate) fn trusted<const N: usize>(&self, texts: [&str; N]) -> Result<[Vec<u32>; N]> {
        let mut trusting = self.inner.clone();
        trusting.set_encode_special_tokens(false);
        let mut tokens = [const { Vec::new() }; N];
        for (tokens, text) in tokens.iter_mut().zip(texts) {
            *tokens = encode(&trusting, text, false)?;
        }
        Ok(tokens)
    }

    /// The tokens that the model puts around every text.
    pub(crate) fn frame(&self) -> Result<Vec<u32>> {
        encode(&self.inner, "", true)
    }

    /// The tokens that are not text, in no order.
    pub(crate) fn controls(&self) -> Vec<u32> {
        let added = self.inner.get_added_tokens_decoder().into_iter();
        added.filter(|(_, added)| is_control(added)).map(|(token, _)| token).collect()
    }

    pub(crate) fn to_json(&self) -> Result<serde_json::Value> {
        Ok(serde_json::to_value(&self.inner)?)
    }
}

/// Some tokenizers also add ordinary text, such as runs of spaces.
fn is_control(added: &AddedToken) -> bool {
    added.special || (added.content.starts_with('<') && added.content.ends_with('>'))
}

fn encode(tokenizer: &tokenizers::Tokenizer, text: &str, framed: bool) -> Result<Vec<u32>> {
    Ok(tokenizer.encode_fast(text, framed).map_err(Error::from_boxed)?.get_ids().to_vec())
}
