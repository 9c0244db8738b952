use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use crate::supervisor::{Datastore, Folder, Server, alias};

/// Starts Redis in `path`. It keeps a snapshot there, so a restart need not encode actions again.
pub async fn start_redis(path: &Path) -> Result<Datastore> {
    let folder = Folder::open(path)?;
    let socket = format!("{}/redis.sock", alias(&folder.handle));
    // A killed Dyad's Redis may still be saving, and removes the socket when it has finished.
    let gone = async {
        while UnixStream::connect(&socket).await.is_ok() {
            sleep(Duration::from_millis(50)).await;
        }
    };
    let waited = timeout(Duration::from_secs(60), gone).await;
    waited.with_context(|| format!("another Redis is running in {}", path.display()))?;
    #[rustfmt::skip]
    let arguments = &[
        "--port", "0",
        "--unixsocket", "redis.sock",
        "--save", "300 1",
        "--maxmemory", "2gb",
        "--maxmemory-policy", "volatile-lru",
        // All of it can be rebuilt, so a full disk must not block writes or a shutdown.
        "--stop-writes-on-bgsave-error", "no",
        "--shutdown-on-sigint", "force",
    ];
    let server = Server {
        program: "redis-server",
        arguments,
        url: format!("redis+unix://{socket}"),
        folder,
    };
    server.start(async || UnixStream::connect(&socket).await.is_ok()).await
}
