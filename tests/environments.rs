use serde_json::{Value, json};

use crate::support::{Server, eventually, many_actions, support};

fn ids(environment: &Value) -> Vec<Value> {
    environment["actions"].as_array().unwrap().iter().map(|action| action["id"].clone()).collect()
}

#[tokio::test]
async fn versions_are_immutable_and_ids_are_stable() {
    let Server { api, .. } = &Server::start(&[]);
    let mut definition = support();
    let first = api.define("support", &definition).await;
    assert_eq!(api.put("support", &definition).await.ok(), first);

    // One rename states the id, and the other is recognised by its description.
    definition["actions"][0] = json!({"id": first["actions"][0]["id"], "name": "accounts"});
    definition["actions"][1]["name"] = json!("engineering");
    let renamed = api.define("support", &definition).await;
    assert_eq!((&renamed["version"], ids(&renamed)), (&json!(2), ids(&first)));
    let decision = api.decide("support", json!({"state": "The app crashes."})).await.ok();
    assert_eq!((&decision["action"], &decision["version"]), (&json!("engineering"), &json!(2)));

    let replaced = api.define("support", &json!({"actions": [{"name": "other"}]})).await;
    assert!(!ids(&first).contains(&ids(&replaced)[0]));
    assert_eq!(
        ids(&api.define("support", &json!({"actions": [{"name": "sales"}]})).await),
        ids(&first)[3..]
    );
    assert_eq!(
        api.get("/v1/environments/support/versions/1").await.ok()["actions"],
        first["actions"]
    );
    api.get("/v1/environments/support/versions/5").await.refused(404, "1 to 4");
    api.put("elsewhere", &definition).await.refused(422, "actions[0].id");
    api.get("/v1/environments/elsewhere").await.refused(404, "elsewhere");
}

#[tokio::test]
async fn of_several_edits_to_one_version_one_wins() {
    let Server { api, .. } = &Server::start(&[]);
    api.with_header("if-match", "*")
        .put("support", &support())
        .await
        .refused(412, "does not exist");
    let created = api.put("support", &support()).await;
    let editor = api.with_header("if-match", created.headers["etag"].to_str().unwrap());
    let edits: Vec<_> = (5..10).map(many_actions).collect();
    let replies =
        futures::future::join_all(edits.iter().map(|edit| editor.put("support", edit))).await;
    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!(won.len(), 1);
    lost.iter().for_each(|reply| reply.refused(412, "version 2"));
    assert_eq!(api.environment("support").await["actions"], won[0].body["actions"]);
}

#[tokio::test]
async fn lists_in_pages() {
    let Server { api, .. } = &Server::start(&[]);
    for name in ["a-1", "b", "a"] {
        api.put(name, &support()).await.ok();
    }
    let (mut names, mut query) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = query {
        let page = api.get(&format!("/v1/environments?limit=1{cursor}")).await.ok();
        names.push(page["environments"][0]["name"].clone());
        query = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
    }
    assert_eq!(names, ["a", "a-1", "b"]);
}

#[tokio::test]
async fn a_large_edit_shows_progress_and_interrupts_nothing() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &support()).await;
    let mut large = many_actions(3000);
    let mut decided_midway = false;
    let watch = eventually("the edit is served", async || {
        let decision = api
            .decide("support", json!({"state": "My parcel is late.", "effort": "fast"}))
            .await
            .ok();
        assert_eq!(decision["action"], "shipping");
        let environment = api.environment("support").await;
        let done = environment["progress"]["done"].as_u64().unwrap();
        decided_midway |=
            environment["status"] == "encoding" && done > 0 && decision["version"] == 1;
        decision["version"] == 2
    });
    let (edit, ()) = tokio::join!(api.put("support", &large), watch);
    assert_eq!(edit.ok()["version"], 2);
    assert!(decided_midway);
    assert_eq!(server.actions_encoded().await, 3000.0);

    large["actions"][1500]["description"] = json!("Count the seals");
    api.define("support", &large).await;
    assert_eq!(server.actions_encoded().await, 3001.0);
}
