//! A request that repeats an `external_id` or an `Idempotency-Key` gets the logged decision.

use std::collections::{BTreeSet, HashMap};

use dyad_domain::{Decision, Digest, EnvironmentId, Error, ErrorKind, Result, TenantId};
use dyad_store::{Database, DecisionKeys, KeyedDecision};

use super::Request;

/// Each decision's keys, if it has any.
pub(super) fn keys(request: &Request) -> Vec<Option<DecisionKeys>> {
    let idempotency = request.idempotency_key.clone().map(|key| (key, Digest::of(request)));
    let allowed = request.allowed.as_ref().map(|names| Digest::of(&BTreeSet::from_iter(names)));
    let items = request.questions.iter().flat_map(|_| &request.items);
    let keys = items.enumerate().map(|(position, item)| {
        (idempotency.is_some() || item.external_id.is_some()).then(|| DecisionKeys {
            external_id: item.external_id.clone(),
            input: Digest::of(&(&item.state, allowed)),
            idempotency: idempotency.clone(),
            position,
        })
    });
    keys.collect()
}

/// The earlier decision for each of the keys, if there is one.
pub(super) async fn find(
    database: &Database,
    tenant: TenantId,
    environment: EnvironmentId,
    keys: &[Option<DecisionKeys>],
) -> Result<Vec<Option<Decision>>> {
    let mut answers = vec![None; keys.len()];
    let Some(first) = keys.iter().flatten().next() else { return Ok(answers) };
    let (idempotency_key, request_digest) =
        first.idempotency.as_ref().map(|(key, digest)| (key.as_str(), digest)).unzip();
    let by_external_id: HashMap<_, _> =
        keys.iter().flatten().filter_map(|keys| Some((keys.external_id.clone()?, keys))).collect();
    let external_ids: Vec<_> = by_external_id.keys().cloned().collect();

    let found = database
        .tenant(tenant)
        .await?
        .keyed_decisions(environment, &external_ids, idempotency_key)
        .await?;
    for KeyedDecision { decision, keys: earlier } in found {
        if let Some((key, digest)) = &earlier.idempotency
            && Some(key.as_str()) == idempotency_key
        {
            if Some(digest) != request_digest {
                return Err(Error::idempotency_key_reused());
            }
            answers[earlier.position] = Some(decision);
        } else if let Some((id, now)) =
            earlier.external_id.and_then(|id| by_external_id.get_key_value(&id))
        {
            if now.input != earlier.input {
                let detail = format!(
                    "`{id}` belongs to {}, which had another state or `allowed`. Use a new id.",
                    decision.id
                );
                return Err(Error::new(ErrorKind::Conflict, detail).at("external_id"));
            }
            answers[now.position] = Some(decision);
        }
    }
    Ok(answers)
}
