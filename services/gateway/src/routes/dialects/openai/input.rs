//! OpenAI's input: text, or a conversation with tool calls.

use dyad_domain::{AnyJson, Result};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::routes::dialects::unsupported;

#[derive(Deserialize, ToSchema)]
#[serde(
    untagged,
    expecting = "expected a string, or a list of messages, tool calls and tool outputs"
)]
pub(super) enum Input {
    Text(String),
    Items(Vec<InputItem>),
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum InputItem {
    Message {
        role: String,
        content: Content,
    },
    Call {
        name: String,
        #[serde(alias = "input")]
        arguments: String,
    },
    Output {
        output: Content,
    },
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a string, or a list of text and JSON parts")]
pub(super) enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Part {
    #[serde(alias = "output_text")]
    InputText {
        text: String,
    },
    Refusal {
        refusal: String,
    },
    InputJson {
        #[schema(value_type = Value)]
        data: AnyJson,
    },
    InputImage {},
}

impl Input {
    pub(super) fn text(&self) -> Result<String> {
        let items = match self {
            Self::Text(text) => return Ok(text.clone()),
            Self::Items(items) => items,
        };
        let lines = items.iter().map(|item| match item {
            // So that it gets the answer that the same text gets as a string.
            InputItem::Message { role, content } if role == "user" && items.len() == 1 => {
                content.text("input")
            }
            InputItem::Message { role, content } => {
                Ok(format!("{role}: {}", content.text("input")?))
            }
            InputItem::Call { name, arguments } => Ok(format!("tool call: {name}({arguments})")),
            InputItem::Output { output } => Ok(format!("tool output: {}", output.text("input")?)),
        });
        Ok(lines.collect::<Result<Vec<_>>>()?.join("\n"))
    }
}

impl Content {
    pub(super) fn text(&self, field: &str) -> Result<String> {
        let parts = match self {
            Self::Text(text) => return Ok(text.clone()),
            Self::Parts(parts) => parts,
        };
        let texts = parts.iter().map(|part| match part {
            Part::InputText { text } | Part::Refusal { refusal: text } => Ok(text.clone()),
            Part::InputJson { data } => Ok(data.to_lines()),
            Part::InputImage {} => Err(unsupported(field, "images")),
        });
        Ok(texts.collect::<Result<Vec<_>>>()?.join("\n"))
    }
}
