//! A routing task that cannot be guessed, because the desks' names say nothing.

use std::ops::Range;

use serde_json::{Value, json};

use super::{Client, eventually};

pub type Messages = Vec<(String, &'static str)>;

const TOPICS: [(&str, [&str; 4]); 4] = [
    ("north", ["my invoice", "a double charge", "the refund", "my card payment"]),
    ("south", ["a late parcel", "the courier", "my delivery", "a lost package"]),
    ("east", ["an app crash", "a software bug", "the error screen", "a frozen login page"]),
    ("west", ["a job opening", "my interview", "an internship", "my job application"]),
];
const FRAMES: [&str; 5] =
    ["Help me with", "I am writing about", "Any news on", "A question on", "Please look into"];

pub fn desks() -> Value {
    json!({"description": "Route a message.", "actions": TOPICS.map(|(name, _)| json!({"name": name}))})
}

/// The desks with more `fields`.
pub fn desks_with(fields: Value) -> Value {
    let mut definition = desks();
    definition.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    definition
}

/// Each number gives another message, with its desk.
pub fn messages(numbers: Range<usize>) -> Messages {
    let message = |n: usize| {
        let (desk, subjects) = TOPICS[n % 4];
        (format!("{} {}, case {n}", FRAMES[n % 5], subjects[n / 4 % 4]), desk)
    };
    numbers.map(message).collect()
}

pub fn unseen() -> Messages {
    messages(9_000..9_040)
}

pub fn share_right(decisions: &[Value], rows: &Messages) -> f64 {
    let right =
        decisions.iter().zip(rows).filter(|(decision, (_, desk))| decision["action"] == *desk);
    right.count() as f64 / rows.len() as f64
}

impl Client {
    pub async fn post_to(&self, name: &str, route: &str, body: Value) -> Value {
        self.post(&format!("/v1/environments/{name}/{route}"), body).await.ok()
    }

    pub async fn get_from(&self, name: &str, route: &str) -> Value {
        self.get(&format!("/v1/environments/{name}/{route}")).await.ok()
    }

    pub async fn add_examples(&self, name: &str, rows: &Messages) {
        let examples = rows.iter().map(|(state, action)| json!({"state": state, "action": action}));
        let body = json!({"examples": Vec::from_iter(examples)});
        assert_eq!(self.post_to(name, "examples", body).await["imported"], rows.len());
    }

    pub async fn job(&self, job: &Value) -> Value {
        self.get(&format!("/v1/jobs/{}", job["id"].as_str().unwrap())).await.ok()
    }

    pub async fn await_job(&self, job: &Value) -> Value {
        eventually("the job ends", async || !self.job(job).await["finished_at"].is_null()).await;
        self.job(job).await
    }

    /// Runs a job that must succeed.
    pub async fn train(&self, name: &str, settings: Value) -> Value {
        let job = self.await_job(&self.post_to(name, "jobs", settings).await).await;
        assert_eq!(job["status"], "succeeded", "{job}");
        job
    }

    /// Defines the desks and teaches them. Returns the job.
    pub async fn trained_desks(&self, name: &str, settings: Value) -> Value {
        self.define(name, &desks()).await;
        self.add_examples(name, &messages(0..160)).await;
        self.train(name, settings).await
    }

    pub async fn decide_all(&self, name: &str, rows: &Messages, mut options: Value) -> Vec<Value> {
        options["states"] = rows.iter().map(|(state, _)| json!(state)).collect();
        self.decide_batch(name, options).await.ok()["decisions"].as_array().unwrap().clone()
    }

    pub async fn accuracy(&self, name: &str, rows: &Messages, effort: &str) -> f64 {
        let options = json!({"effort": effort, "source": "eval"});
        share_right(&self.decide_all(name, rows, options).await, rows)
    }

    /// Makes live decisions, and sends what `feedback` says of each, given whether it was right.
    pub async fn live(
        &self,
        name: &str,
        rows: &Messages,
        mut feedback: impl FnMut(bool, &str) -> Option<Value>,
    ) -> Vec<Value> {
        let decisions = self.decide_all(name, rows, json!({"effort": "fast"})).await;
        let entries = decisions.iter().zip(rows).filter_map(|(decision, (_, desk))| {
            let mut entry = feedback(decision["action"] == *desk, desk)?;
            entry["decision_id"] = decision["id"].clone();
            Some(entry)
        });
        self.post("/v1/feedback/batch", json!({"feedback": Vec::from_iter(entries)})).await.ok();
        decisions
    }
}

pub fn rewarded(right: bool, _: &str) -> Option<Value> {
    Some(json!({"reward": u8::from(right)}))
}

/// Settings for a job that leaves the language model out, to be quick.
pub fn quick(promote: &str) -> Value {
    json!({"language": false, "promote": promote})
}
