use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use utoipa::ToSchema;

use super::{Action, DefaultReward, Definition, Kind, Retrain, identity, learning};
use crate::limits::{self, check_name, check_size};
use crate::{ActionId, AnyJson, DEFAULT_BACKBONE, Error, Result};

/// An environment as a tenant writes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DefinitionSpec {
    /// What is being decided. In a `noul` environment, the question.
    pub description: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    /// The share of decisions that take an allowed action at random. The default is 0.
    #[schema(minimum = 0, maximum = 1)]
    pub exploration: Option<f64>,
    /// Whether a decision may say that no action fits. The default is true.
    pub abstain: Option<bool>,
    /// Also abstain wherever that is needed for this share of the other answers to be right.
    #[schema(exclusive_minimum = 0, exclusive_maximum = 1)]
    pub target_precision: Option<f64>,
    /// The worst and the best reward. The default is 0 and 1.
    pub reward_range: Option<[f64; 2]>,
    pub default_reward: Option<DefaultReward>,
    pub retrain: Option<Retrain>,
    /// One of the names that `GET /v1/backbones` lists. The default is `default`.
    pub backbone: Option<String>,
    /// Lets `effort: auto` think when its confidence is below this.
    #[schema(minimum = 0, maximum = 1)]
    pub think_below: Option<f64>,
    /// A `noul` or an `agent` may leave these out.
    #[serde(default)]
    pub actions: Vec<ActionSpec>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ActionSpec {
    /// The id of an existing action, to rename it.
    pub id: Option<ActionId>,
    pub name: String,
    pub description: Option<String>,
    /// A JSON Schema, as in an MCP tool.
    #[schema(value_type = Option<Object>)]
    pub parameters: Option<AnyJson>,
    /// States for which this action is right.
    pub examples: Option<Vec<String>>,
    /// The names of removed actions whose labels this one takes over.
    pub merges: Option<Vec<String>>,
    /// As Dyad gave them. They are kept if this is left out.
    pub former_ids: Option<Vec<ActionId>>,
}

impl DefinitionSpec {
    /// Checks the definition and gives each action its id. `known` has every action that the
    /// environment ever had under its last name, the most recently seen first.
    pub fn resolve(
        mut self,
        previous: Option<&Definition>,
        known: &[(ActionId, String)],
    ) -> Result<Definition> {
        let kind = self.kind.unwrap_or_default();
        if kind == Kind::Noul && self.actions.is_empty() {
            self.actions = ["yes", "no"]
                .map(|name| ActionSpec { name: name.into(), ..Default::default() })
                .into();
        }
        for action in &mut self.actions {
            action.description.take_if(|text| text.trim().is_empty());
        }
        if previous.is_some_and(|old| (old.kind == Kind::Agent) != (kind == Kind::Agent)) {
            let detail =
                "An environment cannot become an `agent`, or stop being one. Make a new one.";
            return Err(Error::invalid("type", detail));
        }
        self.check()?;
        let previous = previous.map_or(&[][..], |previous| &previous.actions);
        let ids = identity::assign(&self.actions, previous, known)?;
        let former = identity::former_ids(&self.actions, &ids, previous, known)?;
        let actions =
            self.actions.into_iter().zip(ids).zip(former).map(|((spec, id), former_ids)| {
                let ActionSpec { name, description, parameters, examples, .. } = spec;
                let examples = examples.unwrap_or_default();
                Action { id, name, description, parameters, examples, former_ids }
            });
        Ok(Definition {
            description: self.description.unwrap_or_default(),
            kind,
            exploration: self.exploration.unwrap_or(0.0),
            abstain: self.abstain.unwrap_or(true),
            target_precision: self.target_precision,
            reward_range: self.reward_range,
            default_reward: self.default_reward,
            retrain: self.retrain,
            backbone: self.backbone.filter(|name| name != DEFAULT_BACKBONE),
            think_below: self.think_below,
            actions: actions.collect(),
        })
    }

    /// What makes another environment, now defined by `target`, a copy of `source`.
    pub fn copy_of(source: &Definition, target: Option<&Definition>) -> Self {
        let mut copies = target.map(Definition::positions_by_id).unwrap_or_default();
        let by_name: HashMap<_, _> =
            target.iter().flat_map(|target| &target.actions).map(|a| (&a.name, a)).collect();
        let mut taken = HashSet::new();
        let actions = source.actions.iter().map(|action| {
            let copy =
                copies.remove(&action.id).zip(target).map(|(at, target)| &target.actions[at]);
            let copy = copy.filter(|copy| taken.insert(copy.id));
            let known = copy.or(by_name.get(&action.name).copied());
            let kept = known.into_iter().flat_map(|known| known.former_ids.iter().copied());
            ActionSpec {
                id: copy.map(|copy| copy.id),
                name: action.name.clone(),
                description: action.description.clone(),
                parameters: action.parameters.clone(),
                examples: Some(action.examples.clone()),
                merges: None,
                former_ids: Some(action.ids().chain(kept).collect()),
            }
        });
        Self { actions: actions.collect(), ..Self::rules_of(source) }
    }

