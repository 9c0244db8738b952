//! Every route against every kind of caller.

mod routes;

use std::collections::BTreeSet;

use routes::{Access, ROUTES};
use serde_json::{Value, json};

use crate::support::agent::agent;
use crate::support::identity::id;
use crate::support::learning::quick;
use crate::support::{Client, Reply, Server, support};

const SCOPES: [&str; 5] = ["decide", "feedback", "read", "write", "admin"];

#[test]
fn the_table_has_every_route() {
    let document = serde_json::to_value(dyad_gateway::openapi()).unwrap();
    let described: BTreeSet<_> = (document["paths"].as_object().unwrap().iter())
        .flat_map(|(path, methods)| {
            methods.as_object().unwrap().keys().map(move |m| (m.to_uppercase(), path.as_str()))
        })
        .collect();
    assert_eq!(
        described,
        ROUTES.iter().map(|(method, path, ..)| (method.to_string(), *path)).collect()
    );
}

#[test]
fn the_committed_description_is_current() {
    let committed: Value = serde_json::from_str(include_str!("../openapi/dyad.json")).unwrap();
    assert!(
        committed == serde_json::to_value(dyad_gateway::openapi()).unwrap(),
        "run `cargo xtask generate`"
    );
}

/// One of the tenant's own.
struct Caller {
    client: Client,
    kind: &'static str,
    scopes: Vec<&'static str>,
    environment: Option<&'static str>,
}

async fn callers(owner: &Client) -> Vec<Caller> {
    let mut callers = Vec::new();
    let alone = SCOPES.map(|scope| (vec![scope], None));
    let without =
        SCOPES.map(|scope| (SCOPES.into_iter().filter(|own| *own != scope).collect(), None));
    let held = ["private", "another"].map(|name| (SCOPES[..4].to_vec(), Some(name)));
    for (scopes, environment) in alone.into_iter().chain(without).chain(held) {
        let client = owner.new_key(json!({"scopes": scopes, "environment": environment})).await.1;
        callers.push(Caller { client, kind: "key", scopes, environment });
    }
    for (role, scopes) in [("viewer", &SCOPES[2..3]), ("editor", &SCOPES[..4]), ("owner", &SCOPES)]
    {
        let client = owner.new_user(&format!("{role}@example.com"), role).await.1;
        callers.push(Caller { client, kind: "user", scopes: scopes.into(), environment: None });
    }
    callers
}

impl Caller {
    /// The status that it must be refused with, if it must.
    fn refusal(&self, path: &str, access: Access) -> Option<u16> {
        let scope = match access {
            Access::Anyone(kinds) => return (!kinds.contains(&self.kind)).then_some(403),
            Access::Owned(scope) | Access::Own(scope) | Access::Wide(scope) => scope,
            _ => return Some(403),
        };
        match (self.environment, access) {
            _ if !self.scopes.contains(&scope) => Some(403),
            (Some(_), Access::Wide(_)) => Some(403),
            (Some(_), _) if path.ends_with("/copy") => Some(403),
            (Some("another"), _) if path.contains("private") => Some(403),
            (Some("another"), Access::Owned(_)) => Some(404),
            _ => None,
        }
    }
}

#[track_caller]
fn expect(reply: &Reply, status: u16, words: &str, route: &str) {
    assert!(reply.status == status && reply.text.contains(words), "{route}: {reply:?}");
}

