//! For each kind of environment: the prompt, and the rows of the LM head that stand for its actions.
//!
//! All were chosen on training rows. `docs/model.md` says what they were compared with.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use dyad_domain::{Action, Definition, Kind};
use dyad_kernels::{Matrix, normalise};

use super::{LanguageModel, Prompt};
use crate::action_text::{spoken, summary};
use crate::lexicon::{FUNCTION_WORDS, words};

/// Larger or wordier sets stay out of the prompt.
const LISTED_CHOICES: usize = 10;
const LISTED_CHOICE_TOKENS: usize = 768;
const LISTED_LEVELS: usize = 26;
const LISTED_LEVEL_TOKENS: usize = 2048;

const KEYWORD_EXAMPLES: &str = "Give keywords for each message.\n\n\
    Message: the tap in my kitchen keeps dripping\nKeywords: leak, plumbing, repair\n\n\
    Message: Can my son join the under-tens team?\nKeywords: enrolment, age, sport\n\n\
    Message:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The state, then the question. Questions about one state share its keys and values.
    YesNo,
    /// Each action as a worked example, then the state.
    Labels,
    /// The state, then the levels in order.
    Levels,
    /// The state's keywords. No action is named, so a decision costs the same however many there are.
    Keywords,
}

impl Layout {
    pub const ALL: [Self; 4] = [Self::YesNo, Self::Labels, Self::Levels, Self::Keywords];
}

/// Each matrix has a row for each action.
pub struct Wording {
    pub layout: Layout,
    pub prompt: Prompt,
    /// What the model would write to choose it, where the prompt names it.
    pub names: Option<Matrix>,
    /// The words of its text.
    pub words: Matrix,
    /// The positions of `yes` or of the lowest level, and of the highest.
    pub ends: [Option<usize>; 2],
}

impl Wording {
    /// Only the `yes` of a question has a text that a state can resemble.
    pub fn has_text(&self, action: usize) -> bool {
        self.layout != Layout::YesNo || self.ends[0] == Some(action)
    }
}

impl LanguageModel {
    pub(crate) fn wording(&self, definition: &Definition) -> Result<Wording> {
        let task = task(&definition.description);
        let actions = &definition.actions;
        let (layout, listed, ends) = match definition.kind {
            Kind::Noul => {
                let yes = actions.iter().position(|action| action.name == "yes");
                (Layout::YesNo, Some(self.yes_or_no(task, actions)?), [yes, None])
            }
            Kind::Choice if actions.len() <= LISTED_CHOICES => {
                let listed = Some(self.labels(task, actions)?);
                let listed =
                    listed.filter(|(prompt, _)| prompt.prefix.len() <= LISTED_CHOICE_TOKENS);
                (Layout::Labels, listed, [None; 2])
            }
            Kind::Score if actions.len() <= LISTED_LEVELS => {
                let listed = Some(self.levels(task, actions)?);
                let listed =
                    listed.filter(|(prompt, _)| prompt.suffix.len() <= LISTED_LEVEL_TOKENS);
                (Layout::Levels, listed, [Some(0), Some(actions.len() - 1)])
            }
            _ => (Layout::Keywords, None, [None; 2]),
        };
        let words = self.word_rows(actions)?;
        if let Some((prompt, names)) = listed {
            return Ok(Wording { layout, prompt, names: Some(names), words, ends });
        }
        let prompt = self.prompt(task, KEYWORD_EXAMPLES, self.tokenizer.plain("\nKeywords:")?)?;
        Ok(Wording { layout: Layout::Keywords, prompt, names: None, words, ends: [None; 2] })
    }

    /// Reads `Yes` against `No`.
    fn yes_or_no(&self, question: &str, actions: &[Action]) -> Result<(Prompt, Matrix)> {
        let question = yes_no_question(question, actions);
        let suffix = [&self.tokenizer.plain(&question)?[..], &self.template.before_answer].concat();
        let rows = self.rows(actions.iter(), |action| {
            let tokens = self.tokenizer.plain(answer_word(action))?;
            Ok(self.head_rows([(
                *tokens.first().context("the tokenizer cannot write an answer")?,
                1.0,
            )]))
        })?;
        Ok((Prompt::new(self.common_prefixes[0].clone(), suffix), rows))
    }

