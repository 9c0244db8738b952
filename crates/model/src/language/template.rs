//! The checkpoint's chat template, reduced to the tokens that it puts around the messages.
//!
//! The template is rendered once, with placeholders. A tenant's text never passes through it.

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, context};
use serde::Serialize;
use serde_json::Value;

use crate::checkpoint::Checkpoint;
use crate::tokens::Tokenizer;

const SYSTEM: &str = "\u{e000}system\u{e000}";
const ANSWER: &str = "\u{e000}answer\u{e000}";
const USER: &str = "\u{e000}user\u{e000}";

#[derive(Serialize)]
pub struct ChatTemplate {
    pub before_system: Vec<u32>,
    pub before_user: Vec<u32>,
    /// Ends the user's turn and opens the assistant's. For a model that can think, it also says
    /// that there is no thinking.
    pub before_answer: Vec<u32>,
    /// The same for a turn before the last.
    pub before_earlier_answer: Vec<u32>,
    /// Ends the assistant's turn and opens the user's.
    pub after_answer: Vec<u32>,
}

impl ChatTemplate {
    pub fn load(checkpoint: &Checkpoint, tokenizer: &Tokenizer) -> Result<Self> {
        let rendered = render(checkpoint).context("cannot use the chat template")?;
        let cut = || {
            let (first, rest) = rendered.split_once(SYSTEM)?;
            let (second, rest) = rest.split_once(USER)?;
            let (third, rest) = rest.split_once(ANSWER)?;
            let (fourth, fifth) = rest.split_once(USER)?;
            Some([first, second, third, fourth, fifth])
        };
        let parts = cut().context("the chat template has no system message before the user's")?;
        let [before_system, before_user, before_earlier_answer, after_answer, before_answer] =
            tokenizer.trusted(parts)?;
        Ok(Self { before_system, before_user, before_answer, before_earlier_answer, after_answer })
    }

    /// The token with which the model ends its answer.
    pub fn end_of_turn(&self, tokenizer: &Tokenizer) -> Result<u32> {
        let controls = Vec::from_iter(tokenizer.controls());
        let end = self.after_answer.iter().find(|token| controls.contains(token));
        end.copied().context("the chat template has no token that ends a turn")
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
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| {
        Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    // Llama 3.2 writes today's date if there is a `strftime_now`, which would change every vector
    // overnight. Without one, it writes a fixed date.
    let token =
        |name: &str| config[name].as_str().or(config[name]["content"].as_str()).unwrap_or_default();
    let turns = [("system", SYSTEM), ("user", USER), ("assistant", ANSWER), ("user", USER)];
    let variables = context! {
        messages => turns.map(|(role, content)| context! { role, content }),
        add_generation_prompt => true,
        enable_thinking => false,
        bos_token => token("bos_token"),
        eos_token => token("eos_token"),
    };
    Ok(environment.render_str(&source, variables)?)
}
