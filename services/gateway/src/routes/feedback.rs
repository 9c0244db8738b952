use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use dyad_domain::calls::Once;
use dyad_domain::limits::{BATCH_STATES, check_entries, check_name};
use dyad_domain::{
    DecisionId, EnvironmentId, EnvironmentName, Error, ErrorKind, Feedback, Result, TenantId,
    present,
};
use dyad_service::{Json, Problem};
use dyad_store::{Decided, NewFeedback, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::Gateway;
use crate::auth::Tenant;
use crate::catalogue::IndexedDefinition;
use crate::headers::IdempotencyKey;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedbackRequest {
    /// Or give `environment` and `external_id`.
    decision_id: Option<String>,
    environment: Option<EnvironmentName>,
    external_id: Option<String>,
    /// From 0 to 1, unless the environment has a `reward_range`.
    reward: Option<f64>,
    /// Null when no action fits.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    correct_action: Option<Option<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedbackBatchRequest {
    feedback: Vec<FeedbackRequest>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct FeedbackBatch {
    /// In the order of the request.
    feedback: Vec<Feedback>,
}

/// Say what came of a decision
///
/// A reward replaces its earlier reward, and a `correct_action` its earlier one.
#[utoipa::path(
    post, path = "/v1/feedback", tag = "learning",
    params(("Idempotency-Key" = Option<String>, Header)),
    request_body = FeedbackRequest, responses((status = OK, body = Feedback)),
)]
pub(super) async fn give_feedback(
    gateway: Shared,
    Tenant(tenant): Tenant,
    key: IdempotencyKey,
    Json(body): Json<FeedbackRequest>,
) -> Result<axum::Json<Feedback>, Problem> {
    let once = key.once("feedback", &body);
    Ok(axum::Json(record(&gateway, tenant, vec![(String::new(), body)], once).await?.remove(0)))
}

/// Say what came of several decisions
///
/// If one entry is refused, none is stored.
#[utoipa::path(
    post, path = "/v1/feedback/batch", tag = "learning",
    params(("Idempotency-Key" = Option<String>, Header)),
    request_body = FeedbackBatchRequest, responses((status = OK, body = FeedbackBatch)),
)]
pub(super) async fn give_feedback_batch(
    gateway: Shared,
    Tenant(tenant): Tenant,
    key: IdempotencyKey,
    Json(body): Json<FeedbackBatchRequest>,
) -> Result<axum::Json<FeedbackBatch>, Problem> {
    check_entries("feedback", body.feedback.len(), BATCH_STATES)?;
    let once = key.once("feedback batch", &body);
    let entries = (0..).map(|index| format!("feedback[{index}].")).zip(body.feedback).collect();
    Ok(axum::Json(FeedbackBatch { feedback: record(&gateway, tenant, entries, once).await? }))
}

/// Each entry comes with what stood before its fields in the request.
async fn record(
    gateway: &Gateway,
    tenant: TenantId,
    entries: Vec<(String, FeedbackRequest)>,
    once: Option<Once>,
) -> Result<Vec<Feedback>> {
    let mut tx = gateway.database.tenant(tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(reply);
    }
    let ids = decision_ids(&mut tx, &entries).await?;
    let decided = tx.decided(&ids).await?;
    let (mut definitions, mut given) = (HashMap::new(), Vec::new());
    for ((path, entry), &decision) in entries.iter().zip(&ids) {
        let Decided { environment, name, version } =
            decided.get(&decision).ok_or_else(|| missing(path, "decision_id"))?;
        let mut definition = async |version: Option<i32>| {
            Ok::<Arc<IndexedDefinition>, Error>(match definitions.entry((*environment, version)) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(slot) => {
                    let found = gateway.catalogue.version(&mut tx, tenant, name, version).await?;
                    slot.insert(found.1).clone()
                }
            })
        };
        let (then, now) = (definition(Some(*version)).await?, definition(None).await?);
        given.push(entry.resolve(path, decision, &then, &now)?);
    }
    tx.record_feedback(&given, false).await?;
    let environments: Vec<EnvironmentId> =
        decided.values().map(|found| found.environment).collect();
    tx.hasten_upkeep(&environments).await?;
    let stored = tx.feedback(&ids).await?;
    tx.commit_reply(once.as_ref(), ids.iter().map(|id| stored[id].clone()).collect()).await
}

impl FeedbackRequest {
    /// A reward is read by the rules that the decision was made under. An action may have its name
    /// of today, or of then.
    fn resolve(
        &self,
        path: &str,
        decision: DecisionId,
        then: &IndexedDefinition,
        now: &IndexedDefinition,
    ) -> Result<NewFeedback> {
        let (reward_field, label_field) =
            (format!("{path}reward"), format!("{path}correct_action"));
        if self.reward.is_none() && self.correct_action.is_none() {
            return Err(Error::invalid(reward_field, "Give `reward` or `correct_action`."));
        }
        let reward = |given| Ok([given, then.definition.unit_reward(&reward_field, given)?]);
        let action = |name| now.id(&label_field, name).or_else(|_| then.id(&label_field, name));
        let label =
            self.correct_action.as_ref().map(|name| name.as_deref().map(action).transpose());
        let reward: Result<_> = self.reward.map(reward).transpose();
        Ok(NewFeedback { decision, reward: reward?, label: label.transpose()? })
    }
}

async fn decision_ids(
    tx: &mut TenantTx,
    entries: &[(String, FeedbackRequest)],
) -> Result<Vec<DecisionId>> {
    let mut wanted = HashMap::<_, Vec<_>>::new();
    for (path, entry) in entries {
        match (&entry.decision_id, &entry.environment, &entry.external_id) {
            (Some(_), None, None) => {}
            (None, Some(name), Some(id)) => {
                check_name(&format!("{path}external_id"), id)?;
                wanted.entry(name).or_default().push(id.clone());
            }
            _ => {
                let detail = "Give either `decision_id`, or `environment` and `external_id`.";
                return Err(Error::invalid(format!("{path}decision_id"), detail));
            }
        }
    }
    let mut found = HashMap::new();
    for (name, external_ids) in wanted {
        let environment = tx.existing_environment(name).await?.id;
        found.insert(name, tx.decisions_by_external_id(environment, &external_ids).await?);
    }
    let id = |(path, entry): &(String, FeedbackRequest)| match entry
        .environment
        .as_ref()
        .zip(entry.external_id.as_ref())
    {
        Some((name, id)) => {
            found[name].get(id).copied().ok_or_else(|| missing(path, "external_id"))
        }
        None => (entry.decision_id.as_ref().and_then(|id| id.parse().ok()))
            .ok_or_else(|| missing(path, "decision_id")),
    };
    entries.iter().map(id).collect()
}

fn missing(path: &str, field: &str) -> Error {
    let detail = format!("There is no decision with this `{path}{field}`.");
    Error::new(ErrorKind::NotFound, detail).at(format!("{path}{field}"))
}
