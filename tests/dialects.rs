//! System One and OpenAI's Decisions, on the wire. `sdks.rs` has their real clients.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::systemone::{noul, teams, verdict};
use crate::support::{Server, eventually};

const LATE: &str = "My parcel is a week late, and the courier does not answer.";

#[tokio::test]
async fn both_dialects_and_the_native_route_give_one_answer() {
    let Server { api, .. } = &Server::start(&[]);
    let (team, rude) = (teams(), "Is it rude?");
    let mood = json!({"type": "score", "instructions": "How upset?", "criteria": ["Calm", {"is": "Angry"}, null]});
    let reply =
        api.system_one(LATE, json!({"team": team, "mood": mood, "rude": noul(rude)})).await.ok();
    let answers = &reply["answers"];
    assert_eq!(answers["team"]["choice"], "shipping");
    assert_eq!(answers["mood"]["legend"], json!({"0": "Calm", "1": {"is": "Angry"}, "2": ""}));
    assert!(reply["usage"]["input_tokens"].as_u64() > Some(14));

    let options = team["criteria"].as_object().unwrap();
    let listed = |key: &str| {
        Vec::from_iter(options.iter().map(|(name, text)| json!({key: name, "description": text})))
    };
    let native =
        json!({"state": LATE, "description": team["instructions"], "actions": listed("name")});
    assert_eq!(
        api.post("/v1/decide", native).await.ok()["probabilities"],
        answers["team"]["probabilities"]
    );

    let questions = json!([
        {"type": "choice", "name": "team", "instructions": team["instructions"], "choices": listed("value")},
        {"type": "predicate", "instructions": [{"type": "input_text", "text": rude}]},
        {"type": "choice", "name": "team", "instructions": "Late?", "choices": [{"value": true}, {"value": "true"}]},
    ]);
    let input = json!([{"role": "user", "content": [{"type": "input_text", "text": LATE}]}]);
    let reply = api.post("/v1/decisions", json!({"input": input, "questions": questions})).await;
    let (id, theirs) = (reply.headers["x-request-id"].to_str().unwrap(), &reply.body["answers"]);
    let first =
        json!({"value": "shipping", "probability": answers["team"]["probabilities"]["shipping"]});
    assert_eq!(
        (&theirs[0]["probabilities"][0], &theirs[1]["probability"]),
        (&first, &answers["rude"]["noul"])
    );
    assert_eq!(
        [0, 1].map(|at| &theirs[2]["probabilities"][at]["value"]),
        [&json!(true), &json!("true")]
    );
    for (question, label, stored) in [("#1", false, "no"), ("#2", true, "true")] {
        let feedback = json!({"request_id": id, "question": question, "correct_action": label});
        assert_eq!(api.post("/v1/feedback", feedback).await.ok()["correct_action"], stored);
    }
}

#[tokio::test]
async fn questions_share_their_state_and_not_their_answers() {
    let server = Server::start(&[]);
    let (api, state) = (&server.api, [LATE; 10].join(" "));
    let mut questions =
        json!({"team": teams(), "mood": {"type": "score", "criteria": ["Calm", "Angry"]}});
    for topic in ["a parcel", "money", "a dog", "the weather", "a delay"] {
        questions[topic] = noul(&format!("Is it about {topic}?"));
    }
    let together = api.system_one(&*state, questions.clone()).await.ok();
    let (encoded, mut tokens_apart) = (server.actions_encoded().await, 0);
    for (name, question) in questions.as_object().unwrap() {
        let alone = api.system_one(&*state, json!({"alone": question})).await.ok();
        assert_eq!(
            verdict(&alone["answers"]["alone"]),
            verdict(&together["answers"][name]),
            "{name}"
        );
        tokens_apart += alone["usage"]["input_tokens"].as_u64().unwrap();
    }
    assert!(2 * together["usage"]["input_tokens"].as_u64().unwrap() < tokens_apart);
    assert!(encoded > 0.0 && server.actions_encoded().await == encoded);

    let once = api.with_header("idempotency-key", "k").with_header("x-request-id", &"0".repeat(32));
    let [first, again] =
        [once.system_one(LATE, questions.clone()).await, once.system_one(LATE, questions).await];
    assert_eq!(
        (first.request_id(), &first.body["answers"]),
        (again.request_id(), &again.body["answers"])
    );
}

