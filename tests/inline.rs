//! Actions that come with the request, and several actions at once.

use serde_json::{Value, json};

use crate::support::learning::{desks, messages, quick, share_right, unseen};
use crate::support::systemone::{noul, teams};
use crate::support::{Server, eventually, support};

#[tokio::test]
async fn one_off_questions_leave_nothing_but_their_log() {
    let server = Server::start(&[]);
    let api = &server.api;
    let mut first = None;
    for number in 0..5 {
        let question =
            json!({"type": "choice", "criteria": {format!("desk {number}"): null, "other": null}});
        first.get_or_insert(api.system_one("Hello", json!({"q": question})).await);
    }
    let first = first.unwrap();
    let logged = api.logged(&json!({"id": first.body["answers"]["q"]["x_decision_id"]})).await;
    assert_eq!((&logged["state"], &logged["environment"]), (&json!("Hello"), &Value::Null));

    let feedback = |question: &str, label: &str| json!({"request_id": first.request_id(), "question": question, "correct_action": label});
    api.post("/v1/feedback", feedback("q", "desk 9")).await.refused(422, "no action `desk 9`");
    api.post("/v1/feedback", feedback("other", "desk 0"))
        .await
        .refused(404, "`request_id` and `question`");
    server
        .new_tenant()
        .await
        .post("/v1/feedback", feedback("q", "desk 0"))
        .await
        .refused(404, "no decision");
    assert_eq!(api.get("/v1/environments").await.ok()["environments"], json!([]));
    assert_eq!(server.redis::<Vec<String>>(&["KEYS", "dyad:vector:*"]).len(), 0);
    assert_eq!(server.sql::<i64>("SELECT count(*) FROM state_vectors").await, [0]);

    server.sql::<i32>("UPDATE questions SET asked_on = asked_on - 31 RETURNING 1").await;
    api.ask("Hello", noul("Is it new?")).await;
    assert_eq!(server.sql::<i64>("SELECT count(*) FROM questions").await, [1]);
    api.post("/v1/feedback", feedback("q", "desk 0")).await.refused(409, "30 days");
}

#[tokio::test]
async fn feedback_makes_an_environment_that_answers_the_same_question() {
    let server = Server::start(&[]);
    let (api, neighbour) = (&server.api, server.new_tenant().await);
    api.define(
        "any",
        &json!({"description": desks()["description"], "actions": [{"name": "own"}]}),
    )
    .await;
    let inline = json!({"actions": desks()["actions"], "effort": "fast"});
    let rows = messages(0..40);
    let decisions = api.decide_all("any", &rows, inline.clone()).await;
    assert!(share_right(&decisions, &rows) < 0.6);
    let given = decisions.iter().zip(&rows).map(|(decision, (_, desk))| {
        api.post("/v1/feedback", json!({"decision_id": decision["id"], "correct_action": desk}))
    });
    let stored = futures::future::join_all(given).await.into_iter().map(|reply| reply.ok());
    let name = stored.last().unwrap()["environment"].as_str().unwrap().to_owned();
    assert_eq!(api.get_from(&name, "learning").await["labels"], 40);
    eventually("it is served", async || api.environment(&name).await["status"] == "ready").await;
    let adapter = api.train(&name, quick("auto")).await["adapter"].clone();
    assert_eq!(share_right(&api.decide_all("any", &unseen(), inline).await, &unseen()), 1.0);

    // The same question in another dialect, with its options in another order.
    let question = json!({"type": "choice", "instructions": desks()["description"],
        "criteria": {"west": null, "east": null, "north": null, "south": null}});
    let ours = api.ask("Where is my parcel?", question.clone()).await;
    assert_eq!((&ours["choice"], &ours["x_adapter"]), (&json!("south"), &adapter));
    assert!(neighbour.ask("Where is my parcel?", question.clone()).await["x_adapter"].is_null());
    assert!(api.ask("Where is my parcel?", teams()).await["x_adapter"].is_null());

    // An environment that has lost an option cannot answer for it.
    api.define(&name, &json!({"actions": [{"name": "north"}, {"name": "south"}]})).await;
    let untrained = api.ask("Where is my parcel?", question).await;
    assert!(
        untrained["x_adapter"].is_null() && untrained["probabilities"]["west"].as_f64() > Some(0.0)
    );
}

#[tokio::test]
async fn several_actions_each_have_their_own_chance() {
    let Server { api, .. } = &Server::start(&[]);
    api.define("support", &support()).await;
    for (state, mut expected) in [
        (
            "Refund the double charge on my invoice, and my parcel is lost. Thanks!",
            vec!["billing", "shipping"],
        ),
        ("The app crashes with an error when I log in.", vec!["technical"]),
        ("Name the moons of Neptune.", vec![]),
    ] {
        let decision = api
            .decide(
                "support",
                json!({"state": state, "several": true, "top_k": 1, "effort": "fast"}),
            )
            .await
            .ok();
        let mut chosen: Vec<String> = serde_json::from_value(decision["chosen"].clone()).unwrap();
        chosen.sort();
        expected.sort();
        assert_eq!(chosen, expected, "{decision}");
        assert!(
            chosen.iter().all(|name| decision["chances"][name].as_f64() > Some(0.6)),
            "{decision}"
        );
        assert_eq!(api.logged(&decision).await["chosen"], decision["chosen"]);
    }
    for (request, words) in [
        (
            json!({"state": "Hi", "type": "noul", "description": "Is it?", "several": true}),
            "Only a `choice`",
        ),
        (json!({"state": "Hi"}), "`actions` is empty"),
        (json!({"state": "Hi", "actions": [{"name": "a"}], "version": 1}), "no `version`"),
    ] {
        api.post("/v1/decide", request).await.refused(422, words);
    }
    api.decide("support", json!({"state": "Hi", "description": "Other"}))
        .await
        .refused(422, "need `actions`");
}
