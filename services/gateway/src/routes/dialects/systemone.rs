//! TypeSafe's System One.

use axum::Extension;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use dyad_domain::limits::DIALECT_BODY_BYTES;
use dyad_domain::{AnyJson, Error, ErrorKind, Kind, Result, State};
use dyad_service::{Json, Problem};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::envelope::{RequestId, WithId};
use super::{Additions, Answer, Asked, Call, Extras, MODEL, check_questions, unsupported};
use crate::auth::{ANY, DECIDE, Tenant, Within};
use crate::headers::IdempotencyKey;
use crate::routes::Shared;

const RELEASE_DATE: &str = "2027-01-04";
const RELEASE_SECONDS: u64 = 1_799_020_800;
const ALIASES: [&str; 4] = [MODEL, "jev-latest", "jev-preview", "gpt-6-luna"];

/// Any `model` is accepted, and unknown fields are ignored.
#[derive(Deserialize, ToSchema)]
pub(in crate::routes) struct SystemOneRequest {
    state: State,
    questions: IndexMap<String, SystemOneQuestion>,
    /// Refused: Dyad reads no images.
    #[schema(value_type = Option<Object>)]
    assets: Option<IndexMap<String, serde::de::IgnoredAny>>,
    #[serde(flatten)]
    extras: Extras,
}

/// Instructions and descriptions may be text, objects, arrays or null.
#[derive(Deserialize, ToSchema)]
pub(in crate::routes) struct SystemOneQuestion {
    #[schema(value_type = Option<Value>)]
    instructions: Option<AnyJson>,
    #[serde(flatten)]
    criteria: Criteria,
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Criteria {
    Choice {
        #[schema(value_type = Object)]
        criteria: IndexMap<String, AnyJson>,
    },
    Score {
        #[schema(value_type = Vec<Value>)]
        criteria: Vec<AnyJson>,
    },
    Noul {
        /// What `true` and `false` mean.
        #[schema(value_type = Option<Object>)]
        criteria: Option<IndexMap<String, AnyJson>>,
    },
    Box {},
}

#[derive(Serialize, ToSchema)]
pub(in crate::routes) struct SystemOneResponse {
    model: &'static str,
    answers: IndexMap<String, SystemOneAnswer>,
    usage: SystemOneUsage,
}

#[derive(Serialize, ToSchema)]
struct SystemOneUsage {
    input_tokens: usize,
    output_tokens: usize,
}

#[derive(Serialize, ToSchema)]
struct SystemOneAnswer {
    #[serde(flatten)]
    verdict: SystemOneVerdict,
    #[serde(flatten)]
    additions: Additions,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum SystemOneVerdict {
    Choice {
        choice: String,
        probabilities: IndexMap<String, f64>,
        confidence: f64,
    },
    Score {
        score: f64,
        #[schema(value_type = Object)]
        legend: IndexMap<String, AnyJson>,
        probabilities: IndexMap<String, f64>,
        confidence: f64,
    },
    Noul {
        noul: f64,
    },
}

impl SystemOneQuestion {
    fn translate(&self, name: &str) -> Result<Asked> {
        let field = format!("questions.{name}");
        let mut instructions =
            self.instructions.as_ref().map(AnyJson::to_lines).unwrap_or_default();
        let (kind, options): (_, Vec<_>) = match &self.criteria {
            Criteria::Choice { criteria } => {
                let option = |(name, text): (&String, &AnyJson)| (name.clone(), text.to_lines());
                (Kind::Choice, criteria.iter().map(option).collect())
            }
            Criteria::Score { criteria } => {
                (Kind::Score, numbers().zip(criteria.iter().map(AnyJson::to_lines)).collect())
            }
            Criteria::Noul { criteria } => {
                let meaning = |side| Some(criteria.as_ref()?.get::<str>(side)?.to_lines());
                let sides = [("yes", "true"), ("no", "false")];
                let sides =
                    sides.map(|(name, side)| (name.into(), meaning(side).unwrap_or_default()));
                if instructions.is_empty() {
                    if sides.iter().all(|(_, meaning)| meaning.is_empty()) {
                        return Err(Error::invalid(
                            field,
                            "A `noul` needs `instructions` or `criteria`.",
                        ));
                    }
                    instructions = "Is the answer for this text Yes or No?".into();
                }
                (Kind::Noul, sides.into())
            }
            Criteria::Box {} => return Err(unsupported(field, "`box` questions")),
        };
        if options.is_empty() {
            return Err(Error::invalid(
                field + ".criteria",
                "`criteria` is empty. Give at least one.",
            ));
        }
        Ok(Asked { name: name.into(), field, kind, instructions, options })
    }