#[tokio::test]
async fn any_shape_is_answered_or_refused_in_the_dialect() {
    let Server { api, .. } = &Server::start(&[]);
    let paragraph = "The parcel did not come. ".repeat(30);
    let odd =
        json!({"": null, " ": null, "a": "One", "a ": ["Two"], "line\nbreak\0": 7, &paragraph: {}});
    for state in [json!(null), json!(""), json!([]), json!({"a": [1, {"b": null}]}), json!(7)] {
        let answer =
            api.ask(state, json!({"type": "choice", "instructions": null, "criteria": odd})).await;
        let keys = |map: &Value| Vec::from_iter(map.as_object().unwrap().keys().cloned());
        assert_eq!(keys(&answer["probabilities"]), keys(&odd));
    }
    let asked = api.system_one(LATE, json!({"q": {"type": "choice", "criteria": odd}})).await;
    let feedback =
        json!({"request_id": asked.request_id(), "question": "q", "correct_action": paragraph});
    assert!(
        api.post("/v1/feedback", feedback).await.ok()["correct_action"]
            .to_string()
            .contains("The parcel")
    );
    let one_level = api.ask(LATE, json!({"type": "score", "criteria": ["Only"]})).await;
    assert_eq!((&one_level["score"], &one_level["confidence"]), (&json!(0.0), &json!(1.0)));

    for (question, status, pointer, words) in [
        (json!({"type": "box"}), 400, "/detail/message", "`box` questions"),
        (json!({"type": "noul"}), 422, "/detail/0/msg", "needs `instructions`"),
        (
            json!({"type": "choice", "criteria": {}}),
            422,
            "/detail/0/loc",
            r#"["body","questions","q","criteria"]"#,
        ),
        (json!({"type": "score", "criteria": {"0": "Low"}}), 422, "/detail/0/msg", "sequence"),
        (noul(&"Why? ".repeat(7_000)), 422, "/detail/0/msg", "the limit is 32000"),
    ] {
        api.system_one(LATE, json!({"q": question})).await.failed(status, pointer, words);
    }
    let many = Value::from_iter((0..1001).map(|n| (n.to_string(), noul("Is it?"))));
    api.system_one(LATE, many).await.failed(422, "/detail/0/msg", "the limit is 1000");
    let image = json!({"state": "<image:1>", "questions": {"q": noul("A cat?")}, "assets": {"<image:1>": {}}});
    api.post("/v1/systemone", image).await.failed(400, "/detail/message", "images");
    for (encoding, status, words) in
        [("br", 400, "not supported"), ("zstd", 422, "could not be read")]
    {
        let encoded = api.with_header("content-encoding", encoding);
        encoded.system_one(LATE, json!({"q": teams()})).await.failed(status, "/detail", words);
    }

    let predicate = json!([{"type": "predicate", "instructions": "A cat?"}]);
    let twice = json!([{"type": "choice", "instructions": "", "choices": [{"value": "a"}, {"value": "a"}]}]);
    let picture =
        json!([{"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]}]);
    for (input, questions, words) in [
        (picture, &predicate, "images"),
        (json!(7), &predicate, "a list of messages"),
        (json!("Hi"), &twice, "same `value`"),
    ] {
        let body = json!({"input": input, "questions": questions});
        api.post("/v1/decisions", body).await.failed(400, "/error/message", words);
    }
}

#[tokio::test]
async fn a_deadline_is_kept_and_work_stops_when_the_caller_goes() {
    let server = Server::start(&[]);
    let (api, long) = (&server.api, [LATE; 300].join(" "));
    let batches = async |kind: &str| {
        server.operator.metric(&format!(r#"dyad_batch_{kind}_count{{lane="language_long"}}"#)).await
    };
    let request = |question: Value, deadline: u32| json!({"state": long, "questions": {"q": question}, "x_deadline_ms": deadline});
    let twins = json!({"type": "choice", "criteria": {"late parcel": null, "parcel late": null}});
    let hurried = &api.post("/v1/systemone", request(twins, 2_000)).await.ok()["answers"]["q"];
    assert_eq!((&hurried["x_hurried"], &hurried["x_effort"]), (&json!(true), &json!("fast")));
    let refused = api.post("/v1/systemone", request(noul("Is it late?"), 2_000)).await;
    refused.failed(400, "/detail/error_type", "max_tokens_exceeded");
    refused.failed(400, "/detail/message", "the state has 4500");
    assert_eq!(batches("tokens").await, 0.0);

    let patient = api.post("/v1/systemone", request(noul("Is it late?"), 600_000));
    tokio::select! {
        _ = patient => unreachable!("so long a state takes many seconds"),
        () = eventually("it is being read", async || batches("tokens").await == 1.0) => {}
    }
    let left = Instant::now();
    eventually("the pass ends", async || batches("seconds").await == 1.0).await;
    let cut_short = left.elapsed();
    api.post("/v1/systemone", request(noul("Is it late?"), 600_000)).await.ok();
    let whole: Duration = left.elapsed() - cut_short;
    assert!(3 * cut_short < whole, "{cut_short:?} against {whole:?}");
}
