//! `dyad gateway` as a binary of its own, without libtorch.

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
struct Command {
    #[command(flatten)]
    options: dyad_gateway::Options,
    #[command(flatten)]
    process: dyad_service::ProcessOptions,
}

fn main() -> std::process::ExitCode {
    let Command { options, process } = dyad_service::parse_settings();
    let outcome = dyad_service::run_process("dyad-gateway", &process, dyad_gateway::run(options));
    dyad_service::exit_code(outcome)
}
