//! The kinds of fault that users report of other decision APIs, on the default models.

use serde_json::{Map, Value, json};

use crate::support::systemone::{noul, teams, verdict};
use crate::support::{Client, Server};

fn choice(instructions: &str, criteria: Value) -> Value {
    json!({"type": "choice", "instructions": instructions, "criteria": criteria})
}

fn probabilities(answer: &Value) -> Vec<f64> {
    answer["probabilities"].as_object().unwrap().values().map(|p| p.as_f64().unwrap()).collect()
}

/// One test, because each start of the large model takes seconds.
#[tokio::test]
async fn the_default_models_have_none_of_them() {
    let server = Server::start(&["--model", "HuggingFaceTB/SmolLM2-1.7B-Instruct"]);
    let api = &server.api;
    many_options_sum_to_one(api).await;
    negation(api).await;
    order_and_repetition(api).await;
    label_wording(api).await;
    every_level_can_win(api).await;
    foreign_and_hash_heavy_text(api).await;
    gibberish(api).await;
}

/// The SDKs' deadline is for real machines. A test's may be sharing its cores.
async fn ask(api: &Client, state: &str, question: &Value) -> Value {
    let body = json!({"state": state, "questions": {"q": question}, "x_deadline_ms": 600_000});
    api.post("/v1/systemone", body).await.ok()["answers"]["q"].take()
}

async fn many_options_sum_to_one(api: &Client) {
    let mut options = Map::from_iter(
        (0..511).map(|n| (format!("island_{n}"), json!(format!("Bird counts on island {n}")))),
    );
    options.insert("boiler".into(), json!("Heating and hot water"));
    let question = choice("Which desk?", options.into());
    assert_eq!(ask(api, "The radiators are cold.", &question).await["choice"], "boiler");
    let flat = ask(api, "How many gulls were there?", &question).await;
    let shares = probabilities(&flat);
    assert!(shares.len() == 512 && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    let formula = (512.0 * shares.into_iter().fold(0.0, f64::max) - 1.0) / 511.0;
    assert!((flat["confidence"].as_f64().unwrap() - formula).abs() < 1e-12);
}

async fn negation(api: &Client) {
    let wish = choice(
        "What does the member want?",
        json!({"cancel": "Wants to end the membership", "keep": "Wants to stay a member"}),
    );
    let cancels = noul("Does the member want to cancel?");
    for (state, cancel) in [
        ("Please cancel my membership.", true),
        ("Please do not cancel my membership.", false),
        ("I won't be renewing, so close my account.", true),
        ("I never asked to cancel. I am staying.", false),
    ] {
        assert_eq!(ask(api, state, &wish).await["choice"] == "cancel", cancel, "{state}");
        assert_eq!(ask(api, state, &cancels).await["noul"].as_f64() > Some(0.5), cancel, "{state}");
    }
}

async fn order_and_repetition(api: &Client) {
    let (state, mut reversed) = ("The invoice page shows an error.", teams());
    reversed["criteria"] =
        Value::from_iter(teams()["criteria"].as_object().unwrap().clone().into_iter().rev());
    let first = verdict(&ask(api, state, &teams()).await);
    for question in [reversed, teams(), teams()] {
        assert_eq!(verdict(&ask(api, state, &question).await), first);
    }
}

async fn label_wording(api: &Client) {
    for [good, bad] in
        [["yes", "no"], ["true", "false"], ["A", "B"], ["B", "A"], ["Happy.", "Unhappy."]]
    {
        let question = choice(
            "Did the guest enjoy the stay?",
            json!({good: "The guest enjoyed it", bad: "The guest disliked it"}),
        );
        for (state, expected) in
            [("Wonderful room, we loved it.", good), ("Dirty room, we hated it.", bad)]
        {
            assert_eq!(ask(api, state, &question).await["choice"], expected, "{state}");
        }
    }
}

async fn every_level_can_win(api: &Client) {
    let question = json!({"type": "score", "instructions": "How satisfied is the diner?", "criteria": ["Unhappy", "Neutral", "Delighted"]});
    let states = [
        "Awful food and rude staff.",
        "It was average, neither good nor bad.",
        "The best meal of my life!",
    ];
    for (level, state) in states.into_iter().enumerate() {
        let shares = probabilities(&ask(api, state, &question).await);
        assert!(shares.iter().all(|share| *share <= shares[level]), "{state}: {shares:?}");
    }
}

async fn foreign_and_hash_heavy_text(api: &Client) {
    let hashes = |count| {
        Vec::from_iter((0..count).map(|n| dyad_domain::Digest::of(&n).to_string())).join(" ")
    };
    // The default models are for English, so what they cannot place must be flagged.
    for (state, team) in [
        ("Mein Paket ist nicht angekommen.", "shipping"),
        ("Me han cobrado dos veces la factura.", "billing"),
        ("Je n'arrive pas à me connecter, l'application plante.", "technical"),
    ] {
        let answer = ask(api, state, &teams()).await;
        let flagged = answer["x_abstain"] == true && answer["confidence"].as_f64() < Some(0.5);
        assert!(answer["choice"] == team || flagged, "{state}: {answer}");
    }
    let log = format!("The app crashes. Run `curl https://example.com/log` to see {}", hashes(4));
    assert_eq!(ask(api, &log, &teams()).await["choice"], "technical");
    for state in [hashes(300), "包裹还没有到。".repeat(900)] {
        let refused = api.system_one(state, json!({"q": noul("Is it urgent?")})).await;
        refused.failed(400, "/detail/error_type", "max_tokens_exceeded");
        refused.failed(400, "/detail/message", "tokens, and the limit is 80");
    }
}

async fn gibberish(api: &Client) {
    assert_eq!(ask(api, "I was charged twice.", &teams()).await["x_abstain"], false);
    for state in ["qwfp zxcv mnbk jjjh", "Whisk the eggs and fold in the flour.", "ooo aaa eee"] {
        let answer = ask(api, state, &teams()).await;
        assert!(
            answer["x_abstain"] == true && answer["confidence"].as_f64() < Some(0.7),
            "{state}: {answer}"
        );
    }
}
