//! Several backbones in one deployment.

use serde_json::json;

use crate::support::learning::{desks_with, quick, unseen};
use crate::support::{Server, dyad, fails};

const WORLD: &str = "--backbone=world=HuggingFaceTB/SmolLM2-135M-Instruct+sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

#[tokio::test]
async fn an_environment_moves_to_another_backbone_without_a_gap() {
    let server = Server::start(&[WORLD]);
    let api = &server.api;
    let listed = api.get("/v1/backbones").await.ok();
    let [default, world] = [0, 1].map(|at| &listed["backbones"][at]);
    assert_eq!([&default["name"], &world["name"]], ["default", "world"]);
    api.put("desks", &desks_with(json!({"backbone": "large"})))
        .await
        .refused(422, "`default` or `world`");

    let first = api.trained_desks("desks", quick("always")).await;
    api.trained_desks("staying", quick("always")).await;
    api.put("desks", &desks_with(json!({"backbone": "world"}))).await.ok();
    let german = json!({"state": "Wo bleibt mein Paket? Die Lieferung ist verspätet."});
    let moved = loop {
        let decision = api.decide("desks", german.clone()).await.ok();
        if decision["version"] == 2 {
            break decision;
        }
        assert_eq!(decision["adapter"], first["adapter"]);
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    };
    let adapter =
        api.get(&format!("/v1/adapters/{}", moved["adapter"].as_str().unwrap())).await.ok();
    assert_eq!(
        [&adapter["replaces"], &adapter["features"]],
        [&first["adapter"], &world["features"]]
    );
    assert_eq!(moved["action"], "south");
    for name in ["desks", "staying"] {
        assert!(api.accuracy(name, &unseen(), "fast").await > 0.9);
    }
    let neighbours =
        api.get(&format!("/v1/decisions/{}/neighbours", moved["id"].as_str().unwrap())).await.ok();
    assert_eq!(neighbours["labelled"], 160);

    let old = json!({"state": "Hi", "version": 1});
    assert_eq!(api.decide("desks", old).await.ok()["adapter"], first["adapter"]);
    api.post_to("staying", "copy", json!({"to": "copy"})).await;
    api.define("copy", &desks_with(json!({"backbone": "world"}))).await;
    assert!(api.accuracy("copy", &unseen(), "fast").await > 0.9);

    let back = api.define("desks", &desks_with(json!({"backbone": "default"}))).await;
    assert!(back.get("backbone").is_none());
    assert_eq!(api.decide("desks", german).await.ok()["adapter"], first["adapter"]);
    api.train("desks", quick("always")).await;
    api.decide("desks", json!({"state": "Hi", "version": 2})).await.refused(409, "another model");
}

#[test]
fn a_mistake_in_the_list_is_refused() {
    fails(dyad("doctor").arg("--backbone=large"), "NAME=MODEL");
    let folder = tempfile::tempdir().unwrap();
    fails(
        dyad("doctor").arg("--data-dir").arg(folder.path()).arg("--backbone=default=other"),
        "two backbones",
    );
}
