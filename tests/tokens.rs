//! JWTs from an identity provider that the test runs.

use std::sync::{Arc, Mutex};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use crate::support::{Server, complains, dyad, eventually, support};

/// What PKCS #8 puts before a 2048-bit key.
const WRAPPING_BYTES: usize = 26;

struct Signer {
    key: EncodingKey,
    name: &'static str,
}

impl Signer {
    fn new(name: &'static str) -> Self {
        let pair = KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap();
        Self { key: EncodingKey::from_rsa_der(&pair.as_ref()[WRAPPING_BYTES..]), name }
    }

    fn public(&self) -> Value {
        let mut key = json!(Jwk::from_encoding_key(&self.key, Algorithm::RS256).unwrap());
        key["kid"] = json!(self.name);
        key
    }

    fn sign(&self, algorithm: Algorithm, claims: &Value) -> String {
        let header = Header { kid: Some(self.name.into()), ..Header::new(algorithm) };
        jsonwebtoken::encode(&header, claims, &self.key).unwrap()
    }
}

/// Returns its issuer.
async fn start_provider(keys: Arc<Mutex<Value>>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}/", listener.local_addr().unwrap());
    let document = json!({"issuer": issuer, "jwks_uri": format!("{issuer}keys")});
    let router = Router::new()
        .route("/.well-known/openid-configuration", get(async move || Json(document)))
        .route("/keys", get(async move || Json(json!({"keys": *keys.lock().unwrap()}))));
    tokio::spawn(async { axum::serve(listener, router).await });
    issuer
}

#[tokio::test]
async fn only_the_providers_current_tokens_for_this_audience_are_accepted() {
    let [first, next, forger] = ["first", "next", "first"].map(Signer::new);
    let published = Arc::new(Mutex::new(json!([{"kty": "unheard of"}, first.public()])));
    let issuer = start_provider(published.clone()).await;
    let server = Server::start(&["--oidc-issuer", &issuer, "--oidc-audience", "dyad"]);
    let (api, now) = (&server.api, get_current_timestamp());
    let tenant = api.get("/v1/session").await.ok()["tenant_id"].take();
    let with = |changes: Value| {
        let mut claims = json!({
            "iss": issuer, "aud": ["another", "dyad"], "sub": "42", "exp": now + 600,
            "email": "editor@example.com", "dyad_tenant": tenant, "dyad_role": "editor",
        });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        claims
    };
    let good = with(json!({}));
    let holding = |changes| api.with_key(&first.sign(Algorithm::RS256, &with(changes)));

    holding(json!({})).put("support", &support()).await.ok();
    holding(json!({})).get("/v1/keys").await.refused(403, "owner");
    holding(json!({"dyad_role": "viewer"})).put("support", &support()).await.refused(403, "viewer");
    let trail =
        holding(json!({"dyad_role": ["staff", "viewer", "owner"]})).get("/v1/audit").await.ok();
    assert_eq!(
        trail["entries"][0]["actor"],
        json!({"id": "oidc:42", "name": "editor@example.com"})
    );
    let stranger = server.new_tenant().await.get("/v1/session").await.ok()["tenant_id"].take();
    holding(json!({"dyad_tenant": stranger}))
        .get("/v1/environments/support")
        .await
        .refused(404, "no environment");

    for (changes, status, words) in [
        (json!({"exp": now - 10}), 401, "expired"),
        (json!({"exp": null}), 401, "lacks `exp`"),
        (json!({"nbf": now + 300}), 401, "not valid yet"),
        (json!({"iss": "https://example.com/"}), 401, "another issuer"),
        (json!({"iss": null}), 401, "lacks `iss`"),
        (json!({"aud": "another"}), 401, "another audience"),
        (json!({"aud": null}), 401, "lacks `aud`"),
        (json!({"dyad_tenant": format!("ten_{:032}", 1)}), 401, "does not exist"),
        (json!({"dyad_tenant": null}), 403, "dyad_tenant"),
        (json!({"dyad_role": "admin"}), 403, "dyad_role"),
    ] {
        holding(changes).get("/v1/environments").await.refused(status, words);
    }

    let part = |value: &Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let signed = first.sign(Algorithm::RS256, &good);
    let public_as_secret = EncodingKey::from_secret(first.public().to_string().as_bytes()).unwrap();
    for (token, words) in [
        (format!("{}.{}.", part(&json!({"alg": "none"})), part(&good)), "signed with RS256"),
        (format!("{}.", signed.rsplit_once('.').unwrap().0), "not signed"),
        (signed.replace(&part(&good), &part(&with(json!({"dyad_role": "owner"})))), "not signed"),
        (forger.sign(Algorithm::RS256, &good), "not signed"),
        (next.sign(Algorithm::RS256, &good), "not signed"),
        (first.sign(Algorithm::RS512, &good), "signed with RS256"),
        (
            Signer { key: public_as_secret, name: "first" }.sign(Algorithm::HS256, &good),
            "signed with RS256",
        ),
    ] {
        api.with_key(&token).get("/v1/environments").await.refused(401, words);
    }

    *published.lock().unwrap() = json!([next.public()]);
    let rotated = api.with_key(&next.sign(Algorithm::RS256, &good));
    eventually("the new key is found", async || rotated.get("/v1/session").await.status == 200)
        .await;
    api.with_key(&signed).get("/v1/session").await.refused(401, "not signed");
}

#[test]
fn settings_that_would_let_anyone_in_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (options, words) in [
        (&["--oidc-issuer=https://example.com"][..], "--oidc-audience"),
        (&["--oidc-algorithm=HS256"], "public key"),
        (&["--oidc-issuer=http://example.com", "--oidc-audience=dyad"], "https"),
        (
            &[
                "--oidc-issuer=https://example.com",
                "--oidc-audience=dyad",
                "--oidc-jwks-url=http://example.com",
            ],
            "https",
        ),
    ] {
        complains(dyad("up").arg("--data-dir").arg(folder.path()).args(options), words);
    }
}
