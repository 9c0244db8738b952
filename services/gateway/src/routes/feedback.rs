use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use dyad_domain::calls::Once;
use dyad_domain::limits::{BATCH_STATES, check_entries, check_name};
use dyad_domain::{
    ActionId, DecisionId, Definition, EnvironmentId, EnvironmentName, Error, ErrorKind, Feedback,
    Inline, Kind, Result, TenantId, present,
};
use dyad_service::{Json, Problem};
use dyad_store::{Decided, NewFeedback, TenantTx};
use prometheus::{IntCounterVec, register_int_counter_vec};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::Gateway;
use crate::auth::{FEEDBACK, Reach, Within};
use crate::catalogue::IndexedDefinition;
use crate::headers::IdempotencyKey;

static OUTCOMES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("dyad_feedback_total", "Feedback, by what came of it", &["outcome"])
        .expect("a new metric")
});

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedbackRequest {
    /// Or give `environment` and `external_id`, or `request_id` and `question`.
    decision_id: Option<String>,
    environment: Option<EnvironmentName>,
    external_id: Option<String>,
    /// Of a System One or OpenAI request.
    request_id: Option<String>,
    /// The question's name in that request.
    question: Option<String>,
    /// From 0 to 1, unless the environment has a `reward_range`.
    reward: Option<f64>,
    /// An action's name, a level's number, or true or false. Null when no action fits.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Label>)]
    correct_action: Option<Option<Label>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected an action's name, a level's number, or true or false")]
pub(super) enum Label {
    Name(String),
    Level(usize),
    Truth(bool),
}

impl Label {
    fn find(&self, field: &str, indexed: &IndexedDefinition) -> Result<ActionId> {
        let Definition { kind, actions, .. } = &*indexed.definition;
        match *self {
            Self::Name(ref name) => indexed.id(field, name).or_else(|unknown| {
                indexed.id(field, &Inline::action_name(name)).map_err(|_| unknown)
            }),
            Self::Level(level) if *kind == Kind::Score && level < actions.len() => {
                let (id, name) = (actions[level].id, level.to_string());
                if indexed.id(field, &name).is_ok_and(|named| named != id) {
                    let detail = format!(
                        "Levels count from 0, and `{name}` is the name of another. Send the name as a string."
                    );
                    return Err(Error::invalid(field, detail));
                }
                Ok(id)
            }
            Self::Level(number) => indexed.id(field, &number.to_string()),
            Self::Truth(truth) if *kind == Kind::Noul => {
                indexed.id(field, if truth { "yes" } else { "no" })
            }
            Self::Truth(truth) => indexed.id(field, &truth.to_string()),
        }
    }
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
    Within(tenant, reach): Within<FEEDBACK>,
    key: IdempotencyKey,
    Json(body): Json<FeedbackRequest>,
) -> Result<axum::Json<Feedback>, Problem> {
    let once = key.once("feedback", &body);
    Ok(axum::Json(
        record(&gateway, tenant, &reach, vec![(String::new(), body)], once).await?.remove(0),
    ))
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
    Within(tenant, reach): Within<FEEDBACK>,
    key: IdempotencyKey,
    Json(body): Json<FeedbackBatchRequest>,
) -> Result<axum::Json<FeedbackBatch>, Problem> {
    check_entries("feedback", body.feedback.len(), BATCH_STATES)?;
    let once = key.once("feedback batch", &body);
    let entries = (0..).map(|index| format!("feedback[{index}].")).zip(body.feedback).collect();
    Ok(axum::Json(FeedbackBatch {
        feedback: record(&gateway, tenant, &reach, entries, once).await?,
    }))
}

/// Each entry comes with what stood before its fields in the request.
async fn record(
    gateway: &Gateway,
    tenant: TenantId,
    reach: &Reach,
    entries: Vec<(String, FeedbackRequest)>,
    once: Option<Once>,
) -> Result<Vec<Feedback>> {
    let stored = store(gateway, tenant, reach, entries, once).await;
    let count = |outcome| OUTCOMES.with_label_values(&[outcome]).inc();
    match &stored {
        Ok(all) => all.iter().for_each(|own| count(if own.late { "late" } else { "stored" })),
        Err(error) if error.kind == ErrorKind::NotFound => count("unknown"),
        Err(Error { field: Some(field), .. }) if field.ends_with("reward") => count("bad_reward"),
        Err(_) => count("refused"),
    }
    stored
}

async fn store(
    gateway: &Gateway,
    tenant: TenantId,
    reach: &Reach,
    entries: Vec<(String, FeedbackRequest)>,
    once: Option<Once>,
) -> Result<Vec<Feedback>> {
    let mut tx = gateway.database.tenant(tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(reply);
    }
    for name in entries.iter().filter_map(|(_, entry)| entry.environment.as_ref()) {
        reach.check(Some(name.as_str()))?;
    }
    let ids = decision_ids(&mut tx, &entries).await?;
    let mut decided = tx.decided(&ids).await?;
    decided.retain(|_, found| reach.includes(found.name.as_ref().map(EnvironmentName::as_str)));
    let (mut definitions, mut given) = (HashMap::new(), Vec::new());
    // In one order, so that batches about the same questions cannot deadlock.
    let inline = decided.values().filter(|found| found.name.is_none());
    for environment in BTreeSet::from_iter(inline.map(|found| found.environment)) {
        let indexed = IndexedDefinition::new(tx.adopt_question(environment).await?.definition);
        definitions.insert((environment, None), Arc::new(indexed));
    }
    for ((path, entry), &decision) in entries.iter().zip(&ids) {
        let field = if entry.request_id.is_some() { "request_id" } else { "decision_id" };
        let Decided { environment, name, version } =
            decided.get(&decision).ok_or_else(|| missing(path, field))?;
        let keys = [name.as_ref().map(|_| *version), None].map(|version| (*environment, version));
        for key in keys {
            if let (Entry::Vacant(slot), Some(name)) = (definitions.entry(key), name) {
                slot.insert(gateway.catalogue.version(&mut tx, tenant, name, key.1).await?.1);
            }
        }
        given.push(entry.resolve(
            path,
            decision,
            &definitions[&keys[0]],
            &definitions[&keys[1]],
        )?);
    }
    tx.record_feedback(&given, false).await?;
    let environments: Vec<EnvironmentId> =
        decided.values().map(|found| found.environment).collect();
    tx.hasten_upkeep(&environments).await?;
    let stored = tx.feedback(&ids).await?;
    let stored =
        ids.iter().map(|id| stored.get(id).cloned().ok_or_else(|| Error::missing("decision")));
    tx.commit_reply(once.as_ref(), stored.collect::<Result<_>>()?).await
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
        let action = |label: &Label| {
            label.find(&label_field, now).or_else(|_| label.find(&label_field, then))
        };
        let label =
            self.correct_action.as_ref().map(|label| label.as_ref().map(action).transpose());
        let reward: Result<_> = self.reward.map(reward).transpose();
        Ok(NewFeedback { decision, reward: reward?, label: label.transpose()? })
    }
}

