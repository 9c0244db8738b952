//! Takes jobs and upkeep from their queues, and keeps each job's lease while it runs.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dyad_domain::calls::GetBackbones;
use dyad_domain::{EnvironmentId, Error, ErrorKind, Result};
use dyad_store::Lease;
use prometheus::{IntCounterVec, IntGauge, register_int_counter_vec, register_int_gauge};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::Instrument;

use crate::job::{self, Ending};
use crate::monitor::Monitor;
use crate::{Finetune, upkeep};

const POLL: Duration = Duration::from_millis(300);
const LEASE: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(3);
/// A job that outlives this many workers is probably what kills them.
const EXPIRED_LEASES: i32 = 10;
/// Follow-ups can take many minutes, so they have a place of their own.
const JOBS_AT_ONCE: usize = 2;
const FOLLOW_UPS_AT_ONCE: usize = 1;
const VISITS_AT_ONCE: usize = 16;

static ATTEMPTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("dyad_job_attempts_total", "Attempts at jobs", &["outcome"])
        .expect("a new metric")
});

static WAITING: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("dyad_jobs_waiting", "All tenants' jobs that no worker has")
        .expect("a new metric")
});

#[derive(Default)]
struct Running {
    jobs: JoinSet<()>,
    follow_ups: JoinSet<()>,
    visits: JoinSet<()>,
    visited: Vec<(EnvironmentId, tokio::task::AbortHandle)>,
}

/// Every task that has a job, or may take one, holds a receiver.
pub struct Worker(watch::Sender<bool>);

impl Worker {
    pub(crate) fn start(service: Arc<Finetune>) -> Self {
        let (stop, stopping) = watch::channel(false);
        tokio::spawn(run(service, stopping));
        Self(stop)
    }

    /// Puts its jobs back in the queue, so that no other worker has to wait for their leases.
    pub async fn stop(self) {
        self.0.send_replace(true);
        self.0.closed().await;
    }
}

async fn run(service: Arc<Finetune>, mut stopping: watch::Receiver<bool>) {
    let mut running = Running::default();
    while !*stopping.borrow() {
        if let Err(error) = running.take_work(&service, &stopping).await {
            tracing::debug!(%error, "cannot look for jobs");
        }
        tokio::select! {
            () = sleep(POLL) => {}
            Ok(()) = stopping.changed() => {}
        }
    }
    running.jobs.detach_all();
    running.follow_ups.detach_all();
}

impl Running {
    async fn take_work(
        &mut self,
        service: &Arc<Finetune>,
        stopping: &watch::Receiver<bool>,
    ) -> Result<()> {
        for tasks in [&mut self.jobs, &mut self.follow_ups, &mut self.visits] {
            while tasks.try_join_next().is_some() {}
        }
        WAITING.set(service.database.count_waiting_jobs().await?);
        let backbones = service.scoring.call(&GetBackbones {}).await?;
        let kinds = [
            (&mut self.jobs, JOBS_AT_ONCE, false),
            (&mut self.follow_ups, FOLLOW_UPS_AT_ONCE, true),
        ];
        for (tasks, places, follow_up) in kinds {
            while tasks.len() < places
                && let Some(lease) =
                    service.database.claim_job(&backbones, follow_up, LEASE).await?
            {
                let span = tracing::info_span!("job", id = %lease.job);
                tasks.spawn(attempt(service.clone(), lease, stopping.clone()).instrument(span));
            }
        }
        self.visited.retain(|(_, task)| !task.is_finished());
        let busy: HashSet<_> = self.visited.iter().map(|(environment, _)| *environment).collect();
        for (tenant, environment) in
            service.database.due_upkeep(backbones.digest(), 2 * VISITS_AT_ONCE).await?
        {
            if self.visited.len() < VISITS_AT_ONCE && !busy.contains(&environment) {
                let visit = upkeep::visit(service.clone(), tenant, environment, backbones.clone());
                self.visited.push((environment, self.visits.spawn(visit)));
            }
        }
        Ok(())
    }
}

async fn attempt(service: Arc<Finetune>, lease: Lease, mut stopping: watch::Receiver<bool>) {
    let monitor = Arc::new(Monitor::default());
    let ending = if lease.expired_leases >= EXPIRED_LEASES {
        let detail = "Workers keep dying while they run this job. They may need more memory.";
        Err(Error::new(ErrorKind::Internal, detail))
    } else {
        tokio::select! {
            ending = job::run(&service, lease, &monitor) => ending,
            () = hold(&service, lease, &monitor) => Ok(Ending::Lost),
            Ok(()) = async { stopping.wait_for(|stop| *stop).await.map(drop) } => Ok(Ending::Unfinished),
        }
    };
    monitor.stop();
    match settle(&service, lease, ending).await {
        Ok(outcome) => ATTEMPTS.with_label_values(&[outcome]).inc(),
        Err(error) => tracing::warn!(%error, job = %lease.job, "the job will run again"),
    }
}

/// Returns when the job is no longer this worker's.
async fn hold(service: &Finetune, lease: Lease, monitor: &Monitor) {
    loop {
        let renew = async {
            let progress = monitor.progress();
            let mut tx = service.database.tenant(lease.tenant).await?;
            let held = tx.renew_lease(lease, LEASE, progress).await?;
            tx.commit().await.map(|()| held)
        };
        if let Ok(false) = renew.await {
            return;
        }
        sleep(RENEWAL).await;
    }
}

async fn settle(service: &Finetune, lease: Lease, ending: Result<Ending>) -> Result<&'static str> {
    let mut tx = service.database.tenant(lease.tenant).await?;
    let outcome = match ending {
        Ok(Ending::Published) => "succeeded",
        Ok(Ending::Lost) => "lost",
        Ok(Ending::Unfinished) => tx.release_job(lease, Duration::ZERO).await.map(|_| "paused")?,
        Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Overloaded) => {
            tracing::warn!(%error, job = %lease.job, "the job will run again");
            tx.release_job(lease, RETRY).await.map(|_| "retried")?
        }
        Err(error) => {
            tracing::error!(%error, job = %lease.job, "the job failed");
            tx.finish_job(lease, Err(&error.detail)).await.map(|_| "failed")?
        }
    };
    tx.hasten_upkeep(&[lease.environment]).await?;
    tx.commit().await.map(|()| outcome)
}
