//! For each kind of environment: the prompt, the language block of `Z`, and the blocks' weights.
//!
//! All were chosen on training rows. `docs/model.md` says what they were compared with.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use dyad_domain::{Action, Definition, Kind};
use dyad_kernels::{Matrix, dot_rows, normalise};

use super::{LanguageModel, Prompt};
use crate::action_text::{spoken, summary};

/// Larger or wordier sets stay out of the prompt.
const LISTED_CHOICES: usize = 10;
const LISTED_CHOICE_TOKENS: usize = 512;
const LISTED_LEVELS: usize = 26;
const LISTED_LEVEL_TOKENS: usize = 2048;

/// A longer question is asked only after the state, to leave the state its room.
const REPEATED_QUESTION_TOKENS: usize = 512;
const YES_NO_WEIGHT: f32 = 2.0;
/// By how many logits the default model favours `No` where the answers are equally likely.
const LEAN_TO_NO: f32 = 0.5;

const KEYWORD_EXAMPLES: &str = "Give keywords for each message.\n\n\
    Message: the tap in my kitchen keeps dripping\nKeywords: leak, plumbing, repair\n\n\
    Message: Can my son join the under-tens team?\nKeywords: enrolment, age, sport\n\n\
    Message:";

/// These say little about an action, and count a tenth.
const FUNCTION_WORDS: &[&str] = &[
    "a", "an", "and", "any", "are", "as", "at", "be", "by", "can", "for", "from", "in", "is", "it",
    "my", "of", "on", "or", "that", "the", "this", "to", "with", "you", "your",
];

pub(crate) struct Readout {
    pub(crate) prompt: Prompt,
    /// A row for each action, already weighted.
    pub(crate) rows: Matrix,
    /// Added to each action's logit. Empty when there is nothing to add.
    bias: Vec<f32>,
    /// What the sentence block's cosines are multiplied by, beside these rows.
    pub(crate) sentence_weight: f32,
}

impl Readout {
    pub(crate) fn logits(&self, state: &[f32]) -> Vec<f32> {
        let mut logits = dot_rows(&self.rows, state);
        logits.iter_mut().zip(&self.bias).for_each(|(logit, bias)| *logit += bias);
        logits
    }
}

impl LanguageModel {
    pub(crate) fn readout(&self, definition: &Definition) -> Result<Readout> {
        let task = match definition.description.trim() {
            "" => "Classify each message.",
            description => description,
        };
        let actions = &definition.actions;
        let listed = match definition.kind {
            Kind::Noul => Some(self.yes_or_no(task, actions)?),
            Kind::Choice if actions.len() <= LISTED_CHOICES => Some(self.labels(task, actions)?)
                .filter(|readout| readout.prompt.prefix.len() <= LISTED_CHOICE_TOKENS),
            Kind::Score if actions.len() <= LISTED_LEVELS => Some(self.levels(task, actions)?)
                .filter(|readout| readout.prompt.prefix.len() <= LISTED_LEVEL_TOKENS),
            Kind::Choice | Kind::Score => None,
        };
        listed.map_or_else(|| self.keywords(task, actions), Ok)
    }

    /// Asks the question before the state and again after it, and reads `Yes` against `No`.
    fn yes_or_no(&self, question: &str, actions: &[Action]) -> Result<Readout> {
        let word = |action: &Action| if action.name == "yes" { "Yes" } else { "No" };
        let mut question = format!("Question: {question}");
        for action in by_name(actions).into_iter().rev() {
            if let Some(meaning) = &action.description {
                question += &format!("\n{} means: {}", word(action), one_line(meaning));
            }
        }
        let suffix = [
            self.tokenizer.plain(&format!("\n\n{question}"))?,
            self.template.before_answer.clone(),
        ]
        .concat();
        let rows = self.rows(actions.iter(), |action| {
            let token = *self
                .tokenizer
                .plain(word(action))?
                .first()
                .context("the tokenizer cannot write an answer")?;
            Ok(self.head_rows([(token, YES_NO_WEIGHT)]))
        })?;
        let system = "Answer the question about the text with Yes or No.";
        let short = suffix.len() <= REPEATED_QUESTION_TOKENS;
        let user = if short { format!("{question}\n\nText:") } else { "Text:".into() };
        let prompt = self.prompt(system, &user, suffix)?;
        let lift =
            |action: &Action| if action.name == "yes" { YES_NO_WEIGHT * LEAN_TO_NO } else { 0.0 };
        Ok(Readout { prompt, rows, bias: actions.iter().map(lift).collect(), sentence_weight: 0.0 })
    }

