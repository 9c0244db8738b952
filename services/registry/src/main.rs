//! `dyad registry` as a binary of its own, without libtorch.

use clap::Parser;
use dyad_service::{ProcessOptions, exit_code, parse_settings, run_process};

#[derive(Parser)]
#[command(version, about, after_help = "With --migrate-only, it migrates the database and exits.")]
struct Command {
    #[command(flatten)]
    options: dyad_registry::Options,
    #[command(flatten)]
    process: ProcessOptions,
}

/// A command of its own, because it needs none of the other settings.
#[derive(Parser)]
struct Migration {
    /// Migrate the database and exit
    #[arg(long)]
    migrate_only: bool,
    #[command(flatten)]
    database: dyad_store::DatabaseOptions,
    #[command(flatten)]
    process: ProcessOptions,
}

fn main() -> std::process::ExitCode {
    const NAME: &str = "dyad-registry";
    exit_code(if std::env::args_os().any(|argument| argument == "--migrate-only") {
        let Migration { database, process, .. } = parse_settings();
        run_process(NAME, &process, dyad_registry::migrate(&database))
    } else {
        let Command { options, process } = parse_settings();
        run_process(NAME, &process, dyad_registry::run(options))
    })
}
