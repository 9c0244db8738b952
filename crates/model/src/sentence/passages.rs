//! Cuts a long state into passages. Averaged whole, a thread's vector would be mostly boilerplate.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::SentenceEncoder;
use crate::quoting::{self, Block};

/// Up to here, a state without quotes is read in one piece.
const WHOLE_TOKENS: usize = 128;
/// A passage takes whole sentences while they fit in this.
const PASSAGE_TOKENS: usize = 64;
/// A shorter paragraph, such as a greeting, is read with the next.
const SHORT_TOKENS: usize = 12;
const CLAUSE_WORDS: usize = 3;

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

/// The parts of a text that may each ask for an action: its sentences, and their clauses. Quoted
/// history has been dealt with, so it is left out.
pub fn clauses(text: &str) -> Vec<String> {
    static BREAKS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"[.?!;]\s+|[\n。]", r",\s+|\s+(and|then|also|plus)\s+"]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let own = quoting::split(text).map_or(text.into(), |(_, own)| own);
    let parts = BREAKS[0].split(&own).flat_map(|sentence| {
        [sentence]
            .into_iter()
            .chain(BREAKS[1].split(sentence).filter(move |part| *part != sentence))
    });
    parts.filter(|part| part.split_whitespace().count() >= CLAUSE_WORDS).map(String::from).collect()
}
