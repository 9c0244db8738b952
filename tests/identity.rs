//! Users, keys' lifetimes, and the audit trail.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::identity::{PASSWORD, id};
use crate::support::{Client, Server, Services, eventually, support};

fn with_password(email: &str, password: &str) -> Value {
    json!({"email": email, "password": password})
}

#[tokio::test]
async fn a_user_signs_in_with_a_password_that_only_they_know() {
    let server = Server::start(&[]);
    let api = &server.api;
    let (user, first) = api.new_user(" Editor@Example.com ", "editor").await;
    assert_eq!(user["email"], "editor@example.com");
    api.post("/v1/users", json!({"email": "EDITOR@example.com", "role": "owner"}))
        .await
        .refused(409, "already");
    api.post("/v1/users", json!({"email": "editor", "role": "owner"})).await.refused(422, "`@`");
    let second = api.sign_in(with_password("editor@example.com", PASSWORD)).await;
    assert!(server.sql::<String>("SELECT password FROM users").await[0].starts_with("$argon2id$"));

    let change = async |body| second.replace("/v1/session/password", body).await;
    let composed = "caf\u{e9} on the corner";
    change(json!({"password": composed})).await.refused(422, "current_password");
    change(json!({"password": composed, "current_password": "a guess"}))
        .await
        .refused(422, "wrong");
    change(json!({"password": composed, "current_password": PASSWORD})).await.ok();
    first.get("/v1/session").await.refused(401, "revoked");
    api.try_sign_in(with_password("editor@example.com", PASSWORD)).await.refused(401, "wrong");
    let third = api.sign_in(with_password("editor@example.com", "cafe\u{301} on the corner")).await;

    third.put("support", &support()).await.ok();
    api.replace(&format!("/v1/users/{}/role", id(&user)), json!({"role": "viewer"})).await.ok();
    third.put("support", &support()).await.refused(403, "viewer");

    let forgotten =
        api.post(&format!("/v1/users/{}/sign-in-links", id(&user)), json!({})).await.ok();
    let back = api.follow_link(&forgotten["link"]).await;
    let back = api
        .in_session_of(back.replace("/v1/session/password", json!({"password": PASSWORD})).await);
    back.replace("/v1/session/password", json!({"password": composed}))
        .await
        .refused(422, "current_password");
    api.delete(&format!("/v1/users/{}", id(&user))).await.ok();
    back.get("/v1/session").await.refused(401, "revoked");
}

#[tokio::test]
async fn an_address_may_belong_to_several_tenants_and_guesses_are_throttled() {
    let server = Server::start(&[]);
    let (api, other, email) = (&server.api, server.new_tenant().await, "owner@example.com");
    let (user, owner) = api.new_user(email, "owner").await;
    other.post("/v1/users", json!({"email": email, "role": "viewer"})).await.ok();
    assert_eq!(api.try_sign_in(with_password(email, PASSWORD)).await.ok()["tenant"], "default");

    let third = server.new_tenant().await;
    third.new_user(email, "viewer").await;
    let tenant = third.get("/v1/session").await.ok()["tenant_id"].take();
    api.try_sign_in(with_password(email, PASSWORD)).await.refused(409, tenant.as_str().unwrap());
    let chosen = json!({"email": email, "password": PASSWORD, "tenant_id": tenant});
    assert_eq!(api.try_sign_in(chosen.clone()).await.ok()["scopes"], json!(["read"]));

    for (address, left) in [(email, 7), ("nobody@example.com", 10)] {
        let replies =
            join_all((0..30).map(|_| api.try_sign_in(with_password(address, "a guess")))).await;
        let (wrong, throttled): (Vec<_>, Vec<_>) =
            replies.iter().partition(|reply| reply.status == 401);
        assert_eq!(wrong.len(), left);
        throttled.iter().for_each(|reply| reply.refused(429, "Too many attempts"));
        assert!(throttled[0].headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 30);
    }
    api.try_sign_in(chosen).await.refused(429, "Too many attempts");

    let key = owner.get("/v1/keys").await.ok()["keys"][0].take();
    owner.delete(&format!("/v1/keys/{}", id(&key))).await.ok();
    owner.delete(&format!("/v1/users/{}", id(&user))).await.refused(409, "last key or owner");
    owner
        .replace(&format!("/v1/users/{}/role", id(&user)), json!({"role": "editor"}))
        .await
        .refused(409, "last");
}

async fn stops_working_within_five_seconds(client: &Client, words: &str) {
    let began = Instant::now();
    eventually("it is refused", async || client.get("/v1/session").await.status != 200).await;
    assert!(began.elapsed() < Duration::from_secs(5), "{:?}", began.elapsed());
    client.get("/v1/session").await.refused(401, words);
}

