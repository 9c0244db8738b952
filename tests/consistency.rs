//! A state gets the same answer however it reaches the model.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Client, Server, assert_same_answer, eventually, many_actions, support};

const STATE: &str = "Why did the price of my delivery change?";

async fn answer(api: &Client, name: &str, effort: &str) -> Value {
    api.decide(name, json!({"state": STATE, "effort": effort})).await.ok()
}

#[tokio::test]
async fn alone_or_in_a_batch_cold_or_warm_and_in_any_order() {
    let server = Server::start(&[]);
    let (api, other) = (&server.api, server.new_tenant().await);
    other.define("question", &json!({"type": "noul", "description": "Is it urgent?"})).await;
    let question = json!({"type": "noul", "description": "Is it about money?", "actions": [{"name": "no"}, {"name": "yes"}]});
    for (name, mut definition) in
        [("listed", support()), ("unlisted", many_actions(30)), ("question", question)]
    {
        api.define(name, &definition).await;
        definition["actions"].as_array_mut().unwrap().reverse();
        other.define("reversed", &definition).await;
        for effort in ["standard", "fast"] {
            let cold = answer(api, name, effort).await;
            assert_same_answer(&answer(api, name, effort).await, &cold);
            assert_same_answer(&answer(&other, "reversed", effort).await, &cold);

            let states = json!({"states": ["Hi", "A much longer message than the rest. ".repeat(9), STATE, "?"], "effort": effort});
            let (_, batch, beside) = tokio::join!(
                other.decide_batch("question", states.clone()),
                api.decide_batch(name, states.clone()),
                answer(api, name, effort),
            );
            assert_same_answer(&batch.ok()["decisions"][2], &cold);
            assert_same_answer(&beside, &cold);
        }
    }
}

#[tokio::test]
async fn after_a_flush_or_a_restart() {
    let mut server = Server::start(&[]);
    server.api.define("support", &many_actions(30)).await;
    let first = answer(&server.api, "support", "standard").await;
    let stored = |server: &Server| server.redis::<Vec<String>>(&["KEYS", "dyad:vector:*"]).len();
    assert_eq!(stored(&server), 30);

    server.redis::<()>(&["FLUSHALL"]);
    assert_same_answer(&answer(&server.api, "support", "standard").await, &first);
    eventually("Redis is refilled", async || stored(&server) == 30).await;

    server = server.restart(Signal::TERM);
    assert_same_answer(&answer(&server.api, "support", "standard").await, &first);
    assert_eq!(server.actions_encoded().await, 0.0, "the vectors should come from Redis");

    let last = answer(&server.api, "support", "fast").await;
    server.redis::<()>(&["FLUSHALL"]);
    server = server.restart(Signal::KILL);
    assert_same_answer(&answer(&server.api, "support", "standard").await, &first);
    assert_eq!(server.api.logged(&last).await["state"], STATE);
}

#[tokio::test]
async fn vectors_of_another_precision_are_not_reused() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start_in(folder.path(), &[]);
    server.api.define("support", &support()).await;
    let int8 = answer(&server.api, "support", "standard").await;
    drop(server);

    let server = Server::start_in(folder.path(), &["--precision=fp32"]);
    let fp32 = answer(&server.api, "support", "standard").await;
    assert_eq!(server.actions_encoded().await, 4.0);
    let gap = int8["confidence"].as_f64().unwrap() - fp32["confidence"].as_f64().unwrap();
    assert!(gap != 0.0 && gap.abs() < 0.1, "{int8} against {fp32}");
}