    /// Shows each action as a worked example, and reads the first token of its name.
    fn labels(&self, task: &str, actions: &[Action]) -> Result<Readout> {
        // By name, so that the order in which a tenant lists them changes nothing.
        let sorted = by_name(actions);
        let names: Vec<_> = sorted.iter().map(|action| spoken(&action.name)).collect();
        let mut user = format!("Label each message with one of: {}.\n\n", names.join(", "));
        for (action, name) in sorted.iter().zip(&names) {
            user += &format!(
                "Message: {}\nLabel: {name}\n\n",
                one_line(action.description.as_deref().unwrap_or(name))
            );
        }
        let names = actions.iter().map(|action| self.after_space(&spoken(&action.name)));
        let names = names.collect::<Result<Vec<_>>>()?;
        // What all names begin with, as in `tier 1` and `tier 2`, goes into the prompt.
        let shared = shared_start(&names);
        let suffix = [&self.tokenizer.plain("\nLabel:")?, shared].concat();
        let rows = self.rows(names.iter(), |name| {
            Ok(self.head_rows(name.get(shared.len()).map(|&token| (token, 0.7))))
        })?;
        Ok(Readout {
            prompt: self.prompt(task, &(user + "Message:"), suffix)?,
            rows,
            bias: Vec::new(),
            sentence_weight: 11.0,
        })
    }

    /// Lists the levels in order, and reads the words of each one's name.
    fn levels(&self, task: &str, levels: &[Action]) -> Result<Readout> {
        let words_of = |labels: &[String]| -> Result<Vec<Vec<u32>>> {
            let tokens = |label: &String| {
                label.split(' ').flat_map(|word| self.word_token(word).transpose()).collect()
            };
            labels.iter().map(tokens).collect()
        };
        let mut labels: Vec<_> = levels.iter().map(|level| spoken(&level.name)).collect();
        let mut lines: Vec<_> = levels.iter().map(|level| one_line(&summary(level))).collect();
        // Names that begin alike, such as 1 and 10, can be told apart only by letters.
        if HashSet::<_>::from_iter(words_of(&labels)?).len() < levels.len() {
            labels = ('A'..='Z').take(levels.len()).map(String::from).collect();
            lines = labels
                .iter()
                .zip(lines)
                .map(|(letter, line)| format!("{letter}: {line}"))
                .collect();
        }
        let system = format!(
            "{task}\nOptions:\n- {}\nAnswer with the one option that fits the text best.",
            lines.join("\n- ")
        );
        let spelled =
            labels.iter().map(|label| self.after_space(label)).collect::<Result<Vec<_>>>()?;
        let space =
            if shared_start(&spelled).starts_with(&self.space) { &self.space[..] } else { &[] };
        let suffix =
            [&self.template.before_answer, &self.tokenizer.plain("The best option is:")?, space]
                .concat();
        let rows = self.rows(words_of(&labels)?.into_iter(), |words| {
            Ok(self.head_rows(words.iter().map(|&token| (token, 0.8 / words.len() as f32))))
        })?;
        Ok(Readout {
            prompt: self.prompt(&system, "Text:", suffix)?,
            rows,
            bias: Vec::new(),
            sentence_weight: 2.0,
        })
    }

    /// Asks for the state's keywords, and reads the words of each action's own text. The prompt
    /// names no action, so a decision costs the same however many there are.
    fn keywords(&self, task: &str, actions: &[Action]) -> Result<Readout> {
        let mut known = HashMap::new();
        let rows =
            self.rows(actions.iter(), |action| {
                let mut tokens = Vec::new();
                for word in summary(action)
                    .to_lowercase()
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|w| !w.is_empty())
                {
                    if !known.contains_key(word) {
                        known.insert(word.to_owned(), self.word_token(word)?);
                    }
                    tokens.extend(known[word].map(|token| {
                        (token, if FUNCTION_WORDS.contains(&word) { 0.1 } else { 1.0 })
                    }));
                }
                let mut row = self.head_rows(tokens);
                normalise(&mut row);
                row.iter_mut().for_each(|value| *value *= 0.26 * self.row_length);
                Ok(row)
            })?;
        let prompt = self.prompt(task, KEYWORD_EXAMPLES, self.tokenizer.plain("\nKeywords:")?)?;
        Ok(Readout { prompt, rows, bias: Vec::new(), sentence_weight: 15.0 })
    }

    fn rows<T>(
        &self,
        items: impl ExactSizeIterator<Item = T>,
        mut row: impl FnMut(T) -> Result<Vec<f32>>,
    ) -> Result<Matrix> {
        let mut rows = Matrix::zeros(items.len(), self.decoder.width());
        for (target, item) in rows.rows_mut().zip(items) {
            target.copy_from_slice(&row(item)?);
        }
        Ok(rows)
    }
}

fn by_name(actions: &[Action]) -> Vec<&Action> {
    let mut sorted: Vec<_> = actions.iter().collect();
    sorted.sort_by_key(|action| &action.name);
    sorted
}

/// Keeps a tenant's text from passing for another line of the prompt.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The tokens that all lists begin with, leaving each at least one of its own.
fn shared_start(lists: &[Vec<u32>]) -> &[u32] {
    let shared = |index: &usize| {
        lists.iter().all(|list| index + 1 < list.len() && list[*index] == lists[0][*index])
    };
    &lists[0][..(0..).take_while(shared).count()]
}
