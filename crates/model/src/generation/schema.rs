//! Keeps generation within a JSON Schema, with llguidance.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{JsonCompileOptions, Matcher, ParserFactory, token_bytes_from_tokenizer_json};
use serde_json::Value;

use super::{Ending, likeliest};
use crate::Tokenizer;

/// The bytes of every token. It takes a while to build, and then serves every schema.
pub struct Vocabulary(ParserFactory);

struct Spelling {
    trie: TokTrie,
    tokenizer: Arc<Tokenizer>,
}

impl TokenizerEnv for Spelling {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let usual = str::from_utf8(bytes).ok().and_then(|text| self.tokenizer.plain(text).ok());
        // A tokenizer may add a space or compose accents, and a schema's text must stay as it is.
        let exact = usual.filter(|tokens| self.trie.decode_raw(tokens) == bytes);
        exact.unwrap_or_else(|| self.trie.greedy_tokenize(bytes))
    }
}

impl Vocabulary {
    /// `size` is the model's, which may have rows that the tokenizer lacks. `end` ends a turn.
    pub fn new(tokenizer: Arc<Tokenizer>, size: usize, end: u32) -> Result<Self> {
        let mut words = token_bytes_from_tokenizer_json(&tokenizer.to_json()?)
            .context("cannot tell the bytes of the tokenizer's tokens")?;
        words.resize(size, Vec::new());
        for token in tokenizer.controls() {
            let marker = TokTrie::SPECIAL_TOKEN_MARKER;
            let unmarked =
                words.get_mut(token as usize).filter(|word| !word.starts_with(&[marker]));
            unmarked.into_iter().for_each(|word| word.insert(0, marker));
        }
        let trie = TokTrie::from(&TokRxInfo::new(size as u32, end), &words);
        let mut factory =
            ParserFactory::new_simple(&(Arc::new(Spelling { trie, tokenizer }) as TokEnv))?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    /// Without control tokens. A character that the tokens end in the middle of is left out.
    pub fn text(&self, tokens: &[u32]) -> String {
        let bytes = self.0.tok_env().tok_trie().decode_ext(tokens, false);
        bytes.utf8_chunks().map(|chunk| chunk.valid()).collect()
    }

    /// Fails, and names the keyword, for a schema that cannot be enforced.
    pub fn constraint(&self, mut schema: Value) -> Result<Constraint> {
        ensure!(schema.is_object(), "a schema must be an object");
        // With one way to space it, the model cannot stall, and more tokens are forced. This also
        // replaces any options in the schema, which could turn enforcement off.
        let options = JsonCompileOptions {
            item_separator: ", ".into(),
            key_separator: ": ".into(),
            whitespace_flexible: false,
            ..Default::default()
        };
        options.apply_to(&mut schema);
        let parser = self.0.create_parser(TopLevelGrammar::from_json_schema(schema))?;
        let end = self.0.tok_env().eos_token();
        Ok(Constraint { matcher: Matcher::new(Ok(parser)), end })
    }
}

/// A place in a schema.
pub struct Constraint {
    matcher: Matcher,
    end: u32,
}

impl Constraint {
    /// Moves past the likeliest token that may come next.
    pub(super) fn choose(&mut self, logits: &[f32]) -> Result<u32, Ending> {
        let failed = |error: anyhow::Error| Ending::Failed(error.to_string());
        let mask = self.matcher.compute_mask().map_err(failed)?;
        let token = likeliest(logits, |token| mask.is_allowed(token));
        match token.context("the schema allows no token").map_err(failed)? {
            // Only after a whole value that could go on, such as a number.
            token if token == self.end => Err(Ending::Complete),
            token => self.matcher.consume_token(token).map(|()| token).map_err(failed),
        }
    }

    /// Moves past at most `room` tokens that must come next. They cost no step of their own.
    pub(super) fn forced(&mut self, room: usize) -> Vec<u32> {
        if self.matcher.is_stopped() {
            return Vec::new();
        }
        let mut tokens = self.matcher.compute_ff_tokens();
        tokens.truncate(room);
        // The matcher keeps an error, and `ending` reports it.
        _ = self.matcher.consume_tokens(&tokens);
        tokens
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        let complete = self.matcher.is_stopped().then_some(Ending::Complete);
        self.matcher.get_error().map(Ending::Failed).or(complete)
    }
}
