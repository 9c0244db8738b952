//! Making decisions.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::response::{IntoResponse, Response};
use dyad_domain::calls::Pin;
use dyad_domain::limits::{BATCH_STATES, check_entries};
use dyad_domain::{
    ActionSpec, AnyJson, Decision, DefinitionSpec, Effort, EnvironmentName, Error, Inline, Kind,
    Result, Source, State, TenantId,
};
use dyad_service::{Json, Path, Problem};
use serde::{Deserialize, Serialize};

use utoipa::ToSchema;

use super::{Shared, streaming};
use crate::Gateway;
use crate::admission::Attendance;
use crate::auth::{DECIDE, Reach, Tenant, Within};
use crate::decide::{Item, Question, Request, Writing};
use crate::headers::IdempotencyKey;

/// Declares a body with the options that both routes take. Serde's `flatten` would lose the
/// path of a field at fault.
macro_rules! with_options {
    (struct $name:ident { $($own:tt)* }) => {
        #[derive(Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $($own)*
            /// The names of the actions to choose from. The default is all.
            allowed: Option<Vec<String>>,
            effort: Option<Effort>,
            /// How many probabilities to list. The default is all, or 20 out of more than 255.
            #[schema(minimum = 1)]
            top_k: Option<usize>,
            /// Read only the beginning of a state that is too long, in place of refusing it.
            truncate: Option<bool>,
            /// The most tokens of reasoning, at `think`.
            #[schema(minimum = 1, maximum = 2048, default = 128)]
            reasoning_tokens: Option<usize>,
            /// Also write the action's arguments, under its `parameters`.
            arguments: Option<bool>,
            #[schema(minimum = 1, maximum = 2048, default = 256)]
            argument_tokens: Option<usize>,
            /// Any JSON, kept in the log.
            #[schema(value_type = Option<Value>)]
            metadata: Option<AnyJson>,
            source: Option<Source>,
            /// Decide with this version, in place of the served one.
            version: Option<i32>,
            /// Decide with this adapter, or with `none`, in place of the promoted one.
            adapter: Option<String>,
            /// Choose any number of actions, each with a chance of its own.
            several: Option<bool>,
            /// Leave the language model out, or refuse, rather than take longer than this.
            deadline_ms: Option<u32>,
            /// Decide between these, in place of the environment's own actions.
            actions: Option<Vec<ActionSpec>>,
            /// With `actions`: what is being decided. The default is the environment's.
            description: Option<String>,
            #[serde(rename = "type")]
            kind: Option<Kind>,
        }

        impl $name {
            async fn into_request(
                self,
                Place { gateway, tenant, reach, name }: Place<'_>,
                items: Vec<Item>,
                idempotency_key: Option<String>,
            ) -> Result<Request> {
                self.actions.as_ref().map(|_| reach.check(None)).transpose()?;
                let pin = Pin::new(self.version, self.adapter)?;
                let given = Given { actions: self.actions, description: self.description, kind: self.kind };
                let question = given.into_question(gateway, tenant, name, pin).await?;
                if matches!(question, Question::Inline(..)) && items[0].external_id.is_some() {
                    let detail = "Inline actions have no environment to keep an `external_id` in. Use an `Idempotency-Key`.";
                    return Err(Error::invalid("external_id", detail));
                }
                Ok(Request {
                    questions: vec![question],
                    items,
                    allowed: self.allowed,
                    effort: self.effort.unwrap_or_default(),
                    top_k: self.top_k,
                    truncate: self.truncate.unwrap_or_default(),
                    metadata: self.metadata,
                    source: self.source.unwrap_or_default(),
                    pin,
                    several: self.several.unwrap_or_default(),
                    deadline: self.deadline_ms.map(|ms| Duration::from_millis(ms.into())),
                    idempotency_key,
                    writing: Writing {
                        reasoning_tokens: self.reasoning_tokens,
                        arguments: self.arguments.unwrap_or_default(),
                        argument_tokens: self.argument_tokens,
                    },
                    listener: None,
                })
            }
        }
    };
}

/// Where a request is decided. Without a name, its question is inline.
struct Place<'a> {
    gateway: &'a Arc<Gateway>,
    tenant: TenantId,
    reach: Reach,
    name: Option<EnvironmentName>,
}

/// The parts of a definition that came with a request.
struct Given {
    actions: Option<Vec<ActionSpec>>,
    description: Option<String>,
    kind: Option<Kind>,
}

impl Given {
    async fn into_question(
        self,
        gateway: &Gateway,
        tenant: TenantId,
        name: Option<EnvironmentName>,
        pin: Pin,
    ) -> Result<Question> {
        let Self { actions, description, kind } = self;
        let mut spec = DefinitionSpec { description, kind, ..Default::default() };
        match name {
            Some(name) if actions.is_some() => {
                let (_, indexed) = gateway.catalogue.resolve(tenant, &name, Pin::default()).await?;
                let own = &indexed.definition;
                spec = DefinitionSpec {
                    description: spec.description.or(Some(own.description.clone())),
                    kind: kind.or(Some(own.kind)),
                    ..DefinitionSpec::rules_of(own)
                };
            }
            Some(_) if spec.description.is_some() || kind.is_some() => {
                return Err(Error::invalid("actions", "`description` and `type` need `actions`."));
            }
            Some(name) => return Ok(Question::Environment(name)),
            None => {}
        }
        if pin.version.is_some() || pin.adapter.is_some() {
            let detail = "Inline actions take no `version`, and no `adapter` but `none`.";
            return Err(Error::invalid("actions", detail));
        }
        spec.actions = actions.unwrap_or_default();
        Ok(Question::Inline(Inline::new(spec)?, None))
    }
}