    /// Reads the first token of each name.
    fn labels(&self, task: &str, actions: &[Action]) -> Result<(Prompt, Matrix)> {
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
            Ok(self.head_rows(name.get(shared.len()).map(|&token| (token, 1.0))))
        })?;
        Ok((self.prompt(task, &(user + "Message:"), suffix)?, rows))
    }

    /// Reads the first token of each level's name.
    fn levels(&self, task: &str, levels: &[Action]) -> Result<(Prompt, Matrix)> {
        let tokens_of = |labels: &[String]| -> Result<Vec<Option<u32>>> {
            labels.iter().map(|label| self.word_token(label)).collect()
        };
        let mut labels: Vec<_> = levels.iter().map(|level| spoken(&level.name)).collect();
        let mut lines: Vec<_> = levels.iter().map(|level| one_line(&summary(level))).collect();
        // Names that begin alike, such as `very low` and `very high`, or 1 and 10, need other labels.
        if HashSet::<_>::from_iter(tokens_of(&labels)?).len() < levels.len() {
            let marks = if levels.len() <= 10 { '0'..='9' } else { 'A'..='Z' };
            labels = marks.take(levels.len()).map(String::from).collect();
            lines
                .iter_mut()
                .zip(&labels)
                .for_each(|(line, mark)| *line = format!("{mark}: {line}"));
        }
        let question = format!("\n\nQuestion: {task}\nOptions:\n- {}", lines.join("\n- "));
        let spelled =
            labels.iter().map(|label| self.after_space(label)).collect::<Result<Vec<_>>>()?;
        let space =
            if shared_start(&spelled).starts_with(&self.space) { &self.space[..] } else { &[] };
        let [question, lead] = [&question, "Answer:"].map(|text| self.tokenizer.plain(text));
        let suffix = [&question?, &self.template.before_answer, &lead?, space].concat();
        let rows = self.rows(tokens_of(&labels)?.into_iter(), |token| {
            Ok(self.head_rows(token.map(|token| (token, 1.0))))
        })?;
        Ok((Prompt::new(self.common_prefixes[1].clone(), suffix), rows))
    }

    /// A word counts for more where few of the actions have it.
    pub(crate) fn word_rows(&self, actions: &[Action]) -> Result<Matrix> {
        let texts = Vec::from_iter(actions.iter().map(|action| summary(action).to_lowercase()));
        let mut counts = HashMap::<_, f32>::new();
        for word in texts.iter().flat_map(|text| HashSet::<_>::from_iter(words(text))) {
            *counts.entry(word).or_default() += 1.0;
        }
        let weighted = counts.into_iter().map(|(word, count)| {
            let share = if FUNCTION_WORDS.contains(&word) { 0.1 } else { 1.0 };
            let weight = share * (texts.len() as f32 / count).ln_1p();
            Ok((word, self.word_token(word)?.map(|token| (token, weight))))
        });
        let weighted = weighted.collect::<Result<HashMap<_, _>>>()?;
        self.rows(texts.iter(), |text| {
            let mut row = self.head_rows(words(text).filter_map(|word| weighted[word]));
            normalise(&mut row);
            row.iter_mut().for_each(|value| *value *= self.row_length);
            Ok(row)
        })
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

pub(super) fn task(description: &str) -> &str {
    match description.trim() {
        "" => "Classify each message.",
        description => description,
    }
}

fn answer_word(action: &Action) -> &'static str {
    if action.name == "yes" { "Yes" } else { "No" }
}

pub(super) fn yes_no_question(question: &str, actions: &[Action]) -> String {
    let mut question = format!("\n\nQuestion: {question}");
    for action in by_name(actions).into_iter().rev() {
        if let Some(meaning) = &action.description {
            question += &format!("\n{} means: {}", answer_word(action), one_line(meaning));
        }
    }
    question
}

fn by_name(actions: &[Action]) -> Vec<&Action> {
    let mut sorted: Vec<_> = actions.iter().collect();
    sorted.sort_by_key(|action| &action.name);
    sorted
}

/// Keeps a tenant's text from passing for another line of the prompt.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The tokens that all lists begin with, leaving each at least one of its own.
fn shared_start(lists: &[Vec<u32>]) -> &[u32] {
    let shared = |index: &usize| {
        lists.iter().all(|list| index + 1 < list.len() && list[*index] == lists[0][*index])
    };
    &lists[0][..(0..).take_while(shared).count()]
}
