use dyad_domain::calls::Pin;
use dyad_domain::limits::{BATCH_STATES, check_entries};
use dyad_domain::{
    AnyJson, Decision, DecisionId, Effort, EnvironmentName, Error, ErrorKind, LoggedDecision,
    Result, Source, State,
};
use dyad_service::{Json, Path, Problem};
use serde::{Deserialize, Serialize};

use utoipa::ToSchema;

use super::Shared;
use crate::auth::Tenant;
use crate::decide::{Item, Request};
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
            /// Must be false: Dyad does not write an action's arguments.
            arguments: Option<bool>,
            /// Any JSON, kept in the log.
            #[schema(value_type = Option<Value>)]
            metadata: Option<AnyJson>,
            source: Option<Source>,
            /// Decide with this version, in place of the served one.
            version: Option<i32>,
            /// Decide with this adapter, or with `none`, in place of the promoted one.
            adapter: Option<String>,
        }

        impl $name {
            fn into_request(self, items: Vec<Item>, idempotency_key: Option<String>) -> Result<Request> {
                let Self { allowed, effort, top_k, truncate, arguments, metadata, version, .. } = self;
                if arguments == Some(true) {
                    return Err(Error::invalid("arguments", "This version of Dyad cannot write arguments."));
                }
                let (effort, truncate) = (effort.unwrap_or_default(), truncate.unwrap_or_default());
                let (source, pin) = (self.source.unwrap_or_default(), pin(version, self.adapter)?);
                Ok(Request { items, allowed, effort, top_k, truncate, metadata, source, pin, idempotency_key })
            }
        }
    };
}

with_options! {
    struct DecisionRequest {
        state: State,
        /// Your own id for this decision. Sending it again returns the same decision.
        external_id: Option<String>,
        /// The answer of the system that Dyad shadows. A reward is then for that answer.
        incumbent: Option<String>,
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

fn pin(version: Option<i32>, adapter: Option<String>) -> Result<Pin> {
    let untrained = adapter.as_deref() == Some("none");
    let adapter = adapter.filter(|_| !untrained).map(|id| id.parse()).transpose();
    let adapter = adapter
        .map_err(|_| Error::invalid("adapter", "`adapter` must be an adapter's id, or `none`."))?;
    Ok(Pin { version, adapter, untrained })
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
    request_body = DecisionRequest, responses((status = OK, body = Decision)),
)]
pub(super) async fn decide(
    gateway: Shared,
    Tenant(tenant): Tenant,
    Path(name): Path<EnvironmentName>,
    IdempotencyKey(key): IdempotencyKey,
    Json(mut body): Json<DecisionRequest>,
) -> Result<axum::Json<Decision>, Problem> {
    let (external_id, incumbent) = (body.external_id.take(), body.incumbent.take());
    let item = Item { state: body.state.clone(), external_id, incumbent, index: None };
    let mut decisions = gateway.decide(tenant, &name, body.into_request(vec![item], key)?).await?;
    Ok(axum::Json(decisions.remove(0)))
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
    Tenant(tenant): Tenant,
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
    Ok(axum::Json(Decisions {
        decisions: gateway.decide(tenant, &name, body.into_request(items, key)?).await?,
    }))
}

/// Read a decision from the log
#[utoipa::path(
    get, path = "/v1/decisions/{id}", tag = "decisions",
    params(("id" = String, Path)), responses((status = OK, body = LoggedDecision)),
)]
pub(super) async fn get_decision(
    gateway: Shared,
    Tenant(tenant): Tenant,
    Path(id): Path<String>,
) -> Result<axum::Json<LoggedDecision>, Problem> {
    let missing = || Error::new(ErrorKind::NotFound, "There is no decision with this id.");
    let id: DecisionId = id.parse().map_err(|_| missing())?;
    Ok(axum::Json(gateway.database.tenant(tenant).await?.decision(id).await?.ok_or_else(missing)?))
}
