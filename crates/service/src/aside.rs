//! Keeps long computations from holding up the other requests of their thread.

use dyad_domain::{Error, Result};
use tokio::runtime::{Handle, RuntimeFlavor};

/// Reading or writing this much JSON takes about a millisecond.
const HEAVY_BYTES: usize = 128 << 10;

/// Runs `work`, which goes through about so many `bytes`. If they are many, another thread takes
/// over this one's tasks first.
pub fn aside<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let has_threads = || Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
    if bytes > HEAVY_BYTES && has_threads() { tokio::task::block_in_place(work) } else { work() }
}

/// Runs `work` on a thread of its own. It goes on to its end even if the caller leaves.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
