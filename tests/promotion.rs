//! How adapters come to decide, and stop deciding.

use std::cell::Cell;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::learning::{desks, desks_with, messages, quick, rewarded, share_right, unseen};
use crate::support::{Client, Server, assert_same_answer, eventually};

async fn latest_canary(api: &Client, name: &str) -> Value {
    api.get_from(name, "learning").await["canaries"][0].clone()
}

/// Sends rewarded traffic until the canary has ended, and returns it.
async fn run_canary(api: &Client, name: &str) -> Value {
    let mut next = 1_000;
    eventually("the canary ends", async || {
        next += 20;
        api.live(name, &messages(next - 20..next), rewarded).await;
        latest_canary(api, name).await["status"] != "running"
    })
    .await;
    latest_canary(api, name).await
}

#[tokio::test]
async fn promotion_and_rollback_fail_no_request_and_mix_nothing() {
    let server = Server::start(&[]);
    let api = &server.api;
    let first = api.trained_desks("desks", quick("always")).await["adapter"].clone();
    api.add_examples("desks", &messages(160..200)).await;
    let second = api.train("desks", quick("never")).await["adapter"].clone();
    let ask =
        |adapter: Value| json!({"state": "Where is it?", "effort": "fast", "adapter": adapter});

    // The answers to compare with are from a process that has served nothing else.
    let server = server.restart(Signal::TERM);
    let (api, mut expected) = (&server.api, Vec::new());
    for pin in [json!("none"), first.clone(), second.clone()] {
        expected.push(api.decide("desks", ask(pin)).await.ok());
    }
    assert_ne!(expected[1]["probabilities"], expected[2]["probabilities"]);
    let done = Cell::new(false);
    let load = async || {
        while !done.get() {
            let decision = api.decide("desks", ask(Value::Null)).await.ok();
            let same = expected.iter().find(|other| other["adapter"] == decision["adapter"]);
            assert_same_answer(&decision, same.unwrap());
        }
    };
    let switch = async {
        for _ in 0..8 {
            for (route, body, adapter) in [
                ("promote", json!({"adapter": second}), &second),
                ("rollback", json!({}), &first),
                ("rollback", json!({}), &Value::Null),
                ("promote", json!({"adapter": first}), &first),
            ] {
                assert_eq!(api.post_to("desks", route, body).await["adapter"], *adapter);
                assert_eq!(api.decide("desks", ask(Value::Null)).await.ok()["adapter"], *adapter);
            }
        }
        done.set(true);
    };
    tokio::join!(switch, load(), load(), load());

    let once = api.with_header("idempotency-key", "k");
    api.post_to("desks", "promote", json!({"adapter": second})).await;
    for _ in 0..2 {
        once.post_to("desks", "rollback", json!({})).await;
    }
    assert_eq!(api.environment("desks").await["adapter"], first);

    let page = api.get_from("desks", "adapters?limit=1").await;
    assert_eq!((&page["adapters"][0]["id"], &page["next_cursor"]), (&second, &first));
    let file = api.get(&format!("/v1/adapters/{}/file", second.as_str().unwrap())).await;
    assert!(
        file.text.contains(r#"\"format\":1"#)
            && file.text.contains(r#""projector":{"dtype":"F32""#)
    );

    api.define("other", &desks()).await;
    api.post("/v1/environments/other/rollback", json!({})).await.refused(409, "nothing to go back");
    api.post("/v1/environments/other/promote", json!({"adapter": first}))
        .await
        .refused(404, "adapter");
    api.decide("other", ask(first)).await.refused(404, "adapter");
}

#[tokio::test]
async fn staging_is_copied_to_production_and_requests_can_stay_behind() {
    let server = Server::start(&[]);
    let api = &server.api;
    let production = api.define("production", &desks()).await;
    api.add_examples("production", &messages(200..240)).await;
    let adapter = api.trained_desks("staging", quick("always")).await["adapter"].clone();
    let request = json!({"state": "Where is my parcel?", "effort": "fast"});
    let untrained = api.decide("production", request.clone()).await.ok();

    for rename in [false, true] {
        if rename {
            let mut actions = api.environment("staging").await["actions"].clone();
            actions[0]["name"] = json!("money");
            api.define("staging", &desks_with(json!({"actions": actions}))).await;
        }
        let copy = api.post_to("staging", "copy", json!({"to": "production"})).await;
        assert_eq!((&copy["adapter"], &copy["status"]), (&adapter, &json!("ready")));
        let answers = ["staging", "production"].map(|name| api.decide(name, request.clone()));
        let [staged, copied] = answers;
        assert_same_answer(&staged.await.ok(), &copied.await.ok());
        // Production keeps its own ids, and so its own labels.
        assert_eq!(
            api.environment("production").await["actions"][0]["id"],
            production["actions"][0]["id"]
        );
    }
    assert_eq!(api.train("production", quick("never")).await["report"]["training"]["labels"], 40);

    let pin = |version| json!({"state": request["state"], "effort": "fast", "version": version, "adapter": "none"});
    let pinned = api.decide("production", pin(1)).await.ok();
    assert_same_answer(&pinned, &untrained);
    assert_eq!((&pinned["version"], &pinned["adapter"]), (&json!(1), &Value::Null));
    api.decide("production", pin(9)).await.refused(404, "versions 1 to 3");
    assert_eq!(api.post_to("staging", "copy", json!({"to": "new"})).await["adapter"], adapter);
    api.post("/v1/environments/new/copy", json!({"to": "new"})).await.refused(422, "itself");
}

#[tokio::test]
async fn without_exploration_a_canary_decides() {
    let server = Server::start(&[]);
    let api = &server.api;
    let retrain = json!({"after_feedback": 300, "job": {"language": false}});
    api.define("desks", &desks_with(json!({"retrain": retrain}))).await;
    api.live("desks", &messages(0..300), rewarded).await;
    eventually("a canary starts unasked", async || !latest_canary(api, "desks").await.is_null())
        .await;
    api.define("desks", &desks()).await;
    let job = api.get_from("desks", "jobs").await["jobs"][0].clone();
    assert_eq!(
        (&job["report"]["gate"]["verdict"], &job["promoted"]),
        (&json!("needs_canary"), &json!(false))
    );

    let adapters = async |source| {
        let options = json!({"effort": "fast", "source": source});
        let decisions = api.decide_all("desks", &messages(500..700), options).await;
        Vec::from_iter(decisions.iter().map(|decision| decision["adapter"] == job["adapter"]))
    };
    let tried = adapters("live").await;
    assert!((70..130).contains(&tried.iter().filter(|tried| **tried).count()));
    assert_eq!(adapters("live").await, tried);
    assert_eq!(adapters("eval").await, [false; 200]);

    let canary = run_canary(api, "desks").await;
    assert_eq!(canary["status"], "promoted", "{canary}");
    assert_eq!(adapters("eval").await, [true; 200]);
    assert_eq!(api.job(&job).await["promoted"], true);
}

#[tokio::test]
async fn a_worse_canary_is_stopped() {
    let server = Server::start(&[]);
    let api = &server.api;
    let good = api.trained_desks("desks", quick("always")).await["adapter"].clone();
    let mut wrong = messages(0..160);
    wrong.iter_mut().zip(messages(1..161)).for_each(|(row, next)| row.1 = next.1);
    api.add_examples("desks", &wrong).await;
    let bad = api.train("desks", quick("never")).await["adapter"].clone();

    api.post_to("desks", "canary", json!({"adapter": bad, "share": 0.5})).await;
    assert_eq!(run_canary(api, "desks").await["status"], "rejected");
    api.post_to("desks", "canary", json!({"adapter": bad})).await;
    assert_eq!(api.delete("/v1/environments/desks/canary").await.ok()["adapter"], good);
    assert_eq!(share_right(&api.decide_all("desks", &unseen(), json!({})).await, &unseen()), 1.0);
}

#[tokio::test]
async fn corrections_of_mistakes_alone_promote_nothing() {
    let server = Server::start(&[]);
    let api = &server.api;
    // Its names give away three desks, so that only the fourth is corrected.
    let described = json!([
        {"name": "north", "description": "Invoices, charges, refunds and payments"},
        {"name": "south", "description": "Parcels, couriers and delivery"},
        {"name": "east", "description": "Crashes, bugs, errors and login"},
        {"name": "west", "description": "Violins"},
    ]);
    for (name, confirmed) in [("picked", false), ("whole", true)] {
        api.define(name, &desks_with(json!({"actions": described}))).await;
        let feedback = |right: bool, desk: &str| match right {
            true => confirmed.then(|| json!({"reward": 1})),
            false => Some(json!({"correct_action": desk})),
        };
        api.live(name, &messages(0..400), feedback).await;
        let job = api.train(name, quick("auto")).await;
        assert_eq!(job["promoted"], confirmed, "{}", job["report"]["gate"]);
    }
}