with_options! {
    struct DecisionRequest {
        state: State,
        /// Your own id for this decision. Sending it again returns the same decision.
        external_id: Option<String>,
        /// The answer of the system that Dyad shadows. A reward is then for that answer.
        incumbent: Option<String>,
        /// Answer with server-sent events: `reasoning` as it is written, then `decision` or `error`.
        stream: Option<bool>,
    }
}

with_options! {
    struct BatchRequest {
        states: Vec<State>,
        /// One id for each state.
        external_ids: Option<Vec<String>>,
        /// For each state, the answer of the system that Dyad shadows.
        incumbents: Option<Vec<String>>,
    }
}

/// The entries of a list that goes with the states.
fn for_each_state(
    field: &str,
    list: Option<Vec<String>>,
    states: usize,
) -> Result<impl Iterator<Item = String> + use<>> {
    if list.as_ref().is_some_and(|list| list.len() != states) {
        return Err(Error::invalid(field, format!("Give one for each of the {states} states.")));
    }
    Ok(list.into_iter().flatten())
}

#[derive(Serialize, ToSchema)]
pub(super) struct Decisions {
    /// In the order of the states.
    decisions: Vec<Decision>,
}

/// Make a decision
#[utoipa::path(
    post, path = "/v1/environments/{name}/decisions", tag = "decisions",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = DecisionRequest,
    responses((status = OK, content((Decision = "application/json"), (String = "text/event-stream")))),
)]
pub(super) async fn decide(
    gateway: Shared,
    Within(tenant, reach): Within<DECIDE>,
    Path(name): Path<EnvironmentName>,
    IdempotencyKey(key): IdempotencyKey,
    Extension(attendance): Extension<Arc<Attendance>>,
    Json(body): Json<DecisionRequest>,
) -> Result<Response, Problem> {
    decide_one(Place { gateway: &gateway, tenant, reach, name: Some(name) }, body, key, attendance)
        .await
}

/// Make a decision between actions that come with the request
///
/// It needs no environment. Feedback on the decision creates one, which then answers the same question.
#[utoipa::path(
    post, path = "/v1/decide", tag = "decisions",
    params(("Idempotency-Key" = Option<String>, Header)),
    request_body = DecisionRequest,
    responses((status = OK, content((Decision = "application/json"), (String = "text/event-stream")))),
)]
pub(super) async fn decide_inline(
    gateway: Shared,
    Tenant(tenant): Tenant<DECIDE>,
    IdempotencyKey(key): IdempotencyKey,
    Extension(attendance): Extension<Arc<Attendance>>,
    Json(body): Json<DecisionRequest>,
) -> Result<Response, Problem> {
    decide_one(
        Place { gateway: &gateway, tenant, reach: Reach(None), name: None },
        body,
        key,
        attendance,
    )
    .await
}

async fn decide_one(
    place: Place<'_>,
    mut body: DecisionRequest,
    key: Option<String>,
    attendance: Arc<Attendance>,
) -> Result<Response, Problem> {
    let (external_id, incumbent) = (body.external_id.take(), body.incumbent.take());
    let item = Item { state: body.state.clone(), external_id, incumbent, index: None };
    let (gateway, tenant, is_streamed) = (place.gateway, place.tenant, body.stream == Some(true));
    let request = body.into_request(place, vec![item], key).await?;
    if is_streamed {
        return streaming::decide(gateway.clone(), tenant, request, attendance).await;
    }
    Ok(axum::Json(gateway.decide(tenant, &request).await?.decisions.remove(0)).into_response())
}

/// Make a decision for each of several states
///
/// If one state is refused, no decision is made.
#[utoipa::path(
    post, path = "/v1/environments/{name}/decisions/batch", tag = "decisions",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = BatchRequest, responses((status = OK, body = Decisions)),
)]
pub(super) async fn decide_batch(
    gateway: Shared,
    Within(tenant, reach): Within<DECIDE>,
    Path(name): Path<EnvironmentName>,
    IdempotencyKey(key): IdempotencyKey,
    Json(mut body): Json<BatchRequest>,
) -> Result<axum::Json<Decisions>, Problem> {
    let count = body.states.len();
    check_entries("states", count, BATCH_STATES)?;
    let mut ids = for_each_state("external_ids", body.external_ids.take(), count)?;
    let mut incumbents = for_each_state("incumbents", body.incumbents.take(), count)?;
    let states = body.states.drain(..).enumerate();
    let items = states
        .map(|(index, state)| Item {
            state,
            external_id: ids.next(),
            incumbent: incumbents.next(),
            index: Some(index),
        })
        .collect();
    let place = Place { gateway: &gateway, tenant, reach, name: Some(name) };
    let request = body.into_request(place, items, key).await?;
    Ok(axum::Json(Decisions { decisions: gateway.decide(tenant, &request).await?.decisions }))
}
