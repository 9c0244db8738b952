//! Separate services under load, while processes die, stores restart and links break.

mod cluster;
mod disk;
mod load;
mod tenant;

use std::time::{Duration, Instant};

use rustix::process::Signal;
use sqlx::{Connection, PgConnection};
use tokio::time::sleep;

use self::cluster::{Cluster, MEMBERS, signal_postgres};
use self::load::Load;
use crate::support::proxy::{Link, Proxy};
use crate::support::{Services, eventually, many_actions, support};

const BOTH: &[usize] = &[0, 1];
const SLOW: Link = Link::Slow(Duration::from_millis(100));

async fn under_load(faults: impl AsyncFnOnce(&mut Cluster, &Load)) {
    let mut cluster = Cluster::start().await;
    let load = Load::start(&cluster).await;
    faults(&mut cluster, &load).await;
    load.finish().await;
}

/// Returns when it was set.
fn set<'a>(proxies: impl IntoIterator<Item = &'a Proxy>, link: Link) -> Instant {
    proxies.into_iter().for_each(|proxy| proxy.set(link));
    Instant::now()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_process_is_killed_in_turn() {
    under_load(async |cluster, load| {
        for (index, (name, side)) in MEMBERS.into_iter().enumerate() {
            let since = Instant::now();
            cluster.members[index].signal(Signal::KILL);
            match name {
                "gateway" => drop(load.assert_decisions_go_on(&[1 - side], since).await),
                "registry" => sleep(Duration::from_secs(2)).await,
                _ => drop(load.assert_decisions_go_on(BOTH, since).await),
            }
            cluster.start_again(index);
            load.await_recovery(cluster, &format!("killing {name} {side}")).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn postgres_restarts_and_redis_is_flushed_stopped_and_hung() {
    under_load(async |cluster, load| {
        for signal in [Signal::INT, Signal::QUIT, Signal::KILL] {
            let since = Instant::now();
            signal_postgres(cluster.folder.path(), signal);
            load.await_refusals(&[0], since).await;
            load.await_recovery(cluster, &format!("{signal:?} to Postgres")).await;
        }

        let (since, folder) = (Instant::now(), cluster.folder.path().join("redis"));
        let url = format!("redis+unix://{}/redis.sock", folder.display());
        let redis = redis::Client::open(url).unwrap();
        let run = |command| redis::cmd(command).to_owned();
        run("FLUSHALL").exec(&mut redis.get_connection().unwrap()).unwrap();
        load.assert_decisions_go_on(BOTH, since).await;
        cluster.redis.take().unwrap().stop().await;
        load.assert_decisions_go_on(BOTH, Instant::now()).await;
        load.await_recovery(cluster, "stopping Redis").await;
        std::fs::remove_dir_all(&folder).unwrap();
        cluster.redis = Some(dyad_datastores::start_redis(&folder).await.unwrap());

        for link in [Link::Silent, Link::Cut, Link::Slow(Duration::from_secs(1))] {
            for member in &cluster.members {
                let up = r#"dyad_dependency_up{dependency="redis"}"#;
                eventually("Redis is in use", async || member.anonymous.metric(up).await == 1.0)
                    .await;
            }
            let median = load.assert_decisions_go_on(BOTH, set(&cluster.to_redis, link)).await;
            assert!(median < Duration::from_millis(500), "{link:?}: {median:?}");
            set(&cluster.to_redis, Link::Whole);
        }
        eventually("Redis is filled again", async || {
            let keys = run("KEYS").arg("dyad:vector:*").query(&mut redis.get_connection().unwrap());
            keys.is_ok_and(|keys: Vec<String>| !keys.is_empty())
        })
        .await;
        load.assert_decisions_go_on(BOTH, since).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn links_to_postgres_are_cut_hung_and_slowed() {
    under_load(async |cluster, load| {
        for link in [Link::Cut, Link::Silent] {
            load.await_refusals(BOTH, set(&cluster.to_postgres, link)).await;
            set(&cluster.to_postgres, Link::Whole);
            load.await_recovery(cluster, &format!("{link:?} to Postgres")).await;
        }
        // One gateway keeps what it needs to decide, and loses the registry, while adapters change.
        let deaf = [&cluster.to_redis[0], &cluster.to_registry[0]];
        let since = set(deaf, Link::Silent);
        sleep(Duration::from_secs(13)).await;
        load.assert_decisions_go_on(&[1], since).await;
        set(deaf, Link::Whole);
        load.await_recovery(cluster, "a gateway's isolation").await;

        load.assert_decisions_go_on(BOTH, set(&cluster.to_postgres, SLOW)).await;
        set(&cluster.to_postgres, Link::Whole);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn links_between_services_are_cut_hung_and_slowed() {
    under_load(async |cluster, load| {
        for link in [Link::Cut, Link::Silent] {
            load.assert_decisions_go_on(BOTH, set(&cluster.to_scoring[..1], link)).await;
            for (name, proxies) in
                [("scoring", &cluster.to_scoring), ("the registry", &cluster.to_registry)]
            {
                load.await_refusals(&[1], set(proxies, link)).await;
                set(proxies, Link::Whole);
                load.await_recovery(cluster, &format!("{link:?} to {name}")).await;
            }
        }
        let all = || cluster.to_scoring.iter().chain(&cluster.to_registry);
        load.assert_decisions_go_on(BOTH, set(all(), SLOW)).await;
        set(all(), Link::Whole);
    })
    .await;
}

/// A link that hangs in the middle of an edit leaves its lock behind.
#[tokio::test(flavor = "multi_thread")]
async fn an_edit_does_not_hang_on_a_lost_lock() {
    let services = Services::start().await;
    let (api, edited) = (&services.api, many_actions(5));
    api.define("support", &support()).await;
    let mut lost = PgConnection::connect(&services.postgres.url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT FROM environments FOR UPDATE").execute(&mut lost).await.unwrap();
    let edit = tokio::time::timeout(Duration::from_secs(30), api.put("support", &edited));
    edit.await.expect("it hangs").refused(503, "database");
    drop(lost);
    assert_eq!(api.define("support", &edited).await["version"], 2);
}
