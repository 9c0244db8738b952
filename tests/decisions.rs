use serde_json::{Value, json};

use crate::support::{Server, assert_same_answer, many_actions, support};

fn probabilities(decision: &Value) -> Vec<f64> {
    decision["probabilities"].as_object().unwrap().values().map(|p| p.as_f64().unwrap()).collect()
}

#[tokio::test]
async fn routes_and_logs() {
    let Server { api, .. } = &Server::start(&[]);
    let environment = api.define("support", &support()).await;
    for effort in ["fast", "standard"] {
        let state = json!({"subject": "Crash", "body": "The app shows an error and closes."});
        let request = json!({"state": state, "effort": effort, "metadata": {"channel": "email"}});
        let decision = api.decide("support", request).await.ok();
        let expected = json!({"action": "technical", "abstain": false, "effort": effort, "version": 1, "adapter": null});
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(field, value)| assert_eq!(decision.get(field), Some(value)));
        let shares = probabilities(&decision);
        assert!(shares.len() == 4 && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        assert!(
            (decision["confidence"].as_f64().unwrap() - (4.0 * shares[0] - 1.0) / 3.0).abs()
                < 1e-12
        );

        let logged = api.logged(&decision).await;
        assert_same_answer(&logged, &decision);
        assert_eq!((&logged["state"], &logged["metadata"]["channel"]), (&state, &json!("email")));
        assert_eq!(
            (&logged["action_id"], &logged["propensity"]),
            (&environment["actions"][1]["id"], &json!(1.0))
        );
    }

    let masked = api
        .decide(
            "support",
            json!({"state": "I was charged twice.", "allowed": ["sales", "shipping"]}),
        )
        .await
        .ok();
    assert!(masked["probabilities"].get("billing").is_none());
    assert!((probabilities(&masked).iter().sum::<f64>() - 1.0).abs() < 1e-12);
    let ids = json!([environment["actions"][2]["id"], environment["actions"][3]["id"]]);
    assert_eq!(api.logged(&masked).await["allowed"], ids);

    let batch = json!({"states": ["My parcel is lost.", "Please refund this charge.", "Is there a discount?"]});
    let batch = api.decide_batch("support", batch).await.ok();
    let actions: Vec<_> =
        batch["decisions"].as_array().unwrap().iter().map(|decision| &decision["action"]).collect();
    assert_eq!(actions, ["shipping", "billing", "sales"]);
}

#[tokio::test]
async fn abstains_escalates_and_uses_examples() {
    let Server { api, .. } = &Server::start(&[]);
    let mut definition = support();
    api.define("support", &definition).await;
    let unrelated = json!({"state": "Name the moons of Neptune.", "effort": "fast"});
    assert_eq!(api.decide("support", unrelated.clone()).await.ok()["abstain"], true);
    api.define("large", &many_actions(12)).await;
    assert_eq!(
        api.decide("large", json!({"state": "My parcel is lost."})).await.ok()["effort"],
        "fast"
    );

    definition["abstain"] = json!(false);
    definition["actions"][3]["examples"] = json!(["Which moons orbit Saturn?"]);
    api.define("support", &definition).await;
    assert_eq!(api.decide("support", unrelated).await.ok()["action"], "sales");
    assert_eq!(
        api.decide("support", json!({"state": "A sonnet on frogs", "effort": "fast"})).await.ok()["abstain"],
        false
    );

    api.define("twins", &json!({"actions": [{"name": "red team"}, {"name": "red_team"}]})).await;
    assert_eq!(api.decide("twins", json!({"state": "Red"})).await.ok()["effort"], "standard");
}

#[tokio::test]
async fn answers_questions_and_scales_with_the_language_model() {
    let Server { api, .. } = &Server::start(&[]);
    let states = json!({"states": ["I hate it. Terrible, awful, bad.", "I love it. Wonderful, great, perfect."], "effort": "fast"});
    api.define("liked", &json!({"type": "noul", "description": "Is the review positive?"})).await;
    let answers = &api.decide_batch("liked", states.clone()).await.ok()["decisions"];
    assert!(
        answers[0]["probabilities"]["yes"].as_f64() < answers[1]["probabilities"]["yes"].as_f64()
    );
    assert_eq!(answers[0]["effort"], "standard");

    let scale = |names: Vec<String>| {
        let levels: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
        json!({"type": "score", "description": "How positive is the review?", "actions": levels})
    };
    api.define("mood", &scale(["negative", "neutral", "positive"].map(String::from).into())).await;
    let answers = &api.decide_batch("mood", states.clone()).await.ok()["decisions"];
    assert!(answers[0]["score"].as_f64() < answers[1]["score"].as_f64());
    let share = |name: &str| answers[0]["probabilities"][name].as_f64().unwrap();
    assert!(
        (answers[0]["score"].as_f64().unwrap() - share("neutral") - 2.0 * share("positive")).abs()
            < 1e-12
    );

    for levels in [1, 10, 40] {
        api.define("stars", &scale((1..=levels).map(|n| n.to_string()).collect())).await;
        let shares =
            probabilities(&api.decide_batch("stars", states.clone()).await.ok()["decisions"][0]);
        assert!(shares.len() == levels && shares.is_sorted_by(|a, b| a > b), "{shares:?}");
    }
}

