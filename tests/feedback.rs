//! What goes into learning: feedback, examples, logs, and the views that help to label.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::learning::{desks, desks_with, messages, quick};
use crate::support::{Client, Server, eventually, support};

async fn counts(api: &Client, name: &str) -> Value {
    let learning = api.get_from(name, "learning").await;
    json!([learning["labels"], learning["rewards"]])
}

#[tokio::test]
async fn feedback_is_durable_counts_once_and_can_be_corrected() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &support()).await;
    let request = json!({"state": "My parcel is late.", "external_id": "t-1"});
    let decision = api.decide("support", request).await.ok();
    let id = &decision["id"];

    let (once, reward) =
        (api.with_header("idempotency-key", "k"), json!({"decision_id": id, "reward": 0}));
    let first = once.post("/v1/feedback", reward.clone()).await.ok();
    assert_eq!((&first["decision_id"], &first["reward"]), (id, &json!(0.0)));
    assert_eq!(api.post("/v1/feedback", reward.clone()).await.ok(), first);
    assert_eq!(counts(api, "support").await, json!([0, 1]));

    let correction =
        json!({"environment": "support", "external_id": "t-1", "correct_action": "sales"});
    let corrected = api.post("/v1/feedback", correction).await.ok();
    assert_eq!(
        (&corrected["correct_action"], &corrected["reward"]),
        (&json!("sales"), &json!(0.0))
    );
    let corrected = api.post("/v1/feedback", json!({"decision_id": id, "reward": 0.5})).await.ok();
    assert_eq!(
        (&corrected["correct_action"], &corrected["reward"]),
        (&json!("sales"), &json!(0.5))
    );
    // A late retry of the first request must not undo what came since.
    assert_eq!(once.post("/v1/feedback", reward).await.ok(), first);
    once.post("/v1/feedback", json!({"decision_id": id, "reward": 1}))
        .await
        .refused(422, "different request");

    let server = server.restart(Signal::KILL);
    let api = &server.api;
    assert_eq!(api.logged(&decision).await["feedback"], corrected);
    assert_eq!(counts(api, "support").await, json!([1, 0]));
    let none_fits =
        api.post("/v1/feedback", json!({"decision_id": id, "correct_action": null})).await;
    assert_eq!(none_fits.ok().get("correct_action"), Some(&Value::Null));
}

#[tokio::test]
async fn bad_feedback_and_imports_are_refused_whole() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("desks", &desks()).await;
    let id = &api.decide("desks", json!({"state": "Hello", "effort": "fast"})).await.ok()["id"];
    let unknown = "dec_00000000000000000000000000000001";
    for (entry, status, words) in [
        (json!({"decision_id": id}), 422, "Give `reward` or `correct_action`"),
        (json!({"decision_id": id, "reward": 1.5}), 422, "between 0 and 1"),
        (json!({"decision_id": id, "reward": "good"}), 422, "reward"),
        (json!({"decision_id": id, "correct_action": "up"}), 422, "no action `up`"),
        (json!({"decision_id": unknown, "reward": 1}), 404, "no decision"),
        (json!({"decision_id": "7", "reward": 1}), 404, "no decision"),
        (json!({"external_id": "x", "reward": 1}), 422, "`environment` and `external_id`"),
        (json!({"environment": "desks", "external_id": "x", "reward": 1}), 404, "external_id"),
        (json!({"environment": "desks", "external_id": "\0", "reward": 1}), 422, "control"),
    ] {
        api.post("/v1/feedback", entry.clone()).await.refused(status, words);
        let batch = json!({"feedback": [{"decision_id": id, "reward": 1}, entry]});
        api.post("/v1/feedback/batch", batch).await.refused(status, "feedback[1]");
    }
    let (example, log) = (
        json!({"state": "Hi", "action": "east"}),
        json!({"state": "Hi", "action": "east", "reward": 1}),
    );
    for (list, good, row, words) in [
        ("examples", &example, json!({"state": "Hi", "action": "up"}), "examples[1].action"),
        ("examples", &example, json!({"state": " ", "action": "east"}), "examples[1].state"),
        ("examples", &example, json!({"state": "Hi"}), "missing field `action`"),
        ("logs", &log, json!({"state": "Hi", "action": "east", "reward": -1}), "logs[1].reward"),
        (
            "logs",
            &log,
            json!({"state": "Hi", "action": "east", "reward": 1, "propensity": 0}),
            "propensity",
        ),
    ] {
        let path = format!("/v1/environments/desks/{list}");
        api.post(&path, json!({list: [good, row]})).await.refused(422, words);
        api.post(&path, json!({list: []})).await.refused(422, "is empty");
    }
    assert_eq!(counts(api, "desks").await, json!([0, 0]));
    api.send("POST", "/v1/environments/desks/jobs", "").await.refused(409, "nothing to learn");
    api.post("/v1/environments/desks/jobs", json!({"canary_share": 0.9}))
        .await
        .refused(422, "canary_share");
    for (fields, words) in [
        (json!({"reward_range": [1, 1]}), "reward_range"),
        (json!({"default_reward": {"reward": 2, "after_seconds": 1}}), "default_reward.reward"),
        (json!({"retrain": {}}), "after_feedback"),
        (json!({"target_precision": 95}), "such as 0.95"),
        (json!({"actions": [{"name": "north", "merges": ["up"]}]}), "ever had that name"),
        (
            json!({"actions": [{"name": "north", "merges": ["east"]}, {"name": "east"}]}),
            "still an action",
        ),
    ] {
        api.put("desks", &desks_with(fields)).await.refused(422, words);
    }
}

