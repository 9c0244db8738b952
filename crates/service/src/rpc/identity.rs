//! Services show each other that they know the deployment's secret, without sending it.
//!
//! The caller sends a short-lived JWT for the callee. The callee answers with a JWT for that call.

use std::sync::Arc;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::SecretParser;

const LIFETIME_SECONDS: u64 = 60;

#[derive(clap::Args)]
pub struct SecretOptions {
    /// The secret that all of a deployment's services share, of at least 32 characters
    #[arg(long, env = "DYAD_SERVICE_SECRET", hide_env_values = true, value_parser = SecretParser)]
    service_secret: SecretString,
}

impl SecretOptions {
    pub fn secret(&self) -> anyhow::Result<ServiceSecret> {
        ServiceSecret::new(&self.service_secret)
    }
}

#[derive(Clone)]
pub struct ServiceSecret(Arc<(EncodingKey, DecodingKey)>);

#[derive(Serialize, Deserialize)]
struct Claims {
    aud: String,
    jti: String,
    exp: u64,
}

impl ServiceSecret {
    pub fn new(secret: &SecretString) -> anyhow::Result<Self> {
        let bytes = secret.expose_secret().as_bytes();
        Ok(Self(Arc::new((EncodingKey::from_secret(bytes)?, DecodingKey::from_secret(bytes)?))))
    }

    pub(super) fn sign(
        &self,
        audience: &str,
        call_id: &str,
    ) -> jsonwebtoken::errors::Result<String> {
        let exp = jsonwebtoken::get_current_timestamp() + LIFETIME_SECONDS;
        let claims = Claims { aud: audience.into(), jti: call_id.into(), exp };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.0.0)
    }

    /// The token's call id, if it is genuine, current and meant for `audience`.
    pub(super) fn verify(&self, token: &str, audience: &str) -> Option<String> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&[audience]);
        Some(jsonwebtoken::decode::<Claims>(token, &self.0.1, &validation).ok()?.claims.jti)
    }
}

/// The audience of a callee's proof.
pub(super) const CALLER: &str = "caller";
