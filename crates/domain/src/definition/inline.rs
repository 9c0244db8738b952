//! A question that comes whole with its request. It is known by its content, so the same question
//! always belongs to the same environment, even before feedback has created that.

use std::sync::Arc;

use super::{Definition, DefinitionSpec, Kind, Retrain};
use crate::limits::{NAME_BYTES, check_name};
use crate::{ActionId, Digest, EnvironmentId, EnvironmentName, JobSettings, Result};

/// A caller of a dialect cannot start jobs, so they start themselves.
const RETRAIN_AFTER: u32 = 50;

#[derive(Clone, Debug)]
pub struct Inline {
    pub definition: Arc<Definition>,
    pub digest: Digest,
    /// Of the definition as JSON.
    pub bytes: usize,
}

impl Inline {
    pub const NAME_PREFIX: &str = "question-";

    pub fn new(spec: DefinitionSpec) -> Result<Self> {
        let mut definition = spec.resolve(None, &[])?;
        if definition.kind != Kind::Score {
            definition.actions.sort_by(|a, b| a.name.cmp(&b.name));
        }
        for action in &mut definition.actions {
            action.id = ActionId::of_inline(&action.name);
        }
        let job = JobSettings::default();
        definition.retrain =
            Some(Retrain { after_feedback: Some(RETRAIN_AFTER), every_seconds: None, job });
        Ok(definition.into())
    }

    /// The action's name for a dialect's option, which may be any text, such as a paragraph.
    pub fn action_name(option: &str) -> String {
        if check_name("", option).is_ok() && option.trim() == option {
            return option.into();
        }
        let start =
            option[..option.floor_char_boundary(NAME_BYTES / 4)].replace(char::is_control, " ");
        format!("{start} #{:.8}", Digest::of(option).to_string())
    }

    pub fn environment(&self) -> EnvironmentId {
        EnvironmentId::derive(&self.digest)
    }

    pub fn name(&self) -> EnvironmentName {
        let name = format!("{}{:.20}", Self::NAME_PREFIX, self.digest.to_string());
        name.try_into().expect("a valid name")
    }

    /// Whether the environment, which may have been edited, still gives this question's answers.
    pub fn is_answered_by(&self, edited: &Definition) -> bool {
        let ordered = self.definition.kind == Kind::Score;
        let [ours, theirs] = [&*self.definition, edited].map(|definition| {
            let mut names = Vec::from_iter(definition.actions.iter().map(|action| &action.name));
            names.sort_by_key(|name| (!ordered).then_some(*name));
            (definition.kind, names)
        });
        ours == theirs
    }
}

impl From<Definition> for Inline {
    fn from(definition: Definition) -> Self {
        let json = serde_json::to_vec(&definition).expect("a definition is plain data");
        Self {
            digest: Digest::of_bytes(&json),
            bytes: json.len(),
            definition: Arc::new(definition),
        }
    }
}
