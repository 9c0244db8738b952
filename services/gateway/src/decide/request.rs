use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{Pin, StateText};
use dyad_domain::limits::{METADATA_BYTES, WRITTEN_TOKENS, check_name, check_size};
use dyad_domain::{
    AnyJson, DecisionId, Effort, EnvironmentName, Error, Inline, Result, Source, State,
};
use futures::channel::mpsc::UnboundedSender;
use serde::{Serialize, Serializer};

/// One or more states to decide on, or one state and several questions, whichever route they came
/// by. Its decisions are in the order of the questions, and then of the states.
#[derive(Default, Serialize)]
pub(crate) struct Request {
    pub(crate) questions: Vec<Question>,
    pub(crate) items: Vec<Item>,
    pub(crate) allowed: Option<Vec<String>>,
    pub(crate) effort: Effort,
    pub(crate) top_k: Option<usize>,
    pub(crate) truncate: bool,
    pub(crate) metadata: Option<AnyJson>,
    pub(crate) source: Source,
    pub(crate) pin: Pin,
    pub(crate) several: bool,
    pub(crate) deadline: Option<Duration>,
    pub(crate) idempotency_key: Option<String>,
    /// Left out of the request's digest where it asks for nothing.
    #[serde(skip_serializing_if = "Writing::is_usual")]
    pub(crate) writing: Writing,
    /// Gets the reasoning as it is written.
    #[serde(skip)]
    pub(crate) listener: Option<UnboundedSender<String>>,
}

/// What the language model may write.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Writing {
    pub(crate) reasoning_tokens: Option<usize>,
    pub(crate) arguments: bool,
    pub(crate) argument_tokens: Option<usize>,
}

impl Writing {
    fn is_usual(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn reasoning_budget(&self) -> usize {
        self.reasoning_tokens.unwrap_or(128)
    }

    pub(crate) fn argument_budget(&self) -> usize {
        self.argument_tokens.unwrap_or(256)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let budgets = [
            ("reasoning_tokens", self.reasoning_budget()),
            ("argument_tokens", self.argument_budget()),
        ];
        match budgets.iter().find(|(_, budget)| !(1..=WRITTEN_TOKENS).contains(budget)) {
            Some((field, _)) => Err(Error::invalid(
                *field,
                format!("`{field}` must be between 1 and {WRITTEN_TOKENS}."),
            )),
            None => Ok(()),
        }
    }
}

#[derive(Serialize)]
pub(crate) enum Question {
    Environment(EnvironmentName),
    /// With the id that its decision must have, if it must.
    Inline(#[serde(serialize_with = "by_digest")] Inline, #[serde(skip)] Option<DecisionId>),
}

fn by_digest<S: Serializer>(inline: &Inline, writer: S) -> Result<S::Ok, S::Error> {
    inline.digest.serialize(writer)
}

#[derive(Serialize)]
pub(crate) struct Item {
    pub(crate) state: State,
    pub(crate) external_id: Option<String>,
    pub(crate) incumbent: Option<String>,
    /// Its place in a batch.
    pub(crate) index: Option<usize>,
}

impl Item {
    /// Where one of its parts stood in the request, such as `state` or `states[3]`.
    pub(super) fn field(&self, part: &str) -> String {
        self.index.map_or_else(|| part.into(), |index| format!("{part}s[{index}]"))
    }
}

impl Request {
    /// Returns the states as the models read them, and the metadata as the log keeps it.
    pub(super) fn check(&self) -> Result<(Vec<StateText>, Option<Arc<str>>)> {
        if self.top_k == Some(0) {
            return Err(Error::invalid("top_k", "`top_k` must be at least 1."));
        }
        self.writing.check()?;
        let metadata = self.metadata.as_ref().map(|metadata| Arc::<str>::from(metadata.as_str()));
        check_size("metadata", metadata.as_deref().map_or(0, str::len), METADATA_BYTES, "bytes")?;

        let mut external_ids = HashSet::new();
        let texts = self.items.iter().map(|item| {
            if let Some(id) = &item.external_id {
                let field = item.field("external_id");
                check_name(&field, id)?;
                if !external_ids.insert(id) {
                    return Err(Error::invalid(
                        field,
                        format!("`{id}` is in the batch twice. Give each state its own."),
                    ));
                }
            }
            let field = item.field("state");
            Ok(StateText {
                text: item.state.text(&field)?,
                field,
                known: Default::default(),
                reasoning: None,
            })
        });
        Ok((texts.collect::<Result<_>>()?, metadata))
    }
}
