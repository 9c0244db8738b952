//! Cuts a long state into passages. Averaged whole, a thread's vector would be mostly boilerplate.

use anyhow::Result;

use super::SentenceEncoder;
use crate::quoting::{self, Block};

/// Up to here, a state without quotes is read in one piece.
const WHOLE_TOKENS: usize = 128;
/// A passage takes whole sentences while they fit in this.
const PASSAGE_TOKENS: usize = 64;
/// A shorter paragraph, such as a greeting, is read with the next.
const SHORT_TOKENS: usize = 12;

/// A state as inputs for [`SentenceEncoder::embed`].
#[derive(Default)]
pub struct Passages {
    pub windows: Vec<Vec<u32>>,
    /// For each window, whether it is quoted history or a signature.
    pub background: Vec<bool>,
}

impl Passages {
    /// The tokens of text, without those that frame each window.
    pub fn tokens(&self) -> usize {
        self.windows.iter().map(|window| window.len() - 2).sum()
    }

    /// Keeps the first windows, up to `limit` tokens.
    pub fn truncate(&mut self, limit: usize) {
        let mut total = 0;
        let fitting = self.windows.iter().take_while(|window| {
            total += window.len() - 2;
            total <= limit
        });
        let count = fitting.count();
        self.windows.truncate(count);
        self.background.truncate(count);
    }
}

impl SentenceEncoder {
    pub fn passages(&self, text: &str) -> Result<Passages> {
        let whole = |tokens: &[u32]| Passages {
            windows: vec![self.framed(tokens)],
            background: vec![false],
        };
        let mut passages = Passages::default();
        let blocks = quoting::blocks(text);
        // A token is rarely more than 16 bytes, so a longer text need not be tokenised twice.
        if text.len() <= 16 * WHOLE_TOKENS && blocks.iter().all(|block| !block.background) {
            let tokens = self.tokenizer.plain(text)?;
            if tokens.len() <= WHOLE_TOKENS.min(self.window) {
                return Ok(whole(&tokens));
            }
        }
        for background in [false, true] {
            let mut open = Vec::new();
            let mut close = |open: &mut Vec<u32>| {
                for window in std::mem::take(open).chunks(self.window) {
                    passages.windows.push(self.framed(window));
                    passages.background.push(background);
                }
            };
            for Block { text, .. } in blocks.iter().filter(|block| block.background == background) {
                for sentence in sentences(text) {
                    let tokens = self.tokenizer.plain(sentence)?;
                    if open.len() >= SHORT_TOKENS && open.len() + tokens.len() > PASSAGE_TOKENS {
                        close(&mut open);
                    }
                    open.extend(tokens);
                }
                if open.len() >= SHORT_TOKENS {
                    close(&mut open);
                }
            }
            close(&mut open);
        }
        Ok(if passages.windows.is_empty() { whole(&[]) } else { passages })
    }
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(['.', '?', '!', '。'])
}
