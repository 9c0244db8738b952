use anyhow::{Context, Error, Result};

use crate::checkpoint::Checkpoint;

/// A checkpoint's tokenizer, which never pads or cuts whatever its file says.
pub(crate) struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    pub(crate) fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let path = checkpoint.folder().join("tokenizer.json");
        let mut inner = tokenizers::Tokenizer::from_file(&path)
            .map_err(Error::from_boxed)
            .with_context(|| format!("cannot use {}", path.display()))?;
        inner.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
        inner.set_encode_special_tokens(true);
        Ok(Self(inner))
    }

    /// Tokens for a tenant's text. What looks like a control token is spelled out as ordinary text.
    pub(crate) fn plain(&self, text: &str) -> Result<Vec<u32>> {
        encode(&self.0, text, false)
    }

    /// Tokens for the model's own template, in which control tokens count.
    pub(crate) fn trusted<const N: usize>(&self, texts: [&str; N]) -> Result<[Vec<u32>; N]> {
        let mut trusting = self.0.clone();
        trusting.set_encode_special_tokens(false);
        let mut tokens = [const { Vec::new() }; N];
        for (tokens, text) in tokens.iter_mut().zip(texts) {
            *tokens = encode(&trusting, text, false)?;
        }
        Ok(tokens)
    }

    /// The tokens that the model puts around every text.
    pub(crate) fn frame(&self) -> Result<Vec<u32>> {
        encode(&self.0, "", true)
    }
}

fn encode(tokenizer: &tokenizers::Tokenizer, text: &str, framed: bool) -> Result<Vec<u32>> {
    Ok(tokenizer.encode_fast(text, framed).map_err(Error::from_boxed)?.get_ids().to_vec())
}
