use std::collections::BTreeSet;

use anyhow::{Result, bail};
use clap::Command;

pub(super) const PREFIX: &str = "DYAD_";

/// The variables of this program and of all the others, since one environment may serve them all.
pub(super) struct Names(BTreeSet<String>);

/// The slim binaries do not link the other services, so they know their settings from this list.
fn listed() -> impl Iterator<Item = String> {
    include_str!("names.txt").lines().filter(|line| line.starts_with(PREFIX)).map(Into::into)
}

fn declared(command: &Command) -> Vec<String> {
    let own = command.get_arguments().filter_map(|option| option.get_env()?.to_str());
    own.map(Into::into).chain(command.get_subcommands().flat_map(declared)).collect()
}

/// The command's variables that `names.txt` lacks.
pub fn unlisted_settings(command: &Command) -> BTreeSet<String> {
    &BTreeSet::from_iter(declared(command)) - &listed().collect()
}

impl Names {
    pub(super) fn of(command: &Command) -> Self {
        Self(listed().chain(declared(command)).collect())
    }

    pub(super) fn check_variable(&self, name: &str, value: &str) -> Result<()> {
        if name.starts_with(PREFIX) && !self.0.contains(name) && !is_service_link(name, value) {
            bail!("there is no setting {name}; {}", advice(self.nearest(name)));
        }
        Ok(())
    }

    /// The variable that a file's key stands for.
    pub(super) fn variable(&self, key: &str) -> Result<String> {
        let name = format!("{PREFIX}{}", key.to_uppercase());
        if !self.0.contains(&name) {
            let nearest = self.nearest(&name).map(|name| name[PREFIX.len()..].to_lowercase());
            bail!("there is no setting `{key}`; {}", advice(nearest));
        }
        Ok(name)
    }

    fn nearest(&self, name: &str) -> Option<String> {
        let likeness =
            |known: &str| strsim::jaro_winkler(&known[PREFIX.len()..], &name[PREFIX.len()..]);
        let nearest = self.0.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
        (likeness(nearest) > 0.75).then(|| nearest.clone())
    }
}

fn advice(nearest: Option<String>) -> String {
    nearest.map_or("`--help` lists them".into(), |name| format!("did you mean `{name}`?"))
}

/// Kubernetes sets these for every Service, and Dyad's are likely to be named `dyad-...`.
fn is_service_link(name: &str, value: &str) -> bool {
    ["_SERVICE_HOST", "_SERVICE_PORT", "_TCP_"].iter().any(|part| name.contains(part))
        || name.contains("_PORT") && value.starts_with("tcp://")
}
