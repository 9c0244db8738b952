//! Puts requests that change or export something on their tenant's audit trail. The entry comes
//! first, so nothing can happen without one.

use std::collections::HashMap;

use axum::Extension;
use axum::extract::MatchedPath;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use dyad_domain::limits::NAME_BYTES;
use dyad_domain::{Actor, AuditEntry, AuditId, Result, TenantId};
use serde::Serialize;

use crate::Gateway;

/// A handler puts it among its response's extensions, to say what the path does not.
#[derive(Clone)]
pub(crate) struct Note(pub(crate) String);

impl Note {
    pub(crate) fn of(value: &impl Serialize) -> Extension<Self> {
        Extension(Self(serde_json::json!(value).to_string()))
    }
}

pub(crate) fn entry(actor: Actor, operation: &str, path: &str) -> AuditEntry {
    let id = AuditId::generate();
    AuditEntry {
        id,
        created_at: id.time(),
        actor,
        operation: operation.into(),
        path: path[..path.floor_char_boundary(NAME_BYTES)].into(),
        request_id: dyad_service::current_request_id(),
        status: None,
        note: None,
    }
}

/// The `operationId` of each method and route.
pub(crate) struct Operations(pub(crate) HashMap<(Method, String), String>);

impl Operations {
    pub(crate) fn entry(&self, actor: Actor, request: &Parts) -> AuditEntry {
        let route = route_of(request);
        let method =
            if request.method == Method::HEAD { Method::GET } else { request.method.clone() };
        let operation = self.0.get(&(method, route.into()));
        entry(actor, operation.map_or(route, String::as_str), request.uri.path())
    }
}

fn route_of(request: &Parts) -> &str {
    request.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str)
}

pub(crate) fn is_export(request: &Parts) -> bool {
    let route = route_of(request);
    route.ends_with("/export") || route.ends_with("/file")
}

impl Gateway {
    pub(crate) async fn audit(&self, tenant: TenantId, entry: &AuditEntry) -> Result<()> {
        let mut tx = self.database.tenant(tenant).await?;
        tx.profile().await?;
        tx.add_audit_entry(entry).await?;
        tx.commit().await
    }

    /// The log gets it too, because a tenant's trail is deleted with the tenant.
    pub(crate) async fn complete_audit(
        &self,
        tenant: TenantId,
        entry: AuditEntry,
        status: StatusCode,
        note: Option<Note>,
    ) {
        let entry =
            AuditEntry { status: Some(status.as_u16()), note: note.map(|note| note.0), ..entry };
        let AuditEntry { actor, operation, status, .. } = &entry;
        tracing::info!(target: "dyad_audit", %tenant, actor = actor.id, operation, status, "audited");
        let completed = async {
            let mut tx = self.database.tenant(tenant).await?;
            tx.complete_audit_entry(&entry).await?;
            tx.commit().await
        };
        if let Err(error) = completed.await {
            tracing::warn!(%error, "an audit entry stays without its outcome");
        }
    }
}
