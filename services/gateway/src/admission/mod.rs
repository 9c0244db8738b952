//! Holds a request to its tenant's limits, before its body is read and for as long as it runs.

mod body;
mod pass;

use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use anyhow::anyhow;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_LENGTH;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
pub(crate) use body::drained;
use dyad_domain::{AuditEntry, Error, ErrorKind, Result, TenantId};
pub(crate) use pass::Pass;
use prometheus::{IntCounterVec, register_int_counter_vec};

use crate::Gateway;
use crate::rates::Rate;

static REFUSALS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("dyad_refusals_total", "Requests that a limit refused", &["limit"])
        .expect("a new metric")
});

/// A client that retries without a pause would otherwise fill the cores with its refusals.
const COOLING: Duration = Duration::from_millis(100);
/// One refusal in this time is not held back.
const PROMPT_REFUSAL: Duration = Duration::from_millis(10);

/// As an error's `field` names them.
const LIMITS: [&str; 8] = [
    "requests_per_second",
    "tokens_per_second",
    "concurrent_requests",
    "bytes_under_way",
    "storage_mib",
    "actions",
    "jobs",
    "sign_ins",
];

/// What the extractors learn of a request, for the middleware around its handler.
#[derive(Default)]
pub(crate) struct Attendance {
    pub(crate) pass: OnceLock<Pass>,
    pub(crate) audited: OnceLock<(TenantId, AuditEntry)>,
}

impl Attendance {
    pub(crate) fn of(request: &Parts) -> Result<Arc<Self>> {
        let attendance = request.extensions.get().cloned();
        attendance.ok_or_else(|| Error::internal(anyhow!("a route is outside the admission layer")))
    }
}

pub(crate) async fn attend(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
    next: Next,
) -> Response {
    let attendance = Arc::new(Attendance::default());
    request.extensions_mut().insert(attendance.clone());
    let response = next.run(request.map(|own| body::counted(own, attendance.clone()))).await;
    let error = response.extensions().get::<Error>();
    let refusal =
        error.filter(|error| matches!(error.kind, ErrorKind::Overloaded | ErrorKind::OverLimit));
    let shut_out = error.is_some_and(|error| {
        matches!(error.kind, ErrorKind::Unauthenticated | ErrorKind::Forbidden)
    });
    if let Some(Error { kind, field, .. }) = refusal {
        let other = if *kind == ErrorKind::Overloaded { "queue" } else { "other" };
        let limit = LIMITS.into_iter().find(|limit| field.as_deref() == Some(limit));
        REFUSALS.with_label_values(&[limit.unwrap_or(other)]).inc();
    }
    if let Some(pass) = attendance.pass.get() {
        pass.settle(response.status().is_success(), refusal.is_some());
    }
    if let Some((tenant, entry)) = attendance.audited.get() {
        gateway
            .complete_audit(
                *tenant,
                entry.clone(),
                response.status(),
                response.extensions().get().cloned(),
            )
            .await;
    }
    let refusals = Rate::Refusals(attendance.pass.get().map(Pass::tenant));
    if (refusal.is_some() || shut_out)
        && gateway.rates.spend(refusals, PROMPT_REFUSAL, pass::BURST).is_err()
    {
        drop(attendance);
        tokio::time::sleep(COOLING).await;
        return response;
    }
    let Some(pass) = attendance.pass.get() else { return response };
    let length = response
        .body()
        .size_hint()
        .exact()
        .filter(|bytes| *bytes > 0)
        .map(|bytes| [(CONTENT_LENGTH, bytes)]);
    (length, response.map(|answer| body::held(answer, pass.account.clone()))).into_response()
}

/// So that an alert sees each one rise from zero.
pub(crate) fn export_metrics() {
    for limit in LIMITS.into_iter().chain(["queue", "other"]) {
        REFUSALS.with_label_values(&[limit]);
    }
}
