//! Jobs when workers die, tenants compete, and the model changes.

use std::time::Duration;

use dyad_domain::{Backbones, JobSettings, TenantId};
use dyad_store::{DatabaseOptions, JobCause};
use rustix::process::Signal;
use serde_json::json;

use crate::support::learning::{desks, messages, quick, unseen};
use crate::support::{Process, Server, Services, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_worker_loses_no_job_and_publishes_nothing() {
    let services = Services::start().await;
    let api = &services.api;
    api.define("desks", &desks()).await;
    api.add_examples("desks", &messages(0..300)).await;
    let cancelled = api.post_to("desks", "jobs", json!({})).await;
    let cancel = format!("/v1/jobs/{}/cancel", cancelled["id"].as_str().unwrap());
    assert_eq!(api.post(&cancel, json!({})).await.ok()["status"], "cancelled");

    // The low-rank updates make training long enough to be caught in.
    let job = api.post_to("desks", "jobs", json!({"low_rank": true})).await;
    for stage in ["loading", "reading", "training"] {
        let mut worker = Process::start(&mut services.command("finetune"));
        eventually(stage, async || api.job(&job).await["progress"]["stage"] == stage).await;
        worker.signal(Signal::KILL);
        assert_eq!(api.job(&job).await["status"], "running");
        assert_eq!(api.get_from("desks", "adapters").await["adapters"], json!([]));
        // The last lease runs out by itself.
        if stage != "training" {
            services.sql::<i32>("UPDATE job_queue SET lease_until = now() RETURNING attempt").await;
        }
    }
    let _workers = [(); 2].map(|()| Process::start(&mut services.command("finetune")));
    assert_eq!(api.await_job(&job).await["promoted"], true);
    assert_eq!(api.get_from("desks", "adapters").await["adapters"][0]["job"], job["id"]);
    assert_eq!(api.accuracy("desks", &unseen(), "auto").await, 1.0);

    let running =
        api.post_to("desks", "jobs", json!({"low_rank": true, "promote": "always"})).await;
    eventually("it trains", async || api.job(&running).await["progress"]["stage"] == "training")
        .await;
    api.post(&format!("/v1/jobs/{}/cancel", running["id"].as_str().unwrap()), json!({})).await.ok();
    api.train("desks", quick("never")).await;
    assert_eq!(api.job(&running).await["status"], "cancelled");
    assert_eq!(services.sql::<i64>("SELECT count(*) FROM adapters").await, [2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_is_stopped_hands_its_job_back() {
    let services = Services::start().await;
    let api = &services.api;
    api.define("desks", &desks()).await;
    api.add_examples("desks", &messages(0..300)).await;
    let job = api.post_to("desks", "jobs", json!({"low_rank": true})).await;
    // An environment's jobs run one at a time.
    api.post_to("desks", "jobs", json!({})).await;
    let mut worker = Process::start(&mut services.command("finetune"));
    eventually("one job runs and one waits", async || {
        api.job(&job).await["status"] == "running"
            && worker.anonymous.metric("dyad_jobs_waiting").await == 1.0
    })
    .await;
    assert!(worker.signal(Signal::TERM).success());
    assert_eq!(api.job(&job).await["status"], "queued");
    let free = "SELECT count(*) FROM job_queue WHERE lease_until IS NULL AND due_at <= now()";
    assert_eq!(services.sql::<i64>(free).await, [2]);
}

#[tokio::test]
async fn tenants_take_turns_and_a_lost_lease_can_write_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let postgres = dyad_datastores::start_postgres(&folder.path().join("postgres")).await.unwrap();
    let options = DatabaseOptions::new(postgres.url.as_str());
    options.migrate().await.unwrap();
    let database = options.connect().await.unwrap();
    let [busy, modest] = [(); 2].map(|()| TenantId::generate());
    for (tenant, names) in [(busy, &["a", "a", "b", "c"][..]), (modest, &["a"])] {
        let mut tx = database.tenant(tenant).await.unwrap();
        tx.create_tenant("a tenant", Default::default()).await.unwrap();
        for name in names {
            let id = tx.lock_environment(&name.to_string().try_into().unwrap()).await.unwrap();
            tx.create_job(id, JobSettings::default(), JobCause::Requested).await.unwrap();
        }
        tx.commit().await.unwrap();
    }
    let claim = async |seconds| {
        database
            .claim_job(&Backbones(Vec::new()), false, Duration::from_secs(seconds))
            .await
            .unwrap()
    };
    let finish = async |lease: dyad_store::Lease| {
        let mut tx = database.tenant(lease.tenant).await.unwrap();
        let held = tx.finish_job(lease, Err("ended by the test")).await.unwrap();
        tx.commit().await.unwrap();
        held
    };
    let expired = claim(0).await.unwrap();
    let second = claim(60).await.unwrap();
    assert_eq!((expired.tenant, second.tenant), (busy, modest));
    assert!(finish(second).await);

    let again = claim(60).await.unwrap();
    assert_eq!((again.job, again.expired_leases), (expired.job, 1));
    assert!(!finish(expired).await);
    // The second job of `a` waits for the first.
    for expected in [true, true, false] {
        assert_eq!(
            claim(60).await.is_some_and(|lease| lease.environment != again.environment),
            expected
        );
    }
    assert!(finish(again).await);
    assert_eq!(claim(60).await.unwrap().environment, again.environment);
    postgres.stop().await;
}

#[tokio::test]
async fn a_new_model_gets_its_own_adapter_before_it_decides() {
    let mut server = Server::start(&[]);
    let old = server.api.trained_desks("desks", quick("always")).await["adapter"].clone();
    // These never passed the gate, so they must not get in through the change of model.
    let later = messages(200..600).into_iter().map(|(state, _)| (state, "west"));
    server.api.add_examples("desks", &later.collect()).await;
    server.process.signal(Signal::TERM);

    let mut changed = Server::start_in(&server.folder, &["--precision", "fp32"]);
    let (api, request) = (&changed.api, json!({"state": "Where is my parcel?"}));
    eventually("the stand-in decides", async || {
        let reply = api.decide("desks", request.clone()).await;
        if reply.status != 200 {
            reply.refused(503, "another model");
            return false;
        }
        assert!(!reply.body["adapter"].is_null() && reply.body["adapter"] != old);
        true
    })
    .await;
    assert_eq!(api.accuracy("desks", &unseen(), "fast").await, 1.0);
    assert_eq!(api.get_from("desks", "adapters").await["adapters"][0]["replaces"], old);
    changed.process.signal(Signal::TERM);

    let back = Server::start_in(&server.folder, &[]);
    assert_eq!(back.api.decide("desks", request).await.ok()["adapter"], old);
}