    /// All of `source` but its actions.
    pub fn rules_of(source: &Definition) -> Self {
        Self {
            actions: Vec::new(),
            description: Some(source.description.clone()),
            kind: Some(source.kind),
            exploration: Some(source.exploration),
            abstain: Some(source.abstain),
            target_precision: source.target_precision,
            reward_range: source.reward_range,
            default_reward: source.default_reward,
            retrain: source.retrain,
            backbone: source.backbone.clone(),
            think_below: source.think_below,
        }
    }

    fn check(&self) -> Result<()> {
        let description = self.description.as_deref().unwrap_or_default();
        check_size(
            "description",
            description.len(),
            limits::ENVIRONMENT_DESCRIPTION_BYTES,
            "bytes",
        )?;
        for (field, share) in [("exploration", self.exploration), ("think_below", self.think_below)]
        {
            if share.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
                return Err(Error::invalid(field, format!("`{field}` must be between 0 and 1.")));
            }
        }
        learning::check(self)?;
        if self.kind == Some(Kind::Agent) {
            self.check_agent()?;
        } else if self.actions.is_empty() {
            return Err(Error::invalid("actions", "`actions` is empty. List at least one action."));
        }
        check_size("actions", self.actions.len(), limits::ACTIONS, "entries")?;

        let mut names = HashMap::new();
        for (index, action) in self.actions.iter().enumerate() {
            action.check(index)?;
            if let Some(first) = names.insert(action.name.trim(), index) {
                let detail = format!(
                    "`{}` is also the name of `actions[{first}]`. Rename or remove one.",
                    action.name
                );
                return Err(Error::invalid(format!("actions[{index}].name"), detail));
            }
        }
        if self.kind == Some(Kind::Noul) {
            if description.trim().is_empty() {
                return Err(Error::invalid(
                    "description",
                    "A `noul` environment needs its question as `description`.",
                ));
            }
            // The answers' descriptions are part of the question.
            let meanings = self.actions.iter().filter_map(|action| action.description.as_deref());
            let size = description.len() + meanings.map(str::len).sum::<usize>();
            check_size(
                "description",
                size,
                limits::ENVIRONMENT_DESCRIPTION_BYTES,
                "bytes with those of its actions",
            )?;
            if self.actions.len() != 2
                || self.actions.iter().any(|a| a.name != "yes" && a.name != "no")
            {
                return Err(Error::invalid(
                    "actions",
                    "The actions of a `noul` environment must be `yes` and `no`.",
                ));
            }
        }
        Ok(())
    }

    fn check_agent(&self) -> Result<()> {
        let given = [
            ("exploration", self.exploration.is_some_and(|share| share > 0.0)),
            ("target_precision", self.target_precision.is_some()),
            ("default_reward", self.default_reward.is_some()),
            ("think_below", self.think_below.is_some()),
        ];
        match given.iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => {
                Err(Error::invalid(*field, format!("An `agent` takes no `{field}`.")))
            }
            None => Ok(()),
        }
    }
}

impl ActionSpec {
    fn check(&self, index: usize) -> Result<()> {
        let field = |name: &str| format!("actions[{index}].{name}");
        check_name(&field("name"), &self.name)?;
        if let Some(description) = &self.description {
            check_size(
                &field("description"),
                description.len(),
                limits::ACTION_TEXT_BYTES,
                "bytes",
            )?;
        }
        if let Some(parameters) = &self.parameters {
            if !parameters.as_str().starts_with('{') {
                return Err(Error::invalid(
                    field("parameters"),
                    "`parameters` must be a JSON Schema object.",
                ));
            }
            check_size(
                &field("parameters"),
                parameters.as_str().len(),
                limits::PARAMETERS_BYTES,
                "bytes",
            )?;
        }
        let former = self.former_ids.as_ref().map_or(0, Vec::len);
        check_size(&field("former_ids"), former, limits::ACTIONS, "entries")?;
        let examples = self.examples.as_deref().unwrap_or_default();
        check_size(&field("examples"), examples.len(), limits::EXAMPLES, "entries")?;
        for (position, example) in examples.iter().enumerate() {
            let field = field(&format!("examples[{position}]"));
            if example.trim().is_empty() {
                return Err(Error::invalid(&field, format!("`{field}` is empty. Remove it.")));
            }
            check_size(&field, example.len(), limits::ACTION_TEXT_BYTES, "bytes")?;
        }
        Ok(())
    }
}