#[tokio::test]
async fn lists_the_top_of_a_large_set_and_logs_exploration() {
    let Server { api, .. } = &Server::start(&[]);
    api.define("large", &many_actions(256)).await;
    for (top_k, listed) in [(json!(null), 20), (json!(3), 3), (json!(1000), 256)] {
        let decision =
            api.decide("large", json!({"state": "My parcel is late.", "top_k": top_k})).await.ok();
        assert_eq!(
            (probabilities(&decision).len(), &decision["action"]),
            (listed, &json!("shipping"))
        );
    }

    let mut exploring = support();
    exploring["exploration"] = json!(0.8);
    api.define("exploring", &exploring).await;
    let request =
        json!({"states": vec!["My parcel is late."; 60], "allowed": ["shipping", "sales"]});
    let decisions = api.decide_batch("exploring", request).await.ok();
    for (action, propensity) in [("shipping", 0.6), ("sales", 0.4)] {
        let decision = decisions["decisions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|decision| decision["action"] == action);
        assert!(
            (api.logged(decision.unwrap()).await["propensity"].as_f64().unwrap() - propensity)
                .abs()
                < 1e-12
        );
    }
}

fn email_thread(newest: &str, oldest: &str) -> String {
    let signature = "Kind regards,\nThe purchasing office\nThis message is confidential and meant only for its addressee.";
    let mut thread = format!("Hello,\n\n{newest}\n\n{signature}\n");
    for day in 1..=66 {
        thread += &format!(
            "\nOn {} March, the account team wrote:\n> Thank you for the notes from our meeting. We will go through them\n\
             > with our colleagues and write again before the end of the week.\n>\n> {}\n",
            day % 28 + 1,
            signature.replace('\n', "\n> "),
        );
    }
    thread + "\n> " + oldest
}

#[tokio::test]
async fn reads_a_whole_email_thread() {
    let Server { api, .. } = &Server::start(&[]);
    api.define("support", &support()).await;
    let lost = "Our parcel is late and may be lost, so please check the delivery address.";
    for (newest, oldest, action) in [
        ("You charged our card twice, so please refund one invoice.", lost, "billing"),
        ("See the very first message below, which nobody has answered yet.", lost, "shipping"),
    ] {
        let thread = email_thread(newest, oldest);
        assert!(thread.split_whitespace().count() > 3000);
        let decision = api.decide("support", json!({"state": thread})).await.ok();
        assert_eq!((&decision["action"], decision.get("truncated")), (&json!(action), None));
        assert_eq!(api.logged(&decision).await["state"], thread);
    }
    let thread = email_thread("You charged our card twice, so please refund one invoice.", lost);
    let decision = api.decide("support", json!({"state": thread, "effort": "standard"})).await.ok();
    assert_eq!((&decision["action"], decision.get("truncated")), (&json!("billing"), None));
}

#[tokio::test]
async fn a_long_state_is_read_for_the_allowed_actions() {
    let Server { api, .. } = &Server::start(&[]);
    api.define("support", &support()).await;
    let billing =
        "Refund the charges on these invoices, and change my payment method and its price.\n\n";
    let state = billing.repeat(10) + "Also, the screen goes blank whenever I sign in on my tablet.";
    for (allowed, action) in
        [(json!(null), "billing"), (json!(["sales", "technical"]), "technical")]
    {
        let request = json!({"state": state, "allowed": allowed, "effort": "fast"});
        assert_eq!(api.decide("support", request).await.ok()["action"], action);
    }
}

#[tokio::test]
async fn overload_is_refused_and_fast_decisions_overtake_the_language_model() {
    let server = Server::start(&["--queue-tokens=8000"]);
    let api = &server.api;
    api.define("support", &support()).await;
    let slow = json!({"states": vec!["Hi"; 300], "effort": "standard"});
    let mut burst: futures::stream::FuturesUnordered<_> =
        (0..5).map(|_| api.decide_batch("support", slow.clone())).collect();
    let refused = futures::StreamExt::next(&mut burst).await.unwrap();
    refused.refused(429, "Too many");
    assert_eq!(refused.headers["retry-after"], "1");

    let batches =
        async || server.operator.metric(r#"dyad_batch_seconds_count{lane="language_bulk"}"#).await;
    let started =
        async || server.operator.metric(r#"dyad_batch_tokens_count{lane="language_bulk"}"#).await;
    crate::support::eventually(
        "a fast decision starts and ends within one language batch",
        async || {
            let running = started().await;
            api.decide("support", json!({"state": "My parcel is late.", "effort": "fast"}))
                .await
                .ok();
            batches().await < running
        },
    )
    .await;
}
