//! Keys, users and tenants for tests to act as.

use serde_json::{Value, json};

use super::{Client, Reply};

pub const PASSWORD: &str = "a password for this test";

/// The `id` of something that the API returned.
pub fn id(thing: &Value) -> &str {
    thing["id"].as_str().unwrap()
}

impl Client {
    /// A browser that has only the cookie of this reply.
    pub fn in_session_of(&self, reply: Reply) -> Self {
        let cookie = reply.headers.get("set-cookie").expect(&reply.text).to_str().unwrap();
        assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Strict"), "{cookie}");
        Self::new(self.url.clone())
            .in_browser()
            .with_header("cookie", cookie.split(';').next().unwrap())
    }

    pub async fn try_sign_in(&self, body: Value) -> Reply {
        Self::new(self.url.clone()).in_browser().post("/v1/session", body).await
    }

    pub async fn sign_in(&self, body: Value) -> Self {
        self.in_session_of(self.try_sign_in(body).await)
    }

    pub async fn follow_link(&self, link: &Value) -> Self {
        self.sign_in(json!({"token": link["path"].as_str().unwrap().split_once('=').unwrap().1}))
            .await
    }

    /// Adds a user, who chooses [`PASSWORD`]. Returns the user and a session.
    pub async fn new_user(&self, email: &str, role: &str) -> (Value, Self) {
        let user = self.post("/v1/users", json!({"email": email, "role": role})).await.ok();
        let invited = self.follow_link(&user["link"]).await;
        let chosen = invited.replace("/v1/session/password", json!({"password": PASSWORD})).await;
        (user, self.in_session_of(chosen))
    }

    pub async fn new_key(&self, mut settings: Value) -> (Value, Self) {
        settings["name"] = json!("for a test");
        let key = self.post("/v1/keys", settings).await.ok();
        let client = self.with_key(key["api_key"].as_str().unwrap());
        (key, client)
    }

    /// The operator's path to this caller's tenant.
    pub async fn tenant_path(&self) -> String {
        format!("/v1/tenants/{}", self.get("/v1/session").await.ok()["tenant_id"].as_str().unwrap())
    }
}
