use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::ensure;
use dyad_domain::{JobProgress, Stage};

/// What a running job shares with the task that renews its lease.
#[derive(Default)]
pub(crate) struct Monitor {
    progress: Mutex<JobProgress>,
    stopped: AtomicBool,
}

impl Monitor {
    pub(crate) fn report(&self, stage: Stage, done: usize, total: usize) {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) =
            JobProgress { stage, done, total };
    }

    pub(crate) fn progress(&self) -> JobProgress {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    /// Long computations call this, because dropping their future does not stop them.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.stopped.load(Ordering::Relaxed), "the job was stopped");
        Ok(())
    }
}
