//! The network that reads an action for the aligned projector.

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};

use crate::networks::{Continuation, Prefix};
use crate::{ActionTokens, Backbone, unit_rows};

const CONTEXT_TOKENS: usize = 64;
const ACTION_TOKENS: usize = 128;
const BATCH_WINDOWS: usize = 8;
/// About that of the sentence encoder's states, which the pooling's priors were chosen for.
const STATE_LENGTH: f64 = 6.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum ActionEncoder {
    /// The sentence encoder
    #[default]
    Sentence,
    /// The paper's: a frozen copy of the language model, which also reads the environment's description
    LanguageModel,
}

/// An action as an encoder reads it.
#[derive(Clone)]
pub struct ActionWindow {
    pub tokens: Vec<u32>,
    /// How many of the first are the environment's, and are not pooled.
    context: usize,
}

impl Backbone {
    pub fn action_window(
        &self,
        encoder: ActionEncoder,
        description: &str,
        action: &str,
    ) -> Result<ActionWindow> {
        if encoder == ActionEncoder::Sentence {
            return Ok(ActionWindow { tokens: self.sentence.pooled_window(action)?, context: 0 });
        }
        let tokenizer = &self.language.tokenizer;
        let mut tokens = self.language.template.before_system.clone();
        tokens.extend(tokenizer.plain(description)?.into_iter().take(CONTEXT_TOKENS));
        tokens.extend(tokenizer.plain("\nAction:")?);
        let context = tokens.len();
        tokens.extend(self.language.after_space(action)?.into_iter().take(ACTION_TOKENS));
        Ok(ActionWindow { tokens, context })
    }

    pub fn read_actions(
        &self,
        encoder: ActionEncoder,
        windows: Vec<ActionWindow>,
    ) -> Result<ActionTokens> {
        if encoder == ActionEncoder::Sentence {
            return self.sentence.read_actions(windows.into_iter().map(|own| own.tokens).collect());
        }
        let (prefix, mut parts) = (&Prefix::empty(), Vec::new());
        for windows in windows.chunks(BATCH_WINDOWS) {
            let batch = windows.iter().map(|own| Continuation { prefix, tokens: &own.tokens });
            let states = self.decoder().token_states(&Vec::from_iter(batch))?.to(Device::Cpu);
            let lengths = Vec::from_iter(windows.iter().map(|own| own.tokens.len() as i64));
            for (states, own) in states.split_with_sizes(lengths, 0).iter().zip(windows) {
                // A language model's states all point much the same way. This takes that out.
                let usual = states.select(0, own.context as i64 - 1);
                let centred = states.slice(0, own.context as i64, None, 1) - usual;
                parts.push(unit_rows(&centred) * STATE_LENGTH);
            }
        }
        let windows = windows.into_iter().map(|own| own.tokens[own.context..].into()).collect();
        Ok(ActionTokens::new(windows, Tensor::f_cat(&parts, 0)?))
    }
}