/// How an entry names its decision.
enum Reference<'a> {
    Id(DecisionId),
    External(&'a EnvironmentName, &'a String),
}

impl FeedbackRequest {
    fn reference(&self, path: &str) -> Result<Reference<'_>> {
        let Self { decision_id, environment, external_id, request_id, question, .. } = self;
        match (decision_id, (environment, external_id), (request_id, question)) {
            (Some(id), (None, None), (None, None)) => {
                id.parse().map(Reference::Id).map_err(|_| missing(path, "decision_id"))
            }
            (None, (Some(name), Some(id)), (None, None)) => {
                check_name(&format!("{path}external_id"), id)?;
                Ok(Reference::External(name, id))
            }
            (None, (None, None), (Some(request), Some(question))) => {
                let request = request.parse().map_err(|_| missing(path, "request_id"))?;
                Ok(Reference::Id(DecisionId::of_answer(request, question)))
            }
            _ => Err(Error::invalid(
                format!("{path}decision_id"),
                "Give `decision_id`, or `environment` and `external_id`, or `request_id` and `question`.",
            )),
        }
    }
}

async fn decision_ids(
    tx: &mut TenantTx,
    entries: &[(String, FeedbackRequest)],
) -> Result<Vec<DecisionId>> {
    let references = entries.iter().map(|(path, entry)| entry.reference(path));
    let references = references.collect::<Result<Vec<_>>>()?;
    let mut wanted = HashMap::<_, Vec<_>>::new();
    for reference in &references {
        if let Reference::External(name, id) = *reference {
            wanted.entry(name).or_default().push(id.clone());
        }
    }
    let mut found = HashMap::new();
    for (name, external_ids) in wanted {
        let environment = tx.existing_environment(name).await?.id;
        found.insert(name, tx.decisions_by_external_id(environment, &external_ids).await?);
    }
    let ids = references.iter().zip(entries).map(|(reference, (path, _))| match *reference {
        Reference::Id(id) => Ok(id),
        Reference::External(name, id) => {
            found[name].get(id).copied().ok_or_else(|| missing(path, "external_id"))
        }
    });
    ids.collect()
}

fn missing(path: &str, field: &str) -> Error {
    let and = if field == "request_id" { " and `question`" } else { "" };
    let detail = format!("There is no decision with this `{path}{field}`{and}.");
    Error::new(ErrorKind::NotFound, detail).at(format!("{path}{field}"))
}
