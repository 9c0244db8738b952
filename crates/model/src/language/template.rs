//! The checkpoint's chat template, reduced to the tokens that it puts around the messages.
//!
//! The template is rendered once, with placeholders. A tenant's text never passes through it.

use anyhow::{Context, Result};
use minijinja::{Environment, ErrorKind, context};
use serde_json::Value;

use crate::checkpoint::Checkpoint;
use crate::tokens::Tokenizer;

const SYSTEM: &str = "\u{e000}system\u{e000}";
const ANSWER: &str = "\u{e000}answer\u{e000}";
const USER: &str = "\u{e000}user\u{e000}";

pub(super) struct ChatTemplate {
    pub(super) before_system: Vec<u32>,
    pub(super) before_user: Vec<u32>,
    /// Ends the user's turn and opens the assistant's.
    pub(super) before_answer: Vec<u32>,
    /// Ends the assistant's turn and opens the user's.
    pub(super) after_answer: Vec<u32>,
}

impl ChatTemplate {
    pub(super) fn load(checkpoint: &Checkpoint, tokenizer: &Tokenizer) -> Result<Self> {
        let rendered = render(checkpoint).context("cannot use the chat template")?;
        let cut = || {
            let (first, rest) = rendered.split_once(SYSTEM)?;
            let (second, rest) = rest.split_once(USER)?;
            let (fourth, third) = rest.split_once(ANSWER)?.1.split_once(USER)?;
            Some([first, second, third, fourth])
        };
        let parts = cut().context("the chat template has no system message before the user's")?;
        let [before_system, before_user, before_answer, after_answer] = tokenizer.trusted(parts)?;
        Ok(Self { before_system, before_user, before_answer, after_answer })
    }
}

fn render(checkpoint: &Checkpoint) -> Result<String> {
    let config: Value = checkpoint.json("tokenizer_config.json")?;
    let source = match checkpoint.folder().join("chat_template.jinja") {
        file if file.exists() => std::fs::read_to_string(file)?,
        _ => config["chat_template"]
            .as_str()
            .context("there is none; use an instruction-tuned model")?
            .to_owned(),
    };
    // The settings under which transformers renders.
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| {
        Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    let token =
        |name: &str| config[name].as_str().or(config[name]["content"].as_str()).unwrap_or_default();
    let turns = [("system", SYSTEM), ("user", USER), ("assistant", ANSWER), ("user", USER)];
    let variables = context! {
        messages => turns.map(|(role, content)| context! { role, content }),
        add_generation_prompt => true,
        bos_token => token("bos_token"),
        eos_token => token("eos_token"),
    };
    Ok(environment.render_str(&source, variables)?)
}
