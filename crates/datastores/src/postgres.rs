use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::child;
use crate::supervisor::{Datastore, Folder, Server, alias};

/// Starts Postgres on the cluster in `path`, creating it the first time.
pub async fn start_postgres(path: &Path) -> Result<Datastore> {
    if !path.exists() {
        create_cluster(path).await?;
    }
    let folder = Folder::open(path)?;
    link_time_zones(path).context("cannot link Postgres to its time zones")?;
    let path = folder.path.clone();
    let server = Server {
        program: "postgres",
        arguments: &[
            "-D",
            ".",
            "-c",
            "listen_addresses=",
            "-c",
            "unix_socket_directories=/proc/self/cwd",
            // A search of the log locks each day's partition, with its indexes.
            "-c",
            "max_locks_per_transaction=512",
        ],
        url: postgres_url(&folder.handle),
        folder,
    };
    let is_ready = async || {
        let mut check = child::command("pg_isready", &path);
        check.args(["--quiet", "--host=/proc/self/cwd", "--username=dyad", "--dbname=postgres"]);
        check.status().await.is_ok_and(|status| status.success())
    };
    server.start(is_ready).await
}

/// An archive's Postgres looks for them in its data folder, because the archive can be moved.
fn link_time_zones(cluster: &Path) -> std::io::Result<()> {
    let Some(runtime) = child::bundled_runtime() else { return Ok(()) };
    let link = cluster.join("zoneinfo");
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    std::os::unix::fs::symlink(runtime.join("share/zoneinfo"), link)
}

/// The URL of the Postgres that runs in the folder. It holds while the handle is open.
pub fn postgres_url(folder: &File) -> String {
    format!("postgres://dyad@localhost:5432/postgres?sslmode=disable&host={}", alias(folder))
}

/// Builds the cluster beside `path` and then renames it, so an interrupted start leaves no half.
async fn create_cluster(path: &Path) -> Result<()> {
    let draft = path.with_extension("new");
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    let mut initdb = child::command("initdb", &Folder::open(&draft)?.path);
    // The one time zone that needs no files.
    initdb.env("TZ", "GMT");
    // Only the folder's owner can reach the socket, so no password is needed.
    initdb.args([
        "--pgdata=.",
        "--username=dyad",
        "--auth=trust",
        "--encoding=UTF8",
        "--no-locale",
        "--data-checksums",
    ]);
    let output =
        initdb.output().await.context("cannot run `initdb`; `cargo xtask setup` installs it")?;
    ensure!(
        output.status.success(),
        "`initdb` failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(fs::rename(draft, path)?)
}
