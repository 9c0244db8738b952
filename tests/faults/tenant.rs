//! A tenant that never stops working, and notes all that it is told.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::support::learning::{messages, quick};
use crate::support::{Client, OPERATOR_KEY};

pub const DESKS: &str = "/v1/environments/desks";
/// Every request is answered within this, whatever has failed.
const TIMELY: Duration = Duration::from_secs(20);

pub struct Attempt {
    pub gateway: usize,
    pub sent: Instant,
    pub answered: Instant,
    pub state: String,
    pub decision: Option<Value>,
    /// If its feedback was acknowledged.
    pub reward: Option<f64>,
}

/// A promotion or a rollback.
pub struct Change {
    pub sent: Instant,
    pub answered: Instant,
    pub adapter: Value,
}

#[derive(Default)]
pub struct Notes {
    pub attempts: Vec<Attempt>,
    pub changes: Vec<Change>,
    /// Each version with its text, and when it was sent.
    pub edits: Vec<(Value, String, Instant)>,
    pub jobs: Vec<Value>,
}

/// Both tenants call their environment `desks`, and each has its name in its actions'.
pub struct Tenant {
    pub name: &'static str,
    pub gateways: [Client; 2],
    adapter: Value,
    pub notes: Mutex<Notes>,
    pub stopped: AtomicBool,
}

fn desks(tenant: &str, text: &str) -> Value {
    let names = ["north", "south", "east", "west"];
    let mut actions = names.map(|desk| json!({"name": format!("{tenant}_{desk}")}));
    actions[0]["description"] = text.into();
    json!({"description": "Route a message.", "actions": actions})
}

impl Tenant {
    pub async fn create(name: &'static str, gateways: [Client; 2]) -> Self {
        let created = gateways[0]
            .with_key(OPERATOR_KEY)
            .post("/v1/tenants", json!({"name": name}))
            .await
            .ok();
        let gateways = gateways.map(|it| it.with_key(created["api_key"].as_str().unwrap()));
        let api = &gateways[0];
        api.define("desks", &desks(name, "No edit yet")).await;
        let example = |(state, desk)| json!({"state": state, "action": format!("{name}_{desk}")});
        let examples = Vec::from_iter(messages(0..40).into_iter().map(example));
        api.post_to("desks", "examples", json!({"examples": examples})).await;
        let adapter = api.train("desks", quick("never")).await["adapter"].clone();
        let untrained =
            Change { sent: Instant::now(), answered: Instant::now(), adapter: Value::Null };
        let notes = Mutex::new(Notes { changes: vec![untrained], ..Notes::default() });
        Self { name, gateways, adapter, notes, stopped: false.into() }
    }

    pub async fn work(&self) {
        tokio::join!(self.decide(0), self.decide(1), self.edit(), self.promote(), self.train());
    }

    async fn goes_on_after(&self, milliseconds: u64) -> bool {
        sleep(Duration::from_millis(milliseconds)).await;
        !self.stopped.load(Ordering::Relaxed)
    }

    /// `None` if it was refused for now, or the gateway is dead.
    async fn ask(&self, api: &Client, method: &str, path: &str, body: &Value) -> Option<Value> {
        let reply = timeout(TIMELY, api.try_send(method, path, body.to_string())).await;
        let reply = reply.unwrap_or_else(|_| panic!("{method} {path} hangs")).ok()?;
        (reply.status != 503).then(|| reply.ok())
    }

    async fn decide(&self, gateway: usize) {
        let (path, mut number) = (format!("{DESKS}/decisions"), 0);
        while self.goes_on_after(80).await {
            number += 1;
            let state =
                format!("My parcel is late, says {} at {gateway}, case {number}", self.name);
            let mut request = json!({"state": state, "effort": "fast"});
            if number % 2 == 0 {
                request["external_id"] = format!("{gateway}-{number}").into();
            }
            let sent = Instant::now();
            let decision = self.ask(&self.gateways[gateway], "POST", &path, &request).await;
            let (answered, mut reward) = (Instant::now(), None);
            if let Some(decision) = decision.as_ref().filter(|_| number % 5 == 0) {
                let given = f64::from(number % 4) / 4.0;
                let feedback = json!({"decision_id": decision["id"], "reward": given});
                let api = &self.gateways[gateway];
                reward = self.ask(api, "POST", "/v1/feedback", &feedback).await.map(|_| given);
            }
            let attempt = Attempt { gateway, sent, answered, state, decision, reward };
            self.notes.lock().unwrap().attempts.push(attempt);
        }
    }

    async fn edit(&self) {
        let mut number = 0;
        while self.goes_on_after(800).await {
            number += 1;
            let (text, sent) = (format!("Edit {number}"), Instant::now());
            let (api, definition) = (&self.gateways[number % 2], desks(self.name, &text));
            if let Some(saved) = self.ask(api, "PUT", DESKS, &definition).await {
                self.notes.lock().unwrap().edits.push((saved["version"].clone(), text, sent));
            }
        }
    }

    /// Tries each change until it is acknowledged, first where the links are not being broken.
    async fn promote(&self) {
        let (trained, untrained) = (&self.adapter, &Value::Null);
        let steps = [
            ("promote", trained),
            ("promote", untrained),
            ("rollback", trained),
            ("rollback", untrained),
        ];
        for (number, (route, adapter)) in steps.into_iter().cycle().enumerate() {
            let body = if route == "promote" { json!({"adapter": adapter}) } else { json!({}) };
            let (path, sent) = (format!("{DESKS}/{route}"), Instant::now());
            for api in self.gateways.iter().rev().cycle() {
                let api = api.with_header("idempotency-key", &format!("change {number}"));
                if let Some(changed) = self.ask(&api, "POST", &path, &body).await {
                    assert_eq!(changed["adapter"], *adapter);
                    break;
                }
                sleep(Duration::from_millis(100)).await;
            }
            let change = Change { sent, answered: Instant::now(), adapter: adapter.clone() };
            self.notes.lock().unwrap().changes.push(change);
            // Long enough for a gateway that misses it to break the promise.
            if !self.goes_on_after(6500).await {
                return;
            }
        }
    }

    async fn train(&self) {
        let (api, path) = (&self.gateways[1], format!("{DESKS}/jobs"));
        let mut settings = quick("never");
        settings["objective"] = "cross_entropy".into();
        while self.goes_on_after(4000).await {
            let last = self.notes.lock().unwrap().jobs.last().cloned();
            if let Some(last) = last {
                let path = format!("/v1/jobs/{}", last["id"].as_str().unwrap());
                let found = self.ask(api, "GET", &path, &Value::Null).await;
                if found.is_none_or(|job| job["finished_at"].is_null()) {
                    continue;
                }
            }
            let job = self.ask(api, "POST", &path, &settings).await;
            self.notes.lock().unwrap().jobs.extend(job);
        }
    }
}
