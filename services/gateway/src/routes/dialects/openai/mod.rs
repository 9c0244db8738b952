//! OpenAI's Decisions.

mod input;

use std::collections::HashSet;

use axum::Extension;
use axum::http::StatusCode;
use dyad_domain::limits::DIALECT_BODY_BYTES;
use dyad_domain::{Error, ErrorKind, Kind, Result, State};
use dyad_service::{Json, Problem};
use input::{Content, Input};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::envelope::{RequestId, WithId};
use super::{Additions, Answer, Asked, Call, Extras, MODEL, check_questions};
use crate::auth::{DECIDE, Tenant};
use crate::headers::IdempotencyKey;
use crate::routes::Shared;

/// Any `model` is accepted, and unknown fields are ignored.
#[derive(Deserialize, ToSchema)]
pub(in crate::routes) struct OpenAiRequest {
    input: Input,
    questions: Vec<OpenAiQuestion>,
    #[serde(flatten)]
    extras: Extras,
}

#[derive(Deserialize, ToSchema)]
struct OpenAiQuestion {
    /// Feedback calls a question without one, or with a repeated one, `#` and its place from 0.
    name: Option<String>,
    instructions: Content,
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Options {
    Predicate {},
    Choice { choices: Vec<Choice> },
    Score { levels: Vec<Level> },
}

#[derive(Deserialize, ToSchema)]
struct Choice {
    value: ChoiceValue,
    description: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a string or a boolean")]
enum ChoiceValue {
    Text(String),
    Truth(bool),
}

#[derive(Deserialize, ToSchema)]
struct Level {
    label: String,
    description: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::routes) struct OpenAiResponse {
    model: &'static str,
    answers: Vec<OpenAiAnswer>,
    #[schema(value_type = Object)]
    usage: Value,
}

#[derive(Serialize, ToSchema)]
struct OpenAiAnswer {
    name: Option<String>,
    #[serde(flatten)]
    verdict: OpenAiVerdict,
    #[serde(flatten)]
    additions: Additions,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum OpenAiVerdict {
    Predicate { probability: f64 },
    Choice { choice: ChoiceValue, confidence: f64, probabilities: Vec<ChoiceProbability> },
    Score { score: f64, confidence: f64, probabilities: Vec<LevelProbability> },
}

#[derive(Serialize, ToSchema)]
struct ChoiceProbability {
    value: ChoiceValue,
    probability: f64,
}

#[derive(Serialize, ToSchema)]
struct LevelProbability {
    value: usize,
    label: String,
    probability: f64,
}

impl OpenAiQuestion {
    fn translate(&self, index: usize, name: String) -> Result<Asked> {
        let field = format!("questions[{index}]");
        let option =
            |name: &str, text: &Option<String>| (name.into(), text.clone().unwrap_or_default());
        let (kind, options): (_, Vec<_>) = match &self.options {
            Options::Predicate {} => (Kind::Noul, vec![option("yes", &None), option("no", &None)]),
            Options::Choice { choices } => {
                if HashSet::<_>::from_iter(choices.iter().map(|own| &own.value)).len()
                    < choices.len()
                {
                    return Err(Error::invalid(field, "Two `choices` have the same `value`."));
                }
                let options = choices.iter().map(|Choice { value, description }| match value {
                    ChoiceValue::Text(text) => option(text, description),
                    ChoiceValue::Truth(truth) => option(&truth.to_string(), description),
                });
                (Kind::Choice, options.collect())
            }
            Options::Score { levels } => (
                Kind::Score,
                levels.iter().map(|own| option(&own.label, &own.description)).collect(),
            ),
        };
        if options.is_empty() {
            return Err(Error::invalid(field, "Give at least one of `choices` or `levels`."));
        }
        Ok(Asked { name, instructions: self.instructions.text(&field)?, field, kind, options })
    }

    fn present(self, answer: Answer) -> OpenAiAnswer {
        let Answer { choice, probabilities, confidence, score, additions } = answer;
        let verdict = match self.options {
            Options::Predicate {} => OpenAiVerdict::Predicate { probability: probabilities[0] },
            Options::Choice { choices } => OpenAiVerdict::Choice {
                choice: choices[choice].value.clone(),
                confidence,
                probabilities: (choices.into_iter().zip(probabilities))
                    .map(|(Choice { value, .. }, probability)| ChoiceProbability {
                        value,
                        probability,
                    })
                    .collect(),
            },
            Options::Score { levels } => OpenAiVerdict::Score {
                score,
                confidence,
                probabilities: (levels.into_iter().zip(probabilities).enumerate())
                    .map(|(value, (Level { label, .. }, probability))| LevelProbability {
                        value,
                        label,
                        probability,
                    })
                    .collect(),
            },
        };
        OpenAiAnswer { name: self.name, verdict, additions }
    }
}

/// Answer questions about an input, as OpenAI's Decisions API does
///
/// Errors have OpenAI's shape. Feedback takes the `x-request-id` and a question's name.
#[utoipa::path(
    post, path = "/v1/decisions", tag = "dialects",
    params(("Idempotency-Key" = Option<String>, Header)),
    request_body = OpenAiRequest, responses((status = OK, body = OpenAiResponse)),
)]
pub(in crate::routes) async fn openai_decisions(
    gateway: Shared,
    Tenant(tenant): Tenant<DECIDE>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    Json(body): Json<OpenAiRequest, DIALECT_BODY_BYTES>,
) -> Result<WithId<OpenAiResponse>, Problem> {
    let OpenAiRequest { input, questions: given, extras } = body;
    check_questions(given.iter().map(|question| match &question.options {
        Options::Predicate {} => 2,
        Options::Choice { choices } => choices.len(),
        Options::Score { levels } => levels.len(),
    }))?;
    let (state, mut taken) = (State(Value::from(input.text()?).into()), HashSet::new());
    let questions = given.iter().enumerate().map(|(index, question)| {
        let mut names = question.name.clone().into_iter().chain([format!("#{index}")]);
        let name = names.find(|name| taken.insert(name.clone())).ok_or_else(|| {
            Error::invalid(format!("questions[{index}]"), "Give this question a name of its own.")
        })?;
        question.translate(index, name)
    });
    let questions = questions.collect::<Result<_>>()?;
    let call = Call { tenant, request_id, idempotency_key, state, questions, extras };
    let reply = call.answer(&gateway).await?;
    let answers = given.into_iter().zip(reply.answers).map(|(own, answer)| own.present(answer));
    let usage = json!({
        "input_tokens": reply.tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 0,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.tokens,
    });
    let response = OpenAiResponse { model: MODEL, answers: answers.collect(), usage };
    Ok((Extension(RequestId(reply.request_id)), axum::Json(response)))
}

pub(in crate::routes) fn error(error: &Error, status: StatusCode) -> (StatusCode, Value) {
    let status =
        if status == StatusCode::UNPROCESSABLE_ENTITY { StatusCode::BAD_REQUEST } else { status };
    let code = match error.kind {
        ErrorKind::Unauthenticated => Some("invalid_api_key"),
        ErrorKind::TooManyTokens => Some("context_length_exceeded"),
        ErrorKind::Overloaded => Some("rate_limit_exceeded"),
        ErrorKind::OverLimit => Some("insufficient_quota"),
        _ => None,
    };
    let kind = if status.is_server_error() { "server_error" } else { "invalid_request_error" };
    let body = json!({"message": error.detail, "type": kind, "param": error.field, "code": code});
    (status, json!({"error": body}))
}
