use dyad_domain::calls::Service;
use reqwest::Url;

use super::peers::parse_url;
use super::{Client, ServiceSecret};

#[derive(clap::Args)]
pub struct ScoringOptions {
    /// The scoring service, such as http://127.0.0.1:8082. Calls are spread over a list with commas,
    /// and over all addresses of a name
    #[arg(long, env = "DYAD_SCORING_URL", required = true, value_delimiter = ',', value_parser = parse_url)]
    scoring_url: Vec<Url>,
}

impl ScoringOptions {
    pub async fn client(self, secret: ServiceSecret) -> Client {
        Client::over_http(Service::Scoring, secret, self.scoring_url).await
    }
}

#[derive(clap::Args)]
pub struct RegistryOptions {
    /// The registry, such as http://127.0.0.1:8081, or a list with commas
    #[arg(long, env = "DYAD_REGISTRY_URL", required = true, value_delimiter = ',', value_parser = parse_url)]
    registry_url: Vec<Url>,
}

impl RegistryOptions {
    pub async fn client(self, secret: ServiceSecret) -> Client {
        Client::over_http(Service::Registry, secret, self.registry_url).await
    }
}