    fn present(self, answer: Answer) -> SystemOneAnswer {
        let Answer { choice, probabilities, confidence, score, additions } = answer;
        let verdict = match self.criteria {
            Criteria::Choice { criteria } => {
                let names = Vec::from_iter(criteria.into_keys());
                let choice = names[choice].clone();
                let probabilities = names.into_iter().zip(probabilities).collect();
                SystemOneVerdict::Choice { choice, probabilities, confidence }
            }
            Criteria::Score { criteria } => {
                // The Python SDK refuses a null in the legend.
                let shown = |level: AnyJson| {
                    if level.as_str() == "null" { json!("").into() } else { level }
                };
                let legend = numbers().zip(criteria.into_iter().map(shown)).collect();
                let probabilities = numbers().zip(probabilities).collect();
                SystemOneVerdict::Score { score, legend, probabilities, confidence }
            }
            Criteria::Noul { .. } | Criteria::Box {} => {
                SystemOneVerdict::Noul { noul: probabilities[0] }
            }
        };
        SystemOneAnswer { verdict, additions }
    }
}

fn numbers() -> impl Iterator<Item = String> {
    (0usize..).map(|level| level.to_string())
}

/// Answer questions about a state, as TypeSafe's System One does
///
/// Errors have System One's shapes. Feedback takes the `x-typesafe-request-id` and a question's name.
#[utoipa::path(
    post, path = "/v1/systemone", tag = "dialects",
    params(("Idempotency-Key" = Option<String>, Header)),
    request_body = SystemOneRequest, responses((status = OK, body = SystemOneResponse)),
)]
pub(in crate::routes) async fn system_one(
    gateway: Shared,
    Tenant(tenant): Tenant<DECIDE>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    headers: HeaderMap,
    body: Result<Json<SystemOneRequest, DIALECT_BODY_BYTES>, Problem>,
) -> Result<WithId<SystemOneResponse>, Problem> {
    // The SDKs send a form only to carry images.
    let form =
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"));
    if form || body.as_ref().is_ok_and(|body| body.0.assets.iter().flatten().next().is_some()) {
        return Err(unsupported("assets", "images").into());
    }
    let SystemOneRequest { state, questions: given, extras, .. } = body?.0;
    check_questions(given.values().map(|question| match &question.criteria {
        Criteria::Choice { criteria } => criteria.len(),
        Criteria::Score { criteria } => criteria.len(),
        Criteria::Noul { .. } | Criteria::Box {} => 2,
    }))?;
    let questions = given.iter().map(|(name, own)| own.translate(name)).collect::<Result<_>>()?;
    let call = Call { tenant, request_id, idempotency_key, state, questions, extras };
    let reply = call.answer(&gateway).await?;
    let answers = given.into_iter().zip(reply.answers);
    let answers = answers.map(|((name, own), answer)| (name, own.present(answer))).collect();
    let usage = SystemOneUsage { input_tokens: reply.tokens, output_tokens: 0 };
    let response = SystemOneResponse { model: MODEL, answers, usage };
    Ok((Extension(RequestId(reply.request_id)), axum::Json(response)))
}

/// List the model's names, for TypeSafe's clients and for OpenAI's
#[utoipa::path(get, path = "/v1/models", tag = "dialects", responses((status = OK, body = Object)))]
pub(in crate::routes) async fn list_models(_: Within<ANY>) -> axum::Json<Value> {
    let description = "This server's Dyad model. Every name gives the same answers.";
    axum::Json(json!({
        "models": ALIASES.map(|name| json!({"name": name, "description": description, "release_date": RELEASE_DATE})),
        "object": "list",
        "data": ALIASES.map(|id| json!({"id": id, "object": "model", "created": RELEASE_SECONDS, "owned_by": MODEL})),
    }))
}

pub(in crate::routes) fn error(error: &Error, status: StatusCode) -> (StatusCode, Value) {
    let (status, error_type) = match error.kind {
        ErrorKind::Malformed | ErrorKind::Invalid => {
            let path = error.field.iter().flat_map(|field| field.split('.'));
            let location = Vec::from_iter(["body"].into_iter().chain(path));
            let entry = json!({"loc": location, "msg": error.detail, "type": "value_error"});
            return (StatusCode::UNPROCESSABLE_ENTITY, json!({"detail": [entry]}));
        }
        ErrorKind::TooManyTokens => (StatusCode::BAD_REQUEST, "max_tokens_exceeded"),
        ErrorKind::Unsupported => (StatusCode::BAD_REQUEST, "api_usage_error"),
        ErrorKind::Unauthenticated | ErrorKind::Forbidden => (status, "authentication_error"),
        ErrorKind::Overloaded => (status, "rate_limit_error"),
        _ if status.is_server_error() => (status, "api_error"),
        _ => (status, "api_usage_error"),
    };
    // Some clients look for the message at the top.
    let detail = json!({"error_type": error_type, "message": error.detail});
    (status, json!({"detail": detail, "message": error.detail}))
}
