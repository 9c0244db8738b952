//! Agents' episodes, and training on them.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::agent::{agent, at_doors};
use crate::support::identity::id;
use crate::support::{Client, Server, assert_same_answer, eventually, support};

const HELD: &str = "dyad_episode_bytes";
const MISSES: &str = r#"dyad_cache_lookups_total{cache="episode",result="miss"}"#;

async fn tokens_used(api: &Client) -> f64 {
    api.metric(r#"dyad_batch_tokens_sum{lane="episodes"}"#).await
}

#[tokio::test]
async fn a_step_reads_only_what_is_new_and_an_idle_episode_can_go_on() {
    let server = Server::start(&["--episode-idle-seconds=4"]);
    let api = &server.api;
    api.define("maze", &agent()).await;
    let start = json!({"goal": "Reach the garden."});
    let walk = async |episode: &Value| {
        let mut costs = Vec::new();
        for number in 1..=20 {
            let (before, mut request) = (tokens_used(api).await, at_doors("A dark room."));
            if number == 3 {
                (request["effort"], request["reasoning_tokens"]) = (json!("think"), json!(6));
            }
            let step = api.step(episode, request).await;
            assert_eq!(
                (&step["number"], step["reasoning"].is_string()),
                (&json!(number), number == 3)
            );
            costs.push(tokens_used(api).await - before);
        }
        costs
    };
    let [busy, idle] = [
        api.post_to("maze", "episodes", start.clone()).await,
        api.post_to("maze", "episodes", start.clone()).await,
    ];
    let costs = walk(&busy).await;
    assert_eq!(
        (costs[19], api.metric(MISSES).await, server.actions_encoded().await),
        (costs[1], 0.0, 2.0)
    );
    let held = api.step(&busy, at_doors("A bright room.")).await;
    walk(&idle).await;

    eventually("memory is held", async || api.metric(HELD).await > 0.0).await;
    eventually("it is freed", async || api.metric(HELD).await == 0.0).await;
    assert_same_answer(&api.step(&idle, at_doors("A bright room.")).await, &held);
    assert_eq!(api.metric(MISSES).await, 1.0);
    let fresh = api.post_to("maze", "episodes", start).await;
    assert_ne!(
        api.step(&fresh, at_doors("A bright room.")).await["probabilities"],
        held["probabilities"]
    );
}

#[tokio::test]
async fn steps_and_rewards_are_logged_once_and_mistakes_are_refused() {
    let server = Server::start(&["--joint-model-mib=100"]);
    let api = &server.api;
    let parameters = json!({"properties": {"metres": {"enum": [1, 2]}}, "required": ["metres"]});
    let definition = json!({"type": "agent", "reward_range": [-1, 5], "actions": [{"name": "walk", "parameters": parameters}, {"name": "rest"}]});
    api.define("maze", &definition).await;
    let episode = api.post_to("maze", "episodes", json!({"group": "a", "metadata": [1]})).await;
    let request = json!({"observation": {"room": "hall"}, "allowed": ["walk"], "arguments": true});
    let once = api.with_header("idempotency-key", "first");
    let copies = join_all((0..4).map(|_| once.step(&episode, request.clone()))).await;
    assert!(
        copies.iter().all(|copy| *copy == copies[0]) && copies[0]["arguments"]["metres"].is_u64()
    );
    api.step(&episode, json!({"observation": "A wall."})).await;

    for (body, words) in [
        (json!({"observation": " "}), "empty"),
        (json!({"observation": "a", "actions": []}), "empty"),
        (json!({"observation": "a", "actions": [{"name": "x"}, {"name": "x"}]}), "also the name"),
        (json!({"observation": "a", "allowed": ["fly"]}), "no action `fly`"),
        (json!({"observation": "a", "effort": "fast"}), "cannot be `fast`"),
        (json!({"observation": "word ".repeat(9_000)}), "the limit is 8192"),
    ] {
        api.to_episode(&episode, "steps", body).await.refused(422, words);
    }
    let reward = async |body| api.to_episode(&episode, "rewards", body).await;
    reward(json!({"reward": 6})).await.refused(422, "between -1 and 5");
    reward(json!({"reward": 1, "step": 3})).await.refused(422, "no step 3");
    for (step, value) in [(1, 2), (2, 1), (1, -1)] {
        assert!(reward(json!({"reward": value, "step": step})).await.ok()["ended_at"].is_null());
    }
    eventually("memory is held", async || api.metric(HELD).await > 0.0).await;
    assert_eq!(reward(json!({"reward": 4})).await.ok()["total_reward"], 4.0);
    eventually("it is freed", async || api.metric(HELD).await == 0.0).await;
    api.to_episode(&episode, "steps", at_doors("More.")).await.refused(409, "has ended");

    let logged = api.episode(&episode).await;
    let first = &logged["history"][0];
    assert_eq!(
        [&logged["steps"], &first["observation"], &first["reward"]],
        [&json!(2), &json!("room: hall"), &json!(-1.0)]
    );
    api.post_to("maze", "episodes", json!({})).await;
    assert_eq!(api.get_from("maze", "episodes?limit=1").await["episodes"][0]["group"], Value::Null);
    assert_eq!(api.get_from("maze", "episodes?group=a").await["episodes"][0]["id"], episode["id"]);
    let lonely = api.await_job(&api.post_to("maze", "jobs", json!({})).await).await;
    assert!(lonely["error"].as_str().unwrap().contains("did better than others"), "{lonely}");

    api.define("doors", &agent()).await;
    api.play_groups("doors", 0..6).await;
    let large = api.await_job(&api.post_to("doors", "jobs", json!({"joint": true})).await).await;
    assert!(large["error"].as_str().unwrap().contains("--joint-model-mib"), "{large}");
    api.delete("/v1/environments/doors").await.ok();

    api.define("support", &support()).await;
    api.decide("maze", json!({"state": "Hi"})).await.refused(422, "in episodes");
    api.put("maze", &support()).await.refused(422, "Make a new one");
    api.post("/v1/environments/support/episodes", json!({})).await.refused(422, "`agent`");
    api.post("/v1/environments/support/jobs", json!({"joint": true}))
        .await
        .refused(422, "only for an `agent`");

    api.delete(&format!("/v1/episodes/{}", id(&episode))).await.ok();
    api.delete("/v1/environments/maze").await.ok();
    let left = "SELECT (SELECT count(*) FROM episodes) + (SELECT count(*) FROM episode_steps) + (SELECT count(*) FROM replies)";
    assert_eq!(server.sql::<i64>(left).await, [0]);
}

#[tokio::test]
async fn an_agent_learns_from_the_end_of_its_episodes_and_keeps_that_on_another_backbone() {
    let server = Server::start(&[
        "--backbone=other=HuggingFaceTB/SmolLM2-135M-Instruct+sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ]);
    let api = &server.api;
    api.define("maze", &agent()).await;
    let mut verdicts = Vec::new();
    for round in 0..7 {
        api.play_groups("maze", 6 * round..6 * (round + 1)).await;
        let settings = json!({"promote": "always", "advantage": (["grpo", "gigpo"][round % 2])});
        let report = &api.train("maze", settings).await["report"];
        assert_eq!([&report["episodes"]["groups"], &report["episodes"]["steps"]], [6, 96]);
        verdicts.push(report["gate"]["verdict"].clone());
    }
    assert!(verdicts.iter().any(|own| own == "better" || own == "needs_canary"), "{verdicts:?}");
    let wins = async |settings: Value| {
        join_all([0, 1].map(|hall| api.play("maze", hall, settings.clone()))).await
    };
    assert_eq!(wins(json!({})).await, [true; 2]);
    assert_ne!(wins(json!({"adapter": "none"})).await, [true; 2]);

    let (before, mut moved) = (api.first_chances("maze").await, agent());
    moved["backbone"] = json!("other");
    api.define("maze", &moved).await;
    let after = api.first_chances("maze").await;
    assert!(
        before != after && (0..2).all(|hall| (before[hall] - after[hall]).abs() < 0.1),
        "{before:?} {after:?}"
    );
}

#[tokio::test]
async fn a_joint_adapter_changes_no_other_answer_and_a_canary_tries_it() {
    let server = Server::start(&[]);
    let (api, other) = (&server.api, &server.new_tenant().await);
    for tenant in [api, other] {
        tenant.define("maze", &agent()).await;
    }
    let alone = other.first_chances("maze").await;
    api.play_groups("maze", 0..6).await;
    let frozen = api.train("maze", json!({"promote": "never"})).await;
    let learnable = async || api.get_from("maze", "learning").await["rewards"].clone();
    assert_eq!(learnable().await, 48);
    let joint = api.train("maze", json!({"promote": "always", "joint": true})).await;
    assert!(joint["report"]["episodes"]["joint_losses"][0].is_array(), "{joint}");
    assert_eq!(learnable().await, 0);
    api.post("/v1/environments/maze/jobs", json!({})).await.refused(409, "served adapter");
    api.play("maze", 0, json!({"group": "later"})).await;
    assert_eq!(learnable().await, 1);
    let updated = api.first_chances("maze").await;

    let both =
        join_all([api, other].repeat(8).into_iter().map(|tenant| tenant.first_chances("maze")))
            .await;
    assert_eq!(both, [updated, alone].repeat(8));
    // The two jobs trained the same action encoder, so only the language model can make them differ.
    api.post_to("maze", "promote", json!({"adapter": frozen["adapter"]})).await;
    assert_ne!(api.first_chances("maze").await, updated);

    api.post_to("maze", "canary", json!({"adapter": joint["adapter"], "share": 0.5})).await;
    let canary = async || api.get_from("maze", "learning").await["canaries"][0].clone();
    for group in 0.. {
        let episode =
            api.post_to("maze", "episodes", json!({"group": format!("trial {group}")})).await;
        api.step(&episode, at_doors("A hall.")).await;
        api.to_episode(
            &episode,
            "rewards",
            json!({"reward": u8::from(episode["adapter"] == joint["adapter"])}),
        )
        .await
        .ok();
        if canary().await["status"] != "running" {
            break;
        }
        assert!(group < 2_000, "the canary was never judged");
    }
    assert_eq!(api.environment("maze").await["adapter"], joint["adapter"]);
}

#[tokio::test]
async fn retraining_waits_for_episodes_that_the_served_adapter_played() {
    let server = Server::start(&[]);
    let (api, mut maze) = (&server.api, agent());
    api.define("maze", &maze).await;
    api.play_groups("maze", 0..4).await;
    let first = api.train("maze", json!({"promote": "always"})).await;
    maze["retrain"] = json!({"after_feedback": 32});
    api.define("maze", &maze).await;

    let untrained = json!({"adapter": "none", "group": "untrained"});
    join_all((0..32).map(|_| api.play("maze", 0, untrained.clone()))).await;
    api.play_groups("maze", 4..8).await;
    let jobs = async || api.get_from("maze", "jobs").await["jobs"].clone();
    eventually("a job starts", async || jobs().await[0]["id"] != first["id"]).await;
    let second = api.await_job(&jobs().await[0]).await;
    assert_eq!(second["report"]["episodes"]["steps"], 64, "{second}");
    assert_eq!(jobs().await[1]["id"], first["id"]);
}
