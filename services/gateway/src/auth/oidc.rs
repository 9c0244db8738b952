//! Tokens from an OpenID Connect provider. The settings fix who may have signed one, for whom and
//! how. Nothing in a token can change that.

use std::net::IpAddr;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use dyad_domain::{Credential, Error, Holder, Result, Role, limits};
use jsonwebtoken::errors::ErrorKind as Fault;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{forbidden, unauthenticated};

/// A key that the provider has withdrawn stops working after this.
const REFRESH: Duration = Duration::from_secs(300);
/// Tokens with unknown keys make Dyad ask no more often than this.
const RECHECK: Duration = Duration::from_secs(2);
/// While the provider is away, its last keys are trusted for this long.
const STALE: Duration = Duration::from_secs(24 * 3600);
const FETCH: Duration = Duration::from_secs(5);
const CLOCK_SKEW_SECONDS: u64 = 5;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Identity provider")]
pub struct OidcOptions {
    /// Accept JWTs from this OpenID Connect provider, written exactly as in their `iss`
    #[arg(long, env = "DYAD_OIDC_ISSUER", requires = "oidc_audience", value_parser = issuer)]
    oidc_issuer: Option<String>,
    /// What their `aud` must include
    #[arg(long, env = "DYAD_OIDC_AUDIENCE", requires = "oidc_issuer")]
    oidc_audience: Option<String>,
    /// The only algorithm that is accepted, such as RS256, PS256, ES256 or EdDSA
    #[arg(long, env = "DYAD_OIDC_ALGORITHM", default_value = "RS256", value_parser = public_key_algorithm)]
    oidc_algorithm: Algorithm,
    /// The provider's keys. The default is what its discovery document names
    #[arg(long, env = "DYAD_OIDC_JWKS_URL", requires = "oidc_issuer", value_parser = safe_url)]
    oidc_jwks_url: Option<Url>,
    /// The claim that has the tenant's id
    #[arg(long, env = "DYAD_OIDC_TENANT_CLAIM", default_value = "dyad_tenant")]
    oidc_tenant_claim: String,
    /// The claim that has `owner`, `editor` or `viewer`, or a list with one of them
    #[arg(long, env = "DYAD_OIDC_ROLE_CLAIM", default_value = "dyad_role")]
    oidc_role_claim: String,
}

fn public_key_algorithm(name: &str) -> anyhow::Result<Algorithm> {
    match name.parse::<Algorithm>() {
        Ok(algorithm) if algorithm.family() != AlgorithmFamily::Hmac => Ok(algorithm),
        _ => bail!("it must be an algorithm with a public key, such as RS256"),
    }
}

/// Whoever could change the keys on their way could sign in as anyone.
fn safe_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text)?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    ensure!(url.scheme() == "https" || url.scheme() == "http" && local, "{url} must use https");
    Ok(url)
}

/// It stays as it was written, because a URL would gain a slash.
fn issuer(text: &str) -> anyhow::Result<String> {
    safe_url(text).map(|_| text.into())
}

impl OidcOptions {
    pub(super) fn provider(&self) -> anyhow::Result<Option<Provider>> {
        let Some((issuer, audience)) = self.oidc_issuer.as_ref().zip(self.oidc_audience.as_ref())
        else {
            return Ok(None);
        };
        let source = match &self.oidc_jwks_url {
            Some(url) => Source::Keys(url.clone()),
            None => {
                let document =
                    format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
                Source::Discovery(document.parse()?)
            }
        };
        let mut validation = Validation::new(self.oidc_algorithm);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW_SECONDS);
        let redirects = reqwest::redirect::Policy::none();
        let http = reqwest::Client::builder().timeout(FETCH).redirect(redirects).build()?;
        let (keys, last_try) = Default::default();
        Ok(Some(Provider { options: self.clone(), source, validation, http, keys, last_try }))
    }
}

enum Source {
    Discovery(Url),
    Keys(Url),
}

struct KeySet {
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched: Instant,
}

impl KeySet {
    fn named(&self, id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        let fitting = self.keys.iter().filter(move |(own, _)| id.is_none() || own.as_deref() == id);
        fitting.map(|(_, key)| key)
    }
}

pub(super) struct Provider {
    options: OidcOptions,
    source: Source,
    validation: Validation,
    http: reqwest::Client,
    keys: RwLock<Option<Arc<KeySet>>>,
    last_try: Mutex<Option<Instant>>,
}

