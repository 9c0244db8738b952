//! A closed-loop HTTP load generator, cheap enough to share its cores with the server.
//!
//! Each line of standard input is a [`Line`], which is posted at most once. It prints a [`Report`].

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::{Duration, Instant};
use std::vec;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use futures::future::try_join_all;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Request, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Parser)]
struct Options {
    /// How many requests are in flight
    #[arg(long, default_value_t = 1)]
    clients: usize,
    /// Start no request after this long, even if lines are left
    #[arg(long, default_value_t = f64::INFINITY)]
    seconds: f64,
    /// How long a client waits between an answer and its next request
    #[arg(long, default_value_t = 0)]
    pause_ms: u64,
}

#[derive(Deserialize)]
struct Line {
    url: String,
    key: String,
    body: Box<RawValue>,
}

#[derive(Serialize)]
struct Report {
    seconds: f64,
    latencies_ms: Vec<f64>,
}

struct Load {
    options: Options,
    http: Client,
    requests: RefCell<vec::IntoIter<Request>>,
}

impl Load {
    /// Builds every request now, so that none of that work is timed.
    fn read(options: Options) -> Result<Self> {
        let http = Client::builder().no_proxy().tls_certs_only([]).build()?;
        let mut requests = Vec::new();
        for line in io::stdin().lines() {
            let Line { url, key, body } = serde_json::from_str(&line?)?;
            let request = http.post(url).bearer_auth(key).header(CONTENT_TYPE, "application/json");
            requests.push(request.body(body.get().to_owned()).build()?);
        }
        Ok(Self { options, http, requests: RefCell::new(requests.into_iter()) })
    }

    /// The next request's latency in milliseconds, if one is left.
    async fn send_next(&self) -> Result<Option<f64>> {
        let Some(request) = self.requests.borrow_mut().next() else { return Ok(None) };
        let began = Instant::now();
        let response = self.http.execute(request).await.context("a request got no answer")?;
        let status = response.status();
        let body = response.bytes().await?;
        ensure!(status == StatusCode::OK, "{status}: {}", String::from_utf8_lossy(&body));
        Ok(Some(1e3 * began.elapsed().as_secs_f64()))
    }

    async fn client(&self, began: Instant) -> Result<Vec<f64>> {
        let mut latencies = Vec::new();
        while began.elapsed().as_secs_f64() < self.options.seconds
            && let Some(latency) = self.send_next().await?
        {
            latencies.push(latency);
            if self.options.pause_ms > 0 {
                tokio::time::sleep(Duration::from_millis(self.options.pause_ms)).await;
            }
        }
        Ok(latencies)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // reqwest wants a provider even for plain HTTP.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let load = Load::read(Options::parse())?;
    let clients = 0..load.options.clients;
    // One untimed request for each client opens the connections.
    try_join_all(clients.clone().map(|_| load.send_next())).await?;
    let began = Instant::now();
    let latencies_ms = try_join_all(clients.map(|_| load.client(began))).await?.concat();
    let report = Report { seconds: began.elapsed().as_secs_f64(), latencies_ms };
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?)
}