#[tokio::test]
async fn keys_expire_rotate_and_are_revoked_on_every_gateway_even_without_redis() {
    let mut services = Services::start().await;
    let second = services.another_gateway().await;
    let (api, elsewhere) =
        (&services.api.clone(), |client: &Client| client.at(&second.anonymous.url));
    let past = json!({"name": "late", "expires_at": Utc::now() - TimeDelta::seconds(1)});
    api.post("/v1/keys", past).await.refused(422, "future");
    let (_, brief) = api.new_key(json!({"expires_at": Utc::now() + TimeDelta::seconds(3)})).await;
    elsewhere(&brief).get("/v1/session").await.ok();
    stops_working_within_five_seconds(&elsewhere(&brief), "expired").await;

    services.redis.take().unwrap().stop().await;
    let month = Utc::now() + TimeDelta::days(30);
    let (key, old) = api
        .new_key(json!({"scopes": ["decide"], "environment": "support", "expires_at": month}))
        .await;
    let rotate = format!("/v1/keys/{}/rotate", id(&key));
    let successor = api.post(&rotate, json!({"grace_seconds": 3})).await.ok();
    assert_eq!(
        (&successor["scopes"], &successor["environment"]),
        (&key["scopes"], &key["environment"])
    );
    assert!(successor["expires_at"].as_str() > key["expires_at"].as_str());
    api.post(&rotate, json!({})).await.refused(409, "rotated already");
    elsewhere(&old).get("/v1/session").await.ok();
    stops_working_within_five_seconds(&elsewhere(&old), "expired").await;

    let new = elsewhere(&api.with_key(successor["api_key"].as_str().unwrap()));
    let (user, session) = api.new_user("viewer@example.com", "viewer").await;
    for (client, path) in [
        (new, "keys/".to_owned() + id(&successor)),
        (elsewhere(&session), "users/".to_owned() + id(&user)),
    ] {
        client.get("/v1/session").await.ok();
        api.delete(&format!("/v1/{path}")).await.ok();
        stops_working_within_five_seconds(&client, "revoked").await;
    }
}

#[tokio::test]
async fn the_audit_trail_says_who_changed_or_exported_what() {
    let server = Server::start(&[]);
    let api = server.new_tenant().await;
    let (user, editor) = api.new_user("editor@example.com", "editor").await;
    api.try_sign_in(with_password("editor@example.com", "a guess")).await.refused(401, "wrong");
    let saved = editor.put("support", &support()).await;
    editor.put("support", &json!({"actions": []})).await.refused(422, "actions");
    editor.decide("support", json!({"state": "Hello", "effort": "fast"})).await.ok();
    editor.get("/v1/environments/support").await.ok();
    editor.get("/v1/environments/support/decisions/export").await.ok();
    server
        .operator
        .replace(&format!("{}/limits", api.tenant_path().await), json!({"jobs": 3}))
        .await
        .ok();
    let (key, _) = api.new_key(json!({"scopes": ["read"]})).await;

    let page = api.get("/v1/audit?limit=4").await.ok();
    let rest =
        api.get(&format!("/v1/audit?cursor={}", page["next_cursor"].as_str().unwrap())).await.ok();
    let entries = Vec::from_iter(
        [&page, &rest].into_iter().flat_map(|page| page["entries"].as_array().unwrap()),
    );
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let told = entries.iter().rev().map(|own| {
        format!("{} {} {}", text(&own["actor"]["name"]), text(&own["operation"]), own["status"])
    });
    assert_eq!(
        Vec::from_iter(told),
        [
            "Operator create_tenant 200",
            "First key create_user 200",
            "editor@example.com sign_in 200",
            "editor@example.com set_password 200",
            "editor@example.com sign_in 401",
            "editor@example.com put_environment 200",
            "editor@example.com put_environment 422",
            "editor@example.com export_decisions 200",
            "Operator set_limits 200",
            "First key create_key 200",
        ]
    );
    assert_eq!(text(&entries[0]["note"]), format!("{} (for a test): read", id(&key)));
    let edit = entries[4];
    assert_eq!(
        (&edit["actor"]["id"], &edit["path"]),
        (&user["id"], &json!("/v1/environments/support"))
    );
    assert_eq!(text(&edit["request_id"]), saved.headers["x-request-id"].to_str().unwrap());
    assert_eq!(server.api.get("/v1/audit").await.ok()["entries"], json!([]));
}
