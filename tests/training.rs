//! Jobs, and what their adapters do.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::learning::{Messages, desks, desks_with, messages, quick, rewarded, unseen};
use crate::support::{Server, assert_same_answer, eventually, many_actions};

const DESKS: [&str; 4] = ["north", "south", "east", "west"];

fn relabelled(rows: Messages, label: impl Fn(&'static str) -> &'static str) -> Messages {
    rows.into_iter().map(|(state, desk)| (state, label(desk))).collect()
}

#[tokio::test]
async fn examples_give_a_better_adapter_to_their_tenant_alone() {
    let server = Server::start(&[]);
    let (api, neighbour) = (&server.api, server.new_tenant().await);
    let request = json!({"state": "Where is my parcel?", "effort": "standard"});
    neighbour.define("desks", &desks()).await;
    let theirs = neighbour.decide("desks", request.clone()).await.ok();
    assert!(neighbour.accuracy("desks", &unseen(), "fast").await < 0.6);

    let job = api.trained_desks("desks", json!({})).await;
    let report = &job["report"];
    assert_eq!((&job["promoted"], &report["gate"]["verdict"]), (&json!(true), &json!("better")));
    let figure = |path: &str| report.pointer(path).unwrap().as_f64().unwrap();
    assert!(figure("/gate/comparison/before") < 0.6 && figure("/gate/comparison/after") > 0.95);
    assert!(figure("/labels/blocks/language") > figure("/labels/blocks/language_untrained") + 0.3);
    assert!(figure("/labels/calibration_error") < 0.05 && figure("/labels/actions/3/rows") == 40.0);
    let steps = report["training"]["losses"].as_array().unwrap().len();
    let reward = |step: usize| figure(&format!("/training/rewards_by_step/{step}"));
    assert!(reward(0) < 0.6 && reward(steps - 1) > 0.8);
    for effort in ["fast", "auto", "standard"] {
        assert_eq!(api.accuracy("desks", &unseen(), effort).await, 1.0, "{effort}");
    }
    let ours = api.decide("desks", request.clone()).await.ok();
    assert_eq!((&ours["action"], &ours["adapter"]), (&json!("south"), &job["adapter"]));
    assert_same_answer(&neighbour.decide("desks", request).await.ok(), &theirs);

    let strange = json!({"state": "Boil the pasta for nine minutes."});
    assert_eq!(api.decide("desks", strange).await.ok()["abstain"], true);
    let again = api.train("desks", json!({})).await;
    assert_eq!(
        (&again["promoted"], &again["report"]["incumbent"]),
        (&json!(false), &job["adapter"])
    );
    let page = api.get_from("desks", "jobs?limit=1").await;
    let cursor = page["next_cursor"].as_str().unwrap();
    assert_eq!(api.get_from("desks", &format!("jobs?cursor={cursor}")).await["jobs"], json!([job]));
}

#[tokio::test]
async fn the_gate_refuses_noise_and_says_what_would_be_enough() {
    let server = Server::start(&[]);
    let (api, rng) = (&server.api, &mut StdRng::seed_from_u64(0));
    // Most labels are one desk's, so always guessing that one would beat the untrained model.
    let skewed = ["west", "west", "west", "north", "south", "east"];
    let shuffled =
        messages(0..400).into_iter().map(|(state, _)| (state, *skewed.choose(rng).unwrap()));
    for (name, rows, verdict, words) in [
        ("shuffled", shuffled.collect(), "rejected", "no better than a guess"),
        ("few", messages(0..6), "too_little_evidence", "would be enough"),
    ] {
        api.define(name, &desks()).await;
        api.add_examples(name, &rows).await;
        let job = api.train(name, quick("auto")).await;
        let gate = &job["report"]["gate"];
        assert_eq!(
            (&job["promoted"], &gate["verdict"]),
            (&json!(false), &json!(verdict)),
            "{gate}"
        );
        assert!(gate["reason"].as_str().unwrap().contains(words), "{gate}");
        assert!(api.decide(name, json!({"state": "Hi"})).await.ok()["adapter"].is_null());
    }
}

#[tokio::test]
async fn an_adapter_and_its_labels_outlive_edits() {
    let server = Server::start(&[]);
    let api = &server.api;
    for (name, low_rank) in [("plain", false), ("low-rank", true)] {
        let job = api.trained_desks(name, json!({"low_rank": low_rank})).await;
        let north = api.environment(name).await["actions"][0]["id"].clone();
        // A rename, a merge, a removal, and enough new actions to take the list out of the prompt.
        let mut actions = json!([
            {"id": north, "name": "first"},
            {"name": "second", "merges": ["south", "east"]},
            {"name": "recipes", "description": "Cooking, baking and ingredients"},
        ]);
        let many = many_actions(16)["actions"].as_array().unwrap()[4..].to_vec();
        actions.as_array_mut().unwrap().extend(many);
        let edited = desks_with(json!({"actions": actions}));
        let version = api.define(name, &edited).await["version"].clone();
        assert_eq!(api.define(name, &edited).await["version"], version);

        let mut rows = unseen();
        rows.retain(|(_, desk)| *desk != "west");
        let mut rows = relabelled(rows, |desk| if desk == "north" { "first" } else { "second" });
        rows.push(("How long do I bake a sponge cake?".into(), "recipes"));
        for retrained in [false, true] {
            for effort in ["fast", "standard"] {
                assert_eq!(
                    api.accuracy(name, &rows, effort).await,
                    1.0,
                    "{name} {effort} {retrained}"
                );
            }
            if !retrained {
                assert_eq!(api.environment(name).await["adapter"], job["adapter"]);
                let training = &api.train(name, quick("always")).await["report"]["training"];
                assert_eq!((&training["labels"], &training["skipped"]), (&json!(120), &json!(40)));
            }
        }
    }
}

#[tokio::test]
async fn examples_that_are_all_alike_do_not_hand_other_states_to_an_action_without_any() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &crate::support::support()).await;
    let kinds = [
        ("I was charged twice for order", "billing"),
        ("Where is parcel number", "shipping"),
        ("The app crashes with error", "technical"),
    ];
    let rows = (0..90).map(|n| (format!("{} {n}", kinds[n % 3].0), kinds[n % 3].1));
    api.add_examples("support", &rows.collect()).await;
    api.train("support", quick("always")).await;
    let rows = [
        ("Please refund my last invoice.", "billing"),
        ("My card payment failed.", "billing"),
        ("The courier never came.", "shipping"),
        ("When will my delivery arrive?", "shipping"),
        ("I cannot log in since the update.", "technical"),
        ("The page stays blank.", "technical"),
    ];
    let decisions = api
        .decide_all("support", &rows.map(|(state, team)| (state.into(), team)).into(), json!({}))
        .await;
    assert!(decisions.iter().all(|own| own["action"] != "sales"), "{decisions:?}");
}

