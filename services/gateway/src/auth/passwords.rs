//! Passwords: Argon2id hashes, and how often anyone may guess.

use std::time::Duration;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use dyad_domain::limits::PASSWORD_CHARACTERS;
use dyad_domain::{Digest, Error, ErrorKind, Result};
use dyad_service::off_thread;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;

use crate::rates::{Rate, Rates};

/// After a burst of ten, an address gets one try in this time.
const GUESS: Duration = Duration::from_secs(60);
const GUESSES_AT_ONCE: u32 = 10;

/// A hash takes 19 MiB and a core.
static HASHING: Semaphore = Semaphore::const_new(1);

/// Counts a try for an address or a user, whether or not anyone has the address, and before it is known to be wrong.
pub(crate) fn count_guess(rates: &Rates, who: Digest) -> Result<()> {
    throttle(rates, who, GUESS, GUESSES_AT_ONCE)
}

pub(crate) fn throttle(rates: &Rates, who: Digest, every: Duration, burst: u32) -> Result<()> {
    rates.spend(Rate::SignIns(who), every, every * burst).map_err(|wait| {
        let detail =
            format!("Too many attempts to sign in. Try again in {} s.", wait.as_secs() + 1);
        Error {
            retry_after: Some(wait),
            ..Error::new(ErrorKind::Overloaded, detail).at("sign_ins")
        }
    })
}

pub(crate) fn check_length(password: &SecretString) -> Result<()> {
    if !PASSWORD_CHARACTERS.contains(&password.expose_secret().chars().count()) {
        let (least, most) = PASSWORD_CHARACTERS.into_inner();
        let detail = format!("`password` must have {least} to {most} characters.");
        return Err(Error::invalid("password", detail));
    }
    Ok(())
}

pub(crate) async fn hash(password: SecretString) -> Result<String> {
    let hash = with(password, |typed| Argon2::default().hash_password(typed)).await?;
    hash.map(|hash| hash.to_string()).map_err(Error::internal)
}

pub(crate) async fn verify(password: SecretString, hash: &str) -> Result<bool> {
    let hash = PasswordHash::new(hash).map_err(Error::internal)?;
    with(password, move |typed| Argon2::default().verify_password(typed, &hash).is_ok()).await
}

/// Keyboards differ in how they write an accent, so the text is normalised.
async fn with<T: Send + 'static>(
    password: SecretString,
    work: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> Result<T> {
    let turn = HASHING.acquire().await.map_err(Error::internal)?;
    let typed = String::from_iter(password.expose_secret().nfkc());
    off_thread(move || Ok((work(typed.as_bytes()), turn).0)).await
}
