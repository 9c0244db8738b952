//! BM25 over an environment's actions. In a large catalogue, one rare word can say more than all
//! that a sentence vector keeps.

use std::collections::HashMap;

use dyad_domain::Definition;
use rust_stemmers::{Algorithm, Stemmer};

use crate::action_texts;

const SATURATION: f32 = 1.2;
const LENGTH_SHARE: f32 = 0.75;
/// A state with more distinct words than this shares some with every action.
const USUAL_WORDS: f32 = 24.0;
/// A longer run of letters and digits is a hash or an id.
const LONGEST_WORD: usize = 32;

/// These say little about an action.
pub(crate) const FUNCTION_WORDS: &[&str] = &[
    "a", "an", "and", "any", "are", "as", "at", "be", "by", "can", "for", "from", "in", "is", "it",
    "my", "of", "on", "or", "that", "the", "this", "to", "with", "you", "your",
];

pub(crate) fn words(lowercase: &str) -> impl Iterator<Item = &str> {
    lowercase.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Sorted, so that sums over them are the same in every process.
fn stems(text: &str) -> Vec<String> {
    let (stemmer, text) = (Stemmer::create(Algorithm::English), text.to_lowercase());
    let telling =
        words(&text).filter(|word| word.len() <= LONGEST_WORD && !FUNCTION_WORDS.contains(word));
    let mut stems = Vec::from_iter(telling.map(|word| stemmer.stem(word).into_owned()));
    stems.sort_unstable();
    stems
}

/// A state's distinct words.
#[derive(Default)]
pub struct Stems(Vec<String>);

impl Stems {
    pub fn of(state: &str) -> Self {
        let mut stems = stems(state);
        stems.dedup();
        Self(stems)
    }
}

pub struct Lexicon {
    actions: usize,
    /// For each stem, the actions that have it and what it scores for each.
    postings: HashMap<String, Vec<(usize, f32)>>,
}

impl Lexicon {
    pub fn of(definition: &Definition) -> Self {
        let text = |action| action_texts(definition.asked(), action).join(" ");
        Self::new(definition.actions.iter().map(text))
    }

    /// From each action's text.
    fn new(texts: impl Iterator<Item = String>) -> Self {
        let (mut postings, mut lengths) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (action, text) in texts.enumerate() {
            let stems = stems(&text);
            lengths.push(stems.len() as f32);
            for same in stems.chunk_by(String::eq) {
                postings.entry(same[0].clone()).or_default().push((action, same.len() as f32));
            }
        }
        let (actions, total) = (lengths.len() as f32, lengths.iter().sum::<f32>());
        for entries in postings.values_mut() {
            let rarity = ((actions + 1.0) / (entries.len() as f32 + 0.5)).ln();
            for (action, score) in entries {
                let length = 1.0 - LENGTH_SHARE + LENGTH_SHARE * lengths[*action] * actions / total;
                *score *= rarity * (SATURATION + 1.0) / (*score + SATURATION * length);
            }
        }
        Self { actions: lengths.len(), postings }
    }

    pub fn scores(&self, Stems(stems): &Stems) -> Vec<f32> {
        let mut scores = vec![0.0; self.actions];
        let share = (USUAL_WORDS / stems.len() as f32).sqrt().min(1.0);
        for (action, score) in stems.iter().filter_map(|stem| self.postings.get(stem)).flatten() {
            scores[*action] += share * score;
        }
        scores
    }

    pub(crate) fn bytes(&self) -> usize {
        self.postings.values().map(|entries| 96 + size_of_val(&entries[..])).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::{Lexicon, Stems};

    #[test]
    fn a_rare_word_counts_for_more_in_any_of_its_forms() {
        let lexicon = Lexicon::new(
            ["get the tide", "get the time", "set the time"].map(String::from).into_iter(),
        );
        let scores = lexicon.scores(&Stems::of("Getting TIDES"));
        assert!(scores[0] > 3.0 * scores[1] && scores[1] > 0.0 && scores[2] == 0.0, "{scores:?}");
    }
}
