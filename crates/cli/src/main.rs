//! The `dyad` command.

#![expect(clippy::print_stdout, reason = "results go to standard output")]

mod data_folder;
mod eval;
mod up;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A self-hosted decision API
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Logging")]
    log: dyad_service::LogOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run everything in one process
    Up(up::Options),
    /// Score a labelled file against a running server
    Eval(eval::Options),
    /// Align a backbone, so that it decides well before any training
    Align(dyad_align::Options),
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
}

fn main() -> ExitCode {
    dyad_service::exit_code(run(Arguments::parse()))
}

fn run(arguments: Arguments) -> Result<()> {
    dyad_service::start_process(&arguments.log)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        match arguments.command {
            Command::Up(options) => up::run(options).await,
            Command::Eval(options) => eval::run(options).await,
            Command::Align(options) => {
                dyad_align::run(options).await.map(|report| print!("{report}"))
            }
            Command::Gateway(options) => dyad_gateway::run(options).await,
            Command::Registry(options) => dyad_registry::run(options).await,
            Command::Scoring(options) => dyad_scoring::run(options).await,
            Command::Finetune(options) => dyad_finetune::run(options).await,
            Command::Openapi => {
                println!("{}", dyad_gateway::openapi().to_pretty_json()?);
                Ok(())
            }
        }
    });
    // A model may still be loading, and nothing needs it now.
    runtime.shutdown_background();
    outcome
}
