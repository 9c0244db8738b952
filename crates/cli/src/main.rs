//! The `dyad` command.

mod backup;
mod client;
mod commands;
mod data_folder;
mod doctor;
mod output;
mod stores;
mod up;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::client::ClientOptions;
use crate::commands::{adapters, apply, decide, eval, export, feedback, import, sign_in, train};
use crate::output::{ClosedPipe, print};
use crate::stores::{Children, StoreOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A self-hosted decision API
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Settings and logging")]
    process: dyad_service::ProcessOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run everything in one process
    Up(up::Options),
    /// Print a one-time link that signs in to the dashboard
    SignIn(ClientOptions),
    /// Make an environment what a file says
    Apply(apply::Options),
    /// Decide on a state, or on all of a file
    Decide(decide::Options),
    /// Say what came of a decision
    Feedback(feedback::Options),
    /// Import a file of examples or of actions
    #[command(subcommand)]
    Import(import::Options),
    /// Download an environment's definition, examples or decisions
    Export(export::Options),
    /// Train an adapter, and wait for the gate's verdict
    Train(train::Options),
    /// Serve an adapter, without the gate
    Promote(adapters::PromoteOptions),
    /// Go back to what decided before the current adapter
    Rollback(adapters::RollbackOptions),
    /// Score a labelled file against a running server
    Eval(eval::Options),
    /// Align a backbone, so that it decides well before any training
    Align(dyad_align::Options),
    /// Check the settings, the stores, the device and the models
    Doctor(doctor::Options),
    /// Write the database and the adapters to one file, whether Dyad is running or not
    Backup(backup::Options),
    /// Fill an empty data folder or database from a backup
    Restore(backup::Options),
    /// Bring the database's schema up to date, and exit
    Migrate(StoreOptions),
    /// Run the public API alone
    Gateway(dyad_gateway::Options),
    /// Run the registry alone
    Registry(dyad_registry::Options),
    /// Run the scoring service alone
    Scoring(dyad_scoring::Options),
    /// Run the fine-tuning service alone
    Finetune(dyad_finetune::Options),
    /// Print the API's OpenAPI document
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() {
    let status = match run(dyad_service::parse_settings()) {
        Ok(status) => status,
        Err(error) if error.is::<ClosedPipe>() => 0,
        Err(error) => {
            dyad_service::report(&error);
            1
        }
    };
    #[expect(
        unsafe_code,
        reason = "a plain exit destroys libtorch under the threads that still use it"
    )]
    // SAFETY: it does not return, and all output has been flushed.
    unsafe {
        libc::_exit(status.into())
    }
}

fn run(arguments: Arguments) -> Result<u8> {
    let name = match arguments.command {
        Command::Gateway(_) => "dyad-gateway",
        Command::Registry(_) => "dyad-registry",
        Command::Scoring(_) => "dyad-scoring",
        Command::Finetune(_) => "dyad-finetune",
        _ => "dyad",
    };
    dyad_service::run_process(name, &arguments.process, dispatch(arguments.command))
}

async fn dispatch(command: Command) -> Result<u8> {
    match command {
        Command::Up(options) => up::run(options).await?,
        Command::SignIn(options) => sign_in::run(options).await?,
        Command::Apply(options) => apply::run(options).await?,
        Command::Decide(options) => decide::run(options).await?,
        Command::Feedback(options) => feedback::run(options).await?,
        Command::Import(options) => import::run(options).await?,
        Command::Export(options) => export::run(options).await?,
        Command::Train(options) => return train::run(options).await,
        Command::Promote(options) => adapters::promote(options).await?,
        Command::Rollback(options) => adapters::roll_back(options).await?,
        Command::Eval(options) => eval::run(options).await?,
        Command::Align(options) => print(dyad_align::run(options).await?)?,
        Command::Doctor(options) => doctor::run(options).await?,
        Command::Backup(options) => backup::create(options).await?,
        Command::Restore(options) => backup::restore(options).await?,
        Command::Migrate(stores) => {
            Children::during(async |children| {
                dyad_registry::migrate(&stores.reach_database(children).await?).await
            })
            .await?
        }
        Command::Gateway(options) => dyad_gateway::run(options).await?,
        Command::Registry(options) => dyad_registry::run(options).await?,
        Command::Scoring(options) => dyad_scoring::run(options).await?,
        Command::Finetune(options) => dyad_finetune::run(options).await?,
        Command::Openapi => print(dyad_gateway::openapi().to_pretty_json()? + "\n")?,
        Command::Completions { shell } => {
            // It would panic on a closed pipe if it wrote there itself.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "dyad", &mut script);
            print(script)?;
        }
    }
    Ok(0)
}

#[test]
fn the_arguments_are_consistent() {
    Arguments::command().debug_assert();
    let unlisted = dyad_service::unlisted_settings(&Arguments::command());
    assert!(unlisted.is_empty(), "add {unlisted:?} to crates/service/src/settings/names.txt");
}