#[tokio::test]
async fn examples_replace_their_own_and_logs_add_up() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("desks", &desks()).await;
    let mut rows = messages(0..10);
    for _ in 0..2 {
        api.add_examples("desks", &rows).await;
    }
    rows[0].1 = "west";
    rows.push(("Odd \0 text, '); --".into(), "east"));
    api.add_examples("desks", &rows).await;
    let logs =
        json!({"logs": [{"state": {"n": 1}, "action": "east", "reward": 1, "propensity": 0.5}]});
    let once = api.with_header("idempotency-key", "k");
    let sent = [&once, &once, api].map(|client| client.post_to("desks", "logs", logs.clone()));
    futures::future::join_all(sent).await;
    assert_eq!(counts(api, "desks").await, json!([11, 2]));
    let job = api.train("desks", quick("never")).await;
    assert_eq!(job["report"]["labels"]["actions"][3]["rows"], 3);

    assert_eq!(api.delete("/v1/environments/desks/examples").await.ok()["deleted"], 11);
    assert_eq!(counts(api, "desks").await, json!([0, 2]));
}

#[tokio::test]
async fn silence_earns_the_default_reward_and_tries_teach_only_when_corrected() {
    let server = Server::start(&[]);
    let api = &server.api;
    let default = json!({"reward": -1, "after_seconds": 6});
    let rules = json!({"reward_range": [-1, 5], "default_reward": default, "abstain": false});
    api.define("desks", &desks_with(rules)).await;
    let decide =
        async |source| api.decide_all("desks", &messages(0..2), json!({"source": source})).await;
    let (live, tries) = (decide("live").await, decide("playground").await);
    // The rules that count are those that the decision was made under.
    api.define("desks", &desks()).await;
    for decision in [&live[0], &tries[0]] {
        api.post("/v1/feedback", json!({"decision_id": decision["id"], "reward": 5})).await.ok();
    }
    assert_eq!(
        counts(api, "desks").await,
        json!([0, 0]),
        "a reward counts before its wait is over"
    );
    eventually("the wait is over", async || counts(api, "desks").await == json!([0, 2])).await;
    let silent = api.logged(&live[1]).await["feedback"].clone();
    assert_eq!((&silent["reward"], &silent["by_default"]), (&json!(-1.0), &json!(true)));
    assert_eq!(api.logged(&live[0]).await["feedback"]["reward"], 5.0);
    let untouched = api.logged(&tries[1]).await;
    assert_eq!(
        (&untouched["source"], &untouched["feedback"]),
        (&json!("playground"), &Value::Null)
    );

    let late =
        api.post("/v1/feedback", json!({"decision_id": live[1]["id"], "reward": 3})).await.ok();
    assert_eq!((&late["reward"], late.get("by_default")), (&json!(3.0), None));
    assert_eq!(
        (&late["late"], api.logged(&live[0]).await["feedback"].get("late")),
        (&json!(true), None)
    );
    let unknown = json!({"environment": "desks", "external_id": "none", "reward": 1});
    api.post("/v1/feedback", unknown).await.refused(404, "no decision");
    api.post("/v1/feedback", json!({"decision_id": live[1]["id"], "reward": 6}))
        .await
        .refused(422, "reward");
    for outcome in ["late", "unknown", "bad_reward"] {
        let series = format!(r#"dyad_feedback_total{{outcome="{outcome}"}}"#);
        assert_eq!(server.operator.metric(&series).await, 1.0, "{outcome}");
    }
    api.post("/v1/feedback", json!({"decision_id": tries[1]["id"], "correct_action": "south"}))
        .await
        .ok();
    let training = &api.train("desks", quick("never")).await["report"]["training"];
    assert_eq!((&training["labels"], &training["rewards"]), (&json!(1), &json!(2)));
}

#[tokio::test]
async fn a_shadow_shows_disagreements_and_the_queue_puts_doubt_first() {
    let server = Server::start(&[]);
    let api = &server.api;
    let mut exploring = support();
    exploring["exploration"] = json!(1);
    api.define("support", &exploring).await;
    let states = ["My parcel is late.", "I need a refund of this charge.", "The app crashes."];
    let request = json!({"states": states, "incumbents": ["shipping", "sales", "technical"], "effort": "fast"});
    let decisions = &api.decide_batch("support", request).await.ok()["decisions"];
    assert!(!decisions.to_string().contains("explored"));
    api.decide("support", json!({"state": "Hi", "incumbent": "legal"}))
        .await
        .refused(422, "incumbent");
    let queue = async || {
        let queue = api.get_from("support", "review").await;
        Vec::from_iter(queue["decisions"].as_array().unwrap().iter().map(|d| d["id"].clone()))
    };
    assert_eq!((queue().await.len(), &queue().await[0]), (3, &decisions[1]["id"]));

    let feedback = json!([
        {"decision_id": decisions[0]["id"], "reward": 1},
        {"decision_id": decisions[1]["id"], "correct_action": "billing"},
    ]);
    api.post("/v1/feedback/batch", json!({"feedback": feedback})).await.ok();
    assert_eq!(server.sql::<Option<f64>>("SELECT propensity FROM observations").await, [None; 2]);
    assert_eq!(queue().await, [decisions[2]["id"].clone()]);
    let disagreement = json!({"dyad": "billing", "incumbent": "sales", "decisions": 1, "dyad_right": 1,
        "incumbent_right": 0, "latest": [decisions[1]["id"]]});
    assert_eq!(
        api.get_from("support", "shadow").await,
        json!({"decisions": 3, "agreed": 2, "labelled": 1, "dyad_right": 1, "incumbent_right": 0,
            "disagreements": [disagreement]})
    );
}