impl Provider {
    pub(super) async fn verify(&self, token: &str) -> Result<Credential> {
        let refused = |why: &str| unauthenticated(format!("The token {why}."));
        let algorithm = self.options.oidc_algorithm;
        let header =
            jsonwebtoken::decode_header(token).ok().filter(|header| header.alg == algorithm);
        let header =
            header.ok_or_else(|| refused(&format!("is not a JWT signed with {algorithm:?}")))?;
        let (id, mut fault) = (header.kid.as_deref(), Fault::InvalidSignature);
        for key in self.key_set(id).await?.named(id) {
            match jsonwebtoken::decode(token, key, &self.validation) {
                Ok(token) => return self.credential(&token.claims),
                Err(error) if *error.kind() == Fault::InvalidSignature => {}
                Err(error) => fault = error.into_kind(),
            }
        }
        Err(match fault {
            Fault::ExpiredSignature => refused("has expired"),
            Fault::ImmatureSignature => refused("is not valid yet"),
            Fault::InvalidIssuer => refused("is from another issuer"),
            Fault::InvalidAudience => refused("is for another audience"),
            Fault::MissingRequiredClaim(claim) => refused(&format!("lacks `{claim}`")),
            Fault::InvalidSignature => refused("is not signed with one of the provider's keys"),
            _ => refused("cannot be read"),
        })
    }

    fn credential(&self, claims: &Value) -> Result<Credential> {
        let OidcOptions { oidc_tenant_claim: tenant, oidc_role_claim: role, .. } = &self.options;
        let lacks =
            |claim: &str, what| forbidden(format!("The token's `{claim}` must have {what}."));
        let id = claims[tenant].as_str().and_then(|id| id.parse().ok());
        let roles =
            claims[role].as_array().map_or(std::slice::from_ref(&claims[role]), Vec::as_slice);
        let highest = roles.iter().filter_map(|role| Role::deserialize(role).ok()).max();
        let name =
            |claim| claims[claim].as_str().filter(|name| limits::check_name(claim, name).is_ok());
        let subject = name("sub").ok_or_else(|| lacks("sub", "a name"))?;
        let holder = Holder::Token {
            subject: subject.into(),
            name: name("email").unwrap_or(subject).into(),
            role: highest.ok_or_else(|| lacks(role, "`owner`, `editor` or `viewer`"))?,
        };
        Ok(Credential {
            tenant: id.ok_or_else(|| lacks(tenant, "a tenant's id"))?,
            holder,
            by_link: false,
        })
    }

    fn known(&self, age: Duration) -> Option<Arc<KeySet>> {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        keys.clone().filter(|set| set.fetched.elapsed() < age)
    }

    /// One caller at a time asks the provider. Others wait for that only if they have no key to try.
    async fn key_set(&self, id: Option<&str>) -> Result<Arc<KeySet>> {
        let usable = |age| self.known(age).filter(|set| set.named(id).next().is_some());
        if let Some(set) = usable(REFRESH) {
            return Ok(set);
        }
        let mut last_try = match (self.last_try.try_lock(), usable(STALE)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(set)) => return Ok(set),
            (Err(_), None) => self.last_try.lock().await,
        };
        if last_try.is_none_or(|then| then.elapsed() > RECHECK) {
            *last_try = Some(Instant::now());
            match self.fetch().await {
                Ok(set) => {
                    *self.keys.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(set))
                }
                Err(error) => {
                    tracing::warn!("cannot fetch the identity provider's keys: {error:#}")
                }
            }
            *last_try = Some(Instant::now());
        }
        let cause = || anyhow::anyhow!("none of its keys are known");
        self.known(STALE).ok_or_else(|| Error::unavailable("The identity provider", cause()))
    }

    async fn get<T: DeserializeOwned>(&self, url: &Url) -> anyhow::Result<T> {
        let read =
            async { self.http.get(url.clone()).send().await?.error_for_status()?.json().await };
        read.await.with_context(|| format!("cannot read {url}"))
    }

    async fn fetch(&self) -> anyhow::Result<KeySet> {
        let url = match &self.source {
            Source::Keys(url) => url.clone(),
            Source::Discovery(url) => {
                let document: Value = self.get(url).await?;
                let issuer = document["issuer"].as_str();
                ensure!(issuer == self.options.oidc_issuer.as_deref(), "its issuer is {issuer:?}");
                safe_url(document["jwks_uri"].as_str().context("it names no `jwks_uri`")?)?
            }
        };
        let set: Value = self.get(&url).await?;
        // A set may also have keys of kinds that are of no use here.
        let keys = set["keys"].as_array().context("the key set has no `keys`")?.iter();
        let keys = keys.filter_map(|key| {
            let jwk = Jwk::deserialize(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            let signs = jwk.common.public_key_use != Some(PublicKeyUse::Encryption);
            (signs && key.family() == self.options.oidc_algorithm.family())
                .then_some((jwk.common.key_id, key))
        });
        Ok(KeySet { keys: keys.collect(), fetched: Instant::now() })
    }
}
