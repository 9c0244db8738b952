use std::fs::{DirBuilder, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, chown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::fs::statvfs;
use rustix::process::{Pid, kill_process};
use tokio::process::Child;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::child;

const RESTART_DELAY: Duration = Duration::from_millis(500);
/// A server that a killed Dyad left behind holds its files for a moment, so first starts may fail.
const FAILED_STARTS: u32 = 20;
/// One segment of Postgres's write-ahead log.
const LEAST_FREE_BYTES: u64 = 16 << 20;

/// A server's folder, which only its user can enter.
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    pub(crate) handle: File,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            chown(path, child::unprivileged_id(), child::unprivileged_id())?;
            std::io::Result::Ok(Self { path: path.canonicalize()?, handle: File::open(path)? })
        };
        open().with_context(|| format!("cannot use the folder {}", path.display()))
    }
}

/// Another path to the folder. A socket's path may have only 107 bytes, and this one is short.
pub(crate) fn alias(folder: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), folder.as_raw_fd())
}

/// A running server. Dropping this stops it too, but does not wait.
pub struct Datastore {
    pub url: String,
    stop: oneshot::Sender<()>,
    supervision: JoinHandle<()>,
    _folder: Folder,
}

pub(crate) struct Server {
    pub(crate) program: &'static str,
    pub(crate) arguments: &'static [&'static str],
    pub(crate) folder: Folder,
    pub(crate) url: String,
}

impl Server {
    pub(crate) async fn start(self, is_ready: impl AsyncFn() -> bool) -> Result<Datastore> {
        let Self { program, arguments, folder, url } = self;
        let (path, log_path) = (folder.path.clone(), folder.path.with_extension("log"));
        let log = File::options().create(true).append(true).open(&log_path)?;
        let spawn = move || {
            let mut command = child::command(program, &path);
            command.args(arguments).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()
        };
        let first = spawn()
            .with_context(|| format!("cannot run `{program}`; `cargo xtask setup` installs it"))?;
        let (stop, stopped) = oneshot::channel();
        let (count_exit, exits) = watch::channel(0);
        let supervision = tokio::spawn(supervise(
            (program, folder.path.clone()),
            first,
            spawn,
            count_exit,
            stopped,
        ));

        while !is_ready().await {
            if *exits.borrow() >= FAILED_STARTS {
                bail!("`{program}` does not start; see {}", log_path.display());
            }
            sleep(Duration::from_millis(25)).await;
        }
        Ok(Datastore { url, stop, supervision, _folder: folder })
    }
}

impl Datastore {
    pub async fn stop(self) {
        drop(self.stop);
        self.supervision.await.ok();
    }
}

async fn supervise(
    (program, folder): (&str, PathBuf),
    mut running: Child,
    spawn: impl Fn() -> std::io::Result<Child>,
    exits: watch::Sender<u32>,
    mut stopped: oneshot::Receiver<()>,
) {
    loop {
        let restart = async {
            let status = running.wait().await;
            tracing::warn!(?status, "{program} stopped and will be restarted");
            // Its own log is on that disk, and so cannot say this.
            if statvfs(&folder).is_ok_and(|disk| disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES) {
                tracing::error!("the disk of {} is full; free some space", folder.display());
            }
            exits.send_modify(|count| *count += 1);
            sleep(RESTART_DELAY).await;
            spawn()
        };
        tokio::select! {
            _ = &mut stopped => break,
            next = restart => match next {
                Ok(next) => running = next,
                Err(error) => tracing::error!(%error, "cannot restart {program}"),
            },
        }
    }
    if let Some(pid) = running.id().and_then(|id| Pid::from_raw(id as i32)) {
        // This fails only if the child has just exited by itself.
        kill_process(pid, child::STOP).ok();
        running.wait().await.ok();
    }
}
