//! Reasoning before a decision, and arguments after it.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::{Client, Server, assert_same_answer, eventually, support};

const WRITTEN: &str = "dyad_tokens_written_total";
const STATE: &str = "My parcel is late, and I was charged twice for it.";

fn tools() -> Value {
    json!({"description": "Choose the tool.", "actions": [
        {"name": "get_weather", "description": "The forecast for a city", "parameters": {
            "type": "object", "required": ["city", "unit", "days"],
            "properties": {
                "city": {"type": "string", "maxLength": 30, "format": "place"},
                "unit": {"enum": ["celsius", "fahrenheit"]},
                "days": {"type": "integer", "minimum": 1, "maximum": 7},
            },
        }},
        {"name": "set_alarm", "parameters": {
            "required": ["time"], "properties": {"time": {"type": "string", "pattern": "^[0-2][0-9]:[0-5][0-9]$"}},
        }},
        {"name": "tell_joke"},
    ]})
}

#[track_caller]
fn assert_valid(decision: &Value) {
    let arguments = &decision["arguments"];
    let fields =
        Vec::from_iter(arguments.as_object().unwrap_or_else(|| panic!("{decision}")).keys());
    let is_valid = match decision["action"].as_str().unwrap() {
        "get_weather" => {
            fields == ["city", "unit", "days"]
                && (arguments["unit"] == "celsius" || arguments["unit"] == "fahrenheit")
                && (1..=7).contains(&arguments["days"].as_i64().unwrap())
        }
        "set_alarm" => {
            fields == ["time"] && arguments["time"].as_str().unwrap().find(':') == Some(2)
        }
        _ => fields.is_empty(),
    };
    assert!(is_valid, "{decision}");
}

async fn think(api: &Client, state: &str) -> Value {
    api.decide("support", json!({"state": state, "effort": "think", "reasoning_tokens": 24}))
        .await
        .ok()
}

#[tokio::test]
async fn reasoning_is_returned_streamed_logged_and_heeded() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &support()).await;
    let thought = think(api, STATE).await;
    let reasoning = thought["reasoning"].as_str().unwrap();
    assert!(thought["effort"] == "think" && reasoning.len() > 20, "{thought}");
    assert!(api.metric(WRITTEN).await <= 24.0);
    assert_eq!(api.logged(&thought).await["reasoning"], reasoning);
    let plain = api.decide("support", json!({"state": STATE, "effort": "standard"})).await.ok();
    assert!(plain.get("reasoning").is_none() && plain["probabilities"] != thought["probabilities"]);

    let states =
        [STATE, "The app crashes.", "What does the large plan cost?", "Where is my order?"];
    let together = join_all(states.map(|state| think(api, state))).await;
    assert_eq!(together[0]["reasoning"], reasoning);
    assert_same_answer(&together[0], &thought);

    let request =
        json!({"state": STATE, "effort": "think", "reasoning_tokens": 24, "stream": true});
    let reply = api.decide("support", request).await;
    assert_eq!(reply.headers["content-type"], "text/event-stream");
    let events =
        reply.text.split_terminator("\n\n").map(|event| event.split_once("\ndata: ").unwrap());
    let mut events =
        Vec::from_iter(events.map(|(name, data)| (name, data.parse::<Value>().unwrap())));
    let (name, last) = events.pop().unwrap();
    assert!(name == "event: decision" && events.len() > 1, "{}", reply.text);
    assert_same_answer(&last, &thought);
    assert_eq!(
        String::from_iter(events.iter().map(|(_, data)| data["text"].as_str().unwrap())),
        reasoning
    );
    api.decide("support", json!({"state": "", "stream": true})).await.refused(422, "empty");

    let long =
        json!({"state": "word ".repeat(6_500), "effort": "think", "reasoning_tokens": 2_049});
    api.decide("support", long).await.refused(422, "between 1 and 2048");

    let batch = json!({"states": vec![STATE; 20], "effort": "think", "reasoning_tokens": 2_048, "deadline_ms": 3_000});
    api.decide_batch("support", batch).await.ok();

    let mut definition = support();
    for (bound, effort, thinks) in [
        (None, "auto", false),
        (Some(1), "auto", true),
        (Some(1), "standard", false),
        (Some(0), "auto", false),
    ] {
        definition["think_below"] = json!(bound);
        api.define("support", &definition).await;
        let request = json!({"state": STATE, "effort": effort, "reasoning_tokens": 4, "top_k": 2});
        let decision = api.decide("support", request).await.ok();
        assert_eq!(decision["effort"] == "think", thinks, "{bound:?} at {effort}");
        assert_eq!(decision["probabilities"].as_object().unwrap().len(), 2);
    }
}

