//! A small test of a loaded backbone. A network that is read wrongly still gives numbers, and no
//! error, so only its answers can show that.

use std::sync::Arc;

use anyhow::{Context, Result};
use dyad_domain::{ActionSpec, DefinitionSpec, Distribution};
use dyad_kernels::{Matrix, dot_rows};

use crate::generation::{Generation, Rule};
use crate::networks::{Continuation, Prefix};
use crate::{Backbone, summary};

/// Each topic's name, its description, and messages about it that do not use the name.
const TOPICS: [(&str, &str, [&str; 5]); 4] = [
    (
        "food",
        "What should we cook tonight?",
        [
            "The soup needs more salt.",
            "I baked bread and an apple pie.",
            "Two pizzas with extra cheese, please.",
            "How long do I boil the pasta?",
            "This steak tastes delicious.",
        ],
    ),
    (
        "music",
        "Who sings this song?",
        [
            "She plays the violin in an orchestra.",
            "The band released a new album.",
            "I am learning guitar chords.",
            "Turn up the bass on that track.",
            "The jazz concert had a great drummer.",
        ],
    ),
    (
        "sport",
        "Who won the match?",
        [
            "The striker scored two goals.",
            "She won the tennis final.",
            "Our basketball team lost by a point.",
            "He runs the marathon at the Olympics.",
            "The referee gave a penalty.",
        ],
    ),
    (
        "weather",
        "What is the forecast?",
        [
            "It will rain all afternoon.",
            "Heavy snow is expected tonight.",
            "A storm with strong winds is coming.",
            "Tomorrow will be sunny and warm.",
            "Thick fog and frost this morning.",
        ],
    ),
];

/// A narrower model makes mistakes of its own: SmolLM2-135M recalls half.
const SMALL_WIDTH: usize = 1_536;

const OWNERS: [&str; 8] = ["Anna", "Boris", "Clara", "David", "Elena", "Frank", "Greta", "Henry"];
const THINGS: [&str; 8] = ["lamp", "horse", "piano", "boat", "kite", "clock", "drum", "tent"];

/// The share of right answers in each part. Chance is a quarter, and nothing for `recall`.
pub struct SelfCheck {
    /// Each network sorts messages by topic, alone.
    pub sentence: f64,
    pub language: f64,
    /// The language model writes again what it read some hundred tokens before.
    pub recall: f64,
    /// What each should reach, with a model of this size.
    pub least: f64,
}

fn share(answers: impl Iterator<Item = bool>) -> f64 {
    let answers = Vec::from_iter(answers);
    answers.iter().filter(|right| **right).count() as f64 / answers.len() as f64
}

/// `scores` has a row for each message, and a column for each topic.
fn sorted_rightly(scores: impl Iterator<Item = Vec<f32>>) -> f64 {
    let topics = TOPICS.iter().enumerate().flat_map(|(at, (.., messages))| messages.map(|_| at));
    share(scores.zip(topics).map(|(row, topic)| Distribution::new(&row, None).mode().0 == topic))
}

impl Backbone {
    pub fn self_check(&self) -> Result<SelfCheck> {
        let actions = TOPICS.map(|(name, description, _)| ActionSpec {
            name: name.into(),
            description: Some(description.into()),
            ..Default::default()
        });
        let definition =
            DefinitionSpec { actions: actions.into(), ..Default::default() }.resolve(None, &[])?;
        let messages = TOPICS.map(|(.., messages)| messages.map(String::from)).concat();

        let embed = |texts: &[String]| {
            let windows = texts.iter().map(|text| self.sentence.first_window(text));
            let windows = windows.collect::<Result<Vec<_>>>()?;
            let vectors =
                self.sentence.embed(&Vec::from_iter(windows.iter().map(Vec::as_slice)))?;
            anyhow::Ok(Matrix::from_rows(self.sentence.width(), vectors))
        };
        let topics = embed(&Vec::from_iter(definition.actions.iter().map(summary)))?;
        let sentence = sorted_rightly(embed(&messages)?.rows().map(|row| dot_rows(&topics, row)));

        let wording = self.wording(&definition)?;
        let names = wording.names.context("the prompt lists no actions")?;
        let prefix = &self.decoder().prefill(None, &wording.prompt.prefix, &|| true)?;
        let states = messages.iter().map(|message| {
            Ok([&self.language.after_space(message)?[..], &wording.prompt.suffix].concat())
        });
        let states = states.collect::<Result<Vec<_>>>()?;
        let batch = Vec::from_iter(states.iter().map(|tokens| Continuation { prefix, tokens }));
        let hidden = self.decoder().last_states(&batch, &|| true)?;
        let language = sorted_rightly(hidden.rows().map(|row| dot_rows(&names, row)));
        let least = if self.decoder().width() < SMALL_WIDTH { 0.35 } else { 0.7 };
        Ok(SelfCheck { sentence, language, recall: self.recall(&messages.join(" "))?, least })
    }

    fn recall(&self, filler: &str) -> Result<f64> {
        let facts =
            OWNERS.iter().zip(THINGS).map(|(owner, thing)| format!("{owner} has a {thing}.\n"));
        let text = format!("{}\n{filler}\n\nAs I said before:\n", String::from_iter(facts));
        let opening = self.language.prompt("Remember who has what.", &text, Vec::new())?.prefix;
        let prefix: Arc<Prefix> = self.decoder().prefill(None, &opening, &|| true)?.into();
        let batch = OWNERS.iter().map(|owner| {
            let prompt = self.language.tokenizer.plain(&format!("{owner} has a"))?;
            Generation::new(self.decoder(), prefix.clone(), prompt, 3, Rule::Until(self.stops()))
        });
        let mut batch = batch.collect::<Result<Vec<_>>>()?;
        while batch.iter().any(|own| own.ending().is_none()) {
            Generation::step(self.decoder(), &mut batch, &|| true)?;
        }
        let vocabulary = self.vocabulary()?;
        let written = batch.iter().map(|own| vocabulary.text(own.written()));
        Ok(share(written.zip(THINGS).map(|(text, thing)| text.trim_start().starts_with(thing))))
    }
}
