use std::ffi::OsStr;

use anyhow::{Result, ensure};
use clap::builder::{StringValueParser, TypedValueParser};
use clap::{Arg, Command};
use secrecy::SecretString;

/// clap's own parsers quote a value that they refuse.
#[derive(Clone)]
pub struct SecretParser;

impl TypedValueParser for SecretParser {
    type Value = SecretString;

    fn parse_ref(
        &self,
        command: &Command,
        option: Option<&Arg>,
        value: &OsStr,
    ) -> Result<SecretString, clap::Error> {
        let secret = StringValueParser::new().parse_ref(command, option, value)?;
        check_secret(&secret).or_else(|why| {
            let why = why.to_string();
            let refuse = StringValueParser::new().try_map(move |_| Err(why.clone()));
            refuse.parse_ref(command, option, OsStr::new("(hidden)"))
        })
    }
}

fn check_secret(text: &str) -> Result<SecretString> {
    ensure!(text.len() >= 32, "it needs at least 32 characters; `openssl rand -hex 32` makes one");
    Ok(text.into())
}
