//! Who may call each route, in an order in which all the calls can succeed.

use Access::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Public,
    /// The credential is in the body or is optional, and `sessions.rs` tries the wrong ones.
    SignIn,
    Operator,
    /// It needs this scope, and is about something of one tenant's: another gets a 404.
    Owned(&'static str),
    /// Another tenant gets an answer about its own data.
    Own(&'static str),
    /// The same, and it is about no environment, so a key for one is refused.
    Wide(&'static str),
    /// It needs no scope. These kinds of caller may use it.
    Anyone(&'static [&'static str]),
}

const ALL: Access = Anyone(&["key", "user"]);
const STATE: &str = r#"{"state": "Hello", "effort": "fast"}"#;
const NAME: &str = r#"{"name": "new"}"#;
const ADAPTER: &str = r#"{"adapter": "{adapter}"}"#;

#[rustfmt::skip]
pub const ROUTES: &[(&str, &str, Access, &str)] = &[
    ("GET", "/healthz", Public, ""),
    ("GET", "/readyz", Public, ""),
    ("GET", "/openapi.json", Public, ""),
    ("POST", "/v1/tenants", Operator, NAME),
    ("GET", "/v1/tenants", Operator, ""),
    ("GET", "/v1/tenants/{id}", Operator, ""),
    ("PUT", "/v1/tenants/{id}/limits", Operator, "{}"),
    ("GET", "/v1/tenants/{id}/usage", Operator, ""),
    ("POST", "/v1/tenants/{id}/keys", Operator, NAME),
    ("DELETE", "/v1/tenants/{id}", Operator, ""),
    ("POST", "/v1/session", SignIn, ""),
    ("DELETE", "/v1/session", SignIn, ""),
    ("GET", "/v1/session", ALL, ""),
    ("POST", "/v1/session/refresh", ALL, ""),
    ("PUT", "/v1/session/password", Anyone(&["user"]), r#"{"password": "short"}"#),
    ("POST", "/v1/sign-in-links", Anyone(&["key"]), ""),
    ("GET", "/v1/models", ALL, ""),
    ("GET", "/v1/backbones", ALL, ""),
    ("GET", "/v1/tenant", Wide("read"), ""),
    ("GET", "/v1/usage", Wide("read"), ""),
    ("PUT", "/v1/tenant/settings", Wide("admin"), r#"{"retention_days": null, "store_text": true}"#),
    ("GET", "/v1/audit", Wide("admin"), ""),
    ("GET", "/v1/keys", Wide("admin"), ""),
    ("POST", "/v1/keys", Wide("admin"), NAME),
    ("POST", "/v1/keys/{id}/rotate", Owned("admin"), ""),
    ("DELETE", "/v1/keys/{id}", Owned("admin"), ""),
    ("GET", "/v1/users", Wide("admin"), ""),
    ("POST", "/v1/users", Wide("admin"), r#"{"email": "new@example.com", "role": "viewer"}"#),
    ("PUT", "/v1/users/{id}/role", Owned("admin"), r#"{"role": "editor"}"#),
    ("POST", "/v1/users/{id}/sign-in-links", Owned("admin"), ""),
    ("DELETE", "/v1/users/{id}", Owned("admin"), ""),
    ("GET", "/v1/environments", Own("read"), ""),
    ("GET", "/v1/environments/{name}", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/versions", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/versions/{version}", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/confusable", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/decisions", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/examples", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/activity", Owned("read"), ""),
    ("GET", "/v1/decisions/{id}", Owned("read"), ""),
    ("GET", "/v1/decisions/{id}/neighbours", Owned("read"), ""),
    ("POST", "/v1/environments/{name}/decisions", Owned("decide"), STATE),
    ("POST", "/v1/environments/{name}/decisions/batch", Owned("decide"), r#"{"states": ["Hello"]}"#),
    ("POST", "/v1/decide", Wide("decide"), r#"{"state": "Hi", "actions": [{"name": "a"}]}"#),
    ("POST", "/v1/systemone", Wide("decide"), r#"{"state": "Hi", "questions": {"q": {"type": "noul", "instructions": "Is it?"}}}"#),
    ("POST", "/v1/decisions", Wide("decide"), r#"{"input": "Hi", "questions": [{"type": "predicate", "instructions": "Is it?"}]}"#),
    ("POST", "/v1/feedback", Owned("feedback"), r#"{"decision_id": "{decision}", "reward": 1}"#),
    ("POST", "/v1/feedback/batch", Owned("feedback"), r#"{"feedback": [{"decision_id": "{decision}", "reward": 1}]}"#),
    ("POST", "/v1/environments/{name}/examples", Owned("write"), r#"{"examples": [{"state": "Hi", "action": null}]}"#),
    ("POST", "/v1/environments/{name}/logs", Owned("write"), r#"{"logs": [{"state": "Hi", "action": "sales", "reward": 1}]}"#),
    ("POST", "/v1/imports/preview", Own("read"), "text,label\nHi,sales"),
    ("GET", "/v1/environments/{name}/export", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/examples/export", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/decisions/export", Owned("read"), ""),
    ("DELETE", "/v1/environments/{name}/examples", Owned("write"), ""),
    ("DELETE", "/v1/environments/{name}/logs", Owned("write"), ""),
    ("POST", "/v1/environments/{name}/jobs", Owned("write"), r#"{"promote": "never", "language": false}"#),
    ("GET", "/v1/environments/{name}/jobs", Owned("read"), ""),
    ("GET", "/v1/jobs/{id}", Owned("read"), ""),
    ("POST", "/v1/jobs/{id}/cancel", Owned("write"), ""),
    ("GET", "/v1/environments/{name}/adapters", Owned("read"), ""),
    ("GET", "/v1/adapters/{id}", Owned("read"), ""),
    ("GET", "/v1/adapters/{id}/file", Owned("read"), ""),
    ("POST", "/v1/environments/{name}/canary", Owned("write"), ADAPTER),
    ("DELETE", "/v1/environments/{name}/canary", Owned("write"), ""),
    ("POST", "/v1/environments/{name}/promote", Owned("write"), ADAPTER),
    ("POST", "/v1/environments/{name}/rollback", Owned("write"), ""),
    ("POST", "/v1/environments/{name}/copy", Owned("write"), r#"{"to": "copy"}"#),
    ("GET", "/v1/environments/{name}/learning", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/review", Owned("read"), ""),
    ("GET", "/v1/environments/{name}/shadow", Owned("read"), ""),
    ("DELETE", "/v1/decisions/{id}", Owned("write"), ""),
    ("DELETE", "/v1/environments/{name}", Owned("write"), ""),
    // For these, the environment is made again as an agent.
    ("POST", "/v1/environments/{name}/episodes", Owned("decide"), ""),
    ("GET", "/v1/environments/{name}/episodes", Owned("read"), ""),
    ("POST", "/v1/episodes/{id}/steps", Owned("decide"), r#"{"observation": "Hi", "actions": [{"name": "a"}]}"#),
    ("POST", "/v1/episodes/{id}/rewards", Owned("feedback"), r#"{"reward": 1}"#),
    ("POST", "/v1/episodes/{id}/end", Owned("feedback"), ""),
    ("GET", "/v1/episodes/{id}", Owned("read"), ""),
    ("DELETE", "/v1/episodes/{id}", Owned("write"), ""),
    // Last, because they give the stranger an environment of the same name.
    ("POST", "/v1/environments/{name}/actions", Own("write"), "name\nown"),
    ("PUT", "/v1/environments/{name}", Own("write"), r#"{"actions": [{"name": "own"}]}"#),
];
