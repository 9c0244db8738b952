//! What is done with bodies on their way to and from the handler.

use std::sync::Arc;
use std::time::Duration;

use axum::BoxError;
use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::Request;
use dyad_domain::limits::BODY_BYTES;
use futures::{FutureExt, StreamExt, stream};
use http_body_util::BodyExt;

use super::Attendance;
use crate::accounts::{Account, Held};

const DRAINING: Duration = Duration::from_secs(5);
const SMALL_ANSWER_BYTES: u64 = 64 << 10;

/// Fails as soon as the tenant has too much under way. A chunk counts as what it expands to.
pub(super) fn counted(body: Body, attendance: Arc<Attendance>) -> Body {
    Body::from_stream(body.into_data_stream().map(move |chunk| {
        let chunk = chunk?;
        attendance.pass.get().map(|pass| pass.body.add(chunk.len())).transpose()?;
        Ok::<_, BoxError>(chunk)
    }))
}

/// Counts each chunk of a large or streamed answer until it has been sent.
pub(super) fn held(body: Body, account: Arc<Account>) -> Body {
    if body.size_hint().upper().is_some_and(|bytes| bytes <= SMALL_ANSWER_BYTES) {
        return body;
    }
    Body::new(body.map_frame(move |frame| {
        frame.map_data(|bytes| {
            let held = account.hold();
            // The next request is the one that is refused.
            held.add(bytes.len()).ok();
            Bytes::from_owner(Chunk { bytes, _held: held })
        })
    }))
}

struct Chunk {
    bytes: Bytes,
    _held: Held,
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Has the rest of a refused request read and thrown away. A client that is still sending would
/// otherwise get a reset, and never see the refusal.
pub(crate) async fn drained(request: Request) -> Request {
    request.map(|body| {
        if body.is_end_stream() {
            return body;
        }
        let mut unread = Unread(Some(body.into_data_stream()));
        Body::from_stream(stream::poll_fn(move |context| {
            let Some(rest) = unread.get() else { return None.into() };
            let next = std::task::ready!(rest.poll_next_unpin(context));
            unread.0.take_if(|_| !matches!(next, Some(Ok(_))));
            next.into()
        }))
    })
}

struct Unread(Option<BodyDataStream>);

impl Unread {
    /// A closure that named the field would not take all of this with it.
    fn get(&mut self) -> Option<&mut BodyDataStream> {
        self.0.as_mut()
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        let Some(mut rest) = self.0.take() else { return };
        // A small body has come whole with its head.
        if rest.next().now_or_never().is_some() && rest.is_end_stream() {
            return;
        }
        tokio::spawn(tokio::time::timeout(DRAINING, async move {
            let mut bytes = 0;
            while let Some(Ok(chunk)) = rest.next().await
                && bytes < BODY_BYTES
            {
                bytes += chunk.len();
            }
        }));
    }
}
