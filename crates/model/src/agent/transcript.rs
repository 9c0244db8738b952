//! An episode as the language model reads it: a conversation that only ever grows at its end, so that
//! each step reuses the keys and values of those before.

use anyhow::Result;
use dyad_domain::{Action, Digest, Thought, Turn};
use dyad_kernels::Matrix;

use crate::action_text::tool_to_call;
use crate::{Backbone, Prompt};

/// All that follows [`Backbone::episode_opening`].
#[derive(Default)]
pub struct Transcript {
    pub tokens: Vec<u32>,
    pub turns: Vec<Marks>,
}

/// How many of a transcript's tokens come before a turn's thought, and before its action.
#[derive(Clone, Copy)]
pub struct Marks {
    pub thought: usize,
    pub action: usize,
}

impl Backbone {
    pub fn episode_opening(&self, description: &str) -> Result<Prompt> {
        let system = Some(description.trim()).filter(|text| !text.is_empty());
        self.language.prompt(system.unwrap_or("Choose the next action."), "", Vec::new())
    }

    /// The goal is given before the first observation only.
    pub fn observed(
        &self,
        goal: Option<&str>,
        observation: &str,
        thinks: bool,
    ) -> Result<Vec<u32>> {
        let goal = goal.map(|goal| format!("Goal: {goal}\n\n")).unwrap_or_default();
        let [text, lead] = [&(goal + observation)[..], if thinks { "Thought:" } else { "" }]
            .map(|text| self.language.tokenizer.plain(text));
        Ok([&text?[..], &self.language.template.before_answer, &lead?].concat())
    }

    /// A thought is one line.
    pub fn thought_stops(&self) -> Result<Vec<u32>> {
        let [line, paragraph] = ["\n", "\n\n"].map(|text| self.language.tokenizer.plain(text));
        Ok([self.stops(), line?, paragraph?].concat())
    }

    /// The action head decides at the last of these.
    pub fn action_cue(&self, thinks: bool) -> Result<Vec<u32>> {
        self.language.tokenizer.plain(if thinks { "\nAction:" } else { "Action:" })
    }

    /// Follows the cue while arguments are written. It does not stay in the history.
    pub fn argument_cue(&self, action: &Action) -> Result<Vec<u32>> {
        let tool = format!("{}\nThe tool: {}\n", action.name, tool_to_call(action));
        Ok([self.language.after_space(&tool)?, self.language.call_opening(action)?].concat())
    }

    /// The action's fixed text, and then what ends the turn.
    pub fn acted(&self, action: &str, arguments: Option<&str>) -> Result<[Vec<u32>; 2]> {
        let text = Vec::from_iter([action].into_iter().chain(arguments)).join(" ");
        Ok([self.language.after_space(&text)?, self.language.template.after_answer.clone()])
    }

    /// A thought keeps its own tokens if the model named `block` wrote it.
    pub fn transcribe(
        &self,
        goal: Option<&str>,
        turns: &[Turn],
        block: Digest,
    ) -> Result<Transcript> {
        let Transcript { mut tokens, turns: mut marks } = Transcript::default();
        for turn in turns {
            let (goal, thinks) = (goal.filter(|_| marks.is_empty()), turn.thought.is_some());
            tokens.extend(self.observed(goal, &turn.observation, thinks)?);
            let thought = tokens.len();
            match &turn.thought {
                Some(Thought { tokens: own, .. }) if turn.block == block => tokens.extend(own),
                Some(Thought { text, .. }) => tokens.extend(self.language.after_space(text)?),
                None => {}
            }
            tokens.extend(self.action_cue(thinks)?);
            marks.push(Marks { thought, action: tokens.len() });
            tokens.extend(self.acted(&turn.action, turn.arguments.as_deref())?.concat());
        }
        Ok(Transcript { tokens, turns: marks })
    }

    /// The LM head's row for the action's words, whatever other actions there are.
    pub fn action_words(&self, action: &Action) -> Result<Vec<f32>> {
        self.language.word_rows(std::slice::from_ref(action)).map(Matrix::into_values)
    }
}