#[tokio::test]
async fn every_route_answers_each_role_and_scope_rightly() {
    let server = Server::start(&[]);
    let (owner, stranger, anonymous) =
        (&server.api, server.new_tenant().await, &server.process.anonymous);
    let environment = owner.define("private", &support()).await;
    let decision = owner.decide("private", json!({"state": "My parcel is late."})).await.ok();
    owner.add_examples("private", &vec![("Where is it?".into(), "shipping")]).await;
    let job = owner.train("private", quick("never")).await;
    let key = owner.new_key(json!({})).await.0;
    let user = owner.new_user("spare@example.com", "viewer").await.0;
    let tenant = server.operator.post("/v1/tenants", json!({"name": "spare"})).await.ok();
    let mut episode = Value::Null;
    let (adapter, callers) = (job["adapter"].as_str().unwrap(), callers(owner).await);

    for &(method, path, access, body) in ROUTES.iter().filter(|route| route.2 != Access::SignIn) {
        if (method, path) == ("POST", "/v1/environments/{name}/episodes") {
            owner.define("private", &agent()).await;
            episode = owner.post_to("private", "episodes", json!({})).await;
        } else if path.ends_with("/actions") {
            owner.delete("/v1/environments/private").await;
        }
        let thing = match path.split('/').nth(2) {
            Some("episodes") => id(&episode),
            Some("jobs") => id(&job),
            Some("keys") => id(&key),
            Some("users") => id(&user),
            Some("tenants") => id(&tenant),
            Some("adapters") => adapter,
            _ => id(&decision),
        };
        let path =
            &path.replace("{name}", "private").replace("{version}", "1").replace("{id}", thing);
        let path = &path.replace("/preview", "/preview?kind=examples&environment=private");
        let body = body.replace("{decision}", id(&decision)).replace("{adapter}", adapter);
        let send =
            async |client: &Client| client.in_browser().send(method, path, body.clone()).await;
        let route = &format!("{method} {path}");
        if access == Access::Public {
            send(anonymous).await.ok();
            continue;
        }
        expect(&send(anonymous).await, 401, "Authorization", route);
        expect(&send(&anonymous.with_key("dyad_wrong")).await, 401, "not known", route);
        let (refused, allowed): (Vec<_>, Vec<_>) =
            callers.iter().partition(|caller| caller.refusal(path, access).is_some());
        for caller in refused {
            let who = format!("{route} by {:?} for {:?}", caller.scopes, caller.environment);
            expect(&send(&caller.client).await, caller.refusal(path, access).unwrap(), "", &who);
        }
        match access {
            Access::Operator => drop(send(&server.operator).await.ok()),
            _ => expect(&send(&server.operator).await, 403, "tenant", route),
        }
        match access {
            Access::Owned(_) => expect(&send(&stranger).await, 404, "There is no", route),
            Access::Own(_) | Access::Wide(_) => {
                let answer = send(&stranger).await.ok().to_string();
                assert!(![&environment, &key, &user].iter().any(|own| answer.contains(id(own))));
            }
            _ => {}
        }
        if path.ends_with("/environments/private") && method == "DELETE" {
            assert_eq!(owner.environment("private").await, environment);
            owner.delete("/v1/environments/copy").await.ok();
        }
        // What can be done only once gets past the checks for the others, and then fails.
        for (turn, caller) in allowed.into_iter().enumerate() {
            let reply = send(&caller.client).await;
            let again = turn > 0 && method != "GET" && matches!(reply.status, 404 | 409);
            let too_short = path.ends_with("/password") && reply.status == 422;
            assert!(
                reply.status < 300 || again || too_short,
                "{route} by {:?}: {reply:?}",
                caller.scopes
            );
        }
    }
}

#[tokio::test]
async fn a_key_for_one_environment_finds_no_way_to_another() {
    let server = Server::start(&[]);
    let api = &server.api;
    for name in ["own", "other"] {
        api.define(name, &support()).await;
    }
    api.decide("other", json!({"state": "Hello", "external_id": "7", "effort": "fast"})).await.ok();
    let (_, held) = api.new_key(json!({"environment": "own"})).await;
    let listed = held.get("/v1/environments").await.ok()["environments"].take();
    assert_eq!((&listed[0]["name"], &listed[1]), (&json!("own"), &Value::Null));
    let feedback = json!({"environment": "other", "external_id": "7", "reward": 1});
    held.post("/v1/feedback", feedback).await.refused(403, "only for");
    held.decide("own", json!({"state": "Hi", "actions": [{"name": "a"}]}))
        .await
        .refused(403, "only for");
    let wide = json!({"name": "wide", "environment": "own", "scopes": ["admin"]});
    api.post("/v1/keys", wide).await.refused(422, "cannot have the scope");
    let session = held.follow_link(&held.post("/v1/sign-in-links", json!({})).await.ok()).await;
    session.get("/v1/environments/own").await.ok();
    session.get("/v1/environments/other").await.refused(403, "only for");
}

#[tokio::test]
async fn tenants_share_no_cache_entry() {
    let server = Server::start(&[]);
    let lookups = async |result| {
        server
            .operator
            .metric(&format!(r#"dyad_cache_lookups_total{{cache="prefix",result="{result}"}}"#))
            .await
    };
    for (tenant, count) in [(server.api.clone(), 1.0), (server.new_tenant().await, 2.0)] {
        tenant.define("support", &support()).await;
        for _ in 0..2 {
            tenant.decide("support", json!({"state": "Hello", "effort": "standard"})).await.ok();
        }
        // The first decision also reads the blank state.
        assert_eq!((lookups("miss").await, lookups("hit").await), (count, 2.0 * count));
        assert_eq!(server.actions_encoded().await, 4.0 * count);
    }
}
