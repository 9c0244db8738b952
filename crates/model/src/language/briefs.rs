//! The prompts under which the language model writes.

use anyhow::Result;
use dyad_domain::calls::Brief;
use dyad_domain::{Action, Kind};

use super::wording::{task, yes_no_question};
use super::{LanguageModel, Prompt, lessons, one_line};
use crate::action_text::{summary, tool_to_call};

/// Of each option's text. Ten long ones would fill the context.
const OPTION_CHARACTERS: usize = 400;

impl LanguageModel {
    pub(crate) fn briefing(&self, brief: &Brief) -> Result<Prompt> {
        match brief {
            Brief::Reasoning { description, kind, options } => {
                let question = match kind {
                    Kind::Noul => yes_no_question(description, options),
                    _ => {
                        let line = |option| {
                            format!("\n- {:.OPTION_CHARACTERS$}", one_line(&summary(option)))
                        };
                        let lines = String::from_iter(options.iter().map(line));
                        format!("\n\nQuestion: {}\nOptions:{lines}", task(description))
                    }
                };
                let suffix = [&self.tokenizer.plain(&question)?[..], &self.template.before_answer];
                let prefix = lessons::REASONS.tokens(&self.template, &self.tokenizer)?;
                Ok(Prompt::new(prefix, suffix.concat()))
            }
            Brief::Arguments { description, action } => {
                let system = format!(
                    "{description}\nCall this tool for the user, with the values that the request \
                     gives. Leave out optional arguments that it does not give.\n{}",
                    tool_to_call(action),
                );
                let suffix = [&self.template.before_answer[..], &self.call_opening(action)?];
                self.prompt(system.trim(), "Request:", suffix.concat())
            }
        }
    }

    /// The action's fixed text. The arguments then have a line to themselves: inside a larger object,
    /// the model wants to close both at once, and runs on when it may not.
    pub(crate) fn call_opening(&self, action: &Action) -> Result<Vec<u32>> {
        self.tokenizer.plain(&format!("Arguments for {}, as JSON:\n", action.name))
    }
}
