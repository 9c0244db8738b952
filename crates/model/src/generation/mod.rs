//! Generation after a cached prefix. The caller takes any batch a step at a time, so
//! sequences can join and leave it between steps.

mod arguments;
mod schema;

use std::sync::Arc;

use anyhow::{Result, ensure};
use dyad_domain::Distribution;
pub use schema::{Constraint, Vocabulary};

use crate::networks::{Continuation, Decoder, Prefix, Wanted};

/// A longer prompt is read over several steps, so that the others in its batch go on writing.
const READ_AT_ONCE: usize = 128;

/// What may be written, and where it ends.
pub enum Rule {
    /// Anything before one of these tokens.
    Until(Vec<u32>),
    /// The same, drawn at a temperature above 0. The other rules take the likeliest token.
    Sampled(Vec<u32>, f32),
    /// One JSON value.
    Schema(Box<Constraint>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// Under a schema, what was written is then not a whole value.
    OutOfBudget,
    /// The schema took too long to follow, or allowed nothing. It ends only its own generation.
    Failed(String),
}

pub struct Generation {
    prefix: Arc<Prefix>,
    /// What comes after the prefix, and has not been read.
    unread: Vec<u32>,
    written: Vec<u32>,
    draws: Vec<u32>,
    budget: usize,
    rule: Rule,
    ending: Option<Ending>,
}

impl Generation {
    /// Will write at most `budget` tokens after `prefix` and `prompt`, and fewer if the model's
    /// context would not hold them.
    pub fn new(
        decoder: &dyn Decoder,
        prefix: Arc<Prefix>,
        prompt: Vec<u32>,
        budget: usize,
        rule: Rule,
    ) -> Result<Self> {
        ensure!(!prompt.is_empty(), "generation needs a token after the prefix");
        let budget = budget.min(decoder.context().saturating_sub(prefix.tokens + prompt.len()));
        let mut new = Self {
            prefix,
            unread: prompt,
            written: Vec::new(),
            draws: Vec::new(),
            budget,
            rule,
            ending: None,
        };
        new.settle();
        Ok(new)
    }

    pub fn written(&self) -> &[u32] {
        &self.written
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// Under [`Rule::Sampled`], each token that was written, and then any that ended it.
    pub fn draws(&self) -> &[u32] {
        &self.draws
    }

    /// The prompt and all that was written, for a pass that goes on from there.
    pub fn so_far(&self) -> (Arc<Prefix>, &[u32]) {
        (self.prefix.clone(), &self.unread)
    }

    /// What the next step reads.
    pub fn next_tokens(&self) -> &[u32] {
        &self.unread[..self.unread.len().min(READ_AT_ONCE)]
    }

    /// One pass, in which each generation that has read its prompt writes a token, and then any that
    /// its schema leaves no choice of. After an error, none has changed.
    pub fn step<'a>(
        decoder: &dyn Decoder,
        batch: impl IntoIterator<Item = &'a mut Self>,
        wanted: Wanted,
    ) -> Result<()> {
        let going = Vec::from_iter(batch.into_iter().filter(|own| own.ending.is_none()));
        if going.is_empty() {
            return Ok(());
        }
        let continuations =
            going.iter().map(|own| Continuation { prefix: &own.prefix, tokens: own.next_tokens() });
        let (prefixes, logits) = decoder.advance(&Vec::from_iter(continuations), wanted)?;
        for ((own, prefix), logits) in going.into_iter().zip(prefixes).zip(logits.rows()) {
            own.prefix = Arc::new(prefix);
            own.unread.drain(..own.next_tokens().len());
            if own.unread.is_empty() {
                own.choose(logits, decoder.logit_cap());
            }
        }
        Ok(())
    }

    fn choose(&mut self, logits: &[f32], cap: Option<f32>) {
        let until = |token: Option<u32>, stops: &[u32]| {
            token.filter(|token| !stops.contains(token)).ok_or(Ending::Complete)
        };
        let chosen = match &mut self.rule {
            Rule::Until(stops) => until(likeliest(logits, |_| true), stops),
            Rule::Sampled(stops, temperature) => {
                let capped = |logit: f32| cap.map_or(logit, |cap| cap * (logit / cap).tanh());
                let tempered =
                    Vec::from_iter(logits.iter().map(|&logit| capped(logit) / *temperature));
                let (token, _) = Distribution::new(&tempered, None).sample(&mut rand::rng());
                self.draws.push(token as u32);
                until(Some(token as u32), stops)
            }
            Rule::Schema(constraint) => constraint.choose(logits),
        };
        match chosen {
            Ok(token) => {
                self.write(&[token]);
                self.settle();
            }
            Err(ending) => self.ending = Some(ending),
        }
    }

    /// Writes what is forced, and ends if no choice is left or there is no room for one.
    fn settle(&mut self) {
        if let Rule::Schema(constraint) = &mut self.rule {
            let forced = constraint.forced(self.budget - self.written.len());
            self.ending = constraint.ending();
            self.write(&forced);
        }
        if self.written.len() == self.budget {
            self.ending.get_or_insert(Ending::OutOfBudget);
        }
    }

    fn write(&mut self, tokens: &[u32]) {
        self.written.extend(tokens);
        self.unread.extend(tokens);
    }
}

/// The first of the allowed tokens with the highest logit.
fn likeliest(logits: &[f32], is_allowed: impl Fn(u32) -> bool) -> Option<u32> {
    let (mut best, mut highest) = (None, f32::NEG_INFINITY);
    for (token, &logit) in (0..).zip(logits) {
        if logit > highest && is_allowed(token) {
            (best, highest) = (Some(token), logit);
        }
    }
    best
}
