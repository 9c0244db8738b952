//! A decision as server-sent events.

use std::sync::Arc;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use dyad_domain::{Decision, Result, TenantId};
use dyad_service::{Problem, ProblemDocument};
use futures::channel::mpsc;
use futures::{FutureExt, StreamExt, future, stream};
use serde_json::json;

use crate::Gateway;
use crate::admission::Attendance;
use crate::decide::Request;

enum Piece {
    Reasoning(String),
    End(Box<Result<Decision>>),
}

/// Waits for the first piece, so that a refusal still has its own status. The work is done as the
/// body is read, and ends if the caller leaves.
pub(super) async fn decide(
    gateway: Arc<Gateway>,
    tenant: TenantId,
    request: Request,
    attendance: Arc<Attendance>,
) -> Result<Response, Problem> {
    let ((listener, reasoning), (finish, end)) = (mpsc::unbounded(), mpsc::unbounded());
    let work = async move {
        // The request counts against the tenant's limits for as long as this lives.
        let _attendance = attendance;
        let request = Request { listener: Some(listener), ..request };
        let decided = gateway.decide(tenant, &request).await;
        finish
            .unbounded_send(Box::new(decided.map(|mut outcome| outcome.decisions.remove(0))))
            .ok();
    };
    let pieces = reasoning.map(Piece::Reasoning).chain(end.map(Piece::End));
    let work = work.into_stream().filter_map(|()| future::ready(None));
    let mut pieces = stream::select(pieces, work).boxed();
    let first = pieces.next().await;
    if let Some(Piece::End(end)) = &first
        && let Err(refusal) = &**end
    {
        return Err(refusal.clone().into());
    }
    let events = stream::iter(first).chain(pieces).map(event);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn event(piece: Piece) -> Result<Event, axum::Error> {
    let named = |name| Event::default().event(name);
    match piece {
        Piece::Reasoning(text) => named("reasoning").json_data(json!({"text": text})),
        Piece::End(end) => match *end {
            Ok(decision) => named("decision").json_data(decision),
            Err(error) => {
                error.cause.iter().for_each(|cause| tracing::error!("{cause:#}"));
                named("error").json_data(ProblemDocument::from(error))
            }
        },
    }
}
