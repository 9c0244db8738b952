//! The way that a decision takes on a card, with libtorch on the CPU in the card's place.

use serde_json::{Value, json};

use crate::support::learning::{messages, unseen};
use crate::support::{Client, Server, many_actions, support};

async fn decide(api: &Client, name: &str, effort: &str) -> Vec<Value> {
    api.decide_all(name, &messages(0..3), json!({"effort": effort})).await
}

fn assert_close(found: &[Value], expected: &[Value], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let action = found["action"].as_str().unwrap();
        let [ours, theirs] = [found, expected].map(|own| own["probabilities"][action].as_f64());
        assert!((ours.unwrap() - theirs.unwrap()).abs() < tolerance, "{found} is not {expected}");
    }
}

#[tokio::test]
async fn tenants_share_a_scoring_step_and_get_what_they_get_on_the_host() {
    let [host, device] = [&[][..], &["--precision=fp32"]].map(Server::start);
    let other = device.new_tenant().await;
    for (name, definition, api) in
        [("few", support(), &device.api), ("many", many_actions(30), &other)]
    {
        host.api.define(name, &definition).await;
        api.define(name, &definition).await;
    }
    for effort in ["fast", "standard"] {
        let together =
            tokio::join!(decide(&device.api, "few", effort), decide(&other, "many", effort));
        for (name, api, found) in [("few", &device.api, together.0), ("many", &other, together.1)] {
            assert_close(&found, &decide(api, name, effort).await, 1e-3);
            assert_close(&found, &decide(&host.api, name, effort).await, 0.15);
        }
    }
    // Twelve states at `fast`, and twelve with both blocks.
    assert_eq!(device.operator.metric(r#"dyad_batch_tokens_sum{lane="products"}"#).await, 36.0);
}

#[tokio::test]
async fn an_adapter_decides_from_the_device() {
    let server = Server::start(&["--precision=bf16"]);
    server.api.trained_desks("desks", json!({"promote": "always"})).await;
    for effort in ["fast", "standard"] {
        assert!(server.api.accuracy("desks", &unseen(), effort).await > 0.9);
    }
}
