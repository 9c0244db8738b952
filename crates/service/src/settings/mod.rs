//! One set of settings, given as flags, `DYAD_*` variables or a TOML file, in that order of
//! precedence. A setting is any clap option that has a variable.

mod file;
mod names;
mod secret;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Command, Parser};
pub use names::unlisted_settings;
pub use secret::SecretParser;

use self::names::Names;

/// Reads the command line and the settings, and exits on a mistake. Call it before any thread starts.
pub fn parse_settings<P: Parser>() -> P {
    if let Err(error) = prepare(P::command()) {
        crate::report(&error);
        std::process::exit(2);
    }
    P::parse()
}

/// Checks the variables' names, and gives each that is not set the file's value.
fn prepare(command: Command) -> Result<()> {
    let names = Names::of(&command);
    let program = command.get_name().trim_start_matches("dyad-").to_owned();
    // Options that are required may still come from the file.
    let matches = command.ignore_errors(true).get_matches();
    for (name, value) in std::env::vars_os() {
        names.check_variable(&name.to_string_lossy(), &value.to_string_lossy())?;
    }
    let Some(path) = matches.get_one::<PathBuf>("config") else { return Ok(()) };
    let service = matches.subcommand_name().unwrap_or(&program);
    let read = || file::read(&std::fs::read_to_string(path)?, service, &names);
    for (name, value) in read().with_context(|| format!("cannot use {}", path.display()))? {
        if std::env::var_os(&name).is_none() {
            #[expect(unsafe_code, reason = "clap then checks the value as it does any other")]
            // SAFETY: no other thread has been started.
            unsafe {
                std::env::set_var(name, value)
            }
        }
    }
    Ok(())
}
