use serde_json::{Value, json};

use super::Client;
use super::client::Reply;

pub fn teams() -> Value {
    json!({"type": "choice", "instructions": "Which team should handle this?", "criteria": {
        "shipping": "Parcels, couriers and delivery",
        "billing": "Invoices, charges and refunds",
        "technical": "Crashes, errors and login",
    }})
}

pub fn noul(question: &str) -> Value {
    json!({"type": "noul", "instructions": question})
}

/// An answer without its id, which is new each time.
pub fn verdict(answer: &Value) -> Value {
    let mut answer = answer.clone();
    answer.as_object_mut().unwrap().remove("x_decision_id").unwrap();
    answer
}

impl Client {
    pub async fn system_one(&self, state: impl Into<Value>, questions: Value) -> Reply {
        let body = json!({"model": "jev-latest", "state": state.into(), "questions": questions});
        self.post("/v1/systemone", body).await
    }

    /// The answer to one question.
    pub async fn ask(&self, state: impl Into<Value>, question: Value) -> Value {
        self.system_one(state, json!({"q": question})).await.ok()["answers"]["q"].take()
    }
}

impl Reply {
    /// Checks an error in a dialect's shape.
    #[track_caller]
    pub fn failed(&self, status: u16, pointer: &str, words: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/json");
        let found = self.body.pointer(pointer).map(Value::to_string).unwrap_or_default();
        assert!(found.contains(words), "no `{words}` at {pointer} in {}", self.text);
    }

    pub fn request_id(&self) -> String {
        self.headers["x-typesafe-request-id"].to_str().unwrap().into()
    }
}
