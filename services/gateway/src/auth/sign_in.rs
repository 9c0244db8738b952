//! The three ways to begin a session.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use dyad_domain::{Email, Error, ErrorKind, Holder, Result, TenantId, generate_key, hash_key};
use dyad_store::{Bearer, Candidate, NewSession, TenantTx};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};
use utoipa::ToSchema;

use super::{Session, forbidden, passwords, unauthenticated};
use crate::{Gateway, audit};

/// A wrong address is refused no sooner than a wrong password, so the time tells nothing.
const REFUSAL: Duration = Duration::from_millis(500);
/// A key cannot be guessed. This only bounds what its sessions add to the audit trail.
const KEY_SIGN_INS: (Duration, u32) = (Duration::from_secs(1), 100);

/// With [`REFUSAL`], this bounds how many addresses' tries are being counted.
static TRYING: Semaphore = Semaphore::const_new(256);

#[derive(Serialize, ToSchema)]
pub struct SignInLink {
    /// Open this on the server's address, once.
    pub path: String,
    pub expires_at: DateTime<Utc>,
}

impl SignInLink {
    /// One for a user may have to wait for its reader, so it lasts longer.
    pub(crate) async fn create(tx: &mut TenantTx, bearer: Bearer) -> Result<Self> {
        let hours = if matches!(bearer, Bearer::User(_)) { 72 } else { 1 };
        let (token, expires_at) = (generate_key(), Utc::now() + TimeDelta::hours(hours));
        tx.add_session(&NewSession { hash: hash_key(&token), bearer, is_link: true, expires_at })
            .await?;
        // A fragment is not sent, so it stays out of proxies' logs.
        Ok(Self { path: format!("/sign-in#token={}", token.expose_secret()), expires_at })
    }
}

async fn note(tx: &mut TenantTx, holder: &Holder, operation: &str, status: u16) -> Result<()> {
    let mut entry = audit::entry(holder.actor(), operation, "/v1/session");
    entry.status = Some(status);
    tx.add_audit_entry(&entry).await
}

impl Gateway {
    /// Commits `tx`, with an audit entry for `operation`.
    pub(crate) async fn begin_session(
        &self,
        mut tx: TenantTx,
        tenant: TenantId,
        holder: &Holder,
        operation: &str,
    ) -> Result<Session> {
        let bearer = match holder {
            Holder::Key(key) => Bearer::Key(key.id),
            Holder::User(user) => Bearer::User(user.id),
            Holder::Token { .. } => return Err(forbidden("A token cannot begin a session.")),
        };
        let session = Session::begin();
        let (hash, expires_at) = (session.hash, session.end());
        tx.add_session(&NewSession { hash, bearer, is_link: false, expires_at }).await?;
        note(&mut tx, holder, operation, 200).await?;
        self.commit_change(tx, tenant).await.map(|()| session)
    }

    pub(crate) async fn sign_in_with_key(&self, key: &SecretString) -> Result<Session> {
        let (hash, (every, burst)) = (hash_key(key), KEY_SIGN_INS);
        let credential = self.credentials.find(hash).await?;
        passwords::throttle(&self.rates, hash, every, burst)?;
        let tx = self.database.tenant(credential.tenant).await?;
        self.begin_session(tx, credential.tenant, &credential.holder, "sign_in").await
    }

    pub(crate) async fn sign_in_with_link(&self, token: &SecretString) -> Result<Session> {
        let spent = || {
            let detail = "This link has been used, or has expired. An owner can make a new one, and \
                          `dyad sign-in` prints one.";
            unauthenticated(detail).at("token")
        };
        let (link, session) = (hash_key(token), Session::begin());
        let tenant = self.credentials.strangers.tenant_of(link).await?.ok_or_else(spent)?;
        let mut tx = self.database.tenant(tenant).await?;
        tx.redeem_link(link, session.hash, session.end()).await?;
        let credential = tx.credential(tenant, session.hash).await?.ok_or_else(spent)?;
        note(&mut tx, &credential.holder, "sign_in", 200).await?;
        tx.commit().await.map(|()| session)
    }

    pub(crate) async fn sign_in_with_password(
        &self,
        email: &Email,
        password: SecretString,
        tenant: Option<TenantId>,
    ) -> Result<Session> {
        let _turn = TRYING.acquire().await.map_err(Error::internal)?;
        let refusal = Instant::now() + REFUSAL;
        passwords::count_guess(&self.rates, email.digest())?;
        let (candidates, mut right) =
            (self.credentials.strangers.candidates(email, tenant).await?, Vec::new());
        for candidate in &candidates {
            if passwords::verify(password.clone(), &candidate.password).await? {
                right.push(candidate);
            }
        }
        match right[..] {
            [&Candidate { tenant, user, .. }] => {
                let mut tx = self.database.tenant(tenant).await?;
                let holder = Holder::User(tx.user(user).await?);
                self.begin_session(tx, tenant, &holder, "sign_in").await
            }
            [] => {
                // Of several tenants, none is told of tries that may have been meant for another.
                if let [Candidate { tenant, user, .. }] = candidates[..] {
                    let mut tx = self.database.tenant(tenant).await?;
                    let holder = Holder::User(tx.user(user).await?);
                    note(&mut tx, &holder, "sign_in", 401).await?;
                    tx.commit().await?;
                }
                sleep_until(refusal).await;
                Err(unauthenticated("The address or the password is wrong.").at("password"))
            }
            _ => Err(self.choice_of(&right).await?),
        }
    }

    async fn choice_of(&self, right: &[&Candidate]) -> Result<Error> {
        let mut tenants = Vec::new();
        for Candidate { tenant, .. } in right {
            tenants.push(format!("{tenant} ({})", self.accounts.of(*tenant).await?.0.name));
        }
        let detail =
            format!("You belong to several tenants. Give `tenant_id`: {}.", tenants.join(", "));
        Ok(Error::new(ErrorKind::Conflict, detail).at("tenant_id"))
    }
}
