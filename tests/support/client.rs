use reqwest::header::HeaderMap;
use serde_json::Value;

use super::eventually;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    /// Of the same process.
    pub metrics_url: String,
    headers: HeaderMap,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if the body is not JSON.
    pub body: Value,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(matches!(self.status, 200 | 204), "{}: {}", self.status, self.body);
        self.body
    }

    /// Checks that this is a problem document with the status, and that it has the `words`.
    #[track_caller]
    pub fn refused(&self, status: u16, words: &str) {
        assert_eq!(
            (self.status, self.body["status"].as_u64()),
            (status, Some(status.into())),
            "{}",
            self.body
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert!(self.body.to_string().contains(words), "no `{words}` in {}", self.body);
    }
}

impl Client {
    pub fn new(url: String) -> Self {
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        Self {
            http: reqwest::Client::new(),
            url,
            metrics_url: String::new(),
            headers: HeaderMap::new(),
        }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value.parse().unwrap());
        client
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {key}"))
    }

    /// The same caller, at another gateway.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    /// As the dashboard asks.
    pub fn in_browser(&self) -> Self {
        self.with_header("x-requested-with", "dyad")
    }

    /// As another site could have a browser ask.
    pub fn outside_browser(&self) -> Self {
        let mut client = self.clone();
        client.headers.remove("x-requested-with");
        client
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        self.try_send(method, path, body).await.unwrap()
    }

    pub async fn try_send(
        &self,
        method: &str,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> reqwest::Result<Reply> {
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        let response = request.headers(self.headers.clone()).body(body).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Reply { status, headers, body: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string()).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "").await
    }

    pub async fn replace(&self, path: &str, body: Value) -> Reply {
        self.send("PUT", path, body.to_string()).await
    }

    pub async fn put(&self, name: &str, definition: &Value) -> Reply {
        self.replace(&format!("/v1/environments/{name}"), definition.clone()).await
    }

    pub async fn environment(&self, name: &str) -> Value {
        self.get(&format!("/v1/environments/{name}")).await.ok()
    }

    /// Returns the environment once the definition is served.
    pub async fn define(&self, name: &str, definition: &Value) -> Value {
        self.put(name, definition).await.ok();
        eventually("it is encoded", async || self.environment(name).await["status"] == "ready")
            .await;
        self.environment(name).await
    }

    pub async fn decide(&self, name: &str, body: Value) -> Reply {
        self.post(&format!("/v1/environments/{name}/decisions"), body).await
    }

    pub async fn decide_batch(&self, name: &str, body: Value) -> Reply {
        self.post(&format!("/v1/environments/{name}/decisions/batch"), body).await
    }

    pub async fn logged(&self, decision: &Value) -> Value {
        self.get(&format!("/v1/decisions/{}", decision["id"].as_str().unwrap())).await.ok()
    }

    /// A client of the process's port for metrics.
    pub fn metrics(&self) -> Self {
        Self { url: self.metrics_url.clone(), headers: HeaderMap::new(), ..self.clone() }
    }

    /// The value of the series with this name and labels, or 0 if there is none yet.
    pub async fn metric(&self, series: &str) -> f64 {
        let reply = self.metrics().get("/metrics").await;
        assert_eq!(reply.status, 200);
        let value =
            reply.text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    pub async fn await_ready(&self) {
        eventually("the server is ready", async || self.get("/readyz").await.status == 200).await;
    }
}
