//! Two tenants at work, and the promises that were made to them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::StreamExt;
use tokio::task::JoinHandle;

use super::cluster::Cluster;
use super::tenant::{Attempt, Change, Tenant};
use crate::support::eventually;

const RETIRED_FOR_AT_MOST: Duration = Duration::from_secs(5);

pub struct Load {
    tenants: [Arc<Tenant>; 2],
    work: [JoinHandle<()>; 2],
}

impl Load {
    pub async fn start(cluster: &Cluster) -> Self {
        let create = |name| Tenant::create(name, cluster.gateways());
        let tenants = <[_; 2]>::from(tokio::join!(create("ash"), create("birch"))).map(Arc::new);
        let work = tenants.clone().map(|tenant| tokio::spawn(async move { tenant.work().await }));
        let load = Self { tenants, work };
        load.await_recovery(cluster, "the start").await;
        load
    }

    /// Until every process is ready, and both tenants have edited, and decided at both gateways.
    pub async fn await_recovery(&self, cluster: &Cluster, fault: &str) {
        let since = Instant::now();
        cluster.await_ready().await;
        let ready = Instant::now();
        for tenant in &self.tenants {
            eventually(&format!("all works after {fault}"), async || {
                assert!(!self.work.iter().any(JoinHandle::is_finished), "a tenant's work failed");
                let notes = tenant.notes.lock().unwrap();
                let later = || notes.attempts.iter().filter(|it| it.sent > ready);
                let decided = |at| later().any(|it| it.gateway == at && it.decision.is_some());
                decided(0) && decided(1) && notes.edits.iter().any(|(.., sent)| *sent > ready)
            })
            .await;
        }
        eprintln!("measured: recovered from {fault} in {:.1?}", since.elapsed());
    }

    /// Waits for some decisions at these gateways. None since `since` may have been refused.
    /// Returns their median time.
    pub async fn assert_decisions_go_on(&self, gateways: &[usize], since: Instant) -> Duration {
        let mut times = Vec::new();
        eventually("decisions are made", async || {
            times.clear();
            for tenant in &self.tenants {
                let notes = tenant.notes.lock().unwrap();
                let wanted = |it: &&Attempt| it.answered > since && gateways.contains(&it.gateway);
                for attempt in notes.attempts.iter().filter(wanted) {
                    assert!(attempt.decision.is_some(), "`{}` was refused", attempt.state);
                    times.push(attempt.answered - attempt.sent);
                }
            }
            times.len() >= 40
        })
        .await;
        times.sort();
        let (median, most) = (times[times.len() / 2], times[times.len() - 1]);
        eprintln!("measured: {} decisions, median {median:.1?}, at most {most:.1?}", times.len());
        median
    }

    /// Until each of these gateways has refused a decision since `since`.
    pub async fn await_refusals(&self, gateways: &[usize], since: Instant) {
        eventually("decisions are refused", async || {
            let notes = self.tenants[0].notes.lock().unwrap();
            let refused =
                || notes.attempts.iter().filter(|it| it.answered > since && it.decision.is_none());
            gateways.iter().all(|at| refused().any(|it| it.gateway == *at))
        })
        .await;
    }

    pub async fn finish(self) {
        self.tenants.iter().for_each(|tenant| tenant.stopped.store(true, Ordering::Relaxed));
        for work in self.work {
            work.await.unwrap();
        }
        let [ash, birch] = &self.tenants;
        tokio::join!(verify(ash, birch), verify(birch, ash));
    }
}

async fn verify(tenant: &Tenant, other: &Tenant) {
    let (notes, api) = (std::mem::take(&mut *tenant.notes.lock().unwrap()), &tenant.gateways[0]);
    let decided = || notes.attempts.iter().filter_map(|it| Some((it, it.decision.as_ref()?)));
    let checks = decided().map(async |(attempt, decision)| {
        let mut names = decision["probabilities"].as_object().unwrap().keys();
        assert!(names.all(|name| name.starts_with(tenant.name)), "{decision}");
        let logged = api.logged(decision).await;
        assert_eq!(logged["state"], attempt.state);
        for field in ["action", "probabilities", "version", "adapter"] {
            assert_eq!(logged[field], decision[field]);
        }
        if let Some(reward) = attempt.reward {
            assert_eq!(logged["feedback"]["reward"], reward);
            let path = format!("/v1/decisions/{}", decision["id"].as_str().unwrap());
            other.gateways[1].get(&path).await.refused(404, "");
        }
    });
    futures::stream::iter(checks).buffer_unordered(4).count().await;
    for (version, text, _) in &notes.edits {
        let saved = api.get_from("desks", &format!("versions/{version}")).await;
        assert!(saved.to_string().contains(&format!("\"{text}\"")), "no `{text}` in {saved}");
    }
    for job in &notes.jobs {
        let ended = api.await_job(job).await;
        assert_eq!(ended["status"], "succeeded", "{ended}");
    }
    let last = &notes.changes.last().unwrap().adapter;
    assert_eq!(api.environment("desks").await["adapter"], *last);

    let staleness =
        decided().map(|(attempt, _)| retired_for(attempt, &notes.changes)).max().unwrap();
    let slowest = notes.attempts.iter().map(|it| it.answered - it.sent).max().unwrap();
    let rewards = notes.attempts.iter().filter_map(|it| it.reward).count();
    let counts =
        [decided().count(), rewards, notes.edits.len(), notes.changes.len() - 1, notes.jobs.len()];
    eprintln!(
        "measured: decisions, feedback, edits, adapter changes, jobs {counts:?} of {} tried; \
         slowest {slowest:.1?}, stalest {staleness:.1?}",
        notes.attempts.len()
    );
    assert!(staleness <= RETIRED_FOR_AT_MOST && !counts.contains(&0));
}

/// How long the adapter that decided had been retired when the request was sent.
fn retired_for(attempt: &Attempt, changes: &[Change]) -> Duration {
    let adapter = &attempt.decision.as_ref().unwrap()["adapter"];
    let served =
        changes.iter().rposition(|it| it.adapter == *adapter && it.sent < attempt.answered);
    let served = served.unwrap_or_else(|| panic!("{adapter} was not promoted by this tenant"));
    changes.get(served + 1).map_or(Duration::ZERO, |next| attempt.sent - next.answered)
}
