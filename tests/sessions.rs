//! Signing in, API keys, and the dashboard's files.

use serde_json::{Value, json};

use crate::support::Server;

#[tokio::test]
async fn a_link_works_once_and_a_session_ends_with_its_key() {
    let server = Server::start(&[]);
    let (api, anonymous) = (&server.api, &server.process.anonymous);
    let link = json!({"token": server.welcome.split_once("/sign-in#token=").unwrap().1});
    anonymous.post("/v1/session", link.clone()).await.refused(403, "X-Requested-With");
    let session = anonymous.sign_in(link.clone()).await;
    anonymous.in_browser().post("/v1/session", link).await.refused(401, "has been used");
    let wrong = json!({"api_key": "dyad_wrong"});
    anonymous.in_browser().post("/v1/session", wrong).await.refused(401, "not known");

    let new_key = json!({"name": "laptop"});
    let bare = session.outside_browser();
    bare.post("/v1/keys", new_key.clone()).await.refused(403, "X-Requested-With");
    session.post("/v1/sign-in-links", json!({})).await.refused(403, "API key");
    let once = session.in_browser().with_header("idempotency-key", "laptop");
    let key = once.post("/v1/keys", new_key.clone()).await.ok();
    assert_eq!(once.post("/v1/keys", new_key).await.ok()["api_key"], Value::Null);
    let secret = key["api_key"].as_str().unwrap();
    let second = anonymous.sign_in(json!({"api_key": format!(" {secret}\n")})).await;
    let listed = second.get("/v1/keys").await.ok()["keys"].take();
    assert_eq!([&listed[0]["current"], &listed[1]["current"]], [false, true]);
    assert!(secret.ends_with(listed[1]["hint"].as_str().unwrap()) && listed[2].is_null());

    let revoke =
        async |key: &Value| api.delete(&format!("/v1/keys/{}", key["id"].as_str().unwrap())).await;
    revoke(&key).await.ok();
    second.get("/v1/session").await.refused(401, "revoked");
    api.with_key(secret).get("/v1/keys").await.refused(401, "revoked");
    revoke(&listed[0]).await.refused(409, "last key");

    session.post("/v1/session/refresh", json!({})).await.ok();
    session.delete("/v1/session").await.ok();
    session.get("/v1/session").await.refused(401, "revoked");

    let expired = api.post("/v1/sign-in-links", json!({})).await.ok();
    server
        .sql::<String>("UPDATE sessions SET expires_at = now() WHERE is_link RETURNING hash")
        .await;
    let token = json!({"token": expired["path"].as_str().unwrap().split_once('=').unwrap().1});
    anonymous.in_browser().post("/v1/session", token).await.refused(401, "expired");
    let forged = anonymous.with_header("cookie", "dyad_session=eyJhbGciOiJub25lIn0.e30.");
    forged.get("/v1/session").await.refused(401, "Sign in again");

    let browser = anonymous.with_header("accept", "text/html");
    let page = browser.get("/environments/v1.2/playground").await;
    assert!(page.text.contains("/assets/") && page.headers.contains_key("content-security-policy"));
    for path in ["/v1/nothing", "/assets/nothing.js"] {
        browser.get(path).await.refused(404, "no such route");
    }
}
