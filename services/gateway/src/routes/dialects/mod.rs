//! Other APIs' ways to ask several questions about one state. Each is only translated.

mod envelope;
pub(super) mod openai;
pub(super) mod systemone;

use std::collections::HashSet;
use std::time::Duration;

use dyad_domain::limits::{ACTIONS, LOGGED_STATE_BYTES, QUESTIONS, check_entries, check_size};
use dyad_domain::{
    ActionSpec, AdapterId, Decision, DecisionId, DefinitionSpec, Effort, Error, ErrorKind, Inline,
    Kind, Result, Source, State, TenantId,
};
pub(super) use envelope::envelope;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Gateway;
use crate::decide::{Item, Question, Request};

/// The name under which every answer is given, whichever was asked for.
const MODEL: &str = "dyad";
/// TypeSafe's SDKs give up after 10 s.
const DEADLINE_MS: u32 = 9_000;

/// Dyad's own options, which the SDKs can send as extra fields.
#[derive(Deserialize, ToSchema)]
pub(super) struct Extras {
    x_effort: Option<Effort>,
    #[schema(default = 9000)]
    x_deadline_ms: Option<u32>,
    x_truncate: Option<bool>,
    x_source: Option<Source>,
}

/// What Dyad adds to each answer.
#[derive(Serialize, ToSchema)]
pub(super) struct Additions {
    x_decision_id: DecisionId,
    x_abstain: bool,
    x_effort: Effort,
    /// The language model was left out, because it would have missed the deadline.
    x_hurried: bool,
    x_truncated: bool,
    x_adapter: Option<AdapterId>,
    /// At `think`.
    #[serde(skip_serializing_if = "Option::is_none")]
    x_reasoning: Option<String>,
}

/// A question in the terms that the dialects share.
struct Asked {
    /// What feedback calls it.
    name: String,
    /// Where it stood in the request.
    field: String,
    kind: Kind,
    instructions: String,
    /// Each one's name and description. A `noul` has `yes` and `no`.
    options: Vec<(String, String)>,
}

struct Answer {
    /// The place of the action among the options.
    choice: usize,
    /// In the order of the options.
    probabilities: Vec<f64>,
    confidence: f64,
    score: f64,
    additions: Additions,
}

struct Answers {
    /// An earlier request's, if this one repeats it.
    request_id: Uuid,
    answers: Vec<Answer>,
    tokens: usize,
}

struct Call {
    tenant: TenantId,
    request_id: Uuid,
    idempotency_key: Option<String>,
    state: State,
    questions: Vec<Asked>,
    extras: Extras,
}

fn unsupported(field: impl Into<String>, what: &str) -> Error {
    let detail = format!("Dyad reads text and JSON only, so it cannot take {what}.");
    Error::new(ErrorKind::Unsupported, detail).at(field)
}

/// From how many options each question has.
fn check_questions(options: impl ExactSizeIterator<Item = usize>) -> Result<()> {
    check_entries("questions", options.len(), QUESTIONS)?;
    check_size("questions", options.sum(), ACTIONS, "options in all")
}

impl Call {
    async fn answer(self, gateway: &Gateway) -> Result<Answers> {
        let Self { tenant, request_id, idempotency_key, mut state, questions, extras } = self;
        let (logged, unit) =
            (state.0.as_str().len() * questions.len(), "bytes times the questions");
        check_size("state", logged, LOGGED_STATE_BYTES, unit)?;
        // The questions may carry all that there is to know.
        if state.0.to_lines().is_empty() {
            state = State(serde_json::json!("(empty)").into());
        }
        let (mut inline, mut names) = (Vec::new(), Vec::new());
        for asked in &questions {
            let (question, own) = asked.translate().map_err(|error| {
                Error::invalid(&asked.field, format!("In `{:.255}`: {}", asked.name, error.detail))
            })?;
            let id = DecisionId::of_answer(request_id, &asked.name);
            inline.push(Question::Inline(question, Some(id)));
            names.push(own);
        }
        let request = Request {
            questions: inline,
            items: vec![Item { state, external_id: None, incumbent: None, index: None }],
            effort: extras.x_effort.unwrap_or_default(),
            top_k: Some(usize::MAX),
            truncate: extras.x_truncate.unwrap_or_default(),
            source: extras.x_source.unwrap_or_default(),
            deadline: Some(Duration::from_millis(
                extras.x_deadline_ms.unwrap_or(DEADLINE_MS).into(),
            )),
            idempotency_key,
            ..Request::default()
        };
        let outcome = gateway.decide(tenant, &request).await?;
        Ok(Answers {
            request_id: outcome.decisions[0].id.request(&questions[0].name),
            answers: outcome.decisions.iter().zip(names).map(Answer::new).collect(),
            tokens: outcome.tokens,
        })
    }
}

impl Asked {
    /// Also returns each option's name as an action.
    fn translate(&self) -> Result<(Inline, Vec<String>)> {
        let mut taken = HashSet::new();
        let actions = self.options.iter().enumerate().map(|(index, (option, text))| {
            let mut name = Inline::action_name(option);
            // Two levels may have one label, and `true` is another value than "true".
            if !taken.insert(name.clone()) {
                name = Inline::action_name(&format!("{option} #{index}"));
            }
            let description =
                if name == *option { text.clone() } else { format!("{option} {text}") };
            ActionSpec { name, description: Some(description), ..Default::default() }
        });
        let actions = Vec::from_iter(actions);
        let names = actions.iter().map(|action| action.name.clone()).collect();
        let (description, kind) = (Some(self.instructions.clone()), Some(self.kind));
        Ok((
            Inline::new(DefinitionSpec { description, kind, actions, ..Default::default() })?,
            names,
        ))
    }
}

impl Answer {
    fn new((decision, names): (&Decision, Vec<String>)) -> Self {
        let probability = |name| decision.probabilities.get(name).copied().unwrap_or_default();
        Self {
            choice: names.iter().position(|name| *name == decision.action).unwrap_or_default(),
            probabilities: names.iter().map(probability).collect(),
            confidence: decision.confidence,
            score: decision.score.unwrap_or_default(),
            additions: Additions {
                x_decision_id: decision.id,
                x_abstain: decision.abstain,
                x_effort: decision.effort,
                x_hurried: decision.hurried,
                x_truncated: decision.truncated,
                x_adapter: decision.adapter,
                x_reasoning: decision.writings.reasoning.clone(),
            },
        }
    }
}