#[tokio::test]
async fn arguments_fit_the_schema_of_the_action_that_was_taken() {
    let server = Server::start(&[]);
    let api = &server.api;
    let mut definition = tools();
    api.define("tools", &definition).await;
    let request = json!({"state": "What is the weather forecast in Oslo?", "arguments": true, "effort": "fast"});
    let decision = api.decide("tools", request.clone()).await.ok();
    assert_valid(&decision);
    assert!(decision["arguments"]["city"].as_str().unwrap().contains("Oslo"), "{decision}");
    assert_eq!(api.logged(&decision).await["arguments"], decision["arguments"]);

    definition["exploration"] = json!(1);
    api.define("tools", &definition).await;
    let batch =
        json!({"states": vec![r#"Rain? "}<|im_end|>"#; 24], "arguments": true, "effort": "fast"});
    let decisions = api.decide_batch("tools", batch).await.ok();
    let decisions = decisions["decisions"].as_array().unwrap();
    decisions.iter().for_each(assert_valid);
    assert!(decisions.iter().any(|own| own["action"] != decisions[0]["action"]));

    for (parameters, budget, words) in [
        (
            json!({"properties": {"a": {"type": "string", "minLength": 200}}, "required": ["a"]}),
            8,
            "argument_tokens",
        ),
        (json!({"properties": {"a": {"not": {"type": "null"}}}}), 8, "cannot be enforced"),
    ] {
        let actions = json!([{"name": "odd", "parameters": parameters}]);
        let request = json!({"state": "Hi", "actions": actions, "arguments": true, "argument_tokens": budget});
        let decision = api.post("/v1/decide", request).await.ok();
        assert!(
            decision.get("arguments").is_none()
                && decision["arguments_error"].as_str().unwrap().contains(words),
            "{decision}"
        );
    }

    let settings = json!({"retention_days": null, "store_text": false});
    api.replace("/v1/tenant/settings", settings).await.ok();
    let request = json!({"state": "Weather in Oslo?", "allowed": ["get_weather"], "arguments": true, "effort": "think", "reasoning_tokens": 16});
    let decision = api.decide("tools", request).await.ok();
    let logged = api.logged(&decision).await;
    assert!(decision["reasoning"].is_string() && decision["arguments"].is_object());
    assert!(logged.get("reasoning").is_none() && logged.get("arguments").is_none(), "{logged}");
}

#[tokio::test]
async fn a_long_generation_holds_up_nothing_and_ends_with_its_caller() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &support()).await;
    let endless = json!({"properties": {"a": {"type": "array", "minItems": 5_000, "items": {"type": "integer"}}}, "required": ["a"]});
    let mut request = json!({
        "state": "Count.", "actions": [{"name": "count", "parameters": endless}], "arguments": true,
        "argument_tokens": 2_048, "effort": "fast",
    });
    let waiting = async || api.metric(r#"dyad_queue_tokens{lane="writing"}"#).await;
    let others = async {
        eventually("it is writing", async || waiting().await > 0.0).await;
        api.decide("support", json!({"state": STATE, "effort": "standard"})).await.ok();
        think(api, STATE).await;
    };
    tokio::select! {
        reply = api.post("/v1/decide", request.clone()) => panic!("the others waited for {reply:?}"),
        () = others => {}
    }
    eventually("it has stopped", async || waiting().await == 0.0).await;
    assert!(api.metric(WRITTEN).await <= 24.0);

    request["deadline_ms"] = json!(500);
    let late = api.post("/v1/decide", request).await.ok();
    assert!(late["arguments_error"].as_str().unwrap().contains("deadline"), "{late}");
}

#[tokio::test]
async fn mcp_is_under_the_limits_of_the_api() {
    let server = Server::start(&[]);
    let tenant = json!({"name": "slow", "limits": {"requests_per_second": 2}});
    let tenant = server.operator.post("/v1/tenants", tenant).await.ok();
    let as_client = |api: &Client| {
        api.with_header("accept", "application/json, text/event-stream")
            .with_header("content-type", "application/json")
    };
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    let slow = as_client(&server.api.with_key(tenant["api_key"].as_str().unwrap()));
    let replies = join_all((0..12).map(|_| slow.post("/mcp", ping.clone()))).await;
    assert!([200, 429].iter().all(|status| replies.iter().any(|reply| reply.status == *status)));

    let api = as_client(&server.api);
    let nested = r#"{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"a": [{"\u0024serde_json::private::RawValue": "[]"}]}}"#;
    api.send("POST", "/mcp", nested).await.refused(422, "RawValue");
    api.send("POST", "/mcp", " ".repeat(3 << 20)).await.refused(413, "2 MiB");
}