#[tokio::test]
async fn an_example_helps_a_trained_action_at_once() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.trained_desks("desks", quick("always")).await;
    let request = json!({"state": "My dog needs a vet."});
    let before = api.decide("desks", request.clone()).await.ok();
    let (least, _) = before["probabilities"].as_object().unwrap().iter().next_back().unwrap();
    let actions = DESKS.map(|name| json!({"name": name, "examples": (name == least).then_some(["Is there a vet for my dog?"])}));
    api.define("desks", &desks_with(json!({"actions": actions}))).await;
    assert_eq!(api.decide("desks", request).await.ok()["action"], **least);
    assert_eq!(api.accuracy("desks", &unseen(), "fast").await, 1.0);
}

#[tokio::test]
async fn rewards_teach_without_running_a_model_again() {
    let server = Server::start(&[]);
    let (api, rng) = (&server.api, &mut StdRng::seed_from_u64(0));
    type Reward = fn(bool, &mut StdRng) -> f64;
    let exact: Reward = |right, _| f64::from(right);
    let graded: Reward = |right, rng| rng.random_range(0.5..0.7) + 0.25 * f64::from(right);
    let clicks: Reward = |right, rng| f64::from(rng.random_bool(if right { 0.4 } else { 0.02 }));
    for (name, reward, decisions, asked, used) in [
        ("exact", exact, 300, None, "likelihood"),
        ("clipped", exact, 300, Some("clipped"), "clipped"),
        ("graded", graded, 1_000, None, "graded"),
        ("clicks", clicks, 2_500, None, "graded"),
    ] {
        api.define(name, &desks_with(json!({"exploration": 1}))).await;
        for batch in messages(0..decisions).chunks(1_000) {
            let feedback = |right, _: &str| Some(json!({"reward": reward(right, rng)}));
            api.live(name, &batch.to_vec(), feedback).await;
        }
        eventually("the vectors are stored", async || {
            server.sql::<i64>(&format!("SELECT count(*) FROM state_vectors JOIN environments ON id = environment_id WHERE name = '{name}'")).await == [decisions as i64]
        })
        .await;
        let job = api
            .train(name, json!({"language": false, "objective": asked, "promote": "always"}))
            .await;
        assert!(api.accuracy(name, &unseen(), "fast").await >= 0.85, "{name}");
        let report = &job["report"];
        assert!(
            report["training"]["objective"] == used || name == "clicks",
            "{}",
            report["training"]
        );
        if name == "exact" {
            assert_eq!(report["gate"]["verdict"], "better");
            let limit = |policy: &str, end: usize| {
                report["off_policy"][policy]["snips"]["interval"][end].as_f64()
            };
            assert!(limit("after", 0) > limit("before", 1), "{}", report["off_policy"]);
            // A quarter of the 300 draws match any one policy.
            let effective = report["off_policy"]["after"]["effective_sample_size"].as_f64();
            assert!((45.0..105.0).contains(&effective.unwrap()), "{effective:?}");
        }
    }
    assert_eq!(server.operator.metric(r#"dyad_batch_tokens_count{lane="spare"}"#).await, 0.0);
}

#[tokio::test]
async fn questions_and_scales_learn_too() {
    let server = Server::start(&[]);
    let api = &server.api;
    let question = json!({"type": "noul", "description": "Is this for the blue desk?"});
    let scale = json!({"type": "score", "actions": [{"name": "low"}, {"name": "high"}]});
    let yes_or_no: fn(&str) -> &'static str =
        |desk| if desk.ends_with("st") { "yes" } else { "no" };
    let level: fn(&str) -> &'static str = |desk| if desk.ends_with("st") { "high" } else { "low" };
    for (name, definition, label) in [("question", question, yes_or_no), ("scale", scale, level)] {
        api.define(name, &definition).await;
        api.add_examples(name, &relabelled(messages(0..80), label)).await;
        assert_eq!(api.train(name, json!({})).await["promoted"], true);
        for effort in ["auto", "standard"] {
            assert_eq!(api.accuracy(name, &relabelled(unseen(), label), effort).await, 1.0);
        }
    }
    api.define("question", &json!({"type": "noul", "description": "Is it rude?"})).await;
    assert!(api.decide("question", json!({"state": "Hi"})).await.ok()["adapter"].is_null());

    // The log has only ever said no.
    api.define("logged", &json!({"type": "noul", "description": "Is this for the blue desk?"}))
        .await;
    let row = |(state, answer)| json!({"state": state, "action": "no", "reward": u8::from(answer == "no")});
    let logs = Vec::from_iter(relabelled(messages(0..200), yes_or_no).into_iter().map(row));
    api.post_to("logged", "logs", json!({"logs": logs})).await;
    api.train("logged", json!({"promote": "always"})).await;
    assert_eq!(api.accuracy("logged", &relabelled(unseen(), yes_or_no), "auto").await, 1.0);
}

#[tokio::test]
async fn a_target_precision_abstains_where_the_labels_conflict() {
    let server = Server::start(&[]);
    let (api, rng) = (&server.api, &mut StdRng::seed_from_u64(0));
    api.define("desks", &desks()).await;
    let mut rows = messages(0..600);
    rows.iter_mut()
        .filter(|row| row.1 == "north")
        .for_each(|row| row.1 = DESKS[rng.random_range(0..2)]);
    api.add_examples("desks", &rows).await;
    let job = api.train("desks", quick("always")).await;
    let confusion = &job["report"]["labels"]["confusions"][0];
    assert!(["north", "south"].contains(&confusion["expected"].as_str().unwrap()), "{confusion}");

    api.define("desks", &desks_with(json!({"target_precision": 0.98}))).await;
    let target = &api.get_from("desks", "learning").await["target"];
    assert!((0.65..0.85).contains(&target["coverage"].as_f64().unwrap()), "{target}");
    let decisions = api.decide_all("desks", &unseen(), json!({})).await;
    let abstained = |north: bool| {
        let own =
            decisions.iter().zip(unseen()).filter(|(_, (_, desk))| (*desk == "north") == north);
        own.filter(|(decision, _)| decision["abstain"] == true).count()
    };
    assert!(
        abstained(true) >= 7 && abstained(false) <= 6,
        "{} {}",
        abstained(true),
        abstained(false)
    );
}

/// Seeded mixtures of the smallest and oddest things that a job can be given.
#[tokio::test]
async fn any_feedback_gives_an_adapter_that_answers() {
    let server = Server::start(&[]);
    let api = &server.api;
    for seed in 0..12 {
        let (name, rng) = (&format!("odd-{seed}"), &mut StdRng::seed_from_u64(seed));
        let names = &DESKS[..1 + seed as usize % 4];
        let actions = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
        api.define(name, &json!({"actions": actions, "exploration": seed % 2})).await;
        let (states, constant) = (rng.random_range(1..9), rng.random_bool(0.5));
        for index in 0..[1, 2, 7, 30][seed as usize / 3] {
            let allowed = rng.random_bool(0.4).then(|| &names[rng.random_range(0..names.len())..]);
            let state = &messages(index % states..99)[0].0;
            let decision = api.decide(name, json!({"state": state, "allowed": allowed})).await.ok();
            let mut feedback = match rng.random_range(0..3) {
                _ if constant => rewarded(seed % 3 == 0, "").unwrap(),
                0 => json!({"reward": rng.random::<f64>()}),
                1 if index > 0 => json!({"correct_action": Value::Null}),
                _ => json!({"correct_action": names.choose(rng)}),
            };
            feedback["decision_id"] = decision["id"].clone();
            api.post("/v1/feedback", feedback).await.ok();
        }
        let objective = [None, Some("graded"), Some("clipped")][seed as usize % 3];
        let job = api.train(name, json!({"promote": "always", "objective": objective})).await;
        for effort in ["fast", "standard"] {
            let decision = api.decide(name, json!({"state": "Hello", "effort": effort})).await.ok();
            let probabilities = decision["probabilities"].as_object().unwrap().values();
            assert!((probabilities.map(|p| p.as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9);
            assert_eq!(decision["adapter"], job["adapter"]);
        }
    }
}

#[tokio::test]
async fn a_few_labels_leave_a_large_catalogue_its_rare_words() {
    let server = Server::start(&[]);
    let api = &server.api;
    let ask = |n| {
        let tool: &str = format!("survey_{n}").leak();
        (format!("How many gulls were seen on island {n} last spring?"), tool)
    };
    api.define("tools", &many_actions(400)).await;
    api.add_examples("tools", &(100..160).map(ask).collect()).await;
    api.train("tools", quick("always")).await;
    let unlabelled = api.accuracy("tools", &(200..300).map(ask).collect(), "fast").await;
    assert!(unlabelled >= 0.95, "{unlabelled}");
}
