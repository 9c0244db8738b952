//! The commands' way to the HTTP API.

mod file;

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use dyad_domain::{Environment, EnvironmentName, Status};
use dyad_service::ProblemDocument;
pub(crate) use file::InputFile;
use reqwest::header::RETRY_AFTER;
use reqwest::{Method, RequestBuilder, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::data_folder::DataFolder;
use crate::output::{print, progress_bar};

const RETRIES: usize = 60;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
#[command(next_help_heading = "Client")]
pub(crate) struct ClientOptions {
    /// The server
    #[arg(long, env = "DYAD_URL", default_value = "http://127.0.0.1:8080")]
    url: Url,
    /// A tenant's key. The default is the one in the data folder
    #[arg(long, env = "DYAD_API_KEY", hide_env_values = true)]
    api_key: Option<SecretString>,
    #[command(flatten)]
    data: DataFolder,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl ClientOptions {
    pub(crate) fn connect(self) -> Result<Client> {
        let key = match self.api_key {
            Some(key) => key,
            None => {
                self.data
                    .credentials()
                    .context("give --api-key, or the server's --data-dir")?
                    .api_key
            }
        };
        let http = dyad_service::client_for(&self.url).connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(Client {
            http,
            key,
            url: self.url.as_str().trim_end_matches('/').into(),
            json: self.json,
        })
    }
}

pub(crate) struct Client {
    http: reqwest::Client,
    key: SecretString,
    pub(crate) url: String,
    /// Whether results are printed as JSON.
    pub(crate) json: bool,
}

/// The server's refusal, for a command that can say more about it.
#[derive(Debug)]
pub(crate) struct Refusal(pub(crate) ProblemDocument);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (HTTP {})", self.0.detail, self.0.status)
    }
}

impl std::error::Error for Refusal {}

impl Client {
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/v1/{path}", self.url))
            .bearer_auth(self.key.expose_secret())
    }

    /// A POST that has its effect once, however often it is tried.
    pub(crate) fn post_once(&self, path: &str) -> RequestBuilder {
        let key = format!("{:032x}", rand::random::<u128>());
        self.request(Method::POST, path).header("Idempotency-Key", key)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(self.request(Method::GET, path)).await
    }

    pub(crate) async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let answer = self.send(request).await?.0.json().await;
        answer.with_context(|| format!("{} did not answer as Dyad does; check --url", self.url))
    }

    /// Tries again while the server asks for that. The instant is the start of the last attempt.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<(Response, Instant)> {
        let mut retries = 0;
        loop {
            let began = Instant::now();
            let attempt = request.try_clone().context("the key is not valid in a header")?;
            let response = attempt
                .send()
                .await
                .context("cannot reach the server; start `dyad up`, or give --url")?;
            let (status, wait) = (response.status(), response.headers().get(RETRY_AFTER));
            match wait.and_then(|wait| wait.to_str().ok()?.parse().ok()) {
                _ if status.is_success() => return Ok((response, began)),
                Some(seconds) if retries < RETRIES => {
                    tokio::time::sleep(Duration::from_secs(seconds)).await
                }
                _ => match response.json().await {
                    Ok(problem) => bail!(Refusal(problem)),
                    Err(_) => bail!("{} answered {status}; check --url", self.url),
                },
            }
            retries += 1;
        }
    }

    /// The environment once its latest version decides.
    pub(crate) async fn await_ready(&self, name: &EnvironmentName) -> Result<Environment> {
        let bar = progress_bar(0, "encoding actions")?;
        loop {
            let environment: Environment = self.get(&format!("environments/{name}")).await?;
            let summary = &environment.summary;
            if summary.status == Status::Ready {
                return Ok(environment);
            }
            if let Some(error) = &summary.encoding_error {
                bar.set_message(format!("trying again after: {error}"));
            }
            bar.set_length(summary.progress.total.into());
            bar.set_position(summary.progress.done.into());
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Prints `result` as JSON, or else `text`.
    pub(crate) fn report(&self, result: &impl Serialize, text: impl fmt::Display) -> Result<()> {
        let shown =
            if self.json { serde_json::to_string_pretty(result)? } else { text.to_string() };
        print(shown + "\n")
    }
}
